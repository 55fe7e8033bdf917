"""Writes dumps of public models in the forms that devices' tools use, imports and audits them.

ONNX Runtime plays the device: in float32, with every weight and tensor rounded to 16 bits, or on
what its own quantiser makes of the model. That is calibrated on eight other inputs, and also on the
dumped one if it would otherwise clip badly. A fault is planted in one tensor before it is rounded.
Only the size of the change decides whether a trial counts.
"""

import argparse
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper, version_converter
from onnxruntime import quantization
from speed import LAYERWALK, ROOT

Array = NDArray[Any]
Arrays = dict[str, Array]

TARGET = 0.95
LEAST_CHANGE = 0.1  # The relative error that a planted fault must make in its tensor.
MOST_CLIPPED = 0.05  # The relative error that clipping makes in any tensor of a healthy device.
MODELS = {
    "mnist-cntk": (1, 1, 28, 28),
    "yunet-120x160": (1, 3, 120, 160),
    "ppocr-cls-v2": (1, 3, 48, 192),
    "blazeface-front": (1, 128, 128, 3),
    "selfie-segmentation": (1, 144, 256, 3),
}
HELD_OUT = {
    "open-closed-eye": (1, 3, 32, 32),
    "yunet-n-dynamic": (1, 3, 96, 96),
    "ppocr-det-v3": (1, 3, 64, 64),
    "ultraface-slim-320-simplified": (1, 3, 240, 320),
}
TYPES = {"f32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16, "int8": np.float32}


@dataclass(frozen=True)
class Form:
    precision: str
    ending: str
    layout: str
    name: Callable[[int, str], str]  # From a running number and the tensor's name.
    has_map: bool = False


def plain(_: int, name: str) -> str:
    return re.sub(r"\W", "_", name)


FORMS = {
    "raw": Form("f32", "raw", "nhwc", lambda n, name: f"Result_0/{plain(n, name)}"),
    "folders": Form("f32", "raw", "nchw", lambda _, name: name.strip("/")),
    "text": Form("f32", "txt", "nchw", lambda n, name: f"{n:04}-{plain(n, name)}_out0"),
    "pb": Form("f32", "pb", "nchw", lambda n, _: f"t{n}"),
    "nameless": Form("f32", "raw", "nhwc", lambda n, _: f"dump{n}"),
    "npy-fp16": Form("fp16", "npy", "nhwc", lambda _, name: re.sub(r"\W", "-", name)),
    "blocks-fp16": Form("fp16", "raw", "nchw8c", lambda n, name: f"{plain(n, name)}_native"),
    "padded-bf16": Form("bf16", "bin", "nhwc16", plain),
    "npy-int8": Form("int8", "npy", "nchw", plain),
    "codes-int8": Form("int8", "raw", "nchw16c", lambda n, _: f"dump{n}", has_map=True),
}


@dataclass
class Device:
    model: onnx.ModelProto
    exact: dict[str, str]  # By the float model's tensor: the value just before it is rounded.
    saved: dict[str, str]  # Likewise: the value that is dumped.
    grids: dict[str, tuple[float, int]]


def run(model: onnx.ModelProto, names: list[str], inputs: Arrays) -> list[Array]:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return list(
        onnxruntime.InferenceSession(exposed.SerializeToString(), options).run(names, inputs)
    )


def float_results(model: onnx.ModelProto, inputs: Arrays) -> list[str]:
    """The float tensors that depend on the input."""
    live = dict.fromkeys(inputs)
    for node in model.graph.node:
        if node.op_type != "Shape" and any(name in live for name in node.input):
            live.update(dict.fromkeys(node.output))
    names = [name for name in live if name not in inputs]
    values = run(model, names, inputs)
    return [name for name, value in zip(names, values, strict=True) if value.dtype == np.float32]


def float_device(path: Path, names: list[str], precision: str) -> Device:
    model = onnx.load(path)
    narrow = np.dtype(TYPES[precision])
    highest = np.finfo(np.float16 if precision == "fp16" else np.float32).max
    constants = [node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"]
    for weight in [*model.graph.initializer, *constants]:
        elements = numpy_helper.to_array(weight)
        # A healthy device folds away a weight that does not fit, such as a norm's variance.
        if elements.dtype == np.float32 and np.all(abs(elements) <= highest):
            rounded = elements.astype(narrow).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(rounded, weight.name))
    to = helper.np_dtype_to_tensor_dtype(narrow)
    for node in list(model.graph.node):
        for place, name in enumerate(node.output):
            if name in names:
                node.output[place] = f"{name} exact"
                down = helper.make_node("Cast", [f"{name} exact"], [f"{name} narrow"], to=to)
                up = helper.make_node("Cast", [f"{name} narrow"], [name], to=1)
                model.graph.node.extend([down, up])
    return Device(model, {name: f"{name} exact" for name in names}, {n: n for n in names}, {})


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: list[Arrays]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self.rest, None)


def int8_device(path: Path, names: list[str], samples: list[Arrays], per_channel: bool) -> Device:
    target = path.with_name("int8.onnx")
    quantization.quantize_static(path, target, Samples(samples), per_channel=per_channel)
    device = Device(onnx.load(target), {}, {}, {})
    weights = {w.name: numpy_helper.to_array(w) for w in device.model.graph.initializer}
    for node in device.model.graph.node:
        name = node.input[0].removesuffix("_QuantizeLinear_Input") if node.input else ""
        if node.op_type == "QuantizeLinear" and name in names:
            device.exact[name] = node.input[0]
            device.saved[name] = node.output[0]
            device.grids[name] = (weights[node.input[1]].item(), weights[node.input[2]].item())
    return device


def clips_badly(device: Device, inputs: Arrays) -> bool:
    values = run(device.model, list(device.exact.values()), inputs)
    for exact, (scale, zero_point) in zip(values, device.grids.values(), strict=True):
        lowest, highest = (np.array([-128.5, 127.5]) - zero_point) * scale
        # A range that starts at 0 stands in for a ReLU.
        wanted = np.maximum(exact, 0) if zero_point == -128 else exact
        lost = np.linalg.norm(wanted - np.clip(wanted, lowest, highest))
        if lost > MOST_CLIPPED * np.linalg.norm(wanted):
            return True
    return False


def dump_of(device: Device, model: onnx.ModelProto, inputs: Arrays) -> Arrays:
    return dict(zip(device.saved, run(model, list(device.saved.values()), inputs), strict=True))


def real(device: Device, name: str, array: Array) -> Array:
    scale, zero_point = device.grids.get(name, (1, 0))
    return (array.astype(np.float32) - zero_point) * np.float32(scale)


def plant(device: Device, name: str, right: Array, rng: np.random.Generator) -> onnx.ModelProto:
    """The tensor becomes flat[order] * factor + offset."""
    order = np.arange(right.size).reshape(right.shape)
    factor = np.ones(right.shape, np.float32)
    offset = np.zeros(right.shape, np.float32)
    match rng.integers(6):
        case 0:
            factor *= 0.8
        case 1:
            offset += 0.3 * right.std()
        case 2:
            order = np.roll(order, 1, -1)
        case 3:
            order = np.flip(order, 1)
        case 4:
            factor[..., -1] = 0
        case _:  # This one layer writes its channels last.
            order = np.moveaxis(order, 1, -1).reshape(right.shape)
    model = onnx.ModelProto()
    model.CopyFrom(device.model)
    exact = device.exact[name]
    for node in model.graph.node:
        node.output[:] = ["right" if output == exact else output for output in node.output]
    constants = {"line": np.array([-1]), "order": order, "factor": factor, "offset": offset}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    model.graph.node.extend(
        [
            helper.make_node("Reshape", ["right", "line"], ["flat"]),
            helper.make_node("Gather", ["flat", "order"], ["moved"]),
            helper.make_node("Mul", ["moved", "factor"], ["scaled"]),
            helper.make_node("Add", ["scaled", "offset"], [exact]),
        ]
    )
    return model


def faulty_dump(
    device: Device, healthy: Arrays, inputs: Arrays, rng: np.random.Generator
) -> tuple[str, Arrays]:
    while True:
        name = str(rng.choice([name for name, array in healthy.items() if array.ndim > 1]))
        right = real(device, name, healthy[name])
        dump = dump_of(device, plant(device, name, right, rng), inputs)
        change = np.linalg.norm(real(device, name, dump[name]) - right)
        if change > LEAST_CHANGE * np.linalg.norm(right):
            return name, dump


def arranged(array: Array, layout: str) -> Array:
    if array.ndim != 4:
        return array
    multiple = int(re.sub(r"\D", "", layout) or 1)
    padded = np.pad(array, [(0, 0), (0, -array.shape[1] % multiple), (0, 0), (0, 0)])
    if layout[4:].endswith("c"):
        return np.moveaxis(padded.reshape(len(array), -1, multiple, *array.shape[2:]), 2, -1)
    return np.moveaxis(padded, 1, -1) if layout.startswith("nhwc") else padded


def write(folder: Path, form: Form, device: Device, inputs: Arrays, dump: Arrays) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    rows = ["File;Tensor;Type;Scale;Zero point"]
    for number, (name, array) in enumerate(dump.items()):
        path = folder / f"{form.name(number, name)}.{form.ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if form.has_map:
            scale, zero_point = device.grids[name]
            rows.append(f"{path.name};{name};int8;{str(scale).replace('.', ',')};{zero_point}")
        kept = array if form.has_map else real(device, name, array).astype(TYPES[form.precision])
        kept = np.ascontiguousarray(arranged(kept, form.layout))
        if form.ending == "npy":
            np.save(path, kept)
        elif form.ending == "pb":
            path.write_bytes(numpy_helper.from_array(kept, name).SerializeToString())
        elif form.ending == "txt":
            kept.tofile(path, "\n", "%.9g")
        else:
            path.write_bytes(kept.tobytes())
    folder.with_name("map.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    for name, array in inputs.items():
        home = folder / "Result_0" if (folder / "Result_0").exists() else folder
        np.save(home / f"{plain(0, name)}.npy", array)


def audit(folder: Path, form: Form) -> list[list[str]] | str:
    """The tensors of each culprit, or what went wrong."""
    (folder / "t.db").unlink(missing_ok=True)
    importing = ["import", "dump", "--model", "model.onnx", "-o", "t.db"]
    importing += ["--precision", "int8"] * (form.precision == "int8")
    importing += ["--map", "map.csv"] * form.has_map
    for words in (importing, ["audit", "t.db", "--json", "--no-explain"]):
        done = subprocess.run(
            [LAYERWALK, *words], cwd=folder, capture_output=True, text=True, check=False
        )
        if done.returncode not in (0, 1):
            return done.stderr.strip()[-300:]
    return [culprit["tensors"] for culprit in json.loads(done.stdout)["culprits"]]


def try_model(
    name: str, shape: tuple[int, ...], options: argparse.Namespace, folder: Path
) -> Counter[tuple[str, str]]:
    rng = np.random.default_rng([options.seed, *name.encode()])
    path = folder / "model.onnx"
    model = onnx.load(ROOT.parent / "shared" / "models" / "onnx" / f"{name}.onnx")
    weights = {weight.name for weight in model.graph.initializer}
    model = version_converter.convert_version(model, 13)
    [given] = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.append(given)
    model.ir_version = 8
    onnx.save(model, path)
    inputs, *samples = [{given.name: rng.uniform(-1, 1, shape).astype("f4")} for _ in range(9)]
    names = float_results(model, inputs)

    tally: Counter[tuple[str, str]] = Counter()
    for title in options.forms:
        form = FORMS[title]
        if form.precision == "int8":
            device = int8_device(path, names, samples, per_channel=form.has_map)
            if clips_badly(device, inputs):
                print(f"{name}, {title}: calibrated on the dumped input too", flush=True)
                device = int8_device(path, names, [inputs, *samples], per_channel=form.has_map)
        else:
            device = float_device(path, names, form.precision)
        healthy = dump_of(device, device.model, inputs)
        if not all(np.isfinite(array).all() for array in healthy.values()):
            print(f"{name}, {title}: left out, since the device overflows", flush=True)
            continue
        for trial in range(1 + options.faults):
            tensor, dump = faulty_dump(device, healthy, inputs, rng) if trial else ("", healthy)
            write(folder / "dump", form, device, inputs, dump)
            found = audit(folder, form)
            kind = "faults" if trial else "healthy"
            is_right = found == ([[tensor]] if trial else [])
            tally[title, kind] += 1
            tally[title, f"{kind} right"] += is_right
            if not is_right:
                print(f"{name}, {title}, {tensor or 'healthy'}: {str(found)[:300]}", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=4, help="for each model and form")
    parser.add_argument("--models", nargs="+", choices=MODELS | HELD_OUT, default=list(MODELS))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    tally: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            tally += try_model(name, (MODELS | HELD_OUT)[name], options, Path(folder))
    totals: Counter[str] = Counter()
    for (_, kind), count in tally.items():
        totals[kind] += count
    for title in options.forms:
        agree, named = (
            f"{tally[title, f'{kind} right']}/{tally[title, kind]}"
            for kind in ("healthy", "faults")
        )
        print(f"{title:12} healthy and agree {agree}, only culprit {named}")
    is_quiet = totals["healthy right"] == totals["healthy"]
    return 0 if is_quiet and totals["faults right"] >= TARGET * totals["faults"] else 1


if __name__ == "__main__":
    sys.exit(main())
