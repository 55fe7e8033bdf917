"""What the litert runner reads from a TFLite file, and the few bytes that it changes in one."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ai_edge_litert import schema_py_generated as schema

# Where a table's vtable has the offset of a field.
OUTPUTS_FIELD = 8
AXIS_FIELD = 16

UNPACKING = (schema.BuiltinOperator.DEQUANTIZE, schema.BuiltinOperator.DENSIFY)
READABLE = {
    getattr(schema.TensorType, name)
    for name in (
        *("BOOL", "FLOAT16", "FLOAT32", "FLOAT64", "INT8", "INT16", "INT32", "INT64"),
        *("UINT8", "UINT16", "UINT32", "UINT64"),
    )
}


@dataclass(frozen=True)
class Place:
    graph: int
    tensor: int


def listed(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(i) for i in range(getattr(table, f"{field}Length")())]


def spell(name: bytes) -> str:
    """As the protocol writes a name."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return "".join(chr(byte) if byte < 0x80 else f"\0{byte:02x}" for byte in name)


class ModelFile:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.root = schema.Model.GetRootAs(content)
        self.signatures = {s.SubgraphIndex(): s for s in listed(self.root, "SignatureDefs")}
        self.entries = {i: self.root.Subgraphs(i) for i in sorted({0, *self.signatures})}
        """The sub-graphs that make up Layerwalk's main graph."""

    def name_tensors(self) -> dict[str, Place]:
        """Layerwalk's names: never empty, and never repeated."""
        places: dict[str, Place] = {}
        for number, graph in self.entries.items():
            for index, tensor in enumerate(listed(graph, "Tensors")):
                name = spell((tensor.Name() or b"").partition(b"\0")[0]) or f"tensor_{index}"
                while name in places:
                    name += f"_{len(places)}"
                places[name] = Place(number, index)
        return places

    def outputs(self) -> list[Place]:
        entries = self.entries.items()
        return [Place(number, i) for number, graph in entries for i in listed(graph, "Outputs")]

    def certain_results(self, with_unpacked_weights: bool) -> Iterator[Place]:
        """Those that are written once, and hold numbers that numpy has a type for."""
        for number, graph in self.entries.items():
            operators = listed(graph, "Operators")
            writes = Counter(index for op in operators for index in listed(op, "Outputs"))
            writes.update(listed(graph, "Inputs"))
            for op in [] if with_unpacked_weights else operators:
                code = self.root.OperatorCodes(op.OpcodeIndex())
                unpacks = max(code.BuiltinCode(), code.DeprecatedBuiltinCode()) in UNPACKING
                if unpacks and op.Inputs(0) not in writes:
                    del writes[op.Outputs(0)]
            for index, count in writes.items():
                if count == 1 and index >= 0 and graph.Tensors(index).Type() in READABLE:
                    yield Place(number, index)

    def mend_bias_axes(self) -> bool:
        """Old converters gave biases the axis of their weights, which LiteRT now refuses."""
        tensors = (t for graph in self.entries.values() for t in listed(graph, "Tensors"))
        wrong = [
            steps._tab.Pos + steps._tab.Offset(AXIS_FIELD)
            for steps in (tensor.Quantization() for tensor in tensors if tensor.ShapeLength() == 1)
            if steps and steps.ScaleLength() and steps.QuantizedDimension() != 0
        ]
        if wrong:
            mended = bytearray(self.content)
            for at in wrong:
                struct.pack_into("<i", mended, at, 0)
            self.content = bytes(mended)
        return bool(wrong)

    def with_further_outputs(self, places: Iterable[Place]) -> bytes:
        """The new lists of outputs go at the end of the file, so nothing else moves."""
        wanted = list(dict.fromkeys([*self.outputs(), *places]))
        content = bytearray(self.content) + bytes(-len(self.content) % 4)
        for number, graph in self.entries.items():
            outputs = [place.tensor for place in wanted if place.graph == number]
            if graph._tab.Offset(OUTPUTS_FIELD):
                field = graph._tab.Pos + graph._tab.Offset(OUTPUTS_FIELD)
                struct.pack_into("<I", content, field, len(content) - field)
                content += struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs)
        return bytes(content)
