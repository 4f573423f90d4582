"""All the sources as one table."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from ..._common.errors import DataError
from ..._common.tuning import KIB
from ..base.budget import Budget
from ..base.convert import (
    Place,
    converted,
    labelled,
    leaf_types,
    nulls_of,
    schema_with_leaves,
    storage_of,
    without_views,
)
from ..base.dictionaries import Dictionaries
from ..base.feed import Tables
from ..base.naming import naming
from ..base.sizes import Scale, even_cuts, sizes_of
from ..base.workers import Step, Task, Workers
from ..parquet.footers import Metadata, encoded_schema, footer_for, reader_of_footer, written_nodes
from ..parquet.nodes import root_of
from ..parquet.values import in_order
from ..schema.columns import Column, joined_columns, wider_integer
from ..schema.metadata import Described, joined_metadata
from .parquet import ParquetShape
from .source import DAMAGED, Source

UNSORTABLE = "it cannot be sorted"
STEP_COST = 8 * KIB  # for each leaf
CODE_TYPES = (pa.int8(), pa.int16(), pa.int32(), pa.int64())


def held_code(kind: Any) -> Any:
    """Wide enough for the entries of all the sources."""
    return kind.index_type if kind.index_type.bit_width == 64 else pa.int32()


def columns_of(source: Source, is_bare: bool) -> list[Column]:
    columns = [*source.shape.columns, *(Column(each.field) for each in source.added)]
    with naming(source.name, UNSORTABLE):
        if not is_bare:
            if isinstance(source.shape, ParquetShape):
                source.shape.check_fits_arrow()
            return [Column(each.field) for each in columns]
        # Views are stored as any strings or lists are, and pyarrow cannot encode nested ones.
        new = [c.field.with_type(without_views(c.field.type)) for c in columns if not c.node]
        nodes = iter(written_nodes(pa.schema(new)) if new else [])
    return [each if each.node else Column(each.field, None, next(nodes)) for each in columns]


def bare_schema(columns: list[Column]) -> Any:
    """As pyarrow reads the bare nodes, but with the dictionaries that the fields have."""
    root = root_of([each.node.shown(True) for each in columns if each.node])
    schema = reader_of_footer(footer_for(encoded_schema(root))).schema_arrow
    leaves = (leaf for each in columns for leaf in leaf_types(each.field.type))

    def change(kind: Any, _: Place) -> Any:
        is_dictionary = pa.types.is_dictionary(own := next(leaves))
        return pa.dictionary(held_code(own), kind, own.ordered) if is_dictionary else kind

    return schema_with_leaves(schema, change)


def arrow_schema(columns: list[Column]) -> Any:
    def change(kind: Any, _: Place) -> Any:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(held_code(kind), kind.value_type, kind.ordered)
        return kind

    fields = (each.field.with_type(without_views(each.field.type)) for each in columns)
    return schema_with_leaves(pa.schema(fields), change)


def named(source: Source, task: Task) -> Task:
    def run() -> Any:
        with naming(source.name, DAMAGED):
            return task()

    return run


class Sources:
    """Its tables have `schema`, in which each row holds its own values and nothing else. They are
    Parquet's bare values if `is_bare`, as for a Parquet target."""

    def __init__(self, files: list[Source], is_bare: bool, budget: Budget):
        self.files, self.first, self.is_bare = files, files[0], is_bare
        shapes = {
            (id(each.shape), *(a.field for a in each.added)): each for each in reversed(files)
        }
        firsts = {id(each) for each in shapes.values()}
        self.columns = joined_columns(
            [(each.name, columns_of(each, is_bare)) for each in files if id(each) in firsts]
        )
        self.labels = {label: n for n, label in enumerate(labelled(self.names))}
        with naming(self.first.name, UNSORTABLE):
            self.dictionaries = Dictionaries(
                (bare_schema if is_bare else arrow_schema)(self.columns)
            )
        self.schema = self.dictionaries.schema
        self.scale = Scale(self.schema)
        self.kinds = self.dictionaries.decoded_schema.types

        counts = [each.rows for each in files if each.rows is not None and each.is_file]
        # The row at which each file begins, and the end, if there is no stream among them.
        self.starts = [0, *accumulate(counts)] if len(counts) == len(files) else None
        self.batch_size = size = budget.batch
        self.leaves = sum(len(leaf_types(each)) for each in self.schema.types)
        neediest = max(files, key=lambda each: each.decoder_size(size))
        budget = budget.beside_columns(self.leaves, self.first.name)
        self.budget = budget.beside_decoder(neediest.decoder_size(size), neediest.name)
        # What rows take beside their values, however few, once they are taken or encoded.
        self.overhead = self.leaves * STEP_COST

    @cached_property
    def names(self) -> list[str]:
        return [each.field.name for each in self.columns]

    @property
    def rows(self) -> int | None:
        return self.starts[-1] if self.starts else None

    def key(self, table: Any, name: str) -> Any:
        """A column of one of its tables, as something that sorts in its order."""
        node = self.columns[number := self.labels[name, 0]].node
        column = self.dictionaries.decoded(table[name], number)
        if not node or node.has_statistics:
            return column
        chunks = column.chunks or [pa.nulls(0, column.type)]
        with naming(self.first.name, UNSORTABLE):
            return pa.chunked_array([in_order(each, node) for each in chunks])

    def check_key(self, name: str) -> None:
        field, _, node = self.columns[self.labels[name, 0]]
        if node and not node.has_order:
            raise DataError(f"{name!r} cannot be a key, as {node.logical.name} has no order")
        if (kind := storage_of(field.type)).num_fields and not pa.types.is_run_end_encoded(kind):
            raise DataError(f"{name!r} cannot be a key, as it is a {kind}")

    def declared_schema(self) -> Any:
        """In Arrow's types, with codes that can number all the entries that have been read."""
        entries = iter(self.dictionaries.by_place.values())

        def change(kind: Any, _: Place) -> Any:
            if not pa.types.is_dictionary(kind):
                return kind
            if (last := len(next(entries).entries) - 1) <= np.iinfo(str(kind.index_type)).max:
                return kind
            code = next(each for each in CODE_TYPES if last <= np.iinfo(str(each)).max)
            return pa.dictionary(
                wider_integer(code, kind.index_type), kind.value_type, kind.ordered
            )

        return schema_with_leaves(pa.schema(each.field for each in self.columns), change)

    def metadata(self, stored: list[int], is_whole: bool) -> Metadata:
        """For files that have those columns."""
        described = [Described(each.name, each.shape.by_name, each.metadata) for each in self.files]
        counts = {
            each.name: len(each.entries)
            for place, each in self.dictionaries.by_place.items()
            if len(place) == 1
        }
        fields = [each.field for each in self.columns]
        own = pa.schema([fields[each] for each in stored])
        return joined_metadata(described, pa.schema(fields), own, counts, is_whole)

    def numbers_of(self, source: Source) -> list[int]:
        """Where its stored columns go, and then its added ones."""
        fields = [*(each.field for each in source.shape.columns), *(a.field for a in source.added)]
        return [self.labels[label] for label in labelled(each.name for each in fields)]

    def steps(self, files: list[Source], batch_size: int) -> Iterator[Step]:
        for source in files:
            with naming(source.name, DAMAGED):
                source.check_unchanged()
                numbers = self.numbers_of(source)
                kinds = [self.kinds[each] for each in numbers]
                for weight, tasks, _ in source.steps(kinds, self.is_bare, batch_size):
                    yield Step(weight, [named(source, e) for e in tasks], (source, numbers))
                    del tasks

    def completed(self, source: Source, numbers: list[int], start: int, arrays: list[Any]) -> Any:
        rows, found = len(arrays[0]), dict(zip(numbers, arrays, strict=False))
        for number, added in zip(numbers[len(arrays) :], source.added, strict=True):
            found[number] = converted(added.rows(start, rows), self.kinds[number])
        columns = [
            found[number] if number in found else nulls_of(kind, rows)
            for number, kind in enumerate(self.kinds)
        ]
        table = self.dictionaries.encoded(columns)
        if self.dictionaries.nbytes > self.budget.dictionaries:
            raise DataError(f"{source.name}: its dictionaries need more memory than was given")
        return table

    def tables(self, workers: Workers, *how: int) -> Tables:
        return map(itemgetter(1), self.read(workers, *how))

    def read(
        self, workers: Workers, first: int = 0, batch_size: int = 0, ahead: int = 0
    ) -> Iterator[tuple[Source, Any]]:
        """From that file on, in batches of about that size, with so many bytes read ahead."""
        batch_size = batch_size or self.batch_size
        steps, last, start = self.steps(self.files[first:], batch_size), None, 0
        for (source, numbers), parts in workers.run(steps, ahead or self.budget.reading):
            arrays = [array for _, array in sorted(each for part in parts for each in part.items())]
            rows = len(arrays[0])
            if source is not last:
                lacking = set(range(len(self.kinds))).difference(numbers[: len(arrays)])
                width = sum(int(np.max(sizes_of(pa.nulls(1, self.kinds[n])))) for n in lacking)
                last, start = source, 0
            if start + rows == source.rows:
                source.check_unchanged()
            with naming(source.name, UNSORTABLE):
                for cut in even_cuts(rows, rows * width, batch_size):
                    own = [each[cut] for each in arrays] if cut != slice(0, rows) else arrays
                    yield source, self.completed(source, numbers, start + cut.start, own)
            start += rows
            arrays = own = parts = []
