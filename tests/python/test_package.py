"""Loading, asserting, recording, reading and diffing from Python."""

import re
import subprocess
import sys

import layerwalk
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT

IMAGE = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")


def test_a_network_is_visited_in_order(model):
    network = layerwalk.load(model, shapes={"image": (2, 3, 32, 32)})
    source = onnx.load(model).graph
    assert [layer.source_op for layer in network] == [node.op_type for node in source.node]
    assert network.outputs == [layerwalk.Port("scores", "float32", [2, 10])]
    assert network["stem"].descriptor["strides"] == [2, 2]
    for weight in source.initializer:
        np.testing.assert_array_equal(
            network.weight(weight.name), onnx.numpy_helper.to_array(weight)
        )


def test_descriptors_are_asserted(model):
    network = layerwalk.load(model)
    network.assert_layer("pool", "pool", type="max", size=(3, 3), count_pads=False, p=2)
    with pytest.raises(AssertionError) as failure:
        network.assert_layer("stem", "conv", strides=[1, 1], groups=0, layout="nchw")
    assert str(failure.value).splitlines() == [
        "stem (conv): strides is [2, 2], expected [1, 1]",
        "stem (conv): groups is 1, expected 0",
    ]
    with pytest.raises(AssertionError, match="ghost"):
        network.assert_layer("ghost", "conv")


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [("convo", {}, "convo"), ("conv", {"stride": 2}, "stride"), ("conv", {"layout": "hw"}, "hw")],
)
def test_an_assertion_that_makes_no_sense_is_an_error(model, kind, fields, message):
    with pytest.raises(layerwalk.Error, match=message):
        layerwalk.load(model).assert_layer("stem", kind, **fields)


def test_errors_name_their_cause(model):
    with pytest.raises(layerwalk.Error, match="absent.onnx: No such file"):
        layerwalk.load("absent.onnx")
    with pytest.raises(layerwalk.Error, match="image"):
        layerwalk.trace(model, "t.db", {"image": IMAGE[0, 0]})
    with pytest.raises(TypeError):
        layerwalk.load(model).assert_layer("stem", "conv", strides=2)


def test_a_trace_is_read_as_arrays_from_the_runner_that_is_installed(model):
    address = layerwalk.trace(
        model, "t.db", [{"image": IMAGE}, {"image": -IMAGE}], backend="onnxruntime"
    )
    run = layerwalk.read(address, sample=1)
    assert (address, run.samples, list(run.inputs)) == ("t.db@onnxruntime", [0, 1], ["image"])
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"image": -IMAGE})
    np.testing.assert_array_equal(run["scores"], expected)


def test_recorded_arrays_are_diffed(model):
    good = layerwalk.trace(model, "t.db@good", {"image": IMAGE})
    arrays = dict(layerwalk.read(good))
    assert layerwalk.diff(good, layerwalk.record(model, "t.db@same", arrays)).agree
    arrays["scores"][0, 3] += 0.01
    bad = layerwalk.record(model, "t.db@bad", arrays)
    result = layerwalk.diff(good, bad)
    assert [(item.side, item.tensors) for item in result.culprits] == [("b", ["scores"])]
    assert str(result).startswith("differ: 1 culprit") and not layerwalk.audit(bad).agree
    assert layerwalk.diff(good, bad, atol=0.1).agree
    with pytest.raises(TypeError, match="agree"):
        bool(result)


def test_the_manuals_example(tmp_path, model):
    (tmp_path / "model.onnx").symlink_to(model)
    page = (ROOT / "docs" / "python.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], {})


def test_the_command_comes_with_the_package_and_uses_its_interpreter(model, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin")
    command = [sys.executable, "-m", "layerwalk", "compare", model]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "pool" in result.stdout, result.stderr
