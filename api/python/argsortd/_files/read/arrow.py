"""Arrow files. A compressed record batch can only be decoded whole, while any other is copied in
slices from a mapping of the file, however large it is."""

import mmap
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ..base.flat import FlatTable, header_of
from ..base.paths import check_unchanged
from ..base.workers import Step
from ..schema.columns import Column
from .listing import File
from .source import Arrays, Shape, Source, Style, arrays_of, numbers_of, slices_of

CODECS = ("lz4", "zstd")
TRAILER = 10  # the footer's length, and the magic

# Fields of a Footer, a RecordBatch and a BodyCompression.
RECORD_BATCHES = 3
LENGTH, BUFFERS, COMPRESSION = 0, 2, 3
CODEC = 0


class Batch(NamedTuple):
    rows: int
    codec: str
    size: int  # the memory that decoding it takes


def survey(data: mmap.mmap) -> Iterator[Batch]:
    end = len(data) - TRAILER
    footer = FlatTable(data, end - int.from_bytes(data[end : end + 4], "little"))
    for at, header_size, size in footer.structs(RECORD_BATCHES, "qi4xq"):
        batch, codec = header_of(data, at), "none"
        if batch.place(COMPRESSION):
            codec = CODECS[batch.table(COMPRESSION).scalar(CODEC, "b")]
            starts = [start for start, length in batch.structs(BUFFERS, "qq") if length]
            size += sum(batch.number("q", at + header_size + each) for each in starts)
        yield Batch(batch.scalar(LENGTH, "q"), codec, size)
        data.madvise(mmap.MADV_DONTNEED)


def mapped(path: Path) -> mmap.mmap:
    """Its pages count as the process's memory from when they are touched until madvise."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def reader_of(data: mmap.mmap) -> Any:
    return pa.ipc.open_file(pa.py_buffer(data), options=pa.ipc.IpcReadOptions(use_threads=False))


@lru_cache(maxsize=16)
def shape_of(serialized: bytes) -> Shape:
    return Shape(list(map(Column, pa.ipc.read_schema(pa.py_buffer(serialized)))))


class ArrowSource(Source):
    def __init__(self, file: File, names: Collection[str] | None):
        self.file, reader = file, reader_of(data := mapped(file.path))
        self.batches, self.numbers = list(survey(data)), numbers_of(reader.schema, names)
        schema = pa.schema(map(reader.schema.field, self.numbers))
        codec = self.batches[0].codec if self.batches else "none"
        super().__init__(
            file.path,
            shape_of(schema.serialize().to_pybytes()),
            reader.schema.metadata or {},
            Style("arrow", codec, footer_metadata=reader.metadata),
            [each.rows for each in self.batches],
        )

    def size(self) -> int:
        return sum(each.size for each in self.batches)

    def decoder_size(self, batch_size: int) -> int:
        return max((each.size for each in self.batches if each.codec != "none"), default=0)

    def check_unchanged(self) -> None:
        check_unchanged(self.file.path, self.file.stamp)

    def steps(self, kinds: list[Any], is_bare: bool, batch_size: int) -> Iterator[Step]:
        reader, idle = reader_of(data := mapped(self.file.path)), list[Any]()
        release = partial(data.madvise, mmap.MADV_DONTNEED)

        def decoded(number: int) -> Arrays:
            try:
                own = idle.pop()
            except IndexError:  # a reader serves one thread at a time
                own = reader_of(data)
            arrays = arrays_of(own.get_batch(number).select(self.numbers), kinds)
            idle.append(own)
            release()
            return arrays

        for number, batch in enumerate(self.batches):
            if batch.codec == "none":
                whole = reader.get_batch(number).select(self.numbers)
                yield from slices_of(whole, kinds, batch_size, release)
            else:
                yield Step(batch.size, [partial(decoded, number)])
