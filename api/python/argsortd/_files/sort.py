"""The whole of a sort, from listing the sources to publishing the target."""

import sys
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from .._common.job import Job
from .._common.tuning import MIB
from .base.allocators import Allocators
from .base.budget import Budget
from .base.paths import real
from .base.workers import Workers
from .coverage import Coverage, report
from .order.spill import Spill
from .partitions import kept_partitions
from .progress import Progress
from .read.listing import File, list_sources
from .read.opening import open_sources
from .request import Request
from .table import Sort, Table
from .write.target import Target
from .write.workshop import clear_abandoned

MOST_AT_ONCE = 8  # partitions that are too small to keep every thread busy
LEAST_FOR_EACH = 64 * MIB


def slots_in(budget: Budget) -> int:
    return max(1, min(MOST_AT_ONCE, budget.total // LEAST_FOR_EACH))


def write_partitions(
    sort: Sort,
    partitions: dict[Path, list[Any]],
    budget: Budget,
    progress: Progress,
    pool: Executor,
) -> int:
    """Each is opened twice, so that any is refused at once, and yet they are not all held."""
    share = budget.part(slots_in(budget))

    def table_of(folder: Path) -> Table:
        files = open_sources(partitions[folder], budget, None, sort.request.by)
        is_small = sum(each.size() for each in files) <= share.group
        return Table(sort, files, share if is_small else budget, folder)

    small, large, rows = list[Path](), list[Path](), 0
    for folder in partitions:
        sources = table_of(folder).sources
        (small if sources.budget.total == share.total else large).append(folder)
        rows += sources.rows or 0
    progress.begin("sorting", rows)

    def write(folder: Path) -> int:
        progress.count(count := table_of(folder).write(Progress(False)))
        return count

    return sum(pool.map(write, small)) + sum(map(write, large))


def sort(
    given: list[Any],
    path: Path,
    request: Request,
    job: Job,
    budget: Budget,
    temp_dir: Path | None,
    shows_progress: bool,
) -> tuple[int, int]:
    """Gives the rows that it wrote, and the bytes that it spilled."""
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress(shows_progress)))
        allocators = stack.enter_context(closing(Allocators(budget)))
        clear_abandoned(real(path))
        listed = list_sources(given, path)
        files = [each for each in listed if isinstance(each, File)]
        target = stack.enter_context(closing(Target(path, request, files)))
        workers = Workers(budget.threads, allocators.tidy)
        spill = stack.enter_context(closing(Spill(temp_dir or target.staged.folder, workers)))
        # The workers stop first, and that ends the sorts that wait for them.
        slots = min(slots_in(budget), budget.threads)
        pool = stack.enter_context(ThreadPoolExecutor(slots, "argsortd"))
        stack.enter_context(workers)
        coverages = Coverage(request.by), Coverage(request.by)
        whole = Sort(
            request, job, target, spill, coverages if request.cluster and shows_progress else None
        )
        if partitions := kept_partitions(listed, target, request):
            rows = write_partitions(whole, partitions, budget, progress, pool)
        else:
            rows = Table(whole, open_sources(listed, budget), budget, None).write(progress)
        target.publish()
    if whole.coverages and rows:
        sys.stderr.write(report(*coverages))
    return rows, spill.size
