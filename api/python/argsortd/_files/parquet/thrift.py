"""Thrift's compact protocol, in which Parquet describes its pages and row groups. pyarrow shows
only some of that, and changes none."""

from collections.abc import Callable
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, STRUCT = *range(1, 10), 12
LONG_LIST = 15

# Each field's type and value, by its number. A list is its items' type, and the items.
Struct = dict[int, tuple[int, Any]]
Digest = Callable[[Struct, int, int], Any]  # of a struct, which lies between those offsets


def get(fields: Struct, number: int, default: Any = None) -> Any:
    return fields[number][1] if number in fields else default


def items(fields: Struct, number: int) -> list[Any]:
    return fields[number][1][1] if number in fields else []


def list_of(values: list[Any], kind: int = STRUCT) -> tuple[int, Any]:
    return LIST, (kind, values)


def read_unsigned(data: bytes, at: int) -> tuple[int, int]:
    """Each reader gives a value, and the offset of what follows it."""
    number = shift = 0
    while (byte := data[at]) > 127:
        number |= (byte - 128) << shift
        at += 1
        if (shift := shift + 7) > 63:
            raise ValueError("a number in a header has no end")
    return number | byte << shift, at + 1


def read_value(data: bytes, at: int, kind: int, digest: Digest | None = None) -> tuple[Any, int]:
    if I16 <= kind <= I64:
        number, at = read_unsigned(data, at)
        return (number >> 1) ^ -(number & 1), at
    if kind == STRUCT:
        fields, end = read_struct(data, at)
        return digest(fields, at, end) if digest else fields, end
    if kind == LIST:
        count, kind = divmod(data[at], 16)
        count, at = read_unsigned(data, at + 1) if count == LONG_LIST else (count, at + 1)
        values = []
        for _ in range(count):
            value, at = read_value(data, at, kind, digest)
            values.append(value)
        return (kind, values), at
    if not TRUE <= kind <= BINARY:
        raise ValueError("a header is malformed")
    size, at = read_unsigned(data, at) if kind == BINARY else (8 if kind == DOUBLE else 1, at)
    if at + size > len(data):
        raise IndexError("a header is cut short")
    return data[at : at + size], at + size


def read_struct(
    data: bytes, at: int = 0, digests: dict[int, Digest] | None = None
) -> tuple[Struct, int]:
    """A field that has a digest holds those of its structs, which may be too many to keep."""
    fields: Struct = {}
    number = 0
    while header := data[at]:
        kind = header & 15
        number, at = (
            (number + (header >> 4), at + 1) if header > 15 else read_value(data, at + 1, I16)
        )
        if kind <= FALSE:
            fields[number] = kind, b""
        elif I16 <= kind <= I64 and (byte := data[at]) < 128:  # most are, so they save the calls
            fields[number] = kind, (byte >> 1) ^ -(byte & 1)
            at += 1
        else:
            value, at = read_value(data, at, kind, digests.get(number) if digests else None)
            fields[number] = kind, value
    return fields, at + 1


def write_unsigned(out: bytearray, number: int) -> None:
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)


def write_value(out: bytearray, kind: int, value: Any) -> None:
    """A struct or a list may be given as its bytes."""
    if I16 <= kind <= I64:
        write_unsigned(out, (value << 1) ^ (value >> 63))
    elif isinstance(value, dict):
        out += bytes_of(value)
    elif isinstance(value, tuple):
        kind, values = value
        out.append(min(len(values), LONG_LIST) * 16 + kind)
        if len(values) >= LONG_LIST:
            write_unsigned(out, len(values))
        for each in values:
            write_value(out, kind, each)
    else:
        if kind == BINARY:
            write_unsigned(out, len(value))
        out += value


def bytes_of(fields: Struct) -> bytearray:
    out, last = bytearray(), 0
    for number, (kind, value) in sorted(fields.items()):
        if 0 < number - last < 16:
            out.append((number - last) * 16 + kind)
        else:
            out.append(kind)
            write_value(out, I16, number)
        if I16 <= kind <= I64 and 0 <= value < 64:
            out.append(2 * value)
        else:
            write_value(out, kind, value)
        last = number
    out.append(0)
    return out
