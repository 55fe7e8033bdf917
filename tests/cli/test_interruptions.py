"""Kills, full disks and rival writers lose nothing, and leave nothing that looks whole."""

import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from conftest import BUILD, ROOT
from graphs import node, save, value

LAYERWALK = BUILD / "cli" / "layerwalk"


@pytest.fixture
def earlier(layerwalk, tmp_path):
    """A trace with one run, and a model whose run is larger than SQLite's cache."""
    nodes = [node("Add", f"t{i} one", f"t{i + 1}") for i in range(10)]
    save(tmp_path / "m.onnx", nodes, [value("t0", [1 << 18])], ["t10"], {"one": np.float32(1)})
    layerwalk("trace", ROOT / "fixtures" / "tiny-cnn.onnx", "-o", "earlier.db")
    return tmp_path / "earlier.db"


def contents(path):
    """For each run, its values with the hashes of their chunks. The file must be sound."""
    query = """SELECT v.tensor, v.role, v.hash, c.hash, length(c.data) FROM tensor_values v
               JOIN value_chunks k ON k.value = v.id JOIN chunks c ON c.id = k.chunk
               WHERE v.run = ? ORDER BY v.id, k.position"""
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        runs = database.execute("SELECT id FROM runs ORDER BY id").fetchall()
        return [database.execute(query, run).fetchall() for run in runs]


def start(folder, output="t.db", **options):
    command = [LAYERWALK, "trace", "m.onnx", "-o", output]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.large
def test_two_hundred_kills(layerwalk, earlier, tmp_path):
    path = shutil.copy(earlier, tmp_path / "t.db")
    began = time.monotonic()
    start(tmp_path).communicate()
    duration = time.monotonic() - began
    first, second = contents(path)
    draws = random.Random(0)
    kills = caught_writing = 0
    while kills < 200:
        shutil.copy(earlier, path)
        process = start(tmp_path)
        time.sleep(draws.uniform(0, duration))
        process.send_signal(draws.choice([signal.SIGKILL, signal.SIGINT, signal.SIGTERM]))
        process.communicate()
        kills += process.returncode < 0
        caught_writing += (tmp_path / "t.db-journal").exists()
        listed = layerwalk.json("runs", path)
        assert contents(path) == [first, second][: len(listed)]
        assert len(listed) == 2 if process.returncode == 0 else len(listed) >= 1
    assert caught_writing > 0


def within(size):
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "restore_signals": False,
    }


@pytest.mark.parametrize("room", [1000, 3_000_000, 11_000_000])
def test_a_full_disk_leaves_the_earlier_runs(layerwalk, earlier, tmp_path, room):
    before = contents(earlier)
    process = start(tmp_path, earlier, **within(earlier.stat().st_size + room))
    message = process.communicate()[1]
    assert process.returncode == 2 and "earlier.db" in message, message
    assert len(layerwalk.json("runs", earlier)) == 1
    assert contents(earlier) == before


@pytest.mark.parametrize(
    "words",
    [
        "draw m.onnx -o out.svg",
        "draw m.onnx -o out.html",
        "draw m.onnx -o out.png",
        "snapshot m.onnx -o out.xml",
        "export m.onnx -o out.onnx",
        "dump earlier.db -o out.npz",
    ],
)
def test_a_full_disk_leaves_the_earlier_output(earlier, tmp_path, words):
    output = tmp_path / words.split()[-1]
    output.write_text("earlier")
    before = set(tmp_path.iterdir())
    command = [LAYERWALK, *words.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False, **within(100))
    assert result.returncode == 2 and output.name.encode() in result.stderr, result.stderr
    assert (output.read_text(), set(tmp_path.iterdir())) == ("earlier", before)


@pytest.mark.parametrize(
    "words",
    ["snapshot m.onnx -o", "export m.onnx -o", "dump earlier.db -o", "audit earlier.db --html"],
)
def test_no_output_replaces_a_trace(layerwalk, earlier, tmp_path, words):
    other = shutil.copy(earlier, tmp_path / "other.db")
    assert "is a database" in layerwalk(*words.split(), other, status=2).stderr
    assert other.read_bytes() == earlier.read_bytes()


def test_a_dump_unzips_into_its_own_folder(layerwalk, tmp_path):
    names = ["../../up", "/a/../b../c"]
    nodes = [node("Neg", "x", name) for name in names]
    layerwalk("trace", save(tmp_path / "m.onnx", nodes, [value("x", [1])], names), "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    assert set(np.load(tmp_path / "t.npz")) == {"x", "__/__/up", "/a/__/b../c"}


def test_rival_writers_take_turns(earlier, tmp_path):
    rivals = [start(tmp_path) for _ in range(4)]
    messages = [process.communicate()[1] for process in rivals]
    assert [process.returncode for process in rivals] == [0] * 4, messages
    first, *others = contents(tmp_path / "t.db")
    assert others == [first] * 3


def test_a_version_1_trace_opens_whole(layerwalk, fixtures, tmp_path):
    shutil.copy(fixtures / "trace-v1.db", tmp_path)
    shutil.copy(fixtures / "looped.onnx", tmp_path)
    assert [run["name"] for run in layerwalk.json("runs", "trace-v1.db")] == [
        "reference",
        "onnxruntime",
    ]
    report = layerwalk.json("diff", "trace-v1.db@1", "trace-v1.db@2")
    assert (report["samples"], report["compared"], len(report["comparisons"])) == (2, 8, 24)
    assert layerwalk.json("audit", "trace-v1.db@2")["replayed"]["a"] == {"layers": 8, "of": 8}
    layerwalk("dump", "trace-v1.db@1", "-o", "t.npz")
    arrays = np.load(tmp_path / "t.npz")
    np.testing.assert_allclose(arrays["next@2"], np.tanh(arrays["next@1"]), 1e-6)
    layerwalk("trace", "looped.onnx", "-o", "trace-v1.db@new")
    assert len(contents(tmp_path / "trace-v1.db")) == 3
