"""Arrow files, whose writer compresses a batch's buffers on many threads by itself."""

from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from ..._common.errors import DataError
from ..._common.machine import cores
from ..base.convert import converted
from ..base.workers import Task
from ..order.rows import Rows, joined
from ..parquet.footers import Metadata
from ..read.sources import Sources
from ..request import Request
from ..schema.metadata import common

CODECS = {"none": None, "lz4": "lz4", "zstd": "zstd"}
QUICK = {"snappy": "lz4"}  # as Arrow has only those, any other codec becomes the thorough one


class ArrowFormat:
    def __init__(self, sources: Sources, kept: list[int], request: Request):
        if request.bloom:
            raise DataError("an Arrow file can have no bloom filters")
        if request.compression not in (None, *CODECS):
            raise DataError(f"an Arrow file's compression must be one of {', '.join(CODECS)}")
        self.sources, self.kept = sources, kept
        codec = request.compression or sources.first.style.codec
        self.codec = (CODECS | QUICK).get(codec, "zstd")

    def describe(self, metadata: Metadata) -> None:
        """Once the sources have been read."""
        self.schema = pa.schema(map(self.sources.declared_schema().field, self.kept), metadata)
        self.footer = common([each.style.footer_metadata or {} for each in self.sources.files])

    def encode(self, parts: list[Rows]) -> Any:
        table, columns = joined(parts, self.kept).combine_chunks(), []
        for number, column, kind in zip(self.kept, table.columns, self.schema.types, strict=True):
            (array,) = self.sources.dictionaries.decoded(column, number).chunks
            columns.append(converted(array, kind))
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def tasks(self, parts: list[Rows]) -> list[Task]:
        return [partial(self.encode, parts)]

    def writer(self, file: BinaryIO, _: object) -> "ArrowWriter":
        return ArrowWriter(self, file)


class ArrowWriter:
    def __init__(self, form: ArrowFormat, file: BinaryIO):
        # Arrow counts its threads with no regard for a container's quota.
        options = pa.ipc.IpcWriteOptions(
            compression=form.codec, use_threads=pa.cpu_count() <= cores()
        )
        self.writer = pa.ipc.new_file(
            file, form.schema, options=options, metadata=form.footer or None
        )

    def write(self, parts: list[Any], _: int) -> None:
        self.writer.write_batch(*parts)

    def close(self) -> None:
        self.writer.close()
