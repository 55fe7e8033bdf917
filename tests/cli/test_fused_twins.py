"""A transformer with a mask, against the same with its blocks fused as ONNX Runtime does."""

import mnn_models
import numpy as np
import onnxruntime
import pytest
from graphs import node, save, value

ON_REFERENCE = ("-b", "reference", "-b", "reference")
LENGTH, WIDTH, BLOCKS = 12, 16, 3
PORTS = [value("x", [1, LENGTH, WIDTH]), value("mask", [1, LENGTH], "i4")]
CONTRIB = {"domain": "com.microsoft"}


def weights():
    random = np.random.default_rng(0)
    shapes = dict.fromkeys("qkvo", (WIDTH, WIDTH)) | dict.fromkeys(("gain", "bias"), WIDTH)
    return {
        f"{name}{i}": random.normal(name == "gain", 0.25, shape).astype("f4")
        for i in range(BLOCKS)
        for name, shape in shapes.items()
    }


def block_apart(i, x, p):
    nodes = []
    for name, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3])):
        nodes += [
            node("MatMul", f"{x} {name}{i}", f"{p}{name}", name=f"{name}{i}"),
            node("Reshape", f"{p}{name} split", f"{p}{name}s"),
            node("Transpose", f"{p}{name}s", f"{p}{name}t", perm=order),
        ]
    return [
        *nodes,
        node("MatMul", f"{p}qt {p}kt", f"{p}scores"),
        node("Div", f"{p}scores root", f"{p}scaled"),
        node("Add", f"{p}scaled penalty", f"{p}masked"),
        node("Softmax", f"{p}masked", f"{p}shares"),
        node("MatMul", f"{p}shares {p}vt", f"{p}heads"),
        node("Transpose", f"{p}heads", f"{p}rows", perm=[0, 2, 1, 3]),
        node("Reshape", f"{p}rows joined", f"{p}context"),
        node("MatMul", f"{p}context o{i}", f"{p}out", name=f"o{i}"),
        node("Add", f"{p}out bias{i}", f"{p}biased"),
        node("Add", f"{p}biased {x}", f"{p}sum"),
        node("LayerNormalization", f"{p}sum gain{i}", f"{p}y", epsilon=1e-5),
    ]


def block_fused(i, x, p):
    return [
        node("Attention", f"{x} qkv{i} zeros mask", f"{p}context", num_heads=2, **CONTRIB),
        node("MatMul", f"{p}context o{i}", f"{p}out"),
        node(
            "SkipLayerNormalization",
            f"{p}out {x} gain{i} - bias{i}",
            f"{p}y",
            epsilon=1e-5,
            **CONTRIB,
        ),
    ]


def write(path, block, numbers, prefix="", mask_names=("wide", "late")):
    """The mask is used again at the end, as by a mean over the tokens."""
    wide, late = mask_names
    nodes = []
    if block is block_apart:
        nodes = [
            node("Unsqueeze", "mask middle", wide),
            node("Cast", wide, "on", to=1),
            node("Sub", "one on", "off"),
            node("Mul", "off lowest", "penalty"),
        ]
    x = "x"
    for i in range(BLOCKS):
        nodes += block(i, x, f"{prefix}{i}/")
        x = f"{prefix}{i}/y"
    nodes += [
        node("Unsqueeze", "mask last", late),
        node("Cast", late, "counts", to=1),
        node("Mul", f"{x} counts", "y"),
    ]
    known = numbers | {
        **{f"qkv{i}": np.hstack([numbers[f"{name}{i}"] for name in "qkv"]) for i in range(BLOCKS)},
        "zeros": np.zeros(3 * WIDTH, "f4"),
        "split": np.array([1, LENGTH, 2, WIDTH // 2]),
        "joined": np.array([1, LENGTH, WIDTH]),
        "middle": np.array([1, 2]),
        "last": np.array([2]),
        "root": np.float32(np.sqrt(WIDTH / 2)),
        "one": np.float32(1),
        "lowest": np.float32(-1e4),
    }
    used = {name: known[name] for layer in nodes for name in layer.input if name in known}
    return save(path, nodes, PORTS, ["y"], used, domains=["com.microsoft"])


def test_the_fused_blocks_are_the_same_function(layerwalk, tmp_path):
    files = [
        write(tmp_path / f"{b.__name__}.onnx", b, weights()) for b in (block_apart, block_fused)
    ]
    x = np.random.default_rng(1).normal(size=(1, LENGTH, WIDTH)).astype("f4")
    inputs = {"x": x, "mask": (np.arange(LENGTH)[None] < 9).astype("i4")}
    results = [onnxruntime.InferenceSession(file).run(None, inputs)[0] for file in files]
    np.testing.assert_allclose(*results, atol=1e-4)
    np.savez(tmp_path / "inputs.npz", **inputs)
    for order in (files, files[::-1]):
        layerwalk("compare", *order, *ON_REFERENCE, "--inputs", "inputs.npz")


@pytest.mark.parametrize("prefix", ["", "other"])
@pytest.mark.parametrize("weight", ["q0", "v1", "o0"])
def test_a_weight_is_named_alone_and_pairing_goes_on(layerwalk, tmp_path, weight, prefix):
    numbers = weights()
    numbers[weight][3] *= -1
    apart = write(tmp_path / "apart.onnx", block_apart, numbers)
    fused = write(tmp_path / "fused.onnx", block_fused, weights(), prefix)
    for order in ((apart, fused), (fused, apart)):
        (culprit,) = layerwalk.json("compare", *order, *ON_REFERENCE, status=1)["culprits"]
        assert weight in culprit["layers"] and len(culprit["layers"]) == 2
        assert f'Weight "{weight}"' in culprit["detail"] or f'"{weight}" of' in culprit["detail"]


def test_copies_of_a_mask_that_swap_names_do_not_stop_the_pairing(layerwalk, tmp_path):
    first = write(tmp_path / "first.onnx", block_apart, weights())
    second = write(tmp_path / "second.onnx", block_apart, weights(), "other", ("late", "wide"))
    report = layerwalk.json("compare", first, second, *ON_REFERENCE)
    assert report["unmatched"] == {"a": [], "b": []}


def test_states_that_nothing_uses_are_left_unpaired(layerwalk, tmp_path):
    """MNN makes loops of a bidirectional LSTM, and keeps no such results."""
    random = np.random.default_rng(0)
    nodes = [
        node("LSTM", "x w r", "all last cell", hidden_size=16, direction="bidirectional"),
        node("Transpose", "all", "t", perm=[0, 2, 1, 3]),
        node("Reshape", "t shape", "flat"),
        node("MatMul", "flat out", "y"),
    ]
    shapes = {"w": (2, 64, 8), "r": (2, 64, 16), "out": (32, 4)}
    weights = {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    weights["shape"] = np.array([10, 1, 32])
    source = save(tmp_path / "m.onnx", nodes, [value("x", [10, 1, 8])], ["y"], weights, opset=14)
    converted = mnn_models.convert("ONNX", source, tmp_path / "m.mnn")
    assert layerwalk.json("compare", source, converted)["compared"] >= 2
