"""Models that keep a state inside, run in steps: OpenVINO's ReadValue, and TFLite's variables."""

import numpy as np
import openvino as ov
import openvino.opset16 as op
import openvino_models
import pytest
import tflite_models
from openvino.op.util import Variable, VariableInfo
from test_steps import recorded
from test_trace_formats import query
from tflite_models import options

OPENVINO = "openvino:precision=f32"


def variable(name, shape):
    info = VariableInfo()
    info.variable_id, info.data_type, info.data_shape = name, ov.Type.f32, ov.PartialShape(shape)
    return Variable(info)


def summing_ir(path):
    """Gives its state, which starts as ones, and adds the input to it."""
    m = openvino_models.Model()
    x = m.given(m.normal(2, 3), "x")
    memory = variable("memory", [2, 3])
    before = op.read_value(op.constant(np.ones((2, 3), "f4")), memory)
    m.sinks.append(op.assign(op.add(before, x), memory))
    m.add("y", op.negative(before))
    return m.save(path.with_suffix(".xml"))


def summing_tflite(path):
    m = tflite_models.Model()
    x = m.input([2, 3], name="x")
    setup = m.graph()

    def handle(graph):
        names = options("VarHandle", container="", sharedName="memory")
        return graph.op("VAR_HANDLE", [], names, dtype="resource")

    setup.node("ASSIGN_VARIABLE", [handle(setup), np.ones((2, 3), "f4")], [])
    m.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))
    memory = handle(m)
    before = m.op("READ_VARIABLE", [memory], shape=[2, 3])
    m.node("ASSIGN_VARIABLE", [memory, m.op("ADD", [before, x], options("Add"), [2, 3])], [])
    m.gives(m.op("NEG", [before], shape=[2, 3], name="y"))
    return m.save(path.with_suffix(".tflite"))


def stateful_decoder(path):
    """As Optimum exports one for OpenVINO: the cache starts empty, and beams reorder it."""
    m = openvino_models.Model()
    ids = m.given(np.zeros((1, 1), np.int64), "input_ids", [-1, -1])
    mask = m.given(np.zeros((1, 1), np.int64), "attention_mask", [-1, -1])
    positions = m.given(np.zeros((1, 1), np.int64), "position_ids", [-1, -1])
    beams = m.given(np.zeros(1, np.int32), "beam_idx", [-1])
    x = op.add(op.gather(m.weights(50, 8), ids, 0), op.gather(m.weights(64, 8), positions, 0))
    batch = op.gather(op.shape_of(ids), [0], 0)
    empty = op.broadcast(np.float32(0), op.concat([batch, openvino_models.ints(1, 0, 8)], 0))
    caches = []
    for name in ("keys", "values"):
        cache = variable(name, [-1, 1, -1, 8])
        past = op.gather(op.read_value(empty, cache), beams, 0)
        new = op.unsqueeze(op.matmul(x, m.weights(8, 8), False, False), 1)
        caches.append(op.concat([past, new], 2))
        m.sinks.append(op.assign(caches[-1], cache))
    penalty = op.multiply(op.subtract(op.convert(mask, "f32"), np.float32(1)), np.float32(1e4))
    penalty = op.unsqueeze(penalty, openvino_models.ints(1, 2))
    heads = op.scaled_dot_product_attention(op.unsqueeze(x, 1), *caches, penalty)
    mixed = op.add(x, op.squeeze(heads, 1))
    m.add("logits", op.matmul(mixed, m.weights(8, 50), False, False))
    return m.save(path)


@pytest.mark.parametrize(("write", "backend"), [(summing_ir, OPENVINO), (summing_tflite, "litert")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_state_goes_on_from_step_to_step(layerwalk, tmp_path, write, backend, order):
    model = write(tmp_path / "m")
    sides = [word for name in ["reference", backend][::order] for word in ("-b", name)]
    _, steps = recorded(layerwalk, model, "--steps", 4, *sides, run=backend.partition(":")[0])
    sums = 1 + np.cumsum([0 * steps[0]["x"], *(step["x"] for step in steps[:-1])], 0)
    np.testing.assert_allclose([-step["y"] for step in steps], sums, atol=1e-6)
    layerwalk("merge", "t.db", "-o", "merged.db")
    for run in (1, 2):
        layerwalk("audit", f"merged.db@{run}")


@pytest.mark.parametrize(("write", "backend"), [(summing_ir, OPENVINO), (summing_tflite, "litert")])
def test_a_runtime_that_forgets_its_state_is_wrong(layerwalk, tmp_path, write, backend):
    """Samples start afresh, so a run of them stands in for one."""
    layerwalk("trace", write(tmp_path / "m"), "-b", backend, "--samples", 3, "-o", "t.db")
    layerwalk("audit", "t.db")
    query(tmp_path / "t.db", "UPDATE runs SET carries_state = 1")
    culprits = layerwalk.json("audit", "t.db", status=1)["culprits"]
    assert {culprit["sample"] for culprit in culprits} == {1}


@pytest.mark.parametrize("order", [1, -1])
def test_a_decoder_with_its_cache_inside_generates_as_on_the_runtime(layerwalk, tmp_path, order):
    model = stateful_decoder(tmp_path / "m.xml")
    sides = [word for name in ["reference", OPENVINO][::order] for word in ("-b", name)]
    result, steps = recorded(layerwalk, model, "--steps", 4, *sides, run="reference")
    assert result["steps"]["same_choices"] == 4
    settings = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    request = ov.compile_model(model, "CPU", settings).create_infer_request()
    tokens, length = steps[0]["input_ids"], 0
    for step in steps:
        positions = length + np.arange(tokens.shape[1])[None]
        length += tokens.shape[1]
        given = {"input_ids": tokens, "position_ids": positions, "beam_idx": np.int32([0])}
        logits = request.infer(given | {"attention_mask": np.ones((1, length), np.int64)})[0]
        np.testing.assert_allclose(step["logits"], logits, atol=1e-4)
        tokens = logits[:, -1:].argmax(-1)


def test_without_steps_such_a_decoder_gets_prefills(layerwalk, tmp_path):
    model = stateful_decoder(tmp_path / "m.xml")
    _, samples = recorded(layerwalk, model, "-b", "reference", "-b", OPENVINO, run="reference")
    for arrays in samples:
        assert arrays["attention_mask"].shape == arrays["input_ids"].shape
        assert arrays["beam_idx"].tolist() == list(range(len(arrays["input_ids"])))


def test_a_state_that_cannot_be_carried_is_refused(layerwalk, tmp_path):
    m = tflite_models.Model()
    cell = [m.input([2, 3]), m.floats(5, 3), m.floats(5, 5), m.floats(5), m.state([2, 5])]
    m.gives(m.op("RNN", cell, options("RNN"), [2, 5]))
    refusal = layerwalk("compare", m.save(tmp_path / "m.tflite"), "--steps", 2, status=2)
    assert "cannot be carried from step to step" in refusal.stderr
