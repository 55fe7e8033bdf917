"""Quantised and compressed TFLite tensors against LiteRT, and faults among them."""

import exports
import numpy as np
import pytest
from tflite_models import (
    RELU,
    RELU6,
    TANH,
    Model,
    assert_agrees,
    conv_options,
    ints,
    options,
    pool_options,
    schema,
)


def products(m, x, dtype, scale, result):
    """Sums of 36 or 18 terms, with about a tenth of the results saturated."""
    weight_type = "uint8" if dtype == "uint8" else "int8"
    bias_type = {"int16": np.int64, "float32": np.float32}.get(dtype, np.int32)

    def operands(shape, axis, per_channel=dtype != "uint8"):
        count = shape[axis]
        scales = m.random.uniform(0.002, 0.004, count if per_channel else 1).astype(np.float32)
        weights = m.constant(
            m.codes(*shape, dtype=weight_type), (scales, 121 * (dtype == "uint8"), axis)
        )
        if dtype == "float32":
            return weights, m.floats(count)
        return weights, m.constant(
            m.random.integers(-900, 900, count).astype(bias_type), (scales * scale, 0)
        )

    m.op("CONV_2D", [x, *operands((6, 3, 3, 4), 0)], conv_options(strides=(2, 1)), **result)
    m.op(
        "CONV_2D",
        [x, *operands((6, 1, 1, 4), 0)],
        conv_options(fusedActivationFunction=RELU6),
        **result,
    )
    m.op(
        "DEPTHWISE_CONV_2D",
        [x, *operands((1, 3, 3, 8), 3)],
        conv_options("DepthwiseConv2D", depthMultiplier=2),
        **result,
    )
    for per_channel in {False, dtype != "uint8"}:
        m.op(
            "FULLY_CONNECTED",
            [x, *operands((16, 32), 0, per_channel)],
            options("FullyConnected", fusedActivationFunction=RELU),
            **result,
        )
    if dtype != "float32":
        weights, bias = operands((3, 3, 3, 4), 0)
        m.op(
            "TRANSPOSE_CONV",
            [ints(2, 16, 16, 3), weights, x, bias],
            conv_options("TransposeConv", (2, 2)),
            **result,
        )


def quantised(dtype):
    m = Model()
    unit, middle = (2**-8, 0) if dtype == "int16" else (1, 128 * (dtype == "uint8"))

    def like(scale, zero=0):
        return {"dtype": dtype, "steps": (scale * unit, middle + zero * (dtype != "int16"))}

    same, other = like(0.031, -9), like(0.043, 14)
    x, y = m.input([2, 8, 8, 4], **same), m.input([8, 4], **like(0.017, 5))
    products(m, x, dtype, same["steps"][0], other)
    for kind in ("Add", "Sub", "Mul"):
        m.op(kind.upper(), [x, y], options(kind), **other)
    for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        m.op(kind, [x], pool_options((2, 3), (2, 2)), **same)
    for kind in ("RELU", "QUANTIZE"):
        m.op(kind, [x], **other)
    m.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.2), **other)
    m.op("MEAN", [x, ints(1, 2)], options("Reducer", keepDims=True), **like(0.011))
    m.op("REDUCE_MAX", [x, ints(1)], options("Reducer"), **same)
    share = like(1 / 128) if dtype == "int16" else like(1 / 256, -128)
    m.op("LOGISTIC", [x], **share)
    m.op("SOFTMAX", [x], options("Softmax", beta=1), **share)
    m.op("TANH", [x], **like(1 / 128))
    pairs = ints([0, 0], [1, 2], [0, 1], [0, 0])
    m.op("PAD", [x, pairs], **same)
    m.op("PADV2", [x, pairs, m.constant(np.array([7], dtype), same["steps"])], **same)
    m.op(
        "CONCATENATION",
        [x, x],
        options("Concatenation", axis=3),
        **(other if dtype == "uint8" else same),
    )
    m.op("TRANSPOSE", [x, ints(0, 3, 1, 2)], **same)
    m.op("RESIZE_NEAREST_NEIGHBOR", [x, ints(16, 12)], options("ResizeNearestNeighbor"), **same)
    m.op("QUANTIZE", [m.op("DEQUANTIZE", [x], shape=[2, 8, 8, 4])], **other)
    if dtype != "uint8":
        m.op("BATCH_MATMUL", [x, y], options("BatchMatMul", adjY=True), **other)
        m.op(
            "RESIZE_BILINEAR",
            [x, ints(16, 16)],
            options("ResizeBilinear", halfPixelCenters=True),
            **same,
        )
        m.op("GELU", [x], options("Gelu"), **other)
    m.op("RESIZE_BILINEAR", [x, ints(15, 29)], options("ResizeBilinear", alignCorners=True), **same)
    m.op("MEAN", [x, ints(3)], options("Reducer"), **same)
    m.op("MAXIMUM", [x, m.input([4], **same)], **same)
    if dtype == "int8":
        m.op("SQUARED_DIFFERENCE", [x, y], **like(0.1, -128))
        m.op(
            "RSQRT", [m.op("ABS", [x], shape=[2, 8, 8, 4], **like(0.02, -128))], **like(0.013, -128)
        )
        m.op("EXP", [x], **like(0.2, -128))
        m.op("ELU", [x], **other)
        m.op("LOG_SOFTMAX", [x], **like(1 / 16, 127))
        m.op("LESS", [x, m.input([4], **like(0.062, 3))], dtype=bool)
    if dtype != "int16":
        m.op("HARD_SWISH", [x], **other)
        m.op("PRELU", [x, y], **other)
        m.op("SUM", [x, ints(3)], options("Reducer"), **like(0.1))
        m.op("L2_NORMALIZATION", [x], options("L2Norm"), **like(1 / 128))
        m.op("ARG_MAX", [x, np.int32(3)], options("ArgMax", outputType=2), dtype="int32")
        m.op("CAST", [x])
    return m


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_layers_are_within_a_tie_of_litert_s_reference_kernels(layerwalk, tmp_path, dtype):
    report = assert_agrees(layerwalk, quantised(dtype).save(tmp_path / "m.tflite"), "--samples", 4)
    for row in report["comparisons"]:
        if row["tensor"].startswith(
            ("PAD", "MAX_POOL", "REDUCE_MAX", "TRANSPOSE_0", "RESIZE_NEAREST", "CAST")
        ):
            assert row["outcome"] == "identical", row
        elif dtype != "int16":
            assert row["error"]["max_error"] <= 1, row


def hybrid():
    m = Model()
    products(m, m.input([2, 8, 8, 4]), "float32", 1, {})
    sequence = m.input([2, 6, 16])
    table = options("BatchMatMul", asymmetricQuantizeInputs=True)
    m.op("BATCH_MATMUL", [sequence, m.constant(m.codes(16, 9), (0.004, 0))], table)
    gates = [m.constant(m.codes(16, 16), (0.004, 0)) for _ in range(8)]
    biases = [m.floats(16) for _ in range(4)]
    inputs = [
        sequence,
        *gates,
        *[None] * 3,
        *biases,
        None,
        None,
        m.state([2, 16]),
        m.state([2, 16]),
    ]
    m.op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH),
    )
    m.op("EMBEDDING_LOOKUP", [ints(3, 0), m.constant(m.codes(5, 4), (0.01, 0))])
    return m


@pytest.mark.parametrize("kernels", ["reference", "builtin", "xnnpack"])
def test_hybrid_layers(layerwalk, tmp_path, kernels):
    assert_agrees(layerwalk, hybrid().save(tmp_path / "m.tflite"), "--samples", 4, kernels=kernels)


def sparsity(order, block_axes, *levels):
    table = schema.SparsityParametersT()
    table.traversalOrder, table.blockMap, table.dimMetadata = order, block_axes, []
    for level in levels:
        entry = schema.DimensionMetadataT()
        if isinstance(level, int):
            entry.denseSize = level
        else:
            entry.format, entry.arraySegmentsType, entry.arrayIndicesType = 1, 1, 3
            entry.arraySegments, entry.arrayIndices = schema.Int32VectorT(), schema.Uint8VectorT()
            entry.arraySegments.values, entry.arrayIndices.values = level
        table.dimMetadata.append(entry)
    return table


def test_packed_and_sparse_weights(layerwalk, tmp_path):
    m = Model()
    m.op("DEQUANTIZE", [m.floats(3, 4).astype(np.float16)])
    m.op("DEQUANTIZE", [m.constant(m.codes(2, 3, 4), ([0.1, 0.2, 0.3], [1, -2, 3], 1))])
    nibbles = m.constant(m.codes(12), (0.05, 0), (3, 8), "int4")
    x = m.input([2, 8], "int8", (0.02, 3))
    m.op(
        "FULLY_CONNECTED",
        [x, nibbles, None],
        options("FullyConnected"),
        dtype="int8",
        steps=(0.03, 0),
    )
    for count, table in (
        (3, sparsity([0, 1], [], 4, ([0, 1, 1, 3, 3], [5, 0, 2]))),
        (18, sparsity([0, 1, 2, 3], [0, 1], 2, ([0, 1, 3], [1, 0, 1]), 2, 3)),
        (8, sparsity([1, 0], [], ([0, 2], [1, 4]), 4)),
    ):
        weights = m.constant(m.floats(count), shape=(4, 6))
        m.table.tensors[weights].sparsity = table
        m.op("DENSIFY", [weights])
    assert_agrees(layerwalk, m.save(tmp_path / "m.tflite"))


def audit(layerwalk, path, arrays, status):
    np.savez(layerwalk.folder / "arrays.npz", **arrays)
    (layerwalk.folder / "audit.db").unlink(missing_ok=True)
    layerwalk("import", "arrays.npz", "--model", path, "-o", "audit.db")
    return layerwalk.json("audit", "audit.db", status=status)


def test_only_one_step_near_a_tie_is_excused(layerwalk, tmp_path):
    """The result is x / 100, so 50 is a tie and 30 is not."""
    m = Model()
    x = m.input([4, 1], "int8", (0.1, 0), "x")
    weights = m.constant(np.int8([[1]]), (0.1, 0))
    m.op(
        "FULLY_CONNECTED",
        [x, weights, None],
        options("FullyConnected"),
        [4, 1],
        "int8",
        (1, 0),
        "y",
    )
    m.op("RESHAPE", [x, ints(4)], None, [4], "int8", (0.1, 0), "z")
    path = m.save(tmp_path / "m.tflite")
    given = np.int8([[50], [30], [-50], [120]])

    def judged(y, status, moved=0):
        arrays = {"x": given, "y": np.int8(y).reshape(4, 1), "z": given.ravel() + np.int8(moved)}
        return audit(layerwalk, path, arrays, status)

    assert {row["outcome"] for row in judged([1, 0, -1, 1], 0)["comparisons"]} == {"identical"}
    assert judged([0, 0, 0, 1], 0)["comparisons"][0]["outcome"] == "tie"
    for wrong in ([1, 1, -1, 1], [2, 0, -1, 1], [-1, 0, -1, 1], [1, 0, -1, 2]):
        assert [culprit["layers"] for culprit in judged(wrong, 1)["culprits"]] == [["y"]]
    assert [
        culprit["layers"] for culprit in judged([1, 0, -1, 1], 1, [0, 1, 0, 0])["culprits"]
    ] == [["z"]]


def traced_arrays(layerwalk, path):
    layerwalk("trace", path, "-b", "litert:kernels=reference", "-o", "run.db")
    layerwalk("dump", "run.db", "-o", "run.npz")
    return dict(np.load(layerwalk.folder / "run.npz"))


@pytest.mark.parametrize(("dtype", "steps"), [("int8", 2), ("int16", 20)])
def test_one_wrong_code_in_any_layer_is_a_fault(layerwalk, tmp_path, dtype, steps):
    path = quantised(dtype).save(tmp_path / "m.tflite")
    arrays = traced_arrays(layerwalk, path)
    planted = {name for name, array in arrays.items() if name.isupper() and array.dtype == dtype}
    for name in planted:
        arrays[name].flat[3] += -(steps + 1) if arrays[name].flat[3] > 0 else steps + 1
    found = {
        name
        for culprit in audit(layerwalk, path, arrays, 1)["culprits"]
        for name in culprit["tensors"]
    }
    assert found == planted
    assert len(planted) > 20


def test_a_hybrid_layer_that_is_off_by_a_twentieth_is_a_fault(layerwalk, tmp_path):
    m = Model()
    products(m, m.input([2, 8, 8, 4]), "float32", 1, {})
    path = m.save(tmp_path / "m.tflite")
    arrays = {
        name: array * np.float32(1.05 if name.isupper() else 1)
        for name, array in traced_arrays(layerwalk, path).items()
    }
    assert sum(item["places"] for item in audit(layerwalk, path, arrays, 1)["culprits"]) == 5


def test_an_integer_lstm_agrees_over_many_samples_and_its_faults_are_found(layerwalk, shared):
    path = shared / "models" / "tflite" / "mnist-lstm-int8.tflite"
    layerwalk("compare", path, "--samples", 200, "--seed", 5)
    arrays = traced_arrays(layerwalk, path)
    name = "tfl.unidirectional_sequence_lstm"
    arrays[name][0, 5, 3] += -4 if arrays[name][0, 5, 3] > 0 else 4
    assert audit(layerwalk, path, arrays, 1)["culprits"][0]["tensors"] == [name]


def test_litert_s_coarse_fixed_point_is_a_fault_where_it_loses_more_than_a_tie(layerwalk, tmp_path):
    """It holds a resize's ratio in 10 bits, and compares real numbers in units of 1/256."""
    m = Model()
    steps = {"dtype": "int8", "steps": (0.001, 0)}
    x = m.input([1, 1, 2, 1], name="x", **steps)
    m.op(
        "RESIZE_BILINEAR",
        [x, ints(1, 700)],
        options("ResizeBilinear", alignCorners=True),
        name="resized",
        **steps,
    )
    m.op("LESS", [x, m.constant(np.int8([1]), steps["steps"])], dtype=bool, name="less")
    report = layerwalk.json(
        "compare",
        m.save(tmp_path / "m.tflite"),
        "-b",
        "litert:kernels=reference",
        "--value",
        "x=0,100",
        status=1,
    )
    found = {
        c["layers"][0]: (c["side"], c["error"]["expected"], c["error"]["actual"])
        for c in report["culprits"]
    }
    assert found["less"] == ("b", 1, 0)
    assert found["resized"][1] - found["resized"][2] > 30


def test_conversions_are_exported(layerwalk, tmp_path):
    m = Model()
    x = m.input([4, 5])
    for dtype, steps in {"int8": (0.011, -3), "uint8": (0.007, 99), "int16": (1e-4, 0)}.items():
        codes = m.op("QUANTIZE", [x], shape=[4, 5], dtype=dtype, steps=steps)
        m.op("DEQUANTIZE", [codes], shape=[4, 5])
        m.op("QUANTIZE", [codes], shape=[4, 5], dtype="int8", steps=(0.0173, 5))
    weights = m.constant(m.codes(4, 5), (np.arange(1, 6) / 100, 0, 1))
    m.op("ADD", [x, m.op("DEQUANTIZE", [weights], shape=[4, 5])], options("Add"))
    exports.check(layerwalk, m.save(tmp_path / "model.tflite"))


def test_a_bias_counts_in_the_units_of_the_sums(layerwalk, tmp_path):
    m = Model()
    x = m.input([1, 3, 3, 4], "int8", (0.02, 3))
    weights = m.constant(m.codes(2, 1, 1, 4), (np.float32([0.003, 0.004]), 0, 0))
    bias = m.constant(np.int32([4000, -3000]), (np.float32([0.0001, 0.0003]), 0))
    m.op("CONV_2D", [x, weights, bias], conv_options(), dtype="int8", steps=(0.02, 0))
    assert_agrees(layerwalk, m.save(tmp_path / "model.tflite"))
