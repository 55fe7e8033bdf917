"""The same layers, written in each format, have equal descriptors."""

import importlib

import numpy as np
import pytest
import pytorch_models
from graphs import node, save, value

FORMATS = ["tflite", "openvino", "paddle", "mnn", "barracuda", "armnn"]
KINDS = ["strided_slice", "reduce", "squeeze", "pool", "conv"]
LACKS = {"barracuda": ("reduce", "squeeze"), "armnn": ("squeeze",)}
# They say how the file arranges its tensors, and not what the layer computes.
LAYOUT_FIELDS = {"layout", "weight_layout"}


def write_onnx(folder, opset, is_plain=False):
    """Before opsets 10, 13 and 18, the bounds and axes are attributes. A plain model slices one
    axis, and pads both ends alike."""
    weights = {
        "w": (np.arange(216).reshape(6, 4, 3, 3) / 216).astype("f4"),
        "b": np.arange(6, dtype="f4"),
        **{"begin": [1, 2], "end": [7, 6], "axes": [-2, -1], "steps": [2, 1]},
    }
    axes, stated = (" axes", {}) if opset >= 18 else ("", {"axes": [2, 3]})
    window = {"strides": [2, 2], **({"auto_pad": "SAME_UPPER"} if axes else {"pads": [0, 0, 1, 1]})}
    if is_plain:
        weights |= {"begin": [1], "end": [7], "axes": [-2], "steps": [2]}
        window["pads"] = [1, 1, 1, 1]
    nodes = [
        node("Slice", "x begin end axes steps", "sliced"),
        node("ReduceMean", "x" + axes, "reduced", **stated),
        node("Squeeze", "reduced" + axes, "squeezed", **stated),
        node("MaxPool", "x", "pooled", kernel_shape=[3, 3], **window),
        node("Conv", "x w b", "convolved", **window),
    ]
    outputs = [item.output[0] for item in nodes]
    return save(
        folder / f"{opset}.onnx", nodes, [value("x", [1, 4, 8, 8])], outputs, weights, opset
    )


def descriptors(layerwalk, path):
    """By kind, with the axes of an NHWC model numbered as in NCHW."""
    shown = layerwalk.json("show", path)
    is_nhwc = shown["inputs"][0]["shape"][-1] == 4
    found = {}
    for layer in shown["layers"]:
        fields = {
            key: item for key, item in layer["descriptor"].items() if key not in LAYOUT_FIELDS
        }
        if is_nhwc and "axes" in fields:
            fields["axes"] = [(0, 2, 3, 1)[axis] for axis in fields["axes"]]
        if layer["kind"] in KINDS:
            assert found.setdefault(layer["kind"], fields) == fields
    return found


@pytest.mark.parametrize("name", ["onnx", *FORMATS])
def test_equal_layers_have_equal_descriptors(layerwalk, tmp_path, name):
    expected = descriptors(layerwalk, write_onnx(tmp_path, 11))
    assert list(expected) == KINDS
    assert expected["pool"]["pads"] == expected["conv"]["pads"] == [0, 0, 1, 1]
    if name == "onnx":
        path = write_onnx(tmp_path, 18)
    else:
        path = importlib.import_module(f"{name}_models").write_common(tmp_path)
    lacking = LACKS.get(name, ())
    assert descriptors(layerwalk, path) == {
        kind: fields for kind, fields in expected.items() if kind not in lacking
    }


def test_so_have_those_of_pytorch(layerwalk, tmp_path):
    expected = descriptors(layerwalk, write_onnx(tmp_path, 11, is_plain=True))
    assert descriptors(layerwalk, pytorch_models.write_common(tmp_path)) == expected
