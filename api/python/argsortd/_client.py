"""The public calls."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _calls as calls
from ._common.errors import DataError
from ._common.job import Job, listed
from ._common.operations import ARGSORT, QUANTILE, RANK, ROLLING, SEARCH, TAKE, UNIQUE, Operation
from ._options import (
    AsofOptions,
    Builtin,
    Columns,
    Data,
    Direction,
    Place,
    QuantileOptions,
    RankOptions,
    SearchOptions,
    SortOptions,
    Tensor,
    TopkOptions,
    UniqueOptions,
    with_help,
)
from ._settings import Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

# What other libraries call the direction.
DIRECTIONS = ("ascending", "descending", "reverse", "largest")


def whole(number: Any) -> Any:
    """As an int, if the back end would read it as one, so that the result's shape is known."""
    if type(number) is int:
        return number
    from decimal import Decimal

    with suppress(ArithmeticError, ValueError):
        (exact,) = (Decimal(str(each)) for each in listed(number))
        if exact == exact.to_integral_value() and abs(exact) < 2**64:
            return int(exact)
    return number


def unknown_option(name: str, known: Any) -> TypeError:
    if name in DIRECTIONS and "order" in known:
        return TypeError(f'this call has no option {name!r}; use order="asc" or order="desc"')
    return TypeError(f"this call has no option {name!r}; it has {', '.join(sorted(known))}")


def name_of_dtype(dtype: Any) -> str:
    if isinstance(dtype, (type, np.dtype)):
        return "string" if np.dtype(dtype).kind == "U" else np.dtype(dtype).name
    return str(dtype).removeprefix("torch.")


def integer_dtype(dtype: Any) -> np.dtype[Any]:
    found = np.dtype(name_of_dtype(dtype))
    if found.kind not in "iu":
        raise ValueError(f"index_dtype must be a type of integer, not {found}")
    return found


class Client(Settings):
    """The calls, to one daemon or in this process; `Settings` describes the arguments.

    Results are of the caller's own library.
    """

    __module__ = "argsortd"  # tracebacks and pickles name it as callers do

    def _job(
        self,
        operation: Operation,
        by: Columns,
        given: Mapping[str, Any],
        known: Any,
        **options: Any,
    ) -> Job:
        """`known` is the type of the `given` options, and `options` are the call's defaults."""
        job = Job(operation, self._backend(), options, by)
        for name, value in given.items():
            if name not in known.__optional_keys__:
                raise unknown_option(name, known.__optional_keys__)
            if name == "axis":
                job.axis = value
            elif value is None:
                continue
            elif name == "group":
                job.group = value
            elif name == "out":
                job.out = value
            elif name in ("limit", "offset", "cluster", "window", "min_count"):
                options[name] = whole(value)
            elif name == "index_dtype":
                job.index_dtype = integer_dtype(value)
            elif name == "dtype":
                names = list(map(name_of_dtype, listed(value)))
                options[name] = names[0] if len(names) == 1 else names
            else:
                options[name] = value
        if isinstance(job.out, np.ndarray) and job.out.dtype.kind in "iu":
            job.index_dtype = job.out.dtype
        if self.engine:
            options["engine"] = self.engine
        return job

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
        """Like numpy.empty, but in shared memory if possible, where it is sorted with no copy."""
        shape, dtype = np.broadcast_shapes(shape), np.dtype(dtype)
        size = math.prod(shape) * dtype.itemsize
        memory = None if dtype.hasobject else self._backend().allocate(size)
        return np.empty(shape, dtype) if memory is None else np.ndarray(shape, dtype, memory)

    @overload
    def argsort(
        self, data: NDArray[Any], by: Columns = None, **options: Unpack[SortOptions]
    ) -> NDArray[Any]: ...
    @overload
    def argsort(
        self, data: Tensor, by: Columns = None, **options: Unpack[SortOptions]
    ) -> Tensor: ...
    @overload
    def argsort(
        self, data: Builtin, by: Columns = None, **options: Unpack[SortOptions]
    ) -> list[Any]: ...
    @overload
    def argsort(self, data: object, by: Columns = None, **options: Unpack[SortOptions]) -> Any: ...
    @with_help(SortOptions)
    def argsort(self, data: Any, by: Columns = None, **options: Unpack[SortOptions]) -> Any:
        """The positions that put `data` in stable order.

        >>> argsortd.argsort([3, 1, 2], order="desc")
        [0, 2, 1]
        """
        job = self._job(ARGSORT, by, options, SortOptions, order="asc")
        return calls.run(calls.indices, job, data)

    @overload
    def sort(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_indices: Literal[False] = False,
        **options: Unpack[SortOptions],
    ) -> Data: ...
    @overload
    def sort(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[SortOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    def sort(
        self,
        data: object,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[SortOptions],
    ) -> Any: ...
    @with_help(SortOptions)
    def sort(
        self,
        data: Any,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[SortOptions],
    ) -> Any:
        """A sorted copy of `data`; and the positions that it came from.

        >>> argsortd.sort({"city": ["b", "a", "b"], "price": [1, 2, 3]}, ["city", "price"], limit=2)
        {'city': ['a', 'b'], 'price': [2, 1]}
        """
        job = self._job(ARGSORT, by, options, SortOptions, order="asc")
        return calls.run(calls.values_and_indices if return_indices else calls.sort, job, data)

    @overload
    def rank(
        self, data: NDArray[Any], by: Columns = None, **options: Unpack[RankOptions]
    ) -> NDArray[Any]: ...
    @overload
    def rank(self, data: Tensor, by: Columns = None, **options: Unpack[RankOptions]) -> Tensor: ...
    @overload
    def rank(
        self, data: Builtin, by: Columns = None, **options: Unpack[RankOptions]
    ) -> list[Any]: ...
    @overload
    def rank(self, data: object, by: Columns = None, **options: Unpack[RankOptions]) -> Any: ...
    @with_help(RankOptions)
    def rank(self, data: Any, by: Columns = None, **options: Unpack[RankOptions]) -> Any:
        """Each key's place in the sorted order, from zero.

        >>> argsortd.rank([30, 10, 30], ties="min")
        [1, 0, 1]
        """
        job = self._job(RANK, by, options, RankOptions, order="asc")
        return calls.run(calls.ranks, job, data)

    @overload
    def topk(
        self,
        data: Data,
        k: int,
        by: Columns = None,
        *,
        return_indices: Literal[False] = False,
        **options: Unpack[TopkOptions],
    ) -> Data: ...
    @overload
    def topk(
        self,
        data: Data,
        k: int,
        by: Columns = None,
        *,
        return_indices: Literal[True],
        **options: Unpack[TopkOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    def topk(
        self,
        data: object,
        k: int,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[TopkOptions],
    ) -> Any: ...
    @with_help(TopkOptions)
    def topk(
        self,
        data: Any,
        k: int,
        by: Columns = None,
        *,
        return_indices: bool = False,
        **options: Unpack[TopkOptions],
    ) -> Any:
        """The `k` largest of `data`, or of each group, largest first; and their positions.

        order="asc" gives the smallest.

        >>> argsortd.topk([3, 9, 5], 2, return_indices=True)
        ([9, 5], [1, 2])
        """
        job = self._job(ARGSORT, by, options, TopkOptions, order="desc", limit=whole(k))
        return calls.run(calls.values_and_indices if return_indices else calls.sort, job, data)

    @overload
    def unique(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_counts: Literal[False] = False,
        **options: Unpack[UniqueOptions],
    ) -> Data: ...
    @overload
    def unique(
        self,
        data: Data,
        by: Columns = None,
        *,
        return_counts: Literal[True],
        **options: Unpack[UniqueOptions],
    ) -> tuple[Data, Any]: ...
    @overload
    def unique(
        self,
        data: object,
        by: Columns = None,
        *,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
        **options: Unpack[UniqueOptions],
    ) -> Any: ...
    @with_help(UniqueOptions)
    def unique(
        self,
        data: Any,
        by: Columns = None,
        *,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
        **options: Unpack[UniqueOptions],
    ) -> Any:
        """The distinct keys in order, or a table's first row with each. As numpy does, it can also
        give their positions, each key's place among them, and their counts.

        >>> argsortd.unique(["b", "a", "b"], return_counts=True)
        (['a', 'b'], [1, 2])
        """
        job = self._job(UNIQUE, by, options, UniqueOptions, order="asc")
        if return_inverse:
            job.options["inverse"] = "true"
        call = partial(
            calls.distinct,
            with_index=return_index,
            with_inverse=return_inverse,
            with_counts=return_counts,
        )
        return calls.run(call, job, data)

    @with_help(QuantileOptions)
    def quantile(
        self,
        data: Any,
        q: ArrayLike,
        by: Columns = None,
        **options: Unpack[QuantileOptions],
    ) -> Any:
        """Like numpy.nanquantile, of numbers, times or decimals. With `group`, a table of the
        groups and a column for each `q`. `axis` may be a tuple.

        >>> argsortd.quantile([1, 2, 3, 4], [0.5, 1])
        [2.5, 4.0]
        """
        fractions = np.ravel(q).astype(float).tolist()
        job = self._job(QUANTILE, by, options, QuantileOptions, q=fractions)
        if (weights := job.options.pop("weights", None)) is not None:
            job.options.setdefault("method", "inverted_cdf")
        if "window" not in job.options:
            return calls.run(
                partial(calls.quantiles, shape=np.shape(q), weights=weights), job, data
            )
        if np.ndim(q) or weights is not None:
            raise DataError("window takes one q, as a number, and no weights")
        job.operation = ROLLING
        return calls.run(calls.rolling_quantiles, job, data)

    @with_help(SearchOptions)
    def searchsorted(
        self, data: Any, values: Any, by: Columns = None, **options: Unpack[SearchOptions]
    ) -> Any:
        """Where each of `values` would go in `sort(data)`, within its group. `data` needs no order.

        >>> argsortd.searchsorted([30, 10, 20], [25, 5, 20])
        [2, 0, 1]
        """
        from ._searches import searchsorted

        return searchsorted(self._job(SEARCH, by, options, SearchOptions), data, values)

    @with_help(AsofOptions, by="on")
    def asof(
        self, left: Any, right: Any, on: Columns = None, **options: Unpack[AsofOptions]
    ) -> Any:
        """For each row of `left`, the row of `right` with the last key that is not greater, or a
        null row. Neither needs any order.

        >>> argsortd.asof({"t": [5, 0]}, {"t": [8, 3], "bid": [1.5, 2.5]}, "t")
        {'t': [3, None], 'bid': [2.5, None]}
        """
        from ._searches import asof

        return asof(self._job(SEARCH, on, options, AsofOptions), left, right)

    @overload
    def take(self, data: Data, positions: Any, axis: int = 0) -> Data: ...
    @overload
    def take(self, data: object, positions: Any, axis: int = 0) -> Any: ...
    def take(self, data: Any, positions: Any, axis: int = 0) -> Any:
        """The rows of `data` at `positions`, which are moved in this process.

        Positions count from 0, and one that is outside, or negative, is an IndexError. A null
        gives a null row. `axis` is for arrays and tensors.

        >>> argsortd.take(["a", "b", "c"], [2, 0, 2])
        ['c', 'a', 'c']
        """
        job = Job(TAKE, self._backend(needs_one=False), {}, axis=axis)
        if self.engine:
            job.options["engine"] = self.engine
        return calls.run(partial(calls.rows, positions=positions), job, data)

    def info(self) -> dict[str, Any]:
        """Where calls go: its `url`, its `version`, and its `device` or else why it has none."""
        return self._backend().info()

    def sort_partition(
        self,
        frame: Any,
        by: Columns,
        ascending: bool | Sequence[bool] = True,
        na_position: Place = "last",
        ignore_index: bool = False,
    ) -> Any:
        """pandas' sort_values, for Dask: ddf.sort_values(by, sort_function=sort_partition)."""
        order: list[Direction] = ["asc" if each else "desc" for each in listed(ascending)]
        # Dask calls this on an empty frame to learn its columns, where there may be no daemon.
        result = self.sort(frame, by, order=order, nulls=na_position) if len(frame) else frame
        return result.reset_index(drop=True) if ignore_index else result
