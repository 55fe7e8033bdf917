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


@pytest.mark.parametrize(
    ("mistake", "module"),
    [("base", "rotary_emb/"), ("position", "transformer.wpe/"), ("scale", "layers.1.self_attn/")],
)
def test_so_it_is_where_tables_follow_from_open_sizes(layerwalk, tmp_path, mistake, module):
    import torch
    from torch_architectures import Masked, build
    from torch_mistakes import MISTAKES

    make, part, plant = MISTAKES[mistake]
    model, inputs = build(make)
    batch = tuple(tensor.repeat(2, 1) for tensor in inputs.values())
    shapes = [(torch.export.Dim.AUTO, torch.export.Dim.AUTO)] * 2

    def export():
        return torch.export.export(Masked(model).eval(), batch, dynamic_shapes=shapes)

    torch.export.save(export(), tmp_path / "model.pt2")
    with plant(model.get_submodule(part)):
        torch.onnx.export(export(), f=tmp_path / "model.onnx", verbose=False)
    sizes = ["--shape", "input_ids=2x8", "--shape", "attention_mask=2x8"]
    report = layerwalk("compare", "model.pt2", "model.onnx", *sizes, status=1).stdout
    (named,) = re.findall(r'^The models differ at "([^"]*)"', report, re.MULTILINE)
    assert report.startswith("differ: 1 culprit") and module in named, report
    assert "Its shape is" not in report


def test_a_decoder_with_open_sizes_and_a_cache_runs_in_steps(layerwalk, tmp_path):
    import torch
    from torch_architectures import ARCHITECTURES, Cached, build

    model = Cached(build(ARCHITECTURES["llama"])[0].model).eval()
    past = [(torch.randn(2, 2, 5, 8), torch.randn(2, 2, 5, 8)) for _ in range(2)]
    inputs = (torch.ones(2, 3, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64), past)
    tokens, cache = (
        {0: torch.export.Dim.DYNAMIC, axis: torch.export.Dim.DYNAMIC} for axis in (1, 2)
    )
    shapes = (tokens, tokens, [(cache, cache)] * 2)
    program = torch.export.export(model, inputs, dynamic_shapes=shapes)
    torch.export.save(program, tmp_path / "model.pt2")
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    layerwalk("compare", "model.pt2", "model.onnx")
    layerwalk("compare", "model.pt2", "model.onnx", "--steps", 3, "-o", "t.db")
    for step in (0, 1):
        layerwalk("dump", "t.db@reference", "--sample", step, "-o", f"{step}.npz")
    first, second = (np.load(tmp_path / f"{step}.npz") for step in (0, 1))
    logits, *presents = (item["name"] for item in layerwalk.json("show", "model.pt2")["outputs"])
    assert second["input_ids"].tolist() == [[first[logits][0, -1].argmax()]]
    np.testing.assert_equal(second["past_key_values_1_0"], first[presents[2]])


def test_a_mistake_is_not_cleared_along_with_a_wrong_link_after_it(layerwalk, tmp_path):
    """Decomposed, a hard swish and a hard sigmoid look alike, so their parts are paired wrongly."""
    import torch
    from torch_architectures import ARCHITECTURES, build

    model, inputs = build(ARCHITECTURES["mobilenet_v3"])
    program = torch.export.export(model, (), inputs)
    torch.onnx.export(program, f=tmp_path / "model.onnx", verbose=False)
    core = program.run_decompositions()
    shift = next(node for node in core.graph.nodes if node.target == torch.ops.aten.add.Tensor)
    shift.target = torch.ops.aten.sub.Tensor
    torch.export.save(core, tmp_path / "core.pt2")
    report = layerwalk("compare", "core.pt2", "model.onnx", "--samples", 1, status=1).stdout
    assert report.startswith("differ: 1 culprit") and 'differ at "features.0.2/' in report, report
