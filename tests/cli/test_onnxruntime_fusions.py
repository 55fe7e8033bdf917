"""Each way in which ONNX Runtime's optimiser rewrites a graph, in a small model."""

import random

import graphs
import numpy as np
import pytest
from traced import Traced

NHWC = [0, 2, 3, 1]
NCHW = [0, 3, 1, 2]


class Net:
    """Builds a model layer by layer. Channels, height and width are equal wherever they can be,
    so that a wrong layout does not show in a shape."""

    def __init__(self, named):
        self.named = named
        self.nodes = []
        self.weights = {}
        self.random = np.random.default_rng(1)

    def constant(self, data):
        name = f"w{len(self.weights)}"
        self.weights[name] = data
        return name

    def weight(self, *shape, low=-0.5, high=0.5):
        return self.constant(self.random.uniform(low, high, shape).astype(np.float32))

    def __call__(self, operator, inputs, output, **attributes):
        name = f"layer_{output}" if self.named else None
        self.nodes.append(graphs.node(operator, inputs, output, name=name, **attributes))

    def conv(self, source, output, channels=16, into=16, bias=True, group=1):
        weights = self.weight(into, channels // group, 3, 3, low=-0.15, high=0.15)
        inputs = [source, weights, *([self.weight(into)] if bias else [])]
        self("Conv", inputs, output, pads=[1] * 4, group=group)

    def norm(self, source, output, channels=16):
        self(
            "BatchNormalization",
            [source, *(self.weight(channels, low=0.5, high=2) for _ in range(4))],
            output,
        )

    def round(self, source, output, scale, dtype=np.uint8):
        zero = dtype(120 if dtype == np.uint8 else -8)
        parameters = [self.constant(np.float32(scale)), self.constant(zero)]
        self("QuantizeLinear", [source, *parameters], f"{output}q")
        self("DequantizeLinear", [f"{output}q", *parameters], output)

    def rounded_conv(self, source, output):
        stored = self.constant(self.random.integers(-20, 20, (16, 16, 3, 3), np.int8))
        parameters = [self.constant(np.float32(1 / 128)), self.constant(np.int8(0))]
        self("DequantizeLinear", [stored, *parameters], f"{output}w")
        self("Conv", [source, f"{output}w"], output, pads=[1] * 4)


def residual(net):
    net.conv("x", "a")
    net.conv("a", "b", bias=False)
    net("Add", "b a", "sum")
    net.conv("sum", "c")
    net.norm("c", "normed")
    net("Add", "sum normed", "second")
    net("Relu", "second", "active")
    net.conv("active", "y")
    return "a sum active y"


def activations(net):
    net.conv("x", "a")
    net("Sigmoid", "a", "once")
    net("Sigmoid", "once", "twice")
    net.conv("twice", "b")
    net("Relu", "b", "c")
    net("Clip", ["c", net.constant(np.float32(-1)), net.constant(np.float32(2))], "clipped")
    net.conv("clipped", "d")
    net("LeakyRelu", "d", "leaky", alpha=0.3)
    net("Add", "leaky clipped", "sum")
    net("Tanh", "sum", "bent")
    net.conv("bent", "y")
    return "once twice clipped leaky sum bent y"


def padded_channels(net):
    net.conv("x", "a", into=20)
    net.conv("a", "b", channels=20, into=20, group=20)
    net("Mul", "a b", "product")
    net.norm("product", "normed", 20)
    net("Relu", "normed", "active")
    net.conv("active", "y", channels=20, into=3)
    return "a b product active y"


def blocked_layers(net):
    net.conv("x", "a")
    net("MaxPool", "a", "small", kernel_shape=[2, 2], strides=[2, 2])
    scales = net.constant(np.array([1, 1, 2, 2], np.float32))
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    net("Resize", ["small", "-", scales], "large", **modes)
    net("AveragePool", "a", "smooth", kernel_shape=[3, 3], pads=[1] * 4)
    net("Concat", "large smooth", "ab", axis=1)
    net("Concat", "smooth large", "ba", axis=1)
    net("Mul", ["ab", net.weight(32, 1, 1)], "scaled")
    net("GlobalAveragePool", "ba", "mean")
    net("Add", "scaled mean", "shifted")
    net.conv("shifted", "y", channels=32)
    return "a small large smooth ab ba scaled mean shifted y"


def folded_layers(net):
    net.conv("x", "a")
    net("Mul", ["a", net.weight(16, 1, 1)], "scaled")
    net("Add", ["scaled", net.weight(16, 1, 1)], "shifted")
    net.conv("shifted", "b_bn")
    net.norm("b_bn", "c_bn")
    net.conv("c_bn", "y")
    return "shifted c_bn y"


def transposes_around_each_convolution(net):
    for source, output in (("x", "first"), ("first", "second"), ("second", "y")):
        net("Transpose", source, f"{output}_in", perm=NCHW)
        net.conv(f"{output}_in", f"{output}_conv")
        net("Transpose", f"{output}_conv", f"{output}_out", perm=NHWC)
        net("Sigmoid", f"{output}_out", output)
    return "first second y"


def transposes_around_sibling_convolutions(net):
    net("Transpose", "x", "in", perm=NCHW)
    for side in ("left", "right"):
        net.conv("in", f"{side}_conv")
        net("Transpose", f"{side}_conv", f"{side}_out", perm=NHWC)
        net("Relu", f"{side}_out", side)
    net("Concat", "left right", "both", axis=3)
    net("Transpose", "both", "back", perm=NCHW)
    net.conv("back", "y", channels=32)
    return "left right y"


def transposes_pushed_through(net):
    net("Transpose", "x", "t", perm=NHWC)
    net("Sigmoid", "t", "a")
    net("LeakyRelu", "t", "b", alpha=0.1)
    net("Sub", "a b", "difference")
    net("Transpose", "difference", "back", perm=NCHW)
    net("Neg", "back", "y")
    return "y"


def transposes_pushed_down_a_chain(net):
    net("Transpose", "x", "t", perm=NHWC)
    net("Sigmoid", "t", "a")
    net("Neg", "a", "b")
    net("Transpose", "b", "back", perm=NCHW)
    net("Exp", "back", "y")
    return "a b y"


def identical_nodes(net):
    net.conv("x", "a")
    inputs = list(net.nodes[-1].input)
    net("Conv", inputs, "twin", pads=[1] * 4, group=1)
    net("Identity", "twin", "copy")
    net("Tanh", "a", "left")
    net("Sigmoid", "copy", "right")
    net("Mul", "left right", "product")
    net.conv("product", "y")
    return "a twin left right product y"


def removed_arithmetic(net):
    net.conv("x", "a")
    net("MaxPool", "a", "pooled", kernel_shape=[1, 1])
    net("Mul", ["pooled", net.constant(np.float32(1))], "same")
    net("Mul", "same a", "product")
    net.conv("product", "y")
    return "a pooled y"


def norm_moved_before_a_reshape(net):
    net("Reshape", ["x", net.constant(np.array([256, 16]))], "rows")
    net("MatMul", ["rows", net.weight(16, 16)], "product")
    net("Reshape", ["product", net.constant(np.array([256, 16, 1]))], "reshaped")
    net.norm("reshaped", "normed")
    net("Tanh", "normed", "y")
    return "y"


def rounding_moved_before_a_transpose(net):
    net("Tanh", "x", "a")
    net("Transpose", "a", "moved", perm=NHWC)
    net("Reshape", ["moved", net.constant(np.array([256, 16]))], "rows")
    net.round("rows", "y", 0.25)
    return "a y"


def rounding_moved_before_a_blocked_pool(net):
    net.conv("x", "a")
    net("Relu", "a", "active")
    net("MaxPool", "active", "pooled", kernel_shape=[3, 3], pads=[1] * 4)
    net.round("pooled", "rounded", 0.25, np.int8)
    net.conv("rounded", "b")
    net("Add", "b rounded", "y")
    return "active y"


def quantised(net, dtype=np.uint8):
    net.round("x", "in", 1 / 32, dtype)
    net.rounded_conv("in", "a")
    net.round("a", "b", 1 / 8, dtype)
    net.rounded_conv("b", "c")
    net.round("c", "d", 1 / 4, dtype)
    net("Add", "b d", "sum")
    net.round("sum", "e", 0.31, dtype)
    net.rounded_conv("e", "f")
    net.round("f", "y", 1 / 2, dtype)
    return "bq dq eq yq y"


def quantised_signed(net):
    return quantised(net, np.int8)


PATTERNS = [
    residual,
    activations,
    padded_channels,
    blocked_layers,
    folded_layers,
    transposes_around_each_convolution,
    transposes_around_sibling_convolutions,
    transposes_pushed_through,
    transposes_pushed_down_a_chain,
    identical_nodes,
    removed_arithmetic,
    norm_moved_before_a_reshape,
    rounding_moved_before_a_transpose,
    rounding_moved_before_a_blocked_pool,
    quantised,
    quantised_signed,
]


def build(path, pattern, named=True, **options):
    net = Net(named)
    wanted = set(pattern(net).split())
    graphs.save(
        path, net.nodes, [graphs.value("x", [1, 16, 16, 16])], ["y"], net.weights, **options
    )
    return wanted


@pytest.mark.parametrize("named", [True, False], ids=["named", "unnamed"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_fused_results_are_identified(layerwalk, tmp_path, pattern, named):
    wanted = build(tmp_path / "m.onnx", pattern, named)
    traced = Traced(layerwalk, tmp_path / "m.onnx")
    assert traced.wrong_values() == []
    assert wanted - traced.values.keys() == set()
    assert traced.run["fidelity"] == "exact"
    assert "optimised" in traced.run["method"]


@pytest.mark.parametrize("level", ["none", "basic", "extended"])
def test_lower_levels_fuse_less(layerwalk, tmp_path, level):
    build(tmp_path / "m.onnx", residual)
    traced = Traced(layerwalk, tmp_path / "m.onnx", backend=f"onnxruntime:opt={level},threads=1")
    assert traced.wrong_values() == []
    assert ("c" in traced.values) == (level == "none")
    assert "b" in traced.values
    assert traced.run["options"].startswith(f"opt={level},disable=,threads=1,provider=cpu,lib=/")


def test_a_value_says_how_it_was_held(layerwalk, tmp_path):
    build(tmp_path / "m.onnx", residual)
    held = Traced(layerwalk, tmp_path / "m.onnx").values["sum"]
    assert held["executed_layout"] in ("nchw8c", "nchw16c")
    assert held["executed_name"].startswith("reorder")


def test_external_weights(layerwalk, tmp_path):
    (tmp_path / "models").mkdir()
    path = tmp_path / "models" / "m.onnx"
    wanted = build(path, residual, save_as_external_data=True, location="m.data", size_threshold=0)
    traced = Traced(layerwalk, path)
    assert traced.wrong_values() == []
    assert wanted <= traced.values.keys()


def test_half_precision_between_inserted_casts(layerwalk, tmp_path):
    nodes = [graphs.node("Exp", "x", "a"), graphs.node("Mul", "a a", "b")]
    nodes.append(graphs.node("Sqrt", "b", "y"))
    path = graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", [64], np.float16)], ["y"])
    traced = Traced(layerwalk, path)
    assert traced.wrong_values(1e-2) == []
    assert [traced.values[name]["dtype"] for name in "aby"] == ["float32", "float32", "float16"]


def test_values_that_are_not_numbers_are_left_out(layerwalk, tmp_path):
    nodes = [
        graphs.node("Cast", "x", "words", to=8),
        graphs.node("SequenceConstruct", "x x", "list"),
        graphs.node("ConcatFromSequence", "list", "y", axis=0),
    ]
    path = graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", [2])], ["y", "words", "list"])
    traced = Traced(layerwalk, path)
    assert list(traced.values) == ["y"]
    assert traced.wrong_values() == []
    assert sum("is not a tensor of numbers" in note for note in traced.notes) == 2


def test_changed_outputs_are_reported(layerwalk, tmp_path):
    """Dropout in training draws from a generator that all sessions of a process share."""
    nodes = [graphs.node("Dropout", "x ratio training", "y")]
    weights = {"ratio": np.float32(0.5), "training": np.True_}
    path = graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", [256])], ["y"], weights)
    traced = Traced(layerwalk, path)
    assert traced.run["fidelity"] == "changed"
    assert traced.values["y"]["hash"] != traced.with_role("output")["y"]["hash"]
    assert any("tracing changed the outputs" in note for note in traced.notes)


@pytest.mark.parametrize("external", [False, True])
def test_a_model_with_branches_keeps_its_fusions(layerwalk, tmp_path, external):
    net = Net(named=True)
    residual(net)
    branches = {
        f"{role}_branch": graphs.graph(
            [graphs.node("Mul", f"y {role}_factor", role)],
            [],
            [graphs.value(role, None)],
            {f"{role}_factor": np.full((16, 16, 16), factor, np.float32)},
        )
        for role, factor in (("then", 2), ("else", 3))
    }
    net("If", "condition", "z", **branches)
    inputs = [graphs.value("x", [1, 16, 16, 16]), graphs.value("condition", [], np.bool_)]
    (tmp_path / "models").mkdir()
    path = tmp_path / "models" / "m.onnx"
    graphs.save(path, net.nodes, inputs, ["z"], net.weights, save_as_external_data=external)
    traced = Traced(layerwalk, path)
    assert "optimised" in traced.run["method"], traced.notes
    assert traced.wrong_values() == []
    assert {"active", "z"} <= traced.values.keys()


def add_random_layer(net, pick, source, other, output):
    def transposed(operator):
        net("Transpose", [source], f"{output}_t", perm=NHWC)
        net(operator, f"{output}_t", f"{output}_u")
        net("Transpose", f"{output}_u", output, perm=NCHW)

    def padded():
        net("Pad", [source, net.constant(np.array([0, 0, 1, 1] * 2))], f"{output}_p")
        net("Conv", [f"{output}_p", net.weight(16, 16, 3, 3)], output)

    def joined():
        net("Concat", [source, other], f"{output}_c", axis=1)
        net.conv(f"{output}_c", output, channels=32)

    def narrowed():
        net.conv(source, f"{output}_n", into=12)
        net.conv(f"{output}_n", output, channels=12)

    layers = [
        *[lambda: net.conv(source, output, bias=pick([True, False]), group=pick([1, 1, 16]))] * 4,
        *[lambda: net(pick(["Relu", "Sigmoid", "Tanh", "HardSigmoid"]), [source], output)] * 2,
        *[lambda: net(pick(["Add", "Add", "Sum", "Mul"]), [source, other], output)] * 2,
        lambda: net("LeakyRelu", [source], output, alpha=pick([0.1, 0.4])),
        lambda: net.norm(source, output),
        lambda: net(pick(["Add", "Mul"]), [source, net.weight(16, 1, 1)], output),
        lambda: net("Mul", [source, net.constant(np.float32(pick([1, 2])))], output),
        lambda: net(pick(["Identity", "Dropout", "HardSwish"]), [source], output),
        lambda: net("MaxPool", [source], output, kernel_shape=[3, 3], pads=[1] * 4),
        lambda: net("Transpose", [source], output, perm=pick([NHWC, NCHW])),
        lambda: transposed(pick(["Relu", "Sigmoid", "Neg"])),
        padded,
        joined,
        narrowed,
    ]
    pick(layers)()


def random_pattern(seed):
    pick = random.Random(seed).choice

    def pattern(net):
        names = ["x"]
        for i in range(40):
            source = pick([names[-1]] * 6 + names[-3:])
            add_random_layer(net, pick, source, pick(names[-5:]), f"t{i}")
            names.append(f"t{i}")
            if i % 8 == 7:
                # Keeps the values in a range where rounding does not grow.
                net("Tanh", names[-1:], f"calm{i}")
                names = [f"calm{i}"]
        net("Neg", names[-1:], "y")
        return "y"

    return pattern


@pytest.mark.parametrize("seed", range(16))
def test_no_value_of_a_random_network_is_mistaken(layerwalk, tmp_path, seed):
    build(tmp_path / "m.onnx", random_pattern(seed), named=seed % 2 == 0)
    traced = Traced(layerwalk, tmp_path / "m.onnx")
    assert traced.wrong_values(2e-2) == []
    assert traced.run["fidelity"] == "exact"
    assert "optimised" in traced.run["method"]
