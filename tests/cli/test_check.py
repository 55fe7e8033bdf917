"""`snapshot` and `check`."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from graphs import graph, node, save, value


def build(path, stride=2, operands="a b", extra=(), batch=1, mode=None, branches=("Relu", "Neg")):
    attributes = {"mode": mode} if mode else {}
    then, otherwise = (graph([node(op, "d", op, name=op)], [], [op]) for op in branches)
    nodes = [
        node("Conv", "image w", "a", name="stem", strides=[stride, stride]),
        node("Relu", "a", "b", name="act"),
        node("Sub", operands, "c", name="gap"),
        node("Mystery", "c", "d", name="odd", domain="test", **attributes),
        node("If", "flag", "y", name="choose", then_branch=then, else_branch=otherwise),
        *extra,
    ]
    inputs = [value("image", [batch, 3, 9, 9]), value("flag", [], bool)]
    return save(path, nodes, inputs, ["y"], {"w": np.ones((8, 3, 3, 3), "f")}, domains=["test"])


@pytest.fixture
def model(layerwalk, tmp_path):
    path = build(tmp_path / "m.onnx")
    layerwalk("snapshot", path, "-o", "m.xml")
    return path


@pytest.fixture
def check(layerwalk, tmp_path, model):
    """Checks the model against statements, which start on line 2."""

    def run(statements, status):
        text = f'<specification version="1">\n{statements}\n</specification>'
        (tmp_path / "s.xml").write_text(text)
        result = layerwalk("check", model, "s.xml", status=status)
        return result.stdout + result.stderr

    return run


def test_a_changed_stride_is_named(layerwalk, tmp_path, model):
    spec = tmp_path / "m.xml"
    spec.write_text(spec.read_text().replace('strides="2 2"', 'strides="2 1"'))
    result = layerwalk("check", model, "m.xml", "--junit", "report.xml", status=1)
    message = "stem (conv): strides is [2, 2], expected [2, 1]"
    assert result.stdout.splitlines()[:-1] == [f"m.xml:6: {message}"]
    report = ElementTree.parse(tmp_path / "report.xml")
    assert report.find("testsuite").get("failures") == "1"
    assert [failure.get("message") for failure in report.iter("failure")] == [message]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stride": 1}, "stem (conv): output 0 shape is [1, 8, 7, 7], expected [1, 8, 4, 4]"),
        ({"operands": "b a"}, 'input 0 is "b", expected "a"'),
        ({"extra": [node("Neg", "a", "z", name="new")]}, "layer is present, expected absent"),
        ({"batch": "n"}, "network: input 0 shape is [n, 3, 9, 9], expected [1, 3, 9, 9]"),
        ({"mode": "fast"}, 'odd (opaque): attributes.mode is "fast", expected absent'),
        ({"branches": ("Neg", "Relu")}, 'place is graph 0 of "choose", expected graph 1'),
        ({"branches": ("Abs", "Neg")}, "Relu: layer is absent, expected present"),
    ],
)
def test_a_snapshot_notices_a_changed_model(layerwalk, model, change, message):
    build(model, **change)
    assert message in layerwalk("check", model, "m.xml", status=1).stdout


def test_every_value_in_a_snapshot_is_compared(layerwalk, tmp_path, model):
    build(model, mode="fast")
    layerwalk("snapshot", model, "-o", "m.xml")
    text = (tmp_path / "m.xml").read_text()
    values = list(re.finditer(r'(?<==")[^"]*(?=")', text))[4:]
    assert len(values) > 70
    others = {"float32": "int8", "bool": "int8", "explicit": "same_upper", "nchw": "nhwc"}
    others |= {"oihw": "ohwi", "none": "relu", "relu": "tanh", "false": "true"}
    for found in values:
        if text[: found.start()].endswith((' kind="', ' operation="', ' function="')):
            continue
        other = others.get(found[0], found[0] + "7")
        (tmp_path / "s.xml").write_text(text[: found.start()] + other + text[found.end() :])
        layerwalk("check", model, "s.xml", status=1)


def test_only_what_is_stated_is_compared(check):
    check('<layer name="stem" kind="conv" strides="[2, 2]" pads="0 0 0 0"/>', 0)
    check('<layer name="Relu" source-op="Relu"/><input name="flag" dtype="bool" shape=""/>', 0)
    check('<layer name="stem"><input index="1" shape="8 * 3 3"/></layer>', 0)
    assert "groups is 1, expected 0" in check('<layer name="stem" kind="conv" groups="0"/>', 1)
    assert "expected runtime" in check('<layer name="stem" kind="conv" pads="runtime"/>', 1)
    assert "kind is conv, expected pool" in check('<layer name="stem" kind="pool"/>', 1)
    assert 'expected present; did you mean "stem"?' in check('<layer name="stme"/>', 1)
    assert "did you mean" not in check('<layer name="xylophone"/>', 1)
    assert 'output "z" is absent' in check('<output name="z"/>', 1)
    assert "input count is 2, expected 3" in check('<layer name="stem" input-count="3"/>', 1)


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ('<layer name="stem" kind="convolution"/>', 's.xml:2: kind: there is no kind "convol'),
        (
            '<layer name="stem" kind="conv" stride="2"/>',
            'attribute "stride"; did you mean "strides"?',
        ),
        ('<layer name="stem" kind="conv" strides="2x2"/>', 's.xml:2: strides: "2x2" is not a'),
        ('<layer name="stem" kind="conv" layout="x"/>', "It is one of nchw, nhwc"),
        ('<layer kind="conv"/>', "s.xml:2: <layer> needs a name"),
        ('<layer name="stem">\n<weights/></layer>', "s.xml:3: <layer> cannot hold <weights>"),
        ('<layer name="stem">groups=2</layer>', "stray text"),
        ('<input name="image" type="int8"/>', 's.xml:2: <input> has no attribute "type"'),
        ('<input name="image" shape="1x3"/>', "is not a dimension"),
        ("<!-- Nothing. -->", "s.xml:1: the specification asserts nothing"),
        ('<layer name="stem">', "s.xml:3: not well-formed XML"),
        pytest.param("\n" * 70000 + "<rule/>", "s.xml:70002: ", id="far down"),
    ],
)
def test_what_is_not_understood_is_an_error(check, statements, message):
    output = check(statements, 2)
    assert message in output
    assert output.count("\n") == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it_reads_the_same(layerwalk, tmp_path, model, encoding):
    clean = layerwalk("check", model, "m.xml").stdout
    text = (tmp_path / "m.xml").read_text().split("\n", 1)[1]
    text = re.sub(r'="([^"]*)"', r' = " \1 "', text).replace("\n", " <!-- Note. -->\r\n")
    (tmp_path / "s.xml").write_bytes(text.encode(encoding))
    assert layerwalk("check", model, "s.xml").stdout == clean


def test_entities_and_later_versions_are_refused(layerwalk, tmp_path, model):
    (tmp_path / "part.xml").write_text('<layer name="stem"/>')
    (tmp_path / "s.xml").write_text(
        '<!DOCTYPE specification [<!ENTITY part SYSTEM "part.xml">]>'
        '<specification version="1">&part;</specification>'
    )
    assert "DOCTYPE" in layerwalk("check", model, "s.xml", status=2).stderr
    (tmp_path / "s.xml").write_text('<specification new="1" version="2"/>')
    assert "version 2 needs a later" in layerwalk("check", model, "s.xml", status=2).stderr


def test_outputs_never_replace_inputs(layerwalk, tmp_path, model):
    before = model.read_bytes(), (tmp_path / "m.xml").read_bytes()
    layerwalk("snapshot", model, "-o", model, status=2)
    layerwalk("check", model, "m.xml", "--junit", model, status=2)
    layerwalk("check", model, "m.xml", "--junit", "./m.xml", status=2)
    assert (model.read_bytes(), (tmp_path / "m.xml").read_bytes()) == before
