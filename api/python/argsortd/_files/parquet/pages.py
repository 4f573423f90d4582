"""How much memory a column chunk's rows take once decoded, found before they are.

pyarrow decodes as many rows as it is asked for, and a few bytes can stand for very long ones: by a
dictionary, by shared prefixes, or as lists of repeats. So it is first shown those parts of each
page as pages of their own, and decodes only them.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._common.tuning import KIB
from ..base.sizes import sizes_of
from . import thrift
from .footers import READ_BUFFER, encoded_schema, footer_for, reader_of
from .nodes import Logical, Node, root_of
from .spec import (
    MAGIC,
    ColumnChunk,
    ColumnMetaData,
    DataPageHeader,
    DataPageHeaderV2,
    Encoding,
    LogicalType,
    PageHeader,
    PageType,
    Repetition,
    RowGroup,
    SchemaElement,
    Type,
)
from .thrift import BINARY, I32, I64, STRUCT, Struct, get, list_of

STRETCH = 128 * KIB  # within which rows are taken to be alike
DECODED_VALUES = 2**16  # at a time
WIDTHS = {Type.BOOLEAN: 1, Type.INT32: 4, Type.FLOAT: 4, Type.INT96: 12}  # the others' is 8
LEVELS_WIDTH = 4
DECIMAL_WIDTH = 16


class Leaf(NamedTuple):
    is_bytes: bool
    width: int  # of a decoded value, beside a byte array's bytes
    repetitions: int  # the greatest of each level
    definitions: int

    @staticmethod
    def at(path: tuple[Node, ...]) -> "Leaf":
        node, kinds = path[-1], [each.repetition for each in path]
        width = node.length or WIDTHS.get(node.type or 0, 8)
        if node.logical.kind == LogicalType.DECIMAL:
            width = max(width, DECIMAL_WIDTH)
        repetitions = kinds.count(Repetition.REPEATED)
        definitions = len(kinds) - kinds.count(Repetition.REQUIRED)
        width += LEVELS_WIDTH * repetitions
        return Leaf(node.type == Type.BYTE_ARRAY, width, repetitions, definitions)


class Needs(NamedTuple):
    held: int  # by a decoder that goes through it a page at a time
    rows: Any  # ascending row numbers, from 0 to all of them,
    sizes: Any  # and at most how many bytes the rows before each take


def header_at(descriptor: int, at: int, end: int) -> tuple[Struct, int]:
    """Its statistics can make it any size."""
    size = KIB // 4
    while True:
        try:
            header, used = thrift.read_struct(os.pread(descriptor, size, at))
            return header, at + used
        except IndexError:
            if size >= end - at:
                raise
            size *= 16


def page_of(body: bytes, size: int, values: int, encoding: int, is_dictionary: bool = False) -> Any:
    own: Struct = {DataPageHeader.VALUES: (I32, values), DataPageHeader.ENCODING: (I32, encoding)}
    for each in DataPageHeader.DEFINITION_ENCODING, DataPageHeader.REPETITION_ENCODING:
        own[each] = I32, Encoding.RLE
    header: Struct = {
        PageHeader.TYPE: (I32, PageType.DICTIONARY if is_dictionary else PageType.DATA),
        PageHeader.SIZE: (I32, size),
        PageHeader.STORED_SIZE: (I32, len(body)),
        PageHeader.DICTIONARY if is_dictionary else PageHeader.DATA: (STRUCT, own),
    }
    return thrift.bytes_of(header) + body


def decoded(pages: bytes, values: int, kind: int, codec: int = 0, length: int = 0) -> Iterator[Any]:
    """As the one column of a file."""
    element: Struct = {
        SchemaElement.TYPE: (I32, kind),
        SchemaElement.LENGTH: (I32, length),
        SchemaElement.REPETITION: (I32, Repetition.REQUIRED),
        SchemaElement.NAME: (BINARY, b"v"),
    }
    metadata: Struct = {
        ColumnMetaData.TYPE: (I32, kind),
        ColumnMetaData.ENCODINGS: list_of([], I32),
        ColumnMetaData.PATH: list_of([b"v"], BINARY),
        ColumnMetaData.CODEC: (I32, codec),
        ColumnMetaData.VALUES: (I64, values),
        ColumnMetaData.SIZE: (I64, len(pages)),
        ColumnMetaData.STORED_SIZE: (I64, len(pages)),
        ColumnMetaData.DATA_OFFSET: (I64, len(MAGIC)),
    }
    chunk = {ColumnChunk.OFFSET: (I64, 0), ColumnChunk.METADATA: (STRUCT, metadata)}
    group = {
        RowGroup.COLUMNS: list_of([chunk]),
        RowGroup.SIZE: (I64, len(pages)),
        RowGroup.ROWS: (I64, values),
    }
    footer = footer_for(
        encoded_schema(root_of([Node(element, Logical())])), values, [thrift.bytes_of(group)]
    )
    reader = reader_of(pa.BufferReader(b"".join([MAGIC, pages, footer])))
    return (each[0] for each in reader.iter_batches(DECODED_VALUES, [0], use_threads=False))


def decompressed(body: bytes, size: int, codec: int) -> bytes:
    """As one long value, since only pyarrow's reader knows every codec's framing."""
    if not codec or not size:
        return body
    (value,) = decoded(page_of(body, size, 1, Encoding.PLAIN), 1, Type.FIXED, codec, size)
    return bytes(value.buffers()[1][:size])


def sections(header: Struct, body: bytes, leaf: Leaf, codec: int) -> tuple[bytes, bytes]:
    """A data page's repetition levels and values."""
    size = get(header, PageHeader.SIZE)
    if own := get(header, PageHeader.DATA_V2):
        middle = get(own, DataPageHeaderV2.REPETITIONS_SIZE)
        start = middle + get(own, DataPageHeaderV2.DEFINITIONS_SIZE)
        is_stored = own.get(DataPageHeaderV2.IS_COMPRESSED) == (thrift.FALSE, b"")
        return body[:middle], decompressed(body[start:], size - start, 0 if is_stored else codec)
    rest, levels = decompressed(body, size, codec), []
    for greatest in leaf.repetitions, leaf.definitions:
        end = 4 + int.from_bytes(rest[:4], "little") if greatest else 0
        levels.append(rest[4:end])
        rest = rest[end:]
    return levels[0], rest


def longest_entry(header: Struct, body: bytes, codec: int) -> int:
    count = get(get(header, PageHeader.DICTIONARY), DataPageHeader.VALUES)
    page = page_of(body, get(header, PageHeader.SIZE), count, Encoding.PLAIN)
    entries = decoded(page, count, Type.BYTE_ARRAY, codec) if count else []
    return max((int(np.max(sizes_of(each))) for each in entries), default=0)


def longest_prefix(values: bytes) -> int:
    """Their lengths come first, after the sizes of their blocks and their count."""
    at = count = 0
    for _ in range(3 if values else 0):
        count, at = thrift.read_unsigned(values, at)
    page = page_of(values, len(values), count, Encoding.DELTA_BINARY_PACKED)
    lengths = decoded(page, count, Type.INT32) if count else []
    return max((int(np.max(each)) for each in lengths), default=0)


def row_starts(levels: bytes, count: int, greatest: int) -> Iterator[Any]:
    """Levels are encoded as a dictionary's indices are, and 0 begins a row."""
    entries = np.arange(greatest + 1, dtype="<i4").tobytes()
    body = bytes([greatest.bit_length()]) + levels
    pages = page_of(entries, len(entries), greatest + 1, Encoding.PLAIN, is_dictionary=True)
    pages += page_of(body, len(body), count, Encoding.RLE_DICTIONARY)
    for number, each in enumerate(decoded(pages, count, Type.INT32)):
        yield np.flatnonzero(np.asarray(each) == 0) + number * DECODED_VALUES


def needs_of_pages(descriptor: int, chunk: Any, leaf: Leaf, rows: int) -> Needs:
    at, end, codec = int(chunk["at"]), int(chunk["at"] + chunk["stored"]), int(chunk["codec"])
    knots: list[tuple[float, float]] = [(0, 0)]
    dictionary = largest = longest = row = 0
    total, left = 0.0, int(chunk["values"])
    while at < end and left > 0:
        header, at = header_at(descriptor, at, end)
        size, stored = get(header, PageHeader.SIZE), get(header, PageHeader.STORED_SIZE)
        if stored < 0 or size < 0:
            raise ValueError("a page has a negative size")
        own = get(header, PageHeader.DATA) or get(header, PageHeader.DATA_V2) or {}
        count = get(own, DataPageHeader.VALUES, 0)
        is_v2 = PageHeader.DATA_V2 in header
        encoding = get(own, DataPageHeaderV2.ENCODING if is_v2 else DataPageHeader.ENCODING)
        has_prefixes = leaf.is_bytes and encoding == Encoding.DELTA_BYTE_ARRAY
        if PageHeader.DICTIONARY in header:
            dictionary = size
            if leaf.is_bytes:
                longest = longest_entry(header, os.pread(descriptor, stored, at), codec)
        elif count > 0:
            if has_prefixes or leaf.repetitions:
                levels, values = sections(header, os.pread(descriptor, stored, at), leaf, codec)
            width = leaf.width + leaf.is_bytes * size / count
            if encoding in (Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY):
                width += longest
            elif has_prefixes:
                width += longest_prefix(values)
            if not leaf.repetitions:
                knots.append((row := row + count, total + count * width))
            for starts in row_starts(levels, count, leaf.repetitions) if leaf.repetitions else []:
                sizes = total + starts * width
                marked = np.flatnonzero(np.diff(sizes // STRETCH, prepend=-1))
                knots += zip(row + marked, sizes[marked], strict=True)
                row += len(starts)
            total, left = total + count * width, left - count
        at, largest = at + stored, max(largest, size + stored)
    knots = [*(each for each in knots if each[0] < rows), (rows, total)]
    return Needs(dictionary + largest + READ_BUFFER, *np.array(knots).T)
