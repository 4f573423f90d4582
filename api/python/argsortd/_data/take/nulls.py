"""Takes in which some rows are null. A column that can be extended with no copy gets one null row
at its end, and is then taken as usual."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.copying import copy_into
from ..._common.job import FLOAT, Choice, Job
from .columns import take_columns
from .frames import appended, dismantled, take_polars, take_pyarrow


def with_null_row(column: Any) -> Any:
    import pyarrow as pa

    chunks = getattr(column, "chunks", [column])
    null = pa.nulls(1, column.type)
    if pa.types.is_dictionary(column.type) and chunks:  # or that would replace its dictionary
        null = chunks[-1].take(pa.nulls(1, pa.int8()))
    return pa.chunked_array([*chunks, null], column.type)


def take_pyarrow_or_null(data: Any, choice: Choice, job: Job) -> Any:
    import pyarrow as pa

    positions = choice.filled(len(data))
    if not len(choice.nulls):
        return take_pyarrow(data, positions, job)
    if not hasattr(data, "schema"):
        taken = take_pyarrow(with_null_row(data), positions, job)
        return taken if isinstance(data, pa.ChunkedArray) else taken.combine_chunks()
    schema = pa.schema([each.with_nullable(True) for each in data.schema], data.schema.metadata)
    table = take_pyarrow(
        pa.table(list(map(with_null_row, data.columns)), schema=schema), positions, job
    )
    if isinstance(data, pa.Table):
        return table
    return pa.record_batch([each.combine_chunks() for each in table.columns], schema=schema)


def take_polars_or_null(data: Any, choice: Choice, job: Job) -> Any:
    whole = appended(data, data.clear(1)) if len(choice.nulls) else data
    return take_polars(whole, choice.filled(len(data)), job)


def with_gaps(array: Any, nulls: NDArray[np.intp], job: Job) -> Any:
    """One of pandas' arrays, which has just been taken. Its dtype changes as pandas' own would."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "biu" and len(nulls):
        is_bool = array.dtype == bool
        array = (
            array.astype(object)
            if is_bool
            else copy_into(job.backend.empty(array.shape, FLOAT), array)
        )
    if len(nulls):
        array[nulls] = np.nan if isinstance(array, np.ndarray) else None
    return array


def take_arrays_or_null(arrays: list[Any], choice: Choice, job: Job) -> list[Any]:
    """Of pandas."""
    import pandas as pd

    pairs = list(map(dismantled, arrays))
    length, is_large = len(arrays[0]) if arrays else 0, len(choice.positions) >= tuning.TAKE_FROM
    chunked = [own[0] for own, _ in pairs if hasattr(own[0], "chunks")]
    plain = [each for own, _ in pairs for each in own if isinstance(each, np.ndarray)]
    extended = list(map(with_null_row, chunked)) if len(choice.nulls) else chunked
    of_arrow = iter(take_columns(extended, choice.filled(length), job))
    of_numpy = iter(take_columns(plain, choice.filled(0), job) if length and is_large else ())
    taken = []
    for array, (own, remake) in zip(arrays, pairs, strict=True):
        if hasattr(own[0], "chunks"):
            taken.append(remake(next(of_arrow)))
        elif isinstance(own[0], np.ndarray) and length and is_large:
            taken.append(with_gaps(remake(*(next(of_numpy) for _ in own)), choice.nulls, job))
        else:
            taken.append(pd.api.extensions.take(array, choice.signed(), allow_fill=True))
    return taken


def take_pandas_or_null(data: Any, choice: Choice, job: Job, index: Any = None) -> Any:
    """With the labels of its rows, unless it is given an `index`."""
    import pandas as pd

    if isinstance(data, pd.MultiIndex):
        return data.take(choice.signed(), allow_fill=True, fill_value=np.nan)
    if not isinstance(data, (pd.DataFrame, pd.Series)):
        is_index = isinstance(data, pd.Index)
        (taken,) = take_arrays_or_null([data._values if is_index else data], choice, job)
        return (
            pd.Index(taken, taken.dtype, name=data.name, tupleize_cols=False) if is_index else taken
        )
    frame: Any = data
    index = take_pandas_or_null(frame.index, choice, job) if index is None else index
    columns = [frame] if frame.ndim == 1 else [each for _, each in frame.items()]
    arrays = take_arrays_or_null([each._values for each in columns], choice, job)
    if frame.ndim == 1:
        result = frame._constructor(arrays[0], index, arrays[0].dtype, frame.name, copy=False)
    else:
        taken = {
            at: pd.Series(each, dtype=each.dtype, copy=False) for at, each in enumerate(arrays)
        }
        result = frame._constructor(taken, pd.RangeIndex(len(index)), copy=False)
        result.index, result.columns = index, frame.columns.view()
    return result.__finalize__(frame, method="take")
