"""The mistakes that converters make. `KINDS`, at the end, is the table of them."""

import itertools
import math

import numpy as np
from alter_draft import RESIZES, Alteration, Draft, Layer, Weight, rename_tensors
from alter_models import Shape, Unusable
from onnx import GraphProto

ACTIVATIONS = ("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "Tanh", "Elu", "Softplus")
ALL_ACTIVATIONS = (*ACTIVATIONS, "Clip", "HardSwish", "Gelu", "Erf", "PRelu")
WINDOWS = ("Conv", "MaxPool", "AveragePool")
REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax")
NORMS = (
    "BatchNormalization",
    "InstanceNormalization",
    "LayerNormalization",
    "SkipLayerNormalization",
    "EmbedLayerNormalization",
)
SLOPES = {"LeakyRelu": 0.01, "HardSigmoid": 0.2, "Elu": 1.0}  # The default `alpha` of each.
OTHER_POOL = {
    "MaxPool": "AveragePool",
    "AveragePool": "MaxPool",
    "GlobalMaxPool": "GlobalAveragePool",
    "GlobalAveragePool": "GlobalMaxPool",
}
OTHER_OPERATORS = {
    "Add": ("Sub", "Mul"),
    "Sub": ("Add",),
    "Mul": ("Add", "Div"),
    "Div": ("Mul",),
    "Max": ("Min",),
    "Exp": ("Softplus",),
    "Sqrt": ("Abs",),
    "Softmax": ("LogSoftmax",),
    "ReduceMean": ("ReduceMax", "ReduceL2"),
    "ReduceMax": ("ReduceMean", "ReduceMin"),
}
BIAS_INPUT = {"Conv": 2, "ConvTranspose": 2, "Gemm": 2, "LSTM": 3, "GRU": 3, "FastGelu": 1}


def window_of(draft: Draft, layer: Layer) -> list[int]:
    weight = draft.constant(layer, 1)
    return list(layer.get("kernel_shape", weight.shape[2:] if weight else ()))


def shift_pads(draft: Draft) -> str:
    layer = draft.layer(
        *WINDOWS, where=lambda x: any(x.get("pads", ())) or "SAME" in x.get("auto_pad", "")
    )
    if "SAME" in layer.get("auto_pad", ""):
        other = "SAME_LOWER" if layer.get("auto_pad") == "SAME_UPPER" else "SAME_UPPER"
        return draft.set_fields(layer, auto_pad=other)
    pads = layer.get("pads")
    side = draft.pick([index for index, size in enumerate(pads) if size])
    pads[side] -= 1
    pads[(side + len(pads) // 2) % len(pads)] += 1
    return draft.set_fields(layer, pads=pads)


def change_stride(draft: Draft) -> str:
    layer = draft.layer(*WINDOWS, where=lambda x: x.get("strides"))
    strides = layer.get("strides")
    axis = draft.random.integers(len(strides))
    strides[axis] = 2 if strides[axis] == 1 else strides[axis] - 1
    return draft.set_fields(layer, strides=strides)


def change_dilation(draft: Draft) -> str:
    """With pads that keep the size of the result."""
    layer = draft.layer(
        "Conv", where=lambda x: x.get("pads") and max(window_of(draft, x), default=0) > 1
    )
    window, pads = window_of(draft, layer), layer.get("pads")
    dilations = layer.get("dilations", [1] * len(window))
    step = 1 if max(dilations) == 1 else -1
    for axis, size in enumerate(window):
        dilations[axis] += step
        pads[axis] += step * (size // 2)
        pads[axis + len(window)] += step * ((size - 1) // 2)
    return draft.set_fields(layer, dilations=dilations, pads=pads)


def change_axis(draft: Draft) -> str:
    operators = ("Softmax", "LogSoftmax", "Concat", "LayerNormalization", *REDUCTIONS)
    layer = draft.layer(*operators, where=lambda x: draft.shape(x.node.input[0]))
    axis = draft.pick(range(len(draft.shape(layer.node.input[0]))))
    if layer.node.op_type not in REDUCTIONS:
        return draft.set_fields(layer, axis=axis)
    if axes := draft.constant(layer, 1):
        return f"{draft.set_weight(axes, np.array([axis]))}: {axis}"
    return draft.set_fields(layer, axes=[axis])


def change_epsilon(draft: Draft) -> str:
    return draft.set_fields(draft.layer(*NORMS), epsilon=draft.pick([1e-4, 1e-3, 1e-2]))


def change_slope(draft: Draft) -> str:
    layer = draft.layer(*SLOPES)
    slope = layer.get("alpha", SLOPES[layer.node.op_type])
    return draft.set_fields(layer, alpha=slope * draft.pick([0.5, 5 / 6, 1.2, 10]))


def change_resize_mode(draft: Draft) -> str:
    layer = draft.layer(*RESIZES)
    mode = "linear" if layer.get("mode", "nearest") == "nearest" else "nearest"
    return draft.set_fields(layer, mode=mode)


def change_pool_type(draft: Draft) -> str:
    layer = draft.layer(*OTHER_POOL)
    draft.set_fields(layer, storage_order=None, count_include_pad=None, dilations=None)
    return draft.set_operator(layer, OTHER_POOL[layer.node.op_type])


def replace_activation(draft: Draft) -> str:
    layer = draft.layer(*ALL_ACTIVATIONS)
    del layer.node.attribute[:]
    del layer.node.input[1:]
    others = [name for name in ACTIVATIONS if name != layer.node.op_type]
    return draft.set_operator(layer, draft.pick(others))


def replace_operator(draft: Draft) -> str:
    layer = draft.layer(*OTHER_OPERATORS)
    return draft.set_operator(layer, draft.pick(OTHER_OPERATORS[layer.node.op_type]))


def drop_activation(draft: Draft) -> str:
    layer = draft.layer(*ALL_ACTIVATIONS, "Softmax")
    return draft.remove(layer, layer.node.input[0])


def add_activation(draft: Draft) -> str:
    layer, operator = draft.layer(), draft.pick(ACTIVATIONS)
    draft.insert(layer.graph, layer.result, operator)
    return f"{operator} after {layer.node.op_type}"


def swap_inputs_of(draft: Draft, layer: Layer, first: int, second: int) -> str:
    draft.blame(layer)
    names = layer.node.input
    names[first], names[second] = names[second], names[first]
    return f"inputs {first} and {second} of {layer.node.op_type}"


def swap_operands(draft: Draft) -> str:
    return swap_inputs_of(draft, draft.layer("Sub", "Div", "Pow", "MatMul"), 0, 1)


def swap_concatenated(draft: Draft) -> str:
    layer = draft.layer("Concat")
    first, second = draft.pick(list(itertools.combinations(range(len(layer.node.input)), 2)))
    return swap_inputs_of(draft, layer, first, second)


def lookalikes(draft: Draft, tensor: str, layer: Layer) -> list[str]:
    """The other data of this shape that is computed before the layer, in order."""
    before = itertools.takewhile(lambda node: node is not layer.node, layer.graph.node)
    names = [*draft.inputs(), *(name for node in before for name in node.output)]
    shape = draft.shape(tensor)
    alike = [name for name in names if shape and draft.shape(name) == shape]
    return [name for name in alike if name != tensor and name in draft.subject.data]


def connect_wrongly(draft: Draft) -> str:
    layer = draft.layer()
    index = draft.pick(draft.data_inputs(layer))
    old = layer.node.input[index]
    new = draft.pick(lookalikes(draft, old, layer))
    draft.connect(layer, index, new)
    return f"{layer.node.op_type} reads {new} for {old}"


def keeps_shape(draft: Draft, layer: Layer) -> bool:
    """Whether it has one data input, its first, and a result of the same shape."""
    shape = draft.shape(layer.result)
    is_alike = bool(shape) and shape == draft.shape(layer.node.input[0])
    return is_alike and draft.data_inputs(layer) == [0]


def skip_layer(draft: Draft) -> str:
    layer = draft.layer(
        where=lambda x: keeps_shape(draft, x) and x.node.op_type not in ALL_ACTIVATIONS
    )
    return draft.remove(layer, layer.node.input[0])


def equal_axes(shape: Shape) -> list[tuple[int, int]]:
    pairs = itertools.combinations(range(len(shape)), 2)
    return [(i, j) for i, j in pairs if shape[i] == shape[j] > 1]


def transpose(draft: Draft, graph: GraphProto, tensor: str, axes: tuple[int, int]) -> str:
    order = list(range(len(draft.shape(tensor))))
    order[axes[0]], order[axes[1]] = axes[1], axes[0]
    draft.insert(graph, tensor, "Transpose", perm=order)
    return f"Transpose {order} on {tensor}"


def add_transpose(draft: Draft) -> str:
    """Of two axes of one size, if the model has any; otherwise few would still run."""
    square = [x for x in draft.layers() if equal_axes(draft.shape(x.result))]
    layer = draft.pick(square or draft.layers())
    shape = draft.shape(layer.result)
    pairs = equal_axes(shape) or list(itertools.combinations(range(len(shape)), 2))
    return transpose(draft, layer.graph, layer.result, draft.pick(pairs))


def change_transpose(draft: Draft) -> str:
    layer = draft.layer("Transpose", where=lambda x: x.get("perm"))
    order = layer.get("perm")
    pairs = list(itertools.combinations(range(len(order)), 2))
    i, j = draft.pick(pairs)
    order[i], order[j] = order[j], order[i]
    return draft.set_fields(layer, perm=order)


def large_weight(draft: Draft, least_rank: int = 1) -> Weight:
    found = [x for x in draft.weights() if math.prod(x.shape) > 1 and len(x.shape) >= least_rank]
    return draft.pick(found)


def change_element(draft: Draft) -> str:
    weight = large_weight(draft)
    values = weight.values()
    index = draft.random.integers(values.size)
    values.flat[index] += np.abs(values).max() * draft.pick([0.05, 0.5])
    return f"element {index} of {draft.set_weight(weight, values)}"


def change_filter(draft: Draft) -> str:
    weight = large_weight(draft, 2)
    values = weight.values()
    index, factor = draft.random.integers(len(values)), draft.pick([-1, 0, 2])
    values[index] *= factor
    return f"filter {index} times {factor} in {draft.set_weight(weight, values)}"


def change_gain(draft: Draft) -> str:
    weight, factor = large_weight(draft), draft.pick([1.002, 1.02, 0.9, 2])
    return f"{draft.set_weight(weight, weight.values() * factor)} times {factor}"


def transpose_kernel(draft: Draft) -> str:
    weight = draft.pick([x for x in draft.weights() if equal_axes(x.shape)])
    axes = draft.pick(equal_axes(weight.shape))
    return f"axes {axes} of {draft.set_weight(weight, weight.values().swapaxes(*axes))}"


def flip_kernel(draft: Draft) -> str:
    weights = draft.weights("Conv", "ConvTranspose")
    weight = draft.pick([x for x in weights if math.prod(x.shape[2:]) > 1])
    return draft.set_weight(weight, np.flip(weight.values(), tuple(range(2, len(weight.shape)))))


def drop_bias(draft: Draft) -> str:
    layer = draft.layer(
        *BIAS_INPUT, where=lambda x: any(x.node.input[BIAS_INPUT[x.node.op_type] :])
    )
    draft.blame(layer)
    layer.node.input[BIAS_INPUT[layer.node.op_type]] = ""
    while not layer.node.input[-1]:
        del layer.node.input[-1]
    return f"of {layer.node.op_type}"


def change_statistics(draft: Draft) -> str:
    """The mean is lost, or the deviation is stored for the variance."""
    weight = draft.pick([x for x in draft.weights("BatchNormalization") if x.index >= 3])
    values = weight.values()
    return draft.set_weight(weight, values * 0 if weight.index == 3 else np.sqrt(values))


def change_scalar(draft: Draft) -> str:
    weights = draft.weights("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min")
    weight = draft.pick([x for x in weights if math.prod(x.shape) == 1])
    old = weight.values()
    new = old * draft.pick([1.01, 0.5, 2]) if old.any() else old + 0.1
    return f"{draft.set_weight(weight, new)}: {old.item():g} -> {new.item():g}"


def transpose_one_of(draft: Draft, tensors: list[str]) -> str:
    """So that its declared shape stays, and gives a caller no warning."""
    tensor = draft.pick([name for name in tensors if equal_axes(draft.shape(name))])
    return transpose(draft, draft.model.graph, tensor, draft.pick(equal_axes(draft.shape(tensor))))


def scale_input(draft: Draft) -> str:
    tensor, factor = draft.pick(draft.inputs()), draft.pick([1 / 255, 0.5, 256 / 255, 2])
    draft.insert(draft.model.graph, tensor, "Mul", np.array(factor, np.float32))
    return f"{tensor} times {factor:g}"


def reverse_channels(draft: Draft) -> str:
    tensor = draft.pick([name for name in draft.inputs() if 3 in draft.shape(name)[1:]])
    axis = draft.shape(tensor).index(3, 1)
    draft.insert(draft.model.graph, tensor, "Gather", np.array([2, 1, 0]), axis=axis)
    return f"axis {axis} of {tensor}"


def swap_inputs(draft: Draft) -> str:
    """Every layer that reads either is to blame."""
    pairs = itertools.combinations(draft.inputs(), 2)
    first, second = draft.pick([(a, b) for a, b in pairs if draft.shape(a) == draft.shape(b)])
    graph = draft.model.graph
    for layer in (*draft.readers(first, graph), *draft.readers(second, graph)):
        draft.blame(layer)
    rename_tensors(graph, {first: second, second: first})
    return f"{first} and {second}"


def swap_outputs(draft: Draft) -> str:
    """The layer that gives either is to blame."""
    first, second = draft.pick(list(itertools.combinations(draft.outputs(), 2)))
    layers = [draft.producer(name, draft.model.graph) for name in (first, second)]
    for layer in layers:
        draft.blame(layer)
    rename_tensors(draft.model.graph, {first: second, second: first})
    for layer in layers:
        draft.blame(layer)  # One without a name of its own has just changed it.
    return f"{first} and {second}"


def add_output_function(draft: Draft) -> str:
    tensor, operator = draft.pick(draft.outputs()), draft.pick(["Sigmoid", "Softmax", "Relu"])
    draft.insert(draft.model.graph, tensor, operator)
    return f"{operator} on {tensor}"


def take_output_early(draft: Draft) -> str:
    """The layer that should have given it is to blame."""
    tensor = draft.pick(draft.outputs())
    layer = draft.producer(tensor, draft.model.graph)
    if tensor != layer.result:
        raise Unusable("the layer's other results are still needed")
    earlier = draft.pick(lookalikes(draft, tensor, layer)[-3:])
    draft.remove(layer, earlier)
    return f"{earlier} for {tensor}"


KINDS: dict[str, Alteration] = {
    "field/pads": shift_pads,
    "field/strides": change_stride,
    "field/dilations": change_dilation,
    "field/axis": change_axis,
    "field/epsilon": change_epsilon,
    "field/slope": change_slope,
    "field/resize-mode": change_resize_mode,
    "field/pool-type": change_pool_type,
    "function/activation": replace_activation,
    "function/operator": replace_operator,
    "function/dropped": drop_activation,
    "function/added": add_activation,
    "order/operands": swap_operands,
    "order/concat": swap_concatenated,
    "connection/other-tensor": connect_wrongly,
    "connection/skipped-layer": skip_layer,
    "transpose/stray": add_transpose,
    "transpose/wrong": change_transpose,
    "weight/element": change_element,
    "weight/filter": change_filter,
    "weight/gain": change_gain,
    "weight/transposed": transpose_kernel,
    "weight/flipped": flip_kernel,
    "weight/no-bias": drop_bias,
    "weight/statistics": change_statistics,
    "weight/scalar": change_scalar,
    "input/transposed": lambda draft: transpose_one_of(draft, draft.inputs()),
    "input/scaled": scale_input,
    "input/channels": reverse_channels,
    "input/swapped": swap_inputs,
    "output/swapped": swap_outputs,
    "output/transposed": lambda draft: transpose_one_of(draft, draft.outputs()),
    "output/function": add_output_function,
    "output/earlier": take_output_early,
}
