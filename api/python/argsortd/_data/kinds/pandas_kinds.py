"""pandas columns, indexes and frames."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._common.errors import DataError
from ..._common.job import Answer, Choice, Job, listed
from ..columns import by_row, keys_of, run_columns, sole
from ..keys.pandas_keys import key_in_job
from ..take.frames import Pieces, pieces_of_pandas, pieces_to_move, take_pandas
from .kind import LISTS_IN_TABLE, Kind


def with_one_kind_of_gap(job: Job) -> Job:
    """pandas does not tell NaN from null, so either option places both."""
    if "nan" not in job.options and "nulls" not in job.options:
        return job
    nan, nulls = (listed(job.options.get(name, "last")) for name in ("nan", "nulls"))
    if job.operation.measures or not nan or not nulls:
        return job
    pairs = zip_longest(nan, nulls, fillvalue=min(nan, nulls, key=len)[0])
    places = [a if str(b).lower() == "last" else b for a, b in pairs]
    return job.with_options(nan=places, nulls=places)


def holds_lists(column: Any) -> bool:
    if column.dtype != object:
        return False
    from .builtin import first_present

    return isinstance(first_present(column), (list, np.ndarray))


def nullable(values: Any) -> Any:
    """Masked integers, as pandas has them."""
    if np.ma.isMA(values):
        return pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
    return values


class Column(Kind):
    """A Series, an Index or an extension array. If it holds lists, each is sorted."""

    def __init__(self, job: Job, data: Any):
        super().__init__(with_one_kind_of_gap(job), data)

    def rows(self, column: Any) -> Kind:
        from .builtin import Rows

        return Rows(replace(self.job, by=None, cargo=()), column.tolist())

    def run(self) -> Answer:
        self.job.refuse_columns()
        if holds_lists(self.data):
            return self.rows(self.data).run()
        return run_columns(self.job, sole(key_in_job(self.job, self.data, 0)))

    def like_data(self, values: Any, is_aligned: bool) -> Any:
        """`is_aligned` if there is a value for each row of the data, in its order."""
        data = self.data
        if isinstance(data, pd.Index):
            return pd.Index(values, name=data.name, tupleize_cols=False)
        if isinstance(data, pd.api.extensions.ExtensionArray):
            return values
        name = data.name if isinstance(data, pd.Series) else None
        return pd.Series(values, data.index if is_aligned else None, name=name, copy=False)

    def pieces(self) -> Pieces | None:
        return pieces_to_move(self.data, self.job, partial(pieces_of_pandas, job=self.job))

    def take(self, answer: Answer) -> Any:
        if answer.lengths is None:
            return take_pandas(self.data, answer.indices, self.job)
        return self.like_data(self.rows(self.data).take(answer), True)

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        from ..take.nulls import take_pandas_or_null

        index = None if like is None else pd.RangeIndex(len(choice.positions))
        has_index = isinstance(like, (pd.DataFrame, pd.Series))
        return take_pandas_or_null(self.data, choice, self.job, like.index if has_index else index)

    def by_row(self, numbers: NDArray[Any], lengths: NDArray[Any]) -> Any:
        return self.like_data(by_row(numbers, lengths, np.asarray(self.sole_column().isna())), True)

    def sole_column(self) -> Any:
        return self.data

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        if answer.lengths is not None:
            return self.by_row(numbers, answer.lengths)
        return self.like_data(nullable(numbers), answer.indices is None)

    def counts(self, answer: Answer) -> Any:
        counts = super().counts(answer)
        return counts if answer.lengths is None else self.by_row(counts, answer.lengths)

    def buffers(self) -> Iterable[Any]:
        data = self.data
        columns = [each for _, each in data.items()] if isinstance(data, pd.DataFrame) else [data]
        return [np.asarray(each) for each in columns if isinstance(each.dtype, np.dtype)]


class Frame(Column):
    """`by` may also name a level of the index."""

    def names(self) -> list[Hashable]:
        columns = self.data.columns
        if not listed(self.job.by):
            return list(columns)
        # As pandas does, take "a" for the label ("a", "").
        padded: Any = columns if isinstance(columns, pd.MultiIndex) else []
        tops = [top for top, *rest in padded if all(each == "" for each in rest)]
        levels = [name for name in self.data.index.names if name is not None]
        return [*columns, *tops, *(name for name in levels if name not in columns)]

    def column(self, label: Hashable) -> Any:
        data = self.data
        return data[label] if label in data.columns else data.index.get_level_values(label)

    def sole_column(self) -> Any:
        by, _ = self.job.labels(self.names())
        return self.column(by[0])

    def plain_columns(self) -> dict[Hashable, Any]:
        """The keys' arrays, if each key is one column with a string for its name. To list the
        names and make a Series of each would take longer than a small sort."""
        frame, by = self.data, self.job.by
        labels = [*listed(by), *listed(self.job.group)]
        if not (
            isinstance(frame, pd.DataFrame) and isinstance(by, (str, list)) and by
        ) or isinstance(self.job.group, tuple):
            return {}
        names: Any = frame.columns
        places = [
            names.get_loc(each) if type(each) is str and each in names else None for each in labels
        ]
        if names.nlevels > 1 or any(type(place) is not int for place in places):
            return {}
        return dict(zip(labels, map(cast(Any, frame)._get_column_array, places), strict=True))

    def run(self) -> Answer:
        job = self.job
        columns = self.plain_columns()
        by, group = job.labels(columns or self.names())
        columns = columns or {label: self.column(label) for label in (*by, *group)}
        if len(by) == 1 and not group and holds_lists(columns[by[0]]):
            return self.rows(columns[by[0]]).run()
        return run_columns(
            job, keys_of(by, group, lambda label, number: key_in_job(job, columns[label], number))
        )

    def take(self, answer: Answer) -> Any:
        if answer.lengths is not None:
            raise DataError(LISTS_IN_TABLE)
        return super().take(answer)

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        _, group = self.job.labels(self.names())
        firsts = {label: self.column(label).array.take(answer.indices) for label in group}
        quantiles = {name: nullable(each) for name, each in columns.items()}
        return pd.DataFrame(firsts).assign(**quantiles)


class Levels(Frame):
    """A MultiIndex, which is a table of its levels. They have numbers, and may have names."""

    def __init__(self, job: Job, data: Any):
        every = data.names if len(set(data.names) - {None}) == data.nlevels else range(data.nlevels)
        super().__init__(job if listed(job.by) else replace(job, by=list(every)), data)

    def names(self) -> list[Hashable]:
        names = [name for name in self.data.names if name is not None]
        return [*names, *(each for each in range(self.data.nlevels) if each not in names)]

    def column(self, label: Hashable) -> Any:
        return self.data.get_level_values(label)


def kind_of_pandas(job: Job, data: Any) -> Kind:
    if isinstance(data, pd.MultiIndex):
        return Levels(job, data)
    return Frame(job, data) if isinstance(data, pd.DataFrame) else Column(job, data)
