"""Writes IR models with OpenVINO's own graph builder, and runs them on OpenVINO itself."""

from functools import cache

import numpy as np
import openvino as ov
import openvino.opset16 as op

PUBLIC = [
    "face-adas-0001-fp16",
    "face-retail-0004-fp16",
    "face-retail-0004-int8",
    "gesture-classifier",
    "gesture-embedder",
    "landmarks-0009-fp16",
    "landmarks-0009-fp32",
    "open-closed-eye-fp16",
    "open-closed-eye-fp32",
]


def ints(*values):
    return op.constant(np.array(values, np.int64))


def scalar(value, dtype=np.int64):
    return op.constant(np.array(value, dtype))


@cache
def int8_saturates():
    """Whether OpenVINO's int8 products are wrong on this processor. Without VNNI it adds each two
    products of codes in 16 bits, which two of 255 x 127 do not fit."""
    x = op.parameter([1, 32, 4, 4], np.float32)
    bounds = [op.constant(np.float32(bound)) for bound in (0, 255, 0, 255)]
    codes = op.convert(op.constant(np.full((32, 32, 1, 1), 127, np.int8)), "f32")
    weights = op.multiply(codes, op.constant(np.float32(0.5)))
    y = op.convolution(op.fake_quantize(x, *bounds, 256), weights, [1, 1], [0, 0], [0, 0], [1, 1])
    compiled = ov.compile_model(ov.Model([y], [x]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return not np.allclose(compiled(np.full((1, 32, 4, 4), 255, "f4"))[0], 32 * 255 * 127 * 0.5)


class Model:
    """Many small cases side by side, each a named output."""

    def __init__(self):
        self.random = np.random.default_rng(7)
        self.parameters, self.inputs, self.results, self.sinks = [], {}, {}, []

    def given(self, array, name=None, shape=None):
        name = name or f"in{len(self.inputs)}"
        parameter = op.parameter(shape or array.shape, array.dtype, name=name)
        parameter.output(0).set_names({name})
        self.parameters.append(parameter)
        self.inputs[name] = array
        return parameter

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, *shape):
        return self.given(self.normal(*shape))

    def uniform(self, low, high, *shape):
        return self.given(self.random.uniform(low, high, shape).astype(np.float32))

    def weights(self, *shape):
        return op.constant(self.normal(*shape) / 2)

    def add(self, name, node):
        outputs = node.outputs() if isinstance(node, ov.Node) else [node]
        for index, output in enumerate(outputs):
            self.results[f"{name}.{index}" if index else name] = output

    def save(self, path, compress=False):
        for name, output in self.results.items():
            output.set_names({name})
        results = [op.result(output) for output in self.results.values()]
        ov.save_model(
            ov.Model(results, self.sinks, self.parameters), path, compress_to_fp16=compress
        )
        np.savez(path.with_suffix(".npz"), **self.inputs)
        return path

    def run(self, path):
        settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
        results = ov.compile_model(path, "CPU", settings)(self.inputs)
        return {name: results[name] for name in self.results}


def write_common(folder):
    model = Model()
    x = model.given(model.normal(1, 4, 8, 8), "x")
    model.add("sliced", op.slice(x, ints(1, 2), ints(7, 6), ints(2, 1), ints(2, 3)))
    reduced = op.reduce_mean(x, ints(2, 3), True)
    model.add("reduced", reduced)
    model.add("squeezed", op.squeeze(reduced, ints(2, 3)))
    pooled = op.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [3, 3], auto_pad="same_upper")
    model.add("pooled", pooled.output(0))
    weights = op.constant((np.arange(216).reshape(6, 4, 3, 3) / 216).astype(np.float32))
    convolved = op.convolution(x, weights, [2, 2], [0, 0], [0, 0], [1, 1], "same_upper")
    bias = op.constant(np.arange(6, dtype=np.float32).reshape(1, 6, 1, 1))
    model.add("convolved", op.add(convolved, bias))
    return model.save(folder / "common.xml")
