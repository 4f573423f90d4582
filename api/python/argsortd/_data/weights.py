"""The weights of quantiles, as one column with a value for each key."""

from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from .._common.errors import DataError
from .._common.job import Column, labels_in, listed
from .keys.key import masked
from .keys.plain import flattened, is_arrow, is_pandas, is_polars, plain_of, unwrapped
from .keys.values import GAPS, NUMBERS
from .kinds import kind_of
from .kinds.arrays import Array
from .kinds.kind import Kind


def named(kind: Kind, name: Hashable) -> Any:
    """The column is then no candidate for the key."""
    job, names = kind.job, list(kind.names())
    (label,) = labels_in([name], names)
    if not listed(job.by):
        job.by, _ = job.labels(each for each in names if each != label)
    return kind.column(label)


def like_array(kind: Array, weights: Any) -> Any:
    """As numpy takes them: in the array's shape, or along its axis."""
    given = np.asanyarray(weights)
    if given.shape == kind.source.shape:
        return Array(kind.job, given).data.reshape(-1)
    if given.shape == kind.data.shape[-1:]:
        return given[np.arange(kind.data.size) % max(len(given), 1)]
    raise DataError(f"the weights have the shape {given.shape}, and the data {kind.source.shape}")


def given_apart(kind: Kind, weights: Any) -> Any:
    own = kind_of(replace(kind.job, by=None, group=None, axis=-1, options={}), weights)
    if own.names() is not None:
        raise DataError("weights must be one column, or the name of one")
    if isinstance(kind, Array):
        return like_array(kind, own.column(None))
    column, lengths = flattened(own.column(None))
    is_table = kind.names() is not None
    keys, rows = flattened(range(kind.length()) if is_table else kind.column(None))
    if len(column) != len(keys) or np.size(lengths) != np.size(rows) or np.any(lengths != rows):
        raise DataError(f"there must be a weight for each of the {len(keys)} keys, in their shape")
    return column


def weights_for(kind: Kind, weights: Any) -> Column:
    is_name = isinstance(weights, (str, int)) or (
        isinstance(weights, tuple) and weights in list(kind.names() or ())
    )
    if is_name and kind.names() is None and kind.length():
        raise DataError("weights names a column of a table, and this data has none")
    if is_name and kind.names() is None:
        return None
    given = named(kind, weights) if is_name else given_apart(kind, weights)
    column = unwrapped(given)
    if is_arrow(column) or is_polars(column):
        return column
    if isinstance(column, list):  # they are added as floats anyway
        column = [float(each) if isinstance(each, (int, Decimal)) else each for each in column]
    if not (plain := plain_of(column)) or plain.family not in (NUMBERS, GAPS):
        raise DataError("weights must be numbers")
    has_nans_for_nulls = is_pandas(given) and plain.array.dtype.kind == "f"
    return masked(plain.array, np.isnan(plain.array)) if has_nans_for_nulls else plain.array
