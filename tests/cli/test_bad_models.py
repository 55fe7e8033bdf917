"""Files that are not whole models exit 2, with a message that names the cause."""

import gzip
import shutil

import numpy as np
import pytest
from graphs import node, save, value
from onnx import numpy_helper

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
COMMANDS = [
    ["show"],
    ["draw", "-o", "out.svg"],
    ["snapshot", "-o", "out.xml"],
    ["trace", "-o", "out.db"],
    ["compare"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_command_names_the_cause_and_writes_nothing(layerwalk, fixtures, tmp_path, command):
    whole = (fixtures / "tiny-cnn.onnx").read_bytes()
    files = {
        "missing": (None, "No such file"),
        "cut": (whole[: len(whole) // 2], "truncated"),
        "pointer": (LFS_POINTER, "Git LFS pointer"),
        "text": (b"These are my notes on the model.\n", "not a model that Layerwalk reads"),
    }
    for name, (content, cause) in files.items():
        if content is not None:
            (tmp_path / f"{name}.onnx").write_bytes(content)
        result = layerwalk(command[0], f"{name}.onnx", *command[1:], status=2)
        assert f"{name}.onnx" in result.stderr and cause in result.stderr
        assert result.stdout == ""
    assert not list(tmp_path.glob("out.*"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf" + LFS_POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html><html></html>", "web page"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (gzip.compress(b"model"), "gzip"),
        (numpy_helper.from_array(np.ones((2, 3), "f4"), "x").SerializeToString(), "not a model"),
    ],
    ids=["empty", "windows-pointer", "page", "zip", "gzip", "tensor"],
)
def test_what_people_hand_over_instead_is_named(layerwalk, tmp_path, content, cause):
    (tmp_path / "model.onnx").write_bytes(content)
    assert cause in layerwalk("show", "model.onnx", status=2).stderr


def test_a_folder_is_named(layerwalk, tmp_path):
    assert "directory" in layerwalk("show", tmp_path, status=2).stderr


@pytest.mark.parametrize("inside", ["model.onnx", "onnx/decoder.onnx"])
def test_a_folder_with_one_model_stands_for_it(layerwalk, tmp_path, inside):
    path = tmp_path / "hub" / inside
    path.parent.mkdir(parents=True)
    (tmp_path / "hub" / "config.json").write_text("{}")
    save(path, [node("Relu", "x", "y")], [value("x", [4])], ["y"])
    result = layerwalk("compare", "hub", "-o", "t.db")
    assert f"on {path.name}" in result.stdout
    layerwalk("audit", "t.db@onnxruntime")
    shutil.copy(path, tmp_path / "hub" / "a.onnx")
    refusal = layerwalk("show", "hub/", status=2).stderr
    assert f"holds 2 models; name one of them: a.onnx, {inside}" in refusal


def test_a_cut_at_any_byte_is_noticed(layerwalk, tmp_path):
    whole = save(
        tmp_path / "m.onnx", [node("Relu", "x", "y")], [value("x", [1])], ["y"]
    ).read_bytes()
    for length in range(2, len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        assert "truncated" in layerwalk("show", "cut.onnx", status=2).stderr


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Relu", "ghost", "y")], 'nothing defines tensor "ghost"'),
        ([node("Add", "x z", "y"), node("Relu", "y", "z")], "cycle"),
        ([node("Relu", "x", "y"), node("Relu", "x", "y")], '"y" is defined twice'),
        ([node("Conv", "x", "y")], '"weights" is missing'),
    ],
)
def test_a_broken_graph_is_named(layerwalk, tmp_path, nodes, cause):
    save(tmp_path / "m.onnx", nodes, [value("x", [1])], ["y"])
    assert cause in layerwalk("show", "m.onnx", status=2).stderr
