"""Writes .pt2 files without PyTorch, so that they are quickly made, and can be odd or hostile."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np

CODES = {"int64": 5, "float16": 6, "float32": 7, "bool": 12, "bfloat16": 13}
PLAIN_TAGS = {bool: "bool", int: "int", float: "float", str: "string"}


@dataclass
class Value:
    name: str
    shape: tuple
    is_size: bool = False


def size(number):
    """An open size is given by its symbol, and was 3 in the sample."""
    if isinstance(number, int):
        return {"as_int": number}
    return {"as_expr": {"expr_str": f"Symbol('{number}', integer=True)", "hint": {"as_int": 3}}}


def meta(shape, dtype="float32", strides=None, offset=0):
    sample = [number if isinstance(number, int) else 3 for number in shape]
    strides = strides or [int(np.prod(sample[axis + 1 :])) for axis in range(len(shape))]
    return {
        "dtype": CODES[dtype],
        "sizes": [size(number) for number in shape],
        "strides": [size(number) for number in strides],
        "storage_offset": size(offset),
        "layout": 7,
    }


def argument(value):
    if isinstance(value, dict):
        return value
    if value is None:
        return {"as_none": True}
    if isinstance(value, Value):
        if value.is_size:
            return {"as_sym_int": {"as_name": value.name}}
        return {"as_tensor": {"name": value.name}}
    if not isinstance(value, list):
        return {f"as_{PLAIN_TAGS[type(value)]}": value}
    if not any(isinstance(item, Value) for item in value):
        return {"as_ints": value}
    if any(isinstance(item, Value) and not item.is_size for item in value):
        return {"as_optional_tensors": [argument(item) for item in value]}
    return {
        "as_sym_ints": [{"as_name": n.name} if isinstance(n, Value) else size(n) for n in value]
    }


class Graph:
    def __init__(self):
        tables = {"tensor_values": {}, "sym_int_values": {}}
        self.graph = {"inputs": [], "outputs": [], "nodes": [], **tables}
        self.metadata = {}

    def declare(self, name, shape, dtype="float32"):
        """A shape of None is that of a size."""
        if shape is None:
            self.graph["sym_int_values"][name] = size("s")
            return Value(name, (), is_size=True)
        self.graph["tensor_values"][name] = meta(shape, dtype)
        return Value(name, shape)

    def input(self, name, shape, dtype="float32"):
        value = self.declare(name, shape, dtype)
        self.graph["inputs"].append(argument(value))
        return value

    def node(self, target, results, arguments):
        self.graph["nodes"].append(
            {
                "target": target,
                "inputs": [{"name": name, "arg": argument(value)} for name, value in arguments],
                "outputs": [argument(result) for result in results],
                "metadata": self.metadata,
            }
        )

    def add(self, operator, name, shape, /, dtype_of_result="float32", **arguments):
        """`operator` is one of ATen's, or starts with a slash."""
        target = operator[1:] if operator[0] == "/" else f"torch.ops.aten.{operator}"
        result = self.declare(name, shape, dtype_of_result)
        self.node(target, [result], arguments.items())
        return result

    def giving(self, *outputs):
        self.graph["outputs"] = [argument(value) for value in outputs]
        return {"as_graph": {"name": "inner", "graph": self.graph}}


class Model(Graph):
    def __init__(self):
        super().__init__()
        self.specs = []
        self.payloads = {}
        self.entries = {}
        self.header = {"schema_version": {"major": 8, "minor": 20}, "torch_version": "2.16.0"}

    def input(self, name, shape, dtype="float32"):
        value = super().input(name, shape, dtype)
        self.specs.append({"user_input": {"arg": argument(value)}})
        return value

    def view(self, path, entry, shape, dtype="float32", **place):
        """A weight that lies in an entry, by `strides` and an `offset`."""
        value = super().input("p_" + path.replace(".", "_"), shape, dtype)
        self.specs.append({"parameter": {"arg": {"name": value.name}, "parameter_name": path}})
        stated = meta(shape, dtype, **place)
        self.payloads[path] = {"path_name": entry, "use_pickle": False, "tensor_meta": stated}
        return value

    def weight(self, path, array):
        self.entries[f"data/weights/{path}"] = array.tobytes()
        return self.view(path, path, array.shape, array.dtype.name)

    def save(self, path, *outputs, compression=zipfile.ZIP_STORED):
        self.giving(*outputs)
        given = [{"user_output": {"arg": argument(value)}} for value in outputs]
        signature = {"input_specs": self.specs, "output_specs": given}
        module = {"graph": self.graph, "signature": signature}
        entries = {
            "models/model.json": json.dumps({"graph_module": module, **self.header}),
            "data/weights/model_weights_config.json": json.dumps({"config": self.payloads}),
            "data/constants/model_constants_config.json": json.dumps({"config": {}}),
        }
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, content in (entries | self.entries).items():
                archive.writestr(zipfile.ZipInfo(f"m/{name}"), content, compression)
        return path


def write_common(folder):
    """PyTorch slices one axis at a time, and pads both ends alike."""
    m = Model()
    w = m.weight("w", (np.arange(216).reshape(6, 4, 3, 3) / 216).astype("f4"))
    b = m.weight("b", np.arange(6, dtype="f4"))
    x = m.input("x", (1, 4, 8, 8))
    window = {"stride": [2, 2], "padding": [1, 1]}
    sliced = m.add("slice.Tensor", "sliced", (1, 4, 3, 8), self=x, dim=-2, start=1, end=7, step=2)
    reduced = m.add("mean.dim", "reduced", (1, 4, 1, 1), self=x, dim=[2, 3], keepdim=True)
    squeezed = m.add("squeeze.dims", "squeezed", (1, 4), self=reduced, dim=[-2, -1])
    pooled = m.add("max_pool2d.default", "pooled", (1, 4, 4, 4), self=x, kernel_size=[3], **window)
    convolved = m.add(
        "conv2d.default", "convolved", (1, 6, 4, 4), input=x, weight=w, bias=b, **window
    )
    write_intricate(folder)
    return m.save(folder / "common.pt2", sliced, reduced, squeezed, pooled, convolved)


def write_intricate(folder):
    """Open sizes, a wrapper, a write through a view, a branch and indices. See `intricate`."""
    m = Model()
    i = m.weight("i", np.array([3, 0]))
    x = m.input("x", ("s0", 4))
    inner = Graph()
    doubled = inner.add("mul.Tensor", "y", ("s0", 4), self=inner.input("a", x.shape), other=2)
    y = m.declare("y", x.shape)
    wrapper = "torch.ops.higher_order.wrap_with_set_grad_enabled"
    m.node(wrapper, [y], [("", False), ("", inner.giving(doubled)), ("", x)])
    turned = m.add("transpose.int", "turned", (4, "s0"), self=y, dim0=0, dim1=1)
    column = m.add("select.int", "column", ("s0",), self=y, dim=1, index=-1)
    m.add("relu_.default", "relu_", ("s0",), self=column)
    rows = m.add("sym_size.int", "rows", None, self=x, dim=0)
    twice = m.add("/_operator.mul", "twice", None, a=rows, b=2)
    pairs = m.add("reshape.default", "pairs", ("s1", 2), self=turned, shape=[twice, -1])
    picked = m.add("index.Tensor", "picked", ("s0", 2), self=y, indices=[None, i])
    total = m.add("sum.default", "total", (), self=x)
    test = m.add("gt.Scalar", "test", (), "bool", self=total, other=0.0)
    branches = []
    for function in ("sin", "cos"):
        inner = Graph()
        given = inner.input("a", picked.shape)
        branches.append(
            inner.giving(inner.add(f"{function}.default", "r", given.shape, self=given))
        )
    chosen = m.declare("chosen", picked.shape)
    operands = {"as_tensors": [{"name": picked.name}]}
    arguments = [("", item) for item in (test, *branches, operands)]
    m.node("torch.ops.higher_order.cond", [chosen], arguments)
    return m.save(folder / "intricate.pt2", pairs, chosen)


def intricate(x):
    y = x * 2
    y[:, -1] = np.maximum(y[:, -1], 0)
    return y.T.reshape(-1, 2), (np.sin if x.sum() > 0 else np.cos)(y[:, [3, 0]])
