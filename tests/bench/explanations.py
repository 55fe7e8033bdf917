"""Plants one mistake at a time in real models, and counts how often an audit names it.

ONNX Runtime runs the model with one node's result replaced by the wrong one. Every tensor is saved,
enters through `import` against the true model, and is audited. Only the size of the change decides
whether a trial counts.
"""

import argparse
import json
import logging
import math
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from speed import LAYERWALK, ROOT, TOOLS

sys.path.insert(0, str(ROOT / "tests" / "support"))

import onnxruntime
from alter_models import Array, Arrays, Unusable, session_of
from mistakes import MISTAKES, Mistake, Planted, Site, noise
from onnxruntime import quantization

TARGET = 0.95
TRIES = 400  # To find a node that a mistake suits and changes.

MODELS = {
    "mnist-cntk": [],
    "yunet-120x160": [],
    "blazeface-front": [],
    "selfie-segmentation": [],
    "ultraface-slim-320-simplified": [],
    "ppocr-cls-v2": ["--shape", "x=1x3x48x192"],
    "ppocr-det-v3": ["--shape", "x=1x3x96x96"],
    "ppocr-rec-en-crnn": ["--shape", "x=1x3x32x100"],
    "yunet-n-dynamic": ["--shape", "input=1x3x96x96"],
    "dtln-1": [],
    "open-closed-eye": [],
    "super-resolution": [],
    "gru-bidirectional": [],
    "mlagents-maze-explorer": [],
}
# None has a linear resize, which ONNX Runtime itself gets wrong on codes.
QUANTISED = ["yunet-120x160", "blazeface-front", "ultraface-slim-320-simplified"]


class Subject:
    """A model, with the right values of all its tensors."""

    def __init__(self, layerwalk: Path, path: Path, inputs: Arrays) -> None:
        self.layerwalk, self.path, self.inputs = layerwalk, path, inputs
        self.model = onnx.load(path)
        weights = {item.name: numpy_helper.to_array(item) for item in self.model.graph.initializer}
        self.values = {**weights, **self.run()}

    def run(self, name: str = "", planted: Planted | None = None) -> Arrays:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)
        graph = model.graph
        names = [result for node in graph.node for result in node.output if result]
        for node in graph.node:
            if planted is not None and node.output[0] == name:
                node.output[0] = f"{name}~right"
                graph.initializer.append(
                    numpy_helper.from_array(np.asarray(planted.wrong, order="C"), name)
                )
        del graph.output[:], graph.value_info[:]
        graph.output.extend(onnx.ValueInfoProto(name=result) for result in names)
        try:
            results = session_of(model).run(names, self.inputs)
        except Exception as error:  # The runtime's errors have no narrower base class.
            raise Unusable(str(error)) from error
        return {**self.inputs, **dict(zip(names, results, strict=True))}

    def sites(self, operators: tuple[str, ...], kinds: str = "f") -> list[onnx.NodeProto]:
        """Without operators: those that compute an array of one of these kinds of number."""
        nodes = self.model.graph.node
        if operators:
            return [node for node in nodes if node.op_type in operators]
        results = (self.values[node.output[0]] for node in nodes)
        return [
            node
            for node, result in zip(nodes, results, strict=True)
            if node.input and result.dtype.kind in kinds and result.ndim > 1
        ]

    def record(self, arrays: Arrays, folder: Path) -> None:
        named: dict[str, Any] = arrays
        np.savez(folder / "device.npz", **named)
        (folder / "device.db").unlink(missing_ok=True)
        call(
            self.layerwalk, folder, "import", "device.npz", "--model", self.path, "-o", "device.db"
        )

    def audit(self, arrays: Arrays, folder: Path) -> list[dict[str, Any]]:
        self.record(arrays, folder)
        report = json.loads(call(self.layerwalk, folder, "audit", "device.db", "--json"))
        culprits: list[dict[str, Any]] = report["culprits"]
        return culprits


def call(layerwalk: Path, folder: Path, *arguments: object) -> str:
    command = [str(layerwalk), *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        raise RuntimeError(result.stderr)
    return result.stdout


def generate_inputs(layerwalk: Path, path: Path, options: list[str], folder: Path) -> Arrays:
    (folder / "inputs.db").unlink(missing_ok=True)
    call(layerwalk, folder, "trace", path, "-o", "inputs.db", *options)
    call(layerwalk, folder, "dump", "inputs.db", "-o", "inputs.npz")
    arrays = np.load(folder / "inputs.npz")
    return {
        item.name: arrays[item.name] for item in onnx.load(path).graph.input if item.name in arrays
    }


def quantise(subject: Subject, folder: Path) -> Iterator[Subject]:
    """By ONNX Runtime's tools. Inputs of half the size calibrate it, so that codes saturate."""

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.left = [{name: array / 2 for name, array in subject.inputs.items()}]

        def get_next(self) -> Arrays | None:
            return self.left.pop() if self.left else None

    for form in quantization.QuantFormat:
        path = folder / f"{subject.path.stem}-{form}.onnx"
        quantization.quantize_static(
            subject.path, path, Reader(), form, activation_type=quantization.QuantType.QUInt8
        )
        yield Subject(subject.layerwalk, path, subject.inputs)


def write_numbers(layerwalk: Path, folder: Path, random: np.random.Generator) -> Subject:
    """What no public model has, such as integers this large and floats this small."""
    inputs: Arrays = {
        "long": random.integers(-(2**30), 2**30, (2, 8, 40)),
        "int": random.integers(-(2**31), 2**31, (2, 8, 40), dtype=np.int32),
        "tiny": (10 ** random.uniform(-42, -30, (2, 8, 40))).astype(np.float32),
    }
    aligned: dict[str, Any] = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    nodes = [
        helper.make_node("Log", ["tiny"], ["log"]),
        helper.make_node("Less", ["log", "bound"], ["less"]),
        helper.make_node("Resize", ["log", "", "", "sizes"], ["resized"], **aligned),
    ]
    weights = [
        numpy_helper.from_array(np.array(-80, np.float32), "bound"),
        numpy_helper.from_array(np.array([2, 8, 333]), "sizes"),
    ]
    for name in ("long", "int"):
        other = random.integers(-(2**20), 2**20, 40).astype(inputs[name].dtype)
        weights.append(numpy_helper.from_array(other, f"{name}_operand"))
        nodes += [
            helper.make_node(operator, [name, f"{name}_operand"], [f"{name}_{operator}"])
            for operator in ("Add", "Mul", "Max")
        ]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    outputs = [onnx.ValueInfoProto(name=node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "numbers", ports, outputs, weights)
    path = folder / "numbers.onnx"
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path
    )
    return Subject(layerwalk, path, inputs)


def is_visible(right: Array, planted: Planted) -> bool:
    if planted.wrong.dtype != right.dtype or not np.isfinite(right).all() or not right.size:
        return False
    if planted.wrong.shape != right.shape:
        return True
    change = np.abs(planted.wrong.astype(float) - right)
    return not (change <= planted.least_change * np.abs(right.astype(float)).max()).all()


def plant(
    subjects: list[Subject], operators: tuple[str, ...], make: Mistake, random: np.random.Generator
) -> tuple[Subject, str, Planted, Arrays] | None:
    """Draws a model and a node until the mistake changes the node's result, and the model runs."""
    kinds = "fu" if make is noise else "f"
    suited = [subject for subject in subjects if subject.sites(operators, kinds)]
    for _ in range(TRIES if suited else 0):
        subject = suited[random.integers(len(suited))]
        nodes = subject.sites(operators, kinds)
        site = Site(subject.model, nodes[random.integers(len(nodes))], subject.values, random)
        name = site.node.output[0]
        try:
            with np.errstate(all="ignore"):
                planted = make(site)
            if is_visible(site.right, planted):
                arrays = subject.run(name, planted)
                return (
                    subject,
                    name,
                    planted,
                    {key: x for key, x in arrays.items() if key not in planted.unrecorded},
                )
        except Unusable:
            continue
    return None


def says(explanation: dict[str, Any], planted: Planted) -> bool:
    def matches(given: str | None, wanted: str | float) -> bool:
        if isinstance(wanted, str) or given is None:
            return given == wanted
        return math.isclose(float(given), wanted, rel_tol=0.01)

    return explanation["kind"] == planted.kind and all(
        matches(explanation.get(key), wanted) for key, wanted in planted.says.items()
    )


def grade(culprits: list[dict[str, Any]], name: str, planted: Planted) -> str:
    """A mistake is named "also" if a simpler one gives the same values, and the report says so."""
    if len(culprits) != 1 or name not in culprits[0]["tensors"]:
        return "other culprits" if culprits else "no culprit"
    first = culprits[0]["explanation"]
    if first is None:
        return "unexplained"
    if says(first, planted):
        return "first"
    return "also" if any(says(x, planted) for x in culprits[0]["other_explanations"]) else "another"


def load_subjects(paths: dict[Path, list[str]], folder: Path, seed: int) -> list[Subject]:
    subjects = [write_numbers(LAYERWALK, folder, np.random.default_rng(seed))]
    for path, options in paths.items():
        inputs = generate_inputs(LAYERWALK, path, [*options, "--seed", str(seed)], folder)
        subjects.append(Subject(LAYERWALK, path, inputs))
        if path.stem in QUANTISED:
            subjects += quantise(subjects[-1], folder)
    return subjects


def measure(
    subjects: list[Subject], names: list[str], seed: int, folder: Path, keep: Path | None
) -> Counter[str]:
    grades: Counter[str] = Counter()
    for number, name in enumerate(names):
        operators, make = MISTAKES.get(name, ((), noise))
        drawn = plant(subjects, operators, make, np.random.default_rng([seed, number]))
        if drawn is None:
            print(f"no model suits {name}")
            continue
        subject, tensor, planted, arrays = drawn
        culprits = subject.audit(arrays, folder)
        result = grade(culprits, tensor, planted)
        grades[result] += 1
        if result != ("unexplained" if make is noise else "first"):
            found = [
                (item["tensors"][0], (item["explanation"] or {}).get("text")) for item in culprits
            ]
            print(
                f"{result}: {name} {planted.says} in {subject.path.stem} at {tensor}: {found}",
                flush=True,
            )
            if keep:
                shutil.copy(folder / "device.db", keep / f"{name}-{number}.db")
                shutil.copy(subject.path, keep)
    return grades


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8, help="trials of each mistake")
    parser.add_argument("--noise", type=int, default=100, help="trials with random errors")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=MISTAKES, default=list(MISTAKES))
    parser.add_argument("--models", nargs="+", type=Path, help="in place of the public ones")
    parser.add_argument("--keep", type=Path, help="a folder for the traces of the misses")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    public = {TOOLS.parent / "models/onnx" / f"{name}.onnx": x for name, x in MODELS.items()}
    paths = {path.resolve(): [] for path in arguments.models} if arguments.models else public
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subjects = load_subjects(paths, folder, arguments.seed)
        mistakes = measure(
            subjects, arguments.only * arguments.rounds, arguments.seed, folder, arguments.keep
        )
        noises = measure(
            subjects, ["noise"] * arguments.noise, arguments.seed + 1, folder, arguments.keep
        )
    right = mistakes["first"] + mistakes["also"]
    invented = noises["first"] + noises["also"] + noises["another"]
    print(f"{len(arguments.only)} mistakes in {len(paths)} models:", end=" ")
    print(f"{right} of {mistakes.total()} named; {dict(mistakes)}")
    print(f"random errors: {invented} of {noises.total()} explained; {dict(noises)}")
    return 0 if right >= TARGET * mistakes.total() and invented == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
