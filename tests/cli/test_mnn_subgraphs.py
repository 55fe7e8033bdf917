"""MNN's While and If, as its converter makes them of ONNX models."""

import exports
import graphs
import numpy as np
import onnxruntime
import pytest
from graphs import node, value
from mnn_models import Model, convert

RANDOM = np.random.default_rng(0)


def draw(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


def convert_beside(source):
    return convert("ONNX", source, source.with_name("m.mnn"))


def recurrent(kind, gates):
    weights = {"w": draw(2, gates * 4, 3), "r": draw(2, gates * 4, 4), "b": draw(2, gates * 8)}
    # The converter can crash on an LSTM that leaves out its states.
    weights["state"] = draw(2, 2, 4)
    states, lasts = ("state state", "h c") if kind == "LSTM" else ("state", "h")
    cell = node(kind, f"x w r b - {states}", f"y {lasts}", hidden_size=4, direction="bidirectional")
    return [cell], weights


def lstm():
    return recurrent("LSTM", 4)


def simple_rnn():
    return recurrent("RNN", 1)


def lstm_with_a_computed_bias():
    nodes, weights = lstm()
    weights["stored"] = weights.pop("b")
    before = [node("ReduceMax", "x", "peak", keepdims=0), node("Mul", "stored peak", "b")]
    return [*before, *nodes], weights


def branch():
    sides = {
        f"{side}_branch": graphs.graph([node(kind, "x", side)], [], [value(side, [5, 2, 3])])
        for side, kind in [("then", "Tanh"), ("else", "Neg")]
    }
    test = [node("ReduceSum", "x", "sum", keepdims=0), node("Greater", "sum zero", "is_high")]
    return [*test, node("If", "is_high", "y", **sides)], {"zero": np.float32(0)}


def loop_that_stops_early():
    steps = [
        node("Cast", "i", "number", to=1),
        node("Mul", "x number", "term"),
        node("Add", "state term", "next"),
        node("Less", "number two", "more"),
        node("Neg", "next", "piece"),
    ]
    ports = [value("i", [], np.int64), value("go", [], bool), value("state", [5, 2, 3])]
    results = [value("more", [], bool), value("next", [5, 2, 3]), value("piece", [5, 2, 3])]
    loop = node("Loop", "trips yes x", "last y", body=graphs.graph(steps, ports, results))
    return [loop], {"trips": np.int64(9), "yes": np.bool_(True), "two": np.float32(2)}


@pytest.mark.parametrize(
    "case", [lstm, simple_rnn, lstm_with_a_computed_bias, branch, loop_that_stops_early]
)
def test_a_converted_model_gives_what_its_source_does(layerwalk, tmp_path, case):
    nodes, weights = case()
    source = graphs.save(
        tmp_path / "m.onnx", nodes, [value("x", [5, 2, 3])], [value("y", None)], weights, opset=13
    )
    path = convert_beside(source)
    for sign in (1, -1):
        x = sign * np.abs(draw(5, 2, 3))
        np.save(tmp_path / "x.npy", x)
        layerwalk("compare", path, "--input", "x=x.npy")
        exports.check(layerwalk, path, "--input", "x=x.npy")
        (expected,) = onnxruntime.InferenceSession(source).run(None, {"x": x})
        np.testing.assert_allclose(np.load(tmp_path / "source.npz")["y"], expected, atol=1e-5)


def tensorflow_loop(path, step, body="body"):
    """A While with a graph for its condition, which is opaque."""
    m, condition, inner = Model(), Model(), Model()
    condition.add("BinaryOp", condition.input([1], name="a"), [9.0], opType="LESS")
    inner.add("BinaryOp", inner.input([1], name="b"), [step], opType="ADD")
    m.subgraphs = {"condition": condition, "body": inner}
    m.add("While", m.input([1]), cond_graph="condition", body_graph=body)
    return m.save(path)


def test_a_change_inside_an_opaque_loop_shows(layerwalk, tmp_path):
    one, same, other = (
        tensorflow_loop(tmp_path / f"{place}.mnn", step)
        for place, step in enumerate([1.0, 1.0, 2.0])
    )
    assert [layer["kind"] for layer in layerwalk.json("show", one)["layers"]][0] == "opaque"
    layerwalk("snapshot", one, "-o", "spec.xml")
    for model, status in [(same, 0), (other, 1)]:
        layerwalk("diff", one, model, status=status)
        layerwalk("check", model, "spec.xml", status=status)


def test_a_missing_sub_graph_is_an_error(layerwalk, tmp_path):
    path = tensorflow_loop(tmp_path / "m.mnn", 1.0, body="absent")
    assert "a sub-graph that it lacks" in layerwalk("show", path, status=2).stderr


def test_a_sub_graph_that_runs_itself_is_refused(layerwalk, tmp_path):
    m, inner = Model(), Model()
    for graph in (m, inner):
        graph.add("While", graph.input([1]), cond_graph="inner", body_graph="inner")
    m.subgraphs = {"inner": inner}
    assert "64" in layerwalk("show", m.save(tmp_path / "m.mnn"), status=2).stderr
