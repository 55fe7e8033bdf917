"""MNN files as a whole: the public models, the ways to store weights, and bad input."""

import json
import struct
from pathlib import Path

import exports
import numpy as np
import onnx
import pytest
from mnn_models import Model, convert, window, write_common

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "models" / "mnn"
NAMES = sorted(path.name for path in FOLDER.glob("*.mnn")) or ["absent"]


@pytest.mark.parametrize("name", NAMES)
def test_public_model(layerwalk, shared, name, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    model = shared / "models" / "mnn" / name
    inventory = json.loads((shared / "models" / "inventory.json").read_text())
    shown = layerwalk.json("show", model)
    assert shown["source_ops"] == inventory[f"mnn/{name}"]["by_type"]
    assert "opaque" not in {layer["kind"] for layer in shown["layers"]}
    assert all(port["shape"] for port in shown["outputs"])
    layerwalk("draw", model, "-o", "model.svg")
    layerwalk("snapshot", model, "-o", "model.xml")
    layerwalk("check", model, "model.xml")
    if "noweights" in name:
        assert "stripped" in layerwalk("trace", model, "-o", "t.db", status=2).stderr
    elif "EltwiseInt8" in shown["source_ops"]:
        layerwalk("trace", model, "-o", "t.db")
        assert "EltwiseInt8" in layerwalk("compare", model, status=2).stderr
    else:
        assert layerwalk.json("compare", model)["compared"] == len(shown["layers"])
        exports.check(layerwalk, model)


def test_float_model_against_its_int8_twin(layerwalk, shared):
    files = [shared / f"models/mnn/ultraface-rfb-320{suffix}.mnn" for suffix in ("-int8", "")]
    assert layerwalk.json("compare", *files)["compared"] >= 50


def test_wrong_ratio_of_scales_in_an_int8_twin(layerwalk, tmp_path):
    def write(name, ratio=None):
        m = Model()
        x, codes = m.input([1, 4, 6, 6], "NC4HW4"), m.random.integers(-127, 128, 32)
        common = window(8, (1, 1), inputCount=4)
        if ratio is None:
            y = m.add("Convolution", x, common=common, weight=codes / 400, bias=[0.0] * 8, name="c")
            m.add("Identity", y, name="y")
        else:
            x = m.add("FloatToInt8", x, tensorScale=[30.0])
            numbers = {"weight": codes, "bias": [0] * 8, "scale": [ratio / 400] * 8}
            y = m.add("ConvInt8", x, common=common, symmetricQuan=numbers, name="c")
            m.add("Int8ToFloat", y, tensorScale=[1 / 30], name="y")
        return m.save(tmp_path / f"{name}.mnn")

    layerwalk("compare", write("float"), write("right", 1))
    layerwalk("compare", write("float"), write("wrong", 0.5), status=1)


def write_onnx(folder, density=1.0):
    random = np.random.default_rng(1)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 64, 6, 6] x) => (float[1, 32, 6, 6] y) {
            convolved = Conv(x, weights, bias)
            shifted = Add(convolved, shift)
            y = LayerNormalization(shifted, gamma, beta)
        }""")
    shapes = {"weights": (32, 64, 1, 1), "bias": 32, "shift": (32, 6, 6), "gamma": 6, "beta": 6}
    for name, shape in shapes.items():
        values = random.normal(size=shape) * (random.random(shape) < density)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(values), name))
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


@pytest.mark.parametrize(
    ("options", "density"),
    [
        ("--fp16", 1),
        ("--weightQuantBits 8", 1),
        ("--weightQuantBits 3 --weightQuantAsymmetric=0", 1),
        ("--weightQuantBits 4 --weightQuantAsymmetric=1 --weightQuantBlock 32", 1),
        ("--detectSparseSpeedUp", 0.05),
        ("--saveExternalData", 1),
        ("--saveExternalData --weightQuantBits 4", 1),
    ],
)
def test_stored_weights(layerwalk, tmp_path, options, density):
    path = convert("ONNX", write_onnx(tmp_path, density), tmp_path / "m.mnn", *options.split())
    assert layerwalk.json("compare", path)["compared"] >= 3


def test_codings_of_old_converters(layerwalk, tmp_path):
    def pack(values, bits):
        return np.packbits(np.unpackbits(np.uint8(values)[:, None], axis=1)[:, -bits:]).tobytes()

    shape = struct.pack("<BHH", 2, 4, 6)
    gaps = struct.pack("<IB", 5, 3) + pack([1, 7, 2, 6, 5], 3)
    sparse = shape + gaps + struct.pack("<Bbbb", 3, 90, -70, 5) + pack([2, 0, 1, 0, 2], 2)
    m = Model()
    x = m.input([1, 6, 3, 3], "NC4HW4")
    for coded in [
        {"type": 2, "buffer": np.frombuffer(sparse, "i1"), "alpha": m.draw(4), "quantScale": 0.5},
        {"type": 4, "buffer": m.random.integers(-128, 128, 24), "alpha": m.draw(8) / 50},
    ]:
        common = window(4, (1, 1), inputCount=6)
        m.add("Convolution", x, common=common, quanParameter=coded, bias=m.draw(4))
    assert layerwalk.json("compare", m.save(tmp_path / "m.mnn"))["compared"] == 2


def test_weights_file_that_is_absent_elsewhere_or_cut(layerwalk, tmp_path):
    path = convert("ONNX", write_onnx(tmp_path), tmp_path / "m.mnn", "--saveExternalData")
    moved = (tmp_path / "m.mnn.weight").rename(tmp_path / "moved")
    assert layerwalk.json("show", path)["outputs"][0]["shape"] == [1, 32, 6, 6]
    assert "m.mnn.weight is absent" in layerwalk("trace", path, "-o", "t.db", status=2).stderr
    layerwalk("compare", path, "--weights", moved)
    moved.write_bytes(moved.read_bytes()[:1000])
    assert "cut short" in layerwalk("show", path, "--weights", moved, status=2).stderr


def test_an_operator_cannot_send_the_runner_to_another_file(layerwalk, tmp_path):
    (tmp_path / "model").mkdir()
    for path in ("private", "model/m.mnn.weight"):
        np.full(2, path == "private", "f4").tofile(tmp_path / path)
    m = Model()
    stored = m.add("Const", dims=[2], dataType="DT_FLOAT", dataFormat="NCHW", external=[0, 8])
    m.operators[-1]["externalPath"] = str(tmp_path / "private")
    m.add("BinaryOp", m.input([2]), stored, opType="ADD")
    path = m.save(tmp_path / "model/m.mnn")
    assert "externalPath" in layerwalk("trace", path, "-b", "mnn", "-o", "t.db", status=2).stderr


def test_common_model_whole_and_cut(layerwalk, tmp_path):
    path = write_common(tmp_path)
    assert layerwalk.json("compare", path)["compared"] == 6
    whole = path.read_bytes()
    for size in range(96, len(whole) - 16, 97):
        path.write_bytes(whole[:size])
        assert "damaged" in layerwalk("show", path, status=2).stderr


def test_unknown_operator_is_opaque(layerwalk, tmp_path):
    m = Model()
    m.add("UnaryOp", m.input([3]), opType="ERFINV")
    (layer,) = layerwalk.json("show", m.save(tmp_path / "m.mnn"))["layers"]
    assert layer["kind"] == "opaque" and "27" in json.dumps(layer["descriptor"])


@pytest.mark.parametrize(
    ("backend", "message"), [("mnn:precision=f8", "normal, high, low"), ("mnn:threads=0", "from 1")]
)
def test_bad_options(layerwalk, tmp_path, backend, message):
    result = layerwalk("trace", write_common(tmp_path), "-b", backend, "-o", "t.db", status=2)
    assert message in result.stderr


def test_the_external_weights_of_an_opaque_layer_are_compared(layerwalk, tmp_path):
    m = Model()
    unknown = window(2, (1, 1), padMode="VALID", pads=[1, 1, 1, 1], inputCount=2)
    m.add("Convolution", m.input([1, 2, 3, 3], "NC4HW4"), common=unknown, external=[4, 16, 8])
    path = m.save(tmp_path / "a.mnn")
    (tmp_path / "b.mnn").write_bytes(path.read_bytes())
    weights = np.arange(8, dtype="f")
    weights.tofile(tmp_path / "a.mnn.weight")
    assert layerwalk.json("show", path)["layers"][0]["kind"] == "opaque"
    for place, status in [(0, 0), (7, 0), (1, 1), (6, 1)]:
        np.where(np.arange(8) == place, -1, weights).tofile(tmp_path / "b.mnn.weight")
        layerwalk("diff", "a.mnn", "b.mnn", status=status)
