"""Values inside If, Loop and Scan on ONNX Runtime."""

import graphs
import numpy as np
import pytest
from graphs import node, value
from test_onnxruntime_models import MODELS
from traced import rows

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


def traced(layerwalk, *arguments):
    """The values by key and iteration, from a run in which every body gave its node's results."""
    np.save(layerwalk.folder / "x.npy", X)
    layerwalk("trace", "m.onnx", "-b", "onnxruntime", "--input=x=x.npy", "-o", "t.db", *arguments)
    layerwalk("dump", "t.db", "-o", "t.npz")
    database = layerwalk.folder / "t.db"
    assert rows(database, "SELECT fidelity FROM runs") == [{"fidelity": "exact"}]
    assert rows(database, "SELECT text FROM notes") == []
    return {name: array.tolist() for name, array in np.load(layerwalk.folder / "t.npz").items()}


def branch(operator):
    nodes = [node(operator, "state x", "t"), node("Abs", "t", "chosen")]
    return graphs.graph(nodes, [], [value("chosen", [3, 4])])


@pytest.mark.parametrize("memory", ["1G", "1"])
def test_branches_with_the_same_names_inside_a_loop_that_stops_itself(layerwalk, tmp_path, memory):
    nodes = [
        node("Equal", "i one", "is_second"),
        node("If", "is_second", "next", then_branch=branch("Mul"), else_branch=branch("Add")),
        node("Less", "i two", "again"),
        node("Neg", "next", "minus"),
    ]
    inputs = [value("i", [], np.int64), value("going", [], np.bool_), value("state", [3, 4])]
    outputs = [value("again", [], np.bool_), value("next", [3, 4]), value("minus", [3, 4])]
    loop = node("Loop", "many yes x", "y all", body=graphs.graph(nodes, inputs, outputs))
    weights = {"one": 1, "two": 2, "many": 100, "yes": True}
    graphs.save(tmp_path / "m.onnx", [loop], [value("x", [3, 4])], ["y", "all"], weights)
    values = traced(layerwalk, "--memory", memory)
    state = X
    for trip, key in enumerate(["t#2", "t", "t#2"]):
        assert (values[f"i@{trip}"], values[f"state@{trip}"]) == (trip, state.tolist())
        inner = state * X if key == "t" else state + X
        assert values[f"{key}@{trip}"] == inner.tolist()
        state = np.abs(inner)
    assert not {"t@0", "t#2@1", "i@3"} & values.keys()
    assert values["y"] == state.tolist()


def test_a_scan_along_other_axes_and_from_the_end(layerwalk, tmp_path):
    nodes = [node("Add", "sum column", "more"), node("Mul", "more more", "square")]
    body = graphs.graph(
        nodes, [value("sum", [3]), value("column", [3])], [value("more", [3]), value("square", [3])]
    )
    order = {f"scan_{side}_axes": [-1] for side in ("input", "output")}
    order |= {f"scan_{side}_directions": [1] for side in ("input", "output")}
    scan = node("Scan", "start x", "y squares", body=body, num_scan_inputs=1, **order)
    weights = {"start": np.zeros(3, np.float32)}
    graphs.save(tmp_path / "m.onnx", [scan], [value("x", [3, 4])], ["y", "squares"], weights)
    values = traced(layerwalk)
    for trip in range(4):
        assert values[f"column@{trip}"] == X[:, 3 - trip].tolist()
        assert values[f"square@{trip}"] == (X[:, 3 - trip :].sum(1) ** 2).tolist()


def test_a_loop_that_carries_a_sequence(layerwalk, tmp_path):
    def sequence(name):
        return graphs.helper.make_tensor_sequence_value_info(name, 1, None)

    nodes = [
        node("Cast", "i", "number", to=1),
        node("Mul", "x number", "item"),
        node("SequenceInsert", "items item", "longer"),
    ]
    inputs = [value("i", [], np.int64), value("going", [], np.bool_), sequence("items")]
    body = graphs.graph(nodes, inputs, [inputs[1], sequence("longer")])
    nodes = [
        node("SequenceEmpty", [], "empty"),
        node("Loop", "three - empty", "full", body=body),
        node("ConcatFromSequence", "full", "y", axis=0),
    ]
    graphs.save(tmp_path / "m.onnx", nodes, [value("x", [3, 4])], ["y"], {"three": 3})
    assert traced(layerwalk)["item@2"] == (2 * X).tolist()


def test_a_body_that_gives_other_results_the_second_time_is_reported(layerwalk, tmp_path):
    """A random node is seeded by its place, which changes when the body is cut into pieces."""
    nodes = [node("Abs", "x", "like"), node("RandomNormalLike", "like", "t")]
    body = graphs.graph(nodes, [], [value("t", None)])
    still = graphs.graph([node("Neg", "x", "u")], [], [value("u", None)])
    nodes = [
        node("If", "condition", "noise", then_branch=body, else_branch=still),
        node("Shape", "noise", "y"),
    ]
    inputs = [value("x", ["rows", 4]), value("condition", [], np.bool_)]
    graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y"])
    layerwalk(
        "trace", "m.onnx", "-b", "onnxruntime", "--value=condition=1", "--memory=1", "-o", "t.db"
    )
    assert rows(tmp_path / "t.db", "SELECT fidelity FROM runs") == [{"fidelity": "changed"}]


@pytest.mark.parametrize(
    ("name", "fewest"),
    [
        ("silero-vad", 60),
        ("silero-vad-op18-ifless", 40),
        ("loop-scan-outputs", 8),
        ("qlstm-scan-int8", 50),
    ],
)
def test_public_models_agree_inside_their_bodies(layerwalk, shared, name, fewest):
    path = shared / "models" / "onnx" / f"{name}.onnx"
    report = layerwalk.json("compare", path, *MODELS[name].split())
    assert report["compared"] >= fewest
    assert report["unmatched"]["b"] == []
