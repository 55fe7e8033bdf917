"""The figures that `show` works out, and what `trace --verbose` and the progress bar print."""

import re

import numpy as np
import pytest
from graphs import graph, node, save, value


def ones(*shape):
    return np.ones(shape, "f4")


@pytest.mark.parametrize(
    ("layer", "shape", "weights", "work"),
    [
        (
            node("Conv", "x w", "y", group=2, strides=[2, 2]),
            [1, 4, 9, 9],
            [ones(6, 2, 3, 3)],
            6 * 16 * 18,
        ),
        (node("ConvTranspose", "x w", "y", strides=[2]), [1, 4, 5], [ones(4, 6, 3)], 4 * 5 * 18),
        (node("MatMul", "x w", "y"), [2, 3, 4], [ones(4, 5)], 2 * 3 * 4 * 5),
        (node("Gemm", "x w", "y", transA=1), [4, 3], [ones(4, 5)], 3 * 4 * 5),
        (
            node("LSTM", "x w v", "y", hidden_size=2),
            [5, 3, 4],
            [ones(1, 8, 4), ones(1, 8, 2)],
            15 * 48,
        ),
        (
            node("Einsum", "x w", "y", equation="...ij,kj->...ik"),
            [2, 3, 4],
            [ones(5, 4)],
            2 * 3 * 4 * 5,
        ),
        (node("Einsum", "x w", "y", equation="ij,jk"), [3, 4], [ones(4, 5)], 3 * 4 * 5),
        (
            node("Attention", "x w v", "y"),
            [1, 2, 3, 4],
            [ones(1, 2, 5, 4), ones(1, 2, 5, 6)],
            2 * 3 * 5 * (4 + 6),
        ),
        (node("Det", "x", "y"), [4, 4], [], 0),
        (node("Add", "x w", "y"), [4], [ones(4)], 0),
    ],
    ids=lambda item: getattr(item, "op_type", ""),
)
def test_multiply_adds(layerwalk, tmp_path, layer, shape, weights, work):
    save(
        tmp_path / "m.onnx",
        [layer],
        [value("x", shape)],
        ["y"],
        dict(zip("wv", weights, strict=False)),
        opset=23,
    )
    shown = layerwalk.json("show", "m.onnx")
    assert shown["layers"][0]["multiply_adds"] == shown["totals"]["multiply_adds"] == work
    assert shown["totals"]["parameter_bytes"] == sum(weight.nbytes for weight in weights)


def test_shape_makes_a_dynamic_model_concrete(layerwalk, tmp_path):
    nodes = [node("MatMul", "x w", "p"), node("MatMul", "p w", "q"), node("Add", "q z", "y")]
    inputs = [value(name, ["batch", "steps", 4]) for name in "xz"]
    save(tmp_path / "m.onnx", nodes, inputs, ["y"], {"w": ones(4, 4)})
    assert layerwalk.json("show", "m.onnx")["totals"]["multiply_adds"] is None
    assert "--shape" in layerwalk("show", "m.onnx").stdout
    shown = layerwalk.json("show", "m.onnx", "--shape", "x=2x5x4")
    assert shown["inputs"][1]["shape"] == [2, 5, 4]
    totals = shown["totals"]
    assert (totals["parameters"], totals["multiply_adds"]) == (16, 2 * 160)
    assert totals["peak_activation_bytes"] == 3 * 160
    assert {kind: row["layers"] for kind, row in totals["by_kind"].items()} == {
        "matmul": 2,
        "arithmetic": 1,
    }


@pytest.mark.parametrize("backend", ["reference", "onnxruntime"])
def test_verbose_prints_every_layer_and_does_not_change_the_run(
    layerwalk, fixtures, tmp_path, backend
):
    model = fixtures / "tiny-cnn.onnx"
    assert layerwalk("trace", model, "-b", backend, "-o", "quiet.db").stdout == ""
    printed = layerwalk("trace", model, "-b", backend, "-o", "loud.db", "--verbose").stdout
    outcomes = {
        item["outcome"] for item in layerwalk.json("diff", "quiet.db", "loud.db")["comparisons"]
    }
    assert outcomes == {"identical"}
    layers = [layer["name"] for layer in layerwalk.json("show", model)["layers"]]
    assert re.findall(r"^(\w+) \(", printed, re.MULTILINE) == layers

    layerwalk("dump", "loud.db", "-o", "t.npz")
    pool = np.load(tmp_path / "t.npz")["pool"]
    [block] = [part for part in printed.split("\n\n") if part.startswith("pool (pool)")]
    assert "stem_relu: float32 [1, 8, 16, 16]" in block and "pool: float32 [1, 8, 8, 8]" in block
    assert "size=[2, 2]" in block and " ms" in block
    assert (
        f"min {pool.min():.6g}, max {pool.max():.6g}, mean {pool.mean(dtype='f8'):.6g}, NaN 0"
        in block
    )
    shown = [float(word) for word in block.split("infinite 0")[1].split()[:-1]]
    np.testing.assert_allclose(shown, pool.ravel()[:32], rtol=1e-4)


def test_a_progress_bar_is_drawn_on_a_terminal_only(layerwalk, fixtures, tmp_path):
    arguments = ["trace", fixtures / "tiny-cnn.onnx", "-o", tmp_path / "t.db"]
    assert "%" not in layerwalk(*arguments).stderr
    shown = layerwalk.on_terminal(*arguments)
    assert re.search(rb"reference \[-+\] +0%.*\r\x1b\[Klayerwalk: recorded", shown)


@pytest.mark.parametrize("command", [["audit", "t.db@2"], ["diff", "t.db@1", "t.db@2"]])
def test_judging_shows_progress_and_takes_it_away(layerwalk, fixtures, command):
    layerwalk("compare", fixtures / "tiny-cnn.onnx", "-o", "t.db")
    assert layerwalk(*command).stderr == ""
    shown = layerwalk.on_terminal(*command, env={"NO_COLOR": "1"})
    assert re.match(rb"\rjudging \[-+\] +0%.*\r\x1b\[Kagree", shown)


def test_verbose_prints_integers_in_full_and_each_iteration(layerwalk, tmp_path):
    ports = [value("i", [], "i8"), value("on", [], "?"), value("v", [], "i8")]
    body = graph([node("Add", "v v", "w")], ports, [value("on", [], "?"), value("w", [], "i8")])
    nodes = [node("Loop", "twice - x", "y", body=body)]
    save(tmp_path / "m.onnx", nodes, [value("x", [], "i8")], ["y"], {"twice": 2})
    printed = layerwalk("trace", "m.onnx", "-o", "t.db", "--value", "x=123456789", "--verbose")
    steps = [part for part in printed.stdout.split("\n\n") if part.startswith("w (")]
    assert [re.search(r"iteration (\d)", step)[1] for step in steps] == ["0", "1"]
    assert [int(step.split()[-1]) for step in steps] == [2 * 123456789, 4 * 123456789]
