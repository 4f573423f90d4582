"""One sort of a series of tables: in memory if they fit, and otherwise as runs that are merged."""

from itertools import chain
from typing import Any

import pyarrow as pa

from ..._common.errors import DataError
from ..._common.tuning import KIB, MIB
from ..base.budget import Budget
from ..base.feed import Feed, Tables
from ..base.sizes import Scale
from ..base.workers import grouped
from ..progress import Progress
from .merge import MOST_BLOCKS, USUAL_BLOCKS, Run, merged
from .presorted import presorted_runs
from .rows import Pieces
from .sorter import ARRAY_COST, Sorter
from .spill import Spill

SMALL_TABLES = 2 * MIB  # neighbours are joined up to this size, as each one has a cost
SMALLEST_BLOCK, LARGEST_BLOCK = 16 * KIB, 4 * MIB
FENCE_COST = 96  # beside its key
THINNED_ROWS = 2**20  # at a time
UNKNOWN_RUNS = 32  # that a stream is taken to have, until it has half as many


def coalesced(tables: Tables, scale: Scale, most: int) -> Tables:
    for group in grouped(tables, scale.size, most):
        yield group.pop() if len(group) == 1 else pa.concat_tables(group).combine_chunks()


class Sorting:
    """It reads all the tables at once. Then `table` has them, or else `runs`."""

    def __init__(
        self,
        tables: Tables,
        sorter: Sorter,
        spill: Spill,
        budget: Budget,
        *,
        merging: int,
        expected: int | None = None,
        limit: int | None = None,
        progress: Progress | None = None,
    ):
        """`merging` is the memory for a merge, and `expected` the rows, if they are known. Only the
        sort that reads the sources has a `progress`."""
        self.sorter, self.spill, self.budget, self.merging = sorter, spill, budget, merging
        self.expected, self.limit = expected, limit
        self.rows = self.size = 0  # of all that was read
        self.runs: list[Run] = []
        self.block = SMALLEST_BLOCK  # the size of the last run's
        self.has_dropped = False  # any rows
        tables = coalesced(self.counted(tables), sorter.scale, min(SMALL_TABLES, budget.batch))
        may_drop = sorter.distinct or limit is not None
        is_long = expected is None or expected > 2 * THINNED_ROWS
        self.feed = Feed(self.thinned(Feed(tables)) if may_drop and is_long else tables)
        self.table: Any = self.next_run()
        self.drop_beyond_limit()
        if self.feed.peek() is None:
            return
        if progress and not self.has_dropped and sorter.sources.starts:
            held = [pa.Table.from_batches([each]) for each in reversed(self.table.to_batches())]
            self.table = None
            self.feed = Feed(chain((held.pop() for _ in range(len(held))), self.feed.next()))
            self.runs = presorted_runs(self.feed, sorter, spill.workers, merging)
        while self.table is not None or self.feed.peek() is not None:
            if progress:
                progress.rename("spilling")
            self.store(self.table or self.next_run())
            self.table = None

    def counted(self, tables: Tables) -> Tables:
        for table in tables:
            self.rows, self.size = self.rows + len(table), self.size + self.sorter.scale.size(table)
            yield table
            del table

    def thinned(self, feed: Feed) -> Tables:
        """Drops the rows that their neighbours already rule out, for as long as most are. Rows that
        seem to be in order are left, as they may need no spill."""
        while feed.peek() is not None:
            if self.sorter.weight(table := feed.peek()[:THINNED_ROWS]) > self.budget.writing:
                break
            kept = self.sorter.select(table, self.limit)
            if 2 * len(kept) > len(table) or (kept[1:] > kept[:-1]).all():
                break
            table, self.has_dropped = self.sorter.take(feed.pop(len(table)), kept), True
            yield table
        table = None  # or its batch would be held to the end
        yield from feed.next()

    def next_run(self, *taken: Any) -> Any:
        room = self.budget.run - sum(map(self.sorter.weight, taken))
        while (table := self.feed.peek()) is not None:
            weight = self.sorter.weight(table)
            rows = len(table) if weight <= room else max(len(table) * room // weight, not taken)
            if rows == 1 and (size := table[:1].nbytes) > self.budget.whole.run // 2:
                raise DataError(f"a row of {size} bytes needs four times as much memory")
            taken = (*taken, self.feed.pop(rows))
            if (room := room - weight) < 0:
                break
        return pa.concat_tables(taken) if taken else self.sorter.sources.schema.empty_table()

    def drop_beyond_limit(self) -> None:
        """While the rows within it take half a run, they stand for all that have been read."""
        while self.limit is not None and self.limit < len(self.table) and self.feed.peek():
            positions = self.sorter.select(self.table, self.limit)
            if 2 * self.sorter.scale.row_sizes(self.table)[positions].sum() > self.budget.run:
                break
            self.table, self.has_dropped = self.sorter.take(self.table, positions), True
            if self.sorter.weight(self.table) > self.budget.run * 7 // 8:
                break
            self.table = self.next_run(self.table)

    def block_size(self, table: Any) -> int:
        """A block of every run should be a small part of a merge, unless that makes too many
        fences. Each run has the part of both that it has of the rows."""
        sorter, rows, size = self.sorter, len(table), self.sorter.scale.size(table)
        part = rows / self.expected if self.expected else 1 / max(UNKNOWN_RUNS, 2 * len(self.runs))
        fence = sorter.key_columns(table).nbytes / rows + FENCE_COST
        least = size * fence / (self.budget.fences * part)
        usual = self.merging / USUAL_BLOCKS * part * size / sorter.weight(table)
        return int(
            max(
                min(usual, LARGEST_BLOCK), least, SMALLEST_BLOCK, sorter.sources.leaves * ARRAY_COST
            )
        )

    def in_order(self, table: Any) -> Pieces:
        positions = self.sorter.select(table, self.limit)
        return iter([self.sorter.rows(table, positions, self.budget.writing)])

    def store(self, table: Any) -> None:
        self.block = self.block_size(table)
        self.runs.append(
            self.spill.run_of(self.in_order(table), self.sorter, self.budget, self.block)
        )

    def merge(self, runs: list[Run]) -> Pieces:
        return Feed(merged(runs, self.sorter, self.spill.workers, self.merging)).next(self.limit)

    def pieces(self) -> Pieces:
        """All the rows in order."""
        budget, room = self.budget.whole, self.merging // MOST_BLOCKS
        if self.table is not None:
            return self.in_order(self.table)

        def needs(run: Run) -> int:
            return max(run.weights) + run.reading // MOST_BLOCKS

        runs, self.runs = self.runs, []
        while len(groups := list(grouped(runs, needs, room))) > 1:  # too many for one merge
            if len(groups) == len(runs):
                raise DataError(
                    f"{self.sorter.sources.budget.total // MIB} MiB of memory is too little to "
                    "merge such wide rows or such long keys"
                )
            runs = [
                self.spill.run_of(self.merge(each), self.sorter, budget, self.block)
                if each[1:]
                else each[0]
                for each in groups
            ]
        return self.merge(runs)
