"""What replay blames and what it excuses. The device's numbers come from numpy."""

import sys
from pathlib import Path

import numpy as np
import pytest
from devices import Bench, summary
from graphs import graph, node, save, value

sys.path.append(str(Path(__file__).parents[1] / "bench"))
import faults

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(8, 64)).astype("f4")
W = RANDOM.normal(size=(64, 64)).astype("f4") / 8
HALF = ("--precision", "fp16")


@pytest.fixture
def bench(layerwalk):
    return Bench(layerwalk)


@pytest.fixture
def model(tmp_path):
    def write(nodes, inputs=None, weights=None, **options):
        inputs = inputs or [value("x", X.shape)]
        return save(tmp_path / "m.onnx", nodes, inputs, [nodes[-1].output[0]], weights, **options)

    return write


@pytest.fixture
def device(model):
    """A three-layer model, and a device on which each named layer's result is tampered with."""
    model(
        [node("MatMul", "x w", "p"), node("Tanh", "p", "t"), node("MatMul", "t w", "y")],
        weights={"w": W},
    )

    def run(x=X, **tamper):
        arrays = {"x": x}
        for name, source, layer in [
            ("p", "x", lambda a: a @ W),
            ("t", "p", np.tanh),
            ("y", "t", lambda a: a @ W),
        ]:
            arrays[name] = tamper.get(name, np.asarray)(layer(arrays[source]))
        return arrays

    return run


def bump(index, by):
    def tamper(array):
        array[index] += by
        return array

    return tamper


def test_one_element_is_blamed_where_it_was_made(bench, device):
    bench.record(device(p=bump((3, 7), 0.002)))
    report = bench.diff()
    assert summary(report) == [("b", "values", "p")]
    error = report["culprits"][0]["error"]
    assert (error["outside"], error["index"]) == (1, [3, 7])
    assert error["max_error"] == pytest.approx(0.002, rel=1e-2)
    relative = 0.002 / np.linalg.norm(X @ W)
    assert error["relative_l2"] == pytest.approx(relative, rel=1e-2)
    assert error["sqnr"] == pytest.approx(-20 * np.log10(relative), abs=0.1)
    assert [item["outcome"] for item in report["comparisons"]] == [
        "wrong",
        "inherited",
        "inherited",
    ]


def test_two_faults_are_both_found_by_diff_and_by_audit(bench, device, layerwalk):
    bench.record(device(p=lambda a: a * 1.5, y=bump((0, 0), 0.01)))
    assert bench.culprits() == [("b", "values", "p"), ("b", "values", "y")]
    audit = layerwalk.json("audit", "b.db", status=1)
    assert summary(audit) == [("a", "values", "p"), ("a", "values", "y")]
    assert audit["replayed"]["a"] == {"layers": 3, "of": 3}
    cosine = audit["culprits"][0]["error"]["cosine"]
    assert cosine == pytest.approx(1) and layerwalk.json("audit", "a.db")["compared"] == 3


def test_each_side_is_blamed_for_its_own_faults(bench, device, layerwalk, tmp_path):
    bench.record(device(p=lambda a: a * 1.5, t=lambda a: a * 0.9))
    np.savez(tmp_path / "c.npz", **device(t=lambda a: a * 1.1, y=lambda a: -a))
    layerwalk("import", "c.npz", "--model", "m.onnx", "-o", "c.db")
    report = layerwalk.json("diff", "b.db", "c.db", status=1)
    assert summary(report) == [("b", "values", "y"), ("a", "values", "p"), ("both", "values", "t")]
    assert report["culprits"][2]["explanation"]["text"].startswith("a has the result scaled")


def test_only_the_second_sample_shows_the_fault(bench, device):
    bench.record(device(), device(x=-X, t=np.abs))
    [culprit] = bench.diff()["culprits"]
    assert (culprit["layers"], culprit["sample"], culprit["occurrences"]) == (["t"], 1, 1)


def test_a_partial_set_blames_the_region_between_its_tensors(bench, device):
    arrays = device(p=lambda a: a * 1.02)
    del arrays["p"]
    bench.record(arrays)
    assert bench.culprits() == [("b", "values", "p", "t")]
    assert bench.diff()["unmatched"] == {"a": ["p"], "b": []}


def test_a_fault_in_a_tensor_that_the_other_run_lacks(bench, device, layerwalk):
    bench.record(device(p=lambda a: a * 1.02))
    layerwalk("trace", "m.onnx", "-o", "few.db", "--inputs", "sample0.npz", "--only", "t")
    assert summary(layerwalk.json("diff", "few.db", "b.db", status=1)) == [("b", "values", "p")]


@pytest.mark.parametrize("small", ["--only=y", "--stats-only"])
def test_a_hidden_fault_is_found_against_a_small_trace(bench, model, layerwalk, small):
    """Two negative elements change places: the statistics stay, and Relu hides it."""
    model([node("Neg", "x", "n"), node("Relu", "n", "y")])
    x = np.arange(-256, 256, dtype="f4").reshape(X.shape)
    for swapped in (False, True):
        n = -x
        if swapped:
            n[7, :2] = n[7, 1::-1].copy()
        bench.record({"x": x, "n": n, "y": np.maximum(n, 0)})
        layerwalk("trace", "m.onnx", "--inputs=sample0.npz", small, "-o", f"{swapped}.db")
        report = layerwalk.json("diff", f"{swapped}.db", "b.db", status=int(swapped))
        assert summary(report) == [("b", "values", "n")] * swapped


def test_a_run_without_its_inputs_borrows_them(bench, device, layerwalk, tmp_path):
    arrays = device(p=lambda a: a * 1.02)
    bench.record(arrays)
    np.savez(tmp_path / "c.npz", p=arrays["p"], y=arrays["y"])
    layerwalk("import", "c.npz", "--model", "m.onnx", "-o", "c.db")
    report = layerwalk.json("diff", "a.db", "c.db", status=1)
    assert summary(report) == [("b", "values", "p")]
    assert "did not record input" in report["notes"][0]


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [(bump((0, 0), np.nan), "nan"), (bump((0, 0), np.inf), "infinity")],
)
def test_a_nan_or_an_infinity_is_blamed_once(bench, device, tamper, cause):
    bench.record(device(p=tamper))
    assert bench.culprits() == [("b", cause, "p")]


@pytest.mark.parametrize(
    ("tamper", "cause"), [(np.ravel, "shape"), (lambda a: a.astype("i4"), "type")]
)
def test_shape_and_type_are_findings(bench, device, tamper, cause):
    bench.record(device(y=tamper))
    assert bench.culprits() == [("b", cause, "y")]


def test_large_integers_compare_exactly(bench, model):
    model([node("Neg", "x", "y")], [value("x", [2], "i8")])
    x = np.array([2**60, 5])
    bench.record({"x": x, "y": -x + [1, 0]})
    [culprit] = bench.diff()["culprits"]
    assert (culprit["error"]["index"], culprit["error"]["max_error"]) == ([0], 1)


def test_half_precision_is_excused_only_when_it_is_stated_or_shows(bench, device):
    rounded = dict.fromkeys("pty", lambda a: a.astype("f2").astype("f4"))
    bench.record(device(**rounded), options=HALF)
    bench.agrees()
    bench.record(device(**dict.fromkeys("pty", lambda a: a.astype("f2"))))
    bench.agrees()
    bench.record(device(**rounded))
    (culprit,) = bench.diff()["culprits"]
    assert culprit["layers"] == ["p", "t", "y"]
    assert "--precision fp16" in culprit["explanation"]["text"]
    bench.record(device(**{**rounded, "t": lambda a: rounded["t"](a * 1.02)}), options=HALF)
    assert bench.culprits() == [("b", "values", "t")]


def test_cancellation_is_no_fault(bench, model):
    weights = W - W.mean(axis=0)
    model([node("MatMul", "x w", "y")], weights={"w": weights})
    x = X + 1000
    backwards = np.zeros((8, 64), "f4")
    for k in reversed(range(64)):
        backwards += x[:, k, None] * weights[k]
    bench.record({"x": x, "y": backwards})
    assert bench.agrees()["comparisons"][0]["error"]["relative_l2"] > 5e-5
    bench.record({"x": x, "y": backwards * 1.1})
    assert bench.culprits() == [("b", "values", "y")]


@pytest.mark.parametrize(
    "mean",
    [
        node("GlobalAveragePool", "x", "mean"),
        node("AveragePool", "x", "mean", kernel_shape=[128, 128]),
        node("ReduceMean", "x", "mean", axes=[2, 3]),
    ],
)
def test_a_running_sum_over_a_smooth_picture_is_no_fault(bench, model, mean):
    slope = np.linspace(-1, 1, 128)[:, None] + np.random.default_rng(0).normal(
        0, 0.1, (4, 128, 128)
    )
    x = (slope - slope.mean(axis=(1, 2), keepdims=True))[None].astype("f4")
    model([mean, node("Sigmoid", "mean", "y")], [value("x", x.shape)])
    in_a_row = np.cumsum(x.reshape(1, 4, 1, -1), axis=3, dtype="f4")[..., -1:] / 128**2
    assert np.abs(in_a_row).max() > 3e-7
    bench.record({"x": x, "mean": in_a_row})
    bench.agrees()
    bench.record({"x": x, "mean": in_a_row + x[..., :1, :1] / 128**2})
    assert bench.culprits() == [("b", "values", "mean")]


def test_an_approximate_sigmoid_is_no_fault_but_a_coarse_one_is(bench, model):
    model([node("Sigmoid", "x", "y")])
    x = X - 14
    exact = 1 / (1 + np.exp(-x))
    bench.record({"x": x, "y": (0.5 + 0.5 * np.tanh(x / 2)).astype("f4")})
    assert bench.agrees()["comparisons"][0]["error"]["relative_l2"] > 1e-3
    bench.record({"x": x, "y": exact + np.float32(1e-4)})
    assert bench.culprits() == [("b", "values", "y")]


def test_a_huge_mask_does_not_hide_a_fault_beside_it(bench, model):
    mask = np.where(np.arange(64) < 16, 0, -3e38).astype("f4")
    model([node("MatMul", "x w", "p"), node("Add", "p mask", "y")], weights={"w": W, "mask": mask})
    bench.record({"x": X, "y": X @ W * np.float32(1.02) + mask})
    assert bench.culprits() == [("b", "values", "p", "y")]


def test_a_step_is_excused_only_near_a_tie(bench, model):
    weights = {"scale": np.float32(0.1), "zero": np.int8(0)}
    model([node("QuantizeLinear", "x scale zero", "y")], [value("x", [3])], weights)
    x = np.array([0.25, 0.31, 0.449], "f4")
    for tied in (2, 3):
        bench.record({"x": x, "y": np.array([tied, 3, 4], "i1")})
        assert bench.agrees()["comparisons"][0]["outcome"] in ("identical", "tie")
    for wrong in ([2, 3, 5], [4, 3, 4]):
        bench.record({"x": x, "y": np.array(wrong, "i1")})
        assert bench.culprits() == [("b", "values", "y")]


def test_argmax_may_tip_near_a_tie_but_not_at_an_exact_one(bench, model, layerwalk):
    nodes = [node("Mul", "x w", "p"), node("ArgMax", "p", "y", keepdims=0)]
    model(nodes, [value("x", [3])], {"w": np.array([3, 7, 1], "f4")})
    x = np.array([0.7, 0.3, 1], "f4")
    for choice in (0, 1):
        bench.record({"x": x, "y": np.int64(choice)})
        bench.agrees()
    bench.record({"x": x, "y": np.int64(2)})
    assert bench.culprits() == [("b", "values", "p", "y")]
    bench.record(
        {"x": np.array([7, 3, 1], "f4"), "p": np.array([21, 21, 1], "f4"), "y": np.int64(1)}
    )
    assert bench.culprits() == [("b", "values", "y")]


def test_a_comparison_in_a_half_precision_model_may_tip(layerwalk, model):
    """ONNX Runtime keeps the product in float32, so x * k / k comes back as x more often."""
    nodes = [node("Mul", "x k", "p"), node("Div", "p k", "q"), node("Equal", "q x", "same")]
    nodes.append(node("Where", "same x p", "y"))
    model(nodes, [value("x", [40, 50], np.float16)], {"k": np.float16(13.3)})
    outcomes = {
        c["tensor"]: c["outcome"] for c in layerwalk.json("compare", "m.onnx")["comparisons"]
    }
    assert (outcomes["same"], outcomes["y"]) == ("tie", "inherited")


def test_an_unsorted_top_k_may_come_in_any_order_but_must_be_right(bench, model):
    nodes = [node("TopK", "x k", "best places", sorted=0), node("Neg", "best", "y")]
    model(nodes, [value("x", [5])], {"k": np.array([3])})
    x = np.array([1, 5, 2, 4, 3], "f4")

    def record(places):
        bench.record({"x": x, "places": np.array(places), "best": x[places], "y": -x[places]})

    record([4, 1, 3])
    bench.agrees()
    record([4, 1, 2])
    assert bench.culprits() == [("b", "values", "best")]


@pytest.mark.parametrize("first", ["r", "y"], ids=["the draw", "after it"])
@pytest.mark.parametrize(
    ("tamper", "cause"),
    [(np.asarray, None), (lambda a: a[None], "shape"), (lambda a: a * np.nan, "nan")],
)
def test_a_draw_has_its_shape_and_is_finite(bench, tmp_path, first, tamper, cause):
    nodes = [node("RandomUniformLike", "x", "r"), node("Add", "r x", "y"), node("Neg", "x", "n")]
    save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y", "n"])
    r = tamper(np.random.default_rng(1).random(X.shape, "f4"))
    bench.record({"x": X, "n": -X, "y": r + X} | ({"r": r} if first == "r" else {}))
    assert summary(bench.diff(status=int(bool(cause)))) == ([("b", cause, first)] if cause else [])


def test_an_output_that_is_a_constant_is_compared(bench, layerwalk, tmp_path):
    k = np.ones(3, "f4")
    save(tmp_path / "m.onnx", [node("Neg", "x", "n")], [value("x", X.shape)], ["n", "k"], {"k": k})
    bench.record({"x": X, "n": -X, "k": k})
    assert bench.agrees()["compared"] == 2
    bench.record({"x": X, "n": -X, "k": 2 * k})
    for command in (["diff", "a.db", "b.db"], ["audit", "b.db"]):
        [culprit] = layerwalk.json(*command, status=1)["culprits"]
        assert culprit["tensors"] == ["k"]
        assert '"k"' in layerwalk(*command, status=1).stdout


def test_the_first_overflow_is_named(layerwalk, model):
    model(
        [
            node("Mul", "x x", "s"),
            node("Mul", "s s", "f"),
            node("Sqrt", "f", "r"),
            node("Sub", "r r", "y"),
        ]
    )
    command = ["compare", "m.onnx", "-b", "reference:precision=fp16", "--value"]
    layerwalk(*command, "x=10")
    assert summary(layerwalk.json(*command, "x=20", status=1)) == [("b", "overflow", "f")]
    assert "The largest float16 is 65504" in layerwalk(*command, "x=20", status=1).stdout


def test_a_weight_that_overflows_is_named(layerwalk, model):
    model([node("Div", "x big", "y")], weights={"big": np.float32(1e5)})
    command = ["compare", "m.onnx", "-b", "reference:precision=fp16", "--value", "x=1000"]
    report = layerwalk.json(*command, status=1)
    assert summary(report) == [("b", "overflow", "y")]
    assert 'Weight "big" does not fit' in report["culprits"][0]["detail"]


def test_a_nan_that_underflow_causes_is_named(layerwalk, model):
    model([node("Mul", "x x", "s"), node("Div", "s s", "y")])
    report = layerwalk.json(
        "compare", "m.onnx", "-b", "reference:precision=fp16", "--value", "x=1e-4", status=1
    )
    assert summary(report) == [("b", "nan", "y")]


@pytest.mark.parametrize(("options", "gain"), [((), 6e-6), (HALF, 7e-4)])
def test_errors_within_limits_that_add_up_are_drift(bench, model, layerwalk, options, gain):
    factors = RANDOM.uniform(0.9, 1.1, (300, 64)).astype("f4")
    nodes = [node("Mul", f"t{i} w{i}", f"t{i + 1}") for i in range(300)]
    model(nodes, [value("t0", X.shape)], {f"w{i}": factor for i, factor in enumerate(factors)})
    for bias, status in [(0, 0), (gain, 1)]:
        arrays = {"t0": X}
        for i, factor in enumerate(factors):
            arrays[f"t{i + 1}"] = (arrays[f"t{i}"].astype("f8") * factor * (1 + bias)).astype("f4")
        bench.record(arrays, options=options)
        report = bench.diff(status=status)
        audit = layerwalk.json("audit", "b.db", status=status)
    [culprit] = report["culprits"]
    assert (culprit["side"], culprit["cause"], culprit["tensors"]) == ("b", "drift", ["t300"])
    assert "grows most in" in culprit["detail"]
    assert [item["cause"] for item in audit["culprits"]] == ["drift"]
    del arrays["t300"]
    bench.record(arrays, options=options)
    assert [item["tensors"] for item in bench.diff()["culprits"]] == [["t299"]]


def test_tolerances_replace_the_limits(bench, device):
    bench.record(device(p=lambda a: a * 1.02))
    bench.agrees("--tolerance", "p=1e-5,0.03")
    bench.agrees("--atol", "1")
    assert bench.culprits("--tolerance", "p=1e-5,0.01") == [("b", "values", "p")]
    assert bench.culprits("--tolerance", "t=1,1") == [("b", "values", "p")]
    bench.record(device(y=lambda a: a * np.float32(1 + 2e-6)))
    bench.agrees()
    assert ("b", "values", "y") in bench.culprits("--rtol", "1e-7")


def test_a_fault_in_one_iteration_blames_the_layer_inside_the_loop(bench, model):
    body = graph(
        [node("Add", "carried carried", "doubled")],
        [value("i", [], "i8"), value("go", [], "?"), value("carried", X.shape)],
        ["go", "doubled"],
    )
    model([node("Loop", "trips - x", "y", body=body)], weights={"trips": np.int64(3)})
    arrays = {"x": X, "y": X * 12}
    for index, (carried, doubled) in enumerate([(1, 2), (2, 6), (6, 12)]):
        arrays |= {f"carried@{index}": X * carried, f"doubled@{index}": X * doubled}
    bench.record(arrays)
    [culprit] = bench.diff()["culprits"]
    assert (culprit["layers"], culprit["iteration"]) == (["doubled"], "1")


def test_planted_faults_in_real_models(shared):
    from conftest import BUILD

    assert faults.measure(BUILD / "cli/layerwalk", shared / "models/onnx", trials=20, seed=7) == 1


@pytest.mark.parametrize("fault", [0, 1e-4])
def test_dequantised_numbers_may_be_added_as_codes(model, bench, fault):
    """The zero points come off last, so that a sum of two zeros is not quite 0."""
    steps = np.float32([0.013, 0.021])
    codes = np.full((2, 64), 131, "u1")
    codes[:, ::2] = np.arange(32) * 8
    nodes = [
        node("DequantizeLinear", "p p_step zero", "left"),
        node("DequantizeLinear", "q q_step zero", "right"),
        node("Add", "left right", "y"),
    ]
    weights = {"p_step": steps[0], "q_step": steps[1], "zero": np.uint8(131)}
    model(nodes, [value(name, [64], "u1") for name in "pq"], weights)
    left, right = (codes - np.float32(131)) * steps[:, None]
    y = codes[0] * steps[0] + (codes[1] * steps[1] - np.float32(131) * steps.sum())
    assert y[1] != 0
    y[1] += fault
    bench.record({"p": codes[0], "q": codes[1], "left": left, "right": right, "y": y})
    audit = bench.layerwalk.json("audit", "b.db", status=int(fault > 0))
    assert summary(audit) == [("a", "values", "y")] * (fault > 0)


@pytest.mark.parametrize("gain", [1, 1.2])
def test_integer_sums_follow_the_ties_of_their_codes(model, bench, gain):
    """The device rounds the first layer to float16, and does not record its codes."""
    kernel = np.round(W * 250).astype("i1")
    nodes = [
        node("Tanh", "x", "t"),
        node("DynamicQuantizeLinear", "t", "codes step zero"),
        node("MatMulInteger", "codes w zero", "y"),
    ]
    model(nodes, weights={"w": kernel})
    x = X.astype("f2").astype("f4")
    t = np.tanh(x).astype("f2").astype("f4")
    step = (t.max() - t.min()) / 255
    zero = np.round(-t.min() / step)
    y = (np.clip(np.round(t / step) + zero, 0, 255) - zero) @ kernel
    bench.record({"x": x, "y": (y * gain).astype("i4")}, options=HALF)
    assert len(bench.diff(status=int(gain > 1))["culprits"]) == (gain > 1)
