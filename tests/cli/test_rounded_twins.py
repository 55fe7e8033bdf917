"""A float model against one with rounded weights: what is only rounding, and what is a change."""

import mnn_models
import numpy as np
import onnx
import pytest
from graphs import node, save, value
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    quantize_dynamic,
    quantize_static,
)
from onnxruntime.transformers.float16 import convert_float_to_float16

ON_REFERENCE = ("-b", "reference", "-b", "reference")
SHAPE = [1, 8, 8, 8]


def weights():
    random = np.random.default_rng(0)
    kernels = {f"w{i}": random.normal(0, 0.12, (8, 8, 3, 3)).astype("f4") for i in range(4)}
    return kernels | {f"b{i}": random.normal(0, 0.3, 8).astype("f4") for i in range(4)}


def write(path, numbers=None, activation="Relu", pool="MaxPool", pads=(1, 1, 1, 1)):
    def convolve(i, source):
        own = pads if i == 2 else [1] * 4
        return node("Conv", f"{source} w{i} b{i}", f"c{i}", pads=own, name=f"conv{i}")

    nodes = [
        convolve(0, "x"),
        node("Relu", "c0", "r0"),
        convolve(1, "r0"),
        node(activation, "c1", "r1", name="activation"),
        convolve(2, "r1"),
        node(pool, "c2", "p", kernel_shape=[2, 2], strides=[1, 1], name="pool"),
        convolve(3, "p"),
    ]
    return save(path, nodes, [value("x", SHAPE)], [value("c3", [1, 8, 7, 7])], numbers or weights())


class Calibration(CalibrationDataReader):
    def __init__(self):
        images = np.random.default_rng(1).normal(size=(16, *SHAPE))
        self.rest = iter({"x": image.astype("f4")} for image in images)

    def get_next(self):
        return next(self.rest, None)


def packed_by_mnn(*options):
    return lambda source: mnn_models.convert("ONNX", source, source.with_suffix(".mnn"), *options)


def by_onnxruntime(quantiser, **options):
    def quantise(source):
        calibration = [Calibration()] if quantiser is quantize_static else []
        quantiser(source, source.with_name("int8.onnx"), *calibration, **options)
        return source.with_name("int8.onnx")

    return quantise


QUANTISERS = {
    "qdq": by_onnxruntime(quantize_static),
    "per channel": by_onnxruntime(quantize_static, per_channel=True, reduce_range=True),
    "operators": by_onnxruntime(quantize_static, quant_format=QuantFormat.QOperator),
    "dynamic": by_onnxruntime(quantize_dynamic),
    "mnn int8": packed_by_mnn("--weightQuantBits", 8),
    "mnn fp16": packed_by_mnn("--fp16"),
}


def altered(change):
    numbers = weights()
    if change == "element":
        numbers["w2"][3, 1, 0, 0] = numbers["w2"][3, 1, 0, 0] / 2 + 0.15
    numbers["w2"] *= 1.1 if change == "gain" else 1
    numbers["b2"][5] += 0.2 * (change == "bias")
    return numbers


@pytest.mark.parametrize("name", QUANTISERS)
def test_rounding_agrees_and_a_change_far_below_its_noise_is_named(layerwalk, tmp_path, name):
    source = write(tmp_path / "float.onnx")
    rounded = QUANTISERS[name](source)
    layerwalk("compare", source, rounded, *ON_REFERENCE)
    for change in ("element", "gain", "bias"):
        other = write(tmp_path / "other.onnx", altered(change))
        for files in ((other, rounded), (rounded, other)):
            (culprit,) = layerwalk.json("compare", *files, *ON_REFERENCE, status=1)["culprits"]
            assert "conv2" in culprit["layers"], change
            assert ("bias" if change == "bias" else "Weight") in culprit["detail"]


@pytest.mark.parametrize("tuned", ["w", "b"])
def test_a_quantiser_may_tune_all_the_weights_or_biases(layerwalk, tmp_path, tuned):
    random = np.random.default_rng(2)
    numbers = {
        name: array + random.normal(0, {"w": 0.008, "b": 0.03}[tuned], array.shape).astype("f4")
        if name[0] == tuned
        else array
        for name, array in weights().items()
    }
    rounded = QUANTISERS["qdq"](write(tmp_path / "tuned.onnx", numbers))
    layerwalk("compare", write(tmp_path / "float.onnx"), rounded, *ON_REFERENCE)


def test_a_leak_does_not_pass_for_saturation(layerwalk, tmp_path):
    rounded = QUANTISERS["qdq"](write(tmp_path / "float.onnx"))
    other = write(tmp_path / "other.onnx", activation="LeakyRelu")
    (culprit,) = layerwalk.json("compare", other, rounded, *ON_REFERENCE, status=1)["culprits"]
    assert "activation" in culprit["layers"] and "Only a has leaky" in culprit["detail"]


@pytest.mark.parametrize(
    ("change", "detail"),
    [
        ({"pool": "AveragePool"}, "Field type is average in a and max in b"),
        ({"pads": (0, 1, 2, 1)}, "Field pads is [0, 1, 2, 1] in a and [1, 1, 1, 1] in b"),
    ],
)
def test_another_window_is_named_where_it_changes_little(layerwalk, tmp_path, change, detail):
    """A large bias leaves the two results within a few percent of each other."""
    numbers = weights() | {"b2": np.full(8, 8, "f4")}
    rounded = QUANTISERS["qdq"](write(tmp_path / "float.onnx", numbers))
    other = write(tmp_path / "other.onnx", numbers, **change)
    (culprit,) = layerwalk.json("compare", other, rounded, *ON_REFERENCE, status=1)["culprits"]
    assert detail in culprit["detail"]


def test_a_dead_layer_may_lose_its_weights(layerwalk, tmp_path):
    numbers = weights()
    dead = write(tmp_path / "float.onnx", numbers | {"w1": numbers["w1"] * 1e-10})
    lost = write(tmp_path / "lost.onnx", numbers | {"w1": np.abs(numbers["w1"]) * 1e-10})
    layerwalk("compare", dead, QUANTISERS["qdq"](lost), *ON_REFERENCE)


def test_weights_that_underflow_in_float16_agree(layerwalk, tmp_path):
    """ONNX Runtime's converter raises them to the smallest that it can keep."""
    kernel = weights()["w0"]
    kernel[2:] *= 1e-12
    nodes = [node("Abs", "x", "a"), node("Conv", "a w", "c"), node("Sigmoid", "c", "y")]
    source = save(
        tmp_path / "float.onnx",
        nodes,
        [value("x", SHAPE)],
        [value("y", [1, 8, 6, 6])],
        {"w": kernel},
    )
    half = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    onnx.save(half, tmp_path / "half.onnx")
    layerwalk("compare", source, "half.onnx", *ON_REFERENCE)


@pytest.mark.parametrize("name", ["mlperf-kws-int8", "armnn-mock-uint8"])
def test_an_export_that_takes_the_same_codes_agrees(layerwalk, shared, name):
    source = shared / f"models/tflite/{name}.tflite"
    layerwalk("export", source, "-o", "m.onnx")
    for files in ((source, "m.onnx"), ("m.onnx", source)):
        assert layerwalk.json("compare", *files, *ON_REFERENCE)["compared"] > 2


@pytest.mark.parametrize("option", [("--fp16",), ("--weightQuantBits", 8)])
def test_two_files_of_mnn_that_differ_in_packing_agree(layerwalk, tmp_path, option):
    packed = packed_by_mnn(*option)(write(tmp_path / "packed.onnx"))
    plain = packed_by_mnn()(write(tmp_path / "plain.onnx"))
    layerwalk("compare", plain, packed, *ON_REFERENCE)
    other = packed_by_mnn()(write(tmp_path / "other.onnx", altered("element")))
    (culprit,) = layerwalk.json("compare", other, packed, *ON_REFERENCE, status=1)["culprits"]
    assert "c2" in culprit["tensors"] and "Weight" in culprit["detail"]


@pytest.mark.parametrize("activation", ["LeakyRelu", "Elu", "HardSwish"])
def test_an_activation_that_changes_no_value_agrees(layerwalk, tmp_path, activation):
    numbers = weights() | {"b1": np.full(8, 8, "f4")}
    source = write(tmp_path / "float.onnx", numbers, activation)
    layerwalk("compare", source, QUANTISERS["qdq"](source), *ON_REFERENCE)


@pytest.mark.parametrize("is_taken_back", [True, False])
def test_equalised_channels_agree(layerwalk, tmp_path, is_taken_back):
    numbers, factors = weights(), np.linspace(0.85, 1.15, 8, dtype="f4")
    numbers["w1"] *= factors.reshape(8, 1, 1, 1)
    numbers["b1"] *= factors
    numbers["w2"] *= factors.reshape(8, 1, 1) ** (-1 if is_taken_back else 1)
    rounded = QUANTISERS["per channel"](write(tmp_path / "equalised.onnx", numbers))
    files = write(tmp_path / "float.onnx"), rounded
    report = layerwalk.json("compare", *files, *ON_REFERENCE, status=int(not is_taken_back))
    assert len(report["culprits"]) == (0 if is_taken_back else 2)


def test_a_few_columns_that_make_up_for_a_scaled_input_agree(layerwalk, tmp_path):
    source = write(tmp_path / "float.onnx")
    numbers, factors = weights(), np.ones((8, 1, 1), "f4")
    factors[3] = 1.08
    numbers["w2"] *= factors
    smoothed = onnx.load(write(tmp_path / "smoothed.onnx", numbers))
    smoothed.graph.initializer.append(onnx.numpy_helper.from_array(factors, "factors"))
    smoothed.graph.node[4].input[0] = "smooth"
    smoothed.graph.node.insert(4, node("Div", "r1 factors", "smooth"))
    onnx.save(smoothed, tmp_path / "smoothed.onnx")
    rounded = QUANTISERS["dynamic"](tmp_path / "smoothed.onnx")
    layerwalk("compare", source, rounded, *ON_REFERENCE)


def test_a_change_that_a_mean_blurs_is_named_among_dynamic_scales(layerwalk, tmp_path):
    def averaged(path, numbers=None):
        model = onnx.load(write(path, numbers))
        model.graph.node.append(node("GlobalAveragePool", "c3", "mean"))
        model.graph.output[0].CopyFrom(value("mean", [1, 8, 1, 1]))
        onnx.save(model, path)
        return path

    rounded = QUANTISERS["dynamic"](averaged(tmp_path / "float.onnx"))
    numbers = weights()
    numbers["w2"] = numbers["w2"].swapaxes(2, 3)
    other = averaged(tmp_path / "other.onnx", numbers)
    (culprit,) = layerwalk.json("compare", other, rounded, *ON_REFERENCE, status=1)["culprits"]
    assert "conv2" in culprit["layers"] and "conv1" not in culprit["layers"]


def attention(path, change=None):
    """With the scale on the scores, or else on the queries."""
    nodes = [
        node("MatMul", "x wq", "q"),
        node("Relu", "q", "queries"),
        node("MatMul", "x wk", "k"),
        node("Transpose", "k", "keys", perm=[0, 1, 3, 2]),
    ]
    if change == "moved scale":
        nodes += [node("Mul", "queries scale", "scaled"), node("MatMul", "scaled keys", "scores")]
    else:
        nodes += [node("MatMul", "queries keys", "raw"), node("Mul", "raw scale", "scores")]
    scores = "scores"
    if change != "no mask":
        nodes.append(node("Add", f"{scores} bias", "masked", name="mask"))
        scores = "masked"
    nodes.append(node("Softmax", scores, "p"))
    if change == "gain":
        nodes.append(node("Mul", "p gain", "more", name="gain"))
    nodes.append(node("MatMul", f"{nodes[-1].output[0]} x", "y"))
    random = np.random.default_rng(0)
    numbers = {name: random.normal(0, 0.2, (8, 8)).astype("f4") for name in ("wq", "wk")}
    numbers |= {"scale": np.array(0.35, "f4"), "gain": np.array(1.08, "f4")}
    numbers["bias"] = np.triu(np.full((8, 8), -1, "f4"), 7)
    return save(path, nodes, [value("x", SHAPE)], [value("y", SHAPE)], numbers)


@pytest.mark.parametrize("name", ["qdq", "operators", "dynamic"])
@pytest.mark.parametrize(
    ("change", "layer"), [("no mask", "mask"), ("gain", "gain"), ("moved scale", None)]
)
def test_no_rounding_explains_arithmetic_that_one_side_lacks(
    layerwalk, tmp_path, name, change, layer
):
    rounded = QUANTISERS[name](attention(tmp_path / "other.onnx", change))
    files = (attention(tmp_path / "float.onnx"), rounded)
    report = layerwalk.json("compare", *files, *ON_REFERENCE, status=int(layer is not None))
    for culprit in report["culprits"]:
        assert culprit["cause"] == "models_differ"
        assert {layer, f"{layer}_quant"} & set(culprit["layers"])


@pytest.mark.parametrize("stray", ["Transpose", "Mul"])
def test_a_stray_layer_does_not_pass_for_a_loss(layerwalk, tmp_path, stray):
    """One follows a ReLU that the codes stand in for; the other makes the float values saturate."""
    model = onnx.load(write(tmp_path / "other.onnx"))
    added = {
        "Transpose": node("Transpose", "r0", "strayed", perm=[0, 1, 3, 2], name="stray"),
        "Mul": node("Mul", "r0 factor", "strayed", name="stray"),
    }
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0.01, "f4"), "factor"))
    model.graph.node.insert(2, added[stray])
    model.graph.node[3].input[0] = "strayed"
    onnx.save(model, tmp_path / "other.onnx")
    files = (write(tmp_path / "float.onnx"), QUANTISERS["qdq"](tmp_path / "other.onnx"))
    culprit = layerwalk.json("compare", *files, *ON_REFERENCE, status=1)["culprits"][0]
    assert culprit["cause"] == "models_differ"
    assert "stray" in culprit["layers"]
