from collections.abc import Sequence
from typing import NewType

NetworkHandle = NewType("NetworkHandle", object)
RunHandle = NewType("RunHandle", object)
VerdictHandle = NewType("VerdictHandle", object)
Elements = tuple[str, list[int], bytearray]

def version() -> str: ...
def load(
    path: str, weights: str | None, shapes: list[tuple[str, Sequence[int]]], /
) -> NetworkHandle: ...
def build(
    layers: list[tuple[str, str, str, list[str], list[str]]],
    tensors: list[tuple[str, str, Sequence[int], bool]],
    outputs: list[str],
    /,
) -> NetworkHandle: ...
def describe(network: NetworkHandle, /) -> str: ...
def weight(network: NetworkHandle, name: str, /) -> Elements: ...
def expect(
    network: NetworkHandle, layer: str, kind: str, fields: dict[str, object], /
) -> list[str]: ...
def record(
    network: NetworkHandle,
    address: str,
    sets: list[str],
    precision: str,
    source: str | None,
    version: str | None,
    note: str | None = ...,
    /,
) -> str: ...
def open_run(address: str, /) -> tuple[RunHandle, list[tuple[str, int, str, int]]]: ...
def read(run: RunHandle, index: int, /) -> Elements: ...
def run(
    command: str,
    operands: list[str],
    options: list[tuple[str, str | None]],
    with_json: bool,
    python: str,
    stop: bytearray,
    /,
) -> tuple[bool, str, str, str, VerdictHandle | None]: ...
def verdict_json(verdict: VerdictHandle, /) -> str: ...
def path_length(address: bytes, /) -> int: ...
