"""ONNX sequences that are only made and taken apart, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graphs import graph, node, save, value
from operators import plain_session

X = np.arange(42, dtype="f").reshape(2, 7, 3)
WEIGHTS = {"zero": 0, "one": 1, "last": -1, "three": 3, "sizes": [2, 1, 4]}
CUTS = {
    "singly": node("SplitToSequence", "x", "s", axis=1),
    "dropping the axis": node("SplitToSequence", "x", "s", axis=-2, keepdims=0),
    "in threes": node("SplitToSequence", "x three", "s", axis=1),
    "by sizes": node("SplitToSequence", "x sizes", "s", axis=1),
}


def assert_runs_as_onnx_runtime(layerwalk, nodes, outputs):
    inputs = [value("x", X.shape), value("place", [], np.int64)]
    path = save(layerwalk.folder / "m.onnx", nodes, inputs, outputs, WEIGHTS)
    feed = {"x": X, "place": np.array(-2)}
    np.savez(layerwalk.folder / "in.npz", **feed)
    layerwalk("trace", path, "--inputs", "in.npz", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    layerwalk("export", path, "-o", "again.onnx")
    actual = np.load(layerwalk.folder / "t.npz")
    for model in (path, layerwalk.folder / "again.onnx"):
        for name, expected in zip(outputs, plain_session(model).run(outputs, feed), strict=True):
            np.testing.assert_array_equal(actual[name], expected, name, strict=True)
    layerwalk("compare", path, "--inputs", "in.npz")


@pytest.mark.parametrize("cut", CUTS)
def test_the_parts_of_a_tensor(layerwalk, cut):
    nodes = [
        CUTS[cut],
        *(node("SequenceAt", f"s {place}", f"at_{place}") for place in ("one", "last", "place")),
        node("SequenceLength", "s", "length"),
        node("ConcatFromSequence", "s", "joined", axis=1),
    ]
    if cut in ("singly", "dropping the axis"):
        nodes.append(node("ConcatFromSequence", "s", "stacked", axis=0, new_axis=1))
    assert_runs_as_onnx_runtime(layerwalk, nodes, [each.output[0] for each in nodes[1:]])


def test_a_list_of_tensors(layerwalk):
    nodes = [
        node("Neg", "x", "a"),
        node("Sqrt", "x", "b"),
        node("SequenceEmpty", "", "none"),
        node("SequenceInsert", "none a", "s1"),
        node("SequenceInsert", "s1 b zero", "s2"),
        node("SequenceInsert", "s2 x last", "s3"),
        node("SequenceConstruct", "x a", "pair"),
        node("ConcatFromSequence", "s3", "joined", axis=-1),
        node("ConcatFromSequence", "pair", "stacked", axis=1, new_axis=1),
        node("SequenceAt", "s3 last", "taken"),
        node("SequenceLength", "s3", "length"),
    ]
    assert_runs_as_onnx_runtime(layerwalk, nodes, ["joined", "stacked", "taken", "length"])


def test_a_sequence_with_another_use_is_opaque(layerwalk, tmp_path):
    def branch(name):
        return graph(
            [
                node("SequenceErase", "s", f"{name}_rest"),
                node("SequenceAt", f"{name}_rest zero", name),
            ],
            [],
            [value(name, None)],
        )

    nodes = [
        node("SequenceConstruct", "x x", "pair"),
        node("SequenceInsert", "pair x", "s"),
        node("If", "flag", "y", then_branch=branch("then"), else_branch=branch("else")),
    ]
    inputs = [value("x", X.shape), value("flag", [], bool)]
    path = save(tmp_path / "m.onnx", nodes, inputs, [value("y", None), "pair"], WEIGHTS)
    shown = layerwalk.json("show", path)
    assert shown["source_ops"]["SequenceInsert"] == 1
    assert "SequenceConstruct" in [layer["source_op"] for layer in shown["layers"]]
    layerwalk("export", path, "-o", "again.onnx")
    assert onnx.load(tmp_path / "again.onnx").graph.output[1].name == "pair"
    (y,) = plain_session(tmp_path / "again.onnx").run(["y"], {"x": X, "flag": np.array(True)})
    np.testing.assert_array_equal(y, X)
