"""Tiny models that ask a kernel for something vast or empty. Each must give the right answer, or
be refused, within caps on memory and processor time that a careless kernel would pass by far."""

import resource
import subprocess

import numpy as np
import pytest
from conftest import BUILD
from graphs import graph, node, save, value

MEBIBYTE = 1 << 20
VAST = 1 << 45


def trace(folder, nodes, weights, outputs=("y",), opset=17):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if "sanitised" not in BUILD.name:
            resource.setrlimit(resource.RLIMIT_AS, (512 * MEBIBYTE, 512 * MEBIBYTE))

    save(folder / "m.onnx", nodes, [], outputs, weights, opset)
    only = [f"--only={name}" for name in outputs]
    words = ["trace", "m.onnx", "-b", "reference:threads=1", "-o", "t.db", *only]
    command = [BUILD / "cli" / "layerwalk", *words]
    return subprocess.run(
        command, cwd=folder, preexec_fn=cap, capture_output=True, text=True, check=False
    )


@pytest.fixture
def compute(layerwalk, tmp_path):
    def results(*model, **options):
        result = trace(tmp_path, *model, **options)
        assert result.returncode == 0, result.stderr
        layerwalk("dump", "t.db", "-o", "t.npz")
        return np.load(tmp_path / "t.npz")

    return results


def empty(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("operator", "attributes", "expected"),
    [
        ("ReduceMax", {}, 2),
        ("ReduceLogSumExp", {"axes": [0, 2]}, 2 + np.log(1 << 25)),
        ("GlobalAveragePool", {}, 2),
    ],
)
@pytest.mark.large
def test_a_reduction_copies_nothing(compute, operator, attributes, expected):
    """The input takes half of the memory."""
    shape = [1, 1, 1 << 26] if not attributes else [1 << 5, 2, 1 << 20]
    nodes = [node("Expand", "two shape", "x"), node(operator, "x", "y", **attributes)]
    result = compute(nodes, {"two": np.float32(2), "shape": shape})["y"]
    np.testing.assert_allclose(result.ravel(), [expected] * shape[1], rtol=1e-6)


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [1, 2]])
def test_reductions_of_rows_that_take_several_blocks(compute, axes):
    data = np.random.default_rng(0).standard_normal((3, 7, 700))
    whole = (data * 100).astype(np.int32)
    ramp = data + np.arange(700) * 3
    ramp[..., :600] = -np.inf
    nodes = [
        node("ReduceL2", "data", "length", axes=axes, keepdims=0),
        node("ReduceMin", "whole", "least", axes=axes, keepdims=0),
        node("ReduceMean", "whole", "mean", axes=axes, keepdims=0),
        node("ReduceLogSumExp", "ramp", "soft", axes=axes, keepdims=0),
    ]
    weights = {"data": data, "whole": whole, "ramp": ramp}
    results = compute(nodes, weights, ["length", "least", "mean", "soft"])
    axes = tuple(axes)
    np.testing.assert_allclose(results["length"], np.sqrt((data**2).sum(axes)), rtol=1e-12)
    np.testing.assert_array_equal(results["least"], whole.min(axes))
    np.testing.assert_array_equal(results["mean"], np.trunc(whole.mean(axes)))
    np.testing.assert_allclose(results["soft"], np.logaddexp.reduce(ramp, axes), rtol=1e-12)


def test_an_output_that_is_left_out_does_not_start_a_kernel_on_nothing(compute):
    nodes = [
        node("ReduceMax", "x", "y -", axes=[1]),
        node("MaxPool", "image", "pooled -", kernel_shape=[1]),
    ]
    results = compute(nodes, {"x": empty(0, 3), "image": empty(0, 1, VAST)}, ["y", "pooled"])
    assert (results["y"].shape, results["pooled"].shape) == ((0, 1), (0, 1, VAST))


def test_slices_of_an_empty_tensor_with_a_vast_axis(compute):
    nodes = [node("Compress", "x which", "y", axis=1), node("Unique", "x", "distinct", axis=1)]
    weights = {"x": empty(VAST, 3, 0), "which": [True, False, True]}
    results = compute(nodes, weights, ["y", "distinct"])
    assert (results["y"].shape, results["distinct"].shape) == ((VAST, 2, 0), (VAST, 1, 0))


def test_attention_without_queries_still_gives_its_cache(compute):
    key = np.arange(8, dtype=np.float32).reshape(1, 1, 2, 4)
    nodes = [node("Attention", "query key key", "y present")]
    results = compute(nodes, {"query": empty(1, VAST, 0, 4), "key": key}, ["present"], opset=23)
    np.testing.assert_array_equal(results["present"], key)


def test_a_mean_over_a_window_of_mostly_padding(compute):
    size = 1 << 19
    pads = [size - 1, size - 1]
    nodes = [node("AveragePool", "x", "y", kernel_shape=[size], pads=pads, count_include_pad=1)]
    result = compute(nodes, {"x": np.float32([[[size]]])})["y"]
    np.testing.assert_array_equal(result, np.ones((1, 1, size)))


@pytest.mark.parametrize(("length", "inverse"), [(257, 0), (6 * 263, 1), (200_003, 0)])
def test_a_fourier_transform_whose_length_has_a_large_prime_factor(compute, length, inverse):
    signal = np.random.default_rng(0).standard_normal((1, 250, 2))
    nodes = [node("DFT", "x length", "y", inverse=inverse)]
    result = compute(nodes, {"x": signal, "length": np.int64(length)})["y"]
    expected = (np.fft.ifft if inverse else np.fft.fft)(signal @ [1, 1j], length)
    np.testing.assert_allclose(result @ [1, 1j], expected, rtol=0, atol=1e-12)


def test_many_draws_among_many_classes(compute):
    count = 1 << 19
    logits = np.full((1, count), -np.inf, np.float32)
    logits[0, [-3, -2]] = np.log([1, 3])
    draws = compute([node("Multinomial", "x", "y", sample_size=count)], {"x": logits})["y"]
    assert set(draws.ravel()) == {count - 3, count - 2}
    assert np.mean(draws == count - 2) == pytest.approx(0.75, abs=0.01)


def test_an_intermediate_result_past_the_memory_is_refused(tmp_path):
    nodes = [node("Expand", "one shape", "x"), node("Attention", "x x x", "y")]
    weights = {"one": np.float32(1), "shape": [1, 1, 1 << 20, 1]}
    result = trace(tmp_path, nodes, weights, opset=23)
    assert result.returncode == 2
    assert "an intermediate result would take 8388608 MiB; the limit is" in result.stderr


@pytest.mark.large
def test_what_a_loop_piles_up_counts_as_alive(tmp_path):
    given = [value("i", [], np.int64), value("c", [], bool)]
    body = graph([node("ConstantOfShape", "size", "piece")], given, ["c", "piece"])
    weights = {"trips": np.int64(3), "size": [24 * MEBIBYTE]}
    result = trace(tmp_path, [node("Loop", "trips -", "y", body=body)], weights)
    assert result.returncode == 2
    assert "the values that are alive would take 576 MiB" in result.stderr


@pytest.mark.parametrize(("opset", "inputs"), [(17, "x"), (8, "- x")])
def test_a_scan_past_the_limit_is_refused_before_its_first_step(tmp_path, opset, inputs):
    """That step would fail otherwise."""
    body = graph([node("Gather", "row beyond", "item")], [value("row", None)], ["item"])
    nodes = [node("Scan", inputs, "y", body=body, num_scan_inputs=1)]
    result = trace(tmp_path, nodes, {"x": empty(2_000_000, 1, 1), "beyond": 5}, opset=opset)
    assert result.returncode == 2
    assert "the limit of 1000000 iterations" in result.stderr
