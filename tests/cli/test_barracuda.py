"""The Barracuda reader. Its runtime needs Unity, so expected values come from numpy."""

import json

import exports
import numpy as np
import pytest
from barracuda_models import ACTIVATION, CONV, LOAD, MAX_POOL, SAME, SLICE, Model, write_common
from numpy.lib.stride_tricks import sliding_window_view
from pictures import draw_whole


def run(layerwalk, path, inputs):
    np.savez(layerwalk.folder / "inputs.npz", **inputs)
    layerwalk("trace", path, "--inputs", "inputs.npz", "-o", "run.db")
    layerwalk("dump", "run.db", "-o", "run.npz")
    return np.load(layerwalk.folder / "run.npz")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elementwise(m):
    x = m.input("x", m.floats(2, 3, 4, 5) * 4)
    y = m.input("y", m.random.uniform(0.1, 0.9, [2, 1, 1, 5]))
    z = m.input("z", y + 1)
    elu = np.where(x > 0, x, 0.3 * np.expm1(x))
    functions = {0: x, 1: x.clip(0), 3: np.tanh(x), 4: sigmoid(x), 5: elu, 6: x.clip(0, 6)}
    functions |= {7: np.maximum(x, 0.3 * x), 8: 2 * elu, 9: x * sigmoid(x), 11: np.logaddexp(x, 0)}
    functions |= {12: x / (1 + abs(x)), 100: abs(x), 101: -x, 102: np.ceil(x), 104: np.floor(x)}
    for code, expected in functions.items():
        m.layer(ACTIVATION, ["x"], expected, activation=code, alpha=0.3, beta=2)
    shares = np.exp(y) / np.exp(y).sum(-1, keepdims=True)
    functions = {2: shares, 10: np.log(shares), 111: y**0.5, 113: np.exp(y), 114: np.log(y)}
    names = [
        "arccos",
        "arccosh",
        "arcsin",
        "arcsinh",
        "arctan",
        "arctanh",
        "cos",
        "cosh",
        "sin",
        "sinh",
        "tan",
    ]
    functions |= {200 + i: getattr(np, name)(y) for i, name in enumerate(names) if i != 1}
    for code, expected in functions.items():
        m.layer(ACTIVATION, ["y"], expected, activation=code)
    m.layer(ACTIVATION, ["z"], np.arccosh(z), activation=201)
    m.layer(0, ["x"], x)
    c = m.floats(1, 1, 4, 1)
    m.layer(LOAD, [], name="first", weights=[("c", c)])
    results = {100: x + y, 101: x - y, 102: x * y, 103: x / y}
    for code, expected in (results | {110: np.minimum(x, y), 111: np.maximum(x, y)}).items():
        m.layer(code, ["x", "y"], expected)
    m.layer(104, ["z", "c"], z**c)
    m.layer(100, ["x", "first", "y"], x + c + y)
    for code, reduce in enumerate([np.max, np.mean, np.min, np.prod, np.sum], 124):
        for axis in (-1, 1):
            m.layer(code, ["x", "c"], reduce(x, axis, keepdims=True), axis=axis)


def movement(m):
    x = m.input("x", m.floats(2, 3, 4, 5))
    m.input("like", np.zeros([2, 6, 10, 1]))
    m.layer(200, ["x"], x.reshape(2, 1, 1, 60))
    m.layer(201, ["x"], x.reshape(4, 1, 6, 5), pool=[-1, 1, 6, 5])
    m.layer(201, ["x", "like"], x.reshape(2, 6, 10, 1))
    for axis in (-1, 1):
        m.layer(210, ["x", "x"], np.concatenate([x, x], axis), axis=axis)
    ranges = {"pad": [0, 1, 0, 2], "pool": [0, 0, -1, 2], "stride": [1, 1, 2, 0]}
    m.layer(SLICE, ["x"], x[:, 1:, :-1:2, 2:3], **ranges)
    m.layer(SLICE, ["x"], x[..., -1:], pad=[0, 0, 0, -1], pool=[0, 0, 0, -1], stride=[1, 1, 1, 0])
    indices = m.input("indices", [[[[2, 0]]], [[[-1, 1]]]])
    marks = np.where(indices.reshape(2, 1, 2, 1) == np.arange(3), 5, -2)
    m.layer(67, ["indices"], marks, pool=[3], alpha=5, beta=-2)
    padded = np.pad(x, [(0, 0), (2, 4), (1, 3), (0, 0)], constant_values=7)
    m.layer(29, ["x"], padded, pad=[1, 2, 3, 4], beta=7)
    m.layer(23, ["x"], x.repeat(3, 1).repeat(2, 2), pool=[2, 3])


def windows(x, size, strides, pads, value=0.0):
    """[batch, rows, columns, channels, height, width]"""
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=value)
    return sliding_window_view(padded, size, (1, 2))[:, :: strides[0], :: strides[1]]


def weighted(m):
    x = m.input("x", m.floats(2, 6, 7, 3))
    kernel, bias, three = m.floats(3, 2, 3, 4), m.floats(4), m.floats(3)
    pair = [("kernel", kernel), ("bias", bias)]
    for pad, pads in ((SAME, [(0, 1), (0, 1)]), ([1, 2, 0, 1], [(2, 1), (1, 0)])):
        cells = windows(x, (3, 2), (2, 1), pads)
        expected = np.einsum("nyxihw,hwio->nyxo", cells, kernel) + bias
        m.layer(CONV, ["x"], expected, weights=pair, pad=pad, stride=[1, 2])
        thin = m.floats(3, 2, 1, 3)
        expected = np.einsum("nyxchw,hwc->nyxc", cells, thin[:, :, 0]) + three
        m.layer(21, ["x"], expected, weights=[("", thin), ("x", three)], pad=pad, stride=[1, 2])
        cells = windows(x, (3, 2), (2, 1), pads, np.nan)
        for code, reduce in ((MAX_POOL, np.nanmax), (26, np.nanmean)):
            m.layer(code, ["x"], reduce(cells, (4, 5)), pad=pad, stride=[1, 2], pool=[2, 3])
    spread = np.zeros([2, 13, 14, 4]) + bias
    for h, w in np.ndindex(3, 2):
        spread[:, h : h + 11 : 2, w : w + 13 : 2] += x @ kernel[h, w]
    m.layer(22, ["x"], spread, weights=pair, stride=[2, 2])
    m.layer(22, ["x"], spread[:, :12], weights=pair, stride=[2, 2], pad=SAME)
    m.layer(27, ["x"], x.max((1, 2), keepdims=True))
    mean = x.mean((1, 2), keepdims=True)
    pooled = m.layer(28, ["x"], mean)
    for source, rows in ((pooled, mean), ("x", x.reshape(2, 1, 1, -1))):
        matrix = m.floats(rows.shape[3], 1, 1, 4)
        weights = [("matrix", matrix), ("bias", bias)]
        m.layer(1, [source], rows @ matrix[:, 0, 0] + bias, weights=weights)
    scale = m.floats(3)
    pair = [("scale", scale), ("shift", three)]
    m.layer(51, ["x"], x * scale + three, weights=pair)
    normal = (x - mean) / np.sqrt(x.var((1, 2), keepdims=True) + 0.25)
    m.layer(52, ["x"], normal * scale + three, weights=pair, beta=0.25)


@pytest.mark.parametrize("build", [elementwise, movement, weighted])
def test_layers_give_what_numpy_does(layerwalk, tmp_path, build):
    m = Model()
    build(m)
    path = m.save(tmp_path / "model.nn")
    arrays = run(layerwalk, path, m.inputs)
    for name, expected in m.expected.items():
        assert arrays[name].shape == expected.shape, name
        np.testing.assert_allclose(arrays[name], expected, 1e-5, 1e-5, err_msg=name)
    exports.check(layerwalk, path, "--inputs", "inputs.npz")


def test_random_draws(layerwalk, tmp_path):
    m = Model()
    m.input("x", np.zeros([1, 40, 50, 2]))
    m.input("logits", [[[[-50, -50, 50]]], [[[50, -50, -50]]]])
    m.outputs = [
        m.layer(64, ["x"], name="normal", alpha=2, beta=5),
        m.layer(65, [], name="uniform", pool=[1, 1, 1, 4000], alpha=2, beta=5),
        m.layer(66, ["logits"], name="classes", pool=[2]),
    ]
    arrays = run(layerwalk, m.save(tmp_path / "model.nn"), m.inputs)
    assert arrays["normal"].shape == (1, 40, 50, 2)
    assert [arrays["normal"].mean(), arrays["normal"].std()] == pytest.approx([5, 2], abs=0.15)
    assert [arrays["uniform"].min(), arrays["uniform"].max()] == pytest.approx([5, 7], abs=0.02)
    assert arrays["classes"].tolist() == [[[[2, 2]]], [[[0, 0]]]]


def test_a_memory_is_an_input_and_an_output(layerwalk, tmp_path):
    m = Model()
    x = m.input("x", m.floats(1, 1, 1, 3))
    m.memories.append(([1, 1, 1, 3], "old", "new"))
    m.layer(100, ["x", "old"], name="new")
    m.outputs = [m.layer(ACTIVATION, ["new"], name="y", activation=3)]
    path = m.save(tmp_path / "model.nn")
    assert [port["name"] for port in layerwalk.json("show", path)["outputs"]] == ["y", "new"]
    np.testing.assert_allclose(run(layerwalk, path, {"x": x, "old": 2 * x})["new"], 3 * x, 1e-6)


def test_what_is_not_certain_is_opaque(layerwalk, tmp_path):
    m = Model()
    m.input("x", np.zeros([1, 2, 2, 3]))
    m.outputs = [
        m.layer(ACTIVATION, ["x"], activation=2),
        m.layer(ACTIVATION, ["x"], activation=8),
        m.layer(28, ["x"], activation=1),
        m.layer(202, ["x"], pool=[0, 3, 1, 2], weights=[("w", m.floats(2))]),
    ]
    layers = layerwalk.json("show", m.save(tmp_path / "model.nn"))["layers"]
    assert [layer["kind"] for layer in layers] == ["opaque"] * 4
    assert layers[3]["inputs"] == ["x", "w"]
    assert layers[3]["descriptor"]["attributes"]["pool"] == "0, 3, 1, 2"


def test_cut_files_and_other_versions_are_named(layerwalk, tmp_path):
    whole = write_common(tmp_path).read_bytes()
    for size in (8, 30, 100, 250, len(whole) - 1):
        (tmp_path / "cut.nn").write_bytes(whole[:size])
        assert "cut short" in layerwalk("show", "cut.nn", status=2).stderr
    later = Model().save(tmp_path / "later.nn", version=20)
    assert "Barracuda file of version 20" in layerwalk("show", later, status=2).stderr


@pytest.mark.parametrize(
    "name", ["3dball", "gridworld", "hallway-lstm", "pushblock", "two-cameras-continuous"]
)
def test_public_model(layerwalk, shared, name):
    path = shared / "models" / "barracuda" / f"{name}.nn"
    inventory = json.loads((shared / "models" / "inventory.json").read_text())
    shown = layerwalk.json("show", path)
    assert sum(shown["source_ops"].values()) == inventory[f"barracuda/{name}.nn"]["operators"]
    assert "opaque" not in {layer["kind"] for layer in shown["layers"]}
    draw_whole(layerwalk, path)
    layerwalk("snapshot", path, "-o", "model.xml")
    layerwalk("check", path, "model.xml")
    means = [layer["name"] for layer in shown["layers"] if layer["name"].endswith("/mu/BiasAdd")]
    exports.check(layerwalk, path, also=means)
    arrays = np.load(layerwalk.folder / "source.npz")
    assert all(np.isfinite(arrays[port["name"]]).all() for port in shown["outputs"])
    if "action_masks" in arrays:
        assert np.exp(arrays["action"]).sum() == pytest.approx(1, abs=1e-4)
