"""Columns as the library takes them, which is by the Arrow C Data Interface, and its chunks as
columns again. Nothing here needs pyarrow."""

import ctypes
from collections.abc import Sequence
from ctypes import addressof, c_void_p, sizeof
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common import tuning
from .._common.arrow_c import (
    ArrowArray,
    ArrowArrayStream,
    ArrowSchema,
    Getter,
    Releaser,
    capsule_address,
    new_capsule,
)
from .._common.errors import DataError
from .._common.libraries import is_instance, require
from .library import address_of
from .structs import Chunked

FORMATS = {
    np.dtype(dtype): bytes([letter])
    for dtype, letter in zip("bhiqBHIQefd?", b"csilCSILefgb", strict=True)
}
OLDEST = {"pyarrow": (16, 0), "polars": (1, 34)}
NEVER_CALLED = 1  # a release callback must be set, and the library calls none that it is given
CAPSULE_NAMES = (b"arrow_schema", b"arrow_array")  # a capsule keeps only a pointer to its name


def release(struct: Any) -> None:
    if struct.release:
        Releaser(struct.release)(addressof(struct))


class Part:
    """One column, whose memory it keeps."""

    schema: ArrowSchema
    chunks: Any
    count = 1
    nbytes: int
    output: int | None = None

    def describe(self, name: bytes) -> Chunked:
        return Chunked(
            sizeof(Chunked), addressof(self.schema), self.chunks, self.count, name, self.output
        )


class Buffers(Part):
    """Contiguous numpy arrays, of which the first may be None, for no nulls."""

    def __init__(self, arrow_format: bytes, length: int, buffers: Sequence[NDArray[Any] | None]):
        self.buffers = buffers
        self.nbytes = sum(each.nbytes for each in buffers if each is not None)
        self.addresses = (c_void_p * 3)(
            *(None if each is None else address_of(each) for each in buffers)
        )
        self.schema = ArrowSchema(arrow_format, release=NEVER_CALLED)
        array = ArrowArray(length, -1, 0, len(buffers), 0, self.addresses, release=NEVER_CALLED)
        self.chunks = ctypes.pointer(array)


def bits_of(flags: Any) -> NDArray[Any]:
    return np.packbits(flags, bitorder="little")


def part_of_numbers(numbers: NDArray[Any], is_valid: Any = None) -> Part:
    values = np.ascontiguousarray(numbers, numbers.dtype.newbyteorder("="))
    if values.dtype.kind == "m":
        return Buffers(b"tDn", len(values), [bits_of(~np.isnat(values)), values.view(np.int64)])
    if values.dtype not in FORMATS:
        raise DataError(f"numpy's {values.dtype} cannot be a key beside others")
    buffers = [
        None if is_valid is None else bits_of(is_valid),
        bits_of(values) if values.dtype == bool else values,
    ]
    return Buffers(FORMATS[values.dtype], len(values), buffers)


class Exported(Part):
    """A column of pyarrow's or of Polars'."""

    def __init__(self, column: Any):
        self.schema, self.count = ArrowSchema(), 0
        if is_instance(column, "pyarrow", "Array"):
            import pyarrow as pa

            column = pa.chunked_array([column])
        if not hasattr(column, "__arrow_c_stream__"):
            library = "polars" if is_instance(column, "polars", "Series") else "pyarrow"
            require(library, OLDEST[library], "sorting Arrow columns in this process")
        self.column, self.capsule = column, column.__arrow_c_stream__(None)
        self.stream = ArrowArrayStream.from_address(
            capsule_address(self.capsule, b"arrow_array_stream")
        )
        self.fetch(self.stream.get_schema, self.schema)
        if hasattr(column, "num_chunks"):
            most, self.nbytes = column.num_chunks, column.get_total_buffer_size()
        else:
            most, self.nbytes = column.n_chunks(), column.estimated_size()
        self.chunks = (ArrowArray * most)()
        for chunk in self.chunks:
            if not self.fetch(self.stream.get_next, chunk):
                break
            self.count += 1

    def fetch(self, getter_address: int, into: Any) -> bool:
        if Getter(getter_address)(addressof(self.stream), addressof(into)):
            raise DataError("a column could not be exported as Arrow")
        return bool(into.release)

    def column_of(self, chunks: list[ArrowArray]) -> Any:
        """Of its own library and type. The chunks are moved."""
        if is_instance(self.column, "polars", "Series"):
            import polars as pl

            return pl.concat(map(self.series_of, chunks), rechunk=False).alias(self.column.name)
        import pyarrow as pa

        kind = self.column.type
        return pa.chunked_array(
            [pa.Array._import_from_c(addressof(each), kind) for each in chunks], kind
        )

    def series_of(self, chunk: ArrowArray) -> Any:
        import polars as pl

        release(self.schema)  # whoever reads one may move it
        self.fetch(self.stream.get_schema, self.schema)
        pairs = zip((self.schema, chunk), CAPSULE_NAMES, strict=True)
        capsules = tuple(new_capsule(addressof(each), name, None) for each, name in pairs)
        return pl.Series(SimpleNamespace(__arrow_c_array__=lambda *_, **__: capsules))

    def __del__(self) -> None:
        release(self.schema)
        for number in range(self.count):
            release(self.chunks[number])


def keys_worth(parts: Sequence[Part]) -> int:
    """How many plain keys take as long as these columns' bytes, however few their rows."""
    return sum(part.nbytes for part in parts) // tuning.BYTES_A_KEY


def described(parts: Sequence[Part], names: Sequence[bytes]) -> Any:
    return (Chunked * len(parts))(*map(Part.describe, parts, names))
