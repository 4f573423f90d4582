"""What each call does with the back end's answer, whatever the kind of data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._common.copying import converted
from ._common.errors import DataError
from ._common.job import INDEX, Answer, Job, listed
from ._common.libraries import is_instance
from ._daemon.backend import check_arrays, has_arrays
from ._data.kinds import kind_of
from ._data.kinds.kind import Kind

EXACT_IN_FLOAT64 = 2**53
MOST_ROWS = 2**31 - 1


def indices(kind: Kind) -> Any:
    return kind.indices(kind.run())


def ranks(kind: Kind) -> Any:
    return kind.ranks(kind.run())


def sort(kind: Kind) -> Any:
    return kind.sort()


def values(kind: Kind) -> Any:
    return kind.take(kind.run())


def checked(positions: Any, length: int) -> NDArray[np.uint32]:
    numbers = np.asarray(positions)
    if (
        numbers.ndim != 1
        or (numbers.size and numbers.dtype.kind not in "iu")
        or np.ma.is_masked(positions)
    ):
        raise DataError("positions must be one row of integers, with none missing")
    if numbers.size:
        least = numbers.min() if numbers.dtype.kind == "i" else 0
        if least < 0 or numbers.max() >= length:
            raise IndexError(
                f"position {least if least < 0 else numbers.max()} is outside the {length} rows"
            )
        if length > MOST_ROWS:
            raise DataError(f"rows can be taken from {MOST_ROWS} at most")
    return converted(numbers, INDEX)


def rows(kind: Kind, positions: Any) -> Any:
    return kind.take(Answer(checked(positions, kind.length())))


def values_and_indices(kind: Kind) -> Any:
    answer = kind.run()
    return kind.take(answer), kind.indices(answer)


def values_and_counts(kind: Kind) -> Any:
    answer = kind.run()
    return kind.take(answer), kind.counts(answer)


def unmasked(quantiles: Any) -> Any:
    """Integers have no NaN. If some are missing they become floats, unless that would round one."""
    if not np.ma.is_masked(quantiles):
        return np.array(quantiles)
    present = quantiles.filled(0)
    if present.min() >= -EXACT_IN_FLOAT64 and present.max() <= EXACT_IN_FLOAT64:
        return quantiles.astype(float).filled(np.nan)
    return quantiles.copy()


def quantiles(kind: Kind, shape: tuple[int, ...]) -> Any:
    """`shape` is that of `q`, and comes first in the result's."""
    answer, fractions = kind.run(), kind.job.options["q"]
    found: NDArray[Any] = unmasked(answer.values)
    if listed(kind.job.group):
        columns = found.reshape(-1, len(fractions)).T
        return kind.table_of_groups(answer, dict(zip(map(str, fractions), columns, strict=True)))
    return kind.quantiles(np.moveaxis(found, -1, 0).reshape(shape + found.shape[:-1])[()])


def addresses_of(kind: Kind) -> Iterator[int]:
    for each in kind.buffers():
        if isinstance(each, int):
            yield each
        elif isinstance(each, np.ndarray):
            yield each.ctypes.data
        elif hasattr(each, "__array__"):
            yield from addresses_of(kind_of(replace(kind.job, by=None, group=None), each))


def run(call: Callable[[Kind], Any], job: Job, data: Any) -> Any:
    try:
        kind = kind_of(job, data)
        result = call(kind)
    except MemoryError:
        raise
    except Exception as cause:
        if (
            isinstance(cause, UnicodeError)
            or is_instance(cause, "pyarrow", "ArrowException")
            or is_instance(cause, "polars.exceptions", "PolarsError")
        ):
            raise DataError(f"cannot sort this {type(data).__name__}: {cause}") from cause
        raise
    if has_arrays():
        check_arrays(job.backend, addresses_of(kind))
    return result
