"""Writes Barracuda models, each layer with the result that numpy expects of it."""

import struct

import numpy as np

CONV, MAX_POOL, ACTIVATION, SLICE, LOAD = 20, 25, 50, 211, 255
SAME = [-1]


def ints(values):
    return struct.pack(f"<i{len(values)}i", len(values), *values)


def text(name):
    return struct.pack("<i", len(name.encode())) + name.encode()


def listed(items):
    return struct.pack("<i", len(items)) + b"".join(items)


class Model:
    def __init__(self):
        self.inputs, self.expected = {}, {}
        self.layers, self.memories, self.outputs = [], [], []
        self.data = b""
        self.random = np.random.default_rng(0)

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, name, array):
        self.inputs[name] = np.float32(array)
        return self.inputs[name]

    def layer(self, code, inputs, expected=None, name=None, weights=(), **given):
        """`weights` are pairs of name and array. With `expected`, the result is an output."""
        name = name or f"layer{len(self.layers)}"
        fields = {"activation": 0, "pad": [0] * 4, "stride": [], "pool": []}
        fields |= {"axis": -1, "alpha": 1, "beta": 0, **given}
        entries = []
        for key, array in weights:
            shape = [1] * (4 - array.ndim) + list(array.shape)
            place = struct.pack("<qii", len(self.data) // 4, 4, array.size)
            entries.append(text(key) + ints(shape) + place)
            self.data += np.float32(array).tobytes()
        self.layers.append(
            text(name)
            + struct.pack("<4i", code, fields["activation"], 0, 0)
            + b"".join(ints(fields[key]) for key in ("pad", "stride", "pool"))
            + struct.pack("<iffi", fields["axis"], fields["alpha"], fields["beta"], 0)
            + listed([text(source) for source in inputs])
            + listed(entries)
        )
        if expected is not None:
            self.expected[name] = expected
            self.outputs.append(name)
        return name

    def save(self, path, version=16):
        path.write_bytes(
            struct.pack("<q", version)
            + listed([text(name) + ints(array.shape) for name, array in self.inputs.items()])
            + listed([text(name) for name in self.outputs])
            + listed([ints(shape) + text(old) + text(new) for shape, old, new in self.memories])
            + listed(self.layers)
            + self.data
        )
        return path


def write_common(folder):
    """The format has no mean over two axes but global pooling, and no squeeze."""
    m = Model()
    m.input("x", np.zeros([1, 8, 8, 4]))
    kernel = (np.arange(216).reshape(6, 4, 3, 3) / 216).transpose(2, 3, 1, 0)
    m.layer(SLICE, ["x"], name="sliced", pad=[0, 1, 2, 0], pool=[0, 7, 6, 0], stride=[1, 2, 1, 1])
    m.layer(MAX_POOL, ["x"], name="pooled", pad=SAME, pool=[3, 3], stride=[2, 2])
    weights = [("kernel", kernel), ("bias", np.arange(6))]
    m.layer(CONV, ["x"], name="convolved", weights=weights, pad=SAME, stride=[2, 2])
    m.outputs = ["sliced", "pooled", "convolved"]
    return m.save(folder / "common.nn")
