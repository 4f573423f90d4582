"""The flatbuffers of Arrow's metadata, for what pyarrow does not tell or cannot read."""

import struct
from collections.abc import Iterator
from typing import Any


class FlatTable:
    def __init__(self, data: Any, reference: int):
        self.data = data
        self.at = reference + self.number("I", reference)

    def number(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self.data, at)[0])

    def place(self, field: int) -> int:
        """Or 0 if it is absent."""
        layout, entry = self.at - self.number("i", self.at), 4 + 2 * field
        offset = self.number("H", layout + entry) if entry < self.number("H", layout) else 0
        return offset and self.at + offset

    def scalar(self, field: int, code: str) -> int:
        return (at := self.place(field)) and self.number(code, at)

    def table(self, field: int) -> "FlatTable":
        return FlatTable(self.data, self.place(field))

    def tables(self, field: int) -> list["FlatTable"]:
        at = self.place(field) and self.table(field).at
        count = at and self.number("I", at)
        return [FlatTable(self.data, at + 4 + 4 * each) for each in range(count)]

    def structs(self, field: int, codes: str) -> Iterator[tuple[int, ...]]:
        if self.place(field):
            at = self.table(field).at
            size = self.number("I", at) * struct.calcsize("<" + codes)
            yield from struct.iter_unpack("<" + codes, self.data[at + 4 : at + 4 + size])


def header_of(data: Any, at: int = 0) -> FlatTable:
    """Of the message there."""
    has_marker = data[at : at + 4] == b"\xff" * 4
    return FlatTable(data, at + (8 if has_marker else 4)).table(2)
