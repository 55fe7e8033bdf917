"""What the `mnn` runner must know of a model's file, which MNN's package does not tell."""

import mmap
import struct
from collections import Counter

NET_OPERATORS, NET_TENSOR_NAMES, NET_SUBGRAPHS = 3, 7, 10
SUBGRAPH_OPERATORS = 4
OPERATOR_OUTPUTS, OPERATOR_PATH = 4, 7


class ModelFile:
    """Places are offsets in the FlatBuffer, which Layerwalk's reader has checked."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self.content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.net = self.follow(0)

    def number(self, place: int, code: str = "I") -> int:
        return int(struct.unpack_from(f"<{code}", self.content, place)[0])

    def follow(self, place: int) -> int:
        return place + self.number(place)

    def field(self, table: int, index: int) -> int | None:
        layout = table - self.number(table, "i")
        entry = 4 + 2 * index
        offset = self.number(layout + entry, "H") if entry < self.number(layout, "H") else 0
        return table + offset if offset else None

    def elements(self, table: int, index: int) -> range:
        """The places of a vector's elements, of four bytes each."""
        field = self.field(table, index)
        if field is None:
            return range(0)
        start = self.follow(field)
        return range(start + 4, start + 4 + 4 * self.number(start), 4)

    def children(self, table: int, index: int) -> list[int]:
        return [self.follow(place) for place in self.elements(table, index)]

    def names_a_file(self) -> bool:
        """An operator can give a path of its own for its weights, which MNN would open."""
        operators = self.children(self.net, NET_OPERATORS)
        for subgraph in self.children(self.net, NET_SUBGRAPHS):
            operators += self.children(subgraph, SUBGRAPH_OPERATORS)
        return any(self.elements(operator, OPERATOR_PATH) for operator in operators)

    def certain_results(self) -> list[str]:
        """The names that belong to one tensor, which is written once, in the file's order."""
        names = [
            self.content[start + 4 : start + 4 + self.number(start)].decode(errors="replace")
            for start in self.children(self.net, NET_TENSOR_NAMES)
        ]
        writes = Counter(
            names[self.number(place)]
            for operator in self.children(self.net, NET_OPERATORS)
            for place in self.elements(operator, OPERATOR_OUTPUTS)
        )
        return [name for name, count in writes.items() if count == 1]
