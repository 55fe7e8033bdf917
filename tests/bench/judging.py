"""What judging costs, in CPU time, beside what tracing costs in the same run.

It needs ../shared/tools, and about 3 GB under TMPDIR.
"""

import argparse
import os
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from speed import LAYERWALK, ROOT, TOOLS, judge, show, trace
from usage import Command, Usage, least, measure

Round = Callable[[], tuple[Usage, ...]]


def best_of(repeats: int, one_round: Round) -> list[Usage]:
    return [least(usages) for usages in zip(*(one_round() for _ in range(repeats)), strict=True)]


def half_precision(model: Path, repeats: int) -> None:
    """The baseline has as many samples as `compare` took."""
    compare: Command = [LAYERWALK, "compare", model, "-b", "reference:precision=fp16"]
    for name, options in [("one sample", ["--samples", "1"]), ("by default", [])]:
        Path("kept.db").unlink(missing_ok=True)
        measure([*compare, *options, "-o", "kept.db"])
        with closing(sqlite3.connect("kept.db")) as kept:
            [(samples,)] = kept.execute("SELECT count(DISTINCT sample) FROM tensor_values")

        def one_round(options: list[str] = options, samples: int = samples) -> tuple[Usage, ...]:
            return (
                trace(model, "reference", "plain.db", "--samples", str(samples)),
                measure([LAYERWALK, "audit", "plain.db"]),
                measure([*compare, *options]),
            )

        traced, audited, compared = best_of(repeats, one_round)
        show(f"BERT: trace of {samples}", traced)
        show(f"BERT: audit of {samples}", audited)
        ratio = compared.cpu / (traced.cpu + audited.cpu)
        show(f"compare in fp16, {name}", compared, judge("CPU x", ratio, 2))


def write_wide(path: Path, gain: float) -> None:
    """Nine layers with 10.5 million elements each. A gain makes every convolution wrong."""
    random = np.random.default_rng(0)
    nodes, weights, source = [], [], "x"
    for block in range(3):
        kernel = random.normal(0, 0.25, (16, 16, 1, 1)) * gain
        weights.append(numpy_helper.from_array(kernel.astype("f4"), f"w{block}"))
        nodes += [
            helper.make_node("Conv", [source, f"w{block}"], [f"conv{block}"]),
            helper.make_node("Relu", [f"conv{block}"], [f"relu{block}"]),
            helper.make_node("Add", [f"relu{block}", source], [f"sum{block}"]),
        ]
        source = f"sum{block}"
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16, 810, 810])
        for name in ("x", source)
    )
    graph = helper.make_graph(nodes, "wide", [x], [y], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


def large_culprits(repeats: int) -> None:
    model, faulty = Path("wide.onnx"), Path("faulty.onnx")
    write_wide(model, 1)
    write_wide(faulty, 1.02)
    trace(faulty, "reference", "faulty.db")
    measure([LAYERWALK, "dump", "faulty.db", "-o", "device.npz"])
    measure([LAYERWALK, "import", "device.npz", "--model", model, "-o", "device.db"])
    first, second, blamed = best_of(
        repeats,
        lambda: (
            trace(model, "reference", "good.db"),
            trace(faulty, "onnxruntime:threads=1", "runtime.db"),
            measure([LAYERWALK, "diff", "good.db", "device.db"], status=1),
        ),
    )
    show("10 M elements: trace", first)
    show("10 M elements: on onnxruntime", second)
    show(
        "diff with three culprits", blamed, judge("CPU x", blamed.cpu / (first.cpu + second.cpu), 1)
    )


def quantised(model: Path, repeats: int) -> None:
    traced, compared = best_of(
        repeats,
        lambda: (
            trace(model, "openvino", "int8.db"),
            measure([LAYERWALK, "compare", model, "-b", "openvino"]),
        ),
    )
    show("int8: trace on openvino", traced)
    show("int8: compare", compared, judge("CPU seconds", compared.cpu, 10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["half", "culprits", "int8"])
    parser.add_argument("--models", type=Path, help="where to keep the BERT model between runs")
    parser.add_argument(
        "--int8",
        type=Path,
        default=TOOLS.parent / "models/openvino/face-retail-0004-int8.xml",
        help="a quantised IR model, such as a ResNet-18 from NNCF",
    )
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    arguments = parser.parse_args()
    models = arguments.models.resolve() if arguments.models else None
    int8, repeats = arguments.int8.resolve(), max(arguments.repeats, 1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if arguments.only in (None, "half"):
            bert = (models or Path(folder)) / "bert.onnx"
            if not bert.exists():
                measure([sys.executable, TOOLS / "make_models.py", bert.parent, "bert"])
            half_precision(bert, repeats)
        if arguments.only in (None, "culprits"):
            large_culprits(repeats)
        if arguments.only in (None, "int8"):
            quantised(int8, repeats)
        os.chdir(ROOT)


if __name__ == "__main__":
    main()
