"""The reference backend's speed beside ONNX Runtime's, and that of `show` beside onnx.load.

Usage: reference.py BUILD_FOLDER MODELS_FOLDER

The folder holds resnet50.onnx and bert.onnx. The two sides take turns, and each figure is the best
of all its runs. One thread is judged by processor time, which other work disturbs least; several
are judged by the clock, since waiting threads spin. The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TURNS = 3
RUNS_EACH_TURN = 4
INFERENCE_TARGET = 2.0
SHOW_TARGET = 1 / 30
RESIDENT_TARGET = 1 / 10  # Of the file's size, nearly all of which is weights.

Command = list[str | Path]


@dataclass(frozen=True)
class Usage:
    seconds: float
    processor_seconds: float
    peak_mib: float


def inference_times(command: Command, column: int) -> list[float]:
    output = subprocess.check_output([*command, str(RUNS_EACH_TURN)], text=True)
    return [float(line.split()[column]) for line in output.splitlines()]


def use(command: Command) -> Usage:
    """A child's peak starts at this process's size, so this file imports nothing large."""
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Usage(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def report(what: str, ours: float, baseline: float, target: float) -> bool:
    met = ours <= target * baseline
    print(
        f"{what:<50} {ours:8.3f} {baseline:9.3f} {ours / baseline:7.3f} {target:7.3f}",
        "" if met else " MISSED",
        flush=True,
    )
    return met


def measure_inference(build: Path, model: Path, threads: int) -> bool:
    ours: Command = [build / "tests" / "time-reference", model, f"reference:threads={threads}"]
    script = Path(__file__).with_name("time_onnxruntime.py")
    theirs: Command = [sys.executable, script, model, str(threads)]
    column, clock = (1, "processor s") if threads == 1 else (0, "s")
    turns = [[inference_times(side, column) for side in (ours, theirs)] for _ in range(TURNS)]
    best, baseline = (min(min(turn[side]) for turn in turns) for side in (0, 1))
    what = f"{model.stem}, threads={threads}: ONNX Runtime ({clock})"
    return report(what, best, baseline, INFERENCE_TARGET)


def measure_show(build: Path, model: Path) -> bool:
    show: Command = [build / "cli" / "layerwalk", "show", model]
    load: Command = [sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", model]
    ours, theirs = [], []
    for _ in range(TURNS):
        ours += [use(show) for _ in range(RUNS_EACH_TURN)]
        theirs.append(use(load))
    what = f"show {model.stem}"
    quick = report(
        f"{what}: onnx.load (processor s)",
        min(usage.processor_seconds for usage in ours),
        min(usage.processor_seconds for usage in theirs),
        SHOW_TARGET,
    )
    prompt = report(
        f"{what}: onnx.load (s)",
        min(usage.seconds for usage in ours),
        min(usage.seconds for usage in theirs),
        SHOW_TARGET,
    )
    peak = max(usage.peak_mib for usage in ours)
    small = report(
        f"{what}: the file (peak MiB)", peak, model.stat().st_size / 2**20, RESIDENT_TARGET
    )
    return quick and prompt and small


def main(build: Path, models: Path) -> int:
    print(f"{'case: baseline (unit)':<50} {'ours':>8} {'baseline':>9} {'ratio':>7} {'target':>7}")
    met = [measure_show(build, models / "bert.onnx")]
    for threads in (1, 2):
        for name in ("resnet50", "bert"):
            met.append(measure_inference(build, models / f"{name}.onnx", threads))
    return 0 if all(met) else 1


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
