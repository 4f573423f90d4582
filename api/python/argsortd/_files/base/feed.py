"""A series of tables, or of any rows that can be sliced, cut anew."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

Tables = Iterator[Any]


def one_batch(table: Any) -> Any:
    batches = table.to_batches()
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


class Feed:
    def __init__(self, tables: Iterable[Any]):
        self.tables = iter(tables)
        self.waiting: Any = None
        self.has_ended = False  # as `peek` has found

    def peek(self) -> Any:
        """What is left of the table at hand, or None at the end."""
        if self.waiting is None:
            self.waiting = next(filter(len, self.tables), None)
            self.has_ended = self.waiting is None
        return self.waiting

    def pop(self, rows: int) -> Any:
        """At most so many rows of it."""
        table = self.peek()
        self.waiting = table[rows:] if rows < len(table) else None
        return table[:rows] if rows < len(table) else table

    def next(self, rows: int | None = None) -> Tables:
        """So many rows, or all that are left."""
        left = 2**63 - 1 if rows is None else rows
        while left and self.peek() is not None:
            left -= (count := min(left, len(self.waiting)))
            yield self.pop(count)
