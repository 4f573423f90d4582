"""Copies arrays, mostly into shared memory, on several threads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import tuning
from .machine import cores
from .threads import threads

Bytes = NDArray[np.uint8]
Copy = tuple[NDArray[Any], NDArray[Any]]  # to, from


def bytes_of(part: NDArray[Any]) -> Bytes:
    """A copy only if the part is not contiguous."""
    return part.ravel().view(np.uint8)


def threads_for(size: int) -> int:
    return max(1, min(size // tuning.COPY_GRAIN, tuning.COPY_THREADS, cores()))


def cut_part(
    memory: Bytes, part: NDArray[Any], start: int, load: int
) -> Iterator[tuple[int, Copy]]:
    """The copies of a part that goes at `start`, each with its place in the body. They end near
    multiples of `load`."""
    target: NDArray[Any] = memory[start : start + part.nbytes]
    if part.flags.c_contiguous:
        part = bytes_of(part)
    else:
        target = target.view(part.dtype).reshape(part.shape)
        # The outermost axis that is long enough to cut evenly keeps each copy's writes together.
        enough = min(8 * part.nbytes // load, max(part.shape))
        axis = next(axis for axis, length in enumerate(part.shape) if length >= enough)
        target, part = target.swapaxes(0, axis), part.swapaxes(0, axis)
    step, first = part.nbytes // len(part), 0
    while first < len(part):
        place = start + first * step
        last = first - (place % load - load) // step
        yield place, (target[first:last], part[first:last])
        first = last


def copy_all(copies: list[Copy]) -> None:
    for target, source in copies:
        np.copyto(target, source)


def copy_parts(memory: Bytes, parts: Sequence[NDArray[Any]]) -> None:
    count = threads_for(len(memory))
    load, start = tuning.COPY_LOAD if count > 1 else len(memory), 0
    loads: list[list[Copy]] = [[] for _ in range(-(-len(memory) // load))]
    for part in parts:
        if part.size:
            for place, copy in cut_part(memory, part, start, load):
                loads[place // load].append(copy)
            start += part.nbytes
    threads.map(copy_all, loads, count)


def copy_into(result: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    """With any cast. Most of the time goes to fresh pages, which threads can fetch together."""
    count = threads_for(result.nbytes)
    if count == 1 or not (result.flags.c_contiguous and array.flags.c_contiguous):
        np.copyto(result, array, "unsafe")
        return result
    targets, sources = (np.array_split(each.reshape(-1), count) for each in (result, array))
    threads.map(lambda i: np.copyto(targets[i], sources[i], "unsafe"), range(count))
    return result


def converted(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return array if array.dtype == dtype else copy_into(np.empty(array.shape, dtype), array)
