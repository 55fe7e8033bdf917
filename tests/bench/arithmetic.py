"""Operators for ONNX's evaluator, written from the text of ONNX's documentation, where its own lack
an opset or an attribute, or depart from that text. They compute in float64, and slowly."""

import itertools
import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_resize

Array = NDArray[Any]


class Operator(OpRun):
    """Gives `compute` only the attributes that the node has."""

    op_domain = ""

    def _run(self, *inputs: Any, **attributes: Any) -> tuple[Array, ...]:
        stated = {attribute.name for attribute in self.onnx_node.attribute}
        result = self.compute(*inputs, **{name: attributes[name] for name in stated})
        results = result if isinstance(result, tuple) else (result,)
        return tuple(np.asarray(array) for array in results)

    def compute(self, *inputs: Any, **attributes: Any) -> Any:
        raise NotImplementedError


def windows(size: int, axis: int, attributes: dict[str, Any]) -> list[tuple[list[int], int]]:
    """For each window along a spatial axis: its cells in the input, and how many it has with the
    pads."""
    rank = len(attributes["kernel_shape"])
    kernel = attributes["kernel_shape"][axis]
    stride = attributes.get("strides", [1] * rank)[axis]
    dilation = attributes.get("dilations", [1] * rank)[axis]
    extent = (kernel - 1) * dilation + 1
    before, after = attributes.get("pads", [0] * 2 * rank)[axis::rank]
    automatic = attributes.get("auto_pad", "NOTSET")
    if automatic.startswith("SAME"):
        count = math.ceil(size / stride)
        total = max(0, (count - 1) * stride + extent - size)
        before = total // 2 if automatic == "SAME_UPPER" else total - total // 2
        after = total - before
    else:
        steps = (size + before + after - extent) / stride
        count = 1 + (math.ceil(steps) if attributes.get("ceil_mode") else math.floor(steps))
        count -= bool(attributes.get("ceil_mode")) and (count - 1) * stride >= size + before
    spans = [
        range(i * stride - before, i * stride - before + extent, dilation) for i in range(count)
    ]
    return [
        ([cell for cell in span if 0 <= cell < size], sum(cell < size + after for cell in span))
        for span in spans
    ]


class Pool(Operator):
    def compute(self, x: Array, **attributes: Any) -> Any:
        axes = [windows(size, axis, attributes) for axis, size in enumerate(x.shape[2:])]
        result = np.zeros((*x.shape[:2], *map(len, axes)))
        for place in itertools.product(*(range(len(axis)) for axis in axes)):
            chosen = [axis[index] for axis, index in zip(axes, place, strict=True)]
            cells = x[np.ix_(*map(range, x.shape[:2]), *(cells for cells, _ in chosen))]
            flat = cells.reshape(*x.shape[:2], math.prod(cells.shape[2:])).astype(np.float64)
            padded = math.prod(count for _, count in chosen)
            where: tuple[Any, ...] = (..., *place)
            result[where] = self.reduce(flat, padded, attributes)
        return result.astype(x.dtype)

    def reduce(self, cells: Array, padded: int, attributes: dict[str, Any]) -> Any:
        raise NotImplementedError


class MaxPool(Pool):
    def compute(self, x: Array, **attributes: Any) -> Any:
        """An index is that of the window's first largest cell, in the flattened input."""
        values = super().compute(x, **attributes)
        spatial = x.shape[2:]
        order: Any = "F" if attributes.get("storage_order") else "C"
        places = np.arange(math.prod(spatial)).reshape(spatial, order=order)
        axes = [windows(size, axis, attributes) for axis, size in enumerate(spatial)]
        indices = np.zeros(values.shape, np.int64)
        for sample, channel, *place in np.ndindex(values.shape):
            cells = np.ix_(*(axis[index][0] for axis, index in zip(axes, place, strict=True)))
            best = places[cells].flat[x[sample, channel][cells].argmax()]
            indices[(sample, channel, *place)] = (
                sample * x.shape[1] + channel
            ) * places.size + best
        return (values, indices)[: len(self.onnx_node.output)]

    def reduce(self, cells: Array, padded: int, attributes: dict[str, Any]) -> Any:
        return cells.max(-1)


class AveragePool(Pool):
    def reduce(self, cells: Array, padded: int, attributes: dict[str, Any]) -> Any:
        return cells.sum(-1) / (padded if attributes.get("count_include_pad") else cells.shape[-1])


class LpPool(Pool):
    def reduce(self, cells: Array, padded: int, attributes: dict[str, Any]) -> Any:
        order = attributes.get("p", 2)
        return (np.abs(cells) ** order).sum(-1) ** (1 / order)


class LRN(Operator):
    def compute(self, x: Array, **attributes: Any) -> Any:
        size = attributes["size"]
        squares = x.astype(np.float64) ** 2
        sums = [
            squares[:, max(0, channel - (size - 1) // 2) : channel + size // 2 + 1].sum(1)
            for channel in range(x.shape[1])
        ]
        scaled = attributes.get("alpha", 1e-4) / size * np.stack(sums, 1)
        divisor = (attributes.get("bias", 1) + scaled) ** attributes.get("beta", 0.75)
        return (x / divisor).astype(x.dtype)


class LayerNormalization(Operator):
    def compute(
        self, x: Array, scale: Array, bias: Any = None, axis: int = -1, epsilon: float = 1e-5
    ) -> Any:
        axes = tuple(range(axis % x.ndim, x.ndim))
        mean = x.astype(np.float64).mean(axes, keepdims=True)
        inverse = 1 / np.sqrt(((x - mean) ** 2).mean(axes, keepdims=True) + epsilon)
        y = ((x - mean) * inverse * scale + (0 if bias is None else bias)).astype(x.dtype)
        return (y, mean.astype(np.float32), inverse.astype(np.float32))[
            : len(self.onnx_node.output)
        ]


class Flatten(Operator):
    def compute(self, x: Array, axis: int = 1) -> Any:
        return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


class NonZero(Operator):
    def compute(self, x: Array) -> Any:
        return np.argwhere(x).T.astype(np.int64)


class Softplus(Operator):
    def compute(self, x: Array) -> Any:
        return np.logaddexp(x.astype(np.float64), 0).astype(x.dtype)


def along(parameter: Array, x: Array, axis: int) -> Array:
    if parameter.size == 1:
        return parameter.reshape(())
    return parameter.reshape([-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])


class QuantizeLinear(Operator):
    def compute(
        self, x: Array, scale: Array, zero: Array | None = None, axis: int = 1, saturate: int = 1
    ) -> Any:
        zero = np.zeros((), np.uint8) if zero is None else zero
        codes = np.rint(x / along(scale, x, axis)) + along(zero, x, axis)
        return np.clip(codes, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max).astype(zero.dtype)


class DequantizeLinear(Operator):
    def compute(self, x: Array, scale: Array, zero: Array | None = None, axis: int = 1) -> Any:
        centred = x.astype(np.int64) - (0 if zero is None else along(zero, x, axis))
        return (centred * along(scale, x, axis)).astype(scale.dtype)


ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda place: math.ceil(place - Fraction(1, 2)),
    "round_prefer_ceil": lambda place: math.floor(place + Fraction(1, 2)),
}


def symmetric_cells(size: int, scale: Fraction, rounding: str) -> list[int]:
    """The cells that a nearest resize takes under half_pixel_symmetric, in exact fractions."""
    count = math.floor(size * scale)
    offset = Fraction(size, 2) * (1 - count / (size * scale))
    places = [offset + Fraction(2 * i + 1, 2) / scale - Fraction(1, 2) for i in range(count)]
    return [min(max(ROUNDINGS[rounding](place), 0), size - 1) for place in places]


class Resize(op_resize.Resize):
    """The evaluator's own rounds the terms of that grid, and so tips its ties."""

    op_domain = ""

    def _run(self, x: Array, *others: Any, **attributes: Any) -> Any:  # type: ignore[override]
        scales = others[1] if len(others) == 2 else None
        way = (attributes["mode"], attributes["coordinate_transformation_mode"])
        if scales is None or way != ("nearest", "half_pixel_symmetric"):
            return super()._run(x, *others, **attributes)
        for axis, scale in zip(attributes["axes"] or range(x.ndim), scales, strict=True):
            ratio = Fraction(str(scale))
            x = x.take(symmetric_cells(x.shape[axis], ratio, attributes["nearest_mode"]), axis)
        return (x,)


OPERATORS: list[type] = [
    AveragePool,
    DequantizeLinear,
    Flatten,
    LayerNormalization,
    LpPool,
    LRN,
    MaxPool,
    NonZero,
    QuantizeLinear,
    Resize,
    Softplus,
]
