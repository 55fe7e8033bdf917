#!/usr/bin/env python3
"""The `litert` backend: TFLite models on LiteRT's interpreter, with one of its sets of kernels."""

import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from layerwalk_protocol import Array, Refusal, Request, Runner, Runtime, Value

RESOLVERS = {
    "xnnpack": "AUTO",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}
OUTPUTS_FIELD = 8  # Where a sub-graph's vtable has the offset of its outputs.
AXIS_FIELD = 16  # The same for the axis of quantisation parameters.
LARGEST_FLATBUFFER = 2**31 - 2**20


def spell(name: bytes) -> str:
    """As the protocol writes a name."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return "".join(chr(byte) if byte < 0x80 else f"\0{byte:02x}" for byte in name)


def name_tensors(graph: Any) -> dict[str, int]:
    """Layerwalk's name for each tensor of the main graph: never empty, and never repeated."""
    indices: dict[str, int] = {}
    for index in range(graph.TensorsLength()):
        given = (graph.Tensors(index).Name() or b"").partition(b"\0")[0]
        name = spell(given) or f"tensor_{index}"
        while name in indices:
            name += f"_{index}"
        indices[name] = index
    return indices


def count_writes(graph: Any) -> Counter[int]:
    operators = map(graph.Operators, range(graph.OperatorsLength()))
    writes = Counter(op.Outputs(i) for op in operators for i in range(op.OutputsLength()))
    writes.update(graph.Inputs(i) for i in range(graph.InputsLength()))
    return writes


def unpacked_weights(model: Any, written: set[int]) -> set[int]:
    """XNNPACK keeps its own copy of these results, and never fills in the tensors."""
    from ai_edge_litert.schema_py_generated import BuiltinOperator

    graph = model.Subgraphs(0)
    unpacked: set[int] = set()
    for op in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(op.OpcodeIndex())
        builtin = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        unpacks = builtin in (BuiltinOperator.DEQUANTIZE, BuiltinOperator.DENSIFY)
        if unpacks and (op.Inputs(0) not in written or op.Inputs(0) in unpacked):
            unpacked.add(op.Outputs(0))
    return unpacked


def with_outputs(model: bytes, graph: Any, outputs: list[int]) -> bytes:
    """The model with a new list of outputs at its end. Nothing else moves."""
    field = graph._tab.Pos + graph._tab.Offset(OUTPUTS_FIELD)
    padding = bytes(-len(model) % 4)
    offset = struct.pack("<I", len(model) + len(padding) - field)
    vector = struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs)
    whole = memoryview(model)
    return b"".join((whole[:field], offset, whole[field + 4 :], padding, vector))


def with_bias_axes_mended(model: bytes, graph: Any) -> bytes:
    """Old converters gave a list of biases the axis of its weights, which LiteRT now refuses."""
    tensors = map(graph.Tensors, range(graph.TensorsLength()))
    lists = (tensor.Quantization() for tensor in tensors if tensor.ShapeLength() == 1)
    wrong = [
        steps._tab.Pos + steps._tab.Offset(AXIS_FIELD)
        for steps in lists
        if steps and steps.ScaleLength() and steps.QuantizedDimension() != 0
    ]
    if not wrong:
        return model
    mended = bytearray(model)
    for place in wrong:
        struct.pack_into("<i", mended, place, 0)
    return bytes(mended)


class LiteRT(Runtime):
    def __init__(self, request: Request) -> None:
        from ai_edge_litert import schema_py_generated as schema

        self.options = request.choose_options({"kernels": "xnnpack", "threads": "1"})
        kernels, threads = self.options["kernels"], self.options["threads"]
        if kernels not in RESOLVERS:
            raise Refusal(f'kernels is "{kernels}"; it must be one of: {", ".join(RESOLVERS)}')
        if not threads.isdecimal() or int(threads) < 1:
            raise Refusal(f'threads is "{threads}"; it must be a whole number from 1')
        model = Path(request.model).read_bytes()
        root = schema.Model.GetRootAs(model)
        graph = root.Subgraphs(0)
        self.indices = name_tensors(graph)
        outputs = [graph.Outputs(i) for i in range(graph.OutputsLength())]
        if not outputs:
            raise Refusal("the model has no outputs")
        self.outputs = dict(zip(request.outputs, outputs, strict=True))

        types = schema.TensorType
        unreadable = {types.STRING, types.RESOURCE, types.VARIANT, types.INT4, types.BFLOAT16}
        writes = count_writes(graph)
        certain = {
            i for i in writes if writes[i] == 1 and graph.Tensors(i).Type() not in unreadable
        }
        if kernels == "xnnpack":
            certain -= unpacked_weights(root, set(writes))
        self.exposed = {
            name: self.indices[name]
            for name in request.tensors
            if self.indices.get(name) in certain
        } | self.outputs
        self.untouched: dict[str, Any] = {"model_path": request.model}
        mended = with_bias_axes_mended(model, graph)
        if mended is not model:
            request.note(
                "LiteRT refuses this file as it is: biases of rank 1 are quantised along an axis "
                "that they lack. It was run with axis 0 for them."
            )
            self.untouched = {"model_content": mended}
        if len(model) < LARGEST_FLATBUFFER:
            self.method = "the wanted tensors as further outputs"
            added = [index for index in self.exposed.values() if index not in outputs]
            self.traced: dict[str, Any] = {
                "model_content": with_outputs(mended, graph, outputs + added)
            }
        else:
            self.method = "every tensor preserved"
            self.traced = {**self.untouched, "experimental_preserve_all_tensors": True}

    def invoke(self, source: dict[str, Any], inputs: dict[str, Array]) -> Any:
        """A new interpreter each time, since variables keep their values in one."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        interpreter = Interpreter(
            **source,
            num_threads=int(self.options["threads"]),
            experimental_op_resolver_type=OpResolverType[RESOLVERS[self.options["kernels"]]],
        )
        shapes = {port["index"]: tuple(port["shape"]) for port in interpreter.get_input_details()}
        for name, array in inputs.items():
            if shapes[self.indices[name]] != array.shape:
                interpreter.resize_tensor_input(self.indices[name], array.shape)
        interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(self.indices[name], array)
        interpreter.invoke()
        return interpreter

    def run_untouched(self, inputs: dict[str, Array]) -> dict[str, Array]:
        interpreter = self.invoke(self.untouched, inputs)
        return {name: interpreter.get_tensor(index) for name, index in self.outputs.items()}

    def run_traced(self, inputs: dict[str, Array]) -> Iterator[Value]:
        interpreter = self.invoke(self.traced, inputs)
        for name, index in self.exposed.items():
            yield Value(name, interpreter.get_tensor(index))


if __name__ == "__main__":
    Runner("ai-edge-litert", ("tflite",), LiteRT).serve()
