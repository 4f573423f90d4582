"""Whole tables and columns of pyarrow, Polars and pandas, as their own libraries take them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._common import tuning
from ..._common.copying import copy_into
from ..._common.job import Job, Positions
from ..._common.libraries import is_instance
from .columns import take_columns


def is_worth_threads(data: Any, positions: Positions) -> bool:
    return len(positions) >= tuning.TAKE_FROM and 0 not in getattr(data, "shape", ())


def take_pyarrow(data: Any, positions: Positions, job: Job) -> Any:
    import pyarrow as pa

    from . import arrow

    is_chunked, is_table = isinstance(data, (pa.Table, pa.ChunkedArray)), hasattr(data, "schema")
    columns = data.columns if is_table else [data]
    # pyarrow joins a column's chunks to take even one row.
    is_in_pieces = is_chunked and any(
        each.num_chunks > 1 and each.get_total_buffer_size() >= tuning.JOINED_BELOW
        for each in columns
    )
    if not (is_in_pieces and len(positions)) and not is_worth_threads(data, positions):
        return arrow.take(data, positions)
    taken = take_columns(
        [each if is_chunked else pa.chunked_array([each]) for each in columns], positions, job
    )
    if not is_chunked:
        taken = [
            each.chunk(0) if each.num_chunks == 1 else pa.concat_arrays(each.chunks)
            for each in taken
        ]
    return type(data).from_arrays(taken, schema=data.schema) if is_table else taken[0]


def take_polars(data: Any, positions: Positions, job: Job) -> Any:
    import polars as pl

    if not is_worth_threads(data, positions):
        return data[pl.Series(positions)]
    if isinstance(data, pl.Series):
        return take_columns([data], positions, job)[0]
    return pl.DataFrame(take_columns(data.get_columns(), positions, job))


def dismantled(array: Any) -> tuple[list[Any], Callable[..., Any]]:
    """The columns that one of pandas' arrays is made of, and what makes it again from such."""
    import pandas as pd

    inner: Any = array  # whose private parts pandas' stubs leave out
    if isinstance(array, np.ndarray):
        return [array], lambda taken: taken
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return [array.__arrow_array__()], getattr(array, "_from_pyarrow_array", type(array))
    if isinstance(array, (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)):
        return [inner._data, inner._mask], type(array)
    if isinstance(
        array,
        (pd.Categorical, pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray, pd.arrays.PeriodArray),
    ):
        return [inner._ndarray], inner._from_backing_data
    return [array.take], lambda taken: taken


def take_pandas_arrays(arrays: list[Any], positions: Positions, job: Job) -> list[Any]:
    pairs = list(map(dismantled, arrays))
    taken = iter(take_columns([each for columns, _ in pairs for each in columns], positions, job))
    return [remake(*(next(taken) for _ in columns)) for columns, remake in pairs]


def take_with_index(
    arrays: list[Any], index: Any, positions: Positions, job: Job
) -> tuple[list[Any], Any]:
    import pandas as pd

    if isinstance(index, pd.RangeIndex):
        taken, labels = (
            take_pandas_arrays(arrays, positions, job),
            copy_into(job.backend.empty(positions.shape, np.dtype(np.int64)), positions),
        )
        if (index.start, index.step) != (0, 1):
            labels *= index.step
            labels += index.start
    elif isinstance(index, pd.MultiIndex) or getattr(index, "freq", None) is not None:
        return take_pandas_arrays(arrays, positions, job), index.take(positions)
    else:
        *taken, labels = take_pandas_arrays([*arrays, index._values], positions, job)
    return taken, pd.Index(
        labels, dtype=index.dtype, name=index.name, copy=False, tupleize_cols=False
    )


def take_pandas(data: Any, positions: Positions, job: Job) -> Any:
    """A frame is taken block by block, as only then is the result as consolidated as it was."""
    import pandas as pd

    if not is_worth_threads(data, positions):
        try:
            return data.take(positions)
        except Exception as cause:  # pyarrow cannot take views, or beyond 32-bit offsets
            if not is_instance(cause, "pyarrow", "ArrowException"):
                raise
    if isinstance(data, pd.Index):
        return take_with_index([], data, positions, job)[1]
    if not isinstance(data, (pd.DataFrame, pd.Series)):
        return take_pandas_arrays([data], positions, job)[0]
    frame: Any = data
    blocks = frame._mgr.blocks
    arrays, index = take_with_index([each.values for each in blocks], frame.index, positions, job)
    if frame.ndim == 1:
        result = frame._constructor(
            arrays[0], index, dtype=frame.dtype, name=frame.name, copy=False
        )
    else:
        moved = tuple(
            block.make_block_same_class(array) for block, array in zip(blocks, arrays, strict=True)
        )
        manager = type(frame._mgr)(moved, [frame.columns.view(), index])
        result = frame._constructor_from_mgr(manager, axes=manager.axes)
    return result.__finalize__(frame, method="take")
