"""Prints the manual's page of operators, from the readers' tables.

Usage: layerwalk operators | python3 docs/list_operators.py > docs/operators.md
"""

import sys
from collections import defaultdict

TITLES = {
    "onnx": "ONNX",
    "pytorch": "PyTorch",
    "tflite": "TFLite",
    "openvino": "OpenVINO IR",
    "paddle": "Paddle",
    "mnn": "MNN",
    "barracuda": "Barracuda",
    "armnn": "Arm NN",
}
HEAD = """# Operators

What each format's operators become. An operator whose attributes ask for more may become a `call`
of several layers, or `opaque`. A kind of `-` is no layer, such as a constant or an input. This page
is generated from `layerwalk operators`."""


def main() -> None:
    formats: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for line in sys.stdin:
        name, operator, kind = line.split()
        formats[name][kind].append(f"`{operator}`")
    print(HEAD)
    for name in sorted(formats, key=list(TITLES).index):
        count = sum(map(len, formats[name].values()))
        print(f"\n## {TITLES[name]}\n\n| Kind | {count} operators |\n|---|---|")
        for kind, operators in sorted(formats[name].items()):
            print(f"| `{kind}` | {', '.join(operators)} |")


if __name__ == "__main__":
    main()
