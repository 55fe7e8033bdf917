"""Alters one weight or padding in one of two twins, and counts how often that layer is named.

An alteration counts once it changes the altered file's own results. A trial is right if `compare`
has one culprit, which holds the layer and whose detail names a weight or the pads.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import numpy_helper
from speed import LAYERWALK, TOOLS

TARGET = 0.95
TWINS = [
    ("onnx/yunet-120x160.onnx", "tflite/yunet-120x160-float.tflite", ""),
    ("onnx/dtln-1.onnx", "tflite/dtln-1.tflite", ""),
    ("onnx/ultraface-slim-320-simplified.onnx", "mnn/ultraface-slim-320.mnn", ""),
    ("onnx/ultraface-slim-320-simplified.onnx", "tflite/ultraface-slim-320-nopost.tflite", ""),
    ("onnx/ppocr-cls-v2.onnx", "paddle/ppocr-cls-v2.pdmodel", "--shape x=1x3x48x192"),
    ("onnx/ppocr-det-v3.onnx", "paddle/ppocr-det-v3.pdmodel", ""),
]


def disturb(weight: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """One element, one filter, or all of them by 2%."""
    result = weight.copy()
    kind = random.integers(3)
    if kind == 0:
        result.flat[random.integers(result.size)] += np.abs(weight).max() / 2
    elif kind == 1:
        result[random.integers(len(result))] *= -1
    else:
        result *= 1 + random.normal(0, 0.02, result.shape).astype(result.dtype)
    return result


def alter_onnx(source: Path, target: Path, pads: bool, random: np.random.Generator) -> str | None:
    model = onnx.load(source)
    weights = {item.name: item for item in model.graph.initializer}
    for item in model.graph.node:
        if item.op_type == "Constant":
            weights[item.output[0]] = item.attribute[0].t
    kinds = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM")
    nodes = [n for n in model.graph.node if n.op_type in kinds and n.input[1] in weights]
    node = nodes[random.integers(len(nodes))]
    if pads:
        stated = next((item.ints for item in node.attribute if item.name == "pads"), None)
        if not stated or stated[0] == 0:
            return None
        stated[0], stated[2] = stated[0] - 1, stated[2] + 1
    else:
        weight = weights[node.input[1]]
        altered = disturb(numpy_helper.to_array(weight), random)
        weight.CopyFrom(numpy_helper.from_array(altered, weight.name))
    onnx.save(model, target)
    return str(node.name or node.output[0])


def alter_tflite(source: Path, target: Path, pads: bool, random: np.random.Generator) -> str | None:
    model = schema.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    graph = model.subgraphs[0]
    kinds = ["PAD"] if pads else ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
    wanted = [getattr(schema.BuiltinOperator, kind) for kind in kinds]
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    nodes = [node for node in graph.operators if codes[node.opcodeIndex] in wanted]
    if not nodes:
        return None
    node = nodes[random.integers(len(nodes))]
    shared = graph.tensors[node.inputs[1]]
    stored = model.buffers[shared.buffer].data.tobytes()
    values = np.frombuffer(stored, np.int32 if pads else np.float32).reshape(shared.shape).copy()
    if pads and values[1, 0] == 0:
        return None
    values = values + [[0, 0], [-1, 1], [0, 0], [0, 0]] if pads else disturb(values, random)
    own = schema.TensorT(shape=shared.shape, type=shared.type, buffer=len(model.buffers))
    own.name = "altered"
    data = values.astype(np.int32 if pads else np.float32).tobytes()
    model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
    node.inputs = [node.inputs[0], len(graph.tensors), *node.inputs[2:]]
    graph.tensors.append(own)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    target.write_bytes(builder.Output())
    return str(graph.tensors[node.outputs[0]].name.decode())


def culprits_of(a: Path, b: Path, options: str) -> Any:
    command = [str(LAYERWALK), "compare", str(a), str(b), "-b", "reference", "-b", "reference"]
    result = subprocess.run(
        [*command, "--json", *options.split()], capture_output=True, check=False
    )
    if result.returncode > 1:
        raise SystemExit(result.stderr.decode())
    return json.loads(result.stdout)["culprits"]


def trial(models: Path, folder: Path, number: int, seed: int) -> tuple[str, bool]:
    *names, options = TWINS[number % len(TWINS)]
    random = np.random.default_rng([seed, number])
    while True:
        files = [models / name for name in names]
        side = int(random.integers(2)) if files[1].suffix == ".tflite" else 0
        pads = bool(random.integers(2))
        original, files[side] = files[side], folder / f"altered{files[side].suffix}"
        layer = (alter_tflite if side else alter_onnx)(original, files[side], pads, random)
        if layer is not None and culprits_of(original, files[side], options):
            break
    first, second = files if random.integers(2) else files[::-1]
    found = culprits_of(first, second, options)
    right = len(found) == 1 and layer in found[0]["layers"]
    right = right and ("pads" if pads else "Weight") in (found[0]["detail"] or "")
    label = "a padding" if pads else "a weight"
    if not right:
        named = [([name[:30] for name in item["layers"]], item["detail"]) for item in found[:3]]
        print(f"miss {number}: {label} of {layer[:60]} in {original.name}: {named}", flush=True)
    return label, right


def measure(models: Path, trials: int, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        outcomes = [trial(models, Path(folder), number, seed) for number in range(trials)]
    tried = Counter(label for label, _ in outcomes)
    right = Counter(label for label, is_right in outcomes if is_right)
    for label in sorted(tried):
        print(f"{label}: traced to its layer in {right[label]} of {tried[label]}")
    return right.total() / trials


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    return 0 if measure(TOOLS.parent / "models", arguments.trials, arguments.seed) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
