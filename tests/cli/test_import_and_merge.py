"""Runs that come from elsewhere: saved arrays, shards, pictures and raw bytes."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from graphs import node, save, value
from onnx import numpy_helper
from PIL import Image

X = np.arange(4, dtype="f4")
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), "u1")


def dumped(layerwalk, trace, *options):
    layerwalk("dump", trace, "-o", "dump.npz", *options)
    return dict(np.load(layerwalk.folder / "dump.npz"))


@pytest.fixture
def cnn(fixtures, tmp_path):
    return shutil.copy(fixtures / "tiny-cnn.onnx", tmp_path / "cnn.onnx")


@pytest.fixture
def slashed(tmp_path):
    nodes = [node("Neg", "x", "/a/Neg:0"), node("Abs", "/a/Neg:0", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", [4])], ["y"])
    (tmp_path / "arrays").mkdir()
    return tmp_path / "arrays"


def test_a_folder_of_files_with_names_that_a_file_can_have(layerwalk, slashed):
    np.save(slashed / "x.npy", X.astype("f8"))
    np.save(slashed / "a_Neg_0.npy", -X)
    np.save(slashed / "scratch.npy", X)
    (slashed / "output_0.pb").write_bytes(numpy_helper.from_array(X).SerializeToString())
    said = layerwalk("import", slashed, "--model", "m.onnx", "-o", "t.db").stderr
    assert "1 array in" in said and '"scratch"' in said
    arrays = dumped(layerwalk, "t.db")
    assert list(arrays) == ["x", "/a/Neg:0", "y"]
    np.testing.assert_array_equal(arrays["x"], X, strict=True)
    assert layerwalk.json("audit", "t.db")["compared"] == 2


def test_a_pb_file_is_known_by_the_name_inside_it(layerwalk, slashed):
    (slashed / "7.pb").write_bytes(numpy_helper.from_array(-X, "/a/Neg:0").SerializeToString())
    layerwalk("import", slashed, "--model", "m.onnx", "-o", "t.db")
    assert list(dumped(layerwalk, "t.db")) == ["/a/Neg:0"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["x", "other"], "no array named after a tensor"), (["y", "output_0"], "two arrays for")],
)
def test_arrays_that_make_no_run_are_refused(layerwalk, slashed, tmp_path, names, cause):
    for name in names:
        np.save(slashed / name, X[:3] if name == "other" else X)
    assert cause in layerwalk("import", slashed, "--model", "m.onnx", "-o", "t.db", status=2).stderr
    assert not (tmp_path / "t.db").exists()


def test_shards_merge_into_the_whole_run(layerwalk, cnn):
    layerwalk("trace", cnn, "-o", "whole.db", "--samples", 5)
    for shard in (1, 2, 3):
        layerwalk("trace", cnn, "-o", f"{shard}.db", "--samples", 5, "--shard", f"{shard}/3")
    assert "Only 2 of the 5 samples" in layerwalk("diff", "whole.db", "2.db").stdout
    assert "no sample in common" in layerwalk("diff", "1.db", "2.db", status=2).stderr
    layerwalk("merge", "3.db", "1.db", "2.db", "-o", "all.db")
    report = layerwalk.json("diff", "whole.db", "all.db")
    assert report["samples"] == 5
    assert [item["outcome"] for item in report["comparisons"]] == ["identical"] * 50
    assert layerwalk.json("audit", "all.db")["samples"] == 5


def test_merge_keeps_other_runs_apart_and_is_all_or_nothing(layerwalk, cnn):
    layerwalk("trace", cnn, "-o", "a.db", "--samples", 2, "--shard", "1/2")
    layerwalk(
        "trace",
        cnn,
        "-o",
        "b.db",
        "--samples",
        2,
        "--shard",
        "2/2",
        "-b",
        "reference:precision=fp16",
    )
    layerwalk("merge", "a.db", "b.db", "a.db", "-o", "all.db")
    layerwalk("merge", "a.db", cnn, "-o", "all.db", status=2)
    layerwalk("merge", "all.db", "-o", "all.db", status=2)
    assert [run["samples"] for run in layerwalk.json("runs", "all.db")] == [1, 1, 1]


def test_only_some_tensors(layerwalk, cnn):
    layerwalk("trace", cnn, "-o", "t.db", "--only", "stem*", "--only", "sum")
    assert list(dumped(layerwalk, "t.db")) == ["image", "stem", "stem_relu", "sum", "scores"]
    assert (
        "matches no layer" in layerwalk("trace", cnn, "-o", "u.db", "--only", "z*", status=2).stderr
    )
    layerwalk("trace", cnn, "-o", "s.db", "--stats-only")
    assert list(dumped(layerwalk, "s.db")) == ["image", "scores"]


def test_a_junit_report(layerwalk, fixtures, tmp_path):
    model = shutil.copy(fixtures / "padded-pool.onnx", tmp_path / "m.onnx")
    layerwalk("compare", model, "--junit", "r.xml", "-o", "t.db", status=1)
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    [failure] = suite.iter("failure")
    assert "MaxPool" in failure.get("message")
    assert (suite.get("tests"), suite.get("failures")) == (str(len(suite)), "1")
    for path in ("t.db", "m.onnx"):
        assert (
            "one of the inputs"
            in layerwalk("diff", "t.db@1", "t.db@2", "--junit", path, status=2).stderr
        )


def given(layerwalk, tmp_path, shape, dtype, *options):
    save(tmp_path / "m.onnx", [node("Identity", "x", "y")], [value("x", shape, dtype)], ["y"])
    layerwalk("trace", "m.onnx", "-o", "t.db", *options)
    return dumped(layerwalk, "t.db")["x"]


def test_a_picture_is_normalised_into_the_models_layout(layerwalk, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "p.png")
    options = ["--input", "x=p.png", "--mean", "10,20,30", "--scale", "1/2,0.25,1/8", "--bgr"]
    got = given(layerwalk, tmp_path, ["n", 3, "h", "w"], "f4", *options)
    expected = (PIXELS[..., ::-1] - np.array([10, 20, 30])) / [2, 4, 8]
    np.testing.assert_array_equal(got, expected.transpose(2, 0, 1)[None])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L"])
@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("f4", 1 / 255)])
def test_any_png_gives_three_channels(layerwalk, tmp_path, mode, dtype, scale):
    picture = Image.fromarray(PIXELS).convert(mode)
    picture.save(tmp_path / "p.png")
    got = given(layerwalk, tmp_path, [1, 6, 8, 3], dtype, "--input", "x=p.png")
    np.testing.assert_allclose(got[0], np.asarray(picture.convert("RGB")) * scale, rtol=1e-6)


def test_a_jpeg_is_resized(layerwalk, tmp_path):
    rows, columns = np.mgrid[:64, :96]
    picture = Image.fromarray(np.dstack([rows * 3, columns * 2, rows + columns]).astype("u1"))
    picture.save(tmp_path / "p.jpg", quality=98)
    got = given(
        layerwalk, tmp_path, [1, "h", "w", 3], "u1", "--input", "x=p.jpg", "--shape", "x=1x16x32x3"
    )
    np.testing.assert_allclose(got[0].astype(int), np.asarray(picture.resize((32, 16))), atol=4)


def test_raw_bytes(layerwalk, tmp_path):
    np.arange(12, dtype="i2").tofile(tmp_path / "x.bin")
    got = given(layerwalk, tmp_path, ["batch", 3, "width"], "i2", "--input", "x=x.bin")
    np.testing.assert_array_equal(got, np.arange(12).reshape(1, 3, 4))
    (tmp_path / "x.bin").write_bytes(bytes(25))
    result = layerwalk("trace", "m.onnx", "-o", "u.db", "--input", "x=x.bin", status=2)
    assert "25 bytes" in result.stderr and "a multiple of 6" in result.stderr
