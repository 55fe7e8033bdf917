"""The CPU time of every command, and of its function in Python, at one size and at ten times it.

A small model gets ten times the layers, a large one ten times the pixels and the weights, and a
sample set ten times the samples. Time may grow as the work does, and Python may cost a fifth more
than the program. Both are timed with their child processes.
"""

import argparse
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import layerwalk
import numpy as np
import onnx
from onnx import helper, numpy_helper

PROGRAM = Path(layerwalk.__file__).with_name("layerwalk")
MOST_EXPONENT = 1.25  # Of time against work: 1 is linear, 2 quadratic, and the rest is for noise.
MOST_RATIO = 1.2


@dataclass(frozen=True)
class Size:
    blocks: int
    pixels: int  # In a row of 16.
    classes: int
    samples: int


FAMILIES = {
    "layers": (Size(40, 8, 10, 1), Size(400, 8, 10, 1)),
    "tensors": (Size(2, 400, 20_000, 1), Size(2, 4_000, 200_000, 1)),
    "samples": (Size(2, 16, 10, 30), Size(2, 16, 10, 300)),
}


def make_model(size: Size, gain: float) -> onnx.ModelProto:
    """Blocks that split their channels, gate one half by the other, and join them again. `gain`
    spoils the first."""
    random = np.random.default_rng(0)
    weights = {"head": random.normal(0, 0.2, (32, size.classes))}
    nodes = []
    for i in range(size.blocks):
        weights[f"w{i}"] = random.normal(0, 0.1, (16, 16, 3, 3)) * (gain if i == 0 else 1)
        nodes += [
            helper.make_node("Split", [f"x{i}"], [f"l{i}", f"r{i}"], f"split{i}", axis=1),
            helper.make_node("Conv", [f"l{i}", f"w{i}"], [f"c{i}"], f"conv{i}", pads=[1] * 4),
            helper.make_node("Tanh", [f"c{i}"], [f"t{i}"], f"tanh{i}"),
            helper.make_node("Max", [f"t{i}", f"r{i}"], [f"m{i}"], f"gate{i}"),
            helper.make_node("Concat", [f"m{i}", f"l{i}"], [f"x{i + 1}"], f"join{i}", axis=1),
        ]
    nodes += [
        helper.make_node("ReduceMean", [f"x{size.blocks}"], ["mean"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["mean", "head"], ["y"], "classify"),
    ]
    graph = helper.make_graph(
        nodes,
        "gated",
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, [1, 32, 16, size.pixels])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, size.classes])],
        [numpy_helper.from_array(x.astype("f4"), name) for name, x in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def prepare(size: Size) -> None:
    """bad.db is a device's run of the first sample, with a wrong first convolution."""
    onnx.save(make_model(size, 1), "m.onnx")
    onnx.save(make_model(size, 1.5), "other.onnx")
    Path("in").mkdir()
    random = np.random.default_rng(1)
    for number in range(size.samples):
        np.savez(
            f"in/{number:04}.npz", x0=random.normal(size=(1, 32, 16, size.pixels)).astype("f4")
        )
    layerwalk.snapshot("m.onnx", "m.xml")
    layerwalk.trace("m.onnx", "a.db", "in")
    layerwalk.trace("m.onnx", "b.db", "in", backend="onnxruntime")
    for shard in (1, 2):
        layerwalk.trace("m.onnx", f"{shard}.db", samples=2 * size.samples, shard=(shard, 2))
    layerwalk.dump(layerwalk.trace("other.onnx", "other.db", "in/0000.npz"), "device.npz")
    layerwalk.record("m.onnx", "bad.db", "device.npz")


# The program's words, and the same in Python. Whatever is written is called out.
CALLS: dict[str, Callable[[], object]] = {
    "show m.onnx": lambda: layerwalk.show("m.onnx"),
    "show m.onnx --json": lambda: list(layerwalk.load("m.onnx")),
    "draw m.onnx -o out.svg": lambda: layerwalk.draw("m.onnx", "out.svg"),
    "draw m.onnx -o out.svg --expand": lambda: layerwalk.draw("m.onnx", "out.svg", expand=True),
    "draw m.onnx -o out.svg --overview": lambda: layerwalk.draw("m.onnx", "out.svg", overview=True),
    "draw m.onnx -o out.html": lambda: layerwalk.draw("m.onnx", "out.html"),
    "snapshot m.onnx -o out.xml": lambda: layerwalk.snapshot("m.onnx", "out.xml"),
    "check m.onnx m.xml": lambda: layerwalk.check("m.onnx", "m.xml"),
    "export m.onnx -o out.onnx": lambda: layerwalk.export("m.onnx", "out.onnx"),
    "diff m.onnx other.onnx": lambda: layerwalk.diff("m.onnx", "other.onnx"),
    "trace m.onnx -o out.db --inputs in": lambda: layerwalk.trace("m.onnx", "out.db", "in"),
    "import device.npz -m m.onnx -o out.db": lambda: layerwalk.record(
        "m.onnx", "out.db", "device.npz"
    ),
    "diff a.db b.db": lambda: layerwalk.diff("a.db", "b.db"),
    "audit b.db": lambda: layerwalk.audit("b.db"),
    "audit bad.db": lambda: layerwalk.audit("bad.db"),
    "reduce bad.db -o out": lambda: layerwalk.reduce("bad.db", output="out"),
    "compare m.onnx --inputs in": lambda: layerwalk.compare("m.onnx", inputs="in"),
    "compare m.onnx other.onnx --inputs in": lambda: layerwalk.compare(
        "m.onnx", "other.onnx", inputs="in"
    ),
    "advise m.onnx --precision fp16 --inputs in": lambda: layerwalk.advise(
        "m.onnx", precision="fp16", inputs="in"
    ),
    "exercise -b reference --like m.onnx --cases 20 -o out": lambda: layerwalk.exercise(
        "reference", like="m.onnx", cases=20, output="out"
    ),
    "merge 1.db 2.db -o out.db": lambda: layerwalk.merge(["1.db", "2.db"], "out.db"),
    "dump a.db -o out.npz": lambda: layerwalk.dump("a.db", "out.npz"),
    "dump a.db -o out.npz --sample 0": lambda: dict(layerwalk.read("a.db")),
    "runs a.db": lambda: layerwalk.runs("a.db"),
}


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def cost(call: Callable[[], object], repeats: int) -> float:
    """The least of some repeats, of which a slow call gets one."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 2:
        for path in Path().glob("out*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        before = cpu_seconds()
        call()
        times.append(cpu_seconds() - before)
    return min(times)


def run_program(words: str) -> None:
    environment = {**os.environ, "LAYERWALK_PYTHON": sys.executable}
    done = subprocess.run([PROGRAM, *words.split()], capture_output=True, env=environment)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{words}: {done.stderr.decode()}")


def measure(size: Size, commands: list[str], repeats: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        prepare(size)
        return [
            (cost(partial(run_program, words), repeats), cost(CALLS[words], repeats))
            for words in commands
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the commands that hold this text")
    parser.add_argument("--families", nargs="+", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    commands = [words for words in CALLS if arguments.only in words]
    misses = 0
    for family in arguments.families:
        small, large = (measure(size, commands, arguments.repeats) for size in FAMILIES[family])
        print(f"\nTen times the {family:42} program, ms      Python, ms  exponent  ratio")
        for words, first, second in zip(commands, small, large, strict=True):
            exponent = math.log10(second[0] / first[0])
            ratio = max(python / program for program, python in (first, second))
            is_met = exponent <= MOST_EXPONENT and ratio <= MOST_RATIO
            misses += not is_met
            times = "".join(
                f"{1000 * x:8.0f}" for pair in zip(first, second, strict=True) for x in pair
            )
            print(f"{words:54}{times}{exponent:10.2f}{ratio:7.2f}{'' if is_met else '  MISSES'}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
