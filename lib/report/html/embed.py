"""Writes a C file in which some text files, joined, are one string: embed.py NAME OUTPUT FILE..."""

import sys
from pathlib import Path


def embed(name: str, output: str, *sources: str) -> None:
    data = b"\n".join(Path(source).read_bytes() for source in sources) + b"\0"
    lines = (",".join(map(str, data[start : start + 24])) for start in range(0, len(data), 24))
    declaration = f"const unsigned char {name}[]"
    Path(output).write_text(
        f"extern {declaration};\n{declaration} = {{\n" + ",\n".join(lines) + "};\n"
    )


if __name__ == "__main__":
    embed(*sys.argv[1:])
