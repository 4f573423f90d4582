"""What each call does with the back end's answer, whatever the kind of data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._common.copying import converted
from ._common.errors import DataError
from ._common.job import INDEX, Answer, Choice, Job, listed
from ._common.libraries import is_instance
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


def checked(positions: Any, length: int) -> NDArray[np.uint32]:
    numbers = np.asarray(positions)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise DataError("positions must be one row of integers")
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
    numbers = np.asanyarray(positions)
    if numbers.ndim == 1 and numbers.dtype.kind in "fO":  # as numpy makes integers with nulls
        from ._data.keys.plain import plain_of, unwrapped

        plain = plain_of(unwrapped(positions))
        numbers = plain.array if plain else numbers
    if numbers.ndim != 1 or not np.ma.is_masked(numbers):
        return kind.take(Answer(checked(numbers, kind.length())))
    is_null, filled = np.ma.getmaskarray(numbers), np.zeros(len(numbers), INDEX)
    filled[~is_null] = checked(np.ma.compressed(numbers), kind.length())
    return kind.take_or_null(Choice(filled, np.flatnonzero(is_null)))


def values_and_indices(kind: Kind) -> Any:
    if getattr(kind, "out", None) is not None:
        raise DataError("out has room for one result, and return_indices gives two")
    values, answer = kind.run_and_take()
    return values, kind.indices(answer)


def inverse(kind: Kind, answer: Answer) -> Any:
    lengths = answer.lengths
    if lengths is not None:  # a list has as many keys as its counts come to
        lengths = np.diff(np.cumsum(np.append(0, answer.values))[np.cumsum(np.append(0, lengths))])
    return kind.inverse(Answer(None, answer.inverse, lengths))


def distinct(kind: Kind, with_index: bool, with_inverse: bool, with_counts: bool) -> Any:
    """In numpy's order."""
    options = kind.job.options
    if with_inverse and ("limit" in options or options.get("offset")):
        raise DataError("return_inverse needs every distinct key, so it takes no limit or offset")
    values, answer = kind.run_and_take()
    results = [values]
    counts = [kind.counts(answer)] if with_counts else []
    if with_index:
        results.append(kind.indices(answer))
    if with_inverse:
        results.append(inverse(kind, answer))
    return (*results, *counts) if with_index or with_inverse or with_counts else results[0]


def unmasked(quantiles: Any) -> Any:
    """Integers have no NaN. If some are missing they become floats, unless that would round one."""
    if not np.ma.is_masked(quantiles):
        return np.array(quantiles)
    present = quantiles.filled(0)
    if present.min() >= -EXACT_IN_FLOAT64 and present.max() <= EXACT_IN_FLOAT64:
        return quantiles.astype(float).filled(np.nan)
    return quantiles.copy()


def restored(found: Any, restore: Callable[[Any], Any]) -> Any:
    """Only numpy has columns with several axes, so those of other libraries become objects."""
    column = restore(found.ravel())
    if isinstance(column, np.ndarray):
        return column.reshape(found.shape)[()]
    if found.ndim < 2:
        return column if found.ndim else column[0]
    return np.fromiter(column, object, len(column)).reshape(found.shape)


def rolling_quantiles(kind: Kind) -> Any:
    answer = kind.run()
    found = answer.values
    if answer.restore:
        found = restored(np.ma.asarray(found), answer.restore)
    return kind.wrap(unmasked(found) if np.ma.isMA(found) else found, answer)


def quantiles(kind: Kind, shape: tuple[int, ...], weights: Any) -> Any:
    """`shape` is that of `q`, and comes first in the result's."""
    if weights is not None:
        from ._data.weights import weights_for

        kind.job.weights = weights_for(kind, weights)
    answer, fractions = kind.run(), kind.job.options["q"]
    restore = answer.restore
    found = np.ma.asarray(answer.values) if restore else unmasked(answer.values)
    if listed(kind.job.group):
        columns = found.reshape(-1, len(fractions)).T
        named = zip(map(str, fractions), map(restore, columns) if restore else columns, strict=True)
        return kind.table_of_groups(answer, dict(named))
    found = np.moveaxis(found, -1, 0).reshape(shape + found.shape[:-1])
    return kind.quantiles(restored(found, restore) if restore else found[()])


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
    job.backend.check_arrays(addresses_of(kind))
    return result
