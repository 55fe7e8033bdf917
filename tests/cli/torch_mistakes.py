"""Mistakes that people make in porting a model, each planted in a copy that goes to ONNX."""

from contextlib import contextmanager
from unittest import mock

import torch
from torch import nn
from torch_architectures import ARCHITECTURES, image
from transformers.models.llama import modeling_llama


@contextmanager
def wrong_scale(model):
    model.layers[1].self_attn.scaling = 1 / 8
    yield


@contextmanager
def wrong_scale_everywhere(model):
    for layer in model.encoder.layer:
        layer.attention.self.scaling = 32**-0.5
    yield


@contextmanager
def dropped_mask(model):
    def drop(_, arguments, keywords):
        return arguments, keywords | {"attention_mask": None}

    model.encoder.layer[1].attention.self.register_forward_pre_hook(drop, with_kwargs=True)
    yield


@contextmanager
def wrong_base(model):
    model.rotary_emb.inv_freq = 500_000 ** -(torch.arange(0, 8, 2) / 8)
    yield


@contextmanager
def interleaved_pairs(_):
    def rotate(x):
        return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)

    with mock.patch.object(modeling_llama, "rotate_half", rotate):
        yield


@contextmanager
def tanh_gelu(model):
    for layer in model.encoder.layer:
        layer.intermediate.intermediate_act_fn = nn.GELU("tanh")
    yield


@contextmanager
def position_off_by_one(model):
    model.wpe.register_forward_pre_hook(lambda _, arguments: (arguments[0] + 1,))
    yield


@contextmanager
def left_to_the_exporter(_):
    yield


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3)
        self.pool = nn.AvgPool2d(2, divisor_override=3)
        self.head = nn.Conv2d(4, 2, 1)

    def forward(self, x):
        pooled = self.pool(self.stem(x).relu())
        return self.head(pooled)


# What makes the model, the path of the part to change, and the change.
MISTAKES = {
    "scale": (ARCHITECTURES["llama"], "model.model", wrong_scale),
    "scales": (ARCHITECTURES["bert"], "model", wrong_scale_everywhere),
    "mask": (ARCHITECTURES["bert"], "model", dropped_mask),
    "base": (ARCHITECTURES["llama"], "model.model", wrong_base),
    "interleaving": (ARCHITECTURES["llama"], "", interleaved_pairs),
    "gelu": (ARCHITECTURES["bert"], "model", tanh_gelu),
    "position": (ARCHITECTURES["gpt2"], "model.transformer", position_off_by_one),
    "divisor": (lambda: (Pooled(), image(10)), "", left_to_the_exporter),
}
