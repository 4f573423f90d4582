"""Columns of any library, all at the same positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.job import Job, Positions, is_plain_to_move
from ..._common.libraries import is_instance
from ..._common.machine import cores
from ..._common.threads import threads


class Work:
    """Columns that their own libraries take, on threads. Each one's result is given by a function,
    once the tasks have been run."""

    def __init__(self, positions: Positions, job: Job):
        self.positions, self.job = positions, job
        count = max(1, min(cores(), len(positions) // tuning.TAKE_SLICE))
        bounds = np.linspace(0, len(positions), count + 1).astype(int).tolist()
        self.slices = [slice(*pair) for pair in pairwise(bounds)]
        self.preparations: list[Callable[[], None]] = []
        self.tasks: list[Callable[[], object]] = []

    def add_numbers(self, array: NDArray[Any]) -> Callable[[], Any]:
        """Along its last axis."""
        result = self.job.backend.empty((*array.shape[:-1], len(self.positions)), array.dtype)
        for row, output in zip(np.atleast_2d(array), np.atleast_2d(result), strict=True):
            self.tasks += [partial(self.take_numbers, row, output, each) for each in self.slices]
        return lambda: result

    def take_numbers(self, row: NDArray[Any], output: NDArray[Any], within: slice) -> None:
        if row.flags.c_contiguous:  # or numpy's take would copy it whole
            row.take(self.positions[within], out=output[within], mode="clip")
        else:
            output[within] = row[self.positions[within]]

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

        return self.add_sliced(
            column, pl.Series.rechunk, pl.Series.gather, partial(pl.concat, rechunk=False)
        )

    def add_pyarrow(self, column: Any) -> Callable[[], Any]:
        from . import arrow

        prepare = arrow.in_one_chunk if len(self.slices) > 1 else lambda whole: whole
        return self.add_sliced(column, prepare, arrow.take, arrow.joined)

    def add_other(self, take: Callable[[Positions], Any]) -> Callable[[], Any]:
        result: list[Any] = []
        # First, as it is not sliced.
        self.tasks.insert(0, lambda: result.append(take(self.positions)))
        return result.pop

    def add(self, column: Any) -> Callable[[], Any]:
        if is_plain_to_move(column):
            return self.add_numbers(column)
        if isinstance(column, np.ndarray):
            return self.add_other(partial(column.take, axis=-1))
        if is_instance(column, "polars", "Series"):
            return self.add_polars(column)
        if is_instance(column, "pyarrow", "ChunkedArray"):
            return self.add_pyarrow(column)
        return self.add_other(column)

    def run(self) -> None:
        for tasks in self.preparations, self.tasks:
            threads.map(lambda task: task(), tasks, min(cores(), len(tasks)))


def take_columns(
    columns: Sequence[Any], positions: Positions, job: Job, taken: list[Any] | None = None
) -> list[Any]:
    """Each is a numpy array, a pyarrow ChunkedArray, a Polars Series, or a function that takes
    positions. Those are all within the columns. `taken` is what the back end has moved already."""
    positions = np.ascontiguousarray(positions)
    taken = taken or job.backend.take(job, columns, positions)
    if not (left := [number for number, each in enumerate(taken) if each is None]):
        return taken
    work = Work(positions, job)
    try:
        results = [work.add(columns[number]) for number in left]
        work.run()
        for number, result in zip(left, results, strict=True):
            taken[number] = result()
        return taken
    finally:
        vars(work).clear()  # its tasks refer to it, and it holds the columns


def take_row(row: NDArray[Any], positions: Positions, job: Job) -> Any:
    return (
        row[positions]
        if len(positions) < tuning.TAKE_FROM
        else take_columns([row], positions, job)[0]
    )
