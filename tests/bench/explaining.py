"""What explaining adds to the CPU time of a diff, beside the same diff with --no-explain.

Random errors are the worst case, since every hypothesis is tried. It needs ../shared/tools, and
about 3 GB under TMPDIR.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from explanations import Subject, generate_inputs
from judging import best_of
from mistakes import MISTAKES, Planted, Site
from onnx import TensorProto, helper, numpy_helper
from speed import LAYERWALK, ROOT, TOOLS, judge, show, trace
from usage import Command, measure

TARGET = 1.5


def write_one_layer(path: Path) -> None:
    """With 10.5 million elements, and nothing else to share the time."""
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.normal(0, 0.1, shape).astype("f4"), name)
        for name, shape in [("w", (16, 16, 3, 3)), ("b", (16,))]
    ]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16, 810, 810]) for name in "xy"
    )
    node = helper.make_node("Conv", ["x", "w", "b"], ["y"], pads=[1] * 4)
    graph = helper.make_graph([node], "one", [x], [y], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


def random_errors(site: Site) -> Planted:
    errors = site.random.normal(0, 0.01 * site.right.std(), site.right.shape)
    return Planted((site.right + errors).astype(np.float32), "")


def time_diff(label: str, status: int, repeats: int) -> bool:
    diff: Command = [LAYERWALK, "diff", "good.db", "device.db"]
    plain, explained = best_of(
        repeats, lambda: (measure([*diff, "--no-explain"], status), measure(diff, status))
    )
    ratio = explained.cpu / plain.cpu
    show(label, explained, judge(f"against {plain.cpu:.2f} s: CPU x", ratio, TARGET))
    return ratio <= TARGET


def time_model(path: Path, mistake: str, repeats: int) -> bool:
    """The last product leaves the fewest layers to replay."""
    subject = Subject(LAYERWALK, path, generate_inputs(LAYERWALK, path, [], Path.cwd()))
    trace(path, "reference", "good.db", "--inputs", "inputs.npz")
    products = subject.sites(("Conv", "MatMul"))
    places = {"middle": products[len(products) // 2], "last": products[-1]}
    subject.record(subject.run(), Path.cwd())
    within = time_diff(f"{path.stem}: healthy", 0, repeats)
    for place, node in list(places.items())[len(products) == 1 :]:
        for name, make in [(mistake, MISTAKES[mistake][1]), ("noise", random_errors)]:
            planted = make(Site(subject.model, node, subject.values, np.random.default_rng(0)))
            subject.record(subject.run(node.output[0], planted), Path.cwd())
            within &= time_diff(f"  {name}, {place}", 1, repeats)
    return within


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="where to keep the large models between runs")
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    arguments = parser.parse_args()
    kept = arguments.models.resolve() if arguments.models else None
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        models = kept or Path(folder)
        for name in ("resnet50", "bert"):
            if not (models / f"{name}.onnx").exists():
                measure([sys.executable, TOOLS / "make_models.py", models, name])
        write_one_layer(models / "one-layer.onnx")
        public = TOOLS.parent / "models" / "onnx"
        subjects = {
            public / "mnist-cntk.onnx": "gain",
            public / "blazeface-front.onnx": "dropped_bias",
            models / "resnet50.onnx": "reversed_channels",
            models / "bert.onnx": "narrow_products",
            models / "one-layer.onnx": "flipped_kernel",
        }
        results = [time_model(path, name, arguments.repeats) for path, name in subjects.items()]
        os.chdir(ROOT)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
