"""IR files: the public ones, as users save them, without weights, and damaged."""

import re
import shutil

import numpy as np
import pytest
from openvino_models import PUBLIC, Model, op, write_common
from pictures import draw_whole


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_model_needs_no_weights_to_be_drawn_and_checked(layerwalk, shared, name):
    path = shared / f"models/openvino/{name}.xml"
    shown = layerwalk.json("show", path)
    alone = shutil.copy(path, layerwalk.folder)
    assert layerwalk.json("show", alone)["outputs"] == shown["outputs"]
    draw_whole(layerwalk, alone)
    layerwalk("snapshot", alone, "-o", "alone.xml")
    layerwalk("check", alone, "alone.xml")


@pytest.fixture
def common(tmp_path):
    return write_common(tmp_path)


def results(layerwalk, *arguments):
    layerwalk("trace", *arguments, "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    (layerwalk.folder / "t.db").unlink()
    return {name: array.tolist() for name, array in np.load(layerwalk.folder / "t.npz").items()}


@pytest.mark.parametrize("backend", ["reference", "openvino"])
def test_weights_are_named_or_said_to_be_missing(layerwalk, common, backend):
    expected = results(layerwalk, common, "-b", backend)
    common.with_suffix(".bin").rename(common.with_name("elsewhere"))
    message = layerwalk("trace", common, "-b", backend, "-o", "t.db", status=2).stderr
    assert "common.bin is absent" in message and "--weights" in message
    assert results(layerwalk, common, "-b", backend, "--weights", "elsewhere") == expected


@pytest.mark.parametrize("backend", ["reference", "openvino"])
def test_the_encoding_does_not_matter(layerwalk, common, backend):
    expected = results(layerwalk, common, "-b", backend)
    text = common.read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        common.write_bytes(text.encode(encoding))
        assert results(layerwalk, common, "-b", backend) == expected


def test_compressed_weights_are_a_cast(layerwalk, tmp_path):
    model = Model()
    model.add("y", op.matmul(model.input(2, 8), model.weights(8, 3), False, False))
    path = model.save(tmp_path / "half.xml", compress=True)
    assert [layer["kind"] for layer in layerwalk.json("show", path)["layers"]] == ["cast", "matmul"]
    assert np.allclose(
        results(layerwalk, path, "--inputs", "half.npz")["y"], model.run(path)["y"], atol=1e-5
    )


def test_names_and_open_sizes(layerwalk, tmp_path):
    model = Model()
    x = model.given(model.normal(2, 3), 'a,b"<c>&', shape=[-1, (1, 8)])
    model.add("y", op.relu(op.negative(op.abs(x, name="same"), name="same")))
    path = model.save(tmp_path / "named.xml")
    path.write_text(re.sub(r'name="same[^"]*"', 'name="same"', path.read_text()))
    shown = layerwalk.json("show", path, "--shape", 'a,b"<c>&=5x2')
    assert [(item["name"], item["shape"]) for item in shown["inputs"]] == [('a,b"<c>&', [5, 2])]
    assert len({layer["outputs"][0] for layer in shown["layers"]}) == 3
    assert (shown["outputs"][0]["name"], shown["outputs"][0]["shape"]) == ("y", [5, 2])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</net>", "", "damaged or cut short"),
        ('version="11"', 'version="7"', 'IR version is "7"'),
        ("<net ", '<!DOCTYPE net [<!ENTITY a SYSTEM "common.bin">]><net ', "DOCTYPE"),
        ('from-layer="0"', 'from-layer="999"', "does not exist"),
        ('<layer id="1"', '<layer id="0"', "two layers have the id 0"),
        ('offset="0"', 'offset="9223372036854775807"', "cut short or belongs to another model"),
        ('size="16"', 'size="15"', "its shape needs 16"),
        ('strides="2, 2"', 'strides="2, x"', 'strides is "2, x"'),
        ('shape="1,4,8,8"', 'shape="1,four,8,8"', "is not a shape"),
        ("<edge ", "<other ", "no edge enters"),
    ],
)
def test_damage_is_named(layerwalk, common, old, new, message):
    assert old in common.read_text()
    common.write_text(common.read_text().replace(old, new, 1))
    assert message in layerwalk("show", common, status=2).stderr


def test_an_extension_is_opaque_and_keeps_its_attributes(layerwalk, common):
    old = 'type="ReduceMean" version="opset1"'
    common.write_text(common.read_text().replace(old, 'type="ReduceMean" version="extension"'))
    layers = layerwalk.json("show", common)["layers"]
    [opaque] = [layer["descriptor"] for layer in layers if layer["kind"] == "opaque"]
    assert opaque == {
        "type": "ReduceMean",
        "domain": "extension",
        "attributes": {"keep_dims": "true"},
    }
