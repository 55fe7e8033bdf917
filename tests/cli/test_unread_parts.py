"""Nothing that a file says of an operator is dropped: a converter reads it, or the layer is opaque.

What there is to say comes from the schemas of the runtimes that are installed.
"""

import copy
import re

import mnn_models
import numpy as np
import onnx
import openvino_models
import paddle_models
import pytest
import tflite_models
from graphs import node, save, value
from onnxruntime.capi import onnxruntime_pybind11_state
from tflite_models import ints, options, schema


def kinds_of(layerwalk, path):
    return {layer["name"]: layer["kind"] for layer in layerwalk.json("show", path)["layers"]}


def converted(layerwalk, format_name):
    lines = layerwalk("operators", format_name).stdout.splitlines()
    return {word for line in lines for word in line.split()}


def onnx_schemas(layerwalk):
    """The newest of each operator that has a converter, from ONNX and from ONNX Runtime."""
    known = converted(layerwalk, "onnx")
    contributed = onnxruntime_pybind11_state.get_all_operator_schema()
    contributed = [each for each in contributed if each.domain == "com.microsoft"]
    for each in [*onnx.defs.get_all_schemas(), *contributed]:
        name = f"{each.domain}:{each.name}" if each.domain else each.name
        if (
            name in known
            and "Sequence" not in name.replace("Reverse", "")
            and "Optional" not in name
        ):
            yield name, each


def onnx_node(each, name, count, **attributes):
    """It has `count` inputs of its own, and the attributes that it needs."""
    usual = {"INT": 1, "FLOAT": 1.0, "INTS": [1], "FLOATS": [1.0], "STRING": "LEFT"}
    for key, attribute in each.attributes.items():
        if attribute.required and attribute.type.name in usual:
            attributes.setdefault(key, usual[attribute.type.name])
    inputs = [f"{name}/{place}" for place in range(count)]
    outputs = [name, *(f"{name} output {place}" for place in range(1, each.min_output))]
    return node(each.name, inputs, outputs, name=name, domain=each.domain, **attributes)


def show_nodes(layerwalk, nodes):
    inputs = [onnx.ValueInfoProto(name=name) for each in nodes for name in each.input if name]
    outputs = [each.output[0] for each in nodes]
    opset = onnx.defs.onnx_opset_version()
    path = save(layerwalk.folder / "m.onnx", nodes, inputs, outputs, None, opset, ["com.microsoft"])
    return {layer["name"]: layer for layer in layerwalk.json("show", path)["layers"]}


# The inputs that have no bearing on a result, while the other attributes have their defaults.
IDLE_INPUTS = {
    "Resize": {"roi"},
    "com.microsoft:GroupQueryAttention": {"cos_cache", "sin_cache", "position_ids"},
}


def test_every_input_of_an_onnx_operator_is_kept(layerwalk):
    nodes, names = [], {}
    for name, each in onnx_schemas(layerwalk):
        names[name] = [item.name for item in each.inputs] + ["of a later version"]
        for count in range(each.min_input, len(each.inputs) + 2):
            nodes.append(onnx_node(each, f"{name} {count}", count))
    layers = show_nodes(layerwalk, nodes)
    dropped = {}
    for each in nodes:
        name = each.name.split()[0]
        for place, tensor in enumerate(each.input):
            if tensor not in layers[each.name]["inputs"]:
                dropped.setdefault(name, set()).add(names[name][place])
    assert len(names) > 190
    assert dropped == IDLE_INPUTS


def test_an_opset_newer_than_the_reader_is_opaque_and_compared(layerwalk, tmp_path):
    for opset in (29, 30, 31):
        save(
            tmp_path / f"{opset}.onnx",
            [node("Relu", "x", "y")],
            [value("x", [2])],
            ["y"],
            opset=opset,
        )
    assert onnx.defs.onnx_opset_version() <= 29
    assert kinds_of(layerwalk, "29.onnx") == {"y": "activation"}
    assert kinds_of(layerwalk, "30.onnx") == {"y": "opaque"}
    assert "operator_version" in layerwalk("diff", "30.onnx", "31.onnx", status=1).stdout


@pytest.mark.parametrize(
    "variants",
    [
        [{"overload": "a"}, {"overload": "b"}],
        [{"words": ["a, b"]}, {"words": ["a", "b"]}],
    ],
    ids=["overload", "strings"],
)
def test_all_of_an_opaque_node_is_compared(layerwalk, tmp_path, variants):
    for index, attributes in enumerate(variants):
        nodes = [node("Odd", "x", "y", domain="test", **attributes)]
        save(tmp_path / f"{index}.onnx", nodes, [value("x", [2])], ["y"], domains=["test"])
    layerwalk("diff", "0.onnx", "1.onnx", status=1)


def tflite_operators():
    """One of each operator that has options, with its inputs' shapes and options that suit them."""
    image, row, square = [1, 4, 4, 4], [1, 4], [4, 4]
    window = {"strideW": 3, "strideH": 3}
    pool = options("Pool2D", filterWidth=3, filterHeight=3, **window)
    yield "CONV_2D", [image, [4, 3, 3, 4], [4]], options("Conv2D", **window)
    yield "DEPTHWISE_CONV_2D", [image, [1, 3, 3, 4], [4]], options("DepthwiseConv2D", **window)
    yield "CONV_3D", [[1, *image], [3, 3, 3, 4, 4]], options("Conv3D", strideD=1, **window)
    yield "TRANSPOSE_CONV", [ints(*image), [4, 3, 3, 4], image], options("TransposeConv", **window)
    yield "AVERAGE_POOL_2D", [image], pool
    yield "FULLY_CONNECTED", [[1, *row], square], options("FullyConnected")
    yield "BATCH_MATMUL", [square, square], options("BatchMatMul")
    yield "STRIDED_SLICE", [square, ints(1, 1), ints(3, 3), ints(1, 1)], options("StridedSlice")
    yield "RESIZE_BILINEAR", [image, ints(8, 8)], options("ResizeBilinear")
    yield "RESIZE_NEAREST_NEIGHBOR", [image, ints(8, 8)], options("ResizeNearestNeighbor")
    yield "GATHER", [image, np.zeros([1, 2], "i4")], options("Gather", axis=2)
    yield "MEAN", [image, ints(1)], options("Reducer")
    yield "CUMSUM", [image, np.int32(1)], options("Cumsum")
    yield "MIRROR_PAD", [row, np.ones([2, 2], "i4")], options("MirrorPad")
    yield "ARG_MAX", [image, ints(1)], options("ArgMax")
    yield "SPACE_TO_DEPTH", [image], options("SpaceToDepth", blockSize=2)
    yield "LOCAL_RESPONSE_NORMALIZATION", [image], options("LocalResponseNormalization")
    for kind in ("Add", "Sub", "Mul", "Div", "Concatenation", "Pack"):
        yield kind.upper(), [square, square], options(kind)
    yield "SQUEEZE", [[1, 1, 4]], options("Squeeze")
    for kind in ("Softmax", "Gelu", "Cast", "Shape"):
        yield kind.upper(), [row], options(kind)
    yield "LEAKY_RELU", [row], options("LeakyRelu")
    yield "L2_NORMALIZATION", [row], options("L2Norm")


# They repeat what the tensors state, or choose between two ways to round.
IDLE_OPTIONS = {
    *("depthMultiplier", "inDataType", "outDataType", "outType", "outputType", "valuesCount"),
    *("asymmetricQuantizeInputs", "potScaleInt16", "quantizedBiasType"),
}


def altered(table, field):
    other = copy.copy(table)
    was = getattr(table, field)
    setattr(other, field, [0] if was is None else not was if isinstance(was, bool) else was + 1)
    return other


def test_every_option_of_a_tflite_operator_has_an_effect(layerwalk, tmp_path):
    m = tflite_models.Model()
    for kind, operands, table in tflite_operators():
        inputs = [
            m.input(each) if isinstance(each, list) else m.constant(each) for each in operands
        ]
        m.op(kind, inputs, table, name=kind)
        for field in vars(table):
            m.op(kind, inputs, altered(table, field), name=f"{kind} {field}")
    shown = layerwalk.json("show", m.save(tmp_path / "m.tflite"))["layers"]
    layers = {each["name"]: (each["kind"], each["descriptor"]) for each in shown}
    assert [
        name for name, layer in layers.items() if " " not in name and layer[0] == "opaque"
    ] == []
    idle = [name for name, layer in layers.items() if layer == layers[name.split()[0]]]
    assert {name.split()[1] for name in idle if " " in name} == IDLE_OPTIONS


class LaterOptionsT:
    """Options with fields that no schema has yet."""

    def __init__(self, first, wide=0, numbers=()):
        self.first, self.wide, self.numbers = first, wide, numbers

    def Pack(self, builder):  # noqa: N802
        vector = builder.CreateNumpyVector(np.array(self.numbers, "i4")) if self.numbers else 0
        builder.StartObject(self.first + 2)
        builder.PrependInt64Slot(self.first, self.wide, 0)
        builder.PrependUOffsetTRelativeSlot(self.first + 1, vector, 0)
        return builder.EndObject()


def test_a_later_option_input_or_version_of_tflite_is_opaque(layerwalk, tmp_path):
    known = converted(layerwalk, "tflite")
    kinds = [kind for kind in vars(schema.BuiltinOperator) if kind in known]
    m = tflite_models.Model()
    x = m.input([2, 2])
    for kind in kinds:
        m.op(kind, [x, x], name=f"{kind} version")
        m.model.operatorCodes[-1].version = 99
    for kind, operands, table in tflite_operators():
        inputs = [
            m.input(each) if isinstance(each, list) else m.constant(each) for each in operands
        ]
        m.op(kind, inputs, table, name=f"{kind} option")
        m.table.operators[-1].builtinOptions = LaterOptionsT(20, wide=1)
        if kind not in ("ADD", "SUB", "MUL", "DIV", "CONCATENATION", "PACK"):
            m.op(kind, [*inputs, *[None] * 3, x], table, name=f"{kind} input")
    assert len(kinds) > 120
    assert set(kinds_of(layerwalk, m.save(tmp_path / "m.tflite")).values()) == {"opaque"}


def test_the_versions_that_litert_runs_are_known(layerwalk, tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    def runs(kind, version):
        m = tflite_models.Model()
        m.gives(x := m.input([1]))
        m.node(kind, [x], [])
        m.table.operators.clear()
        m.model.operatorCodes[0].version = version
        try:
            return bool(Interpreter(model_content=m.encode()))
        except ValueError:
            return False

    m = tflite_models.Model()
    for kind, operands, table in tflite_operators():
        inputs = [
            m.input(each) if isinstance(each, list) else m.constant(each) for each in operands
        ]
        newest = max(version for version in range(1, 25) if runs(kind, version))
        for name, version in [("newest", newest), ("later", newest + 1)]:
            m.op(kind, inputs, table, name=f"{kind} {name}")
            m.model.operatorCodes[-1].version = version
    for name, kind in kinds_of(layerwalk, m.save(tmp_path / "m.tflite")).items():
        assert (kind == "opaque") == name.endswith("later"), name


@pytest.mark.parametrize(
    "variants",
    [
        [LaterOptionsT(3, wide=1 << 32), LaterOptionsT(3, wide=2 << 32)],
        [LaterOptionsT(3, numbers=[1, 2]), LaterOptionsT(3, numbers=[1, 3])],
    ],
    ids=["int64", "list"],
)
def test_all_of_a_tflite_operators_options_are_compared(layerwalk, tmp_path, variants):
    for index, table in enumerate(variants):
        m = tflite_models.Model()
        m.op("SOFTMAX", [m.input([1, 4])], options("Softmax"))
        m.table.operators[0].builtinOptions = table
        m.save(tmp_path / f"{index}.tflite")
    layerwalk("diff", "0.tflite", "0.tflite")
    layerwalk("diff", "0.tflite", "1.tflite", status=1)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("<data (?!shape|element_type)", '<data later="1" '),
        (r'version="opset\d+"', 'version="opset99"'),
    ],
    ids=["attribute", "opset"],
)
def test_a_later_attribute_or_opset_of_openvino_is_opaque(
    layerwalk, tmp_path, pattern, replacement
):
    path = openvino_models.write_common(tmp_path)
    path.write_text(re.sub(pattern, replacement, path.read_text()))
    layers = layerwalk.json("show", path)["layers"]
    kinds = {layer["source_op"]: layer["kind"] for layer in layers}
    assert {kinds[each] for each in ("Convolution", "MaxPool", "ReduceMean", "Add")} == {"opaque"}


def test_an_unread_parameter_or_input_of_mnn_is_opaque(layerwalk, tmp_path):
    m = mnn_models.Model()
    x, square = m.input([1, 4, 4, 4], "NC4HW4"), m.input([4, 4])
    m.add("Interp", x, resizeType=2, outputWidth=8, outputHeight=8, name="plain")
    m.add("Interp", x, resizeType=2, outputWidth=8, outputHeight=8, widthOffset=0.5, name="offset")
    m.add("MatMul", square, square, bias=np.ones(4), name="bias")
    m.add("Softmax", square, square, axis=1, name="input")
    kinds = kinds_of(layerwalk, m.save(tmp_path / "m.mnn"))
    assert kinds == {"plain": "resize", "offset": "opaque", "bias": "opaque", "input": "opaque"}


@pytest.mark.parametrize(
    ("attributes", "is_opaque"),
    [
        ({"use_cudnn": True, "fuse_relu": False, "Scale_out": 1.0}, False),
        ({"fuse_relu": True}, True),
        ({"Scale_out": 2.0}, True),
        ({"later": 0}, True),
    ],
)
def test_an_unread_attribute_of_paddle_is_opaque(layerwalk, tmp_path, attributes, is_opaque):
    m = paddle_models.Model()
    m.op(
        "conv2d", {"Input": m.input("x", 1, 2, 4, 4), "Filter": m.drawn(2, 2, 1, 1)}, "Output", "y"
    )
    for name, setting in attributes.items():
        m.block.ops[-1].desc._set_attr(name, setting)
    assert (kinds_of(layerwalk, m.save(tmp_path))["y"] == "opaque") == is_opaque


@pytest.mark.parametrize("mode, kind", [("circular", "pad"), ("later", "opaque")])
def test_an_unknown_mode_of_paddles_pad_is_opaque(layerwalk, tmp_path, mode, kind):
    m = paddle_models.Model()
    m.op("pad3d", {"X": m.input("x", 1, 2, 3, 3, 3)}, "Out", "y", paddings=[1] * 6, mode="reflect")
    m.block.ops[-1].desc._set_attr("mode", mode)
    assert kinds_of(layerwalk, m.save(tmp_path))["y"] == kind
