"""What ONNX Runtime's own quantiser and optimisers write runs on the reference, and agrees."""

import graphs
import numpy as np
import onnx
import pytest
from graphs import node
from onnxruntime import quantization
from onnxruntime.transformers import optimizer
from operators import normal

WIDTH, HEADS = 32, 2
SOFTMAX_CODES = {"scale": np.array(1 / 256, np.float32), "zero_point": np.array(0, np.uint8)}


def save_network(path):
    rng = np.random.default_rng(0)
    nodes = [
        node("Conv", "x w1 b1", "c1", pads=[1, 1, 1, 1]),
        node("LeakyRelu", "c1", "a1", alpha=0.1),
        node("Conv", "a1 w2", "c2"),
        node("Sigmoid", "c2", "gate"),
        node("Mul", "a1 gate", "gated"),
        node("Add", "gated c2", "sum"),
        node("Concat", "sum a1", "both", axis=1),
        node("AveragePool", "both", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("GlobalAveragePool", "pooled", "means"),
        node("Flatten", "means", "flat"),
        node("MatMul", "flat w3", "hidden"),
        node("Gemm", "hidden w4 b4", "scores", transB=1),
        node("Softmax", "scores", "y"),
    ]
    shapes = {
        "w1": (8, 3, 3, 3),
        "b1": (8,),
        "w2": (8, 8, 1, 1),
        "w3": (16, 12),
        "w4": (5, 12),
        "b4": (5,),
    }
    weights = {name: normal(rng, *shape) / 3 for name, shape in shapes.items()}
    return graphs.save(
        path, nodes, [graphs.value("x", [1, 3, 12, 12])], [graphs.value("y", [1, 5])], weights
    )


def save_encoder(path):
    """One block of BERT, spelt as exporters spell it."""
    rng = np.random.default_rng(0)
    nodes = []
    weights = {}

    def op(kind, *inputs, **attributes):
        name = f"{kind}_{len(nodes)}"
        nodes.append(node(kind, list(inputs), name, name=name, **attributes))
        return name

    def constant(data, dtype=np.float32):
        name = f"constant_{len(weights)}"
        weights[name] = np.asarray(data, dtype)
        return name

    def dense(x, inputs=WIDTH, outputs=WIDTH):
        product = op("MatMul", x, constant(normal(rng, inputs, outputs) / 6))
        return op("Add", constant(normal(rng, outputs)), product)

    def norm(x):
        return op(
            "LayerNormalization", x, *map(constant, normal(rng, 2, WIDTH)), axis=-1, epsilon=1e-5
        )

    def heads(x, order):
        split = constant([0, 0, HEADS, WIDTH // HEADS], np.int64)
        return op("Transpose", op("Reshape", dense(x), split), perm=order)

    x = norm("x")
    mask = op(
        "Unsqueeze", op("Unsqueeze", "mask", constant([1], np.int64)), constant([2], np.int64)
    )
    mask = op("Mul", op("Sub", constant(1), op("Cast", mask, to=1)), constant(-10000))
    scores = op("Div", op("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), constant(4))
    mixed = op("MatMul", op("Softmax", op("Add", scores, mask), axis=3), heads(x, [0, 2, 1, 3]))
    mixed = op(
        "Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), constant([0, 0, WIDTH], np.int64)
    )
    x = norm(op("Add", dense(mixed), x))
    up = dense(x, outputs=64)
    bell = op("Add", op("Erf", op("Div", up, constant(2**0.5))), constant(1))
    y = norm(op("Add", dense(op("Mul", op("Mul", up, bell), constant(0.5)), inputs=64), x))
    inputs = [graphs.value("x", [2, 6, WIDTH]), graphs.value("mask", [2, 6], np.int64)]
    return graphs.save(path, nodes, inputs, [graphs.value(y, [2, 6, WIDTH])], weights)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.images = iter(normal(np.random.default_rng(1), 4, 1, 3, 12, 12))

    def get_next(self):
        return next(({"x": image} for image in self.images), None)


def assert_agrees(layerwalk, path, operators):
    assert {item.op_type for item in onnx.load(path).graph.node} >= set(operators.split())
    assert "opaque" not in {layer["kind"] for layer in layerwalk.json("show", path)["layers"]}
    for backend in ("onnxruntime", "onnxruntime:opt=none"):
        report = layerwalk.json("compare", path, "-b", backend, "--samples", 3)
        assert (report["verdict"], report["culprits"]) == ("agree", [])


# Weights have a reduced range, since some processors saturate the sum of two full products.


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "operators"),
    [
        ("QDQ", "QuantizeLinear DequantizeLinear"),
        (
            "QOperator",
            "QLinearConv QLinearLeakyRelu QLinearSigmoid QLinearMul QLinearAdd QLinearConcat "
            "QLinearAveragePool QLinearGlobalAveragePool QLinearMatMul QGemm QLinearSoftmax",
        ),
    ],
)
def test_static_quantisation(layerwalk, tmp_path, form, operators, per_channel):
    quantization.quantize_static(
        save_network(tmp_path / "float.onnx"),
        tmp_path / "codes.onnx",
        Samples(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=per_channel,
        reduce_range=True,
        extra_options={"TensorQuantOverrides": {"y": [SOFTMAX_CODES]}},
    )
    assert_agrees(layerwalk, tmp_path / "codes.onnx", operators)


def test_a_float_bias_that_the_runtime_rounds_agrees(layerwalk, tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        node("DequantizeLinear", "x x_step middle", "image"),
        node("DequantizeLinear", "w w_step zero", "kernel"),
        node("Conv", "image kernel bias", "c"),
        node("QuantizeLinear", "c y_step middle", "y"),
    ]
    weights = {
        "w": rng.integers(-20, 20, (8, 2, 1, 1)).astype("i1"),
        "bias": normal(rng, 8),
        "middle": np.uint8(128),
        "zero": np.int8(0),
        **dict(zip(["x_step", "w_step", "y_step"], np.float32([0.02, 0.05, 0.0437]), strict=True)),
    }
    np.save(tmp_path / "x.npy", rng.integers(0, 256, (1, 2, 32, 32)).astype("u1"))
    path = graphs.save(
        tmp_path / "m.onnx", nodes, [graphs.value("x", [1, 2, 32, 32], np.uint8)], ["y"], weights
    )
    report = layerwalk.json("compare", path, "--input", "x.npy")
    assert report["comparisons"][-1]["error"]["max_error"] == 1


def test_the_runtimes_biased_softmax_is_found(layerwalk, tmp_path):
    """Its fused kernel multiplies by floor(1 / scale), which is 254 for the usual 1 / 255."""
    nodes = [
        node("DequantizeLinear", "x one zero", "scores"),
        node("Softmax", "scores", "shares"),
        node("QuantizeLinear", "shares step zero", "y"),
    ]
    weights = {"one": np.float32(1), "zero": np.uint8(0), "step": np.float32(1 / 255)}
    inputs = [graphs.value("x", [1, 2], np.uint8)]
    path = graphs.save(tmp_path / "softmax.onnx", nodes, inputs, ["y"], weights)
    text = layerwalk("compare", path, "--value", "x=0,100", status=1).stdout
    assert "254, and should be 255" in text
    layerwalk("compare", path, "--value", "x=0,100", "-b", "onnxruntime:opt=none")


def test_signed_codes_are_followed_through_the_runtimes_unsigned_ones(layerwalk, tmp_path):
    steps = [
        ("Reshape", "shape", "one", {}),
        ("Transpose", "", "one", {"perm": [0, 2, 1]}),
        ("Softmax", "", "step", {}),
        ("Reshape", "shape", "step", {}),
    ]
    nodes = [
        node("QuantizeLinear", "x one zero", "q0"),
        node("DequantizeLinear", "q0 one zero", "d0"),
    ]
    for i, (kind, operand, scale, attributes) in enumerate(steps, 1):
        nodes += [
            node(kind, f"d{i - 1} {operand}", f"r{i}", name=f"{kind}{i}", **attributes),
            node("QuantizeLinear", f"r{i} {scale} zero", f"q{i}"),
            node("DequantizeLinear", f"q{i} {scale} zero", f"d{i}"),
        ]
    weights = {"one": np.float32(1), "zero": np.int8(-128), "step": np.float32(1 / 255)}
    weights["shape"] = np.array([1, 2, 3])
    path = graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", [6])], ["d4"], weights)
    report = layerwalk.json("compare", path, "--value", "x=0,90,10,100,20,70", status=1)
    outcomes = {item["tensor"]: item["outcome"] for item in report["comparisons"]}
    assert [outcomes[name] for name in ("q0", "q2", "q3")] == ["identical", "identical", "wrong"]
    (culprit,) = report["culprits"]
    assert "Softmax3" in culprit["layers"] and len(culprit["layers"]) == 3


def test_dynamic_quantisation(layerwalk, tmp_path):
    path = tmp_path / "codes.onnx"
    quantization.quantize_dynamic(
        save_network(tmp_path / "float.onnx"), path, weight_type=quantization.QuantType.QUInt8
    )
    assert_agrees(layerwalk, path, "DynamicQuantizeLinear ConvInteger MatMulInteger")


def test_transformer_optimiser_and_then_quantiser(layerwalk, tmp_path):
    source = save_encoder(tmp_path / "plain.onnx")
    fused, codes = tmp_path / "fused.onnx", tmp_path / "codes.onnx"
    model = optimizer.optimize_model(str(source), "bert", HEADS, WIDTH, opt_level=0)
    model.save_model_to_file(str(fused))
    assert_agrees(layerwalk, fused, "Attention SkipLayerNormalization BiasGelu")
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(fused, codes, reduce_range=True, extra_options=options)
    assert_agrees(layerwalk, codes, "QAttention MatMulInteger")
