"""Models from MNN's own quantiser, whose float tensors have calibrated ranges."""

import json

import numpy as np
from graphs import node, save, value
from mnn_models import convert
from PIL import Image

RANDOM = np.random.default_rng(0)
FIRST = RANDOM.normal(0, 0.3, (8, 3, 3, 3)).astype("f4")
OTHERS = {"w2": RANDOM.normal(0, 0.3, (8, 1, 3, 3)), "w3": RANDOM.normal(0, 0.3, (4, 16, 1, 1))}


def write_onnx(path, nodes, weights):
    weights = {name: array.astype("f4") for name, array in weights.items()}
    return save(path, nodes, [value("x", [1, 3, 16, 16])], [value("y", None)], weights)


def network(path, first=FIRST):
    nodes = [
        node("Conv", "x w1", "c1", pads=[1] * 4),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2", "c2", pads=[1] * 4, group=8),
        node("Add", "c2 r1", "sum"),
        node("Relu", "sum", "r2"),
        node("Mul", "r2 c2", "product"),
        node("Concat", "product r1", "joined", axis=1),
        node("AveragePool", "joined", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pooled w3", "y"),
    ]
    return write_onnx(path, nodes, {"w1": first, **OTHERS})


def quantise(source):
    folder = source.parent
    plain = convert("ONNX", source, folder / "float.mnn")
    import _tools

    (folder / "images").mkdir()
    for i in range(8):
        pixels = np.random.default_rng(i).integers(0, 256, (16, 16, 3), "u1")
        Image.fromarray(pixels).save(folder / f"images/{i}.png")
    settings = {"format": "RGB", "mean": [127.5] * 3, "normal": [1 / 127.5] * 3}
    settings |= {"width": 16, "height": 16, "path": str(folder / "images"), "used_image_num": 8}
    (folder / "settings.json").write_text(json.dumps(settings))
    _tools.mnnquant(["mnnquant", *map(str, [plain, folder / "int8.mnn", folder / "settings.json"])])
    return folder / "int8.mnn"


def test_a_calibrated_model_agrees_and_its_faults_are_found(layerwalk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = network(tmp_path / "float.onnx")
    path = quantise(source)
    assert layerwalk.json("show", path)["outputs"][0]["dtype"] == "float32"
    layerwalk("compare", path, "--samples", 2)
    layerwalk("compare", source, path)
    layerwalk("export", path, "-o", "export.onnx")
    layerwalk("compare", source, "export.onnx", "-b", "reference", "-b", "reference")

    layerwalk("trace", path, "-b", "mnn", "-o", "mnn.db")
    layerwalk("dump", "mnn.db", "-o", "mnn.npz")
    arrays = dict(np.load(tmp_path / "mnn.npz"))
    assert arrays["c2"].dtype == np.int8
    arrays["c2"].flat[np.abs(arrays["c2"]).argmin()] += 2
    np.savez(tmp_path / "device.npz", **arrays)
    layerwalk("import", "device.npz", "--model", path, "-o", "device.db")
    culprits = layerwalk.json("audit", "device.db", status=1)["culprits"]
    assert ["c2"] in [culprit["tensors"] for culprit in culprits]


def test_mnn_pools_negative_codes_wrongly(layerwalk, tmp_path, monkeypatch):
    """It gives a code that is not the largest of its window."""
    monkeypatch.chdir(tmp_path)
    nodes = [
        node("Conv", "x w1", "c1"),
        node("MaxPool", "c1", "pooled", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pooled w2", "y", group=8),
    ]
    path = quantise(write_onnx(tmp_path / "m.onnx", nodes, {"w1": FIRST, "w2": OTHERS["w2"]}))
    (culprit,) = layerwalk.json("compare", path, "-o", "runs.db", status=1)["culprits"]
    assert (culprit["side"], culprit["tensors"]) == ("b", ["pooled"])
    assert culprit["explanation"]["kind"] == "signedness"
    reduced = layerwalk("reduce", "runs.db@reference", "runs.db@mnn", "-o", "report")
    assert "not confirmed" in reduced.stdout
    assert "MaxPool" in layerwalk.json("show", "report/model.onnx")["source_ops"]
    layerwalk("dump", "runs.db@mnn", "-o", "mnn.npz")
    arrays = np.load(tmp_path / "mnn.npz")
    assert (arrays["c1"].reshape(1, 8, 7, 2, 7, 2).max((3, 5)) != arrays["pooled"]).any()
