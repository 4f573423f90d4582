"""Footers: those of sources, those that pyarrow wrote, and those that it is shown."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._common.tuning import KIB
from . import thrift
from .nodes import Node, tree_of
from .spec import (
    MAGIC,
    ColumnChunk,
    ColumnMetaData,
    Encoding,
    FileMetaData,
    KeyValue,
    RowGroup,
    SizeStatistics,
)
from .thrift import BINARY, I32, I64, Struct, get, items, list_of

Metadata = dict[bytes, bytes]

TRAILER = 4 + len(MAGIC)
READ_BUFFER = 64 * KIB  # for each column
SHARING = {Encoding.PLAIN_DICTIONARY, Encoding.RLE_DICTIONARY, Encoding.DELTA_BYTE_ARRAY}
# `size` is its pages' without compression, and `text` its byte arrays' once decoded, if known.
CHUNK = np.dtype(
    [
        *((name, np.int64) for name in ("at", "stored", "size", "values", "text")),
        ("codec", np.int8),
        ("has_bloom", bool),
    ]
)


class Group(NamedTuple):
    rows: int
    chunks: Any  # an array of CHUNK
    span: tuple[int, int]  # of its description, within the footer


def text_in(fields: Struct, number: int) -> bytes:
    return bytes(memoryview(get(fields, number, b"")))  # which refuses what is not bytes


def start_of(metadata: Struct) -> int:
    """Of a column chunk. Some writers give 0 for a page that it does not have."""
    pages = ColumnMetaData.DICTIONARY_OFFSET, ColumnMetaData.DATA_OFFSET
    return min(filter(None, (get(metadata, each) for each in pages)), default=0)


def facts_of(chunk: Struct) -> tuple[int, ...]:
    if get(chunk, ColumnChunk.FILE):
        raise ValueError("it only describes other files")
    metadata = get(chunk, ColumnChunk.METADATA, {})  # which an encrypted column may lack
    size = get(metadata, ColumnMetaData.SIZE, 0)
    # Values that share their bytes can be much larger than their pages.
    text = size if SHARING.isdisjoint(items(metadata, ColumnMetaData.ENCODINGS)) else -1
    return (
        start_of(metadata),
        get(metadata, ColumnMetaData.STORED_SIZE, 0),
        size,
        get(metadata, ColumnMetaData.VALUES, 0),
        get(get(metadata, ColumnMetaData.SIZES, {}), SizeStatistics.BYTES, text),
        get(metadata, ColumnMetaData.CODEC, 0),
        ColumnMetaData.BLOOM in metadata,
    )


def group_of(fields: Struct, start: int, end: int) -> Group:
    chunks = np.array(list(map(facts_of, items(fields, RowGroup.COLUMNS))), CHUNK)
    if (rows := get(fields, RowGroup.ROWS)) < 0 or (chunks["at"] < 0).any():
        raise ValueError("a row group has a negative size or offset")
    return Group(rows, chunks, (start, end))


def footer_span(descriptor: int) -> tuple[int, int]:
    """Its offset and size."""
    end = os.fstat(descriptor).st_size - TRAILER
    trailer = os.pread(descriptor, TRAILER, max(end, 0))
    size = int.from_bytes(trailer[:4], "little")
    if trailer[4:] != MAGIC or size > end - len(MAGIC):
        raise ValueError("it does not end with a footer")
    return end - size, size


class Footer:
    """A source's. pyarrow's own takes ten times the memory of its bytes."""

    def __init__(self, descriptor: int):
        self.at, size = footer_span(descriptor)
        digests: dict[int, thrift.Digest] = {
            FileMetaData.ROW_GROUPS: group_of,
            FileMetaData.SCHEMA: self.keep_bytes,
        }
        self.data = os.pread(descriptor, size, self.at)
        fields, _ = thrift.read_struct(self.data, 0, digests)
        self.elements: tuple[bytes, ...] = tuple(items(fields, FileMetaData.SCHEMA))
        self.groups: list[Group] = [g for g in items(fields, FileMetaData.ROW_GROUPS) if g.rows]
        self.created_by = text_in(fields, FileMetaData.CREATED_BY)
        self.is_encrypted = FileMetaData.ENCRYPTION in fields
        self.metadata: Metadata = {
            text_in(pair, KeyValue.KEY): text_in(pair, KeyValue.VALUE)
            for pair in items(fields, FileMetaData.KEY_VALUES)
        }
        del self.data

    def keep_bytes(self, _: Struct, start: int, end: int) -> bytes:
        return self.data[start:end]


def encoded_schema(root: Node) -> bytes:
    thrift.write_value(out := bytearray(), *list_of(list(root.elements())))
    return bytes(out)


def footer_in_pieces(
    schema: bytes, rows: int, count: int, groups: Iterable[Any], metadata: Metadata, others: Struct
) -> Iterator[Any]:
    """With its trailer. So many row groups are given as their bytes, and are never all held."""
    fields: Struct = {
        FileMetaData.VERSION: others.get(FileMetaData.VERSION, (I32, 1)),
        FileMetaData.SCHEMA: (thrift.LIST, schema),
        FileMetaData.ROWS: (I64, rows),
        FileMetaData.ROW_GROUPS: list_of([b""] * count),
    }
    middle = len(thrift.bytes_of(fields)) - 1  # where the list's items go
    if metadata:
        fields[FileMetaData.KEY_VALUES] = list_of(
            [{KeyValue.KEY: (BINARY, k), KeyValue.VALUE: (BINARY, v)} for k, v in metadata.items()]
        )
    around, size = thrift.bytes_of(fields | others), 0
    for piece in chain([around[:middle]], groups, [around[middle:]]):
        size += len(piece)
        yield piece
    yield size.to_bytes(4, "little") + MAGIC


def footer_for(
    schema: bytes,
    rows: int = 0,
    groups: Sequence[Any] = (),
    metadata: Metadata | None = None,
    others: Struct | None = None,
) -> bytes:
    return b"".join(
        footer_in_pieces(schema, rows, len(groups), groups, metadata or {}, others or {})
    )


def reader_of(file: Any, metadata: Any = None, **options: Any) -> Any:
    reader = pq.ParquetReader()
    reader.open(
        file,
        metadata=metadata,
        buffer_size=READ_BUFFER,
        pre_buffer=False,
        page_checksum_verification=True,
        **options,
    )
    return reader


def reader_of_footer(footer: bytes) -> Any:
    return reader_of(pa.BufferReader(MAGIC + footer))


def footer_in(file: Any) -> Struct:
    """Of one that pyarrow wrote in memory."""
    end = len(file) - TRAILER
    start = end - int.from_bytes(file[end : end + 4], "little")
    return thrift.read_struct(file[start:end].to_pybytes())[0]


def written_footer(schema: Any) -> Struct:
    """What pyarrow makes of an Arrow schema."""
    file = pa.BufferOutputStream()
    pq.ParquetWriter(file, schema, store_schema=False).close()
    return footer_in(file.getvalue())


def nodes_in(footer: Struct) -> list[Node]:
    return tree_of(iter(items(footer, FileMetaData.SCHEMA))).children


def written_nodes(schema: Any) -> list[Node]:
    return nodes_in(written_footer(schema))
