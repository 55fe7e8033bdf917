"""A trace made on ONNX Runtime, and its check against a run that exposes the source graph."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import onnx
import onnxruntime

ABSORBED = {
    *("Add", "BatchNormalization", "Clip", "HardSigmoid", "Identity", "LeakyRelu", "Mul"),
    *("QuantizeLinear", "Relu", "Sigmoid", "Sum", "Tanh", "Transpose"),
}


def rows(database, query):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(query)]


def run_unoptimised(model, inputs, names):
    """With nothing fused and each tensor an output, a name cannot be mistaken."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    outputs = {output.name for output in model.graph.output}
    exposed.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    return dict(zip(names, session.run(names, inputs), strict=True))


class Traced:
    def __init__(self, layerwalk, path, *arguments, backend="onnxruntime"):
        layerwalk("trace", path, "-b", backend, "-o", "traced.db", *arguments)
        layerwalk("dump", "traced.db", "-o", "traced.npz")
        self.database = layerwalk.folder / "traced.db"
        self.model = onnx.load(path)
        self.arrays = dict(np.load(layerwalk.folder / "traced.npz"))
        (self.run,) = rows(self.database, "SELECT * FROM runs")
        self.notes = [row["text"] for row in rows(self.database, "SELECT text FROM notes")]
        self.ops = [row["op"] for row in rows(self.database, "SELECT op FROM executed_nodes")]
        self.values = self.with_role("traced")
        self.arrays |= {name: self.elements(value) for name, value in self.values.items()}

    def elements(self, value):
        query = f"""SELECT data FROM value_chunks JOIN chunks ON chunk = id
                    WHERE value = {value["id"]} ORDER BY position"""
        data = b"".join(row["data"] for row in rows(self.database, query))
        return np.frombuffer(data, value["dtype"]).reshape(json.loads(value["shape"]))

    def with_role(self, role):
        query = f"""SELECT name, v.* FROM tensor_values v JOIN tensors t ON t.id = v.tensor
                    WHERE v.role = '{role}' AND sample = 0"""
        return {row["name"]: row for row in rows(self.database, query)}

    def quantisation(self, name):
        return json.loads(self.values[name]["quantisation"] or "null")

    def wrong_values(self, tolerance=1e-4):
        """Floats may be off by `tolerance` of their peak; integers must be equal. The runtime
        cannot expose what is inside a body, so that is not checked here."""
        inputs = {name: self.arrays[name] for name in self.with_role("input")}
        assert self.values
        wrong = []
        outer = [
            name for node in self.model.graph.node for name in node.output if name in self.values
        ]
        for name, expected in run_unoptimised(self.model, inputs, outer).items():
            actual = self.arrays[name].astype(np.float64)
            if self.quantisation(name) and expected.dtype == np.int8:
                assert self.arrays[name].dtype == np.uint8
                actual -= 128
            limit = 0
            if expected.dtype.kind == "f":
                peak = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                limit = tolerance * float(peak) + 1e-6
            if actual.shape != expected.shape or not np.allclose(
                actual, expected.astype(np.float64), rtol=0, atol=limit, equal_nan=True
            ):
                wrong.append(name)
        return wrong

    def uncovered_convolutions(self):
        """Those with no value for their result, nor for a chain of layers fused onto it."""
        users = defaultdict(list)
        for node in self.model.graph.node:
            for name in node.input:
                users[name].append(node)

        def covered(name):
            following = users[name]
            return name in self.values or (
                len(following) == 1
                and following[0].op_type in ABSORBED
                and covered(following[0].output[0])
            )

        nodes = [node for node in self.model.graph.node if "Conv" in node.op_type]
        return [node.output[0] for node in nodes if not covered(node.output[0])]
