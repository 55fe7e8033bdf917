"""Pictures and raw bytes as inputs, as users' tools save them."""

import numpy as np
import pytest
import tflite_models
from graphs import node, save, value
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (6, 8, 3), np.uint8)
DEPTHS = RANDOM.integers(0, 65536, (6, 8), np.uint16)


def copying(folder, shape, dtype="f4"):
    return save(folder / "m.onnx", [node("Identity", "x", "y")], [value("x", shape, dtype)], ["y"])


def fed(layerwalk, model, given, *options, sample=0):
    (layerwalk.folder / "t.db").unlink(missing_ok=True)
    said = layerwalk("trace", model, "--input", given, *options, "-o", "t.db").stderr
    layerwalk("dump", "t.db", "-o", "t.npz", "--sample", sample)
    return np.load(layerwalk.folder / "t.npz")["x"], said


def refusal(layerwalk, model, given):
    return layerwalk("trace", model, "--input", given, "-o", "no.db", status=2).stderr


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_sixteen_bits_are_kept(layerwalk, tmp_path, ending):
    Image.fromarray(DEPTHS).save(path := tmp_path / f"depth.{ending}")
    for dtype, expected in [("f4", DEPTHS / 65535), ("u2", DEPTHS), ("u1", np.rint(DEPTHS / 257))]:
        actual, _ = fed(layerwalk, copying(tmp_path, [1, 1, 6, 8], dtype), path)
        np.testing.assert_allclose(actual[0, 0], expected, rtol=1e-7)


@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_a_photograph_is_turned_upright(layerwalk, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / "photo.jpg", exif=exif, subsampling=0)
    expected = np.array(ImageOps.exif_transpose(Image.open(path)))
    actual, _ = fed(layerwalk, copying(tmp_path, [1, "h", "w", 3], "u1"), path)
    np.testing.assert_allclose(actual[0], expected, atol=2)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK"])
def test_any_mode_gives_the_colours_that_pillow_does(layerwalk, tmp_path, mode):
    path = tmp_path / ("a.tif" if mode == "CMYK" else "a.png")
    Image.fromarray(PIXELS).convert(mode).save(path)
    for channels, wanted in [(3, "RGB"), (1, "L")]:
        actual, _ = fed(layerwalk, copying(tmp_path, [1, 6, 8, channels], "u1"), path)
        np.testing.assert_allclose(
            actual.squeeze(), np.array(Image.open(path).convert(wanted)), atol=1
        )


@pytest.mark.parametrize("size", [(5, 7), (13, 20)])
def test_a_picture_is_resized_as_by_pillow(layerwalk, tmp_path, size):
    (picture := Image.fromarray(PIXELS)).save(tmp_path / "a.png")
    actual, _ = fed(layerwalk, copying(tmp_path, [1, *size, 3], "u1"), "a.png")
    np.testing.assert_allclose(
        actual[0], np.array(picture.resize(size[::-1], Image.BILINEAR)), atol=1
    )


def test_a_folder_gives_every_format_and_names_the_rest(layerwalk, tmp_path):
    (folder := tmp_path / "set").mkdir()
    for number, ending in enumerate(["webp", "BMP", "tiff", "ppm"]):
        Image.fromarray(PIXELS + number).save(folder / f"{number}.{ending}", lossless=True)
    (folder / "4.heic").write_bytes(b"")
    (folder / "labels.txt").write_text("cat")
    model = copying(tmp_path, [1, 6, 8, 3], "u1")
    for number in range(4):
        actual, said = fed(layerwalk, model, "set", sample=number)
        np.testing.assert_array_equal(actual[0], PIXELS + number)
    assert "passed over, as no array or picture: set/4.heic and 1 more" in said


@pytest.mark.parametrize("ending", ["png", "jpg", "webp", "bmp"])
def test_a_picture_that_is_cut_short_is_refused(layerwalk, tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    Image.fromarray(np.random.default_rng(1).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in refusal(layerwalk, copying(tmp_path, [1, 3, 8, 8]), path)


def test_a_quantised_input_gets_the_codes_of_what_a_float_one_would(layerwalk, tmp_path):
    def model(dtype, steps):
        m = tflite_models.Model()
        m.op("DEQUANTIZE", [m.input([1, 6, 8, 3], dtype, steps, name="x")], None, [1, 6, 8, 3])
        return m.save(tmp_path / "m.tflite")

    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    centred = ("--mean", "127.5", "--scale", "1/127.5")
    codes = np.rint((PIXELS - 127.5) / 127.5 * 128)
    for dtype, steps, options, expected in [
        ("int8", (1 / 255, -128), (), PIXELS.astype(int) - 128),
        ("int8", (1 / 128, 0), centred, codes.clip(-128, 127)),
        ("uint8", (1 / 128, 128), centred, (codes + 128).clip(0, 255)),
        ("uint8", (1 / 128, 128), (), PIXELS),
    ]:
        actual, _ = fed(layerwalk, model(dtype, steps), "a.png", *options)
        np.testing.assert_array_equal(actual[0], expected)


NORMAL = RANDOM.standard_normal(96)
IDS = RANDOM.integers(0, 30000, 96)
BYTES = RANDOM.integers(0, 256, 384, np.uint8)


@pytest.mark.parametrize(
    ("dtype", "content", "said"),
    [
        ("f4", NORMAL, "float64"),
        ("f4", NORMAL.astype("f4").astype("f8"), "float64"),
        ("f4", IDS.astype("f8"), "float64"),
        ("f4", IDS.astype("i4"), "integers"),
        ("f4", IDS - 15000, "integers"),
        ("f4", BYTES, "another type"),
        ("i4", NORMAL.astype("f4"), "floats"),
        ("i4", IDS, "int64"),
        ("i8", IDS.astype("i4"), "int32"),
        ("i8", NORMAL, "floats"),
        ("u1", NORMAL.astype("f4"), "float32"),
        ("f2", NORMAL.astype("f4"), "float32"),
        ("f4", b"0.25 0.50 0.75\r\n" * 6, "it is text"),
        ("u1", b"\xef\xbb\xbf" + b"1,22,133\n" * 5, "it is text"),
        ("f4", "1.5 2.5 3.5 4.5\n".encode("utf-16"), "it is text"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_raw_bytes_of_another_type_are_refused(layerwalk, tmp_path, dtype, content, said):
    (tmp_path / "x.bin").write_bytes(bytes(content))
    assert said in refusal(layerwalk, copying(tmp_path, ["n", 12], dtype), "x.bin")


@pytest.mark.parametrize(
    "array",
    [
        NORMAL.astype("f4"),
        np.where(NORMAL > 0, 0, np.finfo("f4").min).astype("f4"),
        np.where(NORMAL > 0, 1, -np.inf).astype("f4"),
        np.exp(NORMAL * 20 - 60).astype("f4"),
        np.zeros(96, "f4"),
        NORMAL,
        NORMAL.astype("f2"),
        (NORMAL / 8 + 1.5).astype("f2"),
        IDS,
        IDS.astype("i4"),
        RANDOM.integers(-(2**31), 2**31, 96).astype("i4"),
        RANDOM.integers(-(2**63), 2**63, 96),
        BYTES,
        np.full(384, 64, "u1"),
        RANDOM.integers(58, 68, 384).astype("u1"),
    ],
    ids=lambda array: array.dtype.name,
)
def test_raw_bytes_of_the_right_type_pass_and_their_size_is_said(layerwalk, tmp_path, array):
    array.tofile(tmp_path / "x.bin")
    actual, said = fed(layerwalk, copying(tmp_path, ["n", 12], array.dtype), "x.bin")
    np.testing.assert_array_equal(actual.ravel(), array)
    assert f"sized by its file's length: x {array.dtype.name}[{array.size // 12}, 12]" in said
