"""Sorted runs on disk, in a file that has no name, so that nothing is ever left behind."""

import os
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._common.tuning import MIB
from ..base.budget import Budget
from ..base.feed import one_batch
from ..base.naming import naming
from ..base.workers import Step, Workers, grouped
from .merge import Run
from .rows import Pieces, Rows
from .sorter import Sorter

CODEC = "lz4"
STORED_TOGETHER = 4 * MIB  # by one task
UNWRITABLE = "it cannot be spilled to"


class Block(NamedTuple):
    at: int
    stored: int
    size: int  # without compression
    weight: int


class Spill:
    def __init__(self, folder: Path, workers: Workers):
        self.folder, self.workers, self.size, self.lock = folder, workers, 0, Lock()
        with naming(folder, UNWRITABLE):
            self.file = TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115

    def close(self) -> None:
        self.file.close()

    def write(self, body: Any) -> int:
        with self.lock:
            at, self.size = self.size, self.size + body.size
        with naming(self.folder, UNWRITABLE):
            done = 0
            while done < body.size:
                done += os.pwrite(self.file.fileno(), body[done:], at + done)
        return at

    def store(self, rows: Rows, cuts: list[slice], sorter: Sorter) -> list[Block]:
        """Those cuts are neighbours."""
        table, start, blocks = rows[cuts[0].start : cuts[-1].stop].taken(), cuts[0].start, []
        for cut in cuts:
            own = table[cut.start - start : cut.stop - start]
            body = pa.compress(message := one_batch(own).serialize(), CODEC)
            blocks.append(Block(self.write(body), body.size, message.size, sorter.weight(own)))
        return blocks

    def load(self, block: list[int], schema: Any) -> Any:
        at, stored, size, _ = block
        with naming(self.folder, "what was spilled there cannot be read"):
            message = pa.decompress(os.pread(self.file.fileno(), stored, at), size, CODEC)
            return pa.Table.from_batches([pa.ipc.read_record_batch(message, schema)])

    def loads(self, blocks: Any, schema: Any) -> Iterator[Future[Any]]:
        return (self.workers.begin(partial(self.load, each.tolist(), schema)) for each in blocks)

    def run_of(self, pieces: Pieces, sorter: Sorter, budget: Budget, block_size: int) -> Run:
        fences, together = [], min(STORED_TOGETHER, budget.batch)

        def steps() -> Iterator[Step]:
            for rows in filter(len, pieces):
                found = list(rows.cuts(block_size))
                fences.append(sorter.keys_at(rows.table, rows.positions[[e.start for e in found]]))
                for cuts in grouped(found, lambda _: block_size, together):
                    size = rows[cuts[0].start : cuts[-1].stop].size
                    yield Step(
                        size + sorter.sources.overhead, [partial(self.store, rows, cuts, sorter)]
                    )
                del rows

        done = self.workers.run(steps(), budget.writing)
        blocks = np.concatenate([each for _, results in done for each in results])
        loads = partial(self.loads, blocks, sorter.sources.schema)
        return Run(blocks[:, -1].tolist(), [pa.concat_tables(fences).combine_chunks()], loads)
