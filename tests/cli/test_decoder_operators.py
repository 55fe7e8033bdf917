"""What onnxruntime-genai's builder emits for language models, against ONNX Runtime. ./dev also runs
this with the newest release, which alone has some of the operators."""

import graphs
import numpy as np
import onnxruntime
import pytest
from graphs import node, value
from operators import (
    MICROSOFT,
    assert_matches,
    assert_survives_odd_shapes,
    maybe,
    normal,
    pick,
    write_case,
)

IS_NEWEST = onnxruntime.__version__ != "1.26.0"


def routing(rng):
    attributes = {
        "k": pick(rng, 1, 2, 4),
        "normalize_routing_weights": pick(rng, 0, 1),
        "activation_type": pick(rng, "swiglu", "swiglu", "relu", "gelu", "silu", "identity"),
    }
    if attributes["activation_type"] == "swiglu":
        attributes |= {"swiglu_fusion": 1}
        attributes |= pick(
            rng, {}, {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}
        )
    x = normal(rng, *pick(rng, [5], [2, 3], [1, 1]), 64)
    wide = 64 if "swiglu_fusion" in attributes else 32
    return x, normal(rng, x.size // 64, 4), [(4, wide, 64), (4, 64, 32)], attributes


def experts(rng):
    x, scores, shapes, attributes = routing(rng)
    layers = [[normal(rng, *shape) / 8, maybe(rng, normal(rng, *shape[:2]))] for shape in shapes]
    return "MoE", [x, scores, *layers[0], *layers[1]], attributes


def quantised_experts(rng, forms=((4, 0), (8, 0), (4, 32), (4, 16))):
    x, scores, shapes, attributes = routing(rng)
    while attributes["activation_type"] != "swiglu":
        x, scores, shapes, attributes = routing(rng)
    bits, block = pick(rng, *forms)
    attributes |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    # The runtime always normalises, and its older release misreads a lone block's zero point.
    attributes["normalize_routing_weights"] = 1
    has_zeros = pick(rng, False, True) and (IS_NEWEST or block != 32)
    layers, zeros = [], []
    for count, outputs, features in shapes:
        blocks = [features // block] if block else []
        codes = rng.integers(0, 256, (count, outputs, features * bits // 8), np.uint8)
        scales = rng.uniform(0.1, 0.5, (count, outputs, *blocks)).astype("f4") / 2**bits
        layers += [codes, scales, maybe(rng, normal(rng, count, outputs))]
        *rows, last = scales.shape
        zeros.append(rng.integers(0, 256, (*rows, -(-last * bits // 8)), np.uint8))
    return "QMoE", [x, scores, *layers, *([None] * 3 + zeros if has_zeros else [])], attributes


def causal_conv(rng):
    operands = [normal(rng, 2, 6, 5), normal(rng, 6, 1, 4), normal(rng, 6), normal(rng, 2, 6, 3)]
    attributes = {"ndim": 1, "activation": pick(rng, "none", "silu")}
    return "CausalConvWithState", operands, attributes, "y state"


def linear_attention(rng):
    heads, states = pick(rng, (2, 2), (4, 2), (2, 4))
    keys = normal(rng, 2, 3, min(heads, states) * 8) / 3
    operands = [normal(rng, 2, 3, heads * 8), keys, normal(rng, 2, 3, states * 4)]
    operands += [normal(rng, 2, states, 8, 4), *(-abs(normal(rng, 2, 2, 3, states)) / 2)]
    return "LinearAttention", operands, {"q_num_heads": heads, "kv_num_heads": states}, "y state"


def gated_add(rng):
    return "GatedAdd", [*normal(rng, 2, 2, 3, 8), normal(rng, 2, 3, 1)], {}


def gated_norm(rng):
    x, gate = normal(rng, 2, 2, 3, 16)
    attributes = {"epsilon": 0.25, "activation": pick(rng, "silu", "sigmoid")}
    return "GatedRMSNorm", [x, normal(rng, pick(rng, 4, 16)), gate], attributes


def attention_gate(rng):
    operands = [normal(rng, 2, 3, 4), *normal(rng, 2, 4), normal(rng, 2, 3, 4)]
    return "LinearAttentionGate", operands, {}, "decay rate"


def sectioned_rotary(rng):
    sections = pick(rng, [3, 3, 2], [2, 1, 1], [4, 0, 0])
    attributes = {"mrope_section": sections, "mrope_layout": pick(rng, 0, 1), "num_heads": 2}
    attributes |= {"rotary_embedding_dim": 2 * sum(sections), "interleaved": pick(rng, 0, 1)}
    x = normal(rng, *pick(rng, [2, 5, 32], [2, 2, 5, 16]))
    tables = normal(rng, 2, 9, sum(sections))
    return "MRotaryEmbedding", [x, rng.integers(0, 9, (3, 2, 5)), *tables], attributes


def evicting_attention(rng, capacity=4):
    """The cache ends full, unless it has slack: rows past the last key may hold anything."""
    new = pick(rng, 1, 3, 9)
    total = max(4, new + pick(rng, 0, 2, 6, 11))
    operands = [normal(rng, 1, new, 64), None, None, *normal(rng, 2, 1, 1, capacity, 16)]
    operands += [np.int32([total - 1]), np.int32(total), *normal(rng, 2, 20, 8)]
    attributes = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}
    attributes |= {"local_window_size": 4, "sliding_window_cache": 1}
    return "GroupQueryAttention", operands, attributes, "y keys values"


DRAWS = [experts, quantised_experts, causal_conv, linear_attention]
if IS_NEWEST:
    DRAWS += [gated_add, gated_norm, attention_gate, sectioned_rotary, evicting_attention]


@pytest.mark.parametrize("draw", DRAWS)
def test_operator_matches_onnx_runtime(tmp_path, draw):
    assert_matches(tmp_path, draw, count=30)


@pytest.mark.parametrize("draw", DRAWS)
def test_odd_shapes_never_crash(tmp_path, draw):
    assert_survives_odd_shapes(tmp_path, draw, count=20)


def save_experts(path, operator, operands, attributes):
    names = ["-" if item is None else f"w{i}" for i, item in enumerate(operands)][2:]
    weights = {name: item for name, item in zip(names, operands[2:], strict=True) if name != "-"}
    mix = node(operator, ["x", "scores", *names], "y", name="mix", domain=MICROSOFT, **attributes)
    inputs = [value("x", [16, 64]), value("scores", [16, 4])]
    return graphs.save(path, [mix], inputs, [value("y", [16, 64])], weights, domains=[MICROSOFT])


def test_experts_of_eight_bits_agree_whether_or_not_inputs_are_rounded(layerwalk, tmp_path):
    """The newest runtime rounds them to int8, and the older one does not."""
    case = quantised_experts(np.random.default_rng(0), forms=[(8, 32)])
    layerwalk("compare", save_experts(tmp_path / "m.onnx", *case))


def test_equal_scores_are_a_tie(layerwalk, tmp_path):
    operator, operands, attributes = experts(np.random.default_rng(0))
    model = save_experts(tmp_path / "m.onnx", operator, operands, attributes | {"k": 2})
    layerwalk("compare", model, "--value", "scores=0.5")


def test_the_runtime_is_caught_normalising_unasked(layerwalk, tmp_path):
    operator, operands, attributes = quantised_experts(np.random.default_rng(0), forms=[(8, 32)])
    attributes |= {"k": 2, "normalize_routing_weights": 0}
    model = save_experts(tmp_path / "m.onnx", operator, operands, attributes)
    (culprit,) = layerwalk.json("compare", model, status=1)["culprits"]
    assert (culprit["side"], culprit["layers"]) == ("b", ["mix"])


if IS_NEWEST:

    @pytest.mark.parametrize("seed", [2, 3, 4, 16])
    def test_a_cache_with_slack_may_keep_anything_in_it(layerwalk, tmp_path, seed):
        write_case(tmp_path / "m", *evicting_attention(np.random.default_rng(seed), capacity=6))
        assert layerwalk.json("compare", "m.onnx")["compared"] == 3


@pytest.mark.parametrize(
    ("draw", "change"),
    [
        (experts, {"k": 1}),
        (experts, {"normalize_routing_weights": 0}),
        (lambda rng: quantised_experts(rng, forms=[(8, 32)]), {"k": 3}),
    ],
)
def test_a_runtime_that_routes_otherwise_is_wrong(layerwalk, tmp_path, draw, change):
    operator, operands, attributes = draw(np.random.default_rng(1))
    attributes |= {"k": 2, "normalize_routing_weights": 1}
    model = save_experts(tmp_path / "m.onnx", operator, operands, attributes)
    other = save_experts(tmp_path / "other.onnx", operator, operands, attributes | change)
    layerwalk("trace", other, "-b", "onnxruntime", "-o", "other.db")
    layerwalk("dump", "other.db", "-o", "run.npz")
    layerwalk("import", "run.npz", "--model", model, "-o", "run.db")
    (culprit,) = layerwalk.json("audit", "run.db", status=1)["culprits"]
    assert culprit["layers"] == ["mix"]


@pytest.mark.parametrize(("fusion", "function"), [(2, "swiglu"), (1, "geglu"), (2, "geglu")])
def test_the_gates_that_only_gpus_run_follow_their_formulas(layerwalk, tmp_path, fusion, function):
    rng = np.random.default_rng(0)
    up, down = normal(rng, 4, 64, 64) / 8, normal(rng, 4, 64, 32) / 8
    attributes = {"activation_type": function, "swiglu_fusion": fusion}
    model = save_experts(tmp_path / "m.onnx", "MoE", [0, 0, up, None, down], attributes)
    layerwalk("trace", model, "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    run = np.load(tmp_path / "t.npz")
    best = run["scores"].argmax(1)
    wide = np.einsum("tof,tf->to", up[best], run["x"])
    gate, linear = np.split(wide, 2, 1) if fusion == 2 else (wide[:, ::2], wide[:, 1::2])
    slope = 1 if function == "swiglu" else (8 / np.pi) ** 0.5 * (1 + 0.044715 * gate**2)
    inner = gate / (1 + np.exp(-slope * gate)) * linear
    share = np.exp(run["scores"].max(1)) / np.exp(run["scores"]).sum(1)
    expected = share[:, None] * np.einsum("tof,tf->to", down[best], inner)
    np.testing.assert_allclose(run["y"], expected, atol=1e-6)


def test_a_cache_that_evicts_is_as_long_as_its_window(layerwalk, tmp_path):
    rng = np.random.default_rng(0)
    weights = {"words": normal(rng, 50, 64), "head": normal(rng, 32, 50), "one": np.int64(1)}
    nodes = [
        node("Gather", "words input_ids", "qkv"),
        node("Shape", "attention_mask", "shape"),
        node("Gather", "shape one", "length"),
        node("Cast", "length", "total", to=6),
        node("ReduceSum", "attention_mask axis", "count", keepdims=0),
        node("Sub", "count one", "end"),
        node("Cast", "end", "last", to=6),
        node(
            "GroupQueryAttention",
            "qkv - - past.key past.value last total",
            "y present.key present.value",
            domain=MICROSOFT,
            **{
                "num_heads": 2,
                "kv_num_heads": 1,
                "local_window_size": 4,
                "sliding_window_cache": 1,
            },
        ),
        node("MatMul", "y head", "logits"),
    ]
    inputs = [value(name, ["batch", name], np.int64) for name in ("input_ids", "attention_mask")]
    inputs += [value(f"past.{name}", ["batch", 1, "window", 16]) for name in ("key", "value")]
    outputs = ["logits", "present.key", "present.value"]
    model = graphs.save(
        tmp_path / "m.onnx", nodes, inputs, outputs, weights | {"axis": [1]}, domains=[MICROSOFT]
    )
    other = "onnxruntime" if IS_NEWEST else "reference"
    options = "--shape", "input_ids=1x2", "--steps", 5, "-b", "reference", "-b", other
    layerwalk("compare", model, *options, "-o", "t.db")
    layerwalk("dump", "t.db@1", "--sample", 4, "-o", "t.npz")
    last = np.load(tmp_path / "t.npz")
    assert (last["past.key"].shape, last["attention_mask"].shape) == ((1, 1, 4, 16), (1, 6))
