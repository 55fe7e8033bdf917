"""Declared numerics: what the reference computes under them, what replay excuses, and the faults
that it still finds. The devices' numbers come from numpy, or from a real runtime."""

import numpy as np
import openvino as ov
import pytest
from devices import Bench, every_tensor, summary
from graphs import node, save, save_gelu, value
from openvino_models import Model, op

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(16, 512)).astype("f4")
W = RANDOM.normal(size=(512, 512)).astype("f4") / 20
LEAST_NORMAL_HALF = 2.0**-14


def half(array):
    return array.astype("f2").astype("f4")


def tf32(array, add=0x1000):
    """Rounds to 10 bits of fraction, or with `add=0` cuts the rest off."""
    return ((array.view("u4") + np.uint32(add)) & np.uint32(0xFFFFE000)).view("f4")


def flushed(array):
    return np.where(np.abs(half(array)) < LEAST_NORMAL_HALF, 0, half(array))


def summed_in_halves(a, b):
    sums = np.zeros((len(a), b.shape[1]), "f2")
    for column, row in zip(half(a).T.astype("f8"), half(b), strict=True):
        sums = (sums + np.outer(column, row)).astype("f2")
    return sums.astype("f4")


PRODUCTS = {
    "model": lambda a, b: a @ b,
    "fp16": lambda a, b: half(half(a) @ half(b)),
    "tf32": lambda a, b: tf32(a) @ tf32(b),
    "fp16+accumulate-fp16": summed_in_halves,
    "fp16+flush-to-zero": lambda a, b: flushed(flushed(a) @ flushed(b)),
}


@pytest.fixture
def bench(layerwalk):
    return Bench(layerwalk)


def write_layers(folder, weights=W):
    nodes = [node("MatMul", "x w", "p"), node("Tanh", "p", "t"), node("MatMul", "t w", "y")]
    save(folder / "m.onnx", nodes, [value("x", X.shape)], ["y"], {"w": weights})


def run_layers(precision, weights=W, gains=(1, 1), product=None):
    product = product or PRODUCTS[precision]
    store = flushed if "flush" in precision else half if "fp16" in precision else np.asarray
    p = store(product(X, weights) * np.float32(gains[0]))
    t = store(np.tanh(p) * np.float32(gains[1]))
    return {"x": X, "p": p, "t": t, "y": product(t, weights)}


def weights_for(precision):
    """Flushing shows only if some weights are subnormal."""
    return W / 200 if "flush" in precision else W


@pytest.mark.parametrize("precision", ["tf32", "fp16+accumulate-fp16", "fp16+flush-to-zero"])
def test_the_reference_computes_as_declared(layerwalk, tmp_path, precision):
    weights = weights_for(precision)
    write_layers(tmp_path, weights)
    np.save(tmp_path / "x.npy", X)
    backend = f"reference:precision={precision}"
    layerwalk("trace", "m.onnx", "--input", "x.npy", "-b", backend, "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    computed = np.load(tmp_path / "t.npz")["p"].astype("f4")
    wanted = PRODUCTS[precision](X, weights)
    plain = PRODUCTS["fp16" if "fp16" in precision else "model"](X, weights)
    assert np.linalg.norm(computed - wanted) < np.linalg.norm(plain - wanted) / 100
    layerwalk("audit", "t.db")


def test_the_reference_accumulates_a_reduction_as_declared(layerwalk, tmp_path):
    """Float16 has no odd number above 2,048, so adding ones stops there."""
    save(tmp_path / "m.onnx", [node("ReduceSum", "x", "y")], [value("x", [3000])], ["y"])
    for precision, total in [("fp16", 3000), ("fp16+accumulate-fp16", 2048)]:
        backend = f"reference:precision={precision}"
        layerwalk("trace", "m.onnx", "--value", "x=1", "-b", backend, "-o", f"{total}.db")
        layerwalk("dump", f"{total}.db", "-o", f"{total}.npz")
        assert np.load(tmp_path / f"{total}.npz")["y"] == [total]


@pytest.mark.parametrize(
    ("precision", "without"),
    [("tf32", "model"), ("fp16+accumulate-fp16", "fp16"), ("fp16+flush-to-zero", "fp16")],
)
def test_rounding_is_excused_only_where_it_is_declared(bench, tmp_path, precision, without):
    weights = weights_for(precision)
    write_layers(tmp_path, weights)
    arrays = run_layers(precision, weights)
    bench.record(arrays, options=["--precision", precision])
    bench.layerwalk("audit", "b.db")
    bench.record(arrays, options=["--precision", without])
    assert ("b", "values", "p") in [culprit[:3] for culprit in bench.culprits()]


def test_tf32_may_cut_its_factors_instead_of_rounding_them(bench, tmp_path):
    write_layers(tmp_path)
    arrays = run_layers("tf32", product=lambda a, b: tf32(a, 0) @ tf32(b, 0))
    bench.record(arrays, options=["--precision", "tf32"])
    bench.agrees()
    bench.layerwalk("audit", "b.db")


@pytest.mark.parametrize(
    ("precision", "layer", "fault"),
    [
        ("model", "p", 1e-4),
        ("model", "t", 1e-4),
        ("fp16", "p", 0.01),
        ("fp16", "t", 0.01),
        ("tf32", "p", 0.01),
        ("tf32", "t", 1e-4),
        ("fp16+accumulate-fp16", "p", 0.05),
        ("fp16+accumulate-fp16", "t", 0.01),
    ],
)
def test_the_least_fault_that_is_promised_is_found(bench, tmp_path, precision, layer, fault):
    write_layers(tmp_path)
    options = ["--precision", precision]
    bench.record(run_layers(precision), options=options)
    bench.agrees()
    gains = [1 + fault * (layer == name) for name in "pt"]
    bench.record(run_layers(precision, gains=gains), options=options)
    assert bench.culprits() == [("b", "values", layer)]
    assert summary(bench.layerwalk.json("audit", "b.db", status=1)) == [("a", "values", layer)]


@pytest.mark.parametrize("mask", [0, -1e4, -3e38])
def test_one_element_that_is_off_by_1e_4_is_found_beside_a_mask(bench, tmp_path, mask):
    masks = np.where(np.arange(512) < 256, 0, mask).astype("f4")
    nodes = [node("MatMul", "x w", "p"), node("Add", "p mask", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"], {"w": W, "mask": masks})
    p = X @ W
    y = p + masks
    y[5, np.abs(np.abs(p[5, :256]) - 1).argmin()] *= np.float32(1 + 1e-4)
    bench.record({"x": X, "p": p, "y": y})
    assert bench.culprits() == [("b", "values", "y")]


def test_one_code_of_an_int8_product_is_found(bench, tmp_path):
    codes = np.clip(np.round(X * 30), -127, 127).astype("i1")
    kernel = np.clip(np.round(W * 600), -127, 127).astype("i1")
    steps = {"dx": np.float32(0.03), "dw": np.float32(0.002), "dy": np.float32(0.043)}
    product = node("QLinearMatMul", "x dx zero w dw zero dy zero", "y")
    weights = {"w": kernel, "zero": np.int8(0), **steps}
    save(tmp_path / "m.onnx", [product], [value("x", X.shape, "i1")], ["y"], weights)
    exact = codes.astype("f8") @ kernel * float(steps["dx"]) * float(steps["dw"]) / steps["dy"]
    y = np.clip(np.round(exact), -128, 127).astype("i1")
    bench.record({"x": codes, "y": y})
    bench.agrees()
    y.flat[np.abs(exact - 7.4).argmin()] += 1
    bench.record({"x": codes, "y": y})
    assert bench.culprits() == [("b", "values", "y")]


def test_a_simulation_gets_no_added_sample(layerwalk, tmp_path):
    write_layers(tmp_path)
    simulated = ["compare", "m.onnx", "-b", "reference:precision=fp16"]
    assert layerwalk.json(*simulated)["samples"] == 1
    assert layerwalk.json(*simulated, "-b", "onnxruntime")["samples"] == 2


def test_a_run_is_judged_in_the_type_that_it_declares(bench, tmp_path):
    """The model is float16 and the device computes in float32, so a fault of 1e-4 shows."""
    inputs = [value("x", X.shape, "f2")]
    save(tmp_path / "m.onnx", [node("Tanh", "x", "t"), node("Exp", "t", "y")], inputs, ["y"])
    t = np.tanh(half(X))
    for gain, precision, status in [(1, "f32", 0), (1.0001, "f32", 1), (1.0001, "model", 0)]:
        arrays = {"x": X.astype("f2"), "t": t, "y": np.exp(t) * np.float32(gain)}
        bench.record(arrays, options=["--precision", precision])
        report = bench.layerwalk.json("audit", "b.db", status=status)
        assert summary(report) == [("a", "values", "y")] * status


@pytest.mark.parametrize("command", ["import x.npz --model m.onnx --precision", "trace m.onnx -b"])
def test_unknown_numerics_are_refused(layerwalk, tmp_path, command):
    write_layers(tmp_path)
    prefix = "reference:precision=" if "trace" in command else ""
    for words in ("fp16+", "fp16+bf16", "accumulate-int8"):
        result = layerwalk(*command.split(), prefix + words, "-o", "t.db", status=2)
        assert f'"{words}"; it can be' in result.stderr
    result = layerwalk("compare", "m.onnx", "-b", "reference:precision=floored-means", status=2)
    assert "the reference cannot compute" in result.stderr


@pytest.mark.parametrize("outlier", [3e3, 1e6])
def test_a_zero_point_may_come_off_after_the_sum(bench, tmp_path, outlier):
    """One huge input then leaves its rounding even in results whose weight for it is 0."""
    codes = RANDOM.integers(0, 16, W.shape).astype("f4")
    step = np.float32(0.013)
    weights = {"w": (codes - 8) * step}
    save(tmp_path / "m.onnx", [node("MatMul", "x w", "y")], [value("x", X.shape)], ["y"], weights)
    x = X.copy()
    x[0, 9] = outlier
    y = (x @ codes - 8 * x.sum(axis=1, keepdims=True)) * step
    bench.record({"x": x, "y": y})
    assert bench.agrees()["comparisons"][0]["outcome"] == "inherited"
    y[1:] *= np.float32(1.001)
    bench.record({"x": x, "y": y})
    assert bench.culprits() == [("b", "values", "y")]


def test_an_error_at_120_decibels_is_no_fault_in_any_layer(bench, tmp_path):
    save(tmp_path / "m.onnx", [node("Mul", "x x", "y")], [value("x", X.shape)], ["y"])
    exact = X * X
    noise = RANDOM.normal(size=X.shape) * 1e-6 * np.sqrt(np.mean(exact**2))
    bench.record({"x": X, "y": (exact + noise).astype("f4")})
    audit = bench.layerwalk.json("audit", "b.db")
    assert audit["comparisons"][0]["error"]["sqnr"] == pytest.approx(120, abs=0.5)


def test_a_fused_gelu_of_negative_numbers_is_no_fault(layerwalk, tmp_path):
    """The runtime computes the result at once, and the steps only to show them."""
    save_gelu(tmp_path / "m.onnx", X.shape)
    np.save(tmp_path / "x.npy", X / 2 - 3)
    layerwalk("compare", "m.onnx", "-b", "openvino:precision=f32", "--input", "x.npy")


def test_a_long_running_sum_is_rounding_with_a_note(bench, tmp_path):
    """Most of a picture is alike after a ReLU, so the additions all round the same way."""
    x = np.maximum(RANDOM.normal(-1, 1, (1, 2, 800, 800)), 0).astype("f4")
    weights = {"scale": np.ones(2, "f4"), "bias": np.zeros(2, "f4")}
    norm = node("InstanceNormalization", "x scale bias", "y")
    save(tmp_path / "m.onnx", [norm], [value("x", x.shape)], ["y"], weights)
    arrays = every_tensor(tmp_path / "m.onnx", {"x": x})
    bench.record(arrays)
    report = bench.agrees()
    assert report["comparisons"][0]["error"]["relative_l2"] > 5e-5
    assert any("running sum of 640000 terms" in note for note in report["notes"])
    bench.record({"x": x, "y": arrays["y"] * np.float32(1.02)})
    assert bench.culprits() == [("b", "values", "y")]


def test_a_generous_rtol_takes_nothing_away(bench, tmp_path):
    write_layers(tmp_path)
    for gain, status in [(1, 0), (1.015, 0), (1.04, 1)]:
        bench.record(run_layers("fp16", gains=(gain, 1)), options=["--precision", "fp16"])
        report = bench.layerwalk.json("audit", "b.db", "--rtol", "0.02", status=status)
        assert summary(report) == [("a", "values", "p")] * status


@pytest.mark.parametrize("sort", ["value", "none"])
@pytest.mark.parametrize("stable", [False, True])
def test_equal_elements_of_a_top_k_come_in_any_order_unless_stable(
    layerwalk, tmp_path, stable, sort
):
    m = Model()
    x = m.given(np.float32([[2, 7, 2, 1, 2, 7]]), "x")
    m.add("top", op.topk(x, 4, 1, "max", "value", stable=stable))
    path = m.save(tmp_path / "m.xml")
    path.write_text(path.read_text().replace('sort="value"', f'sort="{sort}"'))
    for number, (indices, is_right) in enumerate(
        [
            ([1, 5, 0, 2], True),
            ([5, 1, 4, 0], not stable),
            ([1, 5, 0, 3], False),
            ([1, 1, 0, 2], False),
            ([1, 5, 0, 9], False),
        ]
    ):
        np.savez(tmp_path / "d.npz", **m.inputs, **{"top.1": np.int32([indices])})
        layerwalk("import", "d.npz", "--model", path, "-o", f"{number}.db")
        layerwalk("audit", f"{number}.db", status=int(not is_right))


def test_what_follows_an_unstable_top_k_on_the_runtime_agrees(layerwalk, tmp_path):
    m = Model()
    top = op.topk(op.relu(m.input(6, 40)), 30, 1, "max", "value", stable=False)
    m.add("picked", op.gather(m.weights(40, 4), top.output(1), 0))
    path = m.save(tmp_path / "m.xml")
    layerwalk("compare", path, "--inputs", "m.npz", "-o", "t.db")
    layerwalk("audit", "t.db@openvino")


def write_residual_block(folder):
    """The block's own branch is quantised before the addition, as a quantiser leaves it."""
    steps = {"dx": np.float32(0.03), "dy": np.float32(0.05), "zero": np.int8(0)}
    nodes = [
        node("MatMul", "x w", "p"),
        node("QuantizeLinear", "p dx zero", "q"),
        node("DequantizeLinear", "q dx zero", "branch"),
        node("Add", "branch x", "sum"),
        node("QuantizeLinear", "sum dy zero", "y"),
    ]
    save(folder / "m.onnx", nodes, [value("x", X.shape)], ["y"], {"w": W / 2, **steps})
    p = X @ (W / 2)
    return p, np.round(p / steps["dx"]).astype("i1"), np.round((p + X) / steps["dy"]).astype("i1")


def test_a_rounding_may_be_skipped_if_declared_and_not_recorded(bench, tmp_path):
    p, q, y = write_residual_block(tmp_path)
    declared = ["--precision", "skipped-roundings"]
    for arrays, options, status in [
        ({"y": y}, declared, 0),
        ({"y": y}, [], 1),
        ({"y": y + np.int8(1)}, declared, 1),
        ({"q": q, "y": y}, declared, 1),
    ]:
        bench.record({"x": X, "p": p, **arrays}, options=options)
        bench.layerwalk("audit", "b.db", status=status)


def write_quantised_residuals(path):
    """Weights take 7 bits, so that no processor saturates their products."""
    m = Model()

    def quantised(source, low, high, levels=256):
        bounds = [op.constant(np.float32(bound)) for bound in (low, high)]
        return op.fake_quantize(source, *bounds, *bounds, levels)

    def convolved(source):
        codes = m.random.integers(-63, 64, (16, 16, 3, 3)).astype("i1")
        weights = op.multiply(op.convert(op.constant(codes), "f32"), op.constant(np.float32(0.002)))
        return op.convolution(source, weights, [1, 1], [1, 1], [1, 1], [1, 1])

    x = quantised(op.relu(m.input(1, 16, 12, 12)), 0, 5.1)
    for _ in range(4):
        branch = quantised(convolved(quantised(op.relu(convolved(x)), 0, 5.1)), -3.84, 3.81)
        x = quantised(op.relu(op.add(branch, x)), 0, 7.65)
    m.add("y", op.matmul(op.reshape(x, [1, -1], False), m.weights(16 * 144, 100), False, False))
    return m.save(path)


@pytest.mark.parametrize("precision", ["auto", "f32"])
def test_quantised_residual_blocks_agree_on_openvino(layerwalk, tmp_path, precision):
    path = write_quantised_residuals(tmp_path / "m.xml")
    backend = f"openvino:precision={precision}"
    report = layerwalk.json("compare", path, "--inputs", "m.npz", "-b", backend, "-o", "t.db")
    assert report["runs"]["b"]["numerics"]["skipped_roundings"]
    layerwalk("audit", "t.db@openvino")
    layerwalk("dump", "t.db@openvino", "-o", "run.npz")
    y = np.load(tmp_path / "run.npz")["y"]
    np.savez(tmp_path / "wrong.npz", y=y * np.float32(1.2), **np.load(tmp_path / "m.npz"))
    layerwalk("import", "wrong.npz", "-m", path, "-o", "w.db", "--precision", "skipped-roundings")
    layerwalk("audit", "w.db", status=1)


def test_a_quantised_model_is_judged_at_the_precision_really_used(layerwalk, tmp_path):
    """OpenVINO may report bf16 and compute in f32, which its outputs show."""
    path = write_quantised_residuals(tmp_path / "m.xml")
    inputs = dict(np.load(tmp_path / "m.npz"))
    narrow, wide = (
        ov.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": hint})(inputs)[0]
        for hint in ("bf16", "f32")
    )
    report = layerwalk.json("compare", path, "--inputs", "m.npz", "-b", "openvino:precision=bf16")
    used = "float32" if np.array_equal(narrow, wide) else "bfloat16"
    assert report["runs"]["b"]["precision"] == used


@pytest.mark.parametrize("gain", [1, 8])
def test_statistics_of_a_half_precision_run_alarm_only_at_a_fault(bench, tmp_path, gain):
    """Two large numbers cancel, which lays bare an error that their own statistics did not show."""
    nodes = [node("Add", "x big", "s"), node("Sub", "s big", "d"), node("Add", "d big", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"], {"big": np.float32(600)})
    s = half(half(X) + 600)
    d = half((s - 600) * np.float32(gain))
    arrays = {"x": X, "s": s, "d": d, "y": half(d + 600)}
    status = int(gain > 1)
    for options in ([], ["--stats-only"]):
        bench.record(arrays, options=["--precision", "fp16", *options])
        culprits = bench.diff(status=status)["culprits"]
        assert (["d"] in [item["layers"] for item in culprits]) == (gain > 1)


def test_a_run_in_float64_is_replayed_in_float64(layerwalk, fixtures):
    path = fixtures / "padded-pool.onnx"
    layerwalk("trace", path, "-b", "reference:precision=f64", "-o", "wide.db")
    layerwalk("audit", "wide.db")
