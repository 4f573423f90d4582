"""pyarrow's take, also for the types that it lacks: views, run ends, and whatever holds them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._common.arrow_types import PLAIN_TYPES

OVERFLOWS = (pa.ArrowInvalid, pa.ArrowCapacityError)  # of offsets, or of run ends or codes


def take_lists(lists: Any, positions: NDArray[Any], nulls: Any) -> Any:
    kind = lists.type
    if pa.types.is_fixed_size_list(kind):
        offsets = (lists.offset + np.arange(len(lists) + 1)) * kind.list_size
    else:
        offsets = lists.offsets.to_numpy()
    lengths = np.diff(offsets)[positions]
    ends = np.cumsum(lengths)
    items = np.arange(lengths.sum()) + np.repeat(offsets[positions] - (ends - lengths), lengths)
    buffers = [pa.array(~nulls).buffers()[1]]
    if not pa.types.is_fixed_size_list(kind):
        buffers.append(pa.py_buffer(np.append(0, ends).astype(offsets.dtype)))
    return pa.Array.from_buffers(kind, len(ends), buffers, children=[take(lists.values, items)])


def take_runs(column: Any, positions: NDArray[Any]) -> Any:
    runs = column.run_ends.to_numpy().searchsorted(positions + column.offset, "right")
    lasts = np.flatnonzero(np.diff(runs, append=-1))
    ends = pa.array(lasts + 1, column.type.run_end_type)
    return pa.RunEndEncodedArray.from_arrays(ends, take(column.values, runs[lasts]), column.type)


def take_by_children(column: Any, positions: NDArray[Any]) -> Any:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(take(column.storage, positions))
    if pa.types.is_run_end_encoded(kind):
        return take_runs(column, positions)
    if pa.types.is_union(kind):
        return pa.concat_arrays([column[:0], *(column[i : i + 1] for i in positions.tolist())])
    nulls = column.is_null().to_numpy(zero_copy_only=False)[positions]
    if pa.types.is_struct(kind):
        fields = [take(column.field(i), positions) for i in range(kind.num_fields)]
        mask = pa.array(nulls) if nulls.any() else None  # pyarrow 25 aborts if a map's has one
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=mask)
    return take_lists(column, positions, nulls)


def take_chunk_by_chunk(column: Any, positions: NDArray[Any]) -> list[Any]:
    """Joins only what it takes, and halves that until 32-bit offsets can reach it all."""
    starts = np.cumsum([0, *map(len, column.chunks)])
    order = np.argsort(positions)
    owned = np.split(positions[order], positions[order].searchsorted(starts[1:-1]))
    try:
        triples = zip(column.chunks, owned, starts, strict=False)
        pieces = [take(chunk, own - start) for chunk, own, start in triples if len(own)]
        return [take(pa.concat_arrays(pieces), np.argsort(order))] if pieces else []
    except OVERFLOWS:
        if len(positions) < 2:
            raise
    halves = np.array_split(positions, 2)
    return [chunk for half in halves for chunk in take_chunk_by_chunk(column, half)]


def take(data: Any, positions: Any) -> Any:
    is_table = isinstance(data, (pa.Table, pa.RecordBatch))
    with suppress(pa.ArrowNotImplementedError, *(() if isinstance(data, pa.Array) else OVERFLOWS)):
        return data.take(positions)
    if is_table:
        columns = [take(column, positions) for column in data.columns]
        return type(data).from_arrays(columns, schema=data.schema)
    positions = np.asarray(positions, np.int64)
    if isinstance(data, pa.ChunkedArray):
        return pa.chunked_array(take_chunk_by_chunk(data, positions), data.type)
    if plain := PLAIN_TYPES.get(str(data.type)):
        return data.cast(plain).take(positions).cast(data.type)
    return take_by_children(data, positions)


def in_one_chunk(column: Any) -> Any:
    """Unless it is beyond 32-bit offsets."""
    with suppress(*OVERFLOWS):
        return pa.table([column], [""]).combine_chunks()[0] if column.num_chunks > 1 else column
    return column


def joined(columns: list[Any]) -> Any:
    return pa.chunked_array([chunk for each in columns for chunk in each.chunks], columns[0].type)
