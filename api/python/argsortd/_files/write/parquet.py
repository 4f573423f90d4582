"""Parquet, encoded on many threads. pyarrow's writer uses only one, so a few columns of one row
group at a time are written as a file of their own, in memory. Their pages, indexes and filters are
then joined, under a footer that has the sources' own schema."""

import math
import shutil
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, takewhile
from random import Random
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._common.errors import DataError
from ..._common.tuning import MIB
from ..base.convert import leaves_in
from ..base.workers import Task, grouped
from ..order.sorter import Key
from ..parquet import stored, thrift
from ..parquet.footers import (
    encoded_schema,
    footer_for,
    footer_in,
    start_of,
    written_footer,
    written_nodes,
)
from ..parquet.nodes import Node, root_of
from ..parquet.spec import (
    MAGIC,
    ColumnChunk,
    ColumnMetaData,
    FileMetaData,
    LogicalType,
    OffsetIndex,
    PageLocation,
    RowGroup,
    SortingColumn,
    Statistics,
    Type,
)
from ..parquet.thrift import BINARY, I32, I64, STRUCT, Struct, get, items, list_of
from ..read.sources import Sources
from ..request import Request
from ..schema.metadata import Metadata

SAMPLE = 2048  # rows, from which a column's distinct values are estimated
NUMBER_REPEATS, STRING_REPEATS = 5, 2  # of each value, from which a dictionary pays
LARGEST_DICTIONARY = 4 * MIB
FALSE_POSITIVES = 0.01  # of a bloom filter
TOGETHER = 4 * MIB  # neighbouring columns are encoded by one task, up to this size
INDEXES_HELD = 4 * MIB  # of each kind; any more wait for the footer in a file


class Geometry(pa.ExtensionType):  # type: ignore[misc]
    """For which pyarrow records bounding boxes."""

    def __init__(self) -> None:
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return b"{}"

    @classmethod
    def __arrow_ext_deserialize__(cls, *_: object) -> "Geometry":
        return cls()


class Leaf(NamedTuple):
    node: Node
    path: tuple[int, Any]  # in the target
    written_as: str  # by pyarrow
    codec: str
    has_bloom: bool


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


@cache
def sample_of(power: int) -> Any:
    """Distinct positions below 2 to that power."""
    rows = np.sort(Random(0).sample(range(2**power), min(SAMPLE, 2**power)))
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])


def has_few_values(leaf: Any, count: int) -> bool:
    """Whether a sample of the leaf, which is part of so many values, is less varied than it would
    be if a dictionary only just paid."""
    if not count or pa.types.is_dictionary(leaf.type):
        return True
    distinct = count / (NUMBER_REPEATS if pa.types.is_primitive(leaf.type) else STRING_REPEATS)
    leaf = leaf.view(pa.int16()) if leaf.type == pa.float16() else leaf  # which has no hash
    sample = leaf.take(sample_of(len(leaf).bit_length() - 1)) if len(leaf) > SAMPLE else leaf
    drawn, found = len(sample) - sample.null_count, len(sample.unique()) - bool(sample.null_count)
    return bool(found <= distinct * (1 - math.exp(-drawn / distinct)))


def has_nan(column: Any) -> bool:
    if pa.types.is_dictionary(column.type):
        return any(has_nan(chunk.dictionary) for chunk in column.chunks)
    column = column.cast(pa.float32()) if column.type == pa.float16() else column
    return bool(pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py())


def chunk_of(file: Any, fields: Struct, leaf: Leaf) -> Chunk:
    def span(owner: Struct, at: int, size: int) -> Any:
        return file.slice(get(owner, at, 0), get(owner, size, 0)).to_pybytes()

    metadata, node = get(fields, ColumnChunk.METADATA), leaf.node
    if get(metadata, ColumnMetaData.TYPE) != (Type.FIXED if node.type == Type.INT96 else node.type):
        raise ValueError(f"pyarrow would not write {node} as it is")
    metadata[ColumnMetaData.TYPE], metadata[ColumnMetaData.PATH] = (I32, node.type), leaf.path
    column_index = span(fields, ColumnChunk.COLUMN_INDEX, ColumnChunk.COLUMN_INDEX_SIZE)
    if not node.has_statistics:
        statistics = get(metadata, ColumnMetaData.STATISTICS, {})
        nulls = {each: statistics[each] for each in statistics.keys() & {Statistics.NULLS}}
        metadata[ColumnMetaData.STATISTICS], column_index = (STRUCT, nulls), b""
    offsets = span(fields, ColumnChunk.OFFSET_INDEX, ColumnChunk.OFFSET_INDEX_SIZE)
    bloom = span(metadata, ColumnMetaData.BLOOM, ColumnMetaData.BLOOM_SIZE)
    return Chunk(metadata, bloom, column_index, thrift.read_struct(offsets)[0])


class ParquetFormat:
    """For files that have the `kept` columns of the sources, and are sorted by the keys."""

    def __init__(self, sources: Sources, kept: list[int], request: Request, keys: list[Key]):
        self.sources, self.kept = sources, kept
        self.nodes = {n: node for n in kept if (node := sources.columns[n].node)}
        self.has_checksums = any(each.style.has_checksums for each in sources.files)
        # Names may repeat or hold dots, so pyarrow is given the columns' numbers.
        decoded = sources.dictionaries.decoded_schema
        self.fields = {number: decoded.field(number).with_name(str(number)) for number in kept}
        written = written_nodes(schema := pa.schema(self.fields.values()))
        self.others = {
            number: value
            for number, value in written_footer(schema).items()
            if number in (FileMetaData.VERSION, FileMetaData.CREATED_BY, FileMetaData.ORDERS)
        }
        self.leaves = {
            number: list(self.leaves_of(node, own, sources.names[number] in request.bloom, request))
            for (number, node), own in zip(self.nodes.items(), written, strict=True)
        }
        self.schema = encoded_schema(root_of(list(self.nodes.values())))
        self.claims = list(self.claims_of(keys))

    def leaves_of(self, node: Node, written: Node, bloom: bool, request: Request) -> Iterator[Leaf]:
        if bloom and node.type == Type.BOOLEAN:
            raise DataError(f"{node.name.decode()!r} is boolean, which can have no bloom filter")
        for path, own in zip(node.paths(), written.paths(), strict=True):
            if levels_of(path) != levels_of(own) or path[-1].length not in (0, own[-1].length):
                raise ValueError(f"pyarrow would not write {node} as it is")
            leaf = path[-1]
            yield Leaf(
                leaf,
                list_of([each.name for each in path], BINARY),
                b".".join(each.name for each in own).decode(),
                request.compression or leaf.codec or self.sources.first.style.codec,
                (bloom or leaf.has_bloom) and leaf.type != Type.BOOLEAN,
            )

    def claims_of(self, keys: list[Key]) -> Iterator[tuple[int, Struct]]:
        """The first keys, for as long as each is in Parquet's own order."""
        starts = dict(
            zip(self.leaves, accumulate(map(len, self.leaves.values()), initial=0), strict=False)
        )
        seen = set()
        for key in keys:
            number = self.sources.labels[key.name, 0]
            if number in seen or number not in self.nodes:  # a partition's is the same throughout
                continue
            is_plain = not getattr(self.fields[number].type, "ordered", False)
            if not (
                is_plain and key.collate.lower() == "binary" and self.nodes[number].has_statistics
            ):
                return
            seen.add(number)
            flags = key.order.lower().startswith("desc"), key.nulls.lower() == "first"
            descending, nulls_first = (
                (thrift.TRUE if each else thrift.FALSE, b"") for each in flags
            )
            yield (
                number,
                {
                    SortingColumn.LEAF: (I32, starts[number]),
                    SortingColumn.DESCENDING: descending,
                    SortingColumn.NULLS_FIRST: nulls_first,
                },
            )

    def options_for(self, table: Any, leaves: list[Leaf], size: int) -> dict[str, Any]:
        parts = [list(map(leaves_in, column.chunks)) for column in table.columns]
        arrays = [each for column in parts for each in zip(*column, strict=True)]
        few, blooms, entries = [], {}, 0
        for leaf, own in zip(leaves, arrays, strict=True):
            count = sum(len(each) - each.null_count for each in own)
            if has_few_values(longest := max(own, key=len), count):
                few.append(leaf.written_as)
            if pa.types.is_dictionary(longest.type):  # whose entries and their order must all stay
                entries = max(entries, 2 * longest.dictionary.nbytes)
            if leaf.has_bloom:
                blooms[leaf.written_as] = {
                    "ndv": max(1, count),
                    "fpp": FALSE_POSITIVES,
                }
        return {
            "compression": {each.written_as: each.codec for each in leaves},
            "use_dictionary": few,
            "dictionary_pagesize_limit": LARGEST_DICTIONARY + entries,
            "bloom_filter_options": blooms or None,
            # A page may end only between such batches, and readers hold a page whole.
            "write_batch_size": min(max(len(table) * MIB // max(size, 1), 1), 1024),
        }

    def encode(self, numbers: list[int], columns: list[Any], size: int) -> Encoded:
        """Any thread may call this."""
        columns = list(map(self.sources.dictionaries.decoded, columns, numbers))
        keys = {number for number, _ in self.claims}
        with_nan = [
            n for n, each in zip(numbers, columns, strict=True) if n in keys and has_nan(each)
        ]
        fields = [self.fields[each] for each in numbers]
        for at, number in enumerate(numbers):
            if self.nodes[number].logical.kind == LogicalType.GEOMETRY:
                fields[at] = fields[at].with_type(kind := Geometry())
                columns[at] = kind.wrap_array(columns[at])
        table = pa.Table.from_arrays(columns, schema=pa.schema(fields))
        leaves = [leaf for each in numbers for leaf in self.leaves[each]]
        with pq.ParquetWriter(
            sink := pa.BufferOutputStream(),
            table.schema,
            store_schema=False,
            data_page_version="1.0",  # which every reader knows
            write_page_index=True,
            write_page_checksum=self.has_checksums,
            **self.options_for(table, leaves, size),
        ) as writer:
            writer.write_table(table, len(table))
        (group,) = items(footer_in(file := sink.getvalue()), FileMetaData.ROW_GROUPS)
        chunks = list(map(partial(chunk_of, file), items(group, RowGroup.COLUMNS), leaves))
        end = start_of(last := chunks[-1].metadata) + get(last, ColumnMetaData.STORED_SIZE)
        return Encoded(numbers, file[len(MAGIC) : end], chunks, with_nan)

    def tasks(self, table: Any) -> list[Task]:
        columns = {number: table.column(number) for number in self.kept}
        sizes = {number: self.sources.scale.column_size(table, number) for number in self.kept}
        found = list(grouped(self.kept, sizes.__getitem__, TOGETHER))
        found.sort(key=lambda numbers: -sum(map(sizes.__getitem__, numbers)))  # the longest first
        return [
            partial(self.encode, each, [columns[n] for n in each], sum(sizes[n] for n in each))
            for each in found
        ]

    def describe(self, metadata: Metadata) -> None:
        """Once the sources have been read."""
        self.metadata = dict(metadata)
        if any(each.style.has_arrow_schema for each in self.sources.files):
            found, fields = self.sources.declared_schema(), []
            for number in self.kept:
                field, (read, declared, _) = found.field(number), self.sources.columns[number]
                fields.append(
                    field.with_type(declared.type) if declared and field == read else field
                )
            leaves = (leaf.node for each in self.leaves.values() for leaf in each)
            wide = [number for number, each in enumerate(leaves) if each.is_wide_integer]
            self.metadata[stored.KEY] = stored.stored_text(pa.schema(fields, metadata), wide)

    def writer(self, file: BinaryIO, spool: Any) -> "ParquetWriter":
        return ParquetWriter(self, file, spool)


def levels_of(path: tuple[Node, ...]) -> list[int]:
    """What a leaf's levels mean, to which required groups add nothing."""
    return [each.repetition for each in path if each.repetition]


def shift(fields: Struct, number: int, distance: int) -> None:
    if offset := get(fields, number):
        fields[number] = I64, offset + distance


class ParquetWriter:
    """The page index lies before the footer, where readers fetch it at once."""

    def __init__(self, form: ParquetFormat, file: BinaryIO, spool: Any):
        self.form, self.file, self.rows = form, file, 0
        self.indexes = [SpooledTemporaryFile(INDEXES_HELD, dir=spool) for _ in range(2)]  # noqa: SIM115
        # Each row group, and for each of its chunks the metadata and the sizes of both indexes.
        self.groups: list[tuple[Struct, list[tuple[bytes, int, int]]]] = []
        self.at = file.write(MAGIC)

    def append(self, data: Any) -> int:
        self.at += self.file.write(data)
        return self.at - len(data)

    def write(self, parts: list[Encoded], rows: int) -> None:
        parts, start, chunks = sorted(parts, key=lambda each: each.columns), self.at, []
        for part in parts:
            distance = self.append(part.pages) - len(MAGIC)
            for chunk in part.chunks:
                shift(chunk.metadata, ColumnMetaData.DATA_OFFSET, distance)
                shift(chunk.metadata, ColumnMetaData.DICTIONARY_OFFSET, distance)
                for page in items(chunk.offset_index, OffsetIndex.PAGES):
                    shift(page, PageLocation.OFFSET, distance)
            chunks += part.chunks
        with_nan = {number for part in parts for number in part.with_nan}
        # Parquet gives NaN no place in the order, so the claim ends before a key that has one.
        claims = [c for _, c in takewhile(lambda each: each[0] not in with_nan, self.form.claims)]
        group: Struct = {
            RowGroup.SIZE: (I64, sum(get(each.metadata, ColumnMetaData.SIZE) for each in chunks)),
            RowGroup.ROWS: (I64, rows),
            RowGroup.OFFSET: (I64, start),
            RowGroup.STORED_SIZE: (I64, self.at - start),
        } | ({RowGroup.SORTING: list_of(claims)} if claims else {})
        described = []
        for metadata, bloom, column_index, offset_index in chunks:
            if bloom:
                metadata[ColumnMetaData.BLOOM] = I64, self.append(bloom)
            sizes = (
                self.indexes[0].write(column_index),
                self.indexes[1].write(thrift.bytes_of(offset_index)),
            )
            described.append((bytes(thrift.bytes_of(metadata)), *sizes))
        self.groups.append((group, described))
        self.rows += rows

    def close(self) -> None:
        column_at, offset_at, groups = self.at, self.at + self.indexes[0].tell(), []
        for each in self.indexes:
            with each:
                each.seek(0)
                shutil.copyfileobj(each, self.file)
        while self.groups:
            (group, described), chunks = self.groups.pop(0), []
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
            groups.append(thrift.bytes_of(group | {RowGroup.COLUMNS: list_of(chunks)}))
        form = self.form
        self.file.write(footer_for(form.schema, self.rows, groups, form.metadata, form.others))
