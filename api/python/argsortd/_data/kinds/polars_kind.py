"""Polars' columns and frames."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._common import tuning
from ..._common.errors import DataError
from ..._common.job import INDEX, Answer, Choice, is_plain_polars, listed
from ..._common.operations import GIVEN
from ..columns import by_row, keys_of_table, run_columns, sole, sort_whole
from ..keys.polars_keys import key_of_polars, series_of
from ..take.frames import Pieces, pieces_of_polars, pieces_to_move, take_polars
from .kind import LISTS_IN_TABLE, Kind


def lists_of(items: pl.Series, lengths: NDArray[Any], like: pl.Series) -> pl.Series:
    """Null where `like` is."""
    ends = np.cumsum(lengths, dtype=np.int64)
    bounds = pl.DataFrame({"start": ends - lengths, "end": ends, "is_null": like.is_null()})
    positions = pl.when(~pl.col("is_null")).then(pl.int_ranges("start", "end"))
    return bounds.select(pl.lit(items).implode().list.gather(positions)).to_series()


class Polars(Kind):
    @cached_property
    def first_key(self) -> Any:
        return self.data

    def names(self) -> Any:
        return self.data.columns if isinstance(self.data, pl.DataFrame) else None

    def column(self, label: Any) -> Any:
        return self.data[label] if isinstance(self.data, pl.DataFrame) else self.data

    def run(self) -> Answer:
        data = self.data
        if isinstance(data, pl.DataFrame):
            keys = keys_of_table(
                self.job, data.columns, lambda label, _: key_of_polars(data[str(label)])
            )
        else:
            self.job.refuse_columns()
            keys = sole(key_of_polars(data))
        self.first_key = keys.by[0][1].columns[0]
        return run_columns(self.job, keys)

    def with_sorted_flag(self, taken: Any) -> Any:
        """On the first key, if its order is Polars' own, in which NaN is the greatest number."""
        job = self.job
        if (
            job.operation.shape is GIVEN
            or "cluster" in job.options
            or listed(job.group)
            or job.word("collate") not in (None, "binary")
        ):
            return taken
        is_frame = isinstance(taken, pl.DataFrame)
        key = taken.get_column(job.labels(taken.columns)[0][0]) if is_frame else taken
        dtype, descending = key.dtype, job.word("order") in ("desc", "descending")
        if not (
            dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.String, pl.Binary, pl.Boolean)
        ):
            return taken
        if dtype.is_float() and descending != (job.word("nan") == "first") and key.is_nan().any():
            return taken
        key = key.set_sorted(descending=descending)
        return taken.replace_column(taken.get_column_index(key.name), key) if is_frame else key

    def pieces(self) -> Pieces | None:
        return pieces_to_move(self.data, self.job, pieces_of_polars)

    def sort(self) -> Any:
        """Polars would join a frame's chunks to export it, and in the caller's own frame."""
        data = self.data
        if not (
            isinstance(data, pl.DataFrame)
            and 0 < data.estimated_size() < tuning.WHOLE_BELOW
            and all(map(is_plain_polars, dtypes := data.dtypes))
            and max(data.n_chunks("all")) == 1
        ):
            return super().sort()
        taken = sort_whole(self.job, data, data.columns, lambda at: not dtypes[at].is_nested())
        return super().sort() if taken is None else self.with_sorted_flag(taken)

    def run_and_take(self) -> tuple[Any, Answer]:
        taken, answer = super().run_and_take()
        return self.with_sorted_flag(taken) if answer.taken else taken, answer

    def take(self, answer: Answer) -> Any:
        data = self.data
        if answer.lengths is None:
            return self.with_sorted_flag(take_polars(data, answer.indices, self.job))
        if isinstance(data, pl.DataFrame):
            raise DataError(LISTS_IN_TABLE)
        orders = lists_of(pl.Series(answer.indices), answer.lengths, data)
        return data.cast(pl.List(data.dtype.inner)).list.gather(orders)

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        from ..take.nulls import take_polars_or_null

        return take_polars_or_null(self.data, choice, self.job)

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        series, job = series_of(numbers), self.job
        if not job.has_fractions:
            dtype = INDEX if job.index_dtype is None else job.index_dtype
            series = series.cast(pl.Series(np.empty(0, dtype)).dtype)
        if answer.lengths is not None:
            series = lists_of(series, answer.lengths, self.first_key)
        label = job.operation.result if answer.indices is None else "indices"
        return series.alias(label if isinstance(self.data, pl.DataFrame) else self.data.name)

    def inverse(self, answer: Answer) -> Any:
        places = super().inverse(answer)
        return places.alias("inverse") if isinstance(self.data, pl.DataFrame) else places

    def ranks(self, answer: Answer) -> Any:
        return self.wrap(answer.values, answer)

    def counts(self, answer: Answer) -> Any:
        counts = super().counts(answer)
        if answer.lengths is None:
            return counts
        return by_row(counts, answer.lengths, self.first_key.is_null().to_numpy())

    def buffers(self) -> Iterable[Any]:
        columns = self.data.get_columns() if isinstance(self.data, pl.DataFrame) else [self.data]
        plain = [
            each for each in columns if each.dtype.is_numeric() and not each.dtype.is_decimal()
        ]
        chunks = [chunk for each in plain if not each.has_nulls() for chunk in each.get_chunks()]
        return [chunk.to_numpy() for chunk in chunks if "128" not in str(chunk.dtype)]

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        _, group = self.job.labels(self.data.columns)
        firsts = pl.DataFrame([self.data[label] for label in group])[pl.Series(answer.indices)]
        return firsts.with_columns(series_of(each).alias(name) for name, each in columns.items())
