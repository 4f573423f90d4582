"""One table's rows as its readers will find them: in partitions, files and row groups."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from .._common.errors import DataError
from .._common.tuning import MIB
from .base import hive
from .base.feed import Feed, Tables
from .order.cluster import begin_clustering, clustered
from .order.rows import Pieces, Rows, joined
from .order.sorter import Key, Sorter
from .order.sorting import Sorting
from .order.spill import Spill
from .progress import Progress
from .request import Request

MOST_ROWS = 2**20  # in a row group, by default

Partitions = Iterator[tuple[Path, Pieces]]


class Group(NamedTuple):
    folder: Path
    file: int
    parts: list[Rows]
    is_alone: bool  # in its file, as far as is known without waiting for more rows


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

    def in_partitions(self, pieces: Pieces) -> Partitions:
        names = self.request.partition_by

        def parts(piece: Rows) -> Iterator[tuple[Path, Rows]]:
            values, ends = piece.taken(names), {0}
            for column in values.columns:
                start = 0
                for chunk in pc.run_end_encode(column).chunks:
                    ends.update(start + each for each in chunk.run_ends.to_pylist())
                    start += len(chunk)
            keys = {name: self.sources.key(values, name) for name in names}
            for start, end in pairwise(sorted(ends)):
                yield hive.folder_of({n: key[start] for n, key in keys.items()}), piece[start:end]

        def all_parts() -> Iterator[tuple[Path, Rows]]:
            for piece in pieces:
                for cut in piece.cuts(self.budget.group):
                    yield from parts(piece[cut])
                del piece

        if not names:
            return iter([(Path(), pieces)])
        found = groupby(all_parts(), itemgetter(0))
        return ((folder, map(itemgetter(1), own)) for folder, own in found)

    def partitions(self) -> Partitions:
        sorting, rows = self.sorting, self.group_rows
        if not self.request.cluster:
            return self.in_partitions(sorting.pieces())
        if sorting.table is not None and not sorting.sorter.distinct:
            order = sorting.sorter.argsort(sorting.table, groups=len(self.leading), cluster=rows)
            return self.in_partitions(
                iter([self.sorter.rows(sorting.table, order, self.budget.writing)])
            )
        self.sorts_groups = True
        if not self.leading and not sorting.sorter.distinct:
            return self.in_partitions(clustered(sorting, rows))
        half = self.budget.part(2)
        return (
            (folder, clustered(begin_clustering(pieces, self.sorter, self.spill, half), rows))
            for folder, pieces in self.in_partitions(sorting.pieces())
        )

    def next_group(self, feed: Feed, rows: int) -> list[Rows]:
        """Unless their count was asked for, rows that are much wider than most make it shorter."""
        is_asked = self.request.rows_per_group is not None
        parts, room = [], self.budget.share(6) if is_asked else self.budget.group * 3 // 2
        while rows and room > 0 and feed.peek() is not None:
            part = feed.peek()[:rows]
            if part.size > room and is_asked:
                raise DataError(
                    f"a row group of {self.group_rows} rows takes over a sixth of the memory, "
                    f"which is {self.budget.total // MIB} MiB; ask for fewer rows or more memory"
                )
            parts.append(part := feed.pop(min(rows, part.count_within(room) + 1)))
            rows, room = rows - len(part), room - part.size
        if not self.sorts_groups:
            return parts
        return [
            self.sorter.rows(group := joined(parts), self.sorter.argsort(group), self.budget.total)
        ]

    def groups(self) -> Iterator[Group]:
        per_file = self.request.rows_per_file or 2**63
        for folder, pieces in self.partitions():
            feed, at = Feed(pieces), 0
            while feed.peek() is not None:
                file, within = divmod(at, per_file)
                start = at if self.request.cluster else within  # a block does not end with a file
                rows = min(self.group_rows - start % self.group_rows, per_file - within)
                count = sum(map(len, parts := self.next_group(feed, rows)))
                is_alone = not within and (count == per_file or feed.has_ended)
                yield Group(folder, file, parts, is_alone)
                at += count
                del parts
