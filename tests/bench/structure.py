"""How `diff MODEL MODEL` scales, on transformers of 1,000 to 100,000 layers.

The baseline is loading the same two files, as `layerwalk check` does with one trivial statement.
It needs ../shared/tools.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from speed import LAYERWALK, ROOT, TOOLS
from usage import least, measure

sys.path.insert(0, str(ROOT / "tests" / "support"))

from edits import renamed, with_attribute, with_layer

SIZES = (1000, 5000, 20000, 100000)
REPEATS = 3


def edits(model: onnx.ModelProto) -> dict[str, tuple[onnx.ModelProto, int]]:
    """Each with the number of changes that it must give. Every name is replaced in all of them."""
    permutes = [i for i, node in enumerate(model.graph.node) if node.op_type == "Transpose"]
    middle = permutes[len(permutes) // 2]
    return {
        "renamed": (renamed(model), 0),
        "one layer": (renamed(with_layer(model, middle)), 1),
        "one perm": (renamed(with_attribute(model, middle, "perm", [0, 3, 1, 2])), 1),
    }


def report(folder: Path, size: int) -> bool:
    a, b, trivial = folder / f"tf{size}.onnx", folder / "b.onnx", folder / "trivial.xml"
    make = [sys.executable, str(TOOLS / "make_models.py"), str(folder), a.stem]
    subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
    trivial.write_text('<specification version="1" input-count="2"/>')
    model = onnx.load(a)
    all_right = True
    for name, (edited, expected) in edits(model).items():
        onnx.save(edited, b)
        command = [str(part) for part in (LAYERWALK, "diff", a, b, "--json")]
        output = subprocess.run(command, capture_output=True, check=False).stdout
        found = len(json.loads(output)["culprits"])
        usage = least([measure(command[:-1], int(found > 0)) for _ in range(REPEATS)])
        loading = sum(
            least([measure([LAYERWALK, "check", path, trivial]) for _ in range(REPEATS)]).cpu
            for path in (a, b)
        )
        layers = len(model.graph.node)
        print(
            f"{a.stem:9} {name:10} {found} changes {usage.cpu:6.3f} s CPU "
            f"{usage.cpu / layers * 1e6:5.1f} us a layer   "
            f"loading both {loading:6.3f} s" + ("" if found == expected else f"  NOT {expected}"),
            flush=True,
        )
        all_right &= found == expected
    return all_right


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = [report(Path(folder), size) for size in SIZES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
