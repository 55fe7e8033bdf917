"""The forms in which an altered model is tried, and what the altered layer is called in each."""

from pathlib import Path

import numpy as np
from alter_models import folded
from edits import name_of, nodes_of, renamed_inside
from onnx import ModelProto, NodeProto

AS_IT_IS, RENAMED = "as it is", "renamed"
FOLDED = {"folded, basic": "basic", "folded, extended": "extended"}


def heirs(node: NodeProto, before: list[NodeProto], after: list[NodeProto]) -> set[str]:
    """The layers of a folded model that do the work of a layer from before the folding.

    That is the layer of the same name, if one is left. Otherwise it was merged into another, which
    gives the first tensor from there on that still exists; the optimiser may have put new layers
    before that one.
    """
    if any(name_of(other) == name_of(node) for other in after):
        return {name_of(node)}
    producers = {name: other for other in after for name in other.output if name}
    old_tensors = {name for other in before for name in other.output}
    old_layers = {name_of(other) for other in before}

    found: dict[str, NodeProto] = {}
    pending, seen = [name for name in node.output if name], set()
    while pending:
        tensor = pending.pop()
        if tensor in producers:
            found[name_of(producers[tensor])] = producers[tensor]
        elif tensor not in seen:
            seen.add(tensor)
            pending += [name for x in before if tensor in x.input for name in x.output if name]

    names = set(found)
    pending, seen = [name for other in found.values() for name in other.input], set()
    while pending:
        tensor = pending.pop()
        if tensor in producers and tensor not in old_tensors and tensor not in seen:
            seen.add(tensor)
            names |= {name_of(producers[tensor])} - old_layers
            pending += producers[tensor].input
    return names


def in_form(
    model: ModelProto, form: str, layers: set[str], random: np.random.Generator, folder: Path
) -> tuple[ModelProto, set[str]]:
    """The model in that form, and the names that these layers have there."""
    if form == AS_IT_IS:
        return model, layers
    if form == RENAMED:
        result, names = renamed_inside(model, random)
        return result, {new for old, new in names if old in layers}
    result = folded(model, FOLDED[form], folder)
    before, after = nodes_of(model.graph), nodes_of(result.graph)
    altered = [node for node in before if name_of(node) in layers]
    return result, {name for node in altered for name in heirs(node, before, after)}
