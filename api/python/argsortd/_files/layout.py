"""One table's rows as its readers will find them: in partitions, files and row groups."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._common.errors import DataError
from .._common.tuning import MIB
from .base import hive
from .base.feed import Feed, Tables
from .order.cluster import begin_clustering, clustered
from .order.sorter import Key, Sorter
from .order.sorting import Sorting
from .order.spill import Spill
from .progress import Progress
from .request import Request

MOST_ROWS = 2**20  # in a row group, by default

Partitions = Iterator[tuple[Path, Tables]]


class Group(NamedTuple):
    folder: Path
    file: int
    table: Any


class Layout:
    """It reads all the `tables` at once. `sorter` has the keys, without those of the partitions."""

    def __init__(
        self, tables: Tables, request: Request, sorter: Sorter, spill: Spill, progress: Progress
    ):
        self.request, self.sorter, self.spill = request, sorter, spill
        self.sources, self.budget = sorter.sources, sorter.sources.budget.whole
        self.leading = [Key(name) for name in request.partition_by]
        distinct = request.distinct and len(self.leading) + request.distinct
        first = sorter.by(self.leading + sorter.keys, distinct, request.keep == "last")
        # Clustering what another sort gives needs the memory of both.
        budget = self.sources.budget.part(2 if request.cluster and distinct else 1)
        self.sorting = Sorting(
            tables,
            first,
            spill,
            budget,
            merging=self.budget.run // (2 if request.cluster else 1),
            expected=self.sources.rows,
            limit=request.limit,
            progress=progress,
        )
        self.rows = (
            self.sorting.rows if request.limit is None else min(self.sorting.rows, request.limit)
        )
        fitting = self.budget.group * self.sorting.rows // max(self.sorting.size, 1)
        fitting = fitting // 1024 * 1024 or fitting or 1
        self.group_rows = min(
            request.rows_per_group or min(fitting, MOST_ROWS), request.rows_per_file or 2**31 - 1
        )
        self.sorts_groups = False

    def in_partitions(self, pieces: Tables) -> Partitions:
        def parts() -> Iterator[tuple[Path, Any]]:
            for piece in filter(len, pieces):
                ends = {0}
                for name in self.request.partition_by:
                    start = 0
                    for chunk in pc.run_end_encode(piece[name]).chunks:
                        ends.update(start + each for each in chunk.run_ends.to_pylist())
                        start += len(chunk)
                for start, end in pairwise(sorted(ends)):
                    part = piece.slice(start, end - start)
                    yield self.folder_of(part.slice(0, 1)), part
                piece = part = None

        if not self.leading:
            return iter([(Path(), pieces)])
        found = groupby(parts(), lambda each: each[0])
        return ((folder, (table for _, table in own)) for folder, own in found)

    def folder_of(self, row: Any) -> Path:
        values = {name: self.sources.key(row, name)[0] for name in self.request.partition_by}
        return hive.folder_of(values)

    def partitions(self) -> Partitions:
        sorting, rows = self.sorting, self.group_rows
        if not self.request.cluster:
            return self.in_partitions(sorting.pieces(rows))
        if sorting.table is not None and not sorting.sorter.distinct:
            order = sorting.sorter.argsort(sorting.table, groups=len(self.leading), cluster=rows)
            return self.in_partitions(self.sorter.pieces(sorting.table, order, self.budget, rows))
        self.sorts_groups = True
        if not self.leading and not sorting.sorter.distinct:
            return self.in_partitions(clustered(sorting, rows))
        half = self.budget.part(2)
        return (
            (folder, clustered(begin_clustering(tables, self.sorter, self.spill, half), rows))
            for folder, tables in self.in_partitions(sorting.pieces())
        )

    def next_group(self, feed: Feed, rows: int) -> Any:
        """Unless their count was asked for, rows that are much wider than most make it shorter."""
        is_asked = self.request.rows_per_group is not None
        parts, room = [], self.budget.share(6) if is_asked else self.budget.group * 3 // 2
        while rows and room > 0 and (part := feed.peek()) is not None:
            count, size = min(rows, len(part)), self.sources.scale.size(part := part[:rows])
            if size > room and is_asked:
                raise DataError(
                    f"a row group of {self.group_rows} rows takes over a sixth of the memory, "
                    f"which is {self.budget.total // MIB} MiB; ask for fewer rows or more memory"
                )
            if size > room:
                count = min(
                    count, int(np.cumsum(self.sources.scale.row_sizes(part)).searchsorted(room)) + 1
                )
            parts.append(feed.pop(count))
            rows, room = rows - count, room - size
        group = pa.concat_tables(parts)
        return self.sorter.take(group, self.sorter.argsort(group)) if self.sorts_groups else group

    def groups(self) -> Iterator[Group]:
        per_file = self.request.rows_per_file or 2**63
        for folder, tables in self.partitions():
            feed, at = Feed(tables), 0
            while feed.peek() is not None:
                file, within = divmod(at, per_file)
                start = at if self.request.cluster else within  # a block does not end with a file
                rows = min(self.group_rows - start % self.group_rows, per_file - within)
                yield Group(folder, file, table := self.next_group(feed, rows))
                at += len(table)
                del table
