"""pyarrow's columns and tables, and whatever else exports Arrow, which gets pyarrow's back."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.copying import threads_for
from ..._common.errors import DataError
from ..._common.job import FLOAT, INDEX, Answer, Choice, Job
from ..._common.libraries import is_instance
from ..._common.threads import threads
from ..arrow_import import TABLES, imported
from ..columns import by_row, keys_of_table, run_columns, sole, sort_whole
from ..keys.arrow_keys import key_of_arrow
from ..labels import with_labels_as_column, without_range_index
from ..take.arrow import take
from ..take.frames import Pieces, is_flat, pieces_of_pyarrow, pieces_to_move, take_pyarrow
from .kind import LISTS_IN_TABLE, Kind

# DuckDB exports these in forms that do not keep its order.
MISLEADING_DUCKDB_TYPES = ("UHUGEINT", "TIME WITH TIME ZONE", "BIT")


def as_duckdb_orders(column: Any, duckdb_type: str) -> Any:
    if duckdb_type in MISLEADING_DUCKDB_TYPES:
        raise DataError(f"a {duckdb_type} loses its order on the way out of DuckDB; cast it first")
    if not pa.types.is_dictionary(column.type):
        return column
    ordered = pa.dictionary(column.type.index_type, column.type.value_type, ordered=True)
    chunks = [(chunk.indices, chunk.dictionary) for chunk in column.chunks]
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(*each, ordered=True) for each in chunks], ordered
    )


def array_of(numbers: Any) -> Any:
    """NaN and masked values are nulls. pyarrow would look for NaNs slowly, on one thread."""
    if type(numbers) is not np.ndarray or numbers.dtype != FLOAT or not numbers.flags.c_contiguous:
        return pa.array(numbers, from_pandas=True)
    step = 8 * (len(numbers) // 8 // threads_for(numbers.nbytes) + 1)
    parts = np.split(numbers, range(step, len(numbers), step))
    bits = np.concatenate(
        threads.map(lambda part: np.packbits(part == part, bitorder="little"), parts)
    )
    return pa.Array.from_buffers(pa.float64(), len(numbers), [*map(pa.py_buffer, (bits, numbers))])


def lists_of(items: Any, lengths: NDArray[Any], like: Any) -> Any:
    """Null where `like` is."""
    is_large = pa.types.is_large_list(like.type)
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int64 if is_large else np.int32)
    nulls = pa.array(like.is_null().to_numpy(zero_copy_only=False))
    return (pa.LargeListArray if is_large else pa.ListArray).from_arrays(offsets, items, mask=nulls)


def take_within_lists(lists: Any, indices: NDArray[Any], kept: NDArray[Any]) -> Any:
    import pyarrow.compute as pc

    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    items = take(pc.list_flatten(lists), indices + np.repeat(starts, kept))
    items = items.combine_chunks() if isinstance(items, pa.ChunkedArray) else items
    return lists_of(items, kept, lists)


class Arrow(Kind):
    def __init__(self, job: Job, data: Any):
        is_duckdb = is_instance(data, "duckdb", "DuckDBPyRelation")
        self.duckdb_types = list(map(str, data.types)) if is_duckdb else None
        super().__init__(job, imported(data))
        self.first_key = self.data

    def names(self) -> Any:
        return self.data.schema.names if isinstance(self.data, TABLES) else None

    def column(self, label: Any) -> Any:
        if not isinstance(self.data, TABLES):
            return self.data
        number = self.data.schema.names.index(label)
        column = self.data.column(number)
        return as_duckdb_orders(column, self.duckdb_types[number]) if self.duckdb_types else column

    def run(self) -> Answer:
        if isinstance(self.data, TABLES):
            keys = keys_of_table(
                self.job, self.names(), lambda label, _: key_of_arrow(self.column(label))
            )
        else:
            self.job.refuse_columns()
            keys = sole(key_of_arrow(self.data))
        self.first_key = keys.by[0][1].columns[0]
        return run_columns(self.job, keys)

    def like_data(self, array: Any) -> Any:
        return pa.chunked_array([array]) if isinstance(self.data, pa.ChunkedArray) else array

    @cached_property
    def rows(self) -> Any:
        """What is taken."""
        return with_labels_as_column(self.data) if isinstance(self.data, TABLES) else self.data

    def pieces(self) -> Pieces | None:
        return pieces_to_move(self.rows, self.job, pieces_of_pyarrow)

    def sort(self) -> Any:
        data, taken = self.data, None
        if (
            isinstance(data, pa.Table)
            and not self.duckdb_types
            and 0 < data.get_total_buffer_size() < tuning.WHOLE_BELOW
            and self.rows is data
        ):
            schema = data.schema
            taken = sort_whole(self.job, data, schema.names, lambda at: is_flat(schema.field(at)))
        return super().sort() if taken is None else taken

    def take(self, answer: Answer) -> Any:
        if answer.lengths is None:
            return take_pyarrow(self.rows, answer.indices, self.job)
        if isinstance(self.data, TABLES):
            raise DataError(LISTS_IN_TABLE)
        return self.like_data(take_within_lists(self.data, answer.indices, answer.lengths))

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        from ..take.nulls import take_pyarrow_or_null

        return take_pyarrow_or_null(self.rows, choice, self.job)

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        array = array_of(numbers)
        if not self.job.has_fractions:
            array = array.cast(
                pa.from_numpy_dtype(INDEX if self.job.index_dtype is None else self.job.index_dtype)
            )
        if answer.lengths is not None:
            array = lists_of(array, answer.lengths, self.first_key)
        return self.like_data(array)

    def ranks(self, answer: Answer) -> Any:
        return self.wrap(answer.values, answer)

    def counts(self, answer: Answer) -> Any:
        counts = super().counts(answer)
        if answer.lengths is None:
            return counts
        return by_row(counts, answer.lengths, self.first_key.is_null().to_numpy())

    def buffers(self) -> Iterable[Any]:
        columns = self.data.columns if isinstance(self.data, TABLES) else [self.data]
        chunks = [chunk for each in columns for chunk in getattr(each, "chunks", [each])]
        return [buffer.address for chunk in chunks for buffer in chunk.buffers() if buffer]

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        _, group = self.job.labels(self.data.schema.names)
        table = take(without_range_index(self.data.select(group)), answer.indices)
        for name, column in columns.items():
            table = table.append_column(
                name, column if isinstance(column, pa.Array) else pa.array(column, from_pandas=True)
            )
        return table
