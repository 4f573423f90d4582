"""pandas columns and indexes. pandas has one kind of gap, so NaN and null are placed alike."""

from typing import Any

import numpy as np
import pandas as pd

from ..._common.job import Job
from ..._common.libraries import has_pyarrow
from .key import Key, levels_of
from .numpy_keys import key_of_array
from .values import key_of_values

MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def key_of_objects(objects: Any, has_dtype: bool) -> Key:
    if has_pyarrow() and pd.api.types.infer_dtype(objects) == "string" and not has_dtype:
        import pyarrow as pa

        return Key([pa.array(objects, from_pandas=True)])
    values = objects.copy()
    values[pd.isna(objects)] = None
    return key_of_values(values.tolist(), has_dtype)


def masked(values: Any, is_gap: Any) -> Any:
    return np.ma.array(values, mask=is_gap) if is_gap.any() else values


def key_of_stand_ins(values: Any, is_gap: Any) -> Key:
    return levels_of([key_of_array(masked(values, is_gap))])


def key_of_pandas(column: Any, has_dtype: bool = False, is_collated: bool = False) -> Key:
    """Categories keep their order, unless they are unordered strings and a collation is asked."""
    array = getattr(column, "array", column)
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        import pyarrow as pa

        from .arrow_keys import key_of_arrow

        return key_of_arrow(pa.array(array))
    if isinstance(array, pd.Categorical):
        if is_collated and not array.ordered and array.categories.inferred_type == "string":
            return key_of_objects(np.asarray(array), has_dtype)
        return key_of_stand_ins(array.codes, array.isna())
    if isinstance(array, pd.arrays.IntervalArray):
        return levels_of([key_of_pandas(array.left), key_of_pandas(array.right)])
    if hasattr(array, "asi8"):  # times, durations and periods
        return key_of_stand_ins(array.asi8, array.isna())
    if isinstance(array, MASKED):
        return Key([masked(array.to_numpy(array.dtype.type, na_value=0), array.isna())])
    if isinstance(array, (pd.arrays.NumpyExtensionArray, pd.arrays.SparseArray)):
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
