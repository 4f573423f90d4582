"""Whatever exports Arrow, as pyarrow's own column or table."""

import ctypes
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

from .._common.arrow_c import ArrowArrayStream, ArrowSchema, Getter, capsule_address
from .._common.libraries import require

TABLES = (pa.Table, pa.RecordBatch)


def metadata_of(capsule: Any) -> Any:
    """pyarrow drops it from a stream of columns, and cannot read a stream twice."""
    stream, schema = capsule_address(capsule, b"arrow_array_stream"), ArrowSchema()
    if Getter(ArrowArrayStream.from_address(stream).get_schema)(stream, ctypes.addressof(schema)):
        return None  # the import will meet the same failure, and report it
    return pa.Field._import_from_c(ctypes.addressof(schema)).metadata


def imported(data: Any) -> Any:
    if isinstance(data, (*TABLES, pa.Array, pa.ChunkedArray)):
        return data
    require("pyarrow", (16, 0), f"reading a {type(data).__name__}")
    if not hasattr(data, "__arrow_c_stream__"):
        array = pa.array(data)
        return pa.record_batch(data) if pa.types.is_struct(array.type) else array
    capsule = data.__arrow_c_stream__()
    metadata = metadata_of(capsule)
    column = pa.chunked_array(SimpleNamespace(__arrow_c_stream__=lambda *_: capsule))
    if not pa.types.is_struct(column.type):
        return column
    batches = map(pa.RecordBatch.from_struct_array, column.chunks)
    return pa.Table.from_batches(batches, pa.schema(column.type, metadata))
