"""pyarrow columns, most of which a back end reads as they are."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ..._common.arrow_types import LISTS
from ..._common.errors import DataError
from ..._common.libraries import is_instance
from ..arrow_import import imported
from ..take.arrow import take
from .key import Key, Measure


def with_one_dictionary(column: Any) -> Any:
    """An order by position holds across chunks only if each dictionary begins the longest."""
    longest = max((chunk.dictionary for chunk in column.chunks), key=len)
    if not all(
        chunk.dictionary.equals(longest[: len(chunk.dictionary)]) for chunk in column.chunks
    ):
        raise DataError("the chunks of an ordered dictionary disagree on its order")
    return pa.chunked_array(
        pa.DictionaryArray.from_arrays(chunk.indices, longest, ordered=True, safe=False)
        for chunk in column.chunks
    )


def without_runs(chunk: Any) -> Any:
    positions = chunk.run_ends.to_numpy().searchsorted(
        range(chunk.offset, chunk.offset + len(chunk)), "right"
    )
    return take(chunk.values, positions)


def restore_arrow(kind: Any, found: Any) -> Any:
    if pa.types.is_decimal(kind):
        from .numbers import decimals_of

        return pa.array(decimals_of(found, kind.scale), kind)
    ticks = np.ma.filled(found, 0).astype(f"i{kind.bit_width // 8}")
    return pa.array(ticks, mask=np.ma.getmaskarray(found)).view(kind)


def key_of_arrow(column: Any) -> Key:
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    kind = column.type
    if pa.types.is_run_end_encoded(kind):
        return key_of_arrow(pa.chunked_array(map(without_runs, column.chunks), kind.value_type))
    if pa.types.is_dictionary(kind) and kind.ordered and column.num_chunks > 1:
        return Key([with_one_dictionary(column)])
    values = kind.value_type if isinstance(kind, LISTS) else kind
    is_decimal = pa.types.is_decimal(values)
    if is_decimal or (pa.types.is_temporal(values) and not pa.types.is_interval(values)):
        return Key(
            [column], measure=partial(Measure, column, partial(restore_arrow, values), is_decimal)
        )
    return Key([column], stand_in=isinstance(kind, pa.BaseExtensionType))


def key_of_exported(column: Any) -> Key:
    if is_instance(column, "polars", "Series"):
        from .polars_keys import key_of_polars

        key = key_of_polars(column)
        if key.measure:
            return key_of_arrow(column.to_arrow())
        return replace(key, columns=[each.to_arrow() for each in key.columns])
    return key_of_arrow(imported(column))
