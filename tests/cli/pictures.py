"""Reading Layerwalk's SVG back, and what every picture must satisfy."""

import re
from collections import Counter, defaultdict
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def groups(root, name):
    return [group for group in root.iter(SVG + "g") if group.get("class") == name]


def corners(group):
    rect = group.find(SVG + "rect")
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def texts(group):
    return [text.text for text in group.iter(SVG + "text")]


def names(root):
    return [layer.get("data-name") for layer in groups(root, "layer")]


def counts(root):
    return [int(block.get("data-count")) for block in groups(root, "block")]


def diagrams(parent, bounds, copies=1):
    """Each diagram's boxes and edges, the area that must hold it, and how often it repeats."""
    boxes, edges = [], []
    for group in parent.findall(SVG + "g"):
        role = group.get("class")
        if role == "frame":
            yield from diagrams(group, corners(group), copies)
        elif role == "repeat":
            left, top, right, bottom = corners(boxes[-1])
            # The last port sits on the outline.
            within = (left, top, right + 3.5, bottom + 3.5)
            yield from diagrams(group, within, copies * int(boxes[-1].get("data-count")))
        elif role != "legend":
            (edges if role == "edge" else boxes).append(group)
    yield boxes, edges, bounds, copies


def assert_apart(boxes, bounds):
    areas = sorted(map(corners, boxes), key=lambda area: area[1])
    for index, (left, top, right, bottom) in enumerate(areas):
        assert bounds[0] <= left < right <= bounds[2]
        assert bounds[1] <= top < bottom <= bounds[3]
        for other in (areas[later] for later in range(index + 1, len(areas))):
            if other[1] >= bottom:
                break
            assert other[0] >= right or other[2] <= left


def touches(point, area, gap):
    left, top, right, bottom = area
    x, y = map(float, point)
    return left - gap <= x <= right + gap and top - gap <= y <= bottom + gap


def assert_joined(boxes, edges, makers):
    """Each edge runs from its tensor's layer or pill, to its user or a pill of that tensor."""
    layers = {box.get("data-name"): corners(box) for box in boxes}
    pills = defaultdict(list)
    for box in boxes:
        pills[box.get("data-tensor")].append(corners(box))
    for edge in edges:
        tensor = edge.get("data-tensor")
        points = re.findall(r"(-?[\d.]+),(-?[\d.]+)", edge.find(SVG + "path").get("d"))
        starts = [layers[name] for name in makers[tensor] if name in layers] + pills[tensor]
        ends = [layers[edge.get("data-to")]] if "data-to" in edge.attrib else pills[tensor]
        assert any(touches(points[0], area, 1.5) for area in starts), tensor
        assert any(touches(points[-1], area, 8) for area in ends), tensor


def draw(layerwalk, model, *options):
    """Draws a model, asserts that no boxes overlap and no layer is lost, and returns the SVG."""
    result = layerwalk("draw", model, "-o", "picture.svg", *options)
    assert result.stdout + result.stderr == ""
    root = ElementTree.parse(layerwalk.folder / "picture.svg").getroot()
    drawn = 0
    for boxes, _, bounds, copies in diagrams(root, page_of(root)):
        assert_apart(boxes, bounds)
        drawn += copies * sum(box.get("class") == "layer" for box in boxes)
    stated = tally(root)
    assert drawn == stated.get("drawn", drawn) + stated.get("folded", 0)
    return root


def page_of(root):
    return 0, 0, float(root.get("width")), float(root.get("height"))


def tally(root):
    """What the legend says became of the layers: {"layers": 807, "drawn": 67, ...}."""
    lines = [line for legend in groups(root, "legend") for line in texts(legend)]
    said = [re.findall(r"(\d+) (\w+)", line) for line in lines if " layers: " in line]
    return {word: int(count) for pairs in said for count, word in pairs}


def draw_whole(layerwalk, model):
    """Asserts that each layer and edge is in the expanded picture, and returns that. The folded
    one must be sound too."""
    draw(layerwalk, model, "--fold")
    root = draw(layerwalk, model, "--expand")
    shown = layerwalk.json("show", model)
    layers = shown["layers"]
    assert sorted(names(root)) == sorted(layer["name"] for layer in layers)
    makers = defaultdict(list)
    for layer in layers:
        for name in filter(None, layer["outputs"]):
            makers[name].append(layer["name"])
    flowing = set(makers) | {tensor["name"] for tensor in shown["inputs"]}
    wanted = Counter(
        (name, layer["name"]) for layer in layers for name in layer["inputs"] if name in flowing
    )
    wanted.update((tensor["name"], None) for tensor in shown["outputs"])
    edges = Counter((edge.get("data-tensor"), edge.get("data-to")) for edge in groups(root, "edge"))
    assert not wanted - edges
    for boxes, own_edges, _, _ in diagrams(root, page_of(root)):
        assert_joined(boxes, own_edges, makers)
    return root
