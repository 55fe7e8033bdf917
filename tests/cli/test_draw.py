"""`draw`: what pictures hold, and graphs that are hard to lay out."""

import random
import subprocess

import numpy as np
import pytest
from graphs import graph, node, save, value
from pictures import SVG, corners, draw_whole, groups


def texts(group):
    return [text.text for text in group.iter(SVG + "text")]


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


@pytest.mark.parametrize("extension", ["svg", "dot"])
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


def test_a_far_shared_tensor_becomes_stubs_on_a_straight_spine(layerwalk, tmp_path):
    model = sums(tmp_path, 600, lambda i: [i - 1, 1] if i % 50 == 0 else [i - 1])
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
