"""The reference against ONNX Runtime on public models: no false alarm, and nothing left out."""

import onnx
import pytest
from test_onnxruntime_models import MODELS

CONVOLUTIONAL = {
    "mnist-cntk": [],
    "ultraface-rfb-320": [],
    "yunet-120x160": [],
    "blazeface-front": [],
    "selfie-segmentation": [],
    "super-resolution": [],
    "ppocr-cls-v2": ["--shape", "x=1x3x48x192"],
}
FUSED_INTO_CONVOLUTIONS = {
    "BatchNormalization",
    "Add",
    "Mul",
    "Relu",
    "Clip",
    "Sigmoid",
    "HardSigmoid",
}


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_every_convolution_is_compared_and_agrees(layerwalk, shared, name):
    path = shared / f"models/onnx/{name}.onnx"
    report = layerwalk.json(
        "compare", path, "-b", "reference", "-b", "onnxruntime", *CONVOLUTIONAL[name]
    )
    assert (report["verdict"], report["culprits"]) == ("agree", [])
    assert report["runs"]["b"]["fidelity"] == "exact"
    assert "opt=all" in report["runs"]["b"]["options"]

    compared = {item["tensor"] for item in report["comparisons"] if item["error"]}
    assert report["compared"] == len(compared)
    nodes = onnx.load(path).graph.node
    for convolution in (node for node in nodes if node.op_type.startswith("Conv")):
        tensor = convolution.output[0]
        while tensor not in compared:
            [user] = [node for node in nodes if tensor in node.input]
            assert user.op_type in FUSED_INTO_CONVOLUTIONS
            tensor = user.output[0]


@pytest.mark.parametrize("name", [name for name in MODELS if name != "xgboost-classifier"])
def test_no_false_alarm_on_five_generated_samples(layerwalk, shared, name):
    path = shared / f"models/onnx/{name}.onnx"
    report = layerwalk.json("compare", path, "--seed", 1, "--samples", 5)
    assert (report["verdict"], report["samples"]) == ("agree", 5)


def test_a_real_bug_is_pointed_at(layerwalk, shared):
    case = shared / "cases/pad_maxpool_19"
    command = ["compare", case / "model.onnx", "-b", "reference", "-b", "onnxruntime"]
    command += ["--input", f"x={case / 'input_x.npy'}"]
    text = layerwalk(*command, status=1).stdout
    assert 'Wrong values in b (onnxruntime) at "maxpool_y" (MaxPool)' in text
    assert "pool type=max size=[2, 2]" in text
    assert "at [0, 0, 1, 1]: -4, and should be 0" in text
    assert len(text.splitlines()) <= 24
    report = layerwalk.json(*command, status=1)
    [culprit] = report["culprits"]
    assert (culprit["side"], culprit["tensors"]) == ("b", ["y"])
    assert culprit["layers"] == ["pad_p", "maxpool_y"]
    assert (report["compared"], report["unmatched"]) == (1, {"a": ["p"], "b": []})


def test_the_first_backend_is_side_a(layerwalk, fixtures):
    model = fixtures / "padded-pool.onnx"
    report = layerwalk.json("compare", model, "-b", "onnxruntime", "-b", "reference", status=1)
    assert [(item["side"], item["layers"]) for item in report["culprits"]] == [
        ("a", ["pad", "pool"])
    ]
    assert layerwalk.json("compare", model, "-b", "onnxruntime:opt=none")["verdict"] == "agree"


def test_kept_runs_give_the_same_verdict(layerwalk, fixtures):
    direct = layerwalk.json("compare", fixtures / "padded-pool.onnx", "-o", "t.db", status=1)
    later = layerwalk.json("diff", "t.db@reference", "t.db@onnxruntime", status=1)
    assert later["comparisons"] == direct["comparisons"]
    assert later["culprits"][0]["error"] == direct["culprits"][0]["error"]


def test_half_precision_alone_is_no_fault(layerwalk, fixtures):
    report = layerwalk.json("compare", fixtures / "tiny-cnn.onnx", "-b", "reference:precision=fp16")
    assert report["compared"] == 10
    assert all(1e-5 < item["error"]["relative_l2"] < 1e-2 for item in report["comparisons"])


def test_runs_on_different_inputs_are_refused(layerwalk, fixtures):
    for seed in (1, 2):
        layerwalk("trace", fixtures / "tiny-cnn.onnx", "-o", f"{seed}.db", "--seed", seed)
    result = layerwalk("diff", "1.db", "2.db", status=2)
    assert "different inputs" in result.stderr and result.stdout == ""
