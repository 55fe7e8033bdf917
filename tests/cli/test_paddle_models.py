"""Paddle's files as users have them, the public models, and the `paddle` backend."""

import json

import exports
import numpy as np
import pytest
from paddle_models import Model, common

WHOLE = ["conv-bn-hardswish", "mtcnn-pnet", "mtcnn-rnet", "ppocr-cls-v2", "ppocr-det-v3"]
BARE = ["ppocr-det-v5-pir-graphonly.json", "ppocr-rec-v5-pir-graphonly.json"]


@pytest.mark.parametrize("name", WHOLE)
def test_public_model_agrees_with_paddle_and_exports(layerwalk, shared, name):
    model = shared / "models" / "paddle" / f"{name}.pdmodel"
    report = layerwalk.json("compare", model)
    assert report["verdict"] == "agree"
    assert report["compared"] > 0
    exports.check(layerwalk, model)


def test_unoptimised_run_yields_every_result(layerwalk, shared):
    model = shared / "models" / "paddle" / "ppocr-det-v3.pdmodel"
    report = layerwalk.json("compare", model, "-b", "paddle:opt=off,onednn=off")
    assert (report["verdict"], report["unmatched"]) == ("agree", {"a": [], "b": []})


@pytest.mark.parametrize("name", BARE)
def test_running_without_weights_says_what_is_missing(layerwalk, shared, name):
    result = layerwalk("trace", shared / "models" / "paddle" / name, "-o", "t.db", status=2)
    assert name.replace(".json", ".pdiparams is absent") in result.stderr


@pytest.mark.parametrize("form", ["files", "params", "json"])
def test_a_folder_is_a_model(layerwalk, tmp_path, form):
    common().save(tmp_path / "folder", form)
    report = layerwalk.json("compare", "folder", "-b", "paddle:onednn=off")
    assert report["verdict"] == "agree"
    assert report["compared"] >= 5


def test_named_weights_must_be_the_models(layerwalk, tmp_path):
    path = common().save(tmp_path)
    weights = (tmp_path / "model.pdiparams").rename(tmp_path / "other.bin")
    layerwalk("trace", path, "--weights", weights, "-o", "t.db")
    whole = weights.read_bytes()
    for content, cause in ((whole[:-1], "cut short"), (whole + whole, "too many")):
        weights.write_bytes(content)
        assert cause in layerwalk("show", path, "--weights", weights, status=2).stderr


def test_json_as_editors_save_it(layerwalk, tmp_path):
    path = common().save(tmp_path, "json")
    expected = layerwalk.json("show", path)["layers"]
    text = json.dumps(dict(reversed(json.loads(path.read_text()).items())), indent=2).replace(
        "\n", "\r\n"
    )
    path.write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert layerwalk.json("show", path)["layers"] == expected


@pytest.mark.parametrize("form", ["pdmodel", "json"])
def test_a_cut_program_is_an_error(layerwalk, tmp_path, form):
    path = common().save(tmp_path, form)
    whole = path.read_bytes()
    for size in range(40, len(whole) // 2, len(whole) // 20):
        path.write_bytes(whole[:size])
        assert "damaged" in layerwalk("show", path, status=2).stderr


def test_a_wrong_option_is_refused(layerwalk, tmp_path):
    result = layerwalk("trace", common().save(tmp_path), "-b", "paddle:opt=2", "-o", "t", status=2)
    assert "must be on or off" in result.stderr


def test_an_output_that_the_optimiser_renames_keeps_its_name(layerwalk, tmp_path):
    m = Model()
    x = m.input("x", 2, 3)
    m.op("tanh", x)
    m.op("dropout", x, "Out Mask", is_test=True, dropout_implementation="upscale_in_train")
    report = layerwalk.json("compare", m.save(tmp_path))
    assert (report["verdict"], report["compared"]) == ("agree", 2)


@pytest.mark.parametrize("backend", ["paddle", "paddle:onednn=off"])
def test_a_convolution_that_absorbs_a_later_operator_is_no_culprit(layerwalk, tmp_path, backend):
    m = Model()
    x = m.input("x", 1, 2, 5, 5)
    a, b, c, d = (
        m.op("conv2d", {"Input": x, "Filter": m.drawn(8, 2, 3, 3)}, "Output") for _ in range(4)
    )
    results = [m.op("relu", m.op("concat", [a, b], axis=1))]
    for source in (c, m.op("elementwise_add", {"X": d, "Y": m.drawn(8)}, axis=1)):
        operands = {name: m.drawn(8) for name in ("Scale", "Bias", "Mean", "Variance")}
        also = {"MeanOut": operands["Mean"], "VarianceOut": operands["Variance"]}
        outputs = "Y SavedMean SavedVariance"
        results.append(
            m.op("batch_norm", {"X": source, **operands}, outputs, also=also, is_test=True)
        )
    m.results = results
    report = layerwalk.json("compare", m.save(tmp_path), "-b", backend)
    assert (report["verdict"], report["compared"] >= 3) == ("agree", True)


def chain():
    """Each result is the input of an operator that Paddle can run in place."""
    m = Model()
    x = m.op("conv2d", {"Input": m.input("x", 1, 2, 5, 5), "Filter": m.drawn(8, 2, 3, 3)}, "Output")
    for kind in ("tanh", "exp", "sqrt", "sin", "floor"):
        x = m.op("scale", m.op(kind, x), scale=3.0, bias=1.0)
    return m


def test_tracing_a_json_program_keeps_each_result(layerwalk, tmp_path):
    m = chain()
    m.results = m.results[-1:]
    report = layerwalk.json("compare", m.save(tmp_path, "json"))
    assert (report["verdict"], report["compared"]) == ("agree", 12)


def test_finds_that_onednn_overwrites_an_output(layerwalk, tmp_path):
    m = Model()
    m.op(
        "scale",
        m.op("cast", m.op("scale", m.input("x", 2, 9), scale=9.0), in_dtype=5, out_dtype=3),
        scale=3.0,
    )
    path = m.save(tmp_path, "json")
    assert layerwalk.json("compare", path, "-b", "paddle:onednn=off")["verdict"] == "agree"
    (culprit,) = layerwalk.json("compare", path, status=1)["culprits"]
    assert culprit["cures"][0]["setting"] == "paddle:onednn=off"


def test_a_weights_name_is_no_path_out_of_the_folder(layerwalk, tmp_path):
    m = Model()
    m.weights["../w"] = np.ones(3, "float32")
    outside = m.variable("../w", shape=[3], dtype="float32", persistable=True)
    m.op("elementwise_add", {"X": m.input("x", 3), "Y": outside})
    m.save(tmp_path / "folder", "files")
    assert (tmp_path / "w").exists()
    assert '"../w"' in layerwalk("trace", "folder", "-o", "t.db", status=2).stderr


def test_stated_sizes_are_only_the_usual_ones(layerwalk, shared, tmp_path):
    """PaddleOCR runs this model, which states 32 x 100, at 48 x 192."""
    model = shared / "models" / "paddle" / "ppocr-cls-v2.pdmodel"
    assert layerwalk.json("show", model)["inputs"][0]["shape"][1:] == [3, 32, 100]
    shape = ("--shape", "x=1x3x48x192")
    assert layerwalk.json("show", model, *shape)["outputs"][0]["shape"] == [1, 2]
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(2, 3, 48, 192)))
    layerwalk("compare", model, "--input", "x=x.npy", "-o", "t.db")
    assert layerwalk.json("audit", "t.db@2")["replayed"]["a"]["layers"] > 100
    assert "does not fit" in layerwalk("show", model, "--shape", "x=1x4x48x192", status=2).stderr


@pytest.mark.parametrize("form", ["pdmodel", "json"])
def test_a_program_cannot_make_the_runner_read_a_file(layerwalk, tmp_path, form):
    (tmp_path / "private").write_text("private")
    m = Model()
    m.op("relu", m.input("x", 2))
    if form == "pdmodel":
        m.op("read_file", {}, filename=str(tmp_path / "private"))
    path = m.save(tmp_path / "model", form)
    if form == "json":  # Paddle cannot translate this operator.
        program = json.loads(path.read_text())
        operators = program["program"]["regions"][0]["blocks"][0]["ops"]
        name = {"N": "filename", "AT": {"#": "0.a_str", "D": str(tmp_path / "private")}}
        operators[1] |= {"#": "1.read_file", "I": [], "A": [name]}
        path.write_text(json.dumps(program))
    said = layerwalk("trace", path, "-b", "paddle", "-o", "t.db", status=2).stderr
    assert "names a file or an address in filename" in said


def test_the_name_of_a_weight_is_no_path(layerwalk, tmp_path):
    m = Model()
    m.variable("../../private", shape=[2], dtype="float32", persistable=True)
    m.op("relu", m.input("x", 2))
    path = m.save(tmp_path / "model", "files")
    said = layerwalk("trace", path, "-b", "paddle", "-o", "t.db", status=2).stderr
    assert '"../../private"' in said
