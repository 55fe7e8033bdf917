"""Whole architectures: against PyTorch, against their ONNX exports, and with planted mistakes."""

import re

import numpy as np
import pytest

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]
# Named here, so that collecting the tests need not import PyTorch.
CONVOLUTIONAL = [
    "resnet",
    "mobilenet_v3",
    "densenet",
    "shufflenet",
    "efficientnet",
    "convnext",
    "retinanet",
]
ARCHITECTURES = [
    *CONVOLUTIONAL,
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


def export_and_check(layerwalk, name):
    """Saves the program as it is and decomposed, and holds each to the module."""
    import torch
    from torch.utils._pytree import tree_leaves
    from torch_architectures import ARCHITECTURES, build

    folder = layerwalk.folder
    module, inputs = build(ARCHITECTURES[name])
    np.savez(folder / "in.npz", **{key: value.numpy() for key, value in inputs.items()})
    expected = [result.detach().numpy() for result in tree_leaves(module(**inputs))]
    program = torch.export.export(module, (), inputs)
    torch.export.save(program, folder / "model.pt2")
    torch.export.save(program.run_decompositions(), folder / "core.pt2")
    assert_is_read_rightly(layerwalk, "model.pt2", expected)
    assert_is_read_rightly(layerwalk, "core.pt2", expected)
    return program


def test_a_mixture_of_experts_matches_pytorch(layerwalk):
    """PyTorch cannot export its grouped products to ONNX."""
    assert "grouped_mm" in str(export_and_check(layerwalk, "mixtral").graph)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_matches_pytorch_and_agrees_with_its_export(layerwalk, tmp_path, name):
    import torch

    torch.onnx.export(export_and_check(layerwalk, name), f=tmp_path / "model.onnx", verbose=False)
    layerwalk("compare", "model.pt2", "model.onnx")
    layerwalk("compare", "core.pt2", "model.onnx")
    layerwalk("export", "model.pt2", "-o", "own.onnx")
    layerwalk("compare", "model.pt2", "own.onnx", "--inputs", "in.npz")
    for path in ("model.pt2", "core.pt2", "model.onnx"):
        layerwalk("draw", path, "--overview", "-o", "overview.dot")
        has_attention = "attention, " in (tmp_path / "overview.dot").read_text()
        assert has_attention == (name not in CONVOLUTIONAL), path


@pytest.mark.parametrize(
    ("mistake", "module", "code", "words"),
    [
        ("scale", "layers.1.self_attn/", "attention_interface(", "as if scale were 0.125"),
        ("scales", "layer.0.attention.self/", "attention_interface(", "as if scale were 0.1767"),
        ("mask", "layer.1.attention.self/", "attention_interface(", "drops the mask"),
        ("base", "rotary_emb/", "emb.cos()", "differ in 14 of 64 elements"),
        (
            "interleaving",
            "layers.0.self_attn/",
            "apply_rotary_pos_emb(",
            "steps is [1] in a and [2]",
        ),
        ("gelu", "layer.0.intermediate.intermediate_act_fn", "self.act(", "gelu_tanh in b"),
        ("position", "transformer.wpe", "self.wpe(position_ids)", "differ in 256 of 256"),
        ("divisor", "pool", "self.pool(", "divisor is 3 in a and 0 in b"),
    ],
)
def test_a_mistake_is_one_finding_with_its_module_and_line(
    layerwalk, tmp_path, mistake, module, code, words
):
    import torch
    from torch_architectures import build
    from torch_mistakes import MISTAKES

    make, part, plant = MISTAKES[mistake]
    model, inputs = build(make)
    torch.export.save(torch.export.export(model, (), inputs), tmp_path / "model.pt2")
    with plant(model.get_submodule(part)):
        torch.onnx.export(model, (), tmp_path / "model.onnx", kwargs=inputs, verbose=False)
    report = layerwalk("compare", "model.pt2", "model.onnx", status=1).stdout
    (named,) = re.findall(r'^The models differ at "([^"]*)"', report, re.MULTILINE)
    (source,) = re.findall(r"^  source +\w+\.py:\d+: (.*)", report, re.MULTILINE)
    assert report.startswith("differ: 1 culprit"), report
    assert module in named and code in source and words in report, report
