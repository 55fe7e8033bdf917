"""From a model to a picture, a specification or ONNX, and back to the specification."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._arrays import Path
from ._command import Verdict, run
from ._models import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import CheckOptions, DrawOptions, ExportOptions, ModelOptions, SnapshotOptions


def show(model: Model, **options: Unpack[ModelOptions]) -> str:
    """The table of a model's inputs, outputs, layers and costs."""
    return run("show", [model], options, with_json=False).text


def draw(model: Model, path: Path, **options: Unpack[DrawOptions]) -> None:
    """Writes a picture: .svg, .png, .pdf, .dot or .html."""
    run("draw", [model], {**options, "output": path})


def snapshot(model: Model, path: Path, **options: Unpack[SnapshotOptions]) -> None:
    """Pins a model's layers and weights in a specification."""
    run("snapshot", [model], {**options, "output": path})


def check(model: Model, path: Path, **options: Unpack[CheckOptions]) -> None:
    """Raises AssertionError, with every mismatch, unless the model meets the specification."""
    __tracebackhide__ = True
    Verdict.of(run("check", [model, path], options)).assert_agree()


def export(model: Model, path: Path, **options: Unpack[ExportOptions]) -> None:
    """Writes a model of any format as ONNX."""
    run("export", [model], {**options, "output": path})
