"""The options that give a model its inputs, and what is generated without them."""

import itertools
import zipfile

import numpy as np
import pytest
from graphs import node, save, value
from onnx import numpy_helper
from PIL import Image

X = np.arange(24, dtype="f4").reshape(2, 3, 4) / 8
N = np.array([5, -7])


@pytest.fixture
def fed(layerwalk, tmp_path):
    """Traces m.onnx, and returns the arrays of a sample and what was said."""
    numbers = itertools.count()

    def trace(*options, sample=0):
        name = f"t{next(numbers)}"
        said = layerwalk("trace", "m.onnx", "-o", f"{name}.db", *options).stderr
        layerwalk("dump", f"{name}.db", "-o", f"{name}.npz", "--sample", sample)
        return dict(np.load(tmp_path / f"{name}.npz")), said

    return trace


@pytest.fixture
def two_inputs(tmp_path):
    nodes = [node("Neg", "x", "y"), node("Neg", "n", "m")]
    inputs = [value("x", ["batch", 3, "width"]), value("n", [2], "i8")]
    save(tmp_path / "m.onnx", nodes, inputs, ["y", "m"])


@pytest.mark.parametrize(
    "stored",
    [X, np.asfortranarray(X), X.astype(">f4"), X.astype("f8"), np.asfortranarray(X.astype(">f2"))],
    ids=["plain", "fortran", "big-endian", "float64", "all-at-once"],
)
def test_arrays_as_people_save_them(fed, two_inputs, tmp_path, stored):
    np.save(tmp_path / "x.npy", stored)
    np.save(tmp_path / "n.npy", N.astype("i4"))
    arrays, said = fed("--input", "x=x.npy", "--input", "n=n.npy")
    np.testing.assert_array_equal(arrays["y"], -X, strict=True)
    np.testing.assert_array_equal(arrays["m"], -N, strict=True)
    assert "generated" not in said


@pytest.mark.parametrize("layout", ["npz", "compressed", "positional", "names", "prefixed", "pb"])
def test_sets_of_inputs(fed, two_inputs, tmp_path, layout):
    path = tmp_path / "set.npz"
    if layout == "positional":
        np.savez(path, X, N)
    elif layout in ("npz", "compressed"):
        (np.savez if layout == "npz" else np.savez_compressed)(path, n=N, x=X, label=np.ones(1))
    else:
        path = tmp_path / "set"
        path.mkdir()
        for position, (name, array) in enumerate([("x", X), ("n", N)]):
            if layout == "pb":
                proto = numpy_helper.from_array(array)
                (path / f"input_{position}.pb").write_bytes(proto.SerializeToString())
            else:
                np.save(path / (name if layout == "names" else f"input_{name}"), array)
    arrays, _ = fed("--inputs", path)
    np.testing.assert_array_equal(arrays["y"], -X)
    np.testing.assert_array_equal(arrays["m"], -N)


@pytest.mark.parametrize("save_set", [np.savez, np.savez_compressed])
def test_a_zip64_archive(fed, two_inputs, tmp_path, monkeypatch, save_set):
    """With this limit, Python writes what it would for arrays of over 2 GB."""
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 16)
        save_set(tmp_path / "set.npz", n=N, x=X)
    assert b"PK\x06\x06" in (tmp_path / "set.npz").read_bytes()
    np.testing.assert_array_equal(fed("--inputs", "set.npz")[0]["y"], -X)


def test_a_folder_of_samples_is_taken_in_natural_order(fed, two_inputs, tmp_path):
    (tmp_path / "set").mkdir()
    for number in (10, 2, 1):
        np.savez(tmp_path / f"set/case{number}.npz", x=X[:1, :, :number] * number, n=N)
    arrays, said = fed("--inputs", "set", sample=1)
    np.testing.assert_array_equal(arrays["x"], X[:1, :, :2] * 2)
    assert "3 samples" in said


def test_a_folder_of_files_for_one_input(layerwalk, fed, tmp_path):
    save(tmp_path / "m.onnx", [node("Identity", "x", "y")], [value("x", [1, 2, 2, 3], "u1")], ["y"])
    (folder := tmp_path / "pictures").mkdir()
    for name in ("labels.txt", "._2.png"):
        (folder / name).write_text("no picture")
    for given in ("pictures", "pictures/labels.txt"):
        said = layerwalk("trace", "m.onnx", "--input", given, "-o", "t.db", status=2).stderr
        assert given in said and "or a picture" in said
    for level in (10, 2):
        Image.new("L", (2, 2), level).save(folder / f"{level}.png")
    for sample, level in enumerate((2, 10)):
        arrays, said = fed("--input", "pictures", sample=sample)
        assert arrays["x"].ravel().tolist() == [level] * 12 and "in 2 samples" in said


@pytest.mark.parametrize("shape", ["[2, 3, 5]", "(2,3,5)", "2\u00d73\u00d75", "2 x 3 x 5"])
def test_a_shape_as_it_is_printed(fed, two_inputs, shape):
    assert fed("--shape", f"x={shape}")[0]["x"].shape == (2, 3, 5)


def test_values_and_shapes(fed, two_inputs):
    arrays, _ = fed("--value", "n=9007199254740993,-1", "--value", "x=0.5", "--shape", "x=2x3x5")
    assert arrays["n"].tolist() == [9007199254740993, -1]
    np.testing.assert_array_equal(arrays["x"], np.full((2, 3, 5), 0.5))


def test_generated_inputs_are_seeded_signed_and_announced(fed, two_inputs):
    first, said = fed()
    assert "x float32[1, 3, 64]" in said
    assert first["x"].min() < -0.5 and first["x"].max() > 0.5
    np.testing.assert_array_equal(fed("--seed", 0)[0]["x"], first["x"])
    assert (fed("--seed", 1)[0]["x"] != first["x"]).all()
    assert (fed("--samples", 2, sample=1)[0]["x"] != first["x"]).all()


@pytest.mark.parametrize(
    "chooser",
    [
        [node("ArgMax", "x", "ids")],
        [node("TopK", "x two", "best ids")],
        [node("Greater", "x table", "over"), node("Cast", "over", "ids", to=7)],
    ],
    ids=["arg max", "top k", "comparison"],
)
def test_real_numbers_that_choose_an_index_stay_real(fed, tmp_path, chooser):
    nodes = [*chooser, node("Gather", "table ids", "rows")]
    weights = {"table": np.ones(8, "f4"), "two": np.array([2])}
    save(tmp_path / "m.onnx", nodes, [value("x", [8, 8])], ["rows"], weights)
    x = fed()[0]["x"]
    assert x.min() < 0 and len(np.unique(x)) == x.size


def test_generated_indices_and_masks_are_valid(fed, tmp_path):
    nodes = [
        node("Cast", "ids", "wide", to=7),
        node("Gather", "table wide", "rows"),
        node("Neg", "attention_mask", "unused"),
    ]
    inputs = [value("ids", ["b", "s"], "i4"), value("attention_mask", ["b", "s"], "i8")]
    save(tmp_path / "m.onnx", nodes, inputs, ["rows", "unused"], {"table": np.ones((5, 2), "f4")})
    arrays, _ = fed("--shape", "ids=8x40")
    assert set(arrays["ids"].ravel()) == {0, 1, 2, 3, 4}
    mask = arrays["attention_mask"]
    assert mask.shape == (8, 40) and set(mask.ravel()) == {0, 1}
    assert mask[:, 0].all() and (np.diff(mask) <= 0).all()


def test_open_dimensions_get_a_size_that_works(fed, tmp_path):
    weights = {"w": np.ones((224, 2), "f4")}
    save(
        tmp_path / "m.onnx",
        [node("Reshape", "x s", "r"), node("MatMul", "r w", "y")],
        [value("x", ["n", "h"])],
        ["y"],
        {**weights, "s": np.array([-1, 224])},
    )
    arrays, said = fed()
    assert arrays["x"].shape == (1, 224) and "[1, 224]" in said


def test_open_dimensions_get_the_sizes_that_weights_fix(fed, tmp_path):
    """As in an export of Whisper: the features, and twice the places of the embedding."""
    nodes = [node("Conv", "x w", "c", strides=[2], group=2), node("Add", "c places", "y")]
    weights = {"w": np.ones((4, 5, 2), "f4"), "places": np.ones((4, 75), "f4")}
    save(tmp_path / "m.onnx", nodes, [value("x", ["batch", "features", "frames"])], ["y"], weights)
    assert fed()[0]["x"].shape == (1, 10, 150)


def test_lengths_fit_their_rows_and_a_speed_is_near_one(fed, tmp_path):
    nodes = [node("Div", "x speed", "y"), node("Neg", "x_lens", "unused")]
    nodes += [node("Mul", "x shift", "p"), node("Add", "p shift", "z")]
    inputs = [value("x", ["n", 3, "t"]), value("x_lens", ["n"], "i8")]
    inputs += [value("speed", [1]), value("shift", [1])]
    save(tmp_path / "m.onnx", nodes, inputs, ["y", "unused", "z"])
    drawn = [fed("--shape", "x=9x3x40", "--seed", seed)[0] for seed in range(6)]
    for arrays in drawn:
        assert arrays["x_lens"].max() == 40 and 20 < arrays["x_lens"].min() < 40
        assert 0.75 <= arrays["speed"][0] < 1.25
    assert min(arrays["shift"][0] for arrays in drawn) < 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input", "z=x.npy"], 'no input "z"\n  the model expects: x float32[batch, 3, width]'),
        (["--input", "n=x.npy"], 'the shape of "n" is [2, 3, 4], and must be [2]'),
        (["--input", "n=halves.npy"], "0.5, which int64 cannot hold"),
        (["--input", "x=absent.npy"], "No such file"),
        (["--input", "x=cut.npy"], "truncated"),
        (["--input", "x=pickle.npy"], "pickled"),
        (["--inputs", "partial.npz"], 'no array for input "n"; it has: x'),
        (["--inputs", "cut.npz"], "truncated or damaged"),
        (["--inputs", "flipped.npz"], "damaged"),
        (["--shape", "x=1x4x4"], "does not fit"),
        (["--shape", "x=1x"], "must look like"),
        (["--shape", "x=[1, 3, 4"], "must look like"),
        (["--shape", "x=1,,3,4"], "must look like"),
        (["--value", "n=1,2,3"], "3 numbers are given for 2 elements"),
        (["--value", "n=ten"], '"ten" is not a number'),
        (["--input", "x=x.npy", "--value", "n=1", "--samples", "2"], "the files hold 1"),
    ],
)
def test_wrong_inputs_are_refused(layerwalk, two_inputs, tmp_path, options, cause):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "halves.npy", np.array([0.5, 1]))
    np.save(tmp_path / "pickle.npy", np.array([{}], object))
    np.savez(tmp_path / "partial.npz", x=X)
    whole = (tmp_path / "partial.npz").read_bytes()
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-3])
    (tmp_path / "cut.npz").write_bytes(whole[:-30])
    (tmp_path / "flipped.npz").write_bytes(whole.replace(X.tobytes(), (X + 1).tobytes()))
    assert cause in layerwalk("trace", "m.onnx", "-o", "t.db", *options, status=2).stderr
    assert not (tmp_path / "t.db").exists()


def test_a_path_may_hold_an_equals_sign(layerwalk, fixtures, tmp_path):
    image = np.full((1, 3, 32, 32), 0.25, np.float32)
    np.save(tmp_path / "epoch=3.npy", image)
    layerwalk("trace", fixtures / "tiny-cnn.onnx", "--input", "epoch=3.npy", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "t.npz")["image"], image)
