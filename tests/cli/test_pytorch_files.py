"""The reader of .pt2 files and the torch backend, on files that are written without PyTorch."""

import pickle
import zipfile

import numpy as np
import pytest
from pytorch_models import Graph, Model, intricate, write_common, write_intricate

BACKENDS = ["reference", pytest.param("torch", marks=pytest.mark.large)]


def run(layerwalk, path, backend="reference", **inputs):
    """The outputs, in order."""
    np.savez(layerwalk.folder / "in.npz", **inputs)
    (layerwalk.folder / "t.db").unlink(missing_ok=True)
    layerwalk("trace", path, "-b", backend, "--inputs", "in.npz", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "out.npz")
    arrays = np.load(layerwalk.folder / "out.npz")
    return [arrays[output["name"]] for output in layerwalk.json("show", path)["outputs"]]


def scaling():
    m = Model()
    w = m.weight("scale.weight", np.arange(4, dtype="f4"))
    return m, m.add("mul.Tensor", "mul", (4,), self=m.input("x", (4,)), other=w)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_weights_are_views_of_entries(layerwalk, tmp_path, backend, compression):
    memory = np.arange(1, 25, dtype="f4")
    m = Model()
    m.entries["data/weights/all"] = memory.tobytes()
    m.entries["data/weights/narrow"] = (memory.view("u4") >> 16).astype("u2").tobytes()
    weights = [
        m.view("whole", "all", (2, 3), offset=5),
        m.view("turned", "all", (2, 3), strides=(1, 4), offset=2),
        m.view("repeated", "all", (2, 3), strides=(0, 2)),
        m.view("narrow", "narrow", (2, 3), "bfloat16", strides=(12, 2), offset=1),
    ]
    x = m.input("x", (2, 3))
    sums = [m.add("add.Tensor", f"add_{w.name}", (2, 3), self=x, other=w) for w in weights]
    path = m.save(tmp_path / "m.pt2", *sums, compression=compression)
    expected = [
        memory[5:11].reshape(2, 3),
        memory[2:14].reshape(3, 4).T[:2],
        np.broadcast_to(memory[:6:2], (2, 3)),
        memory.reshape(2, 12)[:, 1:7:2],
    ]
    np.testing.assert_equal(run(layerwalk, path, backend, x=np.zeros((2, 3), "f4")), expected)


def test_tied_weights_are_one_and_keep_their_path(layerwalk, tmp_path):
    m = Model()
    first = m.weight("embed.weight", np.ones((4, 4), "f4"))
    second = m.view("head.weight", "embed.weight", (4, 4))
    inner = m.add("linear.default", "a", (4,), input=m.input("x", (4,)), weight=first)
    path = m.save(
        tmp_path / "m.pt2", m.add("linear.default", "b", (4,), input=inner, weight=second)
    )
    assert "parameters     16," in layerwalk("show", path).stdout
    assert '"embed.weight"' in layerwalk("show", path, "--json").stdout


@pytest.mark.parametrize("backend", BACKENDS)
def test_sizes_wrappers_views_and_branches(layerwalk, tmp_path, backend):
    path = write_intricate(tmp_path)
    assert layerwalk.json("show", path)["inputs"][0]["shape"] == ["s0", 4]
    for rows, shift in ((5, 0.5), (2, -0.5)):
        x = (np.random.default_rng(rows).standard_normal((rows, 4)) + shift).astype("f4")
        for found, right in zip(run(layerwalk, path, backend, x=x), intricate(x), strict=True):
            np.testing.assert_allclose(found, right, rtol=1e-5)


@pytest.mark.parametrize("write", [write_common, write_intricate])
def test_every_command_takes_it(layerwalk, tmp_path, write):
    path = write(tmp_path)
    layerwalk("draw", path, "-o", "m.svg")
    layerwalk("draw", path, "--overview", "-o", "overview.svg")
    layerwalk("snapshot", path, "-o", "m.xml")
    layerwalk("check", path, "m.xml")
    layerwalk("diff", path, path)
    layerwalk("export", path, "-o", "m.onnx")
    assert layerwalk.json("compare", path, "m.onnx")["compared"] > 0


def test_a_layer_knows_its_module_and_line(layerwalk, tmp_path):
    m = Model()
    m.metadata = {
        "nn_module_stack": "L__self__,,Net;L__self__a,blocks.3,Block;L__self__b,blocks.3.act,ReLU",
        "stack_trace": 'File "/home/me/net.py", line 41, in forward\n    y = self.act(x)',
    }
    path = m.save(tmp_path / "m.pt2", m.add("relu.default", "relu", (4,), self=m.input("x", (4,))))
    (layer,) = layerwalk.json("show", path)["layers"]
    assert (layer["module"], layer["file"], layer["line"]) == ("blocks.3.act", "net.py", 41)


@pytest.mark.parametrize(
    ("operator", "arguments", "attributes"),
    [
        ("erfinv.default", {}, {}),
        ("relu.default", {"slope": 0.5}, {"slope": "0.5"}),
        ("gelu.default", {"approximate": "sigmoid"}, {"approximate": "sigmoid"}),
        ("round.decimals", {"decimals": 2}, {"decimals": "2"}),
        ("view.dtype", {"dtype": {"as_scalar_type": 7}}, {"dtype": "7"}),
        ("roll.default", {"shifts": [1, 2], "dims": [0]}, {"dims": "[0]", "shifts": "[1, 2]"}),
        ("softplus.default", {"threshold": 1}, {"threshold": "1"}),
    ],
)
def test_what_is_not_read_is_opaque(layerwalk, tmp_path, operator, arguments, attributes):
    m = Model()
    result = m.add(operator, "y", (4,), self=m.input("x", (4,)), **arguments)
    (layer,) = layerwalk.json("show", m.save(tmp_path / "m.pt2", result))["layers"]
    assert (layer["kind"], layer["descriptor"]["attributes"]) == ("opaque", attributes)


def test_a_change_inside_an_opaque_graph_shows(layerwalk, tmp_path):
    def write(name, inner_name, factor):
        m, inner = Model(), Graph()
        body = inner.add("mul.Tensor", inner_name, (), self=inner.input("a", ()), other=factor)
        result = m.declare("y", (4,))
        arguments = [("", inner.giving(body)), ("", m.input("x", (4,)))]
        m.node("torch.ops.higher_order.map_impl", [result], arguments)
        return m.save(tmp_path / name, result)

    layerwalk("diff", write("a.pt2", "r", 2), write("b.pt2", "renamed", 2))
    layerwalk("diff", "a.pt2", write("c.pt2", "r", 3), status=1)


def test_a_program_without_its_weights_still_shows(layerwalk, tmp_path):
    m, result = scaling()
    m.entries["data/weights/scale.weight"] = b""
    layerwalk("show", m.save(tmp_path / "m.pt2", result))
    assert "without its weights" in layerwalk("trace", "m.pt2", "-o", "t.db", status=2).stderr


def first_weight(m):
    return m.payloads["scale.weight"]


DAMAGES = {
    'weight "scale.weight" is a pickle': lambda m: first_weight(m).update(use_pickle=True),
    "its weights are a pickle": lambda m: m.entries.update({"data/weights/model.pt": b""}),
    'no entry "data/weights/../x"': lambda m: first_weight(m).update(path_name="../x"),
    "does not fit the 8 bytes": lambda m: m.entries.update({"data/weights/scale.weight": bytes(8)}),
    "does not fit the 16 bytes": lambda m: first_weight(m)["tensor_meta"].update(
        strides=[{"as_int": 2**62}]
    ),
    'has no weight "scale.weight"': lambda m: m.payloads.clear(),
    "schema has version 9": lambda m: m.header.update(schema_version={"major": 9}),
    "big-endian": lambda m: m.entries.update(byteorder="big"),
    "several programs": lambda m: m.entries.update({"models/other.json": "{}"}),
    'model.json" is damaged at byte': lambda m: m.entries.update({"models/model.json": "{,"}),
    '"mul" is used before': lambda m: m.graph["nodes"].clear(),
}


@pytest.mark.parametrize("message", DAMAGES)
def test_a_bad_file_is_refused_with_its_cause(layerwalk, tmp_path, message):
    m, result = scaling()
    DAMAGES[message](m)
    assert message in layerwalk("show", m.save(tmp_path / "m.pt2", result), status=2).stderr


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("m/data.pkl", "a PyTorch checkpoint"),
        ("m/constants.pkl", "a TorchScript archive"),
        ("m/data/aotinductor/model/a.so", "a package of AOTInductor"),
        ("serialized_exported_program.json", "an old PyTorch"),
        ("x.npy", "such as an .npz file"),
    ],
)
def test_another_archive_is_named(layerwalk, tmp_path, entry, message):
    with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
        archive.writestr(entry, "")
    assert message in layerwalk("show", "m.pt", status=2).stderr


class Touches:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.large
def test_the_backend_runs_no_pickle_expression_guard_or_name(layerwalk, tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    m = Model()
    x = m.input("x", ("s0",))
    result = m.add("neg.default", f"y = {code}; z", ("s0",), self=x)
    m.graph["tensor_values"][result.name]["sizes"][0]["as_expr"]["expr_str"] = code
    m.node("torch.ops.aten._assert_scalar.default", [], [("self", False), ("assert_msg", code)])
    m.header["guards_code"] = [code]
    m.entries["data/sample_inputs/model.pt"] = pickle.dumps(Touches(mark))
    m.entries["data/constants/opaque_obj_0"] = pickle.dumps(Touches(mark))
    (found,) = run(layerwalk, m.save(tmp_path / "m.pt2", result), "torch", x=np.ones(2, "f4"))
    assert found.tolist() == [-1, -1] and not mark.exists()


@pytest.mark.large
@pytest.mark.parametrize(
    ("target", "names", "message"),
    [
        ("torch.save", ("obj", "f"), "is not one of the operators"),
        ("torch.ops.aten.save.default", ("item", "filename"), "could reach a file"),
        ("torch.ops.aten.from_file.default", ("shared", "filename"), "could reach a file"),
        ("torch.ops.aten._reshape_alias.default", ("self", "size"), "does not check its bounds"),
        ("torch.ops.aten.gelu.default", ("self", "approximate"), "cannot be passed on"),
        ("torch.ops.aten.relu.default", ("self", "x=1) or (1"), "has no argument"),
    ],
)
def test_the_backend_calls_only_operators_that_compute(layerwalk, tmp_path, target, names, message):
    m = Model()
    text = "ran" if names[1] != "approximate" else "none') or ('"
    arguments = dict(zip(names, (m.input("x", (2,)), text), strict=True))
    path = m.save(tmp_path / "m.pt2", m.add(f"/{target}", "y", (2,), **arguments))
    assert message in layerwalk("trace", path, "-b", "torch", "-o", "t.db", status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.large
def test_each_sample_starts_from_the_stored_buffers(layerwalk, tmp_path):
    m = Model()
    total = m.weight("total", np.ones(4, "f4"))
    result = m.add("add_.Tensor", "add_", (4,), self=total, other=m.input("x", (4,)))
    stored = m.save(tmp_path / "m.pt2", result).read_bytes()
    assert layerwalk.json("compare", "m.pt2", "--samples", 3)["compared"] > 0
    assert (tmp_path / "m.pt2").read_bytes() == stored
    assert 'a state in "total"' in layerwalk("compare", "m.pt2", "--steps", 2, status=2).stderr


@pytest.mark.large
def test_inductor_is_held_to_the_eager_run(layerwalk, tmp_path):
    path = write_intricate(tmp_path)
    backends = ["-b", "torch", "-b", "torch:compile=inductor"]
    caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    report = layerwalk.json("compare", path, *backends, "--samples", 1, env=caches)
    assert report["compared"] > 5
    assert list((tmp_path / "cache").rglob("*.so"))
