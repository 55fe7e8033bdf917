"""Each TFLite operator on floats and plain integers, against LiteRT."""

import itertools

import exports
import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Model,
    assert_agrees,
    conv_options,
    ints,
    options,
    pool_options,
    schema,
    type_code,
)

I32, F32 = np.int32, np.float32


def elementwise(m):
    x, y = m.input([2, 3, 4]), m.input([3, 1])
    wide = m.op("MUL", [x, F32(8)], options("Mul"))
    size = m.op("ABS", [wide])
    for kind in (
        "ELU",
        "HARD_SWISH",
        "LOGISTIC",
        "RELU",
        "RELU6",
        "RELU_0_TO_1",
        "RELU_N1_TO_1",
        "TANH",
        "LOG_SOFTMAX",
        "CEIL",
        "COS",
        "EXP",
        "FLOOR",
        "NEG",
        "ROUND",
        "SIGN",
        "SIN",
        "SQUARE",
        "ZEROS_LIKE",
    ):
        m.op(kind, [wide])
    for kind in ("LOG", "RSQRT", "SQRT"):
        m.op(kind, [size])
    m.op("ROUND", [F32([0.5, 1.5, -2.5])])
    m.op("GELU", [wide], options("Gelu"))
    m.op("GELU", [wide], options("Gelu", approximate=True))
    m.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3))
    m.op("PRELU", [x, m.floats(1, 4)])
    m.op("SOFTMAX", [wide], options("Softmax", beta=0.7))
    for kind, activation in itertools.product(
        ("Add", "Sub", "Mul", "Div"), (0, RELU6, RELU_N1_TO_1)
    ):
        m.op(kind.upper(), [wide, y], options(kind, fusedActivationFunction=activation))
    for kind in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        m.op(kind, [wide, y])
    for kind in (
        "ATAN2",
        "STABLEHLO_ADD",
        "STABLEHLO_MAXIMUM",
        "STABLEHLO_MINIMUM",
        "STABLEHLO_MULTIPLY",
    ):
        m.op(kind, [wide, m.floats(2, 3, 4)])
    m.op("POW", [size, y])
    m.op("ADD_N", [x, wide, size])
    m.op("BUCKETIZE", [wide], options("Bucketize", boundaries=[-3, 0, 5]), dtype=I32)
    m.op("FAKE_QUANT", [wide], options("FakeQuant", min=-3.1, max=5, numBits=4))
    whole = m.op("CAST", [wide], dtype=I32)
    divisors = ints(-3, 2, 5, -1)
    for kind in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "SQUARED_DIFFERENCE"):
        m.op(kind, [whole, divisors], dtype=I32)
    m.op("DIV", [whole, divisors], options("Div"), dtype=I32)
    m.op("ADD", [whole, divisors], options("Add", fusedActivationFunction=RELU6), dtype=I32)
    m.op("RIGHT_SHIFT", [whole, ints(1)], dtype=I32)
    m.op("BITCAST", [x], dtype=I32)
    tests = [
        m.op(kind, [whole, divisors], dtype=bool)
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    ]
    m.op("LOGICAL_AND", tests[1:3], dtype=bool)
    m.op("LOGICAL_OR", tests[::4], dtype=bool)
    m.op("LOGICAL_NOT", tests[:1], dtype=bool)
    m.op("SELECT_V2", [tests[2], x, y])
    m.op("SELECT", [tests[2], x, wide])
    m.op("SELECT", [np.array([True, False]), m.input([2, 2]), m.floats(2, 2)])
    m.op("WHERE", [tests[2]], dtype=np.int64)
    for kind in ("REDUCE_ANY", "REDUCE_ALL"):
        m.op(kind, [tests[2], ints(-1)], options("Reducer"), dtype=bool)
    flat = m.op("RESHAPE", [whole, ints(-1)], dtype=I32)
    m.node("UNIQUE", [flat], [m.tensor([], I32), m.tensor([], I32)], options("Unique"))
    corners = np.sort(m.floats(24, 2, 2), 1).reshape(24, 4)
    for most in (4, 20):
        given = [corners, m.input([24]), I32(most), F32(0.25), F32(-0.5)]
        m.node("NON_MAX_SUPPRESSION_V4", given, [m.tensor([most], I32), m.tensor([], I32)])
        results = [m.tensor([most], I32), m.tensor([most]), m.tensor([], I32)]
        m.node("NON_MAX_SUPPRESSION_V5", [*given, F32(0)], results)


def windows(m):
    x = m.input([2, 7, 9, 4])
    for padding, strides in itertools.product((SAME, VALID), ((1, 1), (2, 3))):
        common = {"strides": strides, "padding": padding}
        table = conv_options(**common, dilationHFactor=2, fusedActivationFunction=RELU)
        m.op("CONV_2D", [x, m.floats(6, 3, 2, 4), m.floats(6)], table)
        m.op("CONV_2D", [x, m.floats(6, 3, 2, 2), m.floats(6)], conv_options(**common))
        table = conv_options("DepthwiseConv2D", **common, depthMultiplier=2, dilationWFactor=2)
        m.op("DEPTHWISE_CONV_2D", [x, m.floats(1, 2, 3, 8), m.floats(8)], table)
        for kind in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"):
            m.op(kind, [x], pool_options((3, 2), **common, fusedActivationFunction=RELU))
        for kernel, less in (((3, 4), 0), ((3, 4), 1), ((1, 2), 0)):
            sizes = np.multiply((7, 9), strides) - less * np.subtract(strides, 1)
            sizes += np.subtract(kernel, 1) * (padding == VALID)
            inputs = [ints(2, *sizes, 3), m.floats(3, *kernel, 4), x, m.floats(3)]
            m.op("TRANSPOSE_CONV", inputs, conv_options("TransposeConv", **common))
    wanted = m.op("ADD", [ints(1, 13, 17, 2), ints(1)], options("Add"), [4], I32)
    table = conv_options("TransposeConv", (2, 2), fusedActivationFunction=RELU)
    m.op("TRANSPOSE_CONV", [wanted, m.floats(3, 3, 3, 4), x], table, [2, -1, -1, 3])
    volume = m.input([1, 4, 5, 6, 2])
    table = conv_options("Conv3D", (1, 3), strideD=2, dilationHFactor=2)
    m.op("CONV_3D", [volume, m.floats(2, 3, 2, 2, 3), m.floats(3)], table)
    m.op("CONV_3D_TRANSPOSE", [ints(1, 8, 5, 18, 3), m.floats(3, 2, 4, 3, 2), volume], table)
    for kind, name in (
        ("RESIZE_BILINEAR", "ResizeBilinear"),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    ):
        for mode, size in itertools.product(
            ({}, {"alignCorners": True}, {"halfPixelCenters": True}),
            ((14, 18), (13, 5), (4, 20), (1, 1)),
        ):
            m.op(kind, [x, ints(*size)], options(name, **mode))
    m.op("L2_NORMALIZATION", [x], options("L2Norm"))
    table = options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.6)
    m.op("LOCAL_RESPONSE_NORMALIZATION", [x], table)
    for keep, features in ((True, 4), (False, 4), (False, 36)):
        table = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=RELU)
        m.op("FULLY_CONNECTED", [x, m.floats(5, features), m.floats(5) if keep else None], table)
    m.op("BATCH_MATMUL", [x, m.floats(7, 4, 3)], options("BatchMatMul"))
    m.op("BATCH_MATMUL", [x, m.floats(3, 9)], options("BatchMatMul", adjX=True, adjY=True))


def movement(m):
    x = m.input([2, 4, 6, 4])

    def computed(array):
        return m.op("ADD", [array, ints(0)], options("Add"), array.shape, I32)

    for kind in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        m.op(kind, [x, ints(-1, 1, 1)], options("Reducer", keepDims=True))
        m.op(kind, [x, I32(2)], options("Reducer"))
    m.op("SUM", [x, ints()], options("Reducer"))
    m.op("ARG_MAX", [x, I32(-2)], options("ArgMax", outputType=type_code(I32)), dtype=I32)
    m.op("ARG_MIN", [x, ints(1)], options("ArgMin", outputType=type_code("int64")), dtype="int64")
    m.op("CUMSUM", [x, I32(2)], options("Cumsum", exclusive=True, reverse=True))
    m.node("TOPK_V2", [x, I32(2)], [m.tensor([]), m.tensor([], I32)])
    m.op("RESHAPE", [x], options("Reshape", newShape=[8, -1]))
    longer = m.op("EXPAND_DIMS", [x, I32(-2)])
    m.op("SQUEEZE", [longer], options("Squeeze"))
    m.op("SQUEEZE", [longer], options("Squeeze", squeezeDims=[-2]))
    shape = m.op("SHAPE", [x], options("Shape", outType=type_code(I32)), [4], I32)
    m.op("RESHAPE", [longer, shape])
    m.op("RANK", [x], dtype=I32)
    m.op("BROADCAST_ARGS", [ints(3, 1), ints(2, 1, 5)], dtype=I32)
    m.op("BROADCAST_TO", [m.floats(6, 1), shape])
    m.op("FILL", [shape, F32(2.5)])
    m.op("RANGE", [I32(7), I32(-2), I32(-3)], dtype=I32)
    m.op("TRANSPOSE", [x, ints(2, 0, -1, 1)])
    m.op("TILE", [x, ints(1, 2, 1, 3)])
    m.op("REVERSE_V2", [x, ints(1, 2)])
    other = m.floats(2, 4, 6, 4)
    m.op("CONCATENATION", [x, other], options("Concatenation", axis=-2))
    m.op("PACK", [x, other, x], options("Pack", valuesCount=3, axis=-2))
    m.node("UNPACK", [x], [m.tensor([]) for _ in range(4)], options("Unpack", num=4, axis=1))
    m.node("SPLIT", [I32(2), x], [m.tensor([]) for _ in range(3)], options("Split", numSplits=3))
    for sizes in (ints(1, -1, 2), ints(3, 2, 1)):
        m.node(
            "SPLIT_V",
            [x, sizes, I32(-2)],
            [m.tensor([]) for _ in range(3)],
            options("SplitV", numSplits=3),
        )
    for masks in (
        {},
        {"beginMask": 6, "endMask": 4},
        {"shrinkAxisMask": 1},
        {"ellipsisMask": 2},
        {"newAxisMask": 2},
    ):
        m.op(
            "STRIDED_SLICE",
            [x, ints(1, 1, -2), ints(2, 9, 0), ints(1, 2, -1)],
            options("StridedSlice", **masks),
        )
    m.op(
        "STRIDED_SLICE",
        [x, ints(0, 1, 2, 1), ints(1, 2, 3, 2), ints(1, 1, 1, 1)],
        options("StridedSlice", offset=True),
    )
    pairs = ints([0, 0], [1, 2], [3, 0], [0, 1])
    for supply in (lambda array: array, computed):
        m.op("SLICE", [x, supply(ints(0, 1, 2, 0)), ints(1, -1, 3, 2)])
        m.op("PAD", [x, supply(pairs)])
        m.op("PADV2", [x, supply(pairs), F32(3)])
        batched = m.op("SPACE_TO_BATCH_ND", [x, ints(2, 3), supply(ints([1, 1], [2, 1]))])
        m.op("BATCH_TO_SPACE_ND", [batched, ints(2, 3), supply(ints([0, 1], [2, 0]))])
    for mode in (0, 1):
        m.op("MIRROR_PAD", [x, pairs], options("MirrorPad", mode=mode))
    m.op("DYNAMIC_UPDATE_SLICE", [x, m.floats(1, 2, 3, 2), computed(ints(1, 3, -1, 1))])
    m.op("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2))
    m.op("DEPTH_TO_SPACE", [m.input([1, 2, 3, 8])], options("DepthToSpace", blockSize=2))
    indices = ints([1, 0, 3], [0, 2, 1])
    m.op("GATHER", [x, indices], options("Gather", axis=-2))
    m.op("GATHER", [x, indices], options("Gather", axis=2, batchDims=1))
    m.op("GATHER_ND", [x, indices])
    m.op("EMBEDDING_LOOKUP", [ints(3, 0, 3), m.floats(5, 4)])
    m.op("ONE_HOT", [ints(2, -1, 0, 5), I32(4), F32(3), F32(-1)], options("OneHot", axis=0))
    m.op("REVERSE_SEQUENCE", [x, ints(3, 5)], options("ReverseSequence", seqDim=2, batchDim=0))
    m.op("SCATTER_ND", [ints([1], [3], [1]), m.floats(3, 2), ints(4, 2)])
    m.op("SPARSE_TO_DENSE", [indices, ints(2, 3, 4), m.floats(2), F32(7)], options("SparseToDense"))
    m.op("SPARSE_TO_DENSE", [ints(0, 3), ints(5), F32(1), F32(7)], options("SparseToDense"))


def lstm_weights(m, coupled=False, peepholes=False, projects=False):
    hidden = 4 if projects else 5

    def gates(*shape, count=4):
        return [None if coupled else m.floats(*shape)] + [
            m.floats(*shape) for _ in range(count - 1)
        ]

    return [
        *gates(5, 3),
        *gates(5, hidden),
        *(gates(5, count=3) if peepholes else [None] * 3),
        *gates(5),
        *([m.floats(4, 5), m.floats(4)] if projects else [None] * 2),
    ]


def recurrent(m):
    x, step = m.input([2, 2, 3]), m.input([2, 3])
    for time_major, rich in itertools.product((False, True), repeat=2):
        fields = {"fusedActivationFunction": TANH, "cellClip": 0.3 * rich, "projClip": 0.6 * rich}

        def states(rich=rich):
            return [m.state([2, 4 if rich else 5]), m.state([2, 5])]

        weights = lstm_weights(m, rich and time_major, rich, rich)
        norms = [m.floats(5) if rich and not time_major else None for _ in range(4)]
        table = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **fields)
        m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *weights, *states(), *norms], table)
        m.op("LSTM", [step, *weights, *states(), *norms], options("LSTM", **fields))
        # LiteRT misplaces the state of a merged LSTM that has its batch first.
        merges = rich and time_major
        both = {"timeMajor": time_major, "mergeOutputs": merges}
        inputs = [
            x,
            *weights,
            *lstm_weights(m, False, rich, rich),
            *states(),
            *states(),
            *[None] * 9,
        ]
        outputs = [m.tensor([]) for _ in range(2 - merges)]
        m.node(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            outputs,
            options("BidirectionalSequenceLSTM", **both, **fields),
        )

        def cell():
            return [m.floats(5, 3), m.floats(5, 5), m.floats(5), m.state([2, 5])]

        fused = {"fusedActivationFunction": RELU if rich else TANH}
        m.op("RNN", [step, *cell()], options("RNN", **fused))
        m.op(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            [x, *cell()],
            options("SequenceRNN", timeMajor=time_major, **fused),
        )
        outputs = [m.tensor([]) for _ in range(2 - merges)]
        m.node(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            [x, *cell(), *cell(), None, None, None],
            outputs,
            options("BidirectionalSequenceRNN", **both, **fused),
        )
    inputs = [step, m.floats(8, 3), m.floats(8, 5), m.floats(4), m.state([2, 40])]
    m.op("SVDF", inputs, options("SVDF", rank=2, fusedActivationFunction=RELU))


def control(m):
    x = m.input([2, 3])
    setup = m.graph()

    def handle(graph):
        return graph.op(
            "VAR_HANDLE",
            [],
            options("VarHandle", container="", sharedName="memory"),
            dtype="resource",
        )

    setup.node("ASSIGN_VARIABLE", [handle(setup), m.floats(2, 3)], [])
    m.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))
    memory = handle(m)
    before = m.op("READ_VARIABLE", [memory], shape=[2, 3])
    m.node("ASSIGN_VARIABLE", [memory, m.op("ADD", [before, x], options("Add"), [2, 3])], [])
    results = [before, m.op("READ_VARIABLE", [memory], shape=[2, 3])]

    def applying(kind):
        graph = m.graph()
        return graph.gives(graph.op(kind, [graph.input([2, 3], name="arg")], shape=[2, 3])).index

    branches = options("If", thenSubgraphIndex=applying("SIN"), elseSubgraphIndex=applying("COS"))
    results += [m.op("IF", [np.array([taken]), x], branches, [2, 3]) for taken in (True, False)]
    composite = schema.StableHLOCompositeOptionsT()
    composite.name, composite.decompositionSubgraphIndex = "own.exp", applying("EXP")
    composite.compositeAttributes = list(flexbuffers.Dumps({}))
    results.append(m.op("STABLEHLO_COMPOSITE", [x], composite, [2, 3]))
    test, body = m.graph(), m.graph()
    count, _ = test.input([], I32), test.input([2, 3])
    test.gives(test.op("LESS", [count, I32(3)], dtype=bool))
    count, value = body.input([], I32), body.input([2, 3])
    body.gives(
        body.op("ADD", [count, I32(1)], options("Add"), dtype=I32),
        body.op("SIN", [value], shape=[2, 3]),
    )
    table = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    for start in (0, 5):
        results += [m.tensor([], I32), m.tensor([2, 3])]
        m.node("WHILE", [I32(start), x], results[-2:], table)
    m.gives(*results)


def detection(m):
    offsets, scores = m.input([1, 60, 4]), m.input([1, 60, 4])
    anchors = np.abs(m.floats(60, 4)) * F32([1, 1, 0.5, 0.5]) + F32(0.2)
    floats = [offsets, scores, anchors]
    codes = [
        m.input([1, 60, 4], "uint8", (0.02, 128)),
        m.input([1, 60, 4], "uint8", (1 / 256, 0)),
        m.constant((anchors * 200).astype(np.uint8), (0.005, 0)),
    ]
    # LiteRT lists a box's classes of equal score in no fixed order, and codes are often equal.
    for inputs, regular, per_box in (
        *itertools.product((floats, codes), (False, True), [1]),
        (floats, False, 2),
    ):
        fields = {
            "max_detections": 8,
            "max_classes_per_detection": per_box,
            "detections_per_class": 3,
            "use_regular_nms": regular,
            "nms_score_threshold": 0.1,
            "nms_iou_threshold": 0.2,
            "num_classes": 3,
            "y_scale": 10.0,
            "x_scale": 8.0,
            "h_scale": 5.0,
            "w_scale": 4.0,
        }
        m.node(
            "TFLite_Detection_PostProcess",
            inputs,
            [m.tensor([]) for _ in range(4)],
            custom=flexbuffers.Dumps(fields),
        )


def mediapipe(m):
    x = m.input([1, 4, 6, 3])
    for padding, kernel, size in ((1, 2, (8, 12)), (2, 3, (9, 13))):
        inputs = [x, m.floats(2, kernel, kernel, 3), m.floats(2)]
        m.node(
            "Convolution2DTransposeBias",
            inputs,
            [m.tensor([1, *size, 2])],
            custom=ints(padding, 2, 2).tobytes(),
        )


def draws(m):
    seeded = options("Random", seed=1, seed2=2)
    m.op("RANDOM_UNIFORM", [ints(40, 50)], seeded, name="uniform")
    m.op("RANDOM_STANDARD_NORMAL", [ints(40, 50)], seeded, name="normal")
    m.op("MULTINOMIAL", [np.log(F32([[0.2, 0.8]])), I32(2000)], seeded, dtype=I32, name="drawn")


def build(family, folder):
    m = Model()
    family(m)
    return m.save(folder / f"{family.__name__}.tflite")


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        (elementwise, "builtin"),
        (windows, "builtin"),
        (movement, "reference"),
        (recurrent, "builtin"),
        (control, "builtin"),
        (detection, "builtin"),
        (mediapipe, "xnnpack"),
    ],
)
def test_operators_match_litert(layerwalk, tmp_path, family, kernels):
    path = build(family, tmp_path)
    assert_agrees(layerwalk, path, "--samples", 2, kernels=kernels)
    exports.check(layerwalk, path)


@pytest.mark.parametrize("lengths", [(1, 16), (4, 8), (2, 4)])
def test_spectra_match_litert(layerwalk, tmp_path, lengths):
    """The frames are padded or cut to the lengths."""
    m = Model()
    spectrum = m.op("RFFT2D", [m.input([2, 3, 6]), ints(*lengths)], dtype=np.complex64)
    m.gives(*(m.op(kind, [spectrum]) for kind in ("COMPLEX_ABS", "REAL", "IMAG")))
    assert_agrees(layerwalk, m.save(tmp_path / "m.tflite"), kernels="builtin")


def test_a_result_without_elements_is_compared(layerwalk, tmp_path):
    m = Model()
    m.op("WHERE", [m.op("GREATER", [m.input([2, 3]), F32(99)], dtype=bool)], dtype=np.int64)
    assert layerwalk.json("compare", m.save(tmp_path / "m.tflite"))["compared"] == 2


def test_draws_have_litert_s_distributions(layerwalk, tmp_path):
    path = build(draws, tmp_path)
    arrays = []
    for backend in ("reference", "litert"):
        layerwalk("trace", path, "-b", backend, "-o", f"{backend}.db")
        layerwalk("dump", f"{backend}.db", "-o", f"{backend}.npz")
        arrays.append(np.load(tmp_path / f"{backend}.npz"))
    for name in ("uniform", "normal", "drawn"):
        ours, theirs = (side[name] for side in arrays)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert [ours.mean(), ours.std()] == pytest.approx([theirs.mean(), theirs.std()], abs=0.1)


def test_litert_s_reference_kernel_cuts_a_response_window_short(layerwalk, tmp_path):
    """Its window lacks the last channel; that of its optimised kernel is whole."""
    m = Model()
    table = options("LocalResponseNormalization", radius=1, bias=0, alpha=1, beta=1)
    m.op("LOCAL_RESPONSE_NORMALIZATION", [m.input([1, 1, 1, 2], name="x")], table)
    path = m.save(tmp_path / "m.tflite")
    assert_agrees(layerwalk, path, "--value", "x=1", kernels="builtin")
    backend = "litert:kernels=reference"
    (culprit,) = layerwalk.json("compare", path, "-b", backend, "--value", "x=1", status=1)[
        "culprits"
    ]
    assert (culprit["side"], culprit["error"]["expected"], culprit["error"]["actual"]) == (
        "b",
        0.5,
        1,
    )


def test_equally_scored_classes_of_a_box_come_in_any_order(layerwalk, tmp_path):
    m = Model()
    anchors = F32([[i, i, 0.5, 0.5] for i in range(6)])
    scores = np.tile(F32([0.5, 0.5, 0.25, 0.5, 0.25, 0.125]), (1, 6, 1))
    fields = {"max_detections": 4, "max_classes_per_detection": 4, "num_classes": 6}
    fields |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    fields |= {f"{axis}_scale": 10.0 for axis in "yxhw"}
    outputs = [m.tensor([], name=name) for name in ("boxes", "classes", "scores", "count")]
    inputs = [m.input([1, 6, 4]), scores, anchors]
    m.node("TFLite_Detection_PostProcess", inputs, outputs, custom=flexbuffers.Dumps(fields))
    path = m.save(tmp_path / "model.tflite")
    layerwalk("compare", path, "-o", "runs.db")
    layerwalk("dump", "runs.db@reference", "-o", "right.npz")
    for name, classes, status in [("tied", [3, 0, 1, 4], 0), ("swapped", None, 1)]:
        arrays = dict(np.load(tmp_path / "right.npz"))
        if classes is None:
            arrays["boxes"] = arrays["boxes"][:, ::-1]
        else:
            arrays["classes"][0, :4] = classes
        np.savez(tmp_path / f"{name}.npz", **arrays)
        layerwalk("import", f"{name}.npz", "--model", path, "-o", f"{name}.db")
        layerwalk("audit", f"{name}.db", status=status)
