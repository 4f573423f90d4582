"""Columns of any library, all at the same positions."""

import os
from collections.abc import Callable, Sequence
from ctypes import addressof, byref
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.errors import DataError
from ..._common.libraries import is_instance
from ..._common.threads import threads
from ..._local.library import Held, Library, address_of, usable_library
from ..._local.parts import Buffers, Exported, Part, described, keys_worth

Positions = NDArray[np.uint32]

PLAIN_IN_POLARS = {
    *(f"{family}{bits}" for family in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64)),
    *("Decimal", "Date", "Time", "Datetime", "Duration", "String", "Binary", "Boolean"),
}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """In the library's pool if there is one, as fresh memory is slow to write."""
    return (usable_library() or np).empty(shape, dtype)


def is_plain_polars(dtype: Any) -> bool:
    """Whether it is known to come back from Arrow as it went."""
    name = type(dtype).__name__
    if name == "Struct":
        return bool(dtype.fields) and all(is_plain_polars(each.dtype) for each in dtype.fields)
    return is_plain_polars(dtype.inner) if name in ("List", "Array") else name in PLAIN_IN_POLARS


class Work:
    """Each column's result is given by a function, once the tasks have been run."""

    def __init__(self, positions: Positions, engine: str, library: Library | None):
        self.positions, self.engine = positions, engine
        count = max(1, min(cores(), len(positions) // tuning.TAKE_SLICE))
        bounds = np.linspace(0, len(positions), count + 1).astype(int).tolist()
        self.slices = [slice(*pair) for pair in pairwise(bounds)]
        self.preparations: list[Callable[[], None]] = []
        self.tasks: list[Callable[[], object]] = []

        self.library = library or usable_library()
        self.parts: list[Part] = []
        self.held: Held | None = None

    def add_numbers(self, array: NDArray[Any]) -> Callable[[], Any]:
        """Along its last axis."""
        result = empty((*array.shape[:-1], len(self.positions)), array.dtype)
        for row, output in zip(np.atleast_2d(array), np.atleast_2d(result), strict=True):
            if self.library and row.flags.c_contiguous:
                self.parts.append(part := Buffers(b"w:%d" % row.itemsize, len(row), [None, row]))
                part.output = address_of(output)
            else:
                self.tasks += [
                    partial(self.take_numbers, row, output, each) for each in self.slices
                ]
        return lambda: result

    def take_numbers(self, row: NDArray[Any], output: NDArray[Any], within: slice) -> None:
        if row.flags.c_contiguous:  # or numpy's take would copy it whole
            row.take(self.positions[within], out=output[within], mode="clip")
        else:
            output[within] = row[self.positions[within]]

    def add_exported(self, column: Any) -> Callable[[], Any] | None:
        if not self.library:
            return None
        try:
            part, number = Exported(column), len(self.parts)
        except DataError:
            return None
        if not self.library.c.can_take(addressof(part.schema)):
            return None
        self.parts.append(part)

        def result() -> Any:
            assert self.held
            taken = self.held.result.parts[number]
            return part.column_of(taken.chunks[: taken.chunk_count])

        return result

    def add_sliced(self, column: Any, prepare: Any, take: Any, join: Any) -> Callable[[], Any]:
        """Chunks are joined first, or each slice would do that for itself."""
        whole, pieces = [column], [None] * len(self.slices)

        def prepare_whole() -> None:
            whole[0] = prepare(column)

        def take_piece(number: int) -> None:
            pieces[number] = take(whole[0], self.positions[self.slices[number]])

        self.preparations.append(prepare_whole)
        self.tasks += [partial(take_piece, number) for number in range(len(pieces))]
        return lambda: join(pieces)

    def add_polars(self, column: Any) -> Callable[[], Any]:
        import polars as pl

        exported = is_plain_polars(column.dtype) and self.add_exported(column)
        return exported or self.add_sliced(
            column, pl.Series.rechunk, pl.Series.gather, partial(pl.concat, rechunk=False)
        )

    def add_pyarrow(self, column: Any) -> Callable[[], Any]:
        from . import arrow

        prepare = arrow.in_one_chunk if len(self.slices) > 1 else lambda whole: whole
        return self.add_exported(column) or self.add_sliced(
            column, prepare, arrow.take, arrow.joined
        )

    def add_other(self, take: Callable[[Positions], Any]) -> Callable[[], Any]:
        result: list[Any] = []
        # First, as it is not sliced.
        self.tasks.insert(0, lambda: result.append(take(self.positions)))
        return result.pop

    def add(self, column: Any) -> Callable[[], Any]:
        if isinstance(column, np.ndarray):
            is_plain = type(column) is np.ndarray and column.dtype.kind in "biufcmM"
            return (
                self.add_numbers(column)
                if is_plain
                else self.add_other(partial(column.take, axis=-1))
            )
        if is_instance(column, "polars", "Series"):
            return self.add_polars(column)
        if is_instance(column, "pyarrow", "ChunkedArray"):
            return self.add_pyarrow(column)
        return self.add_other(column)

    def run_library(self, library: Library) -> None:
        self.held = Held(library)
        count = len(self.parts)
        table = described(self.parts, [b"%d" % number for number in range(count)])
        rows = address_of(self.positions), len(self.positions), byref(self.held.pointer)
        fields = (("engine", self.engine),)
        keys = max(count * len(self.positions), keys_worth(self.parts))
        library.run(library.c.take, "take", fields, keys, None, table, count, *rows)

    def run(self) -> None:
        if self.library and self.parts:
            self.run_library(self.library)
        for tasks in self.preparations, self.tasks:
            threads.map(lambda task: task(), tasks, min(cores(), len(tasks)))


def take_columns(
    columns: Sequence[Any], positions: Positions, engine: str, library: Library | None = None
) -> list[Any]:
    """Each is a numpy array, a pyarrow ChunkedArray, a Polars Series, or a function that takes
    positions. Those are all within the columns."""
    work = Work(np.ascontiguousarray(positions), engine, library)
    try:
        results = [work.add(column) for column in columns]
        work.run()
        return [result() for result in results]
    finally:
        vars(work).clear()  # its tasks refer to it, and it holds the columns


def take_row(row: NDArray[Any], positions: Positions, engine: str) -> Any:
    return (
        row[positions]
        if len(positions) < tuning.TAKE_FROM
        else take_columns([row], positions, engine)[0]
    )
