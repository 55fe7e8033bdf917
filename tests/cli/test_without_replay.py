"""What a diff says when models move, change, differ, or have layers that cannot be replayed."""

import shutil

import numpy as np
import onnx
import pytest
from devices import Bench, every_tensor, summary
from graphs import node, save, value
from onnx import numpy_helper
from test_checking_manual import build, run

IMAGE = {"image": np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")}


def altered(source, target, weight=None, pads=None):
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if tensor.name == weight:
            array = numpy_helper.to_array(tensor).copy()
            array[0] *= 1.5
            tensor.CopyFrom(numpy_helper.from_array(array, weight))
    if pads:
        [body] = [item for item in model.graph.node if item.name == "body"]
        next(item for item in body.attribute if item.name == "pads").ints[:] = pads
    onnx.save(model, target)
    return target


@pytest.fixture
def model(fixtures, tmp_path):
    return shutil.copy(fixtures / "tiny-cnn.onnx", tmp_path / "m.onnx")


@pytest.fixture
def bench(layerwalk, model, tmp_path):
    """A device whose `body` convolution is wrong."""
    bench = Bench(layerwalk)
    bench.record(every_tensor(altered(model, tmp_path / "bad.onnx", "body.weight"), IMAGE))
    return bench


def test_with_the_model_gone_the_culprit_is_an_estimate(bench, model, layerwalk, tmp_path):
    assert bench.culprits() == [("b", "values", "body")]
    model.rename(tmp_path / "moved.onnx")
    report = bench.diff()
    assert summary(report) == [("unknown", "values", "body")]
    assert report["culprits"][0]["estimate"] and "--model" in report["notes"][0]
    assert "estimate" in layerwalk("diff", "a.db", "b.db", status=1).stdout
    assert "needs the model" in layerwalk("audit", "b.db", status=2).stderr
    assert bench.culprits("--model", "moved.onnx") == [("b", "values", "body")]


def test_a_changed_model_is_not_used(bench, model, layerwalk, tmp_path):
    shutil.copy(tmp_path / "bad.onnx", model)
    report = bench.diff()
    assert report["culprits"][0]["estimate"] and "has changed" in report["notes"][0]
    assert "hash differs" in layerwalk("diff", "a.db", "b.db", "--model", model, status=2).stderr


def test_a_model_that_moved_with_its_traces_is_found(bench, model, layerwalk, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    for name in ("a.db", "b.db", "m.onnx"):
        (tmp_path / name).rename(tmp_path / "elsewhere" / name)
    report = layerwalk.json("diff", "elsewhere/a.db", "elsewhere/b.db", status=1)
    assert summary(report) == [("b", "values", "body")]


def test_healthy_runs_agree_without_the_model(layerwalk, model):
    for backend in ("onnxruntime", "reference:precision=fp16"):
        layerwalk("compare", model, "-b", backend, "-o", "t.db")
    model.unlink()
    layerwalk("diff", "t.db@1", "t.db@2")
    layerwalk("diff", "t.db@3", "t.db@4")


@pytest.mark.parametrize("backend", ["reference", "onnxruntime"])
@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"weight": "body.weight"}, 'Weight "body.weight" differs in 72 of 576 elements'),
        ({"pads": [0, 0, 2, 2]}, "Field pads is [1, 1, 1, 1] in a and [0, 0, 2, 2] in b"),
    ],
)
def test_models_that_differ_are_told_from_a_wrong_runtime(
    layerwalk, model, tmp_path, backend, change, phrase
):
    other = altered(model, tmp_path / "other.onnx", **change)
    direct = layerwalk.json("compare", model, other, "-b", backend, "-o", "t.db", status=1)
    for report in (direct, layerwalk.json("diff", "t.db@1", "t.db@2", status=1)):
        assert summary(report) == [("unknown", "models_differ", "body")]
        assert phrase in report["culprits"][0]["detail"]


def test_files_that_differ_only_in_their_notes_agree(layerwalk, model, tmp_path):
    other = onnx.load(model)
    other.doc_string = "the same network"
    onnx.save(other, tmp_path / "other.onnx")
    layerwalk("compare", model, "other.onnx", "-b", "reference:precision=fp16")


def test_an_opaque_layer_is_judged_by_the_growth_of_error(layerwalk, tmp_path):
    nodes = [node("Neg", "x", "n"), node("Mystery", "n", "m", domain="x.y"), node("Exp", "m", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", [64])], ["y"], domains=["x.y"])
    x = np.linspace(-1, 1, 64, dtype="f4")
    for name, factor in [("a", 2), ("b", 2.01), ("c", 2.0000005)]:
        np.savez(tmp_path / name, x=x, n=-x, m=factor * x, y=np.exp(factor * x))
        layerwalk("import", f"{name}.npz", "--model", "m.onnx", "-o", f"{name}.db")
    report = layerwalk.json("diff", "a.db", "b.db", status=1)
    assert summary(report) == [("unknown", "values", "m")] and report["culprits"][0]["estimate"]
    layerwalk("diff", "a.db", "c.db")
    assert 'not judged: layer "m"' in layerwalk("audit", "b.db", status=2).stderr
    assert "2 of 3 layers" in layerwalk("audit", "b.db", "--allow-unjudged").stdout


@pytest.mark.parametrize(("wrong", "culprits"), [(0, []), (50, [("unknown", "values", "i")])])
def test_wrong_integers_are_not_put_down_to_rounding(layerwalk, tmp_path, wrong, culprits):
    nodes = [node("Exp", "x", "e"), node("ArgMax", "e", "i", axis=1), node("Neg", "e", "y")]
    model = save(tmp_path / "m.onnx", nodes, [value("x", [200, 8])], ["y"])
    arrays = every_tensor(model, {"x": np.random.default_rng(0).random((200, 8), "f4")})
    arrays["e"] = np.nextafter(arrays["e"], np.float32(9))
    arrays["i"][:wrong] ^= 1
    bench = Bench(layerwalk)
    bench.record(arrays)
    model.unlink()
    assert summary(bench.diff(status=len(culprits))) == culprits


def test_statistics_show_a_difference_but_never_agreement(bench, layerwalk):
    layerwalk("import", "sample0.npz", "--model", "m.onnx", "-o", "small.db", "--stats-only")
    report = layerwalk.json("diff", "a.db", "small.db", status=1)
    assert [item["layers"] for item in report["culprits"] if item["estimate"]] == [["body"]]
    layerwalk(
        "trace",
        "m.onnx",
        "-b",
        "onnxruntime",
        "--inputs",
        "sample0.npz",
        "-o",
        "ort.db",
        "--stats-only",
    )
    assert layerwalk.json("diff", "a.db", "ort.db")["compared"] == 1


def test_nothing_compared_is_an_error(layerwalk, tmp_path):
    for name in "ab":
        nodes = [node("RandomNormalLike", "x", name)]
        save(tmp_path / f"{name}.onnx", nodes, [value("x", [2])], [name])
    result = layerwalk("compare", "a.onnx", "b.onnx", "-b", "reference", status=2)
    assert "nothing was compared" in result.stderr


TOLERATING = """
#include <layerwalk/changes.h>
#include <layerwalk/diff.h>
#include <layerwalk/formats.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    lw_network *network = NULL;
    lw_recording *run = NULL;
    if (lw_network_load("m.onnx", NULL, &network, NULL) || lw_recording_open("t.db", &run, NULL)) {
        return 1;
    }
    const double limits[] = {0, NAN, -1};
    for (size_t i = 0; i < LW_COUNT(limits); i++) {
        lw_diff *diff = NULL;
        lw_changes *changes = NULL;
        lw_tolerance tolerance = {.absolute = limits[i]};
        lw_diff_options for_runs = {.tolerances = &tolerance, .tolerance_count = 1};
        lw_changes_options for_models = {.relative = limits[i]};
        printf("%d", lw_diff_runs(run, run, &for_runs, &diff, NULL) == LW_OK);
        printf("%d ", lw_diff_networks(network, network, &for_models, &changes, NULL) == LW_OK);
        lw_diff_free(diff);
        lw_changes_free(changes);
    }
    lw_recording_free(run);
    lw_network_free(network);
    return 0;
}
"""


def test_the_library_refuses_a_tolerance_that_is_no_number_from_zero(layerwalk, tmp_path):
    """No error exceeds NaN, so with that all runs would agree."""
    save(tmp_path / "m.onnx", [node("Neg", "x", "y")], [value("x", [2])], ["y"])
    layerwalk("trace", "m.onnx", "-o", "t.db")
    build(tmp_path, "cc -std=c11", "tolerating.c", TOLERATING)
    assert run(tmp_path).stdout == "11 00 00 "


def imported_pair(layerwalk, first, second):
    for name, arrays in [("a", first), ("b", second)]:
        np.savez(layerwalk.folder / name, **arrays)
        layerwalk("import", f"{name}.npz", "--model", "m.onnx", "-o", f"{name}.db")


@pytest.mark.parametrize(("last", "causes"), [(1e-4, []), (1e-3, ["drift"])])
def test_error_that_grows_slowly_through_opaque_layers_is_drift(layerwalk, tmp_path, last, causes):
    """No layer multiplies the error by 20, and the limit for the output is 5e-4."""
    nodes = [node("Mystery", *ends, domain="x.y") for ends in ("xm", "my")]
    save(tmp_path / "m.onnx", nodes, [value("x", [64])], ["y"], domains=["x.y"])
    x = np.linspace(1, 2, 64, dtype="f4")
    off = {"x": x, "m": x * (1 + 1e-4), "y": x * (1 + last)}
    imported_pair(layerwalk, dict.fromkeys("xmy", x), off)
    report = layerwalk.json("diff", "a.db", "b.db", status=len(causes))
    assert [culprit["cause"] for culprit in report["culprits"]] == causes


@pytest.mark.parametrize(("count", "steps", "status"), [(2, 1, 0), (2, 2, 1), (50, 1, 1)])
def test_a_few_opaque_codes_may_be_one_step_off(layerwalk, tmp_path, count, steps, status):
    nodes = [node("Mystery", "x", "y", domain="x.y")]
    ports = [value("x", [400])], [value("y", [400], "i1")]
    save(tmp_path / "m.onnx", nodes, *ports, domains=["x.y"])
    x = np.linspace(-100, 100, 400, dtype="f4")
    moved = x.astype("i1")
    moved[:count] += steps
    imported_pair(layerwalk, {"x": x, "y": x.astype("i1")}, {"x": x, "y": moved})
    layerwalk("diff", "a.db", "b.db", status=status)


def test_a_layer_that_takes_another_input_is_named(layerwalk, tmp_path):
    for name, operand in [("a", "x"), ("b", "n")]:
        nodes = [node("Neg", "x", "n"), node("Exp", "x", "e"), node("Add", ["e", operand], "y")]
        save(tmp_path / f"{name}.onnx", nodes, [value("x", [8])], ["y"])
    [culprit] = layerwalk.json("compare", "a.onnx", "b.onnx", status=1)["culprits"]
    assert (culprit["layers"], culprit["detail"]) == (["y"], 'Input 1 is "x" in a and "n" in b.')
