"""The ONNX Runtime backend on public models, and on the cases where that runtime is wrong."""

import numpy as np
import onnx
import pytest
from traced import Traced

SILERO = "--shape input=1x576 --shape state=2x1x128 --value sr=16000"
MODELS = {
    "bidi-lstm-bytes": "--shape input=8x8",
    "blazeface-front": "",
    "dtln-1": "",
    "gru-bidirectional": "",
    "loop-scan-outputs": "--value M=3 --value cond=1",
    "magika-v3-3": "",
    "mlagents-maze-explorer": "",
    "mnist-cntk": "",
    "open-closed-eye": "",
    "ppocr-cls-v2": "--shape x=1x3x48x192",
    "ppocr-det-v3": "--shape x=1x3x64x64",
    "ppocr-rec-en-crnn": "--shape x=1x3x32x100",
    "qlstm-scan-int8": "",
    "qtdnn-int8": "--shape input=20x10",
    "selfie-segmentation": "",
    "silero-vad": SILERO,
    "silero-vad-op18-ifless": SILERO,
    "squeezenet-fp16": "",
    "super-resolution": "",
    "tiny-gpt2-fp16": "--inputs decoder.npz",
    "tiny-gpt2-fp32": "--inputs decoder.npz",
    "ultraface-rfb-320": "",
    "ultraface-rfb-320-nopost": "",
    "ultraface-slim-320-simplified": "",
    "xgboost-classifier": "",
    "yunet-120x160": "",
    "yunet-n-dynamic": "--shape input=1x3x64x64",
}


def decoder_inputs(path):
    """Three new tokens after two cached ones."""
    random = np.random.default_rng(0)
    arrays = {"input_ids": [[5, 6, 7]], "position_ids": [[2, 3, 4]], "attention_mask": [[1] * 5]}
    for item in onnx.load(path).graph.input:
        kind = item.type.tensor_type
        shape = [dim.dim_value or (1 if i == 1 else 2) for i, dim in enumerate(kind.shape.dim)]
        data = arrays.get(item.name, random.normal(size=shape))
        yield item.name, np.asarray(data, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))


@pytest.mark.parametrize("name", MODELS)
def test_each_value_is_the_tensor_that_it_claims_to_be(layerwalk, shared, tmp_path, name):
    path = shared / "models" / "onnx" / f"{name}.onnx"
    if "gpt2" in name:
        np.savez(tmp_path / "decoder.npz", **dict(decoder_inputs(path)))
    traced = Traced(layerwalk, path, *MODELS[name].split())
    assert traced.wrong_values(1e-2 if "fp16" in name else 1e-4) == []
    assert traced.uncovered_convolutions() == []
    assert traced.run["fidelity"] == "exact"
    assert "optimised" in traced.run["method"]


def trace_case(layerwalk, shared, name, backend="onnxruntime"):
    folder = shared / "cases" / name
    inputs = [f"--input={file.stem[len('input_') :]}={file}" for file in folder.glob("input_*")]
    return Traced(layerwalk, folder / "model.onnx", *inputs, backend=backend)


def test_tracing_keeps_an_optimiser_bug(layerwalk, shared):
    traced = trace_case(layerwalk, shared, "pad_maxpool_19")
    assert traced.arrays["y"].ravel().tolist() == [-1, -2, -3, -4]
    assert traced.wrong_values() == ["y"]
    assert traced.ops == ["MaxPool"]
    assert traced.run["fidelity"] == "exact"


def test_the_bug_goes_with_the_optimiser(layerwalk, shared):
    traced = trace_case(layerwalk, shared, "pad_maxpool_19", "onnxruntime:opt=none")
    assert traced.arrays["y"].ravel().tolist() == [0, 0, 0, 0]
    assert traced.ops == ["Pad", "MaxPool"]


def test_a_tensor_that_changed_its_scale_says_so(layerwalk, shared):
    traced = trace_case(layerwalk, shared, "double_qdq")
    quantisation = traced.quantisation("aq")
    stored = traced.arrays["aq"].astype(np.float64)
    real = (stored - quantisation["zero_points"][0]) * quantisation["scales"][0]
    np.testing.assert_allclose(real, traced.arrays["y"], rtol=1e-6)


def test_a_model_that_does_not_load_gives_the_runtimes_message(layerwalk, shared, tmp_path):
    model = shared / "cases" / "relu_clip_f64" / "model.onnx"
    result = layerwalk("trace", model, "-b", "onnxruntime", "-o", "t.db", status=2)
    assert "the model does not load" in result.stderr
    assert "Unexpected data type for Clip" in result.stderr
