"""Which layers to keep in float, and where a backend is wrong on generated models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._command import Report, Verdict, run
from ._models import Model, source_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import AdviseOptions, ExerciseOptions


class Advice(Report):
    @property
    def keep_float(self) -> list[str]:
        """The nodes, by the names that the quantiser takes."""
        return list(self.report["keep_float"])

    @property
    def ranking(self) -> list[dict[str, Any]]:
        return list(self.report["ranking"])

    @property
    def error_before(self) -> float:
        return float(self.report["error_before"])

    @property
    def error_after(self) -> float:
        return float(self.report["error_after"])

    @property
    def meets_target(self) -> bool:
        """False only if there is a `target_error`, and the advice does not reach it."""
        return not self._differs


class Exercise(Verdict):
    """It agrees if no fault was found."""

    @property
    def faults(self) -> list[dict[str, Any]]:
        return list(self.report["faults"])


def advise(
    model: Model, quantised: Model | None = None, **options: Unpack[AdviseOptions]
) -> Advice:
    """Says which layers to keep in float, for a quantised twin or for a `precision`."""
    return Advice.of(run("advise", [model] if quantised is None else [model, quantised], options))


def exercise(
    backend: str, *, like: Model | None = None, **options: Unpack[ExerciseOptions]
) -> Exercise:
    """Tests a backend on small generated models, and cuts each fault out into `output`."""
    source = None if like is None else source_of(like)
    model = {} if source is None else {"like": source.path, "weights": source.weights}
    return Exercise.of(run("exercise", [], {**model, **options, "backend": backend}))
