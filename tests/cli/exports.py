"""Checks a model's export against the model itself, whatever its format."""

import numpy as np
import onnx
import onnxruntime


def check(layerwalk, path, *options, opset=None, relative=1e-4, widen=False, also=()):
    """The export passes ONNX's checker, and gives on ONNX Runtime what its source gives on the
    reference. `options` choose the inputs. Outputs that are drawn at random are left out. With
    `widen`, both compute float16 in float32, so that rounding cannot reorder what is selected."""
    options += ("-b", "reference:precision=f32") if widen else ()
    folder = layerwalk.folder
    for name in ("source.db", "source.npz"):
        (folder / name).unlink(missing_ok=True)
    layerwalk("export", path, "-o", "export.onnx", *(["--opset", opset] if opset else []))
    layerwalk("trace", path, "-o", "source.db", *options)
    layerwalk("dump", "source.db", "-o", "source.npz")
    arrays = np.load(folder / "source.npz")
    shown = layerwalk.json("show", path)
    model = onnx.load(folder / "export.onnx")
    if all(entry.domain == "" for entry in model.opset_import):
        onnx.checker.check_model(model, full_check=True)
    for side in ("input", "output"):
        names = [port.name for port in getattr(model.graph, side)]
        assert names == [port["name"] for port in shown[f"{side}s"]]

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    # `also` names inner tensors to compare, for a model whose outputs are all drawn at random.
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in also)
    source = model.SerializeToString() if also else folder / "export.onnx"
    session = onnxruntime.InferenceSession(source, settings)
    inputs = {port.name: arrays[port.name] for port in model.graph.input}
    if widen:
        session = onnxruntime.InferenceSession(widened(model).SerializeToString(), settings)
        inputs = {name: array.astype(np.float32) for name, array in inputs.items()}
    results = session.run(None, inputs)
    drawn = drawn_at_random(shown["layers"])
    compared = 0
    for port, actual in zip(model.graph.output, results, strict=True):
        if port.name in arrays and port.name not in drawn:
            expected = arrays[port.name]
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), port.name
            peak = np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=0)
            slack = (relative * peak + 1e-6) if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual, expected, 0, slack, err_msg=port.name)
            compared += 1
    assert compared > 0
    return model


def widened(model):
    half, single = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    graph = model.graph
    for port in (*graph.input, *graph.output, *graph.value_info):
        if port.type.tensor_type.elem_type == half:
            port.type.tensor_type.elem_type = single
    for weight in graph.initializer:
        if weight.data_type == half:
            values = onnx.numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    for node in graph.node:
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", half):
                attribute.i = single
    return model


def drawn_at_random(layers):
    drawn = set()
    for layer in layers:
        if layer["kind"] in ("random", "bernoulli", "multinomial") or drawn & set(layer["inputs"]):
            drawn |= set(layer["outputs"]) - {None}
    return drawn
