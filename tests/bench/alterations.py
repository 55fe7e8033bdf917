"""Alters public ONNX models as converters do, and counts how often `compare` names the layer.

Each alteration gives three trials: as it is, renamed, and folded by ONNX Runtime. It counts if
ONNX Runtime's outputs change; Layerwalk has no say in that. A trial is right if there is one
culprit, of at most 8 layers, which has the altered layer under its name in either file. Unaltered
copies, renamed or folded, must agree.
"""

import argparse
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from speed import LAYERWALK, ROOT, TOOLS

sys.path.insert(0, str(ROOT / "tests" / "support"))

import alter_held_out
from alter_draft import Alteration, Draft
from alter_forms import AS_IT_IS, FOLDED, RENAMED, in_form
from alter_kinds import KINDS
from alter_models import Arrays, Subject, Unusable, answers_of, differ, load_subject

LEAST_TRIALS = 600
TARGET = 0.99
MOST_LAYERS = 8
FORMS_EACH = 3
ATTEMPTS = 4  # At one kind of alteration on one model, before the next model is tried.
UNALTERED = "unaltered"
PUBLIC = TOOLS.parent / "models" / "onnx"


@dataclass(frozen=True)
class Kind:
    name: str
    alter: Alteration
    subjects: list[Subject]


@dataclass(frozen=True)
class Trial:
    label: str  # Its number, or what it is a copy of.
    kind: str
    form: str
    subject: Subject
    model: onnx.ModelProto
    said: str
    blamed: set[str]
    is_reversed: bool

    def __str__(self) -> str:
        what = f"{self.kind} in {self.subject.path.stem}, {self.form}"
        if self.kind == UNALTERED:
            return what
        order = "first" if self.is_reversed else "second"
        return f"{self.label}: {what}, given {order}: {self.said}, at {listed(sorted(self.blamed))}"


def listed(names: list[str]) -> str:
    shown = [name if len(name) <= 40 else f"...{name[-37:]}" for name in names[:MOST_LAYERS]]
    more = f" and {len(names) - MOST_LAYERS} more" if len(names) > MOST_LAYERS else ""
    return f"[{', '.join(shown)}{more}]"


def draw(kind: Kind, random: np.random.Generator) -> tuple[Draft, str, list[Arrays]] | None:
    """An alteration that changes a model's answers, what it is, and the new answers."""
    for index in random.permutation(len(kind.subjects)):
        for _ in range(ATTEMPTS):
            draft = Draft(kind.subjects[index], random)
            try:
                said = kind.alter(draft)
                answers = draft.finish()
            except Unusable:
                continue
            if differ(draft.subject.answers, answers):
                return draft, said, answers
    return None


def trials_of(kinds: list[Kind], seed: int, number: int, folder: Path) -> Iterator[Trial]:
    """Of the alteration with this number. Each round has every kind once, in a new order."""
    turn, place = divmod(number, len(kinds))
    kind = kinds[np.random.default_rng([seed, turn, 0]).permutation(len(kinds))[place]]
    random = np.random.default_rng([seed, number, 1])
    if not (drawn := draw(kind, random)):
        return
    draft, said, answers = drawn
    subject = draft.subject
    for offset, form in enumerate([AS_IT_IS, RENAMED, list(FOLDED)[number % len(FOLDED)]]):
        label = str(number * FORMS_EACH + offset)
        try:
            model, names = in_form(draft.model, form, draft.blamed_in_altered, random, folder)
            own = answers_of(model, subject.samples)
            if differ(answers, own) or not differ(subject.answers, own):
                raise Unusable("this form has other answers")
        except Unusable as error:
            print(f"not counted {label}: {subject.path.stem}, {form}: {error}"[:200], flush=True)
            continue
        blamed = names | draft.blamed_in_original
        yield Trial(label, kind.name, form, subject, model, said, blamed, random.random() < 0.5)


def altered(kinds: list[Kind], seed: int, folder: Path) -> Iterator[Trial]:
    """Ends only when a whole round has given nothing."""
    for start in itertools.count(0, len(kinds)):
        is_barren = True
        for number in range(start, start + len(kinds)):
            for trial in trials_of(kinds, seed, number, folder):
                is_barren = False
                yield trial
        if is_barren:
            return


def copies(subjects: list[Subject], seed: int, folder: Path) -> Iterator[Trial]:
    for subject, form in itertools.product(subjects, [RENAMED, *FOLDED]):
        label = f"{subject.path.stem}-{form.split()[-1]}"
        random = np.random.default_rng([seed, *label.encode()])
        try:
            model, _ = in_form(subject.model, form, set(), random, folder)
            if differ(subject.answers, answers_of(model, subject.samples)):
                raise Unusable("this form has other answers")
        except Unusable as error:
            print(f"not counted: {subject.path.stem}, {form}: {error}"[:200], flush=True)
            continue
        yield Trial(label, UNALTERED, form, subject, model, "", set(), random.random() < 0.5)


def command_for(trial: Trial, original: Path, other: Path, arguments: Any) -> list[str]:
    files = [other, original] if trial.is_reversed else [original, other]
    backends = ["-b", arguments.backend] * 2 if arguments.backend else []
    words = [arguments.layerwalk, "compare", *files, *backends, *trial.subject.options]
    return [str(word) for word in words]


def outcome_of(trial: Trial, command: list[str], timeout: float) -> tuple[str, str]:
    """One of "agreed", "trouble", "right" and "wrong", and what Layerwalk said."""
    try:
        result = subprocess.run(
            [*command, "--json"], capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        return "trouble", f"no verdict in {timeout:g} s"
    if result.returncode not in (0, 1):
        last = result.stderr.decode(errors="replace").strip().splitlines()[-1:]
        return "trouble", f"status {result.returncode}: {''.join(last)[:200]}"
    report = json.loads(result.stdout)
    if result.returncode == 0 or report["verdict"] == "agree":
        return "agreed", "agree"
    culprits = report["culprits"]
    layers = culprits[0]["layers"] if len(culprits) == 1 else []
    is_right = len(layers) <= MOST_LAYERS and trial.blamed.intersection(layers)
    named = [f"{x['cause']} {listed(x['layers'])} {(x['detail'] or '')[:100]}" for x in culprits]
    said = " | ".join([f"{len(culprits)} culprit(s)", *named[:2]])
    return "right" if is_right else "wrong", said


def run(trial: Trial, folder: Path, arguments: Any) -> str:
    other = folder / "altered.onnx"
    onnx.save(trial.model, other)
    command = command_for(trial, trial.subject.path, other, arguments)
    outcome, said = outcome_of(trial, command, arguments.timeout)
    if outcome != ("agreed" if trial.kind == UNALTERED else "right"):
        line = " ".join(f"{trial} => {said}".split())
        print(f"miss {line}", flush=True)
        if arguments.keep:
            keep(trial, other, line, arguments)
    return outcome


def keep(trial: Trial, other: Path, line: str, arguments: Any) -> None:
    folder = arguments.keep.resolve() / trial.label
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(other, folder / other.name)
    original = folder / "original.onnx"
    original.unlink(missing_ok=True)
    original.symlink_to(trial.subject.path)
    command = command_for(trial, original, folder / other.name, arguments)
    (folder / "repeat.sh").write_text(f'# {line}\n{shlex.join(command)} "$@"\n')


def load_subjects(places: list[Path]) -> list[Subject]:
    subjects = []
    for place in places:
        for path in sorted(place.glob("*.onnx")) if place.is_dir() else [place]:
            try:
                subjects.append(load_subject(path.resolve()))
            except Unusable as error:
                print(f"left out: {path.name}: {error}"[:200], flush=True)
    return subjects


def is_held_back(subject: Subject) -> bool:
    is_public = (PUBLIC / subject.path.name).exists()
    return not is_public or subject.path.stem in alter_held_out.MODELS


def plan(arguments: Any) -> tuple[list[Kind], list[Subject]]:
    """The kinds of alteration, each with its models, and the models whose copies are tried."""
    subjects = load_subjects(arguments.models or [PUBLIC])
    kinds = []
    if arguments.held_out:
        kinds += [Kind(name, alter, subjects) for name, alter in alter_held_out.KINDS.items()]
        subjects = [subject for subject in subjects if is_held_back(subject)]
    elif not arguments.models:
        subjects = [subject for subject in subjects if not is_held_back(subject)]
    kinds += [Kind(name, alter, subjects) for name, alter in KINDS.items()]
    if arguments.kinds:
        names = [UNALTERED, *(kind.name for kind in kinds)]
        for start in arguments.kinds:
            if not any(name.startswith(start) for name in names):
                raise SystemExit(f"no kind starts with {start}; there are {', '.join(names)}")
        kinds = [kind for kind in kinds if kind.name.startswith(tuple(arguments.kinds))]
        if not UNALTERED.startswith(tuple(arguments.kinds)):
            subjects = []
    return [kind for kind in kinds if kind.subjects], subjects


def show(title: str, rows: dict[str, Counter[str]]) -> None:
    print(f"\n{title:34}{'counted':>8}{'agreed':>8}{'trouble':>8}{'right':>8}")
    for name, row in sorted(rows.items()):
        print(f"{name:34}{row.total():8}{row['agreed']:8}{row['trouble']:8}{row['right']:8}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trials", type=int, default=LEAST_TRIALS)
    add("--seed", type=int, default=0)
    add(
        "--only", type=int, nargs="+", metavar="N", help="repeat trials of a run with these options"
    )
    add("--layerwalk", type=Path, default=LAYERWALK, metavar="PATH")
    add("--models", type=Path, nargs="+", metavar="PATH", help="ONNX files, or folders of them")
    add("--kinds", nargs="+", metavar="START", help=f"such as field, weight/gain or {UNALTERED}")
    add("--backend", help="for both sides; by default, compare chooses")
    add("--held-out", action="store_true", help="the kinds and models kept out of development")
    add(
        "--keep", type=Path, metavar="DIR", help="save each miss, with a repeat.sh that tells of it"
    )
    add("--timeout", type=float, default=120, help="seconds for one verdict")
    arguments = parser.parse_args()
    for path in [arguments.layerwalk, *(arguments.models or [PUBLIC])]:
        if not path.exists():
            parser.error(f"{path} does not exist")
    arguments.layerwalk = arguments.layerwalk.resolve()
    return arguments


def repeat(kinds: list[Kind], folder: Path, arguments: Any) -> bool:
    outcomes = []
    for number in arguments.only:
        for trial in trials_of(kinds, arguments.seed, number // FORMS_EACH, folder):
            if trial.label == str(number):
                outcomes.append(run(trial, folder, arguments))
                if outcomes[-1] == "right":
                    print(f"right {trial}")
    return outcomes == ["right"] * len(arguments.only)


def measure(kinds: list[Kind], subjects: list[Subject], folder: Path, arguments: Any) -> bool:
    start = time.monotonic()
    by_kind, by_form, by_model = (defaultdict[str, Counter[str]](Counter) for _ in range(3))
    by_kind.update({kind.name: Counter() for kind in kinds})
    for trial in itertools.islice(altered(kinds, arguments.seed, folder), arguments.trials):
        outcome = run(trial, folder, arguments)
        by_kind[trial.kind][outcome] += 1
        by_form[trial.form][outcome] += 1
        by_model[trial.subject.path.stem][outcome] += 1
    same = Counter(run(x, folder, arguments) for x in copies(subjects, arguments.seed, folder))

    show("Kind", by_kind)
    show("Model", by_model)
    show("Form", by_form)
    total = sum(by_form.values(), Counter[str]())
    share = total["right"] / max(total.total(), 1)
    print(
        f"\n{total.total()} trials (at least {LEAST_TRIALS}): {total['agreed']} agreed (none may), "
        f"{total['trouble']} trouble, {total['right']} right, {share:.1%} (at least {TARGET:.0%})\n"
        f"{same['agreed']} of {same.total()} unaltered copies agree (all must), "
        f"{same['trouble']} trouble\n{time.monotonic() - start:.0f} s"
    )
    are_found = total.total() >= LEAST_TRIALS and total["agreed"] == 0 and share >= TARGET
    return are_found and same["agreed"] == same.total() > 0


def main() -> int:
    arguments = parse_arguments()
    kinds, subjects = plan(arguments)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only and kinds:
            return 0 if repeat(kinds, Path(folder), arguments) else 1
        return 0 if measure(kinds, subjects, Path(folder), arguments) else 1


if __name__ == "__main__":
    sys.exit(main())
