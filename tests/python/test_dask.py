"""The manual's example of sharding, on a local cluster."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import layerwalk
import numpy as np
from conftest import ROOT


def test_shards_on_a_cluster_give_the_verdict_of_the_whole(model):
    shutil.copy(model, "model.onnx")
    Path("samples").mkdir()
    for number in range(10):
        image = np.random.default_rng(number).normal(size=(1, 3, 32, 32)).astype("f4")
        np.savez(f"samples/{number}.npz", image=image)
    page = (ROOT / "docs" / "python.md").read_text()
    (example,) = (x for x in re.findall(r"```python\n(.*?)```", page, re.S) if "dask" in x)
    Path("example.py").write_text(example)
    printed = subprocess.check_output([sys.executable, "example.py"], text=True)

    backends = ("reference", "onnxruntime")
    runs = [layerwalk.trace("model.onnx", "whole.db", "samples", backend=x) for x in backends]
    whole = layerwalk.diff(*runs)
    merged = layerwalk.diff("all.db@reference", "all.db@onnxruntime")
    assert printed == f"{merged}\n"
    assert not whole.agree and merged.report["samples"] == 10
    for key in ("culprits", "comparisons"):
        assert merged.report[key] == whole.report[key]
