"""ONNX Runtime's own float operators, on the reference backend and on that runtime."""

import graphs
import numpy as np
import pytest
from operators import (
    MICROSOFT,
    assert_matches,
    assert_survives_odd_shapes,
    maybe,
    normal,
    pick,
    sizes,
)


def padding_mask(rng, batch, queries, keys, with_starts=True):
    """The first key is real, so that each query sees one."""
    ends = rng.integers(1, keys + 1, batch)
    raw = rng.integers(0, 2, (batch, queries, keys))
    raw[..., 0] = 1
    forms = [None, ends, raw[:, 0], raw]
    if with_starts:
        forms.append(np.concatenate([ends, rng.integers(0, ends)]))
    mask = pick(rng, *forms)
    return None if mask is None else mask.astype(np.int32)


def score_attributes(rng, heads):
    return {
        "num_heads": heads,
        "unidirectional": pick(rng, 0, 1),
        **pick(rng, {}, {"scale": 0.3}, {"mask_filter_value": -2.0}),
    }


def attention(rng):
    batch, heads, tokens, size, cached = sizes(rng, 5)
    attributes = score_attributes(rng, heads)
    past = maybe(rng, normal(rng, 2, batch, heads, cached, size))
    widths = [heads * size] * 3
    if past is None and rng.random() < 0.5:
        widths[2] += heads
        attributes["qkv_hidden_sizes"] = widths
    keys = tokens + (0 if past is None else cached)
    mask = padding_mask(rng, batch, tokens, keys, not attributes["unidirectional"])
    bias = normal(rng, pick(rng, 1, batch), pick(rng, 1, heads), tokens, keys)
    operands = [normal(rng, batch, tokens, 5), normal(rng, 5, sum(widths)) / 2]
    operands += [normal(rng, sum(widths)), mask, past, maybe(rng, bias) if past is None else None]
    return "Attention", operands, attributes, "y" if past is None else "y present"


def multi_head_attention(rng):
    batch, heads, tokens, size, cached, value_size, fresh = sizes(rng, 7)
    attributes = score_attributes(rng, heads)
    form = pick(rng, "plain", "past", "heads")
    if attributes["unidirectional"] or form == "past":
        fresh, value_size = tokens, size
    keys = fresh + (cached if form == "past" else 0)
    operands = [
        normal(rng, batch, tokens, heads * size),
        normal(rng, batch, fresh, heads * size),
        normal(rng, batch, fresh, heads * value_size),
        maybe(rng, normal(rng, heads * (2 * size + value_size))),
        padding_mask(rng, batch, tokens, keys, with_starts=False),
        maybe(rng, normal(rng, pick(rng, 1, batch), pick(rng, 1, heads), tokens, keys)),
    ]
    if form == "heads":
        operands[1:3] = normal(rng, 2, batch, heads, fresh, size)
        operands[3] = maybe(rng, normal(rng, 3 * heads * size))
    if form != "past":
        return "MultiHeadAttention", operands, attributes
    operands += list(normal(rng, 2, batch, heads, cached, size))
    return "MultiHeadAttention", operands, attributes, "y keys values"


def group_query_attention(rng):
    key_heads, group, cached = sizes(rng, 3, 3)
    heads, size = key_heads * group, 16
    stage = pick(rng, "prompt", "token", "further prompt")
    batch = 1 if stage == "further prompt" else 2
    tokens = 1 if stage == "token" else 4
    totals = tokens + (rng.integers(1, cached + 1, batch) if stage != "prompt" else np.zeros(batch))
    total = int(totals.max())
    capacity = pick(rng, total - tokens, total + 2)
    parts = [normal(rng, batch, tokens, count * size) for count in (heads, key_heads, key_heads)]
    operands = pick(rng, parts, [np.concatenate(parts, axis=2), None, None])
    operands += list(normal(rng, 2, batch, key_heads, capacity, size)) if capacity else [None] * 2
    operands += [np.int32(totals - 1), np.int32([total])]
    attributes = {"num_heads": heads, "kv_num_heads": key_heads, "do_rotary": pick(rng, 0, 1)}
    attributes |= pick(rng, {}, {"scale": 0.1}, {"softcap": 1.5}, {"smooth_softmax": 1})
    attributes |= pick(rng, {}, {"local_window_size": 2}, {"rotary_interleaved": 1})
    angles = normal(rng, 12, size // 2)
    operands += [np.cos(angles), np.sin(angles)] if attributes["do_rotary"] else [None] * 2
    ids = rng.integers(0, 12, (batch, tokens)) if stage != "prompt" else None
    operands += [maybe(rng, ids), maybe(rng, normal(rng, batch, heads, tokens, total))]
    operands += [maybe(rng, normal(rng, heads))]
    return "GroupQueryAttention", operands, attributes, "y keys values"


def rotary(rng):
    batch, heads, tokens, pairs = sizes(rng, 4)
    size = 2 * pairs
    attributes = {"interleaved": pick(rng, 0, 1)}
    if rng.random() < 0.5:
        attributes |= {"rotary_embedding_dim": size, "num_heads": heads}
        size += 2
    data = pick(
        rng, normal(rng, batch, heads, tokens, size), normal(rng, batch, tokens, heads * size)
    )
    ids = pick(rng, rng.integers(0, 9, (batch, tokens)), rng.integers(0, 5, 1))
    angles = normal(rng, 9, pairs)
    return "RotaryEmbedding", [data, ids, np.cos(angles), np.sin(angles)], attributes


def norm(rng):
    batch, tokens = sizes(rng, 2)
    data = normal(rng, batch, tokens, 8)
    skip = normal(rng, *pick(rng, (batch, tokens), (1, tokens), (tokens,)), 8)
    scale, bias, more = normal(rng, 3, 8)
    attributes = pick(rng, {}, {"epsilon": 0.1})
    outputs = pick(rng, "y", "y - - sum")
    return pick(
        rng,
        (
            "SkipLayerNormalization",
            [data, skip, scale, maybe(rng, bias), maybe(rng, more)],
            attributes,
            outputs,
        ),
        (
            "SkipSimplifiedLayerNormalization",
            [data, skip, scale, maybe(rng, more)],
            attributes,
            outputs,
        ),
        (".SimplifiedLayerNormalization", [data, scale], attributes, pick(rng, "y", "y inverse")),
        (".LayerNormalization", [data, scale, maybe(rng, bias)], attributes, "y mean inverse"),
    )


def embed_norm(rng):
    shape = sizes(rng, 2)
    words, segments, positions = (rng.integers(0, top, shape, np.int32) for top in (9, 2, 6))
    mask = np.int32(np.arange(shape[1]) < rng.integers(1, 5, (shape[0], 1)))
    has_segments = pick(rng, False, True)
    operands = [words, segments if has_segments else None, normal(rng, 9, 8), normal(rng, 6, 8)]
    operands += [normal(rng, 2, 8) if has_segments else None, *normal(rng, 2, 8)]
    operands += [maybe(rng, mask), pick(rng, None, positions, positions[:1])]
    return "EmbedLayerNormalization", operands, {}, pick(rng, "y lengths", "y lengths sum")


def gelu(rng):
    data, bias = 2 * normal(rng, 2, 3, 8), normal(rng, 8)
    return pick(
        rng,
        ("Gelu", [data], {}),
        ("BiasGelu", [data, bias], {}),
        ("FastGelu", [data, maybe(rng, bias)], {}),
        ("QuickGelu", [data], pick(rng, {}, {"alpha": 1.0})),
    )


def fused_matmul(rng):
    rows, depth, columns, *batch = sizes(rng, 5)
    attributes = {"alpha": pick(rng, 1.0, 0.25)}
    operands = []
    for side, matrix in (("A", [rows, depth]), ("B", [depth, columns])):
        transposed, rows_first = attributes[f"trans{side}"], attributes[f"transBatch{side}"] = (
            pick(rng, 0, 1),
            pick(rng, 0, 1),
        )
        first, second = matrix[::-1] if transposed else matrix
        operands.append(normal(rng, *([first, *batch] if rows_first else [*batch, first]), second))
    return "FusedMatMul", operands, attributes


def fused_activation(rng):
    name, parameters = pick(
        rng, ("Relu", []), ("Tanh", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])
    )
    if rng.random() < 0.5:
        named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
        operands = [normal(rng, 3, 4), normal(rng, 5, 4), normal(rng, 5)]
        return "FusedGemm", operands, {"activation": name, "transB": 1, "beta": 0.5, **named}
    name, parameters = pick(rng, (name, parameters), ("Clip", [-0.5, 1.0]))
    operands = [normal(rng, 2, 3, 5, 5), normal(rng, 4, 3, 3, 3), normal(rng, 4)]
    operands.append(maybe(rng, normal(rng, 2, 4, 3, 3)))
    return "FusedConv", operands, {"activation": name, "activation_params": parameters or None}


DRAWS = [
    attention,
    multi_head_attention,
    group_query_attention,
    rotary,
    norm,
    embed_norm,
    gelu,
    fused_matmul,
    fused_activation,
]


@pytest.mark.parametrize("draw", DRAWS)
def test_operator_matches_onnx_runtime(tmp_path, draw):
    assert_matches(tmp_path, draw)


@pytest.mark.parametrize("draw", DRAWS)
def test_odd_shapes_never_crash(tmp_path, draw):
    assert_survives_odd_shapes(tmp_path, draw)


@pytest.mark.parametrize(
    ("operator", "inputs", "outputs", "attributes"),
    [
        ("Attention", "x x x", "y", {"num_heads": 1, "do_rotary": 1}),
        ("MultiHeadAttention", "x", "y", {"num_heads": 1}),
        ("SkipLayerNormalization", "x x x", "y mean", {}),
        ("SkipLayerNormalization", "x x x", "y - - sum", {"novel": 1}),
    ],
)
def test_other_forms_stay_opaque(layerwalk, tmp_path, operator, inputs, outputs, attributes):
    node = graphs.node(operator, inputs, outputs, domain=MICROSOFT, **attributes)
    path = graphs.save(
        tmp_path / "m.onnx", [node], [graphs.value("x", None)], ["y"], domains=[MICROSOFT]
    )
    (layer,) = layerwalk.json("show", path)["layers"]
    assert layer["kind"] == "opaque"
    assert [name or "" for name in layer["outputs"]] == list(node.output)
