"""Whether the sources are in order already."""

from contextlib import closing
from typing import Any

import pyarrow as pa

from .._common.errors import DataError
from .._common.job import Job
from .base.allocators import Allocators
from .base.budget import Budget
from .base.workers import Workers
from .order.sorter import Sorter, keys_of
from .partitions import by_partition
from .progress import Progress
from .read.listing import list_sources
from .read.opening import open_sources
from .read.sources import Sources
from .request import OUT_OF_ORDER


def check_order(sorter: Sorter, workers: Workers, progress: Progress) -> int:
    sources, last = sorter.sources, list[Any]()
    rows, start, current = 0, 0, None
    for source, table in sources.read(workers):
        start, current = start if source is current else rows, source
        # A daemon's limits may be below a batch.
        step = max(1, len(table) * sources.budget.run // (2 * sorter.weight(table)))
        for at in range(0, len(table), step):
            keys = sorter.key_columns(table.slice(at, step))
            if (row := sorter.first_out_of_order(pa.concat_tables([*last, keys]))) is not None:
                raise DataError(
                    f"{source.name}: row {rows - start + row - len(last)}, counting from 0, "
                    "sorts before the one that it follows",
                    code=OUT_OF_ORDER,
                )
            last = [sorter.keys_at(keys, [len(keys) - 1])]
            rows += len(keys)
        progress.count(len(table))
    return rows


def check_files(
    given: list[Any], job: Job, by: list[str], budget: Budget, shows_progress: bool
) -> int:
    """Gives the rows. Only the keys are read."""
    with (
        closing(Progress(shows_progress)) as progress,
        closing(Allocators(budget)) as allocators,
        Workers(budget.threads, allocators.tidy) as workers,
    ):
        rows = 0
        progress.begin("checking", None)
        for own in by_partition(list_sources(given)).values():
            opened = open_sources(own, budget, by, by)
            sources = Sources(opened, opened[0].style.format == "parquet", budget)
            sorter = Sorter(job, sources, keys_of(job, sources, by), allocators.tidy)
            rows += check_order(sorter, workers, progress)
        return rows
