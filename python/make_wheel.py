"""Builds one wheel that needs no other library, for every supported Python. `./dev wheel` runs it.

Usage: make_wheel.py FOLDER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OLDEST_PYTHON = "cp310"
SETUP = ["-Dself_contained=true", "-Darmnn=disabled"]


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def tool(*words: str | Path) -> None:
    run(sys.executable, "-m", *words)


def only_one(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def package_of(library: Path) -> str:
    """auditwheel has put a hash into the name of each library that it copied."""
    original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
    return run("dpkg-query", "--search", f"*/{original}").partition(":")[0]


def notices(libraries: list[Path]) -> str:
    """Debian's copyright files, and the common licences that they refer to."""
    parts = ["This wheel holds these libraries as Debian 12 builds them, under their own terms."]
    for package in sorted({package_of(library) for library in libraries}):
        source = run("dpkg-query", "-W", "-f", "${source:Package}=${source:Version}\n", package)
        terms = Path("/usr/share/doc", package, "copyright").read_text()
        parts.append(f"{package}\nIts source: apt-get source {source.split()[0]}\n\n{terms}")
    text = "".join(parts)
    for licence in sorted(Path("/usr/share/common-licenses").iterdir()):
        if re.search(rf"common-licenses/{re.escape(licence.name)}(?![\w-]|\.\d)", text):
            parts.append(f"{licence}\n\n{licence.read_text()}")
    return f"\n\n{'=' * 80}\n".join(parts)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        settings = [f"--config-settings=setup-args={option}" for option in SETUP]
        build = f"--config-settings=build-dir={folder.resolve() / 'objects'}"
        tool("pip", "wheel", "--quiet", "--no-deps", *settings, build, "-w", work / "plain", ROOT)
        tool("auditwheel", "repair", "-w", work / "whole", only_one(work, "plain/*.whl"))
        tool("wheel", "unpack", "--dest", work / "tree", only_one(work, "whole/*.whl"))
        tree = only_one(work, "tree/*")
        licences = only_one(tree, "*.dist-info") / "licenses"
        licences.mkdir(exist_ok=True)
        (licences / "NOTICES.txt").write_text(notices(list(tree.glob("layerwalk.libs/*"))))
        for old in folder.glob("*.whl"):
            old.unlink()
        tool("wheel", "pack", "--dest-dir", folder, tree)
    tags = ["--python-tag", OLDEST_PYTHON, "--abi-tag", "abi3"]
    tool("wheel", "tags", "--remove", *tags, only_one(folder, "*.whl"))
    print(only_one(folder, "*.whl"))


if __name__ == "__main__":
    main()
