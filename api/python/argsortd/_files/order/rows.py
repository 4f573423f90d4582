"""Sorted rows stay where they are until the task that encodes or spills them takes its columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..._common.job import Positions
from ..base.sizes import cuts, even_cuts


@dataclass(frozen=True)
class Rows:
    table: Any
    positions: Positions
    sizes: Any  # each one's bytes, or their mean if that is near enough
    take: Callable[[Any, Positions], Any]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, cut: slice) -> "Rows":
        sizes = self.sizes[cut] if np.ndim(self.sizes) else self.sizes
        return replace(self, positions=self.positions[cut], sizes=sizes)

    @property
    def size(self) -> int:
        return int(self.sizes.sum() if np.ndim(self.sizes) else self.sizes * len(self))

    def cuts(self, most: int) -> Iterator[slice]:
        """Of about so many bytes."""
        return (
            cuts(self.sizes, most) if np.ndim(self.sizes) else even_cuts(len(self), self.size, most)
        )

    def count_within(self, size: int) -> int:
        if np.ndim(self.sizes):
            return int(np.cumsum(self.sizes).searchsorted(size, "right"))
        return min(len(self), int(size / self.sizes))

    def taken(self, columns: Sequence[int | str] | None = None) -> Any:
        return self.take(
            self.table if columns is None else self.table.select(columns), self.positions
        )


Pieces = Iterator[Rows]


def joined(parts: list[Rows], columns: Sequence[int | str] | None = None) -> Any:
    return pa.concat_tables([each.taken(columns) for each in parts])


def tables_of(pieces: Pieces, size: int) -> Iterator[Any]:
    """Each of about that size."""
    for piece in pieces:
        for cut in piece.cuts(size):
            yield piece[cut].taken()
        del piece
