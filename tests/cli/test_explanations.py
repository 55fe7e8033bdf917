"""The mistake behind a culprit. ONNX Runtime or numpy makes it, and an audit must name it."""

import logging
import xml.etree.ElementTree as ET

import explanations
import graphs
import numpy as np
import pytest
from conftest import BUILD
from devices import Bench, every_tensor
from graphs import node, value
from mistakes import MISTAKES, noise

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def write_zoo(path):
    """A layer for each mistake to be made in."""
    nodes = [
        node("Conv", "x w1 b1", "c1", pads=[1, 0, 1, 2], strides=[2, 2]),
        node("BatchNormalization", "c1 scale bias mean variance", "norm", epsilon=0.01),
        node("Relu", "norm", "relu"),
        node("Conv", "relu w2 b1", "c2"),
        node("Sigmoid", "c2", "gate"),
        node("Mul", "c2 gate", "swish"),
        node("Mul", "swish half", "halved"),
        node("Sub", "halved relu", "rest"),
        node("Resize", "rest - tripled", "large"),
        node("Reshape", "large rows", "matrix"),
        node("MatMul", "matrix square", "product"),
        node("Softmax", "product", "y"),
    ]
    weights = {name: normal(8) for name in ("b1", "scale", "bias", "mean")}
    weights |= {"w1": normal(8, 4, 3, 3), "w2": normal(8, 8, 1, 1), "square": normal(72, 72) / 99}
    weights |= {"variance": np.full(8, 0.1, "f4"), "half": np.float32(0.5)}
    weights |= {"tripled": np.float32([1, 1, 3, 3]), "rows": np.array([-1, 72])}
    return graphs.save(path, nodes, [value("x", [1, 4, 12, 12])], [value("y", [36, 72])], weights)


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    folder, command = tmp_path_factory.mktemp("subjects"), BUILD / "cli" / "layerwalk"
    zoo = explanations.Subject(command, write_zoo(folder / "zoo.onnx"), {"x": normal(1, 4, 12, 12)})
    nodes = [node("MatMulInteger", "x w zero", "y")]
    weights = {"w": RANDOM.integers(-127, 128, (32, 8), np.int8), "zero": np.uint8(3)}
    path = graphs.save(folder / "bytes.onnx", nodes, [value("x", [4, 32], "u1")], ["y"], weights)
    codes = explanations.Subject(command, path, {"x": RANDOM.integers(0, 256, (4, 32), np.uint8)})
    logging.disable(logging.WARNING)
    _, rounded = explanations.quantise(zoo, folder)
    logging.disable(logging.NOTSET)
    numbers = explanations.write_numbers(command, folder, np.random.default_rng(0))
    return [zoo, codes, rounded, numbers]


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_is_named(subjects, tmp_path, name):
    operators, make = MISTAKES[name]
    chosen = subjects if operators else subjects[:1]
    subject, tensor, planted, arrays = explanations.plant(
        chosen, operators, make, np.random.default_rng(1)
    )
    culprits = subject.audit(arrays, tmp_path)
    assert explanations.grade(culprits, tensor, planted) in ("first", "also"), culprits


@pytest.mark.parametrize("seed", range(10))
def test_random_errors_get_no_explanation(subjects, tmp_path, seed):
    subject, tensor, planted, arrays = explanations.plant(
        subjects[:3], (), noise, np.random.default_rng(seed)
    )
    assert explanations.grade(subject.audit(arrays, tmp_path), tensor, planted) == "unexplained"


@pytest.fixture
def device(layerwalk, tmp_path):
    """Records m.onnx as a.db, and as b.db what ONNX Runtime gives for the wrong nodes."""

    def record(right, wrong, inputs, weights, outputs=("y",), options=(), **more):
        ports = [value(name, array.shape, array.dtype) for name, array in inputs.items()]
        for name, nodes in (("m", right), ("wrong", wrong)):
            graphs.save(tmp_path / f"{name}.onnx", nodes, ports, list(outputs), weights, **more)
        own = {name for item in right for name in item.output} | set(inputs)
        arrays = every_tensor(tmp_path / "wrong.onnx", inputs)
        bench = Bench(layerwalk)
        bench.record(
            {name: array for name, array in arrays.items() if name in own}, options=options
        )
        return bench

    return record


def resize(mode, source="x", result="y"):
    fields = {"mode": "linear", "coordinate_transformation_mode": mode}
    return node("Resize", f"{source} - scales", result, name=f"resize_{result}", **fields)


def test_every_report_carries_the_explanation(device, layerwalk, tmp_path):
    scales = {"scales": np.float32([1, 1, 2, 2])}
    bench = device(
        [resize("half_pixel")], [resize("align_corners")], {"x": normal(1, 2, 5, 5)}, scales
    )
    sentence = "It acts as if coordinates were align_corners, and not half_pixel."
    (culprit,) = bench.diff("--junit", "r.xml", "--html", "r.html")["culprits"]
    assert culprit["explanation"] == {
        "kind": "field",
        "text": sentence,
        "layer": None,
        "field": "coordinates",
        "stated": "half_pixel",
        "acts_as": "align_corners",
        "with": None,
    }
    assert (culprit["other_explanations"], culprit["cures"]) == ([], [])
    assert f"  mistake {sentence}\n" in layerwalk("audit", "b.db", status=1).stdout
    assert sentence in ET.parse(tmp_path / "r.xml").find(".//failure").text
    assert sentence in (tmp_path / "r.html").read_text()
    layerwalk("reduce", "a.db", "b.db", "-o", "report")
    assert sentence in (tmp_path / "report" / "README.txt").read_text()
    assert bench.diff("--no-explain")["culprits"][0]["explanation"] is None


def test_a_large_tensor_is_explained_by_a_fault_at_its_far_end(device):
    """An excerpt at the start, or of the middle, would show nothing."""
    weights = {"w": normal(4, 4, 3, 3)}
    right = [node("Pad", "x pads", "p"), node("Conv", "p w", "y")]
    wrong = [node("Pad", "x pads", "q", mode="edge"), node("Conv", "q w", "y")]
    weights["pads"] = np.array([0, 0, 0, 0, 0, 0, 1, 0])
    (culprit,) = device(right, wrong, {"x": normal(1, 4, 300, 300)}, weights).diff()["culprits"]
    found = [culprit["explanation"], *culprit["other_explanations"]]
    assert {(item["layer"], item["acts_as"]) for item in found} == {
        ("p", "edge"),
        ("p", "symmetric"),
    }
    assert found[0]["text"].endswith("Another mistake gives the same values.")


def test_a_mistake_inside_a_branch_that_was_not_traced(device):
    def branch(slope):
        body = graphs.graph(
            [node("LeakyRelu", "x", "inner", alpha=slope)], [], [value("inner", [40])]
        )
        return [node("If", "yes", "y", then_branch=body, else_branch=body)]

    (culprit,) = device(
        branch(0.1), branch(0.25), {"x": normal(40), "yes": np.array(True)}, {}
    ).diff()["culprits"]
    assert (culprit["explanation"]["field"], culprit["explanation"]["acts_as"]) == ("alpha", "0.25")


def test_a_spelt_out_gelu_that_is_computed_by_tanh(layerwalk, tmp_path):
    graphs.save_gelu(tmp_path / "m.onnx", [4, 64])
    x = normal(4, 64) * 2
    y = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    bench = Bench(layerwalk)
    bench.record({"x": x, "y": y.astype(np.float32)})
    assert 'computes gelu_tanh of "x"' in bench.diff()["culprits"][0]["explanation"]["text"]


def test_one_cause_in_many_layers_is_one_finding(device, layerwalk):
    def blocks(interleaved):
        names = ["x", *(f"t{index}" for index in range(19)), "y"]
        return [
            node("RotaryEmbedding", [source, "cos", "sin"], [result], interleaved=interleaved)
            for source, result in zip(names, names[1:], strict=False)
        ]

    angles = normal(1, 6, 4)
    weights = {"cos": np.cos(angles), "sin": np.sin(angles)}
    bench = device(blocks(0), blocks(1), {"x": normal(1, 2, 6, 8)}, weights, opset=23)
    (culprit,) = bench.diff()["culprits"]
    assert (culprit["explanation"]["field"], culprit["places"]) == ("interleaved", 20)
    assert culprit["layers"] == culprit["tensors"] == [*(f"t{index}" for index in range(19)), "y"]
    text = layerwalk("diff", "a.db", "b.db", status=1).stdout
    assert text.startswith("differ: 1 culprit, in 20 places\n")
    assert 'at "t0" (RotaryEmbedding), and in 19 more places' in text
    assert "Compared      20 tensors: 20 wrong\n" in text
    assert len(bench.diff("--no-explain")["culprits"]) == 20


def test_a_fitted_number_is_the_same_in_every_layer(device):
    def norms(epsilon):
        names = ["x", *(f"t{index}" for index in range(11)), "y"]
        return [
            node("LayerNormalization", [source, f"gain{index}"], [result], epsilon=epsilon)
            for index, (source, result) in enumerate(zip(names, names[1:], strict=False))
        ]

    weights = {f"gain{index}": normal(64) for index in range(12)}
    bench = device(norms(1e-5), norms(0.001234567), {"x": normal(4, 64)}, weights, opset=17)
    (culprit,) = bench.diff()["culprits"]
    assert float(culprit["explanation"]["acts_as"]) == pytest.approx(0.001234567, rel=1e-3)
    assert culprit["places"] == 12


def test_a_field_that_is_left_to_its_default_is_fitted(device):
    def attention(**fields):
        return [node("Attention", "q k v", "y", **fields)]

    inputs = {name: normal(1, 2, 6, 8) for name in "qkv"}
    (culprit,) = device(attention(), attention(scale=0.125), inputs, {}, opset=23).diff()[
        "culprits"
    ]
    assert (culprit["explanation"]["field"], culprit["explanation"]["acts_as"]) == (
        "scale",
        "0.125",
    )


@pytest.mark.parametrize("seed", range(20))
def test_noise_before_a_peaked_softmax_gets_no_explanation(layerwalk, tmp_path, seed):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(1, 10)) * 8).astype("f4")
    graphs.save(tmp_path / "m.onnx", [node("Softmax", "x", "y")], [value("x", x.shape)], ["y"])
    powers = np.exp(x - x.max() + random.normal(size=x.shape) * 0.2)
    bench = Bench(layerwalk)
    bench.record({"x": x, "y": (powers / powers.sum()).astype("f4")})
    assert all(found["explanation"] is None for found in bench.diff(status=None)["culprits"])


def test_a_query_with_only_padding_before_it_is_no_fault(device):
    fields = {"num_heads": 2, "unidirectional": 1, "mask_filter_value": float(np.finfo("f4").min)}
    nodes = [node("Attention", "x w b mask", "y", domain="com.microsoft", **fields)]
    inputs = {"x": normal(1, 5, 8), "mask": np.int32([[0, 0, 1, 1, 1]])}
    bench = device(nodes, nodes, inputs, {"w": normal(8, 24), "b": normal(24)})
    assert bench.diff(status=0)["culprits"] == []


def test_a_huge_error_that_changes_nothing_has_no_effect(device):
    def layers(filler, slope):
        return [
            node("Mul", ["mask", filler], "masking"),
            node("LeakyRelu", "x", "scores", alpha=slope),
            node("Add", "scores masking", "sum"),
            node("Softmax", "sum", "y"),
        ]

    inputs = {"x": normal(4, 8), "mask": np.tile(np.float32([0, 1]), (4, 4))}
    weights = {"lowest": np.finfo("f4").min, "low": np.float32(-65504)}
    bench = device(layers("lowest", 0.1), layers("low", 0.11), inputs, weights)
    scores, masking = bench.diff()["culprits"]
    assert (scores["layers"], masking["effect"]) == (["scores"], 0)


def test_two_causes_in_layers_of_one_kind_stay_apart(device):
    def resizes(first, second):
        return [resize(first, "x", "t"), resize(second, "t", "y")]

    right, wrong = resizes("half_pixel", "half_pixel"), resizes("align_corners", "asymmetric")
    bench = device(right, wrong, {"x": normal(1, 2, 5, 5)}, {"scales": np.float32([1, 1, 2, 2])})
    found = {
        item["tensors"][0]: item["explanation"]["acts_as"] for item in bench.diff()["culprits"]
    }
    assert found == {"t": "align_corners", "y": "asymmetric"}


def test_findings_come_in_the_order_of_their_effect(device):
    """The first layer is far more wrong, but counts for a thousandth."""

    def layers(first, second):
        return [
            node(first, "x", "slight"),
            node("Mul", "slight small", "faint"),
            node("LeakyRelu", "x", "main", alpha=second),
            node("Add", "faint main", "y"),
        ]

    x = normal(200)
    bench = device(
        layers("Tanh", 0.1), layers("Sigmoid", 0.12), {"x": x}, {"small": np.float32(1e-3)}
    )
    main, slight = bench.diff()["culprits"]
    assert (main["layers"], slight["layers"]) == (["main"], ["slight"])
    assert slight["error"]["relative_l2"] > 10 * main["error"]["relative_l2"]
    right = np.tanh(x) * 1e-3 + np.maximum(x, 0.1 * x)
    expected = np.linalg.norm(0.02 * np.minimum(x, 0)) / np.linalg.norm(right)
    assert main["effect"] == pytest.approx(expected, rel=1e-3)


def test_narrow_sums_within_the_limits_get_a_note(layerwalk, tmp_path):
    x, w = normal(8, 128).astype("f2"), (normal(128, 64) / 11).astype("f2")
    graphs.save(
        tmp_path / "m.onnx",
        [node("MatMul", "x w", "y")],
        [value("x", x.shape)],
        ["y"],
        {"w": w.astype("f4")},
    )
    sums = np.zeros((8, 64), "f2")
    for k in range(128):
        sums += x[:, k, None] * w[k]
    bench = Bench(layerwalk)
    for y, count in [(sums, 1), ((x.astype("f4") @ w.astype("f4")).astype("f2"), 0)]:
        bench.record({"x": x.astype("f4"), "y": y.astype("f4")}, options=["--precision", "fp16"])
        notes = layerwalk.json("audit", "b.db")["notes"]
        assert sum("accumulates sums in fp16" in note for note in notes) == count


def test_two_models_get_the_same_words(layerwalk, tmp_path):
    weights = normal(4, 3, 3, 3)
    for name, kernel in (("a", weights), ("b", weights[:, ::-1])):
        nodes = [node("Conv", "x w", "c", name="stem"), node("Relu", "c", "y")]
        graphs.save(
            tmp_path / f"{name}.onnx", nodes, [value("x", [1, 3, 8, 8])], ["y"], {"w": kernel}
        )
    (culprit,) = layerwalk.json("compare", "a.onnx", "b.onnx", status=1)["culprits"]
    assert culprit["explanation"]["text"].startswith(
        "b has the input channels in reverse: RGB against BGR."
    )


def test_one_change_in_many_layers_of_a_model_is_one_finding(layerwalk, tmp_path):
    weights = {f"w{index}": normal(4, 3, 3, 3) for index in range(3)}
    for name, step in (("a", 1), ("b", -1)):
        nodes = [node("Conv", f"x {key}", f"y{key}") for key in weights]
        kernels = {key: array[:, :, ::step, ::step] for key, array in weights.items()}
        outputs = [f"y{key}" for key in weights]
        graphs.save(tmp_path / f"{name}.onnx", nodes, [value("x", [1, 3, 8, 8])], outputs, kernels)
    (culprit,) = layerwalk.json("compare", "a.onnx", "b.onnx", status=1)["culprits"]
    assert culprit["explanation"]["kind"] == "kernel_flipped"
    assert culprit["layers"] == ["yw0", "yw1", "yw2"]


MEANS = np.float32([104, 117, 123]).reshape(3, 1, 1)
PREPARATIONS = {
    "b has the input channels in reverse: RGB against BGR.": lambda x: x[:, ::-1],
    "b has the input in another layout: transposed by [0, 2, 3, 1], to NHWC.": lambda x: (
        x.transpose(0, 2, 3, 1).reshape(x.shape)
    ),
    "b has the input scaled by a gain of 3.": lambda x: (x * 3).astype("f2").astype("f4"),
    "b has the input scaled by a gain of 255.": lambda x: x * 255,
    "b has the input scaled by a gain of 2, and then an offset of -1 added.": lambda x: x * 2 - 1,
    "also has the input scaled by a gain of 255, and then an offset of [-104, -117,": lambda x: (
        x[:, ::-1] * 255 - MEANS
    ),
    "has other values\n  to use": lambda x: x**2,
}


@pytest.mark.parametrize("sentence", PREPARATIONS)
def test_inputs_that_were_prepared_otherwise(layerwalk, tmp_path, sentence):
    x = RANDOM.random((1, 3, 9, 9), np.float32)
    graphs.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], [value("x", x.shape)], ["y"])
    for name, array in (("a", x), ("b", PREPARATIONS[sentence](x))):
        np.save(tmp_path / "x.npy", array)
        layerwalk("trace", "m.onnx", "--input", "x.npy", "-o", f"{name}.db")
    assert sentence in layerwalk("diff", "a.db", "b.db", status=2).stderr
