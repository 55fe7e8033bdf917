"""draw --overview: its idioms, its stages, and that it fits a page with no layer lost."""

import math
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import classics
import numpy as np
import onnxruntime
import openvino
import pytest
import shapes
from classics import Classic
from graphs import graph, node, save, value
from pictures import SVG, assert_apart, corners, groups, page_of, texts, touches
from test_folding import CHANGES, residual_chain
from test_public_models import OPERATORS

BY, TO = "\u00d7", "\u2192"


def assert_none_floats(root, boxes):
    """Each edge runs from a box to a box, and each box has an edge."""
    areas, met = list(map(corners, boxes)), set()
    for edge in groups(root, "edge"):
        points = re.findall(r"(-?[\d.]+),(-?[\d.]+)", edge.find(SVG + "path").get("d"))
        for point, gap in [(points[0], 1.5), (points[-1], 8)]:
            found = {area for area in areas if touches(point, area, gap)}
            assert found
            met |= found
    assert met == set(areas)


def overview(layerwalk, model, *options):
    """Draws an overview, asserts what holds of all, and returns the SVG."""
    result = layerwalk("draw", model, "--overview", "-o", "overview.svg", *options)
    assert result.stdout + result.stderr == ""
    root = ElementTree.parse(layerwalk.folder / "overview.svg").getroot()
    short, long = sorted(page_of(root)[2:])
    assert long <= min(2 * short, 1700)
    assert root.get("viewBox") == f"0 0 {root.get('width')} {root.get('height')}"
    boxes = [box for role in ("layer", "input", "output", "port") for box in groups(root, role)]
    assert len(boxes) <= 60
    assert_apart(boxes, page_of(root))
    assert_none_floats(root, boxes)
    caption = next(line for line in texts(groups(root, "legend")[0]) if " layers: " in line)
    total, boxed, count, *tucked = map(int, re.findall(r"\d+", caption.split(";")[0]))
    assert count == len(groups(root, "layer"))
    assert boxed == sum(int(box.get("data-layers")) for box in groups(root, "layer"))
    assert total == boxed + sum(tucked)
    return root


def titles(root, role="layer"):
    """With x for the sign of multiplication, and > for an arrow."""
    return [texts(box)[0].replace(BY, "x").replace(TO, ">") for box in groups(root, role)]


def lines(box):
    return [line.replace(BY, "x").replace(TO, ">") for line in texts(box)]


# Kinds that compute on data in every public model, and so can never be tucked away.
WORKING = {"conv", "conv_transpose", "dense", "pool", "softmax", "recurrent", "attention"}


@pytest.mark.parametrize("name", OPERATORS)
def test_it_loads_draws_and_boxes_each_layer_once(layerwalk, shared, tmp_path, name):
    model = shared / "models" / name
    layers = layerwalk.json("show", model)["layers"]
    overview(layerwalk, model, "--direction", "right")
    root = overview(layerwalk, model)
    assert texts(groups(root, "legend")[0])[0].startswith(f"{len(layers)} layers")
    # The report's copy lists each box's layers, with those that are tucked into it.
    layerwalk("draw", model, "-o", "m.html")
    listed = re.findall(r'data-ids="([\d ]*)"', (tmp_path / "m.html").read_text())
    homes = Counter(int(index) for ids in listed for index in ids.split())
    assert len(listed) == len(groups(root, "layer")) and set(homes.values()) == {1}
    assert all(index in homes for index, layer in enumerate(layers) if layer["kind"] in WORKING)


def test_bert(layerwalk, shared, tmp_path):
    """Of the public maker's block, at a width of 16."""
    subprocess.run([sys.executable, shared / "tools/make_models.py", tmp_path, "tf792"], check=True)
    root = overview(layerwalk, "tf792.onnx")
    assert titles(root) == [
        "embedding 64 x 16",
        "add position embedding",
        "layer norm",
        "attention mask",
        "attention, 2 heads of 8",
        "add, layer norm",
        "MLP 16 > 64 > 16, GELU",
        "add, layer norm",
    ]
    assert lines(groups(root, "outline")[0]) == ["12 x transformer block", "layer.{0…11}"]
    # Each of twelve has a product, a bias, five steps of GELU, and another product and bias.
    assert groups(root, "layer")[6].get("data-layers") == str(12 * 9)


def test_fused_operators_read_as_spelt_out_ones_do(layerwalk, shared):
    """The file's Attention has 4 heads, on a width of 32."""
    root = overview(layerwalk, shared / "models/onnx/tiny-gpt2-fp32.onnx")
    assert titles(root, "outline") == ["5 x decoder block"]
    assert {"attention, 4 heads of 8", "add, layer norm"} < set(titles(root))


def test_twins_in_other_formats_read_the_same(layerwalk, shared):
    for twins in [
        ("onnx/ultraface-rfb-320-nopost.onnx", "mnn/ultraface-rfb-320.mnn"),
        ("onnx/ppocr-det-v3.onnx", "paddle/ppocr-det-v3.pdmodel"),
        ("tflite/mlperf-resnet8-float.tflite", "tflite/mlperf-resnet8-int8.tflite"),
        ("openvino/face-retail-0004-fp16.xml", "openvino/face-retail-0004-int8.xml"),
    ]:
        first, second = (titles(overview(layerwalk, shared / "models" / name)) for name in twins)
        assert sorted(first) == sorted(second)


def test_the_conversion_to_openvino_reads_the_same(layerwalk, tmp_path):
    net = Classic()
    net.outputs.append(gelu(net, net.dense(layer_norm(net, net.input("x", 2, 6, 8)), 8, 4)))
    model = net.save(tmp_path / "m.onnx")
    openvino.save_model(openvino.convert_model(model), tmp_path / "m.xml")
    for file in ("m.onnx", "m.xml"):
        assert titles(overview(layerwalk, file)) == ["layer norm", "dense 4, GELU"]


def test_a_resnet_has_the_stages_of_its_paper(layerwalk, tmp_path):
    root = overview(layerwalk, classics.resnet50().save(tmp_path / "m.onnx"))
    assert titles(root) == [
        "conv 7x7, 64, stride 2, ReLU",
        "max pool 3x3, stride 2",
        "3 x bottleneck block, 256",
        "4 x bottleneck block, 512, stride 2",
        "6 x bottleneck block, 1024, stride 2",
        "3 x bottleneck block, 2048, stride 2",
        "global average pool",
        "dense 1000",
        "softmax",
    ]
    assert lines(groups(root, "layer")[3])[1:] == [
        "conv 1x1, 128, ReLU",
        "conv 3x3, 128, ReLU",
        "conv 1x1, 512",
        "conv3.{0…3}",
    ]


def test_a_pyramid_is_one_box_and_heads_stand_side_by_side(layerwalk, tmp_path):
    root = overview(layerwalk, classics.detector().save(tmp_path / "m.onnx"))
    assert titles(root).count("feature pyramid, 3 levels of 256") == 1
    heads = [box for box in groups(root, "layer") if box.get("data-idiom") in ("heads", "chain")]
    assert len({corners(box)[1] for box in heads}) == 1
    assert {lines(box)[2] for box in heads} == {"conv 3x3, 80", "conv 3x3, 4"}


def test_a_unet_is_a_u(layerwalk, tmp_path):
    root = overview(layerwalk, classics.unet().save(tmp_path / "m.onnx"))
    boxes = list(zip(titles(root), map(corners, groups(root, "layer")), strict=True))
    down = [area for title, area in boxes if title.startswith("2 x conv")][:4]
    joins = [area for title, area in boxes if title == "concat"][::-1]
    assert len(joins) == 4 and [area[1] for area in down] == sorted(area[1] for area in down)
    for left, right in zip(down, joins, strict=True):
        assert left[1] + left[3] == right[1] + right[3] and left[2] < right[0]


@pytest.mark.parametrize("direction", ["down", "right"])
def test_a_decoder(layerwalk, tmp_path, direction):
    model = classics.llama().save(tmp_path / "m.onnx")
    root = overview(layerwalk, model, "--direction", direction)
    assert sorted(titles(root)) == sorted(
        [
            *["embedding 49152 x 576", "rotary angles", "attention mask", "dense 49152"],
            *["attention, 9 heads of 64", "gated MLP 576 > 1536 > 576, SiLU"],
            *["RMS norm"] * 3,
            *["add"] * 2,
        ]
    )
    assert "3 key heads, rotary embedding, KV cache" in texts(root)
    assert titles(root, "outline") == ["30 x decoder block"]
    assert {"past.{0…29}.key", "past.{0…29}.value"} < set(titles(root, "input"))
    layerwalk("draw", model, "--overview", "--direction", direction, "-o", "m.dot")
    subprocess.run(["dot", "-Tplain", tmp_path / "m.dot"], check=True, capture_output=True)


def test_a_decoder_attends_to_its_encoder(layerwalk, tmp_path):
    root = overview(layerwalk, shapes.decoder(4, 3).save(tmp_path / "m.onnx"))
    assert titles(root, "outline") == ["3 x transformer block", "4 x decoder block"]
    assert titles(root).count("cross-attention, 2 heads of 4") == 1


def test_attention_and_an_mlp_may_share_one_shortcut(layerwalk, tmp_path):
    net = Classic()
    state, mask = net.input("x", 1, 5, 8), net.input("mask", 1, 1, 1, 5)
    for _ in range(5):
        normal = net.rms_norm(state, 8)
        mixed = shapes.attend(net, *(shapes.heads(net, normal) for _ in range(3)), mask)
        wide = net.dense(net.add("Relu", net.dense(normal, 8, 32)), 32, 8)
        state = net.add("Add", net.add("Add", mixed, wide), state)
    net.outputs.append(state)
    root = overview(layerwalk, net.save(tmp_path / "m.onnx"))
    assert titles(root, "outline") == ["5 x transformer block"] and len(titles(root)) == 5


def test_sections_end_where_modules_do(layerwalk, tmp_path):
    net = Classic()
    state = net.input("x", 1, 8, 8, 8)
    for module, count in [("front", 25), ("middle", 170), ("back", 70)]:
        net.enter(f"/{module}")
        for size in np.random.default_rng(count).permutation(count):
            state = net.add("Conv", state, net.weight(8, 8, size + 1, 1), auto_pad="SAME_UPPER")
    net.outputs.append(state)
    boxes = groups(overview(layerwalk, net.save(tmp_path / "m.onnx")), "layer")
    counts = Counter()
    for box in boxes:
        counts[texts(box)[-1]] += int(box.get("data-layers"))
    assert counts == {"front": 25, "middle": 170, "back": 70}


def test_a_stretch_that_one_module_nearly_fills_is_named_after_it(layerwalk, tmp_path):
    sketch = shapes.tangle(300)
    for index, layer in enumerate(sketch.nodes):
        layer.name = f"/{'mixer' if index % 10 else 'other'}{layer.name}"
        layer.op_type = "MatMul"
    sketch.inputs[0] = value("x", [2, 2])
    assert "mostly mixer" in texts(overview(layerwalk, sketch.save(tmp_path / "m.onnx")))


def layer_norm(net, x, exponent=2, root=0.5, mean_axis=-1, centres=True):
    centred = net.add("Sub", x, net.add("ReduceMean", x, axes=[mean_axis]))
    variance = net.add("ReduceMean", net.add("Pow", centred, net.number(exponent)), axes=[-1])
    deviation = net.add("Pow", net.add("Add", variance, net.number(1e-5)), net.number(root))
    return net.add("Div", centred if centres else x, deviation)


def tensorflow_norm(net, x, last="Sub"):
    mean = net.add("ReduceMean", x, axes=[-1])
    centred = net.add("Sub", x, mean)
    variance = net.add("ReduceMean", net.add("Mul", centred, centred), axes=[-1])
    gain = net.add("Reciprocal", net.add("Sqrt", net.add("Add", variance, net.number(1e-5))))
    shift = net.add(last, net.number(0), net.add("Mul", mean, gain))
    return net.add("Add", net.add("Mul", x, gain), shift)


def flax_norm(net, x, length=6):
    def mean(source):
        return net.add("Div", net.add("ReduceSum", source, net.constant([-1])), net.number(length))

    centre = mean(x)
    variance = net.add("Sub", mean(net.add("Mul", x, x)), net.add("Mul", centre, centre))
    deviation = net.add("Sqrt", net.add("Add", variance, net.number(1e-5)))
    return net.add("Div", net.add("Sub", x, centre), deviation)


def rms_norm(net, x, exponent=2):
    square = net.add("ReduceMean", net.add("Pow", x, net.number(exponent)), axes=[-1])
    return net.add("Div", x, net.add("Sqrt", net.add("Add", square, net.number(1e-5))))


def gelu(net, x, root=2**0.5):
    gate = net.add("Add", net.add("Erf", net.add("Div", x, net.number(root))), net.number(1))
    return net.add("Mul", net.add("Mul", x, net.number(0.5)), gate)


def tanh_gelu(net, x, cubic=0.044715):
    inner = net.add("Mul", net.add("Pow", x, net.number(3)), net.number(cubic))
    inner = net.add("Mul", net.add("Add", x, inner), net.number(0.7978845608))
    gate = net.add("Add", net.add("Tanh", inner), net.number(1))
    return net.add("Mul", net.add("Mul", x, gate), net.number(0.5))


def quick_gelu(net, x, slope=1.702):
    return net.add("Mul", x, net.add("Sigmoid", net.add("Mul", x, net.number(slope))))


def mish(net, x, outer="Tanh"):
    return net.add("Mul", x, net.add(outer, net.add("Softplus", x)))


def centred(x):
    return x - x.mean(-1, keepdims=True)


def rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


FUNCTIONS = {
    "layer norm": lambda x: rms(centred(x)),
    "RMS norm": rms,
    "GELU": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)),
    "tanh GELU": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "quick GELU": lambda x: x / (1 + np.exp(-1.702 * x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
}
# Each with the changes that make it a near miss.
SPELLINGS = [
    ("layer norm", layer_norm, {"exponent": 4, "root": 0.4, "mean_axis": 1, "centres": False}),
    ("layer norm", tensorflow_norm, {"last": "Add"}),
    ("layer norm", flax_norm, {"length": 7}),
    ("RMS norm", rms_norm, {"exponent": 4}),
    ("GELU", gelu, {"root": 1.4}),
    ("tanh GELU", tanh_gelu, {"cubic": 0.05}),
    ("quick GELU", quick_gelu, {"slope": 1.6}),
    ("mish", mish, {"outer": "Sigmoid"}),
]


@pytest.mark.parametrize(
    ("name", "spell", "change"),
    [
        pytest.param(name, spell, change, id=f"{spell.__name__}-{'-'.join(change) or 'right'}")
        for name, spell, misses in SPELLINGS
        for change in [{}, *({key: misses[key]} for key in misses)]
    ],
)
def test_an_idiom_is_named_just_if_it_computes_that(layerwalk, tmp_path, name, spell, change):
    net = Classic()
    net.outputs.append(spell(net, net.input("x", 2, 6, 6), **change))
    model = net.save(tmp_path / "m.onnx")
    x = np.random.default_rng(0).normal(0.5, 2, (2, 6, 6)).astype("f")
    (y,) = onnxruntime.InferenceSession(model).run(None, {"x": x})
    is_right = np.allclose(y, FUNCTIONS[name](x.astype(float)), atol=1e-4)
    assert is_right == (not change)
    found = titles(overview(layerwalk, model))
    assert found == [name] if is_right else not any(name in title for title in found)


def test_an_idiom_whose_inside_is_used_elsewhere_stays_in_parts(layerwalk, tmp_path):
    net = Classic()
    net.outputs += [layer_norm(net, net.input("x", 2, 6, 6)), net.nodes[3].output[0]]
    assert "layer norm" not in titles(overview(layerwalk, net.save(tmp_path / "m.onnx")))


def depthwise(net, x, width):
    return net.add("Conv", x, net.weight(width, 1, 5, 5), group=width, pads=[2] * 4)


def squeeze_excite(net, x, width=16):
    narrow = net.relu_conv(net.add("GlobalAveragePool", x), (width, 4), 1)
    return net.add("Mul", x, net.add("Sigmoid", net.conv(narrow, (4, width), 1)))


def inverted(net, x):
    wide = net.add("Relu", depthwise(net, net.relu_conv(x, (16, 96), 1), 96))
    return net.add("Add", x, net.conv(squeeze_excite(net, wide, 96), (96, 16), 1))


def shuffle(net, x, order=(0, 2, 1, 3, 4)):
    parts = net.add("Reshape", x, net.constant([1, 2, 8, 8, 8]))
    return net.add("Reshape", net.add("Transpose", parts, perm=order), net.constant([1, 16, 8, 8]))


def group_norm(net, x):
    parts = net.add("Reshape", x, net.constant([1, 4, -1]))
    normal = net.add("InstanceNormalization", parts, net.weight(4), net.weight(4))
    return net.add("Reshape", normal, net.constant([1, 16, 8, 8]))


def rotary_in_halves(net, x):
    a, b = net.cut(x, 0, 4), net.cut(x, 4, 8)
    cos, sin = net.weight(8, 4), net.weight(8, 4)
    lower = net.add("Sub", net.add("Mul", a, cos), net.add("Mul", b, sin))
    upper = net.add("Add", net.add("Mul", a, sin), net.add("Mul", b, cos))
    return net.add("Concat", lower, upper, axis=-1)


def rotary(net, x):
    return net.rotate(x, net.weight(8, 8), net.weight(8, 8), 8)


@pytest.mark.parametrize(
    ("spell", "expected"),
    [
        (squeeze_excite, [["squeeze-and-excite 16 > 4 > 16"]]),
        (inverted, [["inverted residual 5x5, 16", "expands to 96, ReLU, squeeze-and-excite"]]),
        (shuffle, [["channel shuffle, 2 groups"]]),
        (lambda net, x: shuffle(net, x, (0, 1, 3, 2, 4)), []),
        (group_norm, [["group norm"]]),
        (rotary_in_halves, [["rotary embedding"]]),
        (rotary, [["rotary embedding"]]),
        (
            lambda net, x: net.relu_conv(depthwise(net, x, 16), (16, 24), 1),
            [["separable conv 5x5, 24, ReLU"]],
        ),
    ],
    ids=[
        "squeeze",
        "inverted",
        "shuffle",
        "no shuffle",
        "group norm",
        "halves",
        "rotary",
        "separable",
    ],
)
def test_idioms_of_images(layerwalk, tmp_path, spell, expected):
    net = Classic()
    net.outputs.append(spell(net, net.add("Det", net.input("x", 1, 16, 8, 8, 2, 2))))
    root = overview(layerwalk, net.save(tmp_path / "m.onnx"))
    assert [lines(box) for box in groups(root, "layer")[1:]] == expected


def test_a_block_with_another_activation_leaves_its_stage(layerwalk, tmp_path):
    net = Classic()
    state = net.input("x", 1, 8, 8, 8)
    for function in ["Relu"] * 9 + ["Tanh"] + ["Relu"] * 8:
        state = net.add(function, net.conv(state, (8, 8), 3))
    net.outputs.append(state)
    assert titles(overview(layerwalk, net.save(tmp_path / "m.onnx"))) == [
        "9 x conv 3x3, 8, ReLU",
        "conv 3x3, 8, tanh",
        "8 x conv 3x3, 8, ReLU",
    ]


HARD = {
    "tangle": lambda: shapes.tangle(1500),
    "varied U-Net": lambda: shapes.unet(60, varied=True),
    "streaming": lambda: shapes.streaming(40, varied=True),
}


@pytest.mark.parametrize("direction", ["down", "right"])
@pytest.mark.parametrize("name", HARD)
def test_any_graph_is_coarsened_until_it_fits(layerwalk, tmp_path, name, direction):
    root = overview(layerwalk, HARD[name]().save(tmp_path / "m.onnx"), "--direction", direction)
    assert groups(root, "layer")


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_of_all_that_idioms_are_made_of(layerwalk, tmp_path, seed):
    random = np.random.default_rng(seed)
    net = Classic()
    made = [net.input(f"x{index}", 1, 16, 8, 8) for index in range(1 + 2 * seed)]
    steps = [layer_norm, gelu, squeeze_excite, inverted, shuffle, rotary, rms_norm]
    steps += [lambda net, x: net.conv(x, (16, 16), 3), lambda net, x: net.add("Softmax", x)]
    for _ in range(120):
        first, second = (made[max(0, len(made) - gap)] for gap in random.geometric(0.4, 2))
        if random.random() < 0.4:
            made.append(net.add(random.choice(["Add", "Mul", "MatMul"]), first, second))
        else:
            made.append(steps[random.integers(len(steps))](net, first))
    net.outputs += dict.fromkeys([made[-1], *random.choice(made[-100:], 3 * seed)])
    overview(layerwalk, net.save(tmp_path / "m.onnx"), "--direction", ["down", "right"][seed % 2])


def test_a_long_chain_is_wrapped_into_columns(layerwalk, tmp_path):
    net = Classic()
    state = net.input("x", 1, 8, 8, 8)
    for size in range(1, 60, 2):
        state = net.conv(state, (8, 8), size)
    net.outputs.append(state)
    boxes = groups(overview(layerwalk, net.save(tmp_path / "m.onnx")), "layer")
    middles = [round((left + right) / 2) for left, _, right, _ in map(corners, boxes)]
    assert len(boxes) == 30 and middles == sorted(middles) and len(set(middles)) > 1


def test_sub_graphs_have_outlines_and_idle_inputs_are_counted(layerwalk, tmp_path):
    branches = {
        f"{role}_branch": graph([node(operator, "x", role)], [], [role])
        for role, operator in [("then", "Softmax"), ("else", "Relu")]
    }
    inputs = [value("x", [2]), value("flag", [], bool), value("spare", [2])]
    model = save(tmp_path / "m.onnx", [node("If", "flag", "y", **branches)], inputs, ["y"])
    root = overview(layerwalk, model)
    assert (titles(root, "outline"), titles(root)) == (["then", "else"], ["softmax", "ReLU", "if"])
    assert "1 idle input" in texts(root)[0] and sorted(titles(root, "input")) == ["flag", "x"]


def test_boxes_add_up_the_multiply_adds_of_their_layers(layerwalk, tmp_path):
    model = classics.resnet50().save(tmp_path / "m.onnx")
    root = overview(layerwalk, model, "--overlay", "multiply-adds")
    stem, _, stage, *_ = groups(root, "layer")
    assert texts(stem)[-1] == f"{112 * 112 * 64 * 3 * 7 * 7 / 1e6:.1f} M"
    products = 64 * 64 + 2 * 256 * 64 + 3 * (64 * 64 * 9 + 64 * 256) + 64 * 256
    assert texts(stage)[-1] == f"{56 * 56 * products / 1e6:.1f} M"


def tagged(root):
    return [box for box in groups(root, "layer") if box.get("data-category")]


def draw_errors(layerwalk, good, bad):
    layerwalk("trace", good, "-o", "t.db@a")
    layerwalk("trace", bad, "-o", "t.db@b")
    return overview(layerwalk, good, "--overlay", "error", "--trace", "t.db@a", "--trace", "t.db@b")


def test_the_box_of_a_culprit_opens(layerwalk, tmp_path):
    good = residual_chain(tmp_path / "good.onnx", 24)
    root = draw_errors(
        layerwalk, good, residual_chain(tmp_path / "b.onnx", 24, CHANGES["a number"])
    )
    layers = layerwalk.json("show", good)["layers"]
    name = next(layer["name"] for layer in layers if layer["outputs"] == ["c4"])
    assert [(box.get("data-name"), box.get("data-layers")) for box in tagged(root)] == [(name, "1")]
    assert name in texts(tagged(root)[0])
    assert [box.get("data-count") for box in root.iter() if box.get("data-count")] == ["4", "19"]


def test_many_culprits_tag_the_box_that_holds_them(layerwalk, tmp_path):
    def chain(name, slope):
        nodes = []
        for i in range(20):
            nodes.append(node("MatMul", f"t{i} w", f"p{i}"))
            nodes.append(node("LeakyRelu", f"p{i}", f"t{i + 1}", alpha=slope))
        weights = {"w": np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0].astype("f")}
        return save(tmp_path / name, nodes, [value("t0", [4, 8])], ["t20"], weights)

    root = draw_errors(layerwalk, chain("a.onnx", 0.5), chain("b.onnx", 0.8))
    assert titles(root) == ["20 x dense 8, leaky ReLU"] and len(tagged(root)) == 1


def test_names_stay_text_and_the_file_is_always_the_same(layerwalk, tmp_path):
    sketch = shapes.decoder(3)
    for layer in sketch.nodes:
        layer.name = layer.name.replace("decoder", "<b>&\x01")
    model = sketch.save(tmp_path / "m.onnx")
    assert "<b>&\\x01.{0…2}" in texts(overview(layerwalk, model, "--names"))
    first = (tmp_path / "overview.svg").read_bytes()
    overview(layerwalk, model, "--names")
    assert (tmp_path / "overview.svg").read_bytes() == first


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--overview --expand", "does not go with --expand"),
        ("--overview --around pool", "whole network"),
        ("--direction up", "must be down or right"),
        ("--names --no-names", "not both"),
    ],
)
def test_refuses_options_that_make_no_sense(layerwalk, fixtures, tmp_path, options, cause):
    for file in ("m.svg", "m.html"):
        model = fixtures / "padded-pool.onnx"
        assert cause in layerwalk("draw", model, "-o", file, *options.split(), status=2).stderr
        assert not (tmp_path / file).exists()
