"""Reference kernels against ONNX Runtime's, over seeded random descriptors and old opsets."""

import cases
import graphs
import numpy as np
import onnx
import onnxruntime
import pytest

CASES_EACH = 60


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def ints(rng, lowest, highest, count):
    return rng.integers(lowest, highest + 1, count).tolist()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def window(rng):
    """Spatial sizes, and attributes whose pads are smaller than the kernel."""
    rank = pick(rng, 1, 2, 3)
    kernel = ints(rng, 1, 3, rank)
    attributes = {"kernel_shape": kernel, "strides": ints(rng, 1, 3, rank)}
    if rng.random() < 0.3:
        attributes["strides"] = [int(rng.integers(1, size + 1)) for size in kernel]
        attributes["auto_pad"] = pick(rng, "SAME_UPPER", "SAME_LOWER", "VALID")
    else:
        attributes["pads"] = [int(rng.integers(size)) for size in kernel * 2]
        attributes["dilations"] = ints(rng, 1, 2, rank)
    return ints(rng, 5, 9, rank), attributes


# Each of these gives an operator, its opset, its inputs (None if left out), attributes and outputs.


def conv(rng):
    sizes, attributes = window(rng)
    groups, inputs, outputs = ints(rng, 1, 3, 3)
    weights = normal(rng, groups * outputs, inputs, *attributes["kernel_shape"])
    operands = [normal(rng, 2, groups * inputs, *sizes), weights, normal(rng, groups * outputs)]
    return "Conv", pick(rng, 7, 11, 22), operands, {**attributes, "group": groups}, "y"


def conv_in_tiles(rng):
    if rng.random() < 0.9:
        return conv(rng)
    operands = [normal(rng, 1, 40, 71, 67), normal(rng, 3, 40, 3, 3) / 16]
    return "Conv", 17, operands, {"pads": ints(rng, 0, 2, 4)}, "y"


def quantised_conv(rng):
    _, _, (data, weights, bias), attributes, _ = conv(rng)
    scales = np.float32(rng.uniform(0.01, 0.03, pick(rng, (), len(weights))))
    operands = [
        *(np.uint8(np.clip(data * 40 + 120, 0, 255)), np.float32(0.05), np.uint8(120)),
        *(np.int8(np.clip(weights * 20, -63, 63)), scales, np.zeros_like(scales, np.int8)),
        *(np.float32(0.11), np.uint8(99), np.int32(bias * 500)),
    ]
    return "QLinearConv", 10, operands, attributes, "y"


def conv_transpose(rng):
    sizes, attributes = window(rng)
    groups, inputs, outputs = ints(rng, 1, 3, 3)
    weights = normal(rng, groups * inputs, outputs, *attributes["kernel_shape"])
    if "pads" in attributes:
        attributes["output_padding"] = [int(rng.integers(step)) for step in attributes["strides"]]
    operands = [normal(rng, 2, groups * inputs, *sizes), weights, normal(rng, groups * outputs)]
    return "ConvTranspose", 11, operands, {**attributes, "group": groups}, "y"


def pool(rng):
    sizes, attributes = window(rng)
    operator = pick(rng, "MaxPool", "AveragePool", "LpPool")
    if "pads" in attributes:
        attributes["ceil_mode"] = pick(rng, 0, 1)
    if operator == "AveragePool":
        attributes["count_include_pad"] = pick(rng, 0, 1)
    if operator == "MaxPool":
        attributes["storage_order"] = pick(rng, 0, 1)
    outputs = "y indices" if operator == "MaxPool" else "y"
    return operator, 22, [normal(rng, 2, 3, *sizes)], attributes, outputs


def old_pool(rng):
    sizes, attributes = window(rng)
    attributes.pop("dilations", None)
    opset = pick(rng, 7, 10, 11)
    if "pads" in attributes and opset >= 10:
        attributes["ceil_mode"] = pick(rng, 0, 1)
    return pick(rng, "MaxPool", "AveragePool"), opset, [normal(rng, 2, 3, *sizes)], attributes, "y"


def pad(rng):
    data = normal(rng, *ints(rng, 5, 7, pick(rng, 1, 2, 4)))
    mode = pick(rng, "constant", "reflect", "edge")
    pads = ints(rng, -1, 2, 2 * data.ndim)
    if rng.random() < 0.5:
        return "Pad", 7, [data], {"mode": mode, "pads": pads, "value": 1.5}, "y"
    return "Pad", 19, [data, np.array(pads), np.float32(1.5)], {"mode": mode}, "y"


def resize(rng):
    data = normal(rng, 1, 2, *ints(rng, 4, 9, 2))
    mode = pick(rng, "nearest", "linear", "cubic")
    coordinates = pick(rng, "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode != "nearest" and rng.random() < 0.5:
        return (
            "Resize",
            13,
            [data, None, None, np.array([1, 2, *ints(rng, 1, 14, 2)])],
            attributes,
            "y",
        )
    attributes["nearest_mode"] = pick(
        rng, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"
    )
    scales = np.float32([1, 1, pick(rng, 0.5, 0.7, 2, 3), pick(rng, 0.6, 1, 1.5, 4)])
    return "Resize", 19, [data, None, scales], attributes, "y"


def resize_in_3d(rng):
    coordinates = pick(rng, "half_pixel", "asymmetric", "align_corners")
    attributes = {
        "mode": pick(rng, "nearest", "linear"),
        "coordinate_transformation_mode": coordinates,
    }
    scales = np.float32([1, 1, *rng.choice([0.5, 2, 4], 3)])
    return "Resize", 13, [normal(rng, 1, 2, *ints(rng, 4, 7, 3)), None, scales], attributes, "y"


def old_resize(rng):
    data = normal(rng, 1, 2, *ints(rng, 4, 9, 2))
    attributes = {"mode": pick(rng, "nearest", "linear")}
    opset = pick(rng, 7, 9, 10)
    scales = [1.0, 1.0, pick(rng, 1.5, 2.0, 3.0), 0.6 if opset == 10 else 2.5]
    if opset == 7:
        return "Upsample", 7, [data], {**attributes, "scales": scales}, "y"
    return (
        "Upsample" if opset == 9 else "Resize",
        opset,
        [data, np.float32(scales)],
        attributes,
        "y",
    )


def strided_slice(rng):
    data = normal(rng, *ints(rng, 1, 6, 3))
    count = pick(rng, 1, 2, 3)
    begin, end = ints(rng, -8, 8, count), ints(rng, -8, 8, count)
    axes = (rng.permutation(3)[:count] - pick(rng, 0, 3)).tolist()
    if rng.random() < 0.3:
        return "Slice", 9, [data], {"starts": begin, "ends": end, "axes": axes}, "y"
    steps = rng.choice([-3, -1, 1, 2], count)
    operands = [data, np.array(begin), np.array(end), pick(rng, None, np.array(axes)), steps]
    return "Slice", 13, operands, {}, "y"


def reduce(rng):
    operator = pick(rng, "Sum", "Mean", "Max", "Min", "Prod", "L1", "SumSquare")
    data = normal(rng, *ints(rng, 1, 3, 4))
    if rng.random() < 0.4:
        data = np.clip(data * 2, -1, 2).astype(np.int32)
    axes = (rng.permutation(4)[: pick(rng, 1, 2, 3)] - pick(rng, 0, 4)).tolist()
    return f"Reduce{operator}", 11, [data], {"axes": axes, "keepdims": pick(rng, 0, 1)}, "y"


def softmax(rng):
    operator = pick(rng, "Softmax", "LogSoftmax", "Hardmax")
    attributes = pick(rng, {}, {"axis": pick(rng, 0, 1, 2, -1)})
    return operator, pick(rng, 11, 13), [normal(rng, 2, 3, 4)], attributes, "y"


def matmul(rng):
    rows, depth, columns = ints(rng, 1, 4, 3)
    left = pick(rng, (depth,), (rows, depth), (2, 1, rows, depth), (3, rows, depth))
    right = pick(rng, (depth,), (depth, columns), (3, depth, columns), (1, depth, columns))
    dtype = pick(rng, np.float32, np.float64, np.int32, np.int64)
    operands = [(normal(rng, *shape) * 3).astype(dtype) for shape in (left, right)]
    return "MatMul", 13, operands, {}, "y"


def recurrent(rng):
    operator, gates = pick(rng, ("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = pick(rng, "forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    attributes = {"hidden_size": 3, "direction": direction, **pick(rng, {}, {"clip": 0.8})}
    operands = [
        normal(rng, 4, 2, 5),
        normal(rng, ways, 3 * gates, 5) / 2,
        normal(rng, ways, 3 * gates, 3) / 2,
        pick(rng, None, normal(rng, ways, 6 * gates)),
        pick(rng, None, np.int32(ints(rng, 1, 4, 2))),
        normal(rng, ways, 2, 3),
    ]
    if operator == "GRU":
        attributes["linear_before_reset"] = pick(rng, 0, 1)
    if operator != "LSTM":
        return operator, 14, operands, attributes, "y h"
    operands += [normal(rng, ways, 2, 3), normal(rng, ways, 9)]
    return operator, 14, operands, {**attributes, "input_forget": pick(rng, 0, 1)}, "y h c"


def write_case(folder, operator, opset, operands, attributes, outputs):
    data = operands[0]
    names = ["-" if item is None else f"x{index}" for index, item in enumerate(operands)]
    weights = {name: item for name, item in zip(names, operands, strict=True) if name != "-"}
    del weights["x0"]
    path = graphs.save(
        folder.with_suffix(".onnx"),
        [graphs.node(operator, names, outputs, **attributes)],
        [graphs.value("x0", data.shape, data.dtype)],
        outputs.split(),
        weights,
        opset,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(path, options).run(None, {"x0": data})
    return cases.write(folder, onnx.load(path), [data], expected)


@pytest.mark.parametrize(
    "draw",
    [
        conv,
        conv_in_tiles,
        quantised_conv,
        conv_transpose,
        pool,
        old_pool,
        pad,
        resize,
        resize_in_3d,
        old_resize,
        strided_slice,
        reduce,
        softmax,
        matmul,
        recurrent,
    ],
)
def test_kernel_matches_onnx_runtime(tmp_path, draw):
    drawn = {f"seed_{seed}": draw(np.random.default_rng(seed)) for seed in range(CASES_EACH)}
    folders = [write_case(tmp_path / name, *case) for name, case in drawn.items()]
    failures = cases.not_passed(cases.run(folders, 1e-4, 2e-5))
    assert not failures, "\n".join(
        f"{name}: {drawn[name][0]} {drawn[name][3]}: {reason}" for name, reason in failures.items()
    )
