"""The sample that `compare` adds: what it holds, what it finds, and what if it cannot be run."""

import graphs
import numpy as np
import pytest
from graphs import node, value
from scripted import PRELUDE, install
from traced import rows

ON_REFERENCE = ("-b", "reference")


def copies(path, *inputs):
    nodes = [node("Identity", [item.name], [f"{item.name}_copy"]) for item in inputs]
    return graphs.save(path, nodes, list(inputs), [f"{item.name}_copy" for item in inputs])


def samples(layerwalk, *arguments):
    """The arrays of each sample of a comparison that agrees."""
    count = layerwalk.json("compare", *arguments, *ON_REFERENCE, "-o", "t.db")["samples"]
    for sample in range(count):
        layerwalk("dump", "t.db@reference", "--sample", sample, "-o", f"{sample}.npz")
    (layerwalk.folder / "t.db").unlink()
    return [dict(np.load(layerwalk.folder / f"{sample}.npz")) for sample in range(count)]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_it_has_a_batch_small_unequal_sizes_and_large_values(layerwalk, tmp_path, dtype):
    model = copies(tmp_path / "m.onnx", value("x", ["n", 3, "h", "w"], dtype))
    first, added = (arrays["x"] for arrays in samples(layerwalk, model))
    (alone,) = samples(layerwalk, model, "--samples", 1)
    np.testing.assert_array_equal(first, alone["x"])
    batch, channels, height, width = added.shape
    assert (batch, channels) == (2, 3)
    assert height != width
    assert added.size < first.size / 4
    assert np.isfinite(added).all()
    assert (added[0] > 89).any()  # exp(89) overflows float32.
    assert (added[0] < -89).any()
    assert np.abs(added[1]).max() <= 1


def test_the_trace_says_which_sample_was_added(layerwalk, tmp_path):
    layerwalk("compare", copies(tmp_path / "m.onnx", value("x", [4])), "-o", "t.db")
    found = rows(tmp_path / "t.db", "SELECT added_samples FROM runs")
    assert found == [{"added_samples": 1}] * 2


@pytest.mark.parametrize("names", [["n", "tokens"], [None, None]])
def test_masks_are_padded_at_either_end_and_indices_stay_in_range(layerwalk, tmp_path, names):
    nodes = [node("Gather", "table ids", "found"), node("Mul", "found mask", "y")]
    inputs = [value("ids", names, np.int64), value("mask", names)]
    model = graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y"], {"table": np.ones(5, "f")})
    _, added = samples(layerwalk, model)
    left, right = added["mask"].tolist()
    assert (left, right) == (sorted(left), sorted(right, reverse=True))
    assert set(left) == set(right) == {0, 1}
    assert added["ids"].shape == added["mask"].shape
    assert set(added["ids"].ravel()) <= set(range(5))


def test_a_size_may_be_the_sum_of_two_others(layerwalk, tmp_path):
    nodes = [node("Concat", "past new", "all", axis=1), node("Add", "all bias", "y")]
    inputs = [value("new", [1, "s"]), value("bias", [1, "t"]), value("past", [1, "p"])]
    _, added = samples(layerwalk, graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y"]))
    assert len({added[name].size for name in ("new", "bias", "past")}) == 3


def test_numbers_that_decide_a_size_stay_small(layerwalk, tmp_path):
    nodes = [
        node("Exp", "duration", "frames"),
        node("Cast", "frames", "count", to=7),
        node("Tile", "x count", "y"),
    ]
    inputs = [value("duration", [1]), value("x", [4])]
    _, added = samples(layerwalk, graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y"]))
    assert np.abs(added["duration"]) <= 1 < np.abs(added["x"]).min()


def test_what_the_user_gave_stays(layerwalk, tmp_path):
    sizes = {"file": ["n", 2], "listed": ["k"], "shaped": ["p", "q"], "free": ["n", "t"]}
    model = copies(tmp_path / "m.onnx", *(value(*item) for item in sizes.items()))
    np.save(tmp_path / "f.npy", np.float32([[1, 2]]))
    given = ["--input=file=f.npy", "--value=listed=3,4,5", "--shape=shaped=1x6"]
    first, added = samples(layerwalk, model, *given)
    assert (added["file"].tolist(), added["listed"].tolist()) == ([[1, 2]], [3, 4, 5])
    assert added["shaped"].shape == (1, 6)
    assert added["free"].shape[0] == 1
    assert added["free"].shape != first["free"].shape


@pytest.mark.parametrize(
    ("given", "arguments"),
    [
        (value("x", ["n", 3]), ["--samples", 1]),
        (value("x", ["n", 3]), ["--shard", "1/1"]),
        (value("x", ["n", 3]), ["--value", "x=1"]),
        (value("x", [1, 3], np.uint8), []),
    ],
)
def test_none_is_added(layerwalk, tmp_path, given, arguments):
    assert len(samples(layerwalk, copies(tmp_path / "m.onnx", given), *arguments)) == 1


def twins(tmp_path, inputs, first, second, weights=None):
    return [
        graphs.save(tmp_path / name, nodes, inputs, ["y"], weights)
        for name, nodes in (("a.onnx", first), ("b.onnx", second))
    ]


def runner_with(tmp_path, formula):
    """A runtime that computes `y` from `x` by a formula in numpy."""
    script = f"""
import numpy as np
hello()
send("prepared", version="1", options=dict(), method="none")
for sample in range(request["samples"]):
    send("fetch", sample=sample)
    header = json.loads(incoming.readline())
    x = np.frombuffer(incoming.read(header["bytes"]), "f").reshape(header["shape"])
    y = np.ascontiguousarray({formula}, "f")
    send("begin_sample", sample=sample)
    for type in ("value", "output"):
        value(type=type, payload=y.tobytes(), shape=y.shape, bytes=y.nbytes)
    send("end_sample", fidelity="exact")
send("end")
"""
    (tmp_path / "runners").mkdir()
    install(tmp_path, PRELUDE + script)
    return {"LAYERWALK_RUNNER_PATH": str(tmp_path / "runners")}


@pytest.mark.parametrize(
    "formula",
    [
        "x.clip(0, 6)",
        "np.broadcast_to(x[:1].clip(0), x.shape)",
        "x.clip(0).reshape(-1, x.shape[2], x.shape[1])",
    ],
    ids=["large values", "batch", "sizes"],
)
def test_it_finds_what_the_first_sample_misses(layerwalk, tmp_path, formula):
    nodes = [node("Relu", "x", "y", name="relu")]
    model = graphs.save(tmp_path / "m.onnx", nodes, [value("x", ["n", "h", "w"])], ["y"])
    env = runner_with(tmp_path, formula)
    layerwalk("compare", model, "-b", "fake", "--samples", 1, env=env)
    (culprit,) = layerwalk.json("compare", model, "-b", "fake", status=1, env=env)["culprits"]
    assert (culprit["layers"], culprit["sample"], culprit["side"]) == (["relu"], 1, "b")


def test_a_runtime_that_fails_on_it_is_named_with_the_sizes(layerwalk, tmp_path):
    graphs.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], [value("x", ["n", 3])], ["y"])
    env = runner_with(tmp_path, "x.clip(0).reshape(1, 3)")
    error = layerwalk("compare", "m.onnx", "-b", "fake", status=2, env=env).stderr
    assert "side b: it fails on the added sample (x [2, 3]), which the reference runs" in error
    assert "m.onnx: fake: " in error
    layerwalk("compare", "m.onnx", "-b", "fake", "--samples", 1, env=env)


def test_a_failure_on_every_sample_is_not_put_down_to_it(layerwalk, tmp_path):
    graphs.save(tmp_path / "m.onnx", [node("Relu", "x", "y")], [value("x", ["n", 3])], ["y"])
    (tmp_path / "runners").mkdir()
    script = "hello(); send('fetch', sample=request['samples'] - 1); send('error', message='no')"
    install(tmp_path, PRELUDE + script)
    env = {"LAYERWALK_RUNNER_PATH": str(tmp_path / "runners")}
    error = layerwalk("compare", "m.onnx", "-b", "fake", status=2, env=env).stderr
    assert error.endswith("side b: m.onnx: fake: no\n")


SHAPES = {"one_row": np.array([1, 6]), "any_rows": np.array([-1, 6]), "nil": np.float32(0)}
IMAGES = [value("x", ["n", 2, 3])]


def flatten(shape):
    return [node("Reshape", ["x", shape], "y", name="flatten")]


def flatten_at_run_time(shape):
    """No shape rule can tell the sizes, which are computed from the elements."""
    return [
        node("Mul", "x nil", "zeros"),
        node("ReduceSum", "zeros", "zero", keepdims=0),
        node("Cast", "zero", "whole", to=7),
        node("Add", ["whole", shape], "shape"),
        *flatten("shape"),
    ]


@pytest.mark.parametrize("layers", [flatten, flatten_at_run_time])
@pytest.mark.parametrize("backend", ["reference", "onnxruntime"])
def test_a_batch_written_in_on_both_sides_agrees(layerwalk, tmp_path, layers, backend):
    a, b = twins(tmp_path, IMAGES, layers("one_row"), layers("one_row"), SHAPES)
    for models in ([a], [a, b]):
        report = layerwalk.json("compare", *models, "-b", backend)
        was_left_out = any("was left out" in note for note in report["notes"])
        assert (report["samples"], was_left_out) == ((2, False) if layers is flatten else (1, True))


@pytest.mark.parametrize("layers", [flatten, flatten_at_run_time])
@pytest.mark.parametrize("broken", ["a", "b"])
def test_sizes_that_only_one_model_runs_are_a_finding(layerwalk, tmp_path, layers, broken):
    shapes = ["one_row", "any_rows"] if broken == "a" else ["any_rows", "one_row"]
    models = twins(tmp_path, IMAGES, *map(layers, shapes), SHAPES)
    report = layerwalk.json("compare", *models, "--html", "r.html", "--junit", "r.xml", status=1)
    (culprit,) = report["culprits"]
    assert culprit["cause"] == "models_differ"
    said = " ".join([culprit["detail"] or "", *report["notes"]])
    assert "x [2, 2, 3]" in said
    assert f'In {broken}, layer "flatten"' in said


def test_the_layer_that_fails_is_the_culprit_if_nothing_else_differs(layerwalk, tmp_path):
    """Both reshape to the batch that they measure. One measures it on the first row alone."""

    def layers(source):
        return [
            node("Shape", source, "batch", end=1),
            node("Concat", "batch six", "shape", axis=0),
            node("Reshape", "x shape", "y", name="flatten"),
        ]

    first_row = [node("ReduceMax", "x", "row", axes=[0]), *layers("row")]
    models = twins(tmp_path, IMAGES, layers("x"), first_row, {"six": np.array([6])})
    (culprit,) = layerwalk.json("compare", *models, status=1)["culprits"]
    assert (culprit["cause"], culprit["layers"][-1]) == ("models_differ", "flatten")


@pytest.mark.parametrize("fixed", [[1, 2, 3], [1, 3, 2]], ids=["alike", "transposed"])
def test_a_size_that_the_second_model_fixes_is_no_finding(layerwalk, tmp_path, fixed):
    extra = value("k", [1])
    layers = [node("Mul", "x k", "y")]
    a = graphs.save(tmp_path / "a.onnx", layers, [*IMAGES, extra], ["y"])
    if fixed != [1, 2, 3]:
        layers = [node("Transpose", "x", "t", perm=[0, 2, 1]), node("Mul", "t k", "y")]
    b = graphs.save(tmp_path / "b.onnx", layers, [value("x", fixed), extra], ["y"])
    assert layerwalk.json("compare", a, b, "--value", "k=2")["verdict"] == "agree"


def test_an_index_that_only_large_values_put_out_of_range_is_no_finding(layerwalk, tmp_path):
    nodes = [
        node("Abs", "x", "size"),
        node("Cast", "size", "index", to=7),
        node("Gather", "table index", "y"),
    ]
    model = graphs.save(
        tmp_path / "m.onnx", nodes, [value("x", ["n", 4])], ["y"], {"table": [5, 6]}
    )
    other = graphs.save(
        tmp_path / "o.onnx", nodes, [value("x", ["k", 4])], ["y"], {"table": [5, 6]}
    )
    for models in ([model], [model, other]):
        report = layerwalk.json("compare", *models)
        assert report["samples"] == 1
        assert any("was left out" in note for note in report["notes"])


def test_a_runtime_that_cannot_resize_is_spared(layerwalk, shared):
    model = shared / "models/tflite/hello-world-float.tflite"
    report = layerwalk.json("compare", model, "-b", "armnn")
    assert any("only the sizes in the file" in note for note in report["notes"])
