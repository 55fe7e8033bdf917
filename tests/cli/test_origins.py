"""Layers of PyTorch's exports are called by their modules, and point to their lines of Python."""

import inspect
import sqlite3
from contextlib import closing
from pathlib import Path

import graphs
import numpy as np
import onnx
import pytest
from graphs import node, value
from operators import normal

STACK = """File "/home/someone/private/net.py", line {line}, in forward
    x = self.step(x)
  File "/venv/lib/site-packages/torch/nn/modules/linear.py", line 134, in forward
    return F.linear(input, self.weight, self.bias)"""


def exported(path, gain=2.0, blocks=3):
    """Residual blocks with the metadata that the exporter writes. `gain` is that of the second."""
    rng = np.random.default_rng(0)
    nodes, weights = [], {}
    for i in range(blocks):
        weights |= {f"w{i}": normal(rng, 8, 8), f"g{i}": np.float32(gain if i == 1 else 2)}
        for operator, inputs, output, module in [
            ("MatMul", f"x{i} w{i}", f"p{i}", ".mlp.up"),
            ("Tanh", f"p{i}", f"t{i}", ".mlp"),
            ("Mul", f"t{i} g{i}", f"s{i}", ".mlp.gain"),
            ("Add", f"x{i} s{i}", f"x{i + 1}", ""),
        ]:
            made = node(operator, inputs, output, name=f"node_{len(nodes)}")
            scopes = ["", f"layers.{i}", f"layers.{i}{module}", made.name]
            notes = {"name_scopes": repr(scopes), "stack_trace": STACK.format(line=10 + len(nodes))}
            for key, text in notes.items():
                made.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=text)
            nodes.append(made)
    return graphs.save(path, nodes, [value("x0", [2, 8])], [f"x{blocks}"], weights)


@pytest.fixture
def twins(tmp_path):
    return exported(tmp_path / "a.onnx"), exported(tmp_path / "b.onnx", gain=2.5)


def test_a_verdict_names_the_module_and_the_line(layerwalk, twins, tmp_path):
    printed = layerwalk("compare", *twins, "--html", "r.html", status=1).stdout
    assert 'at "layers.1.mlp.gain" (Mul)' in printed
    assert "layers.1.mlp.gain (node_6): arithmetic" in printed
    assert "source  net.py:16: x = self.step(x)\n" in printed
    page = (tmp_path / "r.html").read_text()
    assert "net.py:16" in page
    assert "someone" not in page + printed


def test_a_stored_trace_needs_no_model_for_that(layerwalk, twins, tmp_path):
    for model in twins:
        layerwalk("trace", model, "-o", f"{model.stem}.db@{model.stem}")
        model.unlink()
    layerwalk("merge", "a.db", "b.db", "-o", "t.db")
    (culprit,) = layerwalk.json("diff", "t.db@a", "t.db@b", status=1)["culprits"]
    assert culprit["layers"] == ["node_6"]
    found = [culprit["layer_details"][0][key] for key in ("label", "module", "file", "line")]
    assert found == ["layers.1.mlp.gain", "layers.1.mlp.gain", "net.py", 16]
    assert b"someone" not in (tmp_path / "t.db").read_bytes()


def test_a_change_is_listed_by_its_module(layerwalk, twins):
    assert "~ layers.1.mlp.gain (" in layerwalk("diff", *twins, "--literal", status=1).stdout


def test_globs_match_modules(layerwalk, twins, tmp_path):
    layerwalk("compare", *twins, "--tolerance", "layers.1.mlp.up=99,0", status=1)
    layerwalk("compare", *twins, "--tolerance", "layers.[12]*=99,0")
    refusal = layerwalk("compare", *twins, "--tolerance", "layers.1.mlp.gian=1,0", status=2)
    assert 'did you mean "layers.1.mlp.gain"' in refusal.stderr
    layerwalk("trace", twins[0], "--only", "layers.*.mlp.up", "-o", "t.db")
    query = """SELECT name FROM tensor_values v JOIN tensors t ON t.id = tensor
               WHERE v.role = 'traced' AND NOT is_output"""
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        assert database.execute(query).fetchall() == [("p0",), ("p1",), ("p2",)]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ('<some module="*.up" kind="matmul" count="3"/>', 0),
        ('<none module="layers.2.*" source-op="Tanh"/>', 1),
        ('<none name="layers.*"/>', 0),
        ('<only module="layers.0*|layers.1*"/>', 1),
        ('<layer name="node_4" module="layers.1.mlp.up"/>', 0),
        ('<layer name="node_4" module="layers.0.mlp.up"/>', 1),
    ],
)
def test_rules_state_modules(layerwalk, twins, tmp_path, rule, status):
    (tmp_path / "s.xml").write_text(f'<specification version="1">{rule}</specification>')
    layerwalk("check", twins[0], "s.xml", status=status)


def test_pictures_name_modules(layerwalk, twins, tmp_path):
    layerwalk("draw", twins[0], "--around", "layers.1.mlp.up", "-o", "part.svg")
    part = (tmp_path / "part.svg").read_text()
    assert ">layers.1.mlp.up<" in part
    assert "net.py:14" in part
    layerwalk("draw", twins[0], "--overview", "--names", "-o", "all.svg")
    assert ">layers.{0…2}<" in (tmp_path / "all.svg").read_text()


def test_pictures_write_nested_modules_with_dots(layerwalk, twins, tmp_path):
    model = onnx.load(twins[0])
    for made in model.graph.node:
        scopes = made.metadata_props[0]
        scopes.value = scopes.value.replace("'layers", "'body.layers").replace("''", "'', 'body'")
    model.graph.node.append(node("Softmax", "x3", "y", name="head"))
    model.graph.output[0].name = "y"
    onnx.save(model, tmp_path / "nested.onnx")
    layerwalk("draw", "nested.onnx", "--overview", "--names", "-o", "all.svg")
    assert ">body.layers.{0…2}<" in (tmp_path / "all.svg").read_text()


@pytest.mark.large
def test_the_exporter_itself_gives_modules_and_lines(layerwalk, tmp_path):
    torch = pytest.importorskip("torch")

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.up = torch.nn.Linear(4, 4, bias=False)

        def forward(self, x):
            y = self.up(x)
            return torch.tanh(y) + x

    model = torch.nn.Sequential(Block(), Block()).eval()
    torch.onnx.export(model, (torch.ones(2, 3, 4),), tmp_path / "m.onnx", verbose=False)
    layers = layerwalk.json("show", "m.onnx")["layers"]
    nodes = onnx.load(tmp_path / "m.onnx").graph.node
    assert [layer["name"] for layer in layers] == [item.name for item in nodes]
    assert [layer["module"] for layer in layers] == ["0.up", "0", "0", "1.up", "1", "1"]
    start = inspect.getsourcelines(Block.forward)[1]
    assert [layer["line"] - start for layer in layers] == [1, 2, 2] * 2
    assert {layer["file"] for layer in layers} == {Path(__file__).name}
    assert layers[0]["code"] == "y = self.up(x)"
    assert "\n1.up " in layerwalk("show", "m.onnx").stdout


@pytest.mark.large
def test_a_convolution_that_took_in_its_norm_keeps_its_own_module(layerwalk, tmp_path):
    torch = pytest.importorskip("torch")
    model = torch.nn.Sequential()
    model.add_module("stem", torch.nn.Conv2d(3, 4, 3))
    model.add_module("norm", torch.nn.BatchNorm2d(4))
    model.norm.running_var += 1
    torch.onnx.export(model.eval(), (torch.zeros(1, 3, 8, 8),), tmp_path / "m.onnx")
    (layer,) = layerwalk.json("show", "m.onnx")["layers"]
    assert (layer["kind"], layer["module"]) == ("conv", "stem")
