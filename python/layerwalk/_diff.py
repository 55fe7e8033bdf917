"""The verdict on two runs, or on one."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._arrays import Path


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


@dataclass(frozen=True)
class Diff:
    """str() gives the verdict as the command prints it. `report` is all that --json gives."""

    agree: bool
    compared: int
    culprits: list[Culprit]
    report: dict[str, Any] = field(repr=False)
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        raise TypeError("a Diff is neither true nor false; test its `agree`")


def judge(
    runs: Iterable[Path],
    models: Iterable[Path],
    pairs: Path | None,
    atol: float | None,
    rtol: float | None,
    allow_unjudged: bool,
) -> Diff:
    limits = () if atol is None and rtol is None else (atol or 0, rtol or 0)
    mapping = None if pairs is None else os.fspath(pairs)
    addresses = [os.fspath(run) for run in runs]
    paths = [os.fspath(model) for model in models]
    data, text = _native.diff(addresses, paths, mapping, allow_unjudged, *limits)
    report = json.loads(data)
    fields = Culprit.__dataclass_fields__
    culprits = [Culprit(**{name: row[name] for name in fields}) for row in report["culprits"]]
    return Diff(report["verdict"] == "agree", report["compared"], culprits, report, text)


def diff(
    a: Path,
    b: Path,
    *,
    models: Iterable[Path] = (),
    pairs: Path | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    allow_unjudged: bool = False,
) -> Diff:
    """Compares two runs. `models` says where their models are, if they have moved."""
    return judge([a, b], models, pairs, atol, rtol, allow_unjudged)


def audit(
    run: Path,
    *,
    models: Iterable[Path] = (),
    atol: float | None = None,
    rtol: float | None = None,
    allow_unjudged: bool = False,
) -> Diff:
    """Replays one run against the reference."""
    return judge([run], models, None, atol, rtol, allow_unjudged)
