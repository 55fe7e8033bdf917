"""Prints the manual's page of the C API, from the public headers.

Usage: python3 docs/list_api.py > docs/c-api.md
"""

import re
import textwrap
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[1] / "lib" / "include" / "layerwalk"
HEAD = """# The C API

Every public header, as `<layerwalk/NAME.h>`, without the bodies of its macros and inline functions.
[The C library](library.md) has examples, and [Kinds](kinds.md) has the descriptors. This page is
generated: `python3 docs/list_api.py > docs/c-api.md`."""

# Each pattern, and what stands in its place on the page. They apply in this order.
ABRIDGEMENTS = [
    (r"^#ifndef (\w+_H)\n#define \1\n(.*)#endif\n\Z", r"\2"),  # The include guard.
    (r"^#ifdef __cplusplus\n(?:#include [^\n]*\n)+#endif\n", ""),
    (r"^(#include [^\n]*|LW_BEGIN_DECLS|LW_END_DECLS)\n", ""),
    (r"^(#define \w+\([^)]*\))(?:[^\n]*\\\n)+[^\n]*", r"\1"),  # A macro of several lines.
    (r"^static inline ([^{;]*\)) \{\n.*?^\}", r"\1;"),
    (r"^(?:LW_API )(?:LW_MUST_USE\s)?", ""),
    (r"\n{3,}", "\n\n"),
]
LONG_DECLARATION = re.compile(r"^\w[^\n(;{]*\([^\n;{]*,\n[^;{]*;", re.MULTILINE)


def rewrapped(declaration: re.Match[str]) -> str:
    """Its later lines were aligned with a first line that has since become shorter."""
    return textwrap.fill(" ".join(declaration[0].split()), 100, subsequent_indent="    ")


def read(header: Path) -> tuple[str, str]:
    """Gives the header's opening comment as Markdown, and its declarations."""
    comment, _, code = header.read_text().partition("*/\n")
    purpose = re.sub(r"^(/\*| \*) ?", "", comment, flags=re.MULTILINE).strip()
    purpose = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", purpose)
    for pattern, replacement in ABRIDGEMENTS:
        code = re.sub(pattern, replacement, code, flags=re.MULTILINE | re.DOTALL)
    return purpose, LONG_DECLARATION.sub(rewrapped, code).strip()


def first_sentence(text: str) -> str:
    return re.split(r"(?<=\.)\s", " ".join(text.split()))[0]


def main() -> None:
    headers = {path.name: read(path) for path in sorted(HEADERS.glob("*.h"))}
    print(f"{HEAD}\n\n| Header | Holds |\n|---|---|")
    for name, (purpose, _) in headers.items():
        print(f"| [`{name}`](#{name.replace('.', '')}) | {first_sentence(purpose)} |")
    for name, (purpose, code) in headers.items():
        print(f"\n## {name}\n\n{purpose}\n\n```c\n{code}\n```")


if __name__ == "__main__":
    main()
