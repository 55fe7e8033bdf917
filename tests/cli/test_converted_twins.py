"""Small models against what real converters and quantisers make of them."""

import numpy as np
import onnx
import openvino
import pytest
from graphs import node, save, value
from onnxruntime.transformers.float16 import convert_float_to_float16
from test_rounded_twins import ON_REFERENCE, QUANTISERS, SHAPE, packed_by_mnn, weights, write

RANDOM = np.random.default_rng(0)


def to_openvino(source):
    openvino.save_model(openvino.convert_model(source), source.with_suffix(".xml"))
    return source.with_suffix(".xml")


def to_float16(source):
    onnx.save(convert_float_to_float16(onnx.load(source)), source.with_name("half.onnx"))
    return source.with_name("half.onnx")


CONVERTERS = QUANTISERS | {"mnn": packed_by_mnn(), "openvino": to_openvino, "float16": to_float16}


def gated(path, activation="Relu"):
    """Squeeze and excite. MNN folds a hard sigmoid's slope into the convolution before it."""
    nodes = [
        node("Conv", "x w0 b0", "c", pads=[1] * 4),
        node(activation, "c", "r", name="activation"),
        node("Conv", "r w1 b1", "d", pads=[1] * 4),
        node("HardSigmoid", "d", "gate"),
        node("Mul", "x gate", "y"),
    ]
    numbers = {name: weights()[name] for name in ("w0", "b0", "w1", "b1")}
    return save(path, nodes, [value("x", SHAPE)], [value("y", SHAPE)], numbers)


def recurrent(path):
    """Nothing uses its last states."""
    nodes = [
        node("LSTM", "x w r", "all last cell", hidden_size=16, direction="bidirectional"),
        node("Transpose", "all", "t", perm=[0, 2, 1, 3]),
        node("Reshape", "t shape", "flat"),
        node("MatMul", "flat out", "y"),
    ]
    shapes = {"w": (2, 64, 16), "r": (2, 64, 16), "out": (32, 16)}
    numbers = {name: RANDOM.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    numbers["shape"] = np.array([5, 32])
    return save(path, nodes, [value("x", [5, 1, 16])], [value("y", [5, 16])], numbers)


def scaled(path):
    """OpenVINO multiplies by the reciprocal."""
    nodes = [node("Tanh", "x", "t"), node("Div", "t root", "d"), node("Softmax", "d", "y")]
    return save(
        path, nodes, [value("x", [4, 9])], [value("y", [4, 9])], {"root": np.float32(5.657)}
    )


def hard_swish_in_parts(path):
    """Its other weights are float16 numbers already."""
    nodes = [
        node("Conv", "x w", "c", pads=[1] * 4),
        node("Add", "c three", "s"),
        node("Clip", "s zero six", "ramp"),
        node("Mul", "ramp sixth", "gate"),
        node("Mul", "c gate", "y"),
    ]
    numbers = {"three": 3, "zero": 0, "six": 6, "sixth": 1 / 6, "w": weights()["w0"].astype("f2")}
    numbers = {name: np.asarray(number, "f4") for name, number in numbers.items()}
    return save(path, nodes, [value("x", SHAPE)], [value("y", SHAPE)], numbers)


def with_subnormal_weights(path):
    numbers = weights()
    numbers["w1"][3] *= np.float32(1e-39)
    return write(path, numbers)


@pytest.mark.parametrize(
    ("model", "converter"),
    [
        (gated, "mnn"),
        (gated, "mnn int8"),
        (recurrent, "openvino"),
        (recurrent, "mnn int8"),
        (scaled, "openvino"),
        (hard_swish_in_parts, "float16"),
        (with_subnormal_weights, "mnn"),
    ],
)
def test_a_healthy_conversion_agrees_in_either_order(layerwalk, tmp_path, model, converter):
    source = model(tmp_path / "float.onnx")
    converted = CONVERTERS[converter](source)
    for files in ((source, converted), (converted, source)):
        layerwalk("compare", *files, *ON_REFERENCE)


@pytest.mark.parametrize("converter", ["dynamic", "mnn int8", "float16"])
@pytest.mark.parametrize("wrong", ["Identity", "LeakyRelu"])
@pytest.mark.parametrize("model", [gated, write])
def test_later_layers_do_not_excuse_an_activation(layerwalk, tmp_path, model, wrong, converter):
    converted = CONVERTERS[converter](model(tmp_path / "wrong.onnx", activation=wrong))
    source = model(tmp_path / "float.onnx")
    (culprit,) = layerwalk.json("compare", source, converted, *ON_REFERENCE, status=1)["culprits"]
    assert "activation" in culprit["layers"]


def test_a_dequantise_that_disagrees_with_its_quantise(layerwalk, tmp_path):
    source = write(tmp_path / "float.onnx")
    model = onnx.load(QUANTISERS["qdq"](source))
    reader = next(item for item in model.graph.node if item.name == "r1_DequantizeLinear")
    (stated,) = [item for item in model.graph.initializer if item.name == reader.input[2]]
    moved = onnx.numpy_helper.to_array(stated) + np.int8(2)
    model.graph.initializer.append(onnx.numpy_helper.from_array(moved, "moved"))
    reader.input[2] = "moved"
    onnx.save(model, tmp_path / "wrong.onnx")
    (culprit,) = layerwalk.json("compare", source, "wrong.onnx", *ON_REFERENCE, status=1)[
        "culprits"
    ]
    assert culprit["layers"] == [reader.name] and "zero point -128" in culprit["detail"]


def test_rows_of_a_quantised_table_that_changed_places(layerwalk, tmp_path):
    def model(name, table):
        nodes = [node("Gather", "table x", "e", name="lookup"), node("Tanh", "e", "y")]
        ports = [value("x", [2], "i8")], [value("y", [2, 16])]
        return save(tmp_path / name, nodes, *ports, {"table": table})

    table = RANDOM.normal(size=(50, 16)).astype("f4")
    source = model("float.onnx", table)
    quantised = QUANTISERS["dynamic"](source)
    layerwalk("compare", source, quantised, "--value", "x=1,2")
    other = model("other.onnx", table[[*range(48), 49, 48]])
    report = layerwalk.json("compare", other, quantised, "--value", "x=1,2", status=1)
    assert ["lookup" in culprit["layers"] for culprit in report["culprits"]] == [True]


@pytest.mark.parametrize(("length", "status"), [("length", 1), (8, 0)])
def test_a_stride_counts_unless_no_input_has_room_for_it(layerwalk, tmp_path, length, status):
    numbers = {"w": RANDOM.normal(size=(4, 1, 8)).astype("f4")}
    files = [
        save(
            tmp_path / f"{stride}.onnx",
            [node("Conv", "x w", "y", strides=[stride])],
            [value("x", [1, 1, length])],
            ["y"],
            numbers,
        )
        for stride in (3, 4)
    ]
    layerwalk("compare", *files, "--shape", "x=1x1x8", status=status)


def test_codes_without_a_stated_unit_are_not_misread(layerwalk, shared):
    files = [shared / f"models/mnn/ultraface-rfb-320{form}.mnn" for form in ("-int8", "")]
    layerwalk("compare", *files, *ON_REFERENCE, "--samples", 1)
