"""Each MNN operator gives on the reference what it gives on MNN, and in its export."""

import exports
import numpy as np
import pytest
from graphs import node, save, value
from mnn_models import Model, convert, window


def windows(m):
    x = m.to(m.input([2, 6, 9, 8]), "NC4HW4")
    for kind, count, common in [
        ("Convolution", 5 * 6 * 6, window(5, (3, 2), (2, 1), pads=[0, 1, 2, 0], relu6=True)),
        ("Convolution", 5 * 6 * 9, window(5, dilateX=2, padX=2, padY=1, relu=True)),
        ("Convolution", 4 * 3 * 9, window(4, strides=(2, 2), group=2, padMode="SAME")),
        ("ConvolutionDepthwise", 6 * 9, window(6, group=6, padMode="VALID")),
        ("Deconvolution", 6 * 5 * 9, window(5, strides=(2, 3), pads=[1, 0, 0, 1], outPads=[1, 2])),
        ("Deconvolution", 6 * 5 * 9, window(5, strides=(2, 2), padMode="SAME", relu=True)),
        ("DeconvolutionDepthwise", 6 * 16, window(6, (4, 4), (2, 2), group=6, padX=1, padY=1)),
    ]:
        common["inputCount"] = 6
        m.add(kind, x, common=common, weight=m.draw(count), bias=m.draw(common["outputCount"]))
    m.add("Convolution", x, m.draw(5, 6, 1, 1), m.draw(5), common=window(5, (1, 1), inputCount=6))
    for kind in ("MAXPOOL", "AVEPOOL"):
        for more in [
            {"padX": 1, "padY": 1},
            {"padType": "SAME"},
            {"padType": "VALID"},
            {"pads": [1, 0, 0, 1], "ceilModel": False},
            {"pads": [1, 1, 1, 1], "countType": "INCLUDE_PADDING"},
            {"isGlobal": True},
        ]:
            m.add("Pooling", x, type=kind, kernelX=3, kernelY=3, strideX=2, strideY=2, **more)
        m.add("Pooling3D", x, type=kind, isGlobal=True)
    line = m.to(m.input([2, 6, 9]), "NC4HW4")
    for kind, count, common in [
        ("Convolution", 5 * 6 * 3, window(5, (3, 1), (2, 1), pads=[1, 0, 2, 0], inputCount=6)),
        ("ConvolutionDepthwise", 6 * 3, window(6, (3, 1), group=6, padMode="SAME", inputCount=6)),
        ("Deconvolution", 6 * 5 * 4, window(5, (4, 1), (2, 1), padY=1, inputCount=6)),
    ]:
        m.add(kind, line, common=common, weight=m.draw(count), bias=m.draw(common["outputCount"]))
    along = {"kernelY": 3, "kernelX": 1, "strideY": 2, "strideX": 1, "ceilModel": False}
    for kind in ("MAXPOOL", "AVEPOOL"):
        for more in ({}, {"padY": 1, "pads": [1, 1]}, {"padType": "SAME"}):
            m.add("Pooling", line, type=kind, **along, **more)
    volume = m.to(m.input([1, 3, 5, 6, 7]), "NC4HW4")
    m.add("Pooling3D", volume, kernels=[2, 3, 2], strides=[2, 2, 2], pads=[0, 0, 0])
    for method, grid in [(1, "Asymmetric"), (2, "HalfPixels"), (2, "AlignCorners"), (4, "NotSet")]:
        m.add("Interp", x, resizeType=method, ctm=grid, outputHeight=13, outputWidth=5)
    m.add("Interp", x, resizeType=2, halfPixelCenters=True, widthScale=1.7, heightScale=1.5)
    m.add("Interp", x, [1.0, 1.0, 2.0, 3.0], resizeType=2, ctm="PytorchHalfPixels")
    m.add("Interp", x, [2, 6, 12, 11], resizeType=3, ctm="AlignCorners")
    m.add("Interp", x, [2, 6, 18, 16], resizeType=1)
    m.add("Resize", x, xScale=2.0, yScale=3.0)
    m.add("GridSample", x, m.draw(2, 3, 4, 2), paddingMode="CLAMP", alignCorners=True)
    m.add("GridSample", x, m.draw(2, 3, 4, 2) * 2, mode="BILINEAR")
    m.add("Scale", x, channels=6, scaleData=m.draw(6), biasData=m.draw(6))
    m.add("PReLU", x, slopeCount=6, slope=m.draw(6))
    m.add("LRN", x, localSize=3, alpha=0.3, beta=0.75, bias=2.0)


def elements(m):
    x, y = m.input([2, 3, 4]), m.input([3, 1])
    positive = m.add("BinaryOp", m.add("UnaryOp", x, opType="ABS"), [1.5], opType="ADD")
    m.add("Select", m.add("BinaryOp", x, y, opType="LESS"), x, np.int32([0]))
    small = m.add("BinaryOp", [1.0], positive, opType="REALDIV")
    for name in ["NEG", "FLOOR", "CEIL", "SQUARE", "EXP", "SIN", "COS", "ATAN", "BNLL", "SINH"]:
        m.add("UnaryOp", x, opType=name)
    for name in ["ASINH", "SIGN", "ROUND", "COSH", "ERF", "SIGMOID", "TANH", "HARDSWISH", "SILU"]:
        m.add("UnaryOp", x, opType=name)
    for name in ["SQRT", "RSQRT", "LOG", "TAN", "ASIN", "ACOS", "RECIPROCAL", "ATANH"]:
        m.add("UnaryOp", small, opType=name)
    for name in ["ACOSH", "GELU", "GELU_STANDARD", "EXPM1", "LOG1P"]:
        m.add("UnaryOp", positive, opType=name)
    for name in ["SUB", "MUL", "MINIMUM", "MAXIMUM", "SquaredDifference", "ATAN2"]:
        m.add("BinaryOp", x, y, opType=name)
    for name in ["FLOORDIV", "FLOORMOD", "MOD"]:
        m.add("BinaryOp", x, [0.3], opType=name)
    m.add("BinaryOp", positive, y, opType="POW")
    m.add("BinaryOp", x, y, opType="ADD", activationType=1)
    whole = m.add(
        "Cast", m.add("BinaryOp", m.input([2, 3, 4]), [9.0], opType="MUL"), dstT="DT_INT32"
    )
    for name in ["GREATER_EQUAL", "LESS", "EQUAL", "LESS_EQUAL", "NOTEQUAL", "MOD", "BITWISE_AND"]:
        m.add("BinaryOp", whole, [3], opType=name)
    truth = m.add("BinaryOp", x, y, opType="GREATER")
    other = m.add("Cast", whole, dstT="DT_BOOL")
    for name in ["LOGICALOR", "LOGICALXOR"]:
        m.add("BinaryOp", truth, other, opType=name)
    m.add("Select", truth, x, positive)
    m.add("CastLike", whole, x)
    for name in ["PROD", "SUM", "MAXIMUM", "SUB"]:
        m.add("Eltwise", x, positive, type=name)
    m.add("ReLU", x, slope=0.1)
    m.add("ReLU6", x, minValue=-0.2, maxValue=0.4)
    m.add("Sigmoid", x)
    m.add("TanH", x)
    m.add("ELU", x, alpha=0.7)
    m.add("Selu", x, scale=1.05, alpha=1.67)
    m.add("Softmax", x, axis=1)
    for name in ["SUM", "MEAN", "MAXIMUM", "MINIMUM", "PROD"]:
        m.add("Reduction", x, operation=name, dim=[-2])
    for name in ["ANY", "ALL"]:
        m.add("Reduction", truth, [0], operation=name, keepDims=True)
    m.add("ArgMax", x, axis=1, topK=1)
    m.add("ArgMin", x, axis=2, topK=1)
    m.add("TopKV2", x, [2], outputs=2, largest=True)
    m.add("CumSum", x, [1], exclusive=True, reverse=False)
    m.add("LayerNorm", x, axis=[-2, -1], epsilon=0.01, gamma=m.draw(12), beta=m.draw(12))
    m.add("LayerNorm", x, axis=[2], epsilon=0.01, useRMSNorm=True)
    m.add("LayerNorm", x, axis=[-1], epsilon=0.01, group=3)
    m.add("MatMul", x, m.draw(5, 4), m.draw(5), transposeB=True)
    m.add("MatMul", y, m.constant(m.draw(3, 5), "TrainableParam"), m.draw(5), transposeA=True)
    m.add("BatchMatMul", x, x, adjX=True)


def movements(m):
    x, last = m.input([2, 4, 6, 8]), m.input([2, 4, 6, 8], "NHWC")
    packed = m.to(last, "NC4HW4")
    m.to(m.add("Reshape", packed, dims=[2, 16, 2, 6], dimType="NHWC"), "NHWC")
    m.add("Reshape", packed, [2, 3, -1, 4], dimType="NHWC")
    m.add("Shape", packed, order="NHWC")
    m.add("Reshape", x, dims=[0, -1], dimType="NCHW")
    m.add("Flatten", m.add("Identity", x), axis=2)
    m.add("Squeeze", m.add("Unsqueeze", x, squeezeDims=[0, -1]), squeezeDims=[-1])
    m.add("ExpandDims", x, axis=-2)
    m.add("Range", np.array(1), m.add("Rank", x), np.array(2))
    m.add("Size", x)
    m.add("Fill", m.add("Shape", x), np.array(1.5))
    m.add("ZerosLike", x)
    m.add("Permute", packed, dims=[0, 2, 3, 1])
    m.add("Transpose", x, [3, 0, 2, 1], Tperm="DT_INT32")
    m.add("Tile", x, [1, 2, 1, 2])
    m.add("BroadcastTo", x, [3, 2, 4, 6, 8])
    m.add("Reverse", x, [2])
    m.add("Concat", x, x, axis=-1)
    m.add("Unpack", m.add("Pack", x, x, axis=2), axis=0, outputs=2)
    m.add("Slice", x, axis=3, slicePoints=[1, 5], outputs=3)
    m.add("Slice", x, axis=2, slicePoints=[1, -1, 2], sourceType="TENSORFLOW", outputs=3)
    m.add("Slice", x, axis=1, sourceType="ONNX", outputs=2)
    m.add("StridedSlice", last, [1, 0, 5], [2, 2, 0], [1, 1, -2], shrinkAxisMask=1, endMask=2)
    m.add("StridedSlice", x, [-3], [99], [-1], fromType=1)
    m.add("SliceTf", x, [1, 0, 2, 3], [1, -1, 3, -1])
    start = m.add("ArgMax", m.input([4, 2]), axis=1, topK=1)
    m.add("SliceTf", x, start, [1, -1, 3, -1])
    for mode in ["CONSTANT", "REFLECT", "SYMMETRIC", "EDGE"]:
        m.add("Padding", x, [[0, 0], [0, 0], [1, 2], [3, 0]], mode=mode)
    for tensor, mode in [(x, "CRD"), (x, "DCR"), (last, "DCR")]:
        m.add("DepthToSpace", tensor, blockSize=2, mode=mode)
    m.add("SpaceToDepth", last, blockSize=2)
    lists = {
        "blockShape": {"dims": [2], "dataType": "DT_INT32", "int32s": [2, 2]},
        "padding": {"dims": [2, 2], "dataType": "DT_INT32", "int32s": [0, 2, 0, 4]},
    }
    m.add("SpaceToBatchND", m.input([1, 8, 4, 6], "NC4HW4"), **lists)
    m.add("BatchToSpaceND", m.input([4, 4, 3, 4], "NC4HW4"), [2, 2], [[0, 1], [0, 2]])
    m.add("Gather", x, [1, 0, 1])
    m.add("GatherV2", x, [[3, 0]], [2])
    m.add("GatherV2", x, [3, 0], axis=1)
    m.add("GatherND", x, [[1, 2], [0, 3]])
    matrix = m.input([2, 3])
    m.add("GatherElements", matrix, [[2, 0], [1, 1]], [1])
    m.add("ScatterElements", matrix, [[2, 0], [1, 0]], m.draw(2, 2), [1], opType="ADD")
    m.add("ScatterNd", [[1]], m.draw(1, 3), [2, 3], matrix)
    indices = m.add("ArgMax", matrix, axis=1, topK=1)
    m.add("OneHot", indices, np.array(4), np.array(2.0), np.array(-1.0), axis=-1)
    outside = m.add("BinaryOp", indices, [2], opType="SUB")
    m.add("OneHot", outside, np.array(3), np.array(2.0), np.array(-1.0), axis=-1)
    m.add("Where", matrix, vector=False)
    m.add("ReverseSequence", x, [3, 5], batchDim=0, seqDim=2)


def recurrences(m):
    x = m.input([5, 1, 3])
    for ways in (1, 2):
        state = m.draw(ways, 1, 4)
        cell = m.draw(ways, 16, 3), m.draw(ways, 16, 4), m.draw(ways, 16)
        m.add("LSTM", x, *cell, state, -state, outputs=3, outputCount=4)
        cell = m.draw(ways, 4, 3), m.draw(ways, 4, 4), m.draw(ways, 4)
        m.add("RNN", x, *cell, state, outputs=2, outputCount=4)
        parts = [m.draw(*shape) for shape in [(7, 8), (1, 8), (7, 4), (1, 4), (1, 12)] * ways]
        flags = {"isBidirectionalRNN": ways == 2, "linearBeforeReset": True, "keepAllOutputs": True}
        m.add("RNNSequenceGRU", x, *parts, state, outputs=3 - ways, numUnits=4, **flags)


def rare_forms(m):
    x = m.input([2, 6, 3, 2], "NC4HW4")
    blob = {"dims": [2, 6, 3, 2], "dataType": "DT_FLOAT", "float32s": m.draw(2 * 8 * 3 * 2)}
    m.add("BinaryOp", x, m.add("Const", dataFormat="NC4HW4", **blob), opType="ADD")
    m.add("Interp", x, resizeType=2, alignCorners=True, outputHeight=5, outputWidth=7)
    common = window(5, strides=(2, 2), padMode="SAME", inputCount=6, hasOutputShape=True)
    m.add("Deconvolution", x, [2, 5, 3, 5], common=common, weight=m.draw(270), bias=m.draw(5))


@pytest.mark.parametrize("family", [windows, elements, movements, recurrences, rare_forms])
def test_operators(layerwalk, tmp_path, family):
    m = Model()
    family(m)
    path = m.save(tmp_path / "model.mnn")
    layers = layerwalk.json("show", path)["layers"]
    assert [layer["name"] for layer in layers if layer["kind"] == "opaque"] == []
    # The added sample would find MNN's fault in LESS, which has its own test.
    samples = ["--samples", 1] if family is elements else []
    verdict, count = layerwalk("compare", path, *samples).stdout.split()[:2]
    assert verdict == "agree:" and int(count) == sum(
        len(each["outputIndexes"]) for each in m.operators if each["inputIndexes"]
    )
    exports.check(layerwalk, path)


@pytest.mark.parametrize("groups", [1, 2])
def test_convolutions_of_volumes_as_its_converter_writes_them(layerwalk, groups):
    shape = (4, 4 // groups, 2, 3, 3)
    weights = {"w": np.float32(Model().draw(*shape)), "b": np.float32([1, 2, 3, 4])}
    fields = {"strides": [1, 2, 1], "pads": [0, 1, 1] * 2, "kernel_shape": shape[2:]}
    nodes = [node("Conv", "x w b", "y", group=groups, **fields)]
    source = save(layerwalk.folder / "m.onnx", nodes, [value("x", [2, 4, 3, 6, 5])], ["y"], weights)
    path = convert("ONNX", source, layerwalk.folder / "m.mnn")
    assert "opaque" not in [layer["kind"] for layer in layerwalk.json("show", path)["layers"]]
    layerwalk("compare", path)
    layerwalk("compare", source, path, "-b", "onnxruntime", "-b", "reference")


@pytest.mark.parametrize("aligned", [0, 1])
def test_mnn_takes_the_border_for_a_reflection(layerwalk, aligned):
    nodes = [node("GridSample", "x grid", "y", padding_mode="reflection", align_corners=aligned)]
    weights = {"grid": np.float32(Model().draw(1, 3, 4, 2) * 3)}
    source = save(layerwalk.folder / "m.onnx", nodes, [value("x", [1, 2, 5, 6])], ["y"], weights)
    path = convert("ONNX", source, layerwalk.folder / "m.mnn")
    layerwalk("compare", source, path, "-b", "onnxruntime", "-b", "reference")
    assert "grid_sample" in layerwalk("compare", path, status=1).stdout


def test_mnn_orders_two_negative_numbers_wrongly(layerwalk, tmp_path):
    """MNN 3.6.1 says that -5 is not less than -2, where one operand is broadcast along a row."""
    m = Model()
    m.add("BinaryOp", m.input([2, 3, 4]), m.input([3, 1]), opType="LESS")
    path = m.save(tmp_path / "model.mnn")
    from MNN import expr

    own = expr.less(expr.const([-5.0] * 12, [3, 4]), expr.const([-2.0] * 3, [3, 1]))
    is_wrong = not own.read().all()
    report = layerwalk.json("compare", path, status=int(is_wrong))
    assert [culprit["side"] for culprit in report["culprits"]] == ["b"] * is_wrong


def test_int8_layers(layerwalk, tmp_path):
    m = Model()
    x = m.add("FloatToInt8", m.input([1, 4, 6, 6], "NC4HW4"), tensorScale=[30.0, 40.0, 50.0, 60.0])
    for kind, count, common, more in [
        ("ConvInt8", 8 * 4 * 9, window(8, padX=1, padY=1, relu=True, inputCount=4), {}),
        ("DepthwiseConvInt8", 8 * 9, window(8, group=8, inputCount=8), {"clampMin": -20}),
    ]:
        codes = {
            "weight": m.random.integers(-127, 128, count),
            "bias": m.random.integers(-900, 900, 8),
            "scale": m.random.uniform(0.002, 0.004, 8),
        }
        x = m.add(kind, x, common=common, symmetricQuan=codes | more)
        m.add("Int8ToFloat", x, tensorScale=m.random.uniform(0.1, 0.2, 8))
    path = m.save(tmp_path / "model.mnn")
    assert layerwalk.json("compare", path)["compared"] >= 2
    exports.check(layerwalk, path)


@pytest.mark.parametrize("lowest", [-128, -127])
def test_a_zero_point_for_each_channel_by_arithmetic(layerwalk, tmp_path, lowest):
    """MNN's own round trip does not give its input back."""
    m = Model()
    x = m.input([1, 2, 1, 2], "NC4HW4", name="x")
    zeros = [-100.0, 100.0]
    codes = m.add("FloatToInt8", x, tensorScale=[2.0, 4.0], floatzeros=zeros, clampMin=lowest)
    m.add("Int8ToFloat", codes, tensorScale=[0.5, 0.25], floatzeros=zeros, name="y")
    path = m.save(tmp_path / "model.mnn")
    np.save(tmp_path / "x.npy", np.float32([-20, 20, -20, 20]).reshape(1, 2, 1, 2))
    exports.check(layerwalk, path, "--input", "x=x.npy")
    expected = [(lowest + 100) / 2, 20, -20, (127 - 100) / 4]
    assert np.load(tmp_path / "source.npz")["y"].ravel().tolist() == expected


def test_an_output_that_is_written_in_place_has_its_last_value(layerwalk, tmp_path):
    m = Model()
    y = m.add("UnaryOp", m.input([4], name="x"), opType="NEG", name="y")
    m.add("ReLU", y, slope=0.0)
    m.operators[-1]["outputIndexes"] = [y]
    m.names.pop()
    m.outputs = ["y"]
    path = m.save(tmp_path / "model.mnn")
    np.save(tmp_path / "x.npy", np.float32([1, -2, 3, -4]))
    layerwalk("compare", path, "--input", "x=x.npy", "-o", "t.db")
    layerwalk("dump", "t.db@1", "-o", "t.npz")
    assert np.load(tmp_path / "t.npz")["y"].tolist() == [0, 2, 0, 4]


def test_a_valid_window_that_also_has_pads_is_opaque(layerwalk, tmp_path):
    m = Model()
    x = m.input([1, 4, 5, 6], "NC4HW4")
    common = window(2, padMode="VALID", padX=1, inputCount=4)
    m.add("Convolution", x, common=common, weight=m.draw(72), bias=m.draw(2))
    m.add("Pooling", x, kernelX=3, kernelY=3, strideX=2, strideY=2, padType="VALID", pads=[1] * 4)
    layers = layerwalk.json("show", m.save(tmp_path / "model.mnn"))["layers"]
    assert [layer["kind"] for layer in layers] == ["opaque"] * 2


def test_a_cell_whose_size_contradicts_its_weights_is_opaque(layerwalk, tmp_path):
    m = Model()
    x = m.input([5, 1, 3])
    for units in (4, 5):
        m.add("RNN", x, m.draw(1, 4, 3), m.draw(1, 4, 4), m.draw(1, 4), outputCount=units)
    layers = layerwalk.json("show", m.save(tmp_path / "model.mnn"))["layers"]
    assert [layer["kind"] for layer in layers] == ["recurrent", "opaque"]


def test_int8_sum_by_arithmetic(layerwalk, tmp_path):
    """MNN's package lacks this operator."""
    m = Model()
    x = m.add("FloatToInt8", m.input([1, 2, 1, 2], "NC4HW4", name="x"), tensorScale=[10.0])
    scales = {"inputQuan0": [0.1, 0.2], "inputQuan1": [0.2, 0.2], "outputQuan": [10.0, 5.0]}
    m.add("EltwiseInt8", x, x, name="y", **{key: {"tensorScale": scales[key]} for key in scales})
    np.save(tmp_path / "x.npy", np.float32([1, -9, 2, 9]).reshape(1, 2, 1, 2))
    exports.check(layerwalk, m.save(tmp_path / "model.mnn"), "--input", "x=x.npy")
    assert np.load(tmp_path / "source.npz")["y"].ravel().tolist() == [30, -127, 40, 127]


def test_winograd_rounding_passes_and_a_small_fault_does_not(layerwalk, tmp_path):
    paths = []
    for change in (0, 0.001):
        m = Model()
        x, weights = m.input([1, 16, 30, 40], "NC4HW4"), m.draw(16 * 16 * 9)
        weights[7] += change
        common = window(16, padX=1, padY=1, inputCount=16)
        m.add("Convolution", x, common=common, weight=weights, bias=m.draw(16))
        paths.append(m.save(tmp_path / f"model{change}.mnn"))
    layerwalk("compare", paths[0])
    (culprit,) = layerwalk.json("compare", *paths, status=1)["culprits"]
    assert culprit["layers"] == ["Convolution_1"]


def cubic_resize_at_the_edges(m):
    x = m.input([1, 1, 4, 4], "NC4HW4")
    m.add("Interp", x, [1.0, 1.0, 2.0, 3.0], resizeType=3, ctm="HalfPixels")


def one_number_plus_a_packed_tensor(m):
    packed = m.to(m.input([1, 8, 6]), "NC4HW4")
    m.add("BinaryOp", np.ones((1, 1, 1)), packed, opType="ADD")


def less_than_a_negative_number(m):
    m.add("BinaryOp", m.input([64]), np.array(-0.5), opType="LESS")


def last_state_of_a_backward_gru(m):
    parts = [m.draw(*shape) for shape in [(7, 8), (1, 8), (7, 4), (1, 4), (1, 12)] * 2]
    flags = {"isBidirectionalRNN": True, "linearBeforeReset": True, "keepAllOutputs": True}
    m.add("RNNSequenceGRU", m.input([5, 1, 3]), *parts, outputs=2, numUnits=4, **flags)


@pytest.mark.parametrize(
    ("fault", "mistake"),
    [
        (cubic_resize_at_the_edges, None),
        (less_than_a_negative_number, "floats_as_integers"),
        (one_number_plus_a_packed_tensor, "layout"),
        (last_state_of_a_backward_gru, "tail"),
    ],
)
def test_faults_of_mnn(layerwalk, tmp_path, fault, mistake):
    """ONNX Runtime sides with the reference."""
    m = Model()
    fault(m)
    path = m.save(tmp_path / "model.mnn")
    (culprit,) = layerwalk.json("compare", path, status=1)["culprits"]
    assert (culprit["side"], culprit["layers"]) == ("b", [m.operators[-1]["name"]])
    assert (culprit["explanation"] or {}).get("kind") == mistake
    exports.check(layerwalk, path)


@pytest.mark.parametrize("kernel", [3, 5, 7])
def test_winograd_rounding_passes_at_each_kernel_size(layerwalk, tmp_path, kernel):
    m = Model()
    x, weights = m.input([1, 32, 36, 36], "NC4HW4"), m.draw(32 * 32 * kernel**2)
    common = window(32, (kernel, kernel), padX=kernel // 2, padY=kernel // 2, inputCount=32)
    m.add("Convolution", x, common=common, weight=weights, bias=m.draw(32))
    layerwalk("compare", m.save(tmp_path / "model.mnn"))


def test_a_nan_that_a_fused_relu_drops_blames_neither_side(layerwalk, tmp_path):
    m = Model()
    m.add("BinaryOp", m.input([16], name="x"), m.draw(16), opType="ADD", activationType=1)
    np.save(tmp_path / "x.npy", np.float32([np.nan] * 8 + [1] * 8))
    path = m.save(tmp_path / "model.mnn")
    layerwalk("trace", path, "--input", "x=x.npy", "-o", "a.db")
    layerwalk("dump", "a.db", "-o", "a.npz")
    arrays = dict(np.load(tmp_path / "a.npz"))
    arrays[m.names[-1]] = np.nan_to_num(arrays[m.names[-1]])
    np.savez(tmp_path / "b.npz", **arrays)
    layerwalk("import", "b.npz", "--model", path, "-o", "b.db")
    (culprit,) = layerwalk.json("diff", "a.db", "b.db", status=1)["culprits"]
    assert (culprit["cause"], culprit["side"]) == ("unspecified_nan", "unknown")


def test_a_masked_softmax_may_stop_just_short_of_zero(layerwalk, tmp_path):
    m = Model()
    m.add("Softmax", m.input([1, 16], name="x"), axis=1, name="y")
    path = m.save(tmp_path / "model.mnn")
    for rest, status in [(np.exp(-87), 0), (1e-30, 1)]:
        x, y = np.float32([[0] + [-100] * 15]), np.float32([[1] + [rest] * 15])
        np.savez(tmp_path / "run.npz", x=x, y=y)
        layerwalk("import", "run.npz", "--model", path, "-o", f"{status}.db")
        layerwalk("audit", f"{status}.db", status=status)


def test_a_result_without_elements_is_compared(layerwalk, tmp_path):
    m = Model()
    m.add(
        "Where", m.add("BinaryOp", m.input([2, 3]), np.array(99.0), opType="GREATER"), vector=False
    )
    assert layerwalk.json("compare", m.save(tmp_path / "model.mnn"))["compared"] == 2


def test_an_axis_that_follows_from_a_rank_is_exported(layerwalk, tmp_path):
    m = Model()
    x = m.input([-1, 3])
    axis = m.add("BinaryOp", m.add("Rank", x), np.array(1), opType="SUB")
    m.add("GatherV2", x, [2, 0], axis)
    path = m.save(tmp_path / "model.mnn")
    assert "runtime" in layerwalk.json("show", path)["layers"][-1]["descriptor"]["axis"]
    exports.check(layerwalk, path)
