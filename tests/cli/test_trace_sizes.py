"""A trace takes about what its values do: for tiny models, long loops, and caches that grow."""

import shutil

import graphs
import numpy as np
import pytest
from graphs import node, value
from test_trace_formats import query


def counter(path, iterations, outer=None):
    """Adds each iteration's index to a state. Odd iterations take a branch with a further layer."""
    branches = {
        "then_branch": graphs.graph([node("Neg", "sum", "n"), node("Neg", "n", "a")], [], ["a"]),
        "else_branch": graphs.graph([node("Identity", "sum", "b")], [], ["b"]),
    }
    nodes = [node("Cast", "i", "f", to=1), node("Add", "s f", "sum")]
    if outer is None:
        nodes += [node("Identity", "sum", "next")]
    else:
        nodes += [node("Mod", "i two", "m"), node("Cast", "m", "odd", to=9)]
        nodes += [node("If", "odd", "next", **branches)]

    def body(nodes, index, state, result):
        inputs = [value(index, [], np.int64), value(f"{index}_on", [], bool), value(state, [4])]
        return graphs.graph(nodes, inputs, [value(f"{index}_on", [], bool), value(result, [4])])

    loop = [node("Loop", "count on x", "y", body=body(nodes, "i", "s", "next"))]
    if outer is not None:
        inner = [node("Loop", "count on t", "u", body=body(nodes, "i", "s", "next"))]
        loop = [node("Loop", "outer on x", "y", body=body(inner, "j", "t", "u"))]
    weights = {"count": iterations, "on": True, "two": 2, "outer": outer or 0}
    return graphs.save(path, loop, [value("x", [4])], [value("y", [4])], weights)


def cache(path, width):
    """Appends each chunk to a cache, and derives a tensor that grows along another axis."""
    nodes = [
        node("Concat", "kept chunk", "grown", axis=1),
        node("Transpose", "grown", "turned", perm=[0, 2, 1]),
        node("ReduceMax", "turned", "y"),
    ]
    inputs = [value("chunk", [3, 1, width]), value("kept", [3, "length", width])]
    return graphs.save(path, nodes, inputs, ["y", "grown", "turned"])


def run_cache(layerwalk, steps, width=64, length=4, output="t.db"):
    options = "--shape", f"kept=3x{length}x{width}", "--feedback", "grown=kept", "--steps", steps
    layerwalk("compare", cache(layerwalk.folder / "m.onnx", width), *options, "-o", output)
    return layerwalk.folder / output


def dumped(layerwalk, run, sample=0):
    layerwalk("dump", run, "--sample", sample, "-o", "t.npz")
    return np.load(layerwalk.folder / "t.npz")


def test_a_tiny_model_has_a_small_trace(layerwalk, fixtures, tmp_path):
    layerwalk("trace", fixtures / "tiny-cnn.onnx", "-o", "t.db")
    layerwalk("merge", "t.db", "-o", "merged.db")
    assert (tmp_path / "t.db").stat().st_size < 128 * 1024
    assert (tmp_path / "merged.db").stat().st_size < 128 * 1024


def test_a_long_loop_takes_about_its_data(layerwalk, tmp_path):
    layerwalk("trace", counter(tmp_path / "m.onnx", 10000), "--value", "x=0", "-o", "t.db")
    data = 10000 * (8 + 1 + 16 + 4 + 16 + 16)
    assert (tmp_path / "t.db").stat().st_size < 1.5 * data
    (run,) = layerwalk.json("runs", "t.db")
    assert run["values"] == 2 + 6 * 10000
    assert query(tmp_path / "t.db", "SELECT max(max) FROM tensor_values")[0][0] > 4.99e7


@pytest.mark.parametrize(("iterations", "outer"), [(1100, None), (40, 2)])
def test_every_iteration_is_still_there(layerwalk, tmp_path, iterations, outer):
    model = counter(tmp_path / "m.onnx", iterations, outer)
    layerwalk("trace", model, "--value", "x=0", "-o", "t.db")
    layerwalk("trace", model, "--value", "x=0", "-o", "t.db@again")
    layerwalk("merge", "t.db", "t.db", "-o", "merged.db")
    arrays = dumped(layerwalk, "merged.db@4")
    sums = np.arange(iterations).cumsum()
    prefix, start = ("sum@", 0) if outer is None else ("sum@1.", sums[-1])
    assert [arrays[f"{prefix}{i}"][0] for i in range(iterations)] == list(start + sums)
    # Values come in the order in which they were computed.
    order = [name for name in arrays.files if name.startswith(("f@", "sum@"))]
    assert order[1::2] == [name.replace("f@", "sum@") for name in order[::2]]
    layerwalk("audit", "merged.db@4")


def test_a_fault_late_in_a_loop_is_found_at_its_iteration(layerwalk, tmp_path):
    model = counter(tmp_path / "m.onnx", 60)
    layerwalk("trace", model, "--value", "x=0", "-o", "t.db")
    arrays = dict(dumped(layerwalk, "t.db"))
    arrays["sum@41"] = arrays["sum@41"] + 5
    np.savez(tmp_path / "device.npz", **arrays)
    layerwalk("import", "device.npz", "--model", model, "-o", "device.db")
    culprits = layerwalk.json("audit", "device.db", status=1)["culprits"]
    assert (["sum"], "41") in [(item["tensors"], item["iteration"]) for item in culprits]


def test_a_cache_is_not_stored_again_at_each_step(layerwalk):
    stored = "SELECT sum(length(data)) FROM chunks"
    short, long = (query(run_cache(layerwalk, n, output=f"{n}.db"), stored) for n in (32, 128))
    # Whole caches would take 13 times as much.
    assert long[0][0] < 5.5 * short[0][0]


@pytest.mark.parametrize(("steps", "width", "length"), [(16, 64, 4), (4, 1000, 180)])
def test_each_step_reads_back_whole(layerwalk, steps, width, length):
    """The larger cache has several chunks, which end within its rows."""
    path = run_cache(layerwalk, steps, width, length)
    assert query(path, "SELECT count(*) FROM extensions")[0][0] >= 4 * (steps - 1)
    layerwalk("merge", path, "-o", "merged.db")
    expected = dumped(layerwalk, "merged.db@2")["kept"]
    for step in range(steps):
        arrays = dumped(layerwalk, "merged.db@2", step)
        np.testing.assert_array_equal(arrays["kept"], expected, strict=True)
        expected = np.concatenate([expected, arrays["chunk"]], 1)
        np.testing.assert_array_equal(arrays["grown"], expected, strict=True)
        np.testing.assert_array_equal(arrays["turned"], expected.transpose(0, 2, 1), strict=True)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE extensions SET kept = kept - 1",
        "UPDATE extensions SET base = value",
        "UPDATE extensions SET base = base + 1",
        "DELETE FROM extensions",
        "DELETE FROM value_chunks WHERE value IN (SELECT base FROM extensions)",
    ],
)
def test_a_damaged_extension_is_refused(layerwalk, damage):
    query(run_cache(layerwalk, 4), damage)
    refusal = layerwalk("dump", "t.db@1", "--sample", 3, "-o", "t.npz", status=2)
    assert "is damaged" in refusal.stderr


def test_the_stored_format_2_has_a_series_and_an_extension(layerwalk, fixtures, tmp_path):
    shutil.copy(fixtures / "trace-v2.db", tmp_path)
    assert dumped(layerwalk, "trace-v2.db@series")["sum@19"].tolist() == [190] * 4
    grown = dumped(layerwalk, "trace-v2.db@extension", 1)["grown"]
    np.testing.assert_array_equal(grown, np.broadcast_to([[1]] * 4 + [[2]] * 2, (3, 6, 64)))
