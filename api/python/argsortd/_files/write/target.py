"""The target's files, from row groups that are encoded on all threads and written in order."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Semaphore
from typing import Any

from ..._common.errors import DataError
from ..base.naming import naming
from ..base.workers import Step, Task, Workers
from ..order.rows import Rows
from ..read.listing import File
from ..request import Request
from .arrow import ArrowFormat
from .parquet import ParquetFormat
from .staging import Staged

FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
}
FAILURE = "it cannot be written"
WRITTEN_BACK = 2**22  # bytes, after which the disk is set to work, so little is left for the end
OPEN_AT_ONCE = 16  # small files, however many threads there are

Format = ParquetFormat | ArrowFormat


class Target:
    def __init__(self, path: Path, request: Request, sources: list[File]):
        self.path, self.ending = path, path.suffix.lower()
        self.few_open = Semaphore(OPEN_AT_ONCE)
        self.is_folder = bool(request.rows_per_file or request.partition_by) or path.is_dir()
        if self.ending not in FORMATS and not self.is_folder:
            raise DataError(f"{path}: the target must end in .parquet, .arrow or .feather")
        with naming(path, FAILURE):
            self.staged = Staged(path, self.is_folder, sources, request.overwrite)

    def close(self) -> None:
        with naming(self.path, "the old one cannot be cleared away"):
            self.staged.close()

    def ending_for(self, source_format: str) -> str:
        return self.ending if self.ending in FORMATS else f".{source_format}"

    def write_file(self, name: Path, form: Format, groups: Iterator[tuple[int, Any]]) -> None:
        with naming(self.path, FAILURE):
            (path := self.staged.path / name).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                writer, start = form.writer(file, self.staged.workshop.path), 0
                for rows, parts in groups:
                    writer.write(parts, rows)
                    parts.clear()
                    if file.tell() - start > WRITTEN_BACK:
                        os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)
                        start = file.tell()
                writer.close()
                file.flush()
                os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)

    def write_small_file(self, name: Path, form: Format, rows: int, encode: Task) -> None:
        encoded = [encode()]
        with self.few_open:
            self.write_file(name, form, iter([(rows, encoded)]))

    def write(
        self,
        groups: Iterator[tuple[Path, list[Rows], bool]],
        form: Format,
        workers: Workers,
        memory: int,
    ) -> None:
        """Each row group comes in parts, with the name of its file and whether it is alone there.
        A file that one task encodes is written by that task, as there may be thousands."""

        def steps() -> Iterator[Step]:
            for name, parts, is_alone in groups:
                weight = sum(each.size for each in parts) + form.sources.overhead
                rows, tasks = sum(map(len, parts)), form.tasks(parts)
                if is_alone and len(tasks) == 1:
                    yield Step(
                        weight,
                        [partial(self.write_small_file, name, form, rows, *tasks)],
                        (None, rows),
                    )
                else:
                    yield Step(weight, tasks, (name, rows))
                del parts, tasks

        for name, own in groupby(workers.run(steps(), memory), lambda each: each[0][0]):
            if name:
                self.write_file(name, form, ((rows, parts) for (_, rows), parts in own))

    def publish(self) -> None:
        with naming(self.path, FAILURE):
            self.staged.publish()
