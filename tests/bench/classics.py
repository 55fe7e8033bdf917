"""Well-known architectures at their real sizes, for overviews. Their weights are made by
ConstantOfShape, so the files are small."""

from numpy import float32
from onnx import TensorProto
from shapes import Sketch


class Classic(Sketch):
    def weight(self, *shape: int) -> str:
        return self.add("ConstantOfShape", self.constant(shape))

    def number(self, value: float) -> str:
        return self.constant(value, float32)

    def conv(self, source: str, widths: tuple[int, int], size: int, stride: int = 1) -> str:
        """With its batch norm."""
        weights = self.weight(widths[1], widths[0], size, size)
        result = self.add("Conv", source, weights, strides=[stride] * 2, pads=[size // 2] * 4)
        return self.add("BatchNormalization", result, *(self.weight(widths[1]) for _ in range(4)))

    def relu_conv(self, source: str, widths: tuple[int, int], size: int, stride: int = 1) -> str:
        return self.add("Relu", self.conv(source, widths, size, stride))

    def dense(self, source: str, inputs: int, outputs: int) -> str:
        return self.add("MatMul", source, self.weight(inputs, outputs))

    def rms_norm(self, source: str, width: int) -> str:
        square = self.add("ReduceMean", self.add("Pow", source, self.number(2)), axes=[-1])
        root = self.add("Sqrt", self.add("Add", square, self.number(1e-5)))
        normal = self.add("Mul", source, self.add("Div", self.number(1), root))
        return self.add("Mul", self.weight(width), normal)

    def cut(self, source: str, start: int, end: int, axis: int = -1) -> str:
        return self.add("Slice", source, *(self.constant([n]) for n in (start, end, axis)))

    def rotate(self, source: str, cos: str, sin: str, size: int) -> str:
        upper = self.add("Neg", self.cut(source, size // 2, size))
        turned = self.add("Concat", upper, self.cut(source, 0, size // 2), axis=-1)
        return self.add("Add", self.add("Mul", source, cos), self.add("Mul", turned, sin))


def backbone(net: Classic, size: int) -> list[tuple[str, int]]:
    """ResNet-50, and the result of each stage with its width."""
    net.enter("/stem")
    state = net.relu_conv(net.input("image", 1, 3, size, size), (3, 64), 7, 2)
    state = net.add("MaxPool", state, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages, width = [], 64
    for stage, blocks in enumerate([3, 4, 6, 3]):
        inner = 64 << stage
        for block in range(blocks):
            net.enter(f"/conv{stage + 2}.{block}")
            stride = 2 if stage > 0 and block == 0 else 1
            path = net.relu_conv(net.relu_conv(state, (width, inner), 1), (inner, inner), 3, stride)
            path = net.conv(path, (inner, 4 * inner), 1)
            shortcut = state if block > 0 else net.conv(state, (width, 4 * inner), 1, stride)
            state, width = net.add("Relu", net.add("Add", path, shortcut)), 4 * inner
        stages.append((state, width))
    return stages


def resnet50() -> Sketch:
    net = Classic()
    state, width = backbone(net, 224)[-1]
    net.enter("/head")
    state = net.add("Flatten", net.add("GlobalAveragePool", state))
    net.outputs.append(net.add("Softmax", net.dense(state, width, 1000), output="classes"))
    return net


def detector() -> Sketch:
    """A pyramid on three of the stages, and two heads on each of its levels."""
    net = Classic()
    features = backbone(net, 256)[:0:-1]
    net.enter("/neck")
    levels, above = [], ""
    for feature, width in features:
        level = net.conv(feature, (width, 256), 1)
        if above:
            scales = net.constant([1, 1, 2, 2], float32)
            level = net.add("Add", level, net.add("Resize", above, "", scales))
        levels.append(net.conv(level, (256, 256), 3))
        above = level
    for name, width in [("scores", 80), ("boxes", 4)]:
        net.enter(f"/{name}")
        ends = [net.conv(net.relu_conv(level, (256, 256), 3), (256, width), 3) for level in levels]
        flat = [net.add("Reshape", end, net.constant([1, width, -1])) for end in ends]
        net.outputs.append(net.add("Concat", *flat, axis=2, output=name))
    return net


def unet() -> Sketch:
    net = Classic()
    state, width, skips = net.input("image", 1, 1, 256, 256), 1, []
    for level in range(5):
        net.enter(f"/down.{level}")
        if level > 0:
            skips.append(state)
            state = net.add("MaxPool", state, kernel_shape=[2, 2], strides=[2, 2])
        wider = 64 << level
        state = net.relu_conv(net.relu_conv(state, (width, wider), 3), (wider, wider), 3)
        width = wider
    for level, skip in enumerate(reversed(skips)):
        net.enter(f"/up.{level}")
        half = width // 2
        state = net.add("ConvTranspose", state, net.weight(width, half, 2, 2), strides=[2, 2])
        state = net.relu_conv(net.add("Concat", skip, state, axis=1), (width, half), 3)
        state, width = net.relu_conv(state, (half, half), 3), half
    net.outputs.append(net.conv(state, (width, 2), 1))
    return net


def llama(blocks: int = 30) -> Sketch:
    """With the sizes of SmolLM2-135M: nine heads of 64, which share three heads of keys."""
    net = Classic()
    ids = net.input("input_ids", 1, "length", dtype=TensorProto.INT64)
    positions = net.input("position_ids", 1, "length", dtype=TensorProto.INT64)
    mask = net.input("attention_mask", 1, "total", dtype=TensorProto.INT64)
    net.enter("/model")
    state = net.add("Gather", net.weight(49152, 576), ids)
    mask = net.add("Sub", net.number(1), net.add("Cast", mask, to=TensorProto.FLOAT))
    mask = net.add("Mul", mask, net.number(-1e4))
    angles = net.add("Cast", positions, to=TensorProto.FLOAT)
    angles = net.add("Mul", net.add("Unsqueeze", angles, net.constant([1, 3])), net.weight(64))
    cos, sin = net.add("Cos", angles), net.add("Sin", angles)

    def split(source: str, heads: int) -> str:
        parts = net.add(
            "Reshape", net.dense(source, 576, 64 * heads), net.constant([1, -1, heads, 64])
        )
        return net.add("Transpose", parts, perm=[0, 2, 1, 3])

    def recall(new: str, name: str) -> str:
        past = net.input(f"past.{name}", 1, 3, "past", 64)
        net.outputs.append(net.add("Concat", past, new, axis=2, output=f"present.{name}"))
        shared = net.add("Unsqueeze", net.outputs[-1], net.constant([2]))
        shared = net.add("Expand", shared, net.constant([1, 1, 3, 1, 1]))
        return net.add("Reshape", shared, net.constant([1, 9, -1, 64]))

    for block in range(blocks):
        net.enter(f"/model/layers.{block}")
        normal = net.rms_norm(state, 576)
        query = net.rotate(split(normal, 9), cos, sin, 64)
        key = recall(net.rotate(split(normal, 3), cos, sin, 64), f"{block}.key")
        value = recall(split(normal, 3), f"{block}.value")
        scores = net.add("MatMul", query, net.add("Transpose", key, perm=[0, 1, 3, 2]))
        shares = net.add("Softmax", net.add("Add", net.add("Div", scores, net.number(8)), mask))
        mixed = net.add("Transpose", net.add("MatMul", shares, value), perm=[0, 2, 1, 3])
        joined = net.add("Reshape", mixed, net.constant([1, -1, 576]))
        state = net.add("Add", state, net.dense(joined, 576, 576))
        normal = net.rms_norm(state, 576)
        gate = net.dense(normal, 576, 1536)
        gate = net.add("Mul", gate, net.add("Sigmoid", gate))
        wide = net.add("Mul", gate, net.dense(normal, 576, 1536))
        state = net.add("Add", state, net.dense(wide, 1536, 576))
    net.enter("/model/head")
    weights = net.weight(576, 49152)
    net.outputs.append(net.add("MatMul", net.rms_norm(state, 576), weights, output="logits"))
    return net
