"""Edits of an ONNX model, each of which makes a known number of changes."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, helper, numpy_helper


def graphs_of(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_of(attribute.g)


def renamed(model: ModelProto) -> ModelProto:
    """With every name replaced, and the main graph's nodes in another order."""
    model = copy.deepcopy(model)
    random = np.random.default_rng(0)
    names = {"": ""}

    def new(name: str) -> str:
        return names.setdefault(name, f"t{random.integers(1 << 60)}")

    for graph in graphs_of(model.graph):
        for item in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            item.name = new(item.name)
        for node in graph.node:
            node.name = f"n{random.integers(1 << 60)}"
            node.input[:] = map(new, node.input)
            node.output[:] = map(new, node.output)
    model.graph.node.sort(key=lambda node: node.name)
    return model


def with_layer(model: ModelProto, index: int, operator: str = "Identity") -> ModelProto:
    """With a layer called "new" between a node and all that use its first result."""
    model = copy.deepcopy(model)
    node = model.graph.node[index]
    result, node.output[0] = node.output[0], "before new"
    model.graph.node.append(helper.make_node(operator, ["before new"], [result], "new"))
    return model


def with_attribute(model: ModelProto, index: int, name: str, value: object) -> ModelProto:
    model = copy.deepcopy(model)
    node = model.graph.node[index]
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])
    return model


def with_weight(model: ModelProto, name: str, change: Callable[[Any], Any]) -> ModelProto:
    model = copy.deepcopy(model)
    (weight,) = [item for item in model.graph.initializer if item.name == name]
    before = numpy_helper.to_array(weight)
    weight.CopyFrom(numpy_helper.from_array(np.asarray(change(before), before.dtype), name))
    return model
