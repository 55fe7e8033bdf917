"""Exercises a runtime on fresh seeds, and confirms each finding without Layerwalk.

A wrong result is confirmed if ONNX's own evaluator gives the outputs that Layerwalk calls right,
and the runtime, called through its maker's Python package, gives others. Where the evaluator lacks
a case or departs from ONNX's text, the operator is computed by `arithmetic.py`. For another
runtime, ONNX Runtime is a last witness. A crash or a hang is confirmed if the maker's package does
the same.
"""

import argparse
import ctypes
import faulthandler
import importlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from arithmetic import OPERATORS
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from speed import LAYERWALK

Array = NDArray[Any]
Fault = dict[str, Any]

LEAST_WRONG_RESULTS = 8
LEAST_KNOWN = 4
MOST_SECONDS = 120
M_PERTURB = -6
# What Layerwalk should say of each of the wrong results in ../shared/cases on ONNX Runtime.
KNOWN: dict[str, Callable[[Fault], bool]] = {
    "pad_maxpool": lambda fault: (
        "Pad_Fusion" in fault["culprit"]["passes"] and "MaxPool" in fault["operators"]
    ),
    "gemm_identity_transpose": lambda fault: "GemmTransposeFusion" in fault["culprit"]["passes"],
    "reshape_allowzero": lambda fault: "ReshapeFusion" in fault["culprit"]["passes"],
    "double_qdq": lambda fault: "DoubleQDQPairsRemover" in fault["culprit"]["passes"],
    "avgpool_ceil": lambda fault: (
        fault["operators"] == ["AveragePool"]
        and "rounding=ceil count_pads=true" in json.dumps(fault["culprit"])
    ),
}
# The relative error within which two results are the same, by the type that they were computed in.
ROUNDING = {"float64": 1e-12, "float32": 2e-5, "float16": 4e-3}


def read_arrays(folder: Path, port: str) -> dict[str, Array]:
    paths = sorted(folder.glob(f"test_data_set_0/{port}_*.pb"))
    tensors = [onnx.load_tensor(path) for path in paths]
    return {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in tensors}


def run_runtime(backend: str, folder: Path) -> dict[str, Array]:
    inputs = read_arrays(folder, "input")
    names = list(read_arrays(folder, "output"))
    if backend.startswith("openvino"):
        import openvino

        settings = {"INFERENCE_PRECISION_HINT": "f32"} if "precision=f32" in backend else {}
        compiled = openvino.Core().compile_model(folder / "model.onnx", "CPU", settings)
        taken = {name for port in compiled.inputs for name in port.names}
        by_name = {name: array for name, array in inputs.items() if name in taken}
        results = compiled(by_name if len(by_name) == len(taken) else list(inputs.values()))
        return {name: results[name] for name in names}
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return dict(zip(names, session.run(names, inputs), strict=True))


def run_apart(backend: str, folder: Path) -> dict[str, Array] | str:
    """The runtime's outputs, or what became of it. It may crash, so it runs in a child."""
    importlib.import_module(backend.partition(":")[0])
    saved = folder / "given.npz"
    saved.unlink(missing_ok=True)
    child = os.fork()
    if child == 0:
        signal.alarm(30)
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        # As MALLOC_PERTURB_ does: a result that is never written is then not zero by chance.
        ctypes.CDLL(None).mallopt(M_PERTURB, 170)
        try:
            outputs: dict[str, Any] = run_runtime(backend, folder)
            np.savez(saved, **outputs)
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != 0:
        return "hang" if status == -signal.SIGALRM else "crash"
    return dict(np.load(saved)) if saved.exists() else "refusal"


def distance(right: Array, other: Array) -> float:
    """The largest error over the largest magnitude. Integers are the same, or infinitely far."""
    other = np.asarray(other)
    if right.shape != other.shape:
        return np.inf
    if right.dtype.kind != "f" or right.size == 0:
        return 0 if np.array_equal(right, other) else np.inf
    error = np.abs(right.astype(np.float64) - other.astype(np.float64)).max()
    return float(np.nan_to_num(error, nan=np.inf) / max(float(np.abs(right).max()), 1e-30))


def farthest(right: dict[str, Array], others: dict[str, Array]) -> float:
    """In units of rounding, so that more than 1 is another result."""
    return max(
        distance(array, others[name]) / ROUNDING.get(array.dtype.name, 1)
        for name, array in right.items()
    )


def evaluate(folder: Path, operators: list[type]) -> dict[str, Array] | None:
    names = list(read_arrays(folder, "output"))
    try:
        with warnings.catch_warnings(action="ignore"):
            evaluator = ReferenceEvaluator(str(folder / "model.onnx"), new_ops=operators)
            results = evaluator.run(names, read_arrays(folder, "input"))
    except Exception:
        return None
    return dict(zip(names, map(np.asarray, results), strict=True))


def confirm(backend: str, fault: Fault) -> str | None:
    """How the finding was confirmed, or None."""
    folder = Path(fault["folder"])
    try:
        onnx.checker.check_model(folder / "model.onnx")
    except onnx.checker.ValidationError:
        return None
    given = run_apart(backend, folder)
    if fault["symptom"] != "wrong":
        return "the maker's package" if given in ("crash", "hang") else None
    right = read_arrays(folder, "output")
    if isinstance(given, str) or farthest(right, given) <= 1:
        return None
    for witness, operators in (("ONNX's evaluator", []), ("arithmetic", OPERATORS)):
        results = evaluate(folder, operators)
        if results is not None and farthest(right, results) <= 1:
            return witness
    other = run_apart("onnxruntime", folder) if not backend.startswith("onnxruntime") else "same"
    return "ONNX Runtime" if not isinstance(other, str) and farthest(right, other) <= 1 else None


def exercise(backend: str, cases: int, seed: int, folder: Path) -> tuple[Any, float, float]:
    """The report, and the seconds on the clock and of the processors."""
    command = [str(LAYERWALK), "exercise", "-b", backend, "--json", "-o", str(folder)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    result = subprocess.run(
        [*command, "--cases", str(cases), "--seed", str(seed)], capture_output=True, check=False
    )
    wall = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode > 1:
        raise SystemExit(result.stderr.decode())
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(result.stdout), wall, cpu


def judge_seed(arguments: argparse.Namespace, seed: int, folder: Path) -> tuple[bool, int]:
    """Whether the pass meets the targets, and how many of its findings were not confirmed."""
    report, wall, cpu = exercise(arguments.backend, arguments.cases, seed, folder)
    (folder / "report.json").write_text(json.dumps(report))
    witnesses = [confirm(arguments.backend, fault) for fault in report["faults"]]
    findings = list(zip(report["faults"], witnesses, strict=True))
    wrong = [fault for fault, witness in findings if witness and fault["symptom"] == "wrong"]
    known = [name for name, fits in KNOWN.items() if any(map(fits, wrong))]
    total = report["total"]
    print(
        f"seed {seed}: {wall:.0f} s, {cpu:.0f} s of CPU; {total['right']} right, "
        f"{total['wrong']} wrong, {total['refused']} refused, {total['crashed']} crashed, "
        f"{total['unjudged']} unjudged; {len(findings)} findings, {len(wrong)} confirmed wrong "
        f"results ({witnesses.count('arithmetic')} by arithmetic, "
        f"{witnesses.count('ONNX Runtime')} by ONNX Runtime); known: {', '.join(known)}",
        flush=True,
    )
    for fault, witness in findings:
        if witness is None:
            print(f"  not confirmed: {fault['name']}", flush=True)
    is_enough = len(wrong) >= LEAST_WRONG_RESULTS and len(known) >= LEAST_KNOWN
    return is_enough and wall <= MOST_SECONDS, witnesses.count(None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="onnxruntime")
    parser.add_argument("--cases", type=int, default=5000, help="for each seed")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the findings")
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        parent = arguments.keep or Path(scratch)
        parent.mkdir(exist_ok=True)
        passes = [judge_seed(arguments, seed, parent / str(seed)) for seed in seeds]
    enough = sum(is_enough for is_enough, _ in passes)
    unconfirmed = sum(count for _, count in passes)
    print(f"{arguments.cases * len(seeds)} cases: {unconfirmed} findings were not confirmed")
    if arguments.backend != "onnxruntime":
        return unconfirmed > 0
    print(
        f"{enough} of {len(seeds)} passes found {LEAST_WRONG_RESULTS} wrong results, "
        f"{LEAST_KNOWN} of them known, within {MOST_SECONDS} s"
    )
    return unconfirmed > 0 or enough < len(seeds)


if __name__ == "__main__":
    sys.exit(main())
