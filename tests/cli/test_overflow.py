"""Overflow of float16 is a finding where it changes an output, even if the runtime hides it."""

import sqlite3
from contextlib import closing

import numpy as np
import onnx
import pytest
from devices import summary
from graphs import node, save, value

SHAPE = [4, 8]
HALF = "reference:precision=fp16"


def write(path, dtype, masked=True):
    """A mask whose sum with the scores passes the lowest float16, then a norm of the length."""
    mask = np.where(np.arange(8) < 6, 0, -65504 * masked)
    nodes = [
        node("Cast", "x", "inner", to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))),
        node("Tanh", "inner", "t"),
        node("Sub", "t low", "scores"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("Mul", "inner inner", "squares"),
        node("ReduceMean", "squares", "mean", axes=[1]),
        node("Sqrt", "mean", "length"),
        node("Div", "weights length", "scaled"),
        node("Cast", "scaled", "y", to=onnx.TensorProto.FLOAT),
    ]
    weights = {"mask": mask.astype(dtype), "low": np.array(32, dtype)}
    return save(path, nodes, [value("x", SHAPE)], [value("y", SHAPE)], weights)


def add_last_sample(path):
    with closing(sqlite3.connect(path)) as trace, trace:
        trace.execute("UPDATE runs SET added_samples = 1")


def overflows(report):
    return [(side, cause, layers[-1]) for side, cause, *layers in summary(report)]


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("only", [[], ["--only", "y"]])
def test_a_file_that_overflows_is_found_where_the_runtime_hides_it(
    layerwalk, tmp_path, masked, only
):
    write(tmp_path / "half.onnx", "f2", masked)
    for size, status in [(30, 0), (300, 1)]:
        trace = f"{size}.db"
        backend = "reference:precision=f32"
        layerwalk("trace", "half.onnx", "-b", backend, "--value", f"x={size}", "-o", trace, *only)
        report = layerwalk.json("audit", trace, status=status)
        assert overflows(report) == [("a", "overflow", "squares")] * status
    assert "reaches 90000" in report["culprits"][0]["detail"]


def test_a_conversion_that_overflows_differs_from_its_original(layerwalk, tmp_path):
    write(tmp_path / "single.onnx", "f4")
    write(tmp_path / "half.onnx", "f2")
    command = ["compare", "single.onnx", "half.onnx", "--value"]
    layerwalk(*command, "x=30")
    assert overflows(layerwalk.json(*command, "x=300", status=1)) == [("b", "overflow", "squares")]


@pytest.mark.parametrize(
    ("dtype", "backend", "side"), [("f4", HALF, "b"), ("f2", "onnxruntime", "a")]
)
def test_a_mask_may_reach_minus_infinity(layerwalk, tmp_path, dtype, backend, side):
    command = ["compare", write(tmp_path / "m.onnx", dtype), "-b", backend, "--value"]
    notes = layerwalk.json(*command, "x=30")["notes"]
    assert 'Layer "masked" overflows float16, but that changes no output.' in notes
    [(blamed, *finding)] = overflows(layerwalk.json(*command, "x=300", status=1))
    assert blamed in (side, "both") and finding == ["overflow", "squares"]


def test_a_mask_in_statistics_is_no_fault(layerwalk, tmp_path):
    write(tmp_path / "m.onnx", "f4")
    layerwalk("trace", "m.onnx", "-o", "a.db")
    layerwalk("trace", "m.onnx", "-b", HALF, "--stats-only", "-o", "b.db")
    layerwalk("diff", "a.db", "b.db")


def test_a_fault_beside_a_harmless_overflow_is_found(layerwalk, tmp_path):
    write(tmp_path / "m.onnx", "f4")
    layerwalk("trace", "m.onnx", "-b", HALF, "-o", "half.db")
    layerwalk("dump", "half.db", "-o", "half.npz")
    arrays = dict(np.load(tmp_path / "half.npz"))
    assert np.isneginf(arrays["masked"]).any()
    arrays["masked"] *= np.float16(1.02)
    np.savez(tmp_path / "device.npz", **arrays)
    layerwalk("import", "device.npz", "-m", "m.onnx", "--precision", "fp16", "-o", "device.db")
    assert summary(layerwalk.json("audit", "device.db", status=1))[0] == ("a", "values", "masked")


@pytest.mark.parametrize(("dtype", "backend"), [("f4", HALF), ("f2", "onnxruntime")])
def test_overflow_in_an_added_sample_is_no_finding(layerwalk, tmp_path, dtype, backend):
    write(tmp_path / "m.onnx", dtype)
    for size in (30, 300):
        np.savez(tmp_path / f"{size}.npz", x=np.full(SHAPE, size, "f4"))
    samples = ["--inputs", "30.npz", "--inputs", "300.npz"]
    layerwalk("compare", "m.onnx", "-b", backend, *samples, "-o", "t.db", status=1)
    add_last_sample(tmp_path / "t.db")
    layerwalk("diff", "t.db@1", "t.db@2")


def test_an_added_sample_may_overflow_float32(layerwalk, tmp_path):
    """The exponential of 100 is infinite, and a runtime may stop at the highest float."""
    nodes = [node("Exp", "x", "e"), node("ReduceSum", "e", "sum"), node("Div", "e sum", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", [64])], ["y"])
    for backend in ("onnxruntime", "openvino"):
        assert layerwalk.json("compare", "m.onnx", "-b", backend)["samples"] == 2


def test_an_added_sample_still_shows_a_mask_that_is_ignored(layerwalk, tmp_path):
    nodes = [node("Add", "x mask", "masked"), node("Softmax", "masked", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", [2]), value("mask", [2])], ["y"])
    x, mask, halves = np.float32([[0, 0], [0, -np.inf], [0.5, 0.5]])
    for layer, masked in [("masked", x), ("y", mask)]:
        np.savez(tmp_path / "d.npz", x=x, mask=mask, masked=masked, y=halves)
        layerwalk("import", "d.npz", "-m", "m.onnx", "-o", f"{layer}.db")
        add_last_sample(tmp_path / f"{layer}.db")
        assert layerwalk.json("audit", f"{layer}.db", status=1)["culprits"][0]["layers"] == [layer]


def test_a_runtime_may_leave_out_a_cast_that_overflows(layerwalk, tmp_path):
    """ONNX Runtime adds in float32, so the mask's lowest float32 never becomes infinite."""
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    nodes = [
        node("Where", "keep zero lowest", "mask"),
        node("Cast", "mask", "half_mask", to=half),
        node("Cast", "x", "half_x", to=half),
        node("Add", "half_x half_mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("Cast", "weights", "y", to=single),
    ]
    inputs = [value("x", SHAPE), value("keep", SHAPE, "?")]
    save(
        tmp_path / "m.onnx",
        nodes,
        inputs,
        ["y"],
        {"zero": np.float32(0), "lowest": np.float32(-3e38)},
    )
    np.save(tmp_path / "keep.npy", np.arange(32).reshape(SHAPE) % 3 > 0)
    command = ["compare", "m.onnx", "--input", "keep=keep.npy", "--value"]
    layerwalk(*command, "x=1", "-o", "t.db")
    layerwalk("audit", "t.db@onnxruntime")
    report = layerwalk.json(*command, "x=1e5", status=1)
    assert overflows(report) == [("both", "overflow", "half_x")]
