"""The merge of sorted runs, in ranges of keys that are independent of one another.

A run comes in blocks, and the key of each block's first row, its fence, is in memory. Sorting the
fences gives the order in which blocks are needed, and some fences are chosen to bound the ranges.
A range's rows are then in the blocks that begin within it, or that were under way at its start.
One task sorts those, and keeps the rows between its two fences. So the merge has no comparisons of
its own, and keeps every option's order.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.sizes import cuts
from ..base.workers import Step, Workers
from .rows import Pieces, Rows
from .sorter import Sorter

# The parts of a merge's memory that a range's own blocks take; and a block of every run, usually
# and at most.
RANGE, USUAL_BLOCKS, MOST_BLOCKS = 8, 12, 3


class Run(NamedTuple):
    weights: list[int]  # of its blocks
    fences: list[Any]  # tables, with a row for each block
    blocks: Callable[[], Iterator[Future[Any]]]
    reading: int = 0  # the memory that it takes to give them


def sort_range(
    sorter: Sorter, blocks: dict[int, Future[Any]], first: int | None, last: int | None
) -> Rows:
    """From the fence of one block to that of another. Their numbers go by run, which keeps the sort
    stable."""
    tables = {number: blocks[number].result() for number in sorted(blocks)}
    order = sorter.argsort(table := pa.concat_tables(tables.values()))

    def place(block: int) -> int:
        row = sum(len(each) for number, each in tables.items() if number < block)
        return int(np.argmax(order == row))

    within = slice(0 if first is None else place(first), None if last is None else place(last) + 1)
    kept = sorter.kept(table, order[within], first is None, last is None)
    # Distinct rows may be few, and would keep all the others.
    return sorter.rows(sorter.take(table, kept)) if sorter.distinct else sorter.rows(table, kept)


def merged(runs: list[Run], sorter: Sorter, workers: Workers, memory: int) -> Pieces:
    weights = np.concatenate([each.weights for each in runs])
    owners = np.repeat(range(len(runs)), [len(each.weights) for each in runs]).tolist()
    queue = sorter.argsort(pa.concat_tables(each for run in runs for each in run.fences))
    memory -= sum(each.reading for each in runs)

    def steps() -> Iterator[Step]:
        readers, first = [each.blocks() for each in runs], None
        reached: dict[int, tuple[int, Future[Any]]] = {}
        for cut in cuts(weights[queue], memory // RANGE):
            blocks = dict(reached.values())
            for number in queue[cut].tolist():
                blocks[number] = next(readers[run := owners[number]])
                reached[run] = number, blocks[number]
            last = number if cut.stop < len(queue) else None
            weight = int(weights[list(blocks)].sum() + weights[queue[cut]].sum())
            yield Step(
                weight + sorter.sources.overhead, [partial(sort_range, sorter, blocks, first, last)]
            )
            first = last

    # The blocks of one more range are loaded ahead.
    for _, results in workers.run(steps(), memory - memory // RANGE):
        yield results.pop()
