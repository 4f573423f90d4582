"""All the sources as one table."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..._common.errors import DataError
from ..._common.tuning import MIB
from ..._data.labels import column_of, ranges_are_labels, stored_ranges, without_ranges
from ..base import hive
from ..base.budget import Budget
from ..base.naming import naming
from ..base.pipeline import Workers, drained, grouped
from ..base.plain import Plain, plain_schema
from .arrow import ArrowSource
from .listing import File
from .parquet import ParquetSource
from .source import DAMAGED, Batches, Source

SMALL_BATCHES = 2 * MIB  # neighbours are joined up to this size, as each one has a cost
CSV_ENDINGS = {".csv", ".tsv"}
NO_CSV = (
    "CSV is not read, as its types would be guesses; convert it first, for example with "
    "duckdb -c \"COPY (FROM 'in.csv') TO 'in.parquet'\", and check the types"
)
OTHER_FORMATS = {
    b"": "it is empty, without even a schema",
    b"FEA1": "it is Feather version 1; rewrite it with pyarrow.feather",
    b"\xff\xff\xff\xff": "it is an Arrow stream, not a file; rewrite it with pyarrow.ipc.new_file",
}


def open_source(path: Path, budget: Budget) -> Source:
    with naming(path, DAMAGED):
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return ParquetSource(path, budget.reading // (2 * budget.threads))
        if magic == b"ARRO":
            return ArrowSource(path)
    if CSV_ENDINGS.intersection(map(str.lower, path.suffixes)):
        raise DataError(f"{path}: {NO_CSV}")
    raise DataError(f"{path}: {OTHER_FORMATS.get(magic, 'it is not a Parquet or Arrow file')}")


def add_labels(sources: list[Source]) -> None:
    """pandas' ranges become columns, unless each of them only numbers its file's rows."""
    if any(
        ranges_are_labels(each.schema) or "__index_level_0__" in each.schema.names
        for each in sources
    ):
        for source in sources:
            if stored_ranges(source.schema):
                source.schema, source.labels = without_ranges(source.schema, source.rows)


def add_partitions(sources: list[Source], partitions: list[dict[str, str | None]]) -> None:
    for name in dict.fromkeys(name for each in partitions for name in each):
        column = hive.column_of([each.get(name) for each in partitions])
        for source, partition, value in zip(sources, partitions, column, strict=True):
            if name in partition and name not in source.schema.names:
                source.schema = source.schema.append(pa.field(name, column.type))
                source.partition.append(value)


def described(field: Any) -> str:
    if field is None:
        return "missing"
    return f"{field.name!r} ({field.type}{'' if field.nullable else ', not null'})"


def check_same(first: Source, other: Source) -> None:
    for number, (ours, theirs) in enumerate(zip_longest(first.schema, other.schema), 1):
        if ours is None or theirs is None or ours != theirs:
            raise DataError(
                f"{other.path}: its schema differs from that of {first.path}: "
                f"column {number} is {described(theirs)} here, and {described(ours)} there"
            )


class Sources:
    """The schema, its metadata and the style are those of the first file that has rows."""

    def __init__(self, files: list[File], budget: Budget):
        listed = [(open_source(each.path, budget), each.partition) for each in files]
        self.listed = files
        # pandas gives an empty frame's columns other types, and nothing is lost by ignoring them.
        listed = [each for each in listed if each[0].rows] or listed[:1]
        self.files = [source for source, _ in listed]
        add_labels(self.files)
        add_partitions(self.files, [partition for _, partition in listed])
        self.first, *others = self.files
        for other in others:
            check_same(self.first, other)
        self.rows = sum(each.rows for each in self.files)
        with naming(self.first.path, "it cannot be sorted"):
            self.plain = Plain(self.first.schema)

        neediest = max(self.files, key=lambda each: each.decoder_size)
        self.budget = budget = budget.beside_decoder(neediest.decoder_size, neediest.path)
        each_needs = 2 * (neediest.decoder_size + budget.batch)
        self.readers = max(1, min(budget.threads, budget.reading // each_needs))
        self.read_ahead = budget.reading // self.readers - each_needs // 2

    def streams(self) -> Iterator[tuple[Source, Batches]]:
        for source in self.files:
            with naming(source.path, DAMAGED):
                for stream in source.streams(self.budget):
                    yield source, self.without_views(source, stream)

    def without_views(self, source: Source, stream: Batches) -> Batches:
        with naming(source.path, DAMAGED):
            schema = None
            for batch in stream:
                schema = schema or plain_schema(batch.schema, keeps_dictionaries=True)
                yield self.plain.batch(batch.columns, schema)

    def completed(self, source: Source, columns: list[Any], start: int) -> Any:
        """A plain batch, with the columns that the file does not store."""
        rows = len(columns[0])
        columns += [column_of(labels[start : start + rows]) for labels in source.labels]
        columns += [pa.repeat(value, rows) for value in source.partition]
        with naming(source.path, "it cannot be sorted"):
            batch = self.plain.batch(columns, self.plain.schema)
        if self.plain.nbytes > self.budget.dictionaries:
            raise DataError(f"{source.path}: its dictionaries need more memory than was given")
        return batch

    def read(self, workers: Workers) -> Batches:
        """Each stream is begun on a thread of its own, and finished on this one."""

        def begin(pair: tuple[Source, Batches]) -> tuple[Source, list[Any], Batches]:
            (source, stream), batches, size = pair, [], 0
            while size < self.read_ahead and (batch := next(stream, None)) is not None:
                workers.check()
                batches.append(batch)
                size += batch.get_total_buffer_size()
            return source, batches, stream

        last, start = None, 0
        for source, batches, rest in workers.ordered(begin, self.streams(), self.readers):
            start, last = start if source is last else 0, source
            for part in drained(batches), rest:
                for batch in part:
                    workers.check()
                    yield self.completed(source, batch.columns, start)
                    start += len(batch)

    def batches(self, workers: Workers) -> Batches:
        most = min(SMALL_BATCHES, self.budget.batch)
        for group in grouped(self.read(workers), lambda each: each.nbytes, most):
            yield group[0] if len(group) == 1 else pa.concat_batches(group)
