"""Polars' columns, most of which a back end reads as they are."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .key import Key, Measure

WIDE_INTEGERS = ("Int128", "UInt128")  # which Arrow lacks


def series_of(numbers: Any) -> pl.Series:
    """NaN and masked values are nulls."""
    if isinstance(numbers, pl.Series):
        return numbers
    series = pl.Series(np.ma.getdata(numbers), nan_to_null=True)
    return series.scatter(np.flatnonzero(numbers.mask), None) if np.ma.isMA(numbers) else series


def restore_polars(dtype: Any, found: Any) -> pl.Series:
    if dtype.is_decimal():
        from .numbers import decimals_of

        return pl.Series(decimals_of(found, dtype.scale), dtype=dtype)
    return series_of(found).cast(dtype)


def key_of_polars(column: pl.Series) -> Key:
    if str(column.dtype) in WIDE_INTEGERS:
        word = pl.Series([2**64], dtype=column.dtype)
        high = (column // word).cast(pl.Int64 if column.dtype.is_signed_integer() else pl.UInt64)
        return Key([high, (column % word).cast(pl.UInt64)], stand_in=True)
    if column.dtype == pl.Object:  # which Polars exports as addresses
        from .values import key_of_values

        key = key_of_values(column.to_list())
        return replace(key, columns=[pl.Series(each) for each in key.columns], measure=None)
    values = getattr(column.dtype, "inner", column.dtype)
    if values.is_temporal() or values.is_decimal():
        restore = partial(restore_polars, values)
        return Key([column], measure=partial(Measure, column, restore, values.is_decimal()))
    return Key([column])
