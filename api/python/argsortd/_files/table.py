"""One table's way from its sources to its files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._common.errors import DataError
from .._common.job import Job
from .base import hive
from .base.budget import Budget
from .base.naming import naming
from .coverage import Coverage
from .layout import Layout
from .order.rows import Rows, joined
from .order.sorter import Sorter, check_names, keys_of
from .order.spill import Spill
from .progress import Progress
from .read.source import Source
from .read.sources import Sources
from .request import Request
from .write.arrow import ArrowFormat
from .write.parquet import ParquetFormat
from .write.target import FAILURE, FORMATS, Format, Target


class Sort(NamedTuple):
    """What the tables of one sort share. There is one table, or one for each partition in place."""

    request: Request
    job: Job
    target: Target
    spill: Spill
    coverages: tuple[Coverage, Coverage] | None  # before and after


class Table:
    """All that can be refused without reading its rows is refused when it is made."""

    def __init__(self, sort: Sort, files: list[Source], budget: Budget, partition: Path | None):
        self.sort, request, target = sort, sort.request, sort.target
        self.folder = partition or Path()
        self.ending = target.ending_for(files[0].style.format)
        self.sources = sources = Sources(files, FORMATS[self.ending] == "parquet", budget)
        keys = keys_of(sort.job, sources, request.by)
        self.sorter = Sorter(sort.job, sources, keys, sort.spill.workers.tidy)
        check_names([*request.partition_by, *request.bloom], sources)
        for name in request.partition_by:
            hive.check_nameable(sources.columns[sources.labels[name, 0]].field)
        named = set(request.partition_by)
        if partition:  # whose folder keeps the keys that its name gave
            stored = {name for each in files for name in each.shape.by_name}
            named = hive.partition_in(partition).keys() - stored
        self.kept = [number for number, name in enumerate(sources.names) if name not in named]
        if not self.kept:
            raise DataError("every column names the partitions, which leaves none for their files")
        with naming(target.path, FAILURE):
            self.format: Format = (
                ParquetFormat(sources, self.kept, request, keys)
                if sources.is_bare
                else ArrowFormat(sources, self.kept, request)
            )
        sources.metadata(self.kept, False)  # for its refusals, as dictionaries are yet to be read

    def write(self, progress: Progress) -> int:
        sort, sources, request, rows = self.sort, self.sources, self.sort.request, 0
        target, workers = sort.target, sort.spill.workers
        progress.begin("reading", sources.rows)
        tables = progress.counting(sources.tables(workers) if request.limit != 0 else [])
        if sort.coverages:
            tables = sort.coverages[0].watching(tables, sources)
        layout = Layout(tables, request, self.sorter, sort.spill, progress)
        is_whole = not (target.is_folder or request.distinct or request.limit is not None)
        with naming(target.path, FAILURE):
            self.format.describe(sources.metadata(self.kept, is_whole))
        progress.begin("merging" if layout.sorting.runs else "writing", layout.rows)
        digits = max(5, len(str(layout.rows // (request.rows_per_file or max(layout.rows, 1)))))

        def name_of(within: Path, number: int) -> Path:
            name = f"part-{number:0{digits}}{self.ending}"
            return self.folder / within / name if target.is_folder else Path()

        def groups() -> Iterator[tuple[Path, list[Rows], bool]]:
            nonlocal rows
            for within, number, parts, is_alone in layout.groups():
                if sort.coverages:
                    sort.coverages[1].add(joined(parts, list(dict.fromkeys(request.by))), sources)
                progress.count(count := sum(map(len, parts)))
                rows += count
                yield name_of(within, number), parts, is_alone
                del parts

        with naming(target.path, FAILURE):
            target.write(groups(), self.format, workers, layout.budget.writing)
        if not rows:
            target.write_file(name_of(Path(), 0), self.format, iter([]))
        return rows
