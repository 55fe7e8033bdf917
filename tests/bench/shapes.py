"""Models whose graphs are hard to cut, for the drawing benchmark and its tests."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Sketch:
    """Collects nodes, each named after its scope, and weights of ones."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[str] = []
        self.scope = ""
        self.count = 0

    def enter(self, scope: str) -> None:
        self.scope, self.count = scope, 0

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: object) -> str:
        self.count += 1
        name = f"{self.scope}/{operator}_{self.count}"
        node = helper.make_node(operator, inputs, [output or name + ":0"], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def constant(self, values: object, dtype: type = np.int64) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.constant(np.ones(shape), np.float32)

    def input(self, name: str, *shape: int | str, dtype: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def save(self, path: Path) -> Path:
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "sketch", self.inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
        return path


def heads(sketch: Sketch, source: str) -> str:
    product = sketch.add("MatMul", source, sketch.weight(8, 8))
    split = sketch.add("Reshape", product, sketch.constant([1, -1, 2, 4]))
    return sketch.add("Transpose", split, perm=[0, 2, 1, 3])


def attend(sketch: Sketch, query: str, key: str, value: str, mask: str) -> str:
    scores = sketch.add("MatMul", query, sketch.add("Transpose", key, perm=[0, 1, 3, 2]))
    shares = sketch.add("Softmax", sketch.add("Add", scores, mask))
    mixed = sketch.add("Transpose", sketch.add("MatMul", shares, value), perm=[0, 2, 1, 3])
    joined = sketch.add("Reshape", mixed, sketch.constant([1, -1, 8]))
    return sketch.add("MatMul", joined, sketch.weight(8, 8))


def feed_forward(sketch: Sketch, source: str) -> str:
    normal = sketch.add("LayerNormalization", source, sketch.weight(8))
    wide = sketch.add("Relu", sketch.add("MatMul", normal, sketch.weight(8, 16)))
    return sketch.add("Add", source, sketch.add("MatMul", wide, sketch.weight(16, 8)))


def decoder(blocks: int, encoder_blocks: int = 0) -> Sketch:
    """Each block has a KV cache of its own, and all share a mask and a rotation: 28 layers a block.
    After an encoder, each also attends to that."""
    sketch = Sketch()
    state = sketch.input("embedded", 1, 1, 8)
    mask = sketch.add("Log", sketch.input("mask", 1, 1, 1, "total"))
    turn = sketch.add("Cos", sketch.input("angles", 1, 1, 1, 4))
    memory = sketch.input("source", 1, "total", 8) if encoder_blocks else ""
    for block in range(encoder_blocks):
        sketch.enter(f"/encoder.{block}")
        query, key, value = (heads(sketch, memory) for _ in range(3))
        memory = sketch.add("Add", memory, attend(sketch, query, key, value, mask))
        memory = feed_forward(sketch, memory)
    for block in range(blocks):
        sketch.enter(f"/decoder.{block}")
        normal = sketch.add("LayerNormalization", state, sketch.weight(8))
        query, key = (sketch.add("Mul", heads(sketch, normal), turn) for _ in range(2))
        for name, new in [("key", key), ("value", heads(sketch, normal))]:
            past = sketch.input(f"past.{block}.{name}", 1, 2, "past", 4)
            whole = sketch.add("Concat", past, new, axis=2, output=f"present.{block}.{name}")
            sketch.outputs.append(whole)
        key, value = sketch.outputs[-2:]
        state = sketch.add("Add", state, attend(sketch, query, key, value, mask))
        if memory:
            query, key, value = (heads(sketch, source) for source in (state, memory, memory))
            state = sketch.add("Add", state, attend(sketch, query, key, value, mask))
        state = feed_forward(sketch, state)
    sketch.enter("/head")
    sketch.outputs.append(sketch.add("MatMul", state, sketch.weight(8, 32), output="logits"))
    return sketch


def unet(levels: int, varied: bool = False) -> Sketch:
    """Each level on the way down feeds its mirror on the way up: 10 layers a level. If `varied`,
    the widths follow no pattern, so that nothing repeats."""
    sketch = Sketch()
    widths = np.random.default_rng(0).integers(1, 13, levels) if varied else [2] * levels
    state, width = sketch.input("image", 1, 2, 16, 16), 2
    skips = []

    def conv(source: str, inputs: int, outputs: int) -> str:
        weights = sketch.weight(outputs, inputs, 3, 3)
        return sketch.add("Relu", sketch.add("Conv", source, weights, pads=[1] * 4))

    for level, wider in enumerate(map(int, widths)):
        sketch.enter(f"/down.{level}")
        skips.append((conv(conv(state, width, wider), wider, wider), wider))
        state, width = sketch.add("MaxPool", skips[-1][0], kernel_shape=[1, 1]), wider
    for level, (skip, narrower) in enumerate(reversed(skips)):
        sketch.enter(f"/up.{level}")
        joined = sketch.add("Concat", state, skip, axis=1)
        state, width = conv(conv(joined, width + narrower, narrower), narrower, narrower), narrower
    sketch.outputs.append(state)
    return sketch


def tangle(layers: int) -> Sketch:
    """Each layer adds two earlier ones, taken at random."""
    sketch = Sketch()
    random = np.random.default_rng(0)
    made = [sketch.input("x", 2)]
    for count in range(1, layers + 1):
        made.append(sketch.add("Add", *(made[i] for i in random.integers(0, count, 2))))
    sketch.outputs.append(made[-1])
    return sketch


def streaming(blocks: int, varied: bool = False) -> Sketch:
    """One input holds every block's cache, and the file cuts it up before all else. The new caches
    are joined at the end. If `varied`, their lengths follow no pattern."""
    sketch = Sketch()
    lengths = np.random.default_rng(0).integers(1, 9, blocks) if varied else [2] * blocks
    ends = np.cumsum(lengths)
    state, cache = sketch.input("frame", 1, 4, 1), sketch.input("cache", 1, 4, int(ends[-1]))

    def cut(source: str, start: int, end: int) -> str:
        return sketch.add("Slice", source, *(sketch.constant([n]) for n in (start, end, 2)))

    sketch.enter("/cache")
    pasts = [cut(cache, end - length, end) for end, length in zip(ends, lengths, strict=True)]
    kept = []
    for block, (past, length) in enumerate(zip(pasts, map(int, lengths), strict=True)):
        sketch.enter(f"/block.{block}")
        window = sketch.add("Concat", past, state, axis=2)
        kept.append(cut(window, 1, length + 1))
        wide = sketch.add("Relu", sketch.add("Conv", window, sketch.weight(8, 4, length + 1)))
        state = sketch.add("Add", state, sketch.add("Conv", wide, sketch.weight(4, 8, 1)))
    sketch.enter("/end")
    sketch.outputs += [state, sketch.add("Concat", *kept, axis=2, output="next_cache")]
    return sketch
