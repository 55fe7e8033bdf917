"""Memory, times and providers on ONNX Runtime."""

import resource
import subprocess

import graphs
import pytest
from conftest import BUILD
from graphs import node, value
from test_onnxruntime_fusions import build, residual
from traced import Traced, rows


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


@pytest.mark.parametrize(
    ("options", "fits"),
    [("--memory=32M", True), ("--memory=4G", False), ("--memory=4G --only=t7", True)],
)
def test_a_chain_that_is_larger_than_the_memory_allowed(tmp_path, options, fits):
    if b"libasan" in (BUILD / "cli" / "layerwalk").read_bytes():
        options, fits, limit = (
            "--memory=32M",
            True,
            resource.RLIM_INFINITY,
        )  # It reserves terabytes.
    else:
        limit = 256 << 20
    nodes = [node("Add", f"t{i} t0", f"t{i + 1}") for i in range(80)]
    graphs.save(tmp_path / "m.onnx", nodes, [value("t0", [1 << 20])], ["t80"])
    arguments = f"trace m.onnx -b onnxruntime:threads=1 --stats-only -o t.db {options}".split()
    result = subprocess.run(
        [BUILD / "cli" / "layerwalk", *arguments],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        capture_output=True,
        check=False,
    )
    assert result.returncode == (0 if fits else 2), result.stderr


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
