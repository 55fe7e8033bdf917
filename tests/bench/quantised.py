"""Alters public ONNX models, quantises them, and counts how often `compare` names the layer.

An alteration counts if ONNX Runtime shows it to double the error that quantising alone gives the
outputs; Layerwalk has no say in that. A trial is right if the first culprit says that the models
differ, has at most 8 layers, and has the altered one. An unaltered twin may lose too much to
quantisation, but none of its layers may be said to differ. Both files run on the reference, so that
no fault of a runtime's kernels is among the findings.
"""

import argparse
import contextlib
import io
import itertools
import json
import logging
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from alterations import MOST_LAYERS, PUBLIC, UNALTERED, listed, load_subjects, show
from speed import LAYERWALK

# isort: split
import alter_held_out
from alter_draft import Draft
from alter_kinds import KINDS
from alter_models import Arrays, Subject, Unusable, answers_of, apart
from edits import name_of, nodes_of
from onnx import version_converter
from onnxruntime import quantization, set_default_logger_severity

LEAST_TRIALS = 300
TARGET = 0.95
SAMPLES = 2
LEAST_OPSET = 13  # That has a scale for each channel.
ATTEMPTS = 6  # At one kind of alteration, before the next is tried.
RECIPES: dict[str, dict[str, Any]] = {
    "QDQ": {},
    "QDQ, per channel": {"per_channel": True, "reduce_range": True},
    "QOperator": {
        "quant_format": quantization.QuantFormat.QOperator,
        "activation_type": quantization.QuantType.QUInt8,
        "weight_type": quantization.QuantType.QUInt8,
    },
    "dynamic": {"weight_type": quantization.QuantType.QUInt8},
}


@dataclass(frozen=True)
class Twin:
    subject: Subject
    recipe: str
    model: onnx.ModelProto
    error: float
    kind: str = UNALTERED
    said: str = ""
    blamed: frozenset[str] = frozenset()

    def __str__(self) -> str:
        what = f"{self.kind} in {self.subject.path.stem}, {self.recipe}, error {self.error:.2g}"
        return f"{what}: {self.said}, at {listed(sorted(self.blamed))}" if self.said else what


class Calibration:
    def __init__(self, samples: list[Arrays]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self.rest, None)


def prepare(path: Path, folder: Path) -> Path:
    """The quantiser would itself raise an old opset, and takes only initialisers for weights."""
    model = onnx.load(path)
    if any(x.domain == "" and x.version < LEAST_OPSET for x in model.opset_import):
        with contextlib.suppress(RuntimeError, onnx.shape_inference.InferenceError):
            model = version_converter.convert_version(model, LEAST_OPSET)
    model.ir_version = max(model.ir_version, 7)
    graph = model.graph
    for node in list(graph.node):
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    weights = {item.name for item in graph.initializer}
    for item in [item for item in graph.input if item.name in weights]:
        graph.input.remove(item)
    onnx.save(model, folder / path.name)
    return folder / path.name


def load(places: list[Path], folder: Path) -> list[Subject]:
    paths = [x for p in places for x in (sorted(p.glob("*.onnx")) if p.is_dir() else [p])]
    subjects = load_subjects([prepare(path, folder) for path in paths])
    return [replace(x, samples=x.samples[:SAMPLES], answers=x.answers[:SAMPLES]) for x in subjects]


def quantise(model: onnx.ModelProto, recipe: str, samples: list[Arrays]) -> onnx.ModelProto:
    """Layers are given the names that Layerwalk knows them by, since their tensors get others."""
    for node in nodes_of(model.graph):
        node.name = name_of(node)
    logging.disable()
    set_default_logger_severity(4)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        source, result = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        onnx.save(model, source)
        try:
            if recipe == "dynamic":
                quantization.quantize_dynamic(source, result, **RECIPES[recipe])
            else:
                reader = Calibration(samples)
                quantization.quantize_static(source, result, reader, **RECIPES[recipe])
        except Exception as error:  # The quantiser's errors have no narrower base class.
            raise Unusable(f"ONNX Runtime does not quantise it: {error}") from error
        return onnx.load(result)


def error_of(subject: Subject, model: onnx.ModelProto) -> float:
    """The relative L2 error of the worst output, over all samples."""
    answers = answers_of(model, subject.samples)
    worst = 0.0
    for name in subject.answers[0]:
        pairs = [(a[name], b[name]) for a, b in zip(subject.answers, answers, strict=True)]
        if any(a.shape != b.shape for a, b in pairs):
            raise Unusable("its outputs have other shapes")
        expected, actual = (
            np.concatenate([x.ravel() for x in side]).astype(float)
            for side in zip(*pairs, strict=True)
        )
        size = max(float(np.linalg.norm(expected)), sys.float_info.min)
        worst = max(worst, np.nan_to_num(np.linalg.norm(actual - expected) / size, nan=np.inf))
    return worst


def loses_a_relu(model: onnx.ModelProto, recipe: str) -> bool:
    """In QOperator form the quantiser drops a ReLU after a max pool, which is an alteration."""
    pooled = {name for x in nodes_of(model.graph) if x.op_type == "MaxPool" for name in x.output}
    relus = (x for x in nodes_of(model.graph) if x.op_type == "Relu")
    return recipe == "QOperator" and any(x.input[0] in pooled for x in relus)


def unaltered_twins(subjects: list[Subject]) -> Iterator[Twin]:
    for subject, recipe in itertools.product(subjects, RECIPES):
        try:
            if loses_a_relu(subject.model, recipe):
                raise Unusable("the quantiser drops a ReLU")
            model = apart(quantise, subject.model, recipe, subject.samples)
            error = error_of(subject, model)
        except Unusable as failure:
            print(f"left out: {subject.path.stem}, {recipe}: {failure}"[:160], flush=True)
            continue
        if 0 < error < np.inf:
            yield Twin(subject, recipe, model, error)


def heirs(draft: Draft, quantised: onnx.ModelProto) -> set[str]:
    """What the altered layers are called once they are quantised. A ReLU that the quantiser takes
    away lives on in the range of the layer that now gives its result."""
    altered = [x for x in nodes_of(draft.model.graph) if name_of(x) in draft.blamed_in_altered]
    names = {name_of(node) + end for node in altered for end in ("", "_quant")}
    results = {name + end for node in altered for name in node.output for end in ("", "_quantized")}
    makers = (node for node in nodes_of(quantised.graph) if results.intersection(node.output))
    return names | {name_of(node) for node in makers}


def alter(twin: Twin, kind: str, random: np.random.Generator) -> Twin:
    draft = Draft(twin.subject, random)
    said = (KINDS | alter_held_out.KINDS)[kind](draft)
    draft.finish()
    model = apart(quantise, draft.model, twin.recipe, twin.subject.samples)
    error = error_of(twin.subject, model)
    if error < 2 * twin.error:
        raise Unusable("it does not double the error")
    blamed = frozenset(heirs(draft, model) | draft.blamed_in_original)
    return Twin(twin.subject, twin.recipe, model, error, kind, said, blamed)


def altered_twins(twins: list[Twin], seed: int) -> Iterator[Twin]:
    """Each round has every kind once. It ends only when a whole round has given nothing."""
    for turn in itertools.count():
        is_barren = True
        for place, kind in enumerate(KINDS | alter_held_out.KINDS):
            random = np.random.default_rng([seed, turn, place])
            for index in random.permutation(len(twins))[:ATTEMPTS]:
                with contextlib.suppress(Unusable):
                    yield alter(twins[index], kind, random)
                    is_barren = False
                    break
        if is_barren:
            return


def write(twin: Twin, folder: Path) -> list[str]:
    """Gives the arguments of `layerwalk` that judge it."""
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    onnx.save(twin.model, folder / "int8.onnx")
    for number, sample in enumerate(twin.subject.samples):
        np.savez(folder / "inputs" / f"{number}.npz", allow_pickle=False, **sample)
    words = ["compare", twin.subject.path, folder / "int8.onnx", "--inputs", folder / "inputs"]
    return [str(word) for word in (*words, "-b", "reference", "-b", "reference")]


def judge(command: list[str], blamed: frozenset[str]) -> tuple[str, str]:
    """One of "agreed", "trouble", "lossy", "right" and "wrong", and what Layerwalk said."""
    result = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1):
        return "trouble", result.stderr.strip()[-200:]
    culprits = json.loads(result.stdout)["culprits"]
    if not culprits:
        return "agreed", "agree"
    named = [f"{x['cause']} {listed(x['layers'])} {(x['detail'] or '')[:100]}" for x in culprits]
    said = " | ".join([f"{len(culprits)} culprit(s)", *named[:2]])
    if all(culprit["cause"] in ("quantisation", "drift") for culprit in culprits):
        return "lossy", said
    cause, layers = culprits[0]["cause"], culprits[0]["layers"]
    is_right = cause == "models_differ" and len(layers) <= MOST_LAYERS and blamed & set(layers)
    return "right" if is_right else "wrong", said


def run(twin: Twin, folder: Path, layerwalk: Path) -> str:
    outcome, said = judge([str(layerwalk), *write(twin, folder)], twin.blamed)
    if outcome != ("agreed" if twin.kind == UNALTERED else "right"):
        print(" ".join(f"{outcome} {twin} => {said}".split()), flush=True)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trials", type=int, default=LEAST_TRIALS)
    add("--seed", type=int, default=0)
    add("--layerwalk", type=Path, default=LAYERWALK, metavar="PATH")
    add("--models", type=Path, nargs="+", metavar="PATH", help="ONNX files, or folders of them")
    arguments = parser.parse_args()
    by_kind, by_recipe = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        twins = list(unaltered_twins(load(arguments.models or [PUBLIC], Path(folder))))
        same = Counter(run(twin, Path(folder), arguments.layerwalk) for twin in twins)
        for twin in itertools.islice(altered_twins(twins, arguments.seed), arguments.trials):
            outcome = run(twin, Path(folder), arguments.layerwalk)
            by_kind[twin.kind][outcome] += 1
            by_recipe[twin.recipe][outcome] += 1
    show("Kind", by_kind)
    show("Recipe", by_recipe)
    total = sum(by_recipe.values(), Counter[str]())
    share = total["right"] / max(total.total(), 1)
    print(
        f"\n{total.total()} trials (at least {LEAST_TRIALS}): {total['agreed']} agreed, "
        f"{total['trouble']} trouble, {total['right']} right, {share:.1%} (at least {TARGET:.0%})\n"
        f"{same.total()} unaltered twins: {same['wrong']} said to differ (none may), "
        f"{same['trouble']} trouble, {same['lossy']} lose too much, {same['agreed']} agree"
    )
    are_spared = same["wrong"] + same["trouble"] == 0
    return 0 if total.total() >= LEAST_TRIALS and share >= TARGET and are_spared else 1


if __name__ == "__main__":
    sys.exit(main())
