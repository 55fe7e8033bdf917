"""Time and memory of draw, beside plain dot on the same graph, and the size of BERT's report.

It needs ../shared/tools, and 2 GB under TMPDIR.
"""

import argparse
import itertools
import re
import statistics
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
    script = 'ulimit -t "$0" -v 4000000; dot -Tsvg "$1" > "$2" || true'
    usage = measure(["bash", "-c", script, str(cap), source, picture])
    return usage, picture.read_bytes().rstrip().endswith(b"</svg>")


def beside_dot(model: Path, cap: int) -> tuple[Usage, Usage, Usage]:
    folded, expanded = draw(model), draw(model, "--expand")
    show(f"{model.stem} folded", folded)
    show(f"{model.stem} expanded", expanded)
    show(f"{model.stem} overview", draw(model, "--overview"))
    dot, finished = plain_dot(model, cap)
    more = "" if finished else "over "
    remark = f"{more}x {dot.wall / expanded.wall:.0f}, CPU {more}x {dot.cpu / expanded.cpu:.0f}"
    show(f"{model.stem} plain dot", dot, remark + ("" if finished else "; stopped"))
    return folded, expanded, dot


def growth(models: list[Path], *options: str) -> list[float]:
    """From each model to the next, in CPU time. They take turns, so that other load evens out."""
    commands: list[Command] = [
        [LAYERWALK, "draw", model, "-o", model.with_suffix(".svg"), *options] for model in models
    ]
    rounds = [[measure(command).cpu for command in commands] for _ in range(7)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return [after / before for before, after in itertools.pairwise(times)]


def transformers(folder: Path, cap: int) -> list[str]:
    small, _, large = models = [folder / f"{name}.onnx" for name in TRANSFORMERS]
    _, expanded, dot = beside_dot(small, 4 * cap)
    verdicts = [judge("tf1000 expanded, % of dot's time", 100 * expanded.wall / dot.wall, 1)]
    show("tf100000 show", best_of([LAYERWALK, "show", large]))
    show("tf100000 as HTML", draw(large, suffix=".html"))
    for name, option, seconds in [("folded", "--fold", 2), ("expanded", "--expand", 6)]:
        usage = draw(large, option)
        show(f"tf100000 {name}", usage)
        verdicts += [
            judge(f"tf100000 {name}, seconds", usage.wall, seconds),
            judge(f"tf100000 {name}, MiB", usage.mebibytes, 500),
            *(judge(f"ten times the layers {name}, CPU x", x, 12) for x in growth(models, option)),
        ]
    overview, folded = (draw(large, option) for option in ("--overview", "--fold"))
    show("tf100000 overview", overview)
    return [
        *verdicts,
        judge("tf100000 overview, CPU x of folded", overview.cpu / folded.cpu, 1.5),
        *(
            judge("ten times the layers in an overview, CPU x", x, 12)
            for x in growth(models, "--overview")
        ),
    ]


def hard_graphs(folder: Path, cap: int) -> list[str]:
    sketches = {
        "decoder": shapes.decoder(179),
        "unet": shapes.unet(500),
        "varied-unet": shapes.unet(500, varied=True),
    }
    verdicts = []
    for name, sketch in sketches.items():
        folded, expanded, _ = beside_dot(sketch.save(folder / f"{name}.onnx"), cap)
        verdicts.append(judge(f"{name}, seconds", max(folded.wall, expanded.wall), 5))
    # No model is like this one, and it has no target: it shows the fallback's bound.
    beside_dot(shapes.tangle(5000).save(folder / "tangle.onnx"), cap)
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
    parser.add_argument(
        "--cap", type=int, default=15, help="CPU seconds for dot; four times that on tf1000"
    )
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
