"""Finding one's way in the HTML report, in a laptop's window of 1280 by 800."""

import re

import classics
import numpy as np
import pytest
import shapes
from graphs import node, save, value
from test_html import assert_selected, assert_sound, chromium, page, search  # noqa: F401

# ruff: noqa: F811 (tests take the imported fixtures)

LAPTOP = {"width": 1280, "height": 800}
WINDOW = {"left": 0, "top": 0, "right": 1280, "bottom": 800}


def assert_within(inner, outer):
    assert outer["left"] <= inner["left"] < inner["right"] <= outer["right"] + 1
    assert outer["top"] <= inner["top"] < inner["bottom"] <= outer["bottom"] + 1


def view(page):
    return page.each("#views [aria-pressed=true]")[0]


def focused(page, expression):
    return page.each(":focus", expression)[0]


def tab_to(page, selector):
    for _ in range(200):
        if page.each(f":focus:is({selector})"):
            return
        page.press("Tab")
    pytest.fail(f"Tab does not reach {selector}")


def chain(path, odd=None, count=60):
    """Layers "step0" and so on, each of which multiplies by a weight; `odd` has other values."""
    nodes = [node("Mul", f"t{i} w{i}", f"t{i + 1}", name=f"step{i}") for i in range(count)]
    weights = {f"w{i}": np.full((3, 12), (odd or {}).get(i, 1.01), "f") for i in range(count)}
    return save(path, nodes, [value("t0", [3, 12])], [f"t{count}"], weights)


def compare(layerwalk, page, *arguments, theme="light"):
    layerwalk("compare", *arguments, "-b", "reference", "--html", "r.html", status=1)
    page.open(layerwalk.folder / "r.html", theme=theme, **LAPTOP)


@pytest.fixture
def twins(tmp_path):
    return chain(tmp_path / "a.onnx"), chain(tmp_path / "b.onnx", {5: 2, 40: 3})


def test_graph_table_and_details_are_in_view_together(layerwalk, page, twins):
    compare(layerwalk, page, *twins)
    page.click("#table tbody tr:last-child")
    assert_selected(page, page.each("#selected-name")[0])
    for part in ("#graph", "#table", "#details", "#plot", ".halo", "tr.selected td.name"):
        assert_within(page.areas(part)[0], WINDOW)
    assert page.areas("#graph")[0]["height"] > 300
    # The wheel moves what it is over, and the page has nowhere to go.
    assert page.evaluate("document.documentElement.scrollHeight") == 800
    search(page, "step30")
    assert_within(page.areas("tr.selected td.name")[0], page.areas("#table .scroller")[0])


def test_in_a_small_window_the_graph_leaves_the_wheel_to_the_page(layerwalk, page, twins, tmp_path):
    compare(layerwalk, page, *twins)
    page.open(tmp_path / "r.html", width=700, height=600)
    turn = """document.querySelector("#graph")
        .dispatchEvent(new WheelEvent("wheel", {deltaY: 50, cancelable: true}))"""
    assert page.evaluate(turn)
    page.press("g")
    assert not page.evaluate(turn)


def test_it_opens_on_the_overview_and_each_box_opens(layerwalk, page, tmp_path):
    layerwalk("draw", classics.llama(3).save(tmp_path / "m.onnx"), "-o", "m.html")
    page.open(tmp_path / "m.html", **LAPTOP)
    assert view(page) == "Overview" and len(page.areas("#graph .layer")) == 11
    page.click("[data-idiom=gated_mlp]")
    assert page.each("#details h2")[0].startswith("gated MLP")
    page.click("[data-idiom=gated_mlp]")
    kinds = page.each("#graph .layer:not(.aside)", "element.dataset.kind")
    assert view(page) == "Layers" and kinds.count("matmul") == 3 and "softmax" not in kinds
    assert_within(page.areas("#graph .layer:not(.aside)")[0], page.areas("#graph")[0])
    for index in (0, 3, 10):
        page.open(tmp_path / "m.html", address=f"#box={index}", **LAPTOP)
        page.click("#open-box")
        assert page.areas("#graph .layer:not(.aside)") and page.areas("#graph .aside")


def test_blocks_open_in_a_picture_that_flows_right(layerwalk, page, tmp_path):
    model = shapes.decoder(3, 2).save(tmp_path / "m.onnx")
    layerwalk("draw", model, "--fold", "--direction", "right", "--names", "-o", "m.html")
    page.open(tmp_path / "m.html", height=2000)
    page.click("#open-all")
    assert len(page.areas("#graph .layer")) == len(layerwalk.json("show", model)["layers"])
    assert_sound(page)
    search(page, "decoder.1/softmax_18")
    assert page.each("#graph .layer:has(.halo) .called") == ["/decoder.1/Softmax_18"]


FILLS = """(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.fillStyle = getComputedStyle(element).fill;
    canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
})()"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_map_shows_small_faults_beside_large_ones(layerwalk, page, tmp_path, theme):
    """Three columns are off by 1, 0.1 and 0.01, and the others by a rounding."""
    odd = np.nextafter(np.float32([1.01] * 12), 2)
    odd[[2, 5, 9]] += [1, 0.1, 0.01]
    np.savez(tmp_path / "ones.npz", t0=np.ones((3, 12), "f"))
    models = chain(tmp_path / "a.onnx", count=1), chain(tmp_path / "b.onnx", {0: odd}, count=1)
    compare(layerwalk, page, *models, "--input", "ones.npz", theme=theme)
    fills = np.array(page.each(".map .grid rect", FILLS)[:12])
    apart = np.linalg.norm(fills - fills[0], axis=1)
    assert np.flatnonzero(apart > 40).tolist() == [2, 5, 9] and apart[2] > apart[5] > apart[9]
    hottest = page.each("#legend .heat5, #legend .heat6", FILLS)
    assert fills[2][0] > 2 * fills[2][1]
    assert not any(green > max(red, blue) for red, green, blue in hottest)


def test_the_map_of_the_padded_pool_has_its_seven_cells(layerwalk, page, fixtures, tmp_path):
    model = fixtures / "padded-pool.onnx"
    said = layerwalk("compare", model, "--html", "r.html", status=1).stdout
    page.open(tmp_path / "r.html", **LAPTOP)
    fills = np.array(page.each(".map .grid rect", FILLS))
    assert "7 of 512 elements" in said
    assert (np.linalg.norm(fills - np.median(fills, axis=0), axis=1) > 100).sum() == 7
    # Every line of the command's evidence is there.
    evidence = re.findall(r"(?m)^  (?:\w+ +| {8})(.*)$", said.split("\n\n")[1])
    assert page.each(".blame dd") == evidence


def test_inputs_and_weights_are_found_and_clicked(layerwalk, page, tmp_path):
    layerwalk("draw", chain(tmp_path / "m.onnx"), "-o", "m.html")
    page.open(tmp_path / "m.html", **LAPTOP)
    page.click("#graph .input")
    assert page.each("#selected-name") == ["t0"] and page.each("#details .link") == ["step0"]
    search(page, "w47")
    assert page.each("#details h2") == ["weightfloat32 [3, 12]"]
    assert page.each("#graph .layer:has(.halo)", "element.dataset.name") == ["step47"]
    search(page, "t0")
    assert_within(page.areas("#graph .input .halo")[0], page.areas("#graph")[0])


def test_twins_stand_side_by_side_and_lead_to_each_other(layerwalk, page, tmp_path):
    for name, pads in [("a", [1, 1, 1, 1]), ("b", [0, 0, 2, 2])]:
        nodes = [node("Conv", "x w", "c", name=f"{name}.conv", pads=pads), node("Relu", "c", "y")]
        weights = {"w": np.arange(9, dtype="f").reshape(1, 1, 3, 3)}
        save(tmp_path / f"{name}.onnx", nodes, [value("x", [1, 1, 6, 6])], ["y"], weights)
    compare(layerwalk, page, "a.onnx", "b.onnx")
    search(page, "a.conv")
    assert page.each(".twins .differs > *") == ["pads", "[1, 1, 1, 1]", "[0, 0, 2, 2]"]
    first, second = page.areas(".twins .differs td")
    assert first["top"] == second["top"] and first["right"] <= second["left"] + 1
    page.click(".twins .partner")
    assert_selected(page, "b.conv")
    assert page.each("#sides [aria-pressed=true]") == ["Model b"]
    assert page.each(".twins .partner") == ["a.conv"]


def test_unknown_multiply_adds_sort_above_none(layerwalk, page, tmp_path):
    nodes = [node("Relu", "x", "r"), node("MatMul", "r w", "open"), node("MatMul", "k w", "known")]
    inputs = [value("x", [1, "length", 4]), value("k", [2, 4])]
    model = save(tmp_path / "m.onnx", nodes, inputs, ["open", "known"], {"w": np.ones((4, 3), "f")})
    layerwalk("draw", model, "-o", "m.html")
    page.open(tmp_path / "m.html", **LAPTOP)
    page.click("#table th:nth-child(5) button")
    assert page.each("#table td:nth-child(5)") == ["24", "?", ""]
    assert "--shape x=" in page.each("#table .note")[0]
    layerwalk("draw", model, "--shape", "x=1x5x4", "-o", "m.html")
    page.open(tmp_path / "m.html", **LAPTOP)
    assert page.each("#table td:nth-child(5)") == ["", "60", "24"] and not page.each(".note")


@pytest.mark.parametrize("address", ["", "#view=layers"])
def test_a_model_of_branches_opens_on_its_layers(layerwalk, page, shared, tmp_path, address):
    layerwalk("draw", shared / "models/onnx/silero-vad.onnx", "-o", "m.html")
    page.open(tmp_path / "m.html", address=address, **LAPTOP)
    (graph,) = page.areas("#graph")
    assert any(
        graph["left"] < box["left"] < box["right"] < graph["right"]
        and graph["top"] < box["top"] < box["bottom"] < graph["bottom"]
        for box in page.areas("#graph [data-kind=conv]")
    )


def test_rows_boxes_and_badges_are_reached_by_keyboard(layerwalk, page, tmp_path):
    layerwalk("draw", chain(tmp_path / "m.onnx", count=12), "--fold", "-o", "m.html")
    page.open(tmp_path / "m.html", **LAPTOP)
    tab_to(page, ".badge")
    page.press("Enter")
    assert (
        len(page.areas("#graph .layer")) == 12 and focused(page, "element.ariaExpanded") == "true"
    )
    tab_to(page, "[data-name=step11]")
    assert_within(page.areas(":focus")[0], page.areas("#graph")[0])
    page.press("Enter")
    assert_selected(page, "step11")
    tab_to(page, "tbody tr")
    page.press("ArrowUp")
    assert_selected(page, "step10")
    page.press("g")
    assert focused(page, "element.id") == "graph"


def test_back_and_reload_keep_the_selection(layerwalk, page, twins):
    compare(layerwalk, page, *twins)
    search(page, "step20")
    page.click("#sides button:last-child")
    page.reload()
    assert_selected(page, "step20")
    assert page.each("#sides [aria-pressed=true]") == ["Model b"]
    page.back()
    assert page.each("#sides [aria-pressed=true]") == ["Model a"]
    page.back()
    assert view(page) == "Overview" and page.each("#graph .layer:has(.halo)[data-category]")


def test_an_address_that_names_nothing_shows_the_model(layerwalk, page, fixtures, tmp_path):
    layerwalk("draw", fixtures / "tiny-cnn.onnx", "-o", "m.html")
    page.open(tmp_path / "m.html", address="#layer=%3Cb%3E&box=99&view=__proto__&model=z&tensor=%")
    assert page.each("#details h2") == ["tiny-cnn.onnxonnx"] and page.areas("#graph .layer")


def test_several_culprits(layerwalk, page, twins):
    compare(layerwalk, page, *twins)
    assert view(page) == "Overview"
    found = []
    for place in (2, 3):
        page.click(f".culprit:nth-child({place})")
        found += page.each("#selected-name")
        assert_selected(page, found[-1])
        assert view(page) == "Overview" and page.each(".blame h3") == ["Culprit"]
    assert sorted(found) == ["step40", "step5"]


def test_an_audit_of_samples_with_nan_in_a_second_output(layerwalk, page, tmp_path):
    nodes = [node("Abs", "x", "whole"), node("Split", "whole", "left right", name="cut", axis=1)]
    model = save(tmp_path / "m.onnx", nodes, [value("x", [4, 8])], ["left", "right"])
    for sample, x in enumerate(np.random.default_rng(0).normal(size=(3, 4, 8)).astype("f")):
        left, right = np.split(np.abs(x), 2, axis=1)
        right[1, 2] = np.nan if sample == 2 else right[1, 2]
        np.savez(tmp_path / f"{sample}.npz", x=x, whole=np.abs(x), left=left, right=right)
    layerwalk("import", "0.npz", "1.npz", "2.npz", "--model", model, "-o", "t.db")
    layerwalk("audit", "t.db", "--html", "r.html", status=1)
    page.open(tmp_path / "r.html", **LAPTOP)
    assert_selected(page, "cut")
    assert page.each(".comparison .name") == ["right", "left"]
    assert page.each("tr.selected td.name") == ["right"]
    assert "sample 2, of 3 values" in page.each(".comparison")[0]
    assert page.each(".grid .unbounded") == ["[1, 2]: not finite"]
    page.click("#table [title=left]")
    assert page.each(".comparison .name") == ["left", "right"]
    assert page.each("tr.selected td.name") == ["left"]


def test_a_culprit_in_several_places_is_summed_up_by_its_mistake(layerwalk, page, tmp_path):
    nodes = [node("LeakyRelu", "x", name, alpha=0.1) for name in "abc"]
    model = save(tmp_path / "m.onnx", nodes, [value("x", [4, 8])], list("abc"))
    x = np.random.default_rng(0).normal(size=(4, 8)).astype("f")
    np.savez(tmp_path / "0.npz", x=x, **dict.fromkeys("abc", np.where(x < 0, x / 5, x)))
    layerwalk("import", "0.npz", "--model", model, "-o", "t.db")
    layerwalk("audit", "t.db", "--html", "r.html", status=1)
    page.open(tmp_path / "r.html", **LAPTOP)
    evidence = page.each("#verdict-text")[0]
    assert "  also" in evidence and "max error" in evidence
    [summary] = page.each(".culprit small")
    assert "alpha" in summary and "max error" not in summary


def test_statistics_alone_and_a_missing_model(layerwalk, page, tmp_path, twins):
    for run, model in zip("ab", twins, strict=True):
        layerwalk("trace", model, "--stats-only", "-o", f"t.db@{run}")
        model.unlink()
    layerwalk("diff", "t.db@a", "t.db@b", "--html", "r.html", status=1)
    page.open(tmp_path / "r.html", **LAPTOP)
    assert view(page) == "Overview" and "without the model" in page.each(".coverage")[0]
    assert page.each("#selected-name")[0] in ("step5", "step40")
    assert "Only statistics were recorded" in page.each(".comparison")[0]
    assert not page.areas(".map, .histogram")
    search(page, "t0")
    assert page.each("#selected-name") == ["t0"]
