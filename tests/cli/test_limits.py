"""What is past a limit is refused by name, and what is merely large works."""

import os
import resource
import subprocess

import numpy as np
import onnx
import pytest
from conftest import BUILD
from graphs import graph, node, save, value


def capped(folder, *words, status=0):
    """Under caps of 2 GiB and 60 seconds of processor time. ASan needs the address space."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if "sanitised" not in BUILD.name:
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    command = [BUILD / "cli" / "layerwalk", *words]
    result = subprocess.run(
        command, cwd=folder, preexec_fn=cap, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def refusal(folder, *words):
    result = capped(folder, *words, status=2)
    assert not (folder / "t.db").exists()
    return result.stderr


def test_files_that_are_larger_than_the_address_space(tmp_path):
    """Holes make them so: neither SQLite nor a zip reader looks there."""
    save(tmp_path / "m.onnx", [node("Neg", "x", "y")], [value("x", [3])], ["y"])
    with open(tmp_path / "device.npz", "wb") as file:
        file.write(b"PK")
        file.seek(3 << 30)
        np.savez(file, x=np.ones(3, "f"), y=-np.ones(3, "f"))
    capped(tmp_path, "import", "device.npz", "--model", "m.onnx", "-o", "big.db")
    os.truncate(tmp_path / "big.db", 3 << 30)
    assert capped(tmp_path, "diff", "big.db", "big.db").stdout.startswith("agree")
    assert "is a database" in refusal(tmp_path, "snapshot", "m.onnx", "-o", "big.db")


def filled(name, count):
    return node("ConstantOfShape", "size", name), {"size": np.array([count])}


def test_a_small_model_that_asks_for_a_terabyte(layerwalk, tmp_path):
    fill, weights = filled("y", 1 << 38)
    path = save(tmp_path / "m.onnx", [fill], [], ["y"], weights)
    assert path.stat().st_size < 200
    layerwalk("draw", path, "-o", "m.svg")
    assert "a tensor would take 1048576 MiB; the limit is" in refusal(
        tmp_path, "trace", path, "-o", "t.db"
    )
    save(path, [node("Relu", "x", "y")], [value("x", [1 << 38])], ["y"])
    assert "1048576 MiB; the limit is" in refusal(tmp_path, "trace", path, "-o", "t.db")


@pytest.mark.large
def test_tensors_that_fit_one_at_a_time(tmp_path):
    fill, weights = filled("a", 300 << 20)
    save(tmp_path / "m.onnx", [fill, node("Relu", "a", "y")], [], ["y"], weights)
    message = refusal(tmp_path, "trace", "m.onnx", "-o", "t.db", "--only", "y")
    assert "the values that are alive would take 2400 MiB; the limit is the 2048 MiB" in message


@pytest.mark.large
@pytest.mark.parametrize("bounds", ["many -", "- going", "some -"])
def test_a_loop_without_end(tmp_path, bounds):
    def loop(bounds, name, nodes):
        given = [
            value(f"{name}.i", [], np.int64),
            value(f"{name}.c", [], bool),
            value(f"{name}.x", [1]),
        ]
        made = nodes[-1].output[0] if nodes else f"{name}.x"
        body = graph(nodes, given, [f"{name}.c", made])
        return node("Loop", f"{bounds} x", name, body=body)

    inner = [loop(bounds, "inner", [])] if bounds == "some -" else []
    weights = {"many": np.int64(1 << 60), "some": np.int64(2000), "going": np.array(True)}
    save(tmp_path / "m.onnx", [loop(bounds, "y", inner)], [value("x", [1])], ["y"], weights)
    message = refusal(tmp_path, "trace", "m.onnx", "-o", "t.db", "--only", "y")
    assert "the limit of 1000000 iterations" in message


def test_too_many_axes_and_too_deep(tmp_path):
    save(tmp_path / "m.onnx", [node("Relu", "x", "y")], [value("x", [1] * 13)], ["y"])
    assert "rank 13; the limit is 12" in refusal(tmp_path, "show", "m.onnx")

    def field(number, data):
        size = bytes([len(data) & 127 | 128, len(data) >> 7 & 127 | 128, len(data) >> 14])
        return bytes([number << 3 | 2]) + size + data

    nested = b""
    for _ in range(5000):
        attribute = field(1, b"body") + b"\xa0\x01\x05" + field(6, nested)
        nested = field(1, field(4, b"Loop") + field(5, attribute))
    (tmp_path / "m.onnx").write_bytes(b"\x08\x09" + field(7, nested) + field(8, b"\x10\x11"))
    assert "nested more than 64 deep" in refusal(tmp_path, "show", "m.onnx")


@pytest.mark.large
def test_a_weight_and_a_result_of_over_2_gb(layerwalk, tmp_path):
    """The two models differ in one element past 2 GiB. Their files are sparse."""
    count = (1 << 29) + 1024
    for name, last in (("a", 1), ("b", 2)):
        with open(tmp_path / f"{name}.bin", "wb") as file:
            file.seek(4 * (count - 1))
            file.write(np.float32(last).tobytes())
        nodes = [node("Add", "w x", "sum"), node("Gather", "sum last", "y")]
        model = onnx.load(save(tmp_path / "m.onnx", nodes, [value("x", [1])], ["y"], {"last": -1}))
        weight = model.graph.initializer.add(name="w", data_type=1, dims=[count], data_location=1)
        weight.external_data.add(key="location", value=f"{name}.bin")
        (tmp_path / f"{name}.onnx").write_bytes(model.SerializeToString())
        layerwalk("trace", f"{name}.onnx", "--value", "x=0", "-o", f"{name}.db")
    (culprit,) = layerwalk.json("diff", "a.db", "b.db", "--atol", 0, status=1)["culprits"]
    assert (culprit["tensors"], culprit["error"]["index"]) == (["sum"], [count - 1])


@pytest.mark.large
def test_too_many_layers(tmp_path):
    """Protobuf joins a repeated message, so this is one graph."""
    one = onnx.ModelProto(graph=onnx.GraphProto(node=[node("X", "", "")])).SerializeToString()
    path = save(tmp_path / "m.onnx", [], [value("x", [1])], ["x"])
    model = onnx.load_from_string(path.read_bytes() + one * 2_000_001)
    path.write_bytes(model.SerializeToString())
    assert "the limit of 2000000 layers" in refusal(tmp_path, "show", "m.onnx")


@pytest.mark.large
def test_matrix_products_in_little_address_space(fixtures):
    """They run or are refused, and never wait for space."""

    def attempt(mebibytes):
        script = f'ulimit -t 60 -v {mebibytes << 10}; exec "$@"'
        words = [BUILD / "cli" / "layerwalk", "compare", fixtures / "tiny-cnn.onnx"]
        command = ["bash", "-c", script, "bash", *words, "-b", "reference"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.returncode, "`ulimit -v`" in result.stderr

    assert {attempt(size) for size in range(160, 400, 20)} == {(2, True), (0, False)}
