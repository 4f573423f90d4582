"""Parquet, encoded on many threads. pyarrow's writer uses only one, so a few columns of one row
group at a time are written as a file of their own, in memory. Their pages, indexes and filters are
then joined, under a footer that has the sources' own schema."""

import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._common.errors import DataError
from ..._common.tuning import KIB, MIB
from ..base.convert import leaves_in
from ..base.workers import Task, grouped
from ..order.rows import Rows, joined
from ..order.sorter import Key
from ..parquet import stored, thrift
from ..parquet.assembly import Assembly, Chunk, Encoded
from ..parquet.footers import (
    Metadata,
    encoded_schema,
    footer_in,
    nodes_in,
    start_of,
    written_footer,
)
from ..parquet.nodes import Node
from ..parquet.spec import (
    MAGIC,
    ColumnChunk,
    ColumnMetaData,
    FileMetaData,
    LogicalType,
    RowGroup,
    SortingColumn,
    Statistics,
    Type,
)
from ..parquet.thrift import BINARY, I32, STRUCT, Struct, get, items, list_of
from ..read.sources import Sources
from ..request import Request

SAMPLE = 2048  # rows, from which a column's distinct values are estimated
NUMBER_REPEATS, STRING_REPEATS = 5, 2  # of each value, from which a dictionary pays
LARGEST_DICTIONARY = 4 * MIB
FALSE_POSITIVES = 0.01  # of a bloom filter
TOGETHER = 4 * MIB  # neighbouring columns are encoded by one task, up to this size,
SMALLEST = 32 * KIB  # and each counts as at least this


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
        footer = written_footer(pa.schema(self.fields.values()))
        self.others = {
            number: value
            for number, value in footer.items()
            if number in (FileMetaData.VERSION, FileMetaData.CREATED_BY, FileMetaData.ORDERS)
        }
        self.leaves = {
            number: list(self.leaves_of(node, own, sources.names[number] in request.bloom, request))
            for (number, node), own in zip(self.nodes.items(), nodes_in(footer), strict=True)
        }
        self.schema = encoded_schema(
            replace(sources.first.style.root, children=[*self.nodes.values()])
        )
        self.measured: Callable[[], Any] = bool  # the table that `widths` are of
        self.widths: dict[int, float] = {}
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

    def encode(self, parts: list[Rows], numbers: list[int]) -> Encoded:
        """Any thread may call this."""
        taken = joined(parts, numbers)
        columns = list(map(self.sources.dictionaries.decoded, taken.columns, numbers))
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
            **self.options_for(table, leaves, taken.get_total_buffer_size()),
        ) as writer:
            writer.write_table(table, len(table))
        (group,) = items(footer_in(file := sink.getvalue()), FileMetaData.ROW_GROUPS)
        chunks = list(map(partial(chunk_of, file), items(group, RowGroup.COLUMNS), leaves))
        end = start_of(last := chunks[-1].metadata) + get(last, ColumnMetaData.STORED_SIZE)
        return Encoded(numbers, file[len(MAGIC) : end], chunks, with_nan)

    def tasks(self, parts: list[Rows]) -> list[Task]:
        """The columns share the rows' bytes as they do in the first part's table."""
        rows, table = sum(map(len, parts)), parts[0].table
        if self.measured() is not table:
            self.measured = weakref.ref(table)
            self.widths = {
                n: self.sources.scale.column_size(table, n) / len(table) for n in self.kept
            }
        sizes = {number: max(int(width * rows), SMALLEST) for number, width in self.widths.items()}
        found = list(grouped(self.kept, sizes.__getitem__, TOGETHER))
        found.sort(key=lambda numbers: -sum(map(sizes.__getitem__, numbers)))  # the longest first
        return [partial(self.encode, parts, each) for each in found]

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

    def writer(self, file: BinaryIO, spool: Path) -> Assembly:
        return Assembly(file, spool, self.claims, self.schema, self.metadata, self.others)


def levels_of(path: tuple[Node, ...]) -> list[int]:
    """What a leaf's levels mean, to which required groups add nothing."""
    return [each.repetition for each in path if each.repetition]
