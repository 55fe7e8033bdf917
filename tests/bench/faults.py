"""Plants seeded faults in real models, and counts how often `diff` names exactly the right layers.

A fault is a few nodes spliced in after a layer, so that ONNX Runtime carries it downstream. Every
tensor is saved, enters through `import`, and is diffed against a reference run of the true model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from speed import LAYERWALK, TOOLS

Array = NDArray[Any]
TARGET = 0.98

MODELS = {
    "mnist-cntk": [],
    "yunet-120x160": [],
    "blazeface-front": [],
    "selfie-segmentation": [],
    "ultraface-slim-320-simplified": [],
    "ppocr-cls-v2": ["--shape", "x=1x3x48x192"],
    "ppocr-rec-en-crnn": ["--shape", "x=1x3x32x100"],
    "yunet-n-dynamic": ["--shape", "input=1x3x96x96"],
    "dtln-1": [],
    "bidi-lstm-bytes": [],
}
KINDS = ["gain", "border", "channel", "element", "nan"]
# A fault is visible if it moves some element by this share of the tensor's largest.
VISIBLE = 0.01


@dataclass
class Fault:
    """The tensor becomes tensor * factor + offset."""

    kind: str
    tensor: str
    factor: Array
    offset: Array


def make_fault(kind: str, tensor: str, healthy: Array, random: np.random.Generator) -> Fault:
    factor, offset = np.ones_like(healthy), np.zeros_like(healthy)
    if kind == "gain":
        factor *= 1.02
    elif kind == "border":
        factor[..., -1] = 0
    elif kind == "channel":
        factor[:, random.integers(healthy.shape[1])] = 0
    else:
        size = random.uniform(0.02, 0.5) * random.choice([-1, 1]) * np.abs(healthy).max()
        offset.flat[random.integers(healthy.size)] = np.nan if kind == "nan" else size
    return Fault(kind, tensor, factor, offset)


class Subject:
    """A model, with its reference run and its healthy tensors."""

    def __init__(self, layerwalk: Path, path: Path, options: list[str], folder: Path) -> None:
        self.layerwalk, self.path, self.folder = layerwalk, path, folder
        self.model = onnx.load(path)
        self.call("trace", path, "-o", "good.db", *options)
        self.call("dump", "good.db", "-o", "good.npz")
        self.healthy = dict(np.load(folder / "good.npz"))
        graph = self.model.graph
        self.inputs = {
            item.name: self.healthy[item.name] for item in graph.input if item.name in self.healthy
        }
        self.results = [name for node in graph.node for name in node.output if name in self.healthy]
        self.floats = {name for name in self.results if self.healthy[name].dtype == np.float32}
        self.targets = [
            name for name in self.results if name in self.floats and self.healthy[name].ndim > 1
        ]

    def call(self, *arguments: object) -> str:
        command = [str(self.layerwalk), *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if result.returncode not in (0, 1):
            raise RuntimeError(result.stderr)
        return result.stdout

    def splice(self, graph: onnx.GraphProto, name: str, fault: Fault | None, halved: bool) -> None:
        """Appends the nodes that lead from the layer's true result to the tensor `name`."""
        steps: list[tuple[str, list[str], dict[str, Any]]] = []
        if fault is not None:
            for operator, array in [("Mul", fault.factor), ("Add", fault.offset)]:
                graph.initializer.append(numpy_helper.from_array(array, f"{name}~{operator}"))
                steps.append((operator, [f"{name}~{operator}"], {}))
        if halved:
            steps += [("Cast", [], {"to": to}) for to in (TensorProto.FLOAT16, TensorProto.FLOAT)]
        for index, (operator, operands, attributes) in enumerate(steps):
            result = name if index == len(steps) - 1 else f"{name}~{index + 1}"
            graph.node.append(
                helper.make_node(operator, [f"{name}~{index}", *operands], [result], **attributes)
            )

    def run(self, faults: list[Fault], halved: bool) -> dict[str, Array]:
        """Every tensor, and under "NAME~0" what each faulty one should have been."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)
        graph = model.graph
        del graph.node[:], graph.output[:]
        planted = {fault.tensor: fault for fault in faults}
        for original in self.model.graph.node:
            node = graph.node.add()
            node.CopyFrom(original)
            for place, name in enumerate(original.output):
                if name in planted or (halved and name in self.floats):
                    node.output[place] = f"{name}~0"
                    self.splice(graph, name, planted.get(name), halved)
        names = self.results + [f"{name}~0" for name in planted]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return dict(zip(names, session.run(names, self.inputs), strict=True))

    def plant(
        self, kinds: list[str], halved: bool, random: np.random.Generator
    ) -> tuple[list[Fault], dict[str, Array]]:
        """Draws places until every fault visibly changes its tensor."""
        while True:
            places = random.choice(self.targets, len(kinds), replace=False)
            faults = [
                make_fault(kind, str(name), self.healthy[name], random)
                for kind, name in zip(kinds, places, strict=True)
            ]
            arrays = self.run(faults, halved)
            pairs = [(arrays.pop(f"{fault.tensor}~0"), arrays[fault.tensor]) for fault in faults]
            if not any(
                np.abs(wrong - right).max() <= VISIBLE * np.abs(right).max()
                for right, wrong in pairs
            ):
                return faults, arrays

    def accused(self, arrays: dict[str, Array], halved: bool) -> list[dict[str, Any]]:
        (self.folder / "bad.db").unlink(missing_ok=True)
        named: dict[str, Any] = {**self.inputs, **arrays}
        np.savez(self.folder / "bad.npz", **named)
        precision = ["--precision", "fp16"] if halved else []
        self.call("import", "bad.npz", "--model", self.path, "-o", "bad.db", *precision)
        culprits: list[dict[str, Any]] = json.loads(
            self.call("diff", "good.db", "bad.db", "--json")
        )["culprits"]
        return culprits


def trial(subject: Subject, number: int, random: np.random.Generator) -> tuple[str, bool]:
    """Every 20 trials cover each kind alone and in pairs, with and without float16 rounding."""
    kinds = [KINDS[number % 5]]
    halved = number // 5 % 2 == 1
    # A NaN hides whatever follows it.
    if number // 10 % 2 == 1 and kinds != ["nan"]:
        kinds.append(str(random.choice(KINDS[:-1])))
    faults, arrays = subject.plant(kinds, halved, random)
    culprits = subject.accused(arrays, halved)
    found = sorted(
        (item["side"], len(item["layers"]) / item["places"], name)
        for item in culprits
        for name in item["tensors"]
    )
    right = found == sorted(("b", 1, fault.tensor) for fault in faults)
    label = f"{len(kinds)} at a time, {'float16' if halved else 'float32'}"
    if not right:
        planted = [(fault.kind, fault.tensor) for fault in faults]
        print(f"miss: {subject.path.stem}, {label}: planted {planted}, found {found}", flush=True)
    return label, right


def measure(layerwalk: Path, models: Path, trials: int, seed: int) -> float:
    tried: Counter[str] = Counter()
    right: Counter[str] = Counter()
    share = trials // len(MODELS)
    for index, (name, options) in enumerate(MODELS.items()):
        with tempfile.TemporaryDirectory() as folder:
            subject = Subject(layerwalk, models / f"{name}.onnx", options, Path(folder))
            for number in range(index * share, (index + 1) * share):
                label, is_right = trial(subject, number, np.random.default_rng([seed, number]))
                tried[label] += 1
                right[label] += is_right
    for label in sorted(tried):
        print(f"{label}: exactly right in {right[label]} of {tried[label]}")
    print(f"in {len(MODELS)} models: {right.total()} of {tried.total()}")
    return right.total() / tried.total()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    models = TOOLS.parent / "models" / "onnx"
    return 0 if measure(LAYERWALK, models, arguments.trials, arguments.seed) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
