"""Columns as the library takes them, which is by the Arrow C Data Interface, and its chunks as
columns again. Nothing here needs pyarrow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from ctypes import addressof, c_void_p, pointer, sizeof
from typing import Any, Protocol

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
CHUNKED_SIZE = sizeof(Chunked)
ThreeAddresses = c_void_p * 3


def release(struct: Any) -> None:
    if struct.release:
        Releaser(struct.release)(addressof(struct))


class Part(Protocol):
    """A column or a table, whose memory it keeps."""

    @property
    def nbytes(self) -> int: ...

    def describe(self, name: bytes | None) -> Chunked: ...


class Addresses:
    """Buffers that its maker keeps, of which the first may be None, for no nulls."""

    output: int | None = None

    def __init__(self, arrow_format: bytes, length: int, nbytes: int, *buffers: int | None):
        self.schema, self.nbytes = (
            ArrowSchema(arrow_format, None, 0, 0, 0, 0, 0, NEVER_CALLED),
            nbytes,
        )
        self.addresses = ThreeAddresses(*buffers)
        self.array = ArrowArray(length, -1, 0, len(buffers), 0, self.addresses, 0, 0, NEVER_CALLED)

    def describe(self, name: bytes | None) -> Chunked:
        return Chunked(
            CHUNKED_SIZE, addressof(self.schema), pointer(self.array), 1, name, self.output
        )


class Buffers(Addresses):
    """Contiguous numpy arrays."""

    def __init__(self, arrow_format: bytes, length: int, buffers: Sequence[NDArray[Any] | None]):
        self.buffers = buffers
        nbytes = sum([each.nbytes for each in buffers if each is not None])
        addresses = [None if each is None else address_of(each) for each in buffers]
        super().__init__(arrow_format, length, nbytes, *addresses)


class InChunks:
    """Numbers with no nulls, in several numpy arrays."""

    def __init__(self, arrays: list[NDArray[Any]]):
        self.parts = list(map(part_of_numbers, arrays))
        self.nbytes = sum(part.nbytes for part in self.parts)
        self.chunks = (ArrowArray * len(arrays))(*(part.array for part in self.parts))

    def describe(self, name: bytes | None) -> Chunked:
        schema = addressof(self.parts[0].schema)
        return Chunked(CHUNKED_SIZE, schema, self.chunks, len(self.chunks), name)


def bits_of(flags: Any) -> NDArray[Any]:
    return np.packbits(flags, bitorder="little")


def part_of_numbers(numbers: NDArray[Any], is_valid: Any = None) -> Buffers:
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


def size_in_pyarrow(data: Any) -> int:
    """The quick count takes a slice for all that it was cut from."""
    import pyarrow as pa

    size = int(data.get_total_buffer_size())
    if size < tuning.WHOLE_BELOW:
        return size
    if pa.types.is_primitive(data.type):
        return len(data) * tuning.BYTES_A_KEY
    with suppress(pa.ArrowException):  # older versions cannot count views
        return int(data.nbytes) if len(data) < tuning.TAKE_FROM else size
    return size


def size_in_polars(data: Any) -> int:
    """Polars visits every string to say, so that is spared if the rows alone make a call long."""
    is_long = len(data) >= tuning.INTERRUPTIBLE_FROM
    return len(data) * tuning.BYTES_A_KEY if is_long else int(data.estimated_size())


class Exported:
    """A column or a table of pyarrow's or of Polars', as a stream, which serves for one call. If
    that takes its rows, it has become a stream of those."""

    def __init__(self, data: Any):
        self.is_pyarrow = hasattr(data, "get_total_buffer_size")
        if is_instance(data, "pyarrow", "Array"):
            import pyarrow as pa

            data = pa.chunked_array([data])
        if not hasattr(data, "__arrow_c_stream__"):
            library = "pyarrow" if self.is_pyarrow else "polars"
            require(library, OLDEST[library], "sorting Arrow columns in this process")
        self.data, self.capsule = data, data.__arrow_c_stream__(None)
        self.address = capsule_address(self.capsule, b"arrow_array_stream")
        self.nbytes = size_in_pyarrow(data) if self.is_pyarrow else size_in_polars(data)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self.capsule

    def describe(self, name: bytes | None) -> Chunked:
        """Polars' own sort shares strings. pyarrow's may lie in a file that is about to change."""
        return Chunked(CHUNKED_SIZE, None, None, 0, name, None, self.address, not self.is_pyarrow)

    def ask_schema(self, question: Callable[[ArrowSchema], bool]) -> bool:
        schema, stream = ArrowSchema(), ArrowArrayStream.from_address(self.address)
        if Getter(stream.get_schema)(self.address, addressof(schema)):
            raise DataError("a column could not be exported as Arrow")
        try:
            return question(schema)
        finally:
            release(schema)

    def chunks(self, importer: Callable[[int, Any], Any], kind: Any) -> list[Any]:
        """For pyarrow, which would lose an extension type that it read from a schema."""
        fetch, chunks = Getter(ArrowArrayStream.from_address(self.address).get_next), []
        chunk = ArrowArray()
        while not fetch(self.address, addressof(chunk)) and chunk.release:
            chunks.append(importer(addressof(chunk), kind))
        return chunks

    def taken(self) -> Any:
        """Of its own library and type."""
        data = self.data
        if not self.is_pyarrow:
            import polars as pl

            return pl.Series(data.name, self) if isinstance(data, pl.Series) else pl.DataFrame(self)
        import pyarrow as pa

        if isinstance(data, pa.Table):
            schema = data.schema
            return pa.Table.from_batches(self.chunks(pa.RecordBatch._import_from_c, schema), schema)
        return pa.chunked_array(self.chunks(pa.Array._import_from_c, data.type), data.type)


def keys_worth(parts: Sequence[Part]) -> int:
    """How many plain keys take as long as these columns' bytes, however few their rows."""
    return sum(part.nbytes for part in parts) // tuning.BYTES_A_KEY


def described(parts: Sequence[Part], names: Iterable[bytes | None]) -> Any:
    pairs = zip(parts, names, strict=True)
    return (Chunked * len(parts))(*[part.describe(name) for part, name in pairs])
