"""Each Arm NN layer, written by Arm NN's serializer and checked against its CpuRef backend."""

import itertools

import exports
import numpy as np
import pytest
from armnn_models import NCHW, NHWC, Model, info, weight


def laid_out(layout, n, c, h, w):
    return [n, c, h, w] if layout == NCHW else [n, h, w, c]


def elementwise(m):
    x, y = m.input([2, 3, 4]), m.input([1, 3, 1])
    wide = m.op("Activation", [x], 2, 8, 0.5)
    size = m.op("Activation", [wide], 7, 0, 0)
    for function in (0, 1, 3, 4, 5, 6, 9, 10, 11):
        m.op("Activation", [wide], function, 0.7, -0.4)
    m.op("Activation", [x], 1, 1, 1)
    m.op("Activation", [size], 8, 0, 0)
    for kind in ("Addition", "Subtraction", "Multiplication", "Division", "Minimum", "Maximum"):
        m.op(kind, [x, y])
    m.op("Prelu", [x, m.constant(m.floats(1, 1, 4))])
    whole = [m.op("Floor", [source]) for source in (x, y)]
    for relation in range(6):
        m.op("Comparison", whole, relation, like=info(x.shape, "bool"))


def windows(m):
    for layout in (NCHW, NHWC):
        x = m.input(laid_out(layout, 2, 3, 7, 8))
        window = 1, 0, 2, 1, 1, 2, layout
        kernel = m.floats(*laid_out(layout, 4, 3, 3, 2))
        m.op(
            "Convolution2d",
            [x],
            kernel,
            m.floats(4),
            *window,
            2,
            1,
            shape=laid_out(layout, 2, 4, 4, 7),
        )
        for times, bias in ((1, None), (2, m.floats(6))):
            shape = laid_out(layout, 2, 3 * times, 4, 7)
            m.op(
                "DepthwiseConvolution2d",
                [x],
                m.floats(times, 3, 3, 2),
                bias,
                *window,
                2,
                1,
                shape=shape,
            )
        m.op(
            "TransposeConvolution2d",
            [m.input(laid_out(layout, 1, 3, 7, 8))],
            kernel,
            m.floats(4),
            *window,
            shape=laid_out(layout, 1, 4, 12, 8),
        )
        for kind, rounding, method in itertools.product(range(2), repeat=3):
            shape = laid_out(layout, 2, 3, 3 + rounding, 4 + rounding)
            m.op(
                "Pooling2d",
                [x],
                1,
                0,
                1,
                0,
                2,
                2,
                layout,
                kind,
                2,
                3,
                rounding,
                method,
                shape=shape,
            )
        m.op(
            "Pooling2d",
            [x],
            0,
            0,
            0,
            0,
            0,
            0,
            layout,
            1,
            8,
            7,
            0,
            1,
            shape=laid_out(layout, 2, 3, 1, 1),
        )
        for method, grid in itertools.product(range(2), ((0, 0), (1, 0), (0, 1))):
            m.op("Resize", [x], 13, 4, method, layout, *grid, shape=laid_out(layout, 2, 3, 4, 13))
        m.op("FullyConnected", [x], m.floats(168, 5), m.floats(5), 0, shape=[2, 5])
        m.op("FullyConnected", [x], m.floats(5, 168), None, 1, shape=[2, 5])


def statistics(m):
    for layout in (NCHW, NHWC):
        x = m.input(laid_out(layout, 2, 6, 3, 4))
        variance = weight(np.arange(1, 7, dtype=np.float32))
        m.op(
            "BatchNormalization", [x], 0.1, layout, m.floats(6), variance, m.floats(6), m.floats(6)
        )
        m.op("InstanceNormalization", [x], 1.5, -0.5, 0.1, layout)
        m.op("L2Normalization", [x], 2.0, layout)
        for size in (3, 4):
            m.op("Normalization", [x], 0, size, 0.3, 0.75, 1.5, layout)
    m.op("Normalization", [x], 1, 3, 0.3, 0.75, 1.5, NCHW)
    m.op("Softmax", [x], 0.7)
    m.op("LogSoftmax", [x], 0.7, 1)
    m.op("Mean", [x], [1, 2], 0, shape=[2, 6])
    m.op("Mean", [x], [3], 1, shape=[2, 3, 4, 1])
    m.op("Mean", [x], [], 0, shape=[1])
    m.op("ArgMinMax", [x], 0, 1, like=info([2, 4, 6], "int32"))
    m.op("ArgMinMax", [m.input([9])], 1, -1, like=info([1], "int32"))


def movement(m):
    x = m.input([2, 4, 6, 8])
    m.op("Reshape", [x], [8, 48], shape=[8, 48])
    m.op("Transpose", [x], [0, 3, 1, 2], shape=[2, 8, 4, 6])
    m.op("Permute", [x], [0, 3, 1, 2], shape=[2, 6, 8, 4])
    views = [0] * 4, [2, 4, 2, 8], [0, 0, 2, 0], [2, 4, 4, 8]
    parts = m.add("Splitter", [x], views, [info(views[1]), info(views[3])])
    m.op("Concat", parts[::-1], [0] * 4, views[3], [0, 0, 4, 0], views[1], shape=x.shape)
    m.op("Stack", [x, m.op("Floor", [x])], 1, 2, x.shape, shape=[2, 2, 4, 6, 8])
    m.op("Slice", [x], [1, 0, 2, 3], [1, 4, 3, 2], shape=[1, 4, 3, 2])
    m.op(
        "StridedSlice", [x], [1, 3, 1, -2], [2, 0, -1, 0], [1, 1, 2, -2], 2, 10, 1, shape=[4, 2, 4]
    )
    m.op("Pad", [x], [0, 0, 1, 2, 3, 0, 0, 1], 2.5, shape=[2, 7, 9, 9])
    m.op("Gather", [x, m.constant(weight(np.int32([1, 0, 1])))], 0, shape=[3, 4, 6, 8])
    for layout in (NCHW, NHWC):
        y = m.input(laid_out(layout, 1, 8, 4, 6))
        blocks = m.op(
            "SpaceToBatchNd", [y], [2, 3], [1, 1, 0, 3], layout, shape=laid_out(layout, 6, 8, 3, 3)
        )
        m.op(
            "BatchToSpaceNd",
            [blocks],
            [2, 3],
            [0, 1, 2, 0],
            layout,
            shape=laid_out(layout, 1, 8, 5, 7),
        )
        m.op("SpaceToDepth", [y], 2, layout, shape=laid_out(layout, 1, 32, 2, 3))
        m.op("DepthToSpace", [y], 2, layout, shape=laid_out(layout, 1, 2, 8, 12))
    m.op("Fill", [m.constant(weight(np.int32([1, 1, 2, 3])))], 1, like=info([1, 1, 2, 3]))


def recurrent(m):
    x, cell = m.input([2, 3]), m.input([2, 4])
    for activation, coupled, extras in ((4, 1, 0), (6, 1, 0), (3, 0, 1), (1, 1, 1)):
        width = 5 if extras else 4
        sizes = [(4, 3)] * 4 + [(4, width)] * 4 + [(width, 4), (width,)] + [(4,)] * 11
        options = [activation, 0.8 * extras, 1.5 * extras, coupled, extras, extras, extras]
        results = [info([2, 4 * (4 - coupled)]), info([2, width]), info([2, 4]), info([2, width])]
        options += [m.floats(*size) for size in sizes]
        scratch = m.add("Lstm", [x, m.input([2, width]), cell], options, results)[0]
        del m.ends[scratch.number]


def detection(m):
    scores = m.op("Activation", [m.input([1, 20, 4])], 0, 0, 0)
    inputs = [m.input([1, 20, 4]), scores]
    anchors = weight(m.random.uniform(0.2, 0.8, [20, 4]).astype(np.float32))
    results = [info([1, 5, 4]), info([1, 5]), info([1, 5]), info([1])]
    for regular in (0, 1):
        options = [5, 3, 0.3, 0.4, 3, regular, 10, 8, 5, 4, anchors]
        m.add("DetectionPostProcess", inputs, options, results)


def quantised(m):
    real = m.input([1, 6, 6, 3])
    for dtype, zero, centre in (("uint8", 120, 120), ("int8", -8, 0)):
        x = m.op("Quantize", [real], like=info(real.shape, dtype, 0.02, zero))

        def codes(*shape, dtype=dtype, zero=centre):
            return weight((m.random.integers(-100, 100, shape) + zero).astype(dtype), 0.01, zero)

        def bias(count, scales=0.02 * 0.01):
            return weight(m.random.integers(-999, 999, count).astype(np.int32), scales)

        result = info([1, 6, 6, 6], dtype, 0.07, zero + 3)
        window = 1, 1, 1, 1, 1, 1, NHWC, 1, 1
        y = m.op("Convolution2d", [x], codes(6, 3, 3, 3), bias(6), *window, like=result)
        z = m.op("DepthwiseConvolution2d", [x], codes(2, 3, 3, 3), bias(6), *window, like=result)
        scales = np.linspace(0.004, 0.01, 6)
        for kind, shape in (
            ("Convolution2d", [6, 3, 3, 3]),
            ("DepthwiseConvolution2d", [2, 3, 3, 3]),
        ):
            kernel = weight(m.random.integers(-100, 100, shape).astype(np.int8), scales)
            m.op(kind, [x], kernel, bias(6, scales * 0.02), *window, like=result)
        if dtype == "uint8":  # Arm NN takes no int8 weights here.
            m.op("FullyConnected", [x], codes(4, 108), bias(4), 1, like=result, shape=[1, 4])
        m.op("Addition", [y, z], like=info(y.shape, dtype, 0.11, zero))
        m.op("Activation", [y], 4, 2, 0)
        m.op("Pooling2d", [y], 1, 1, 1, 1, 1, 1, NHWC, 1, 3, 3, 0, 0)
        m.op("Pad", [x], [0, 0, 1, 0, 0, 1, 0, 0], zero + 9, shape=[1, 7, 7, 3])
        m.op("Softmax", [y], 1, like=info(y.shape, dtype, 1 / 256, 0 if zero > 0 else -128))
        m.op("Dequantize", [y], like=info(y.shape))
    m.op("Floor", [m.op("Dequantize", [m.input([5], "int16", 0.013)], like=info([5]))])


@pytest.mark.parametrize(
    "build", [elementwise, windows, statistics, movement, recurrent, detection, quantised]
)
def test_layers_agree_with_arm_nn(layerwalk, tmp_path, build):
    m = Model()
    build(m)
    path = m.save(tmp_path / "model.armnn")
    shown = layerwalk.json("show", path)
    assert [layer["name"] for layer in shown["layers"] if layer["kind"] == "opaque"] == []
    if build is detection:
        # Arm NN asserts that each box has a width, which a large negative logit rounds away.
        assert "fails on the added sample" in layerwalk("compare", path, status=2).stderr
    layerwalk("compare", path, "-o", "runs.db", *(["--samples", 1] if build is detection else []))
    report = layerwalk.json("diff", "runs.db@1", "runs.db@2")
    compared = {
        row["tensor"] for row in report["comparisons"] if row["outcome"] != "not_comparable"
    }
    assert {port["name"] for port in shown["outputs"]} <= compared
    if build is not quantised:
        exports.check(layerwalk, path)
