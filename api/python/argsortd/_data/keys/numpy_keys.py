"""numpy arrays of every dtype that numpy can sort. Masked values are nulls."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.errors import DataError
from .key import Key, levels_of

LONG_DOUBLE_FLOATS = 3  # the float64s that hold the longest mantissa, of 113 bits
EXPONENT_BIAS = 2**15


def with_nans(columns: list[NDArray[Any]], is_nan: NDArray[Any]) -> Key:
    """For values whose NaNs are not those of a float."""
    if is_nan.any():
        columns = [np.where(is_nan, np.nan, 0), *(np.where(is_nan, 0, each) for each in columns)]
    return Key(columns, stand_in=True)


def key_of_long_doubles(array: NDArray[Any]) -> Key:
    """The nearest float64, and then the exact exponent and mantissa for those that it merges."""
    mantissa, exponent = np.frexp(np.where(np.isfinite(array), array, 0))
    signed = np.sign(mantissa) * (exponent + EXPONENT_BIAS)
    with np.errstate(over="ignore", under="ignore"):
        columns = [array.astype(float), np.where(np.isinf(array), array, signed).astype(float)]
    for _ in range(LONG_DOUBLE_FLOATS):
        columns.append(mantissa.astype(float))
        mantissa = mantissa - columns[-1]
    return Key([columns[0], *filter(np.any, columns[1:])])


def key_of_array(array: NDArray[Any], has_dtype: bool = False) -> Key:
    """`array` has one axis."""
    dtype = array.dtype
    if dtype.names:
        return levels_of([key_of_array(array[name]) for name in dtype.names])
    if array.ndim != 1:
        raise DataError(f"a key has one value for each row, but this has the shape {array.shape}")
    if dtype.kind in "OSTU":
        from .values import key_of_values

        return key_of_values(array.tolist(), has_dtype)
    measure = None
    if dtype.kind in "mM":
        from .times import measure_of_numpy

        measure = partial(measure_of_numpy, array)
    if isinstance(array, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(array)
        key = key_of_array(array.data)
        return Key(
            [np.ma.array(each, mask=mask) for each in key.columns], key.stand_in, measure=measure
        )
    if dtype.type.__module__ == "ml_dtypes" and np.can_cast(dtype, np.float32):
        return Key([array.astype(np.float32)])
    if dtype.kind in "mM":
        return replace(with_nans([array.astype(np.int64)], np.isnat(array)), measure=measure)
    if dtype.kind == "c":
        is_nan = np.isnan(array)
        array = np.where(is_nan, 0, array)
        parts = levels_of([key_of_array(array.real), key_of_array(array.imag)])
        return with_nans(parts.columns, is_nan)
    if dtype.kind == "f" and dtype.itemsize > 8:
        return key_of_long_doubles(array)
    if dtype.kind in "biuf":
        return Key([array])
    raise DataError(f"numpy's {dtype} has no order as a key")
