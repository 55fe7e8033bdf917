"""The cost of `compare` on language models, with no options and in steps.

SmolLM2-135M is downloaded by name, exported by PyTorch, and built by onnxruntime-genai in float32
and in 4 bits. A generated decoder of 1.5 billion parameters, 6 GB on disk, shows the memory used.
"""

import argparse
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper
from speed import LAYERWALK, judge
from usage import Usage, least, measure

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_SECONDS = 15
MOST_GROWTH = 1.25  # Of the cost of a step, from steps 8 to 16 to steps 16 to 32. Quadratic is 2.
MOST_MEBIBYTES = 3072

# The sizes of the generated decoder. It has the width and the vocabulary of Qwen2.5-1.5B.
BLOCKS, WIDTH, INNER, HEADS, SHARED_HEADS, VOCABULARY = 23, 1536, 8960, 12, 2, 151936
HEAD = WIDTH // HEADS

EXPORT = """
import sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
model.config.use_cache = False
ids = torch.arange(16)[None]
given = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
shapes = {name: {1: "length"} for name in given}
torch.onnx.export(
    model.eval(), (), sys.argv[2], kwargs=given, dynamic_shapes=shapes, output_names=["logits"]
)
"""
INFER = """
import sys, numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"input_ids": numpy.arange(16)[None]})
"""


def make(form: str, folder: Path) -> Path:
    model = folder / form / "model.onnx"
    builder = distribution("onnxruntime-genai").locate_file("onnxruntime_genai/models/builder.py")
    command: list[str | Path] = [
        str(builder),
        "-m",
        NAME,
        "-o",
        model.parent,
        "-p",
        form,
        "-e",
        "cpu",
    ]
    command += ["-c", folder / "cache", "--extra_options", "hf_token=false"]
    if form == "pytorch":
        command = ["-c", EXPORT, NAME, model]
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        measure([sys.executable, *command])
    return model


def compare(model: Path, repeats: int, *options: str) -> tuple[Usage, float]:
    """What it uses, and the megabytes of its trace. Anything but agreement ends the benchmark."""
    usages = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "trace.db"
            usages.append(measure([LAYERWALK, "compare", model, "-o", trace, *options]))
            size = trace.stat().st_size / 1e6
    return least(usages), size


def report_smollm(form: str, folder: Path, repeats: int) -> bool:
    model = make(form, folder)
    usage, size = compare(model, repeats)
    print(f"{form:8} {judge('CPU s', usage.cpu, MOST_SECONDS)}, trace {size:.0f} MB", flush=True)
    if form == "pytorch":  # It has no cache to feed back.
        return usage.cpu <= MOST_SECONDS
    costs = []
    for steps in (8, 16, 32):
        stepped, size = compare(model, repeats, "--steps", str(steps))
        print(f"{form:8} {steps:2} steps: CPU {stepped.cpu:.1f} s, trace {size:.0f} MB", flush=True)
        costs.append((stepped.cpu, size))
    early, late = np.diff(costs, axis=0) / [[8], [16]]
    growths = dict(zip(["time x", "trace x"], late / early, strict=True))
    judged = ", ".join(judge(name, growth, MOST_GROWTH) for name, growth in growths.items())
    print(f"{form:8} a later step: {judged}", flush=True)
    return usage.cpu <= MOST_SECONDS and bool(max(growths.values()) <= MOST_GROWTH)


class Decoder:
    """Writes a decoder of the Llama family. Its weights go straight to their file."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)
        data.write_bytes(b"")

    def weight(self, *shape: int, spread: float, centre: float = 0) -> str:
        values = self.random.random(shape, np.float32)
        values *= 2 * spread
        values += centre - spread
        weight = TensorProto(name=f"w{len(self.weights)}", dims=shape, data_type=TensorProto.FLOAT)
        weight.data_location = TensorProto.EXTERNAL
        with self.data.open("ab") as file:
            place = {"location": self.data.name, "offset": file.tell(), "length": values.nbytes}
            values.tofile(file)
        for key, value in place.items():
            weight.external_data.add(key=key, value=str(value))
        self.weights.append(weight)
        return weight.name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def linear(self, x: str, rows: int, columns: int) -> str:
        return self.add("MatMul", x, self.weight(rows, columns, spread=(3 / rows) ** 0.5))

    def norm(self, x: str) -> str:
        return self.add("RMSNormalization", x, self.weight(WIDTH, spread=0.1, centre=1))

    def block(self, x: str) -> str:
        y = self.norm(x)
        parts = [self.linear(y, WIDTH, n * HEAD) for n in (HEADS, SHARED_HEADS, SHARED_HEADS)]
        y = self.add("Attention", *parts, is_causal=1, q_num_heads=HEADS, kv_num_heads=SHARED_HEADS)
        x = self.add("Add", x, self.linear(y, WIDTH, WIDTH))
        y = self.norm(x)
        gate, up = (self.linear(y, WIDTH, INNER) for _ in range(2))
        y = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.add("Add", x, self.linear(y, INNER, WIDTH))

    def save(self, path: Path) -> None:
        x = self.add("Gather", self.weight(VOCABULARY, WIDTH, spread=1), "input_ids")
        for _ in range(BLOCKS):
            x = self.block(x)
        self.linear(self.norm(x), WIDTH, VOCABULARY)
        self.nodes[-1].output[0] = "logits"
        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, 16])
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 16, VOCABULARY])
        graph = helper.make_graph(self.nodes, "decoder", [ids], [logits], self.weights)
        opsets = [helper.make_opsetid("", 23)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def report_large(folder: Path) -> bool:
    model, data = folder / "large.onnx", folder / "large.data"
    if not model.exists():
        Decoder(data).save(model)
    alone = measure([sys.executable, "-c", INFER, model])
    with tempfile.TemporaryDirectory() as scratch:
        both, one = Path(scratch) / "both.db", Path(scratch) / "one.db"
        usage = measure([LAYERWALK, "compare", model, "-o", both])
        # The runtime's peak would hide those of the phases in which it is not running.
        phases = [
            measure([LAYERWALK, "trace", model, "-b", "reference", "-o", one]),
            measure([LAYERWALK, "diff", f"{both}@1", f"{both}@2"]),
        ]
    beyond = usage.unmapped_mebibytes - alone.unmapped_mebibytes
    own = max(beyond, *(phase.unmapped_mebibytes for phase in phases))
    print(
        f"{data.stat().st_size / 4e9:.2f} billion parameters: CPU {usage.cpu:.0f} s, "
        f"{usage.unmapped_mebibytes:.0f} MiB besides mapped files; one inference on ONNX Runtime "
        f"{alone.cpu:.0f} s, {alone.unmapped_mebibytes:.0f} MiB; "
        f"{judge('own MiB', own, MOST_MEBIBYTES)}",
        flush=True,
    )
    return own <= MOST_MEBIBYTES


def main() -> int:
    forms = ["pytorch", "fp32", "int4", "large"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=forms, nargs="+", default=forms)
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    parser.add_argument("--folder", type=Path, help="keeps the models for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        results = [
            report_large(folder)
            if form == "large"
            else report_smollm(form, folder, arguments.repeats)
            for form in arguments.only
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
