"""A layer that the reference cannot compute stops no comparison, and is never called right."""

import numpy as np
import onnx
import pytest
from graphs import graph, node, save, value
from onnx import helper

ML = "ai.onnx.ml"
WEIGHTS = {"w": np.linspace(-1, 1, 16, dtype="f").reshape(4, 4)}
NOT_COMPUTED = "(the reference cannot compute that"


def scaler(source, result):
    return node("Scaler", source, result, name="scale", domain=ML, offset=[0.5], scale=[3.0])


def save_scaled(layerwalk):
    nodes = [node("MatMul", "x w", "a"), scaler("a", "b"), node("Tanh", "b", "y", name="last")]
    return save(layerwalk.folder / "m.onnx", nodes, [value("x", [2, 4])], ["y"], WEIGHTS, 17, [ML])


def assert_only_unjudged(layerwalk, name, *arguments):
    refusal = layerwalk(*arguments, status=2).stderr
    assert f'not judged: layer "{name}" {NOT_COMPUTED}' in refusal
    first_line = layerwalk(*arguments, "--allow-unjudged").stdout.splitlines()[0]
    assert first_line.startswith("agree")
    assert f'"{name}"' in first_line


@pytest.mark.parametrize("backends", [[], ["-b", "onnxruntime", "-b", "reference"]])
def test_the_layers_around_an_opaque_one_are_judged(layerwalk, backends):
    path = save_scaled(layerwalk)
    assert_only_unjudged(layerwalk, "scale", "compare", path, *backends)


def test_a_fault_after_an_opaque_layer_is_found(layerwalk, fixtures):
    """ONNX Runtime 1.26.0 fuses this model's pad into its pooling wrongly."""
    model = onnx.load(fixtures / "padded-pool.onnx")
    model.graph.node[0].input[0] = "scaled"
    model.graph.node.insert(0, node("Binarizer", "image", "scaled", domain=ML))
    model.opset_import.append(helper.make_opsetid(ML, 1))
    onnx.save(model, layerwalk.folder / "m.onnx")
    (culprit,) = layerwalk.json("compare", "m.onnx", status=1)["culprits"]
    assert (culprit["side"], culprit["layers"]) == ("b", ["pad", "pool"])


def test_a_stored_comparison_is_no_more_complete(layerwalk):
    layerwalk("compare", save_scaled(layerwalk), "-o", "t.db", "--allow-unjudged")
    assert_only_unjudged(layerwalk, "scale", "diff", "t.db@reference", "t.db@onnxruntime")


def test_the_reference_goes_on_from_what_it_was_lent(layerwalk):
    x = np.linspace(-1, 1, 8, dtype="f").reshape(2, 4)
    np.save(layerwalk.folder / "x.npy", x)
    path = save_scaled(layerwalk)
    layerwalk("compare", path, "--inputs", "x.npy", "-o", "t.db", "--allow-unjudged")
    layerwalk("dump", "t.db@reference", "-o", "t.npz")
    expected = np.tanh((x @ WEIGHTS["w"] - 0.5) * 3)
    np.testing.assert_allclose(np.load(layerwalk.folder / "t.npz")["y"], expected, atol=1e-6)


def test_a_body_with_an_opaque_layer_is_lent_whole(layerwalk):
    branches = {
        "then_branch": graph([scaler("x", "scaled")], [], [value("scaled", [2, 4])]),
        "else_branch": graph([scaler("x", "other")], [], [value("other", [2, 4])]),
    }
    nodes = [node("If", "c", "b", name="choice", **branches), node("Tanh", "b", "y")]
    inputs = [value("x", [2, 4]), value("c", [], bool)]
    path = save(layerwalk.folder / "m.onnx", nodes, inputs, ["y"], None, 17, [ML])
    assert '"choice"' in layerwalk("compare", path, status=2).stderr
    layerwalk("compare", path, "--allow-unjudged")


def test_a_classifier_whose_output_is_no_tensor(layerwalk):
    nodes = [
        node("Softmax", "x", "p"),
        node("ZipMap", "p", "y", name="label", domain=ML, classlabels_int64s=[4, 5, 6]),
    ]
    pairs = helper.make_map_type_proto(onnx.TensorProto.INT64, value("", []).type)
    output = helper.make_value_info("y", helper.make_sequence_type_proto(pairs))
    path = save(layerwalk.folder / "m.onnx", nodes, [value("x", [2, 3])], [output], None, 17, [ML])
    assert '"label"' in layerwalk("compare", path, status=2).stderr
    layerwalk("compare", path, "--allow-unjudged")


def test_a_label_that_is_a_string_is_not_judged(layerwalk):
    nodes = [node("ArgMax", "x", "best"), node("Gather", "labels best", "y", name="look up")]
    weights = {"labels": np.array(["cat", "dog", "owl"], object)}
    path = save(layerwalk.folder / "m.onnx", nodes, [value("x", [3])], ["best", "y"], weights)
    assert_only_unjudged(layerwalk, "look up", "compare", path)


def save_reader_of_words(layerwalk):
    words = {"keys_strings": ["red", "grün", "7"], "values_floats": [0.25, 0.5, 0.75]}
    nodes = [
        node("LabelEncoder", "words", "codes", name="encode", domain=ML, **words),
        node("Exp", "codes", "y"),
    ]
    inputs = [helper.make_tensor_value_info("words", onnx.TensorProto.STRING, ["n"])]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(ML, 2)]
    model = helper.make_model(graph(nodes, inputs, ["y"]), opset_imports=opsets, ir_version=10)
    onnx.save(model, layerwalk.folder / "m.onnx")
    return "m.onnx"


def test_strings_are_generated(layerwalk):
    assert_only_unjudged(layerwalk, "encode", "compare", save_reader_of_words(layerwalk))


def test_strings_reach_the_runtime(layerwalk):
    path = save_reader_of_words(layerwalk)
    layerwalk("trace", path, "-b", "onnxruntime", "--value", "words=grün,blue,red", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    np.testing.assert_array_equal(np.load(layerwalk.folder / "t.npz")["codes"], [0.5, 0, 0.25])


def test_runs_on_other_strings_are_not_compared(layerwalk):
    path = save_reader_of_words(layerwalk)
    for name, words in (("a", "red,7"), ("b", "7,red")):
        layerwalk("trace", path, "-b", "onnxruntime", "--value", f"words={words}", "-o", name)
    assert "input" in layerwalk("diff", "a", "b", status=2).stderr


def test_strings_that_are_cast_are_not_replayed_from_their_hashes(layerwalk):
    nodes = [node("Cast", "words", "x", name="parse", to=1), node("Exp", "x", "y")]
    inputs = [helper.make_tensor_value_info("words", onnx.TensorProto.STRING, [3])]
    path = save(layerwalk.folder / "m.onnx", nodes, inputs, ["y"])
    assert_only_unjudged(layerwalk, "parse", "compare", path)
