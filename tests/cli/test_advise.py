"""`advise`, followed with the real converters. ONNX Runtime or numpy measures what it promised."""

import ast
import logging

import graphs
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import node, value
from halves import error_in_float16
from onnx import numpy_helper
from onnxruntime import quantization

RANDOM = np.random.default_rng(0)


def normal(*shape, random=RANDOM):
    return random.normal(size=shape).astype(np.float32)


def save_samples(folder, shape, count=6, seed=1):
    random = np.random.default_rng(seed)
    samples = [{"x": normal(*shape, random=random)} for _ in range(count)]
    (folder / "samples").mkdir()
    for index, sample in enumerate(samples):
        np.savez(folder / "samples" / f"{index}.npz", **sample)
    return samples


def write_network(path, operator):
    """Five layers. One weight of the third is an outlier that meets only zeros, so the layer's own
    values look as usual, and one scale for all its weights spoils the others."""
    random = np.random.default_rng(2)
    tail = (3, 3) if operator == "Conv" else ()
    fields = {"pads": [1, 1, 1, 1]} if tail else {}
    weights = {
        f"w{i}": normal(32, 32, *tail, random=random) / (12 if tail else 4) for i in range(5)
    }
    if tail:
        weights["w1"][0], weights["w2"][1, 0] = 0, 4
    else:
        weights["w1"][:, 0], weights["w2"][0, 1] = 0, 12
    nodes, source = [], "x"
    for i in range(5):
        nodes.append(node(operator, f"{source} w{i}", f"sum{i}", name=f"layer{i}", **fields))
        source = f"t{i}" if i < 4 else "y"
        nodes.append(node("Relu", f"sum{i}", source, name=f"relu{i}"))
    shape = [1, 32, 6, 6] if tail else [16, 32]
    graphs.save(path, nodes, [value("x", shape)], [value("y", shape)], weights)
    return shape


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


def quantise(folder, form, samples, kept=()):
    """Unsigned weights give the same sums on every processor."""
    paths = folder / "float.onnx", folder / "int8.onnx"
    options = {"nodes_to_exclude": list(kept), "weight_type": quantization.QuantType.QUInt8}
    logging.disable(logging.WARNING)
    if form == "dynamic":
        quantization.quantize_dynamic(*paths, **options)
    else:
        options["quant_format"] = quantization.QuantFormat[form]
        options["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static(*paths, Reader(samples), **options)
    logging.disable(logging.NOTSET)
    return measure(folder, samples)


def measure(folder, samples, level="ORT_DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    sessions = [
        onnxruntime.InferenceSession(folder / f"{n}.onnx", options) for n in ("float", "int8")
    ]
    right, rounded = ([one.run(None, sample)[0] for sample in samples] for one in sessions)
    return np.linalg.norm(np.subtract(rounded, right)) / np.linalg.norm(right)


TWINS = ("advise", "float.onnx", "int8.onnx", "--inputs", "samples")


@pytest.fixture
def twins(tmp_path):
    samples = save_samples(tmp_path, write_network(tmp_path / "float.onnx", "Conv"))
    quantise(tmp_path, "QDQ", samples)
    return samples


@pytest.mark.parametrize("operator", ["Conv", "MatMul"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_the_quantiser_gives_what_was_promised(layerwalk, tmp_path, form, operator):
    samples = save_samples(tmp_path, write_network(tmp_path / "float.onnx", operator))
    before = quantise(tmp_path, form, samples)
    advice = layerwalk.json(*TWINS, "--keep", "1")
    assert advice["keep_float"] == ["layer2", "relu2"]
    first = advice["ranking"][0]
    assert (first["layer"], first["kept"]) == ("layer2", True)
    assert first["weights"] > 0.8 > 10 * first["activations"] > 0
    assert first["multiply_adds"] == pytest.approx(0.2)
    assert advice["error_before"] == pytest.approx(before, rel=0.05)
    after = quantise(tmp_path, form, samples, advice["keep_float"])
    assert advice["error_after"] == pytest.approx(after, rel=0.1)
    assert after < before / 2
    optimised = measure(tmp_path, samples, "ORT_ENABLE_BASIC")
    assert advice["requantised_error"] == pytest.approx(optimised, rel=0.1)
    is_taken_back = operator == "Conv" and form != "dynamic"
    assert ["WeightBiasQuantization" in note for note in advice["notes"]] == [True] * is_taken_back


def test_a_neighbour_is_kept_so_that_the_runtime_leaves_a_layer_in_float(
    layerwalk, tmp_path, twins
):
    before = measure(tmp_path, twins)
    advice = layerwalk.json(*TWINS, "--keep", "2")
    quantise(tmp_path, "QDQ", twins, advice["keep_float"])
    assert measure(tmp_path, twins, "ORT_ENABLE_BASIC") < before / 2
    assert advice["notes"] == []


def test_a_renamed_twin_gets_the_same_advice(layerwalk, tmp_path, twins):
    expected = layerwalk.json(*TWINS)
    model = onnx.compose.add_prefix(
        onnx.load(tmp_path / "int8.onnx"), "other/", rename_inputs=False, rename_outputs=False
    )
    onnx.save(model, tmp_path / "int8.onnx")
    assert layerwalk.json(*TWINS) == expected


def test_four_bit_weights_alone(layerwalk, tmp_path):
    samples = save_samples(tmp_path, write_network(tmp_path / "float.onnx", "MatMul"))
    model = onnx.load(tmp_path / "float.onnx")
    for weight, product in zip(model.graph.initializer[:], model.graph.node[::2], strict=True):
        rows = numpy_helper.to_array(weight).T
        scales = np.abs(rows).max(axis=1) / 7 + 1e-9
        codes = np.rint(rows / scales[:, None] + 8).astype(np.uint8)
        packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(32, 1, 16)
        weight.CopyFrom(numpy_helper.from_array(packed, weight.name))
        model.graph.initializer.append(numpy_helper.from_array(scales, f"{weight.name}_scales"))
        fields = {"K": 32, "N": 32, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
        inputs = [*product.input, f"{weight.name}_scales"]
        product.CopyFrom(node("MatMulNBits", inputs, list(product.output), **fields))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, tmp_path / "int8.onnx")
    advice = layerwalk.json(*TWINS)
    assert advice["error_before"] == pytest.approx(measure(tmp_path, samples), rel=1e-3)
    assert (len(advice["ranking"]), advice["error_after"]) == (5, 0)
    assert all(ranked["activations"] == 0 for ranked in advice["ranking"])


def test_a_target_takes_as_few_layers_as_it_needs(layerwalk, tmp_path):
    weights = {f"w{i}": np.linalg.qr(normal(32, 32))[0] for i in range(20)}
    names = ["x", *(f"t{i}" for i in range(19)), "y"]
    nodes = [node("MatMul", [names[i], f"w{i}"], [names[i + 1]], name=f"m{i}") for i in range(20)]
    graphs.save(tmp_path / "float.onnx", nodes, [value("x", [16, 32])], ["y"], weights)
    samples = save_samples(tmp_path, [16, 32])
    target = quantise(tmp_path, "dynamic", samples) / 2
    advice = layerwalk.json(*TWINS, "--target-error", str(target))
    *_, before_last, last = advice["steps"]
    assert before_last["error"] > target >= last["error"] == advice["error_after"]
    assert before_last["kept"] + 1 == last["kept"] == len(advice["keep_float"])
    assert quantise(tmp_path, "dynamic", samples, advice["keep_float"]) < 1.1 * target
    quantise(tmp_path, "dynamic", samples)
    report = layerwalk(*TWINS, "--target-error", str(target), "--keep", "2", status=1).stdout
    assert "is not met" in report


def test_the_list_is_ready_to_paste(layerwalk, tmp_path):
    shape = write_network(tmp_path / "float.onnx", "Conv")
    model = onnx.load(tmp_path / "float.onnx")
    model.graph.node[4].name = name = 'a "b" \\ </script> é'
    onnx.save(model, tmp_path / "float.onnx")
    quantise(tmp_path, "QDQ", save_samples(tmp_path, shape))
    report = layerwalk(*TWINS, "--keep", "1").stdout
    assert report.startswith("keep 1 layer in float, with 1 activation: the error falls from")
    assert ast.literal_eval(report.split("nodes_to_exclude=")[1].split("\n")[0]) == [name, "relu2"]


def test_a_twin_that_differs_by_more_than_rounding_is_doubted(layerwalk, tmp_path, twins):
    model = onnx.load(tmp_path / "float.onnx")
    model.graph.node[5].op_type = "Neg"
    (tmp_path / "float.onnx").rename(tmp_path / "right.onnx")
    onnx.save(model, tmp_path / "float.onnx")
    quantise(tmp_path, "dynamic", twins)
    (tmp_path / "right.onnx").replace(tmp_path / "float.onnx")
    (note,) = layerwalk.json(*TWINS)["notes"]
    assert note.startswith("Do not rely on this advice.")


def test_generated_inputs_are_said_to_be(layerwalk, twins):
    assert "say little about accuracy" in layerwalk("advise", "float.onnx", "int8.onnx").stdout


def write_overflowing(path):
    """A residual stream that outgrows float16, and a norm that makes it small again."""
    nodes = [
        node("MatMul", "x small", "start", name="embed"),
        node("MatMul", "start large", "update", name="grow"),
        node("Add", "start update", "stream", name="add"),
        node("Reshape", "stream rows", "flat", name="reshape"),
        node("Mul", "flat flat", "squares", name="square"),
        node("ReduceMean", "squares axes", "mean", name="mean"),
        node("Sqrt", "mean", "size", name="root"),
        node("Div", "flat size", "normal", name="divide"),
        node("Mul", "mask lowest", "masking", name="masking"),
        node("Add", "normal masking", "scores", name="mask"),
        node("Softmax", "scores", "y", name="softmax"),
    ]
    weights = {"small": normal(16, 16), "large": normal(16, 16) * 8000, "rows": np.array([-1, 16])}
    weights |= {"axes": np.array([1]), "mask": np.float32([0, 0, 0, 1] * 4)}
    weights["lowest"] = np.float32(-60000)
    graphs.save(path, nodes, [value("x", [2, 4, 16])], [value("y", [8, 16])], weights, opset=18)


def test_a_value_that_overflows_stays_in_float32_until_it_is_small(layerwalk, tmp_path):
    write_overflowing(tmp_path / "m.onnx")
    samples = save_samples(tmp_path, [2, 4, 16])
    advice = layerwalk.json("advise", "m.onnx", "--precision", "fp16", "--inputs", "samples")
    overflowing = {ranked["layer"] for ranked in advice["ranking"] if ranked["overflows"]}
    assert overflowing == {"grow", "add", "reshape", "square", "mean", "root", "divide"}
    assert advice["error_before"] == "inf"
    assert not error_in_float16(tmp_path / "m.onnx", [], samples) < 1
    assert error_in_float16(tmp_path / "m.onnx", advice["keep_float"], samples) < 2e-3
    assert advice["error_after"] < 2e-3


def test_bfloat16_has_the_range_and_lacks_the_digits(layerwalk, tmp_path):
    graphs.save(tmp_path / "m.onnx", [node("Neg", "x", "y")], [value("x", [4096])], ["y"])
    x = normal(4096) * 1e6
    np.save(tmp_path / "x.npy", x)
    advice = layerwalk.json("advise", "m.onnx", "--precision", "bf16", "--input", "x.npy")
    rounded = (x.view("u4") + 0x8000 & 0xFFFF0000).view("f4")
    expected = np.linalg.norm(rounded - x) / np.linalg.norm(x)
    assert advice["error_before"] == pytest.approx(expected, rel=1e-3)
    assert not advice["ranking"][0]["overflows"]
    assert "have no name" in advice["notes"][0]


def test_a_cache_does_not_count_unless_it_is_asked_for(layerwalk, tmp_path):
    nodes = [node("Concat", "past x", "present", axis=0), node("Tanh", "present", "y")]
    inputs = [value("past", [3, 8]), value("x", [1, 8])]
    graphs.save(tmp_path / "m.onnx", nodes, inputs, ["y", "present"])
    command = ("advise", "m.onnx", "--precision", "fp16")
    assert layerwalk.json(*command)["outputs"] == ["y"]
    assert layerwalk.json(*command, "--at", "pres*")["outputs"] == ["present"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("float.onnx", "either a quantised model or a precision"),
        ("float.onnx int8.onnx --precision fp16", "either a quantised model or a precision"),
        ("float.onnx --precision f64", "fp16 or bf16"),
        ("int8.onnx float.onnx", "give the float model first"),
        ("float.onnx float.onnx", "is quantised in the second"),
        ("float.onnx int8.onnx --keep 0", "--keep"),
        ("float.onnx int8.onnx --target-error 1%", "a number above 0"),
        ("float.onnx int8.onnx --at z", 'no output "z"'),
        ("float.onnx int8.onnx --html int8.onnx", "int8.onnx"),
    ],
)
def test_mistaken_arguments_are_refused(layerwalk, twins, arguments, message):
    assert message in layerwalk("advise", *arguments.split(), status=2).stderr


def test_the_simulation_of_a_tflite_twin_is_its_reference_run(layerwalk, shared):
    pair = [
        shared / "models" / "tflite" / f"mlperf-resnet8-{name}.tflite" for name in ("float", "int8")
    ]
    advice = layerwalk.json("advise", *pair, "--samples", "4")
    assert advice["simulated_error"] == pytest.approx(advice["twin_error"], rel=0.2)
    assert sum(ranked["weights"] > 0 for ranked in advice["ranking"]) == 10
    assert "denylisted_nodes=[" in layerwalk("advise", *pair).stdout


def test_a_twin_may_have_renamed_and_reordered_its_outputs(layerwalk, shared):
    pair = [
        shared / "models" / "tflite" / f"yunet-120x160-{name}.tflite" for name in ("float", "int8")
    ]
    advice = layerwalk.json("advise", *pair)
    assert advice["simulated_error"] == pytest.approx(advice["twin_error"], rel=0.3)


def test_an_nncf_twin_has_all_its_convolutions_ranked(layerwalk, shared):
    pair = [
        shared / "models" / "openvino" / f"face-retail-0004-{name}.xml" for name in ("fp16", "int8")
    ]
    count = pair[0].read_text().count('type="Convolution"')
    ranking = layerwalk.json("advise", *pair)["ranking"]
    assert sum(ranked["operator"] == "Convolution" for ranked in ranking) == count
    assert "ignored_scope=nncf.IgnoredScope(names=[" in layerwalk("advise", *pair).stdout


def test_the_costliest_of_very_many_roundings_is_found(layerwalk, tmp_path):
    """Negation is exact, and the inputs are whole. One gain is 0.3% off in bfloat16."""
    nodes = [node("Neg", f"t{i}", f"t{i + 1}", name=f"n{i}") for i in range(1500)]
    nodes[777] = node("Mul", "t777 gain", "t778", name="lossy")
    weights = {"gain": np.float32(1.003)}
    graphs.save(tmp_path / "m.onnx", nodes, [value("t0", [8])], ["t1500"], weights)
    advice = layerwalk.json("advise", "m.onnx", "--precision", "bf16", "--value", "t0=1")
    assert advice["ranking"][0]["layer"] == "lossy"
    assert advice["error_before"] == pytest.approx(0.003 / 1.003, rel=1e-3)
    assert advice["ranking"][0]["weights"] > 0 == advice["ranking"][1]["weights"]


def test_two_roundings_that_each_destroy_the_output_are_both_kept(layerwalk, tmp_path):
    """bfloat16 loses all of x in 4096 + x. Keeping one of the two sums alone gains nothing."""
    nodes = [node("Mul", "x gain", "t0", name="first")]
    for i in range(2):
        nodes += [
            node("Add", f"t{2 * i} large", f"t{2 * i + 1}", name=f"up{i}"),
            node("Sub", f"t{2 * i + 1} large", f"t{2 * i + 2}", name=f"down{i}"),
        ]
    nodes += [node("Add", f"t{i} small", f"t{i + 1}", name=f"more{i}") for i in range(4, 12)]
    weights = {"gain": np.float32(1.003), "large": np.float32(4096), "small": np.float32(0.0503)}
    graphs.save(tmp_path / "m.onnx", nodes, [value("x", [256])], ["t12"], weights)
    advice = layerwalk.json("advise", "m.onnx", "--precision", "bf16", "--keep", "4")
    assert sorted(advice["keep_float"]) == ["down0", "down1", "up0", "up1"]
    assert advice["error_after"] < 0.02 < 0.5 < advice["error_before"]
