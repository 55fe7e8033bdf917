"""`export`: every kind is written from its descriptor, in the lowest opset that has it."""

import shutil

import cases
import exports
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import node, save, value
from onnx import helper, numpy_helper
from test_conformance import NODE_CASES, TOLERANCES, load, make_constant
from test_onnxruntime_models import MODELS, decoder_inputs

# No other format has these kinds, or the file's operator is older than the one that is written.
KEPT_AS_THEY_ARE = {
    *("BatchNormalization", "CausalConvWithState", "LinearAttention", "RotaryEmbedding"),
    *("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", "TfIdfVectorizer"),
    *("ImageDecoder", "Scan", "Scatter", "Upsample"),
}


def opset_of(path):
    model = onnx.load(path, load_external_data=False)
    return next(entry.version for entry in model.opset_import if entry.domain == "")


def operators_of(path):
    return [item.op_type for item in onnx.load(path).graph.node]


@pytest.fixture(scope="module")
def passing():
    results = cases.run(sorted(NODE_CASES.iterdir()), *TOLERANCES)
    return [name for name, (outcome, _) in results.items() if outcome == "pass"]


@pytest.mark.parametrize(("opset", "constant"), [(0, False), (0, True), (13, True), (26, False)])
def test_onnx_node_cases_survive_export(passing, tmp_path, opset, constant):
    """With constant inputs, the fields are in the descriptors and take their older forms."""
    folders = []
    for name in passing:
        folder = tmp_path / name
        if constant:
            model, inputs, outputs = load(name)
            cases.write(folder, model, make_constant(model, inputs), outputs)
        else:
            shutil.copytree(NODE_CASES / name, folder)
        folders.append(folder)
    refused = cases.export(folders, opset)
    rewritten, invalid = [], {}
    for folder in folders:
        model = onnx.load(folder / "model.onnx")
        if folder.name not in refused and model.producer_name == "layerwalk":
            rewritten.append(folder)
            try:
                onnx.checker.check_model(model, full_check=True)
            except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
                invalid[folder.name] = str(error)
    assert invalid == {}
    assert cases.not_passed(cases.run(rewritten, *TOLERANCES)) == {}
    if opset == 0:
        kept = set(folders) - set(rewritten)
        assert {operators_of(folder / "model.onnx")[-1] for folder in kept} <= KEPT_AS_THEY_ARE
        failures = {folder.name: why for folder in rewritten if (why := on_runtime(folder))}
        assert {n: why for n, why in failures.items() if not on_runtime(NODE_CASES / n)} == {}
    else:
        assert len(rewritten) > 800
        assert {opset_of(folder / "model.onnx") for folder in rewritten} == {opset}
        assert all("too low" in why or "its own opset" in why for why in refused.values())


def on_runtime(folder):
    """Why ONNX Runtime does not give a case's outputs, or None if it does."""
    data = folder / "test_data_set_0"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4

    def array(name):
        return numpy_helper.to_array(onnx.load_tensor(data / name))

    try:
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        feed = {item.name: array(f"input_{i}.pb") for i, item in enumerate(session.get_inputs())}
        for index, actual in enumerate(session.run(None, feed)):
            relative = 4e-3 if actual.dtype == np.float16 else 1e-3
            np.testing.assert_allclose(actual, array(f"output_{index}.pb"), relative, 1e-6)
    except Exception as error:  # The runtime's own errors have no common base.
        return str(error)
    return None


@pytest.mark.parametrize(
    ("shape", "inputs", "weights", "opset", "operator"),
    [
        ([2, 1], "x axes", {"axes": [1]}, 7, "Squeeze"),
        ([2, 1], "x axes", {}, 13, "Squeeze"),
        ([2, 3], "x", {}, 7, "Identity"),
    ],
    ids=["constant", "run-time", "nothing"],
)
def test_a_squeeze_takes_the_lowest_opset(
    layerwalk, tmp_path, shape, inputs, weights, opset, operator
):
    ports = [value("x", shape)]
    if "axes" in inputs and not weights:
        ports.append(value("axes", [1], np.int64))
    save(tmp_path / "m.onnx", [node("Squeeze", inputs, "y")], ports, ["y"], weights)
    layerwalk("export", "m.onnx", "-o", "out.onnx")
    assert (opset_of(tmp_path / "out.onnx"), operators_of(tmp_path / "out.onnx")) == (
        opset,
        [operator],
    )


RARE_FORMS = {
    "Softmax": (11, 13, [2, 4, 3], [], {"axis": 1}),
    "GlobalLpPool": (13, 14, [2, 4, 3], [], {"p": 3}),
    "BatchNormalization": (7, 9, [2, 4, 3], [(4, 3)] * 4, {"spatial": 0}),
    "GroupNormalization": (18, 17, [2, 4, 3], [(2,), (2,)], {"num_groups": 2}),
    "ConvTranspose": (
        *(13, 14, [1, 2, "length"], [(2, 3, 3)]),
        {"auto_pad": "SAME_UPPER", "strides": [2], "output_shape": [8]},
    ),
    "LSTM": (
        *(14, 15, [5, 2, 4], [(1, 12, 4), (1, 12, 3)]),
        {
            "hidden_size": 3,
            "clip": 0.9,
            "activations": ["HardSigmoid", "Tanh", "ScaledTanh"],
            "activation_alpha": [0.3, 0.6],
            "activation_beta": [0.4, 1.5],
        },
    ),
}


@pytest.mark.parametrize("kind", RARE_FORMS)
def test_a_rare_form_is_rewritten(layerwalk, tmp_path, kind):
    """ONNX Runtime gives the same for the source and for the export."""
    opset, target, shape, weight_shapes, attributes = RARE_FORMS[kind]
    random = np.random.default_rng(0)
    weights = {
        f"w{i}": random.uniform(0.2, 1, sizes).astype(np.float32)
        for i, sizes in enumerate(weight_shapes)
    }
    layer = node(kind, ["x", *weights], "y", **attributes)
    result = value("y", [None] * (4 if kind == "LSTM" else 3))
    path = save(tmp_path / "source.onnx", [layer], [value("x", shape)], [result], weights, opset)
    options = ("--shape", "x=1x2x4") if "length" in shape else ()
    exported = exports.check(layerwalk, path, *options, opset=target)
    assert exported.producer_name == "layerwalk"
    ours = np.load(tmp_path / "source.npz")
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": ours["x"]})
    np.testing.assert_allclose(ours["y"], expected, 1e-4, 1e-6)


def test_weights_past_protobufs_limit_go_to_a_second_file(layerwalk, tmp_path):
    size = 1 << 31
    with open(tmp_path / "table.bin", "wb") as file:
        file.seek(size - 2)
        file.write(b"\x07\x09")
    table = onnx.TensorProto(name="table", dims=[size >> 10, 1024])
    table.data_type, table.data_location = onnx.TensorProto.UINT8, onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    row = value("row", [], np.int64)
    found = value("y", [1024], np.uint8)
    layer = helper.make_node("Gather", ["table", "row"], ["y"])
    graph = helper.make_graph([layer], "large", [row], [found], [table])
    onnx.save(helper.make_model(graph), tmp_path / "large.onnx")
    try:
        layerwalk("export", "large.onnx", "-o", "export.onnx")
        assert (tmp_path / "export.onnx.data").stat().st_size == size
        session = onnxruntime.InferenceSession(tmp_path / "export.onnx")
        assert session.run(None, {"row": np.array(-1)})[0][-3:].tolist() == [0, 7, 9]
    finally:
        (tmp_path / "export.onnx.data").unlink(missing_ok=True)


def test_an_opset_too_low_names_the_layers(layerwalk, tmp_path):
    nodes = [
        node("Relu", "x", "a", name="plain"),
        node("Round", "a", "b", name="rounded"),
        node("Trilu", "b", "y", name="upper"),
    ]
    save(tmp_path / "m.onnx", nodes, [value("x", [2, 2])], ["y"])
    message = layerwalk("export", "m.onnx", "-o", "out.onnx", "--opset", 10, status=2).stderr
    assert '"rounded" (Round) needs 11; "upper" (Trilu) needs 14' in message
    assert "plain" not in message and not (tmp_path / "out.onnx").exists()
    assert "from 7" in layerwalk("export", "m.onnx", "-o", "o.onnx", "--opset", 6, status=2).stderr


def test_metadata_and_operators_of_other_domains_stay(layerwalk, tmp_path):
    nodes = [node("Mystery", "x", "a", domain="acme", level=3), node("Relu", "a", "y")]
    model = onnx.load(
        save(tmp_path / "m.onnx", nodes, [value("x", ["n"])], [value("y", ["n"])], domains=["acme"])
    )
    onnx.helper.set_model_props(model, {"labels": "cat dog"})
    onnx.save(model, tmp_path / "m.onnx")
    layerwalk("export", "m.onnx", "-o", "out.onnx", "--opset", 12)
    exported = onnx.load(tmp_path / "out.onnx")
    assert {entry.domain: entry.version for entry in exported.opset_import} == {"": 12, "acme": 1}
    assert exported.graph.node[0] == model.graph.node[0]
    assert exported.metadata_props == model.metadata_props
    assert (exported.graph.input, exported.graph.output) == (model.graph.input, model.graph.output)


@pytest.mark.parametrize("name", [name for name in MODELS if "xgboost" not in name])
def test_a_public_onnx_model(layerwalk, shared, tmp_path, name):
    path = shared / "models" / "onnx" / f"{name}.onnx"
    if "gpt2" in name:
        np.savez(tmp_path / "decoder.npz", **dict(decoder_inputs(path)))
    exports.check(layerwalk, path, *MODELS[name].split(), relative=2e-2 if "fp16" in name else 1e-4)
