"""The verdict on two runs or two models, or on one run."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _command
from ._arrays import Path
from ._command import Verdict
from ._models import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import AuditOptions, CompareOptions, DiffOptions, ReduceOptions


@dataclass(frozen=True)
class Culprit:
    side: str
    cause: str
    layers: list[str]
    tensors: list[str]
    detail: str | None
    explanation: dict[str, Any] | None = None
    """The mistake that gives the wrong values: its `kind`, its `text`, and more by kind."""
    cures: list[dict[str, Any]] = field(default_factory=list)


class Diff(Verdict):
    """Whether two runs or two models agree, and if not, where."""

    @cached_property
    def compared(self) -> int:
        return int(self.report["compared"])

    @cached_property
    def culprits(self) -> list[Culprit]:
        return [culprit_of(row) for row in self.report["culprits"]]


def culprit_of(row: dict[str, Any]) -> Culprit:
    """A change between two models has no cause but that."""
    stated = {name: row[name] for name in Culprit.__dataclass_fields__ if name in row}
    return Culprit(**{"cause": "models_differ", "detail": None, **stated})


@dataclass(frozen=True)
class Reduction:
    layers: int
    confirmed: bool
    """Whether the backend showed the fault again on the small model."""


def compare(model: Model, other: Model | None = None, **options: Unpack[CompareOptions]) -> Diff:
    """Runs a model on two backends, or two models, and names the layers that are wrong."""
    models = [model] if other is None else [model, other]
    return Diff.of(_command.run("compare", models, options, keeps_in=options.get("output")))


def diff(a: Model, b: Model, **options: Unpack[DiffOptions]) -> Diff:
    """Compares two runs, or two models. `models` says where runs' models are, if they moved."""
    return Diff.of(_command.run("diff", [a, b], options))


def audit(run: Path, **options: Unpack[AuditOptions]) -> Diff:
    """Replays one run against the reference."""
    return Diff.of(_command.run("audit", [run], options))


def reduce(a: Path, b: Path | None = None, **options: Unpack[ReduceOptions]) -> Reduction:
    """Cuts a culprit of one run, or of two, out as a small model in the folder `output`."""
    return Reduction(**_command.run("reduce", [a] if b is None else [a, b], options).report)
