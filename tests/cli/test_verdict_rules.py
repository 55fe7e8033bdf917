"""The rules of a verdict on two files. ONNX Runtime says whether a caller would see a change."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import graph, node, save, value

RANDOM = np.random.default_rng(0)
IMAGE = value("x", [1, 4, 6, 6])
WEIGHTS = {f"w{i}": RANDOM.normal(0, 0.2, (4, 4, 3, 3)).astype("f4") for i in range(12)}
WEIGHTS |= {"b": RANDOM.normal(size=4).astype("f4"), "gain": np.arange(1, 5, dtype="f4")}


def write(path, nodes, outputs=("y",), inputs=(IMAGE,), opset=17, **weights):
    known = WEIGHTS | weights
    inner = [part.g for layer in nodes for part in layer.attribute if part.HasField("g")]
    layers = [*nodes, *(layer for body in inner for layer in body.node)]
    used = {name: known[name] for layer in layers for name in layer.input if name in known}
    return save(path, nodes, list(inputs), list(outputs), used, opset=opset)


def conv(source, result, index, **fields):
    return node("Conv", f"{source} w{index}", result, name=f"conv{index}", pads=[1] * 4, **fields)


def blocks(count=4, source="x", after=None):
    """Residual blocks. `after` has a change to the nodes of each block that it has the index of."""
    nodes = []
    for i in range(count):
        block = [
            conv(source, f"c{i}", i),
            node("Relu", f"c{i}", f"r{i}", name=f"relu{i}"),
            node("Tanh", f"r{i}", f"t{i}", name=f"tanh{i}"),
            node("Add", f"t{i} {source}", "y" if i == count - 1 else f"s{i}", name=f"add{i}"),
        ]
        nodes += (after or {}).get(i, list)(block)
        source = f"s{i}"
    return nodes


def scrambled(path):
    """The same model, with other inner names and its layers in another order that is valid."""
    model = onnx.load(path)
    ports = {port.name for port in (*model.graph.input, *model.graph.output)}
    for weight in model.graph.initializer:
        weight.name = f"other/{weight.name}"
    for layer in model.graph.node:
        layer.name = f"other/{layer.name or layer.output[0]}"
        for names in (layer.input, layer.output):
            names[:] = [name if name in ports else f"other/{name}" for name in names]
    waiting, ordered = list(model.graph.node), []
    while waiting:
        made = {name for layer in waiting for name in layer.output}
        ordered.append([layer for layer in waiting if not made & set(layer.input)][-1])
        waiting.remove(ordered[-1])
    del model.graph.node[:]
    model.graph.node.extend(ordered)
    onnx.save(model, path.with_name(f"other-{path.name}"))
    return path.with_name(f"other-{path.name}")


def answers(path, **given):
    session = onnxruntime.InferenceSession(path)
    random = np.random.default_rng(1)
    made = {port.name: random.normal(size=port.shape).astype("f4") for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, made | given), strict=True))


def differ(first, second, **given):
    own, other = answers(first, **given), answers(second, **given)
    return any(not np.allclose(own[name], other[name], atol=1e-4) for name in own)


def only_culprit(layerwalk, first, second, *options):
    """It has the same layers in either order, and whatever the names."""
    found = []
    for files in ((first, second), (second, first), (first, scrambled(second))):
        (culprit,) = layerwalk.json("compare", *files, *options, status=1)["culprits"]
        assert culprit["cause"] == "models_differ"
        found.append(culprit)
    layers = [{name.removeprefix("other/") for name in item["layers"]} for item in found]
    assert layers[0] == layers[1] == layers[2]
    return layers[0], found[0]["detail"]


def turn(source, result):
    return node("Transpose", source, result, name="stray", perm=[0, 1, 3, 2])


def with_turn_after_conv(block):
    block[1].input[0] = "turned"
    return [block[0], turn(block[0].output[0], "turned"), *block[1:]]


def with_turn_at_the_end(block):
    block[-1].output[0] = "almost"
    return [*block, turn("almost", "y")]


STRAY_TRANSPOSES = {
    "input": lambda: [turn("x", "turned"), *blocks(source="turned")],
    "inside": lambda: blocks(after={1: with_turn_after_conv}),
    "output": lambda: blocks(after={3: with_turn_at_the_end}),
}


@pytest.mark.parametrize("place", STRAY_TRANSPOSES)
def test_a_stray_transpose_is_named_where_it_is(layerwalk, tmp_path, place):
    files = (
        write(tmp_path / "a.onnx", blocks()),
        write(tmp_path / "b.onnx", STRAY_TRANSPOSES[place]()),
    )
    assert differ(*files)
    assert only_culprit(layerwalk, *files) == ({"stray"}, 'Only b has permute "stray".')


def test_a_layout_that_the_shapes_declare_agrees_and_is_said(layerwalk, tmp_path):
    to_first = node("Transpose", "x", "first", perm=[0, 3, 1, 2])
    last = write(
        tmp_path / "b.onnx", [to_first, *blocks(source="first")], inputs=[value("x", [1, 6, 6, 4])]
    )
    notes = layerwalk.json("compare", write(tmp_path / "a.onnx", blocks()), last)["notes"]
    assert any('Input "x" of b' in note and "[0, 2, 3, 1]" in note for note in notes)


@pytest.mark.parametrize(("declared", "status"), [(["n", "t", 3], 1), ([3, "t", "n"], 0)])
def test_an_output_may_be_transposed_only_as_declared(layerwalk, tmp_path, declared, status):
    given = [value("x", ["n", "t", 3])]
    first = write(tmp_path / "a.onnx", [node("Tanh", "x", "y")], [value("y", ["n", "t", 3])], given)
    nodes = [node("Tanh", "x", "t"), node("Transpose", "t", "y", name="stray")]
    second = write(tmp_path / "b.onnx", nodes, [value("y", declared)], given)
    report = layerwalk.json("compare", first, second, status=status)
    assert [culprit["layers"] for culprit in report["culprits"]] == [["stray"]] * status


def test_a_wrong_connection_is_named_at_its_reader(layerwalk, tmp_path):
    def skips_further(block):
        block[-1].input[1] = "s0"
        return block

    files = (
        write(tmp_path / "a.onnx", blocks()),
        write(tmp_path / "b.onnx", blocks(after={2: skips_further})),
    )
    assert differ(*files)
    assert only_culprit(layerwalk, *files) == ({"add2"}, 'Input 1 is "s1" in a and "s0" in b.')


def test_a_skipped_convolution_is_named_however_far_its_reader(layerwalk, tmp_path):
    def model(name, nodes):
        tail = [node("Transpose", f"t{i}", f"t{i + 1}", perm=[0, 1, 3, 2]) for i in range(6)]
        return write(tmp_path / name, [*nodes, *tail, node("Tanh", "t6", "y", name="reader")])

    files = (
        model("a.onnx", [conv("x", "c", 0), conv("c", "t0", 1)]),
        model("b.onnx", [conv("x", "t0", 0)]),
    )
    assert differ(*files)
    layers, detail = only_culprit(layerwalk, *files)
    assert "conv1" in layers and len(layers) <= 2 and 'Only a has conv "conv1"' in detail


def test_slices_that_a_transpose_makes_change_places(layerwalk, tmp_path):
    def model(name, first):
        nodes = [
            *first,
            node("Slice", f"{'turned' if first else 'x'} upper lower axes", "p"),
            node("Slice", f"{'turned' if first else 'x'} left right axes", "q"),
            node("Reshape", "p flat", "u"),
            node("Reshape", "q flat", "v"),
            node("Sub", "u v", "y", name="reader"),
        ]
        bounds = {"upper": [0, 1], "lower": [1, 2], "left": [1, 0], "right": [2, 1]}
        numbers = {key: np.array(item) for key, item in bounds.items()}
        return write(tmp_path / name, nodes, axes=np.array([2, 3]), flat=np.array([4]), **numbers)

    files = model("a.onnx", []), model("b.onnx", [turn("x", "turned")])
    assert differ(*files)
    assert only_culprit(layerwalk, *files)[0] == {"stray", "reader"}


def test_a_file_that_cannot_run_the_inputs_is_told_where_it_differs(layerwalk, tmp_path):
    def model(name, order):
        nodes = [node("Transpose", "x", "t", perm=order), node("MatMul", "t x", "y", name="square")]
        return write(tmp_path / name, nodes, inputs=[value("x", ["rows", "columns"])])

    files = model("a.onnx", [1, 0]), model("b.onnx", [0, 1])
    refusal = layerwalk("compare", *files, "--shape", "x=3x5", status=2).stderr
    assert "side b" in refusal and 'the files differ, first at "square"' in refusal


def heads(first, second):
    return [conv("x", "c", 0), conv("c", first, 1), conv("c", second, 2)]


def test_outputs_of_one_name_are_never_crossed(layerwalk, tmp_path):
    files = (
        write(tmp_path / "a.onnx", heads("boxes", "scores"), ["boxes", "scores"]),
        write(tmp_path / "b.onnx", heads("scores", "boxes"), ["boxes", "scores"]),
    )
    assert differ(*files)
    layers, detail = only_culprit(layerwalk, *files)
    assert layers == {"conv1", "conv2"} and 'Output "boxes" of a is "scores" in b' in detail


def test_inputs_of_one_name_are_never_crossed(layerwalk, tmp_path):
    def model(name, first, second):
        nodes = [conv(first, "c", 0), conv(second, "d", 1), node("Mul", "c d", "y")]
        return write(tmp_path / name, nodes, inputs=[IMAGE, value("z", [1, 4, 6, 6])])

    files = model("a.onnx", "x", "z"), model("b.onnx", "z", "x")
    assert differ(*files)
    layers, detail = only_culprit(layerwalk, *files)
    assert layers == {"conv0", "conv1"} and 'is "x" in a and "z" in b' in detail


def test_outputs_that_are_renamed_or_moved_agree_with_a_note(layerwalk, tmp_path):
    first = write(tmp_path / "a.onnx", heads("boxes", "scores"), ["boxes", "scores"])
    renamed = write(tmp_path / "b.onnx", heads("one", "two"), ["two", "one"])
    assert (
        'Output "boxes" of a is "one" in b.' in layerwalk.json("compare", first, renamed)["notes"]
    )
    moved = write(tmp_path / "c.onnx", heads("boxes", "scores"), ["scores", "boxes"])
    notes = layerwalk.json("compare", first, moved)["notes"]
    assert 'Output "boxes" is number 0 in a and 1 in b.' in notes


def test_an_output_that_one_file_lacks_is_not_agreed_on(layerwalk, tmp_path):
    both = write(tmp_path / "a.onnx", heads("boxes", "scores"), ["boxes", "scores"])
    one = write(tmp_path / "b.onnx", heads("boxes", "scores")[:2], ["boxes"])
    for files in ((both, one), (one, both)):
        refusal = layerwalk("compare", *files, status=2).stderr
        assert '2 tensors agree, but this was not judged: output "scores"' in refusal
        first_line = layerwalk("compare", *files, "--allow-unjudged").stdout.splitlines()[0]
        assert first_line.startswith("agree") and 'not judged: output "scores"' in first_line


@pytest.mark.parametrize("has_misnamed", [False, True])
def test_an_import_without_the_output(layerwalk, tmp_path, has_misnamed):
    """Leaving it out is the user's choice, unless an array that found no place may be it."""
    nodes = [node("Relu", "x", "r"), node("Exp", "r", "y")]
    write(tmp_path / "m.onnx", nodes)
    x = RANDOM.normal(size=(1, 4, 6, 6)).astype("f4")
    np.savez(tmp_path / "run.npz", x=x, r=np.maximum(x, 0), **{"result": x} if has_misnamed else {})
    layerwalk("trace", "m.onnx", "--inputs", "run.npz", "-o", "a.db")
    layerwalk("import", "run.npz", "--model", "m.onnx", "-o", "b.db")
    result = layerwalk("diff", "a.db", "b.db", status=2 * has_misnamed)
    assert 'not judged: output "y"' in (result.stderr if has_misnamed else result.stdout)
    report = layerwalk.json("diff", "a.db", "b.db", "--allow-unjudged")
    assert '"y"' in report["unjudged" if has_misnamed else "left_out"]


def test_a_random_output_is_said_in_the_first_line(layerwalk, tmp_path):
    nodes = [node("Relu", "x", "r"), node("RandomNormalLike", "r", "y")]
    shown = layerwalk("compare", write(tmp_path / "m.onnx", nodes, ["r", "y"])).stdout
    assert shown.splitlines()[0].endswith('not judged: output "y" (random)')


def test_rows_that_no_input_reads_are_compared(layerwalk, tmp_path):
    table = RANDOM.normal(size=(100, 8)).astype("f4")
    files = [
        write(
            tmp_path / f"{name}.onnx",
            [node("Gather", "table x", "e", name="lookup"), node("Tanh", "e", "y")],
            inputs=[value("x", [2], "i8")],
            table=table * (np.arange(100) < kept)[:, None],
        )
        for name, kept in (("a", 100), ("b", 50))
    ]
    assert differ(*files, x=np.array([1, 70])) and not differ(*files, x=np.array([1, 2]))
    layers, detail = only_culprit(layerwalk, *files, "--value", "x=1,2")
    assert layers == {"lookup"} and "400 of 800" in detail and "These inputs hide it" in detail


@pytest.mark.parametrize("tail", [["Tanh"], ["Relu", "Sqrt"]])
def test_a_branch_that_no_input_takes_is_compared(layerwalk, tmp_path, tail):
    def model(name, functions):
        names = ["x", *(f"{name}{i}" for i in range(len(functions)))]
        rare = [node(f, names[i], names[i + 1], name=f.lower()) for i, f in enumerate(functions)]
        branch = node(
            "If",
            "is_huge",
            "y",
            then_branch=graph(rare, [], names[-1:]),
            else_branch=graph([node("Neg", "x", "usual")], [], ["usual"]),
        )
        test = [node("ReduceMax", "x", "top", keepdims=0), node("Greater", "top huge", "is_huge")]
        return write(tmp_path / f"{name}.onnx", [*test, branch], huge=np.float32(1e6))

    files = model("a", ["Relu"]), model("b", tail)
    assert not differ(*files) and differ(*files, x=np.full((1, 4, 6, 6), 2e6, "f4"))
    for order in (files, files[::-1]):
        (culprit,) = layerwalk.json("compare", *order, status=1)["culprits"]
        assert tail[-1].lower() in culprit["layers"] and len(culprit["layers"]) <= 2


def to_grid(weight):
    step = np.abs(weight).max(axis=(1, 2, 3), keepdims=True) / 127
    return np.round(weight / step) * step


@pytest.mark.parametrize(
    ("rounded", "note"),
    [(lambda weight: weight.astype("f2").astype("f4"), "float16"), (to_grid, "steps")],
)
def test_rounded_weights_agree_whatever_the_names(layerwalk, tmp_path, rounded, note):
    first = write(tmp_path / "a.onnx", blocks())
    weights = {f"w{i}": rounded(WEIGHTS[f"w{i}"]) for i in range(4)}
    second = write(tmp_path / "b.onnx", blocks(), **weights)
    for other in (second, scrambled(second)):
        notes = layerwalk.json("compare", first, other)["notes"]
        assert any(text.startswith(f"The weights of b are rounded to {note}") for text in notes)
        assert layerwalk.json("diff", first, other, "--normalise")["weights_rounded"] == 4
    weights["w2"][1, 2, 0, 0] += 0.05
    changed = write(tmp_path / "c.onnx", blocks(), **weights)
    layers, detail = only_culprit(layerwalk, first, changed)
    assert layers == {"conv2"} and " 1 of 144 elements" in detail


@pytest.mark.parametrize("channels", [slice(None), 2])
def test_a_small_gain_does_not_pass_for_rounding(layerwalk, tmp_path, channels):
    """Weights that were trained in float16 are all float16 numbers, as are those rounded to it."""
    narrow = WEIGHTS["w1"].astype("f2").astype("f4")
    gained = narrow.copy()
    gained[channels] *= np.float32(1.0002)
    first = write(tmp_path / "a.onnx", blocks(), w1=narrow)
    second = write(tmp_path / "b.onnx", blocks(), w1=gained)
    assert only_culprit(layerwalk, first, second)[0] == {"conv1"}


def test_a_factor_on_both_ways_into_a_sum_can_be_taken_back(layerwalk, tmp_path):
    nodes = [conv("x", "c", 0), conv("x", "d", 1), node("Add", "c d", "s"), conv("s", "y", 2)]
    doubled = {name: WEIGHTS[name] * 2 for name in ("w0", "w1")}
    first = write(tmp_path / "a.onnx", nodes)
    same = write(tmp_path / "b.onnx", nodes, w2=WEIGHTS["w2"] / 2, **doubled)
    assert not differ(first, same)
    layerwalk("compare", first, same)
    other = write(tmp_path / "c.onnx", nodes, w0=doubled["w0"], w2=WEIGHTS["w2"] / 2)
    assert differ(first, other)
    layerwalk("compare", first, other, status=1)


def test_reading_a_shape_does_not_keep_a_bias_from_folding(layerwalk, tmp_path):
    """OpenVINO's converter works a bias's shape out from the convolution's."""
    apart = [
        conv("x", "c", 0),
        node("Shape", "c", "channels", start=1, end=2),
        node("Concat", "channels ones", "shape", axis=0),
        node("Reshape", "b shape", "column"),
        node("Add", "c column", "y"),
    ]
    first = write(tmp_path / "a.onnx", [node("Conv", "x w0 b", "y", pads=[1] * 4)])
    second = write(tmp_path / "b.onnx", apart, ones=np.array([1, 1]))
    assert not differ(first, second)
    layerwalk("diff", first, second, "--normalise")


def test_a_folded_division_leaves_only_the_bias_to_blame(layerwalk, tmp_path):
    divisor = WEIGHTS["gain"].reshape(4, 1, 1)
    apart = [node("Conv", "x w0 b", "c", name="conv"), node("Div", "c divisor", "y", name="divide")]
    bias = WEIGHTS["b"] / WEIGHTS["gain"]
    folded = {"w0": WEIGHTS["w0"] / divisor[:, None]}
    first = write(tmp_path / "a.onnx", apart, divisor=divisor)
    nodes = [node("Conv", "x w0 b", "y", name="conv")]
    layerwalk("compare", first, write(tmp_path / "b.onnx", nodes, b=bias, **folded))
    wrong = write(tmp_path / "c.onnx", nodes, b=bias + np.eye(4, dtype="f4")[2], **folded)
    assert only_culprit(layerwalk, first, wrong)[1] == (
        "The bias differs in 1 of 4 channels, by up to 1."
    )


def test_a_changed_variance_is_not_put_down_to_the_convolution(layerwalk, tmp_path):
    norm = node("BatchNormalization", "c gain b b variance", "y", name="norm")
    variance = np.array([1, 2, 3e4, 4], "f4")
    files = [
        write(tmp_path / name, [conv("x", "c", 0), norm], variance=np.minimum(variance, most))
        for name, most in (("a.onnx", np.inf), ("b.onnx", 1e4))
    ]
    layers, detail = only_culprit(layerwalk, *files)
    assert layers == {"norm"} and 'Weight "variance" differs in 1 of 4' in detail


def test_diff_and_compare_name_the_same_field(layerwalk, tmp_path):
    """Before opset 13, Hardmax flattens the axes from its own on."""
    nodes = [conv("x", "c", 0), node("Hardmax", "c", "y", axis=1, name="pick")]
    files = write(tmp_path / "a.onnx", nodes, opset=11), write(tmp_path / "b.onnx", nodes, opset=13)
    assert differ(*files)
    (change,) = layerwalk.json("diff", *files, status=1)["culprits"]
    (field,) = [difference["field"] for difference in change["differences"]]
    layers, detail = only_culprit(layerwalk, *files)
    assert layers == {"pick"} and detail.startswith(f"Field {field} is")


def test_a_field_that_changes_only_a_later_result(layerwalk, tmp_path):
    def model(name, sizes):
        nodes = [
            node("Split", "x sizes", "p q r", axis=2, name="cut"),
            node("ReduceMean", "q", "y", axes=[2]),
        ]
        return write(tmp_path / name, nodes, ["p", "y"], sizes=np.array(sizes))

    files = model("a.onnx", [2, 2, 2]), model("b.onnx", [2, 3, 1])
    assert differ(*files)
    assert only_culprit(layerwalk, *files)[0] == {"cut"}


def test_one_cause_in_many_layers_is_one_finding(layerwalk, tmp_path):
    def leaks(block):
        block[1].op_type = "LeakyRelu"
        return block

    first = write(tmp_path / "a.onnx", blocks(12))
    second = write(tmp_path / "b.onnx", blocks(12, after=dict.fromkeys(range(12), leaks)))
    assert only_culprit(layerwalk, first, second)[0] == {f"relu{i}" for i in range(12)}
    others = {name: weight[::-1] for name, weight in WEIGHTS.items()}
    retrained = write(tmp_path / "c.onnx", blocks(12), **others)
    assert only_culprit(layerwalk, first, retrained)[0] == {f"conv{i}" for i in range(12)}


def test_one_layer_added_in_many_places_is_one_finding(layerwalk, tmp_path):
    def with_sine(block):
        result = block[2].output[0]
        block[3].input[0] = f"sine_{result}"
        return [*block[:3], node("Sin", result, f"sine_{result}", name=f"sine_{result}"), block[3]]

    first = write(tmp_path / "a.onnx", blocks())
    second = write(tmp_path / "b.onnx", blocks(after=dict.fromkeys(range(4), with_sine)))
    assert only_culprit(layerwalk, first, second)[0] == {f"sine_t{i}" for i in range(4)}


def test_two_mistakes_are_two_findings(layerwalk, tmp_path):
    first = write(tmp_path / "a.onnx", blocks())
    gained = {"w3": WEIGHTS["w3"] * np.float32(1.0001)}
    second = write(tmp_path / "b.onnx", blocks(after={0: with_turn_after_conv}), **gained)
    culprits = layerwalk.json("compare", first, second, status=1)["culprits"]
    assert [culprit["layers"] for culprit in culprits] == [["stray"], ["conv3"]]
