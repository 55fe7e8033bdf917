"""ONNX Runtime's own .ort files, as the runtime writes them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from edits import with_weight
from graphs import graph, node, save, value
from operators import plain_session

Level = onnxruntime.GraphOptimizationLevel


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def as_ort(source, target, level=Level.ORT_ENABLE_EXTENDED):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = level
    settings.optimized_model_filepath = str(target)
    settings.add_session_config_entry("session.save_model_format", "ORT")
    onnxruntime.InferenceSession(source, settings)
    return target


def save_source(folder):
    """It has a fusion, attributes of every usual type, an open size and sub-graphs."""
    branches = {
        "then_branch": graph([node("Mul", "t k", "p")], [], [value("p", None)], {"k": normal(40)}),
        "else_branch": graph([node("Neg", "t", "q")], [], [value("q", None)]),
    }
    half = onnx.numpy_helper.from_array(np.float32([0.5]))
    nodes = [
        node("Conv", "x w b", "c", name="stem", pads=[1, 0, 1, 0], strides=[1, 2]),
        node("LeakyRelu", "c", "r", alpha=0.2),
        node("Resize", "r - scales", "z", mode="linear"),
        node("Flatten", "z", "f"),
        node("Gemm", "f m", "g", alpha=0.0, beta=0.0),
        node("MatMul", "f m", "h"),
        node("Shape", "h", "s"),
        node("ConstantOfShape", "s", "filled", value=half),
        node("Sum", "g h filled", "t"),
        node("If", "flag", "y", **branches),
    ]
    weights = {"w": normal(4, 3, 3, 3), "b": normal(4), "m": normal(120, 40)}
    weights["scales"] = np.float32([1, 1, 1, 2])
    inputs = [value("x", ["n", 3, 5, 8]), value("flag", [], bool)]
    return save(folder / "m.onnx", nodes, inputs, [value("y", ["n", 40])], weights)


@pytest.mark.parametrize("name", ["m.ort", "model.bin"])
def test_it_is_traced_on_its_runtime(layerwalk, name):
    path = as_ort(save_source(layerwalk.folder), layerwalk.folder / name)
    shown = layerwalk.json("show", path)
    assert "opaque" not in [layer["kind"] for layer in shown["layers"]]
    assert shown["inputs"][0]["shape"] == ["n", 3, 5, 8]
    report = layerwalk.json("compare", path, "--value", "flag=1")
    assert {"r", "z", "t", "p", "y"} <= {row["tensor"] for row in report["comparisons"]}


def test_it_computes_what_its_source_does(layerwalk):
    source = save_source(layerwalk.folder)
    path = as_ort(source, layerwalk.folder / "m.ort")
    feed = {"x": normal(2, 3, 5, 8), "flag": np.array(True)}
    np.savez(layerwalk.folder / "in.npz", **feed)
    layerwalk("trace", path, "--inputs", "in.npz", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    layerwalk("export", path, "-o", "again.onnx")
    (expected,) = plain_session(source).run(None, feed)
    (exported,) = plain_session(layerwalk.folder / "again.onnx").run(None, feed)
    for actual in (np.load(layerwalk.folder / "t.npz")["y"], exported):
        np.testing.assert_allclose(actual, expected, atol=1e-3)
    layerwalk("compare", source, path)


def test_another_weight_is_named(layerwalk):
    source = save_source(layerwalk.folder)
    onnx.save(with_weight(onnx.load(source), "w", np.negative), layerwalk.folder / "other.onnx")
    path = as_ort(layerwalk.folder / "other.onnx", layerwalk.folder / "m.ort")
    assert 'differ at "stem"' in layerwalk("compare", source, path, status=1).stdout


def test_a_damaged_or_newer_file_is_refused(layerwalk):
    whole = as_ort(save_source(layerwalk.folder), layerwalk.folder / "m.ort").read_bytes()
    version = b"\1\0\0\0006\0"
    assert whole.count(version) == 1
    for contents, words in [
        (whole[: len(whole) // 2], ".ort"),
        (whole.replace(version, version.replace(b"6", b"7")), "of a version after 6"),
    ]:
        (layerwalk.folder / "bad").write_bytes(contents)
        assert words in layerwalk("show", "bad", status=2).stderr
