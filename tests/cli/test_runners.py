"""Finding runners and runtimes, and what happens when a runner misbehaves."""

import importlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import graphs
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import BUILD, ROOT
from scripted import PRELUDE, install
from traced import rows

LIBRARY = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so*"))


@pytest.fixture
def environment(tmp_path):
    for name in ("runners", "temporary"):
        (tmp_path / name).mkdir()
    yield {
        "LAYERWALK_RUNNER_PATH": str(tmp_path / "runners"),
        "TMPDIR": str(tmp_path / "temporary"),
    }
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.fixture
def model(tmp_path):
    nodes = [graphs.node("Neg", "x", "minus"), graphs.node("Relu", "minus", "y")]
    return graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", ["n"])], ["y"])


@pytest.fixture
def trace(layerwalk, model, environment):
    def run(backend, *arguments, status=0, **variables):
        command = ["trace", model, "-b", backend, "-o", "t.db", *arguments]
        return layerwalk(*command, status=status, env=environment | variables).stderr

    return run


FAULTS = {
    "pass": "stopped before it had finished",
    "send('hello', protocol=2)": "speaks version 2",
    "send('end')": 'not "hello"',
    "hello(); raise KeyError('broken')": "(?s)exited with status 1.*KeyError: 'broken'",
    "begin(); print('last words', flush=True); os.abort()": "(?s)signal 6.*last words",
    "hello(); send('error', message='no such device')": "fake: no such device",
    "hello(); outgoing.write(b'<html>\\n'); time.sleep(600)": "not a JSON object.*<html>",
    "hello()\nwhile True: outgoing.write(bytes(1 << 20))": "over 64 MiB",
    "hello(); send('dance')": '"dance": there is no such type',
    "hello(); value()": "out of order",
    "hello(); send('fetch', sample=1)": "there is no sample 1",
    "hello(); send('prepared', version=1)": '"version" must be text',
    "hello(); send('prepared', version='', options={}, method=''); send('end')": "0 of 1 samples",
    "begin(); value(); send('end_sample', fidelity='exact')": "stopped before it had finished",
    "begin(); value(payload=b'abc')": "stopped before it had finished",
    "begin(); value('z')": 'no tensor "z"',
    "begin(); value('x')": "not the result of a layer",
    "begin(); value('minus', 'output')": "not an output",
    "begin(); value(); value()": "came twice",
    "begin(); value(bytes=9)": '"bytes" is 9',
    "begin(); value(dtype='float')": '"dtype" must be',
    "begin(); value(shape=[-2])": '"shape" must be',
    "begin(); value(shape=[1] * 13)": "more than 12 dimensions",
    "begin(); value(shape=[1 << 40] * 2)": '"shape" must be',
    "begin(); value(shape=[1 << 48], bytes=1 << 50)": "memory that this process may use",
    "begin(); value(iteration=[0])": "each loop around",
    "begin(); value(quantisation=dict(scales=[1, 2, 3], zero_points=[0] * 3, axis=0))": '"axis"',
    "begin(); value(); send('end_sample', fidelity='good')": '"fidelity" must be',
    "begin(); value(); finish(); sys.exit(3)": "status 3 after it had finished",
    "hello(); open(request['scratch'] + '/left', 'w'); os.abort()": "signal 6",
    # Its child keeps the socket open until Layerwalk closes the other end.
    "hello()\nif os.fork() == 0: incoming.read()\nos._exit(4)": "exited with status 4",
    # Layerwalk is then writing a large input that nobody reads.
    "hello(); send('fetch', sample=0); send('error', message='gave up')": "gave up",
    "hello(); send('fetch', sample=0); outgoing.write(bytes(1 << 27))": "over 64 MiB",
}


@pytest.mark.parametrize("script", FAULTS)
def test_a_faulty_runner_gives_a_clear_error(trace, tmp_path, script):
    install(tmp_path, PRELUDE + script)
    size = 1000000 if "fetch" in script else 2
    assert re.search(FAULTS[script], trace("fake", "--shape", f"x={size}", status=2))
    assert not (tmp_path / "t.db").exists()


@pytest.mark.parametrize(
    ("cure", "passes", "advice"),
    [
        ("{'B', 'E'} <= off", ["E", "B"], 'disable=E+B; in your own code, set skip to "E B"'),
        ("off & {'C', 'D'}", ["C"], 'disable=C; in your own code, set skip to "C"'),
        ("False", [], "opt=none"),
    ],
)
def test_the_search_for_passes_fits_any_runner(
    layerwalk, model, environment, tmp_path, cure, passes, advice
):
    script = f"""
off = set(request["options"].get("disable", "").split("+"))
right = request["options"].get("opt") == "none" or {cure}
hello()
send("passes", names=list("ABCDEF"), setting="skip", separator=" ")
send("prepared", version="1", options=dict(), method="none")
send("begin_sample", sample=0)
for type in ("value", "output"):
    value(type=type, payload=bytes(8) if right else b"AAAAAAAA")
finish()
"""
    install(tmp_path, PRELUDE + script)
    arguments = ["-b", "fake", "--value", "x=1,2", "--shape", "x=2"]
    report = layerwalk.json("compare", model, *arguments, status=1, env=environment)
    (culprit,) = report["culprits"]
    assert (culprit["passes"], culprit["workaround"]) == (passes, f"-b fake:{advice}")


@pytest.mark.parametrize(
    ("wrong", "detail"),
    [
        ("run == 0", "does not always come back"),
        ("not plain or seen == 0", "comes and goes"),
        ("not plain and (not off or seen > 0)", "not with passes turned off by name"),
        ("True", "wrong with optimisation off too"),
    ],
)
def test_only_what_runs_show_repeatably_is_said(
    layerwalk, model, environment, tmp_path, wrong, detail
):
    """`run` counts all earlier runs, and `seen` those with the same options."""
    script = f"""
options = request["options"]
plain, off = options.get("opt") == "none", options.get("disable")
with open({str(tmp_path / "log")!r}, "a+") as log:
    log.seek(0)
    earlier = log.read().splitlines()
    print(options, file=log)
run, seen = len(earlier), earlier.count(str(options))
hello()
send("passes", names=list("ABCDEF"), setting="skip", separator=" ")
send("prepared", version="1", options=dict(), method="none")
send("begin_sample", sample=0)
for type in ("value", "output"):
    value(type=type, payload=b"AAAAAAAA" if {wrong} else bytes(8))
finish()
"""
    install(tmp_path, PRELUDE + script)
    report = layerwalk.json(
        "compare", model, "-b", "fake", "--value=x=1,2", status=1, env=environment
    )
    (culprit,) = report["culprits"]
    assert culprit["passes"] == []
    assert detail in culprit["detail"]


def test_a_failure_that_does_not_come_back_is_put_down_to_no_pass(
    layerwalk, model, environment, tmp_path
):
    script = f"""
hello()
send("passes", names=["A"], setting="skip", separator=" ")
if not os.path.exists({str(tmp_path / "failed")!r}):
    open({str(tmp_path / "failed")!r}, "w").close()
    sys.exit(1)
send("prepared", version="1", options=dict(), method="none")
send("begin_sample", sample=0)
value(type="output")
finish()
"""
    install(tmp_path, PRELUDE + script)
    result = layerwalk("compare", model, "-b", "fake", "--value=x=1,2", status=2, env=environment)
    assert "exited with status 1" in result.stderr
    assert "without" not in result.stderr


def test_what_a_runner_prints_does_no_harm(trace, tmp_path):
    noise = "print('{}' * 500000, flush=True); print('e' * 500000, file=sys.stderr)"
    install(tmp_path, f"{PRELUDE}begin(); {noise}; value(seconds=0.5); {noise}; finish()")
    assert "eee" not in trace("fake")
    assert rows(tmp_path / "t.db", "SELECT seconds FROM timings") == [{"seconds": 0.5}]


def test_the_manuals_example(layerwalk, trace, tmp_path, environment):
    manual = (ROOT / "docs" / "runner-protocol.md").read_text()
    install(tmp_path, manual.split("```python\n")[1].split("```")[0], "example")
    trace("example", "--samples", 2)
    layerwalk("dump", "t.db", "-o", "t.npz", "--sample", 1)
    arrays = np.load(tmp_path / "t.npz")
    np.testing.assert_array_equal(arrays["minus"], -arrays["x"])
    np.testing.assert_array_equal(arrays["y"], np.maximum(-arrays["x"], 0))
    found = {item["name"]: item for item in layerwalk.json("backends", env=environment)}
    assert found["example"]["available"]


def test_the_manuals_runner_on_another_machine(layerwalk, trace, tmp_path, environment, model):
    """A shell stands in for ssh. It logs what the far runner is told, which is no local path."""
    manual = (ROOT / "docs" / "runner-protocol.md").read_text()
    far = tmp_path / "far"
    far.mkdir()
    runner = install(
        far,
        f"#!/bin/sh\ntee -a {far}/told | {BUILD}/lib/layerwalk-runner-onnxruntime\n",
    )
    shell = ["env", "-C", "/", f"TMPDIR={far}", "sh", "-c"]
    script = manual.split("```python\n")[2].split("```")[0]
    script = re.sub("(?m)^SHELL = .*", f"SHELL = {shell!r}", script)
    script = re.sub("(?m)^RUNNER = .*", f"RUNNER = {str(runner)!r}", script)
    install(tmp_path, script, "board")
    environment["LAYERWALK_ONNXRUNTIME_LIB"] = str(LIBRARY)

    weights = np.arange(2048, dtype="f4")
    nodes = [graphs.node("Add", "x w", "sum"), graphs.node("Neg", "sum", "y")]
    graphs.save(model, nodes, [graphs.value("x", weights.shape)], ["y"], {"w": weights})
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="w.bin")
    trace("board", "--samples", 2)
    layerwalk("dump", "t.db", "-o", "t.npz", "--sample", 1)
    arrays = np.load(tmp_path / "t.npz")
    np.testing.assert_array_equal(arrays["sum"], arrays["x"] + weights)
    np.testing.assert_array_equal(arrays["y"], -arrays["sum"])

    words = ["exercise", "-b", "board", "--like", model, "--cases", 3, "-o", "faults"]
    layerwalk(*words, env=environment)
    told = (far / "told").read_bytes()
    paths = re.findall(rb'"(?:model|scratch)": "([^"]*)"', told)
    assert len(paths) >= 8 and all(path.startswith(bytes(far)) for path in paths)
    assert {path.name for path in far.iterdir()} == {"runners", "told"}


def test_each_sample_has_its_own_values_and_outputs(layerwalk, trace, tmp_path):
    trace("onnxruntime", "--samples", 3)
    inputs = set()
    for sample in range(3):
        layerwalk("dump", "t.db", "-o", "t.npz", "--sample", sample)
        with np.load(tmp_path / "t.npz") as arrays:
            np.testing.assert_array_equal(arrays["minus"], -arrays["x"])
            np.testing.assert_array_equal(arrays["y"], np.maximum(-arrays["x"], 0))
            inputs.add(arrays["x"].tobytes())
    assert len(inputs) == 3
    assert rows(tmp_path / "t.db", "SELECT fidelity FROM runs") == [{"fidelity": "exact"}]


def test_names_that_are_not_unicode_survive(trace, model, tmp_path):
    model.write_bytes(model.read_bytes().replace(b"minus", b'\xff"\n\xc3\xa9'))
    trace("onnxruntime")
    query = """SELECT hex(name) AS source, hex(executed_name) AS executed
               FROM tensor_values v JOIN tensors t ON t.id = tensor WHERE name != 'y'
               AND v.role = 'traced'"""
    assert rows(tmp_path / "t.db", query) == [{"source": "FF220AC3A9", "executed": "FF220AC3A9"}]


def test_an_unknown_backend_lists_those_there_are(trace, tmp_path):
    install(tmp_path, PRELUDE)
    assert re.search("the backends are: reference, fake, .*onnxruntime", trace("absent", status=2))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("speed=1", 'no option "speed"'),
        ("opt=most", 'opt is "most"'),
        ("threads=-1", 'threads is "-1"'),
        ("lib=", "lib is empty"),
        ("lib=/absent/libonnxruntime.so", "cannot load the library that the option lib names"),
        ("lib=libm.so.6", "is not ONNX Runtime"),
    ],
)
def test_bad_options(trace, option, message):
    assert message in trace(f"onnxruntime:{option}", status=2)


def test_the_order_in_which_the_library_is_found(trace, tmp_path):
    for name in ("option.so", "variable.so", "libonnxruntime.so.1"):
        (tmp_path / name).symlink_to(LIBRARY)
    system = {"LD_LIBRARY_PATH": str(tmp_path)}
    variable = {"LAYERWALK_ONNXRUNTIME_LIB": str(tmp_path / "variable.so")}
    trace(f"onnxruntime:lib={tmp_path}/option.so", **system, **variable)
    trace("onnxruntime", **system, **variable)
    trace("onnxruntime", **system)
    trace("onnxruntime")
    runs = rows(tmp_path / "t.db", "SELECT options FROM runs ORDER BY id")
    used = [Path(run["options"].split("lib=")[1]).name for run in runs]
    assert used == ["option.so", "variable.so", "libonnxruntime.so.1", LIBRARY.name]
    assert "/absent.so" in trace("onnxruntime", status=2, LAYERWALK_ONNXRUNTIME_LIB="/absent.so")


def test_no_code_runs_from_the_working_directory(trace, tmp_path):
    for name in ("glob", "sitecustomize", "onnxruntime"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    trace("onnxruntime", PYTHONPATH=":")
    assert not (tmp_path / "ran").exists()


def test_backends_says_what_is_here_and_how_to_get_the_rest(layerwalk, trace, tmp_path):
    reference, *others = layerwalk.json("backends")
    (runtime,) = (item for item in others if item["name"] == "onnxruntime")
    assert all(item["available"] and item["version"] for item in others)
    assert (reference["name"], reference["available"]) == ("reference", True)
    assert runtime == {
        "name": "onnxruntime",
        "available": True,
        "version": onnxruntime.__version__,
        "detail": str(LIBRARY),
    }
    without_python = {"PATH": str(tmp_path)}
    listing = layerwalk("backends", env=without_python).stdout
    assert re.search(r"(?s)onnxruntime +missing.*pip install onnxruntime", listing)
    assert "pip install onnxruntime" in trace("onnxruntime", status=2, **without_python)


def test_an_interrupted_run_leaves_no_files(tmp_path, environment):
    """The model loops for ever, so the runner is inside the runtime when the signal comes."""
    flags = [graphs.value(name, [], np.bool_) for name in ("go", "again")]
    body = graphs.graph(
        [graphs.node("Identity", "go", "again"), graphs.node("Neg", "before", "after")],
        [graphs.value("i", [], np.int64), flags[0], graphs.value("before", [2])],
        [flags[1], graphs.value("after", [2])],
    )
    nodes = [graphs.node("Loop", "- always x", "y", body=body)]
    graphs.save(tmp_path / "m.onnx", nodes, [graphs.value("x", [2])], ["y"], {"always": np.True_})
    command = [BUILD / "cli" / "layerwalk", "trace", "m.onnx", "-b", "onnxruntime", "-o", "t.db"]
    folder = tmp_path / "temporary"
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | environment, start_new_session=True
    ) as process:
        wait_until(lambda: any(folder.glob("*/outputs")))
        os.killpg(process.pid, signal.SIGINT)
    wait_until(lambda: not any(folder.iterdir()))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_runner_outlives_the_command(model, tmp_path, environment, send, number):
    """Its end of the pipe closes when it dies."""
    script = """
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
open(request["scratch"] + "/weights", "w").close()
alive = open("pipe", "w")
time.sleep(60)
alive.write("survived")
alive.close()"""
    install(tmp_path, PRELUDE + script)
    os.mkfifo(tmp_path / "pipe")
    command = [BUILD / "cli" / "layerwalk", "trace", model, "-b", "fake", "-o", "t.db"]
    with (
        subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | environment, start_new_session=True
        ) as process,
        open(tmp_path / "pipe") as pipe,
    ):
        send(process.pid, number)
        assert pipe.read() == ""
    wait_until(lambda: not any((tmp_path / "temporary").iterdir()))


def test_an_interrupted_reduction_leaves_no_folder(layerwalk, fixtures, tmp_path, environment):
    layerwalk("compare", fixtures / "padded-pool.onnx", "-o", "t.db", status=1)
    install(tmp_path, PRELUDE + "os.kill(os.getppid(), signal.SIGTERM)", "onnxruntime")
    before = set(tmp_path.iterdir())
    layerwalk("reduce", "t.db@1", "t.db@2", "-o", "out", status=-signal.SIGTERM, env=environment)
    assert set(tmp_path.iterdir()) == before
    message = layerwalk("reduce", "t.db@1", "t.db@2", "-o", ".", status=2, env=environment).stderr
    assert "must be a new or an empty folder" in message


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.mark.parametrize("script", ["hello()", "begin(); value(payload=b'half')"])
def test_a_silent_runner_is_stopped_with_what_it_printed(trace, tmp_path, script):
    install(
        tmp_path, f"{PRELUDE}{script}\nprint('waiting for the GPU', flush=True)\ntime.sleep(600)"
    )
    message = trace("fake", "--timeout", "3.5", status=2)
    assert "sent nothing for 3.5 s" in message and "waiting for the GPU" in message
    assert not (tmp_path / "t.db").exists()


NAIVE = """
import numpy, onnx, onnxruntime
def session(exposed):
    model = onnx.load(request["model"])
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in exposed)
    return onnxruntime.InferenceSession(model.SerializeToString())
def send_array(type, name, array):
    value(name, type, array.tobytes(), shape=array.shape, bytes=array.nbytes)
hello()
send("prepared", version="1", options=dict(), method="the source graph, exposed")
send("fetch", sample=0)
header = json.loads(incoming.readline())
x = numpy.frombuffer(incoming.read(header["bytes"]), "f4").reshape(header["shape"])
(untouched,) = session([]).run(None, {"x": x})
names = [name for name in request["tensors"] if name != "y"]
traced = session(names).run([*names, "y"], {"x": x})
send("begin_sample", sample=0)
for name, array in zip([*names, "y"], traced):
    send_array("value", name, array)
send_array("output", "y", untouched)
send("end_sample", fidelity="exact" if (untouched == traced[-1]).all() else "changed")
send("end")
"""


def test_a_fault_that_tracing_hides_is_bracketed(layerwalk, tmp_path, environment):
    """This runner exposes ONNX Runtime's tensors naively, which turns the faulty fusion off."""
    steps = ["Sin", "Exp", "Neg", "Pad", "MaxPool", "Tanh", "Exp"]
    names = ["x", *(f"t{index}" for index in range(1, len(steps))), "y"]
    extras = {"MaxPool": {"kernel_shape": [2, 2], "strides": [2, 2]}}
    nodes = [
        graphs.node(op, [source, "pads"] if op == "Pad" else source, result, **extras.get(op, {}))
        for op, source, result in zip(steps, names, names[1:], strict=False)
    ]
    ports = [graphs.value("x", [1, 1, 4, 4])]
    graphs.save(tmp_path / "m.onnx", nodes, ports, ["y"], {"pads": [0, 0, 1, 1, 0, 0, 1, 1]})
    install(tmp_path, PRELUDE + NAIVE)
    arguments = ["-b", "fake", "--samples", 1]
    # This overwrites freed memory, such as that of the trial which found the layers.
    environment = {**environment, "MALLOC_PERTURB_": "170"}
    report = layerwalk.json("compare", "m.onnx", *arguments, status=1, env=environment)
    (culprit,) = report["culprits"]
    assert (culprit["side"], culprit["layers"], culprit["tensors"]) == ("b", ["t4", "t5"], ["t5"])
    assert culprit["detail"].endswith("--only 't3' --only 't5'")
    details = [(layer["label"], layer["module"]) for layer in culprit["layer_details"]]
    assert details == [("t4", None), ("t5", None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("seed", 'backend option "seed" is not NAME=VALUE'),
        ("seed=1,seed=2", 'backend option "seed" is given twice'),
        ("sede=1", 'there are precision, threads and seed; did you mean "seed"?'),
        ("seed=-1", 'seed is "-1"; it must be a whole number from 0'),
        ("threads=many", 'threads is "many"; it must be a whole number from 0 to 1024'),
    ],
)
def test_a_bad_option_of_the_reference_is_named(layerwalk, fixtures, options, message):
    arguments = ["-b", f"reference:{options}", "-o", "t.db"]
    assert message in layerwalk("trace", fixtures / "tiny-cnn.onnx", *arguments, status=2).stderr


@pytest.mark.parametrize("kind", ["tflite", "mnn", "paddle", "pytorch"])
def test_a_python_runner_takes_any_path_and_leaves_no_bytecode(layerwalk, tmp_path, kind):
    plain, odd = tmp_path / "plain", tmp_path / os.fsdecode(b"caf\xe9")
    plain.mkdir()
    model = importlib.import_module(f"{kind}_models").write_common(plain)
    odd.mkdir()
    for file in plain.iterdir():
        file.rename(odd / (odd.name + file.name))
    runners = tmp_path / "runners"
    runners.mkdir()
    for file in [*(BUILD / "lib").glob("*.py"), *(BUILD / "lib").glob("layerwalk-runner-*")]:
        if file.is_file():
            shutil.copy(file, runners)
    settings = {"LAYERWALK_RUNNER_PATH": str(runners), "PYTHONDONTWRITEBYTECODE": ""}
    assert layerwalk.json("compare", odd / (odd.name + model.name), env=settings)["compared"] > 0
    assert not (runners / "__pycache__").exists()


def test_an_interpreter_may_be_named_by_a_relative_path(layerwalk, tmp_path, monkeypatch):
    (tmp_path / "env").symlink_to(sys.prefix)
    monkeypatch.setenv("LAYERWALK_PYTHON", "env/bin/python3")
    monkeypatch.setenv("PATH", "/nowhere")
    found = {row["name"] for row in layerwalk.json("backends") if row["available"]}
    assert {"onnxruntime", "litert"} <= found
