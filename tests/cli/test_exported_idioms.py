"""Idioms of exported language, vision and speech models, each in a few layers."""

import numpy as np
import onnx
import pytest
from devices import Bench, every_tensor, summary
from graphs import node, save, save_gelu, value
from onnxruntime.quantization import quantize_dynamic

EXACT = "openvino:precision=f32"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def outcomes(report):
    return {item["tensor"]: item["outcome"] for item in report["comparisons"]}


@pytest.fixture
def bench(layerwalk):
    return Bench(layerwalk)


@pytest.fixture
def gelu(tmp_path):
    x = np.linspace(-6, 6, 20000, dtype="f4")
    np.save(tmp_path / "x.npy", x)
    return save_gelu(tmp_path / "m.onnx", x.shape), x


@pytest.mark.parametrize("backend", ["openvino", EXACT])
def test_a_formula_may_be_fused_beside_its_exposed_steps(layerwalk, gelu, backend):
    report = layerwalk.json("compare", gelu[0], "-b", backend, "--input", "x.npy")
    assert report["compared"] == 5


def test_a_small_fault_at_the_end_of_a_formula_is_still_found(bench, gelu):
    path, x = gelu
    arrays = every_tensor(path, {"x": x})
    arrays["y"][100] += 5e-5
    bench.record(arrays)
    assert bench.culprits() == [("b", "values", "y")]


@pytest.mark.parametrize("function", ["Gelu", "Softplus"])
def test_the_error_of_a_gate_grows_with_its_input(layerwalk, bench, tmp_path, function):
    x = np.linspace(-20, 6, 50000, dtype="f4")
    np.save(tmp_path / "x.npy", x)
    path = save(
        tmp_path / "m.onnx", [node(function, "x", "y")], [value("x", x.shape)], ["y"], opset=20
    )
    layerwalk("compare", path, "-b", EXACT, "--input", "x.npy")
    arrays = every_tensor(path, {"x": x})
    arrays["y"][100] += 2e-5
    bench.record(arrays)
    assert bench.culprits() == [("b", "values", "y")]


def write_buckets(path, discards):
    """T5 casts the logarithm of each distance, and does not use that of 0."""
    nodes = [
        node("Log", "x", "log"),
        node("Cast", "log", "bucket", to=onnx.TensorProto.INT64),
        node("Less", "x two", "near"),
        node("Where", "near zero bucket" if discards else "near bucket zero", "y"),
    ]
    weights = {"two": np.float32(2), "zero": np.int64(0)}
    return save(path, nodes, [value("x", [3])], ["y"], weights)


def test_an_undefined_cast_counts_only_if_an_output_differs(layerwalk, tmp_path):
    options = ("-b", EXACT, "--value", "x=0,5,30")
    report = layerwalk.json("compare", write_buckets(tmp_path / "m.onnx", True), *options)
    assert any("int64 cannot hold" in note for note in report["notes"])
    path = write_buckets(tmp_path / "m.onnx", False)
    report = layerwalk.json("compare", path, *options, status=1)
    assert summary(report) == [("b", "values", "bucket")]


def test_a_wrong_cast_beside_an_undefined_one_is_found(bench, tmp_path):
    arrays = every_tensor(write_buckets(tmp_path / "m.onnx", True), {"x": np.float32([0, 1, 30])})
    arrays["bucket"][:2] = 7
    bench.record(arrays)
    assert bench.culprits() == [("b", "values", "bucket")]


def test_a_step_that_nothing_tips_is_no_tie(layerwalk, bench, tmp_path):
    """The first sum cancels, so the result needs more than a layer's own limit."""
    nodes = [
        node("Add", "x large", "raised"),
        node("Sub", "raised large", "back"),
        node("IsNaN", "back", "bad"),
        node("Where", "bad large back", "y"),
    ]
    x = normal(100)
    save(tmp_path / "m.onnx", nodes, [value("x", [100])], ["y"], {"large": np.float32(1000.1)})
    bench.record({"x": x, "y": x})
    assert outcomes(layerwalk.json("audit", "b.db")) == {"y": "close"}


def test_rounding_does_not_move_a_size_that_floats_count(bench, tmp_path):
    """Speech models add up durations as floats. The output needs what the trials allow."""
    nodes = [
        node("CumSum", "durations axis", "ends"),
        node("Cast", "ends", "places", to=onnx.TensorProto.INT64),
        node("ReduceSum", "places", "frames"),
        node("Add", "x large", "raised"),
        node("Sub", "raised large", "back"),
        node("Tile", "back frames", "y"),
    ]
    inputs = [value("x", [50]), value("durations", [20])]
    save(tmp_path / "m.onnx", nodes, inputs, ["y"], {"large": np.float32(40000.1), "axis": 0})
    x = normal(50)
    bench.record({"x": x, "durations": np.ones(20, "f4"), "y": np.tile(x, 210)})
    bench.agrees()
    bench.record({"x": x, "durations": np.ones(20, "f4"), "y": np.tile(x, 209)})
    assert [culprit["cause"] for culprit in bench.diff()["culprits"]] == ["shape"]


@pytest.mark.parametrize(("gain", "causes"), [(0.01, []), (3, ["drift"])])
def test_a_tie_that_only_rounds_does_not_excuse_another_output(bench, tmp_path, gain, causes):
    nodes = [
        node("QuantizeLinear", "x scale", "code"),
        node("DequantizeLinear", "code scale", "level"),
        node("Mul", "level gain", "shift"),
        node("Add", "shift phases", "angle"),
        node("Sin", "angle", "y"),
    ]
    weights = {"scale": np.float32(1), "gain": np.float32(gain), "phases": normal(200)}
    path = save(tmp_path / "m.onnx", nodes, [value("x", [1])], ["y"], weights)
    bench.record({**every_tensor(path, {"x": np.float32([3])}), "x": np.float32([2.5])})
    report = bench.diff(status=len(causes))
    assert outcomes(report)["code"] == "tie"
    assert [culprit["cause"] for culprit in report["culprits"]] == causes


def test_an_output_that_depends_on_chance_is_said_to(layerwalk, tmp_path):
    nodes = [node("Tanh", "x", "t"), node("RandomNormalLike", "x", "n"), node("Add", "t n", "y")]
    path = save(tmp_path / "m.onnx", nodes, [value("x", [9])], ["y"])
    assert 'not judged: output "y" (random)' in layerwalk("compare", path).stdout


def write_scores(path, names):
    """Two heads' scores behind one mask. `names` has them in the order of the file."""
    nodes = [node("MatMul", f"x w{name}", f"{path.stem}_raw{name}") for name in "01"]
    for name in names:
        nodes += [
            node("Add", f"{path.stem}_raw{name} mask", f"{path.stem}_masked{name}"),
            node("Softmax", f"{path.stem}_masked{name}", f"y{name}"),
        ]
    weights = {"w0": normal(32, 32), "w1": normal(32, 32, seed=1)}
    weights["mask"] = np.triu(np.full((32, 32), np.finfo("f4").min), 1)
    return save(path, nodes, [value("x", [32, 32])], ["y0", "y1"], weights)


def test_a_mask_does_not_make_all_scores_alike(layerwalk, tmp_path):
    paths = write_scores(tmp_path / "a.onnx", "01"), write_scores(tmp_path / "b.onnx", "10")
    report = layerwalk.json("compare", *paths, "-b", "reference", "-b", "reference")
    partners = {item["tensor"]: item["partner"] for item in report["comparisons"]}
    assert (partners["a_masked0"], partners["a_masked1"]) == ("b_masked0", "b_masked1")


@pytest.mark.parametrize(("batch", "per_channel"), [(1, False), (5, True)])
def test_a_quantised_lstm(layerwalk, bench, tmp_path, batch, per_channel):
    """Its state strays with the first tie, or with the rows that share a range."""
    weights = {"w": normal(2, 256, 32) / 4, "r": normal(2, 256, 64, seed=1) / 6}
    lstm = node("LSTM", "x w r", "y", hidden_size=64, direction="bidirectional")
    ports = [value("x", [60, batch, 32])], [value("y", [60, 2, batch, 64])]
    source = save(tmp_path / "float.onnx", [lstm], *ports, weights)
    path = tmp_path / "m.onnx"
    quantize_dynamic(source, path, per_channel=per_channel, reduce_range=True)
    assert [layer["kind"] for layer in layerwalk.json("show", path)["layers"]] == ["quantised_lstm"]
    layerwalk("compare", path, "--samples", 3, "-b", "onnxruntime:threads=1")
    layerwalk("compare", source, path)
    arrays = every_tensor(path, {"x": normal(60, batch, 32)})
    one_off = arrays["y"].copy()
    one_off[7, 1, 0, 3] += 0.2
    for wrong in (arrays["y"] * 1.06, one_off):
        bench.record({**arrays, "y": wrong})
        assert [culprit["cause"] for culprit in bench.diff()["culprits"]] == ["values"]
