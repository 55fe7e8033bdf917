"""Describes models for Arm NN's own serializer to write (tests/support/write_armnn.cpp)."""

import json
import subprocess
from typing import NamedTuple

import numpy as np
from conftest import BUILD, absent

NCHW, NHWC = 1, 2
TYPES = {"float16": 0, "float32": 1, "uint8": 2, "int32": 3, "bool": 4, "int16": 5, "int8": 8}
SYMMETRIC_INT8 = 7


class Tensor(NamedTuple):
    number: int
    info: dict

    @property
    def shape(self):
        return self.info["shape"]


def info(shape, dtype="float32", scales=0, zero=0):
    scales = np.ravel(scales).tolist()
    code = SYMMETRIC_INT8 if dtype == "int8" and zero == 0 else TYPES[dtype]
    return {"shape": [int(n) for n in shape], "type": code, "scales": scales, "zero": zero}


def weight(array, scales=0, zero=0):
    return info(array.shape, array.dtype.name, scales, zero) | {"bytes": list(array.tobytes())}


def require_armnn():
    if not (BUILD / "tests" / "write-armnn").exists():
        absent("Layerwalk was built without Arm NN")


class Model:
    def __init__(self):
        self.layers, self.tensors, self.ends = [], [], {}
        self.random = np.random.default_rng(0)

    def floats(self, *shape):
        return weight(self.random.standard_normal(shape).astype(np.float32))

    def add(self, kind, inputs, options, results, name=None):
        """Results that nothing uses become outputs."""
        name = f"{kind}{len(self.layers)}" if name is None else name
        layer = {"type": kind, "name": name, "options": options, "results": results}
        self.layers.append(layer | {"inputs": [tensor.number for tensor in inputs]})
        made = [Tensor(len(self.tensors) + i, result) for i, result in enumerate(results)]
        self.tensors += made
        for tensor in inputs:
            self.ends.pop(tensor.number, None)
        self.ends |= {tensor.number: f"{name}_{i}" for i, tensor in enumerate(made)}
        return made

    def op(self, kind, inputs, *options, shape=None, like=None, name=None):
        """The result is like the first input, unless `like` or `shape` says otherwise."""
        result = dict(like or inputs[0].info)
        result["shape"] = [int(size) for size in shape or result["shape"]]
        return self.add(kind, inputs, options, [result], name)[0]

    def input(self, *described, name=None):
        return self.add("Input", [], [], [info(*described)], name)[0]

    def constant(self, tensor):
        return self.add("Constant", [], [tensor], [tensor])[0]

    def output(self, tensor, name):
        self.add("Output", [tensor], [], [], name)

    def save(self, path):
        require_armnn()
        for number, name in list(self.ends.items()):
            self.output(self.tensors[number], name)
        done = subprocess.run(
            [BUILD / "tests" / "write-armnn"],
            input=json.dumps(self.layers, default=int)
            .replace("true", "1")
            .replace("false", "0")
            .encode(),
            capture_output=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        path.write_bytes(done.stdout)
        return path


def write_common(folder):
    """The format has no squeeze."""
    m = Model()
    x = m.input([1, 4, 8, 8], name="x")
    ranges = [0, 0, 1, 2], [1, 4, 7, 6], [1, 1, 2, 1]
    m.output(m.op("StridedSlice", [x], *ranges, 0, 0, 0, shape=[1, 4, 3, 4]), "sliced")
    m.output(m.op("Mean", [x], [2, 3], 1, shape=[1, 4, 1, 1]), "reduced")
    window = 0, 1, 0, 1, 2, 2, NCHW
    m.output(m.op("Pooling2d", [x], *window, 0, 3, 3, 0, 1, shape=[1, 4, 4, 4]), "pooled")
    kernel = weight(np.float32(np.arange(216).reshape(6, 4, 3, 3) / 216))
    bias = weight(np.arange(6, dtype=np.float32))
    convolved = m.op("Convolution2d", [x], kernel, bias, *window, 1, 1, shape=[1, 6, 4, 4])
    m.output(convolved, "convolved")
    return m.save(folder / "common.armnn")
