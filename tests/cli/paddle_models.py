"""Writes small Paddle models. Paddle itself infers their shapes, and translates them to JSON."""

import struct

import numpy as np
from conftest import absent

CODES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5}


def runtime():
    try:
        import paddle
    except ImportError:
        absent("paddlepaddle is not installed")
    return paddle


def record(array):
    """A weight, as Paddle stores it."""
    from paddle.base.proto import framework_pb2

    desc = framework_pb2.VarType.TensorDesc(data_type=CODES[array.dtype.name], dims=array.shape)
    header = desc.SerializeToString()
    return struct.pack("<IQIi", 0, 0, 0, len(header)) + header + array.tobytes()


class Model:
    """Each operator's first results are outputs of the model."""

    def __init__(self):
        self.paddle = runtime()
        with self.paddle.pir_utils.OldIrGuard():
            self.program = self.paddle.base.Program()
        self.block = self.program.global_block()
        self.weights, self.results, self.inputs = {}, [], 0
        self.random = np.random.default_rng(1)
        kinds = self.paddle.base.core.VarDesc.VarType
        self.feed = self.variable("feed", type=kinds.FEED_MINIBATCH, persistable=True)
        self.fetch = self.variable("fetch", type=kinds.FETCH_LIST, persistable=True)

    def variable(self, name, **details):
        with self.paddle.pir_utils.OldIrGuard():
            return self.block.create_var(name=name, **details)

    def append(self, kind, inputs, outputs, attributes):
        with self.paddle.pir_utils.OldIrGuard():
            self.block.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attributes)

    def input(self, name, *shape, dtype="float32"):
        variable = self.variable(name, shape=shape, dtype=dtype)
        self.append("feed", {"X": self.feed}, {"Out": variable}, {"col": self.inputs})
        self.inputs += 1
        return variable

    def weight(self, values, dtype="float32"):
        name = f"w{len(self.weights)}"
        array = self.weights[name] = np.array(values, dtype)
        return self.variable(name, shape=array.shape, dtype=dtype, persistable=True)

    def drawn(self, *shape):
        return self.weight(self.random.uniform(0.2, 1, shape))

    def op(self, kind, inputs, outputs="Out", name=None, parts=1, kept=1, also=(), **attributes):
        name = name or f"{kind}.{len(self.block.ops)}"
        slots = {
            slot: [
                self.variable(name + (f".{slot}{i}" if place or i else ""), dtype="float32")
                for i in range(parts)
            ]
            for place, slot in enumerate(outputs.split())
        }
        self.append(
            kind,
            inputs if isinstance(inputs, dict) else {"X": inputs},
            {**slots, **dict(also)},
            attributes,
        )
        results = [result for slot in list(slots.values())[:kept] for result in slot]
        self.results += results
        return results[0]

    def save(self, folder, form="pdmodel"):
        if not any(op.type == "fetch" for op in self.block.ops):
            for column, result in enumerate(self.results):
                self.append("fetch", {"X": result}, {"Out": self.fetch}, {"col": column})
        records = {name: record(self.weights[name]) for name in sorted(self.weights)}
        folder.mkdir(exist_ok=True)
        path = folder / ("__model__" if form in ("files", "params") else f"model.{form}")
        if form == "json":
            translated = self.paddle.pir.translate_to_pir(self.program.desc)
            self.paddle.base.core.serialize_pir_program(translated, str(path))
        else:
            path.write_bytes(self.program.desc.serialize_to_string())
        if form != "files":
            whole = "__params__" if form == "params" else "model.pdiparams"
            records = {whole: b"".join(records.values())}
        for name, content in records.items():
            (folder / name).write_bytes(content)
        return path


def common():
    m = Model()
    x = m.input("x", 1, 4, 8, 8)
    bounds = {"axes": [2, 3], "starts": [1, 2], "ends": [7, 6], "strides": [2, 1]}
    m.op("strided_slice", {"Input": x}, name="sliced", infer_flags=[1, 1], **bounds)
    reduced = m.op("reduce_mean", x, name="reduced", dim=[2, 3], keep_dim=True)
    m.op("squeeze2", reduced, "Out XShape", name="squeezed", axes=[-1, 2])
    same = {"strides": [2, 2], "padding_algorithm": "SAME"}
    m.op("pool2d", x, name="pooled", pooling_type="max", ksize=[3, 3], **same)
    weights = m.weight(np.arange(216).reshape(6, 4, 3, 3) / 216)
    product = m.op("conv2d", {"Input": x, "Filter": weights}, "Output", name="product", **same)
    m.results.pop()
    m.op("elementwise_add", {"X": product, "Y": m.weight(np.arange(6))}, name="convolved", axis=1)
    return m


def write_common(folder):
    """A Paddle convolution has no bias: it gives `product`, and an addition gives `convolved`."""
    return common().save(folder)
