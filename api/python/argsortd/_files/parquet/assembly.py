"""One Parquet file, from column chunks that were encoded apart."""

import marshal
import shutil
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, NamedTuple

from ..._common.tuning import MIB
from . import thrift
from .footers import Metadata, footer_in_pieces
from .spec import MAGIC, ColumnChunk, ColumnMetaData, OffsetIndex, PageLocation, RowGroup
from .thrift import I32, I64, STRUCT, Struct, get, items, list_of

HELD = 2 * MIB  # of each part of a file's end; any more waits on disk


class Chunk(NamedTuple):
    metadata: Struct
    bloom: Any
    column_index: Any
    offset_index: Struct


class Encoded(NamedTuple):
    columns: list[int]
    pages: Any
    chunks: list[Chunk]
    with_nan: list[int]  # of its columns that are keys


def shift(fields: Struct, number: int, distance: int) -> None:
    if offset := get(fields, number):
        fields[number] = I64, offset + distance


class Assembly:
    """The page index lies just before the footer, where readers fetch it at once. `claims` are the
    keys' columns, each with its SortingColumn. The rest is for the footer."""

    def __init__(
        self,
        file: BinaryIO,
        spool: Path,
        claims: list[tuple[int, Struct]],
        schema: bytes,
        metadata: Metadata,
        others: Struct,
    ):
        self.file, self.claims = file, claims
        self.schema, self.metadata, self.others = schema, metadata, others
        self.column_indexes, self.offset_indexes, self.groups = (
            SpooledTemporaryFile(HELD, dir=str(spool))  # noqa: SIM115
            for _ in range(3)
        )
        self.rows = self.count = 0
        self.at = file.write(MAGIC)

    def append(self, data: Any) -> int:
        self.at += self.file.write(data)
        return self.at - len(data)

    def write(self, parts: list[Encoded], rows: int) -> None:
        """A row group."""
        start, chunks = self.at, []
        for part in sorted(parts, key=lambda each: each.columns):
            distance = self.append(part.pages) - len(MAGIC)
            for chunk in part.chunks:
                shift(chunk.metadata, ColumnMetaData.DATA_OFFSET, distance)
                shift(chunk.metadata, ColumnMetaData.DICTIONARY_OFFSET, distance)
                for page in items(chunk.offset_index, OffsetIndex.PAGES):
                    shift(page, PageLocation.OFFSET, distance)
            chunks += part.chunks
        group: Struct = {
            RowGroup.SIZE: (I64, sum(get(each.metadata, ColumnMetaData.SIZE) for each in chunks)),
            RowGroup.ROWS: (I64, rows),
            RowGroup.OFFSET: (I64, start),
            RowGroup.STORED_SIZE: (I64, self.at - start),
        }
        # Parquet gives NaN no place in the order, so the claim ends before a key that has one.
        with_nan = {number for part in parts for number in part.with_nan}
        if claims := [
            each for _, each in takewhile(lambda key: key[0] not in with_nan, self.claims)
        ]:
            group[RowGroup.SORTING] = list_of(claims)
        described = []
        for metadata, bloom, column_index, offset_index in chunks:
            if bloom:
                metadata[ColumnMetaData.BLOOM] = I64, self.append(bloom)
            column_size = self.column_indexes.write(column_index)
            offset_size = self.offset_indexes.write(thrift.bytes_of(offset_index))
            described.append((bytes(thrift.bytes_of(metadata)), column_size, offset_size))
        record = marshal.dumps((group, described))
        self.groups.write(len(record).to_bytes(8, "little") + record)
        self.rows, self.count = self.rows + rows, self.count + 1

    def described(self, column_at: int, offset_at: int) -> Iterator[bytearray]:
        """The row groups, once it is known where each kind of index begins."""
        self.groups.seek(0)
        while size := int.from_bytes(self.groups.read(8), "little"):
            (group, described), chunks = marshal.loads(self.groups.read(size)), []
            for metadata, column_size, offset_size in described:
                chunk: Struct = {
                    ColumnChunk.OFFSET: (I64, 0),
                    ColumnChunk.METADATA: (STRUCT, metadata),
                    ColumnChunk.OFFSET_INDEX: (I64, offset_at),
                    ColumnChunk.OFFSET_INDEX_SIZE: (I32, offset_size),
                }
                if column_size:
                    chunk[ColumnChunk.COLUMN_INDEX] = I64, column_at
                    chunk[ColumnChunk.COLUMN_INDEX_SIZE] = I32, column_size
                column_at, offset_at = column_at + column_size, offset_at + offset_size
                chunks.append(chunk)
            yield thrift.bytes_of(group | {RowGroup.COLUMNS: list_of(chunks)})

    def close(self) -> None:
        groups = self.described(self.at, self.at + self.column_indexes.tell())
        with self.column_indexes, self.offset_indexes, self.groups:
            for each in self.column_indexes, self.offset_indexes:
                each.seek(0)
                shutil.copyfileobj(each, self.file)
            self.file.writelines(
                footer_in_pieces(
                    self.schema, self.rows, self.count, groups, self.metadata, self.others
                )
            )
