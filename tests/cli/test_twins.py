"""Two files of one network: pairing across names, layouts and folding, and naming what differs."""

import numpy as np
import openvino
import openvino_models as ir
import pytest
import tflite_models as lite
from graphs import node, save, value
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

ON_REFERENCE = ("-b", "reference", "-b", "reference")
SIZE = 4  # Of channels, height and width alike, so that sizes do not tell the layout.
RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.normal(0, 0.3, (2, SIZE, SIZE, 3, 3)).astype("f4")
GAMMA, BETA, MEAN, VARIANCE = RANDOM.uniform(0.5, 1.5, (4, SIZE)).astype("f4")


def write_onnx(path, epsilon=1e-5, first=FIRST, second=SECOND, strides=(1, 1), tail=()):
    nodes = [
        node("Conv", "image w1", "c1", pads=[1] * 4, name="stem"),
        node("BatchNormalization", "c1 gamma beta mean variance", "n1", epsilon=epsilon, name="bn"),
        node("Relu", "n1", "r1"),
        node("Conv", "r1 w2", "c2", pads=[1] * 4, strides=strides, name="head"),
        *tail,
    ]
    weights = dict(w1=first, w2=second, gamma=GAMMA, beta=BETA, mean=MEAN, variance=VARIANCE)
    inputs = [value("image", [1, SIZE, SIZE, SIZE])]
    return save(path, nodes, inputs, [value(nodes[-1].output[0], None)], weights)


def write_tflite(path, pads=(1, 1), activation=lite.RELU):
    """The batch norm is folded, the ReLU fused, and the second convolution's pads are a layer."""
    factor = GAMMA / np.sqrt(VARIANCE + np.float32(1e-5))
    model = lite.Model()

    def convolve(x, weights, bias, padding, fused, name):
        table = lite.options(
            "Conv2D", padding=padding, strideH=1, strideW=1, fusedActivationFunction=fused
        )
        inputs = [x, np.ascontiguousarray(weights.transpose(0, 2, 3, 1)), bias]
        return model.op("CONV_2D", inputs, table, name=name)

    x = model.input([1, SIZE, SIZE, SIZE], name="pixels")
    x = convolve(
        x, FIRST * factor[:, None, None, None], BETA - MEAN * factor, lite.SAME, activation, "fused"
    )
    x = model.op("PAD", [x, lite.ints((0, 0), pads, (1, 1), (0, 0))], name="padded")
    model.gives(convolve(x, SECOND, np.zeros(SIZE, "f4"), lite.VALID, 0, "last"))
    return model.save(path)


def pairs_of(report):
    return {item["tensor"]: item["partner"] for item in report["comparisons"]}


@pytest.mark.parametrize("backends", [ON_REFERENCE, ("-b", "onnxruntime", "-b", "litert")])
def test_a_conversion_agrees_through_folding_and_an_ambiguous_layout(layerwalk, tmp_path, backends):
    files = write_onnx(tmp_path / "m.onnx"), write_tflite(tmp_path / "m.tflite")
    report = layerwalk.json("compare", *files, *backends, "--samples", 2)
    assert pairs_of(report) == {"r1": "fused", "c2": "last"}
    assert {(item["paired_by"], item["reordered"]) for item in report["comparisons"]} == {
        ("structure", True)
    }
    assert "by structure" in layerwalk("compare", *files[::-1], *ON_REFERENCE).stdout


SIGNS = np.float32([1, -1, 1, 1]).reshape(SIZE, 1, 1, 1)
ONE_ELEMENT = SECOND + (np.arange(SECOND.size) == 7).reshape(SECOND.shape).astype("f4")


@pytest.mark.parametrize(
    ("in_onnx", "in_tflite", "layer", "detail"),
    [
        ({"second": ONE_ELEMENT}, {}, "head", "of b differ in 1 of 144 elements, by up to 1."),
        ({"first": FIRST * SIGNS}, {}, "stem", "differ by a factor in 1 of 4 channels"),
        ({"epsilon": 1e-3}, {}, "bn", "is 0.001 in a, and b's weights are those of"),
        ({}, {"pads": (0, 2)}, "padded", "Field pads is [1, 1, 1, 1] in a and [0, 1, 2, 1] in b"),
        ({}, {"activation": 0}, "r1", "Only a has relu"),
        ({"strides": (2, 2)}, {}, "head", "Field strides is [2, 2] in a and [1, 1] in b"),
        ({"tail": [node("Softmax", "c2", "y", axis=1)]}, {}, "y", "Only a has softmax"),
    ],
    ids=["weight", "sign", "epsilon", "pads", "activation", "strides", "extra-layer"],
)
def test_a_difference_is_named(layerwalk, tmp_path, in_onnx, in_tflite, layer, detail):
    files = (
        write_onnx(tmp_path / "m.onnx", **in_onnx),
        write_tflite(tmp_path / "m.tflite", **in_tflite),
    )
    (culprit,) = layerwalk.json("compare", *files, *ON_REFERENCE, status=1)["culprits"]
    assert culprit["cause"] == "models_differ" and layer in culprit["layers"]
    assert detail in culprit["detail"]
    (mirrored,) = layerwalk.json("compare", *files[::-1], *ON_REFERENCE, status=1)["culprits"]
    assert layer in mirrored["layers"]


def test_another_stride_is_one_difference_however_many_layers_follow(layerwalk, tmp_path):
    def write(name, stride):
        nodes = [
            node("Conv", "image w1", f"{name}1", pads=[1] * 4, strides=[stride] * 2, name="stem"),
            node("Conv", f"{name}1 w2", f"{name}2", pads=[1] * 4),
            node("MaxPool", f"{name}2", f"{name}3", kernel_shape=[2, 2], strides=[2, 2]),
            node("Conv", f"{name}3 w1", f"{name}4", pads=[1] * 4),
        ]
        ports = [value("image", [1, SIZE, 16, 16])], [value(f"{name}4", None)]
        return save(tmp_path / f"{name}.onnx", nodes, *ports, {"w1": FIRST, "w2": SECOND})

    files = write("p", 1), write("q", 2)
    for order in (files, files[::-1]):
        (culprit,) = layerwalk.json("compare", *order, *ON_REFERENCE, status=1)["culprits"]
        assert "stem" in culprit["layers"] and culprit["detail"].startswith("Field strides")


def test_a_wrong_runtime_is_told_from_a_wrong_conversion(layerwalk, tmp_path):
    files = write_onnx(tmp_path / "m.onnx"), write_tflite(tmp_path / "m.tflite")
    layerwalk("compare", *files, *ON_REFERENCE, "-o", "runs.db")
    layerwalk("dump", "runs.db@2", "-o", "b.npz")
    arrays = dict(np.load(tmp_path / "b.npz"))
    arrays["last"][0, 1, 2, 3] += 0.5
    np.savez(tmp_path / "device.npz", **arrays)
    layerwalk("import", "device.npz", "--model", files[1], "-o", "device.db")
    (culprit,) = layerwalk.json("diff", "runs.db@1", "device.db", status=1)["culprits"]
    assert (culprit["side"], culprit["cause"], culprit["layers"]) == ("b", "values", ["last"])


def test_twins_are_paired_without_their_models_and_refused_on_other_inputs(layerwalk, tmp_path):
    files = write_onnx(tmp_path / "m.onnx", second=ONE_ELEMENT), write_tflite(tmp_path / "m.tflite")
    layerwalk("compare", *files, *ON_REFERENCE, "-o", "runs.db", status=1)
    layerwalk("trace", files[1], "--seed", 5, "-o", "other.db")
    assert "different inputs" in layerwalk("diff", "runs.db@1", "other.db", status=2).stderr
    for path in files:
        path.unlink()
    (culprit,) = layerwalk.json("diff", "runs.db@1", "runs.db@2", status=1)["culprits"]
    assert culprit["estimate"] and culprit["layers"] == ["head"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mapping_file_settles_what_nothing_else_tells(layerwalk, tmp_path, encoding):
    for name, (left, right) in {"a": "pq", "b": "uv"}.items():
        nodes = [node("Sub", [left, right], f"{name}1"), node("Tanh", f"{name}1", f"{name}2")]
        save(tmp_path / f"{name}.onnx", nodes, [value(right, [8]), value(left, [8])], [f"{name}2"])
    command = ("compare", "a.onnx", "b.onnx", *ON_REFERENCE)
    assert "--pairs" in layerwalk(*command, status=2).stderr

    def with_pairs(text, status):
        (tmp_path / "pairs.xml").write_text(f"<pairs>\r\n{text}</pairs>", encoding=encoding)
        return layerwalk(*command, "--pairs", "pairs.xml", "--all", status=status)

    shown = with_pairs('<pair a="p" b="u"/><pair a="a2" b="b2"/><pair a="a1"/>', 0).stdout
    assert "a2, sample 0 (tanh) = b2, by mapping" in shown and "1 only in a: a1" in shown
    with_pairs('<pair a="p" b="u"/><pair a="a1" b="b2"/>', 1)
    assert '"ghost"' in with_pairs('<pair a="p" b="u"/><pair a="ghost" b="b1"/>', 2).stderr
    assert 'mean "a2"?' in with_pairs('<pair a="p" b="u"/><pair a="a22" b="b2"/>', 2).stderr
    assert "pairs.xml:2" in with_pairs('<pear a="p"/>', 2).stderr


class Calibration(CalibrationDataReader):
    def __init__(self, spread):
        images = np.random.default_rng(1).normal(0, spread, (16, 1, SIZE, SIZE, SIZE))
        self.rest = iter({"image": image.astype("f4")} for image in images)

    def get_next(self):
        return next(self.rest, None)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator], ids=str)
def test_quantised_layers_are_ranked_by_the_error_that_each_adds(layerwalk, tmp_path, form):
    """One outlier on a dead channel makes the middle layer's other weights coarse."""
    weights = {
        name: np.random.default_rng(i).normal(0, 0.3, FIRST.shape).astype("f4")
        for i, name in enumerate("uvw")
    }
    weights["u"][0] = 0
    weights["v"][0, 0, 0, 0] = 10
    nodes = [
        node("Conv", [source, name], result, pads=[1] * 4, name=f"conv_{name}")
        for source, name, result in (("image", "u", "a"), ("a", "v", "b"), ("b", "w", "c"))
    ]
    ports = [[value(name, [1, SIZE, SIZE, SIZE])] for name in ("image", "c")]
    source = save(tmp_path / "float.onnx", nodes, *ports, weights)

    def ranking(spread, status):
        quantize_static(source, tmp_path / "int8.onnx", Calibration(spread), quant_format=form)
        report = layerwalk.json("compare", source, "int8.onnx", *ON_REFERENCE, status=status)
        ranked = [item for item in report["comparisons"] if item["added_sqnr"] is not None]
        return sorted(ranked, key=lambda item: item["added_sqnr"])

    ranked = ranking(1, 0)
    assert [item["main_layer"] for item in ranked][0] == "conv_v" and len(ranked) == 3
    # Weights of spread 0.3 in steps of 10 / 127 have this much noise.
    assert ranked[0]["added_sqnr"] == pytest.approx(
        20 * np.log10(0.3 / (10 / 127 / 12**0.5)), abs=4
    )
    assert max(item["saturated"] for item in ranked) < 0.02
    assert "own SQNR" in layerwalk("compare", source, "int8.onnx", *ON_REFERENCE).stdout
    assert max(item["saturated"] for item in ranking(0.05, 1)) > 0.3


def test_swapped_colours_are_found_where_they_hardly_move_the_quantised_values(layerwalk, tmp_path):
    def write(name, weights):
        nodes = [node("Conv", "image w bias", "c", pads=[1] * 4, name="stem")]
        ports = [[value(name, [1, SIZE, SIZE, SIZE])] for name in ("image", "c")]
        return save(tmp_path / name, nodes, *ports, {"w": weights / 100, "bias": BETA})

    source, swapped = write("rgb.onnx", FIRST), write("bgr.onnx", FIRST[:, ::-1])
    quantize_static(source, tmp_path / "int8.onnx", Calibration(1))
    layerwalk("compare", source, "int8.onnx", *ON_REFERENCE)
    (culprit,) = layerwalk.json("compare", swapped, "int8.onnx", *ON_REFERENCE, status=1)[
        "culprits"
    ]
    assert "stem" in culprit["layers"] and culprit["detail"].startswith("Weight")


def products_paired(layerwalk, path, paired):
    """The share of a file's convolutions and dense layers whose results lead to a pair directly."""
    layers = layerwalk.json("show", path)["layers"]
    products = [
        item for item in layers if item["kind"] in ("conv", "conv_transpose", "dense", "matmul")
    ]

    def is_paired(layer):
        users = [item for item in layers if layer["outputs"][0] in item["inputs"]]
        return layer["outputs"][0] in paired or any(
            item not in products and is_paired(item) for item in users
        )

    return sum(map(is_paired, products)) / len(products)


TWINS = [
    ("onnx/yunet-120x160.onnx", "tflite/yunet-120x160-float.tflite", ""),
    ("onnx/dtln-1.onnx", "tflite/dtln-1.tflite", ""),
    ("onnx/ultraface-slim-320-simplified.onnx", "tflite/ultraface-slim-320-nopost.tflite", ""),
    ("onnx/ultraface-rfb-320-nopost.onnx", "tflite/ultraface-rfb-320-nopost.tflite", ""),
    ("tflite/ultraface-rfb-320-nopost.tflite", "mnn/ultraface-rfb-320.mnn", ""),
    ("onnx/blazeface-front.onnx", "tflite/blazeface-front-fp16.tflite", ""),
    ("onnx/ultraface-slim-320-simplified.onnx", "mnn/ultraface-slim-320.mnn", ""),
    ("onnx/ppocr-cls-v2.onnx", "paddle/ppocr-cls-v2.pdmodel", ""),
    ("onnx/ppocr-cls-v2.onnx", "paddle/ppocr-cls-v2.pdmodel", "--shape x=1x3x48x192"),
    ("onnx/ppocr-det-v3.onnx", "paddle/ppocr-det-v3.pdmodel", ""),
    ("openvino/landmarks-0009-fp32.xml", "openvino/landmarks-0009-fp16.xml", ""),
    ("onnx/yunet-120x160.onnx", "tflite/yunet-120x160-int8.tflite", ""),
    ("tflite/mlperf-resnet8-float.tflite", "tflite/mlperf-resnet8-int8.tflite", ""),
]


@pytest.mark.parametrize(("first", "second", "options"), TWINS)
def test_public_twins_pair_and_agree(layerwalk, shared, first, second, options):
    """The second runs on its maker's runtime."""
    files = shared / "models" / first, shared / "models" / second
    report = layerwalk.json("compare", *files, *options.split())
    assert products_paired(layerwalk, files[0], pairs_of(report)) >= 0.9


def test_hybrid_and_int8_files_with_the_same_names_are_twins(layerwalk, shared):
    """Generated inputs saturate the codes, so the outputs drift; no layer differs."""
    files = [shared / f"models/tflite/mlperf-kws-{form}.tflite" for form in ("hybrid", "int8")]
    for order in (files, files[::-1]):
        report = layerwalk.json("compare", *order, *ON_REFERENCE, status=1)
        assert report["compared"] == 12
        assert [culprit["cause"] for culprit in report["culprits"]] == ["drift"]


def test_outputs_that_tracing_changes_are_no_difference_of_models(layerwalk, shared, tmp_path):
    source = shared / "models/onnx/dtln-1.onnx"
    openvino.save_model(openvino.Core().read_model(source), tmp_path / "m.xml")
    layerwalk("compare", source, "m.xml", "-b", "openvino:precision=bf16")


def test_extra_preprocessing_is_said(layerwalk, shared):
    files = (
        shared / "models/onnx/open-closed-eye.onnx",
        shared / "models/openvino/open-closed-eye-fp32.xml",
    )
    (culprit,) = layerwalk.json("compare", *files, status=1)["culprits"]
    assert culprit["detail"].startswith("Only b has multiply") and "add" in culprit["detail"]


def test_a_changed_weight_of_a_grouped_convolution_is_named(layerwalk, tmp_path):
    """IR gives such weights a further axis."""
    nodes = [node("Conv", "x w", "y", group=2, name="grouped")]
    save(tmp_path / "m.onnx", nodes, [value("x", [1, 4, 6, 6])], ["y"], {"w": FIRST[:, :2]})
    changed = FIRST[:, :2].copy()
    changed[3, 1, 0, 0] += 1
    for weights, status in ((FIRST[:, :2], 0), (changed, 1)):
        model = ir.Model()
        x = model.given(model.normal(1, 4, 6, 6), "x")
        grouped = ir.op.constant(np.ascontiguousarray(weights).reshape(2, 2, 2, 3, 3))
        model.add("y", ir.op.group_convolution(x, grouped, [1, 1], [0, 0], [0, 0], [1, 1]))
        report = layerwalk.json(
            "compare", "m.onnx", model.save(tmp_path / "m.xml"), *ON_REFERENCE, status=status
        )
    assert "1 of 72" in report["culprits"][0]["detail"]


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_weight_that_a_relu_hides_is_compared_too(layerwalk, tmp_path, is_changed):
    """One twin also reverses the input's channels, and its weights with them."""
    bias = np.array([0, 0, -100, 0], "f4")
    other = FIRST[:, ::-1].copy()
    other[2, 1, 0, 0] += is_changed
    given = [value("x", [1, SIZE, SIZE, SIZE])]
    nodes = [node("Conv", "x w b", "c", name="stem"), node("Relu", "c", "y")]
    first = save(tmp_path / "a.onnx", nodes, given, ["y"], {"w": FIRST, "b": bias})
    model = lite.Model()
    x = model.op("REVERSE_V2", [model.input([1, SIZE, SIZE, SIZE]), lite.ints(3)])
    table = lite.options(
        "Conv2D", padding=lite.VALID, strideH=1, strideW=1, fusedActivationFunction=lite.RELU
    )
    model.gives(
        model.op("CONV_2D", [x, np.ascontiguousarray(other.transpose(0, 2, 3, 1)), bias], table)
    )
    files = first, model.save(tmp_path / "b.tflite")
    report = layerwalk.json("compare", *files, *ON_REFERENCE, status=int(is_changed))
    assert [
        "stem" in item["layers"] and "Weight" in item["detail"] for item in report["culprits"]
    ] == [True] * is_changed


@pytest.mark.parametrize(("last", "status"), [("ArgMax", 0), ("ArgMin", 1)])
def test_indices_of_another_integer_type_are_compared(layerwalk, tmp_path, last, status):
    first = [node("Sin", "x", "s"), node("ArgMax", "s", "y", axis=1)]
    second = [node("Sin", "x", "t"), node(last, "t", "i", axis=1), node("Cast", "i", "z", to=6)]
    save(tmp_path / "a.onnx", first, [value("x", [16, 9])], ["y"])
    save(tmp_path / "b.onnx", second, [value("x", [16, 9])], ["z"])
    report = layerwalk.json("compare", "a.onnx", "b.onnx", status=status)
    assert pairs_of(report)["y"] == "z"


def test_outputs_of_other_sizes_differ(layerwalk, tmp_path):
    def compare(last, status):
        for name, nodes, output in [
            ("a", [node("Sin", "x", "s"), node("Exp", "s", "y")], "y"),
            ("b", [node("Sin", "x", "t"), last], "z"),
        ]:
            save(tmp_path / f"{name}.onnx", nodes, [value("x", [16, 9])], [output])
        return layerwalk.json("compare", "a.onnx", "b.onnx", status=status)

    [culprit] = compare(node("ReduceMax", "t", "z", axes=[1]), 1)["culprits"]
    assert (culprit["cause"], culprit["tensors"]) == ("models_differ", ["y", "z"])
    [culprit] = compare(node("Concat", "t t", "z", axis=1), 1)["culprits"]
    assert culprit["tensors"] == ["y", "z"]


def test_outputs_that_one_file_joins_agree_with_a_note(layerwalk, tmp_path):
    nodes = [node("Sin", "x", "s"), node("Exp", "x", "e")]
    save(tmp_path / "a.onnx", nodes, [value("x", [16, 9])], ["s", "e"])
    joined = [*nodes, node("Concat", "s e", "both", axis=1)]
    save(tmp_path / "b.onnx", joined, [value("x", [16, 9])], ["both"])
    notes = layerwalk.json("compare", "a.onnx", "b.onnx")["notes"]
    assert 'Only b has output "both", which rearranges what was compared.' in notes
