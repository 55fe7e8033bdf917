"""Follows `advise` with ONNX Runtime's quantiser, beside the search that a user would make instead.

That search quantises again with each convolution or product left out in turn, and takes the best
five. Both see the same samples, and are measured on others. Pictures are crops of scikit-image's
photographs, and texts are paragraphs of Python's own documentation.
"""

import argparse
import json
import logging
import pydoc_data.topics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import version_converter
from onnxruntime import quantization
from onnxruntime.quantization import shape_inference
from PIL import Image
from speed import LAYERWALK, ROOT
from tokenizers import Tokenizer

sys.path.insert(0, str(ROOT / "tests" / "support"))

from halves import error_in_float16

Sample = dict[str, Any]
Maker = Callable[[np.random.Generator], Sample]

KEEP = 5
SEEN, UNSEEN = 16, 48
ALLOWED_LOSS = 0.5  # dB
TIME_SHARE = 0.2
PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")
PUBLIC = ROOT.parent / "shared" / "models" / "onnx"
PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
PRINT = ["page.png", "text.png"]


def crops(
    name: str, shape: tuple[int, int, int], files: list[str], low: float, high: float
) -> Maker:
    """`shape` has the channels first. Pixels go from `low` to `high`."""
    package = util.find_spec("skimage")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).parent / "data"
    channels, height, width = shape

    def make(random: np.random.Generator) -> Sample:
        image = Image.open(folder / random.choice(files)).convert("RGB" if channels == 3 else "L")
        zoom = min(image.width / width, image.height / height) * random.uniform(0.4, 1)
        left = random.uniform(0, image.width - zoom * width)
        top = random.uniform(0, image.height - zoom * height)
        box = (left, top, left + zoom * width, top + zoom * height)
        pixels = np.asarray(image.resize((width, height), box=box), np.float32) / 255
        planes = pixels.reshape(1, height, width, channels).transpose(0, 3, 1, 2)
        return {name: np.ascontiguousarray(planes * (high - low) + low)}

    return make


def to_nhwc(make: Maker) -> Maker:
    return lambda random: {name: x.transpose(0, 2, 3, 1).copy() for name, x in make(random).items()}


def texts(repository: str, *zeros: str) -> Maker:
    paragraphs = [
        " ".join(words[:24])
        for topic in pydoc_data.topics.topics.values()
        for paragraph in topic.split("\n\n")
        if len(words := paragraph.split()) >= 24 and paragraph[0].isalpha()
    ]

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))

    def make(random: np.random.Generator) -> Sample:
        encoding = tokenizer.encode(paragraphs[random.integers(len(paragraphs))])
        ids = np.array([encoding.ids], np.int64)[:, : sum(encoding.attention_mask)]
        return {"input_ids": ids, "attention_mask": ids * 0 + 1} | dict.fromkeys(zeros, ids * 0)

    return make


@dataclass
class Subject:
    model: Path
    make: Maker
    options: dict[str, Any] = field(default_factory=dict)
    is_dynamic: bool = False


def list_subjects(smollm2: Path | None) -> dict[str, Subject]:
    by_channel = {"per_channel": True}
    operators = {
        "quant_format": quantization.QuantFormat.QOperator,
        "activation_type": quantization.QuantType.QUInt8,
    }
    pictures = {
        "ultraface-slim-320-simplified": (crops("input", (3, 240, 320), PHOTOGRAPHS, -1, 1), {}),
        "yunet-n-dynamic": (crops("input", (3, 160, 160), PHOTOGRAPHS, 0, 255), operators),
        "ppocr-cls-v2": (crops("x", (3, 48, 192), PRINT, -1, 1), by_channel),
        "ppocr-det-v3": (crops("x", (3, 96, 192), PRINT, -1, 1), by_channel),
        "blazeface-front": (to_nhwc(crops("input:0", (3, 128, 128), PHOTOGRAPHS, -1, 1)), {}),
        "selfie-segmentation": (
            to_nhwc(crops("input_1:0", (3, 144, 256), PHOTOGRAPHS, 0, 1)),
            by_channel,
        ),
    }
    subjects = {name: Subject(PUBLIC / f"{name}.onnx", *rest) for name, rest in pictures.items()}
    minilm = "Xenova/all-MiniLM-L6-v2"
    subjects["minilm"] = Subject(
        Path(hf_hub_download(minilm, "onnx/model.onnx")),
        texts(minilm, "token_type_ids"),
        is_dynamic=True,
    )
    if smollm2 is not None:
        make = texts("HuggingFaceTB/SmolLM2-135M-Instruct")
        subjects["smollm2"] = Subject(smollm2, make, is_dynamic=True)
    return subjects


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: list[Sample]) -> None:
        self.samples: Iterator[Sample] = iter(samples)

    def get_next(self) -> Sample | None:
        return next(self.samples, None)


def prepare(subject: Subject, path: Path) -> None:
    """As the quantiser's manual asks: with a recent opset, folded, and with every node named."""
    model = onnx.load(subject.model)
    if not subject.is_dynamic:
        if max(item.version for item in model.opset_import if not item.domain) < 13:
            model = version_converter.convert_version(model, 13)
        onnx.save(model, path)
        shape_inference.quant_pre_process(path, path, skip_symbolic_shape=True)
        model = onnx.load(path)
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    onnx.save(model, path)


def run(path: Path, samples: list[Sample]) -> list[Any]:
    """Each output, over all samples."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    results = [session.run(None, sample) for sample in samples]
    return [np.concatenate([x.ravel() for x in parts]) for parts in zip(*results, strict=True)]


def decibels(right: list[Any], other: list[Any]) -> float:
    """Each output counts the same."""
    pairs = zip(right, other, strict=True)
    shares = [np.square(b - a).sum(dtype="f8") / np.square(a).sum(dtype="f8") for a, b in pairs]
    return float(-10 * np.log10(np.mean(shares)))


class Trial:
    def __init__(self, subject: Subject, folder: Path, seed: int) -> None:
        self.subject, self.folder = subject, folder
        self.model, self.twin = folder / "float.onnx", folder / "int8.onnx"
        prepare(subject, self.model)
        random = np.random.default_rng(seed)
        samples = [subject.make(random) for _ in range(SEEN + UNSEEN)]
        self.seen, self.unseen = samples[:SEEN], samples[SEEN:]

    def quantise(self, kept: list[str]) -> Path:
        options = {"nodes_to_exclude": kept, **self.subject.options}
        if self.subject.is_dynamic:
            quantization.quantize_dynamic(self.model, self.twin, **options)
        else:
            quantization.quantize_static(self.model, self.twin, Reader(self.seen), **options)
        return self.twin

    def measure(self, kept: list[str]) -> float:
        return decibels(run(self.model, self.unseen), run(self.quantise(kept), self.unseen))

    def search(self) -> list[str]:
        """Dynamic quantisation leaves alone the products that have no weights."""
        graph = onnx.load(self.model).graph
        weights = {item.name for item in graph.initializer}
        names = [
            node.name
            for node in graph.node
            if node.op_type in PRODUCTS
            and (node.input[1] in weights or not self.subject.is_dynamic)
        ]
        right = run(self.model, self.seen)
        scores = {name: decibels(right, run(self.quantise([name]), self.seen)) for name in names}
        return sorted(names, key=lambda name: -scores[name])[:KEEP]


def advise(folder: Path, samples: list[Sample], *arguments: str | Path) -> dict[str, Any]:
    (folder / "samples").mkdir()
    for index, sample in enumerate(samples):
        np.savez(folder / "samples" / f"{index:03}.npz", **sample)
    options = ["--inputs", str(folder / "samples"), "--keep", str(KEEP), "--json"]
    done = subprocess.run(
        [LAYERWALK, "advise", *arguments, *options], stdout=subprocess.PIPE, check=True
    )
    advice: dict[str, Any] = json.loads(done.stdout)
    return advice


def narrow_t5(model: Path, folder: Path, seed: int) -> bool:
    """Whether the advised conversion is within 1% on other texts, in true float16."""
    make, random = texts("google-t5/t5-small"), np.random.default_rng(seed)
    samples = [make(random) for _ in range(6)]
    for sample in samples:
        sample["decoder_input_ids"] = np.insert(sample["input_ids"][:, :7], 0, 0, axis=1)
    kept = advise(folder, samples[:4], model, "--precision", "fp16")["keep_float"]
    before = error_in_float16(model, [], samples[4:])
    after = error_in_float16(model, kept, samples[4:])
    print(f"t5-small in float16: error {before:.2g}, and {after:.2g} with {len(kept)} nodes kept")
    return after <= 0.01


def contest(name: str, trial: Trial) -> tuple[float, float]:
    """What the advice gains over the search in dB, and its share of the time."""
    start = time.perf_counter()
    searched = trial.search()
    search_time = time.perf_counter() - start
    searched_result = trial.measure(searched)
    print(f"{name:30} search {searched_result:5.1f} dB in {search_time:6.1f} s", end="", flush=True)
    before = trial.measure([])
    start = time.perf_counter()
    advice = advise(trial.folder, trial.seen, trial.model, trial.twin)
    advice_time = time.perf_counter() - start
    after = trial.measure(advice["keep_float"])
    promised = -20 * np.log10([advice["error_before"], advice["error_after"]])
    print(
        f"   advice {before:5.1f} to {after:5.1f} dB in {advice_time:5.1f} s"
        f"   (simulated {promised[0]:.1f} to {promised[1]:.1f})"
    )
    return after - searched_result, advice_time / search_time


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", help="some of the models")
    parser.add_argument(
        "--smollm2",
        type=Path,
        help="SmolLM2-135M-Instruct in ONNX, from input_ids and attention_mask to logits",
    )
    parser.add_argument(
        "--t5",
        type=Path,
        help="try only float16, on t5-small in ONNX: the same, with decoder_input_ids",
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.t5 is not None:
        with tempfile.TemporaryDirectory() as folder:
            return 0 if narrow_t5(arguments.t5, Path(folder), arguments.seed) else 1
    results = []
    for name, subject in list_subjects(arguments.smollm2).items():
        if arguments.only is None or name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                results.append(contest(name, Trial(subject, Path(folder), arguments.seed)))
    gains, shares = np.array(results).T
    is_met = gains.min() >= -ALLOWED_LOSS and gains.mean() > 0 and shares.max() <= TIME_SHARE
    print(
        f"Against the search: {gains.mean():+.1f} dB on average and {gains.min():+.1f} at worst, "
        f"in at most {shares.max():.2f} of its time{'' if is_met else ': MISSES the target'}"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
