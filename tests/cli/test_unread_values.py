"""What holds no numbers that Layerwalk reads must still fail `check` and `diff` when it changes."""

import mnn_models
import numpy as np
import onnx
import pytest
import tflite_models
from armnn_tables import Tables
from graphs import graph, node, save, value


def onnx_constant(values):
    def write(path, variant):
        weights = {"w": values[variant]}
        return save(path, [node("Equal", "x w", "y")], [value("x", [2])], ["y"], weights)

    return write


def onnx_attribute(*values):
    def write(path, variant):
        odd = node("Odd", "x", "y", domain="own", held=values[variant])
        return save(path, [odd], [value("x", [2])], ["y"], domains=["own"])

    return write


def tflite_strings(path, variant):
    m = tflite_models.Model()
    stored = np.frombuffer(tflite_models.ints(1, 12, 14).tobytes() + [b"no", b"on"][variant], "u1")
    m.op("EQUAL", [m.input([1], "string"), m.constant(stored, shape=[1], dtype="string")])
    return m.save(path)


def tflite_options(path, variant):
    m = tflite_models.Model()
    options = tflite_models.options("Bucketize", boundaries=[0.0, 1.0 + variant, 5.0])
    m.op("BUCKETIZE", [m.input([2])], options)
    return m.save(path)


def mnn_strings(path, variant):
    m = mnn_models.Model()
    words = m.add("Const", dims=[2], dataType="DT_STRING", strings=["a", "bc"[variant]])
    m.add("Concat", m.input([2]), words, axis=0)
    return m.save(path)


def mnn_options(path, variant):
    m = mnn_models.Model()
    m.add("PriorBox", m.input([1, 2, 4, 4]), minSizes=[4.0, 8.0 + variant])
    return m.save(path)


def armnn_options(path, variant):
    m, x = Tables(), np.ones([1, 2], np.float32)
    m.layer(99, [m.input("x", x)], x, {0: np.array([3, 4 + variant], np.int32)})
    return m.save(path)


def openvino_body(path, variant):
    port = '<port id="{}" precision="FP32"><dim>1</dim></port>'.format
    data = '<data element_type="f32" shape="1" {}/>'.format
    path.write_text(f"""<net name="m" version="11"><layers>
      <layer id="0" name="x" type="Parameter" version="opset1">{data("")}
        <output>{port(0)}</output></layer>
      <layer id="1" name="odd" type="Odd" version="extension">
        <input>{port(0)}</input><output>{port(1)}</output>
        <body><layers><layer id="0" name="k" type="Const">{data('offset="0" size="4"')}
        </layer></layers></body></layer>
      <layer id="2" name="y" type="Result" version="opset1"><input>{port(0)}</input></layer>
      </layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
      <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges></net>""")
    path.with_suffix(".bin").write_bytes(np.float32(variant).tobytes())
    return path


def strings(*words):
    return np.array(words, object)


TENSORS = [onnx.numpy_helper.from_array(strings("a", last), "t") for last in "bc"]
BODIES = [graph([node(kind, "x", "z")], [], ["z"]) for kind in ("Sin", "Cos")]
WRITERS = {
    "strings.onnx": onnx_constant([strings("ab", "c"), strings("a", "bc")]),
    "complex.onnx": onnx_constant([np.complex64([1, 2j]), np.complex64([1, 3j])]),
    "tensor.onnx": onnx_attribute(*TENSORS),
    "graph.onnx": onnx_attribute(*BODIES),
    "long-list.onnx": onnx_attribute([0.5] * 5000 + [1.0], [0.5] * 5000 + [1.0000001]),
    "strings.tflite": tflite_strings,
    "options.tflite": tflite_options,
    "strings.mnn": mnn_strings,
    "options.mnn": mnn_options,
    "body.xml": openvino_body,
    "options.armnn": armnn_options,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_change_is_found(layerwalk, tmp_path, name):
    a, b = (WRITERS[name](tmp_path / f"{variant}-{name}", variant) for variant in (0, 1))
    assert layerwalk("diff", a, a).stdout.startswith("agree in structure and weights")
    assert len(layerwalk.json("diff", a, b, status=1)["culprits"]) == 1
    layerwalk("snapshot", a, "-o", "a.xml")
    layerwalk("check", a, "a.xml")
    assert "failed: 1 mismatch" in layerwalk("check", b, "a.xml", status=1).stdout


def test_a_tensor_in_an_attribute_may_be_renamed(layerwalk, tmp_path):
    write = onnx_attribute(TENSORS[0], onnx.numpy_helper.from_array(strings("a", "b"), "other"))
    layerwalk("diff", write(tmp_path / "a.onnx", 0), write(tmp_path / "b.onnx", 1))


def test_without_the_weights_file_nothing_agrees(layerwalk, fixtures, tmp_path):
    model = onnx.load(fixtures / "tiny-cnn.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    layerwalk("snapshot", "m.onnx", "-o", "m.xml")
    (tmp_path / "m.data").unlink()
    refused = layerwalk("diff", "m.onnx", "m.onnx", "--json", status=2)
    assert refused.stdout == "" and "m.data" in refused.stderr
    allowed = layerwalk("diff", "m.onnx", "m.onnx", "--allow-missing")
    assert allowed.stdout.startswith("agree in structure only")
    layerwalk("diff", "m.onnx", fixtures / "padded-pool.onnx", status=1)

    assert "is missing" in layerwalk("check", "m.onnx", "m.xml", status=1).stdout
    pinned = (tmp_path / "m.xml").read_bytes()
    assert "m.data" in layerwalk("check", "m.onnx", "m.xml", "--update", status=2).stderr
    assert (tmp_path / "m.xml").read_bytes() == pinned
    assert "not pinned" in layerwalk("snapshot", "m.onnx", "-o", "m.xml").stderr
    assert layerwalk("check", "m.onnx", "m.xml").stdout.startswith("passed in structure only")


def test_a_model_saved_without_weights_says_so(layerwalk, shared):
    model = shared / "models" / "mnn" / "mobilenet-v3-noweights.mnn"
    assert layerwalk("diff", model, model).stdout.startswith("agree in structure only")
    layerwalk("snapshot", model, "-o", "m.xml")
    assert "Not compared" in layerwalk("check", model, "m.xml").stdout
