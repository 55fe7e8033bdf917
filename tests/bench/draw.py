"""Time and memory of draw, beside plain dot on the same graph, and the size of BERT's report.

It needs ../shared/tools, and 2 GB under TMPDIR.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import shapes
from speed import LAYERWALK, TOOLS, judge, show
from usage import Command, Usage, least, measure

TRANSFORMERS = ["tf1000", "tf10000", "tf100000"]


def best_of(command: Command, status: int = 0) -> Usage:
    return least([measure(command, status) for _ in range(3)])


def draw(model: Path, *options: str, suffix: str = ".svg") -> Usage:
    return best_of([LAYERWALK, "draw", model, "-o", model.with_suffix(suffix), *options])


def plain_dot(model: Path, cap: int) -> tuple[Usage, bool]:
    """Of the unfolded graph, and whether it finished. Edges lose their labels, which slow dot."""
    source = model.with_suffix(".dot")
    measure([LAYERWALK, "draw", model, "--expand", "-o", source])
    source.write_text(re.sub(r"(?m)^(  \w+ -> \w+) \[.*$", r"\1;", source.read_text()))
    picture = model.with_suffix(".plain.svg")
    script = 'ulimit -t "$0"; dot -Tsvg "$1" > "$2" || true'
    usage = measure(["bash", "-c", script, str(cap), source, picture])
    return usage, picture.read_bytes().rstrip().endswith(b"</svg>")


def beside_dot(model: Path, cap: int) -> tuple[Usage, Usage, Usage]:
    folded, expanded = draw(model), draw(model, "--expand")
    show(f"{model.stem} folded", folded)
    show(f"{model.stem} expanded", expanded)
    if model.stem == "tf100000":
        return folded, expanded, expanded
    dot, finished = plain_dot(model, cap)
    more = "" if finished else "over "
    remark = f"{more}x {dot.wall / expanded.wall:.0f}, CPU {more}x {dot.cpu / expanded.cpu:.0f}"
    show(f"{model.stem} plain dot", dot, remark + ("" if finished else "; stopped"))
    return folded, expanded, dot


def transformers(folder: Path, cap: int) -> list[str]:
    small, middle, large = (beside_dot(folder / f"{name}.onnx", cap) for name in TRANSFORMERS)
    show("tf100000 show", best_of([LAYERWALK, "show", folder / "tf100000.onnx"]))
    show("tf100000 as HTML", draw(folder / "tf100000.onnx", suffix=".html"))
    verdicts = [judge("tf1000 expanded, % of dot's time", 100 * small[1].wall / small[2].wall, 1)]
    for index, (name, seconds) in enumerate([("folded", 2), ("expanded", 6)]):
        verdicts += [
            judge(f"tf100000 {name}, seconds", large[index].wall, seconds),
            judge(f"tf100000 {name}, MiB", large[index].mebibytes, 500),
            judge(f"tf10000 over tf1000 {name}, CPU x", middle[index].cpu / small[index].cpu, 12),
            judge(f"tf100000 over tf10000 {name}, CPU x", large[index].cpu / middle[index].cpu, 12),
        ]
    return verdicts


def hard_graphs(folder: Path, cap: int) -> list[str]:
    sketches = {
        "decoder": shapes.decoder(179),
        "unet": shapes.unet(500),
        "varied-unet": shapes.unet(500, varied=True),
        "tangle": shapes.tangle(5000),
    }
    verdicts = []
    for name, sketch in sketches.items():
        folded, expanded, _ = beside_dot(sketch.save(folder / f"{name}.onnx"), cap)
        verdicts.append(judge(f"{name}, seconds", max(folded.wall, expanded.wall), 5))
    return verdicts


def report(folder: Path) -> list[str]:
    for name in ("bert", "bert_fault"):
        measure([LAYERWALK, "trace", folder / f"{name}.onnx", "-o", folder / f"{name}.db"])
    diff: Command = [LAYERWALK, "diff", folder / "bert.db", folder / "bert_fault.db"]
    show("bert diff", best_of(diff, 1))
    show("bert diff --html", best_of([*diff, "--html", folder / "report.html"], 1))
    for suffix in (".svg", ".png", ".pdf"):
        show(f"bert as {suffix}", draw(folder / "bert.onnx", suffix=suffix))
    return [judge("bert's report, MB", (folder / "report.html").stat().st_size / 1e6, 5)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=int, default=30, help="CPU seconds for each run of dot")
    cap = parser.parse_args().cap
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        maker: Command = [sys.executable, TOOLS / "make_models.py", folder]
        subprocess.run([*maker, *TRANSFORMERS, "bert", "bert_fault"], check=True)
        verdicts = transformers(folder, cap) + hard_graphs(folder, cap) + report(folder)
    print("\n".join(verdicts))
    return any("MISSES" in verdict for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
