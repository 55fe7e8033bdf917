"""Times inferences on ONNX Runtime with its optimiser off, and prints as time_reference.c does.

Usage: time_onnxruntime.py MODEL THREADS RUNS
"""

import os
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime


def main(model: str, threads: str, runs: str) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options)
    random = np.random.default_rng(0)
    inputs = {}
    for item in session.get_inputs():
        shape = [size if isinstance(size, int) else 1 for size in item.shape]
        is_float = item.type == "tensor(float)"
        inputs[item.name] = (
            random.standard_normal(shape, np.float32) if is_float else np.ones(shape, np.int64)
        )
    for _ in range(int(runs)):
        wall, processor = time.monotonic(), time.process_time()
        session.run(None, inputs)
        print(time.monotonic() - wall, time.process_time() - processor)


if __name__ == "__main__":
    main(*sys.argv[1:])
