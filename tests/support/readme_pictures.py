"""Makes the README's pictures in docs/pictures, from the fixtures and the built command.

It needs what the tests need: Chromium, Pillow and ONNX Runtime.
"""

import html
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import Browser
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
PICTURES = ROOT / "docs" / "pictures"
TERMINAL = """<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{height}">
<rect width="100%" height="100%" rx="8" fill="#14181d"/>
<g font-family="Menlo, Consolas, 'Liberation Mono', monospace" font-size="13">
{lines}
</g>
</svg>
"""


def layerwalk(folder: Path, command: str, status: int = 0) -> str:
    words = [str(ROOT / "build" / "cli" / "layerwalk"), *command.split()]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != status:
        raise SystemExit(result.stderr)
    return result.stdout


def picture_check(folder: Path) -> None:
    lines = []
    for command, status in [
        ("snapshot tiny-cnn.onnx -o cnn.xml", 0),
        ("check padded-pool.onnx cnn.xml", 1),
    ]:
        lines += [f"$ layerwalk {command}", *layerwalk(folder, command, status).splitlines()]
    colours = {"$": "#9aa5b1", "failed:": "#ff7b72"}
    texts = [
        f'<text x="16" y="{28 + 19 * row}" fill="{colours.get(line.split()[0], "#e8edf2")}">'
        f"{html.escape(line)}</text>"
        for row, line in enumerate(lines)
    ]
    picture = TERMINAL.format(height=26 + 19 * len(lines), lines="\n".join(texts))
    (PICTURES / "check.svg").write_text(picture)


def picture_diff(folder: Path) -> None:
    layerwalk(folder, "compare padded-pool.onnx --html report.html", status=1)
    browser = Browser()
    try:
        browser.open(folder / "report.html", width=1280, height=800)
        browser.screenshot(folder / "report.png")
    finally:
        browser.close()
    Image.open(folder / "report.png").convert("RGB").save(PICTURES / "diff.png", optimize=True)


def picture_overview(folder: Path) -> None:
    script = "import classics, sys; classics.llama().save(sys.argv[1])"
    model = folder / "decoder.onnx"
    subprocess.run([sys.executable, "-c", script, model], cwd=ROOT / "tests" / "bench", check=True)
    layerwalk(folder, "draw decoder.onnx --overview -o overview.svg")
    (PICTURES / "overview.svg").write_bytes((folder / "overview.svg").read_bytes())


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model in (ROOT / "fixtures").glob("*.onnx"):
            (folder / model.name).symlink_to(model)
        layerwalk(folder, "draw tiny-cnn.onnx -o draw.svg")
        (PICTURES / "draw.svg").write_bytes((folder / "draw.svg").read_bytes())
        picture_overview(folder)
        picture_check(folder)
        picture_diff(folder)


if __name__ == "__main__":
    main()
