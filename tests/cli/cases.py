"""Writes and runs cases in the layout of ONNX's backend tests; see tests/conformance."""

import subprocess
from pathlib import Path

import onnx
from conftest import BUILD
from onnx import numpy_helper


def write(folder, model, inputs, outputs):
    """Inputs and outputs are arrays or TensorProtos, in the model's order."""
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for stem, items in (("input", inputs), ("output", outputs)):
        for index, item in enumerate(items):
            tensor = item if isinstance(item, onnx.TensorProto) else numpy_helper.from_array(item)
            (data / f"{stem}_{index}.pb").write_bytes(tensor.SerializeToString())
    return folder


def rows_from(program, *arguments):
    result = subprocess.run(
        [BUILD / "tests" / program, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-300:] + result.stderr[-4000:]
    return [line.split("\t") for line in result.stdout.splitlines()]


def run(folders, relative, absolute):
    """Each folder's name, with its outcome ("pass", "fail" or "unsupported") and the reason."""
    rows = rows_from("run-cases", relative, absolute, *folders)
    assert len(rows) == len(folders)
    return {Path(folder).name: (outcome, reason) for folder, outcome, reason in rows}


def export(folders, opset):
    """Replaces each model by its export. Gives the names of those refused, with the reasons."""
    return {Path(folder).name: why for folder, why in rows_from("export-cases", opset, *folders)}


def not_passed(results):
    return {name: reason for name, (outcome, reason) in results.items() if outcome != "pass"}
