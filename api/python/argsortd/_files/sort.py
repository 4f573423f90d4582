"""The whole of a sort: in memory if two runs hold the rows, and otherwise through a spill."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from .._common.errors import DataError
from .._common.job import Job
from .base.allocators import Allocators
from .base.budget import Budget
from .base.naming import naming
from .base.paths import real
from .base.pipeline import Workers
from .base.sizes import table_sizes
from .progress import Progress
from .read.listing import list_files
from .read.sources import Sources
from .sorter import Sorter
from .spill import Spill
from .write.target import Target
from .write.workshop import clear_abandoned


class Runs:
    """Cuts the batches into tables that can each be sorted at once."""

    def __init__(self, batches: Iterator[Any], sorter: Sorter):
        self.batches, self.sorter = batches, sorter
        self.waiting = next(batches, None)

    @property
    def are_left(self) -> bool:
        return self.waiting is not None

    def next(self) -> Any:
        taken: list[Any] = []
        room = self.sorter.budget.run
        while self.waiting is not None:
            batch, weight = self.waiting, self.sorter.weight(self.waiting)
            if weight > room:
                rows = max(len(batch) * room // weight, not taken)
                if rows == 1 and (size := batch[:1].nbytes) > self.sorter.budget.whole.run:
                    raise DataError(f"a row of {size} bytes needs four times as much memory")
                taken.append(batch[:rows])
                self.waiting = batch[rows:] if rows < len(batch) else next(self.batches, None)
                break
            taken.append(batch)
            room -= weight
            self.waiting = next(self.batches, None)
        return pa.Table.from_batches(taken, self.sorter.plain.schema)


def first_runs(runs: Runs, sorter: Sorter, limit: int | None) -> list[Any]:
    """Two of them. While the rows within the limit fit in one, the first stands for many."""
    held = [runs.next(), runs.next()]
    while limit is not None and runs.are_left and limit <= len(held[0]):
        table = pa.concat_tables(held)
        positions = sorter.argsort(table, limit)
        if table_sizes(table)[positions].sum() > sorter.budget.run:
            break
        held = [pa.concat_tables([table.schema.empty_table(), *sorter.pieces(table, positions)])]
        del table
        held.append(runs.next())
    return held


def spill_all(held: list[Any], runs: Runs, spill: Spill, limit: int | None) -> None:
    """Each run is read while the one before it is sorted and stored."""
    spill.add(held.pop(0), limit)
    while runs.are_left:
        coming = spill.workers.submit(runs.next)
        spill.add(held.pop(), limit)
        held.append(coming.result())
        del coming
    spill.add(held.pop(), limit)


def sort(
    paths: list[Path],
    target_path: Path,
    job: Job,
    budget: Budget,
    *,
    limit: int | None,
    temp_dir: Path | None,
    rows_per_file: int | None,
    overwrite: bool,
    shows_progress: bool,
) -> tuple[int, int]:
    """Gives the rows that it wrote, and the bytes that it spilled."""
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress(shows_progress)))
        allocators = stack.enter_context(closing(Allocators(budget)))
        clear_abandoned(real(target_path))
        sources = Sources(list_files(paths, target_path), budget)
        sorter = Sorter(job, sources, allocators)
        rows = sources.rows if limit is None else min(limit, sources.rows)
        limit = rows if rows < sources.rows else None
        target = stack.enter_context(
            closing(Target(target_path, rows_per_file, sources, sorter.order, overwrite))
        )
        folder = temp_dir or target.staged.folder
        with naming(folder, "it cannot be spilled to"):  # the file has no name, so nothing is left
            file = stack.enter_context(TemporaryFile(buffering=0, dir=folder))
        workers = stack.enter_context(Workers(allocators.release))
        spill = Spill(file, folder, sorter, workers, sources.rows)

        progress.begin("reading", sources.rows)
        runs = Runs(progress.counting(sources.batches(workers) if rows else []), sorter)
        held = first_runs(runs, sorter, limit)
        if runs.are_left:
            progress.rename("spilling")
            spill_all(held, runs, spill, limit)
            sorter.budget = budget
            pieces = spill.merged()
        else:
            progress.rename("sorting")
            sorter.budget, table = budget, pa.concat_tables(held)
            pieces = sorter.pieces(table, sorter.argsort(table, limit))
            allocators.empty()
        progress.begin("merging" if spill.size else "writing", rows)
        target.write(progress.counting(pieces), rows, workers)
    return rows, spill.size
