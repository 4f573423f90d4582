"""The sorted rows, cut into files and row groups."""

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..._common.errors import DataError
from ..base.naming import naming
from ..base.pipeline import Workers
from ..base.sizes import even_cuts
from ..read.sources import Sources
from .arrow import ArrowFormat
from .parquet import Key, ParquetFormat
from .staging import Staged

FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
}
FAILURE = "it cannot be written"


class Target:
    def __init__(
        self,
        path: Path,
        rows_per_file: int | None,
        sources: Sources,
        order: list[Key],
        overwrite: bool,
    ):
        self.path, self.rows_per_file, self.plain = path, rows_per_file, sources.plain
        self.budget = sources.budget.whole
        schema, style = sources.first.schema, sources.first.style
        self.ending = path.suffix.lower()
        if self.ending not in FORMATS:
            if not rows_per_file:
                raise DataError(f"{path}: the target must end in .parquet, .arrow or .feather")
            self.ending = f".{style.format}"
        with naming(path, FAILURE):
            self.format: ParquetFormat | ArrowFormat = (
                ParquetFormat(schema, style, order)
                if FORMATS[self.ending] == "parquet"
                else ArrowFormat(schema, style)
            )
            self.staged = Staged(path, bool(rows_per_file), sources.listed, overwrite)
        if any(each.partition for each in self.staged.replaced.values()):
            self.close()
            raise DataError(f"{path}: sorting it in place would flatten its partitions")

    def close(self) -> None:
        self.staged.close()

    def groups(self, pieces: Iterator[Any], rows: int) -> Iterator[tuple[int, Any]]:
        """The first so many rows, each group with the number of its file."""
        done, per_file = 0, self.rows_per_file or rows
        while done < rows:
            piece = next(pieces)[: rows - done]
            while len(piece):
                number, within = divmod(done, per_file)
                part, piece = piece[: per_file - within], piece[per_file - within :]
                done += len(part)
                for cut in even_cuts(len(part), part.nbytes, self.budget.group):
                    yield number, part[cut]

    def encode(self, group: tuple[int, Any]) -> tuple[int, Any]:
        with naming(self.path, FAILURE):
            return group[0], self.format.encode(self.plain.restored(group[1], self.format.schema))

    def write_file(self, path: Path, groups: Iterator[tuple[int, Any]]) -> None:
        """An error in making the groups has named its own file."""
        with naming(self.path, FAILURE):
            file = pa.OSFile(os.fsencode(path), "w")
        with file:
            with naming(self.path, FAILURE):
                writer = self.format.writer(file)
            for _, group in groups:
                with naming(self.path, FAILURE):
                    start = file.tell()
                    writer.write(group)
                    # This starts the disk's work, so that little is left to wait for at the end.
                    os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
            with naming(self.path, FAILURE):
                writer.close()
                os.fsync(file.fileno())

    def write(self, pieces: Iterator[Any], rows: int, workers: Workers) -> None:
        encoded = workers.ordered(self.encode, self.groups(pieces, rows), self.budget.threads + 1)
        files = groupby(encoded, lambda group: group[0]) if rows else [(0, encoded)]
        if self.rows_per_file:
            with naming(self.path, FAILURE):
                self.staged.path.mkdir()
        digits = max(5, len(str(rows // (self.rows_per_file or 1))))
        for number, groups in files:
            name = f"part-{number:0{digits}}{self.ending}" if self.rows_per_file else ""
            self.write_file(self.staged.path / name, groups)
        with naming(self.path, FAILURE):
            self.staged.publish()
