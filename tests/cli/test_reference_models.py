"""Whole models on the reference backend, against ONNX Runtime run from Python."""

import graphs
import numpy as np
import onnx
import pytest
from conftest import absent
from test_onnxruntime_models import MODELS, decoder_inputs
from traced import Traced, rows, run_unoptimised

RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def repeatable_tensors(graph):
    """The results of the main graph's layers, but for those that follow from a random one."""
    drawn = set()
    for node in graph.node:
        if node.op_type in RANDOM or drawn.intersection(node.input):
            drawn.update(node.output)
        elif node.op_type != "Constant":
            yield from filter(None, node.output)


def contradicted_shapes(database):
    query = """SELECT name, t.shape AS inferred, v.shape AS seen, t.dtype = v.dtype AS same_type
               FROM tensor_values v JOIN tensors t ON t.id = v.tensor"""

    def allows(inferred, seen):
        sizes, real = (text.strip("[]").split(", ") for text in (inferred, seen))
        return inferred == "?" or (
            len(sizes) == len(real)
            and all(a == b or (a and not a.isdigit()) for a, b in zip(sizes, real, strict=True))
        )

    values = rows(database, query)
    assert values
    return [
        row for row in values if not (row["same_type"] and allows(row["inferred"], row["seen"]))
    ]


def recomputed_error(traced, name):
    """How far a tensor is, as a share of its peak, from ONNX Runtime's on the same operands."""
    model = onnx.ModelProto()
    model.CopyFrom(traced.model)
    graph = model.graph
    kept = [item for item in graph.node if name in item.output or item.op_type == "Constant"]
    made = {output for item in kept for output in item.output}
    used = {operand for item in kept for operand in item.input}
    fed = {key: traced.arrays[key] for key in (used - made) & traced.arrays.keys()}
    inputs = [graphs.value(key, array.shape, array.dtype) for key, array in fed.items()]
    weights = [weight for weight in graph.initializer if weight.name in used - fed.keys()]
    graph.CopyFrom(onnx.helper.make_graph(kept, "layer", inputs, [], weights))
    model.ir_version = max(model.ir_version, 4)
    expected = run_unoptimised(model, fed, [name])[name].astype(np.float64)
    return np.abs(traced.arrays[name] - expected).max() / np.abs(expected).max()


def assert_matches(layerwalk, path, arguments, tolerance=1e-4):
    traced = Traced(layerwalk, path, *arguments, backend="reference")
    assert contradicted_shapes(traced.database) == []
    traced.values = {name: traced.values[name] for name in repeatable_tensors(traced.model.graph)}
    # Where a model amplifies the rounding of earlier layers, each later one is judged by itself.
    drifted = traced.wrong_values(tolerance)
    assert [name for name in drifted if not recomputed_error(traced, name) <= tolerance / 10] == []
    assert not drifted or traced.wrong_values(1e-2) == []
    report = layerwalk.json("compare", path, *arguments)
    assert (report["verdict"], report["culprits"]) == ("agree", [])
    return traced


@pytest.mark.parametrize("name", [name for name in MODELS if name != "xgboost-classifier"])
def test_public_model_matches_tensor_by_tensor(layerwalk, shared, tmp_path, name):
    path = shared / "models" / "onnx" / f"{name}.onnx"
    if "gpt2" in name:
        np.savez(tmp_path / "decoder.npz", **dict(decoder_inputs(path)))
    assert_matches(layerwalk, path, MODELS[name].split(), 1e-2 if "fp16" in name else 1e-4)


def test_no_public_model_is_left_out(shared):
    assert {path.stem for path in (shared / "models" / "onnx").glob("*.onnx")} == MODELS.keys()


def test_sentence_encoder_matches_tensor_by_tensor(layerwalk):
    from huggingface_hub import errors, hf_hub_download

    try:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except (OSError, errors.HfHubHTTPError) as error:
        absent(f"the sentence encoder cannot be downloaded: {error}")
    shapes = [f"--shape={item.name}=2x12" for item in onnx.load(path).graph.input]
    traced = assert_matches(layerwalk, path, shapes)
    assert traced.arrays["input_ids"].max() > 10000


def test_activations_are_freed_after_their_last_use(layerwalk, tmp_path):
    """`a` is used again by the fourth layer; every other result only by the next."""
    nodes = [graphs.node("Relu", *pair) for pair in ("xa", "ab", "bc")]
    nodes += [graphs.node("Add", "a c", "d"), graphs.node("Relu", "d", "e")]
    path = graphs.save(tmp_path / "chain.onnx", nodes, [graphs.value("x", [250])], ["e"])
    layerwalk("trace", path, "-o", "t.db", "--samples", 2)
    timings = rows(tmp_path / "t.db", "SELECT bytes_alive FROM timings ORDER BY sample, layer")
    assert [row["bytes_alive"] for row in timings] == 2 * [1000, 2000, 3000, 3000, 2000]
