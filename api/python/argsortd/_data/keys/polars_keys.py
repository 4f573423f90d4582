"""Polars' columns, most of which a back end reads as they are."""

from dataclasses import replace

import polars as pl

from .key import Key
from .values import key_of_values

WIDE_INTEGERS = ("Int128", "UInt128")  # which Arrow lacks


def key_of_polars(column: pl.Series) -> Key:
    if str(column.dtype) in WIDE_INTEGERS:
        word = pl.Series([2**64], dtype=column.dtype)
        high = (column // word).cast(pl.Int64 if column.dtype.is_signed_integer() else pl.UInt64)
        return Key([high, (column % word).cast(pl.UInt64)], stand_in=True)
    if column.dtype == pl.Object:  # which Polars exports as addresses
        key = key_of_values(column.to_list())
        return replace(key, columns=[pl.Series(each) for each in key.columns])
    return Key([column])
