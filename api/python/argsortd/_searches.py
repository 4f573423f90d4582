"""The calls that look one side's keys up among another's. A back end gets the two as one table."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import _calls as calls
from ._common.copying import copy_into
from ._common.errors import DataError
from ._common.job import INDEX, MATCHING_FINDS, SIGNED, Answer, Choice, Job
from ._common.libraries import is_instance
from ._common.operations import RANK
from ._data.columns import SOLE_KEY, Keys, run_columns, sole
from ._data.keys.key import Key
from ._data.keys.pairs import Joined, Pairing, join
from ._data.keys.plain import flattened, is_pandas
from ._data.keys.times import DURATIONS, is_time, read_time
from ._data.kinds import kind_of
from ._data.kinds.kind import Kind

FINDS = {"side": ("left", "right"), "direction": MATCHING_FINDS}
WHOLES = ("__len__", "__arrow_c_stream__", "__arrow_c_array__", "__dlpack__")


class Side(NamedTuple):
    """Its columns, as the caller has them. If the keys were rows, `lengths` are those rows'."""

    by: list[Any]
    group: list[Any]
    lengths: Any = None


def set_find(job: Job, name: str) -> None:
    word = job.options.pop(name, FINDS[name][0])
    if str(word).lower() not in FINDS[name]:
        raise DataError(f"{name} is {word!r}, but must be one of {', '.join(FINDS[name])}")
    job.options["find"] = str(word).lower()


def labels_of(searched: Kind, sought: Kind) -> tuple[list[Hashable], list[Hashable]]:
    for kind in searched, sought:
        if (names := kind.names()) is not None:
            return kind.job.labels(names)
    if searched.length() or sought.length():  # an empty list may as well be a table
        searched.job.refuse_columns()
    return [SOLE_KEY], []


def side_of(kind: Kind, by: list[Hashable], group: list[Hashable]) -> Side:
    if (names := kind.names()) is not None:
        by, group = replace(kind.job, by=by, group=group).labels(names)
        return Side(list(map(kind.column, by)), list(map(kind.column, group)))
    column, lengths = flattened(kind.column(None))
    if len(column) and len(by) + len(group) > 1:
        raise DataError(f"both sides must be tables, with the columns {[*by, *group]}")
    return Side([column] * len(by), [column] * len(group), lengths)


def row_numbers(searched: Side, sought: Side) -> list[tuple[Hashable, Key]]:
    """If the keys are rows, each has a row of values, and the two are a group."""
    if searched.lengths is None:
        return []
    if sought.lengths is None or len(sought.lengths) != len(searched.lengths):
        raise DataError(
            f"there are {len(searched.lengths)} rows of keys, so there must be as many of values"
        )
    numbers = np.arange(len(searched.lengths), dtype=INDEX)
    rows = [np.repeat(numbers, each.lengths) for each in (searched, sought)]
    return [("row", Key([np.concatenate(rows)]))]


class Both(NamedTuple):
    job: Job
    keys: Keys
    tick: int | None  # of the first key
    sought: Side


def both(searched: Kind, sought: Kind) -> Both:
    by, group = labels_of(searched, sought)
    ours, theirs = side_of(searched, by, group), side_of(sought, by, group)
    options = searched.job.options | {"among": len(ours.by[0]), "dtype": None}
    job = replace(searched.job, options={k: v for k, v in options.items() if v is not None})
    has_one_gap = is_pandas(ours.by[0])
    needs_distances = job.word("find") == "nearest" or "tolerance" in job.options

    def join_key(number: int) -> Joined:
        is_collated = str(job.option_of_key("collate", number) or "binary").lower() != "binary"
        pairing = Pairing(job, True, is_collated, has_one_gap, needs_distances)
        return join(pairing, ours.by[number], theirs.by[number])

    joined = list(map(join_key, range(len(by))))
    groups = [
        (label, join(Pairing(job, False, has_one_gap=has_one_gap), first, second).key)
        for label, first, second in zip(group, ours.group, theirs.group, strict=True)
    ]
    keys = [(label, each.key) for label, each in zip(by, joined, strict=True)]
    if needs_distances and joined[0].key.stand_in and len(ours.by[0]) + len(theirs.by[0]):
        raise DataError(
            f"nearest and tolerance need numbers or times that one type holds exactly, "
            f"and {by[0]!r} has others"
        )
    return Both(job, Keys(keys, groups + row_numbers(ours, theirs)), joined[0].tick, theirs)


def is_one(value: Any) -> bool:
    """A key, or a record of keys."""
    if isinstance(value, Mapping):
        return bool(value) and all(map(is_one, value.values()))
    if getattr(value, "shape", None) == ():
        return True
    return isinstance(value, (str, bytes)) or not any(hasattr(value, name) for name in WHOLES)


def places(searched: Kind, sought: Kind) -> Any:
    job, keys, _, side = both(searched, sought)
    counts = run_columns(job, keys).indices if len(side.by[0]) else np.empty(0, INDEX)
    counts = copy_into(job.backend.empty(counts.shape, SIGNED), counts)
    return sought.aligned(Answer(None, counts, side.lengths))


def searchsorted(job: Job, data: Any, values: Any) -> Any:
    set_find(job, "side")
    job.index_dtype = SIGNED
    given = values
    if is_one(values):
        given = [values[()] if isinstance(values, np.ndarray) else values]

    def search(searched: Kind) -> Any:
        own = replace(job, by=None, group=None)
        if searched.names() is not None:  # one key's values may come bare
            by, group = searched.job.labels(searched.names())
            if len(by) + len(group) > 1 or kind_of(own, given).names() is not None:
                own = replace(job, by=by, group=group)
        return calls.run(lambda sought: places(searched, sought), own, given)

    found = calls.run(search, job, data)
    return found[0] if given is not values else found


def in_ticks(tolerance: Any, tick: int | None) -> Any:
    """A duration is rounded down, which changes nothing, as distances are whole ticks."""
    if is_instance(tolerance, "pyarrow", "Scalar"):
        tolerance = tolerance.as_py()
    if not is_time(tolerance):
        if tick:
            raise DataError("the key is of times, so tolerance must be a timedelta")
        return tolerance.item() if isinstance(tolerance, np.generic) else tolerance
    family, span = read_time(tolerance)
    if family != DURATIONS or not tick:
        raise DataError(
            f"tolerance is a {type(tolerance).__name__}, but must be a distance between keys"
        )
    return span // tick if span // tick < 2**64 else math.inf


def matches(right: Kind, left: Kind) -> Choice:
    job, keys, tick, side = both(right, left)
    if len(keys.by) > 1 or side.lengths is not None:
        raise DataError("asof matches by one column of keys; name any others in group")
    if not (count := len(side.by[0])) or not job.options["among"]:
        return Choice(np.zeros(count, INDEX), np.arange(count))
    if "tolerance" in job.options:
        job = job.with_options(tolerance=in_ticks(job.options["tolerance"], tick))
    ((label, key),) = keys.by
    if len(key.columns) > 1:
        options = {name: job.options.pop(name, None) for name in ("collate",)}
        options |= {"engine": job.options.get("engine"), "ties": "dense", "missing": "keep"}
        ranks = run_columns(replace(job, operation=RANK, options=options), sole(key)).values
        keys = keys._replace(by=[(label, Key([ranks]))])
    found = run_columns(job, keys).indices
    if found.dtype.kind == "f":
        return Choice(np.nan_to_num(found).astype(INDEX), np.flatnonzero(np.isnan(found)))
    return Choice(np.ma.getdata(found), np.flatnonzero(np.ma.getmaskarray(found)))


def asof(job: Job, left: Any, right: Any) -> Any:
    set_find(job, "direction")

    def match(searched: Kind) -> Any:
        choice = calls.run(lambda sought: matches(searched, sought), job, left)
        return searched.take_or_null(choice, left)

    return calls.run(match, job, right)
