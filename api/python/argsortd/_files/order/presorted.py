"""Sources that are in order need no spill: they are runs as they lie, and are read again."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import pyarrow as pa

from ..base.feed import Feed
from ..base.workers import Workers
from .merge import MOST_BLOCKS, Run
from .sorter import Sorter

BATCHES_HELD = 3  # by a run that is being read
SMALLEST_BLOCK = 512  # as a part of the merge's memory


@dataclass
class Stretch:
    """Rows in order, from the start of a file."""

    first: int
    decoder: int = 0
    rows: list[int] = field(default_factory=list)  # of each block
    weights: list[int] = field(default_factory=list)
    fences: list[Any] = field(default_factory=list)

    def add(self, table: Any, sorter: Sorter, block_size: int) -> None:
        found = sorter.scale.cuts(table, block_size)
        self.fences.append(sorter.keys_at(table, [e.start for e in found]))
        self.rows += [each.stop - each.start for each in found]
        self.weights += [sorter.weight(table[each]) for each in found]

    def blocks(self, sorter: Sorter, workers: Workers, size: int) -> Iterator[Future[Any]]:
        feed = Feed(sorter.sources.tables(workers, self.first, size, (BATCHES_HELD - 1) * size))
        for rows in self.rows:
            (block := Future[Any]()).set_result(pa.concat_tables(feed.next(rows)))
            yield block


def presorted_runs(feed: Feed, sorter: Sorter, workers: Workers, memory: int) -> list[Run]:
    """Reads on for as long as each file is in order, and a merge in that memory could read them
    all at once. `feed` has all the rows of the sources, which are files."""
    sources, stretches = sorter.sources, list[Stretch]()
    starts, block_size, room = sources.starts or [], memory // SMALLEST_BLOCK, memory // 2
    decoder_of = cache(lambda file: sources.files[file].decoder_size(block_size))
    at, last = 0, None
    while (table := feed.peek()) is not None:
        first, end = bisect_right(starts, at) - 1, bisect_left(starts, at + len(table))
        keys = sorter.key_columns(table)
        continues = last and sorter.first_out_of_order(pa.concat_tables([last, keys])) is None
        if not continues and (starts[first] != at or sorter.first_out_of_order(keys) is not None):
            break
        others, stretch = (
            (stretches[:-1], stretches[-1]) if continues else (stretches, Stretch(first))
        )
        decoder = max(stretch.decoder, *map(decoder_of, range(first, end)))
        decoders = decoder + sum(each.decoder for each in others)
        if decoders + (len(others) + 1) * (BATCHES_HELD + MOST_BLOCKS) * block_size > room:
            break
        stretch.decoder, stretches = decoder, [*others, stretch]
        stretch.add(feed.pop(len(table)), sorter, block_size)
        at, last = at + len(table), sorter.keys_at(table, [len(table) - 1])
    spare = room - sum(each.decoder for each in stretches)
    size = min(
        sources.batch_size, max(block_size, spare // (2 * BATCHES_HELD * len(stretches) or 1))
    )
    return [
        Run(
            each.weights,
            each.fences,
            partial(each.blocks, sorter, workers, size),
            each.decoder + BATCHES_HELD * size,
        )
        for each in stretches
    ]
