"""Two files whose difference the inputs hide, and two that differ only in how they are written."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import graph, node, save, value
from onnxruntime.transformers.float16 import convert_float_to_float16

ON_REFERENCE = ("-b", "reference", "-b", "reference")
RANDOM = np.random.default_rng(0)
KERNEL = RANDOM.normal(0, 0.05, (8, 3, 3, 3)).astype("f4")
BIAS = RANDOM.normal(0, 0.1, 8).astype("f4")
IMAGE = [value("x", [1, 3, 6, 7])]
CONSTANTS = {"zero": np.float32(0), "five": np.float32(5), "six": np.float32(6)}


def write(path, nodes, inputs=IMAGE, **weights):
    """Names start with the file's, unless that starts with "same"."""
    known = {"w": KERNEL, "b": BIAS, **CONSTANTS, **weights}
    prefix = "" if path.name.startswith("same") else path.stem
    made = {name for layer in nodes for name in layer.output}
    for layer in nodes:
        for names in (layer.input, layer.output):
            names[:] = [prefix + name if name in made else name for name in names]
    used = {name: known[name] for layer in nodes for name in layer.input if name in known}
    return save(path, nodes, inputs, [nodes[-1].output[0]], used)


def culprits(layerwalk, files, status):
    """The same in either order."""
    reports = [
        layerwalk.json("compare", *order, *ON_REFERENCE, status=status)
        for order in (files, files[::-1])
    ]
    assert len(reports[0]["culprits"]) == len(reports[1]["culprits"])
    return reports[0]["culprits"]


def after_conv(*tail):
    return [node("Conv", "x w b", "c", name="stem"), *tail]


def outputs(path, scale):
    x = np.random.default_rng(1).normal(0, scale, (1, 3, 6, 7)).astype("f4")
    return onnxruntime.InferenceSession(path).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    ("names", "tail", "detail"),
    [
        ("p q", [("Relu", "c", "y")], "function is clip in a and relu in b"),
        ("p q", [("Clip", "c zero five", "y")], "is 6 in a and 5 in b"),
        ("same1 same2", [("Clip", "c zero five", "y")], "is 6 in a and 5 in b"),
        ("p q", [("Relu", "c", "r"), ("Min", "r five", "y")], "min"),
    ],
)
def test_a_bound_that_no_value_reaches(layerwalk, tmp_path, names, tail, detail):
    first, second = (tmp_path / f"{name}.onnx" for name in names.split())
    write(first, after_conv(node("Clip", "c zero six", "y", name="relu6")))
    write(second, after_conv(*(node(*layer) for layer in tail)))
    assert np.array_equal(outputs(first, 1), outputs(second, 1))
    assert not np.allclose(outputs(first, 100), outputs(second, 100))
    (culprit,) = culprits(layerwalk, (first, second), 1)
    assert "relu6" in culprit["layers"] and detail in culprit["detail"]
    assert culprit["detail"].endswith("These inputs hide it.")


@pytest.mark.parametrize("names", ["p q", "same1 same2"])
def test_an_epsilon_far_below_the_variance(layerwalk, tmp_path, names):
    files = [
        write(
            tmp_path / f"{name}.onnx",
            [node("LayerNormalization", "x gamma", "y", epsilon=epsilon, name="norm")],
            [value("x", [4, 64])],
            gamma=np.ones(64, "f4"),
        )
        for name, epsilon in zip(names.split(), (1e-12, 1e-6), strict=True)
    ]
    (culprit,) = culprits(layerwalk, files, 1)
    assert "Field epsilon is 1e-12 in a and 1e-06 in b" in culprit["detail"]


@pytest.mark.parametrize("names", ["p q", "same1 same2"])
def test_a_row_of_a_table_that_is_not_read(layerwalk, tmp_path, names):
    table = RANDOM.normal(size=(50, 4)).astype("f4")
    other = table.copy()
    other[49, 2] += 1
    np.save(tmp_path / "ids.npy", np.arange(5))
    files = [
        write(
            tmp_path / f"{name}.onnx",
            [node("Gather", "table ids", "y", name="embed")],
            [value("ids", [5], "i8")],
            table=rows,
        )
        for name, rows in zip(names.split(), (table, other), strict=True)
    ]
    report = layerwalk.json("compare", *files, *ON_REFERENCE, "--input", "ids=ids.npy", status=1)
    assert "in 1 of 200 elements" in report["culprits"][0]["detail"]


@pytest.mark.parametrize("change", ["sign", "bias", "dead row"])
def test_a_channel_that_a_fused_relu_leaves_off(layerwalk, tmp_path, change):
    kernel, bias = KERNEL.copy(), BIAS.copy()
    bias[2] = -30
    kernel[2] *= 1e-20 if change == "dead row" else 1
    nodes = after_conv(node("Relu", "c", "y"))
    first = write(tmp_path / "p.onnx", nodes, w=kernel.copy(), b=bias.copy())
    kernel[2] *= -1 if change == "sign" else 1
    kernel[2, 0, 0, 0] += 0.1 * (change == "dead row")
    bias[2] += 10 * (change == "bias")
    fused = node("FusedConv", "x w b", "y", activation="Relu", domain="com.microsoft")
    second = write(tmp_path / "q.onnx", [fused], w=kernel, b=bias)
    (culprit,) = culprits(layerwalk, (first, second), 1)
    assert "stem" in culprit["layers"]
    assert ("bias" if change == "bias" else "Weight") in culprit["detail"]


def test_a_bias_that_stays_off_against_float16(layerwalk, tmp_path):
    kernel, bias = KERNEL.copy(), np.full(8, 0.5, "f4")
    kernel[2] /= 100
    bias[2] = -2
    nodes = after_conv(node("Relu", "c", "r"), node("Sin", "r", "y"))
    source = write(tmp_path / "p.onnx", nodes, w=kernel, b=bias)
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), tmp_path / "h.onnx")
    bias[2] = -2.2
    fused = node("FusedConv", "x w b", "r", activation="Relu", domain="com.microsoft")
    other = write(tmp_path / "q.onnx", [fused, node("Sin", "r", "y")], w=kernel, b=bias)
    (culprit,) = culprits(layerwalk, (other, tmp_path / "h.onnx"), 1)
    assert "The bias differs in 1 of 8 channels" in culprit["detail"]


def pooled(padded):
    window = {"kernel_shape": [3, 3]}
    if not padded:
        return [node("Relu", "c", "r"), node("MaxPool", "r", "y", pads=[1] * 4, **window)]
    return [node("Relu", "c", "r"), node("Pad", "r pads", "s"), node("MaxPool", "s", "y", **window)]


SAME_FUNCTIONS = {
    "relu6 in two steps": (
        [node("Clip", "c zero six", "r"), node("Sin", "r", "y")],
        [node("Relu", "c", "r"), node("Min", "r six", "s"), node("Sin", "s", "y")],
    ),
    "zeros around a pool of what is never negative": (pooled(False), pooled(True)),
    "hard swish written out": (
        [node("HardSwish", "c", "y")],
        [node("HardSigmoid", "c", "s", alpha=1 / 6), node("Mul", "c s", "y")],
    ),
    "a mask as a factor": (
        [
            node("Greater", "c zero", "g"),
            node("Cast", "g", "m", to=1),
            node("Cast", "m", "on", to=9),
            node("Where", "on c zero", "y"),
        ],
        [node("Greater", "c zero", "g"), node("Cast", "g", "m", to=1), node("Mul", "m c", "y")],
    ),
}


@pytest.mark.parametrize("name", SAME_FUNCTIONS)
def test_one_function_written_in_two_ways_agrees(layerwalk, tmp_path, name):
    files = [
        write(tmp_path / f"{file}.onnx", after_conv(*tail), pads=np.array([0, 0, 1, 1] * 2))
        for file, tail in zip("pq", SAME_FUNCTIONS[name], strict=True)
    ]
    np.testing.assert_allclose(outputs(files[0], 100), outputs(files[1], 100), atol=1e-4)
    culprits(layerwalk, files, 0)


def test_a_factor_that_the_next_layer_takes_back_agrees(layerwalk, tmp_path):
    factors = np.float32(2) ** np.arange(-4, 4, dtype="f4")
    mix = RANDOM.normal(size=(4, 8, 1, 1)).astype("f4")
    files = [
        write(
            tmp_path / f"{name}.onnx",
            after_conv(node("Relu", "c", "r"), node("Conv", "r mix", "y")),
            w=KERNEL * times.reshape(8, 1, 1, 1),
            b=BIAS * times,
            mix=mix / times.reshape(8, 1, 1),
        )
        for name, times in (("p", np.ones(8, "f4")), ("q", factors))
    ]
    culprits(layerwalk, files, 0)


def test_a_fused_relu_that_changes_few_elements_is_paired_after_it(layerwalk, tmp_path):
    x = np.abs(RANDOM.normal(size=(1, 1, 128, 128))).astype("f4") + 1
    x[0, 0, 77, 5] = -0.5
    np.save(tmp_path / "x.npy", x)
    ports, one = [value("x", x.shape)], np.ones((1, 1, 1, 1), "f4")
    apart = [node("Conv", "x w", "c"), node("Relu", "c", "r"), node("Sin", "r", "y")]
    fused = [
        node("FusedConv", "x w", "r", activation="Relu", domain="com.microsoft"),
        node("Sin", "r", "y"),
    ]
    files = (
        write(tmp_path / "p.onnx", apart, ports, w=one),
        write(tmp_path / "q.onnx", fused, ports, w=one),
    )
    report = layerwalk.json("compare", *files, *ON_REFERENCE, "--input", "x=x.npy")
    assert [item["tensor"] for item in report["comparisons"]] == ["pr", "py"]


@pytest.mark.parametrize(("operator", "fields"), [("Concat", {"axis": 1}), ("Sub", {})])
def test_inputs_in_another_order_are_named(layerwalk, tmp_path, operator, fields):
    files = [
        write(
            tmp_path / f"{name}.onnx",
            [node("Sin", "x", "s"), node("Cos", "x", "c"), node(operator, order, "y", **fields)],
        )
        for name, order in (("p", "s c"), ("q", "c s"))
    ]
    assert culprits(layerwalk, files, 1)[0]["detail"] == "Input 0 of a is input 1 of b."


@pytest.mark.parametrize("names", ["p q", "same1 same2"])
@pytest.mark.parametrize("written_out", [False, True])
def test_an_epsilon_that_no_small_input_shows(layerwalk, tmp_path, names, written_out):
    files = []
    for name, epsilon in zip(names.split(), (1e-12, 1e-6), strict=True):
        norm = [node("BatchNormalization", "x one b b one", "y", epsilon=epsilon, name="norm")]
        steps = [node("Exp", "x", "e"), node("Add", "e epsilon", "y", name="norm")]
        constants = {"one": np.ones(3, "f4"), "b": BIAS[:3], "epsilon": np.float32(epsilon)}
        files.append(write(tmp_path / f"{name}.onnx", steps if written_out else norm, **constants))
    (culprit,) = culprits(layerwalk, files, 1)
    assert "norm" in culprit["layers"] and "1e-12 in a and 1e-06 in b" in culprit["detail"]


@pytest.mark.parametrize("names", ["p q", "same1 same2"])
def test_a_few_columns_that_make_up_for_a_scaled_input_agree(layerwalk, tmp_path, names):
    matrix, factors = RANDOM.normal(size=(16, 16)).astype("f4"), np.ones(16, "f4")
    factors[3] = 4
    first, second = (tmp_path / f"{name}.onnx" for name in names.split())
    ports = [value("x", [4, 16])]
    write(first, [node("MatMul", "x w", "y")], ports, w=matrix)
    smoothed = [node("Div", "x factors", "s"), node("MatMul", "s w", "y")]
    write(second, smoothed, ports, w=matrix * factors[:, None], factors=factors)
    culprits(layerwalk, (first, second), 0)


@pytest.mark.parametrize("names", ["p q", "same1 same2"])
def test_pads_around_an_input_of_zeros(layerwalk, tmp_path, names):
    np.save(tmp_path / "x.npy", np.zeros((1, 3, 6, 7), "f4"))
    files = [
        write(tmp_path / f"{name}.onnx", [node("Conv", "x w b", "y", pads=pads)])
        for name, pads in zip(names.split(), ([1, 1, 1, 1], [0, 1, 2, 1]), strict=True)
    ]
    report = layerwalk.json("compare", *files, *ON_REFERENCE, "--input", "x=x.npy", status=1)
    assert "Field pads" in report["culprits"][0]["detail"]


def test_a_weight_in_a_branch_that_is_not_taken(layerwalk, tmp_path):
    def branch(name):
        return graph([node("Conv", f"x {name}", f"{name}_y", name=name)], [], [f"{name}_y"])

    def branches(name, kernel):
        choice = node("If", "yes", "y", then_branch=branch("taken"), else_branch=branch("spare"))
        weights = {"yes": np.array(True), "taken": KERNEL, "spare": kernel}
        return save(tmp_path / name, [choice], IMAGE, ["y"], weights)

    first = branches("first.onnx", KERNEL)
    culprits(layerwalk, (first, branches("rounded.onnx", KERNEL * np.float32(1 + 2e-7))), 0)
    (culprit,) = culprits(layerwalk, (first, branches("other.onnx", -KERNEL)), 1)
    assert culprit["layers"] == ["spare"] and 'Weight "spare" differs' in culprit["detail"]


def test_a_row_of_positions_past_the_input(layerwalk, tmp_path):
    table = RANDOM.normal(size=(50, 4)).astype("f4")
    other = table.copy()
    other[49, 2] += 1

    def positions(name, rows):
        nodes = [
            node("Shape", "x", "length", end=1),
            node("Slice", "places start length", "used"),
            node("Gather", "table used", "rows"),
            node("Add", "x rows", "y"),
        ]
        constants = {"places": np.arange(50), "start": np.array([0]), "table": rows}
        return write(tmp_path / name, nodes, [value("x", ["length", 4])], **constants)

    files = positions("p.onnx", table), positions("q.onnx", other)
    report = layerwalk.json("compare", *files, *ON_REFERENCE, "--shape", "x=5x4", status=1)
    assert "in 1 of 200 elements" in report["culprits"][0]["detail"]


def test_symmetric_values_keep_their_layout(layerwalk, tmp_path):
    """Rounding makes the transposed square the nearer, but no layer transposes it."""
    half = RANDOM.normal(size=(8, 8)).astype("f4")
    square = half + half.T
    noise = 1 + np.triu(np.full((8, 8), 1e-6, "f4"), 1)
    np.save(tmp_path / "x.npy", square)
    files = [
        write(tmp_path / f"{name}.onnx", [node("Mul", "x w", "y")], [value("x", [8, 8])], w=factors)
        for name, factors in (("p", noise), ("q", noise.T))
    ]
    report = layerwalk.json("compare", *files, *ON_REFERENCE, "--input", "x=x.npy")
    assert [item["reordered"] for item in report["comparisons"]] == [False]
