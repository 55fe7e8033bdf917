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
