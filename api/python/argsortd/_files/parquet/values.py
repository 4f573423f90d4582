"""Bare values whose bytes are not in their order, or not in Arrow's form."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..base.sizes import validity_of
from .nodes import Node, integer
from .spec import Type
from .thrift import get

INT96 = np.dtype([("nanoseconds", "<i8"), ("day", "<i4")])
DAY = 86_400 * 10**9
EPOCH = 2_440_588  # as a Julian day
TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def days_and_nanoseconds(array: Any) -> tuple[Any, Any]:
    values = np.frombuffer(array.buffers()[1], INT96, len(array), array.offset * INT96.itemsize)
    days, nanoseconds = np.divmod(values["nanoseconds"], DAY)
    return days + values["day"] - EPOCH, nanoseconds


def instants(array: Any) -> Any:
    """Numbers in the order of INT96 values, whose range is beyond 64 bits."""
    limbs = np.column_stack(days_and_nanoseconds(array)[::-1])
    buffers = [validity_of(array), pa.py_buffer(limbs)]
    return pa.Array.from_buffers(pa.decimal128(38), len(array), buffers)


def timestamps(array: Any, kind: Any) -> Any:
    days, nanoseconds = days_and_nanoseconds(array)
    ticks, rest = np.divmod(nanoseconds, TICKS[kind.unit])
    ticks += days * (per_day := DAY // TICKS[kind.unit])
    is_altered = (rest != 0) | (ticks // per_day != days)
    if (is_altered & array.is_valid().to_numpy(zero_copy_only=False)).any():
        raise ValueError(f"an INT96 time does not fit Arrow's {kind}; a Parquet target keeps it")
    return pa.Array.from_buffers(kind, len(array), [validity_of(array), pa.py_buffer(ticks)])


def unsigned_bytes(array: Any, width: int) -> Any:
    """Of one width, in the order of signed big-endian numbers of at most that."""
    array = array.cast(pa.large_binary())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
    data, lengths = np.append(np.frombuffer(data or b"", np.uint8), np.uint8(0)), np.diff(bounds)
    signs = np.where((lengths > 0) & (data[bounds[:-1]] > 127), 255, 0).astype(np.uint8)
    found = np.empty((len(array), width), np.uint8)
    for back in range(1, max(width, lengths.max(initial=0)) + 1):
        digits = np.where(lengths >= back, data[np.maximum(bounds[1:] - back, 0)], signs)
        if back <= width:
            found[:, -back] = digits
        elif (digits != signs).any():
            raise ValueError("a decimal key has more digits than its type")
    found[:, 0] ^= 128
    return pa.Array.from_buffers(
        pa.binary(width), len(array), [validity_of(array), pa.py_buffer(found)]
    )


def big_endian(array: Any, is_signed: bool) -> Any:
    found = np.frombuffer(array.buffers()[1], np.uint8, 16 * len(array), 16 * array.offset)
    found = found.reshape(-1, 16)[:, ::-1].copy()
    found[:, 0] ^= 128 * is_signed
    return pa.Array.from_buffers(array.type, len(array), [validity_of(array), pa.py_buffer(found)])


def in_order(array: Any, node: Node) -> Any:
    """What sorts as the node's type does."""
    if node.type == Type.INT96:
        return instants(array)
    if node.is_wide_integer:
        return big_endian(array, node.logical == integer(128, True))
    if node.is_signed_bytes:
        return unsigned_bytes(array, node.length or get(node.logical.facts, 2) // 2 + 1)
    return array
