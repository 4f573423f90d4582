"""Has the library move the rows of all the columns that it can, in one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import addressof, byref
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common.errors import DataError
from .._common.job import Positions, is_plain_polars, is_plain_to_move
from .._common.libraries import is_instance
from .library import Held, Library, address_of
from .parts import Addresses, Exported, Part, described, keys_worth


class Take:
    """Each column's result is given by a function, once the library has run. `count` is that of the
    rows, or None if only the library will know."""

    def __init__(self, library: Library, columns: Sequence[Any], count: int | None):
        self.library, self.count, self.held = library, count, Held(library)
        self.columns = columns  # whose memory the parts describe
        self.parts: list[Part] = []
        self.results = list(map(self.add, columns))

    def add_numbers(self, array: NDArray[Any]) -> Callable[[], Any]:
        """One row, or several, which need not follow one another."""
        *outer, length = array.shape
        size, first = array.itemsize, len(self.parts)
        start, stride = address_of(array), array.strides[0]
        parts = [
            Addresses(b"w:%d" % size, length, length * size, None, start + row * stride)
            for row in range(outer[0] if outer else 1)
        ]
        self.parts += parts
        if self.count is None:
            return partial(stacked, self.held, range(first, len(self.parts)), array)
        result = self.library.empty((*outer, self.count), array.dtype)
        output = address_of(result)
        for row, part in enumerate(parts):
            part.output = output + row * self.count * size
        return lambda: result

    def add_exported(self, column: Any) -> Callable[[], Any] | None:
        try:
            part = Exported(column)
            if not part.ask_schema(lambda schema: self.library.c.can_take(addressof(schema))):
                return None
        except DataError:
            return None
        self.parts.append(part)
        return part.taken

    def add(self, column: Any) -> Callable[[], Any] | None:
        if is_plain_to_move(column):
            is_contiguous = column.strides[-1] == column.itemsize or column.shape[-1] < 2
            return self.add_numbers(column) if is_contiguous else None
        if is_instance(column, "polars", "Series"):
            return self.add_exported(column) if is_plain_polars(column.dtype) else None
        return self.add_exported(column) if is_instance(column, "pyarrow", "ChunkedArray") else None

    def table(self) -> tuple[Any, int]:
        count = len(self.parts)
        return described(self.parts, [b"%d" % number for number in range(count)]), count

    def taken(self) -> list[Any]:
        return [result() if result else None for result in self.results]


def stacked(held: Held, parts: range, like: NDArray[Any]) -> NDArray[Any]:
    """A copy of the library's own arrays of numbers."""
    chunks = [held.result.parts[number].chunks[0] for number in parts]
    rows = [held.view(each.buffers[1], each.length * like.itemsize, np.uint8) for each in chunks]
    return np.stack(rows).view(like.dtype).reshape(*like.shape[:-1], chunks[0].length)


def take(library: Library, columns: Sequence[Any], positions: Positions, engine: str) -> list[Any]:
    work = Take(library, columns, len(positions))
    if work.parts:
        rows = address_of(positions), len(positions), byref(work.held.pointer)
        keys = max(len(work.parts) * len(positions), keys_worth(work.parts))
        library.run(library.c.take, "take", (("engine", engine),), keys, None, *work.table(), *rows)
    return work.taken()
