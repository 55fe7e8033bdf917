"""Each converter of the IR reader, on the reference, against OpenVINO itself."""

import itertools
import re

import exports
import numpy as np
import openvino as ov
import openvino.opset16 as op
import pytest
from conftest import ROOT
from openvino import opset1, opset4, opset8, opset14, opset15
from openvino.utils.node_factory import NodeFactory
from openvino_models import Model, ints, scalar


def make(opset, kind, *inputs, **attributes):
    outputs = [item.output(0) if isinstance(item, ov.Node) else item for item in inputs]
    return NodeFactory(f"opset{opset}").create(kind, outputs, attributes)


def real(value):
    return scalar(value, np.float32)


def elementwise(m):
    x, y, unit = m.input(2, 3, 4), m.input(3, 1), m.uniform(0.1, 0.9, 2, 3, 4)
    for kind in (
        *("Abs", "Negative", "Sign", "Floor", "Ceiling", "Exp", "Erf", "Sin", "Cos", "Atan"),
        *("Sinh", "Cosh", "Asinh", "Tanh", "Sigmoid", "Relu", "HSwish", "HSigmoid", "Mish"),
        *("SoftPlus", "SoftSign", "Swish", "Identity"),
    ):
        m.add(kind, make(16, kind, x))
    for kind in ("Sqrt", "Log", "Tan", "Asin", "Acos", "Atanh"):
        m.add(kind, make(16, kind, unit))
    m.add("Acosh", op.acosh(m.uniform(1.1, 5, 4)))
    for kind in (
        *("Add", "Subtract", "Multiply", "Divide", "Minimum", "Maximum", "FloorMod", "Mod"),
        *("SquaredDifference", "Less", "LessEqual", "Greater", "GreaterEqual"),
    ):
        m.add(kind, make(16, kind, x, y))
    m.add("Power", op.power(unit, y))
    a, b = (m.given(np.array(row, np.int32)) for row in ([7, -7, 3, 12], [2, 2, 3, 5]))
    for kind in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "NotEqual", "FloorMod"):
        m.add(f"integer {kind}", make(16, kind, a, b))
    # Folded constants follow the specification here and in "binary", and the CPU plugin does not.
    m.add("floored", op.divide(ints(7, -7), ints(2, 2)))
    m.add("not", op.bitwise_not(a))
    m.add("left", opset15.bitwise_left_shift(b, b))
    m.add("right", opset15.bitwise_right_shift(a, b))
    p, q = m.given(np.array([1, 1, 0, 0], bool)), m.given(np.array([1, 0, 1, 0], bool))
    for kind in ("LogicalAnd", "LogicalOr", "LogicalXor"):
        m.add(kind, make(16, kind, p, q))
    m.add("LogicalNot", op.logical_not(p))
    m.add("Select", op.select(p, x, y))
    halves = m.given(np.array([-2.5, -0.5, 0.5, 1.5, 2.5, 2.4], np.float32))
    for mode in ("half_to_even", "half_away_from_zero"):
        m.add(mode, op.round(halves, mode))
    odd = m.given(np.array([np.nan, np.inf, -np.inf, 1], np.float32))
    for kind in ("IsNaN", "IsInf", "IsFinite"):
        m.add(kind, make(16, kind, odd))
    m.add("positive", make(16, "IsInf", odd, detect_negative=False, detect_positive=True))
    m.add("Convert", op.convert(halves, np.int32))
    m.add("ConvertLike", op.convert_like(a, x))
    m.add("Clamp", op.clamp(x, -0.5, 0.25))
    m.add("whole clamp", op.clamp(a, -2.5, 7.5))
    m.add("run-time swish", op.swish(x, m.given(np.array(0.6, np.float32))))
    m.add("Elu", op.elu(x, 0.3))
    m.add("Selu", op.selu(x, real([1.5]), real([0.7])))
    m.add("HardSigmoid", op.hard_sigmoid(x, real(0.3), real(0.4)))
    m.add("swish", op.swish(x, real(0.6)))
    for mode in ("erf", "tanh"):
        m.add(f"gelu {mode}", op.gelu(x, mode))
    m.add("channel slopes", op.prelu(m.input(1, 3, 3, 3), m.weights(3)))
    m.add("last slopes", op.prelu(x, m.weights(4)))
    m.add("softmax", op.softmax(x, -2))
    m.add("log softmax", op.log_softmax(x, 0))
    low, high = real([[-1], [-0.5], [0]]), real([[1], [2], [0.7]])
    m.add("fake", op.fake_quantize(x, low, high, real(-3), real(5), 16))
    m.add("inverted", op.fake_quantize(m.weights(32), real(0.5), real(-0.5), real(0), real(4), 5))
    m.add("binary", op.fake_quantize(m.weights(6), real(0), real(0), real(-1), real(1), 2))


def windows(m):
    x = m.input(1, 4, 9, 8)
    for pad in ("explicit", "valid", "same_upper", "same_lower"):
        window = ([2, 1], [1, 0], [2, 1], [1, 2], pad)
        m.add(f"conv {pad}", op.convolution(x, m.weights(6, 4, 2, 3), *window))
        m.add(f"group {pad}", op.group_convolution(x, m.weights(2, 3, 2, 2, 3), *window))
        pooled = op.max_pool(x, [2, 2], [1, 1], [1, 0], [0, 1], [2, 3], "floor", pad)
        m.add(f"max {pad}", pooled.output(0))
        size = ints(18, 15) if "same" in pad else None
        back = {"pads_begin": [1, 0], "pads_end": [0, 1], "auto_pad": pad, "output_shape": size}
        back["strides"] = [2, 2]
        m.add(f"back {pad}", op.convolution_backprop_data(x, m.weights(4, 3, 3, 2), **back))
        weights = m.weights(2, 2, 3, 3, 2)
        m.add(f"group back {pad}", op.group_convolution_backprop_data(x, weights, **back))
    for size in ((16, 14), (19, 16)):
        back = {"pads_begin": [1, 0], "pads_end": [0, 0], "output_shape": ints(*size)}
        m.add(
            f"sized {size[0]}",
            op.convolution_backprop_data(x, m.weights(4, 3, 3, 2), [2, 2], **back),
        )
    m.add("line", op.convolution(m.input(2, 3, 7), m.weights(2, 3, 3), [1], [1], [1], [1]))
    for rounding, excludes in itertools.product(("floor", "ceil", "ceil_torch"), (True, False)):
        pooled = opset14.avg_pool(x, [2, 2], [1, 1], [1, 1], [3, 3], excludes, rounding)
        m.add(f"mean {rounding} {excludes}", pooled)
        bare = opset14.avg_pool(
            m.input(1, 2, 8, 8), [2, 2], [0, 0], [0, 0], [3, 3], excludes, rounding
        )
        m.add(f"mean without pads {rounding} {excludes}", bare)
    m.add("old max", opset1.max_pool(x, [2, 2], [0, 0], [0, 0], [3, 3], "ceil"))
    m.add("indices", opset8.max_pool(x, [2, 2], [2, 1], [0, 0], [0, 0], [2, 2]))
    m.add("adaptive", op.adaptive_avg_pool(x, ints(3, 2)))
    m.add("global", op.adaptive_max_pool(x, ints(1, 1)).output(0))
    offsets, weights = m.input(1, 8, 8, 7), m.weights(3, 4, 2, 2)
    window = ([1, 1], [0, 0], [0, 0], [1, 1])
    deformed = op.deformable_convolution(
        x, offsets, weights, *window, bilinear_interpolation_pad=True
    )
    m.add("deformable", deformed)


def movement(m):
    x, image = m.input(2, 1, 6, 4), m.input(1, 8, 4, 6)
    m.add("reshape", op.reshape(x, ints(0, -1, 2), True))
    m.add("shape", op.shape_of(x, "i32"))
    m.add("squeeze", op.squeeze(x, ints(-3)))
    m.add("squeeze all", opset1.squeeze(x, op.constant(np.zeros(0, np.int64))))
    m.add("squeeze wide", op.squeeze(x, ints(1, 2)))
    m.add("unsqueeze", op.unsqueeze(x, ints(-1, 0)))
    m.add("range", op.range(m.given(np.array(2, np.int32)), scalar(9), scalar(3), "f32"))
    for stop, step in [(4.5, 1), (-4.5, -2)]:
        bound = m.given(np.array(stop, np.float32))
        m.add(f"whole numbers to {stop}", op.range(real(0), bound, real(step), "i32"))
    m.add("transpose", op.transpose(x, ints(3, 0, 2, 1)))
    m.add("concat", op.concat([x, m.input(2, 1, 6, 1)], -1))
    m.add("split", op.split(x, scalar(-2), 3))
    m.add("parts", op.variadic_split(x, scalar(2), ints(1, -1, 2)))
    m.add("broadcast", op.broadcast(x, ints(2, 2, 3, 6, 4)))
    m.add("both ways", op.broadcast(x, ints(3, 1, 1), broadcast_spec="BIDIRECTIONAL"))
    m.add("mapped", op.broadcast(m.input(3), ints(2, 3, 4), ints(1), "EXPLICIT"))
    for repeats in ((1, 2, 1, 2), (2, 3), (2, 1, 1, 1, 2)):
        m.add(f"tile {len(repeats)}", op.tile(x, ints(*repeats)))
    m.add("slice", op.slice(x, ints(-1, 1), ints(-99, 99), ints(-2, 2), ints(2, -1)))
    bounds = (ints(1, 0, 0, 3), ints(2, 0, 0, 0), ints(1, 1, 1, -1))
    masks = ([0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0])
    m.add("masks", op.strided_slice(x, *bounds, *masks))
    row = m.input(6)
    m.add("first", op.strided_slice(row, ints(2), ints(0), ints(-1), [1], [0], [0], [1], [0]))
    for mode, (begin, end) in itertools.product(
        ("edge", "reflect", "symmetric"), [(-4, 4), (4, -4), (-6, 2), (-1, -1)]
    ):
        m.add(f"{mode} {begin} {end}", op.pad(row, ints(begin), ints(end), mode))
    m.add("run-time cut", op.pad(row, m.given(np.array([-4])), ints(4), "reflect"))
    for mode in ("edge", "reflect", "symmetric"):
        m.add(mode, op.pad(x, ints(0, 0, 2, 1), ints(0, 0, 0, 2), mode))
    before = m.given(np.array([0, 1, -1, 0]))
    m.add("pad", op.pad(x, before, ints(0, 0, 0, 2), "constant", real(1.5)))
    for mode in ("blocks_first", "depth_first"):
        m.add(f"spread {mode}", op.depth_to_space(image, mode, 2))
        m.add(f"gathered {mode}", op.space_to_depth(image, mode, 2))
    m.add(
        "to batch", op.space_to_batch(image, ints(1, 1, 2, 4), ints(0, 0, 0, 2), ints(0, 0, 2, 0))
    )
    blocks = (ints(1, 2, 2, 1), ints(0, 1, 0, 0), ints(0, 0, 1, 0))
    m.add("to space", op.batch_to_space(m.input(8, 2, 3, 2), *blocks))
    m.add("shuffle", op.shuffle_channels(image, 1, 2))
    m.add("roll", op.roll(x, ints(2, -5, 0), ints(2, -1, 0)))
    indices = m.given(np.array([[3, 0], [1, 2]], np.int32))
    m.add("gather", op.gather(x, ints(-1, 2), scalar(2)))
    m.add("batched", op.gather(x, indices, scalar(2), -1))
    matrix, updates = m.input(4, 4), m.input(2, 2)
    m.add("elements", op.gather_elements(m.input(2, 5), indices, 1))
    m.add("nd", op.gather_nd(matrix, indices))
    m.add("hot", op.one_hot(indices, scalar(3), real(2), real(-1), 1))
    for reduction in ("none", "sum", "max"):
        written = op.scatter_elements_update(matrix, indices, updates, scalar(0), reduction)
        m.add(f"scatter {reduction}", written)
    m.add("scatter nd", op.scatter_nd_update(matrix, indices, m.input(2), "prod"))
    m.add("scatter", op.scatter_update(x, indices, m.input(2, 1, 2, 2, 4), scalar(-2)))
    m.add("reversed", op.reverse_sequence(x, m.given(np.array([4, 2], np.int32)), 0, 2))


def rare_forms(m):
    x = m.input(2, 3, 4, 5)
    m.add("floored norm", op.normalize_l2(x, ints(1, 2), 9.0, "max"))
    m.add("nothing squeezed", op.squeeze(x, ints(1)))
    m.add("volume", op.depth_to_space(m.input(1, 16, 2, 1, 2), "depth_first", 2))
    begin = m.given(np.array([-1, 1]))
    masks = [0, 0], [0, 0], [0, 0], [1, 0]
    m.add("run-time index", op.strided_slice(x, begin, ints(0, 3), ints(1, 1), *masks))


def draws(m):
    certain = m.given(np.array([[-50, 0, -50], [0, -50, -50]], np.float32))
    m.add("classes", op.multinomial(certain, ints(4), "i64", True, True))
    m.add("draws", op.floor(op.random_uniform(ints(2, 3), real(2.1), real(2.9), "f32")))
    m.add("given", op.relu(certain))


def statistics(m):
    x, flags = m.input(2, 4, 3, 5), m.given(m.normal(3, 4) > 0)
    for kind in ("L1", "L2", "Max", "Mean", "Min", "Prod", "Sum"):
        m.add(kind, make(16, f"Reduce{kind}", x, ints(-1, 1), keep_dims=kind < "Me"))
    m.add("no axes", op.reduce_sum(x, op.constant(np.zeros(0, np.int64)), True))
    m.add("all", op.reduce_logical_and(flags, scalar(0)))
    m.add("any", op.reduce_logical_or(flags, scalar(1), True))
    m.add("cum", op.cum_sum(x, scalar(-1), True, True))
    m.add("top", op.topk(x, scalar(2), 1, "min", "value"))
    m.add("non-zero", op.non_zero(flags, "i32"))
    m.add("matmul", op.matmul(x, m.input(2, 3), True, True))
    m.add("vector", op.matmul(x, m.input(5), False, True))
    m.add("einsum", op.einsum([x, m.input(5, 4)], "abcd,db->ac"))
    moments = (m.weights(4), m.weights(4), m.weights(4), real([1, 2, 3, 4]))
    m.add("batch", op.batch_norm_inference(x, *moments, 0.1))
    m.add("group", op.group_normalization(x, m.weights(4), m.weights(4), 2, 0.1))
    for mode in ("inside_sqrt", "outside_sqrt"):
        m.add(mode, op.mvn(x, ints(-1), True, 0.1, mode))
    for across in (True, False):
        m.add(f"old mvn {across}", opset4.mvn(x, across, True, 0.1))
    for mode in ("add", "max"):
        m.add(f"l2 {mode}", op.normalize_l2(x, ints(1), 3.0, mode))
    for axes in ((1,), (2, 3)):
        m.add(f"lrn {len(axes)}", op.lrn(x, ints(*axes), 0.5, 0.75, 2.0, 3))
    q, k, v = m.input(2, 2, 3, 4), m.input(2, 2, 5, 4), m.input(2, 2, 5, 6)
    m.add("causal", op.scaled_dot_product_attention(q, k, v, causal=True))
    m.add("masked", op.scaled_dot_product_attention(q, k, v, m.input(2, 1, 3, 5), real(0.3)))
    m.add("one key", op.scaled_dot_product_attention(q, m.input(1, 2, 5, 4), m.input(1, 2, 5, 6)))
    flat = (m.input(2, 3, 4), m.input(2, 5, 4), m.input(2, 5, 4), m.input(2, 3, 5))
    m.add("one head", op.scaled_dot_product_attention(*flat))


def resizing(m):
    x, axes = m.input(1, 2, 5, 8), ints(2, 3)
    grids = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
    for mode, grid in itertools.product(("nearest", "linear", "linear_onnx", "cubic"), grids):
        options = {"coordinate_transformation_mode": grid, "axes": axes}
        m.add(f"{mode} {grid}", op.interpolate(x, ints(11, 5), mode, "sizes", **options))
    for rounding in ("round_prefer_ceil", "floor", "ceil", "simple"):
        options = {"nearest_mode": rounding, "axes": axes}
        m.add(rounding, op.interpolate(x, real([2, 0.5]), "nearest", "scales", **options))
    for mode in ("bilinear_pillow", "bicubic_pillow"):
        m.add(mode, op.interpolate(x, ints(7, 3), mode, "sizes", cube_coeff=-0.5, axes=axes))
    both = (ints(7, 12), real([1.5, 1.5]))
    m.add(
        "fourth",
        make(4, "Interpolate", x, *both, axes, mode="linear_onnx", shape_calculation_mode="scales"),
    )
    for mode, corners in itertools.product(("nearest", "linear"), (True, False)):
        options = {"axes": [2, 3], "mode": mode, "align_corners": corners}
        m.add(f"first {mode} {corners}", opset1.interpolate(x, ints(12, 3), options))
    points = m.uniform(-1.3, 1.3, 1, 3, 4, 2)
    for mode, outside in itertools.product(
        ("bilinear", "bicubic", "nearest"), ("zeros", "reflection", "border")
    ):
        options = {"mode": mode, "padding_mode": outside, "align_corners": mode == "nearest"}
        m.add(f"grid {mode} {outside}", op.grid_sample(x, points, options))
    regions = m.given(np.array([[1.2, 0.4, 9.1, 7.3]], np.float32))
    for mode in ("asymmetric", "half_pixel_for_nn"):
        m.add(f"roi {mode}", op.roi_align(x, regions, ints(0), 2, 3, 2, 0.5, "avg", mode))
    regions = m.given(np.array([[0, 1, 0, 6, 4]], np.float32))
    m.add(
        "roi max",
        make(2, "ROIPooling", x, regions, output_size=[2, 2], spatial_scale=1.0, method="max"),
    )


def detection(m):
    sizes = (ints(3, 4), ints(60, 100))
    shapes = {"min_size": [12.0, 20], "max_size": [30.0, 40], "aspect_ratio": [2.0, 1, 0.5, 3]}
    for name, options in {
        "flipped": {"flip": True, "step": 16.0, "variance": [0.1, 0.1, 0.2, 0.2]},
        "spread": {"clip": True, "min_max_aspect_ratios_order": False},
    }.items():
        m.add(name, make(8, "PriorBox", *sizes, offset=0.25, **shapes, **options))
    shapes = {"width": [20.0, 45], "height": [30.0, 25], "variance": [0.1, 0.1, 0.2, 0.2]}
    priors = make(
        1, "PriorBoxClustered", *sizes, offset=0.5, clip=False, step=16.0, step_w=24.0, **shapes
    )
    m.add("clustered", priors)
    priors = op.unsqueeze(priors, ints(0))
    scores = m.uniform(0, 1, 2, 24 * 3)
    centred = {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE"}
    for name, options in {
        "few": {"keep_top_k": [7], "top_k": 10, "clip_after_nms": True, **centred},
        "every": {"keep_top_k": [-1], "background_label_id": -1, "clip_before_nms": True},
        "own": {"keep_top_k": [40], "share_location": False, "background_label_id": 1, **centred},
    }.items():
        offsets = m.input(2, 96 * (3 if name == "own" else 1))
        options |= {"nms_threshold": 0.3, "confidence_threshold": 0.4, "normalized": True}
        m.add(name, make(8, "DetectionOutput", offsets, scores, priors, **options))
    limits = (m.uniform(0, 1, 2, 12, 4), m.uniform(0, 1, 2, 2, 12), ints(4), real(0.2), real(0.3))
    m.add("sorted", op.non_max_suppression(*limits, output_type="i32"))
    plain = op.non_max_suppression(*limits, box_encoding="center", sort_result_descending=False)
    m.add("plain", plain.output(0))


def recurrence(m):
    x, lengths = m.input(2, 4, 3), m.given(np.array([4, 2], np.int32))
    step, hidden, cell = m.input(2, 3), m.input(2, 5), m.input(2, 5)

    def weights(gates, biases, *front):
        rows = (*front, gates * 5)
        return m.weights(*rows, 3), m.weights(*rows, 5), m.weights(*front, biases * 5)

    for direction, count in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
        h, c = m.input(2, count, 5), m.input(2, count, 5)
        lstm = op.lstm_sequence(x, h, c, lengths, *weights(4, 4, count), 5, direction)
        m.add(f"lstm {direction}", lstm)
        m.add(
            f"rnn {direction}", op.rnn_sequence(x, h, lengths, *weights(1, 1, count), 5, direction)
        )
        for late in (False, True):
            operands = (x, h, lengths, *weights(3, 3 + late, count), 5, direction)
            m.add(f"gru {direction} {late}", op.gru_sequence(*operands, linear_before_reset=late))
    m.add("lstm cell", op.lstm_cell(step, hidden, cell, *weights(4, 4), 5))
    m.add("gru cell", op.gru_cell(step, hidden, *weights(3, 4), 5, linear_before_reset=True))
    m.add("rnn cell", op.rnn_cell(step, hidden, *weights(1, 1), 5, ["relu"], [], []))


def add_branch(m, x, truth):
    inner = [op.parameter([2, 3], np.float32) for _ in range(2)]
    results = [op.result(op.add(inner[0], m.weights(3))), op.result(op.negative(inner[1]))]
    branch = op.if_op(m.given(np.array(truth)).output(0))
    branch.set_then_body(ov.Model(results[:1], inner[:1]))
    branch.set_else_body(ov.Model(results[1:], inner[1:]))
    branch.set_input(x.output(0), *inner)
    m.add(f"if {truth}", branch.set_output(*results))


def add_loop(m, x, trips):
    number, state, step = (
        op.parameter([], np.int32),
        *(op.parameter([2, 3], np.float32) for _ in "ab"),
    )
    new = op.add(op.multiply(state, step), op.convert(number, np.float32))
    nodes = (op.less(number, scalar(3, np.int32)), new, op.unsqueeze(new, ints(0)), op.abs(state))
    results = [op.result(node) for node in nodes]
    loop = op.loop(scalar(trips), scalar(True, bool))
    loop.set_function(ov.Model(results, [number, state, step]))
    loop.set_special_body_ports([0, 0])
    loop.set_merged_input(state, x.output(0), results[1].output(0))
    loop.set_invariant_input(step, m.input(2, 3).output(0))
    m.add(f"all {trips}", loop.get_concatenated_slices(results[2].output(0), 0, 1, 1, -1, 0))
    m.add(f"idle {trips}", loop.get_iter_value(results[3].output(0), -1))
    m.add(f"last {trips}", loop.get_iter_value(results[1].output(0), -1))


def add_iterator(m, name, slicing):
    piece, state = (op.parameter([2, 1, 3], np.float32) for _ in "ab")
    results = [op.result(op.tanh(op.add(piece, state))), op.result(op.multiply(piece, state))]
    iterator = op.tensor_iterator()
    iterator.set_body(ov.Model(results, [piece, state]))
    iterator.set_sliced_input(piece, m.input(2, 4, 3).output(0), *slicing)
    iterator.set_merged_input(state, m.input(2, 1, 3).output(0), results[0].output(0))
    m.add(f"{name} all", iterator.get_concatenated_slices(results[0].output(0), *slicing))
    m.add(f"{name} idle", iterator.get_iter_value(results[1].output(0), -1))


def control(m):
    x = m.input(2, 3)
    for truth in (True, False):
        add_branch(m, x, truth)
    for trips in (2, -1):
        add_loop(m, x, trips)
    add_iterator(m, "forwards", (0, 1, 1, -1, 1))
    add_iterator(m, "backwards", (-1, -1, 1, 0, 1))
    state = opset8.read_value(m.input(2, 3), "state", np.float32, [2, 3])
    m.sinks.append(opset8.assign(op.add(state, x), "state"))
    m.add("state", op.multiply(state, x))


def compressed(m):
    x = m.input(3, 16)
    for name, low, high in (("i8", -128, 128), ("u8", 0, 256), ("i4", -8, 8), ("u4", 0, 16)):
        codes = op.constant(m.random.integers(low, high, (4, 16)), getattr(ov.Type, name))
        scales = op.constant(m.normal(4, 1).astype(np.float16))
        weights = op.multiply(op.convert(codes, np.float32), op.convert(scales, np.float32))
        m.add(name, op.matmul(x, op.divide(weights, real(high)), False, True))


def spectra(m):
    signal, pairs = m.input(3, 10, 12), m.input(3, 6, 7, 2)
    m.add("DFT", op.dft(pairs, ints(1, 2)))
    m.add("DFT, cut and padded", op.dft(pairs, ints(-1, 0), ints(5, 4)))
    m.add("IDFT", op.idft(pairs, ints(1), ints(-1)))
    m.add("RDFT", op.rdft(signal, ints(2)))
    m.add("RDFT, two axes", op.rdft(signal, ints(-1, 1), ints(8, 7)))
    m.add("IRDFT", op.irdft(op.rdft(signal, ints(1, 2)), ints(1, 2)))
    m.add("IRDFT, sized", op.irdft(op.rdft(m.input(4, 9), ints(1)), ints(-1), ints(9)))
    for name, sound, taps, last in [
        ("", m.input(2, 50), 16, False),
        (", 1", m.input(40), 11, True),
    ]:
        m.add(f"STFT{name}", op.stft(sound, m.weights(taps), scalar(16), scalar(5), last))


def decoding(m):
    scores = m.input(3, 12, 4)
    lengths = m.given(np.array([12, 7, 0], np.int32))
    m.add("CTC", op.ctc_greedy_decoder_seq_len(scores, lengths))
    blank = op.constant(np.array([1], np.int32))
    m.add("CTC, unmerged", op.ctc_greedy_decoder_seq_len(scores, lengths, blank, False, "i64"))
    mask = m.given((np.arange(12)[:, None] < [12, 5, 9]).astype(np.float32))
    m.add("CTC, masked", op.ctc_greedy_decoder(m.input(12, 3, 4), mask))


def edges(m):
    """OpenVINO defines these, which are errors in ONNX."""
    table = m.input(4, 3)
    m.add("Gather", op.gather(table, m.given(np.array([1, 4, -5, -1, 99])), scalar(0)))
    m.add("Tile", op.tile(table, ints(2, 1, 2)))
    m.add("Tile, short", op.tile(table, ints(2)))
    m.add("Squeeze", opset15.squeeze(table, ints(0), True))
    m.add("ReduceSum", op.reduce_sum(table, ints(), True))
    m.add("Slice", op.slice(table, ints(9), ints(-9), ints(-2), ints(0)))
    places, updates = m.given(np.array([[0, 0, 2], [0, -1, 2]])), m.input(2, 3)
    m.add("Scatter", op.scatter_elements_update(table, places, updates, scalar(0), "mean"))
    m.add(
        "MVN",
        make(
            2,
            "MVN",
            m.input(2, 3, 4),
            eps=1e-5,
            reduction_axes=[2],
            normalize_variance=True,
            across_channels=False,
        ),
    )


FAMILIES = [
    rare_forms,
    *(elementwise, windows, movement, draws, statistics, resizing),
    *(detection, recurrence, control, compressed, spectra, decoding, edges),
]
BEYOND_ONNX = [spectra, decoding, edges]


def build(family, folder):
    model = Model()
    family(model)
    return model, model.save(folder / f"{family.__name__}.xml")


def fits(inferred, shape):
    return inferred is None or (
        len(inferred) == len(shape)
        and all(
            not isinstance(a, int) or a < 0 or a == b for a, b in zip(inferred, shape, strict=True)
        )
    )


def is_close(actual, expected):
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape) and np.allclose(
        actual, expected, rtol=1e-4, atol=2e-5
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_reference_computes_what_openvino_does(layerwalk, tmp_path, family):
    model, path = build(family, tmp_path)
    shown = layerwalk.json("show", path)
    assert [layer["name"] for layer in shown["layers"] if layer["kind"] == "opaque"] == []
    layerwalk("trace", path, "--inputs", path.with_suffix(".npz"), "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    actual, expected = np.load(tmp_path / "t.npz"), model.run(path)
    assert [name for name in expected if not is_close(actual[name], expected[name])] == []
    outputs = shown["outputs"]
    assert [
        out["name"] for out in outputs if not fits(out["shape"], expected[out["name"]].shape)
    ] == []
    if family not in BEYOND_ONNX:
        exports.check(layerwalk, path, "--inputs", path.with_suffix(".npz"))


def test_every_converter_is_tried(tmp_path):
    sources = (ROOT / "lib/formats/openvino/convert").glob("*.c")
    rows = {
        row for path in sources for row in re.findall(r'\{\{"(\w+)", LW_KIND', path.read_text())
    }
    texts = [build(family, tmp_path)[1].read_text() for family in FAMILIES]
    tried = {kind.lower() for text in texts for kind in re.findall(r' type="(\w+)"', text)}
    assert len(rows) >= 80
    assert {row for row in rows if row.lower() not in tried} == set()


def test_what_has_another_meaning_is_opaque(layerwalk, tmp_path):
    m = Model()
    x = m.input(1, 2, 4, 4)
    m.add("outside", opset1.max_pool(x, [2, 2], [0, 0], [0, 0], [1, 1], "ceil"))
    m.add("gaps", opset1.max_pool(x, [2, 2], [0, 0], [0, 0], [1, 1], "ceil", "same_lower"))
    m.add("by index", op.topk(x, scalar(2), 2, "max", "index"))
    m.add("uneven", op.adaptive_avg_pool(x, ints(3, 3)))
    m.add("padded", op.interpolate(x, ints(1, 2, 8, 8), "nearest", "sizes", [0, 0, 1, 1]))
    shown = layerwalk.json("show", m.save(tmp_path / "odd.xml"))
    assert [layer["kind"] for layer in shown["layers"]] == ["opaque"] * 5
    assert shown["outputs"][0]["shape"] == [1, 2, 3, 3]
