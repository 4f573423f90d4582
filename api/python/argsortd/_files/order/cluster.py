"""Clusters of more rows than memory holds. As in the engines, rows are sorted by the first key and
cut into slabs of whole blocks, and each slab is then clustered by the other keys."""

from itertools import count, pairwise

from ..base.budget import Budget
from ..base.feed import Feed
from .rows import Pieces, tables_of
from .sorter import Sorter
from .sorting import Sorting
from .spill import Spill


def slabs(rows: int, block: int, keys: int) -> list[int]:
    """The rows of each, with so many keys left."""
    blocks = -(-rows // block)
    number = next(each for each in count(1) if each**keys >= blocks)
    bounds = [min(rows, each * blocks // number * block) for each in range(number + 1)]
    return [end - start for start, end in pairwise(bounds)]


def begin_clustering(
    pieces: Pieces, sorter: Sorter, spill: Spill, budget: Budget, rows: int | None = None
) -> Sorting:
    """Its merge leaves half of the memory to the slabs."""
    tables = tables_of(pieces, budget.batch)
    return Sorting(tables, sorter, spill, budget, merging=budget.run // 2, expected=rows)


def clustered(sorting: Sorting, block: int, done: int = 0) -> Pieces:
    """The blocks, which are yet to be sorted within. The keys that are `done` come last."""
    sorter, budget = sorting.sorter, sorting.budget.whole
    left = len(sorter.keys) - done
    if left == 1:
        yield from sorting.pieces()
    elif (table := sorting.table) is not None:
        order = sorter.by(sorter.keys[:left]).argsort(table, cluster=block)
        yield sorter.rows(table, order, budget.writing)
    else:
        feed, inner = Feed(sorting.pieces()), sorter.by([*sorter.keys[1:], sorter.keys[0]])
        for rows in slabs(sorting.rows, block, left):
            slab = begin_clustering(feed.next(rows), inner, sorting.spill, budget.part(2), rows)
            yield from clustered(slab, block, done + 1)
            del slab
