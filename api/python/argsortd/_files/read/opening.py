"""A source for each file or stream, with the columns that its name or its metadata stand for."""

import os
from collections.abc import Collection
from functools import partial
from typing import Any

import pyarrow as pa

from ..._common.errors import DataError
from ..._data.labels import column_of, ranges_are_labels, stored_ranges, without_ranges
from ..base import hive
from ..base.budget import Budget
from ..base.naming import naming
from ..parquet.footers import footer_span
from ..parquet.spec import ENCRYPTED_MAGIC, MAGIC
from .arrow import ArrowSource
from .listing import File
from .parquet import ENCRYPTED, ParquetSource
from .source import DAMAGED, Added, Source
from .stream import StreamSource

FREE_FOOTER = 64 * 2**20  # bytes of one, as part of the fixed overhead
CSV_ENDINGS = {".csv", ".tsv"}
NO_CSV = (
    "CSV is not read, as its types would be guesses; convert it first, or pass sort_files a "
    "pyarrow.csv.open_csv that states them"
)
OTHER_FORMATS = {
    b"": "it is empty, without even a schema",
    b"FEA1": "it is Feather version 1; rewrite it with pyarrow.feather",
    b"\xff\xff\xff\xff": "it is an Arrow stream; pass its pyarrow.ipc reader to sort_files",
    ENCRYPTED_MAGIC: ENCRYPTED,
}


def open_source(given: Any, budget: Budget, names: Collection[str] | None) -> Source:
    if not isinstance(given, File):
        with naming(f"the {type(given).__name__}", "it cannot be read as a table"):
            return StreamSource(given, names)
    with naming(path := given.path, DAMAGED), path.open("rb", buffering=0) as file:
        if (magic := os.pread(file.fileno(), 4, 0)) == b"ARRO":
            return ArrowSource(given, names)
        if magic == MAGIC:
            if (size := footer_span(file.fileno())[1]) > FREE_FOOTER + budget.share(4):
                raise DataError(f"{path}: its footer of {size} bytes needs four times that memory")
            return ParquetSource(given, names, budget.batch)
    if CSV_ENDINGS.intersection(map(str.lower, path.suffixes)):
        raise DataError(f"{path}: {NO_CSV}")
    raise DataError(f"{path}: {OTHER_FORMATS.get(magic, 'it is not a Parquet or Arrow file')}")


def labels_from(labels: range, start: int, rows: int) -> Any:
    return column_of(labels[start : start + rows])


def add_labels(sources: list[Source]) -> None:
    """pandas' ranges become columns, unless each of them only numbers its file's rows."""
    ranged = [each for each in sources if stored_ranges(pa.schema([], each.metadata))]
    if any("__index_level_0__" in each.shape.by_name for each in sources) or any(
        ranges_are_labels(pa.schema([], each.metadata)) for each in ranged
    ):
        for source in ranged:
            schema = pa.schema((each.field for each in source.shape.columns), source.metadata)
            longer, labels = without_ranges(schema, source.rows or -1)
            source.metadata = longer.metadata
            for field, own in zip(list(longer)[len(schema) :], labels, strict=True):
                source.added.append(Added(field, partial(labels_from, own)))


def repeated(value: Any, _: int, rows: int) -> Any:
    return pa.repeat(value, rows)


def add_partitions(
    sources: list[Source], partitions: list[hive.Partition], wanted: Collection[str] | None
) -> None:
    for name in dict.fromkeys(name for each in partitions for name in each):
        if wanted is None or name in wanted:
            column = hive.column_of([each.get(name) for each in partitions])
            field = pa.field(name, column.type)
            for source, partition, value in zip(sources, partitions, column, strict=True):
                if name in partition and name not in source.shape.by_name:
                    source.added.append(Added(field, partial(repeated, value)))


def open_sources(
    given: list[Any],
    budget: Budget,
    names: Collection[str] | None = None,
    partition_names: Collection[str] | None = None,
) -> list[Source]:
    """Of the stored columns and of the partitions, only those named, or else all."""
    opened = [(open_source(each, budget, names), each) for each in given]
    # pandas gives an empty frame's columns other types, and nothing is lost by ignoring them.
    opened = [each for each in opened if each[0].rows != 0] or opened[:1]
    sources = [source for source, _ in opened]
    add_labels(sources)
    partitions = [each.partition if isinstance(each, File) else {} for _, each in opened]
    add_partitions(sources, partitions, partition_names)
    return sources
