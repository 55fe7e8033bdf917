"""What quantisation destroys, why, and how the outputs score. ONNX Runtime quantises each model,
and the expected figures come from its answers and numpy."""

import numpy as np
import onnxruntime
import pytest
from graphs import node, save, value
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static

ON_REFERENCE = ("-b", "reference", "-b", "reference")
UNSIGNED = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}


def normal(seed, *shape, size=1.0):
    return np.random.default_rng(seed).normal(0, size, shape).astype("f4")


class Reader:
    def __init__(self, samples):
        self.rest = iter(samples)

    def get_next(self):
        return next(self.rest, None)


def static(source, samples, **options):
    quantize_static(source, source.with_name("int8.onnx"), Reader(samples), **options)
    return source.with_name("int8.onnx")


def dynamic(source, **options):
    quantize_dynamic(source, source.with_name("int8.onnx"), weight_type=QuantType.QUInt8, **options)
    return source.with_name("int8.onnx")


def answer(path, sample):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, sample)[0].astype(float)


def relative_error(expected, actual, axis=None):
    return np.sqrt(((actual - expected) ** 2).sum(axis) / (expected**2).sum(axis))


@pytest.fixture
def compare(layerwalk, tmp_path):
    def run(a, b, samples, *options, status=0, as_text=False):
        inputs = []
        for number, sample in enumerate(samples):
            np.savez(tmp_path / f"{number}.npz", **sample)
            inputs += ["--inputs", tmp_path / f"{number}.npz"]
        call = layerwalk if as_text else layerwalk.json
        return call("compare", a, b, *ON_REFERENCE, *inputs, *options, status=status)

    return run


def only_loss(report, layer):
    (culprit,) = report["culprits"]
    assert culprit["cause"] == "quantisation"
    assert layer in culprit["layers"]
    return culprit["loss"]


def detector(path, pixels, is_flattened):
    """Four coordinates and one score, so that most channels survive."""
    nodes = [
        node("Conv", "x wb", "b", name="box"),
        node("Sigmoid", "b", "unit"),
        node("Mul", "unit pixels", "boxes"),
        node("Conv", "x ws", "s", name="class"),
        node("Sigmoid", "s", "scores"),
        node("Concat", "boxes scores", "joined", axis=1, name="head"),
        node("Flatten" if is_flattened else "Identity", "joined", "y"),
    ]
    numbers = {"wb": normal(0, 4, 8, 1, 1, size=0.3), "ws": normal(1, 1, 8, 1, 1, size=0.3)}
    output = value("y", [1, 320] if is_flattened else [1, 5, 8, 8])
    numbers["pixels"] = np.array(pixels, "f4")
    return save(path, nodes, [value("x", [1, 8, 8, 8])], [output], numbers)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("is_flattened", [False, True])
def test_scores_that_share_a_scale_with_pixels(compare, tmp_path, form, is_flattened):
    samples = [{"x": normal(2, 1, 8, 8, 8)}]
    source = detector(tmp_path / "float.onnx", 640, is_flattened)
    twin = static(source, samples, quant_format=form)
    expected, actual = (answer(path, samples[0]).reshape(5, 64) for path in (source, twin))
    assert relative_error(expected, actual) < 0.03
    assert not actual[4].any()
    for files in ((source, twin), (twin, source)):
        loss = only_loss(compare(*files, samples, status=1), "head")
        assert loss["reason"] == "shared_scale"
        assert (loss["part"]["axis"], loss["part"]["first"], loss["part"]["count"]) == (1, 4, 1)
        assert loss["part"]["relative_l2"] == pytest.approx(1)

    source = detector(tmp_path / "float.onnx", 2, is_flattened)
    compare(source, static(source, samples, quant_format=form), samples)


def two_products(path, weights=None, extra_inputs=()):
    nodes = [node("MatMul", "x w0", "h", name="first"), node("MatMul", "h w1", "y", name="second")]
    numbers = {"w0": normal(0, 64, 64, size=0.1), "w1": normal(1, 64, 64, size=0.1)}
    inputs = [value("x", [1, 16, 64]), *extra_inputs]
    return save(path, nodes, inputs, [value("y", [1, 16, 64])], numbers | (weights or {}))


def test_one_large_token_does_not_hide_the_others(compare, tmp_path):
    source = two_products(tmp_path / "float.onnx")
    twin = dynamic(source, nodes_to_exclude=["first"])
    sample = {"x": normal(2, 1, 16, 64)}
    compare(source, twin, [sample])

    sample["x"][0, 3] *= 150
    expected, actual = answer(source, sample), answer(twin, sample)
    by_token = relative_error(expected, actual, (0, 2))
    assert relative_error(expected, actual) < 0.05
    loss = only_loss(compare(source, twin, [sample], status=1), "second")
    assert (loss["reason"], loss["subject"]) == ("outlier", "h")
    assert "token 3" in loss["text"]
    assert loss["part"]["count"] == (by_token > 0.3).sum() == 15
    assert loss["part"]["relative_l2"] == pytest.approx(np.sort(by_token)[7], rel=0.02)


@pytest.mark.parametrize("kept", [4, 16])
def test_masked_tokens_are_left_out(compare, tmp_path, kept):
    mask = value("attention_mask", [1, 16], "i8")
    source = two_products(tmp_path / "float.onnx", extra_inputs=[mask])
    twin = dynamic(source)
    sample = {
        "x": normal(2, 1, 16, 64),
        "attention_mask": (np.arange(16) < kept)[None].astype("i8"),
    }
    sample["x"][0, 4:] /= 200
    report = compare(source, twin, [sample], status=int(kept == 16))
    error = relative_error(answer(source, sample)[:, :kept], answer(twin, sample)[:, :kept])
    assert report["scores"][0]["sqnr"] == pytest.approx(-20 * np.log10(error), abs=0.1)


def test_an_input_outside_its_calibrated_range(compare, tmp_path):
    source = two_products(tmp_path / "float.onnx")
    calibration = np.linspace(0, 1, 1024, dtype="f4").reshape(1, 16, 64)
    twin = static(source, [{"x": calibration}])
    x = normal(2, 1, 16, 64)
    loss = only_loss(compare(source, twin, [{"x": x}], status=1), "first")
    assert (loss["reason"], loss["subject"]) == ("clipped", "x")
    assert loss["calibrated"] == pytest.approx([0, 1], abs=1e-6)
    assert loss["seen"] == pytest.approx([x.min(), x.max()])


def test_weights_that_need_a_scale_for_each_channel(compare, tmp_path):
    sizes = np.where(np.arange(64) < 4, 1, 0.004).astype("f4")
    source = two_products(tmp_path / "float.onnx", {"w1": normal(1, 64, 64) * sizes})
    samples = [{"x": normal(2, 1, 16, 64)}]
    loss = only_loss(compare(source, dynamic(source), samples, status=1), "second")
    assert (loss["reason"], loss["subject"]) == ("weight_scale", "w1")
    assert "60 of its 64 channels" in loss["text"]
    compare(source, dynamic(source, per_channel=True), samples)


def test_a_loss_that_no_output_feels_is_not_blamed(compare, tmp_path):
    """The first product destroys most of its channels, which hardly count in the second."""
    sizes = np.where(np.arange(64) < 16, 1, 0.002).astype("f4")
    weights = {"w0": normal(0, 64, 64) * sizes}
    samples = [{"x": normal(2, 1, 16, 64)}]
    source = two_products(tmp_path / "float.onnx", weights)
    compare(source, dynamic(source), samples)

    weights["w1"] = normal(1, 64, 64) * np.where(np.arange(64) < 4, 1, 0.006).astype("f4")
    source = two_products(tmp_path / "float.onnx", weights)
    only_loss(compare(source, dynamic(source), samples, status=1), "second")


@pytest.mark.parametrize("is_cache", [True, False])
def test_a_cache_is_judged_by_its_effect(compare, tmp_path, is_cache):
    nodes = [
        node("MatMul", "x w", "y"),
        node("MatMul", "x wk", "k", name="keys"),
        node("Concat", "past k" if is_cache else "k k", "present", axis=2),
    ]
    numbers = {"w": normal(0, 32, 32), "wk": normal(1, 32, 32, size=0.002)}
    numbers["wk"][0, 0] = 3
    shape = [1, 2, 8, 32]
    inputs = [value("x", shape), value("past", shape)]
    outputs = [value("y", shape), value("present", [1, 2, 16, 32])]
    source = save(tmp_path / "float.onnx", nodes, inputs, outputs, numbers)
    samples = [{"x": normal(2, *shape), "past": normal(3, *shape, size=0.01)}]
    samples[0]["x"][..., 0] = 0
    twin = dynamic(source)
    report = compare(source, twin, samples, status=int(not is_cache))
    assert any("cache" in note for note in report["notes"]) == is_cache
    compare(source, twin, samples, "--min-sqnr", "present=20", status=1)


def classifier(folder, has_softmax):
    nodes = [
        node("MatMul", "x w", "logits"),
        node("Softmax" if has_softmax else "Identity", "logits", "y"),
    ]
    weights = normal(0, 32, 12, size=0.1)
    weights[0, 0] = 12
    inputs, outputs = [value("x", [50, 32])], [value("y", [50, 12])]
    source = save(folder / "float.onnx", nodes, inputs, outputs, {"w": weights})
    samples = [{"x": normal(seed, 50, 32) * (np.arange(32) > 0)} for seed in range(3)]
    return source, dynamic(source), samples


@pytest.mark.parametrize("has_softmax", [False, True])
def test_scores_and_their_marks(compare, tmp_path, has_softmax):
    source, twin, samples = classifier(tmp_path, has_softmax)
    a, b = (np.stack([answer(path, x) for x in samples]) for path in (source, twin))
    p, q = (x if has_softmax else np.exp(x) / np.exp(x).sum(-1, keepdims=True) for x in (a, b))
    best = a.argmax(-1)
    by_sample = -20 * np.log10(relative_error(a, b, (1, 2)))
    expected = {
        "sqnr": -20 * np.log10(relative_error(a, b)),
        "top1": (b.argmax(-1) == best).mean(),
        "top5": (np.argsort(-b)[..., :5] == best[..., None]).any(-1).mean(),
        "kl": (p * np.log(p / q)).sum(-1).mean(),
        "worst_sample": by_sample.argmin(),
        "worst_sqnr": by_sample.min(),
    }
    assert expected["top1"] < 0.95
    (score,) = compare(source, twin, samples)["scores"]
    assert score.pop("output") == "y"
    assert score == pytest.approx(expected, rel=1e-3)

    options = {"sqnr": "--min-sqnr", "top1": "--min-top1", "kl": "--max-kl"}
    for metric, option in options.items():
        lenient, strict = (1.02, 0.98) if metric == "kl" else (0.98, 1.02)
        compare(source, twin, samples, option, expected[metric] * lenient)
        report = compare(source, twin, samples, option, f"y={expected[metric] * strict}", status=1)
        (culprit,) = report["culprits"]
        assert (culprit["cause"], culprit["tensors"]) == ("missed_mark", ["y"])
        assert culprit["missed_mark"]["metric"] == metric
        assert culprit["sample"] == expected["worst_sample"]


def test_a_mark_replaces_the_default_but_hides_no_difference(compare, tmp_path):
    samples = [{"x": normal(2, 1, 8, 8, 8)}]
    source = detector(tmp_path / "float.onnx", 640, False)
    twin = static(source, samples)
    compare(source, twin, samples, "--min-sqnr", "20")
    other = detector(tmp_path / "other.onnx", 600, False)
    (culprit,) = compare(other, twin, samples, "--min-sqnr", "10", status=1)["culprits"]
    assert culprit["cause"] == "models_differ"


def test_a_mark_gates_one_file_in_half_precision(layerwalk, tmp_path):
    source = two_products(tmp_path / "float.onnx")
    command = ("compare", source, "-b", "reference:precision=fp16")
    layerwalk(*command, "--min-sqnr", "50")
    reports = ("--junit", tmp_path / "report.xml", "--html", tmp_path / "report.html")
    assert "at least 90.0 dB" in layerwalk(*command, "--min-sqnr", "90", *reports, status=1).stdout
    assert 'type="missed_mark"' in (tmp_path / "report.xml").read_text()


@pytest.mark.parametrize(
    ("option", "mark", "words"),
    [
        ("--min-top1", "99", "from 0 to 1"),
        ("--min-sqnr", "y=nan", "takes a number"),
        ("--min-sqnr", "z=20", "matches no float output"),
        ("--min-top1", "0.9", "suits no output"),
        ("--min-top5", "y=0.9", "too few classes"),
    ],
)
def test_a_mark_that_judges_nothing_is_an_error(compare, tmp_path, option, mark, words):
    samples = [{"x": normal(2, 1, 8, 8, 8)}]
    source = detector(tmp_path / "float.onnx", 2, False)
    twin = static(source, samples)
    assert words in compare(source, twin, samples, option, mark, status=2, as_text=True).stderr


def test_a_layers_own_error_is_not_called_inherited(compare, tmp_path):
    source = detector(tmp_path / "float.onnx", 2, False)
    samples = [{"x": normal(2, 1, 8, 8, 8)}]
    twin = static(source, samples, op_types_to_quantize=["Conv"], nodes_to_exclude=["class"])
    page = tmp_path / "report.html"
    lines = compare(source, twin, samples, "--all", "--html", page, as_text=True).stdout.split("\n")
    assert [x.split()[0] for x in lines if " b (conv)" in x] == ["quantised"]
    assert [x.split()[0] for x in lines if " unit (sigmoid)" in x] == ["inherited"]
    assert '"outcome":"quantised"' in page.read_text()


def test_a_norm_after_a_transposed_convolution_is_only_rounded(compare, tmp_path):
    nodes = [
        node("ConvTranspose", "x w", "c", strides=[2, 2]),
        node("BatchNormalization", "c scale shift mean variance", "y"),
    ]
    numbers = {name: np.ones(8, "f4") for name in ("shift", "mean", "variance")}
    numbers |= {"w": normal(0, 8, 8, 2, 2), "scale": np.linspace(1, 20, 8, dtype="f4")}
    inputs, outputs = [value("x", [1, 8, 4, 4])], [value("y", [1, 8, 8, 8])]
    source = save(tmp_path / "float.onnx", nodes, inputs, outputs, numbers)
    samples = [{"x": normal(2, 1, 8, 4, 4)}]
    compare(source, static(source, samples, op_types_to_quantize=["ConvTranspose"]), samples)


def test_an_infinity_that_the_codes_clip_is_no_finding(compare, tmp_path):
    """One input rounds to 0, so its reciprocal is infinite, and saturates."""
    nodes = [
        node("Mul", "x one", "copy"),
        node("Reciprocal", "copy", "inverse"),
        node("Mul", "inverse copy", "y"),
    ]
    ports = [value("x", [1, 256])], [value("y", [1, 256])]
    source = save(tmp_path / "float.onnx", nodes, *ports, {"one": np.ones(256, "f4")})
    x = np.linspace(1, 2, 256, dtype="f4")[None]
    twin = static(source, [{"x": x.copy()}])
    x[0, 0] = 1e-3
    assert relative_error(answer(source, {"x": x}), answer(twin, {"x": x})) < 0.1
    compare(source, twin, [{"x": x}])


def test_a_bias_that_overflows_its_codes_is_a_loss(compare, tmp_path):
    weights = {"w": normal(1, 8, 4, 1, 1, size=1e-12), "b": normal(2, 8)}
    nodes = [node("Conv", "x w b", "y", name="dead")]
    ports = [value("x", [1, 4, 6, 6])], [value("y", [1, 8, 6, 6])]
    source = save(tmp_path / "float.onnx", nodes, *ports, weights)
    samples = [{"x": normal(3, 1, 4, 6, 6)}]
    twin = static(source, samples, quant_format=QuantFormat.QOperator, **UNSIGNED)
    assert relative_error(answer(source, samples[0]), answer(twin, samples[0])) > 0.9
    loss = only_loss(compare(source, twin, samples, status=1), "dead")
    assert (loss["reason"], loss["subject"]) == ("bias_overflow", "b")


def test_an_inherited_error_is_not_called_clipping(compare, tmp_path):
    """The first product's small channels lose all to its large one, and the next magnifies them."""
    sizes = np.where(np.arange(64) < 1, 1, 0.002).astype("f4")
    nodes = [
        node("MatMul", "x w1", "a", name="first"),
        node("MatMul", "a w2", "b", name="magnify"),
        node("MatMul", "b w3", "y", name="last"),
    ]
    weights = {"w1": normal(1, 64, 64) * sizes, "w2": np.diag(1 / sizes), "w3": normal(3, 64, 64)}
    ports = [value("x", [16, 64])], [value("y", [16, 64])]
    source = save(tmp_path / "float.onnx", nodes, *ports, weights)
    samples = [{"x": normal(4, 16, 64)}]
    report = compare(source, static(source, samples, per_channel=True), samples, status=1)
    assert only_loss(report, "first")["reason"] == "outlier"
    assert all(not row["saturated"] for row in report["comparisons"])


def test_a_slight_fault_of_the_runtime_does_not_hide_a_loss(layerwalk, tmp_path):
    """ONNX Runtime's fused softmax is one step low."""
    sizes = np.where(np.arange(64) < 4, 1, 0.004).astype("f4")
    weights = {"w1": normal(1, 64, 64) * sizes, "w2": normal(2, 64, 8) / sizes[:, None] / 30}
    nodes = [
        node("MatMul", "x w1", "a", name="first"),
        node("MatMul", "a w2", "b", name="second"),
        node("Softmax", "b", "y", name="softmax"),
    ]
    ports = [value("x", [16, 64])], [value("y", [16, 8])]
    source = save(tmp_path / "float.onnx", nodes, *ports, weights)
    x = normal(3, 16, 64)
    np.save(tmp_path / "x.npy", x)
    twin = static(source, [{"x": x}], **UNSIGNED)
    loss, fault = layerwalk.json("compare", source, twin, "--input", "x.npy", status=1)["culprits"]
    assert loss["loss"] is not None
    assert fault["side"] == "b" and "softmax" in fault["layers"]
    assert fault["cures"][0]["error_after"] < fault["cures"][0]["error_before"]
