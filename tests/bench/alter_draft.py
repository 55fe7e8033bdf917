"""A copy of a model that is being altered. It keeps note of the layers that are to blame."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from alter_models import (
    Array,
    Arrays,
    Shape,
    Subject,
    Unusable,
    answers_of,
    describe_tensors,
    is_valid,
)
from edits import graphs_of, inputs_of, name_of, names_read, nodes_of, set_attribute, sort_nodes
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

Item = TypeVar("Item")

RESIZES = ("Resize", "Upsample")


@dataclass(frozen=True)
class Layer:
    node: NodeProto
    scopes: tuple[GraphProto, ...]  # Its own graph, then those around it.

    @property
    def graph(self) -> GraphProto:
        return self.scopes[0]

    @property
    def result(self) -> str:
        return str(next(name for name in self.node.output if name))

    def get(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name:
                value = helper.get_attribute_value(attribute)
                return value.decode() if isinstance(value, bytes) else value
        return default


@dataclass(frozen=True)
class Weight:
    """A constant, as one input of one layer."""

    layer: Layer
    index: int
    stored: TensorProto

    @property
    def shape(self) -> Shape:
        return tuple(self.stored.dims)

    def values(self) -> Array:
        return numpy_helper.to_array(self.stored).copy()


def layers_in(scopes: tuple[GraphProto, ...]) -> Iterator[Layer]:
    for node in scopes[0].node:
        yield Layer(node, scopes)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from layers_in((attribute.g, *scopes))


def constants_of(graph: GraphProto) -> dict[str, TensorProto]:
    constants = {item.name: item for item in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
    return constants


def rename_tensors(graph: GraphProto, names: dict[str, str]) -> None:
    """In the nodes only, so that an output's name can come to mean another tensor."""
    for node in nodes_of(graph):
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]


def prune(graph: GraphProto) -> None:
    """Removes what no output needs from a sorted graph."""
    needed = {item.name for item in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed |= names_read(graph.node[index])
        else:
            del graph.node[index]
    unused = {item.name for item in graph.initializer} - needed
    for items in (graph.initializer, graph.input):
        for index in reversed(range(len(items))):
            if items[index].name in unused:
                del items[index]


class Draft:
    """A changed layer is to blame in both files, an added one in the altered file alone, and a
    removed one in the original alone. Their neighbours are not."""

    def __init__(self, subject: Subject, random: np.random.Generator) -> None:
        self.subject = subject
        self.random = random
        self.model = copy.deepcopy(subject.model)
        self.blamed_in_original: set[str] = set()
        self.blamed_in_altered: set[str] = set()
        self._layers = list(layers_in((self.model.graph,)))
        self._constants = [(graph, constants_of(graph)) for graph in graphs_of(self.model.graph)]
        self._former_sources: list[tuple[str, str]] = []
        self._numbers = itertools.count()

    def pick(self, items: Sequence[Item]) -> Item:
        if not items:
            raise Unusable("the model has no place for this alteration")
        return items[int(self.random.integers(len(items)))]

    def layers(self, *operators: str) -> list[Layer]:
        """Those that compute float data; of these operators, if any are given."""
        return [
            layer
            for layer in self._layers
            if layer.result in self.subject.data
            and (not operators or layer.node.op_type in operators)
        ]

    def layer(self, *operators: str, where: Callable[[Layer], Any] = bool) -> Layer:
        return self.pick([layer for layer in self.layers(*operators) if where(layer)])

    def producer(self, tensor: str, graph: GraphProto) -> Layer:
        found = [x for x in self._layers if x.graph is graph and tensor in x.node.output]
        return self.pick(found)

    def readers(self, tensor: str, graph: GraphProto) -> list[Layer]:
        found = [layer for layer in self._layers if tensor in layer.node.input]
        return [layer for layer in found if any(scope is graph for scope in layer.scopes)]

    def shape(self, tensor: str) -> Shape:
        """Empty if it is not known."""
        return self.subject.shapes.get(tensor, ())

    def inputs(self) -> list[str]:
        return [item.name for item in inputs_of(self.model) if item.name in self.subject.data]

    def outputs(self) -> list[str]:
        return [item.name for item in self.model.graph.output if item.name in self.subject.data]

    def data_inputs(self, layer: Layer) -> list[int]:
        return [i for i, name in enumerate(layer.node.input) if name in self.subject.data]

    def constant(self, layer: Layer, index: int) -> Weight | None:
        if index < len(layer.node.input):
            name = layer.node.input[index]
            for graph, constants in self._constants:
                if name in constants and any(scope is graph for scope in layer.scopes):
                    return Weight(layer, index, constants[name])
        return None

    def weights(self, *operators: str) -> list[Weight]:
        """The float constants that layers read, other than the scales of a resize."""
        layers = [x for x in self.layers(*operators) if x.node.op_type not in RESIZES]
        found = (self.constant(x, index) for x in layers for index in range(len(x.node.input)))
        return [x for x in found if x and x.stored.data_type == TensorProto.FLOAT]

    def blame(self, layer: Layer) -> None:
        self.blamed_in_original.add(name_of(layer.node))
        self.blamed_in_altered.add(name_of(layer.node))

    def set_fields(self, layer: Layer, **fields: object) -> str:
        """Says what it did. None removes a field."""
        self.blame(layer)
        said = [f"{name} {layer.get(name)} -> {value}" for name, value in fields.items()]
        for name, value in fields.items():
            set_attribute(layer.node, name, value)
        return f"{layer.node.op_type} {', '.join(said)}"

    def set_operator(self, layer: Layer, operator: str) -> str:
        self.blame(layer)
        said = f"{layer.node.op_type} -> {operator}"
        layer.node.op_type, layer.node.domain = operator, ""
        return said

    def set_weight(self, weight: Weight, values: Array) -> str:
        """For this layer alone: other readers keep the old values."""
        self.blame(weight.layer)
        node = weight.layer.node
        values = np.asarray(values, helper.tensor_dtype_to_np_dtype(weight.stored.data_type))
        uses = sum(list(x.node.input).count(node.input[weight.index]) for x in self._layers)
        if uses == 1 and values.shape == weight.shape:
            weight.stored.CopyFrom(numpy_helper.from_array(values, weight.stored.name))
        else:
            node.input[weight.index] = self.add_constant(values)
        return f"input {weight.index} {list(weight.shape)} of {node.op_type}"

    def connect(self, layer: Layer, index: int, tensor: str) -> None:
        """The layer that fed it before is to blame too, if it is lost by this."""
        self.blame(layer)
        for source in self._layers:
            if source.graph is layer.graph and layer.node.input[index] in source.node.output:
                self._former_sources.append((name_of(source.node), source.result))
        layer.node.input[index] = tensor

    def new_name(self) -> str:
        return f"extra_{next(self._numbers)}"

    def add_constant(self, values: Array) -> str:
        stored = numpy_helper.from_array(values, self.new_name())
        self.model.graph.initializer.append(stored)
        if self.model.ir_version < 4:  # Until then, every weight was an input too.
            declared = helper.make_tensor_value_info(stored.name, stored.data_type, values.shape)
            self.model.graph.input.append(declared)
        return str(stored.name)

    def add(self, graph: GraphProto, operator: str, *inputs: str | Array, **fields: Any) -> str:
        """Adds a layer that nothing reads yet, and gives its result."""
        names = [x if isinstance(x, str) else self.add_constant(x) for x in inputs]
        node = helper.make_node(operator, names, [self.new_name()], self.new_name(), **fields)
        graph.node.append(node)
        if all(item.domain not in ("", "ai.onnx") for item in self.model.opset_import):
            self.model.opset_import.append(helper.make_opsetid("", 13))
        self.blamed_in_altered.add(node.name)
        return str(node.output[0])

    def redirect(self, graph: GraphProto, old: str, new: str) -> None:
        """Whatever read `old` reads `new`, except for added layers. Outputs keep their names."""
        for layer in self.readers(old, graph):
            layer.node.input[:] = [new if name == old else name for name in layer.node.input]
        outputs = [item.name for item in graph.output]
        if old in outputs:
            if new in outputs or not any(new in node.output for node in graph.node):
                raise Unusable("an output needs a layer of its own")
            names = {old: self.new_name(), new: old}
            rename_tensors(graph, names)
            # A layer without a name of its own goes by that of its result.
            unnamed = self.blamed_in_altered - {node.name for node in nodes_of(graph)}
            self.blamed_in_altered -= unnamed
            self.blamed_in_altered |= {names.get(name, name) for name in unnamed}

    def insert(
        self, graph: GraphProto, tensor: str, operator: str, *operands: Array, **fields: Any
    ) -> None:
        """Puts a layer between a tensor and all that read it. Beside a layer of the same
        operator, nobody can tell which of the two was added, so both are to blame."""
        sources = [x for x in self._layers if x.graph is graph and tensor in x.node.output]
        for layer in (*sources, *self.readers(tensor, graph)):
            if layer.node.op_type == operator:
                self.blame(layer)
        self.redirect(graph, tensor, self.add(graph, operator, tensor, *operands, **fields))

    def remove(self, layer: Layer, replacement: str) -> str:
        self.blamed_in_original.add(name_of(layer.node))
        self.redirect(layer.graph, layer.result, replacement)
        return f"without {layer.node.op_type}"

    def finish(self) -> list[Arrays]:
        """Makes a tidy and truthful file of it, as a converter would, and gives its answers."""
        for graph in reversed(list(graphs_of(self.model.graph))):
            del graph.value_info[:]
            sort_nodes(graph)
            prune(graph)
        results = {name for node in nodes_of(self.model.graph) for name in node.output}
        lost = [name for name, result in self._former_sources if result not in results]
        self.blamed_in_original.update(lost)
        for item in self.model.graph.output:
            if item.type.HasField("tensor_type"):
                item.type.tensor_type.ClearField("shape")
        answers = answers_of(self.model, self.subject.samples)
        self._declare_outputs(answers[0])
        if self.subject.is_valid and not is_valid(self.model):
            raise Unusable("ONNX's checker refuses it")
        self._check_recurrent_inputs()
        return answers

    def _check_recurrent_inputs(self) -> None:
        """ONNX Runtime runs an LSTM whose input is not as wide as its weights, on whatever is in
        its memory. Such a model is invalid, and its answers mean nothing."""
        old = {name_of(x): x for x in nodes_of(self.subject.model.graph) if x.op_type == "LSTM"}
        if not old:
            return
        shapes, _ = describe_tensors(self.model, self.subject.samples[0])
        for node in nodes_of(self.model.graph):
            if node.op_type == "LSTM" and name_of(node) in old:
                before, after = self.shape(old[name_of(node)].input[0]), shapes.get(node.input[0])
                if before and after and before[-1] != after[-1]:
                    raise Unusable("an LSTM's input does not fit its weights")

    def _declare_outputs(self, answers: Arrays) -> None:
        """A size that changed is left open if any input's is, since it may follow from that."""
        given = [dim for x in inputs_of(self.model) for dim in x.type.tensor_type.shape.dim]
        is_fixed = all(dim.dim_value > 0 for dim in given)
        for item, old in zip(self.model.graph.output, self.subject.model.graph.output, strict=True):
            item.type.CopyFrom(old.type)
            if item.name in answers and answers[item.name].shape != self.shape(item.name):
                sizes = [size if is_fixed else None for size in answers[item.name].shape]
                dtype = old.type.tensor_type.elem_type
                item.type.CopyFrom(helper.make_tensor_type_proto(dtype, sizes))


# Makes one mistake in a draft and says what it was, or raises Unusable.
Alteration = Callable[[Draft], str]
