"""The operators on quantised codes, on the reference backend and on ONNX Runtime."""

import graphs
import ml_dtypes
import numpy as np
import pytest
from operators import assert_matches, assert_survives_odd_shapes, maybe, normal, pick, sizes


def codes(rng, dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def weight_codes(rng, dtype, *shape):
    """Seven bits, since some processors saturate the sum of two products of eight."""
    return codes(rng, dtype, *shape) // 2


def scale(rng, *shape):
    return np.float32(rng.uniform(0.01, 0.03, shape))


def either_type(rng):
    return pick(rng, np.uint8, np.int8)


def operand(rng, dtype, *shape):
    return [codes(rng, dtype, *shape), scale(rng), codes(rng, dtype)]


def product(rng):
    batch, rows, depth, columns = sizes(rng, 4, 6)
    each = pick(rng, (), (columns,))
    dtype = either_type(rng)
    a, a_scale, a_zero = operand(rng, np.uint8, batch, rows, depth)
    b, b_zero = weight_codes(rng, dtype, depth, columns), weight_codes(rng, dtype, *each)
    b_scale, bias = scale(rng, *each), maybe(rng, normal(rng, columns))
    output = [scale(rng), codes(rng, np.uint8)]
    return pick(
        rng,
        (".QLinearMatMul", [a, a_scale, a_zero, b, b_scale, b_zero, *output], {}),
        (".MatMulInteger", [a, b, maybe(rng, a_zero), maybe(rng, b_zero)], {}),
        ("MatMulIntegerToFloat", [a, b, a_scale, b_scale, a_zero, maybe(rng, b_zero), bias], {}),
        ("DynamicQuantizeMatMul", [normal(rng, *a.shape), b, b_scale, b_zero, bias], {}),
    )


def gemm(rng):
    rows, depth, columns = sizes(rng, 3, 6)
    attributes = {
        "transA": pick(rng, 0, 1),
        "transB": pick(rng, 0, 1),
        "alpha": pick(rng, 1.0, 0.7),
    }
    each, dtype = pick(rng, (), (columns,)), either_type(rng)
    operands = operand(rng, np.uint8, *[rows, depth][:: -1 if attributes["transA"] else 1])
    operands.append(
        weight_codes(rng, dtype, *[depth, columns][:: -1 if attributes["transB"] else 1])
    )
    operands += [scale(rng, *each), weight_codes(rng, dtype, *each)]
    operands.append(maybe(rng, rng.integers(-999, 999, columns, np.int32)))
    return "QGemm", operands + pick(rng, [], [scale(rng), codes(rng, np.uint8)]), attributes


def conv(rng):
    groups, inputs, outputs = sizes(rng, 3, 3)
    attributes = {"group": groups, "pads": sizes(rng, 4, 2), "strides": sizes(rng, 2, 2)}
    data = operand(rng, np.uint8, 2, groups * inputs, 5, 6)
    weights, zero = (
        weight_codes(rng, np.uint8, groups * outputs, inputs, 3, 3),
        codes(rng, np.uint8),
    )
    if rng.random() < 0.5:
        return ".ConvInteger", [data[0], weights, maybe(rng, data[2]), zero], attributes
    data[0] = data[0].transpose(0, 2, 3, 1)
    operands = [
        *data,
        weights,
        scale(rng, len(weights)),
        zero,
        20 * scale(rng),
        codes(rng, np.uint8),
    ]
    operands.append(rng.integers(-999, 999, len(weights), np.int32))
    return "QLinearConv", operands, {**attributes, "channels_last": 1}


def dynamic_quantise(rng):
    data = normal(rng, 3, 50)
    data = pick(rng, data, np.abs(data), -np.abs(data), 0 * data)
    return ".DynamicQuantizeLinear", [data], {}, "y scale zero"


def sixteen_bits(rng):
    data, step, zero = operand(rng, pick(rng, np.int16, np.uint16), 3, 4)
    return pick(
        rng,
        ("DequantizeLinear", [data, step, zero], {}),
        ("QuantizeLinear", [400 * normal(rng, 3, 4), step, zero], {}),
    )


def elementwise(rng):
    dtype = either_type(rng)
    a, b = operand(rng, dtype, 2, 3, 4), operand(rng, dtype, *pick(rng, (2, 3, 4), (3, 1), ()))
    output = [scale(rng), codes(rng, dtype)]
    return pick(
        rng,
        ("QLinearAdd", a + b + output, {}),
        ("QLinearMul", a + b + output, {}),
        ("QLinearSigmoid", a + output, {}),
        ("QLinearLeakyRelu", a + output, {"alpha": 0.1}),
        ("QLinearWhere", [normal(rng, 2, 3, 4) > 0, *a, *b, *output], {}),
        ("QLinearConcat", output + a + operand(rng, dtype, 2, 5, 4), {"axis": -2}),
    )


def softmax(rng):
    dtype = either_type(rng)
    output = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    attributes = {"axis": pick(rng, 1, -1), "opset": pick(rng, 11, 13)}
    return "QLinearSoftmax", operand(rng, dtype, 2, 3, 4) + output, attributes


def pool(rng):
    dtype = either_type(rng)
    operands = [*operand(rng, dtype, 2, 5, 6, 7), scale(rng), codes(rng, dtype)]
    attributes = {"channels_last": pick(rng, 0, 1)}
    if rng.random() < 0.3:
        return "QLinearGlobalAveragePool", operands, attributes
    attributes |= {"kernel_shape": [3, 2], "strides": sizes(rng, 2, 2)}
    attributes |= pick(rng, {"pads": [1, 0, 1, 1]}, {"auto_pad": "SAME_UPPER"})
    attributes |= pick(rng, {}, {"count_include_pad": 1}, {"ceil_mode": int("pads" in attributes)})
    return "QLinearAveragePool", operands, attributes


def attention(rng):
    batch, heads, tokens, size, cached = sizes(rng, 5)
    width, dtype = 3 * heads * size, either_type(rng)
    each = pick(rng, (), (width,))
    data, data_scale, data_zero = operand(rng, np.uint8, batch, tokens, 6)
    past = maybe(rng, normal(rng, 2, batch, heads, cached, size))
    operands = [data, weight_codes(rng, dtype, 6, width), normal(rng, width), data_scale]
    operands += [scale(rng, *each) / 8, maybe(rng, np.int32(sizes(rng, batch, tokens))), data_zero]
    operands += [weight_codes(rng, dtype, *each), past]
    attributes = {"num_heads": heads, "unidirectional": pick(rng, 0, 1)}
    return "QAttention", operands, attributes, "y" if past is None else "y present"


def embed_norm(rng):
    shape = sizes(rng, 2)
    weights = [operand(rng, np.uint8, *size) for size in ((9, 8), (6, 8), (2, 8), (8,), (8,))]
    ids = [rng.integers(0, top, shape, np.int32) for top in (9, 2)]
    if rng.random() < 0.3:
        ids[1], weights[2] = None, [None] * 3
    tables, scales, zeros = zip(*weights, strict=True)
    mask = maybe(rng, np.int32(np.arange(shape[1]) < rng.integers(1, 5, (shape[0], 1))))
    return "QEmbedLayerNormalization", [*ids, *tables, mask, *scales, *zeros], {}, "y lengths"


def packed_matmul(rng):
    bits, block = pick(rng, 2, 4, 4, 8), pick(rng, 16, 32)
    features, outputs = pick(rng, 32, 40, 96), 5
    blocks = -(-features // block)
    zeros = [None, codes(rng, np.uint8, outputs * -(-blocks * bits // 8))]
    if bits == 4:
        zeros.append(8 + normal(rng, outputs * blocks))
    operands = [
        normal(rng, 2, 3, features),
        codes(rng, np.uint8, outputs, blocks, block * bits // 8),
    ]
    operands += [scale(rng, outputs * blocks), pick(rng, *zeros), None]
    # With block indices, ONNX Runtime 1.26 misreads packed zero points.
    packed = operands[3] is zeros[1]
    if bits == 4 and features % block == 0 and not packed and rng.random() < 0.5:
        operands[-1] = rng.permutation(np.arange(features, dtype=np.int32) // block)
    operands.append(maybe(rng, normal(rng, outputs)))
    attributes = {"K": features, "N": outputs, "bits": bits, "block_size": block}
    return "MatMulNBits", operands, {**attributes, "accuracy_level": pick(rng, 0, 1, 2, 4, 4, 4)}


def packed_gather(rng):
    bits, block, length = pick(rng, 4, 8), pick(rng, 16, 32), pick(rng, 32, 40, 96)
    rows = pick(rng, [7], [7, 2])
    blocks = -(-length // block)
    indices = rng.integers(-7, 7, pick(rng, [3], [2, 3])).astype(pick(rng, np.int32, np.int64))
    zeros = maybe(rng, codes(rng, np.uint8, *rows, -(-blocks * bits // 8)))
    if blocks * bits % 8 != 0:
        zeros = None  # ONNX Runtime 1.26 misreads these; arithmetic checks them below.
    table = codes(rng, np.uint8, *rows, length * bits // 8)
    attributes = {"bits": bits, "block_size": block, "quantize_axis": pick(rng, -1, len(rows))}
    return "GatherBlockQuantized", [table, indices, scale(rng, *rows, blocks), zeros], attributes


def lstm(rng):
    """One sample, as the runtime's threads decide which samples share a range."""
    steps, features, size = sizes(rng, 3, 6)
    direction = pick(rng, "forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    each = pick(rng, (count,), (count, 4 * size))
    weights = [weight_codes(rng, np.int8, count, depth, 4 * size) for depth in (features, size)]
    states = [maybe(rng, normal(rng, count, 1, size)) for _ in range(2)]
    optional = [maybe(rng, normal(rng, count, 8 * size)), None, *states]
    optional.append(maybe(rng, normal(rng, count, 3 * size)))
    parameters = [item for _ in range(2) for item in (scale(rng, *each), np.zeros(each, "i1"))]
    if len(each) == 1 and rng.random() < 0.5:
        weights = [np.uint8(item + 64) for item in weights]
        parameters[1::2] = [weight_codes(rng, np.uint8, count) for _ in range(2)]
    operands = [normal(rng, steps, 1, features), *weights, *optional, *parameters]
    return "DynamicQuantizeLSTM", operands, {"hidden_size": size, "direction": direction}, "y h c"


DRAWS = [
    product,
    gemm,
    conv,
    dynamic_quantise,
    sixteen_bits,
    elementwise,
    softmax,
    pool,
    attention,
    embed_norm,
    packed_matmul,
    packed_gather,
    lstm,
]


@pytest.mark.parametrize("draw", DRAWS)
def test_operator_matches_onnx_runtime(tmp_path, draw):
    assert_matches(tmp_path, draw)


@pytest.mark.parametrize("draw", DRAWS)
def test_odd_shapes_never_crash(tmp_path, draw):
    assert_survives_odd_shapes(tmp_path, draw)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("axis", "block_axis"), [(0, 1), (1, 1), (2, 0), (-2, 2)])
def test_a_gather_of_four_bit_codes(layerwalk, tmp_path, dtype, has_zeros, axis, block_axis):
    rng = np.random.default_rng(0)
    shape = [17, 20, 33]
    blocks = [-(-size // 16) if i == block_axis else size for i, size in enumerate(shape)]
    weights = {"table": rng.integers(0, 16, shape).astype(dtype), "scales": scale(rng, *blocks)}
    if has_zeros:
        weights["zeros"] = rng.integers(0, 16, blocks).astype(dtype)
    gather = graphs.node(
        "GatherBlockQuantized",
        ["table", "ids", *list(weights)[1:]],
        "y",
        domain="com.microsoft",
        gather_axis=axis,
        quantize_axis=block_axis,
        block_size=16,
    )
    inputs = [graphs.value("ids", [2, 5], np.int64)]
    graphs.save(tmp_path / "m.onnx", [gather], inputs, ["y"], weights, 21, ["com.microsoft"])
    assert layerwalk.json("compare", "m.onnx")["verdict"] == "agree"


@pytest.mark.parametrize("bits", [2, 4])
def test_each_row_of_packed_zero_points_starts_a_byte(layerwalk, tmp_path, bits):
    def unpack(packed):
        parts = packed[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
        return parts.reshape(len(packed), -1)

    rng = np.random.default_rng(0)
    table, scales = codes(rng, np.uint8, 4, 48 * bits // 8), scale(rng, 4, 3)
    zeros = codes(rng, np.uint8, 4, -(-3 * bits // 8))
    attributes = {"domain": "com.microsoft", "bits": bits, "block_size": 16}
    gather = graphs.node("GatherBlockQuantized", "table ids scales zeros", "y", **attributes)
    weights = {"table": table, "scales": scales, "zeros": zeros}
    inputs = [graphs.value("ids", [4], np.int64)]
    graphs.save(tmp_path / "m.onnx", [gather], inputs, ["y"], weights, 21, ["com.microsoft"])
    layerwalk("trace", "m.onnx", "--value", "ids=0,1,2,3", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    expected = (unpack(table) - unpack(zeros)[:, :3].repeat(16, 1)) * scales.repeat(16, 1)
    np.testing.assert_allclose(np.load(tmp_path / "t.npz")["y"], expected, rtol=1e-6)


def embedding(path, table, bits=None, spoilt_row=None):
    """A lookup in `table`, or in its codes with a scale for each block of 32."""
    weights = {"table": table}
    lookup = graphs.node("Gather", "table ids", "y", name="embed")
    if bits is not None:
        blocks = table.reshape(len(table), -1, 32)
        middle = 2 ** (bits - 1)
        scales = np.abs(blocks).max(-1) / np.float32(middle - 1)
        stored = np.uint8(np.rint(blocks / scales[..., None]) + middle).reshape(table.shape)
        if spoilt_row is not None:
            scales[spoilt_row] *= -1
        packed = stored[:, ::2] | stored[:, 1::2] << 4 if bits == 4 else stored
        weights = {"table": packed, "scales": scales}
        attributes = {"domain": "com.microsoft", "bits": bits, "block_size": 32, "name": "embed"}
        lookup = graphs.node("GatherBlockQuantized", "table ids scales", "y", **attributes)
    inputs = [graphs.value("ids", [1, 16], np.int64)]
    return graphs.save(path, [lookup], inputs, ["y"], weights, 21, ["com.microsoft"])


@pytest.mark.parametrize(("first_bits", "bits"), [(None, 4), (None, 8), (4, 4)])
def test_a_packed_table_is_held_to_its_twin_in_every_row(layerwalk, tmp_path, first_bits, bits):
    table = normal(np.random.default_rng(0), 500, 128)
    first = embedding(tmp_path / "a.onnx", table, first_bits)
    layerwalk("compare", first, embedding(tmp_path / "b.onnx", table, bits))
    spoilt = embedding(tmp_path / "c.onnx", table, bits, spoilt_row=7)
    for row in (7, 8):
        result = layerwalk.json("compare", first, spoilt, "--value", f"ids={row}", status=1)
        assert [set(culprit["layers"]) for culprit in result["culprits"]] == [{"embed"}]
