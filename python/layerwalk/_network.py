"""A loaded network and its layers."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import _native
from ._arrays import Array, Path, to_array
from ._command import run
from ._models import Model, Source, source_of

MOST_LAYERS_SHOWN = 24


@dataclass(frozen=True)
class Port:
    """An input or an output. An open dimension is its name, or None."""

    name: str
    dtype: str
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class Layer:
    """An optional input or output that is left out is None."""

    name: str
    kind: str
    source_op: str
    inputs: list[str | None]
    outputs: list[str | None]
    descriptor: dict[str, Any]
    module: str | None = None
    file: str | None = None
    line: int | None = None


class Network:
    """Iterating over it visits every layer in order, with those of sub-graphs after their owner."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._handle = _native.load(source.path, source.weights, list(source.shapes.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self._source,)

    def __repr__(self) -> str:
        return f"<Network {os.path.basename(self._source.path)!r}: {len(self)} layers>"

    def _repr_svg_(self) -> str:
        """How Jupyter shows it: whole if it is small, and else as an overview."""
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "network.svg")
            run("draw", [self], {"output": path, "overview": len(self) > MOST_LAYERS_SHOWN})
            with open(path, encoding="utf-8") as picture:
                return picture.read()

    @cached_property
    def _shown(self) -> Any:
        return json.loads(_native.describe(self._handle))

    @cached_property
    def _layers(self) -> dict[str, Layer]:
        fields = Layer.__dataclass_fields__
        rows = self._shown["layers"]
        return {row["name"]: Layer(*map(row.get, fields)) for row in rows}

    @property
    def format(self) -> str:
        return str(self._shown["format"])

    @property
    def inputs(self) -> list[Port]:
        return [Port(row["name"], row["dtype"], row["shape"]) for row in self._shown["inputs"]]

    @property
    def outputs(self) -> list[Port]:
        return [Port(row["name"], row["dtype"], row["shape"]) for row in self._shown["outputs"]]

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._layers.values())

    def __len__(self) -> int:
        return len(self._layers)

    def __getitem__(self, name: str) -> Layer:
        return self._layers[name]

    def weight(self, name: str) -> Array:
        """A copy of a weight as it is stored. A type that numpy lacks is widened."""
        return to_array(_native.weight(self._handle, name))

    def assert_layer(self, name: str, kind: str, /, **fields: object) -> None:
        """Raises AssertionError with every stated field that the layer does not have."""
        __tracebackhide__ = True  # pytest then reports the caller's line.
        mismatches = _native.expect(self._handle, name, kind, fields)
        if mismatches:
            raise AssertionError("\n".join(mismatches))


def load(
    path: Model, *, weights: Path | None = None, shapes: Mapping[str, Sequence[int]] | None = None
) -> Network:
    """Reads a model of any format. `shapes` gives open inputs their sizes."""
    source = source_of(path)
    companion = source.weights if weights is None else os.path.abspath(weights)
    sizes = {**source.shapes, **(shapes or {})}
    return Network(Source(os.path.abspath(source.path), companion, sizes, source.folder))
