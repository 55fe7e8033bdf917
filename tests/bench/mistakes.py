"""Mistakes that a runtime may make in one node. Each gives the node's wrong result, computed by
ONNX Runtime or by numpy, with what a right explanation says."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from alter_models import Array, Arrays, Unusable, session_of
from onnx import helper, numpy_helper

PRODUCTS = ("Conv", "MatMul", "Gemm")
ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "HardSigmoid", "LeakyRelu")


@dataclass
class Site:
    """A node, with the right values of its model's tensors."""

    model: onnx.ModelProto
    node: onnx.NodeProto
    values: Arrays
    random: np.random.Generator

    @property
    def right(self) -> Array:
        return self.values[self.node.output[0]]

    def operand(self, place: int) -> Array:
        require(place < len(self.node.input) and self.node.input[place] in self.values)
        return self.values[self.node.input[place]]

    def attribute(self, name: str, default: Any = None) -> Any:
        found = (item for item in self.node.attribute if item.name == name)
        return next(map(helper.get_attribute_value, found), default)

    def pick(self, *options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def producer(self, name: str) -> onnx.NodeProto:
        found: list[onnx.NodeProto] = [
            node for node in self.model.graph.node if name in node.output
        ]
        require(bool(found))
        return found[0]

    def is_private(self, name: str) -> bool:
        """Whether a runtime could fuse the tensor away."""
        users = sum(name in node.input for node in self.model.graph.node)
        return users == 1 and all(item.name != name for item in self.model.graph.output)

    def run(self, operands: dict[int, Array | None] | None = None, **attributes: Any) -> Array:
        """The node's first result, with some operands and attributes changed."""
        arrays = [self.values.get(name) for name in self.node.input]
        arrays = [(operands or {}).get(place, array) for place, array in enumerate(arrays)]
        names = ["" if array is None else f"in{place}" for place, array in enumerate(arrays)]
        stated = {item.name: helper.get_attribute_value(item) for item in self.node.attribute}
        node = helper.make_node(self.node.op_type, names, ["out"], **{**stated, **attributes})
        node.domain = self.node.domain
        weights = [
            numpy_helper.from_array(np.asarray(array, order="C"), name)
            for name, array in zip(names, arrays, strict=True)
            if array is not None
        ]
        graph = helper.make_graph([node], "site", [], [onnx.ValueInfoProto(name="out")], weights)
        model = helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=10)
        try:
            result: Array = session_of(model).run(None, {})[0]
        except Exception as error:  # The runtime's errors have no narrower base class.
            raise Unusable(str(error)) from error
        return result


@dataclass
class Planted:
    wrong: Array
    kind: str
    says: dict[str, str | float] = field(default_factory=dict)  # Further keys of the explanation.
    unrecorded: list[str] = field(default_factory=list)  # The tensors of a fused region.
    least_change: float = 1e-3  # Of the tensor's peak, for the mistake to count.


Mistake = Callable[[Site], Planted]
MISTAKES: dict[str, tuple[tuple[str, ...], Mistake]] = {}


def mistake(*operators: str) -> Callable[[Mistake], Mistake]:
    """Without operators, it suits any node that gives floats."""

    def register(function: Mistake) -> Mistake:
        MISTAKES[function.__name__] = (operators, function)
        return function

    return register


def require(condition: bool) -> None:
    if not condition:
        raise Unusable("the mistake does not suit the node")


def misread(wrong: Array, name: str, acts_as: str | float) -> Planted:
    return Planted(wrong, "field", {"field": name, "acts_as": acts_as})


def sigmoid(x: Array) -> Array:
    result: Array = (1 + np.tanh(x / 2)) / 2
    return result


# Misread fields.


@mistake("Resize")
def choice(site: Site) -> Planted:
    mode = site.pick("align_corners", "asymmetric", "half_pixel")
    return misread(site.run(coordinate_transformation_mode=mode), "coordinates", mode)


@mistake("Sub", "Add", "Mul", "Div")
def operation(site: Site) -> Planted:
    name, function = site.pick(("add", np.add), ("multiply", np.multiply), ("max", np.maximum))
    return misread(function(site.operand(0), site.operand(1)), "operation", name)


@mistake("Resize")
def two_choices(site: Site) -> Planted:
    wrong = site.run(coordinate_transformation_mode="align_corners", nearest_mode="ceil")
    for one in (
        {"coordinate_transformation_mode": "align_corners"},
        *({"nearest_mode": mode} for mode in ("ceil", "round_prefer_ceil", "round_prefer_floor")),
    ):
        require(not np.array_equal(wrong, site.run(None, **one)))
    return Planted(wrong, "field", {"field": "coordinates", "with": "rounding=ceil"})


@mistake("Gemm", "MatMul", "AveragePool", "GRU")
def flag(site: Site) -> Planted:
    if site.node.op_type == "MatMul":
        require(site.operand(1).ndim > 1)
        return misread(site.run({1: site.operand(1).swapaxes(-1, -2)}), "transpose_b", "true")
    name, own = {
        "Gemm": ("transB", "transpose_weights"),
        "AveragePool": ("count_include_pad", "count_pads"),
        "GRU": ("linear_before_reset", "linear_before_reset"),
    }[site.node.op_type]
    flipped = 1 - site.attribute(name, 0)
    return misread(site.run(**{name: flipped}), own, "true" if flipped else "false")


@mistake("Conv", "BatchNormalization")
def default(site: Site) -> Planted:
    if site.node.op_type == "BatchNormalization":
        return misread(site.run(epsilon=1e-5), "epsilon", 1e-5)
    strides = [1] * len(site.attribute("strides", []))
    require(bool(strides))
    return misread(site.run(strides=strides), "strides", str(strides))


@mistake("Conv", "MaxPool")
def pads(site: Site) -> Planted:
    stated = site.attribute("pads", [])
    require(any(stated))
    starts, ends = stated[: len(stated) // 2], stated[len(stated) // 2 :]
    sums, zeros = [a + b for a, b in zip(starts, ends, strict=True)], [0] * len(ends)
    moved = site.pick(ends + starts, zeros + sums, sums + zeros)
    return misread(site.run(pads=moved), "pads", str(moved))


@mistake("Softmax", "LogSoftmax", "Concat")
def axis(site: Site) -> Planted:
    other = int(site.random.integers(site.right.ndim))
    return misread(site.run(axis=other), "axis", other)


@mistake("BatchNormalization", "HardSigmoid", "LeakyRelu", "LayerNormalization")
def fitted_field(site: Site) -> Planted:
    is_norm = site.node.op_type.endswith("Normalization")
    name = "epsilon" if is_norm else "alpha"
    number = float(f"{10 ** site.random.uniform(-3.5 if is_norm else -1.5, -0.5):.2g}")
    return misread(site.run(None, **{name: number}), name, number)


@mistake("Add", "Mul", "Div", "Pow")
def constant(site: Site) -> Planted:
    stated = site.operand(1)
    makers = [node.op_type for node in site.model.graph.node if site.node.input[1] in node.output]
    require(stated.size == 1 and stated.dtype.kind == "f" and makers in ([], ["Constant"]))
    number = float(f"{stated.item() * site.random.uniform(1.1, 3):.3g}")
    return Planted(site.run({1: np.full_like(stated, number)}), "constant", {"acts_as": number})


@mistake(*ACTIVATIONS, "Clip")
def related_function(site: Site) -> Planted:
    x = site.operand(0)
    name, wrong = {
        "Relu": site.pick(("clip", np.clip(x, 0, 6)), ("leaky_relu", np.maximum(x, x * 0.01))),
        "Clip": ("relu", np.maximum(x, 0)),
        "Sigmoid": ("hard_sigmoid", np.clip(x * 0.2 + 0.5, 0, 1)),
        "HardSigmoid": ("sigmoid", sigmoid(x)),
        "Tanh": ("clip", np.clip(x, -1, 1)),
        "LeakyRelu": ("relu", np.maximum(x, 0)),
    }[site.node.op_type]
    return misread(wrong, "function", name)


@mistake("Mul")
def spelt_function(site: Site) -> Planted:
    """x * gate(x) becomes another function of x."""
    gate = site.producer(site.node.input[1])
    require(gate.input[:1] == site.node.input[:1] and site.is_private(gate.output[0]))
    x = site.operand(0)
    wrong = (x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2).astype(x.dtype)
    return Planted(wrong, "function", {"acts_as": "gelu"}, [gate.output[0]])


@mistake("MatMul", "Concat", "BatchNormalization", "Resize")
def extra_activation(site: Site) -> Planted:
    return Planted(np.maximum(site.right, 0), "activated", {"acts_as": "relu"})


@mistake(*ACTIVATIONS, "BatchNormalization")
def skipped(site: Site) -> Planted:
    source = site.node.input[0]
    require(site.is_private(source) and bool(site.producer(source).input))
    return Planted(site.operand(0), "skipped", {"subject": source}, [source])


# Misread data.


@mistake("Sub", "Div", "Concat")
def swapped(site: Site) -> Planted:
    return Planted(site.run({0: site.operand(1), 1: site.operand(0)}), "swapped")


@mistake("Conv", "Gemm", "ConvTranspose")
def dropped_bias(site: Site) -> Planted:
    return Planted(site.run({2: np.zeros_like(site.operand(2))}), "dropped", {"subject": "bias"})


@mistake("BatchNormalization", "Conv")
def first_for_all(site: Site) -> Planted:
    place = 2 if site.node.op_type == "Conv" else 1
    given = site.operand(place)
    return Planted(site.run({place: np.full_like(given, given[0])}), "first_for_all")


def mislay(site: Site, array: Array) -> Array:
    """NHWC in memory where NCHW is expected, or the other way round."""
    require(array.ndim == 4)
    n, c, h, w = array.shape
    mislaid: Array = site.pick(
        array.transpose(0, 2, 3, 1).reshape(array.shape),
        array.reshape(n, h, w, c).transpose(0, 3, 1, 2),
    )
    return mislaid


@mistake("Conv", "MaxPool", "Resize")
def operand_layout(site: Site) -> Planted:
    place = site.pick(0, 1) if site.node.op_type == "Conv" else 0
    wrong = site.run({place: mislay(site, site.operand(place))})
    return Planted(wrong, "layout", {"subject": ("input", "weights")[place]})


@mistake()
def result_layout(site: Site) -> Planted:
    return Planted(mislay(site, site.right), "layout", {"subject": "result"})


@mistake("Conv")
def reversed_channels(site: Site) -> Planted:
    return Planted(site.run({0: site.operand(0)[:, ::-1]}), "reversed", {"subject": "input"})


@mistake("Conv", "ConvTranspose")
def flipped_kernel(site: Site) -> Planted:
    weights = site.operand(1)
    return Planted(site.run({1: np.flip(weights, tuple(range(2, weights.ndim)))}), "kernel_flipped")


@mistake("Conv", "ConvTranspose")
def transposed_kernel(site: Site) -> Planted:
    require(site.operand(1).ndim == 4)
    return Planted(site.run({1: site.operand(1).swapaxes(2, 3)}), "kernel_transposed")


def draw_number(site: Site, size: float) -> float:
    return float(f"{size * site.pick(-1, 1) * 10 ** site.random.uniform(-2, 0):.2g}")


@mistake()
def gain(site: Site) -> Planted:
    factor = 1 + draw_number(site, 0.5)
    return Planted(site.right * np.float32(factor), "gain", {"acts_as": factor})


@mistake()
def offset(site: Site) -> Planted:
    term = draw_number(site, float(np.abs(site.right).max()))
    return Planted(site.right + np.float32(term), "offset", {"with": term})


@mistake()
def gain_and_offset(site: Site) -> Planted:
    factor, term = 1 + draw_number(site, 0.5), draw_number(site, float(np.abs(site.right).max()))
    wrong = site.right * np.float32(factor) + np.float32(term)
    return Planted(wrong, "gain_and_offset", {"acts_as": factor, "with": term})


def shift_row(site: Site, array: Array) -> Array:
    require(array.ndim > 2)
    shifted = np.roll(array, 1, -2)
    shifted[..., 0, :] *= site.pick(0, 1)
    return shifted


@mistake()
def shifted_result(site: Site) -> Planted:
    require(site.right.ndim > 2 and site.right.shape[-2] > 1)
    return Planted(shift_row(site, site.right), "shift", {"subject": "result"})


@mistake("Conv", "MaxPool")
def shifted_input(site: Site) -> Planted:
    require(site.operand(0).shape[-2] > 1)
    return Planted(site.run({0: shift_row(site, site.operand(0))}), "shift")


@mistake()
def tail(site: Site) -> Planted:
    wrong = site.right.copy()
    lines = site.pick(wrong.reshape(-1), wrong, np.moveaxis(wrong, min(1, wrong.ndim - 1), -1))
    require(lines.shape[-1] > 4)
    lines[..., (lines.shape[-1] - 1) // 4 * 4 :] = site.pick(0, 0, np.nan)
    return Planted(wrong, "tail")


@mistake()
def overwritten(site: Site) -> Planted:
    """By an earlier tensor that has nothing to do with the node."""
    earlier = list(site.model.graph.node)[: list(site.model.graph.node).index(site.node)]
    names = [name for node in earlier for name in node.output if name not in site.node.input]
    fitting = [name for name in names if site.values[name].shape == site.right.shape]
    require(bool(fitting))
    return Planted(site.values[site.pick(*fitting)], "other_tensor")


# Other arithmetic.


def keep_bits(array: Array, bits: int, rounds: bool = True) -> Array:
    """With so many bits of fraction; ties go to even."""
    exponent = np.maximum(np.frexp(array)[1] - 1, np.finfo(np.float32).minexp)
    step = np.ldexp(1.0, exponent - bits)
    result: Array = ((np.rint if rounds else np.trunc)(array / step) * step).astype(np.float32)
    return result


NARROW: dict[str, Callable[[Array], Array]] = {
    "tf32": lambda x: keep_bits(x, 10, rounds=False),
    "fp16": lambda x: x.astype(np.float16).astype(np.float32),
    "bf16": lambda x: keep_bits(x, 7),
}


@mistake(*PRODUCTS)
def narrow_products(site: Site) -> Planted:
    name = site.pick(*NARROW)
    wrong = site.run({place: NARROW[name](site.operand(place)) for place in (0, 1)})
    return Planted(wrong, "narrow_products", {"acts_as": name}, least_change=1e-4)


@mistake(*PRODUCTS, "Sigmoid", "Softmax", "BatchNormalization")
def narrow_storage(site: Site) -> Planted:
    name = site.pick("fp16", "bf16")
    rounded = {place: NARROW[name](site.operand(place)) for place in range(len(site.node.input))}
    wrong = NARROW[name](site.run({**rounded}))
    return Planted(wrong, "narrow_storage", {"acts_as": name}, least_change=1e-4)


@mistake("MatMul")
def narrow_sums(site: Site) -> Planted:
    name = site.pick("fp16", "bf16")
    a, b = (NARROW[name](site.operand(place)).astype(np.float64) for place in (0, 1))
    require(min(a.ndim, b.ndim) > 1 and a.shape[-1] >= 64)
    sums = np.zeros_like(site.right)
    for k in range(a.shape[-1]):
        sums = NARROW[name](sums + a[..., k, None] * b[..., k, None, :])
    return Planted(sums, "narrow_sums", {"acts_as": name})


@mistake("Log", "Sqrt")
def flushed(site: Site) -> Planted:
    x = site.operand(0)
    wrong = site.run({0: np.where(np.abs(x) < np.finfo(x.dtype).tiny, 0, x).astype(x.dtype)})
    return Planted(wrong, "flushed")


@mistake("MatMulInteger", "QLinearConv")
def saturated_pairs(site: Site) -> Planted:
    is_conv = site.node.op_type == "QLinearConv"
    x, weights = site.operand(0), site.operand(3 if is_conv else 1)
    require(x.dtype == np.uint8 and weights.dtype == np.int8)
    if is_conv:
        is_pointwise = x.shape[2:] == site.right.shape[2:] and weights.shape[1:] == (
            x.shape[1],
            1,
            1,
        )
        require(is_pointwise)
        x, weights = np.moveaxis(x, 1, -1), weights[:, :, 0, 0].T
    require(len(weights) % 2 == 0 and x.size * weights.shape[1] < 2**25)
    terms = x[..., None].astype(np.int32) * weights
    sums = np.clip(terms[..., ::2, :] + terms[..., 1::2, :], -(2**15), 2**15 - 1).sum(-2)
    sums -= site.operand(2).astype(np.int32) * weights.sum(0, dtype=np.int32)
    if not is_conv:
        return Planted(sums.astype(np.int32), "saturated_pairs")
    steps = (sums + site.operand(8)).astype(np.float32) * (
        site.operand(1) * site.operand(4) / site.operand(6)
    )
    codes = np.clip(np.rint(steps) + site.operand(7), 0, 255).astype(np.uint8)
    return Planted(np.moveaxis(codes, -1, 1), "saturated_pairs")


def requantise(site: Site, rounding: Callable[[Array], Array]) -> Array:
    """The codes of a QuantizeLinear, not yet brought into their type's range."""
    require(site.operand(1).size == 1)
    codes: Array = rounding(site.operand(0) / site.operand(1)).astype(np.int64) + site.operand(2)
    return codes


@mistake("QuantizeLinear")
def rounding(site: Site) -> Planted:
    name, function = site.pick(("down", np.floor), ("towards_zero", np.trunc), ("up", np.ceil))
    limits = np.iinfo(site.right.dtype)
    wrong = np.clip(requantise(site, function), limits.min, limits.max).astype(site.right.dtype)
    return Planted(wrong, "rounding", {"acts_as": name})


@mistake("QuantizeLinear")
def wraps(site: Site) -> Planted:
    return Planted(requantise(site, np.rint).astype(site.right.dtype), "wraps")


@mistake("QuantizeLinear", "DequantizeLinear", "QLinearConv", "MatMulInteger")
def zero_point(site: Site) -> Planted:
    stated = site.operand(2)
    require(stated.size == 1 and stated.itemsize == 1)
    wrong = (stated + np.int64(site.pick(-stated.item(), 1, -1, 7))).astype(stated.dtype)
    return Planted(site.run({2: wrong}), "zero_point", {"acts_as": wrong.item()})


def in_type(site: Site, dtype: Any) -> Array:
    require(site.right.dtype.kind == "i")
    function = {"Add": np.add, "Mul": np.multiply, "Max": np.maximum}[site.node.op_type]
    result: Array = function(site.operand(0).astype(dtype), site.operand(1).astype(dtype))
    return result


@mistake("Add", "Mul")
def integers_as_floats(site: Site) -> Planted:
    require(site.right.dtype == np.int64)
    return Planted(in_type(site, np.float32).astype(np.int64), "integers_as_floats", least_change=0)


@mistake("Add", "Mul")
def integers_in_32_bits(site: Site) -> Planted:
    require(site.right.dtype == np.int64)
    return Planted(in_type(site, np.int32).astype(np.int64), "integers_in_32_bits")


@mistake("Less")
def floats_as_integers(site: Site) -> Planted:
    require(site.operand(0).dtype == np.float32)
    return Planted(
        site.operand(0).view(np.int32) < site.operand(1).view(np.int32), "floats_as_integers"
    )


@mistake("Resize")
def fixed_point(site: Site) -> Planted:
    """Of a linear resize of the last axis, with its corners aligned."""
    x = site.operand(0)
    require(site.attribute("mode") == b"linear" and x.shape[:-1] == site.right.shape[:-1])
    require(site.attribute("coordinate_transformation_mode") == b"align_corners")
    bits, size = site.pick(8, 10), site.right.shape[-1]
    places = np.arange(size) * round((x.shape[-1] - 1) / (size - 1) * 2**bits) / 2**bits
    wrong = np.apply_along_axis(lambda row: np.interp(places, np.arange(len(row)), row), -1, x)
    return Planted(wrong.astype(x.dtype), "fixed_point", {"acts_as": bits})


@mistake("Max")
def signedness(site: Site) -> Planted:
    return Planted(in_type(site, f"u{site.right.itemsize}").astype(site.right.dtype), "signedness")


@mistake("Add", "Mul")
def saturates(site: Site) -> Planted:
    require(site.right.dtype == np.int32)
    wrong = np.clip(in_type(site, np.int64), -(2**31), 2**31 - 1).astype(np.int32)
    return Planted(wrong, "saturates")


def noise(site: Site) -> Planted:
    """No mistake at all: random errors, of any size, in few elements or in all."""
    right = site.right
    size = 10 ** site.random.uniform(-3, 0)
    errors = site.random.normal(size=right.shape) * size
    errors *= site.pick(np.abs(right).max(), np.abs(right))
    errors *= site.random.random(right.shape) < site.pick(1, 1, 0.1, 2 / right.size)
    if right.dtype.kind == "f":
        return Planted((right + errors).astype(right.dtype), "")
    limits = np.iinfo(right.dtype)
    wrong = np.clip(right + np.ceil(np.abs(errors)) * np.sign(errors), limits.min, limits.max)
    return Planted(wrong.astype(right.dtype), "")
