"""Writing runs to a trace, and reading them. An address is "FILE.db" or "FILE.db@RUN"."""

import os
from collections.abc import Iterator, Mapping

from . import _native
from ._arrays import Array, Path, Samples, as_files, to_array
from ._network import Network, load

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


def handle_of(model: Network | Path) -> "_native.NetworkHandle":
    return (model if isinstance(model, Network) else load(model))._handle


def trace(
    model: Network | Path,
    address: Path,
    inputs: Samples = (),
    *,
    backend: str = "reference",
    seed: int = 0,
) -> str:
    """Runs a model, on generated inputs unless some are given, and returns the run's address."""
    with as_files(inputs) as sets:
        return _native.trace(handle_of(model), os.fspath(address), sets, backend, seed)


def record(
    model: Network | Path, address: Path, arrays: Samples, *, precision: str = "model"
) -> str:
    """Stores arrays that are named after a model's tensors as a run, and returns its address."""
    with as_files(arrays) as sets:
        return _native.record(handle_of(model), os.fspath(address), sets, precision, None, None)
