"""Reading Layerwalk's SVG back, and what every picture must satisfy."""

from collections import Counter
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def groups(root, name):
    return [group for group in root.iter(SVG + "g") if group.get("class") == name]


def corners(group):
    rect = group.find(SVG + "rect")
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def assert_laid_out(parent, bounds):
    """Boxes lie inside `bounds` and apart from each other, and so on within each frame."""
    children = parent.findall(SVG + "g")
    boxes = sorted(
        (corners(group) for group in children if group.get("class") not in ("edge", "frame")),
        key=lambda box: box[1],
    )
    for index, (left, top, right, bottom) in enumerate(boxes):
        assert bounds[0] <= left < right <= bounds[2]
        assert bounds[1] <= top < bottom <= bounds[3]
        for other in boxes[index + 1 :]:
            if other[1] >= bottom:
                break
            assert other[0] >= right or other[2] <= left
    for frame in children:
        if frame.get("class") == "frame":
            assert_laid_out(frame, corners(frame))


def draw_whole(layerwalk, model):
    """Draws a model, asserts that each layer and edge is there once, and returns the SVG."""
    result = layerwalk("draw", model, "-o", "picture.svg", "--expand")
    assert result.stdout + result.stderr == ""
    root = ElementTree.parse(layerwalk.folder / "picture.svg").getroot()
    shown = layerwalk.json("show", model)
    layers = shown["layers"]
    drawn = [group.get("data-name") for group in groups(root, "layer")]
    assert sorted(drawn) == sorted(layer["name"] for layer in layers)
    flowing = {name for layer in layers for name in layer["outputs"] if name}
    flowing |= {tensor["name"] for tensor in shown["inputs"]}
    wanted = Counter(
        (name, layer["name"]) for layer in layers for name in layer["inputs"] if name in flowing
    )
    edges = Counter((edge.get("data-tensor"), edge.get("data-to")) for edge in groups(root, "edge"))
    assert not wanted - edges
    assert_laid_out(root, (0, 0, float(root.get("width")), float(root.get("height"))))
    return root
