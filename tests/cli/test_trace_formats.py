"""Traces of every released format open whole, and keep what their runs declared."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

TABLES = [
    "layers",
    "fields",
    "layer_inputs",
    "tensors",
    "executed_nodes",
    "timings",
    "tensor_values",
    "notes",
]


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def declared(run):
    return {name for name, value in run["numerics"].items() if value}


@pytest.fixture
def old(fixtures, tmp_path):
    shutil.copy(fixtures / "looped.onnx", tmp_path)
    return shutil.copy(fixtures / "trace-v1.db", tmp_path / "old.db")


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_trace_opens_whole_and_is_not_changed(layerwalk, fixtures, tmp_path, version):
    stored = fixtures / f"trace-v{version}.db"
    shutil.copy(fixtures / "looped.onnx", tmp_path)
    shutil.copy(stored, tmp_path / "t.db").chmod(0o444)
    names = [run["name"] for run in layerwalk.json("runs", "t.db")]
    assert names[:2] == ["reference", "onnxruntime"]
    report = layerwalk.json("diff", "t.db@1", "t.db@2")
    assert (report["samples"], report["compared"], len(report["comparisons"])) == (2, 8, 24)
    assert layerwalk.json("audit", "t.db@2")["replayed"]["a"] == {"layers": 8, "of": 8}
    layerwalk("dump", "t.db@1", "-o", "t.npz")
    arrays = np.load(tmp_path / "t.npz")
    np.testing.assert_allclose(arrays["next@2"], np.tanh(arrays["next@1"]), 1e-6)
    assert (tmp_path / "t.db").read_bytes() == stored.read_bytes()


def test_format_2_keeps_what_an_import_declared(layerwalk, fixtures, tmp_path):
    shutil.copy(fixtures / "trace-v2.db", tmp_path)
    layerwalk("merge", "trace-v2.db", "-o", "merged.db")
    for path in ("trace-v2.db", "merged.db"):
        run = layerwalk.json("runs", path)[2]
        assert (run["precision"], run["numerics"]["accumulation"]) == ("float16", "float16")
        assert declared(run) == {"accumulation", "flush_to_zero"}
        assert run["unplaced"] == 1
    assert "numerics float16+accumulate-float16+flush-to-zero" in layerwalk("runs", path).stdout


def test_adding_a_run_migrates_and_loses_nothing(layerwalk, old, tmp_path):
    def rows():
        return [set(query(old, f"SELECT * FROM {table} WHERE run < 3")) for table in TABLES]

    before = rows()
    runs = layerwalk.json("runs", old)
    layerwalk("trace", "looped.onnx", "-o", f"{old}@new")
    assert query(old, "PRAGMA user_version") == [(2,)]
    assert rows() == before
    assert layerwalk.json("runs", old)[:2] == runs
    layerwalk("trace", "looped.onnx", "-o", "fresh.db")
    columns = "PRAGMA table_info(runs)"
    assert query(old, columns) == query(tmp_path / "fresh.db", columns)
    layerwalk("diff", f"{old}@1", f"{old}@2")


def test_a_run_that_fails_leaves_format_1(layerwalk, old, fixtures):
    layerwalk("trace", "looped.onnx", "-o", f"{old}@reference", status=2)
    assert old.read_bytes() == (fixtures / "trace-v1.db").read_bytes()


@pytest.mark.parametrize(
    ("backend", "implied"),
    [
        ("mnn", {"fast_convolution", "floored_means"}),
        ("openvino", {"skipped_roundings"}),
        ("litert", set()),
    ],
)
def test_old_runs_get_what_their_backend_implied(layerwalk, old, fixtures, backend, implied):
    query(old, f"UPDATE runs SET backend = '{backend}', precision = 'bfloat16' WHERE id = 2")
    note = '12 arrays in 3.npz named after no tensor of the model, such as "x"'
    query(old, f"INSERT INTO notes VALUES (2, '{note}')")
    read = layerwalk.json("runs", old)
    assert [declared(run) for run in read] == [set(), implied]
    assert [(run["precision"], run["unplaced"]) for run in read] == [(None, 0), ("bfloat16", 12)]
    layerwalk("merge", old, "-o", "merged.db")
    assert layerwalk.json("runs", "merged.db") == read
    layerwalk("merge", fixtures / "trace-v2.db", "-o", old)
    assert layerwalk.json("runs", old)[:2] == read
