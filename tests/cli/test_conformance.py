"""The reference backend against the node cases that the onnx package ships.

Every run also checks that no inferred type or shape contradicts what the kernel made.
"""

import random
from pathlib import Path

import cases
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

NODE_CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
TOLERANCES = (1e-3, 1e-7)  # Those of ONNX's own test runner.
IN_SCOPE = 1688
PASSING = 1673

FRACTIONAL = "expects a fractional output length, where the specification's text has a whole one"
DRAWN = "expects the numbers that numpy's generator draws"
NOISE = "expects float32 rounding noise of 1.9e-7, where the exact result is 0"
UNPOOL = "counts indices in a smaller shape than the output's, which does not undo MaxPool"
EXCEPTIONS = {
    "test_bernoulli": DRAWN,
    "test_bernoulli_double": DRAWN,
    "test_bernoulli_double_expanded": DRAWN,
    "test_bernoulli_expanded": DRAWN,
    "test_bernoulli_seed": DRAWN,
    "test_bernoulli_seed_expanded": DRAWN,
    "test_dft_inverse": NOISE,
    "test_dft_inverse_opset19": NOISE,
    "test_maxunpool_export_with_output_shape": UNPOOL,
    "test_resize_downsample_scales_cubic_align_corners": FRACTIONAL,
    "test_resize_downsample_scales_linear_align_corners": FRACTIONAL,
    "test_training_dropout": DRAWN,
    "test_training_dropout_default": DRAWN,
    "test_training_dropout_default_mask": DRAWN,
    "test_training_dropout_mask": DRAWN,
}


@pytest.fixture(scope="module")
def results():
    return cases.run(sorted(NODE_CASES.iterdir()), *TOLERANCES)


def named(results, wanted):
    return [name for name, (outcome, _) in results.items() if outcome == wanted]


def load(name):
    folder = NODE_CASES / name
    model = onnx.load(folder / "model.onnx")

    def tensors(stem, values):
        data = folder / "test_data_set_0"
        return [onnx.load_tensor(data / f"{stem}_{index}.pb") for index in range(len(values))]

    return model, tensors("input", model.graph.input), tensors("output", model.graph.output)


def is_in_scope(graph):
    """Whether a case is in the default domain, with numeric tensors for inputs and outputs."""
    types = [value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)]
    is_numeric = not {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}.intersection(types)
    return is_numeric and all(node.domain in ("", "ai.onnx") for node in graph.node)


def test_every_default_domain_case_passes_or_has_a_stated_reason(results):
    graphs = {name: onnx.load(NODE_CASES / name / "model.onnx").graph for name in results}
    in_scope = {name: result for name, result in results.items() if is_in_scope(graphs[name])}
    assert len(in_scope) == IN_SCOPE
    assert set(named(results, "fail")) == EXCEPTIONS.keys()
    assert named(in_scope, "unsupported") == []
    assert len(named(in_scope, "pass")) == PASSING


def test_the_cases_that_pytorch_exported_at_opset_6_pass():
    folders = sorted(NODE_CASES.parent.glob("pytorch-*/test_*"))
    assert len(folders) > 100
    assert cases.not_passed(cases.run(folders, *TOLERANCES)) == {}


def make_constant(model, inputs):
    """Fields are then lifted into descriptors, and small tensors are folded."""
    for value, tensor in zip(model.graph.input, inputs, strict=True):
        tensor.name = value.name
        model.graph.initializer.append(tensor)
    del model.graph.input[:]
    return []


def name_dimensions(model, inputs):
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param = f"size_{dim.dim_value}"
    return inputs


def forget_shapes(model, inputs):
    for value in model.graph.input:
        value.type.tensor_type.ClearField("shape")
    return inputs


@pytest.mark.parametrize("change", [make_constant, name_dimensions, forget_shapes])
def test_results_do_not_depend_on_what_is_known_while_loading(results, tmp_path, change):
    folders = []
    for name in named(results, "pass"):
        model, inputs, outputs = load(name)
        fed = change(model, inputs)
        folders.append(cases.write(tmp_path / name, model, fed, outputs))
    assert cases.not_passed(cases.run(folders, *TOLERANCES)) == {}


def test_a_wrong_expectation_fails(tmp_path):
    model, inputs, _ = load("test_relu")
    folder = cases.write(tmp_path / "wrong", model, inputs, inputs)
    outcome, reason = cases.run([folder], *TOLERANCES)["wrong"]
    assert outcome == "fail"
    assert "output 0 has 0 at" in reason


# None is a size that a large machine could just allocate, and then spend minutes filling.
ODD_NUMBERS = [0, -1, 1, 2, 7, -9, -(2**31), 2**50, 2**62, 2**63 - 1, -(2**63)]


def spoil(rng, model, inputs):
    """Changes one integer attribute, one small integer input, or one input's shape."""
    attributes = [item for node in model.graph.node for item in node.attribute]
    integers = [item for item in attributes if item.type in (item.INT, item.INTS)]
    number = rng.choice(ODD_NUMBERS)
    if integers and rng.random() < 0.5:
        attribute = rng.choice(integers)
        if attribute.ints:
            attribute.ints[rng.randrange(len(attribute.ints))] = number
        else:
            attribute.i = number
    elif inputs:
        tensor = rng.choice(inputs)
        array = numpy_helper.to_array(tensor).copy()
        if array.dtype == np.int64 and array.size > 0 and rng.random() < 0.7:
            array.flat[rng.randrange(array.size)] = number
        else:
            rows = np.atleast_1d(array)
            array = rng.choice([rows[:0], rows[..., 1:], rows[None], rows.ravel(), rows.T])
        tensor.CopyFrom(numpy_helper.from_array(array))


def test_spoilt_cases_are_run_or_refused_but_never_crash(results, tmp_path):
    rng = random.Random(1)
    folders = []
    for name in named(results, "pass"):
        model, inputs, outputs = load(name)
        if len(model.graph.node) == 1 and model.graph.node[0].op_type != "Loop":
            spoil(rng, model, inputs)
            fed = rng.choice([make_constant, forget_shapes])(model, inputs)
            folders.append(cases.write(tmp_path / name, model, fed, outputs))
    reasons = cases.not_passed(cases.run(folders, *TOLERANCES))
    assert any(': layer "' in reason for reason in reasons.values())
    assert {name for name, reason in reasons.items() if "contradicts" in reason} == set()
