"""Stands in for a device: ONNX Runtime computes a model that may have been tampered with, and its
tensors are imported as a run of the true model."""

import numpy as np
import onnx
import onnxruntime


def every_tensor(path, inputs):
    model = onnx.load(path)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {**inputs, **dict(zip(names, session.run(names, inputs), strict=True))}


class Bench:
    """Records m.onnx on the reference as a.db, and saved arrays as b.db."""

    def __init__(self, layerwalk):
        self.layerwalk = layerwalk
        self.folder = layerwalk.folder

    def record(self, *samples, options=()):
        names = [f"sample{index}.npz" for index in range(len(samples))]
        for name, arrays in zip(names, samples, strict=True):
            np.savez(self.folder / name, **arrays)
        for trace in ("a.db", "b.db"):
            (self.folder / trace).unlink(missing_ok=True)
        self.layerwalk("trace", "m.onnx", "-o", "a.db", *(f"--inputs={name}" for name in names))
        self.layerwalk("import", *names, "--model", "m.onnx", "-o", "b.db", *options)

    def diff(self, *options, status=1):
        return self.layerwalk.json("diff", "a.db", "b.db", *options, status=status)

    def culprits(self, *options):
        return summary(self.diff(*options))

    def agrees(self, *options):
        return self.diff(*options, status=0)


def summary(report):
    return [(item["side"], item["cause"], *item["layers"]) for item in report["culprits"]]
