"""`reduce` and `export`. What they write is checked with onnx and ONNX Runtime alone."""

import re
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pytest
from devices import Bench, every_tensor
from graphs import graph, node, save, value
from onnx import numpy_helper

X = np.random.default_rng(0).normal(size=(1, 2, 4, 4)).astype("f4")
PADS = np.array([0, 0, 1, 1, 0, 0, 1, 1])


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def open_report(folder):
    """Its operators, its inputs and its right outputs."""
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    model = onnx.load(folder / "model.onnx")

    def arrays(port, items):
        paths = [folder / f"test_data_set_0/{port}_{index}.pb" for index in range(len(items))]
        tensors = [onnx.load_tensor(path) for path in paths]
        assert [tensor.name for tensor in tensors] == [item.name for item in items]
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    operators = [item.op_type for item in model.graph.node]
    return operators, arrays("input", model.graph.input), arrays("output", model.graph.output)


def reduced(layerwalk, model, *options):
    """Reduces the first culprit, and checks that ONNX Runtime by itself is wrong on the result."""
    layerwalk("compare", model, "-o", "t.db", *options, status=1)
    assert "; confirmed" in layerwalk("reduce", "t.db@1", "t.db@2", "-o", "report").stdout
    folder = layerwalk.folder / "report"
    operators, inputs, outputs = open_report(folder)
    [got], [right] = session_of(folder / "model.onnx").run(None, inputs), outputs.values()
    assert got.shape != right.shape or not np.allclose(got, right, 1e-3, 1e-3)
    return operators, inputs, right


@pytest.mark.parametrize(
    ("case", "operators"),
    [
        ("pad_maxpool_19", ["Pad", "MaxPool"]),
        ("gemm_identity_transpose", ["Transpose", "MatMul", "Add"]),
        ("reshape_allowzero", ["Reshape", "Reshape"]),
        ("avgpool_ceil_18", ["AveragePool"]),
        ("double_qdq", ["QuantizeLinear", "DequantizeLinear"] * 2),
    ],
)
def test_known_bugs_reduce_to_themselves(layerwalk, shared, case, operators):
    folder = shared / "cases" / case
    found, _, right = reduced(layerwalk, folder / "model.onnx", "--inputs", folder)
    assert found == operators
    np.testing.assert_array_equal(right, np.load(folder / "expected_y.npy"), strict=True)


def test_a_fault_is_cut_out_of_a_network(layerwalk, fixtures, tmp_path):
    operators, inputs, right = reduced(layerwalk, fixtures / "padded-pool.onnx")
    assert operators == ["Pad", "MaxPool"]
    layerwalk("dump", "t.db@2", "-o", "b.npz")
    np.testing.assert_array_equal(inputs["stem"], np.load(tmp_path / "b.npz")["stem"])
    evaluator = onnx.reference.ReferenceEvaluator(str(tmp_path / "report/model.onnx"))
    np.testing.assert_array_equal(right, evaluator.run(None, inputs)[0])
    assert "layerwalk compare model.onnx" in (tmp_path / "report/README.txt").read_text()
    layerwalk("compare", "report/model.onnx", "--inputs", "report/test_data_set_0", status=1)

    before = sorted(tmp_path.rglob("*"))
    assert (
        "new or an empty"
        in layerwalk("reduce", "t.db@1", "t.db@2", "-o", "report", status=2).stderr
    )
    assert "agree" in layerwalk("reduce", "t.db@1", "t.db@1", "-o", "none", status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_a_wide_region_shrinks_to_the_layers_at_fault(layerwalk, fixtures):
    model = fixtures / "padded-pool.onnx"
    layerwalk("trace", model, "-o", "a.db")
    layerwalk("trace", model, "-o", "b.db", "-b", "onnxruntime", "--only", "scores")
    assert len(layerwalk.json("diff", "a.db", "b.db", status=1)["culprits"][0]["layers"]) == 9
    layerwalk("reduce", "a.db", "b.db", "-o", "report")
    assert open_report(layerwalk.folder / "report")[0] == ["Pad", "MaxPool"]


def test_a_fault_inside_a_branch_is_lifted_out_of_it(layerwalk, tmp_path):
    pooled = [
        node("Pad", "n pads", "p"),
        node("MaxPool", "p", "m", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    branches = {
        "then_branch": graph(pooled, [], [value("m", None)]),
        "else_branch": graph([node("Abs", "n", "a")], [], [value("a", None)]),
    }
    nodes = [node("Neg", "x", "n"), node("If", "c", "y", **branches)]
    inputs = [value("x", X.shape), value("c", [], "?")]
    save(tmp_path / "m.onnx", nodes, inputs, [value("y", None)], {"pads": PADS}, opset=19)
    assert reduced(layerwalk, "m.onnx")[0] == ["Pad", "MaxPool"]


def test_an_imported_fault_is_written_but_not_confirmed(layerwalk, tmp_path):
    nodes = [node("Neg", "x", "n"), node("Exp", "n", "e"), node("Abs", "e", "y")]
    arrays = every_tensor(save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"]), {"x": X})
    Bench(layerwalk).record({**arrays, "e": 2 * arrays["e"], "y": 2 * arrays["y"]})
    assert "not confirmed" in layerwalk("reduce", "a.db", "b.db", "-o", "report").stdout
    operators, inputs, outputs = open_report(tmp_path / "report")
    assert (operators, list(inputs)) == (["Exp"], ["n"])
    np.testing.assert_allclose(outputs["e"], np.exp(-X), rtol=1e-6)


def test_a_public_model_in_its_own_opset_is_the_same_network(layerwalk, shared, tmp_path):
    for path in sorted((shared / "models/onnx").glob("*.onnx")):
        own = [entry.version for entry in onnx.load(path).opset_import if entry.domain == ""]
        layerwalk("export", path, "-o", "m.onnx", *(["--opset", own[0]] if own else []))
        layerwalk("snapshot", path, "-o", "m.xml")
        layerwalk("check", "m.onnx", "m.xml")
        if "com.microsoft" not in str(onnx.load(path).opset_import):
            onnx.checker.check_model(tmp_path / "m.onnx")
        session_of(tmp_path / "m.onnx")


def test_a_tolerance_may_name_a_layer_that_is_cut_away(layerwalk, fixtures, tmp_path):
    layerwalk("compare", fixtures / "padded-pool.onnx", "-o", "t.db", status=1)
    layerwalk("reduce", "t.db@1", "t.db@2", "-o", "report", "--tolerance", "scores=1e-3,1e-3")
    assert open_report(tmp_path / "report")[0] == ["Pad", "MaxPool"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("options = 'threads=1,lib=' || ?", "; confirmed"),
        ("options = '', backend = 'onnxruntime:lib=' || ?", "names no backend"),
    ],
)
def test_a_library_that_came_with_a_trace_is_not_loaded(
    layerwalk, fixtures, tmp_path, change, said
):
    layerwalk("compare", fixtures / "padded-pool.onnx", "-o", "t.db", status=1)
    (tmp_path / "sent.so").write_text("Loading this fails.")
    with closing(sqlite3.connect(tmp_path / "t.db")) as trace, trace:
        trace.execute(f"UPDATE runs SET {change} WHERE id = 2", [str(tmp_path / "sent.so")])
    status = 2 * ("backend" in change)
    result = layerwalk("reduce", "t.db@1", "t.db@2", "-o", "report", status=status)
    assert said in result.stdout + result.stderr


def test_the_suggested_command_keeps_the_backend_in_one_word(layerwalk, fixtures, tmp_path):
    layerwalk("compare", fixtures / "padded-pool.onnx", "-o", "t.db", status=1)
    with closing(sqlite3.connect(tmp_path / "t.db")) as trace, trace:
        trace.execute("UPDATE runs SET options = 'threads= 1' WHERE id = 2")
    layerwalk("reduce", "t.db@1", "t.db@2", "-o", "report")
    command = re.search("To see it: (.*)", (tmp_path / "report/README.txt").read_text())[1]
    assert shlex.split(command)[-1] == "onnxruntime:threads= 1"


def test_a_fault_that_does_not_show_again_writes_nothing(layerwalk, tmp_path):
    nodes = [node("Neg", "x", "n"), node("Exp", "n", "e"), node("Abs", "e", "y")]
    arrays = every_tensor(save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"]), {"x": X})
    Bench(layerwalk).record({**arrays, "e": 2 * arrays["e"], "y": 2 * arrays["y"]})
    with closing(sqlite3.connect(tmp_path / "b.db")) as trace, trace:
        trace.execute("UPDATE runs SET backend = 'onnxruntime', options = ''")
    before = sorted(tmp_path.iterdir())
    refusal = layerwalk("reduce", "a.db", "b.db", "-o", "report", "--rtol=1e-3", status=2).stderr
    assert "even with all the layers around it" in refusal
    assert sorted(tmp_path.iterdir()) == before
