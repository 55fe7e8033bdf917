"""Small, seeded copies of well-known architectures, and their exports by PyTorch."""

import timm
import torch
import torchvision
import transformers
from torch import nn

VOCABULARY = 96
LENGTH = 8
WIDTHS = dict(hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4)
TEXT = dict(WIDTHS, vocab_size=VOCABULARY, max_position_embeddings=64, pad_token_id=1)
DECODER = dict(TEXT, num_key_value_heads=2, use_cache=False)
SEQUENCE_TO_SEQUENCE = dict(
    vocab_size=VOCABULARY,
    d_model=32,
    use_cache=False,
    pad_token_id=1,
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in dict(layers=1, attention_heads=4, ffn_dim=48).items()
    },
)


class Called(nn.Module):
    """Gives a Hugging Face model its inputs by name, and returns its first result."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, **inputs):
        return self.model(**inputs)[0]


class Masked(nn.Module):
    """Names its inputs, which open sizes need."""

    def __init__(self, called):
        super().__init__()
        self.called = called

    def forward(self, input_ids, attention_mask):
        return self.called(input_ids=input_ids, attention_mask=attention_mask)


class Cached(nn.Module):
    """Takes and gives a decoder's cache as plain tensors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, past_key_values):
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(past_key_values):
            cache.update(keys, values, layer)
        result = self.model(input_ids, attention_mask, past_key_values=cache, use_cache=True)
        return result.logits, [(layer.keys, layer.values) for layer in cache.layers]


class Detector(nn.Module):
    """A torchvision detector up to its boxes' offsets and scores, which is what people export."""

    def __init__(self, model):
        super().__init__()
        self.backbone, self.head = model.backbone, model.head

    def forward(self, x):
        return tuple(self.head(list(self.backbone(x).values())).values())


def image(size=32, name="x"):
    return {name: torch.randn(1, 3, size, size)}


def tokens(name="input_ids"):
    return {name: torch.randint(2, VOCABULARY, (1, LENGTH))}


def text():
    return tokens() | {"attention_mask": torch.ones(1, LENGTH, dtype=torch.int64)}


def hugging_face(name, **settings):
    kind = getattr(transformers, name)
    return Called(kind(kind.config_class(**settings)))


def from_timm(name, **settings):
    return timm.create_model(name, num_classes=10, **settings)


def retinanet():
    detection = torchvision.models.detection
    backbone = detection.backbone_utils._resnet_fpn_extractor(resnet(), 5, returned_layers=[3, 4])
    return Detector(detection.RetinaNet(backbone, num_classes=2))


def resnet():
    return torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1] * 4, num_classes=10)


def mobilenet_v3():
    block = torchvision.models.mobilenetv3.InvertedResidualConfig
    blocks = [block(16, 3, 16, 16, True, "RE", 2, 1, 1), block(16, 5, 32, 16, True, "HS", 1, 1, 1)]
    return torchvision.models.MobileNetV3(blocks, 32, num_classes=10)


def swin():
    return torchvision.models.SwinTransformer([2, 2], 16, [2, 1], [2, 4], [4, 4], num_classes=10)


ARCHITECTURES = {
    "resnet": lambda: (resnet(), image()),
    "mobilenet_v3": lambda: (mobilenet_v3(), image()),
    "densenet": lambda: (torchvision.models.DenseNet(8, (2, 2), 16, num_classes=10), image()),
    "shufflenet": lambda: (
        torchvision.models.ShuffleNetV2([2, 1, 1], [8, 16, 24, 32, 48], num_classes=10),
        image(64),
    ),
    "efficientnet": lambda: (from_timm("test_efficientnet", pad_type="same"), image(64)),
    "convnext": lambda: (from_timm("test_convnext"), image(64)),
    "retinanet": lambda: (retinanet(), image(64)),
    "vit": lambda: (torchvision.models.VisionTransformer(32, 8, 2, 4, 32, 48, 0, 0, 10), image()),
    "deit": lambda: (
        from_timm("deit_tiny_distilled_patch16_224", img_size=32, embed_dim=24, depth=2),
        image(),
    ),
    "swin": lambda: (swin(), image(16)),
    "bert": lambda: (hugging_face("BertModel", **TEXT), text()),
    "roberta": lambda: (hugging_face("RobertaForMaskedLM", **TEXT), text()),
    "clip_text": lambda: (hugging_face("CLIPTextModel", **TEXT), text()),
    "gpt2": lambda: (hugging_face("GPT2LMHeadModel", **TEXT, use_cache=False), text()),
    "llama": lambda: (hugging_face("LlamaForCausalLM", **DECODER), text()),
    "qwen3": lambda: (hugging_face("Qwen3ForCausalLM", **DECODER, head_dim=8), text()),
    "gemma2": lambda: (
        hugging_face("Gemma2ForCausalLM", **DECODER, head_dim=8, sliding_window=4),
        text(),
    ),
    "gpt_neox": lambda: (hugging_face("GPTNeoXForCausalLM", **TEXT, use_cache=False), text()),
    "mixtral": lambda: (
        hugging_face("MixtralForCausalLM", **DECODER, num_local_experts=4),
        text(),
    ),
    "t5": lambda: (
        hugging_face(
            "T5ForConditionalGeneration",
            **dict(vocab_size=VOCABULARY, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4),
            attn_implementation="eager",  # The ONNX exporter fails on its other form.
            use_cache=False,
        ),
        text() | tokens("decoder_input_ids"),
    ),
    "whisper": lambda: (
        hugging_face(
            "WhisperForConditionalGeneration",
            **SEQUENCE_TO_SEQUENCE,
            num_mel_bins=8,
            max_source_positions=16,
        ),
        {"input_features": torch.randn(1, 8, 32)} | tokens("decoder_input_ids"),
    ),
}


def enliven(module):
    """Fresh models hide mistakes: biases are 0, scales 1 or tiny, and attention is nearly even."""
    with torch.no_grad():
        for name, weight in module.named_parameters():
            if weight.dim() > 1:
                weight.normal_(0, weight[0].numel() ** -0.5)
            else:
                weight.normal_(0 if name.endswith("bias") else 1, 0.1)
        for part in module.modules():
            if getattr(part, "running_mean", None) is not None:
                part.running_mean.normal_(0, 0.1)
                part.running_var.uniform_(0.5, 1.5)
    return module.eval()


def build(make):
    """Gives the module, and its inputs by name."""
    torch.manual_seed(0)
    module, inputs = make()
    return enliven(module), inputs
