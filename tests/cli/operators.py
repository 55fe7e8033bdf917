"""Checks one operator on the reference backend against ONNX Runtime, over seeded random draws."""

import cases
import graphs
import numpy as np
import onnx
import onnxruntime

MICROSOFT = "com.microsoft"


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def maybe(rng, operand):
    return pick(rng, operand, None)


def sizes(rng, count, highest=4):
    return rng.integers(1, highest + 1, count).tolist()


def plain_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options)


def write_case(folder, operator, operands, attributes, outputs="y"):
    """An operator is ONNX Runtime's own unless its name starts with a dot."""
    data = np.asarray(operands[0])
    names = ["-" if item is None else f"x{index}" for index, item in enumerate(operands)]
    weights = {name: item for name, item in zip(names, operands, strict=True) if name != "-"}
    del weights["x0"]
    domain = "" if operator.startswith(".") else MICROSOFT
    path = graphs.save(
        folder.with_suffix(".onnx"),
        [graphs.node(operator.lstrip("."), names, outputs, domain=domain, **attributes)],
        [graphs.value("x0", data.shape, data.dtype)],
        [name for name in outputs.split() if name != "-"],
        weights,
        opset=14,
        domains=[MICROSOFT],
    )
    return cases.write(folder, onnx.load(path), [data], plain_session(path).run(None, {"x0": data}))


def assert_survives_odd_shapes(folder, draw, count=25):
    """With one operand reshaped, a case is run or refused, and its shapes are inferred rightly."""
    folders = []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        whole = write_case(folder / f"whole_{seed}", *draw(rng))
        data = whole / "test_data_set_0"
        model = onnx.load(whole / "model.onnx")
        model.graph.input[0].type.tensor_type.ClearField("shape")
        first = onnx.load_tensor(data / "input_0.pb")
        tensor = pick(rng, first, *model.graph.initializer)
        rows = np.atleast_1d(onnx.numpy_helper.to_array(tensor))
        odd = pick(rng, rows[:0], rows[..., :0], rows[..., 1:], rows[None], rows.ravel(), rows.T)
        tensor.CopyFrom(onnx.numpy_helper.from_array(odd, tensor.name))
        outputs = [onnx.load_tensor(path) for path in sorted(data.glob("output_*"))]
        folders.append(cases.write(folder / f"odd_{seed}", model, [first], outputs))
    reasons = cases.not_passed(cases.run(folders, 1e-4, 2e-5)).values()
    assert reasons
    assert [reason for reason in reasons if "contradicts" in reason or "despite" in reason] == []


def assert_matches(folder, draw, count=40):
    """`draw` gives an operator, its inputs (None if left out), attributes, and perhaps outputs."""
    drawn = {f"seed_{seed}": draw(np.random.default_rng(seed)) for seed in range(count)}
    folders = [write_case(folder / name, *case) for name, case in drawn.items()]
    failures = cases.not_passed(cases.run(folders, 1e-4, 2e-5))

    def describe(operator, operands, attributes, *_):
        return operator, [item if item is None else np.shape(item) for item in operands], attributes

    assert not failures, "\n".join(
        f"{name}: {describe(*drawn[name])}: {reason}" for name, reason in failures.items()
    )
