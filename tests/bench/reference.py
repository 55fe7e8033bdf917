"""The reference backend's speed beside ONNX Runtime's, and that of `show` beside onnx.load.

It needs ../shared/tools for the models. The two sides take turns, and each figure is the best
of all its runs. One thread is judged by processor time, which other work disturbs least; several
are judged by the clock, since waiting threads spin. The exit status is 1 if a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from speed import LAYERWALK, TOOLS
from usage import Command, least, measure

TIMER = LAYERWALK.parents[1] / "tests" / "time-reference"
TURNS = 3
RUNS_EACH_TURN = 4
INFERENCE_TARGET = 2.0
SHOW_TARGET = 1 / 30
RESIDENT_TARGET = 1 / 10  # Of the file's size, nearly all of which is weights.


def inference_times(command: Command, column: int) -> list[float]:
    output = subprocess.check_output([*command, str(RUNS_EACH_TURN)], text=True)
    return [float(line.split()[column]) for line in output.splitlines()]


def report(what: str, ours: float, baseline: float, target: float) -> bool:
    met = ours <= target * baseline
    print(
        f"{what:<50} {ours:8.3f} {baseline:9.3f} {ours / baseline:7.3f} {target:7.3f}",
        "" if met else " MISSED",
        flush=True,
    )
    return met


def measure_inference(model: Path, threads: int) -> bool:
    ours: Command = [TIMER, model, f"reference:threads={threads}"]
    script = Path(__file__).with_name("time_onnxruntime.py")
    theirs: Command = [sys.executable, script, model, str(threads)]
    column, clock = (1, "processor s") if threads == 1 else (0, "s")
    turns = [[inference_times(side, column) for side in (ours, theirs)] for _ in range(TURNS)]
    best, baseline = (min(min(turn[side]) for turn in turns) for side in (0, 1))
    what = f"{model.stem}, threads={threads}: ONNX Runtime ({clock})"
    return report(what, best, baseline, INFERENCE_TARGET)


def measure_show(model: Path) -> list[bool]:
    """A child's peak starts at this process's size, so this file imports nothing large."""
    load: Command = [sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", model]
    shows, loads = [], []
    for _ in range(TURNS):
        shows += [measure([LAYERWALK, "show", model]) for _ in range(RUNS_EACH_TURN)]
        loads.append(measure(load))
    ours, theirs = least(shows), least(loads)
    what, size = f"show {model.stem}", model.stat().st_size / 2**20
    return [
        report(f"{what}: onnx.load (processor s)", ours.cpu, theirs.cpu, SHOW_TARGET),
        report(f"{what}: onnx.load (s)", ours.wall, theirs.wall, SHOW_TARGET),
        report(f"{what}: the file (peak MiB)", ours.mebibytes, size, RESIDENT_TARGET),
    ]


def measure_all(folder: Path) -> bool:
    models = {name: folder / f"{name}.onnx" for name in ("resnet50", "bert")}
    for name, model in models.items():
        if not model.exists():
            measure([sys.executable, TOOLS / "make_models.py", folder, name])
    print(f"{'case: baseline (unit)':<50} {'ours':>8} {'baseline':>9} {'ratio':>7} {'target':>7}")
    met = measure_show(models["bert"])
    met += [measure_inference(model, threads) for threads in (1, 2) for model in models.values()]
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="where to keep the models between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        return 0 if measure_all(arguments.models or Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
