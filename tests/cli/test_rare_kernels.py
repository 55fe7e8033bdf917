"""The less common kernels against ONNX Runtime's, over seeded random descriptors, and with replay
to show that neither's rounding is taken for a fault."""

import cases
import graphs
import numpy as np
import pytest
from onnx.numpy_helper import to_array
from test_conformance import NODE_CASES, load
from test_kernels import ints, normal, pick, write_case

CASES_EACH = 24


def elements(rng):
    data = normal(rng, 3, 4, 5)
    axis = pick(rng, 0, 1, -1)
    indices = rng.integers(-3, 3, ints(rng, 1, 3, 3))
    if rng.random() < 0.3:
        return "GatherElements", 13, [data, indices], {"axis": axis}, "y"
    attributes = {"axis": axis, "reduction": pick(rng, "none", "add", "mul", "min", "max")}
    return "ScatterElements", 18, [data, indices, normal(rng, *indices.shape)], attributes, "y"


def slices(rng):
    data = normal(rng, 3, 4, 5)
    indices = rng.integers(-3, 3, (3, 2, pick(rng, 1, 2)))
    if rng.random() < 0.5:
        return "GatherND", 13, [data, indices], {"batch_dims": pick(rng, 0, 1)}, "y"
    updates = normal(rng, 3, 2, *data.shape[indices.shape[-1] :])
    return "ScatterND", 18, [data, indices, updates], {"reduction": pick(rng, "add", "max")}, "y"


def selection(rng):
    data = np.round(normal(rng, 4, 3, 5)) + np.float32(0)  # With many ties, and no negative zero.
    axis = pick(rng, 0, 1, -1)
    return pick(
        rng,
        ("TopK", 11, [data, np.array([2])], {"axis": axis, "largest": pick(rng, 0, 1)}, "y i"),
        ("TopK", 9, [data], {"axis": axis, "k": 3}, "y i"),
        ("Unique", 11, [data], {"sorted": pick(rng, 0, 1)}, "y first inverse counts"),
        ("Unique", 11, [np.sign(data[:, :2, 0]) * 2], {"axis": 0}, "y first inverse counts"),
        ("NonZero", 13, [data], {}, "y"),
        ("Compress", 11, [data, rng.random(3) < 0.6], {"axis": axis}, "y"),
        ("CumSum", 14, [data / 3, np.int64(axis)], {"exclusive": 1, "reverse": 1}, "y"),
    )


def suppression(rng):
    boxes = np.float32(rng.uniform(0, 10, (2, 40, 4)))
    limits = [np.array([pick(rng, 3, 50)]), np.float32([0.3]), pick(rng, None, np.float32([0.2]))]
    attributes = {"center_point_box": pick(rng, 0, 1)}
    return "NonMaxSuppression", 11, [boxes, normal(rng, 2, 3, 40), *limits], attributes, "y"


def einsum(rng):
    equation, *shapes = pick(
        rng,
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
        ("...ij,...jk->...ik", (2, 1, 3, 4), (1, 5, 4, 2)),
        ("ij,jk,kl->li", (2, 3), (3, 4), (4, 5)),
        ("iij->j", (3, 3, 4)),
        ("ij,kl->ik", (2, 3), (4, 5)),
        ("ij,ij->ij", (2, 3), (2, 1)),
        ("ba", (2, 3)),
    )
    dtype = pick(rng, np.float32, np.int64)
    operands = [(normal(rng, *shape) * 2).astype(dtype) for shape in shapes]
    return "Einsum", 12, operands, {"equation": equation}, "y"


def determinant(rng):
    size = pick(rng, 1, 3, 4)
    return "Det", 11, [normal(rng, 2, size, size)], {}, "y"


def grid_sample(rng):
    rank = pick(rng, 2, 3)
    attributes = {
        "mode": pick(rng, "nearest", "linear", "cubic" if rank == 2 else "linear"),
        "padding_mode": pick(rng, "zeros", "border", "reflection"),
        "align_corners": pick(rng, 0, 1),
    }
    operands = [normal(rng, 2, 3, *ints(rng, 2, 6, rank)), normal(rng, 2, *[3] * rank, rank)]
    return "GridSample", 20, operands, attributes, "y"


def regions(rng):
    data = normal(rng, 2, 3, 9, 11)
    corners = np.float32(np.sort(rng.uniform(-3, 24, (4, 2, 2)), axis=1).reshape(4, 4))
    samples = rng.integers(2, size=4)
    if rng.random() < 0.3:
        rows = np.float32(np.column_stack([samples, corners]))
        return "MaxRoiPool", 11, [data, rows], {"pooled_shape": [2, 3], "spatial_scale": 0.5}, "y"
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    attributes |= {"mode": pick(rng, "avg", "max"), "sampling_ratio": pick(rng, 0, 2)}
    return "RoiAlign", pick(rng, 10, 16), [data, corners, samples], attributes, "y"


def deformable_conv(rng):
    groups, offset_groups = ints(rng, 1, 2, 2)
    operands = [
        *(normal(rng, 2, 4, 5, 6), normal(rng, 6, 4 // groups, 2, 3)),
        *(normal(rng, 2, offset_groups * 12, 3, 3), normal(rng, 6)),
        pick(rng, None, normal(rng, 2, offset_groups * 6, 3, 3)),
    ]
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    attributes |= {"group": groups, "offset_group": offset_groups}
    return "DeformConv", 22, operands, attributes, "y"


def unpool(rng):
    indices = rng.permutation(2 * 4 * 4)[:8].reshape(1, 2, 2, 2)
    operands = [normal(rng, 1, 2, 2, 2), indices, *pick(rng, [], [np.array([1, 2, 5, 5])])]
    return "MaxUnpool", 11, operands, {"kernel_shape": [2, 2], "strides": [2, 2]}, "y"


def fourier(rng):
    length = pick(rng, 6, 7, 8, 12)
    if rng.random() < 0.4:
        operands = [normal(rng, 2, 30, *pick(rng, (), (1,))), np.int64(4), normal(rng, length)]
        return "STFT", 17, operands, {"onesided": pick(rng, 0, 1)}, "y"
    operands = [normal(rng, 2, 9, 5, pick(rng, 1, 2)), pick(rng, None, np.int64(length))]
    return "DFT", 17, operands, {"axis": pick(rng, 1, 2), "inverse": pick(rng, 0, 1)}, "y"


def normalisation(rng):
    data = normal(rng, 2, 6, 3, 4)
    each = [normal(rng, 6, 3, 4) for _ in range(3)] + [normal(rng, 6, 3, 4) ** 2 + 1]
    return pick(
        rng,
        ("LRN", 13, [data], {"size": pick(rng, 3, 5), "alpha": 0.3, "bias": 2.0}, "y"),
        ("LpNormalization", 11, [data], {"p": pick(rng, 1, 2), "axis": pick(rng, 1, -1)}, "y"),
        ("MeanVarianceNormalization", 13, [data], {"axes": pick(rng, [1, 3], [0, 2, 3])}, "y"),
        ("GroupNormalization", 21, [data, normal(rng, 6), normal(rng, 6)], {"num_groups": 3}, "y"),
        ("BatchNormalization", 7, [data, *each], {"spatial": 0}, "y"),
    )


def retired(rng):
    data = normal(rng, 2, 3, 6, 7)
    parameters = {"alpha": 0.7, "beta": 1.3}
    moments = {"across_channels": pick(rng, 0, 1), "normalize_variance": pick(rng, 0, 1)}
    operator, operands, attributes = pick(
        rng,
        ("Affine", [], parameters),
        ("ParametricSoftplus", [], parameters),
        ("ScaledTanh", [], parameters),
        ("ThresholdedRelu", [], {"alpha": 0.3}),
        ("Scale", [], {"scale": 2.5}),
        ("ImageScaler", [], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("Crop", [], {"border": ints(rng, 0, 2, 4), **pick(rng, {}, {"scale": [2, 3]})}),
        ("DynamicSlice", [np.array([1]), np.array([-1]), np.array([2])], {}),
        ("MeanVarianceNormalization", [], moments),
    )
    return operator, 8, [data, *operands], attributes, "y"


def ngrams(rng):
    attributes = {
        "mode": pick(rng, "TF", "IDF", "TFIDF"),
        "pool_int64s": [0, 2, 0, 1, 2, 2, 1, 0, 1],
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": rng.permutation(5).tolist(),
        "weights": [0.5, 1.5, 2.0, 3.0, 4.0],
        "min_gram_length": pick(rng, 1, 2),
        "max_gram_length": pick(rng, 2, 3),
        "max_skip_count": pick(rng, 0, 2),
    }
    return "TfIdfVectorizer", 9, [rng.integers(3, size=(2, 12))], attributes, "y"


DRAWS = [
    *(elements, slices, selection, suppression, einsum, determinant, grid_sample, regions),
    *(deformable_conv, unpool, fourier, normalisation, ngrams),
]


@pytest.mark.parametrize("draw", [*DRAWS, retired])
def test_kernel_matches_onnx_runtime(tmp_path, draw):
    count = CASES_EACH * (3 if draw is retired else 1)
    drawn = {f"seed_{seed}": draw(np.random.default_rng(seed)) for seed in range(count)}
    folders = [write_case(tmp_path / name, *case) for name, case in drawn.items()]
    failures = cases.not_passed(cases.run(folders, 1e-4, 2e-5))
    assert not failures, "\n".join(
        f"{name}: {drawn[name][0]} {drawn[name][3]}: {reason}" for name, reason in failures.items()
    )


def compare(layerwalk, tmp_path, case):
    folder = write_case(tmp_path / "case", *case)
    data = folder / "test_data_set_0" / "input_0.pb"
    return layerwalk.json("compare", folder / "model.onnx", "--input", f"x0={data}")


@pytest.mark.parametrize("draw", DRAWS)
def test_replay_raises_no_false_alarm(layerwalk, tmp_path, draw):
    assert compare(layerwalk, tmp_path, draw(np.random.default_rng(0)))["verdict"] == "agree"


def test_a_chirps_rounding_is_no_fault_but_a_small_real_error_is(layerwalk, tmp_path):
    rng = np.random.default_rng(0)
    operands = [normal(rng, 1, 4000, 1), np.int64(160), normal(rng, 400)]
    assert compare(layerwalk, tmp_path, ("STFT", 17, operands, {}, "y"))["verdict"] == "agree"
    _, inputs, (spectrum,) = load(tmp_path / "case")
    arrays = {"x0": to_array(inputs[0]), "y": to_array(spectrum) * np.float32(1.001)}
    np.savez(tmp_path / "scaled.npz", **arrays)
    layerwalk(
        "import", "scaled.npz", "--model", tmp_path / "case" / "model.onnx", "-o", "scaled.db"
    )
    assert layerwalk.json("audit", "scaled.db", status=1)["verdict"] == "differ"


def test_the_order_of_an_unsorted_top_k_is_no_fault(layerwalk, tmp_path):
    nodes = [
        graphs.node("TopK", "x k", "top places", sorted=0),
        graphs.node("Relu", "top", "y"),
    ]
    inputs = [graphs.value("x", [4, 300])]
    path = graphs.save(tmp_path / "model.onnx", nodes, inputs, ["y", "places"], {"k": [20]})
    result = layerwalk("compare", path)
    assert "agree: 3 tensors compared" in result.stdout


@pytest.mark.parametrize(
    "name", ["blackmanwindow_symmetric", "dft_axis", "cast_FLOAT_to_INT2", "cast_UINT2_to_FLOAT"]
)
def test_node_cases_at_the_edges_of_replay_agree(layerwalk, name):
    folder = NODE_CASES / f"test_{name}"
    given = [
        f"--input={value.name}={folder}/test_data_set_0/input_{index}.pb"
        for index, value in enumerate(load(folder)[0].graph.input)
    ]
    assert layerwalk.json("compare", folder / "model.onnx", *given)["verdict"] == "agree"


def test_kernels_on_integers_keep_all_their_bits(layerwalk, tmp_path):
    """float64 cannot tell these elements apart."""
    x = np.array([[1 << 55, (1 << 55) + 1], [-(1 << 55) - 1, 0]])
    small = np.array([[3, -2], [1, 5]])
    rows = np.array([[0, 0], [0, 1]])

    def scattered(function):
        result = small.copy()
        function.at(result, (rows, [[0, 1], [0, 1]]), x if function is not np.multiply else small)
        return result

    def scatter(reduction, updates="x"):
        return "ScatterElements", f"small rows {updates}", {"reduction": reduction}

    layers = {
        "sloped": (("PRelu", "x small", {}), np.where(x < 0, x * small, x)),
        "dense": (("Gemm", "x small small", {"beta": 2.0}), x @ small + 2 * small),
        "sign": (("Sign", "x", {}), np.sign(x)),
        "largest": (("ArgMax", "x", {"axis": 1, "keepdims": 0}), [1, 1]),
        "added": (scatter("add"), scattered(np.add)),
        "multiplied": (scatter("mul", "small"), scattered(np.multiply)),
        "least": (scatter("min"), scattered(np.minimum)),
        "most": (scatter("max"), scattered(np.maximum)),
        "between": (
            ("Resize", "pixels - - size", {"mode": "linear"}),
            np.rint([0, 255 / 4, 255 * 3 / 4, 255]),
        ),
    }
    nodes = [graphs.node(op, given, y, **fields) for y, ((op, given, fields), _) in layers.items()]
    weights = {"x": x, "small": small, "rows": rows, "pixels": np.uint8([0, 255]), "size": [4]}
    graphs.save(tmp_path / "m.onnx", nodes, [], list(layers), weights, opset=18)
    layerwalk("trace", "m.onnx", "-o", "t.db")
    layerwalk("dump", "t.db", "-o", "t.npz")
    results = np.load(tmp_path / "t.npz")
    for name, (_, expected) in layers.items():
        np.testing.assert_array_equal(results[name], expected, name)


def test_a_loop_of_no_iterations_agrees_with_onnx_runtime(layerwalk, tmp_path):
    given = [graphs.value("i", [], np.int64), graphs.value("c", [], bool), graphs.value("s", [3])]
    steps = [graphs.node("Neg", "s", "next"), graphs.node("Abs", "s", "piece")]
    results = [given[1], graphs.value("next", [3]), graphs.value("piece", [3])]
    loop = graphs.node("Loop", "none - x", "y pile", body=graphs.graph(steps, given, results))
    weights = {"none": np.int64(0)}
    graphs.save(tmp_path / "m.onnx", [loop], [graphs.value("x", [3])], ["y", "pile"], weights)
    report = layerwalk.json("compare", "m.onnx")
    assert (report["verdict"], report["compared"]) == ("agree", 2)
