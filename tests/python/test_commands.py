"""Each command as a function. The program, which the package carries, gives the expected result."""

import json
import logging
import os
import pickle
import re
import subprocess
import sys
import textwrap
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import layerwalk
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT
from layerwalk import _options
from onnx import helper, numpy_helper

TINY = ROOT / "fixtures" / "tiny-cnn.onnx"
IMAGE = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")


def program(*words):
    command = [sys.executable, "-m", "layerwalk", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize(
    "command, keywords, positional",
    [
        ("show", "ModelOptions", ""),
        ("draw", "DrawOptions", "output"),
        ("snapshot", "SnapshotOptions", "output"),
        ("check", "CheckOptions", ""),
        ("export", "ExportOptions", "output"),
        ("trace", "TraceOptions", "output inputs"),
        ("import", "RecordOptions", "output model"),
        ("compare", "CompareOptions", ""),
        ("diff", "DiffOptions", ""),
        ("audit", "AuditOptions", ""),
        ("reduce", "ReduceOptions", ""),
        ("advise", "AdviseOptions", ""),
        ("exercise", "ExerciseOptions", "backend like"),
    ],
)
def test_every_option_is_a_typed_keyword(command, keywords, positional):
    options = set(re.findall(r"^  (?:-\w,|   ) --([\w-]+)", program(command, "--help"), re.M))
    typed = typing.get_type_hints(getattr(_options, keywords)).keys() - {"prompt", "tokenizer"}
    spelt = {name.replace("models", "model").rstrip("_").replace("_", "-") for name in typed}
    assert spelt | set(positional.split()) == options - {"json"}


def test_compare_gives_what_the_program_prints(model):
    np.savez("cat.npz", image=IMAGE)
    expected = program("compare", model, "--inputs", "cat.npz")
    assert "Pad_Fusion" in expected
    for inputs in ("cat.npz", {"image": IMAGE}, [{"image": IMAGE}], IMAGE):
        result = layerwalk.compare(model, inputs=inputs)
        assert (str(result), result.agree) == (expected, False)
    assert result.culprits[0].cures[0]["setting"] == "onnxruntime:disable=Pad_Fusion"
    assert pickle.loads(pickle.dumps(result)).culprits == result.culprits
    assert layerwalk.show(model) == program("show", model)
    assert layerwalk.compare(model, backend="onnxruntime:disable=Pad_Fusion").agree


def test_keywords_of_each_form(model):
    result = layerwalk.compare(
        model,
        backend=["reference", "reference:precision=fp16"],
        shape={"image": (3, 3, 32, 32)},
        tolerance={"*": (1, 0.5)},
        min_sqnr={"scores": 200},
        samples=4,
        shard=(2, 2),
        html=Path("report.html"),
        junit=None,
        all=False,
    )
    assert [culprit.cause for culprit in result.culprits] == ["missed_mark"]
    assert result.report["samples"] == 2 and Path("report.html").exists()
    with pytest.raises(layerwalk.Error, match='no option "sed".*seed'):
        layerwalk.compare(model, sed=1)


def test_a_model_in_memory_outlives_the_call_that_traced_it(model):
    proto = onnx.load(model)
    assert [item.layers for item in layerwalk.compare(proto).culprits] == [["pad", "pool"]]
    good = layerwalk.trace(proto, "t.db")
    bad = layerwalk.trace(layerwalk.load(proto), "t.db", backend="onnxruntime")
    assert len(list(Path().glob("t.*.onnx"))) == 1
    assert layerwalk.diff(good, bad).culprits[0].side == "b"
    assert layerwalk.reduce(good, bad, output="small") == layerwalk.Reduction(2, True)
    assert [node.op_type for node in onnx.load("small/model.onnx").graph.node] == ["Pad", "MaxPool"]
    with pytest.raises(TypeError, match="not int"):
        layerwalk.compare(3)


def test_two_models_are_diffed(model):
    assert layerwalk.diff(model, onnx.load(model)).agree
    result = layerwalk.diff(TINY, model)
    assert result.report == json.loads(program("diff", TINY, model, "--json"))
    assert "pad" in result.culprits[0].layers


def test_files_are_those_that_the_program_writes(model):
    network = layerwalk.load(model, shapes={"image": (2, 3, 32, 32)})
    layerwalk.draw(network, "a.svg", from_="pad", direction="right", names=True)
    layerwalk.snapshot(network, "a.xml", graph_only=True)
    layerwalk.export(network, "a.onnx", opset=18)
    sized = (model, "--shape", "image=2x3x32x32", "-o")
    program("draw", *sized, "b.svg", "--from", "pad", "--direction", "right", "--names")
    program("snapshot", *sized, "b.xml", "--graph-only")
    program("export", *sized, "b.onnx", "--opset", 18)
    for suffix in ("svg", "xml", "onnx"):
        assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    with pytest.raises(layerwalk.Error, match="part of the model"):
        layerwalk.snapshot("a.onnx", "a.onnx")


def test_a_failed_assertion_is_reported_at_the_callers_line(model):
    layerwalk.snapshot(TINY, "tiny.xml")
    layerwalk.check(TINY, "tiny.xml")
    Path("test_mine.py").write_text(
        "import layerwalk\n"
        f"def test_check(): layerwalk.check({str(model)!r}, 'tiny.xml')\n"
        f"def test_compare(): layerwalk.compare({str(model)!r}).assert_agree()\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_mine.py"]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"^(\S+\.py:\d+)", printed, re.M) == ["test_mine.py:2", "test_mine.py:3"]
    assert re.search(r"E +AssertionError: tiny.xml:\d+: ", printed)
    assert re.search(r'E +Wrong values in b \(onnxruntime\) at "pool"', printed)


def test_advice():
    advice = layerwalk.advise(TINY, precision="bf16", inputs={"image": IMAGE}, keep=2)
    np.savez("cat.npz", image=IMAGE)
    words = ("--precision", "bf16", "--inputs", "cat.npz", "--keep", 2, "--json")
    assert advice.report == json.loads(program("advise", TINY, *words))
    assert advice.keep_float and advice.error_after < advice.error_before


def test_exercise(model):
    result = layerwalk.exercise("reference", like=onnx.load(model), cases=20, output="faults")
    assert result.agree and result.faults == []
    assert not layerwalk.exercise("onnxruntime", like=model, cases=60, output="found").agree


def test_jupyter_shows_names_as_text(model):
    proto = onnx.load(model)
    next(node for node in proto.graph.node if node.name == "pool").name = "<script>"
    picture = ElementTree.fromstring(layerwalk.load(proto)._repr_svg_())
    assert "max pool" in "".join(picture.itertext())
    page = ElementTree.fromstring(layerwalk.compare(proto)._repr_html_())
    assert '"<script>"' in "".join(page.itertext())


def test_remarks_are_logged(model, caplog):
    with caplog.at_level(logging.INFO, "layerwalk"):
        address = layerwalk.trace(model, "t.db@mine", seed=7)
    assert "generated with seed 7" in caplog.text
    assert [row["name"] for row in layerwalk.runs("t.db")] == ["mine"]
    layerwalk.dump(address, "t.npz")
    np.testing.assert_array_equal(np.load("t.npz")["scores"], layerwalk.read(address)["scores"])


def test_the_runtimes_are_this_interpreters(model, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    versions = {row["name"]: row["version"] for row in layerwalk.backends()}
    assert versions["onnxruntime"] == onnxruntime.__version__
    assert versions["litert"] is not None
    assert layerwalk.trace(model, "t.db", backend="onnxruntime") == "t.db@onnxruntime"


def test_a_prompt_is_tokenised_by_the_file_beside_the_model():
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({"?": 0, "walk": 1, "the": 2, "layers": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    Path("decoder").mkdir()
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["logits"])],
        "decoder",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, [1, "tokens"])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, "tokens", 4])],
        [numpy_helper.from_array(np.eye(4, dtype="f4"), "table")],
    )
    onnx.save(helper.make_model(graph), "decoder/model.onnx")
    with pytest.raises(layerwalk.Error, match="no decoder/tokenizer.json"):
        layerwalk.trace("decoder/model.onnx", "t.db", prompt="walk the layers")
    tokenizer.save("decoder/tokenizer.json")
    address = layerwalk.trace("decoder/model.onnx", "t.db", prompt="walk the layers")
    assert layerwalk.read(address)["input_ids"].tolist() == [[1, 2, 3]]


def test_threads_draw_at_once(model):
    network = pickle.loads(pickle.dumps(layerwalk.load(model)))
    paths = [Path(f"{number}.svg") for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: layerwalk.draw(network, path), paths))
    assert len({path.read_bytes() for path in paths}) == 1


@pytest.mark.parametrize(
    "call",
    [
        "trace(MODEL, 't.db', samples=10**8, stats_only=True)",
        "compare(MODEL, backend=['onnxruntime', 'reference'], samples=10**8)",
        "trace(MODEL, 't.db', backend='silent')",
        "advise(MODEL, precision='fp16', samples=10**6)",
        "exercise('reference', cases=10**8, output='faults')",
    ],
)
def test_a_long_call_lets_python_run_and_stops_on_ctrl_c(model, monkeypatch, call):
    Path("layerwalk-runner-silent").write_text("#!/bin/sh\nexec sleep 1000\n")
    Path("layerwalk-runner-silent").chmod(0o755)
    monkeypatch.setenv("LAYERWALK_RUNNER_PATH", os.getcwd())
    # The timer fires only if the call has released the GIL, and the call's thread must then end.
    script = f"""
        import os, signal, threading, layerwalk
        MODEL = {str(model)!r}
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            layerwalk.{call}
        except KeyboardInterrupt:
            for thread in set(threading.enumerate()) - {{threading.current_thread()}}:
                thread.join()
            print("stopped")
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.check_output(command, text=True, timeout=120) == "stopped\n"
    if Path("t.db").exists():
        assert program("runs", "t.db", "--json").strip() in ("", "[]")
