"""`draw` folds blocks that are alike, and no others, and tucks away what only prepares operands."""

import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import shapes
from graphs import graph, node, save, value
from pictures import counts, diagrams, draw, draw_whole, groups, names, tally, texts


def residual_chain(path, count, change=None, at=4, outputs=()):
    """Blocks of five layers, with names that say nothing. `change` alters one block's nodes."""
    nodes, weights = [], {"half": np.float32(0.5), "third": np.float32(1 / 3)}
    weights |= {"wide": np.ones((2, 2, 3, 3), "f"), "one": np.ones(1, np.int64)}
    for block in range(count):
        x, y = f"x{block}", f"x{block + 1}"
        a, b, c, d = (f"{letter}{block}" for letter in "abcd")
        weights[f"w{block}"] = np.random.default_rng(block).normal(size=(2, 2, 1, 1)).astype("f")
        own = [
            node("Conv", [x, f"w{block}"], a, auto_pad="SAME_UPPER"),
            node("LeakyRelu", a, b, alpha=0.1),
            node("Mul", [b, "half"], c),
            node("Sub", [c, a], d),
            node("Add", [d, x], y),
        ]
        if change and block == at:
            change(own)
        nodes += own
    for number, item in zip(random.Random(0).sample(range(9999), len(nodes)), nodes, strict=True):
        item.name = f"n{number}"
    return save(path, nodes, [value("x0", [1, 2, 4, 4])], [f"x{count}", *outputs], weights)


def rewire(index, port, name):
    return lambda nodes: nodes[index].input.__setitem__(port, name)


CHANGES = {
    "a field": lambda nodes: setattr(nodes[1].attribute[0], "f", 0.2),
    "an operator": lambda nodes: setattr(nodes[3], "op_type", "Div"),
    "a weight's shape": rewire(0, 1, "wide"),
    "a number": rewire(2, 1, "third"),
    "an inner edge": rewire(3, 1, "b4"),
    "the order of operands": lambda nodes: nodes[3].input.reverse(),
    "an edge from further back": rewire(3, 1, "x3"),
    "an edge from the input": rewire(3, 1, "x0"),
}


def standing_alone(layerwalk, model, root):
    """The outputs of the layers that are outside every block."""
    outputs = {item["name"]: item["outputs"][0] for item in layerwalk.json("show", model)["layers"]}
    folded = {name for repeat in groups(root, "repeat") for name in names(repeat)}
    return {outputs[name] for name in names(root) if name not in folded}


def test_large_models_fold_unless_expanded(layerwalk, tmp_path):
    small, large = (residual_chain(tmp_path / f"{count}.onnx", count) for count in (20, 21))
    assert counts(draw(layerwalk, small)) == []
    assert counts(draw(layerwalk, small, "--fold")) == [20]
    root = draw(layerwalk, large)
    assert texts(groups(root, "block")[0])[0] == "\u00d7 21"
    kinds = [texts(layer)[0] for layer in groups(root, "layer")]
    assert kinds == ["conv", "leaky_relu", "multiply", "subtract", "add"]
    assert counts(draw_whole(layerwalk, large)) == []


@pytest.mark.parametrize("change", CHANGES)
def test_a_block_that_differs_is_drawn_apart(layerwalk, tmp_path, change):
    model = residual_chain(tmp_path / "m.onnx", 10, CHANGES[change])
    root = draw(layerwalk, model, "--fold")
    # The third block is the last of its kind if the fifth takes its result.
    is_tapped = "further back" in change
    alone = {f"{letter}{block}" for letter in "abcd" for block in ([3, 4] if is_tapped else [4])}
    assert standing_alone(layerwalk, model, root) == alone | ({"x4", "x5"} if is_tapped else {"x5"})
    assert counts(root) == [3 if is_tapped else 4, 5]


def test_a_result_that_one_block_gives_out_is_not_lost(layerwalk, tmp_path):
    root = draw(layerwalk, residual_chain(tmp_path / "m.onnx", 10, outputs=["b4"]), "--fold")
    assert counts(root) == [5, 5]
    assert [pill.get("data-tensor") for pill in groups(root, "output")] == ["b4", "x10"]


def test_sub_graphs_must_be_alike_too(layerwalk, tmp_path):
    def block(index, operands):
        x = f"x{index}"
        inner = [node("Relu", x, "r"), node("Sub", operands.replace("x", x), "t")]
        branches = {"then_branch": graph(inner, [], ["t"]), "else_branch": graph([], [], [x])}
        return [
            node("If", "flag", f"y{index}", **branches),
            node("Neg", f"y{index}", f"x{index + 1}"),
        ]

    nodes = [item for i in range(10) for item in block(i, "x r" if i == 4 else "r x")]
    inputs = [value("x0", [2]), value("flag", [], bool)]
    assert counts(draw(layerwalk, save(tmp_path / "m.onnx", nodes, inputs, ["x10"]), "--fold")) == [
        4,
        5,
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_in_the_file_does_not_matter(layerwalk, tmp_path, seed):
    sketch = shapes.decoder(8)
    random.Random(seed).shuffle(sketch.nodes)
    assert counts(draw(layerwalk, sketch.save(tmp_path / "m.onnx")))[0] >= 7


def test_a_cache_and_skips_fold_with_their_blocks(layerwalk, tmp_path):
    root = draw(layerwalk, shapes.decoder(6, 5).save(tmp_path / "decoder.onnx"))
    assert counts(root) == [5, 6]
    ends = [texts(pill)[0] for pill in groups(root, "input") + groups(root, "output")]
    assert {"past.{0\u20265}.key", "present.{0\u20265}.value", "logits"} <= set(ends)
    assert len(ends) == 9
    root = draw(layerwalk, shapes.unet(12).save(tmp_path / "unet.onnx"))
    assert counts(root) == [12, 12]
    assert "13 tensors" in texts(root)
    draw_whole(layerwalk, shapes.decoder(20).save(tmp_path / "long.onnx"))


def test_shape_arithmetic_and_rounding_are_tucked_away(layerwalk, tmp_path):
    nodes = [
        node("QuantizeLinear", "x scale zero", "q"),
        node("DequantizeLinear", "q scale zero", "dq"),
        node("DequantizeLinear", "codes scale zero", "w"),
        node("Conv", "dq w", "conv"),
        node("Shape", "conv", "shape", end=1),
        node("Concat", "shape rest", "target", axis=0),
        node("Reshape", "conv target", "flat"),
        node("Size", "flat", "size"),
        node("QuantizeLinear", "flat scale zero", "last"),
    ]
    weights = {"scale": np.float32(0.1), "zero": np.int8(0), "rest": [-1]}
    weights["codes"] = np.ones((4, 3, 1, 1), np.int8)
    model = save(
        tmp_path / "m.onnx", nodes, [value("x", ["n", 3, 2, 2])], ["last", "size"], weights
    )
    root = draw(layerwalk, model, "--fold")
    assert names(root) == ["conv", "flat", "size", "last"]
    assert tally(root) == {"layers": 9, "drawn": 4, "tucked": 5}
    assert {"\u2039int8 4\u00d73\u00d71\u00d71\u203a", "via int8", "from shapes"} <= set(
        texts(root)
    )
    assert "q" in names(draw(layerwalk, model, "--fold", "--around", "q"))


def test_a_culprit_is_tagged_and_its_block_unfolded(layerwalk, tmp_path):
    good = residual_chain(tmp_path / "good.onnx", 24)
    bad = residual_chain(tmp_path / "bad.onnx", 24, CHANGES["a number"])
    layerwalk("trace", good, "-o", "t.db@a")
    layerwalk("trace", bad, "-o", "t.db@b")
    options = ["--overlay", "error", "--trace", "t.db@a", "--trace", "t.db@b"]
    root = draw(layerwalk, good, *options)
    assert counts(root) == [4, 19]
    tagged = [texts(layer) for layer in groups(root, "layer") if layer.get("data-category")]
    # A third in place of a half.
    name = next(
        item["name"] for item in layerwalk.json("show", good)["layers"] if item["outputs"] == ["c4"]
    )
    assert tagged == [["multiply", name, "b", "0.5", "error", "0.33", "culprit"]]
    assert "culprit" in texts(groups(root, "legend")[0])


def nearly_regular(seed):
    """Runs of random blocks, which take from near by or from one shared input, with a few slips."""
    chance, sketch = random.Random(seed), shapes.Sketch()
    made = [sketch.input("shared", 2), *(sketch.input(f"x{index}", 2) for index in range(6))]
    for _ in range(12):
        block = [
            (chance.choice(["Add", "Sub"]), [chance.choice([1, 1, 1, 2, 3, 6, 0]) for _ in "ab"])
            for _ in range(chance.randint(1, 6))
        ]
        for operator, distances in block * chance.randint(1, 12):
            inputs = [made[-distance] for distance in distances]
            if chance.random() < 0.02:
                inputs[1] = chance.choice(made)
            made.append(sketch.add(operator, *inputs))
            if chance.random() < 0.01:
                sketch.outputs.append(made[-1])
    sketch.outputs += [sketch.add("Neg", made[-1])]
    return sketch


@pytest.mark.parametrize("seed", range(8))
def test_a_folded_block_is_true_of_each_that_it_stands_for(layerwalk, tmp_path, seed):
    model = nearly_regular(seed).save(tmp_path / "m.onnx")
    assert counts(draw(layerwalk, model, "--fold"))
    layers = layerwalk.json("show", model)["layers"]
    layerwalk("draw", model, "--fold", "-o", "m.html")
    picture = re.search(r"^<svg .*?^</svg>", (tmp_path / "m.html").read_text(), re.S | re.M)[0]
    seen = []
    for boxes, edges, _, copies in diagrams(ElementTree.fromstring(picture), None):
        members = {
            place: [
                layers[int(entry.split(",")[0])] for entry in box.get("data-members").split(";")
            ]
            for place, box in enumerate(boxes)
            if box.get("class") == "layer"
        }
        ends = [tuple(map(int, edge.get("data-ends").split())) for edge in edges]
        drawn = sorted(pair for pair in ends if set(pair) <= set(members))
        for copy in range(copies):
            own = {place: stood_for[copy] for place, stood_for in members.items()}
            makers = {layer["outputs"][0]: place for place, layer in own.items()}
            real = [(makers.get(name), place) for place in own for name in own[place]["inputs"]]
            assert drawn == sorted(pair for pair in real if pair[0] is not None)
            assert all(own[place]["source_op"] == members[place][0]["source_op"] for place in own)
            seen += [layer["name"] for layer in own.values()]
    assert sorted(seen) == sorted(layer["name"] for layer in layers)


def test_branches_that_give_other_constants_are_not_folded(layerwalk, tmp_path):
    def counts(numbers):
        nodes = []
        for i, number in enumerate(numbers):
            branch = graph([], [], [f"k{i}"], {f"k{i}": np.float32(number)})
            nodes.append(node("If", "flag", f"t{i}", then_branch=branch, else_branch=branch))
            nodes.append(node("Add", f"x{i} t{i}", f"x{i + 1}"))
        inputs = [value("x0", [2]), value("flag", [], bool)]
        model = save(tmp_path / "m.onnx", nodes, inputs, [f"x{len(numbers)}"])
        layerwalk("draw", model, "--fold", "-o", "m.svg")
        return re.findall(r'data-count="(\d+)"', (tmp_path / "m.svg").read_text())

    assert counts([1] * 8) == ["8"]
    assert counts([1] * 4 + [2] * 4) == ["4", "4"]
