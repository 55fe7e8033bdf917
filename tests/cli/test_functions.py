"""Model-local functions, and the old operators that no runtime or node case covers fully."""

import cases
import graphs
import numpy as np
import onnx
import onnxruntime
from graphs import node, value
from onnx import AttributeProto, helper

X = np.float32([[-2, -1, 0.5], [1, 2, -3]])


def call(function, inputs, outputs, overload="", **attributes):
    made = node(function, inputs, outputs, domain="local", **attributes)
    made.overload = overload
    return made


def refer(made, name, reference, kind=AttributeProto.FLOAT):
    made.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=kind))
    return made


def function(name, inputs, outputs, nodes, opset=17, **options):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function(
        "local", name, inputs.split(), outputs.split(), nodes, imports, **options
    )


def save(tmp_path, nodes, functions):
    path = graphs.save(
        tmp_path / "model.onnx", nodes, [value("x", X.shape)], ["y"], domains=["local"]
    )
    model = onnx.load(path)
    model.functions.extend(functions)
    onnx.save(model, path)
    return path


def assert_gives(tmp_path, path, inputs, outputs):
    folder = cases.write(tmp_path / "case", onnx.load(path), inputs, outputs)
    assert cases.not_passed(cases.run([folder], 1e-6, 1e-7)) == {}


def nested_model(tmp_path):
    slope = [helper.make_attribute("slope", 0.25)]
    leak = [refer(node("LeakyRelu", "x", "t"), "alpha", "slope"), node("Clip", "t low", "y")]
    twice = [refer(call("Leak", "x", "t"), "slope", "first"), call("Leak", "t", "y")]
    functions = [
        function("Leak", "x low", "y", leak, attribute_protos=slope),
        function("Negate", "x", "y", [node("Neg", "x", "y")]),
        function("Twice", "x", "y", twice, attributes=["first"]),
    ]
    nodes = [
        call("Twice", "x", "a", first=0.5),
        call("Negate", "a", "b"),
        node("Constant", "", "low", value_float=-0.75),
        call("Leak", "b low", "y", slope=2.0),
    ]
    return save(tmp_path, nodes, functions)


def test_attributes_defaults_and_absent_inputs_reach_nested_bodies(tmp_path):
    path = nested_model(tmp_path)
    expected = np.float32([[0.25, 0.125, -0.75], [-0.75, -0.75, 0.375]])
    assert np.array_equal(onnxruntime.InferenceSession(path).run(None, {"x": X})[0], expected)
    assert_gives(tmp_path, path, [X], [expected])


def test_calls_keep_the_files_structure_and_agree_with_a_runtime_that_inlines(layerwalk, tmp_path):
    path = nested_model(tmp_path)
    shown = layerwalk.json("show", path)
    assert shown["source_ops"] == {"Twice": 1, "Leak": 1, "Negate": 1, "Constant": 1}
    assert shown["layers"][0]["kind"] == "call"
    assert shown["outputs"][0]["shape"] == [2, 3]
    assert layerwalk.json("compare", path)["verdict"] == "agree"
    layerwalk("snapshot", path, "-o", "spec.xml")
    layerwalk("check", path, "spec.xml")
    layerwalk("export", path, "-o", "exported.onnx")
    assert layerwalk.json("compare", "exported.onnx")["verdict"] == "agree"


def test_overloads_are_told_apart(tmp_path):
    functions = [
        function("F", "x", "y", [node(op, "x", "y")], overload=op) for op in ("Abs", "Neg")
    ]
    path = save(tmp_path, [call("F", "x", "t", "Abs"), call("F", "t", "y", "Neg")], functions)
    assert_gives(tmp_path, path, [X], [-abs(X)])


def test_a_body_follows_its_own_opset(tmp_path):
    """Softmax's default axis is 1 at opset 11, and the last at 13."""
    body = [
        node("Unsqueeze", "x", "t", axes=[0]),
        node("Softmax", "t", "y"),
    ]
    path = save(tmp_path, [call("Old", "x", "y")], [function("Old", "x", "y", body, opset=11)])
    assert_gives(tmp_path, path, [X], [np.exp(X[None]) / np.exp(X).sum()])


def test_recursion_is_refused(layerwalk, tmp_path):
    functions = [function(a, "x", "y", [call(b, "x", "y")]) for a, b in ("AB", "BA")]
    path = save(tmp_path, [call("A", "x", "y")], functions)
    assert 'function "A" calls itself' in layerwalk("show", path, status=2).stderr


def test_exponential_growth_is_refused(layerwalk, tmp_path):
    functions = [function("F0", "x", "y", [node("Neg", "x", "y")])]
    for level in range(40):
        twice = [call(f"F{level}", "x", "t"), call(f"F{level}", "t", "y")]
        functions.append(function(f"F{level + 1}", "x", "y", twice))
    path = save(tmp_path, [call("F40", "x", "y")], functions)
    assert "more than 250000 nodes" in layerwalk("show", path, status=2).stderr


def test_scan_at_opset_8_honours_lengths_and_directions(tmp_path):
    body = graphs.graph(
        [node("Add", "total step", "next"), node("Identity", "next", "seen")],
        [value("total", [1]), value("step", [1])],
        [value("next", [1]), value("seen", [1])],
    )
    scan = node("Scan", "lengths start x", "y all", body=body, num_scan_inputs=1, directions=[1])
    weights = {"lengths": np.array([3, 2]), "start": np.float32([[10], [20]])}
    inputs = [value("x", [2, 3, 1])]
    path = graphs.save(tmp_path / "model.onnx", [scan], inputs, ["y", "all"], weights, opset=8)
    expected = onnxruntime.InferenceSession(path).run(None, {"x": X[..., None]})
    assert_gives(tmp_path, path, [X[..., None]], expected)


def test_retired_fills_and_opset_18_group_norm_follow_their_definitions(tmp_path):
    nodes = [
        node("GivenTensorFill", "", "given", shape=[1, 2], values=[3.0, 4.0]),
        node("ConstantFill", "x", "like", value=1.5, extra_shape=[2]),
        node("Shape", "x", "sizes"),
        node("ConstantFill", "sizes", "sized", value=2.0, input_as_shape=1, dtype=6),
        node("GroupNormalization", "z scale bias", "normed", num_groups=2, epsilon=0.0),
    ]
    weights = {
        "z": np.float32([[1, 3, 8, 4]]),
        "scale": np.float32([2, 3]),
        "bias": np.float32([0, 1]),
    }
    outputs = ["given", "like", "sized", "normed"]
    path = graphs.save(tmp_path / "model.onnx", nodes, [value("x", X.shape)], outputs, weights, 18)
    expected = [
        np.float32([[3, 4]]),
        np.full((2, 3, 2), 1.5, np.float32),
        np.full((2, 3), 2, np.int32),
    ]
    assert_gives(tmp_path, path, [X], [*expected, np.float32([[-2, 2, 4, -2]])])
