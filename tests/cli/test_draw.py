"""`draw`: what pictures hold, and graphs that are hard to lay out."""

import random
import re
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import shapes
from graphs import graph, node, save, value
from pictures import SVG, corners, draw, draw_whole, groups, names, tally, texts
from PIL import Image


@pytest.fixture
def model(tmp_path):
    nodes = [
        node("Conv", "x w", "a", name="stem", strides=[2, 2]),
        node("Mul", "a a", "b", name="square"),
        node(
            "If",
            "flag",
            "y",
            name="choose",
            then_branch=graph([node("Relu", "b", "t", name="inner")], [], ["t"]),
            else_branch=graph([], [], ["b"]),
        ),
    ]
    inputs = [value("x", [1, 3, 9, 9]), value("flag", [], bool)]
    return save(tmp_path / "m.onnx", nodes, inputs, ["y"], {"w": np.ones((4, 3, 3, 3), "f")})


def test_boxes_edges_and_frames(layerwalk, model):
    root = draw_whole(layerwalk, model)
    stem = groups(root, "layer")[0]
    assert texts(stem)[:3] == ["conv", "weights", "\u20394\u00d73\u00d73\u00d73\u203a"]
    assert "strides" in texts(stem)
    assert "dilations" not in texts(stem)
    doubled = [edge for edge in groups(root, "edge") if edge.get("data-to") == "square"]
    assert len({edge.find(SVG + "path").get("d") for edge in doubled}) == 2
    assert [text for edge in doubled for text in texts(edge)] == ["1\u00d74\u00d74\u00d74"]
    frames = {frame.get("data-role"): frame for frame in groups(root, "frame")}
    assert [layer.get("data-name") for layer in groups(frames["then"], "layer")] == ["inner"]
    into_if = [edge for edge in groups(root, "edge") if edge.get("data-to") == "choose"]
    assert [edge.get("data-tensor") for edge in into_if] == ["flag", "b"]


def test_a_clip_shows_both_bounds_and_a_long_name_whole_words(layerwalk, tmp_path):
    bounds = {"low": np.float32(0), "high": np.float32(6)}
    inputs = [value("x", ["p2o.DynamicDimension.0", "the_decoder_input_length"])]
    model = save(tmp_path / "m.onnx", [node("Clip", "x low high", "y")], inputs, ["y"], bounds)
    root = draw(layerwalk, model)
    assert texts(groups(root, "layer")[0]) == ["clip", "bounds", "[0, 6]"]
    assert texts(groups(root, "input")[0])[1] == "float32 \u2026Dimension.0\u00d7\u2026input_length"


@pytest.mark.parametrize("extension", ["svg", "dot", "html"])
def test_is_deterministic(layerwalk, tmp_path, model, extension):
    layerwalk("draw", model, "-o", f"a.{extension}")
    layerwalk("draw", model, "-o", f"b.{extension}")
    assert (tmp_path / f"a.{extension}").read_bytes() == (tmp_path / f"b.{extension}").read_bytes()


def test_graphviz_accepts_the_dot_file(layerwalk, tmp_path, model):
    layerwalk("draw", model, "-o", "m.dot")
    result = subprocess.run(["dot", "-Tsvg", tmp_path / "m.dot"], capture_output=True, check=True)
    assert result.stdout.count(b'class="node layer"') == 4


def test_refuses_other_formats_and_the_model_itself(layerwalk, tmp_path, model):
    assert ".svg, .png, .pdf" in layerwalk("draw", model, "-o", "m.gif", status=2).stderr
    (tmp_path / "link.svg").symlink_to(model)
    assert "part of the model" in layerwalk("draw", model, "-o", "link.svg", status=2).stderr


def sums(tmp_path, count, sources):
    """Layer i makes t{i} from the tensors that sources(i) numbers; t0 is the input."""
    nodes = [node("Sum", [f"t{j}" for j in sources(i)], f"t{i}") for i in range(1, count + 1)]
    return save(tmp_path / "m.onnx", nodes, [value("t0", [2])], [f"t{count}"])


@pytest.mark.parametrize("step", [pytest.param(50, id="large"), pytest.param(32, id="tangled")])
def test_a_far_shared_tensor_becomes_stubs_on_a_straight_spine(layerwalk, tmp_path, step):
    model = sums(tmp_path, 12 * step, lambda i: [i - 1, 1] if i % step == 0 else [i - 1])
    root = draw_whole(layerwalk, model)
    # One stub where it is made, and one at each of its twelve far users.
    assert [stub.get("data-tensor") for stub in groups(root, "reference")] == ["t1"] * 13
    middles = [(box[0] + box[2]) / 2 for box in map(corners, groups(root, "layer"))]
    assert max(middles) - min(middles) <= 1


@pytest.mark.parametrize(
    ("count", "sources"),
    [
        pytest.param(1000, lambda i: [i - 1, 1000 - i] if i > 500 else [i - 1], id="u-net"),
        pytest.param(100, range, id="dense"),
        pytest.param(1500, lambda i: range(1, 1500) if i == 1500 else [0], id="fan"),
        pytest.param(500, lambda i: random.Random(i).choices(range(i), k=2), id="random"),
    ],
)
def test_tangled_graphs_are_drawn_whole(layerwalk, tmp_path, count, sources):
    draw_whole(layerwalk, sums(tmp_path, count, sources))


def test_several_tangled_pieces_keep_their_branches_side_by_side(layerwalk, tmp_path):
    sketch = shapes.Sketch()
    state = sketch.input("x", 2)
    for depth in range(30, 38):
        skips = []
        for _ in range(depth):
            skips.append(state := sketch.add("Relu", state))
        for skip in reversed(skips):
            sketch.enter(f"/{skip}")
            state = sketch.add("Sum", sketch.add("Neg", state), sketch.add("Abs", state), skip)
    sketch.outputs.append(state)
    root = draw(layerwalk, sketch.save(tmp_path / "m.onnx"), "--expand")
    tops = {layer.get("data-name"): corners(layer)[1] for layer in groups(root, "layer")}
    level = [top == tops[name[:-5] + "Abs_2"] for name, top in tops.items() if "/Neg" in name]
    assert level == [True] * sum(range(30, 38))


def test_a_column_has_its_shapes(layerwalk, tmp_path):
    root = draw(layerwalk, sums(tmp_path, 100, range), "--expand")
    labelled = [edge.get("data-tensor") for edge in groups(root, "edge") if texts(edge) == ["2"]]
    assert labelled == [f"t{i}" for i in range(1, 100)]


def test_a_block_has_one_stub_for_all_its_cut_edges(layerwalk, tmp_path):
    sketch = shapes.Sketch()
    state = sketch.input("x", 2)
    gains = [sketch.add("Mul", "x", sketch.weight(2), output=f"gain{i}") for i in range(8)]
    for factor in range(450):
        state = sketch.add("Mul", state, sketch.constant(factor, np.float32))
    for gain in gains:
        state = sketch.add("Pow", sketch.add("Add", state, gain), sketch.constant(sketch.count))
    sketch.outputs.append(state)
    root = draw(layerwalk, sketch.save(tmp_path / "m.onnx"))
    pills = [texts(pill)[0] for pill in root.findall(SVG + "g[@class='reference']")]
    assert pills == ["gain0 \u2026 gain7", *gains]


def test_hundreds_of_different_pieces(layerwalk, tmp_path):
    """Graphviz keeps a counter from one layout to the next, which wraps at 255."""
    sketch, chance = shapes.Sketch(), random.Random(0)
    for size in range(1, 401):
        state, side = (sketch.input(f"{name}{size}", size) for name in "xy")
        operands = chance.choice([[side], [side], []])
        for _ in range(4):
            state = sketch.add("Relu", sketch.add("Sum", state, *operands))
        sketch.outputs.append(sketch.add("Neg", sketch.add("Abs", state)))
    assert len(groups(draw(layerwalk, sketch.save(tmp_path / "m.onnx")), "block")) == 400


@pytest.mark.parametrize(
    ("options", "expected", "pills"),
    [
        ("--from body --to block", "body sum block", "pool block"),
        ("--to pool", "stem stem_relu pool", "pool"),
        ("--from logits", "logits scores", "flat"),
        ("--from image --to stem*", "stem stem_relu", "stem_relu"),
        ("--around sum --radius 1", "pool body sum block", "stem_relu block"),
    ],
)
def test_parts(layerwalk, fixtures, options, expected, pills):
    root = draw(layerwalk, fixtures / "tiny-cnn.onnx", *options.split())
    assert names(root) == expected.split()
    assert [pill.get("data-tensor") for pill in groups(root, "reference")] == pills.split()
    assert tally(root)["outside"] == 10 - len(expected.split())


def test_a_part_of_a_sub_graph(layerwalk, model):
    root = draw(layerwalk, model, "--around", "inner")
    assert names(root) == ["inner"]
    assert names(draw(layerwalk, model, "--from", "square", "--to", "inner")) == [
        "square",
        "choose",
        "inner",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--from nothing", 'no layer or tensor is called "nothing"'),
        ("--from block --to stem", "the part is empty"),
        ("--around sum --to sum", "does not go with"),
        ("--radius 2", "needs --around"),
        ("--fold --expand", "not both"),
        ("--theme blue", "light, dark or auto"),
        ("--overlay size", "error, time or multiply-adds"),
        ("--overlay time", "--trace once"),
        ("--trace t.db", "needs --overlay"),
    ],
)
def test_refuses_options_that_make_no_sense(layerwalk, fixtures, tmp_path, options, cause):
    result = layerwalk(
        "draw", fixtures / "tiny-cnn.onnx", "-o", "m.svg", *options.split(), status=2
    )
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("theme", ["auto", "dark"])
def test_png_is_the_svg_at_twice_the_size(layerwalk, fixtures, tmp_path, theme):
    root = draw(layerwalk, fixtures / "tiny-cnn.onnx")
    layerwalk("draw", fixtures / "tiny-cnn.onnx", "-o", "m.png", "--theme", theme)
    image = Image.open(tmp_path / "m.png").convert("RGB")
    assert image.size == (2 * int(root.get("width")), 2 * int(root.get("height")))
    assert (sum(image.getpixel((2, 2))) < 100) == (theme == "dark")
    left, top, _, _ = corners(groups(root, "layer")[0])
    red, _, blue = image.getpixel((2 * left + 12, 2 * top + 24))
    assert blue > red + 20  # The band of a convolution.


def test_pdf_and_the_limits_of_size(layerwalk, fixtures, tmp_path):
    layerwalk("draw", fixtures / "tiny-cnn.onnx", "-o", "m.pdf")
    document = (tmp_path / "m.pdf").read_bytes()
    assert document.startswith(b"%PDF") and document.rstrip().endswith(b"%%EOF")
    layerwalk("draw", sums(tmp_path, 300, lambda i: [i - 1]), "-o", "m.pdf", "--expand")
    height = re.search(rb"MediaBox \[ 0 0 \S+ (\S+)", (tmp_path / "m.pdf").read_bytes())[1]
    assert 14000 < float(height) <= 14400
    huge = sums(tmp_path, 5001, lambda i: [i - 1])
    for name in ("huge.png", "huge.pdf"):
        assert ".svg or .html" in layerwalk("draw", huge, "-o", name, "--expand", status=2).stderr
        assert not (tmp_path / name).exists()
        layerwalk("draw", huge, "-o", name)


def figures(root):
    return {
        layer.get("data-name"): text.text
        for layer in groups(root, "layer")
        for text in layer.iter(SVG + "text")
        if "figure" in text.get("class")
    }


def test_multiply_adds_overlay(layerwalk, fixtures):
    root = draw(layerwalk, fixtures / "tiny-cnn.onnx", "--overlay", "multiply-adds")
    assert figures(root) == {
        "stem": f"{8 * 3 * 9 * 16 * 16 / 1000:.1f} k",
        "body": f"{8 * 8 * 9 * 8 * 8 / 1000:.1f} k",
        "logits": "80",
    }
    assert texts(groups(root, "legend")[0])[0] == "Multiply-adds"


def test_time_overlay(layerwalk, fixtures, tmp_path):
    model = fixtures / "tiny-cnn.onnx"
    layerwalk("trace", model, "--samples", 2, "-o", "t.db")
    with closing(sqlite3.connect(tmp_path / "t.db")) as database, database:
        database.execute("UPDATE timings SET seconds = (layer + 1) * (sample + 1) / 1e3")
    options = ["--overlay", "time", "--trace", "t.db"]
    root = draw(layerwalk, model, *options)
    assert list(figures(root).values()) == [f"{1.5 * count:g} ms" for count in range(1, 11)]
    other = fixtures / "padded-pool.onnx"
    assert "another model" in layerwalk("draw", other, "-o", "m.svg", *options, status=2).stderr
