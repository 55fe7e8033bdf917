"""Writes MNN models with MNN's own converter, from its JSON form of them or from ONNX."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from conftest import absent

TABLES = {
    **dict.fromkeys(["Convolution", "ConvolutionDepthwise", "ConvInt8"], "Convolution2D"),
    **dict.fromkeys(["Deconvolution", "DeconvolutionDepthwise"], "Convolution2D"),
    **dict.fromkeys(["Concat", "Softmax", "Unpack", "GatherV2", "GatherND"], "Axis"),
    **dict.fromkeys(["FloatToInt8", "Int8ToFloat"], "QuantizedFloatParam"),
    **dict.fromkeys(["Squeeze", "Unsqueeze"], "SqueezeParam"),
    **dict.fromkeys(["DepthToSpace", "SpaceToDepth"], "DepthSpaceParam"),
    **dict.fromkeys(["BatchToSpaceND", "SpaceToBatchND"], "SpaceBatch"),
    **dict.fromkeys(["ScatterNd", "ScatterElements"], "BinaryOp"),
    **{kind: f"{kind}Param" for kind in ["Cast", "Pack", "Reduction", "StridedSlice", "OneHot"]},
    **{kind: f"{kind}Param" for kind in ["BatchMatMul", "ReverseSequence", "While"]},
    "ArgMin": "ArgMax",
    "Const": "Blob",
    "ConvertTensor": "TensorConvertInfo",
    "DepthwiseConvInt8": "Convolution2D",
    "Padding": "PadParam",
    "Pooling": "Pool",
    "Pooling3D": "Pool3D",
    "PReLU": "PRelu",
    "ReLU": "Relu",
    "ReLU6": "Relu6",
    "RNN": "LSTM",
    "RNNSequenceGRU": "RNNParam",
    "TrainableParam": "Blob",
    "Where": "Extra",
}


def convert(kind, source, target, *options):
    """In its own process: the converter can crash after it has converted other models."""
    if find_spec("_tools") is None:
        absent("MNN is not installed")
    script = "import _tools, sys; _tools.mnnconvert(sys.argv)"
    arguments = ["-f", kind, "--modelFile", source, "--MNNModel", target, *options]
    command = [sys.executable, "-c", script, *map(str, arguments)]
    subprocess.run(command, cwd=Path(target).parent, check=True)
    if not Path(target).exists():
        pytest.fail(f"MNN's converter wrote no {target}")
    return target


class Model:
    """Tensors are numbers. Each result that nothing uses is an output."""

    def __init__(self):
        self.operators, self.names, self.outputs = [], [], []
        self.subgraphs = {}
        self.random = np.random.default_rng(0)

    def add(self, kind, /, *inputs, name=None, outputs=1, order="NCHW", **parameters):
        places = [each if isinstance(each, int) else self.constant(each) for each in inputs]
        first = len(self.names)
        self.names += [name or f"{kind}_{first + i}" for i in range(outputs)]
        operator = {
            "type": kind,
            "name": self.names[first],
            "inputIndexes": places,
            "outputIndexes": list(range(first, first + outputs)),
            "defaultDimentionFormat": order,
        }
        if parameters:
            operator |= {"main_type": TABLES.get(kind, kind), "main": parameters}
        self.operators.append(operator)
        return first

    def input(self, shape, order="NCHW", name=None):
        return self.add("Input", dims=shape, dtype="DT_FLOAT", dformat=order, name=name)

    def constant(self, values, kind="Const"):
        array = np.asarray(values)
        dtype, field = ("FLOAT", "float32s") if array.dtype.kind == "f" else ("INT32", "int32s")
        blob = {"dims": array.shape, "dataType": f"DT_{dtype}", field: array.ravel().tolist()}
        return self.add(kind, dataFormat="NCHW", **blob)

    def draw(self, *shape):
        return self.random.normal(0, 0.5, shape)

    def to(self, tensor, order, name=None):
        return self.add("ConvertTensor", tensor, dest=order, name=name)

    def as_subgraph(self, name):
        """Its first tensor is the input, and its last the output."""
        ports = {"inputs": [0], "outputs": [len(self.names) - 1]}
        return {"name": name, "tensors": self.names, "nodes": self.operators, **ports}

    def save(self, path):
        source = path.with_suffix(".json")
        net = {"oplists": self.operators, "tensorName": self.names, "sourceType": "ONNX"}
        net["outputName"] = self.outputs
        net["subgraphs"] = [graph.as_subgraph(name) for name, graph in self.subgraphs.items()]
        source.write_text(json.dumps(net, default=lambda array: array.ravel().tolist()))
        return convert("JSON", source, path)


def window(outputs, kernel=(3, 3), strides=(1, 1), **more):
    sizes = dict(zip(["kernelY", "kernelX", "strideY", "strideX"], kernel + strides, strict=True))
    return {"outputCount": outputs, **sizes, **more}


def write_common(folder):
    m = Model()
    x = m.input([1, 4, 8, 8], name="x")
    m.add("StridedSlice", x, [1, 2], [7, 6], [2, 3], [2, 1], fromType=1, name="sliced")
    reduced = m.add("Reduction", x, operation="MEAN", dim=[2, 3], keepDims=True, name="reduced")
    m.add("Squeeze", reduced, squeezeDims=[2, 3], name="squeezed")
    packed = m.to(x, "NC4HW4")
    sizes = {"kernelX": 3, "kernelY": 3, "strideX": 2, "strideY": 2}
    m.add("Pooling", packed, **sizes, padType="SAME", name="pooled")
    m.add(
        "Convolution",
        packed,
        common=window(6, strides=(2, 2), padMode="SAME", inputCount=4),
        weight=np.arange(216) / 216,
        bias=np.arange(6.0),
        name="convolved",
    )
    m.outputs = ["sliced", "reduced", "squeezed", "pooled", "convolved"]
    return m.save(folder / "common.mnn")
