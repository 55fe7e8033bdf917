"""What an error says when a model is invalid, or a backend fails."""

import graphs
import numpy as np
import pytest
from graphs import node, value

WEIGHTS = {"w": np.ones((4, 3, 3, 3), np.float32)}


def conv(output, pad):
    return node("Conv", "x w", output, pads=[pad] * 4, name=f"conv_{output}")


def save(path, nodes, shape=(1, 3, 10, 10), inputs=()):
    graphs.save(path, nodes, [value("x", shape), *inputs], ["y"], WEIGHTS)


def problem(layerwalk, model):
    return layerwalk("show", model).stdout.split("PROBLEM: ")[1].splitlines()[0]


@pytest.mark.parametrize("shape", [[1, 3, 10, 10], ["n", 3, "h", "w"]], ids=["fixed", "open"])
@pytest.mark.parametrize(
    "command",
    [
        "trace bad.onnx",
        "trace bad.onnx -b onnxruntime",
        "compare bad.onnx",
        "compare bad.onnx good.onnx",
        "compare good.onnx bad.onnx",
    ],
)
def test_an_invalid_model_is_named_before_any_run(layerwalk, tmp_path, command, shape):
    save(tmp_path / "good.onnx", [conv("y", 0)], shape)
    save(tmp_path / "bad.onnx", [conv("y", -1)], shape)
    error = layerwalk(*command.split(), "-o", "t.db", status=2).stderr.splitlines()[-1]
    stated = problem(layerwalk, "bad.onnx")
    assert error == f'layerwalk: bad.onnx is invalid: layer "conv_y" (conv): {stated}'
    assert not (tmp_path / "t.db").exists()


def test_a_branch_is_invalid_only_if_it_is_taken(layerwalk, tmp_path):
    branches = {
        "then_branch": graphs.graph([conv("good", 0)], [], [value("good", None)]),
        "else_branch": graphs.graph([conv("bad", -1)], [], [value("bad", None)]),
    }
    choice = [value("c", [], np.bool_)]
    save(tmp_path / "m.onnx", [node("If", "c", "y", **branches)], inputs=choice)
    layerwalk("compare", "m.onnx", "-b", "reference", "--value", "c=1")
    for first in ("reference", "onnxruntime"):
        command = ["compare", "m.onnx", "-b", first, "-b", "reference", "--value", "c=0"]
        error = layerwalk(*command, status=2).stderr
        assert 'm.onnx is invalid: layer "conv_bad"' in error
        assert "without" not in error


def test_a_layer_that_leads_nowhere_does_not_stop_a_runtime_that_prunes_it(layerwalk, tmp_path):
    nodes = [node("Concat", "x w", "unused", axis=0), conv("y", 0)]
    save(tmp_path / "m.onnx", nodes)
    assert problem(layerwalk, "m.onnx")
    error = layerwalk("trace", "m.onnx", "-b", "absent", "-o", "t.db", status=2).stderr
    assert "invalid" not in error
    assert "absent" in error


def test_sizes_that_do_not_fit_are_not_an_invalid_model(layerwalk, tmp_path):
    save(tmp_path / "m.onnx", [conv("y", 0)], [1, "c", 10, 10])
    error = layerwalk("trace", "m.onnx", "--shape", "x=1x5x10x10", "-o", "t.db", status=2).stderr
    assert 'm.onnx: reference: layer "conv_y"' in error
    layerwalk("compare", "m.onnx")


@pytest.mark.parametrize("backend", ["reference", "onnxruntime"])
@pytest.mark.parametrize("side", ["a", "b"])
def test_an_error_names_its_side_file_and_backend(layerwalk, tmp_path, side, backend):
    for name, size in (("long.onnx", 9), ("short.onnx", 3)):
        nodes = [node("Gather", "table i", "y")]
        weights = {"table": np.ones(size, np.float32)}
        graphs.save(tmp_path / name, nodes, [value("i", [1], np.int64)], ["y"], weights)
    models = ["short.onnx", "long.onnx"] if side == "a" else ["long.onnx", "short.onnx"]
    error = layerwalk("compare", *models, "-b", backend, "-b", backend, "--value=i=5", status=2)
    assert error.stderr.startswith(f"layerwalk: side {side}: short.onnx: {backend}: ")
