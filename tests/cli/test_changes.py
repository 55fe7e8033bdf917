"""`diff MODEL MODEL`: what changed in structure and weights."""

import copy
import json
import re
import sys

import numpy as np
import onnx
import pytest
from devices import every_tensor
from edits import renamed, with_attribute, with_layer, with_weight
from graphs import graph, node, save, value


def changes(layerwalk, a, b, *options):
    """Each as (change, name, fields). A side is a path or a model."""
    paths = []
    for side, given in zip("ab", (a, b), strict=True):
        if isinstance(given, onnx.ModelProto):
            onnx.save(given, layerwalk.folder / f"{side}.onnx")
        paths.append(f"{side}.onnx" if isinstance(given, onnx.ModelProto) else given)
    result = layerwalk("diff", *paths, "--json", *options, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["culprits"]) == (report["verdict"] == "differ")
    return [
        (
            found["change"],
            found["a"] or found["b"],
            [item["field"] for item in found["differences"]],
        )
        for found in report["culprits"]
    ]


@pytest.fixture
def cnn(fixtures):
    return onnx.load(fixtures / "tiny-cnn.onnx")


@pytest.fixture(scope="module")
def transformer(shared):
    """Five blocks of one form, with chains that compute shapes."""
    sys.path.insert(0, str(shared / "tools"))
    from make_models import build

    return build("tf330")


@pytest.mark.parametrize("name", ["ultraface-rfb-320", "silero-vad", "ppocr-cls-v2"])
def test_renaming_a_real_model_changes_nothing(layerwalk, shared, name):
    path = shared / "models/onnx" / f"{name}.onnx"
    model = onnx.load(path)
    assert changes(layerwalk, path, renamed(model)) == []
    index = [i for i, item in enumerate(model.graph.node) if item.op_type != "Constant"][1]
    (found,) = changes(layerwalk, path, renamed(with_layer(model, index)))
    assert found[0] == "added"


def test_one_edit_is_one_change(layerwalk, transformer):
    nodes = transformer.graph.node
    for index in np.random.default_rng(0).permutation(len(nodes))[:12].tolist():
        longer = with_layer(transformer, index)
        assert changes(layerwalk, transformer, longer) == [("added", "new", [])]
        assert changes(layerwalk, longer, renamed(transformer)) == [("removed", "new", [])]
    for index in [i for i, item in enumerate(nodes) if item.op_type == "Transpose"][4:8]:
        edited = renamed(with_attribute(transformer, index, "perm", [0, 3, 1, 2]))
        assert changes(layerwalk, transformer, edited) == [
            ("changed", nodes[index].name, ["order"])
        ]


def test_a_lost_block_is_found_by_weights_and_not_by_position(layerwalk, transformer):
    shorter = copy.deepcopy(transformer)
    block = [item for item in shorter.graph.node if item.name.startswith("/layer.1/")]
    lost, given, result = {item.name for item in block}, block[0].input[0], block[-1].output[0]
    for item in block:
        shorter.graph.node.remove(item)
    for item in shorter.graph.node:
        item.input[:] = [given if name == result else name for name in item.input]
    found = changes(layerwalk, transformer, renamed(shorter))
    assert {(change, name) for change, name, _ in found} == {("removed", name) for name in lost}


def test_a_retrained_model_has_only_new_weights(layerwalk, transformer):
    retrained = transformer
    learnt = [item.name for item in transformer.graph.initializer if "const" not in item.name]
    for name in learnt:
        retrained = with_weight(retrained, name, lambda weight: weight * 1.5)
    found = changes(layerwalk, transformer, renamed(with_layer(retrained, 150)))
    assert sorted(change for change, *_ in found) == ["added"] + ["changed"] * len(learnt)
    lines = layerwalk("diff", "a.onnx", "b.onnx", status=1).stdout.splitlines()
    assert any(line.startswith("+ ") for line in lines)
    assert f"and {len(learnt) - 49} more, {len(learnt) - 49} of them only in the values" in "".join(
        lines
    )


def test_a_shared_constant_is_one_change(layerwalk, transformer):
    edited = with_weight(transformer, "const_f4_0.5", lambda weight: weight + 1)
    assert changes(layerwalk, transformer, edited) == [
        ("changed", "/layer.0/ffn/Mul_1", ["input 1"])
    ]


def test_weights_are_measured(layerwalk, cnn):
    def nudge(weight):
        return weight + 0.25 * (np.arange(weight.size).reshape(weight.shape) < 3)

    edited = with_weight(cnn, "body.weight", nudge)
    assert changes(layerwalk, cnn, edited) == [("changed", "body", ["weights"])]
    (found,) = layerwalk.json("diff", "a.onnx", "b.onnx", status=1)["culprits"][0]["differences"]
    weight = onnx.numpy_helper.to_array(cnn.graph.initializer[2])
    assert (found["count"], found["differing"]) == (576, 3)
    assert found["max_error"] == pytest.approx(0.25)
    assert found["relative_l2"] == pytest.approx(0.25 * 3**0.5 / np.linalg.norm(weight), rel=1e-5)
    assert changes(layerwalk, cnn, edited, "--atol", "0.26") == []
    one_ulp = with_weight(cnn, "body.bias", lambda bias: np.nextafter(bias, np.float32(9)))
    assert changes(layerwalk, cnn, one_ulp) == [("changed", "body", ["bias"])]


def small(path, operands="a b", inputs="a b", outputs="y z", branches=("Relu", "Neg"), **options):
    then, otherwise = (graph([node(op, "d", op, name=op)], [], [op]) for op in branches)
    nodes = [
        node("Sub", operands, "c", name="gap"),
        node(options.get("middle", "Abs"), "c", "d", name="middle"),
        node("If", "flag", "y", name="choose", then_branch=then, else_branch=otherwise),
        node("Mystery", "c big", "z", name="odd", domain="test", mode=options.get("mode", "slow")),
    ]
    given = [value(name, options.get("shape", [2])) for name in inputs.split()]
    weights = {"big": np.int64(options.get("big", 2**60))}
    given.append(value("flag", [], bool))
    return save(path, nodes, given, outputs.split(), weights, domains=["test"])


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"operands": "a a"}, [("changed", "gap", ["input 1"])]),
        ({"middle": "Softmax"}, [("changed", "middle", ["kind"])]),
        ({"mode": "fast"}, [("changed", "odd", ["attributes.mode"])]),
        ({"big": 2**60 + 1}, [("changed", "odd", ["input 1"])]),
        ({"shape": [3]}, [("changed", "a", ["shape"]), ("changed", "b", ["shape"])]),
        ({"inputs": "b a"}, [("changed", "b", ["position"]), ("changed", "a", ["position"])]),
        (
            {"operands": "b a", "inputs": "b a"},
            [("changed", "a", ["name"]), ("changed", "b", ["name"])],
        ),
        ({"outputs": "c y z"}, [("added", "c", [])]),
        ({"branches": ("Relu", "Exp")}, [("changed", "Neg", ["function"])]),
    ],
)
def test_each_sort_of_change(layerwalk, tmp_path, edit, expected):
    a, b = small(tmp_path / "1.onnx"), small(tmp_path / "2.onnx", **edit)
    assert changes(layerwalk, a, b) == expected
    assert changes(layerwalk, a, b, "--normalise")


@pytest.mark.parametrize(
    "edit", [{"operands": "b a"}, {"branches": ("Neg", "Relu")}, {"outputs": "z y"}]
)
def test_a_swap_is_never_agreement(layerwalk, tmp_path, edit):
    assert changes(layerwalk, small(tmp_path / "1.onnx"), small(tmp_path / "2.onnx", **edit))


def test_branches_that_are_alike_keep_their_outputs(layerwalk, tmp_path):
    nodes = [node("Relu", "x", f"y{i}") for i in range(8)]
    path = save(tmp_path / "m.onnx", nodes, [value("x", [2])], [f"y{i}" for i in range(8)])
    model = onnx.load(path)
    assert changes(layerwalk, path, renamed(model)) == []
    assert changes(layerwalk, renamed(with_layer(model, 3)), path)[0][0] == "removed"
    assert len(layerwalk.json("diff", "a.onnx", path, status=1)["culprits"]) == 1


def twin(path, plain, fault=None):
    """One network twice: as PyTorch exports it, and in NHWC with all folded. H, W and C are equal,
    so that no shape gives a wrong axis away."""
    random = np.random.default_rng(0)
    kernel = random.normal(size=(4, 4, 3, 3)).astype("f")
    scale, bias, mean, variance, gain = random.uniform(0.5, 2, (5, 4)).astype("f")

    def unless(name, right, wrong):
        return wrong if fault == name else right

    if plain:
        nodes = [
            node("Transpose", "x", "first", perm=[0, 3, 1, 2]),
            node("Pad", "first pads", "padded"),
            node("Conv", "padded kernel", "conv"),
            node("BatchNormalization", "conv scale bias mean variance", "norm"),
            node("HardSwish", "norm", "act"),
            node("Softmax", "act", "soft", axis=1),
            node("Mul", "gain soft", "scaled"),
            node("Concat", "scaled first", "joined", axis=3),
            node("Transpose", "joined", "y", perm=[0, 2, 3, 1]),
        ]
        weights = {
            "kernel": kernel,
            "scale": scale,
            "bias": bias,
            "mean": mean,
            "variance": variance,
        }
        weights |= {"pads": [0, 0, 2, 1, 0, 0, 0, 1], "gain": gain.reshape(4, 1, 1)}
    else:
        factor = scale / np.sqrt(variance + np.float32(unless("epsilon", 1e-5, 1e-2)))
        nodes = [
            node("Transpose", "x", "first", perm=unless("input", [0, 3, 1, 2], [0, 3, 2, 1])),
            node(
                "Conv", "first kernel bias", "conv", pads=unless("pads", [2, 1, 0, 1], [1, 2, 1, 0])
            ),
            node("Transpose", "conv", "last", perm=unless("back", [0, 2, 3, 1], [0, 3, 2, 1])),
            node("Add", "last three", "raised"),
            node("Clip", "raised zero six", "ramp"),
            node("Mul", "ramp last", "gated"),
            node("Div", "gated six", "act"),
            node("Softmax", "act", "soft", axis=unless("softmax", 3, 1)),
            node("Mul", "soft gain", "scaled"),
            node("Concat", unless("order", "scaled x", "x scaled"), "y", axis=unless("axis", 2, 1)),
        ]
        folded = kernel * factor.reshape(4, 1, 1, 1)
        weights = {
            "kernel": unless("kernel", folded, folded.swapaxes(2, 3)),
            "bias": bias - unless("mean", mean, mean * 1.001) * factor,
            "gain": unless("gain", gain, gain.reshape(4, 1)),
            "three": np.float32(unless("three", 3, 2)),
            "zero": np.float32(0),
            "six": np.float32(6),
        }
    return save(path, nodes, [value("x", [1, 4, 4, 4])], ["y"], weights)


FAULTS = [
    "epsilon",
    "input",
    "pads",
    "back",
    "softmax",
    "order",
    "axis",
    "kernel",
    "mean",
    "gain",
    "three",
]


def test_normalising_agrees_exactly_when_the_runtime_does(layerwalk, tmp_path):
    import onnxruntime

    def run(path):
        x = np.random.default_rng(1).normal(size=(1, 4, 4, 4)).astype("f")
        return onnxruntime.InferenceSession(path).run(None, {"x": x})[0].ravel()

    a = twin(tmp_path / "1.onnx", plain=True)
    for fault in [None, *FAULTS]:
        b = twin(tmp_path / "2.onnx", plain=False, fault=fault)
        assert np.allclose(run(a), run(b), rtol=0, atol=1e-5) == (fault is None), fault
        assert bool(changes(layerwalk, a, b, "--normalise")) == (fault is not None), fault


@pytest.mark.parametrize(
    ("a", "b", "options", "fields"),
    [
        ("onnx/ultraface-rfb-320-nopost.onnx", "mnn/ultraface-rfb-320.mnn", [], []),
        ("onnx/ppocr-det-v3.onnx", "paddle/ppocr-det-v3.pdmodel", [], []),
        (
            "onnx/yunet-120x160.onnx",
            "tflite/yunet-120x160-float.tflite",
            [],
            ["shape"] + ["position"] * 3,
        ),
        (
            "onnx/ultraface-slim-320-simplified.onnx",
            "tflite/ultraface-slim-320-nopost.tflite",
            ["--shape", "input_1=1x240x320x3"],
            ["shape", "position", "position"],
        ),
    ],
)
def test_faithful_conversions_differ_only_at_their_ends(layerwalk, shared, a, b, options, fields):
    found = changes(layerwalk, shared / "models" / a, shared / "models" / b, *options)
    assert [item[2] for item in found] == [[field] for field in fields]


@pytest.mark.parametrize(
    "name", ["blazeface-front-fp16", "mlperf-resnet8-int8", "micro-speech-int8"]
)
def test_an_export_agrees_with_its_source(layerwalk, shared, tmp_path, name):
    source = shared / "models/tflite" / f"{name}.tflite"
    layerwalk("export", source, "-o", "e.onnx")
    assert changes(layerwalk, source, "e.onnx") == []
    assert changes(layerwalk, source, "e.onnx", "--literal")
    exported = onnx.load(tmp_path / "e.onnx")
    quantisers = [item for item in exported.graph.node if item.op_type == "QuantizeLinear"]
    for item in quantisers[1:2]:
        rescaled = with_weight(exported, item.input[1], lambda scale: scale * 1.01)
        assert changes(layerwalk, source, rescaled)


def test_the_picture_tags_each_change(layerwalk, fixtures, tmp_path):
    onnx.save(with_layer(onnx.load(fixtures / "padded-pool.onnx"), 6), tmp_path / "b.onnx")
    layerwalk("diff", fixtures / "tiny-cnn.onnx", "b.onnx", "-o", "d.svg", status=1)
    layers = re.split(r'(?=data-name=")', (tmp_path / "d.svg").read_text())[1:]
    text = {re.match(r'data-name="([^"]*)"', part)[1]: part for part in layers}
    assert ">added<" in text["new"]
    assert ">removed<" in text["sum"]
    assert "size: [2, 2] -&gt; [3, 3]" in text["pool"]
    assert ">added<" not in text["stem"]


def test_models_and_traces_are_told_apart_by_content(layerwalk, fixtures, tmp_path):
    model = tmp_path / "model.db"
    model.write_bytes((fixtures / "tiny-cnn.onnx").read_bytes())
    layerwalk("trace", model, "-o", "trace.onnx")
    assert layerwalk("diff", model, model).stdout.startswith("agree in structure and weights")
    assert "reference" in layerwalk("diff", "trace.onnx", "trace.onnx").stdout
    for operands, message in [
        ((model, "trace.onnx"), f"trace.onnx is a trace and {model} is a model"),
        ((model, "absent.onnx"), "cannot read absent.onnx: No such file"),
        ((model, model, "--witness", "trace.onnx"), "--witness is for traces"),
        (("trace.onnx", "trace.onnx", "--literal"), "--literal is for models"),
    ]:
        assert message in layerwalk("diff", *operands, status=2).stderr


def requantised(first, second):
    return [
        node("QuantizeLinear", f"r {first}", "q"),
        node("DequantizeLinear", f"q {first}", "d"),
        node("QuantizeLinear", f"d {second}", "p"),
        node("DequantizeLinear", f"p {second}", "y"),
    ]


def through_nhwc(operator, **attributes):
    return [
        node("Transpose", "r", "t", perm=[0, 2, 3, 1]),
        node(operator, "t", "u", **attributes),
        node("Transpose", "u", "y", perm=[0, 3, 1, 2]),
    ]


MATRIX = np.random.default_rng(0).normal(size=(4, 4)).astype("f")
SPELT_WEIGHTS = {
    "w": MATRIX,
    "wt": MATRIX.T,
    "zeros": np.zeros((1, 4, 1, 4), "f"),
    "ones": np.ones((1, 4, 1, 4), "f"),
    "below": [0, 0, 0, 0, 0, 0, 1, 0],
    "rows": [16, 4],
    "flat": [64],
    "fine": np.float32(0.1),
    "coarse": np.float32(0.3),
}
ROWS = node("Reshape", "r rows", "m")
PADDED = [node("Pad", "r below", "y")]
# From r to y: some layers, others that mean the same, and others that nearly do.
SPELLINGS = {
    "zeros joined on": (
        PADDED,
        *([node("Concat", n, "y", axis=2)] for n in ("r zeros", "zeros r")),
    ),
    "ones joined on": (PADDED, PADDED, [node("Concat", "r ones", "y", axis=2)]),
    "product": (
        [ROWS, node("Gemm", "m wt", "y", transB=1)],
        [ROWS, node("MatMul", "m w", "y")],
        [ROWS, node("MatMul", "m wt", "y")],
    ),
    "mean": (
        [node("GlobalAveragePool", "r", "y")],
        [node("ReduceMean", "r", "y", axes=[2, 3])],
        [node("ReduceMax", "r", "y", axes=[2, 3])],
    ),
    "reduced axis": (
        [node("ReduceMin", "r", "y", axes=[1])],
        through_nhwc("ReduceMin", axes=[3]),
        through_nhwc("ReduceMin", axes=[1]),
    ),
    "normalised axis": (
        [node("LpNormalization", "r", "y", axis=1)],
        through_nhwc("LpNormalization", axis=3),
        through_nhwc("LpNormalization", axis=1),
    ),
    "idle layers": (
        [node("Relu", "r", "y")],
        [node("Cast", "r", "c", to=1), node("Dropout", "c", "d"), node("Relu", "d", "y")],
        [node("Cast", "r", "c", to=6), node("Cast", "c", "d", to=1), node("Relu", "d", "y")],
    ),
    "slope": tuple(
        [node("Relu", "r", "y") if alpha is None else node("LeakyRelu", "r", "y", alpha=alpha)]
        for alpha in (None, 0.0, 0.01)
    ),
    "reshapes": (
        [node("Reshape", "r flat", "y")],
        [ROWS, node("Reshape", "m flat", "y")],
        [ROWS, node("Transpose", "m", "t"), node("Reshape", "t flat", "y")],
    ),
    "codes": (
        [node("QuantizeLinear", "r fine", "q"), node("DequantizeLinear", "q fine", "y")],
        requantised("fine", "fine"),
        requantised("coarse", "fine"),
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings_agree_exactly_when_the_runtime_does(layerwalk, tmp_path, name):
    x = np.random.default_rng(1).normal(size=(1, 4, 4, 4)).astype("f")
    paths, results = [], []
    for number, nodes in enumerate(SPELLINGS[name]):
        layers = [node("Sin", "x", "r"), *nodes]
        path = tmp_path / f"{number}.onnx"
        paths.append(save(path, layers, [value("x", x.shape)], ["y"], SPELT_WEIGHTS))
        results.append(every_tensor(path, {"x": x})["y"].ravel())
    for other, same in [(1, True), (2, False)]:
        assert np.allclose(results[0], results[other], rtol=0, atol=1e-5) == same
        assert (changes(layerwalk, paths[0], paths[other], "--normalise") == []) == same


def test_another_count_or_type_of_results_is_a_change(layerwalk, tmp_path):
    def pool(name, results, dtype="f4"):
        nodes = [node("MaxPool", "x", results, name="pool", kernel_shape=[2])]
        return save(tmp_path / name, nodes, [value("x", [1, 1, 4], dtype)], ["y"])

    plain = pool("plain.onnx", "y")
    assert changes(layerwalk, plain, pool("indexed.onnx", "y i")) == [
        ("changed", "pool", ["output count"])
    ]
    assert changes(layerwalk, plain, pool("half.onnx", "y", "f2")) == [("changed", "x", ["dtype"])]
