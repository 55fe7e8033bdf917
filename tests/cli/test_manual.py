"""The manual's examples work, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
from conftest import BUILD, ROOT, Command
from onnxruntime.quantization import quantize_dynamic
from test_twins import write_onnx, write_tflite


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def without_digits(lines):
    """The last digits depend on the processor."""
    return [re.sub(r"\d+(\.\d+)?(e-\d+)?", "0", line) for line in lines]


def test_the_readme_shows_what_compare_prints(layerwalk, fixtures, tmp_path):
    command, *shown = examples("README.md", "console")[0].splitlines()
    (tmp_path / "fixtures").symlink_to(fixtures)
    printed = layerwalk(*shlex.split(command)[2:], status=1).stdout.splitlines()
    assert without_digits(printed[: len(shown)]) == without_digits(shown)


def test_the_visitor_example(layerwalk, fixtures, tmp_path):
    (tmp_path / "example.c").write_text(examples("docs/library.md", "c")[0])
    library = BUILD / "lib"
    sanitisers = ["-fsanitize=address,undefined"] if "sanitised" in BUILD.name else []
    compiler = ["cc", "-std=c11", "-Wall", "-Werror", *sanitisers, f"-I{ROOT}/lib/include"]
    linker = [f"-L{library}", f"-Wl,-rpath,{library}", "-llayerwalk"]
    subprocess.run([*compiler, "example.c", *linker], cwd=tmp_path, check=True)
    model = shutil.copy(fixtures / "tiny-cnn.onnx", tmp_path / "model.onnx")
    printed = subprocess.check_output(["./a.out"], cwd=tmp_path, text=True).splitlines()
    layerwalk("trace", model, "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    arrays = np.load(tmp_path / "t.npz")
    peaks = [f"{name} reaches {arrays[name].max():g}" for name in ("stem", "body")]
    assert printed == ["stem has stride 2", "body has stride 1", *peaks]


def test_the_trace_format_page(layerwalk, fixtures, tmp_path):
    layerwalk("trace", fixtures / "tiny-cnn.onnx", "-o", "t.db")
    page = (ROOT / "docs/trace-format.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", page, re.MULTILINE)
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        for query in examples("docs/trace-format.md", "sql"):
            assert len(database.execute(query).fetchall()) == 10
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        assert {name: re.findall(r"`(\w+)`", columns) for name, columns in rows} == {
            name: [column[1] for column in database.execute(f"PRAGMA table_info({name})")]
            for (name,) in tables
        }


def test_links():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


BLOCKS = [
    (page.name, lines)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for block in examples(page, "sh")
    if (lines := [line for line in block.splitlines() if line.startswith("layerwalk ")])
]


@pytest.fixture(scope="module")
def named_files(tmp_path_factory, fixtures):
    """Those that the manual's commands speak of."""
    folder = tmp_path_factory.mktemp("manual")
    layerwalk = Command(folder)
    shutil.copy(fixtures / "padded-pool.onnx", folder / "model.onnx")
    layerwalk("trace", "model.onnx", "-o", "good.db")
    layerwalk("trace", "model.onnx", "-o", "device.db", "-b", "onnxruntime")
    layerwalk("dump", "device.db", "-o", "device.npz")
    write_tflite(folder / "model.tflite")
    quantize_dynamic(write_onnx(folder / "float.onnx"), folder / "int8.onnx")
    layerwalk("trace", "float.onnx", "-o", "torch.db")
    layerwalk("dump", "torch.db", "-o", "float.npz")
    (folder / "samples").mkdir()
    shutil.copy(folder / "float.npz", folder / "samples")
    layerwalk("trace", write_onnx(folder / "export.onnx", epsilon=0.1), "-o", "export.db")
    return folder


@pytest.mark.parametrize(("page", "lines"), BLOCKS)
def test_the_commands_that_are_shown(named_files, tmp_path, page, lines):
    folder = shutil.copytree(named_files, tmp_path / "files")
    if any("model.onnx model.tflite" in line for line in lines):
        shutil.copy(folder / "float.npz", folder / "device.npz")
        shutil.copy(folder / "float.onnx", folder / "model.onnx")
    if any(line.startswith("layerwalk import") for line in lines):
        (folder / "device.db").unlink()
    path = {"PATH": f"{BUILD / 'cli'}:{os.environ['PATH']}"}
    for line in lines:
        result = subprocess.run(
            line, shell=True, cwd=folder, env=os.environ | path, capture_output=True, check=False
        )
        assert result.returncode in (0, 1), (line, result.stderr)


@pytest.mark.parametrize("page", ["diffing", "drawing", "importing", "tracing", "twins"])
def test_the_guides_show_what_is_printed(named_files, fixtures, tmp_path, page):
    folder = shutil.copytree(named_files, tmp_path / "files")
    (folder / "fixtures").symlink_to(fixtures)
    if page == "importing":
        (folder / "device.db").unlink()
    if page == "twins":
        shutil.copy(fixtures / "tiny-cnn.onnx", folder / "model.onnx")
        shutil.copy(fixtures / "padded-pool.onnx", folder / "converted.onnx")
    sessions = "".join(examples(f"docs/{page}.md", "console")).split("$ layerwalk ")[1:]
    assert sessions
    for session in sessions:
        command, *shown = session.splitlines()
        result = Command(folder)(*shlex.split(command), status=None)
        printed = iter(without_digits((result.stderr + result.stdout).splitlines()))
        for line in without_digits(shown):
            assert line.strip() == "..." or line in printed, (command, line)


def test_the_examples_of_help(layerwalk, named_files, tmp_path):
    """Each starts from the same files, since one example's output is another's input."""
    files = shutil.copytree(named_files, tmp_path / "files")
    prepare = Command(files)
    prepare("compare", "model.onnx", "-o", "runs.db", "--samples", 3, status=1)
    prepare("snapshot", "model.onnx", "-o", "model.xml")
    copies = {
        "good.db": ["run.db", "shard-1.db"],
        "model.onnx": ["old.onnx", "new.onnx", "moved/model.onnx"],
        "device.npz": ["cat.npz"],
    }
    (files / "moved").mkdir()
    for source, names in copies.items():
        for name in names:
            shutil.copy(files / source, files / name)
    for name in ("first", "second"):
        shutil.unpack_archive(files / "device.npz", files / "dumps" / name, "zip")
    path = {"PATH": f"{BUILD / 'cli'}:{os.environ['PATH']}"}
    lines = re.findall(r"^\\&  (layerwalk .*)", layerwalk("manual").stdout, re.MULTILINE)
    assert len(lines) > 30
    for number, line in enumerate(lines):
        folder = shutil.copytree(files, tmp_path / str(number))
        if "model.onnx model.tflite" in line:
            shutil.copy(folder / "float.onnx", folder / "model.onnx")
        command = line.replace("\\-", "-").removesuffix(" | man -l -")
        result = subprocess.run(
            command, shell=True, cwd=folder, env=os.environ | path, capture_output=True, check=False
        )
        assert result.returncode in (0, 1), (command, result.stderr)
        shutil.rmtree(folder)
