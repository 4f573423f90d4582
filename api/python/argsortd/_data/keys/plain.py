"""A column of any library as numpy's numbers or times, or as Python's values."""

import math
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._common.libraries import has_pyarrow, is_instance
from .key import all_null, masked
from .numbers import UINT64, fit
from .times import AWARE, CLOCKS, DATES, DURATIONS, EPOCH, NAIVE, NAT, UNITS
from .values import GAPS, NUMBERS, is_gap, read

EXACT_IN_FLOAT64 = range(-(2**53), 2**53 + 1)
LETTERS = {NAIVE: "M", AWARE: "M", DURATIONS: "m", CLOCKS: "m"}


class Plain(NamedTuple):
    """Nulls are masked. Its family is what it may be compared with; if that is GAPS, anything."""

    family: str
    array: NDArray[Any]


def is_arrow(column: Any) -> bool:
    return is_instance(column, "pyarrow", "Array", "ChunkedArray")


def is_polars(column: Any) -> bool:
    return is_instance(column, "polars", "Series")


def is_pandas(column: Any) -> bool:
    return is_instance(column, "pandas", "Series", "Index") or is_instance(
        column, "pandas.api.extensions", "ExtensionArray"
    )


def unwrapped(column: Any) -> Any:
    """One of numpy's, pyarrow's or Polars' own, a list, or an array that only pandas has."""
    if is_pandas(column):
        import pandas as pd

        column = getattr(column, "array", column)
        if isinstance(column, pd.arrays.ArrowExtensionArray):
            return column.__arrow_array__()
        if not isinstance(column, (pd.arrays.NumpyExtensionArray, pd.arrays.SparseArray)):
            return column
        column = np.asarray(column)
        if (
            column.dtype == object
            and has_pyarrow()
            and pd.api.types.infer_dtype(column) == "string"
        ):
            import pyarrow as pa

            column = pa.array(column, from_pandas=True)
    if isinstance(column, np.ndarray):
        return column.tolist() if column.dtype.kind in "OSTU" else column
    if is_polars(column):
        return column.to_list() if str(column.dtype) == "Object" else column
    if hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__"):
        import pyarrow as pa

        from ..arrow_import import imported

        column = imported(column)
        return pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    return list(column)


def plain_of_arrow(column: Any) -> Plain | None:
    import pyarrow as pa

    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        has_numbers = plain_of_arrow(pa.chunked_array([], kind.value_type))
        return has_numbers and plain_of_arrow(column.cast(kind.value_type))
    if types.is_null(kind):
        return Plain(GAPS, all_null(len(column)))
    if not types.is_primitive(kind) or types.is_interval(kind):
        return None
    is_time = types.is_temporal(kind)
    stored = column.cast(f"int{kind.bit_width}") if is_time else column
    if column.null_count:
        zero = pa.array(np.zeros(1, stored.type.to_pandas_dtype()))[0]
        array = np.ma.array(stored.fill_null(zero).to_numpy(), mask=column.is_null().to_numpy())
    else:
        array = stored.to_numpy()
    if not is_time:
        return Plain(NUMBERS, array)
    family = AWARE if getattr(kind, "tz", None) else NAIVE
    family = CLOCKS if types.is_time(kind) else DURATIONS if types.is_duration(kind) else family
    return times(family, array, getattr(kind, "unit", "D" if types.is_date32(kind) else "ms"))


def plain_of_polars(column: Any) -> Plain | None:
    dtype = column.dtype
    name = type(dtype).__name__
    if name == "Null":
        return Plain(GAPS, all_null(len(column)))
    is_number = dtype.is_integer() or dtype.is_float() or name == "Boolean"
    if name.endswith("128") or not (is_number or dtype.is_temporal()):
        return None
    stored = column.to_physical()
    if column.has_nulls():
        array = np.ma.array(
            stored.fill_null(strategy="zero").to_numpy(), mask=column.is_null().to_numpy()
        )
    else:
        array = stored.to_numpy()
    if is_number:
        return Plain(NUMBERS, array)
    family = AWARE if getattr(dtype, "time_zone", None) else NAIVE
    family = {"Time": CLOCKS, "Duration": DURATIONS}.get(name, family)
    return times(family, array, getattr(dtype, "time_unit", "D" if name == "Date" else "ns"))


def times(family: str, ticks: NDArray[Any], unit: str) -> Plain:
    return Plain(family, ticks.astype(np.int64, copy=False).view(f"{LETTERS[family]}8[{unit}]"))


def plain_of_pandas(array: Any) -> Plain | None:
    from .pandas_keys import MASKED

    if isinstance(array, MASKED):
        return Plain(NUMBERS, masked(array.to_numpy(array.dtype.type, na_value=0), array.isna()))
    if getattr(array, "tz", None):
        return Plain(AWARE, np.asarray(array.tz_convert(None)))
    return plain_of(np.asarray(array)) if array.dtype.kind in "mM" else None


def plain_of_numbers(numbers: list[Any]) -> NDArray[Any] | None:
    types = set(map(type, numbers))
    integers = [each for each in numbers if type(each) is int]
    if types == {int}:
        dtype = np.int64 if fit(integers) else np.uint64 if fit(integers, UINT64) else None
        return dtype and np.array(numbers, dtype)
    return (
        np.array(numbers, float)
        if types <= {int, float} and fit(integers, EXACT_IN_FLOAT64)
        else None
    )


def plain_of_times(family: str, values: list[Any]) -> Plain | None:
    """In the coarsest unit that counts them all."""
    if family == DATES:
        family, epoch = NAIVE, EPOCH.toordinal()
        values = [each if each is math.nan else (each - epoch) * UNITS["D"] for each in values]
    present = [each for each in values if each is not math.nan]
    step = math.gcd(*present)
    unit = next(name for name in list(UNITS)[1:] if step % UNITS[name] == 0)
    if max(map(abs, present)) // UNITS[unit] >= -NAT:
        return None
    ticks = [NAT if each is math.nan else each // UNITS[unit] for each in values]
    return times(family, np.array(ticks, np.int64), unit)


def plain_of_values(values: list[Any]) -> Plain | None:
    types = set(map(type, values))
    if types & {str, bytes}:
        return None
    if types and types <= {int, float} and (array := plain_of_numbers(values)) is not None:
        return Plain(NUMBERS, array)
    pairs = list(map(read, values))
    family, *others = {name for name, _ in pairs} - {GAPS} or {GAPS}
    is_null = np.array([value is None for _, value in pairs], bool)
    filled = [EPOCH.toordinal() * (family == DATES) if each is None else each for _, each in pairs]
    if family == GAPS:
        return Plain(GAPS, np.ma.array(np.full(len(values), np.nan), mask=is_null))
    if family == NUMBERS and not others and (array := plain_of_numbers(filled)) is not None:
        return Plain(NUMBERS, masked(array, is_null))
    plain = plain_of_times(family, filled) if family in (*LETTERS, DATES) and not others else None
    return plain and plain._replace(array=masked(plain.array, is_null))


def plain_of(column: Any) -> Plain | None:
    """Of an unwrapped column, if numpy can hold its values exactly."""
    if isinstance(column, list):
        return plain_of_values(column)
    if not isinstance(column, np.ndarray):
        if is_polars(column):
            return plain_of_polars(column)
        return plain_of_arrow(column) if is_arrow(column) else plain_of_pandas(column)
    dtype = column.dtype
    if dtype.type.__module__ == "ml_dtypes" and np.can_cast(dtype, np.float32):
        return Plain(NUMBERS, column.astype(np.float32))
    if dtype.kind == "M" and np.datetime_data(dtype)[0] in ("Y", "M"):
        return Plain(NAIVE, column.astype("M8[D]"))
    if dtype.kind in "mM":
        return Plain(NAIVE if dtype.kind == "M" else DURATIONS, column)
    return Plain(NUMBERS, column) if dtype.kind in "biuf" and dtype.itemsize <= 8 else None


def values_of(column: Any) -> list[Any]:
    """Of an unwrapped column. Times keep every digit, and are naive if they were aware."""
    if isinstance(column, list):
        return column
    plain = plain_of(column)
    if isinstance(column, np.ndarray) or (plain and plain.family in LETTERS):
        array = plain.array if plain else column
        return list(array) if array.dtype.kind in "mMf" else array.tolist()
    if is_arrow(column):
        return list(column.to_pylist())
    return list(column.to_list() if is_polars(column) else column)


def holds_rows(column: Any) -> bool:
    if is_polars(column):
        return type(column.dtype).__name__ in ("List", "Array")
    if is_arrow(column) or hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        from ..._common.arrow_types import LISTS

        return isinstance(unwrapped(column).type, LISTS)
    if str(getattr(column, "dtype", "object")) != "object":
        return False
    first = next((each for each in column if not is_gap(each)), None)
    return isinstance(first, list) or getattr(first, "ndim", 0) > 0


def flattened(column: Any) -> tuple[Any, Any]:
    """Its keys; and if they were in rows, the lengths of those."""
    if isinstance(column, np.ndarray) and column.ndim != 1:
        lengths = np.full(math.prod(column.shape[:-1]), column.shape[-1]) if column.ndim else None
        return column.reshape(-1), lengths
    if not holds_rows(column):
        return column, None
    rows = [() if is_gap(row) else row for row in values_of(unwrapped(column))]
    return list(chain.from_iterable(rows)), np.fromiter(map(len, rows), int)
