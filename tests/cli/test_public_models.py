"""Every public ONNX model loads, draws, and passes its own snapshot."""

import json
from pathlib import Path

import pytest
from pictures import draw_whole

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "models" / "onnx"
# With no models, one case still runs, so that their absence is seen.
NAMES = sorted(path.name for path in FOLDER.glob("*.onnx")) or ["absent"]


@pytest.fixture(params=NAMES)
def model(request, shared):
    return shared / "models" / "onnx" / request.param


def test_operators_match_the_inventory(layerwalk, shared, model):
    inventory = json.loads((shared / "models" / "inventory.json").read_text())
    shown = layerwalk.json("show", model)
    assert shown["format"] == "onnx"
    assert shown["source_ops"] == inventory[f"onnx/{model.name}"]["by_type"]


def test_draws_every_layer_and_edge(layerwalk, model):
    draw_whole(layerwalk, model)


def test_passes_its_own_snapshot(layerwalk, model):
    layerwalk("snapshot", model, "-o", "model.xml")
    assert layerwalk("check", model, "model.xml").stdout.startswith("passed: 0 mismatches")
