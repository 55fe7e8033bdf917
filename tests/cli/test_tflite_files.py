"""TFLite files as a whole: public models, odd and damaged files, and the runner's options."""

from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_models import Model, assert_agrees, options, schema, write_common

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "models" / "tflite"
NAMES = sorted(path.name for path in FOLDER.glob("*.tflite")) or ["absent"]


@pytest.fixture(params=NAMES)
def model(request, shared):
    return shared / "models" / "tflite" / request.param


@pytest.mark.parametrize("kernels", ["reference", "builtin", "xnnpack"])
def test_public_model_agrees_with_litert(layerwalk, model, kernels):
    report = layerwalk.json("compare", model, "-b", f"litert:kernels={kernels}")
    assert report["verdict"] == "agree"
    if kernels != "xnnpack" and not model.name.startswith(("mnist-lstm", "nested-while")):
        assert report["unmatched"] == {"a": [], "b": []}


def test_the_common_layers(layerwalk, tmp_path):
    assert assert_agrees(layerwalk, write_common(tmp_path), kernels="xnnpack")["compared"] == 5
    sliced = layerwalk.json("show", "common.tflite")["layers"][0]["descriptor"]
    assert [sliced[field] for field in ("axes", "begin", "end", "steps", "begin_mask")] == [
        [1, 2],
        [1, 2],
        [7, 6],
        [2, 1],
        0,
    ]


def test_names_that_are_empty_repeated_or_not_text(layerwalk, tmp_path):
    m = Model()
    x = m.input([-1, 3], name="")
    for kind, name in (("SIN", "y"), ("COS", "y"), ("EXP", b"a\xff"), ("ABS", "tensor_0")):
        x = m.op(kind, [x], name=name)
    path = m.gives(x).save(tmp_path / "m.tflite")
    report = layerwalk.json("compare", path, "--shape", "tensor_0=5x3")
    assert (report["compared"], report["unmatched"]) == (4, {"a": [], "b": []})


def scaled(weights):
    m = Model()
    m.op("MUL", [m.input([4], name="x"), weights], options("Mul"), [4], name="y")
    return m.gives_everything()


def test_buffers_after_the_flatbuffer(layerwalk, tmp_path):
    weights = np.float32([1, 2, 3, 4])
    m = scaled(weights)
    buffer = m.model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 4096, weights.nbytes
    path = tmp_path / "m.tflite"
    path.write_bytes(m.encode().ljust(4096, b"\0") + weights.tobytes())
    assert_agrees(layerwalk, path, "--value", "x=2")
    assert np.load(tmp_path / "litert.npz")["y"].tolist() == [2, 4, 6, 8]
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in layerwalk("show", path, status=2).stderr


def test_a_file_without_its_weights_shows_but_does_not_run(layerwalk, tmp_path):
    m = scaled(np.float32([1, 2, 3, 4]))
    m.model.buffers[1].data = None
    path = m.save(tmp_path / "m.tflite")
    assert layerwalk.json("show", path)["outputs"][0]["shape"] == [4]
    assert "holds no data" in layerwalk("trace", path, "-o", "t.db", status=2).stderr


def signature(key, graph):
    def port(name, index):
        entry = schema.TensorMapT()
        entry.name, entry.tensorIndex = name, index
        return entry

    table = schema.SignatureDefT()
    table.signatureKey, table.subgraphIndex = key, graph.index
    table.inputs = [port("given", graph.table.inputs[0])]
    table.outputs = [port("total", graph.table.outputs[0])]
    return table


@pytest.mark.parametrize("kernels", ["builtin", "xnnpack"])
def test_every_signature_runs_in_turn_on_the_same_variables(layerwalk, tmp_path, kernels):
    m = Model()
    second, setup = m.graph(), m.graph()

    def handle(graph):
        table = options("VarHandle", container="", sharedName="total")
        return graph.op("VAR_HANDLE", [], table, dtype="resource")

    setup.node("ASSIGN_VARIABLE", [handle(setup), np.float32([100])], [])
    for graph in (m, second):
        graph.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.index))
        total = handle(graph)
        terms = [
            graph.op("READ_VARIABLE", [total], shape=[1]),
            graph.input([1], name=f"x{graph.index}"),
        ]
        result = graph.op("ADD", terms, options("Add"), [1], name="sum")
        graph.node("ASSIGN_VARIABLE", [total, result], [])
        graph.gives(result)
    m.model.signatureDefs = [signature("first", m), signature("second", second)]
    path = m.save(tmp_path / "m.tflite")
    assert "second(given: x1) -> (total: sum)" in layerwalk("show", path, "--json").stdout
    assert_agrees(
        layerwalk, path, "--value", "x0=1", "--value", "x1=20", "--samples", 2, kernels=kernels
    )
    arrays = np.load(tmp_path / "litert.npz")
    assert [arrays[port["name"]].item() for port in layerwalk.json("show", path)["outputs"]] == [
        101,
        121,
    ]


def test_unknown_operators_keep_their_options(layerwalk, tmp_path):
    m = Model()
    x = m.input([2])
    m.node("Mystery", [x], [m.tensor([7])], custom=flexbuffers.Dumps({"depth": 300, "rate": 0.5}))
    m.op("SKIP_GRAM", [x], options("SkipGram", ngramSize=700, includeAllNgrams=True))
    shown = layerwalk.json("show", m.save(tmp_path / "m.tflite"))
    assert [layer["descriptor"]["attributes"] for layer in shown["layers"]] == [
        {"depth": "300", "operator_version": "1", "rate": "0.5"},
        {"operator_version": "1", "option_0": "700", "option_2": "1"},
    ]
    assert shown["outputs"][0]["shape"] == [7]


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("STABLEHLO_REDUCE", options("StablehloReduce", bodySubgraphIndex=1)),
        ("STABLEHLO_REDUCE_WINDOW", options("StablehloReduceWindow", bodySubgraphIndex=1)),
        ("STABLEHLO_SCATTER", options("StablehloScatter", updateComputationSubgraphIndex=1)),
        ("STABLEHLO_SORT", options("StablehloSort", comparatorSubgraphIndex=1)),
        ("STABLEHLO_WHILE", options("StablehloWhile", condSubgraphIndex=2, bodySubgraphIndex=1)),
        ("STABLEHLO_CASE", options("StablehloCase", branchSubgraphIndices=[2] * 9 + [1])),
        ("STABLEHLO_CUSTOM_CALL", options("StablehloCustomCall", calledComputations=[1])),
        ("CALL", options("Call", subgraph=1)),
    ],
)
def test_a_change_inside_an_opaque_operator_shows(layerwalk, tmp_path, kind, table):
    for name, factor in [("one", 2), ("same", 2), ("other", 3)]:
        m = Model()
        for graph, weight in [(m.graph(), factor), (m.graph(), 1)]:
            graph.gives(graph.op("MUL", [graph.input([]), np.float32(weight)]))
        m.op(kind, [m.input([2])], table)
        m.save(tmp_path / f"{name}.tflite")
    layerwalk("snapshot", "one.tflite", "-o", "spec.xml")
    for model, status in [("same.tflite", 0), ("other.tflite", 1)]:
        layerwalk("diff", "one.tflite", model, status=status)
        layerwalk("check", model, "spec.xml", status=status)


def test_a_sub_graph_that_calls_itself_is_refused(layerwalk, tmp_path):
    m = Model()
    condition = m.input([], bool)
    m.op("IF", [condition, condition], options("If"), dtype=bool)
    assert (
        "too often or too deeply"
        in layerwalk("show", m.save(tmp_path / "m.tflite"), status=2).stderr
    )


def test_a_cut_file_says_so(layerwalk, tmp_path):
    whole = write_common(tmp_path).read_bytes()
    for size in range(8, len(whole) - 16, 97):
        (tmp_path / "cut.tflite").write_bytes(whole[:size])
        assert "damaged" in layerwalk("show", "cut.tflite", status=2).stderr


@pytest.mark.parametrize(
    ("backend", "message"),
    [("litert:kernels=gpu", "xnnpack, builtin, reference"), ("litert:threads=0", "from 1")],
)
def test_bad_options(layerwalk, tmp_path, backend, message):
    assert (
        message
        in layerwalk("trace", write_common(tmp_path), "-b", backend, "-o", "t.db", status=2).stderr
    )
