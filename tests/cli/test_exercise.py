"""`layerwalk exercise`, on real runtimes and on scripted runners."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import exercise as benchmark
import numpy as np
import onnx
import pytest
from arithmetic import ROUNDINGS, symmetric_cells
from conftest import BUILD
from graphs import node, save, value
from scripted import install

# It stays for further models, and logs each. `act` may do otherwise than ONNX's own evaluator.
EVALUATING = f"""#!{sys.executable}
import json, os, shutil, signal, time
import numpy as np, onnx, onnx.reference
incoming, outgoing = open(3, "rb"), open(3, "wb", buffering=0, closefd=False)
def send(type, payload=b"", **fields):
    outgoing.write(json.dumps(dict(type=type, **fields)).encode() + b"\\n" + payload)
def receive():
    header = json.loads(incoming.readline())
    return np.frombuffer(incoming.read(header["bytes"]), header["dtype"]).reshape(header["shape"])
def act(model, operators, request):
    ACT
send("hello", protocol=1, stays=STAYS)
for line in incoming:
    request = json.loads(line)
    model = onnx.load(request["model"])
    with open("seen.txt", "a") as log:
        print(os.getpid(), model.SerializeToString().hex(), file=log)
    if act(model, [node.op_type for node in model.graph.node], request) == "refuse":
        send("error", message="not supported")
    else:
        send("prepared", version="1", options=dict(), method="evaluator")
        send("fetch", sample=0)
        inputs = dict((name, receive()) for name in request["inputs"])
        outputs = onnx.reference.ReferenceEvaluator(model).run(request["outputs"], inputs)
        send("begin_sample", sample=0)
        for name, array in zip(request["outputs"], map(np.asarray, outputs)):
            send("output", array.tobytes(), tensor=name, dtype=array.dtype.name,
                 shape=array.shape, bytes=array.nbytes)
        send("end_sample", fidelity="unknown")
        send("end")
    if not STAYS:
        break
"""
RULES = """<specification version="1">
  <only source-op="Relu|Transpose|Concat"><input index="0" dtype="float32"/></only>
  <some kind="softmax"/>
</specification>"""


@pytest.fixture
def scripted(layerwalk, tmp_path):
    """Exercises a runner that does `act` before each model."""

    def run(act, *arguments, status, stays=True, rules=RULES):
        install(tmp_path, EVALUATING.replace("ACT", act).replace("STAYS", str(stays)))
        if rules:
            (tmp_path / "rules.xml").write_text(rules)
        return layerwalk(
            *("exercise", "-b", "fake", "-o", "out", *arguments),
            *(["--spec", "rules.xml"] if rules else []),
            status=status,
            env={"LAYERWALK_RUNNER_PATH": str(tmp_path / "runners")},
        )

    return run


def take_log(folder):
    """The runner's processes, and the models that they were given."""
    lines = [line.split() for line in (folder / "seen.txt").read_text().splitlines()]
    (folder / "seen.txt").unlink()
    return {pid for pid, _ in lines}, [onnx.load_from_string(bytes.fromhex(m)) for _, m in lines]


def operators_of(models):
    return {each.op_type for model in models for each in model.graph.node}


def test_a_seeded_pass_finds_real_faults_and_nothing_else(layerwalk, tmp_path):
    arguments = ["-b", "onnxruntime", "--cases", 1500, "-o", tmp_path / "out", "--junit", "r.xml"]
    report = layerwalk.json("exercise", *arguments, status=1)
    wrong = [fault for fault in report["faults"] if fault["symptom"] == "wrong"]
    assert len(wrong) >= 5
    assert any(fault["culprit"]["passes"] and fault["culprit"]["cures"] for fault in wrong)
    for fault in report["faults"]:
        assert benchmark.confirm("onnxruntime", fault), fault
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        fault["name"] for fault in report["faults"]
    }
    total = report["total"]
    assert sum(fault["cases"] for fault in report["faults"]) == total["wrong"] + total["crashed"]
    assert sum(row["right"] for row in report["kinds"]) == total["right"] > 1200
    assert len(report["kinds"]) > 60
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert len(suite.findall("*/failure")) == int(suite.get("failures")) == len(report["faults"])
    assert len(suite) == int(suite.get("tests"))

    cured = next(fault for fault in wrong if fault["culprit"]["passes"])
    folder = Path(cured["folder"])
    again = layerwalk.json(
        "compare", folder / "model.onnx", "--inputs", folder / "test_data_set_0", status=1
    )
    assert again["culprits"][0]["passes"] == cured["culprit"]["passes"]


def test_openvino_is_exercised_too(layerwalk, tmp_path):
    save(tmp_path / "m.onnx", [node("Neg", "x", "y")], [value("x", [5], np.int64)], ["y"])
    arguments = ["-b", "openvino", "--like", "m.onnx", "--cases", 20, "-o", "out"]
    report = layerwalk.json("exercise", *arguments, status=1)
    assert report["total"]["right"] > 5
    assert [fault["operators"] for fault in report["faults"]] == [["Neg"]]


def test_the_reference_in_half_precision_raises_no_false_alarm(layerwalk):
    layerwalk("exercise", "-b", "reference:precision=fp16", "--cases", 1000, "-o", "out")


def test_every_case_is_valid_onnx_and_one_runner_takes_them_all(scripted, tmp_path):
    result = scripted("return 'refuse'", "--cases", 600, status=2, rules=None)
    assert "all 600 cases were refused" in result.stderr and "not supported" in result.stderr
    processes, models = take_log(tmp_path)
    assert len(processes) == 1 and len(models) == 600
    for model in models:
        onnx.checker.check_model(model, full_check=True)
    assert len(operators_of(models)) > 90


def test_rules_confine_the_cases_and_shards_share_them_out(scripted, tmp_path):
    result = scripted("pass", "--cases", 30, status=0)
    assert result.stdout.startswith("fake 1 shows no fault: it is right in 30 of 30 cases")
    assert result.stdout.splitlines()[-1].split() == ["all", "30", "0", "0", "0"]
    whole = take_log(tmp_path)[1]
    assert operators_of(whole) == {"Relu", "Transpose", "Concat"}
    scripted("pass", "--cases", 30, "--shard", "2/3", status=0)
    assert take_log(tmp_path)[1] == whole[1::3]
    scripted("pass", "--cases", 2, "--first", 7, status=0, stays=False)
    processes, models = take_log(tmp_path)
    assert len(processes) == 2 and models == whole[7:9]
    scripted("pass", "--cases", 5, "--seed", 1, status=0)
    assert take_log(tmp_path)[1] != whole[:5]


def test_cases_like_a_model_have_its_layers_and_fields(scripted, tmp_path):
    nodes = [
        node("Conv", "x w", "c", strides=[2, 1], pads=[1, 0, 1, 2], group=64),
        node("LeakyRelu", "c", "y", alpha=0.3),
    ]
    weights = {"w": np.ones((64, 1, 3, 2), np.float32)}
    save(tmp_path / "m.onnx", nodes, [value("x", ["n", 64, 224, 224])], ["y"], weights, opset=15)
    scripted("return 'refuse'", "--cases", 30, "--like", "m.onnx", status=2, rules=None)
    models = take_log(tmp_path)[1]
    assert {tuple(each.op_type for each in model.graph.node) for model in models} == {
        ("Conv",),
        ("LeakyRelu",),
        ("Conv", "LeakyRelu"),
    }
    assert {model.opset_import[0].version for model in models} == {15}
    for model in models:
        for each in model.graph.node:
            fields = {one.name: onnx.helper.get_attribute_value(one) for one in each.attribute}
            if each.op_type == "Conv":
                assert (
                    fields["group"] == model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
                )
                assert (fields["kernel_shape"], fields["strides"]) == ([3, 2], [2, 1])
            else:
                assert fields["alpha"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    "symptom, act, words",
    [
        ("crash", "os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
        ("hang", "time.sleep(600)", "sent nothing for 3 s"),
    ],
)
def test_a_crash_or_a_hang_is_one_finding_and_the_run_goes_on(
    scripted, tmp_path, symptom, act, words
):
    """Only the first model with a Concat fails, and all that is cut out of it."""
    scripted("pass", "--cases", 12, status=0)
    has_concat = ["Concat" in operators_of([model]) for model in take_log(tmp_path)[1]]
    first = next(i for i in range(11) if has_concat[i] and not has_concat[i + 1])
    arguments = ["--first", first, "--cases", 2, "--timeout", 3, "--json"]
    result = scripted(f"if 'Concat' in operators: {act}", *arguments, status=1)
    report = json.loads(result.stdout)
    (fault,) = report["faults"]
    assert (fault["symptom"], fault["operators"]) == (symptom, ["Concat"])
    assert words in fault["message"]
    assert (report["total"]["crashed"], report["total"]["right"]) == (1, 1)
    assert (tmp_path / fault["folder"] / "test_data_set_0" / "output_0.pb").exists()


def test_one_mistake_in_many_cases_is_one_finding(scripted, tmp_path):
    act = "for node in model.graph.node: node.op_type = node.op_type.replace('Relu', 'Identity')"
    report = json.loads(scripted(act, "--cases", 60, "--json", status=1).stdout)
    (fault,) = report["faults"]
    assert fault["operators"] == ["Relu"] and fault["cases"] == report["total"]["wrong"] > 3
    assert fault["culprit"]["explanation"] is not None
    assert "must be a new or an empty folder" in scripted("pass", status=2).stderr


def test_a_missing_output_is_not_agreement(scripted):
    act = "request['outputs'] = []"
    assert "3 cases could not be judged" in scripted(act, "--cases", 3, status=2).stderr
    result = scripted(act, "--cases", 3, "--allow-unjudged", status=0)
    assert "right in 0 of 3" in result.stdout and "unjudged" in result.stdout


@pytest.mark.parametrize(
    "rules, words",
    [
        ('<some kind="conv"/>', "no <every>, <none> or <only> rule"),
        ('<only source-op="Nothing"/>', "no case could be made"),
    ],
)
def test_rules_that_give_no_case_are_an_error(scripted, rules, words):
    rules = f'<specification version="1">{rules}</specification>'
    assert words in scripted("pass", status=2, rules=rules).stderr


def test_it_shows_progress_on_a_terminal(layerwalk):
    assert b"exercising [" in layerwalk.on_terminal(
        "exercise", "-b", "reference", "--cases", 5, "-o", "out"
    )


def test_a_fault_of_shape_before_a_broadcast_is_explained_in_time(tmp_path):
    """The optimiser transposes the product, and the run's tensors are larger than the model's."""
    nodes = [
        node("Gemm", "x w", "product"),
        node("Transpose", "product", "same", perm=[0, 1]),
        node("Min", "same b", "y"),
    ]
    inputs = [value("x", [1, 2]), value("w", [2, 4]), value("b", [4])]
    save(tmp_path / "m.onnx", nodes, inputs, ["y"])
    command = [BUILD / "cli" / "layerwalk", "compare", tmp_path / "m.onnx"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 1 and "GemmTransposeFusion" in result.stdout


def test_a_bias_may_be_rounded_by_a_scale_that_comes_at_run_time(layerwalk, tmp_path):
    nodes = [
        node("DequantizeLinear", "codes scale", "x"),
        node("DequantizeLinear", "kernel step", "w"),
        node("Conv", "x w bias", "y"),
        node("QuantizeLinear", "y scale", "q"),
    ]
    weights = {"kernel": np.uint8([[[3]]]), "step": np.float32(0.25), "bias": np.float32([1.01])}
    inputs = [value("codes", [1, 1, 4], np.uint8), value("scale", [])]
    save(tmp_path / "m.onnx", nodes, inputs, ["y", "q"], weights)
    np.savez(tmp_path / "in.npz", codes=np.uint8([[[0, 1, 5, 9]]]), scale=np.float32(0.125))
    report = layerwalk.json("compare", "m.onnx", "--inputs", "in.npz")
    errors = {pair["tensor"]: pair["error"]["max_error"] for pair in report["comparisons"]}
    assert errors["y"] == pytest.approx(0.01, rel=1e-3)


def test_the_reference_keeps_the_ties_of_a_symmetric_resize(layerwalk, tmp_path):
    ways = [(way, scale) for way in ROUNDINGS for scale in ("0.6", "0.75", "1.5", "2.5", "3.5")]
    grid = {"mode": "nearest", "coordinate_transformation_mode": "half_pixel_symmetric"}
    nodes = [
        node("Resize", ["x", "", f"s{i}"], f"y{i}", nearest_mode=way, **grid)
        for i, (way, _) in enumerate(ways)
    ]
    scales = {f"s{i}": np.float32([scale]) for i, (_, scale) in enumerate(ways)}
    outputs = [f"y{i}" for i in range(len(ways))]
    save(tmp_path / "m.onnx", nodes, [value("x", ["n"])], outputs, scales, opset=19)
    for size in (3, 7, 9, 11):
        np.save(tmp_path / "x.npy", np.arange(size, dtype="f4"))
        layerwalk("trace", "m.onnx", "--input", "x=x.npy", "-o", f"{size}.db")
        layerwalk("dump", f"{size}.db", "-o", "back.npz")
        with np.load(tmp_path / "back.npz") as stored:
            for name, (way, scale) in zip(outputs, ways, strict=True):
                assert stored[name].tolist() == symmetric_cells(size, Fraction(scale), way)


def test_rounding_of_known_algorithms_is_no_fault(layerwalk, tmp_path):
    """ONNX Runtime slides one sum along LRN's channels, and has float32 constants in its GELU."""
    x = np.float32([90.1, -70.3, 0.61, 0.73, 0.59, 0.67]).reshape(1, 6, 1, 1)
    lrn = node("LRN", "x", "y", size=1, alpha=0.5, beta=2.0)
    gelu = node("Gelu", "x", "y", approximate="tanh")
    for layer, given in ((lrn, x), (gelu, x.astype(np.float64)[:, 2:])):
        save(tmp_path / "m.onnx", [layer], [value("x", given.shape, given.dtype)], ["y"], opset=20)
        np.save(tmp_path / "x.npy", given)
        report = layerwalk.json("compare", "m.onnx", "--input", "x=x.npy")
        assert report["comparisons"][0]["outcome"] not in ("identical", "close")
