"""pandas columns and indexes. pandas has one kind of gap, so NaN and null are placed alike."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._common.job import Job
from ..._common.libraries import has_pyarrow, require
from .key import Key, Measure, levels_of, masked
from .numpy_keys import key_of_array

require("pandas", (2, 1), "sorting pandas' data")

MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def key_of_objects(objects: Any, has_dtype: bool) -> Key:
    if has_pyarrow() and pd.api.types.infer_dtype(objects) == "string" and not has_dtype:
        import pyarrow as pa

        return Key([pa.array(objects, from_pandas=True)])
    from .values import key_of_values

    values = objects.copy()
    values[pd.isna(objects)] = None
    return key_of_values(values.tolist(), has_dtype)


def key_of_stand_ins(values: Any, is_gap: Any) -> Key:
    return levels_of([key_of_array(masked(values, is_gap))])


def measure_of_pandas(array: Any) -> Measure:
    """Of datetimes or timedeltas."""
    from .times import measure_of_numpy

    zone = getattr(array, "tz", None)
    column, restore, _ = measure_of_numpy(np.asarray(array.tz_convert(None) if zone else array))

    def restore_zone(found: Any) -> Any:
        times: Any = pd.Series(restore(found)).array
        return times.tz_localize("UTC").tz_convert(zone) if zone else times

    return Measure(column, restore_zone)


def measure_of_arrow_backed(measure: Any) -> Measure:
    inner: Measure = measure()
    return inner._replace(restore=lambda found: pd.arrays.ArrowExtensionArray(inner.restore(found)))


def key_of_pandas(column: Any, has_dtype: bool = False, is_collated: bool = False) -> Key:
    """Categories keep their order, unless they are unordered strings and a collation is asked."""
    array = getattr(column, "array", column)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        import pyarrow as pa

        from .arrow_keys import key_of_arrow

        key = key_of_arrow(pa.array(array))
        return replace(key, measure=key.measure and partial(measure_of_arrow_backed, key.measure))
    if isinstance(array, pd.Categorical):
        if is_collated and not array.ordered and array.categories.inferred_type == "string":
            return key_of_objects(np.asarray(array), has_dtype)
        return key_of_stand_ins(array.codes, array.isna())
    if isinstance(array, pd.arrays.IntervalArray):
        return levels_of([key_of_pandas(array.left), key_of_pandas(array.right)])
    if hasattr(array, "asi8"):  # times, durations and periods
        measure = partial(measure_of_pandas, array) if array.dtype.kind in "mM" else None
        ticks = array.asi8  # of which NaT is the least; that is quicker to look for than to mark
        gaps = array.isna() if ticks.min(initial=0) == np.iinfo(np.int64).min else np.False_
        return replace(key_of_stand_ins(ticks, gaps), measure=measure)
    if isinstance(array, MASKED):
        return Key([masked(array.to_numpy(array.dtype.type, na_value=0), array.isna())])
    if isinstance(array, (np.ndarray, pd.arrays.NumpyExtensionArray, pd.arrays.SparseArray)):
        values = np.asarray(array)
        return key_of_objects(values, has_dtype) if values.dtype == object else key_of_array(values)
    # This is how pandas asks another library's type for its order.
    return key_of_stand_ins(array._values_for_argsort(), np.asarray(array.isna()))


def key_in_job(job: Job, column: Any, number: int | None) -> Key:
    """`number` is its place in `by`, or None for a group."""
    if number is None:
        return key_of_pandas(column)
    collate = str(job.option_of_key("collate", number) or "binary")
    return key_of_pandas(column, "dtype" in job.options, collate.lower() != "binary")
