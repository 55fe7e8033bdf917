"""What only the newest releases of onnx and the runtimes can show. ./dev runs this with those of
tests/requirements-newest.txt."""

import warnings

import cases
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import test_conformance
from graphs import node, save, value
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from operators import MICROSOFT, normal, plain_session
from test_conformance import TOLERANCES, is_in_scope, named
from test_export import KEPT_AS_THEY_ARE, operators_of

IN_SCOPE = 2151
OUT_OF_RANGE = (
    "casts floats that the integer type cannot hold, which the specification leaves undefined"
)
WIDENED = "expects LogSoftmax's own result of a body whose float16 sum rounds to 1"
OVERHANG = "counts cells past the pads, which the same case of onnx 1.22, and ONNX Runtime, do not"
EXCEPTIONS = {
    **{
        name: why
        for name, why in test_conformance.EXCEPTIONS.items()
        if why in (test_conformance.DRAWN, test_conformance.NOISE)
    },
    **{
        f"test_{form.format(f'{source}_to_{target}')}": OUT_OF_RANGE
        for form in ("cast_{}", "castlike_{}", "castlike_{}_expanded")
        for source in ("FLOAT", "FLOAT16")
        for target in ("INT2", "UINT2", "INT4", "UINT4")
    },
    **{
        f"test_logsoftmax_small_log_probability_float16_axis_{axis}_expanded{version}": WIDENED
        for axis in (-1, 0, 1)
        for version in ("", "_ver18")
    },
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": OVERHANG,
}


def test_these_are_the_newest_releases():
    assert (onnx.__version__, onnxruntime.__version__) == ("1.24.0", "1.32.0")


def write_node_cases(folder):
    """The package no longer ships them, but the code that makes them."""
    from onnx.backend.test.case import node as makers

    def tensors(items):
        return [item if isinstance(item, onnx.TensorProto) else np.asarray(item) for item in items]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        made = makers.collect_testcases(None)
    return [
        cases.write(folder / case.name, case.model, *map(tensors, case.data_sets[0]))
        for case in made
        if is_in_scope(case.model.graph)
    ]


def test_every_default_domain_case_passes_or_has_a_stated_reason(tmp_path):
    folders = write_node_cases(tmp_path)
    results = cases.run(folders, *TOLERANCES)
    assert len(folders) == IN_SCOPE
    assert cases.not_passed(results).keys() == EXCEPTIONS.keys()
    assert named(results, "unsupported") == []

    def is_new(folder):
        return (
            folder.name not in EXCEPTIONS
            and onnx.load(folder / "model.onnx").opset_import[0].version > 24
        )

    newer = list(filter(is_new, folders))
    cases.export(newer, 0)
    # Each step of a GELU that is spelt out rounds to 16 bits.
    rounded = {"test_geglu_float16", "test_geglu_bfloat16"}
    assert cases.not_passed(cases.run(newer, *TOLERANCES)).keys() <= rounded
    models = {folder: onnx.load(folder / "model.onnx") for folder in newer}
    kept = {
        operators_of(folder / "model.onnx")[-1]
        for folder in newer
        if models[folder].producer_name != "layerwalk"
    }
    assert kept <= {*KEPT_AS_THEY_ARE, "DequantizePacked", "Pack", "Unpack"}


@pytest.mark.parametrize("dtype", ["int2", "uint2", "int4", "uint4"])
def test_casts_to_small_integers_are_right_within_their_range(tmp_path, dtype):
    kind = np.dtype(getattr(ml_dtypes, dtype))
    x = np.arange(ml_dtypes.iinfo(kind).min, ml_dtypes.iinfo(kind).max + 1, dtype="f4")
    cast = node("Cast", "x", "y", to=onnx.helper.np_dtype_to_tensor_dtype(kind))
    model = onnx.load(save(tmp_path / "m.onnx", [cast], [value("x", x.shape)], ["y"], opset=28))
    folder = cases.write(tmp_path / "case", model, [x], [x.astype(kind)])
    assert cases.not_passed(cases.run([folder], 0, 0)) == {}


BLOCKS = {
    **{"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "iq4_nl": 18, "mxfp4": 17},
    **{"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "iq4_xs": 136},
}


def test_blocks_of_weights_are_decoded_as_onnx_does(tmp_path):
    folders = []
    for name, size in BLOCKS.items():
        x = np.random.default_rng(size).integers(0, 256, 12 * size, np.uint8)
        shape = [4, 3 * (32 if size < 40 else 256)]
        nodes = [node("DequantizePacked", "x", "y", format=f"gguf:{name}", shape=shape)]
        inputs = [value("x", x.shape, x.dtype)]
        model = onnx.load(save(tmp_path / "m.onnx", nodes, inputs, [value("y", shape)], opset=29))
        with np.errstate(all="ignore"):
            expected = ReferenceEvaluator(model).run(None, {"x": x})
        folders.append(cases.write(tmp_path / name, model, [x], expected))
    assert cases.not_passed(cases.run(folders, 1e-6, 0)) == {}


PLACES = dict(enumerate(["q", "k", "v", "past_k", "past_v", "last", "total", "cos", "sin"]))


def attention_inputs(batch, last, total):
    rng = np.random.default_rng(0)
    return {
        "q": normal(rng, batch, 3, 64),
        **{name: normal(rng, batch, 3, 32) for name in ("k", "v")},
        **{name: normal(rng, batch, 2, 8, 16) for name in ("past_k", "past_v")},
        "last": np.array(last, "i4"),
        "total": np.array(total, "i4"),
        **{name: normal(rng, 12, 8) for name in ("cos", "sin")},
    }


def save_attention(path, feed, places, before=(), **attributes):
    names = [places.get(place, "-") for place in range(max(places) + 1)]
    attributes |= {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    attention = node("GroupQueryAttention", names, "y keys values", domain=MICROSOFT, **attributes)
    inputs = [value(name, array.shape, array.dtype) for name, array in feed.items()]
    outputs = [value(name, None) for name in ("y", "keys", "values")]
    return save(
        path,
        [*before, attention],
        inputs,
        outputs,
        {"heads": [0, 0, -1, 16], "rows": [0, 0, -1]},
        23,
        [MICROSOFT],
    )


def test_a_padded_chunk_of_queries(layerwalk, tmp_path):
    feed = attention_inputs(3, [4, 2, 3], 8) | {"real": np.array([2, 3, 0], "i4")}
    path = save_attention(tmp_path / "m.onnx", feed, PLACES | {16: "real"})
    np.savez(tmp_path / "in.npz", **feed)
    assert layerwalk.json("compare", path, "--inputs", "in.npz")["compared"] == 3

    # The rows of padding are whatever the runtime's memory held.
    (y,) = plain_session(path).run(["y"], feed)
    layerwalk("trace", path, "--inputs", "in.npz", "-o", "right.db")
    for number, (row, filling, status) in enumerate([(2, np.nan, 0), (2, 7, 0), (1, 7, 1)]):
        y[0, row] = filling
        np.savez(tmp_path / "run.npz", y=y, **feed)
        layerwalk("import", "run.npz", "--model", path, "-o", f"{number}.db")
        layerwalk("diff", "right.db", f"{number}.db", status=status)


def test_norms_of_queries_and_keys(tmp_path):
    """The CPU provider refuses these inputs, so it runs the layers that they stand for."""
    rng = np.random.default_rng(1)
    feed = attention_inputs(1, [5], 6) | {"q_norm": normal(rng, 16), "k_norm": normal(rng, 16)}
    norms = [
        step
        for name, epsilon in [("q", 0.5), ("k", 0.125)]
        for step in (
            node("Reshape", f"{name} heads", f"{name}1"),
            node("RMSNormalization", f"{name}1 {name}_norm", f"{name}2", epsilon=epsilon),
            node("Reshape", f"{name}2 rows", f"{name}3"),
        )
    ]
    spelt = save_attention(tmp_path / "spelt.onnx", feed, PLACES | {0: "q3", 1: "k3"}, norms)
    places = PLACES | {14: "q_norm", 15: "k_norm"}
    fused = save_attention(
        tmp_path / "m.onnx", feed, places, qk_norm_epsilon=0.5, k_norm_epsilon=0.125
    )
    expected = plain_session(spelt).run(None, feed)
    folder = cases.write(tmp_path / "case", onnx.load(fused), feed.values(), expected)
    assert cases.not_passed(cases.run([folder], 1e-4, 2e-5)) == {}


def test_a_model_in_the_shared_store_of_the_hub_cache(layerwalk, tmp_path):
    from huggingface_hub.utils import _shared_blobs

    cache = tmp_path / "hub"
    repository = cache / "models--someone--net"
    (snapshot := repository / "snapshots" / "0a1b" / "onnx").mkdir(parents=True)
    (repository / "blobs").mkdir()
    external = {"save_as_external_data": True, "location": "model.data", "size_threshold": 0}
    save(
        snapshot / "model.onnx",
        [node("Add", "x w", "y")],
        [value("x", [4])],
        ["y"],
        {"w": np.ones(4, "f")},
        **external,
    )
    for digit, name in enumerate(["model.onnx", "model.data"]):
        blob = (snapshot / name).rename(repository / "blobs" / str(digit))
        (snapshot / name).symlink_to(f"../../../blobs/{digit}")
        _shared_blobs.publish_blob_to_shared_store(
            blob_path=str(blob),
            xet_hash=str(digit) * 64,
            cache_dir=cache,
            expected_size=blob.stat().st_size,
            replace_existing=False,
        )
    assert (snapshot / "model.data").resolve().parent == cache / "blobs" / "11"
    layerwalk("trace", snapshot / "model.onnx", "-o", "t.db")
    layerwalk("compare", snapshot / "model.onnx")

    (secret := tmp_path / "token").write_bytes(bytes(16))
    (snapshot / "model.data").unlink()
    (snapshot / "model.data").symlink_to(secret)
    said = layerwalk("trace", snapshot / "model.onnx", "-o", "t.db", status=2).stderr
    assert "outside the model's folder" in said


@pytest.mark.parametrize("name", ["uint2", "int2", "float8_e8m0fnu"])
def test_the_newest_element_types_pass_both_ways(layerwalk, tmp_path, name):
    kind = np.dtype(getattr(ml_dtypes, name))
    number = onnx.helper.np_dtype_to_tensor_dtype(kind)
    nodes = [node("Cast", "x", "wide", to=1), node("Cast", "wide", "y", to=number)]
    x = np.array([1, 1, 2 if "8" in name else 0, 1], "f").astype(kind)
    outputs = [value("wide", [4]), value("y", [4], kind)]
    path = save(tmp_path / "m.onnx", nodes, [value("x", [4], kind)], outputs, opset=25)
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "x.pb")
    assert layerwalk.json("compare", path, "--input", "x.pb")["compared"] == 2


def test_every_tensor_that_the_runtime_still_computes_is_paired(layerwalk, shared):
    """1.32 folds away the 48 layers that work out the shapes of this model's reshapes."""
    path = shared / "models" / "onnx" / "yunet-n-dynamic.onnx"
    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath = str(layerwalk.folder / "optimised.onnx")
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    onnxruntime.InferenceSession(path, settings)
    executed = onnx.load(settings.optimized_model_filepath).graph.node
    paired = {row["tensor"] for row in layerwalk.json("compare", path)["comparisons"]}
    assert {each.output[0] for each in executed} <= paired
