"""Has the library move the rows of all the columns that it can, in one call."""

from collections.abc import Callable, Sequence
from ctypes import addressof, byref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common.errors import DataError
from .._common.job import Positions, is_plain_to_move
from .._common.libraries import is_instance
from .library import Held, Library, address_of
from .parts import Buffers, Exported, Part, described, keys_worth

PLAIN_IN_POLARS = {
    *(f"{family}{bits}" for family in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64)),
    *("Decimal", "Date", "Time", "Datetime", "Duration", "String", "Binary", "Boolean"),
}


def is_plain_polars(dtype: Any) -> bool:
    """Whether it is known to come back from Arrow as it went."""
    name = type(dtype).__name__
    if name == "Struct":
        return bool(dtype.fields) and all(is_plain_polars(each.dtype) for each in dtype.fields)
    return is_plain_polars(dtype.inner) if name in ("List", "Array") else name in PLAIN_IN_POLARS


class Take:
    """Each column's result is given by a function, once the library has run."""

    def __init__(self, library: Library, count: int):
        self.library, self.count, self.held = library, count, Held(library)
        self.parts: list[Part] = []

    def add_numbers(self, array: NDArray[Any]) -> Callable[[], Any]:
        result = self.library.empty((*array.shape[:-1], self.count), array.dtype)
        for row, output in zip(np.atleast_2d(array), np.atleast_2d(result), strict=True):
            self.parts.append(part := Buffers(b"w:%d" % row.itemsize, len(row), [None, row]))
            part.output = address_of(output)
        return lambda: result

    def add_exported(self, column: Any) -> Callable[[], Any] | None:
        try:
            part, number = Exported(column), len(self.parts)
        except DataError:
            return None
        if not self.library.c.can_take(addressof(part.schema)):
            return None
        self.parts.append(part)

        def result() -> Any:
            taken = self.held.result.parts[number]
            return part.column_of(taken.chunks[: taken.chunk_count])

        return result

    def add(self, column: Any) -> Callable[[], Any] | None:
        if is_plain_to_move(column):
            is_contiguous = column.strides[-1] == column.itemsize or column.shape[-1] < 2
            return self.add_numbers(column) if is_contiguous else None
        if is_instance(column, "polars", "Series"):
            return self.add_exported(column) if is_plain_polars(column.dtype) else None
        return self.add_exported(column) if is_instance(column, "pyarrow", "ChunkedArray") else None


def take(library: Library, columns: Sequence[Any], positions: Positions, engine: str) -> list[Any]:
    work = Take(library, len(positions))
    results = list(map(work.add, columns))
    if count := len(work.parts):
        table = described(work.parts, [b"%d" % number for number in range(count)])
        rows = address_of(positions), len(positions), byref(work.held.pointer)
        keys = max(count * len(positions), keys_worth(work.parts))
        library.run(library.c.take, "take", (("engine", engine),), keys, None, table, count, *rows)
    return [result() if result else None for result in results]
