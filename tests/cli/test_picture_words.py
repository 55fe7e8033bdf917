"""In every picture: names, a direction, layouts, scales, roles, and no loose box."""

import re
from collections import defaultdict

import numpy as np
import pytest
import shapes
from ai_edge_litert.interpreter import Interpreter
from graphs import node, save, value
from pictures import SVG, assert_joined, corners, diagrams, draw, groups, names, page_of, texts


def box_of(root, name):
    return next(box for box in groups(root, "layer") if box.get("data-name") == name)


def rows(box):
    return dict(zip(texts(box)[1::2], texts(box)[2::2], strict=True))


@pytest.mark.parametrize(
    ("options", "is_named"),
    [("", False), ("--names", True), ("--around stem", True), ("--around stem --no-names", False)],
)
def test_names(layerwalk, fixtures, options, is_named):
    root = draw(layerwalk, fixtures / "tiny-cnn.onnx", *options.split())
    assert ("stem" in texts(box_of(root, "stem"))) == is_named


def test_a_long_name_is_whole_and_a_folded_one_is_a_range(layerwalk, tmp_path):
    name = "/model/decoder/layers.11/self_attention/query_projection/MatMul_é"
    model = save(tmp_path / "m.onnx", [node("Relu", "x", "y", name=name)], [value("x", [2])], ["y"])
    assert "".join(texts(box_of(draw(layerwalk, model, "--names"), name))[1:]) == name
    root = draw(layerwalk, shapes.decoder(5).save(tmp_path / "m.onnx"), "--names")
    assert "/decoder.{0…4}/Softmax_18" in texts(root)


@pytest.mark.parametrize("options", ["--fold", "--expand"])
@pytest.mark.parametrize("name", ["decoder", "looped", "tangle"])
def test_any_picture_flows_right(layerwalk, fixtures, tmp_path, name, options):
    sketch = shapes.decoder(4, 3) if name == "decoder" else shapes.tangle(500)
    model = fixtures / "looped.onnx" if name == "looped" else sketch.save(tmp_path / "m.onnx")
    drawn = names(draw(layerwalk, model, options))
    root = draw(layerwalk, model, options, "--direction", "right")
    assert names(root) == drawn
    layers = layerwalk.json("show", model)["layers"]
    makers = {tensor: [layer["name"]] for layer in layers for tensor in layer["outputs"]}
    for boxes, edges, _, _ in diagrams(root, page_of(root)):
        for edge in edges:
            points = re.findall(r"(-?[\d.]+),-?[\d.]+", edge.find(SVG + "path").get("d"))
            assert float(points[0]) < float(points[-1])
        if options == "--expand":
            assert_joined(boxes, edges, defaultdict(list, makers))


def test_the_usual_layout_is_stated_once(layerwalk, shared):
    root = draw(layerwalk, shared / "models/tflite/mlperf-kws-int8.tflite")
    said = [line for line in texts(root) if "nhwc" in line or "ohwi" in line or "ihwo" in line]
    assert said == ["Unless a box says otherwise: layout nhwc, weights ohwi, grouped weights ihwo"]


def test_quantised_tensors_show_scale_and_zero_point(layerwalk, tmp_path):
    nodes = [
        node("Relu", "x", "r", name="relu"),
        node("QuantizeLinear", "r step zero", "q"),
        node("DequantizeLinear", "q step zero", "d"),
        node("DequantizeLinear", "codes steps", "w"),
        node("MatMul", "d w", "y", name="product"),
    ]
    weights = {"step": np.float32(0.125), "zero": np.int8(-3), "codes": np.ones((4, 2), np.int8)}
    weights["steps"] = np.float32([0.5, 0.25])
    model = save(tmp_path / "m.onnx", nodes, [value("x", [1, 4])], ["y"], weights)
    root = draw(layerwalk, model, "--fold")
    assert rows(box_of(root, "relu")) == {"scale, zero": "0.125, -3"}
    assert rows(box_of(root, "product"))["b scale, zero"] == "0.25…0.5, 0"


def test_scales_are_those_that_the_runtime_reads(layerwalk, shared):
    model = shared / "models/tflite/micro-speech-int8.tflite"
    runtime = Interpreter(str(model))
    root = draw(layerwalk, model)
    scale, zero = runtime.get_input_details()[0]["quantization"]
    assert texts(groups(root, "input")[0])[1].endswith(f"scale {scale:.4g}, zero {zero}")
    scale, zero = runtime.get_output_details()[0]["quantization"]
    assert rows(groups(root, "layer")[-1])["scale, zero"] == f"{scale:.4g}, {zero}"


@pytest.mark.parametrize("direction", ["down", "right"])
def test_the_edges_of_a_recurrent_layer_have_roles(layerwalk, tmp_path, direction):
    nodes = [node("LSTM", "x w r - - h c", "y last_h last_c", hidden_size=2)]
    inputs = [value("x", [3, 1, 2]), value("h", [1, 1, 2]), value("c", [1, 1, 2])]
    weights = {name: np.ones((1, 8, 2), "f") for name in "wr"}
    model = save(tmp_path / "m.onnx", nodes, inputs, ["y", "last_h", "last_c"], weights)
    root = draw(layerwalk, model, "--direction", direction)
    assert {edge.get("data-tensor"): texts(edge) for edge in groups(root, "edge")} == {
        "x": ["input"],
        "h": ["hidden"],
        "c": ["cell"],
        "y": ["output"],
        "last_h": ["hidden"],
        "last_c": ["cell"],
    }


@pytest.mark.parametrize("blocks", [12, 70])
def test_slices_of_a_cache_stand_by_their_layers(layerwalk, tmp_path, blocks):
    model = shapes.streaming(blocks, varied=True).save(tmp_path / "m.onnx")
    root = draw(layerwalk, model, "--expand")
    for block in range(blocks):
        join = corners(box_of(root, f"/block.{block}/Concat_1"))
        past = corners(box_of(root, f"/cache/Slice_{block + 1}"))
        kept = corners(box_of(root, f"/block.{block}/Slice_2"))
        assert 0 < join[1] - past[3] < 200 and 0 < kept[1] - join[3] < 200


def test_a_streaming_model_does_not_widen_with_its_blocks(layerwalk, tmp_path):
    models = [
        shapes.streaming(count, varied=True).save(tmp_path / f"{count}.onnx") for count in (20, 60)
    ]
    short, long = (page_of(draw(layerwalk, model))[2] for model in models)
    assert long < 1.25 * short


def test_what_nothing_uses_does_not_float(layerwalk, tmp_path):
    nodes = [node("Relu", "x", "y"), node("Neg", "k", "a"), node("Abs", "a", "b")]
    inputs = [value("x", [2]), value("spare", [2])]
    root = draw(layerwalk, save(tmp_path / "m.onnx", nodes, inputs, ["y"], {"k": 1.0}), "--fold")
    assert names(root) == ["y"] and "3 layers: 1 drawn, 2 tucked away" in texts(root)
    assert "float32 2, unused" in texts(root)
