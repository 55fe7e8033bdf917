"""Each way in which an ONNX file can hold a weight gives the same numbers."""

import ml_dtypes
import numpy as np
import onnx
import openvino
import pytest
from graphs import node, save, value
from onnx import helper, numpy_helper

WEIGHT = np.arange(-150, 150, dtype="f4").reshape(20, 15)


def output_of(layerwalk, tmp_path, model):
    layerwalk("trace", model, "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    return np.load(tmp_path / "t.npz")["y"]


def save_constant(path, **attribute):
    nodes = [node("Constant", "", "w", **attribute), node("Identity", "w", "y")]
    return save(path, nodes, [], ["y"], opset=21)


def save_external(folder, location="weights.bin"):
    folder.mkdir(exist_ok=True)
    nodes = [node("Add", "v w", "y")]
    weights = {"v": WEIGHT, "w": 2 * WEIGHT}
    options = {"save_as_external_data": True, "location": location}
    return save(folder / "m.onnx", nodes, [], ["y"], weights, **options)


@pytest.mark.parametrize(
    "dtype",
    ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]
    + [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, ml_dtypes.uint4],
)
def test_typed_fields(layerwalk, tmp_path, dtype):
    numbers = np.array([0, 1, -3, 7, -8]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(numbers.dtype)
    tensor = helper.make_tensor("w", code, [5], numbers)
    assert not tensor.raw_data
    got = output_of(layerwalk, tmp_path, save_constant(tmp_path / "m.onnx", value=tensor))
    assert got.tolist() == numbers.astype(got.dtype).tolist()


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_int": 0}, np.int64(0)),
        ({"value_ints": [2**62 + 1, -1]}, np.array([2**62 + 1, -1])),
        ({"value_float": 0.5}, np.float32(0.5)),
        ({"value_floats": [1.5, -2.0]}, np.array([1.5, -2], "f4")),
    ],
)
def test_literal_constants(layerwalk, tmp_path, attribute, expected):
    got = output_of(layerwalk, tmp_path, save_constant(tmp_path / "m.onnx", **attribute))
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_constants(layerwalk, tmp_path, indices):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.array([4, 9], "f4"), "w"),
        numpy_helper.from_array(np.array(indices)),
        [2, 3],
    )
    got = output_of(layerwalk, tmp_path, save_constant(tmp_path / "m.onnx", sparse_value=sparse))
    assert got.tolist() == [[0, 4, 0], [0, 0, 9]]


def test_a_weight_that_is_also_listed_as_an_input_is_a_weight(layerwalk, tmp_path):
    inputs = [value("x", [20, 15]), value("w", [20, 15])]
    save(tmp_path / "m.onnx", [node("Add", "x w", "y")], inputs, ["y"], {"w": WEIGHT}, opset=7)
    assert [item["name"] for item in layerwalk.json("show", "m.onnx")["inputs"]] == ["x"]


def test_external_data_is_found_beside_the_model(layerwalk, tmp_path):
    model = save_external(tmp_path / "models")
    assert model.stat().st_size < WEIGHT.nbytes
    np.testing.assert_array_equal(output_of(layerwalk, tmp_path, model), 3 * WEIGHT)


def test_external_data_behind_links_as_a_model_cache_lays_them_out(layerwalk, tmp_path):
    save_external(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name, blob in [("m.onnx", "1a"), ("weights.bin", "2b")]:
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    np.testing.assert_array_equal(output_of(layerwalk, tmp_path, "snapshot/m.onnx"), 3 * WEIGHT)
    layerwalk("audit", "t.db")


def test_without_its_weights_a_model_shows_but_does_not_run(layerwalk, tmp_path):
    save_external(tmp_path)
    (tmp_path / "weights.bin").unlink()
    assert layerwalk.json("show", "m.onnx")["outputs"][0]["shape"] == [20, 15]
    assert (
        "weights.bin: No such file" in layerwalk("trace", "m.onnx", "-o", "t.db", status=2).stderr
    )
    assert not (tmp_path / "t.db").exists()


def test_truncated_external_data(layerwalk, tmp_path):
    save_external(tmp_path)
    (tmp_path / "weights.bin").write_bytes(bytes(1500))
    assert "weights.bin is truncated" in layerwalk("show", "m.onnx", status=2).stderr


@pytest.mark.parametrize("location", ["../weights.bin", "a/../../weights.bin", "{}/weights.bin"])
def test_external_data_outside_the_folder_is_refused(layerwalk, tmp_path, location):
    model = onnx.load(save_external(tmp_path), load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(tmp_path)
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    assert "outside the model's folder" in layerwalk("show", "inner/m.onnx", status=2).stderr


@pytest.mark.parametrize("link", ["weights.bin", "data"])
@pytest.mark.parametrize("elements", ["FLOAT", "COMPLEX64"])
def test_a_link_out_of_the_folder_is_refused(layerwalk, tmp_path, link, elements):
    """The other folder's name only starts as the model's does."""
    model = onnx.load(save_external(tmp_path / "model-private"), load_external_data=False)
    for weight in model.graph.initializer:
        weight.data_type = getattr(onnx.TensorProto, elements)
        weight.external_data[0].value = "data/weights.bin" if link == "data" else link
    (tmp_path / "model").mkdir()
    (tmp_path / "model/m.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "model" / link).symlink_to(f"../model-private/{link.removeprefix('data')}")
    assert "outside the model's folder" in layerwalk("show", "model/m.onnx", status=2).stderr


def test_links_within_the_folder_and_to_the_folder_are_followed(layerwalk, tmp_path):
    save_external(tmp_path / "model")
    (tmp_path / "model/store").mkdir()
    (tmp_path / "model/weights.bin").rename(tmp_path / "model/store/1a")
    (tmp_path / "model/weights.bin").symlink_to("store/1a")
    (tmp_path / "latest").symlink_to("model")
    np.testing.assert_array_equal(output_of(layerwalk, tmp_path, "latest/m.onnx"), 3 * WEIGHT)


def test_a_weights_file_elsewhere_must_be_named_by_the_user(layerwalk, tmp_path):
    (tmp_path / "model").mkdir()
    openvino.save_model(openvino.Core().read_model(save_external(tmp_path)), tmp_path / "m.xml")
    (tmp_path / "m.xml").rename(tmp_path / "model/m.xml")
    (tmp_path / "model/m.bin").symlink_to("../m.bin")
    assert "outside the model's folder" in layerwalk("show", "model/m.xml", status=2).stderr
    layerwalk("trace", "model/m.xml", "--weights", "model/m.bin", "-o", "t.db")


@pytest.mark.parametrize(
    "words",
    ["dump t.db -o", "audit t.db --html", "diff t.db t.db --junit", "compare m.onnx --html"],
)
def test_no_output_replaces_external_data(layerwalk, tmp_path, words):
    layerwalk("trace", save_external(tmp_path), "-o", "t.db")
    before = (tmp_path / "weights.bin").read_bytes()
    assert "part of the model" in layerwalk(*words.split(), "weights.bin", status=2).stderr
    assert (tmp_path / "weights.bin").read_bytes() == before


def test_an_attribute_that_is_not_understood_makes_a_layer_opaque(layerwalk, tmp_path):
    nodes = [
        node("Relu", "x", "y", leak=0.25),
        node("Mystery", "y", "z", domain="x.y", sizes=[1, 2]),
    ]
    save(tmp_path / "m.onnx", nodes, [value("x", [4])], [value("z", [2])], domains=["x.y"])
    shown = layerwalk.json("show", "m.onnx")
    assert [layer["kind"] for layer in shown["layers"]] == ["opaque", "opaque"]
    assert "0.25" in str(shown["layers"][0]["descriptor"])
    assert shown["outputs"][0]["shape"] == [2]
