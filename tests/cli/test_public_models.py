"""Every public model loads, draws and passes its own snapshot, and every float one exports."""

import json

import exports
import pytest
from conftest import ROOT
from pictures import draw_whole

INVENTORY = ROOT.parent / "shared" / "models" / "inventory.json"
# With no models, one case still runs, so that their absence is seen.
OPERATORS = json.loads(INVENTORY.read_text()) if INVENTORY.exists() else {"absent": {}}
NO_NEURAL_NETWORK = {"TreeEnsembleClassifier", "ZipMap"}
# The tests of these formats export their own models, with the inputs that each needs.
EXPORTED_ELSEWHERE = ("onnx/", "paddle/", "mnn/", "barracuda/", "armnn/")


@pytest.mark.parametrize("name", OPERATORS)
def test_it_loads_draws_and_passes_its_snapshot(layerwalk, shared, name):
    model = shared / "models" / name
    shown = layerwalk.json("show", model)
    assert shown["format"] == model.parent.name
    # The inventory has only a total for Barracuda.
    counts = OPERATORS[name]
    assert shown["source_ops"] == counts.get("by_type", shown["source_ops"])
    assert sum(shown["source_ops"].values()) == counts["operators"]
    opaque = {layer["source_op"] for layer in shown["layers"] if layer["kind"] == "opaque"}
    assert opaque <= NO_NEURAL_NETWORK
    draw_whole(layerwalk, model)
    layerwalk("snapshot", model, "-o", "model.xml")
    lacks_weights = "noweights" in model.name or "graphonly" in model.name
    verdict = "passed in structure only" if lacks_weights else "passed"
    assert layerwalk("check", model, "model.xml").stdout.startswith(f"{verdict}: 0 mismatches")


def is_float(name):
    return not any(word in name for word in ("int8", "hybrid"))


@pytest.mark.parametrize(
    "name",
    [name for name in OPERATORS if is_float(name) and not name.startswith(EXPORTED_ELSEWHERE)],
)
def test_a_float_model_exports(layerwalk, shared, name):
    path = shared / "models" / name
    dtype = layerwalk.json("show", path)["inputs"][0]["dtype"]
    exports.check(layerwalk, path, widen=dtype == "float16")
