"""Whole tables and columns of pyarrow, Polars and pandas, as their own libraries take them."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from ..._common import tuning
from ..._common.job import Job, Positions
from ..._common.libraries import is_instance
from .columns import take_columns


class Pieces(NamedTuple):
    """Columns, and what makes the whole again of their rows at some positions."""

    columns: list[Any]
    rebuild: Callable[[list[Any], Positions], Any]

    def take(self, positions: Positions, job: Job, taken: list[Any] | None = None) -> Any:
        return self.rebuild(take_columns(self.columns, positions, job, taken), positions)


def is_worth_threads(data: Any, count: int) -> bool:
    return count >= tuning.TAKE_FROM and 0 not in getattr(data, "shape", ())


def is_flat(column: Any) -> bool:
    """Whether the library can take a few of its rows without reading all the rest."""
    if is_instance(column, "polars", "Series"):
        return not column.dtype.is_nested()
    kind = getattr(column, "type", None)
    has_parts = hasattr(kind, "storage_type") or hasattr(kind, "value_type")
    return not (has_parts or bool(getattr(kind, "num_fields", None)))


def pieces_to_move(data: Any, job: Job, dismantle: Callable[[Any], Pieces]) -> Pieces | None:
    if not is_worth_threads(data, len(data)):
        return None
    pieces = dismantle(data)
    is_worth = is_worth_threads(data, job.kept(len(data))) or all(map(is_flat, pieces.columns))
    return pieces if is_worth else None


def pieces_of_pyarrow(data: Any) -> Pieces:
    import pyarrow as pa

    is_chunked, is_table = isinstance(data, (pa.Table, pa.ChunkedArray)), hasattr(data, "schema")
    columns = data.columns if is_table else [data]

    def rebuild(taken: list[Any], _: Positions) -> Any:
        if not is_chunked:
            taken = [
                each.chunk(0) if each.num_chunks == 1 else pa.concat_arrays(each.chunks)
                for each in taken
            ]
        return type(data).from_arrays(taken, schema=data.schema) if is_table else taken[0]

    return Pieces([each if is_chunked else pa.chunked_array([each]) for each in columns], rebuild)


def take_pyarrow(data: Any, positions: Positions, job: Job) -> Any:
    from . import arrow

    pieces = pieces_of_pyarrow(data)
    # pyarrow joins a column's chunks to take even one row.
    is_in_pieces = any(
        each.num_chunks > 1 and each.get_total_buffer_size() >= tuning.JOINED_BELOW
        for each in pieces.columns
    )
    if (is_in_pieces and len(positions)) or is_worth_threads(data, len(positions)):
        return pieces.take(positions, job)
    return arrow.take(data, positions)


def pieces_of_polars(data: Any) -> Pieces:
    import polars as pl

    if isinstance(data, pl.Series):
        return Pieces([data], lambda taken, _: taken[0])
    return Pieces(data.get_columns(), lambda taken, _: pl.DataFrame(taken))


def appended(first: Any, second: Any) -> Any:
    """Polars' frames or columns, as the chunks of one."""
    return first.vstack(second) if hasattr(first, "vstack") else first.clone().append(second)


def take_polars(data: Any, positions: Positions, job: Job) -> Any:
    import polars as pl

    if is_worth_threads(data, len(positions)):
        return pieces_of_polars(data).take(positions, job)
    return data[pl.Series(positions)]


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


def labels_at(index: Any, positions: Positions, job: Job) -> Any:
    """Of a RangeIndex. pandas' own constructor would take longer than a small sort."""
    import pandas as pd

    labels = job.backend.widened(positions)
    if (index.start, index.step) != (0, 1):
        labels *= index.step
        labels += index.start
    return cast(Any, pd.Index)._simple_new(labels, name=index.name)


def pieces_of_pandas(data: Any, job: Job) -> Pieces:
    """A frame is taken block by block, as only then is the result as consolidated as it was."""
    import pandas as pd

    frame: Any = data
    has_blocks = isinstance(data, (pd.DataFrame, pd.Series))
    blocks = frame._mgr.blocks if has_blocks else ()
    index: Any = frame.index if has_blocks else data if isinstance(data, pd.Index) else None
    is_range = isinstance(index, pd.RangeIndex)
    takes_itself = isinstance(index, pd.MultiIndex) or getattr(index, "freq", None) is not None
    arrays = [each.values for each in blocks]
    if not (is_range or takes_itself):
        arrays.append(data if index is None else index._values)
    pairs = list(map(dismantled, arrays))

    def rebuild(taken: list[Any], positions: Positions) -> Any:
        left = iter(taken)
        moved = [remake(*islice(left, len(columns))) for columns, remake in pairs]
        if index is None:
            return moved[0]
        if takes_itself:
            rows = index.take(positions)
        elif is_range:
            rows = labels_at(index, positions, job)
        else:
            rows = pd.Index(
                moved.pop(), dtype=index.dtype, copy=False, name=index.name, tupleize_cols=False
            )
        if not has_blocks:
            return rows
        if frame.ndim == 1:
            result = frame._constructor(
                moved[0], rows, dtype=frame.dtype, name=frame.name, copy=False
            )
        else:
            remade = [each.make_block_same_class(moved[i]) for i, each in enumerate(blocks)]
            manager = type(frame._mgr)(tuple(remade), [frame.columns.view(), rows], False)
            result = frame._constructor_from_mgr(manager, axes=manager.axes)
        return result.__finalize__(frame, method="take")

    return Pieces([each for columns, _ in pairs for each in columns], rebuild)


def take_pandas(data: Any, positions: Positions, job: Job) -> Any:
    pieces = pieces_of_pandas(data, job)
    if not is_worth_threads(data, len(positions)):
        try:
            taken = [take_alone(each, positions) for each in pieces.columns]
            return pieces.rebuild(taken, positions)
        except Exception as cause:  # pyarrow cannot take views, or beyond 32-bit offsets
            if not is_instance(cause, "pyarrow", "ArrowException"):
                raise
    return pieces.take(positions, job)


def take_alone(column: Any, positions: Positions) -> Any:
    if isinstance(column, np.ndarray):
        return column.take(positions, -1) if column.flags.c_contiguous else column[..., positions]
    return column(positions) if callable(column) else column.take(positions)
