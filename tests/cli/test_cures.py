"""The options that a runner offers are tried, once its fault has been seen to repeat."""

import graphs
import numpy as np
import pytest
from graphs import node, value
from scripted import PRELUDE, install
from tflite_models import Model, options

RUNNER = """
import random
options = request["options"]
hello()
send("passes", names=["A", "B"], setting="skip", separator=" ")
send("cure", option="codes=wide", setting="widen the codes", quantised=True)
send("cure", option="threads=1", setting="use one thread")
send("cure", option="kernels=plain", setting="use the plain kernels")
send("prepared", version="1", options=dict(), method="none")
chance = random.Random(request["samples"])
for sample in range(request["samples"]):
    send("fetch", sample=sample)
    incoming.read(json.loads(incoming.readline())["bytes"])
    send("begin_sample", sample=sample)
    is_wrong = {wrong}
    for type in ("value", "output"):
        value(type=type, payload=b"AAAAAAAA" if is_wrong else bytes(8))
    send("end_sample", fidelity="unknown")
send("end")
"""


@pytest.fixture
def culprit_of(layerwalk, tmp_path):
    nodes = [node("Neg", "x", "minus"), node("Relu", "minus", "y")]
    model = graphs.save(tmp_path / "m.onnx", nodes, [value("x", [2])], ["y"])
    environment = {"LAYERWALK_RUNNER_PATH": str(tmp_path / "runners")}

    def compare(wrong):
        install(tmp_path, PRELUDE + RUNNER.format(wrong=wrong))
        arguments = [model, "-b", "fake", "--value=x=1,2"]
        (culprit,) = layerwalk.json("compare", *arguments, status=1, env=environment)["culprits"]
        return culprit

    return compare


def test_cures_come_narrowest_first(culprit_of):
    """The cure for codes would work, but the model has none."""
    culprit = culprit_of(
        "not {'codes', 'kernels', 'opt'} & set(options) and 'B' not in options.get('disable', '')"
    )
    assert [(cure["setting"], cure["in_own_code"]) for cure in culprit["cures"]] == [
        ("fake:kernels=plain", "use the plain kernels"),
        ("fake:disable=B", 'set skip to "B"'),
    ]
    assert all((cure["error_before"], cure["error_after"]) == (1, 0) for cure in culprit["cures"])
    assert culprit["workaround"] == "-b fake:kernels=plain; in your own code, use the plain kernels"


FIRST_RUN = "not os.path.exists('ran') and not open('ran', 'w').close()"


def test_a_race_blames_no_pass(culprit_of):
    culprit = culprit_of(
        f"{FIRST_RUN} or ('threads' not in options and sample > 0 and chance.random() < 0.04)"
    )
    assert culprit["passes"] == []
    assert "not repeatable" in culprit["detail"] and "optimisation" not in culprit["detail"]
    assert [cure["setting"] for cure in culprit["cures"]] == ["fake:threads=1"]


@pytest.mark.parametrize("later", ["False", "sample > 0 and chance.random() < 0.04"])
def test_no_cure_is_named_for_a_rare_fault_that_it_was_not_seen_to_end(culprit_of, later):
    culprit = culprit_of(f"{FIRST_RUN} or ({later})")
    assert (culprit["passes"], culprit["cures"]) == ([], [])
    assert "not repeatable" in culprit["detail"]


def test_a_runtime_that_fails_names_the_layer_and_the_cure(layerwalk, tmp_path):
    """XNNPACK takes a dense layer of rank 7, and then cannot prepare it."""
    m = Model()
    x = m.op("ABS", [m.input([1, 1, 1, 1, 1, 2, 5])])
    keeps = options("FullyConnected", keepNumDims=True)
    m.op(
        "FULLY_CONNECTED",
        [x, np.ones((3, 5), "f4"), None],
        keeps,
        name="dense",
        shape=[1, 1, 1, 1, 1, 2, 3],
    )
    message = layerwalk("compare", m.save(tmp_path / "m.tflite"), status=2).stderr
    assert 'FULLY_CONNECTED layer "dense"' in message
    assert "It loads and runs with -b litert:kernels=builtin" in message


def test_saturation_on_a_real_runtime_is_one_finding(layerwalk, tmp_path):
    """oneDNN is held to AVX2, so that it saturates on a processor with VNNI too."""
    random = np.random.default_rng(0)
    weights = {"step": np.float32(0.01), "zero": np.uint8(100), "unit": np.float32(0.002)}
    nodes = []
    for index, shape in enumerate([(8, 3, 3, 3), (16, 8, 3, 3), (16, 16, 1, 1)]):
        weights[f"w{index}"] = random.integers(-127, 128, shape, np.int8)
        nodes += [
            node("QuantizeLinear", f"t{index} step zero", f"q{index}"),
            node("DequantizeLinear", f"q{index} step zero", f"d{index}"),
            node("DequantizeLinear", f"w{index} unit", f"k{index}"),
            node("Conv", f"d{index} k{index}", f"t{index + 1}"),
        ]
    graphs.save(tmp_path / "m.onnx", nodes, [value("t0", [1, 3, 12, 12])], ["t3"], weights)
    np.save(tmp_path / "x.npy", random.uniform(0, 1.5, (1, 3, 12, 12)).astype("f4"))
    arguments = ["m.onnx", "--input", "x.npy", "-b", "openvino:precision=f32"]
    report = layerwalk.json("compare", *arguments, status=None, env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    # Without AVX2, oneDNN has other kernels.
    with open("/proc/cpuinfo") as processor:
        assert report["culprits"] or " avx2" not in processor.read()
    for culprit in report["culprits"]:
        assert (culprit["explanation"]["kind"], culprit["places"]) == ("saturated_pairs", 3)
        (cure,) = culprit["cures"]
        assert not cure["tried"] and "reduce_range" in cure["setting"]
