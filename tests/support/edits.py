"""Edits of an ONNX model, each of which makes a known number of changes."""

import copy
import heapq
from collections.abc import Callable, Iterable, Iterator
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper


def graphs_of(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_of(attribute.g)


def nodes_of(graph: GraphProto) -> list[NodeProto]:
    return [node for inner in graphs_of(graph) for node in inner.node]


def inputs_of(model: ModelProto) -> list[ValueInfoProto]:
    """Those that a caller must give. Old files list their weights as inputs too."""
    weights = {item.name for item in model.graph.initializer}
    return [item for item in model.graph.input if item.name not in weights]


def names_read(node: NodeProto) -> set[str]:
    """Its inputs, and whatever is read inside its branches or its body."""
    names = set(node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            names.update(item.name for item in attribute.g.output)
            names.update(*map(names_read, attribute.g.node))
    return names - {""}


def sort_nodes(graph: GraphProto, key: Callable[[int], Any] = int) -> None:
    """Puts each node after those that it reads. Of the nodes that could come next, the one whose
    index has the least key does, so the default leaves a sorted graph as it is."""
    producers = {name: index for index, node in enumerate(graph.node) for name in node.output}
    sorter = TopologicalSorter[int]()
    for index, node in enumerate(graph.node):
        sources = {producers[name] for name in names_read(node) if name in producers}
        sorter.add(index, *(sources - {index}))
    sorter.prepare()
    ready: list[tuple[Any, int]] = []
    nodes = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (key(index), index))
        _, index = heapq.heappop(ready)
        nodes.append(copy.deepcopy(graph.node[index]))
        sorter.done(index)
    del graph.node[:]
    graph.node.extend(nodes)


def replace_names(model: ModelProto, random: np.random.Generator, kept: Iterable[str] = ()) -> None:
    """Of every node, and of every tensor that is not `kept`."""
    names = {name: name for name in ("", *kept)}

    def new(name: str) -> str:
        return names.setdefault(name, f"t{random.integers(1 << 60)}")

    for graph in graphs_of(model.graph):
        for item in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            item.name = new(item.name)
        for node in graph.node:
            node.name = f"n{random.integers(1 << 60)}"
            node.input[:] = map(new, node.input)
            node.output[:] = map(new, node.output)


def renamed(model: ModelProto) -> ModelProto:
    """With every name replaced, and the main graph's nodes in another order."""
    model = copy.deepcopy(model)
    replace_names(model, np.random.default_rng(0))
    model.graph.node.sort(key=lambda node: node.name)
    return model


def renamed_inside(
    model: ModelProto, random: np.random.Generator
) -> tuple[ModelProto, list[tuple[str, str]]]:
    """The same to a caller, with other inner names and its nodes in another valid order. Also
    gives the old and the new name of each layer."""
    result = copy.deepcopy(model)
    replace_names(result, random, [item.name for item in (*inputs_of(model), *model.graph.output)])
    pairs = zip(nodes_of(model.graph), nodes_of(result.graph), strict=True)
    names = [(name_of(old), name_of(new)) for old, new in pairs]
    for node in nodes_of(result.graph):
        # Exporters repeat a layer's name in these.
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    # Inner graphs first, since sorting a graph copies the graphs that it holds.
    for graph in reversed(list(graphs_of(result.graph))):
        sort_nodes(graph, lambda _: random.random())
    return result, names


def name_of(node: NodeProto) -> str:
    """A layer without a name goes by that of its first result."""
    return str(node.name or next(name for name in node.output if name))


def set_attribute(node: NodeProto, name: str, value: object) -> None:
    """None removes it."""
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend(kept)
    if value is not None:
        node.attribute.append(helper.make_attribute(name, value))


def with_layer(model: ModelProto, index: int, operator: str = "Identity") -> ModelProto:
    """With a layer called "new" between a node and all that use its first result."""
    model = copy.deepcopy(model)
    node = model.graph.node[index]
    result, node.output[0] = node.output[0], "before new"
    model.graph.node.append(helper.make_node(operator, ["before new"], [result], "new"))
    return model


def with_attribute(model: ModelProto, index: int, name: str, value: object) -> ModelProto:
    model = copy.deepcopy(model)
    set_attribute(model.graph.node[index], name, value)
    return model


def with_weight(model: ModelProto, name: str, change: Callable[[Any], Any]) -> ModelProto:
    model = copy.deepcopy(model)
    (weight,) = [item for item in model.graph.initializer if item.name == name]
    before = numpy_helper.to_array(weight)
    weight.CopyFrom(numpy_helper.from_array(np.asarray(change(before), before.dtype), name))
    return model
