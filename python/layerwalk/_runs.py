"""Writing runs to a trace, and reading them. An address is "FILE.db" or "FILE.db@RUN"."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import Array, Path, to_array
from ._command import Report, run, trace_file
from ._models import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._options import Inputs, RecordOptions, TraceOptions

INPUT = 0


class Run(Mapping[str, Array]):
    """One sample's values by tensor name, with "@3" added inside a loop. Each is read when it is
    asked for. An output is the one of the untouched run."""

    def __init__(self, address: Path, sample: int) -> None:
        self._handle, values = _native.open_run(os.fspath(address))
        self.samples = sorted({number for _, number, _, _ in values})
        if sample not in self.samples:
            raise IndexError(f"the run has no sample {sample}; it has {self.samples}")
        self._places: dict[str, int] = {}
        self._inputs: list[str] = []
        for place, (name, number, iteration, role) in enumerate(values):
            if number == sample:
                self._places[f"{name}@{iteration}" if iteration else name] = place
                self._inputs += [name] if role == INPUT and not iteration else []

    @property
    def inputs(self) -> dict[str, Array]:
        return {name: self[name] for name in self._inputs}

    def __getitem__(self, name: str) -> Array:
        return to_array(_native.read(self._handle, self._places[name]))

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def read(address: Path, sample: int = 0) -> Run:
    return Run(address, sample)


def address_of(address: Path, report: Report) -> str:
    return f"{trace_file(address)}@{report.report[0]['name']}"


def trace(model: Model, address: Path, inputs: Inputs = (), **options: Unpack[TraceOptions]) -> str:
    """Runs a model, on generated inputs unless some are given, and returns the run's address."""
    given = {**options, "inputs": inputs, "output": address}
    report = run("trace", [model], given, keeps_in=address)
    if options.get("verbose"):
        print(report, end="")
    return address_of(address, report)


def record(model: Model, address: Path, arrays: Inputs, **options: Unpack[RecordOptions]) -> str:
    """Stores arrays of a model's tensors as a run, as `import` does, and returns its address."""
    given = {**options, "model": model, "output": address}
    return address_of(address, run("import", [], given, keeps_in=address, arrays=arrays))


def merge(traces: Iterable[Path], output: Path) -> list[str]:
    """Gathers traces into one, and joins the shards of each run. Returns the runs' addresses."""
    files = list(dict.fromkeys(trace_file(address) for address in traces))
    rows = run("merge", files, {"output": output}).report
    return [f"{os.fspath(output)}@{row['name']}" for row in rows]


def runs(path: Path) -> list[dict[str, Any]]:
    """What a trace holds, as `layerwalk runs --json` lists it."""
    return list(run("runs", [path], {}).report)


def dump(address: Path, path: Path, *, sample: int | None = None) -> None:
    """Writes one sample's tensors to an .npz file."""
    run("dump", [address], {"output": path, "sample": sample})


def backends() -> list[dict[str, Any]]:
    """Each backend's `name`, `version` and `detail`, and whether it is `available` here."""
    return list(run("backends", [], {}).report)
