"""The CPU time of `compare` on twins whose weights all changed, from 1,000 to 10,000 layers.

The baseline is the same pair with the same names. Renamed twins may cost three times that, and must
grow linearly. It needs ../shared/tools.
"""

import argparse
import copy
import math
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, helper, numpy_helper
from speed import LAYERWALK, ROOT, TOOLS, judge

sys.path.insert(0, str(ROOT / "tests" / "support"))

from edits import renamed_inside

MOST_RATIO = 3
MOST_EXPONENT = 1.25  # Of time against layers: 1 is linear, 2 quadratic, and the rest is for noise.
TIMED_OUT = 124  # The status of `timeout`.


def transformer(layers: int, folder: Path) -> ModelProto:
    make = [sys.executable, str(TOOLS / "make_models.py"), str(folder), f"tf{layers}"]
    subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
    return onnx.load(folder / f"tf{layers}.onnx")


def chain(layers: int, _: Path) -> ModelProto:
    """Small convolutions and ReLUs, with weights that keep the values near 1 at any depth."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    length = layers // 2
    for i in range(length):
        arrays = {f"w{i}": random.normal(0, 1 / 6, (4, 4, 3, 3)), f"b{i}": random.uniform(0, 1, 4)}
        weights += [numpy_helper.from_array(x.astype("f4"), name) for name, x in arrays.items()]
        nodes += [
            helper.make_node("Conv", [f"x{i}", *arrays], [f"c{i}"], f"conv{i}", pads=[1] * 4),
            helper.make_node("Relu", [f"c{i}"], [f"x{i + 1}"], f"relu{i}"),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, 4, 8, 8]) for i in (0, length)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


FAMILIES: dict[str, Callable[[int, Path], ModelProto]] = {
    "transformer": transformer,
    "chain": chain,
}


def retrained(model: ModelProto) -> ModelProto:
    """With every element of every learnt weight changed by about a tenth."""
    model = copy.deepcopy(model)
    random = np.random.default_rng(1)
    for weight in model.graph.initializer:
        values = numpy_helper.to_array(weight)
        if values.dtype == np.float32 and values.size > 1:
            changed = values * random.normal(1, 0.1, values.shape).astype("f4")
            weight.CopyFrom(numpy_helper.from_array(changed, weight.name))
    return model


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def cost(a: Path, b: Path, arguments: argparse.Namespace) -> float:
    """The least CPU time in which the two are found to differ; infinite if time ran out."""
    backends = ["-b", arguments.backend] * 2 if arguments.backend else []
    words = ["timeout", arguments.timeout, arguments.layerwalk, "compare", a, b, *backends]
    times: list[float] = []
    for _ in range(max(arguments.repeats, 1)):
        before = cpu_of_children()
        result = subprocess.run([str(word) for word in words], capture_output=True, check=False)
        if result.returncode == TIMED_OUT:
            return min(times, default=math.inf)
        if result.returncode != 1:
            error = result.stderr.decode(errors="replace")[-500:]
            raise SystemExit(f"{b.name}: status {result.returncode}, where they differ\n{error}")
        times.append(cpu_of_children() - before)
    return min(times)


def report(family: str, folder: Path, arguments: argparse.Namespace) -> bool:
    """Stops at the first size that runs out of time."""
    original, same, other = (folder / f"{name}.onnx" for name in ("original", "same", "renamed"))
    is_met = True
    previous: tuple[int, float] | None = None
    for size in sorted(set(arguments.sizes)):
        model = FAMILIES[family](size, folder)
        twin = retrained(model)
        onnx.save(model, original)
        onnx.save(twin, same)
        onnx.save(renamed_inside(twin, np.random.default_rng(2))[0], other)
        layers = len(model.graph.node)
        baseline, renamed = cost(original, same, arguments), cost(original, other, arguments)
        shown = [f"{x:6.2f} s" if x < math.inf else "timed out" for x in (baseline, renamed)]
        line = f"{family:11} {layers:6} layers   same names {shown[0]}   renamed {shown[1]}"
        if math.inf in (baseline, renamed):
            print(f"{line}   MISSES: no verdict in {arguments.timeout:g} s", flush=True)
            return False
        figures = [("ratio", renamed / baseline, float(MOST_RATIO))]
        if previous:
            exponent = math.log(renamed / previous[1]) / math.log(layers / previous[0])
            figures.append(("exponent", exponent, MOST_EXPONENT))
        print(f"{line}   {', '.join(judge(*figure) for figure in figures)}", flush=True)
        is_met &= all(figure <= most for _, figure, most in figures)
        previous = layers, renamed
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layerwalk", type=Path, default=LAYERWALK, metavar="PATH")
    parser.add_argument("--only", choices=list(FAMILIES))
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 3000, 10000])
    parser.add_argument("--backend", help="for both sides; by default, compare chooses")
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one verdict")
    arguments = parser.parse_args()
    if not arguments.layerwalk.exists():
        parser.error(f"{arguments.layerwalk} does not exist")
    families = [arguments.only] if arguments.only else list(FAMILIES)
    with tempfile.TemporaryDirectory() as folder:
        results = [report(family, Path(folder), arguments) for family in families]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
