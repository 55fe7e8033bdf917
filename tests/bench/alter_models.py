"""The models that are altered, and ONNX Runtime's word on whether two give the same answers."""

import copy
import functools
import itertools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from edits import graphs_of, inputs_of, nodes_of
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Array = NDArray[Any]
Arrays = dict[str, Array]
Shape = tuple[int, ...]
Result = TypeVar("Result")

LEAST_CHANGE = 1e-4  # Of an output's peak.
FLOAT_RANGES = ((-1, 1), (0, 1), (-3, 3), (-1, 1))  # One sample for each.
STROKE = 3  # Pixels, in the last sample's pictures.
# A batch, and any other open size. The first pair that runs is used.
OPEN_SIZES = ((2, 64), (1, 64), (1, 224), (1, 1280))
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")
LEVELS = {
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
}

# What a model's file does not say about its inputs. Both ONNX Runtime and Layerwalk are told.
SHAPES: dict[str, dict[str, Shape]] = {
    "silero-vad": {"input": (1, 576), "state": (2, 1, 128)},
    "silero-vad-op18-ifless": {"input": (1, 576), "state": (2, 1, 128)},
    "tiny-gpt2-fp32": {
        "input_ids": (2, 8),
        "position_ids": (2, 8),
        "attention_mask": (2, 12),
        **{f"past_{layer}": (2, 2, 4, 4, 8) for layer in range(5)},
    },
}
VALUES = {"silero-vad": {"sr": 16000}, "silero-vad-op18-ifless": {"sr": 16000}}


class Unusable(Exception):
    """A model that cannot serve, or an alteration that does not suit one."""


@dataclass(frozen=True)
class Subject:
    path: Path
    model: ModelProto
    options: list[str]  # For `layerwalk compare`.
    samples: list[Arrays]
    answers: list[Arrays]
    shapes: dict[str, Shape]  # Of its tensors in the samples, where known.
    data: set[str]  # The float32 tensors that depend on the values of the inputs.
    is_valid: bool  # Some public models run, though ONNX's checker refuses them.


def is_valid(model: ModelProto) -> bool:
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError:
        return False
    return True


def session_of(model: ModelProto, level: str = "none", saved: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if saved:
        options.optimized_model_filepath = str(saved)
    try:
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
    except Exception as error:  # The runtime's errors have no narrower base class.
        raise Unusable(f"ONNX Runtime does not load it: {error}") from error


@functools.cache
def worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function: Callable[..., Result], *arguments: object) -> Result:
    """Calls it in a child process, since some altered models crash ONNX Runtime."""
    try:
        return worker().submit(function, *arguments).result()
    except BrokenProcessPool as error:
        worker.cache_clear()
        raise Unusable("ONNX Runtime crashes on it") from error


def run_samples(model: ModelProto, samples: list[Arrays]) -> list[Arrays]:
    session = session_of(model)
    names = [item.name for item in session.get_outputs()]
    try:
        results = [zip(names, session.run(names, sample), strict=True) for sample in samples]
    except Exception as error:
        raise Unusable(f"ONNX Runtime does not run it: {error}") from error
    return [{name: x for name, x in result if isinstance(x, np.ndarray)} for result in results]


def answers_of(model: ModelProto, samples: list[Arrays]) -> list[Arrays]:
    """The outputs that are tensors, with every optimisation off."""
    return apart(run_samples, model, samples)


def is_close(a: Array, b: Array, limit: float) -> bool:
    """Also if `b` is `a` in a layout that has another shape. An altered file declares its shapes,
    and a layout that they account for is no difference."""
    if a.shape == b.shape:
        return bool(np.allclose(a, b, rtol=0, atol=limit, equal_nan=True))
    layouts = (b.transpose(order) for order in itertools.permutations(range(b.ndim)))
    return any(x.shape == a.shape and is_close(a, x, limit) for x in layouts)


def differ(expected: list[Arrays], actual: list[Arrays]) -> bool:
    for name in expected[0]:
        pairs = [
            (a[name].astype(float), b[name].astype(float))
            for a, b in zip(expected, actual, strict=True)
        ]
        peak = max(np.abs(a[np.isfinite(a)]).max(initial=0) for a, _ in pairs)
        if not all(is_close(a, b, LEAST_CHANGE * peak) for a, b in pairs):
            return True
    return False


def save_folded(model: ModelProto, level: str, path: Path) -> None:
    session_of(model, level, path)


def folded(model: ModelProto, level: str, folder: Path) -> ModelProto:
    apart(save_folded, model, level, folder / "folded.onnx")
    return onnx.load(folder / "folded.onnx")


def shape_for(item: ValueInfoProto, batch: int, size: int) -> Shape:
    return tuple(
        dim.dim_value if dim.dim_value > 0 else size if axis else batch
        for axis, dim in enumerate(item.type.tensor_type.shape.dim)
    )


def like_print(random: np.random.Generator, height: int, width: int) -> Array:
    """A line of dark marks on white. In noise a text detector sees nothing, and its answers are
    then all rounding."""
    page = np.ones((height, width))
    line = page[height * 3 // 8 : height * 5 // 8, width // 8 : width * 7 // 8]
    marks = random.choice([-1, 1], line.shape).repeat(STROKE, 0).repeat(STROKE, 1)
    line[...] = marks[: line.shape[0], : line.shape[1]]
    return page


def make_input(item: ValueInfoProto, shape: Shape, sample: int, seed: int) -> Array:
    random = np.random.default_rng([sample, seed])
    dtype = helper.tensor_dtype_to_np_dtype(item.type.tensor_type.elem_type)
    if "mask" in item.name and shape:
        values = np.ones(shape)
        values[..., max(shape[-1] - sample, 1) :] = 0
    elif dtype.kind == "f":
        values = random.uniform(*FLOAT_RANGES[sample], shape)
        if sample == len(FLOAT_RANGES) - 1 and len(shape) == 4 and shape[1] == 3:
            values[...] = like_print(random, shape[2], shape[3])
    elif not shape:
        values = np.array(2 + sample)  # A count, or a condition that holds.
    else:
        is_flag = dtype.kind == "b" or "type" in item.name
        values = random.integers(2 if is_flag else 64, size=shape).astype(float)
    return np.asarray(values, dtype)


def make_samples(name: str, model: ModelProto, batch: int, size: int) -> list[Arrays]:
    samples: list[Arrays] = [{} for _ in FLOAT_RANGES]
    for seed, item in enumerate(inputs_of(model)):
        shape = SHAPES.get(name, {}).get(item.name, shape_for(item, batch, size))
        for number, sample in enumerate(samples):
            sample[item.name] = make_input(item, shape, number, seed)
            if item.name in VALUES.get(name, {}):
                sample[item.name][...] = VALUES[name][item.name]
    return samples


def working_samples(name: str, model: ModelProto) -> tuple[list[Arrays], list[Arrays]]:
    """Inputs that the model runs on, and its answers."""
    for batch, size in OPEN_SIZES:
        samples = make_samples(name, model, batch, size)
        try:
            return samples, answers_of(model, samples)
        except Unusable as error:
            failure = error
    raise failure


def describe_tensors(model: ModelProto, sample: Arrays) -> tuple[dict[str, Shape], set[str]]:
    """The shapes, and the names of the float32 tensors. The main graph's are observed. ONNX Runtime
    cannot show those inside a branch or a loop, which are inferred."""
    exposed = copy.deepcopy(model)
    results = {name for node in model.graph.node for name in node.output if name}
    results -= {item.name for item in model.graph.output}
    exposed.graph.output.extend(ValueInfoProto(name=name) for name in sorted(results))
    seen = sample | answers_of(exposed, [sample])[0]
    shapes = {name: array.shape for name, array in seen.items()}
    floats = {name for name, array in seen.items() if array.dtype == np.float32}

    sized = copy.deepcopy(model)
    for item in inputs_of(sized):
        for dim, size in zip(item.type.tensor_type.shape.dim, shapes[item.name], strict=True):
            dim.dim_value = size
    _, *inner = graphs_of(onnx.shape_inference.infer_shapes(sized, data_prop=True).graph)
    for item in (x for graph in inner for x in (*graph.input, *graph.value_info, *graph.output)):
        declared = item.type.tensor_type
        if declared.elem_type == TensorProto.FLOAT:
            floats.add(item.name)
        if declared.HasField("shape") and all(dim.dim_value > 0 for dim in declared.shape.dim):
            shapes[item.name] = tuple(dim.dim_value for dim in declared.shape.dim)
    return shapes, floats


def dependent_tensors(model: ModelProto) -> set[str]:
    """Those that follow from the inputs' values, and not only from weights and sizes."""
    _, *inner = graphs_of(model.graph)
    found = {item.name for item in inputs_of(model)}
    found |= {item.name for graph in inner for item in graph.input}
    nodes = [node for node in nodes_of(model.graph) if node.op_type not in ("Shape", "Size")]
    count = 0
    while count < len(found):
        count = len(found)
        for node in nodes:
            if found.intersection(node.input):
                found.update(node.output)
    return found


def load_subject(path: Path) -> Subject:
    model = onnx.load(path)
    types = {item.data_type for graph in graphs_of(model.graph) for item in graph.initializer}
    is_quantised = any("Quantize" in node.op_type for node in nodes_of(model.graph))
    if is_quantised or types & {TensorProto.FLOAT16, TensorProto.BFLOAT16}:
        raise Unusable("it is not float32")
    if any(node.op_type.startswith(RANDOM_OPERATORS) for node in nodes_of(model.graph)):
        raise Unusable("its answers are random")
    samples, answers = working_samples(path.stem, model)
    shapes, floats = describe_tensors(model, samples[0])
    options = []
    for name, shape in SHAPES.get(path.stem, {}).items():
        options += ["--shape", f"{name}={'x'.join(map(str, shape))}"]
    for name, value in VALUES.get(path.stem, {}).items():
        options += ["--value", f"{name}={value}"]
    data = floats & dependent_tensors(model)
    return Subject(path, model, options, samples, answers, shapes, data, is_valid(model))
