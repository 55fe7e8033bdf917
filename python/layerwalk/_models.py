"""From what may stand for a model to the files that the library reads."""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from ._arrays import Path

if TYPE_CHECKING:
    from ._network import Network


@runtime_checkable
class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class ExportedProgram(Protocol):
    @property
    def graph_signature(self) -> Any: ...


Model: TypeAlias = "Path | Network | ModelProto | ExportedProgram"


@dataclass(frozen=True)
class Source:
    path: str
    weights: str | None = None
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    folder: tempfile.TemporaryDirectory[str] | None = None
    """Holds the file of a model that was given in memory, for as long as it is needed."""

    def __reduce__(self) -> tuple[Any, ...]:
        if self.folder is not None:
            raise TypeError("a network that has no file cannot go to another process; save it")
        return Source, (self.path, self.weights, self.shapes)

    def lasting_path(self, trace: str) -> str:
        """A trace refers to its model's file, so one from memory is saved beside it."""
        if self.folder is None:
            return self.path
        with open(self.path, "rb") as file:
            digest = hashlib.sha256(file.read()).hexdigest()[:12]
        path = f"{os.path.splitext(trace)[0]}.{digest}{os.path.splitext(self.path)[1]}"
        if not (os.path.exists(path) and filecmp.cmp(self.path, path, shallow=False)):
            shutil.copyfile(self.path, path)
        return path


def source_of(model: Model) -> Source:
    if isinstance(model, str | os.PathLike):
        return Source(os.fspath(model))
    if hasattr(model, "_source"):
        source: Source = model._source
        return source
    folder = tempfile.TemporaryDirectory(prefix="layerwalk-")
    if isinstance(model, ModelProto):
        path = os.path.join(folder.name, "model.onnx")
        with open(path, "wb") as file:
            file.write(model.SerializeToString())
    elif isinstance(model, ExportedProgram):
        path = os.path.join(folder.name, "model.pt2")
        sys.modules["torch"].export.save(model, path)
    else:
        folder.cleanup()
        raise TypeError(
            "a model is a path, a Network, an onnx.ModelProto or a torch.export.ExportedProgram, "
            f"and not {type(model).__name__}"
        )
    return Source(path, folder=folder)
