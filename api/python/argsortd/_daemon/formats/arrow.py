"""Jobs on named columns, as Arrow streams that pyarrow writes and reads."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._common.arrow_types import LISTS
from ..._common.copying import Bytes
from ..._common.job import Answer, Column, Job, all_missing, integers_in
from ..._common.libraries import is_instance
from ..._common.operations import SUMMARY
from .arrow_stream import body_of
from .compaction import without_unused_bytes
from .target import Send, arrow_request


def arrow_column(column: Column) -> Any:
    if isinstance(column, np.ndarray):
        return pa.array(column.astype(column.dtype.newbyteorder("="), copy=False))
    if is_instance(column, "polars", "Series"):
        import polars as pl

        return column.to_arrow(compat_level=pl.CompatLevel.newest())
    return pa.array(column) if isinstance(column, list) else column


def table_of(columns: dict[str, Column]) -> Any:
    if all(is_instance(each, "polars", "Series") for each in columns.values()):
        import polars as pl

        return pl.DataFrame(columns).to_arrow(compat_level=pl.CompatLevel.newest())
    return pa.table({name: arrow_column(each) for name, each in columns.items()})


def numbers_of(array: Any, reply: Bytes) -> NDArray[Any]:
    """Where they lie in the reply, as pyarrow's own view could not be written to."""
    if isinstance(array.type, LISTS):
        array = array.flatten()
    numbers: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    offset = numbers.ctypes.data - reply.ctypes.data
    return (
        np.ndarray(len(numbers), numbers.dtype, reply, offset)
        if 0 <= offset < len(reply)
        else numbers
    )


def integers_of(array: Any) -> NDArray[Any]:
    """Or those that its times or decimals are stored as."""
    width = array.type.bit_width // 8
    data = (array.buffers()[1] or b"")[array.offset * width : (array.offset + len(array)) * width]
    numbers = integers_in(data, width)
    return numbers.view(f"u{width}") if pa.types.is_unsigned_integer(array.type) else numbers


def measures_of(found: Any) -> NDArray[Any]:
    if pa.types.is_floating(found.type):
        return np.array(found.to_numpy(zero_copy_only=False))
    return np.ma.array(integers_of(found), mask=found.is_null().to_numpy(False))


def quantiles_of(entries: Any, count: int) -> NDArray[Any]:
    """A row for each entry, which may itself be null."""
    present = measures_of(entries.flatten())
    values = all_missing((len(entries), count), present.dtype)
    values[entries.is_valid().to_numpy(zero_copy_only=False)] = present.reshape(-1, count)
    return values


def run_arrow(send: Send, job: Job, columns: dict[str, Column]) -> Answer:
    table = without_unused_bytes(table_of(columns))
    first = table.column(0)
    of_lists = isinstance(first.type, LISTS)
    items = sum(len(chunk.flatten()) for chunk in first.chunks) if of_lists else None
    reply = send(arrow_request(job, body_of(table), len(table), items))
    batch = pa.ipc.open_stream(pa.py_buffer(reply)).read_next_batch()
    results = batch[job.operation.result]
    indices = numbers_of(batch["indices"], reply) if job.has_indices else None
    if job.operation.shape is SUMMARY:
        values = quantiles_of(results, len(job.options["q"]))
        return Answer(indices, values if of_lists or job.has_indices else values.ravel())
    return job.answer(
        measures_of(results.flatten() if of_lists else results)
        if job.operation.measures
        else numbers_of(results, reply),
        indices,
        lengths=np.diff(results.offsets.to_numpy()) if of_lists else None,
        inverse=numbers_of(batch["inverse"], reply) if "inverse" in job.options else None,
    )
