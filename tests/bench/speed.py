"""Time and memory of trace and diff: on BERT beside a numpy script, and on 8 GB of activations.

It needs ../shared/tools, and about 20 GB under TMPDIR for the chain.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from usage import Command, Usage, least, measure

ROOT = Path(__file__).resolve().parents[2]
LAYERWALK = Path(os.environ.get("LAYERWALK_BUILD", ROOT / "build")).resolve() / "cli" / "layerwalk"
TOOLS = ROOT.parent / "shared" / "tools"
BASELINE: Command = [sys.executable, TOOLS / "numpy_baseline.py"]
CAP = 2048  # MiB


def show(name: str, usage: Usage, remark: str = "") -> None:
    figures = f"{usage.wall:7.2f} s {usage.cpu:7.2f} s CPU {usage.mebibytes:6.0f} MiB"
    print(f"{name:30} {figures}  {remark}".rstrip(), flush=True)


def judge(name: str, figure: float, target: float) -> str:
    return f"{name} {figure:.2f} ({'within' if figure <= target else 'MISSES'} {target:g})"


def judge_time(usage: Usage, baseline: Usage, target: float) -> str:
    wall, cpu = usage.wall / baseline.wall, usage.cpu / baseline.cpu
    return f"{judge('time x', wall, target)}, {judge('CPU x', cpu, target)}"


def trace(model: Path, backend: str, output: str, *options: str) -> Usage:
    Path(output).unlink(missing_ok=True)
    return measure([LAYERWALK, "trace", model, "-b", backend, "-o", output, *options])


def make_inputs(model: Path) -> None:
    """Takes the inputs that Layerwalk generates out of a dump of the reference run."""
    trace(model, "reference", "reference.db")
    measure([LAYERWALK, "dump", "reference.db", "-o", "all.npz"])
    script = (
        "import numpy, onnx, sys; arrays = numpy.load('all.npz');"
        "names = [item.name for item in onnx.load(sys.argv[1]).graph.input];"
        "numpy.savez('inputs.npz', **{name: arrays[name] for name in names})"
    )
    measure([sys.executable, "-c", script, model])


def bert(models: Path, repeats: int) -> None:
    good, faulty = models / "bert.onnx", models / "bert_fault.onnx"
    for model in (good, faulty):
        if not model.exists():
            measure([sys.executable, TOOLS / "make_models.py", models, model.stem])
    make_inputs(good)
    measure([*BASELINE, "record", faulty, "inputs.npz", "faulty.npz"])
    measure([LAYERWALK, "import", "faulty.npz", "--model", good, "-o", "faulty.db"])
    rounds = [
        (
            measure([*BASELINE, "record", good, "inputs.npz", "good.npz"]),
            trace(good, "onnxruntime:threads=1", "runtime.db", "--inputs", "inputs.npz"),
            measure([*BASELINE, "compare", "good.npz", "faulty.npz"]),
            measure([LAYERWALK, "diff", "reference.db", "runtime.db"]),
            measure([LAYERWALK, "diff", "reference.db", "faulty.db"], status=1),
        )
        for _ in range(repeats)
    ]
    record, traced, compare, agreeing, blaming = map(least, zip(*rounds, strict=True))
    show("numpy: record", record)
    memory = judge("memory x", traced.mebibytes / record.mebibytes, 0.6)
    show("trace on onnxruntime", traced, f"{judge_time(traced, record, 0.9)}, {memory}")
    show("numpy: compare", compare)
    memory = judge("MiB", agreeing.mebibytes, 64)
    show("diff, healthy", agreeing, f"{judge_time(agreeing, compare, 0.2)}, {memory}")
    show("diff, with a fault to replay", blaming, judge_time(blaming, compare, 1))


def chain() -> None:
    """The kernel holds each process to the cap, and their sum is judged against it too."""
    model = Path("chain.onnx")
    measure([sys.executable, Path(__file__).with_name("make_chain.py"), model])
    capped: Command = ["prlimit", f"--as={CAP << 20}", f"--data={CAP << 20}", LAYERWALK]
    for backend in ("reference", "onnxruntime"):
        usage = measure([*capped, "trace", model, "-b", backend, "-o", f"chain-{backend}.db"])
        show(f"chain: trace on {backend}", usage, judge("MiB", usage.mebibytes, CAP))
    usage = measure([*capped, "diff", "chain-reference.db", "chain-onnxruntime.db"])
    show("chain: diff", usage, judge("MiB", usage.mebibytes, CAP))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["bert", "chain"])
    parser.add_argument("--models", type=Path, help="where to keep the BERT models between runs")
    parser.add_argument("--repeats", type=int, default=3, help="on BERT; the least time counts")
    arguments = parser.parse_args()
    models = arguments.models.resolve() if arguments.models else None
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if arguments.only != "chain":
            bert(models or Path(folder), max(arguments.repeats, 1))
        if arguments.only != "bert":
            chain()
        os.chdir(ROOT)


if __name__ == "__main__":
    main()
