"""Jobs on keys, each of which may take several columns."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._common.errors import DataError
from .._common.job import INDEX, Answer, Chunks, Column, Job, all_missing, is_plain, listed
from .._common.operations import EACH, RANK, SUMMARY
from .keys.key import Key, Measure

OPTIONS_OF_EACH_KEY = ("order", "nan", "nulls", "dtype", "collate")
SOLE_KEY = "keys"


class Keys(NamedTuple):
    """Each with its label."""

    by: list[tuple[Hashable, Key]]
    group: list[tuple[Hashable, Key]]


def sole(key: Key) -> Keys:
    return Keys([(SOLE_KEY, key)], [])


def keys_of(
    by: list[Hashable], group: list[Hashable], key_of: Callable[[Hashable, int | None], Key]
) -> Keys:
    """`key_of` takes a label, and its number in `by` or None for a group."""
    return Keys(
        [(label, key_of(label, number)) for number, label in enumerate(by)],
        [(label, key_of(label, None)) for label in group],
    )


def keys_of_table(job: Job, names: Any, key_of: Callable[[Hashable, int | None], Key]) -> Keys:
    return keys_of(*job.labels(names), key_of)


def sort_whole(job: Job, frame: Any, names: list[str], is_key: Callable[[int], bool]) -> Any:
    """A small table of pyarrow's or Polars' goes to the back end as it is, if each key's column
    `is_key` as it is. Its columns then share one allocation's life. Otherwise None."""
    by, group = job.labels(names)
    if "\0" in "".join(names) or not all(is_key(names.index(str(each))) for each in by + group):
        return None
    return job.backend.sort_frame(job.with_options(by=by, group=group), frame)


def first_value(values: Any) -> Any:
    return next((each for each in values if each is not None), None)


def holds_text(column: Column) -> bool:
    if isinstance(column, list):
        return isinstance(first_value(column), (str, bytes))
    return not isinstance(column, (np.ndarray, Chunks))


def for_each_column(name: str, values: list[Any], keys: list[Key]) -> list[Any]:
    repeated = []
    for value, key in zip(values, keys, strict=True):
        texts = list(map(holds_text, key.columns))
        is_for_text = name == "collate" and any(texts)
        repeated += ["binary" if is_for_text and not is_text else value for is_text in texts]
    return repeated


def holds_integers(job: Job, column: Column) -> bool:
    if named := job.word("dtype"):
        return "int" in named
    if isinstance(column, list):
        return type(first_value(column)) is int and float not in set(map(type, column))
    kind = getattr(column, "dtype", None) if not hasattr(column, "type") else column.type
    kind = getattr(kind, "value_type", getattr(kind, "inner", kind))  # of lists
    return str(getattr(kind, "name", kind)).lower().startswith(("int", "uint"))


def picking_exactly(job: Job, column: Column) -> Job:
    """A quantile that is one of the integer keys has their type, as float64 may not hold it."""
    is_due = (
        job.picks
        and holds_integers(job, column)
        and (column.size if isinstance(column, np.ndarray) else len(column)) > 0
    )
    return job.with_options(result="key") if is_due else job


def lay_out(job: Job, keys: Keys) -> tuple[Job, dict[str, Column]]:
    """The columns to send, and the job that names them."""
    by, group = keys
    for label, key in by:
        if key.stand_in and job.operation.measures:
            raise DataError(
                f"only numbers and times have quantiles, and {label!r} holds other values"
            )
        if key.stand_in and "dtype" in job.options:
            raise DataError(f"dtype is for numbers and strings, and {label!r} holds other values")
        if key.rounds_integers and job.picks:
            raise DataError(f"no one type holds the numbers of {label!r}, so a pick may be inexact")
    if job.operation.measures:  # which is as near as the first column is
        by = [(label, Key(key.columns[:1])) for label, key in by]
        job = picking_exactly(job, by[0][1].columns[0])

    columns: dict[str, Column] = {}

    def add(label: Hashable, column: Column) -> str:
        name = str(label)
        while name in columns:
            name += "'"
        columns[name] = column
        return name

    options: dict[str, Any] = {
        option: [add(label, column) for label, key in labelled for column in key.columns]
        for option, labelled in (("group", group), ("by", by))
    }
    if job.weights is not None:
        options["weight"] = add("weights", job.weights)
    for name in OPTIONS_OF_EACH_KEY:
        values = listed(job.options.get(name))
        if len(values) > 1 and len(options["by"]) > len(by):
            if len(values) != len(by):
                raise DataError(f"{name} has {len(values)} values, for {len(by)} keys")
            options[name] = for_each_column(name, values, [key for _, key in by])
    return job.with_options(**options), columns


def as_plain_array(job: Job, column: Column) -> NDArray[Any] | None:
    if isinstance(column, np.ndarray):
        return column if is_plain(column) else None
    if isinstance(column, list) and "dtype" not in job.options:
        types = set(map(type, column))
        if types in ({int}, {float}):
            return np.array(column, np.int64 if int in types else float)
    return None


def run_measure(job: Job, keys: Keys, measure: Measure) -> Answer:
    """Quantiles of times or decimals."""
    has_own_type = job.picks or not measure.is_decimal
    if measure.is_decimal and job.picks:
        job = job.with_options(result="key")
    answer = run_columns(job, keys._replace(by=[(keys.by[0][0], Key([measure.column]))]))
    if answer.values.dtype.kind == "m":
        answer.values = np.ma.array(answer.values.astype(np.int64), mask=np.isnat(answer.values))
    answer.restore = measure.restore if has_own_type else None
    return answer


def run_on_ranks(job: Job, keys: Keys) -> Answer:
    """For a back end that must see each key as one column."""
    shared = {name: each for name, each in job.options.items() if name not in OPTIONS_OF_EACH_KEY}
    ranked = []
    for number, (label, key) in enumerate(keys.by):
        own = {name: job.option_of_key(name, number) for name in job.options.keys() - shared}
        if not any(map(holds_text, key.columns)):
            own.pop("collate", None)
        options = own | {"ties": "dense", "engine": job.options.get("engine")}
        ranks = run_columns(
            replace(job, operation=RANK, options=options, cargo=()), Keys([(label, key)], [])
        )
        ranked.append((label, Key([ranks.values])))
    return run_columns(replace(job, options=shared), keys._replace(by=ranked))


def run_columns(job: Job, keys: Keys) -> Answer:
    if "cluster" in job.options and any(len(key.columns) > 1 for _, key in keys.by):
        return run_on_ranks(job, keys)
    if job.operation.measures and len(keys.by) == 1 and (measure := keys.by[0][1].measure):
        return run_measure(job, keys, measure())
    named, columns = lay_out(job, keys)
    first, *others = columns.values()
    if others or job.cargo or named.needs_table or (array := as_plain_array(job, first)) is None:
        return job.backend.run_columns(named, columns)
    return job.backend.run_array(picking_exactly(job, array), array)


def run_rows(job: Job, key: Key, lengths: NDArray[Any]) -> Answer:
    """`key` holds rows of these lengths, end to end, which are sorted as the groups of a table."""
    numbers = np.repeat(np.arange(len(lengths), dtype=INDEX), lengths)
    answer = run_columns(job, Keys([(SOLE_KEY, key)], [("row", Key([numbers]))]))
    if job.operation.shape is EACH:
        return Answer(None, answer.values, lengths, answer.restore)
    rows = numbers[answer.indices]
    if job.operation.shape is SUMMARY:
        shape, dtype = (len(lengths), len(job.options["q"])), answer.values.dtype
        quantiles = all_missing(shape, dtype)
        quantiles[rows] = answer.values.reshape(-1, shape[1])
        return Answer(values=quantiles, restore=answer.restore)
    starts = (np.cumsum(lengths) - lengths).astype(INDEX)
    kept = np.bincount(rows, minlength=len(lengths))
    if answer.inverse is not None:
        answer.inverse = answer.inverse - (np.cumsum(kept) - kept).astype(INDEX)[numbers]
    return replace(answer, indices=answer.indices - starts[rows], lengths=kept)


def by_row(values: NDArray[Any], lengths: NDArray[Any], is_null: Any) -> NDArray[Any]:
    """An array of each row's own values, with None for a row that is null."""
    rows = np.empty(len(lengths), object)
    for number, own in enumerate(np.split(values, np.cumsum(lengths))[:-1]):
        rows[number] = None if is_null[number] else own
    return rows
