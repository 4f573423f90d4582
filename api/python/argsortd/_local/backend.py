"""One call's way to the library."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from ctypes import byref, sizeof
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common import tuning
from .._common.copying import copy_into
from .._common.errors import RequestError
from .._common.job import (
    BFLOAT16_BITS,
    INDEX,
    PLAIN_NAMES,
    SIGNED,
    Answer,
    Chunks,
    Column,
    Job,
    Positions,
    integers_in,
)
from .._common.operations import EACH, PAGE, SORT, SUMMARY
from .library import Held, Library, address_of, load_library, text_of
from .parts import (
    CHUNKED_SIZE,
    Buffers,
    Exported,
    InChunks,
    Part,
    bits_of,
    described,
    keys_worth,
    part_of_numbers,
)
from .structs import Array, Chunked
from .take import Take, take

URL = "local:"
NAMES = {dtype: name.encode() for dtype, name in PLAIN_NAMES.items()}
ARRAY_SIZE = sizeof(Array)
WIDE_INTEGERS = {"int128": 16, "int256": 32}

# What can tell whether arrays in shared memory are damaged. There is none until a daemon is used.
array_checks: list[Callable[[Iterable[int]], None]] = []


def answer_of(job: Job, held: Held, key_dtype: Any = None) -> Answer:
    """Flat, but for a summary, which has a row for each of the job's."""
    result = held.result
    name = result.dtype.decode()
    if width := WIDE_INTEGERS.get(name):
        values = integers_in(held.view(result.values, result.count * width, np.uint8), width)
    else:
        is_of_keys = key_dtype is not None and ("result" in job.options or name == "time")
        values = held.view(result.values, result.count, key_dtype if is_of_keys else name)
    if result.nulls:
        values = np.ma.array(values, mask=held.view(result.nulls, result.count, bool))
    if job.operation.shape is SUMMARY:
        values = values.reshape(result.rows, result.length)
    answer = job.answer(
        values, held.view(result.indices, result.index_count, INDEX) if job.has_indices else None
    )
    if "inverse" in job.options:
        answer.inverse = held.view(result.inverse, result.inverse_count, INDEX)
    return answer


def lengths_of(held: Held) -> NDArray[Any]:
    result = held.result
    if result.offsets:
        return np.diff(held.view(result.offsets, result.rows + 1, INDEX).astype(int))
    return np.full(result.rows, result.length)


def part_of(name: str, column: Column, dtype: str | None) -> Part:
    if isinstance(column, np.ndarray):
        return part_of_numbers(
            np.ma.getdata(column), ~np.ma.getmaskarray(column) if np.ma.is_masked(column) else None
        )
    if isinstance(column, Chunks):
        return InChunks(column.arrays)
    if not isinstance(column, list):
        return Exported(column)
    from .lists import typed

    buffers = typed(name, column, dtype)
    is_valid = [each is not None for each in column] if None in column else None
    if len(buffers) == 1:
        return part_of_numbers(buffers[0], is_valid)
    return Buffers(
        b"Z" if buffers else b"n",
        len(column),
        [None if is_valid is None else bits_of(is_valid), *buffers],
    )


class LocalBackend:
    is_local = True

    def __init__(self, library: Library):
        self.library = library

    def run(self, function: Any, job: Job, keys: int, output: Any, *arguments: Any) -> None:
        self.library.run(
            function, job.operation.name, tuple(job.fields()), keys, output, *arguments
        )

    def native(self, array: NDArray[Any]) -> NDArray[Any]:
        flags = array.flags
        if flags.c_contiguous and flags.aligned and array.dtype.isnative:
            return array
        return copy_into(self.library.empty(array.shape, array.dtype.newbyteorder("=")), array)

    def run_array(self, job: Job, array: NDArray[Any]) -> Answer:
        keys, library = self.native(array), self.library
        name, outer = NAMES.get(keys.dtype, b"time"), keys.shape[:-1]
        if keys.dtype == BFLOAT16_BITS and job.options.get("dtype") == "bfloat16":
            name = b"bfloat16"
        rows = byref(Array(ARRAY_SIZE, name, address_of(keys), math.prod(outer), keys.shape[-1]))
        if job.operation.shape not in (PAGE, EACH):
            held = Held(library)
            self.run(library.c.run_array, job, keys.size, None, rows, byref(held.pointer))
            answer = answer_of(job, held, keys.dtype)
            if job.operation.shape is SUMMARY:
                values = answer.values.astype(job.result_dtype(array.dtype), copy=False)
                answer.values = values.reshape(*outer, len(job.options["q"]))
            return answer
        results = job.out if keys.dtype == array.dtype else None
        if results is None or not results.flags.aligned:
            results = library.empty(
                (*outer, job.kept(keys.shape[-1])), job.result_dtype(keys.dtype)
            )
        self.run(library.c.run_array, job, keys.size, results, rows, None)
        return job.answer(
            results.astype(array.dtype, copy=False) if job.operation is SORT else results
        )

    def run_columns(self, job: Job, columns: dict[str, Column]) -> Answer:
        by, parts = job.options["by"], []
        wanted = [str(job.option_of_key("dtype", number)).lower() for number in range(len(by))]
        for name, column in columns.items():
            parts.append(part_of(name, column, wanted[by.index(name)] if name in by else None))
        if "bfloat16" in wanted:  # which Arrow lacks
            pairs = zip(by, wanted, strict=True)
            job = job.with_options(
                dtype=[
                    "float32" if dtype == "bfloat16" and isinstance(columns[name], list) else dtype
                    for name, dtype in pairs
                ]
            )
        library, length, first = self.library, len(columns[by[0]]), parts[0]
        table = described(parts, map(text_of, columns)), len(parts)
        of_lists = (
            len(parts) == 1
            and isinstance(first, Exported)
            and first.ask_schema(lambda schema: schema.format.startswith(b"+"))
        )
        keys = max(tuning.KEYS_A_CELL * len(parts) * length, keys_worth(parts))
        keeps_all = job.operation.shape is PAGE and not job.options.keys() & {"limit", "offset"}
        work = Take(library, () if of_lists else job.cargo, length if keeps_all else None)
        held = work.held
        if work.parts:
            keys = max(keys, len(work.parts) * length, keys_worth(work.parts))
            self.run(
                library.c.run_and_take, job, keys, None, *table, *work.table(), byref(held.pointer)
            )
        else:
            self.run(library.c.run_table, job, keys, None, *table, byref(held.pointer))
        answer = answer_of(job, held)
        answer.taken = work.taken() if work.parts else None
        if job.operation.shape is not SUMMARY:
            answer.lengths = lengths_of(held) if of_lists else None
        elif not (of_lists or job.has_indices):
            answer.values = answer.values.ravel()
        return answer

    def sort_frame(self, job: Job, frame: Any) -> Any:
        part = Exported(frame)
        table = byref(Chunked(CHUNKED_SIZE, None, None, 0, None, None, part.address))
        try:
            self.run(
                self.library.c.run_and_take, job, keys_worth([part]), None, None, 0, table, 1, None
            )
        except RequestError as cause:
            if cause.code == "unsupported_format":
                return None
            raise
        return part.taken()

    def take(self, job: Job, columns: Sequence[Any], positions: Positions) -> list[Any]:
        return take(self.library, columns, positions, job.word("engine") or "auto")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return self.library.empty(shape, dtype)

    def widened(self, positions: Positions) -> NDArray[np.int64]:
        if positions.nbytes < tuning.POOLED_FROM:
            return positions.astype(SIGNED)
        narrow, wide = self.native(positions), self.empty(positions.shape, SIGNED)
        self.library.call(self.library.c.widen, address_of(narrow), narrow.size, address_of(wide))
        return wide

    def check_arrays(self, addresses: Iterable[int]) -> None:
        for check in array_checks:
            check(addresses)

    def allocate(self, size: int) -> None:
        return None

    def info(self) -> dict[str, Any]:
        return self.library.info() | {"url": URL}


@cache
def local_backend() -> LocalBackend:
    return LocalBackend(load_library())
