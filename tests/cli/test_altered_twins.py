"""Changes made before quantising that are smaller than the noise of the codes, or that lie inside
what the quantiser fuses or takes apart. ONNX Runtime quantises each model."""

import numpy as np
import pytest
from graphs import node, save, value
from test_quantisation_loss import ON_REFERENCE, dynamic, normal, static


def differing(layerwalk, a, b):
    (culprit,) = layerwalk.json("compare", a, b, *ON_REFERENCE, status=1)["culprits"]
    assert culprit["cause"] == "models_differ"
    return culprit


def lstm(path, weights):
    nodes = [node("LSTM", "x w r", "y", hidden_size=16, direction="bidirectional", name="cell")]
    return save(path, nodes, [value("x", [6, 1, 8])], [value("y", [6, 2, 1, 16])], weights)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("name", ["w", "r"])
def test_a_small_gain_in_a_quantised_lstm(layerwalk, tmp_path, name, per_channel):
    weights = {"w": normal(1, 2, 64, 8, size=0.3), "r": normal(2, 2, 64, 16, size=0.3)}
    source = lstm(tmp_path / "float.onnx", weights)
    layerwalk("compare", source, dynamic(source, per_channel=per_channel), *ON_REFERENCE)
    altered = lstm(tmp_path / "altered.onnx", weights | {name: weights[name] * np.float32(1.1)})
    culprit = differing(layerwalk, source, dynamic(altered, per_channel=per_channel))
    assert "cell" in culprit["layers"]
    assert f'"{name}"' in culprit["detail"]


def block(path, offset=3, bias=0, truncates=False):
    """A convolution, and a hard swish as older exporters spell it."""
    casts = [node("Cast", "c", "whole", to=6, name="cut"), node("Cast", "whole", "u", to=1)]
    nodes = [
        node("Conv", "x w b", "c", name="conv"),
        *(casts if truncates else []),
        node("Add", ["u" if truncates else "c", "offset"], "shifted", name="shift"),
        node("Clip", "shifted zero six", "ramp"),
        node("Mul", "c ramp", "gated"),
        node("Div", "gated six", "y"),
    ]
    weights = {"w": normal(1, 8, 4, 3, 3, size=0.3), "b": normal(2, 8, size=4)}
    weights["b"][0] += bias
    weights |= {name: np.float32(x) for name, x in {"offset": offset, "zero": 0, "six": 6}.items()}
    return save(path, nodes, [value("x", [1, 4, 8, 8])], [value("y", [1, 8, 6, 6])], weights)


@pytest.mark.parametrize(
    "change, layer",
    [({"offset": 2.5}, "shift"), ({"bias": 0.2}, "conv"), ({"truncates": True}, "cut")],
)
def test_a_change_around_a_hard_swish(layerwalk, tmp_path, change, layer):
    samples = [{"x": normal(seed, 1, 4, 8, 8)} for seed in range(8)]
    source = block(tmp_path / "float.onnx")
    layerwalk("compare", source, static(source, samples), *ON_REFERENCE)
    twin = static(block(tmp_path / "altered.onnx", **change), samples)
    assert layer in differing(layerwalk, source, twin)["layers"]


@pytest.mark.parametrize("shape", [(4, 1, 1), (1, 4, 4, 4)])
def test_a_constant_that_the_runtime_transposes_is_no_fault(layerwalk, tmp_path, shape):
    """ONNX Runtime puts the channels last, and rewrites the codes under their old name."""
    nodes = [
        node("Conv", "x w", "c"),
        node("Add", "c shift", "sum"),
        node("Relu", "sum", "rectified"),
        node("Conv", "rectified w", "y"),
    ]
    weights = {"w": normal(1, 4, 4, 1, 1), "shift": normal(2, *shape)}
    ports = [value("x", [1, 4, 4, 4])], [value("y", [1, 4, 4, 4])]
    source = save(tmp_path / "float.onnx", nodes, *ports, weights)
    layerwalk("compare", static(source, [{"x": normal(3, 1, 4, 4, 4)}], reduce_range=True))
