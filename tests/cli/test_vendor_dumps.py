"""Dumps of vendors' tools. Polygraphy writes its own; the others' are laid out as theirs are."""

import base64
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import absent
from test_dumps import LAYOUTS, NAMES, Dump, X, device, file_name


@pytest.fixture
def dump(layerwalk):
    dump = Dump(layerwalk)
    (dump.folder / "x.npy").unlink()
    return dump


def polygraphy(folder, *options):
    program = Path(sys.executable).with_name("polygraphy")
    if not program.exists():
        absent("Polygraphy is not installed")
    words = [program, "run", "m.onnx", "--onnxrt", "--onnx-outputs", "mark", "all", *options]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("ending", [".json", ""])
def test_polygraphy_saves_files_or_folders(dump, layerwalk, tmp_path, ending):
    saving = ["--save-outputs", f"out{ending}", "--save-inputs", f"in{ending}"]
    polygraphy(tmp_path, "--iterations", "2", *saving)
    dump.take("--inputs", f"in{ending}", source=f"out{ending}")
    assert layerwalk.json("audit", "t.db")["samples"] == 2
    inputs = set()
    for sample in (0, 1):
        layerwalk("dump", "t.db", "-o", "back.npz", "--sample", sample)
        with np.load(tmp_path / "back.npz") as stored:
            assert list(stored) == ["x", *NAMES]
            inputs.add(stored["x"].tobytes())
            for name, array in device(x=stored["x"]).items():
                np.testing.assert_allclose(stored[name], array, atol=1e-5)
    assert len(inputs) == 2


def test_each_iteration_of_several_polygraphy_files_is_its_own_sample(dump, layerwalk, tmp_path):
    expected = []
    for seed in (1, 2):
        saving = ["--seed", str(seed), "--save-inputs", f"in{seed}.json"]
        polygraphy(tmp_path, "--iterations", "2", *saving)
        for iteration in json.loads((tmp_path / f"in{seed}.json").read_text()):
            expected.append(np.load(io.BytesIO(base64.b64decode(iteration["x"]["array"]))))
    layerwalk("trace", "m.onnx", "--inputs", "in1.json", "--inputs", "in2.json", "-o", "t.db")
    for sample, x in enumerate(expected):
        layerwalk("dump", "t.db", "-o", "back.npz", "--sample", sample)
        with np.load(tmp_path / "back.npz") as stored:
            np.testing.assert_array_equal(stored["x"], x)


def test_polygraphy_files_that_need_a_choice_or_cannot_be_read(dump, tmp_path):
    polygraphy(tmp_path, "--save-outputs", "out.json", "--save-inputs", "in.json")
    text = (tmp_path / "out.json").read_text()

    def refusal(text):
        (tmp_path / "bad.json").write_text(text)
        return dump.take(source="bad.json", status=2)

    assert "truncated" in refusal(text[:-20])
    assert "truncated" in refusal("")
    assert "pickled" in refusal(text.replace('"array"', '"tensor"'))
    assert "damaged" in refusal(text.replace('"array": "', '"array": "!'))
    assert "not an array as Polygraphy saves it" in refusal('{"version": 1}')

    both = json.loads(text)
    faulty = json.loads(text)["lst"][0][1]
    faulty[0]["outputs"]["y"] = faulty[0]["outputs"][NAMES[0]]
    both["lst"].append(["trt-runner-N0", faulty])
    assert '"trt-runner-N0"; name one' in refusal(json.dumps(both))
    for runner, culprits in (("onnxrt", []), ("trt", [["conv3"]])):
        dump.take("--inputs", "in.json", source=f"bad.json@{runner}")
        assert dump.culprits() == culprits
        (tmp_path / "t.db").unlink()


def test_qnn_keeps_inputs_apart_under_any_names(dump, layerwalk, tmp_path):
    (tmp_path / "raws").mkdir()
    (tmp_path / "raws" / "input_list.txt").write_text("raws/cat.raw\nraws/dog.raw\n")
    (dump.folder / "execution_metadata.yaml").write_text("inferences_completed: 2\n")
    for sample, (name, x) in enumerate({"cat": X, "dog": -X}.items()):
        values = device(fault=lambda a: a[:, ::-1], x=x)
        dump.write(values, f"Result_{sample}/{{name}}.raw", LAYOUTS["nhwc"])
        LAYOUTS["nhwc"](x).tofile(tmp_path / "raws" / f"{name}.raw")
    refusal = dump.take("--inputs", "raws/cat.raw", status=2)
    assert "inputs of 1 samples, and the dump has 2" in refusal
    dump.take("--inputs", "raws")
    assert dump.culprits() == [["conv1"]]
    layerwalk("dump", "t.db", "-o", "back.npz", "--sample", 1)
    np.testing.assert_array_equal(np.load(tmp_path / "back.npz")["x"], -X)


def test_rknn_puts_a_name_between_the_operator_and_the_shape(dump):
    values = device()
    for number, (name, array) in enumerate({"x": X, **values}.items()):
        stem = f"{number:03}_Conv_{file_name(name)}_shape_1_6_6_6_float32"
        np.save(dump.folder / f"{stem}.npy", array)
    dump.take()
    dump.holds(values)


def test_rknn_arrays_go_before_its_rounded_text(dump):
    values = {"x": X, **device()}
    dump.write(values, "{name}.txt", lambda a: a.round(2))
    dump.write(values, "npy/{name}.npy")
    dump.take()
    dump.holds(device())
