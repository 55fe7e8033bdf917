"""Checks every #include against the table of folders in docs/architecture.md.

Usage: check_includes.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
PUBLIC = "lib/include/layerwalk"
CHECKED = ("lib", "visitors", "cli", "python")
SEARCHED = ["lib", "lib/include", "."]
SUFFIXES = {".c", ".cpp", ".h", ".def"}
ROW = re.compile(r"^\| `([\w/]+)/` \|.*\|([^|\n]*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def read_table(root: Path) -> dict[str, set[str]]:
    """For each folder, all those whose headers it may include."""
    allowed: dict[str, set[str]] = {}
    for folder, uses in ROW.findall((root / TABLE).read_text()):
        own = {folder, PUBLIC}
        for name in re.findall(r"`(\w+)`", uses):
            if f"lib/{name}" not in allowed:
                sys.exit(f"{TABLE}: {folder} uses {name}, which does not stand above it")
            own |= allowed[f"lib/{name}"]
        allowed[folder] = own
    return allowed


def folder_of(path: Path, table: dict[str, set[str]]) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in table), None)


def included(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The project's own headers that a file includes, each with its line."""
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            folders = [str(source.parent), *SEARCHED] if match[1] == '"' else SEARCHED
            places = ((root / folder / match[2]).resolve() for folder in folders)
            header = next((place for place in places if place.is_file()), None)
            if header is not None and header.is_relative_to(root):
                yield number, header.relative_to(root)


def breaches(root: Path) -> Iterator[str]:
    table = read_table(root)
    files = sorted(path.relative_to(root) for top in CHECKED for path in (root / top).rglob("*"))
    for source in (path for path in files if path.suffix in SUFFIXES):
        folder = folder_of(source, table)
        if folder is None:
            yield f"{source}: its folder is not in {TABLE}"
            continue
        for number, header in included(root, source):
            if folder_of(header, table) not in table[folder]:
                yield f"{source}:{number}: {folder} may not use {header}; see {TABLE}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2]
    found = list(breaches(root.resolve()))
    for breach in found:
        print(breach, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
