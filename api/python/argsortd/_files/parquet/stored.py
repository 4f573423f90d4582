"""The Arrow schema that writers store in a Parquet file, for the types that Parquet lacks.

Polars' has integers of 128 bits, which pyarrow cannot parse. They pass as 64 in between.
"""

import base64
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from ..base.flat import FlatTable, header_of

KEY = b"ARROW:schema"
# Fields of a Schema, a Field and an Int; and that type's number.
FIELDS = 1
TYPE_NUMBER, TYPE, CHILDREN = 2, 3, 5
BITS, IS_SIGNED = 0, 1
INT = 2


def leaves_of(fields: list[FlatTable]) -> Iterator[FlatTable]:
    for field in fields:
        yield from leaves_of(children) if (children := field.tables(CHILDREN)) else [field]


def integers_in(message: bytearray) -> dict[int, FlatTable]:
    """By the numbers of their leaves."""
    leaves = enumerate(leaves_of(header_of(message).tables(FIELDS)))
    return {n: each.table(TYPE) for n, each in leaves if each.scalar(TYPE_NUMBER, "B") == INT}


def read_stored(text: bytes) -> tuple[Any, dict[int, bool]]:
    """The schema, and whether each leaf that has 128 bits is signed."""
    message, wide = bytearray(base64.b64decode(text)), dict[int, bool]()
    try:
        return pa.ipc.read_schema(pa.py_buffer(bytes(message))), wide
    except pa.ArrowNotImplementedError:
        integers = {n: it for n, it in integers_in(message).items() if it.scalar(BITS, "i") == 128}
    for number, integer in integers.items():
        wide[number] = bool(integer.scalar(IS_SIGNED, "?"))
        struct.pack_into("<i", message, integer.place(BITS), 64)
    return pa.ipc.read_schema(pa.py_buffer(message)), wide


def stored_text(schema: Any, wide: Iterable[int] = ()) -> bytes:
    message = bytearray(schema.serialize())
    integers = integers_in(message) if (wide := list(wide)) else {}
    for number in wide:
        if number not in integers:
            raise ValueError("a column that holds 128-bit integers differs between the sources")
        struct.pack_into("<i", message, integers[number].place(BITS), 128)
    return base64.b64encode(message)
