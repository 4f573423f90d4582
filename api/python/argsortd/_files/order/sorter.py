"""argsortd's part: the order of a table's rows, and moving them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..._common.errors import DataError, RequestError
from ..._common.job import INDEX, Job, Positions, labels_in
from ..._common.operations import UNIQUE
from ..._common.tuning import GIB
from ..._data.kinds import kind_of
from ..._data.take.columns import take_columns
from ..._local.backend import LocalBackend
from ..base.allocators import library_for_tasks
from ..base.convert import without_views
from ..base.workers import Task
from ..read.sources import Sources
from .rows import Rows

ROW_COST = 24  # bytes that sorting a row takes, beside its values
ARRAY_COST = 512  # and that Arrow takes to describe an array
COLLATION_COST = 4  # for each byte of a collated key
DAEMON_COST = 8  # what a daemon's job may need of its memory, for each byte that it is sent


class Key(NamedTuple):
    name: str
    order: str = "asc"
    nulls: str = "last"
    nan: str = "last"
    collate: str = "binary"


def check_names(names: list[str], sources: Sources) -> None:
    try:
        labels_in(names, list(sources.names))
    except (KeyError, DataError) as cause:
        raise DataError(f"{sources.first.name}: {cause.args[0]}") from None


def keys_of(job: Job, sources: Sources, by: list[str]) -> list[Key]:
    """Each with its own options, once the back end has accepted them for its type."""
    check_names(by, sources)
    fields = {each.field.name: each.field for each in sources.columns}
    try:
        for name in by:
            sources.check_key(name)
        nodes = {each.field.name: each.node for each in sources.columns}
        empty = {
            name: sources.key(sources.schema.empty_table(), name)
            if (node := nodes[name]) and not node.has_statistics
            else pa.nulls(0, without_views(fields[name].type))
            for name in by
        }
        kind_of(replace(job, by=by), pa.table(empty)).run()
    except RequestError as cause:
        raise DataError(f"{sources.first.name}: {cause.detail}") from None

    def key(number: int, name: str) -> Key:
        given = {each: job.option_of_key(each, number) for each in Key._fields[1:]}
        return Key(name, **{each: str(value) for each, value in given.items() if value})

    return [key(number, name) for number, name in enumerate(by)]


class Sorter:
    """Of rows that tie on the first `distinct` keys, it keeps the first, or the last."""

    def __init__(self, job: Job, sources: Sources, keys: list[Key], tidy: Task):
        self.sources, self.keys, self.tidy = sources, keys, tidy
        self.scale, self.distinct, self.keeps_last = sources.scale, 0, False
        self.limits = None if job.backend.is_local else job.backend.info()["limits"]
        # A GPU would save little beside encoding, and its driver's memory has no bound.
        engine = job.options.get("engine", "cpu" if job.backend.is_local else "auto")
        self.job = replace(job, options={"engine": engine})
        self.mover = replace(job, options={"engine": "cpu"})
        self.has_library = bool(library := library_for_tasks())
        self.task_mover = (
            replace(self.mover, backend=LocalBackend(library)) if library else self.mover
        )

    def by(self, keys: list[Key], distinct: int = 0, keeps_last: bool = False) -> "Sorter":
        other = copy(self)
        other.keys, other.distinct, other.keeps_last = keys, distinct, keeps_last
        return other

    def keys_in(self, table: Any, keys: Sequence[Key] = ()) -> Any:
        """Named by their places."""
        columns = [self.sources.key(table, each.name) for each in keys or self.keys]
        return pa.Table.from_arrays(columns, list(map(str, range(len(columns)))))

    def key_columns(self, table: Any) -> Any:
        return table.select(list(dict.fromkeys(each.name for each in self.keys)))

    def keys_at(self, table: Any, rows: Any) -> Any:
        return self.take(self.key_columns(table), np.asarray(rows, INDEX))

    def weight(self, table: Any) -> int:
        """The memory that it takes to hold and sort. A daemon's limits may make it more, so that
        a run is never too much for one job."""
        rows, size = len(table), self.scale.size(table)
        weight = size + rows * ROW_COST + self.sources.leaves * ARRAY_COST
        is_collated = any(each.collate.lower() != "binary" for each in self.keys)
        keys = self.key_columns(table).nbytes if is_collated or self.limits else 0
        weight += is_collated * keys * COLLATION_COST
        if not self.limits:
            return int(weight)
        body = min(self.limits["max_body"] / 2, self.limits["memory"] / DAEMON_COST)
        of_job = max((keys + 4 * rows) / body, rows * len(self.keys) / self.limits["max_keys"])
        copies = keys if self.has_library else size  # what is sent, or joined to be taken
        return int(max(weight + copies, of_job * self.sources.budget.whole.run + 1))

    def job_for(self, keys: Sequence[Key], groups: int = 0, **options: Any) -> Job:
        """The first so many keys make groups."""
        names = list(map(str, range(len(keys))))
        for each in Key._fields[1:]:
            options[each] = [getattr(key, each) for key in keys[groups:]]
        given = {name: value for name, value in options.items() if value is not None}
        return replace(self.job.with_options(**given), by=names[groups:], group=names[:groups])

    def argsort(self, table: Any, **options: Any) -> Positions:
        job = self.job_for(self.keys, **options)
        positions: Positions = kind_of(job, self.keys_in(table)).run().indices
        self.tidy()
        return positions

    def kept(self, table: Any, order: Positions, is_first: bool, is_last: bool) -> Positions:
        """`order` is a range of all the rows. Unless it is the last, it ends with the row that the
        next one begins with, and only one of the two may give that."""
        if not self.distinct or not len(order):
            return order if is_last else order[:-1]
        keys = self.keys[: self.distinct]
        taken = self.keys_in(self.by(keys).keys_at(table, order), keys)
        differs = np.zeros(len(order) + 1, bool)
        differs[kind_of(replace(self.job_for(keys), operation=UNIQUE), taken).run().indices] = True
        differs[0], differs[-1] = is_first, is_last
        return order[differs[1:] if self.keeps_last else differs[:-1]]

    def select(self, table: Any, limit: int | None) -> Positions:
        """The rows that it keeps, in order."""
        order = self.argsort(table, limit=None if self.distinct else limit)
        return self.kept(table, order, True, True)[:limit]

    def first_out_of_order(self, table: Any) -> int | None:
        order = self.argsort(table)
        if (order[1:] > order[:-1]).all():
            return None
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order), dtype=INDEX)
        return int(np.argmax(ranks[1:] < ranks[:-1])) + 1

    def take(self, table: Any, positions: Positions, job: Job | None = None) -> Any:
        """On all cores, unless the job says otherwise."""
        columns = take_columns(table.columns, positions, job or self.mover)
        self.tidy()
        return pa.Table.from_arrays(columns, schema=table.schema)

    def rows(self, table: Any, positions: Positions | None = None, harmless: int = 0) -> Rows:
        """All of them, or those at the positions. If the table is larger than is `harmless`, it
        matters that the widest rows may sort together."""
        if not self.has_library:  # or pyarrow would join the chunks again for each take
            table = table.combine_chunks()
        positions = np.arange(len(table), dtype=INDEX) if positions is None else positions
        size = self.scale.size(table)
        is_even = size <= min(harmless, GIB) or self.scale.are_alike(table)
        sizes = (
            max(size, 1) / max(len(table), 1) if is_even else self.scale.row_sizes(table)[positions]
        )
        return Rows(table, positions, sizes, partial(self.take, job=self.task_mover))
