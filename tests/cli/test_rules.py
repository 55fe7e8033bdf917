"""Patterns, rules, the schema, and what a snapshot pins and `check --update` keeps."""

import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from conftest import BUILD, Command
from edits import with_attribute, with_layer, with_weight
from graphs import node, save, value


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A 1x9 convolution in QDQ form, a depthwise one, and a layer that nobody knows."""
    nodes = [
        node("DequantizeLinear", "codes step", "w", name="block1/dq"),
        node("Conv", "image w", "a", name="block1/conv"),
        node("LeakyRelu", "a", "b", name="block1/act", alpha=0.1),
        node("Conv", "b v", "c", name="block2/conv", group=4, strides=[2, 2]),
        node("Pow", "c two", "d", name="square"),
        node("Reshape", "d sizes", "y", name="flat"),
        node("Mystery", "a", "z", name="odd", domain="test", mode="fast"),
    ]
    weights = {
        "codes": np.ones((4, 3, 1, 9), np.int8),
        "step": np.float32(0.5),
        "v": np.full((4, 1, 3, 3), 0.25, "f"),
        "two": np.float32(2),
    }
    inputs = [value("image", ["n", 3, 9, 17]), value("sizes", [2], np.int64)]
    path = tmp_path_factory.mktemp("rules") / "m.onnx"
    return save(path, nodes, inputs, ["y", "z"], weights, domains=["test"])


def check(layerwalk, model, statements, status, *options):
    text = f'<specification version="1">\n{statements}\n</specification>'
    (layerwalk.folder / "s.xml").write_text(text)
    result = layerwalk("check", model, "s.xml", *options, status=status)
    return result.stdout + result.stderr


HOLD = """
<layer name="block1/act" alpha="0.1"/>
<layer name="block1/act" kind="activation" alpha="..0.1" function="relu | leaky_relu"/>
<layer name="block1/act" alpha="0.11 +- 0.011" beta="0±0"/>
<layer name="block1/act" alpha="0.101+-1 %"/>
<layer name="block1/conv" kernel="1 8..9" strides="* 1|2" pads="all 0" dilations="any 1"/>
<layer name="flat" shape="runtime"><input role="shape" name="sizes" constant="false"/></layer>
<layer name="square"><input from="block2/*" from-kind="conv"/><input values="2"/></layer>
<every source-op="Co*" count="2"><output shape="n 4 ..9 ..9" rank="4" dtype="float32"/></every>
<every family="convolution" name="block1*"><input role="weights" stored-as="int8"/></every>
<every kind="conv" strides="2 2"><where groups="2.."/><input index="all" dtype="float32"/></every>
<every kind="conv" kernel="all ..7"><except><output to-kind="activation"/></except></every>
<every kind="pool" count="0.." size="all ..3"/>
<some kind="opaque|conv" count="3"/>
<some kind="opaque" type="Mystery"><attribute name="mode" value="fast"/></some>
<none kind="conv" kernel="all 8.."/>
<none kind="reshape" shape="any 0"><except shape="runtime"/></none>
<none kind="conv"><input index="any" dtype="int8"/></none>
<order><step kind="dequantise"/><step kind="conv" count="2"/><step name="flat"/></order>
<every kind="conv" kernel="1 9|3 3" strides="[1 1]|[2 2]"/>
<none kind="conv" kernel="[3 9] | [9 1] | [3 3 3]"/>
<only kind="conv|activation|dequantise|arithmetic|reshape"><except kind="opaque"/></only>
<only source-op="Conv|*Relu | Pow|Reshape|Dequantize*|Mystery"/>
<only kind="conv" groups="1|4n"><where name="*/conv"/></only>
<every kind="conv"><input role="weights" bytes="..0.5 kB" shape="2n * * 3n"/></every>
<layer name="block1/conv"><input index="1" scales="0.5" zero-points="all 0" axis="1"/></layer>
<total layers="7" parameters="146" weight-bytes="0.26kB" multiply-adds="1 k..1M"/>
"""


def test_true_statements_hold(layerwalk, model):
    assert check(layerwalk, model, HOLD, 0).startswith("passed")


FAIL = {
    '<layer name="block1/act" alpha="0.102+-1%"/>': "alpha is 0.1, expected 0.102+-1%",
    '<layer name="block1/act" alpha="..0.0999"/>': "alpha is 0.1, expected ..0.0999",
    '<layer name="block1/act" groups="1"/>': "groups is absent, expected 1",
    '<layer name="block1/conv" kernel="1"/>': "kernel is [1, 9], expected [1]",
    '<layer name="block1/conv" kernel="1 9 *"/>': "kernel is [1, 9], expected [1, 9, *]",
    '<layer name="square"><input index="1" values="3"/></layer>': "values is [2], expected [3]",
    '<layer name="square"><input values="all *"/></layer>': "values is not constant",
    '<layer name="square"><output to="odd"/></layer>': "output 0 to is flat, expected odd",
    '<layer name="square"><input scales="all *"/></layer>': "scales is absent",
    '<layer name="flat" shape="all *"/>': "shape is runtime, expected all *",
    '<input name="image" shape="..8 3 9 17"/>': "shape is [n, 3, 9, 17], expected [..8, 3,",
    '<none kind="opaque" title="NPU"/>': "(opaque): such a layer is present, expected absent (NPU)",
    '<none kind="conv" kernel="any 8.."/>': "block1/conv (conv): such a layer is present",
    '<none kind="reshape" shape="any 0"/>': "flat (reshape): such a layer is not ruled out",
    '<none name="square"><output shape="any 99.."/></none>': "not ruled out before a run",
    '<none name="odd"><output index="any" rank="5.."/></none>': "not ruled out before a run",
    '<every kind="conv" kernel="all ..7"/>': "kernel is [1, 9], expected all ..7",
    '<every kind="conv"><input role="weights" stored-as="int8|uint8"/></every>': (
        "block2/conv (conv): input weights stored-as is float32, expected int8 or uint8"
    ),
    '<every kind="conv"><input role="bias"/></every>': "input bias is absent, expected present",
    '<every name="blok*" kernel="all ..7"/>': "matching layers is 0, expected 1 or more",
    '<every kind="conv" groups="1"><except name="block*"/></every>': "matching layers is 0",
    '<some kind="conv" count="3.."/>': "matching layers is 2, expected 3..",
    '<some kind="reshape" shape="1 *" count="0"/>': "is 0 (and 1 more that only a run can decide)",
    '<order><step name="square"/><step name="odd"/></order>': "odd (opaque): a path from the step",
    '<order><step name="flat"/><step name="square"/></order>': "square (arithmetic): a path from",
    '<order><step name="square"/><step kind="pool"/></order>': "matching layers is 0",
    '<total weight-bytes="..259"/>': "weight-bytes is 260, expected ..259",
    '<total activation-bytes="..1 GB"/>': "activation-bytes is unknown while some shapes are open",
    '<none kind="conv" kernel="3 3|5 5"/>': "block2/conv (conv): such a layer is present",
    '<every kind="conv" kernel="[3 3]|[5 5]"/>': "kernel is [1, 9], expected [3, 3] or [5, 5]",
    '<none><input role="weights" shape="4 1 3 3|4 1 5 5"/></none>': "put each in brackets",
    '<none source-op="Relu|Pow"/>': "square (arithmetic): such a layer is present",
    '<only kind="conv|activation"/>': "square (arithmetic): kind is arithmetic, expected conv or",
    '<only source-op="Conv|*e*"/>': 'square (arithmetic): source-op is "Pow"',
    '<every kind="conv" groups="8n"/>': "groups is 4, expected 8n",
    '<every name="block1/conv"><input index="1" bytes="..431"/></every>': "bytes is 432",
    '<none name="square"><output bytes="1 GB.."/></none>': "not ruled out before a run",
    '<layer name="block1/conv"><input index="1" scales="all ..0.1"/></layer>': "scales is [0.5]",
    '<layer name="block1/conv"><input index="1" zero-points="any 1.."/></layer>': "points is [0]",
}


def test_false_statements_are_named_at_their_lines(layerwalk, model):
    lines = check(layerwalk, model, "\n".join(FAIL), 1, "--junit", "r.xml").splitlines()
    for number, (statement, message) in enumerate(FAIL.items(), 2):
        own = [line for line in lines if line.startswith(f"s.xml:{number}: ")]
        assert any(message in line for line in own), (statement, own)
    cases = ElementTree.parse(layerwalk.folder / "r.xml").iter("testcase")
    failed = {case.get("name") for case in cases if case.find("failure") is not None}
    assert {"NPU", "<total> on line 28", "block1/act"} <= failed


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('<none kind="MaxPool"/>', 'kind: there is no kind "MaxPool"; did you mean "pool"?'),
        ('<none kind="conv|sofmax"/>', 'did you mean "softmax"?'),
        ('<none family="convolutions"/>', 'did you mean "convolution"?'),
        ('<none kind="pool" kernel="3 3"/>', '<none> has no attribute "kernel"; did you mean'),
        ('<none dilatoins="2 2"/>', 'did you mean "dilations"?'),
        ('<none sourceop="If"/>', 'did you mean "source-op"?'),
        ('<none type="avrage"/>', "there is no choice"),
        ('<none kind="conv"><input role="weight"/></none>', 'did you mean "weights"?'),
        ('<none><output dtpye="int8"/></none>', 'did you mean "dtype"?'),
        ('<none><output dtype="float"/></none>', 'there is no element type "float"'),
        ('<evrey kind="conv"/>', "cannot hold <evrey>; did you mean <every>?"),
        ('<none kind="conv" kernel="8.."/>', 'write "all" or "any" before a lone range'),
        ('<none kind="conv" groups="4..2"/>', '"4..2" is not a range'),
        ('<none kind="conv pool"/>', "it takes one value, and has 2; write a|b"),
        ('<none kind="conv" count="1"/>', 'has no attribute "count"'),
        ('<every kind="conv"><except/></every>', "<except> states nothing"),
        ('<total weight-bytes="..2mb"/>', "is not a range"),
        ('<every kind="conv|activation"/>', "asserts nothing of them; <only> says"),
        ("<only/>", "<only> states nothing"),
        ('<none kind="conv" kernel="[3|4 3]|[5 5]"/>', "and no | of its own"),
        ('<none kind="conv" kernel="2n"/>', 'write "all" or "any"'),
        ("<total/>", "<total> states nothing"),
        ('<order><step kind="conv"/></order>', "needs two"),
    ],
)
def test_a_rule_that_is_not_understood_is_an_error(layerwalk, model, statement, message):
    output = check(layerwalk, model, statement, 2)
    assert output.startswith("layerwalk: s.xml:2: ")
    assert message in output


def test_rules_as_editors_save_them_read_the_same(layerwalk, model, tmp_path):
    clean = check(layerwalk, model, "\n".join([*FAIL, HOLD]), 1)
    root = ElementTree.parse(tmp_path / "s.xml").getroot()
    for element in root.iter():
        spaced = {name: f" {text.replace(' ', '  ')} " for name, text in element.attrib.items()}
        element.attrib = dict(reversed(spaced.items()))
    text = ElementTree.tostring(root, encoding="unicode").replace("\n", " <!-- Note. -->\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "s.xml").write_bytes(text.encode(encoding))
        saved = layerwalk("check", model, "s.xml", status=1).stdout
        assert sorted(saved.splitlines()) == sorted(clean.splitlines())


def test_the_schema_takes_what_check_takes(layerwalk, model, tmp_path, fixtures):
    def is_valid(path):
        command = [
            "xmllint",
            "--noout",
            "--nonet",
            "--schema",
            BUILD / "cli/specification.xsd",
            path,
        ]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    check(layerwalk, model, "\n".join([*FAIL, HOLD]), 1)
    assert is_valid(tmp_path / "s.xml")
    assert is_valid(fixtures / "version-1.xml")
    for wrong in ('<none kind="cnov"/>', '<none layout="nhcw"/>', '<none stride="1"/>', "<all/>"):
        check(layerwalk, model, wrong, 2)
        assert not is_valid(tmp_path / "s.xml")


def test_a_specification_of_version_1_still_holds(layerwalk, fixtures):
    """The file is never regenerated: every release must read it as it is."""
    specification = fixtures / "version-1.xml"
    layerwalk("check", fixtures / "tiny-cnn.onnx", specification)
    output = layerwalk("check", fixtures / "padded-pool.onnx", specification, status=1).stdout
    assert "pool (pool): size is [3, 3], expected [2, 2]" in output
    assert "pad (pad): such a layer is present" in output


@pytest.mark.parametrize(
    ("weight", "message", "graph_only_status"),
    [
        ("two", "square (arithmetic): input 1 values is [3], expected [2]", 1),
        ("step", "input 1 values is [1.5], expected [0.5]", 0),
        ("codes", "block1/dq (dequantise): input 0 hash is", 0),
        ("v", "block2/conv (conv): input 1 hash is", 0),
    ],
)
def test_what_a_snapshot_pins_of_weights(layerwalk, model, weight, message, graph_only_status):
    layerwalk("snapshot", model, "-o", "whole.xml")
    layerwalk("snapshot", model, "-o", "graph.xml", "--graph-only")
    onnx.save(with_weight(onnx.load(model), weight, lambda w: w + 1), layerwalk.folder / "b.onnx")
    assert message in layerwalk("check", "b.onnx", "whole.xml", status=1).stdout
    layerwalk("check", "b.onnx", "graph.xml", status=graph_only_status)


def test_a_snapshot_pins_quantisation(layerwalk, shared, tmp_path):
    model = shared / "models/tflite/mlperf-resnet8-int8.tflite"
    layerwalk("snapshot", model, "-o", "m.xml")
    text = (tmp_path / "m.xml").read_text()
    for before, after in [('zero-points="-128"', 'zero-points="-127"'), ('n-hash="', 'n-hash="0')]:
        (tmp_path / "s.xml").write_text(text.replace(before, after, 1))
        assert "1 mismatch " in layerwalk("check", model, "s.xml", status=1).stdout


def test_one_change_alters_one_line_and_an_update_makes_it(layerwalk, model, tmp_path):
    onnx.save(with_attribute(onnx.load(model), 2, "alpha", 0.25), tmp_path / "b.onnx")
    layerwalk("snapshot", model, "-o", "a.xml", "--graph-only")
    layerwalk("snapshot", "b.onnx", "-o", "b.xml", "--graph-only")
    before, after = ((tmp_path / name).read_text() for name in ("a.xml", "b.xml"))
    assert after == before.replace('alpha="0.1"', 'alpha="0.25"') != before
    assert "alpha is 0.25" in layerwalk("check", "b.onnx", "a.xml", "--update").stdout
    assert (tmp_path / "a.xml").read_text() == after


def test_an_update_keeps_what_a_person_wrote(model, tmp_path):
    layerwalk = Command(tmp_path)
    layerwalk("snapshot", model, "-o", "m.xml")
    text = (tmp_path / "m.xml").read_text()
    written = {
        "<specification": "<!-- Above all. -->\n<specification",
        '  <input name="image"': '  <!-- Limits. --><total layers="..8"/><input name="image"',
        '  <layer name="square"': '  <!-- Before. -->\n  <layer name="square"',
        '    <output name="d"': '    <!-- Inside. -->\n    <output name="d"',
        'alpha="0.1"': 'alpha="0..0.2"',
        "</specification>": '  <none kind="pool"/>\n</specification>',
    }
    for before, after in written.items():
        text = text.replace(before, after, 1)
    (tmp_path / "m.xml").write_text(text)
    longer = with_layer(onnx.load(model), 4)
    onnx.save(longer, tmp_path / "b.onnx")
    layerwalk("check", "b.onnx", "m.xml", "--update")
    updated = (tmp_path / "m.xml").read_text()
    for part in (
        "Above all.",
        "Limits.",
        "<total",
        "Before.",
        "Inside.",
        "0..0.2",
        "<none",
        '"new"',
    ):
        assert updated.count(part) == 1, part
    assert updated.index("<total") < updated.index("<input") < updated.index("<none")
    layerwalk("check", model, "m.xml", status=1)

    longer.graph.node.append(node("Neg", "a", "spare"))
    onnx.save(longer, tmp_path / "b.onnx")
    output = layerwalk("check", "b.onnx", "m.xml", "--update", status=1).stdout
    assert output.splitlines()[-2].endswith("layers is 9, expected ..8")


def test_an_update_leaves_a_written_specification_alone(layerwalk, model, tmp_path):
    assert "not a snapshot" in check(layerwalk, model, '<layer name="gone"/>', 2, "--update")
    assert "gone" in (tmp_path / "s.xml").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["s.xml"]


def test_one_value_for_a_list_does_not_slip_through_a_none(layerwalk, model):
    check(layerwalk, model, '<none kind="conv" kernel="7"/>', 0)
    check(layerwalk, model, '<none kind="conv" kernel="9"/>', 1)
    said = layerwalk("check", model, "s.xml", status=1).stdout
    assert "block1/conv" in said and '"any"' in said and "block2" not in said


def test_a_title_given_as_a_kind_is_explained(layerwalk, model):
    check(layerwalk, model, '<none kind="relu"/>', 2)
    said = layerwalk("check", model, "s.xml", status=2).stderr
    assert 'kind="activation" function="relu"' in said


def test_blank_lines_before_the_declaration_count_as_lines(layerwalk, model, tmp_path):
    rules = '<specification version="1">\n<none kind="opaque"/></specification>'
    (tmp_path / "s.xml").write_text(f'\n  <?xml version="1.0"?>\n{rules}')
    assert layerwalk("check", model, "s.xml", status=1).stdout.startswith("s.xml:4: odd")
