"""A PyTorch model against its own ONNX export."""

import copy

import layerwalk
import layerwalk.torch
import pytest
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, given, made, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(given, made, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(made)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(made, made, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(made)
        shortcut = [nn.Conv2d(given, made, 1, stride, bias=False), nn.BatchNorm2d(made)]
        self.shortcut = nn.Sequential(*shortcut) if stride > 1 else None

    def forward(self, x):
        result = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        result += x if self.shortcut is None else self.shortcut(x)
        return self.relu(result)


class ResNet18(nn.Module):
    def __init__(self):
        super().__init__()
        stem = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(inplace=True)]
        self.stem = nn.Sequential(*stem, nn.MaxPool2d(3, 2, 1))
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        sizes = zip(widths, widths[1:], strict=False)
        self.blocks = nn.Sequential(*(Block(given, made, made // given) for given, made in sizes))
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.head = nn.Linear(512, 10)

    def forward(self, image):
        return self.head(torch.flatten(self.pool(self.blocks(self.stem(image))), 1))


@pytest.fixture(scope="module")
def resnet():
    """Its batch norms have the statistics of some batches, as after training."""
    torch.manual_seed(0)
    module = ResNet18()
    with torch.no_grad():
        for _ in range(8):
            module(torch.randn(4, 3, 64, 64))
    return module


def compare(module, exported, fold):
    image = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(1))
    recorded = layerwalk.torch.record(module, image, "runs.db")
    options = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    torch.onnx.export(
        exported.eval(), image, "m.onnx", input_names=["x"], do_constant_folding=fold, **options
    )
    return layerwalk.diff(recorded, layerwalk.trace("m.onnx", "runs.db", {"x": image.numpy()}))


@pytest.mark.parametrize("fold", [True, False])
def test_a_resnet_agrees_with_its_export(resnet, fold):
    result = compare(resnet, copy.deepcopy(resnet), fold)
    assert result.agree, result
    paired = {item["tensor"] for item in result.report["comparisons"]}
    norms = {name for name, part in resnet.named_modules() if isinstance(part, nn.BatchNorm2d)}
    assert norms | {"head"} <= paired
    assert all(part.training for part in resnet.modules())


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize(
    ("name", "epsilon"), [("stem.1", 1e-4), ("blocks.2.shortcut.1", 1e-3), ("blocks.5.bn2", 0.1)]
)
def test_a_changed_epsilon_is_traced_to_its_module(resnet, name, epsilon, fold):
    exported = copy.deepcopy(resnet)
    exported.get_submodule(name).eps = epsilon
    result = compare(resnet, exported, fold)
    assert len(result.culprits) == 1, result
    assert name in result.culprits[0].layers and len(result.culprits[0].layers) <= 3, result


def test_values_are_those_before_a_later_layer_works_in_place():
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(inplace=True))
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(2))
    run = layerwalk.read(layerwalk.torch.record(module, (x,), "t.db"))
    assert list(run) == ["input", "0", "1"]
    assert (run["0"] == module[0](x).detach().numpy()).all() and run["0"].min() < 0


class Encoder(nn.Module):
    """Masks as transformers does, with the lowest number of the type. Its biases are small."""

    def __init__(self, is_fused=False):
        super().__init__()
        torch.manual_seed(0)
        self.is_fused = is_fused
        self.query, self.key, self.value, self.up = (nn.Linear(64, 64) for _ in range(4))
        for layer in self.children():
            layer.bias.data /= 100

    def forward(self, x, mask):
        query, key, value = self.query(x), self.key(x), self.value(x)
        if self.is_fused:
            heads = (part[:, None] for part in (query, key, value))
            mixed = nn.functional.scaled_dot_product_attention(*heads, mask[:, None])[:, 0]
        else:
            penalty = (~mask).to(x.dtype) * torch.finfo(x.dtype).min
            mixed = (query @ key.transpose(1, 2) * 8 + penalty).softmax(-1) @ value
        return nn.functional.gelu(self.up(x + mixed))


def tokens(dtype=torch.float32, first_row=True):
    x = torch.randn(2, 8, 64, generator=torch.Generator().manual_seed(3)).to(dtype)
    mask = torch.ones(2, 8, 8, dtype=torch.bool).tril()
    mask[0, 0] &= first_row
    return x, mask


def trace_export(module, x, mask):
    names = {"input_names": ["x", "mask"], "dynamic_axes": {"x": [0, 1], "mask": [0, 1, 2]}}
    torch.onnx.export(module, (x, mask), "m.onnx", dynamo=False, opset_version=17, **names)
    feed = {"x": x.numpy(), "mask": mask.numpy()}
    return layerwalk.trace("m.onnx", "runs.db", feed, backend="onnxruntime")


def test_a_linear_in_half_precision_is_not_paired_with_its_bare_product():
    x, mask = tokens(torch.float16)
    recorded = layerwalk.torch.record(Encoder().half(), (x, mask), "runs.db")
    result = layerwalk.diff(recorded, trace_export(Encoder(), x.float(), mask))
    assert result.agree, result
    partners = {item["tensor"]: item["partner"] for item in result.report["comparisons"]}
    assert partners["query"] == "/query/Add_output_0"
    assert "/up/MatMul_output_0" not in partners.values()


def test_masks_of_two_precisions_are_the_same_and_a_lost_mask_is_not():
    x, mask = tokens(torch.float16)
    single = layerwalk.torch.record(Encoder(), (x.float(), mask), "runs.db")
    half = layerwalk.torch.record(Encoder().half(), (x, mask), "runs.db")
    assert layerwalk.read(half)["mul"].min() == -65504
    result = layerwalk.diff(single, half)
    assert result.agree, result

    class Leaky(Encoder):
        def forward(self, x, mask):
            return super().forward(x, mask | mask.roll(1, 2))

    leaky = layerwalk.torch.record(Leaky().half(), (x, mask), "runs.db")
    assert not layerwalk.diff(single, leaky).agree


@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("first_row", [False, True])
def test_fully_masked_rows_are_told(is_fused, first_row):
    x, mask = tokens(first_row=first_row)
    recorded = layerwalk.torch.record(Encoder(is_fused), (x, mask), "runs.db")
    said = str(layerwalk.diff(recorded, trace_export(Encoder(is_fused), x, mask)))
    assert ("fully masked" in said) == (not first_row)
    assert " tie" not in said


def test_an_exported_program_is_replayed_and_names_its_line():
    class Pooled(nn.Module):
        def __init__(self, size):
            super().__init__()
            self.size = size

        def forward(self, x, *, gain, shift):
            return nn.functional.avg_pool2d(x * gain + shift, self.size, 1, self.size // 2)

    x = torch.randn(1, 2, 6, 6, generator=torch.Generator().manual_seed(4))
    inputs = {"x": x, "gain": torch.tensor(2.0), "shift": torch.tensor(1.0)}
    programs = [torch.export.export(Pooled(size), (), inputs) for size in (3, 5)]
    a = layerwalk.torch.record(programs[0], dict(reversed(inputs.items())), "runs.db")
    b = layerwalk.torch.record(programs[1].module(), inputs, "runs.db")
    assert torch.equal(torch.from_numpy(layerwalk.read(a)["avg_pool2d"]), Pooled(3)(**inputs))
    assert layerwalk.audit(a).agree and layerwalk.audit(b).agree
    (culprit,) = layerwalk.diff(a, b).report["culprits"]
    assert culprit["layer_details"][0]["code"].startswith("return nn.functional.avg_pool2d(")
    with pytest.raises(layerwalk.Error, match="as it was exported"):
        layerwalk.torch.record(programs[0], x, "runs.db")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_fully_masked_rows_of_a_program_are_told(dtype):
    x, mask = tokens(dtype, first_row=False)
    program = torch.export.export(Encoder(is_fused=True).to(dtype), (x, mask))
    torch.export.save(program, "m.pt2")
    torch.onnx.export(program, (x, mask), "m.onnx", verbose=False)
    for given, is_told in [(mask, True), (tokens()[1], False)]:
        feed = {"x": x.numpy(), "mask": given.numpy()}
        result = layerwalk.diff(*(layerwalk.trace(m, "runs.db", feed) for m in ("m.pt2", "m.onnx")))
        assert result.agree, result
        assert ("fully masked" in str(result)) == is_told
        assert " tie" not in str(result)
