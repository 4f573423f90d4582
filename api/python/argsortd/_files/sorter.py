"""argsortd's part: the order of a plain table's rows, and moving them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from .._common.errors import DataError, RequestError
from .._common.job import Job, Positions
from .._data.kinds import kind_of
from .._data.take.columns import take_columns
from .._local.backend import LocalBackend
from .base.allocators import Allocators
from .base.budget import Budget
from .base.sizes import cuts_of, even_cuts
from .read.sources import Sources
from .write.parquet import Key

ROW_COST = 24  # bytes that sorting a row takes, beside its values
COLLATION_COST = 4  # and for each byte of a collated key
DAEMON_COST = 8  # what a daemon's job may need of its memory, for each byte that it is sent


class Sorter:
    def __init__(self, job: Job, sources: Sources, allocators: Allocators):
        self.plain, self.allocators, self.library = sources.plain, allocators, allocators.library
        self.budget: Budget = sources.budget  # until they have been read
        self.limits = None if job.backend.is_local else job.backend.info()["limits"]
        if self.library and job.backend.is_local:
            # A GPU would save little beside encoding, and its driver's memory has no bound.
            options = {"engine": "cpu"} | job.options
            job = replace(job, backend=LocalBackend(self.library), options=options)
        self.job, schema = job, self.plain.original
        backend = LocalBackend(self.library) if self.library else job.backend
        self.mover = replace(job, backend=backend, options={"engine": "cpu"})
        try:
            self.by = list(map(str, job.labels(schema.names)[0]))
            self.names = list(dict.fromkeys(self.by))
            self.check_keys(schema)
        except (KeyError, RequestError) as cause:
            raise DataError(f"{sources.first.path}: {cause.args[0]}") from None
        self.is_collated = [self.option("collate", key) != "binary" for key in range(len(self.by))]

    def check_keys(self, schema: Any) -> None:
        for field in map(schema.field, self.names):
            kind = getattr(field.type, "storage_type", field.type)
            if kind.num_fields and not pa.types.is_run_end_encoded(kind):
                raise DataError(f"{field.name!r} cannot be a key, as it is a {kind}")
        self.argsort(pa.Table.from_batches([], self.plain.schema))

    def option(self, name: str, key: int) -> str:
        return str(self.job.option_of_key(name, key) or "binary").lower()

    @property
    def order(self) -> list[Key]:
        """The first keys, for as long as each is in the plain order of its values."""
        keys: dict[str, Key] = {}
        for number, name in enumerate(self.by):
            kind = self.plain.original.field(name).type
            if self.is_collated[number] or getattr(kind, "ordered", False):
                break
            descending = self.option("order", number).startswith("desc")
            keys.setdefault(name, Key(name, descending, self.option("nulls", number) == "first"))
        return list(keys.values())

    def weight(self, batch: Any) -> int:
        """The memory that it takes to hold and sort. A daemon's limits may make it more, so that
        two runs are never too much for one job."""
        rows, keys = len(batch), batch.select(self.names).nbytes
        weight = batch.nbytes + rows * ROW_COST + any(self.is_collated) * keys * COLLATION_COST
        if not self.limits:
            return int(weight)
        body = min(self.limits["max_body"] / 2, self.limits["memory"] / DAEMON_COST)
        of_job = max((keys + 4 * rows) / body, rows * len(self.by) / self.limits["max_keys"])
        copies = keys if self.library else batch.nbytes  # what is sent, or joined to be taken
        return int(max(weight + copies, of_job * 2 * self.budget.whole.run + 1))

    def argsort(self, table: Any, limit: int | None = None) -> Positions:
        job = self.job if limit is None else self.job.with_options(limit=limit)
        keys = self.plain.keys(table, self.names)
        positions: Positions = kind_of(job, keys).run().indices
        self.allocators.trim()
        return positions

    def take(self, table: Any, positions: Positions) -> Any:
        columns = take_columns(table.columns, positions, self.mover)
        self.allocators.trim()
        return pa.Table.from_arrays(columns, schema=table.schema)

    def pieces(self, table: Any, positions: Positions) -> Iterator[Any]:
        """The rows at those positions, a few at a time."""
        if not self.library:  # or pyarrow would join the chunks again for each piece
            table = table.combine_chunks()
        size, most = table.nbytes, self.budget.piece
        if size <= self.budget.share(8):  # then there is room even if one piece has all the bytes
            found = even_cuts(len(positions), size * len(positions) // max(len(table), 1), most)
        else:
            found = iter(cuts_of(table, most, positions))
        return (self.take(table, positions[cut]) for cut in found)
