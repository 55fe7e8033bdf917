"""Mistakes and models that only `alterations.py --held-out` tries.

They measure how the comparer does on what it was not developed with. So do not read this file
while working on the comparer.
"""

import numpy as np
from alter_draft import Alteration, Draft, Layer
from alter_kinds import ALL_ACTIVATIONS, keeps_shape, large_weight
from alter_models import Unusable
from onnx import TensorProto

MODELS = (
    "bidi-lstm-bytes",
    "blazeface-front",
    "ppocr-cls-v2",
    "silero-vad-op18-ifless",
    "yunet-n-dynamic",
)
GATES = {"LSTM": 4, "GRU": 3}


def reorder_gates(draft: Draft) -> str:
    """Frameworks store a recurrent layer's gates in different orders."""
    weight = draft.pick([x for x in draft.weights(*GATES) if x.index in (1, 2)])
    gates = np.split(weight.values(), GATES[weight.layer.node.op_type], axis=1)
    first = draft.pick(range(len(gates) - 1))
    gates[first], gates[first + 1] = gates[first + 1], gates[first]
    return f"gates {first} and {first + 1} of {draft.set_weight(weight, np.hstack(gates))}"


def change_option(draft: Draft) -> str:
    """A field that is seldom set, and so easily lost."""
    choices: dict[str, list[tuple[str, object]]] = {
        "LSTM": [("clip", 1.0), ("input_forget", 1), ("direction", "reverse")],
        "GRU": [("linear_before_reset", 0), ("linear_before_reset", 1), ("clip", 0.5)],
        "Gemm": [("alpha", 0.5), ("beta", 0.0)],
        "DepthToSpace": [("mode", "DCR"), ("mode", "CRD")],
        "Attention": [("unidirectional", 0), ("scale", 1.0)],
        "AveragePool": [("count_include_pad", 0), ("count_include_pad", 1)],
        "HardSigmoid": [("beta", 0.4)],
    }
    layer = draft.layer(*choices)
    name, value = draft.pick(choices[layer.node.op_type])
    return draft.set_fields(layer, **{name: value})


def change_coordinates(draft: Draft) -> str:
    layer = draft.layer("Resize")
    mode = draft.pick(["align_corners", "half_pixel", "asymmetric"])
    rounding = draft.pick(["floor", "ceil", "round_prefer_ceil"])
    return draft.set_fields(layer, coordinate_transformation_mode=mode, nearest_mode=rounding)


def change_clip(draft: Draft) -> str:
    layer, factor = draft.layer("Clip"), draft.pick([0.5, 5 / 6, 100])
    if bound := draft.constant(layer, 2):
        return f"{draft.set_weight(bound, bound.values() * factor)} times {factor:g}"
    return draft.set_fields(layer, max=layer.get("max", 6.0) * factor)


def shift_slice(draft: Draft) -> str:
    layer, step = draft.layer("Slice"), draft.pick([-1, 1])
    if layer.get("starts"):
        bounds = {name: layer.get(name) for name in ("starts", "ends")}
        for values in bounds.values():
            values[-1] += step if abs(values[-1]) < 1 << 30 else 0  # A huge one means "the end".
        return draft.set_fields(layer, **bounds)
    for index in (1, 2):
        if not (bound := draft.constant(layer, index)):
            raise Unusable("the bounds are computed")
        array = bound.values()
        array[-1] += step if abs(int(array[-1])) < 1 << 30 else 0
        draft.set_weight(bound, array)
    return f"Slice moved by {step}"


def pad_with_edges(draft: Draft) -> str:
    layer = draft.layer("Conv", where=lambda x: any(x.get("pads", ())))
    pads, mode = layer.get("pads"), draft.pick(["edge", "reflect"])
    half = len(pads) // 2
    sizes = [0, 0, *pads[:half], 0, 0, *pads[half:]]
    version = next(x.version for x in draft.model.opset_import if x.domain in ("", "ai.onnx"))
    if version < 11:
        padded = draft.add(layer.graph, "Pad", layer.node.input[0], pads=sizes, mode=mode)
    else:
        padded = draft.add(layer.graph, "Pad", layer.node.input[0], np.array(sizes), mode=mode)
    draft.connect(layer, 0, padded)
    return f"{draft.set_fields(layer, pads=[0] * len(pads))}, after a Pad of mode {mode}"


def drop_shortcut(draft: Draft) -> str:
    """Of the two terms of a sum, the one that was computed last stays."""
    layer = draft.layer("Add", "Mul", where=lambda x: len(draft.data_inputs(x)) == 2)
    places = {name: i for i, node in enumerate(layer.graph.node) for name in node.output}
    return draft.remove(layer, max(layer.node.input, key=lambda name: places.get(name, -1)))


def apply_twice(draft: Draft) -> str:
    """Either of the two can be called the extra one."""
    layer = draft.layer(where=lambda x: keeps_shape(draft, x) and len(x.node.output) == 1)
    draft.blame(layer)
    again = draft.add(layer.graph, layer.node.op_type, layer.result, *layer.node.input[1:])
    layer.graph.node[-1].attribute.extend(layer.node.attribute)
    layer.graph.node[-1].domain = layer.node.domain
    draft.redirect(layer.graph, layer.result, again)
    return f"{layer.node.op_type} twice"


def activate_early(draft: Draft) -> str:
    """An activation changes places with the norm or the sum before it."""

    def sole_activation(layer: Layer) -> list[Layer]:
        readers = draft.readers(layer.result, layer.graph)
        return [x for x in readers if len(readers) == 1 and x.node.op_type in ALL_ACTIVATIONS]

    first = draft.layer("BatchNormalization", "Add", where=sole_activation)
    (second,) = sole_activation(first)
    index = draft.pick(draft.data_inputs(first))
    draft.blame(first)
    draft.blame(second)
    middle, last = first.result, second.result
    second.node.input[0], second.node.output[0] = first.node.input[index], middle
    first.node.input[index], first.node.output[0] = middle, last
    return f"{second.node.op_type} before {first.node.op_type}"


def truncate(draft: Draft) -> str:
    """A tensor passes through an integer type."""
    layer = draft.layer()
    whole = draft.add(layer.graph, "Cast", layer.result, to=TensorProto.INT32)
    draft.redirect(
        layer.graph, layer.result, draft.add(layer.graph, "Cast", whole, to=TensorProto.FLOAT)
    )
    return f"after {layer.node.op_type}"


def misread_layout(draft: Draft) -> str:
    """A weight's elements are stored in one order of its axes, and read in another."""
    weight = large_weight(draft, 2)
    values = np.moveaxis(weight.values(), draft.pick([0, 1]), -1).reshape(weight.shape)
    return draft.set_weight(weight, values)


def borrow_weight(draft: Draft) -> str:
    weight = large_weight(draft)
    role = (weight.layer.node.op_type, weight.index, weight.shape)
    alike = [x for x in draft.weights(role[0]) if (role[0], x.index, x.shape) == role]
    other = draft.pick([x for x in alike if x.layer is not weight.layer])
    return f"another layer's values in {draft.set_weight(weight, other.values())}"


KINDS: dict[str, Alteration] = {
    "field/option": change_option,
    "field/coordinates": change_coordinates,
    "field/clip": change_clip,
    "field/slice": shift_slice,
    "field/pad-mode": pad_with_edges,
    "function/twice": apply_twice,
    "function/truncated": truncate,
    "order/layers": activate_early,
    "connection/no-shortcut": drop_shortcut,
    "weight/gates": reorder_gates,
    "weight/layout": misread_layout,
    "weight/borrowed": borrow_weight,
}
