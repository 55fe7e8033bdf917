"""Arm NN files of other versions, damaged ones and the public one; and the armnn backend."""

import json

import exports
import numpy as np
import pytest
from armnn_models import NHWC, Model, info, require_armnn, write_common
from armnn_tables import Tables
from conftest import BUILD
from pictures import draw_whole
from traced import rows

BYTE = np.int8
X = np.random.default_rng(0).uniform(0.5, 2, [1, 4, 4, 2]).astype(np.float32)


def assert_expected(layerwalk, m, backend):
    path = m.save(layerwalk.folder / "model.armnn")
    np.savez(layerwalk.folder / "inputs.npz", **m.inputs)
    layerwalk("trace", path, "-b", backend, "--inputs", "inputs.npz", "-o", "run.db")
    layerwalk("dump", "run.db", "-o", "run.npz")
    arrays = np.load(layerwalk.folder / "run.npz")
    for name, expected in m.expected.items():
        assert (arrays[name].dtype, arrays[name].shape) == (expected.dtype, expected.shape), name
        np.testing.assert_allclose(np.float32(arrays[name]), expected, 1e-5, 1e-6, err_msg=name)


@pytest.mark.parametrize("backend", ["reference", "armnn"])
def test_retired_layers(layerwalk, backend):
    require_armnn()
    m = Tables()
    x, y = m.input("x", X), m.input("y", X.transpose(0, 2, 1, 3).copy())
    m.layer(47, [m.input("z", X - 1)], abs(X - 1))
    m.layer(23, [x], X**-0.5)
    m.layer(19, [x, y], m.inputs["y"] == X)
    m.layer(25, [x, y], m.inputs["y"] < X)
    m.layer(26, [x], X[:, ::2], {0: 4, 1: 2})
    origins = [{0: np.uint32([0, 0, 0, start])} for start in (0, 2)]
    joined = np.concatenate([X, m.inputs["y"]], 3)
    m.layer(31, [x, y], joined, {0: 3, 1: 2, 2: 4, 3: origins})
    assert_expected(layerwalk, m, backend)


def test_what_the_runtime_cannot_load_gives_what_numpy_does(layerwalk):
    m = Tables(features=(1, 1, 1))
    x = m.input("x", X)
    results = [abs(X), X**-0.5, X**0.5, np.exp(X), -X, None, np.log(X), np.sin(X)]
    for function in (0, 1, 2, 3, 4, 6, 7):
        m.layer(55, [x], results[function], {0: BYTE(function)})
    low, high = m.input("low", X < 1.5), m.input("high", X > 1)
    m.layer(55, [low], X >= 1.5, {0: BYTE(5)})
    m.layer(60, [low, high], (X < 1.5) & (X > 1), {0: BYTE(0)})
    m.layer(60, [low, high], X > 0, {0: BYTE(1)})
    for operation, reduce in enumerate([np.sum, np.max, np.mean, np.min]):
        m.layer(61, [x], reduce(X, (1, 3)), {1: np.uint32([1, 3]), 2: BYTE(operation)})
    m.layer(62, [x], np.int32(X))
    m.layer(63, [x], np.int32(X.shape))
    m.layer(59, [x], np.int32([4]))
    root = np.sqrt((X**2).mean((1, 2), keepdims=True))
    m.layer(13, [x], root, {0: BYTE(2), 5: 4, 6: 4, 7: 1, 8: 1})
    weights = np.float32(np.arange(64).reshape(32, 2) / 64)
    m.layer(8, [x, m.constant(weights)], X.reshape(1, 32) @ weights, {})
    codes, scales = np.int8([[[[3, -5, 7, 9]]]]), np.float32([0.1, 0.2, 0.3, 0.4])
    kernel = m.constant(codes, {4: scales, 5: 3})
    m.layer(7, [x, kernel], X.repeat(2, 3) * codes * scales, {4: 1, 5: 1, 9: BYTE(0)})
    assert_expected(layerwalk, m, "reference")
    require_armnn()
    assert "later Arm NN than 20.08" in layerwalk("compare", "model.armnn", status=2).stderr


def test_what_is_not_certain_is_opaque(layerwalk, tmp_path):
    m = Tables()
    x = m.input("x", X)
    m.layer(15, [x], X, {0: np.float32(1), 1: 2})
    m.layer(1, [x], X, {0: BYTE(12)})
    m.layer(99, [x], X, {0: 7})
    shown = layerwalk.json("show", m.save(tmp_path / "model.armnn"))
    assert [layer["kind"] for layer in shown["layers"]] == ["opaque"] * 3
    assert shown["layers"][2]["descriptor"]["attributes"] == {"option_0": "7"}
    assert shown["outputs"][2]["shape"] == list(X.shape)


def test_empty_and_repeated_names(layerwalk, tmp_path):
    m = Model()
    x = m.input([2, 3], name="")
    y = m.op("Floor", [m.op("Softmax", [m.op("Softmax", [x], 1, name="a")], 9, name="a")], name="")
    for tensor in (y, y, x):
        m.output(tensor, "out")
    path = m.save(tmp_path / "model.armnn")
    assert len({port["name"] for port in layerwalk.json("show", path)["outputs"]}) == 3
    assert layerwalk.json("compare", path, "--samples", 2)["compared"] == 5


def test_a_cut_file_says_so(layerwalk, tmp_path):
    whole = write_common(tmp_path).read_bytes()
    for size in (200, len(whole) // 2, len(whole) - 16):
        (tmp_path / "cut.armnn").write_bytes(whole[:size])
        assert "Arm NN file is truncated" in layerwalk("show", "cut.armnn", status=2).stderr


def test_public_model(layerwalk, shared):
    name = "armnn/ssd-mobilenet-v3-small.armnn"
    path = shared / "models" / name
    inventory = json.loads((shared / "models" / "inventory.json").read_text())
    shown = layerwalk.json("show", path)
    assert shown["source_ops"] == inventory[name]["by_type"]
    assert "opaque" not in {layer["kind"] for layer in shown["layers"]}
    draw_whole(layerwalk, path)
    layerwalk("snapshot", path, "-o", "model.xml")
    layerwalk("check", path, "model.xml")
    # Its values shrink from layer to layer, so the outputs alone would prove little.
    exports.check(layerwalk, path, also=[layer["outputs"][0] for layer in shown["layers"][:60]])
    require_armnn()
    assert layerwalk.json("compare", path)["compared"] == len(shown["layers"])


def test_the_backend_runs_tflite(layerwalk, shared):
    require_armnn()
    path = shared / "models" / "tflite" / "armnn-mock-uint8.tflite"
    assert layerwalk.json("compare", path, "-b", "armnn")["compared"] == 7


def test_more_tensors_than_one_copy_exposes(layerwalk, tmp_path):
    m = Model()
    x = m.input([3])
    for _ in range(600):
        x = m.op("Activation", [x], 2, -1, 0.25)
    path = m.save(tmp_path / "model.armnn")
    assert layerwalk.json("compare", path, "--samples", 2, "-o", "runs.db")["compared"] == 600
    assert rows(tmp_path / "runs.db", "SELECT fidelity FROM runs")[1]["fidelity"] == "exact"


def test_a_fault_of_the_runtime_is_named(layerwalk, tmp_path):
    """CpuRef normalises within a channel as if every tensor were NCHW."""
    m = Model()
    x = m.op("Activation", [m.input([1, 4, 5, 3])], 2, 2, 0)
    y = m.op("Normalization", [x], 1, 3, 0.3, 0.75, 1.5, NHWC, name="norm")
    m.op("Softmax", [y], 1, like=info(y.shape))
    report = layerwalk.json("compare", m.save(tmp_path / "model.armnn"), status=1)
    assert [(row["side"], row["layers"]) for row in report["culprits"]] == [("b", ["norm"])]
    assert "as if layout were nchw" in report["culprits"][0]["explanation"]["text"]


def test_the_runtime_loses_the_value_of_a_fill(layerwalk, tmp_path):
    m = Model()
    m.op("Fill", [m.input([2], "int32")], 1.5, like=info([2, 3]), name="fill")
    report = layerwalk.json("compare", m.save(tmp_path / "model.armnn"), "-o", "runs.db", status=1)
    assert [(row["side"], row["layers"]) for row in report["culprits"]] == [("b", ["fill"])]
    assert "as if value were 1," in report["culprits"][0]["explanation"]["text"]
    layerwalk("dump", "runs.db@reference", "-o", "run.npz")
    assert np.load(tmp_path / "run.npz")["fill_0"].tolist() == [[1.5] * 3] * 2


def test_the_backend_says_what_is_wrong(layerwalk, fixtures, tmp_path):
    path = write_common(tmp_path)
    assert "CpuRef" in layerwalk("compare", path, "-b", "armnn:device=Npu", status=2).stderr
    other = layerwalk("compare", fixtures / "tiny-cnn.onnx", "-b", "armnn", status=2)
    assert "runs Arm NN and TFLite models" in other.stderr
    without = {"LAYERWALK_RUNNER_PATH": str(BUILD / "tests")}
    assert (
        "apt install g++ libarmnn-dev" in layerwalk("compare", path, env=without, status=2).stderr
    )
