"""A key, as columns that a back end can order."""

from dataclasses import dataclass

from ..._common.job import Column


@dataclass(slots=True)
class Key:
    """Its columns, most significant first. If they only `stand_in` for the values, they have the
    values' order but no quantiles."""

    columns: list[Column]
    stand_in: bool = False
    rounds_integers: bool = False  # in its first column


def levels_of(keys: list[Key]) -> Key:
    """One key that compares these in turn."""
    return Key([column for key in keys for column in key.columns], stand_in=True)
