"""Memory, times and providers on ONNX Runtime."""

import resource
import signal
import subprocess

import graphs
import numpy as np
import onnx
import pytest
from conftest import BUILD
from graphs import node, value
from onnx.numpy_helper import from_array
from test_onnxruntime_fusions import build, residual
from traced import Traced, rows

COMMAND = BUILD / "cli" / "layerwalk"


def test_pieces_give_the_same_values_as_the_whole(layerwalk, tmp_path):
    build(tmp_path / "m.onnx", residual)
    hashes = []
    for memory in ("1GiB", "1"):
        arguments = ["-b", "onnxruntime", "--samples=2", "--memory", memory, "-o", f"{memory}.db"]
        layerwalk("trace", "m.onnx", *arguments)
        database = tmp_path / f"{memory}.db"
        assert rows(database, "SELECT fidelity FROM runs") == [{"fidelity": "exact"}]
        hashes.append(
            rows(database, "SELECT sample, tensor, hash FROM tensor_values ORDER BY 1, 2")
        )
    assert hashes[0] == hashes[1]
    assert len(hashes[0]) > 10


def trace_limited(tmp_path, kind, limit, options):
    def restrict():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (limit, limit))

    arguments = f"trace m.onnx -b onnxruntime:threads=1 -o t.db {options}".split()
    return subprocess.run(
        [COMMAND, *arguments], cwd=tmp_path, preexec_fn=restrict, capture_output=True, check=False
    )


@pytest.mark.large
@pytest.mark.parametrize(
    ("options", "status"), [("--memory=32M", 0), ("--memory=4G", 2), ("--memory=4G --only=t7", 0)]
)
def test_a_chain_that_is_larger_than_the_memory_allowed(tmp_path, options, status):
    nodes = [node("Add", f"t{i} t0", f"t{i + 1}") for i in range(80)]
    graphs.save(tmp_path / "m.onnx", nodes, [value("t0", [1 << 20])], ["t80"])
    result = trace_limited(tmp_path, resource.RLIMIT_DATA, 256 << 20, f"--stats-only {options}")
    assert result.returncode == status, result.stderr


def test_without_room_to_save_the_model_the_source_graph_is_traced(tmp_path):
    nodes = [node("MatMul", "x w", "product"), node("Relu", "product", "y")]
    weights = {"w": np.ones((1024, 1024), np.float32)}
    graphs.save(tmp_path / "m.onnx", nodes, [value("x", [1, 1024])], ["y"], weights)
    result = trace_limited(tmp_path, resource.RLIMIT_FSIZE, 3 << 20, "--value=x=2")
    assert b"the optimised graph could not be traced" in result.stderr
    assert rows(tmp_path / "t.db", "SELECT method FROM runs")[0]["method"].startswith("the source")
    means = rows(tmp_path / "t.db", "SELECT mean FROM tensor_values WHERE role = 'traced'")
    assert means == [{"mean": 2048}] * 2


@pytest.mark.parametrize("named", [True, False])
def test_a_fused_nodes_time_is_on_the_layer_that_it_delivers(layerwalk, tmp_path, named):
    layers = [("MatMul", "s s", "small"), ("Gemm", "x x", "large"), ("Relu", "large", "active")]
    layers += [("MatMul", "small s", "last")]
    nodes = [node(*layer, name=layer[2] if named else None) for layer in layers]
    inputs = [value("s", [8, 8]), value("x", [512, 512])]
    graphs.save(tmp_path / "m.onnx", nodes, inputs, ["active", "last"])
    traced = Traced(layerwalk, tmp_path / "m.onnx", "--samples=2")
    query = "SELECT name, sample, seconds FROM timings JOIN layers ON id = layer"
    times = rows(traced.database, query)
    assert {(row["name"], row["sample"]) for row in times} == {
        (name, sample) for name in ("small", "active", "last") for sample in (0, 1)
    }
    # No processor does 268 million operations in less.
    assert all(row["seconds"] > 1e-5 for row in times if row["name"] == "active")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("-bonnxruntime:provider=cuda", 'no provider "cuda"; it has Azure, CPU'),
        ("-bonnxruntime:provider=azure", 'left all 1 node to the CPU, such as "only" (Neg)'),
        ("-bonnxruntime:disable=PadFusion", 'no pass "PadFusion"'),
        ("-bonnxruntime:disable=Pad_Fusion+", 'no pass ""'),
        ("--memory=0", "must be a size"),
        ("--memory=2 bananas", "must be a size"),
    ],
)
def test_what_cannot_be_honoured_is_refused(layerwalk, tmp_path, option, message):
    graphs.save(tmp_path / "m.onnx", [node("Neg", "x", "y", name="only")], [value("x", [2])], ["y"])
    assert message in layerwalk("compare", "m.onnx", option, status=2).stderr


def test_a_sparse_weight_is_traced_and_a_sequence_is_left_out(layerwalk, tmp_path):
    nodes = [node("Add", "x w", "y"), node("SequenceConstruct", "y", "list")]
    path = graphs.save(tmp_path / "m.onnx", nodes, [value("x", [4])], ["y", "list"])
    model = onnx.load(path)
    parts = [from_array(np.float32([5]), "w"), from_array(np.int64([2]))]
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [4]))
    onnx.save(model, path)
    traced = Traced(layerwalk, path)
    np.testing.assert_array_equal(traced.arrays["y"], traced.arrays["x"] + np.float32([0, 0, 5, 0]))
    assert traced.run["fidelity"] == "exact"
    assert 'output "list" is not a tensor of numbers, and is left out' in traced.notes


def test_a_sample_on_which_the_model_fails_is_named(layerwalk, tmp_path):
    inputs = [value("i", [], np.int64)]
    graphs.save(tmp_path / "m.onnx", [node("Gather", "w i", "y")], inputs, ["y"], {"w": [1.0]})
    arguments = ["-b", "onnxruntime", "--value", "i=3", "-o", "t.db"]
    assert (
        "the model fails on sample 0" in layerwalk("trace", "m.onnx", *arguments, status=2).stderr
    )
