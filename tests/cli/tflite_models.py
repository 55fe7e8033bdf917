"""Writes small TFLite models with the schema's own Python classes."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
SAME, VALID = 0, 1


def ints(*values):
    return np.array(values, np.int32)


def type_code(dtype):
    return getattr(
        schema.TensorType, (dtype if isinstance(dtype, str) else np.dtype(dtype).name).upper()
    )


def options(name, /, **fields):
    table = getattr(schema, f"{name}OptionsT")()
    for field, value in fields.items():
        assert hasattr(table, field), field
        setattr(table, field, value)
    return table


class Graph:
    """Tensors are indices. `steps` is (scale, zero point), or (scales, zero points, axis)."""

    def __init__(self, model):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = schema.SubGraphT()
        self.table.tensors, self.table.operators = [], []
        self.table.inputs, self.table.outputs = [], []
        model.subgraphs.append(self.table)

    def tensor(self, shape, dtype="float32", steps=None, name=None):
        tensor = schema.TensorT()
        tensor.name = f"t{self.index}_{len(self.table.tensors)}" if name is None else name
        tensor.type = type_code(dtype)
        tensor.shape = [1 if size < 0 else size for size in shape]
        if min(shape, default=0) < 0:
            tensor.shapeSignature = list(shape)
        if steps is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(steps[0]).tolist()
            tensor.quantization.zeroPoint = np.broadcast_to(steps[1], np.size(steps[0])).tolist()
            tensor.quantization.quantizedDimension = steps[2] if len(steps) > 2 else 0
        self.table.tensors.append(tensor)
        return len(self.table.tensors) - 1

    def input(self, *arguments, **keywords):
        self.table.inputs.append(self.tensor(*arguments, **keywords))
        return self.table.inputs[-1]

    def state(self, *arguments, **keywords):
        index = self.tensor(*arguments, **keywords)
        self.table.tensors[index].isVariable = True
        return index

    def constant(self, array, steps=None, shape=None, dtype=None):
        array = np.asarray(array)
        index = self.tensor(shape or array.shape, dtype or array.dtype, steps)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.table.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def node(self, kind, inputs, outputs, table=None, custom=None):
        """An input is an index, None, or an array that becomes a weight."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, kind) else kind
        code.version = 2 if kind == "BROADCAST_TO" else 1  # It has no first version.
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs = [
            -1 if item is None else item if isinstance(item, int) else self.constant(item)
            for item in inputs
        ]
        operator.outputs = list(outputs)
        operator.customOptions = custom and list(custom)
        name = type(table).__name__[:-1]
        if hasattr(schema.BuiltinOptions, name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            operator.builtinOptions = table
        elif table is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, name)
            operator.builtinOptions2 = table
        self.table.operators.append(operator)
        return operator

    def op(self, kind, inputs, table=None, shape=(), dtype="float32", steps=None, name=None):
        """An operator with one result. Runtimes work out its shape themselves."""
        name = name or f"{kind}_{self.index}_{len(self.table.tensors)}"
        result = self.tensor(shape, dtype, steps, name)
        self.node(kind, inputs, [result], table)
        return result

    def gives(self, *outputs):
        self.table.outputs = list(outputs)
        return self

    def gives_everything(self):
        return self.gives(*(index for op in self.table.operators for index in op.outputs))


class Model(Graph):
    """A model, which is also its main graph."""

    def __init__(self, seed=0):
        model = schema.ModelT()
        model.version = 3
        model.subgraphs, model.operatorCodes, model.buffers = [], [], [schema.BufferT()]
        super().__init__(model)
        self.random = np.random.default_rng(seed)

    def floats(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def codes(self, *shape, dtype="int8"):
        lowest = 0 if dtype == "uint8" else -127
        return self.random.integers(lowest, lowest + 255, shape).astype(dtype)

    def graph(self):
        return Graph(self.model)

    def encode(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, path):
        if not self.table.outputs:
            self.gives_everything()
        path.write_bytes(self.encode())
        return path


def conv_options(name="Conv2D", strides=(1, 1), **fields):
    return options(name, strideH=strides[0], strideW=strides[1], **fields)


def pool_options(size, strides, **fields):
    return conv_options("Pool2D", strides, filterHeight=size[0], filterWidth=size[1], **fields)


def write_common(folder):
    """The layers that every format is asked for, in NHWC."""
    m = Model()
    x = m.input([1, 8, 8, 4], name="x")
    masks = options("StridedSlice", beginMask=9, endMask=9)
    bounds = [ints(0, 1, 2, 0), ints(0, 7, 6, 0), ints(1, 2, 1, 1)]
    m.op("STRIDED_SLICE", [x, *bounds], masks, [1, 3, 4, 4], name="sliced")
    kept = options("Reducer", keepDims=True)
    reduced = m.op("MEAN", [x, ints(1, 2)], kept, [1, 1, 1, 4], name="reduced")
    m.op("SQUEEZE", [reduced], options("Squeeze", squeezeDims=[1, 2]), [1, 4], name="squeezed")
    m.op("MAX_POOL_2D", [x], pool_options((3, 3), (2, 2)), [1, 4, 4, 4], name="pooled")
    weights = (np.arange(216).reshape(6, 4, 3, 3) / 216).astype(np.float32).transpose(0, 2, 3, 1)
    inputs = [x, weights, np.arange(6, dtype=np.float32)]
    m.op("CONV_2D", inputs, conv_options(strides=(2, 2)), [1, 4, 4, 6], name="convolved")
    return m.save(folder / "common.tflite")


def assert_agrees(layerwalk, path, *arguments, kernels="reference"):
    """Every result of the main graph is compared, and has the shape that loading inferred."""
    shown = layerwalk.json("show", path)
    assert [layer["name"] for layer in shown["layers"] if layer["kind"] == "opaque"] == []
    backend = f"litert:kernels={kernels}"
    layerwalk("compare", path, "-b", backend, "-o", f"{kernels}.db", *arguments)
    report = layerwalk.json("diff", f"{kernels}.db@1", f"{kernels}.db@2")
    compared = {
        row["tensor"] for row in report["comparisons"] if row["outcome"] != "not_comparable"
    }
    assert {port["name"] for port in shown["outputs"]} <= compared
    layerwalk("dump", f"{kernels}.db@2", "-o", "litert.npz")
    arrays = np.load(layerwalk.folder / "litert.npz")
    for port in shown["outputs"]:
        seen = arrays[port["name"]]
        assert port["dtype"] == seen.dtype.name, port
        for size, actual in zip(port["shape"] or [], seen.shape, strict=bool(port["shape"])):
            assert size == actual or not isinstance(size, int) or size < 0, port
    return report
