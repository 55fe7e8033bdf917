"""Kills, full disks and rival writers lose nothing, and leave nothing that looks whole."""

import os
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
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    return {"preexec_fn": limit, "restore_signals": False}


@pytest.mark.parametrize("room", [1000, 3_000_000, 11_000_000])
def test_a_full_disk_leaves_the_earlier_runs(layerwalk, earlier, tmp_path, room):
    before = contents(earlier)
    size = earlier.stat().st_size
    process = start(tmp_path, earlier, **within(size + room))
    message = process.communicate()[1]
    assert process.returncode == 2 and "earlier.db" in message, message
    assert earlier.stat().st_size == size
    assert not (tmp_path / "earlier.db-journal").exists()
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
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_earlier_output(earlier, tmp_path, words, is_killed):
    """Unless it is ignored, the limit's signal kills the command in the middle of a write."""
    output = tmp_path / words.split()[-1]
    output.write_text("earlier")
    before = set(tmp_path.iterdir())
    command = [LAYERWALK, *words.split()]
    options = within(100) | {"restore_signals": is_killed}
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False, **options)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 2), result.stderr
    assert is_killed or output.name.encode() in result.stderr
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
    layerwalk("import", "t.npz", "--model", "m.onnx", "-o", "back.db")
    assert layerwalk.json("diff", "t.db", "back.db")["compared"] == 2


@pytest.mark.parametrize("words", ["snapshot m.onnx -o", "dump earlier.db -o"])
def test_an_output_goes_through_a_link(layerwalk, earlier, tmp_path, words):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("file")
    layerwalk(*words.split(), "link")
    layerwalk(*words.split(), "plain")
    assert (tmp_path / "file").read_bytes() == (tmp_path / "plain").read_bytes()


def test_a_report_on_standard_output_joins_the_log(layerwalk, earlier, tmp_path):
    (tmp_path / "log").write_text("before\n")
    with open(tmp_path / "log", "a") as log:
        subprocess.run(
            [LAYERWALK, "audit", earlier, "--junit", "/dev/stdout"], stdout=log, check=True
        )
    text = (tmp_path / "log").read_text()
    assert text.startswith("before\n<?xml") and "</testsuites>\nagree" in text


def test_a_dash_is_standard_output(layerwalk, earlier, tmp_path):
    assert layerwalk("audit", earlier, "--junit", "-").stdout.startswith("<?xml")
    assert not (tmp_path / "-").exists()


def test_a_report_that_fails_keeps_the_verdict(layerwalk, earlier):
    result = layerwalk("audit", earlier, "--html", "absent/report.html", status=2)
    assert result.stdout.startswith("agree") and "cannot write absent/report.html" in result.stderr


def test_what_is_read_only_is_read_and_never_written(earlier, tmp_path):
    def run(words):
        """Root must first give up its right to write anything."""
        as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        command = [*as_user, LAYERWALK, *words.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr.splitlines()[-1:]

    (tmp_path / "kept").write_text("kept")
    (tmp_path / "folder").mkdir()
    shutil.copy(earlier, tmp_path / "folder/t.db")
    for name in ("kept", "folder/t.db", "folder"):
        (tmp_path / name).chmod(0o555)
    assert run("audit folder/t.db") == (0, [])
    for words, message in {
        "snapshot m.onnx -o kept": "cannot write kept: Permission denied",
        "dump earlier.db -o kept": "cannot write kept: Permission denied",
        "trace m.onnx -o folder/new.db": "cannot write folder/new.db: Permission denied",
        "trace m.onnx -o folder/t.db": "folder/t.db: it or its folder is read-only",
    }.items():
        assert run(words) == (2, [f"layerwalk: {message}"])
    assert (tmp_path / "kept").read_text() == "kept"


def test_an_interrupted_first_run_is_named(layerwalk, earlier, tmp_path):
    process = start(tmp_path, **within(1_000_000) | {"restore_signals": True})
    process.communicate()
    assert process.returncode == -signal.SIGXFSZ
    assert "no run was completed" in layerwalk("diff", earlier, "t.db", status=2).stderr


def test_rival_writers_take_turns(earlier, tmp_path):
    rivals = [start(tmp_path) for _ in range(4)]
    messages = [process.communicate()[1] for process in rivals]
    assert [process.returncode for process in rivals] == [0] * 4, messages
    first, *others = contents(tmp_path / "t.db")
    assert others == [first] * 3


@pytest.mark.parametrize("words", ["earlier.db copy.db", "copy.db earlier.db"])
def test_a_damaged_copy_does_not_agree_with_its_original(layerwalk, earlier, tmp_path, words):
    with closing(sqlite3.connect(shutil.copy(earlier, tmp_path / "copy.db"))) as trace, trace:
        trace.execute("UPDATE chunks SET data = zeroblob(length(data)) WHERE id = 4")
    assert "copy.db is damaged" in layerwalk("diff", *words.split(), status=2).stderr
