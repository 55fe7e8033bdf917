"""The HTML report, as a reader uses it in Chromium."""

import json
import re
import shutil

import numpy as np
import onnx
import pytest
import shapes
from browser import Browser
from conftest import absent
from graphs import graph, node, save, value
from test_folding import CHANGES, residual_chain


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        absent("Chromium is not installed")
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    chromium.complaints.clear()
    yield chromium
    assert chromium.complaints == []


def data_of(path):
    return json.loads(re.search(r'"application/json">(.*?)</script>', path.read_text(), re.S)[1])


def drawn(page):
    return page.each("#graph .layer", "element.dataset.name")


def assert_selected(page, name):
    """It is described, marked and in view."""
    assert page.each("#selected-name") == [name]
    assert page.each("#graph .layer:has(.halo)", "element.dataset.name") == [name]
    view, (x, y) = page.areas("#graph")[0], page.middle(".halo")
    assert view["left"] < x < view["right"] and view["top"] < y < view["bottom"]


def search(page, words):
    page.click("#search input")
    page.evaluate("document.activeElement.select()")
    page.call("Input.insertText", text=words)
    page.press("Enter")


ENDS = """[0, element.getTotalLength()].map((length) => {
    const {x, y} = element.getPointAtLength(length).matrixTransform(element.getScreenCTM());
    return [x, y];
})"""


def assert_sound(page):
    """At a scale of 1: no boxes overlap, and each edge starts and ends at one."""

    def sides(selector):
        keys = ("left", "top", "right", "bottom")
        return np.array([[area[key] for key in keys] for area in page.areas(selector)])

    left, top, right, bottom = sides("#graph :is(.layer, .input, .output) > rect:first-child").T
    overlaps = (left[:, None] < right) & (left < right[:, None])
    overlaps &= (top[:, None] < bottom) & (top < bottom[:, None])
    holds = (left[:, None] < left) & (right < right[:, None])
    holds &= (top[:, None] < top) & (bottom < bottom[:, None])
    holds &= np.c_[
        page.each(
            "#graph :is(.layer, .input, .output)", "!!element.nextElementSibling?.matches('.frame')"
        )
    ]
    assert (overlaps & ~holds & ~holds.T).sum() == len(left)
    left, top, right, bottom = sides("#graph g > rect:first-child").T
    for x, y in np.reshape(page.each("#graph .edge path", ENDS), (-1, 2)):
        outside = np.max([left - x, x - right, top - y, y - bottom], axis=0)
        assert np.abs(outside).min() < 8


def test_a_wide_model_opens_on_its_top(layerwalk, tmp_path, page):
    """The first layer of the file is one of a wide row at the foot."""
    sides = [f"side{i}" for i in range(60)]
    nodes = [node("Neg", f"{side}.in", side) for side in sides]
    nodes += [node("Relu", f"t{i}", f"t{i + 1}", name=f"step{i}") for i in range(30)]
    nodes.append(node("Sum", [*sides, "t30"], "y"))
    inputs = [value(name, [2]) for name in ["t0", *(f"{side}.in" for side in sides)]]
    layerwalk("draw", save(tmp_path / "m.onnx", nodes, inputs, ["y"]), "-o", "m.html")
    page.open(tmp_path / "m.html", address="#view=layers")
    view, (x, y) = page.areas("#graph")[0], page.middle("#graph [data-name=step0]")
    assert view["left"] < x < view["right"] and view["top"] < y < view["bottom"]


def test_blocks_open_and_close(layerwalk, page, tmp_path):
    model = shapes.decoder(4, 3).save(tmp_path / "m.onnx")
    layerwalk("draw", model, "-o", "m.html")
    page.open(tmp_path / "m.html", width=3000, address="#view=layers")
    assert page.each(".block .title") == ["\u25b8 \u00d7 3", "\u25b8 \u00d7 4"]
    closed = drawn(page)
    page.click(".block .badge")
    assert page.each(".block .title")[:3] == [f"\u25be {count} of 3" for count in (1, 2, 3)]
    page.click(".block .badge")
    assert drawn(page) == closed

    search(page, "decoder.2/softmax")
    assert_selected(page, "/decoder.2/Softmax_18")
    assert [title[2:] for title in page.each(".block .title")[1:]] == [
        "\u00d7 2",
        "3 of 4",
        "\u00d7 1",
    ]
    page.click("#open-all")
    assert_selected(page, "/decoder.2/Softmax_18")
    assert sorted(drawn(page)) == sorted(
        item["name"] for item in layerwalk.json("show", model)["layers"]
    )
    assert_sound(page)
    overflows = """[...element.querySelectorAll("text")].some((text) => {
        const [inner, outer] = [text.getBBox(), element.querySelector("rect").getBBox()];
        return inner.x < outer.x || inner.x + inner.width > outer.x + outer.width;
    })"""
    assert not any(page.each("#graph :is(.layer, .input, .output, .reference, .block)", overflows))


def test_blocks_open_inside_a_sub_graph_and_past_an_edge(layerwalk, page, tmp_path):
    chain = [node("Relu", f"t{i}", f"t{i + 1}") for i in range(8)]
    chain += [node("Add", "t0 t8", "sum"), node("Neg", "sum", "t")]
    branches = {"then_branch": graph(chain, [], ["t"]), "else_branch": graph([], [], ["t0"])}
    nodes = [node("Abs", "x", "t0"), node("If", "flag", "y", **branches), node("Mul", "y t0", "z")]
    model = save(tmp_path / "m.onnx", nodes, [value("x", [2]), value("flag", [], bool)], ["z"])
    layerwalk("draw", model, "--fold", "-o", "m.html")
    page.open(tmp_path / "m.html")
    page.click("#open-all")
    assert len(drawn(page)) == 13
    assert_sound(page)
    frame, last = page.areas(".frame > rect")[0], page.areas('[data-name="t"] rect')[0]
    assert last["bottom"] < frame["bottom"] < page.areas('[data-name="z"] rect')[0]["top"]
    passing = page.each(".frame > .edge path", "element.getBoundingClientRect().height")
    assert max(passing) > sum(area["height"] for area in page.areas(".block > rect:first-child"))


def test_pan_zoom_click_and_theme(layerwalk, page, fixtures, tmp_path):
    layerwalk("draw", fixtures / "tiny-cnn.onnx", "-o", "m.html")
    page.open(tmp_path / "m.html", height=700, address="#view=layers")
    stem = '.layer[data-name="stem"] rect'
    x, y = page.middle(stem)
    page.drag(x, y, 30, -50)
    assert page.middle(stem) == pytest.approx((x + 30, y - 50))
    assert page.each("#selected-name") == []
    page.click(stem)
    assert_selected(page, "stem")
    described = dict(zip(page.each("#details dt"), page.each("#details dd"), strict=True))
    assert (described["strides"], described["dilations"]) == ("[2, 2]", "[1, 1]")
    width = page.areas(stem)[0]["width"]
    page.click("#zoom-in")
    assert page.areas(stem)[0]["width"] > 1.2 * width
    page.click("#zoom-fit")
    view = page.areas("#graph")[0]
    assert all(
        view["top"] < box["top"] < view["bottom"]
        for box in page.areas("#graph g > rect:first-child")[:12]
    )
    fills = []
    for theme in ("light", "dark"):
        page.open(tmp_path / "m.html", theme=theme, address="#view=layers")
        fills += page.each(stem, "getComputedStyle(element).fill")
        assert page.each("#details", "getComputedStyle(element).backgroundColor") == fills[-1:]
    assert fills[0] != fills[1]
    for fixed, viewer, fill in [("light", "dark", fills[0]), ("dark", "light", fills[1])]:
        layerwalk("draw", fixtures / "tiny-cnn.onnx", "-o", "m.html", "--theme", fixed)
        page.open(tmp_path / "m.html", theme=viewer)
        assert page.each("#details", "getComputedStyle(element).backgroundColor") == [fill]


@pytest.fixture
def runs(layerwalk, tmp_path):
    """Two files that differ in one number of the fifth block. Gives that layer's name."""
    good = residual_chain(tmp_path / "good.onnx", 24)
    bad = residual_chain(tmp_path / "bad.onnx", 24, CHANGES["a number"])
    layerwalk("trace", good, "--samples", 2, "-o", "t.db@a")
    layerwalk("trace", bad, "--samples", 2, "-o", "t.db@b")
    layers = layerwalk.json("show", good)["layers"]
    return next(layer["name"] for layer in layers if layer["outputs"] == ["c4"])


def test_it_opens_on_the_culprit(layerwalk, page, tmp_path, runs):
    layerwalk("diff", "t.db@a", "t.db@b", "--html", "r.html", status=1)
    assert str(tmp_path) not in (tmp_path / "r.html").read_text()
    page.open(tmp_path / "r.html", height=2000)
    assert page.each("h1") == ["differ 1 culprit"]
    assert_selected(page, runs)
    assert page.each(".tiles b")[:2] == ["0.333", "0.333"]
    assert (
        len(page.areas(".map"))
        == len(page.areas(".histogram"))
        == len(page.areas("#plot circle"))
        == 1
    )

    (legend,), (view,) = page.areas("#legend"), page.areas("#graph")
    assert legend["top"] >= view["bottom"] and "culprit" in page.each("#legend text")

    page.click("#table th:nth-child(7) button")
    errors = [float(text) for text in page.each("#table td:nth-child(7)")]
    assert errors == sorted(errors, reverse=True) and errors[0] > errors[-1]
    page.click("#table tbody tr")
    assert page.each("#details .comparison .name") == page.each("#table td.name")[:1]
    assert_selected(page, page.each("#selected-name")[0])
    page.click("#plot circle")
    assert_selected(page, runs)
    page.click("#sides button:last-child")
    assert_selected(page, runs)
    assert "0.333333" in page.each("#graph .layer:has(.halo) text")


def test_without_the_models_and_with_statistics_only(layerwalk, page, tmp_path, runs):
    layerwalk("trace", "bad.onnx", "--samples", 2, "--stats-only", "-o", "t.db@brief")
    for name in ("good.onnx", "bad.onnx"):
        (tmp_path / name).unlink()
    for other, has_map in [("b", True), ("brief", False)]:
        layerwalk("diff", "t.db@a", f"t.db@{other}", "--html", "r.html", status=1)
        page.open(tmp_path / "r.html")
        assert_selected(page, runs)
        assert "without the model" in page.each(".coverage")[0]
        assert "suspect" in page.each("#graph .layer:has(.halo) text")
        assert len(page.areas(".map")) == has_map
        assert len(page.areas(".statistics td")) == 10


def test_a_trace_alone_gives_sub_graphs_their_frames(layerwalk, page, tmp_path):
    body = graph(
        [node("Identity", "go", "on"), node("Add", "sum x", "next", name="step")],
        [value("i", [], np.int64), value("go", [], bool), value("sum", [2])],
        ["on", "next"],
    )
    nodes = [node("Loop", "trips - x", "y", name="loop", body=body)]
    model = save(tmp_path / "m.onnx", nodes, [value("x", [2])], ["y"], {"trips": 3})
    layerwalk("compare", model, "-b", "reference:seed=7", "--samples", 1, "-o", "t.db")
    model.unlink()
    layerwalk("diff", "t.db@1", "t.db@2", "--html", "r.html")
    page.open(tmp_path / "r.html", address="#view=layers")
    assert page.each("h1")[0].startswith("agree")
    assert ["(seed=0)" in line for line in page.each(".run")] == [True, False]
    assert "step" in page.each(".frame .layer", "element.dataset.name")
    search(page, "step")
    assert "of 3 values" in page.each("#details .comparison")[0]


def letters_of(errors, rows, columns):
    """The map that the page should hold for a matrix of errors."""
    cells = np.zeros((rows, columns))
    places = np.indices(errors.shape)
    where = places[0] * rows // errors.shape[0], places[1] * columns // errors.shape[1]
    np.maximum.at(cells, where, errors)
    with np.errstate(divide="ignore"):
        levels = np.maximum(1, 35 + np.ceil(7 * np.log10(cells / cells.max())))
    levels = np.where(cells > 0, levels, 0).astype(int)
    return ["".join(np.base_repr(level, 36).lower() for level in row) for row in levels]


def test_an_audit_maps_the_error_against_the_reference(layerwalk, page, tmp_path):
    """The tensor is longer than a chunk, and only two of its channels are wrong."""
    shape = (1, 6, 250, 190)
    model = save(tmp_path / "m.onnx", [node("Abs", "x", "y")], [value("x", shape)], ["y"])
    x = np.random.default_rng(0).normal(size=shape).astype("f")
    wrong = np.abs(x)
    wrong[0, 5, :, 100:] *= 2
    np.savez(tmp_path / "device.npz", x=x, y=wrong)
    layerwalk("import", "device.npz", "--model", model, "-o", "t.db")
    layerwalk("audit", "t.db", "--html", "r.html", status=1)
    summary = data_of(tmp_path / "r.html")["diff"]["rows"][0]["summary"]
    errors = np.abs(wrong - np.abs(x)).astype(float)[0].max(axis=1)
    assert (summary["map"]["rowAxis"], summary["map"]["columnAxis"]) == (1, 3)
    assert summary["map"]["rows"] == letters_of(errors, 6, 40)
    span = float(wrong.min()), float(wrong.max())
    for bins, values in zip(summary["bins"], (np.abs(x), wrong), strict=True):
        assert bins == np.histogram(values.astype(float), 40, span)[0].tolist()
    assert (tmp_path / "r.html").stat().st_size < wrong.nbytes / 10
    page.open(tmp_path / "r.html")
    assert_selected(page, "y")
    assert page.each(".statistics tr:first-child th") == ["", "reference", "run"]
    assert "one of the inputs" in layerwalk("audit", "t.db", "--html", "t.db", status=2).stderr


def test_twins_are_mapped_in_one_layout(layerwalk, tmp_path):
    """All three axes are equally long, so only the values tell the layout."""
    shift = np.zeros((1, 4, 4, 4), "f")
    inputs = [value("x", shift.shape)]
    scale = np.random.default_rng(0).uniform(1, 2, shift.shape).astype("f")
    nodes = [node("Mul", "x scale", "a"), node("Add", "a shift", "b"), node("Tanh", "b", "c")]
    nodes += [node("ReduceSum", "c", "y")]
    save(tmp_path / "a.onnx", nodes, inputs, ["y"], {"scale": scale, "shift": shift + 1})
    shift[0, 1, 2, 3] = 0.5
    order = [0, 2, 3, 1]
    nodes = [node("Transpose", "x", "t", perm=order), node("Mul", "t scale", "p")]
    nodes += [node("Add", "p shift", "q"), node("Tanh", "q", "r"), node("ReduceSum", "r", "z")]
    weights = {"scale": scale.transpose(order), "shift": shift.transpose(order) + 1}
    save(tmp_path / "b.onnx", nodes, inputs, ["z"], weights)
    layerwalk("compare", "a.onnx", "b.onnx", "-b", "reference", "--html", "r.html", status=1)
    row = next(row for row in data_of(tmp_path / "r.html")["diff"]["rows"] if row["tensor"] == "b")
    assert row["partner"] == "q"
    assert row["summary"]["map"]["profiles"] == ["000z", "00z0", "0z00", "z"]


@pytest.mark.parametrize(
    "twins",
    [
        ("onnx/yunet-120x160.onnx", "tflite/yunet-120x160-int8.tflite"),
        ("onnx/ultraface-rfb-320.onnx", "mnn/ultraface-rfb-320-int8.mnn"),
    ],
    ids=["tflite", "mnn"],
)
def test_maps_of_quantised_twins_peak_at_the_measured_error(layerwalk, shared, tmp_path, twins):
    models = [shared / "models" / name for name in twins]
    layerwalk("compare", *models, "-b", "reference", "--rtol", 0, "--html", "r.html", status=1)
    rows = data_of(tmp_path / "r.html")["diff"]["rows"]
    assert sum(row["sides"][1]["decoded"] for row in rows) > len(rows) / 2
    for row in rows:
        assert row["summary"]["map"]["peak"] == pytest.approx(row["maxError"], rel=1e-3)


NAMES = {
    b"</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    b"<!--<script><img src=x onerror=alert(1)>": "<!--<script><img src=x onerror=alert(1)>",
    b"</pre></svg>\"' &amp; \\ ;,": "</pre></svg>\"' &amp; \\ ;,",
    b"a\x01\n\xff\xe2\x80\xaeb": r"a\x01\x0a\xff\xe2\x80\xaeb",
}


def test_names_stay_text(layerwalk, page, tmp_path):
    marks = [letter * len(name) for letter, name in zip("PQRS", NAMES, strict=True)]
    for file, step in [("<b>good&.onnx", 1), ("bad.onnx", 2)]:
        sources = ["x", *marks]
        nodes = [node("Add", [sources[i], "k"], [mark], name=mark) for i, mark in enumerate(marks)]
        model = save(tmp_path / file, nodes, [value("x", [2])], marks[-1:], {"k": np.float32(step)})
        content = model.read_bytes()
        for mark, name in zip(marks, NAMES, strict=True):
            content = content.replace(mark.encode(), name)
        model.write_bytes(content)
    layerwalk(
        "compare", "<b>good&.onnx", "bad.onnx", "-b", "reference", "--html", "r.html", status=1
    )
    (tmp_path / "r.html").read_bytes().decode()
    page.open(tmp_path / "r.html")
    shown = list(NAMES.values())
    assert drawn(page) == page.each("#table td.name") == shown
    for name in shown:
        search(page, name)
        assert_selected(page, name)
    assert shown[0] in page.each("#verdict-text")[0]
    assert "<b>good&.onnx" in page.each(".run")[0]
    assert page.each("script, img", "element.id") == ["data", ""]


def test_it_holds_no_path_and_no_weights(layerwalk, tmp_path):
    folder = tmp_path / "my own models"
    folder.mkdir()
    weights = [0.8125 + i for i in range(3)]
    nodes = [node("Odd", "x", "y", held=weights)]
    model = onnx.load(save(folder / "odd.onnx", nodes, [value("x", [2])], ["y"]))
    model.producer_name = f"trained on {folder}/set.yaml and '/home/a user/set.npz'"
    onnx.save(model, folder / "odd.onnx")
    layerwalk("draw", folder / "odd.onnx", "-o", "odd.html")
    text = (tmp_path / "odd.html").read_text()
    assert "trained on set.yaml and 'set.npz'" in text and "0.8125" not in text

    path = folder / "m.onnx"
    for run, operator in [("a", "Relu"), ("b", "Sin")]:
        save(path, [node(operator, "x", "y", name="/tmp/Relu")], [value("x", [9])], ["y"])
        layerwalk("trace", path, "-o", f"t.db@{run}")
    path.unlink()
    said = layerwalk("diff", "t.db@a", "t.db@b", "--html", "r.html", status=1).stdout
    text = (tmp_path / "r.html").read_text()
    assert str(path) in said and "own models" not in text and tmp_path.name not in text
    assert any("m.onnx" in note for note in data_of(tmp_path / "r.html")["diff"]["notes"])
    assert "/tmp/Relu" in text


def test_advice_opens_on_a_ranking_that_leads_to_the_layers(layerwalk, tmp_path, page):
    name = "</script><b>lossy"
    nodes = [node("Mul", "x two", "t", name="exact"), node("Mul", "t gain", "y", name=name)]
    weights = {"two": np.float32(2), "gain": np.float32(1 + 2**-12)}
    save(tmp_path / "m.onnx", nodes, [value("x", [2])], ["y"], weights)
    layerwalk("advise", "m.onnx", "--precision", "fp16", "--value", "x=1", "--html", "m.html")
    page.open(tmp_path / "m.html")
    assert page.each("h1")[0].startswith("keep 1 layer in float")
    assert page.each("#table td.name") == [name, "exact"]
    assert page.areas("#table")[0]["top"] < page.areas("#details")[0]["top"]
    page.click("#table td.name")
    assert_selected(page, name)
