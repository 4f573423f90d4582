"""Which rows and columns of a source to decode at a time, so that no batch is too large."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._common.tuning import KIB, MIB
from ..base.workers import grouped
from .footers import Group
from .pages import STRETCH, Leaf, Needs, needs_of_pages

LANE = 2 * MIB  # neighbouring columns are decoded together, up to so much of a batch
SMALL_GROUPS = 4 * MIB  # and neighbouring row groups,
FOOTER_COST = 16  # counting so much for each byte of their descriptions
SMALLEST_CHUNK = KIB  # what any array takes


class Part(NamedTuple):
    """Row groups that one decoder reads."""

    spans: list[tuple[int, int]]
    batches: list[tuple[int, int]]  # each one's rows, and at most its bytes
    lanes: list[range]  # of columns
    held: int  # the most that it takes at a time, if its batches were as small as can be


class Sized(NamedTuple):
    group: Group
    columns: Any  # at most how many bytes each takes
    batches: list[tuple[int, int]]
    held: int


def batches_of(rows: int, needs: list[Needs], even: float, most: int) -> list[tuple[int, int]]:
    """`even` bytes are spread over the rows."""
    knots = np.unique(np.concatenate([[0, rows], *(each.rows for each in needs)]))
    sizes = sum((np.interp(knots, each.rows, each.sizes) for each in needs), knots * (even / rows))
    marks = np.linspace(0, sizes[-1], int(sizes[-1] // most) + 2)[1:-1]
    bounds = np.unique([0, *np.interp(marks, sizes, knots).astype(int), rows])
    weights = np.diff(np.interp(bounds, knots, sizes)).astype(int)
    return list(zip(np.diff(bounds).tolist(), weights.tolist(), strict=True))


class Batching:
    def __init__(self, columns: list[dict[int, Leaf]], joins_groups: bool):
        """Each column's leaves are given by their numbers in the file."""
        self.numbers = np.array([number for column in columns for number in column])
        self.leaves = [leaf for column in columns for leaf in column.values()]
        self.starts = np.cumsum([0, *map(len, columns[:-1])])
        self.widths = np.array([each.width for each in self.leaves], float)
        self.is_bytes = np.array([each.is_bytes for each in self.leaves])
        self.joins_groups = joins_groups

    def sized(self, descriptor: int, group: Group, most: int) -> Sized:
        chunks, rows = group.chunks[self.numbers], group.rows
        values, is_unknown = chunks["values"].astype(float), self.is_bytes & (chunks["text"] < 0)
        text = np.where(is_unknown, values * chunks["size"], chunks["text"])
        sizes = values * self.widths + text * self.is_bytes
        needs: dict[int, Needs] = {}
        for suspects in is_unknown, ~is_unknown:  # the first may turn out small
            if sizes.sum() > min(most, SMALL_GROUPS if suspects is is_unknown else most):
                for each in np.flatnonzero(suspects & (sizes > STRETCH)).tolist():
                    needs[each] = needs_of_pages(descriptor, chunks[each], self.leaves[each], rows)
                    sizes[each] = needs[each].sizes[-1]
        columns, total = np.add.reduceat(sizes + SMALLEST_CHUNK, self.starts), int(sizes.sum())
        if total > most:
            rest = np.ones(len(chunks), bool)
            rest[list(needs)] = False
            # A small chunk may be one page, and is held both as that and decoded.
            held = int((chunks["size"] + chunks["stored"] + sizes)[rest].sum())
            held += sum(each.held for each in needs.values())
            if held < total:
                batches = batches_of(rows, list(needs.values()), sizes[rest].sum(), most)
                return Sized(group, columns, batches, held)
        return Sized(group, columns, [(rows, total)], total)

    def parts(self, descriptor: int, groups: list[Group], most: int) -> Iterator[Part]:
        def weight(each: Sized) -> int:
            start, end = each.group.span
            is_alone = len(each.batches) > 1 or not self.joins_groups
            return SMALL_GROUPS if is_alone else each.held + (end - start) * FOOTER_COST

        sized = (self.sized(descriptor, each, most) for each in groups)
        for near in grouped(sized, weight, min(SMALL_GROUPS - 1, most)):
            batches, held = near[0].batches, sum(each.held for each in near)
            if len(near) > 1:
                batches = [(sum(each.group.rows for each in near), held)]
            sizes = (np.sum([each.columns for each in near], 0) / len(batches)).tolist()
            counts = map(len, grouped(sizes, int, LANE))
            lanes = [range(*pair) for pair in pairwise(np.cumsum([0, *counts]).tolist())]
            lanes.sort(key=lambda lane: -sum(sizes[lane.start : lane.stop]))  # the longest first
            yield Part([each.group.span for each in near], batches, lanes, held)
