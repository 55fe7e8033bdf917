"""The OpenVINO backend: its options, public models in three formats, and known faults."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import pytest
from conftest import ROOT
from openvino_models import PUBLIC, Model, int8_saturates, ints, op, write_common
from test_onnxruntime_models import MODELS
from test_openvino_operators import build, control, make
from traced import rows

EXACT = "openvino:precision=f32"
PACKAGE = Path(ov.__file__).parent
# OpenVINO is wrong on the first, by the fault in SHARED_SLICE, and loads none of the others.
LEFT_OUT = {
    *("qlstm-scan-int8", "qtdnn-int8", "silero-vad"),
    *("tiny-gpt2-fp16", "tiny-gpt2-fp32", "xgboost-classifier"),
}


def test_the_declared_functions_are_those_of_the_headers(tmp_path):
    """Handles are untyped here, so pointers are compared by their depth."""
    source = tmp_path / "check.c"
    source.write_text("""
        #include "backends/openvino/api.h"
        #include <openvino/c/openvino.h>
        #define vino_shape ov_shape_t
        #define AGAIN(result, name, parameters) result (*name##_as_declared) parameters;
        VINO_FUNCTIONS(AGAIN)
        #define SHOW(result, name, parameters) __typeof__(ov_##name) real_##name; \\
            __typeof__(*name##_as_declared) ours_##name;
        VINO_FUNCTIONS(SHOW)
        #undef vino_shape
        _Static_assert(sizeof(vino_shape) == sizeof(ov_shape_t), "");
        _Static_assert(offsetof(vino_shape, dims) == offsetof(ov_shape_t, dims), "");
        _Static_assert(sizeof(vino_version) == sizeof(ov_version_t), "");
        _Static_assert(offsetof(vino_version, build) == offsetof(ov_version_t, buildNumber), "");
        _Static_assert(sizeof(ov_element_type_e) == sizeof(int), "");
    """)
    folders = [
        f"-I{folder}" for folder in (ROOT / "lib", ROOT / "lib/include", PACKAGE / "include")
    ]
    listing = tmp_path / "prototypes"
    subprocess.run(["gcc", "-fsyntax-only", "-aux-info", listing, *folders, source], check=True)
    found = {"real": {}, "ours": {}}
    for side, name, parameters in re.findall(r"(real|ours)_(\w+) \((.*)\);", listing.read_text()):
        kinds = [item.replace("const ", "").strip() for item in parameters.split(", ")]
        found[side][name] = [
            item.count("*") or item.replace("ov_element_type_e", "int") for item in kinds
        ]
    for side in found.values():
        del side["get_last_err_msg"]  # The header does not state its parameters.
    assert len(found["ours"]) > 30 and found["ours"] == found["real"]


def test_the_options_that_took_effect_are_recorded(layerwalk, tmp_path):
    path = write_common(tmp_path)
    [library] = PACKAGE.glob("libs/libopenvino_c.so*")
    for asked in ("auto", "f32", "bf16"):
        settings = {} if asked == "auto" else {"INFERENCE_PRECISION_HINT": asked}
        real = ov.compile_model(path, "CPU", settings).get_property("INFERENCE_PRECISION_HINT")
        backend = f"openvino:precision={asked},threads=1,lib={library}"
        report = layerwalk.json("compare", path, "-b", backend, "-o", f"{asked}.db")
        assert (
            f"device=CPU,precision={real.get_type_name()},threads=1"
            in report["runs"]["b"]["options"]
        )
        [run] = rows(tmp_path / f"{asked}.db", "SELECT * FROM runs WHERE backend = 'openvino'")
        assert run["precision"] == {"f32": "float32", "bf16": "bfloat16"}[real.get_type_name()]
        assert ov.get_version().startswith(report["runs"]["b"]["version"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("opt=none", "there are device, precision, threads and lib"),
        ("precision=int8", "it can be auto, f32, fp16 or bf16"),
        ("device=NOWHERE", "NOWHERE"),
        ("lib=libm.so.6", "is not OpenVINO's C library"),
    ],
)
def test_a_bad_option_is_named(layerwalk, fixtures, option, message):
    model = fixtures / "tiny-cnn.onnx"
    assert message in layerwalk("compare", model, "-b", f"openvino:{option}", status=2).stderr


def compare_public(layerwalk, path, *options):
    """The runs agree, unless this processor gets int8 products wrong: then those are blamed."""
    is_wrong = path.stem.endswith("int8") and int8_saturates()
    report = layerwalk.json("compare", path, *options, status=int(is_wrong))
    for culprit in report["culprits"]:
        kinds = {layer["kind"] for layer in culprit["layer_details"]}
        assert (culprit["side"], culprit["cause"]) == ("b", "values")
        assert kinds & {"conv", "dense", "matmul"}
    return report


def assert_agrees(report, share):
    assert (report["verdict"], report["culprits"]) == ("agree", [])
    assert_traced(report, share)


def assert_traced(report, share):
    assert report["runs"]["b"]["fidelity"] != "unknown"
    assert report["compared"] >= share * (report["compared"] + len(report["unmatched"]["a"]))


@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.parametrize("backend", [[], ["-b", EXACT]])
def test_every_result_of_a_public_ir_model_agrees(layerwalk, shared, name, backend):
    path = shared / f"models/openvino/{name}.xml"
    report = compare_public(layerwalk, path, *backend)
    assert report["runs"]["b"]["backend"] == "openvino"
    shown = layerwalk.json("show", path)
    varying = {item["name"] for item in shown["inputs"]}
    for layer in shown["layers"]:
        varying.update(layer["outputs"] if varying & set(layer["inputs"]) else ())
    assert not varying & set(report["unmatched"]["a"])


@pytest.mark.parametrize("name", sorted(MODELS.keys() - LEFT_OUT))
def test_a_public_onnx_model_agrees(layerwalk, shared, name):
    path = shared / f"models/onnx/{name}.onnx"
    report = layerwalk.json("compare", path, "-b", "openvino", *MODELS[name].split())
    has_bodies = name.startswith(("loop", "silero"))
    assert_agrees(report, 0 if has_bodies else 0.8)


@pytest.mark.parametrize(
    "name",
    [
        "openvino/landmarks-0009-fp16.xml",
        "openvino/gesture-embedder.xml",
        "onnx/yunet-120x160.onnx",
        "tflite/mlperf-resnet8-float.tflite",
        "tflite/mlperf-kws-int8.tflite",
    ],
)
def test_pieces_give_every_tensor_that_the_whole_does(layerwalk, shared, tmp_path, name):
    command = [shared / "models" / name, "-b", EXACT, "--samples", 2]
    whole = compare_public(layerwalk, *command)
    memory = {"gesture-embedder": "4K", "mlperf-kws-int8": "20K"}.get(Path(name).stem, "200K")
    cut = compare_public(layerwalk, *command, "--memory", memory, "-o", "cut.db")
    assert_traced(whole, 0.6)
    assert cut["compared"] == whole["compared"]
    [run] = rows(tmp_path / "cut.db", "SELECT * FROM runs WHERE backend = 'openvino'")
    assert "pieces" in run["method"]


def test_bodies_and_state_start_afresh_in_each_sample(layerwalk, tmp_path):
    report = layerwalk.json("compare", build(control, tmp_path)[1], "-b", EXACT, "--samples", 3)
    assert (report["verdict"], report["runs"]["b"]["fidelity"]) == ("agree", "exact")


def test_external_weights_are_found(layerwalk, fixtures, tmp_path):
    (tmp_path / "apart").mkdir()
    model = onnx.load(fixtures / "tiny-cnn.onnx")
    onnx.save(model, tmp_path / "apart/m.onnx", save_as_external_data=True, size_threshold=200)
    assert_agrees(layerwalk.json("compare", "apart/m.onnx", "-b", EXACT, "--memory", "1K"), 1)


def compare_case(layerwalk, folder, status):
    inputs = [f"--input={path.stem[6:]}={path}" for path in folder.glob("input_*.npy")]
    return layerwalk.json(
        "compare", folder / "model.onnx", "-b", "openvino", *inputs, status=status
    )


@pytest.mark.parametrize(
    ("case", "side", "layer", "cause"),
    [
        ("int32_div", "b", "div_y", "integers_as_floats"),
        ("int64_neg", "b", "neg_y", "integers_in_32_bits"),
        ("reducemax_nan", "unknown", "reducemax_y", "unspecified_nan"),
    ],
)
def test_a_known_fault_is_found(layerwalk, shared, case, side, layer, cause):
    [culprit] = compare_case(layerwalk, shared / "cases" / case, 1)["culprits"]
    found = culprit["explanation"]["kind"] if culprit["cause"] == "values" else culprit["cause"]
    assert (culprit["side"], culprit["layers"], found) == (side, [layer], cause)


@pytest.mark.parametrize("case", ["qdq_add_one_step", "half_mul_then_widen"])
def test_rounding_is_shown_and_is_no_fault(layerwalk, shared, case):
    report = compare_case(layerwalk, shared / "cases" / case, 0)
    [output] = [item for item in report["comparisons"] if item["tensor"] == "y"]
    assert report["verdict"] == "agree" and output["error"]["relative_l2"] > 0


def test_the_plugin_does_not_floor_an_integer_division(layerwalk, tmp_path):
    model = Model()
    model.add("y", op.divide(*(model.given(np.array(row, np.int32)) for row in ([7, -7], [2, 2]))))
    path = model.save(tmp_path / "divide.xml")
    text = layerwalk("compare", path, "--inputs", "divide.npz", status=1).stdout
    assert "-3, and should be -4" in text and "as if operation were divide" in text


SHARED_SLICE = """
    <ir_version: 7, opset_import: ["": 13]>
    main (int8[1, 3, 1] x) => (int8[1, 3] last, int8[1, 3, 1] y)
    <int8[1, 3] first = {0, 0, 0}, int8[3] w = {3, -64, -7}, float s = {0.03125}, int8 z = {0}> {
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [2], scan_output_axes = [2],
            body = body (int8[1, 3] state, int8[1, 3] slice) => (int8[1, 3] new, int8[1, 3] out) {
                a = DequantizeLinear(slice, s, z)
                sum = Add(a, a)
                new = QuantizeLinear(sum, s, z)
                b = DequantizeLinear(w, s, z)
                product = Mul(b, a)
                out = QuantizeLinear(product, s, z)
            }> (first, x)
    }
"""


def test_a_quantised_product_in_a_scan_is_wrong(layerwalk, tmp_path):
    onnx.save(onnx.parser.parse_model(SHARED_SLICE), tmp_path / "scan.onnx")
    np.save(tmp_path / "x.npy", np.array([[[32], [16], [-32]]], np.int8))
    command = ["compare", "scan.onnx", "--input", "x=x.npy", "-b"]
    layerwalk(*command, "onnxruntime")
    text = layerwalk(*command, EXACT, status=1).stdout
    assert "at [0, 1, 0]: 2, and should be -32" in text and "takes the first element" in text


def test_a_sum_of_quantised_tensors_may_miss_zero_by_a_rounding(layerwalk, tmp_path):
    m = Model()

    def quantised(node, scale, zero):
        low, high = (op.constant(np.float32((code - zero) * scale)) for code in (-128, 127))
        return op.fake_quantize(node, low, high, low, high, 256)

    a, b = (
        quantised(m.given(m.normal(1, 8, 16, 16) / 200), *steps)
        for steps in [(0.00266192, 31), (0.00273111, -17)]
    )
    m.add("sum", op.add(a, b))
    path = m.save(tmp_path / "sum.xml")
    layerwalk("compare", path, "--inputs", path.with_suffix(".npz"), "-b", EXACT)


def write_detector(path):
    m = Model()
    x = m.input(1, 64)
    offsets = op.matmul(x, op.constant(m.normal(64, 400) / 8), False, False)
    scores = op.sigmoid(op.matmul(x, op.constant(m.normal(64, 200) / 8), False, False))
    boxes = {"width": [20.0], "height": [20.0], "offset": 0.5, "variance": [0.1]}
    priors = op.unsqueeze(
        make(1, "PriorBoxClustered", ints(10, 10), ints(99, 99), **boxes), ints(0)
    )
    options = {"keep_top_k": [50], "nms_threshold": 0.4, "normalized": True}
    m.add("y", make(8, "DetectionOutput", offsets, scores, priors, **options))
    return m.save(path)


def test_detections_may_change_places_but_not_move(layerwalk, tmp_path):
    path = write_detector(tmp_path / "ssd.xml")
    layerwalk("trace", path, "--inputs", "ssd.npz", "-o", "right.db")
    layerwalk("dump", "right.db", "-o", "right.npz")
    right = np.load(tmp_path / "right.npz")["y"]
    moved, fewer = right.copy(), right.copy()
    moved[..., 3:] += 0.05
    fewer[0, 0, 25, 0] = -1
    for name, status, y in (
        ("swapped", 0, right[:, :, ::-1]),
        ("moved", 1, moved),
        ("fewer", 1, fewer),
    ):
        np.savez(tmp_path / f"{name}.npz", y=y, **np.load(tmp_path / "ssd.npz"))
        layerwalk(
            "import", f"{name}.npz", "--model", path, "-o", f"{name}.db", "--precision", "fp16"
        )
        layerwalk("audit", f"{name}.db", status=status)


@pytest.mark.parametrize("name", ["mlperf-kws-hybrid", "yunet-120x160-int8", "dtln-1"])
def test_a_public_tflite_model_agrees(layerwalk, shared, name):
    compare_public(layerwalk, shared / f"models/tflite/{name}.tflite", "-b", EXACT)


@pytest.mark.parametrize("name", ["mlperf-kws-int8", "mlperf-resnet8-int8"])
def test_codes_may_be_computed_in_bf16_but_not_be_far_off(layerwalk, shared, tmp_path, name):
    model = shared / f"models/tflite/{name}.tflite"
    compare_public(layerwalk, model, "-b", "openvino:precision=bf16")
    layerwalk("trace", model, "-o", "right.db")
    layerwalk("dump", "right.db", "-o", "right.npz")
    arrays = dict(np.load(tmp_path / "right.npz"))
    [tensor] = layerwalk.json("show", model)["layers"][1]["outputs"]
    arrays[tensor].flat[arrays[tensor].argmin()] += 6
    np.savez(tmp_path / "device.npz", **arrays)
    layerwalk("import", "device.npz", "--model", model, "-o", "device.db", "--precision", "bf16")
    assert layerwalk.json("audit", "device.db", status=1)["culprits"][0]["tensors"] == [tensor]
