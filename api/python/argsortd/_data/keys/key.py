"""A key, as columns that a back end can order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._common.job import Column


class Measure(NamedTuple):
    """Times or decimals, as a back end takes them for quantiles. Those come back as integers, one
    axis of which, perhaps masked, `restore` turns into a column of the key's own kind."""

    column: Column
    restore: Callable[[Any], Any]
    is_decimal: bool = False  # and so comes back as floats, unless it is picked


@dataclass(slots=True, eq=False, repr=False)
class Key:
    """Its columns, most significant first. If they only `stand_in` for the values, they have the
    values' order, and quantiles only if there is a way to `measure` them."""

    columns: list[Column]
    stand_in: bool = False
    rounds_integers: bool = False  # in its first column
    measure: Callable[[], Measure] | None = None


def masked(values: Any, is_null: Any) -> Any:
    return np.ma.array(values, mask=is_null) if is_null.any() else values


def all_null(shape: Any, dtype: Any = bool) -> Any:
    return np.ma.array(np.zeros(shape, dtype), mask=True)


def levels_of(keys: list[Key]) -> Key:
    """One key that compares these in turn."""
    return Key([column for key in keys for column in key.columns], stand_in=True)
