"""Python's own containers: keys, rows of keys, records, and a dict of columns."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.errors import DataError
from ..._common.job import FLOAT, Answer, Choice, Job, listed
from ..._common.libraries import is_instance
from ..._common.operations import SUMMARY
from ..columns import keys_of_table, run_columns, run_rows, sole
from ..keys.key import Key
from ..keys.numpy_keys import key_of_array
from ..keys.values import is_gap, key_of_values
from .kind import Kind

ROW_TYPES = (list, tuple, np.ndarray)


def first_present(values: Any) -> Any:
    return next((each for each in values if not is_gap(each)), None)


def take(values: Any, positions: list[int]) -> Any:
    if is_instance(values, "pandas", "Series"):  # whose own subscripts are labels
        return values.iloc[positions].tolist()
    taken = [values[position] for position in positions]
    return tuple(taken) if isinstance(values, tuple) else taken


def take_or_none(values: Any, choice: Choice) -> Any:
    positions = choice.signed().tolist()
    present = iter(take(values, [each for each in positions if each >= 0]))
    taken = [next(present) if each >= 0 else None for each in positions]
    return tuple(taken) if isinstance(values, tuple) else taken


def as_list(column: Any) -> list[Any]:
    """numpy's own list would have integers for its finer times."""
    is_of_numbers = isinstance(column, np.ndarray) and column.dtype.kind not in "mM"
    return column.tolist() if is_of_numbers else list(column)


def cut(values: list[Any], lengths: Any) -> list[list[Any]]:
    return [values[start:stop] for start, stop in pairwise([0, *np.cumsum(lengths).tolist()])]


class Values(Kind):
    """A list of keys. Tuples are keys too, compared as `sorted` does."""

    def run(self) -> Answer:
        self.job.refuse_columns()
        key = key_of_values(list(self.data), "dtype" in self.job.options)
        return run_columns(self.job, sole(key))

    def take(self, answer: Answer) -> Any:
        return take(self.data, answer.indices.tolist())

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        return take_or_none(self.data, choice)

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        if not (
            self.job.keeps_missing and isinstance(numbers, np.ndarray) and numbers.dtype == FLOAT
        ):
            return as_list(numbers)
        number = float if self.job.has_fractions else int
        return [None if math.isnan(each) else number(each) for each in numbers.tolist()]

    def buffers(self) -> Iterable[Any]:
        return ()

    def counts(self, answer: Answer) -> Any:
        return answer.values.tolist()

    def quantiles(self, values: Any) -> Any:
        return (
            values.tolist()
            if isinstance(values, (np.ndarray, np.number)) and values.dtype.kind not in "mM"
            else values
        )


class Nothing(Values):
    """An empty list, which may as well be a table, and needs no daemon."""

    def run(self) -> Answer:
        if self.job.operation.shape is SUMMARY and not listed(self.job.group):
            return Answer(None, np.full(len(self.job.options["q"]), np.nan))
        return Answer(np.empty(0, int), np.empty(0, int), inverse=np.empty(0, int))

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        return []


class Rows(Values):
    """A list of rows, each sorted alone. A gap in place of a row stays as it is."""

    def run(self) -> Answer:
        self.job.refuse_columns()
        rows = [() if is_gap(row) else row for row in self.data]
        for number, row in enumerate(rows):
            if not isinstance(row, ROW_TYPES):
                raise DataError(f"item {number} is a {type(row).__name__}, among rows of keys")
        key = key_of_values(list(chain.from_iterable(rows)), "dtype" in self.job.options)
        return run_rows(self.job, key, np.fromiter(map(len, rows), int))

    def by_row(self, values: list[Any], answer: Answer) -> list[Any]:
        rows = zip(self.data, cut(values, answer.lengths), strict=True)
        return [None if is_gap(row) else own for row, own in rows]

    def take(self, answer: Answer) -> Any:
        if answer.lengths is None:
            return super().take(answer)
        rows = zip(self.data, cut(answer.indices.tolist(), answer.lengths), strict=True)
        taken = [row if is_gap(row) else take(row, order) for row, order in rows]
        return tuple(taken) if isinstance(self.data, tuple) else taken

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        return self.by_row(super().wrap(numbers, answer), answer)

    def buffers(self) -> Iterable[Any]:
        return [row for row in self.data if isinstance(row, np.ndarray)]

    def counts(self, answer: Answer) -> Any:
        return self.by_row(super().counts(answer), answer)


class Table(Values):
    @abstractmethod
    def names(self) -> Any: ...

    @abstractmethod
    def column(self, label: Any) -> Any: ...

    def key(self, label: Hashable, number: int | None) -> Key:
        column, has_dtype = self.column(label), number is not None and "dtype" in self.job.options
        if isinstance(column, np.ndarray):
            return key_of_array(column, has_dtype)
        if is_instance(column, "pandas", "Series", "Index", "Categorical"):
            from ..keys.pandas_keys import key_in_job

            return key_in_job(self.job, column, number)
        if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
            from ..keys.arrow_keys import key_of_exported

            return key_of_exported(column)
        return key_of_values(list(column), has_dtype)

    def run(self) -> Answer:
        return run_columns(self.job, keys_of_table(self.job, self.names(), self.key))

    def groups(self, answer: Answer, columns: dict[str, Any]) -> dict[Hashable, Any]:
        _, labels = self.job.labels(self.names())
        groups = {label: take(self.column(label), answer.indices.tolist()) for label in labels}
        return groups | {name: as_list(column) for name, column in columns.items()}


class Columns(Table):
    def names(self) -> Any:
        if len({len(column) for column in self.data.values()}) > 1:
            raise DataError("the columns differ in length")
        return self.data

    def column(self, label: Any) -> Any:
        return self.data[label]

    def length(self) -> int:
        return len(next(iter(self.names().values()), ()))

    def buffers(self) -> Iterable[Any]:
        return [each for each in self.data.values() if not isinstance(each, (list, tuple, range))]

    def take(self, answer: Answer) -> Any:
        positions = answer.indices.tolist()
        return {name: take(column, positions) for name, column in self.data.items()}

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        return {name: take_or_none(column, choice) for name, column in self.data.items()}

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        return self.groups(answer, columns)


class Records(Table):
    def names(self) -> Any:
        for number, record in enumerate(self.data):
            if record is not None and not isinstance(record, Mapping):
                raise DataError(f"item {number} is a {type(record).__name__}, among records")
        return dict.fromkeys(name for record in self.data for name in record or ())

    def column(self, label: Any) -> Any:
        return [record.get(label) if record else None for record in self.data]

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        groups = self.groups(answer, columns)
        return [dict(zip(groups, row, strict=True)) for row in zip(*groups.values(), strict=True)]


class Tuples(Table):
    """Rows as a database cursor gives them. A column is a number, or a named tuple's field."""

    def names(self) -> Any:
        first = first_present(self.data)
        for number, row in enumerate(self.data):
            if not isinstance(row, Sequence) or len(row) != len(first):
                raise DataError(f"item {number} is not a row of {len(first)} values")
        if not listed(self.job.by):
            return range(len(first))
        return [*range(-len(first), len(first)), *getattr(first, "_fields", ())]

    def column(self, label: Any) -> Any:
        number = self.data[0]._fields.index(label) if isinstance(label, str) else label
        return [row[number] for row in self.data]

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        return list(zip(*self.groups(answer, columns).values(), strict=True))


def kind_of_builtin(job: Job, data: Any) -> Kind:
    if isinstance(data, Mapping):
        return Columns(job, data)
    if not data:
        return Nothing(job, data)
    first = first_present(data)
    if isinstance(first, Mapping):
        return Records(job, data)
    if job.names_columns and isinstance(first, Sequence) and not isinstance(first, (str, bytes)):
        return Tuples(job, data)
    is_row = isinstance(first, (list, np.ndarray)) and getattr(first, "ndim", 1) > 0
    return Rows(job, data) if is_row else Values(job, data)
