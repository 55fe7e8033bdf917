"""Small ONNX models, written for one test."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def node(operator, inputs, outputs, **attributes):
    """Names are separated by spaces, with "-" for one that is left out, or given as lists."""

    def names(given):
        words = given.split() if isinstance(given, str) else given
        return ["" if word == "-" else word for word in words]

    return helper.make_node(operator, names(inputs), names(outputs), **attributes)


def value(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def graph(nodes, inputs, outputs, weights=None):
    """An output may be a bare name, which leaves its type unstated."""
    return helper.make_graph(
        nodes,
        "test",
        inputs,
        [onnx.ValueInfoProto(name=item) if isinstance(item, str) else item for item in outputs],
        [numpy_helper.from_array(np.asarray(data), name) for name, data in (weights or {}).items()],
    )


def save(path, nodes, inputs, outputs, weights=None, opset=17, domains=(), **options):
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    model = helper.make_model(
        graph(nodes, inputs, outputs, weights), opset_imports=opsets, ir_version=10
    )
    onnx.save(model, path, **options)
    return path


def save_gelu(path, shape):
    """GELU in the five steps that exporters write."""
    nodes = [
        node("Div", "x root", "scaled"),
        node("Erf", "scaled", "erf"),
        node("Add", "erf one", "gate"),
        node("Mul", "x gate", "twice"),
        node("Mul", "twice half", "y"),
    ]
    weights = {"root": np.float32(2**0.5), "one": np.float32(1), "half": np.float32(0.5)}
    return save(path, nodes, [value("x", shape)], ["y"], weights)
