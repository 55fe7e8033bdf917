"""Programs of PyTorch against other files of the same network, which spell it in other ways."""

import numpy as np
import pytest
from graphs import node, save, value
from pytorch_models import Model


def write_pair(path, names, functions):
    m = Model()
    x = m.input("x", (2, 5))
    made = [
        m.add(f"{f}.default", name, (2, 5), self=x)
        for name, f in zip(names, functions, strict=True)
    ]
    return m.save(path, *made)


@pytest.mark.parametrize(
    "command", [("diff",), ("compare", "-b", "reference", "-b", "reference")], ids=lambda c: c[0]
)
def test_callers_take_outputs_by_position(layerwalk, tmp_path, command):
    write_pair(tmp_path / "a.pt2", ("view", "view_1"), ("sin", "cos"))
    write_pair(tmp_path / "renumbered.pt2", ("view_1", "view"), ("sin", "cos"))
    write_pair(tmp_path / "swapped.pt2", ("view_1", "view"), ("cos", "sin"))
    nodes = [node("Sin", "x", "view_1"), node("Cos", "x", "view_2")]
    save(tmp_path / "b.onnx", nodes, [value("x", [2, 5])], ["view_1", "view_2"])
    layerwalk(*command, "a.pt2", "renumbered.pt2")
    layerwalk(*command, "a.pt2", "b.onnx")
    layerwalk(*command, "a.pt2", "swapped.pt2", status=1)


@pytest.mark.parametrize(("order", "status"), [([0, 2, 1], 0), ([1, 0, 2], 1)])
def test_the_canonical_form_sees_through_pytorchs_spellings(layerwalk, tmp_path, order, status):
    """Idle expands and slices, a call on weights, and a transpose between two reshapes."""
    table = np.arange(16, dtype="f4").reshape(4, 4)
    shape = (2, 2, 4, 4)
    m = Model()
    rolled = m.add("roll.default", "roll", (4, 4), self=m.weight("t", table), shifts=[1], dims=[0])
    y = m.add("expand.default", "expand", shape, self=m.input("x", shape), size=[2, -1, 4, 4])
    y = m.add("slice.Tensor", "slice", shape, self=y, dim=1, start=0, end=2**63 - 1)
    y = m.add("transpose.int", "transpose", shape, self=y, dim0=-1, dim1=-2)
    m.save(tmp_path / "a.pt2", m.add("mul.Tensor", "mul", shape, self=y, other=rolled))
    nodes = [
        node("Reshape", "x joined", "a"),
        node("Transpose", "a", "b", perm=order),
        node("Reshape", "b parted", "c"),
        node("Mul", "c t", "y"),
    ]
    weights = {"joined": [4, 4, 4], "parted": list(shape), "t": np.roll(table, 1, 0)}
    save(tmp_path / "b.onnx", nodes, [value("x", list(shape))], ["y"], weights)
    layerwalk("diff", "a.pt2", "b.onnx", status=status)
    layerwalk("compare", "a.pt2", "b.onnx", status=status)


def write_masked_softmaxes(folder, guards, low):
    """The program masks with minus infinity, and its export with `low`."""
    shape = (2, 6, 6)
    m = Model()
    x, hidden = m.input("x", shape), m.input("hidden", shape, "bool")
    infinity = {"as_float": "-Infinity"}
    scores = m.add("masked_fill.Scalar", "scores", shape, self=x, mask=hidden, value=infinity)
    softmax = "_safe_softmax.default" if guards else "softmax.int"
    m.save(folder / "a.pt2", m.add(softmax, "y", shape, self=scores, dim=-1))
    nodes = [node("Where", "hidden low x", "scores"), node("Softmax", "scores", "y")]
    inputs = [value("x", list(shape)), value("hidden", list(shape), np.bool_)]
    save(folder / "b.onnx", nodes, inputs, ["y"], {"low": np.float32(low)})


@pytest.mark.parametrize(
    ("diagonal", "guards", "low", "status"),
    [(1, False, -3e38, 0), (0, True, -3e38, 0), (0, False, -3e38, 1), (1, False, -5, 1)],
    ids=["same", "masked row", "masked row gives NaN", "faint mask"],
)
def test_masks_of_other_numbers(layerwalk, tmp_path, diagonal, guards, low, status):
    write_masked_softmaxes(tmp_path, guards, low)
    x = np.random.default_rng(0).standard_normal((2, 6, 6)).astype("f4")
    np.savez(tmp_path / "in.npz", x=x, hidden=np.triu(np.ones(x.shape, bool), diagonal))
    report = layerwalk("compare", "a.pt2", "b.onnx", "--inputs", "in.npz", status=status).stdout
    assert ("fully masked" in report) == (diagonal == 0)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("mask", ["seen zero low", "seen low zero", "seen zero zero"])
def test_rows_that_an_attention_masks_fully(layerwalk, tmp_path, dtype, mask):
    """An export that masks other rows, or none, is another model."""
    shape = (1, 2, 6, 8)
    m = Model()
    x, seen = m.input("x", shape, dtype), m.input("seen", (6, 6), "bool")
    operands = dict(query=x, key=x, value=x, attn_mask=seen, scale=1.0)
    y = m.add("scaled_dot_product_attention.default", "y", shape, dtype, **operands)
    m.save(tmp_path / "a.pt2", y)
    nodes = [
        node("Transpose", "x", "keys", perm=[0, 1, 3, 2]),
        node("MatMul", "x keys", "scores"),
        node("Where", mask, "mask"),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "weights"),
        node("MatMul", "weights x", "y"),
    ]
    numbers = {"low": np.finfo(dtype).min, "zero": np.zeros((), dtype)}
    inputs = [value("x", list(shape), dtype), value("seen", [6, 6], np.bool_)]
    save(tmp_path / "b.onnx", nodes, inputs, ["y"], numbers)
    given = np.random.default_rng(0).standard_normal(shape).astype(dtype)
    np.savez(tmp_path / "in.npz", x=given, seen=np.repeat(np.arange(6)[:, None] > 3, 6, 1))
    is_right = mask == "seen zero low"
    arguments = ["a.pt2", "b.onnx", "--inputs", "in.npz"]
    assert "fully masked" in layerwalk("compare", *arguments, status=int(not is_right)).stdout


@pytest.mark.parametrize("is_ceiled", [False, True])
def test_a_divisor_survives_the_export(layerwalk, tmp_path, is_ceiled):
    m = Model()
    size = 4 if is_ceiled else 3
    window = dict(kernel_size=[3], stride=[2], padding=[1], ceil_mode=is_ceiled)
    x = m.input("x", (1, 1, 6, 6))
    y = m.add("avg_pool2d.default", "y", (1, 1, size, size), self=x, divisor_override=5, **window)
    layerwalk("export", m.save(tmp_path / "m.pt2", y), "-o", "m.onnx")
    padded = np.pad(np.ones((6, 6)), (1, 2))
    sums = [
        [padded[i : i + 3, j : j + 3].sum() for j in range(0, 2 * size, 2)]
        for i in range(0, 2 * size, 2)
    ]
    for path in ("m.pt2", "m.onnx"):
        layerwalk("trace", path, "--value", "x=1", "-o", f"{path}.db")
        layerwalk("dump", f"{path}.db", "-o", "out.npz")
        np.testing.assert_allclose(np.load(tmp_path / "out.npz")["y"][0, 0] * 5, sums, rtol=1e-6)
