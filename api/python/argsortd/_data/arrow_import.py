"""Whatever exports Arrow, as pyarrow's own column or table."""

import ctypes
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

TABLES = (pa.Table, pa.RecordBatch)
SCHEMA_WORDS = 9  # in a struct ArrowSchema

# The first member of a struct ArrowArrayStream.
GetSchema = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def metadata_of(capsule: Any) -> Any:
    """pyarrow drops it from a stream of columns, and cannot read a stream twice."""
    stream, schema = (
        capsule_address(capsule, b"arrow_array_stream"),
        (ctypes.c_void_p * SCHEMA_WORDS)(),
    )
    if GetSchema.from_address(stream)(stream, schema):
        return None  # the import will meet the same failure, and report it
    return pa.Field._import_from_c(ctypes.addressof(schema)).metadata


def imported(data: Any) -> Any:
    if isinstance(data, (*TABLES, pa.Array, pa.ChunkedArray)):
        return data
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
