"""`show`, and names that try to be more than text in any static output."""

import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from barracuda_models import Model
from graphs import node, save, value
from pictures import SVG, groups


def test_json_has_typed_descriptors_and_shapes(layerwalk, tmp_path):
    nodes = [
        node("Constant", "", "zero", value_float=0.0),
        node("LeakyRelu", "x", "a", name="leak", alpha=0.1),
        node("LeakyRelu", "a", "b", name="steep", alpha=float("inf")),
        node("Reshape", "b s", "y", name="bend"),
    ]
    inputs = [value("x", ["batch", None, 4]), value("s", [2], np.int64)]
    model = save(tmp_path / "m.onnx", nodes, inputs, ["y"])
    shown = layerwalk.json("show", model)
    assert shown["inputs"][0] == {"name": "x", "dtype": "float32", "shape": ["batch", None, 4]}
    assert shown["source_ops"] == {"Constant": 1, "LeakyRelu": 2, "Reshape": 1}
    leak, steep, bend = shown["layers"]
    assert (leak["name"], leak["inputs"], leak["outputs"]) == ("leak", ["x"], ["a"])
    assert leak["descriptor"]["alpha"] == 0.1
    assert steep["descriptor"]["alpha"] == "inf"
    assert bend["descriptor"] == {"shape": {"runtime": "s"}, "allow_zero": False}
    assert "float32 [2, 3, 4]" in layerwalk("show", model, "--shape", "x=2x3x4").stdout


@pytest.mark.parametrize(
    ("name", "printable"),
    [
        (b'a"<b>&amp;', 'a"<b>&amp;'),
        (b"<script>x</script>]]>", "<script>x</script>]]>"),
        (b"back\\N\\x41\\", "back\\N\\x41\\"),
        (b"bell\x07\x1b[2J\n", "bell\\x07\\x1b[2J\\x0a"),
        (b"bad\xff\xc3", "bad\\xff\\xc3"),
        (" 层, [1] ".encode(), " 层, [1] "),
    ],
)
def test_names_stay_text(layerwalk, tmp_path, name, printable):
    # protobuf refuses invalid UTF-8, so the name replaces a stand-in of its length afterwards.
    mark = "Q" * len(name)
    nodes = [node(mark, [mark], ["y"], name=mark, domain="test", **{mark: mark})]
    model = save(tmp_path / "m.onnx", nodes, [value(mark, [mark])], ["y"], domains=["test"])
    model.write_bytes(model.read_bytes().replace(mark.encode(), name))

    assert printable in layerwalk("show", model).stdout
    exact = printable if b"\xff" in name else name.decode()
    assert layerwalk.json("show", model)["layers"][0]["name"] == exact

    layerwalk("draw", model, "-o", "m.svg")
    root = ElementTree.parse(tmp_path / "m.svg").getroot()
    assert [layer.get("data-name") for layer in groups(root, "layer")] == [printable]
    assert groups(root, "layer")[0].find(SVG + "text").text == printable

    layerwalk("draw", model, "-o", "m.dot")
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "m.dot"], capture_output=True, check=True)
    texts = [text.text for text in ElementTree.fromstring(drawn.stdout).iter(SVG + "text")]
    assert printable in texts

    layerwalk("snapshot", model, "-o", "m.xml")
    layerwalk("check", model, "m.xml", "--junit", "report.xml")
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert [case.get("name") for case in cases] == ["network", printable]


def test_the_name_of_a_property_stays_text(layerwalk, tmp_path):
    """A Barracuda memory gives a property its name."""
    model = Model()
    model.input("x", model.floats(1, 1, 1, 3))
    model.memories.append(([1, 1, 1, 3], "old\x1b[2J", "new"))
    model.outputs = [model.layer(100, ["x", "old\x1b[2J"], name="new")]
    shown = layerwalk("show", model.save(tmp_path / "m.nn")).stdout
    assert "memory old\\x1b[2J new" in shown
    assert "\x1b" not in shown
