"""The known faults of ONNX Runtime 1.26.0: each gets its verdict, and its pass is named."""

import graphs
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import node, value
from traced import rows

# The layers that must be blamed, the cause, and the passes.
FAULTS = {
    "pad_maxpool_19": (["pad_p", "maxpool_y"], "values", ["Pad_Fusion"]),
    "pad_maxpool_22": (["pad_p", "maxpool_y"], "values", ["Pad_Fusion"]),
    "gemm_identity_transpose": (["matmul_m", "add_y"], "values", ["GemmTransposeFusion"]),
    "reshape_allowzero": (["reshape_r", "reshape_y"], "shape", ["ReshapeFusion"]),
    "avgpool_ceil_18": (["averagepool_y"], "values", []),
    "double_qdq": (
        ["quantizelinear_aq", "dequantizelinear_y"],
        "values",
        ["DoubleQDQPairsRemover"],
    ),
    "reducemax_nan": (["reducemax_y"], "unspecified_nan", []),
}
MISTAKES = {
    "pad_maxpool_19": 'in "pad_p" as if value were -inf',
    "pad_maxpool_22": 'in "pad_p" as if value were -inf',
    "gemm_identity_transpose": "transpose",
    "avgpool_ceil_18": "as if pads were [0, 1]",
    "double_qdq": "skips all from",
}
PLACES = pytest.mark.parametrize("surrounded", [False, True], ids=["alone", "surrounded"])
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "w": RANDOM.normal(0, 0.1, (8, 8, 3, 3)).astype(np.float32),
    "v": RANDOM.normal(0, 0.1, (8, 8, 3, 3)).astype(np.float32),
    "pads": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
}
IMAGE = value("image", [1, 8, 8, 8])


def conv(source, output, weights="w"):
    return node("Conv", [source, weights], output, pads=[1] * 4, name=f"conv_{output}")


def surround(model):
    """Puts convolutions before and after. Those before add zero, which keeps the case's numbers."""
    graph = model.graph
    before = [conv("image", "c1", "outer"), node("Relu", "c1", "r1"), conv("r1", "c2", "outer")]
    before += [node("ReduceMean", "c2", "mean", keepdims=0), node("Mul", "mean nil", "nothing")]
    for item in graph.input:
        name, item.name = item.name, f"given_{item.name}"
        before += [
            node("Cast", "nothing", f"zero_{name}", to=item.type.tensor_type.elem_type),
            node("Add", [item.name, f"zero_{name}"], name),
        ]
    after = [
        node("Cast", "y", "as_float", to=onnx.TensorProto.FLOAT),
        node("ReduceSum", "as_float", "total", keepdims=0),
        node("Add", "c2 total", "joined"),
        conv("joined", "c3", "outer"),
        node("Sigmoid", "c3", "result"),
    ]
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights |= {"outer": WEIGHTS["w"], "nil": np.float32(0)}
    nodes = [*before, *graph.node, *after]
    graph.CopyFrom(graphs.graph(nodes, [IMAGE, *graph.input], ["result"], weights))


def case(shared, tmp_path, name, surrounded):
    """The arguments of `compare`."""
    folder = shared / "cases" / name
    model = onnx.load(folder / "model.onnx")
    if surrounded:
        surround(model)
    onnx.save(model, tmp_path / "m.onnx")
    prefix = "given_" if surrounded else ""
    files = folder.glob("input_*.npy")
    return ["m.onnx", *(f"--input={prefix}{f.stem.removeprefix('input_')}={f}" for f in files)]


@PLACES
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_pass(layerwalk, shared, tmp_path, name, surrounded):
    layers, cause, passes = FAULTS[name]
    arguments = case(shared, tmp_path, name, surrounded)
    (culprit,) = layerwalk.json("compare", *arguments, status=1)["culprits"]
    assert set(layers) <= set(culprit["layers"])
    assert not any(layer.startswith("conv") for layer in culprit["layers"])
    assert (culprit["cause"], culprit["passes"]) == (cause, passes)
    assert culprit["side"] == ("unknown" if cause == "unspecified_nan" else "b")
    assert ("kernel" in (culprit["detail"] or "")) == (name == "avgpool_ceil_18")
    assert MISTAKES.get(name, "none") in (culprit["explanation"] or {"text": "none"})["text"]
    assert len(culprit["cures"]) == len(passes)
    if passes:
        (cure,) = culprit["cures"]
        assert cure["error_after"] < 1e-6 < float(cure["error_before"])
        option, backend = culprit["workaround"].split(";")[0].split()
        assert layerwalk.json("compare", *arguments, option, backend)["verdict"] == "agree"


@PLACES
@pytest.mark.parametrize("name", ["avgpool_ceil_19", "qdq_add_one_step", "half_mul_then_widen"])
def test_what_is_no_fault_agrees(layerwalk, shared, tmp_path, name, surrounded):
    report = layerwalk.json("compare", *case(shared, tmp_path, name, surrounded))
    outcomes = {comparison["outcome"] for comparison in report["comparisons"]}
    assert ("tie" in outcomes) == (name == "qdq_add_one_step")


@PLACES
def test_a_pass_that_stops_a_model_from_loading(layerwalk, shared, tmp_path, surrounded):
    result = layerwalk("compare", *case(shared, tmp_path, "relu_clip_f64", surrounded), status=2)
    assert "Unexpected data type for Clip" in result.stderr
    assert "without FuseReluClip: -b onnxruntime:disable=FuseReluClip" in result.stderr


def padded_pool(source, output):
    return [
        node("Pad", [source, "pads"], "padded", name="pad"),
        node("MaxPool", "padded", output, kernel_shape=[2, 2], strides=[2, 2], name="pool"),
    ]


def blamed(layerwalk, *arguments):
    culprits = layerwalk.json("compare", "m.onnx", *arguments, status=1)["culprits"]
    return [(culprit["layers"], culprit["passes"]) for culprit in culprits]


def test_the_advice_works_in_a_users_own_code(layerwalk, shared, tmp_path):
    arguments = case(shared, tmp_path, "pad_maxpool_19", False)
    (culprit,) = layerwalk.json("compare", *arguments, status=1)["culprits"]
    *_, key, _, quoted = culprit["workaround"].split()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry(key, quoted.strip('"'))
    inputs = {"x": np.load(shared / "cases" / "pad_maxpool_19" / "input_x.npy")}
    (result,) = onnxruntime.InferenceSession(tmp_path / "m.onnx", options).run(None, inputs)
    assert result.ravel().tolist() == [0, 0, 0, 0]


def test_two_faults_have_their_own_passes_and_no_trial_is_kept(layerwalk, tmp_path):
    """The Identity must go before Pad_Fusion can apply, but the pass that removes it is right."""
    nodes = [
        conv("image", "a"),
        node("Pad", "a pads", "padded", name="pad"),
        node("Identity", "padded", "copy", name="copy"),
        node("MaxPool", "copy", "pooled", kernel_shape=[2, 2], strides=[2, 2], name="pool"),
        conv("pooled", "b", "v"),
        node("Reshape", "b rows", "wide"),
        node("MatMul", "wide narrow", "matrix"),
        node("Transpose", "matrix", "same", perm=[0, 1], name="same"),
        node("Gemm", "same factor", "y", name="gemm"),
    ]
    weights = WEIGHTS | {"rows": np.array([8, 25]), "narrow": np.eye(25, 8, dtype=np.float32)}
    weights["factor"] = np.eye(8, dtype=np.float32)
    graphs.save(tmp_path / "m.onnx", nodes, [IMAGE], ["y"], weights, opset=19)
    (gemm, gemm_passes), (pool, pool_passes) = sorted(blamed(layerwalk, "-o", "runs.db"))
    assert (pool, pool_passes) == (["pad", "copy", "pool"], ["Pad_Fusion"])
    assert (gemm[-1], gemm_passes) == ("gemm", ["GemmTransposeFusion"])
    assert len(rows(tmp_path / "runs.db", "SELECT id FROM runs")) == 2


def test_the_search_uses_the_failing_sample_and_keeps_the_users_options(layerwalk, tmp_path):
    graphs.save(tmp_path / "m.onnx", padded_pool("image", "y"), [IMAGE], ["y"], WEIGHTS, opset=19)
    for name, sign in (("good", 1), ("bad", -1)):
        np.save(tmp_path / name, np.full((1, 8, 8, 8), sign, np.float32))
    backend = "onnxruntime:disable=ConstantFolding,threads=1"
    arguments = [
        "--input=image=good.npy",
        "--input=image=bad.npy",
        "-b",
        backend,
        "-b",
        "reference",
    ]
    (culprit,) = layerwalk.json("compare", "m.onnx", *arguments, status=1)["culprits"]
    assert (culprit["side"], culprit["sample"], culprit["passes"]) == ("a", 1, ["Pad_Fusion"])
    assert "-b onnxruntime:threads=1,disable=ConstantFolding+Pad_Fusion;" in culprit["workaround"]


@pytest.mark.parametrize("condition", ["given", "constant", "folded"])
@PLACES
def test_a_fault_inside_a_branch(layerwalk, tmp_path, condition, surrounded):
    """Unless the condition is given, the runtime replaces the If by the branch."""
    nodes = padded_pool("a", "t")
    if surrounded:
        nodes = [conv("a", "b", "v"), *padded_pool("b", "pooled"), conv("pooled", "t", "v")]
    branches = {
        "then_branch": graphs.graph(nodes, [], [value("t", None)]),
        "else_branch": graphs.graph([node("Neg", "a", "t")], [], [value("t", None)]),
    }
    nodes = [conv("image", "a"), node("If", "condition", "z", **branches), node("Abs", "z", "y")]
    inputs, weights, arguments = [IMAGE], dict(WEIGHTS), []
    if condition == "given":
        inputs.append(value("condition", [], np.bool_))
        arguments = ["--value", "condition=1"]
    elif condition == "constant":
        weights["condition"] = np.True_
    else:
        weights["never"] = np.False_
        nodes.insert(0, node("Not", "never", "condition"))
    graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y"], weights, opset=19)
    assert blamed(layerwalk, *arguments) == [(["pad", "pool"], ["Pad_Fusion"])]
