"""Dumps as devices' tools write them. numpy computes the device's values, and arranges them."""

import json

import ml_dtypes
import numpy as np
import pytest
from graphs import node, save, value

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1, 6, 6, 6)).astype("f4")
NAMES = ["/net/a.0/Conv:0", "/net/b/Conv:0", "/net/c/Conv:0", "y"]
WEIGHTS = {f"w{i}": RNG.normal(0, 0.4, (6, 6, 1, 1)).astype("f4") for i in range(4)}
LAYOUTS = {
    "nchw": lambda a: a,
    "nhwc": lambda a: np.moveaxis(a, 1, -1),
    "nchw4": lambda a: np.pad(a, [(0, 0), (0, 2), (0, 0), (0, 0)]),
    "nhwc16": lambda a: np.pad(np.moveaxis(a, 1, -1), [(0, 0)] * 3 + [(0, 10)]),
    "nchw4c": lambda a: np.moveaxis(LAYOUTS["nchw4"](a).reshape(1, 2, 4, 6, 6), 2, -1),
}


def file_name(name):
    return "".join(character if character.isalnum() else "_" for character in name)


def on_grid(array):
    scale = np.abs(array).max() / 127
    return np.round(array / scale) * scale


def device(rounding=lambda a: a, fault=lambda a: a, x=X):
    """Any fault is in the second layer."""
    values, last = {}, rounding(x)
    for name, weight in zip(NAMES, WEIGHTS.values(), strict=True):
        last = np.einsum("oc,nchw->nohw", rounding(weight)[..., 0, 0], last)
        last = values[name] = rounding(fault(last) if name == NAMES[1] else last).astype("f4")
    return values


class Dump:
    def __init__(self, layerwalk, shape=X.shape):
        self.layerwalk = layerwalk
        self.folder = layerwalk.folder / "dump"
        self.folder.mkdir()
        np.save(self.folder / "x.npy", X)
        sources = ["x", *NAMES]
        nodes = [node("Conv", [sources[i], f"w{i}"], [NAMES[i]], name=f"conv{i}") for i in range(4)]
        save(layerwalk.folder / "m.onnx", nodes, [value("x", shape)], ["y"], WEIGHTS)

    def write(self, values, pattern="{name}.raw", arrange=lambda a: a):
        for number, (name, array) in enumerate(values.items()):
            path = pattern.format(name=file_name(name), path=name.strip("/"), number=number)
            path = self.folder / path
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".npy":
                np.save(path, arrange(array))
            elif path.suffix == ".txt":
                np.savetxt(path, arrange(array).ravel())
            else:
                path.write_bytes(arrange(array).tobytes())

    def take(self, *options, status=0, source="dump"):
        words = ["import", source, "--model", "m.onnx", "-o", "t.db", *options]
        return self.layerwalk(*words, status=status).stderr

    def holds(self, values):
        self.layerwalk("dump", "t.db", "-o", "back.npz")
        stored = np.load(self.layerwalk.folder / "back.npz")
        assert list(stored) == ["x", *values]
        for name, array in values.items():
            np.testing.assert_allclose(stored[name], array, rtol=1e-6)

    def culprits(self):
        report = self.layerwalk.json("audit", "t.db", status=None)
        return [culprit["layers"] for culprit in report["culprits"]]


@pytest.fixture
def dump(layerwalk):
    return Dump(layerwalk)


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}.raw",
        "{path}.bin",
        "{number:03}-{name}.txt",
        "{name}_native.raw",
        "inner/{number}_{name}_out0_1_6.npy",
        "dump{number}.raw",
    ],
)
def test_files_find_their_tensors(dump, pattern):
    dump.write(device(), pattern)
    (dump.folder / "log.txt").write_text("finished in 3 ms")
    said = dump.take()
    assert "arrays placed from dump" in said and "text that is not numbers" in said
    dump.holds(device())
    assert dump.culprits() == []


def test_each_result_folder_is_a_sample(dump, layerwalk):
    (dump.folder / "x.npy").unlink()
    for sample in (0, 1):
        dump.write({"x": X, **device()}, f"Result_{sample}/{{name}}.raw", LAYOUTS["nhwc"])
    assert "the layout is nhwc\n" in dump.take()
    assert layerwalk.json("audit", "t.db")["samples"] == 2


def test_a_file_with_an_odd_suffix_is_not_the_tensor(dump):
    values = device()
    dump.write({f"{NAMES[0]}_gradient": -values.pop(NAMES[0]), **values})
    assert "named after no tensor" in dump.take()
    dump.holds(values)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("ending", ["raw", "npy"])
def test_the_layout_is_found_despite_a_fault(dump, layout, ending):
    values = device(fault=lambda a: a[:, ::-1])
    dump.write(values, "{name}." + ending, LAYOUTS[layout])
    said = dump.take()
    assert f"the layout is {layout}" in said or (layout, ending) == ("nchw", "npy")
    dump.holds(values)
    assert dump.culprits() == [["conv1"]]


def test_one_transposed_tensor_is_a_fault(dump):
    dump.write(device(fault=LAYOUTS["nhwc"]))
    assert "the layout is nchw\n" in dump.take()
    assert dump.culprits() == [["conv1"]]


def test_one_tensor_does_not_decide_the_layout(dump, tmp_path):
    dump.write({"y": device()["y"]}, arrange=LAYOUTS["nhwc"])
    assert "give --layout nhwc" in dump.take()
    assert len(dump.culprits()) == 1
    (tmp_path / "t.db").unlink()
    dump.take("--layout", "nhwc")
    assert dump.culprits() == []


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("ending", ["raw", "npy"])
def test_floats_of_two_bytes_and_open_sizes(layerwalk, dtype, ending):
    dump = Dump(layerwalk, ["n", 6, "h", "w"])
    values = device(lambda a: a.astype(dtype).astype("f4"))
    dump.write(values, "{name}." + ending, lambda a: LAYOUTS["nhwc"](a).astype(dtype, order="C"))
    dump.take()
    dump.holds(values)
    assert dump.culprits() == []


def test_safetensors(dump, tmp_path):
    header, elements = {"__metadata__": {"by": "test"}}, b""
    for name, array in {"x": X, **device()}.items():
        offsets = [len(elements), len(elements) + array.nbytes]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
        elements += array.tobytes()
    text = json.dumps(header).encode()
    whole = len(text).to_bytes(8, "little") + text + elements
    for end in (4, 20, -1):
        (tmp_path / "d.safetensors").write_bytes(whole[:end])
        assert "truncated" in dump.take(source="d.safetensors", status=2)
    (tmp_path / "d.safetensors").write_bytes(whole)
    dump.take(source="d.safetensors")
    dump.holds(device())


def test_a_fault_among_nameless_files_is_found(dump):
    dump.write(device(fault=lambda a: a * 0.6), "dump{number}.raw")
    assert "4 by values" in dump.take()
    assert dump.culprits() == [["conv1"]]


@pytest.mark.parametrize(
    ("files", "placed", "culprits"),
    [([-X], ["y"], []), ([-X, -X * 0.8], ["a", "y"], [["copy"]])],
)
def test_nameless_files_of_tensors_with_the_same_values(dump, tmp_path, files, placed, culprits):
    nodes = [node("Neg", "x", "a"), node("Identity", "a", "y", name="copy")]
    save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"])
    values = dict(zip(placed, files, strict=True))
    dump.write(values, "dump{number}.raw")
    dump.take()
    dump.holds(values)
    assert dump.culprits() == culprits


def test_a_nameless_file_may_have_lost_negligible_values(dump, tmp_path):
    save(tmp_path / "m.onnx", [node("Sigmoid", "x", "y")], [value("x", X.shape)], ["y"])
    np.save(dump.folder / "x.npy", X - 20)
    dump.write({"y": np.zeros_like(X)}, "dump{number}.raw")
    assert 'at tensor "y"' in dump.take()


@pytest.mark.parametrize("order", [1, -1])
def test_a_nameless_file_that_is_like_no_tensor_is_known_by_what_follows(dump, order):
    values = device(fault=lambda a: a[:, ::-1])
    dump.write(dict(list(values.items())[::order]), "dump{number}.raw")
    dump.take()
    dump.holds(values)
    assert dump.culprits() == [["conv1"]]


def test_a_faulty_output_is_the_only_tensor_left(dump):
    values = device()
    dump.write(values | {"y": values["y"][:, ::-1]}, "dump{number}.raw")
    dump.take()
    assert dump.culprits() == [["conv3"]]


def test_a_stray_file_is_not_taken_for_a_tensor_that_the_dump_lacks(dump):
    values = device()
    dump.write(values | {NAMES[1]: values["y"][:, ::-1]}, "dump{number}.raw")
    assert 'which tensor "dump1" holds' in dump.take(status=2)


def test_a_nameless_file_from_which_nothing_follows_lists_its_candidates(dump):
    values = device(fault=lambda a: a[:, ::-1])
    dump.write({name: values[name] for name in NAMES[:2]}, "dump{number}.raw")
    said = dump.take(status=2)
    assert f'"{NAMES[1]}" (error' in said and 'which tensor "dump1" holds' in said
    (dump.folder.parent / "map.csv").write_text(f"file,tensor\ndump1.raw,{NAMES[1]}")
    dump.take("--map", "map.csv")
    assert dump.culprits() == [["conv1"]]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("y.raw", bytes(100), "it has 100 bytes"),
        ("y.raw", b"", "it has 0 bytes"),
        ("y.raw", bytes(X.size), "holds codes"),
        ("y.txt", b"1 2 3", "it has 3 numbers"),
        ("y.txt", b"1 two", '"two" is not a number'),
    ],
)
def test_a_file_that_does_not_fit_is_refused(dump, tmp_path, file, content, cause):
    (dump.folder / file).write_bytes(content)
    assert cause in dump.take(status=2)
    assert not (tmp_path / "t.db").exists()


@pytest.mark.parametrize(
    ("fault", "culprits"),
    [
        (lambda a: a, []),
        (lambda a: np.minimum(a, 0.8 * a.max()), []),
        (lambda a: np.minimum(a, 0.3 * a.max()), [["conv1"]]),
        (lambda a: a * 0.9, [["conv1"]]),
        (lambda a: np.maximum(a, 0), [["conv1"]]),
        (lambda a: np.where(np.arange(a.size).reshape(a.shape) == 7, a + 0.5, a), [["conv1"]]),
        (lambda a: np.round(a), [["conv1"]]),
    ],
)
def test_an_int8_device_against_the_float_model(dump, layerwalk, fault, culprits):
    dump.write(device(on_grid, fault))
    dump.take("--precision", "int8")
    assert dump.culprits() == culprits
    layerwalk("trace", "m.onnx", "--input", "x=dump/x.npy", "-o", "float.db")
    report = layerwalk.json("diff", "float.db", "t.db", status=len(culprits))
    assert [culprit["layers"] for culprit in report["culprits"]] == culprits


def test_a_fault_may_push_later_layers_out_of_their_range(dump):
    values = device(on_grid, lambda a: a * 4)
    highest = np.abs(device()["y"]).max()
    dump.write({**values, "y": on_grid(np.clip(values["y"], -highest, highest))})
    dump.take("--precision", "int8")
    assert dump.culprits() == [["conv1"]]


@pytest.mark.parametrize(("operator", "status"), [("Sigmoid", 0), ("Exp", 1)])
def test_only_probabilities_may_all_vanish_on_a_grid(dump, layerwalk, operator, status):
    save(layerwalk.folder / "m.onnx", [node(operator, "x", "y")], [value("x", X.shape)], ["y"])
    np.save(dump.folder / "x.npy", X - 9)
    dump.write({"y": np.zeros_like(X)})
    dump.take("--precision", "int8")
    layerwalk("audit", "t.db", status=status)


def test_weights_are_quantised_behind_a_transpose_too(dump, tmp_path):
    weights = np.random.default_rng(1).normal(0, 1, (6, 6)).astype("f4")
    weights[0, 0] = 30
    nodes = [node("Transpose", "w", "t"), node("MatMul", "x t", "y")]
    save(tmp_path / "m.onnx", nodes, [value("x", X.shape)], ["y"], {"w": weights})
    x = X * np.float32([0, 1, 1, 1, 1, 1])
    np.save(dump.folder / "x.npy", x)
    dump.write({"y": on_grid(on_grid(x) @ on_grid(weights).T)})
    dump.take("--precision", "int8")
    assert dump.culprits() == []


def test_int8_is_excused_only_if_it_is_declared(dump):
    dump.write(device(on_grid))
    dump.take()
    assert dump.culprits() != []


SAVINGS = {
    "plain": lambda text: text.replace("|", ",").encode(),
    "quoted": lambda text: ('"' + text.replace("|", '","').replace("\n", '"\n"') + '"').encode(),
    "tabs": lambda text: text.replace("|", "\t").replace("\n", "\r").encode(),
    "spreadsheet": lambda text: (
        (text.replace("|0.", "|0,").replace("|", ";") + "\n;;;;;\n")
        .replace("\n", "\r\n")
        .encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_map_states_what_files_hold(dump, tmp_path, saving):
    values = device(on_grid)
    rows = ["File|Tensor|Type|Layout|Scale|Zero point"]
    for number, (name, array) in enumerate(values.items()):
        scale = float(np.abs(array).max()) / 127
        codes = (np.round(array / scale) + 128).astype("u1")
        dump.write({f"f{number}": codes}, arrange=LAYOUTS["nchw4c"])
        rows.append(f"f{number}.raw|{name}|uint8|nchw4c|{scale}|128")
    (tmp_path / "map.csv").write_bytes(SAVINGS[saving]("\n".join(rows)))
    assert "4 by the map" in dump.take("--map", "map.csv", "--precision", "int8")
    dump.holds(values)
    assert dump.culprits() == []


def test_a_stated_scale_excuses_values_under_half_a_step(dump, tmp_path):
    dump.write({"y": np.zeros(X.shape, "i1")})
    for scale, count in ((100, 0), (0.01, 1)):
        (tmp_path / "map.csv").write_text(f"file,type,scale\ny,int8,{scale}")
        dump.take("--map", "map.csv", "--precision", "int8")
        assert len(dump.culprits()) == count
        (tmp_path / "t.db").unlink()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "lists no file"),
        (b"file,size\ny.raw,1", 'heading 2 is "size"'),
        (b"tensor\ny", 'nothing under "file"'),
        (b"file,tensor\ny.raw,z", 'row 2: the model has no tensor "z"'),
        (b"file\nz.raw", "is not in dump"),
        (b"file\ny.raw\ny", "twice"),
        (b"file,scale\ny.raw,0,5", "under no heading"),
        (b"file,scale\ny.raw,-1", "not a number above 0"),
        (b"file;zero_point\ny.raw;1,5", "not a whole number"),
        (b"file,layout\ny.raw,chw", 'layout is "chw"'),
        (b"file,type\ny.raw,half", 'type is "half"'),
        (b'file\n"y.raw', "quote"),
        ("file\ny.raw".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_map_names_its_cause(dump, tmp_path, text, cause):
    dump.write(device())
    (tmp_path / "map.csv").write_bytes(text)
    assert cause in dump.take("--map", "map.csv", status=2)
