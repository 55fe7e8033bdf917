"""The keywords of each function, for type checkers. Each is the command's option of that name.

A flag is True. A list gives the option again for each item, and so does a mapping, as NAME=VALUE.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike
from typing_extensions import Required

from ._arrays import Array, Path

Sample = Path | Mapping[str, ArrayLike]
Inputs = Sample | Iterable[Sample] | Array
Names = str | Iterable[str]
Paths = Path | Iterable[Path]
Mark = float | Mapping[str, float]
Shard = tuple[int, int] | str


class WeightOptions(TypedDict, total=False):
    weights: Paths | None


class ModelOptions(WeightOptions, total=False):
    shape: Mapping[str, Sequence[int]]


class InputOptions(ModelOptions, total=False):
    input: Mapping[str, Path | ArrayLike] | Path | Array | list[Path | Array]
    value: Mapping[str, ArrayLike]
    prompt: str
    tokenizer: Any
    seed: int
    samples: int
    shard: Shard
    mean: float | Sequence[float]
    scale: float | Sequence[float]
    bgr: bool


class RunOptions(TypedDict, total=False):
    memory: int | str
    timeout: float


class RecordingOptions(TypedDict, total=False):
    only: Names
    stats_only: bool


class LimitOptions(TypedDict, total=False):
    atol: float | None
    rtol: float | None
    tolerance: Mapping[str, tuple[float, float]]
    allow_unjudged: bool


class VerdictOptions(LimitOptions, total=False):
    html: Path
    junit: Path
    all: bool
    no_explain: bool


class TwinOptions(TypedDict, total=False):
    pairs: Path | None
    min_sqnr: Mark
    min_top1: Mark
    min_top5: Mark
    max_kl: Mark


class TraceOptions(InputOptions, RunOptions, RecordingOptions, total=False):
    backend: str
    verbose: bool


class RecordOptions(WeightOptions, RecordingOptions, total=False):
    precision: str
    layout: str
    map: Path
    inputs: Path


class CompareOptions(InputOptions, RunOptions, VerdictOptions, TwinOptions, total=False):
    inputs: Inputs
    backend: Names
    output: Path
    steps: int
    feedback: Mapping[str, str]


class AuditOptions(VerdictOptions, total=False):
    models: Paths
    witness: Path


class DiffOptions(AuditOptions, TwinOptions, ModelOptions, total=False):
    output: Path
    normalise: bool
    literal: bool
    allow_missing: bool


class ReduceOptions(LimitOptions, total=False):
    output: Required[Path]
    culprit: int
    models: Paths


class AdviseOptions(InputOptions, total=False):
    inputs: Inputs
    precision: Literal["fp16", "bf16"]
    keep: int
    target_error: float
    at: Names
    all: bool
    html: Path


class ExerciseOptions(WeightOptions, total=False):
    output: Required[Path]
    cases: int
    first: int
    seed: int
    spec: Path
    shard: Shard
    timeout: float
    allow_unjudged: bool
    junit: Path


class DrawOptions(ModelOptions, total=False):
    overview: bool
    expand: bool
    fold: bool
    from_: Names
    to: Names
    around: Names
    radius: int
    overlay: Literal["error", "time", "multiply-adds"]
    trace: Paths
    names: bool
    no_names: bool
    direction: Literal["down", "right"]
    theme: Literal["auto", "light", "dark"]


class SnapshotOptions(ModelOptions, total=False):
    graph_only: bool


class CheckOptions(ModelOptions, total=False):
    update: bool
    junit: Path


class ExportOptions(ModelOptions, total=False):
    opset: int
