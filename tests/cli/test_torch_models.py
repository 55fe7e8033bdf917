"""Whole architectures: against PyTorch, against their ONNX exports, and with planted mistakes."""

import numpy as np
import pytest

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]
# Named here, so that collecting the tests need not import PyTorch.
ARCHITECTURES = [
    *("resnet", "mobilenet_v3", "densenet", "shufflenet", "efficientnet", "convnext", "retinanet"),
    *("vit", "deit", "swin", "bert", "roberta", "clip_text", "t5", "whisper"),
    *("gpt2", "llama", "qwen3", "gemma2", "gpt_neox"),
]


def assert_is_read_rightly(layerwalk, path, expected):
    shown = layerwalk.json("show", path)
    assert [layer["source_op"] for layer in shown["layers"] if layer["kind"] == "opaque"] == []
    layerwalk("trace", path, "--inputs", "in.npz", "-o", f"{path}.db")
    layerwalk("dump", f"{path}.db", "-o", "out.npz")
    found = np.load(layerwalk.folder / "out.npz")
    for output, right in zip(shown["outputs"], expected, strict=True):
        assert right.std() > 0
        np.testing.assert_allclose(found[output["name"]], right, atol=2e-5 * np.abs(right).max())


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_matches_pytorch_and_agrees_with_its_export(layerwalk, tmp_path, name):
    import torch
    from torch.utils._pytree import tree_leaves
    from torch_architectures import ARCHITECTURES, build

    module, inputs = build(ARCHITECTURES[name])
    np.savez(tmp_path / "in.npz", **{key: value.numpy() for key, value in inputs.items()})
    expected = [result.detach().numpy() for result in tree_leaves(module(**inputs))]
    program = torch.export.export(module, (), inputs)
    torch.export.save(program, tmp_path / "model.pt2")
    torch.export.save(program.run_decompositions(), tmp_path / "core.pt2")
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    assert_is_read_rightly(layerwalk, "model.pt2", expected)
    assert_is_read_rightly(layerwalk, "core.pt2", expected)
    layerwalk("compare", "model.pt2", "model.onnx")
