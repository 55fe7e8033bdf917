"""The trace file: its runs, its tables, and what it refuses to do."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from graphs import graph, node, save, value


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


@pytest.fixture
def model(fixtures, tmp_path):
    return shutil.copy(fixtures / "tiny-cnn.onnx", tmp_path / "m.onnx")


def test_runs_are_added_and_addressed_by_name_or_id(layerwalk, model):
    layerwalk("trace", model, "-o", "t.db")
    layerwalk("trace", model, "-o", "t.db", "--samples", 2)
    layerwalk("trace", model, "-o", "t.db@half", "-b", "reference:precision=fp16")
    runs = layerwalk.json("runs", "t.db")
    assert [(run["name"], run["samples"], run["precision"]) for run in runs] == [
        ("reference", 1, None),
        ("reference-2", 2, None),
        ("half", 1, "float16"),
    ]
    assert "precision=fp16" in layerwalk("runs", "t.db").stdout
    assert layerwalk.json("diff", "t.db@1", "t.db@half")["runs"]["b"]["id"] == 3
    assert "reference, reference-2, half" in layerwalk("diff", "t.db", "t.db", status=2).stderr
    assert "already has a run" in layerwalk("trace", model, "-o", "t.db@half", status=2).stderr
    assert len(layerwalk.json("runs", "t.db")) == 3


def test_plain_sql_gives_layers_statistics_and_elements(layerwalk, tmp_path):
    x = np.random.default_rng(0).normal(size=300_000).astype("f4")
    x[[5, 6, 7]] = [np.nan, np.inf, -np.inf]
    np.save(tmp_path / "x.npy", x)
    save(tmp_path / "m.onnx", [node("Neg", "x", "y", name="flip")], [value("x", [x.size])], ["y"])
    layerwalk("trace", "m.onnx", "-o", "t.db", "--input", "x=x.npy")
    [row] = query(
        tmp_path / "t.db",
        "SELECT v.id, l.name, l.source_op, min, max, mean, nan_count, infinity_count"
        " FROM tensor_values v JOIN tensors t ON (t.run, t.id) = (v.run, v.tensor)"
        " JOIN layers l ON (l.run, l.id) = (t.run, t.producer) WHERE v.role = 'output'",
    )
    finite = -x[np.isfinite(x)].astype("f8")
    assert row[1:] == (
        "flip",
        "Neg",
        finite.min(),
        finite.max(),
        pytest.approx(finite.mean()),
        1,
        2,
    )
    chunks = query(
        tmp_path / "t.db",
        f"SELECT data FROM value_chunks JOIN chunks ON id = chunk WHERE value = {row[0]}"
        " ORDER BY position",
    )
    assert len(chunks) == 2
    np.testing.assert_array_equal(np.frombuffer(b"".join(data for (data,) in chunks), "f4"), -x)


def test_any_name_is_a_key_of_the_dump(layerwalk, tmp_path):
    names = ["x", "a::b", "/a/b", "../x", 'a"<b>&', "it's; DROP TABLE runs", "größe"]
    nodes = [node("Neg", [source], [name]) for source, name in zip(names, names[1:], strict=False)]
    save(tmp_path / "m.onnx", nodes, [value("x", [2])], names[-1:])
    layerwalk("trace", "m.onnx", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    arrays = np.load(tmp_path / "t.npz")
    assert arrays.files == [name.replace("..", "__") for name in names]
    np.testing.assert_array_equal(arrays["__/x"], -arrays["x"])


def test_each_iteration_of_a_loop_is_recorded(layerwalk, tmp_path):
    body = graph(
        [node("Add", "carried carried", "doubled")],
        [value("i", [], "i8"), value("go", [], "?"), value("carried", [1])],
        ["go", "doubled"],
    )
    nodes = [node("Loop", "trips - x", "y", body=body)]
    save(tmp_path / "m.onnx", nodes, [value("x", [1])], ["y"], {"trips": np.int64(3)})
    layerwalk("trace", "m.onnx", "-o", "t.db", "--value", "x=1")
    layerwalk("dump", "t.db", "-o", "t.npz")
    arrays = np.load(tmp_path / "t.npz")
    assert [arrays[f"doubled@{i}"].item() for i in range(3)] == [2, 4, 8]
    assert arrays["carried@2"].item() == 4


def test_nothing_that_exists_is_overwritten(layerwalk, model, tmp_path):
    query(tmp_path / "foreign.db", "CREATE TABLE mine (x)")
    (tmp_path / "note.db").write_text("x")
    (tmp_path / "long.db").write_text("words " * 100)
    layerwalk("trace", model, "-o", "t.db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for target in ["foreign.db", "note.db", "long.db"]:
        assert "not a trace" in layerwalk("trace", model, "-o", target, status=2).stderr
    layerwalk("trace", model, "-o", model, status=2)
    layerwalk("compare", model, "-o", model, status=2)
    layerwalk("dump", "t.db", "-o", "t.db", status=2)
    layerwalk("dump", "t.db", "-o", model, status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_run_that_fails_half_way_leaves_no_trace(layerwalk, tmp_path):
    nodes = [node("Gather", "table i", "y")]
    save(tmp_path / "m.onnx", nodes, [value("i", [], "i8")], ["y"], {"table": np.ones(3, "f4")})
    for index in (1, 9):
        np.save(tmp_path / f"{index}.npy", np.int64(index))
    layerwalk("trace", "m.onnx", "-o", "t.db")
    options = ["--input", "i=1.npy", "--input", "i=9.npy"]
    assert 'layer "y"' in layerwalk("trace", "m.onnx", "-o", "t.db", *options, status=2).stderr
    assert query(tmp_path / "t.db", "SELECT DISTINCT run FROM tensor_values") == [(1,)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE chunks SET data = zeroblob(length(data)) WHERE id = 2", "do not match their hash"),
        ("DELETE FROM value_chunks WHERE value = 2", "a chunk is missing"),
        ("DELETE FROM chunks WHERE id = 2", "a chunk is missing"),
        ("UPDATE value_chunks SET chunk = 1 WHERE value = 2 AND position = 0", "is not its own"),
        ("UPDATE tensor_values SET tensor = 999 WHERE id = 2", "damaged"),
        ("PRAGMA user_version = 3", "format 3, from a newer Layerwalk"),
    ],
)
def test_damage_is_detected(layerwalk, model, tmp_path, damage, cause):
    layerwalk("trace", model, "-o", "t.db")
    query(tmp_path / "t.db", damage)
    assert cause in layerwalk("dump", "t.db", "-o", "t.npz", status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "t.db"]


def test_a_new_run_does_not_inherit_damage(layerwalk, model, tmp_path):
    layerwalk("trace", model, "-o", "t.db")
    query(tmp_path / "t.db", "UPDATE chunks SET data = zeroblob(length(data))")
    layerwalk("audit", "t.db", status=2)
    layerwalk("trace", model, "-o", "t.db@new")
    layerwalk("audit", "t.db@new")


def test_what_is_not_a_trace_is_named(layerwalk, model, tmp_path):
    assert "No such file" in layerwalk("runs", "absent.db", status=2).stderr
    assert not (tmp_path / "absent.db").exists()
    assert "not a trace" in layerwalk("audit", model, status=2).stderr
    layerwalk("trace", model, "-o", "t.db")
    (tmp_path / "cut.db").write_bytes((tmp_path / "t.db").read_bytes()[:20_000])
    assert "truncated" in layerwalk("diff", "t.db", "cut.db", status=2).stderr
