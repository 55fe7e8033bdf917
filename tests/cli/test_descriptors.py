"""What loading makes of ONNX nodes: one descriptor for each meaning, and shapes with names."""

import numpy as np
import pytest
from graphs import graph, node, save, value


@pytest.fixture
def load(layerwalk, tmp_path):
    def show(nodes, shape, weights=None, opset=17, inputs=()):
        path = tmp_path / "model.onnx"
        save(path, nodes, [value("x", shape), *inputs], ["y"], weights, opset)
        return layerwalk.json("show", path)

    return show


def descriptor(shown):
    return shown["layers"][-1]["descriptor"]


BOUNDS = {"begin": [1, 0], "end": [3, -1], "axes": [0, 1], "back": [-3, -2], "steps": [1, 1]}


@pytest.mark.parametrize(
    "inputs",
    ["x begin end", "x begin end axes", "x begin end - steps", "x begin end back steps"],
)
def test_a_slice_is_the_same_from_attributes_and_inputs(load, inputs):
    old = load([node("Slice", "x", "y", starts=[1, 0], ends=[3, -1])], [4, 5, 6], opset=9)
    new = load([node("Slice", inputs, "y")], [4, 5, 6], BOUNDS)
    assert descriptor(new) == descriptor(old)
    for field in ("begin", "end", "axes", "steps"):
        assert descriptor(new)[field] == BOUNDS[field]
    assert new["layers"][0]["kind"] == "strided_slice"
    assert new["layers"][0]["inputs"] == ["x"]
    assert new["outputs"][0]["shape"] == [2, 4, 6]


def test_a_bound_known_only_at_run_time_stays_an_input(load):
    stop = value("stop", [2], np.int64)
    shown = load([node("Slice", "x begin stop", "y")], [4, 5, 6], BOUNDS, inputs=[stop])
    assert shown["layers"][0]["inputs"] == ["x", "stop"]
    assert descriptor(shown)["axes"] == [0, 1]
    assert shown["outputs"][0]["shape"][2] == 6


@pytest.mark.parametrize(
    ("operator", "opset", "attributes", "operands"),
    [
        ("Clip", 7, {"min": 0.0, "max": 6.0}, [np.float32(0), np.float32(6)]),
        ("Pad", 7, {"pads": [0, 1, 0, 0, 2, 0], "value": 2.0}, [[1, 2], np.float32(2), [-2]]),
        ("Squeeze", 11, {"axes": [0]}, [[-3]]),
        ("Unsqueeze", 11, {"axes": [1, 4]}, [[-1, 1]]),
        ("ReduceMean", 11, {"axes": [1, 2]}, [[-1, 1]]),
    ],
)
def test_attributes_that_became_inputs(load, operator, opset, attributes, operands):
    weights = {f"w{index}": operand for index, operand in enumerate(operands)}
    old = load([node(operator, "x", "y", **attributes)], [1, 5, 6], opset=opset)
    new = load([node(operator, ["x", *weights], "y")], [1, 5, 6], weights, opset=18)
    assert descriptor(new) == descriptor(old)
    assert new["outputs"] == old["outputs"]


def test_automatic_padding_is_explicit_where_sizes_are_known(load):
    pool = node("MaxPool", "x", "y", kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER")
    known = descriptor(load([pool], [1, 1, 8, 7]))
    assert (known["padding"], known["pads"]) == ("explicit", [0, 1, 1, 1])
    assert descriptor(load([pool], [1, 1, "height", 7]))["padding"] == "same_upper"


def test_names_follow_shape_arithmetic(load):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape zero", "batch"),
        node("Unsqueeze", "batch first", "batches"),
        node("Cast", "shape", "narrow", to=6),
        node("Slice", "narrow one two", "length"),
        node("Cast", "length", "lengths", to=7),
        node("Concat", "lengths batches rest", "target", axis=0),
        node("Reshape", "x target", "y"),
    ]
    weights = {"zero": 0, "first": [0], "one": [1], "two": [2], "rest": [-1]}
    shown = load(nodes, ["batch", "length", 3, 4], weights)
    assert shown["outputs"][0]["shape"] == ["length", "batch", 12]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (node("Neg", "state", "next"), [2, 3]),
        (node("Concat", "state x", "next", axis=0), [None, 3]),
    ],
)
def test_a_loop_keeps_only_the_sizes_that_hold_in_every_iteration(load, step, expected):
    counters = [value("number", [], np.int64), value("going", [], np.bool_)]
    body = graph([step], [*counters, value("state", [2, 3])], ["going", "next"])
    shown = load([node("Loop", "trips - x", "y", body=body)], [2, 3], {"trips": 5})
    assert shown["outputs"][0]["shape"] == expected
