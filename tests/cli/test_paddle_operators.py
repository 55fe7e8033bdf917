"""Paddle's operators, in both forms of program, against Paddle's own kernels."""

import exports
import numpy as np
import paddle_operators
import pytest
from paddle_models import Model

PLAIN = "paddle:opt=off,onednn=off"


def traced(layerwalk, path, backend, *options):
    name = backend.partition(":")[0]
    layerwalk("trace", path, "-b", backend, "-o", f"{name}.db", *options)
    layerwalk("dump", f"{name}.db", "-o", f"{name}.npz")
    return np.load(layerwalk.folder / f"{name}.npz")


def assert_matches_paddle(layerwalk, path, *options):
    shown = layerwalk.json("show", path)
    assert [layer["name"] for layer in shown["layers"] if layer["kind"] == "opaque"] == []
    ours, theirs = (traced(layerwalk, path, name, *options) for name in ("reference", PLAIN))
    wrong = []
    for port in shown["outputs"]:
        name = port["name"]
        if name in ours:  # The others are constants, which the layers that use them check.
            a, b = ours[name], theirs[name]
            if (a.dtype, a.shape) != (b.dtype, b.shape) or not np.allclose(a, b, 1e-4, 1e-5):
                wrong.append((name, a.dtype, a.shape, b.dtype, b.shape))
    assert not wrong, "\n".join(map(str, wrong))
    assert sum(port["name"] in ours for port in shown["outputs"]) > 0.8 * len(shown["outputs"])


@pytest.mark.parametrize("form", ["pdmodel", "json"])
@pytest.mark.parametrize("family", ["detection", "elementwise", "layers", "movement"])
def test_operators_match_paddle_and_export(layerwalk, tmp_path, family, form):
    path = getattr(paddle_operators, family)().save(tmp_path, form)
    assert_matches_paddle(layerwalk, path)
    exports.check(layerwalk, path)


def test_old_operators_and_sizes_known_only_at_run_time(layerwalk, tmp_path):
    m = Model()
    x = m.input("x", -1, 2, 4, -1)
    for method in ("nearest", "bilinear"):
        m.op(f"{method}_interp", x, scale=2.0, interp_method=method, align_corners=False)
    m.op("fill_constant_batch_size_like", {"Input": x}, shape=[3, 1], value=2.0, output_dim_idx=1)
    m.op("flatten_contiguous_range", x, "Out XShape", start_axis=1, stop_axis=2)
    m.op("argsort", x, "Out Indices", kept=2, axis=-1)
    two = m.op("slice", {"Input": m.op("shape", {"Input": x})}, axes=[0], starts=[1], ends=[2])
    m.op("increment", two, step=3.0)
    m.op("unsqueeze2", {"X": x, "AxesTensorList": [two, m.weight([0], "int32")]}, "Out XShape")
    assert_matches_paddle(layerwalk, m.save(tmp_path), "--shape", "x=3x2x4x5")


def test_a_fill_takes_the_number_that_is_written_out(layerwalk, tmp_path):
    m = Model()
    m.op("relu", m.input("x", 2))
    cases = {"tenth": (6, "0.1"), "lowest": (5, "-inf"), "cut": (3, "16777217.0")}
    for name, (dtype, digits) in cases.items():
        m.op("fill_constant", {}, name=name, shape=[70], dtype=dtype, value=0.0, str_value=digits)
    path = m.save(tmp_path)
    ours, theirs = (traced(layerwalk, path, name) for name in ("reference", PLAIN))
    for name in cases:
        np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_an_old_reduction_to_a_list_of_one(layerwalk, tmp_path):
    m = Model()
    total = m.op("reduce_sum", m.input("x", 2, 3), name="y", dim=[], reduce_all=True)
    total.desc.set_shape([1])
    ours = traced(layerwalk, m.save(tmp_path), "reference")
    np.testing.assert_allclose(ours["y"], [ours["x"].sum()], 1e-5, strict=True)


def test_a_cubic_resize_to_one_cell_is_opaque(layerwalk, tmp_path):
    m = Model()
    grid = {"interp_method": "bicubic", "align_corners": False}
    m.op("bicubic_interp_v2", m.input("x", 1, 2, 5, 6), out_h=1, out_w=4, **grid)
    assert layerwalk.json("show", m.save(tmp_path))["layers"][0]["kind"] == "opaque"


def test_ranges_whose_bounds_have_another_type(layerwalk, tmp_path):
    path = paddle_operators.write_ranges(tmp_path)
    assert_matches_paddle(layerwalk, path)
    exports.check(layerwalk, path)


def test_branches_and_loops(layerwalk, tmp_path):
    path = paddle_operators.write_control_flow(tmp_path)
    assert {"branch", "loop"} <= {layer["kind"] for layer in layerwalk.json("show", path)["layers"]}
    assert_matches_paddle(layerwalk, path)
    exports.check(layerwalk, path)


def test_a_parameter_that_is_not_saved(layerwalk, tmp_path):
    path = paddle_operators.write_traced_module(tmp_path)
    assert "non_persistable" in path.read_text()
    assert_matches_paddle(layerwalk, path)
    exports.check(layerwalk, path)


def test_a_parameter_named_twice_is_stored_once(layerwalk, tmp_path):
    path = paddle_operators.write_recurrent(tmp_path, "gru", "relu")
    assert path.read_text().count('"dropout_state__non_persistable"') == 2
    assert traced(layerwalk, path, "reference")["fetch_name_2"].shape == (1, 5, 2)


@pytest.mark.parametrize("cell", ["lstm", "gru", "relu", "lengths"])
def test_recurrent_layers(layerwalk, tmp_path, cell):
    path = paddle_operators.write_recurrent(tmp_path, cell)
    assert_matches_paddle(layerwalk, path, "--shape", "x=2x5x3")
    exports.check(layerwalk, path, "--shape", "x=2x5x3")


def test_squeeze_takes_axes_from_an_attribute_a_tensor_or_a_list(layerwalk, tmp_path):
    m = Model()
    x = m.input("x", 1, 3, 1, 1)
    listed = [m.op("fill_constant", {}, shape=[1], value=v, dtype=3) for v in (-1.0, 0.0)]
    for axes in ([-1, 0], m.weight([-1, 0], "int64"), listed):
        m.op("squeeze2", x, "Out XShape", axes=axes)
    layers = layerwalk.json("show", m.save(tmp_path))["layers"]
    assert [(layer["kind"], layer["descriptor"]["axes"]) for layer in layers] == [
        ("squeeze", [0, 3])
    ] * 3


@pytest.mark.parametrize(
    ("shape", "squeezed"), [("2x1x1", (2,)), ("2x5x1", (2, 5)), ("2x5x4", (2, 5, 4))]
)
def test_squeeze_keeps_an_axis_that_proves_longer(layerwalk, tmp_path, shape, squeezed):
    m = Model()
    m.op("squeeze2", m.input("x", 2, -1, -1), "Out XShape", name="y", axes=[-1, 1])
    path = m.save(tmp_path)
    assert_matches_paddle(layerwalk, path, "--shape", f"x={shape}")
    assert np.load(tmp_path / "reference.npz")["y"].shape == squeezed
    exports.check(layerwalk, path, "--shape", f"x={shape}")


def test_blocks_and_lists_of_strings_are_compared(layerwalk, tmp_path):
    def write(folder, inner, word):
        m = Model()
        x = m.input("x", 2)
        with m.paddle.pir_utils.OldIrGuard():
            block = m.program._create_block()
            block.append_op(type=inner, inputs={"X": x}, outputs={"Out": x})
            m.program._rollback()
        m.op("conditional_block", {"Cond": x, "Input": x}, "Out Scope", sub_block=block)
        m.block.ops[-1]._set_attr("skip_eager_deletion_vars", ["a", word])
        return m.save(tmp_path / folder)

    first = write("first", "sin", "b")
    layerwalk("diff", first, write("same", "sin", "b"))
    said = layerwalk("diff", first, write("other", "cos", "c"), status=1).stdout
    assert "attributes.sub_block" in said and "_vars: [a, b] -> [a, c]" in said


def test_what_no_kind_means_is_opaque(layerwalk, tmp_path):
    m = Model()
    x = m.input("x", 1, 2, 7, 7)
    m.op("pool2d", x, pooling_type="max", adaptive=True, ksize=[3, 3])
    m.op("dropout", x, "Out Mask", is_test=False)
    m.op("dropout", x, "Out Mask", is_test=True, kept=2)
    m.op("hard_swish", x, offset=2.0)
    layers = layerwalk.json("show", m.save(tmp_path))["layers"]
    assert [layer["kind"] for layer in layers] == ["opaque"] * 4
