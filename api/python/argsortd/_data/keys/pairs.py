"""Two columns, of any libraries and types, as one key that compares their values exactly."""

from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._common.copying import converted, copy_into
from ..._common.errors import DataError
from ..._common.job import Chunks, Job
from ..._common.libraries import has_pyarrow, is_instance
from .key import Key, all_null, masked
from .numpy_keys import key_of_array
from .plain import (
    EXACT_IN_FLOAT64,
    Plain,
    is_arrow,
    is_polars,
    plain_of,
    unwrapped,
    values_of,
)
from .times import NAT, UNITS, is_time, read_time
from .values import GAPS, is_gap, key_of_values

POLARS_TEXTS = ("String", "Binary", "Categorical", "Enum")
TEXTS = {
    **dict.fromkeys(["string", "large_string", "string_view"], "large_string"),
    **dict.fromkeys(["binary", "large_binary", "binary_view"], "large_binary"),
}


class Pairing(NamedTuple):
    job: Job
    is_key: bool  # or else a group, of which only equality matters
    is_collated: bool = False
    has_one_gap: bool = False  # NaN and null are one, as in pandas
    needs_distances: bool = False


class Joined(NamedTuple):
    key: Key
    tick: int | None = None  # in attoseconds, if it is of times


def tick_of(dtype: np.dtype[Any]) -> int | None:
    if dtype.kind not in "mM":
        return None
    unit, step = np.datetime_data(dtype)
    if unit not in UNITS:
        raise DataError(f"a {dtype} has no fixed length")
    return UNITS[unit] * step


def extremes(numbers: NDArray[Any]) -> tuple[Any, Any]:
    return numbers.min(initial=0).item(), numbers.max(initial=0).item()


def holds(dtype: np.dtype[Any], array: NDArray[Any]) -> bool:
    """Whether it has each of the array's values."""
    if array.dtype == dtype:
        return True
    values = np.ma.compressed(array)
    if dtype.kind in "mM":
        ticks = values[~np.isnat(values)].astype(np.int64)
        ratio = Fraction(tick_of(values.dtype) or 0, tick_of(dtype)) if len(ticks) else Fraction(1)
        if max(ratio.numerator, ratio.denominator) >= -NAT:  # numpy could not convert them
            return False
        is_whole = ratio.denominator == 1 or not (ticks % ratio.denominator).any()
        return is_whole and all(abs(each) * ratio.numerator < -NAT for each in extremes(ticks))
    if dtype.kind == "f":
        is_exact = values.dtype.kind == "f" or all(
            each in EXACT_IN_FLOAT64 for each in extremes(values)
        )
        return is_exact and np.can_cast(values.dtype, dtype)
    if dtype.kind == "b" or (values.dtype.kind == "f" and (values != np.trunc(values)).any()):
        return False
    return all(np.iinfo(dtype).min <= each <= np.iinfo(dtype).max for each in extremes(values))


def common_dtype(arrays: list[NDArray[Any]]) -> np.dtype[Any] | None:
    dtypes = [each.dtype.newbyteorder("=") for each in arrays]
    if len(arrays[1]) > len(arrays[0]):  # so that the shorter is converted, if it can be
        dtypes.reverse()
    if dtypes[0].kind not in "mM":
        dtypes.append(np.result_type(*dtypes))
    return next((each for each in dtypes if all(holds(each, array) for array in arrays)), None)


def concatenated(job: Job, arrays: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    whole, cut = job.backend.empty((sum(map(len, arrays)),), dtype), len(arrays[0])
    with np.errstate(invalid="ignore"):  # of what is masked
        for part, array in zip((whole[:cut], whole[cut:]), arrays, strict=True):
            copy_into(part, np.ma.getdata(array))
    if not any(map(np.ma.is_masked, arrays)):
        return whole
    return np.ma.array(whole, mask=np.concatenate(list(map(np.ma.getmaskarray, arrays))))


def like(gaps: NDArray[Any], dtype: np.dtype[Any]) -> Any:
    """Nulls and NaNs, in a type that goes with that."""
    if dtype.kind in "mM":
        return masked(
            np.full(len(gaps), NAT).view(dtype.newbyteorder("=")), np.ma.getmaskarray(gaps)
        )
    return all_null(len(gaps), dtype) if np.ma.getmaskarray(gaps).all() else gaps


def has_gaps(array: NDArray[Any]) -> bool:
    """Nulls, or NaT, which is no integer."""
    if np.ma.is_masked(array) or array.dtype.kind not in "mM":
        return bool(np.ma.is_masked(array))
    return bool(array.view(array.dtype.byteorder + "i8").min(initial=0) == NAT)


def join_plain(pairing: Pairing, sides: list[Plain]) -> Joined | None:
    family, *others = sorted({each.family for each in sides} - {GAPS} or {GAPS})
    if others:
        raise DataError(
            f"one side has {family} and the other {others[0]}, which cannot be compared"
        )
    model = next(each.array.dtype for each in sides if each.family == family)
    arrays = [like(array, model) if name == GAPS else array for name, array in sides]
    if (dtype := common_dtype(arrays)) is None:
        return None
    tick = tick_of(dtype) if pairing.needs_distances else None
    if not any(map(has_gaps, arrays)):
        stored = np.dtype(np.int64) if dtype.kind in "mM" else dtype
        arrays = [converted(np.ma.getdata(each), dtype).view(stored) for each in arrays]
        is_local = pairing.job.backend.is_local
        return Joined(
            Key([Chunks(arrays) if is_local else concatenated(pairing.job, arrays, stored)]), tick
        )
    whole = concatenated(pairing.job, arrays, dtype)
    if dtype.kind in "fmM" and pairing.has_one_gap:
        whole = np.ma.filled(whole, np.nan if dtype.kind == "f" else dtype.type("NaT"))
    if dtype.kind not in "mM":
        return Joined(Key([whole]))
    if pairing.needs_distances or pairing.has_one_gap:
        return Joined(Key([np.ma.masked_equal(whole.view(np.int64), NAT)]), tick)
    return Joined(key_of_array(whole))


def levels_and_codes(pairing: Pairing, column: Any) -> tuple[list[Any], NDArray[Any]] | None:
    """Of categories that sort as they were declared. A null's code is -1."""
    if is_instance(column, "pandas", "Categorical"):
        is_text = column.categories.inferred_type == "string"
        if not (pairing.is_collated and is_text and not column.ordered):
            return column.categories.tolist(), column.codes
    elif is_polars(column) and type(column.dtype).__name__ == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return column.dtype.categories.to_list(), codes
    elif is_arrow(column) and getattr(column.type, "ordered", False) and column.num_chunks:
        from .arrow_keys import with_one_dictionary

        whole = with_one_dictionary(column).combine_chunks()
        return whole.dictionary.to_pylist(), whole.indices.cast("int64").fill_null(-1).to_numpy()
    return None


def name_of(level: Any) -> Any:
    """Equal times of two libraries may not hash alike."""
    return read_time(level) if is_time(level) else level


def join_categories(pairing: Pairing, first: Any, second: Any) -> Joined | None:
    """The second's values take the first's codes."""
    ours = levels_and_codes(pairing, first)
    theirs = ours and levels_and_codes(pairing._replace(is_collated=False), second)
    if not ours or not (theirs or pairing.is_key):
        return None
    levels, codes = theirs or (values_of(second), np.arange(len(second)))
    places = {name_of(level): place for place, level in enumerate(ours[0])}
    known = len(ours[0])

    def recoded(given: list[Any], old: NDArray[Any]) -> Any:
        new = [
            -1 if is_gap(each) else places.setdefault(name_of(each), known + len(places))
            for each in given
        ]
        return np.array([*new, -1], np.int32)[old]

    whole = concatenated(pairing.job, [recoded(*ours), recoded(levels, codes)], np.dtype(np.int32))
    if pairing.is_key and (stray := whole[len(first) :] >= known).any():
        raise DataError(f"{levels[codes[stray.argmax()]]!r} is not one of the key's categories")
    return Joined(Key([masked(whole, whole < 0)], stand_in=True))


def join_alike(pairing: Pairing, first: Any, second: Any) -> Joined | None:
    """Arrow's and Polars' columns of one type become chunks, with no copy."""
    if is_polars(first) and is_polars(second) and first.dtype == second.dtype:
        from ..take.frames import appended
        from .polars_keys import key_of_polars

        key = key_of_polars(appended(first, second))
    elif is_arrow(first) and is_arrow(second) and first.type == second.type:
        from ..take.arrow import joined
        from .arrow_keys import key_of_arrow

        if getattr(first.type, "ordered", False):  # whose codes need not agree
            return None
        key = key_of_arrow(joined([first, second]))
    else:
        return None
    plain = plain_of(first[:0]) if pairing.needs_distances else None
    return Joined(Key(key.columns, key.stand_in), plain and tick_of(plain.array.dtype))


def as_text(column: Any, is_for_arrow: bool) -> Any:
    """Strings or bytes, in the one type that that library has for all such. Otherwise None."""
    if is_instance(column, "pandas", "Categorical"):
        column = unwrapped(column.categories.array.take(column.codes, allow_fill=True))
    if isinstance(column, list):
        if set(map(type, column)) - {type(None)} not in ({str}, {bytes}):
            return None
    elif not (
        is_arrow(column) or (is_polars(column) and type(column.dtype).__name__ in POLARS_TEXTS)
    ):
        return None
    if not is_for_arrow:
        import polars as pl

        series = pl.Series(column)
        is_coded = isinstance(series.dtype, (pl.Categorical, pl.Enum))
        return series.cast(pl.String) if is_coded else series
    import pyarrow as pa

    column = unwrapped(column.to_arrow() if is_polars(column) else column)
    if isinstance(column, list):
        is_bytes = any(isinstance(each, bytes) for each in column)
        return pa.chunked_array([column], pa.large_binary() if is_bytes else pa.large_string())
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    wide = TEXTS.get(str(kind))
    return wide and column.cast(wide)


def join_text(pairing: Pairing, first: Any, second: Any) -> Joined | None:
    is_for_arrow = is_arrow(first) or is_arrow(second)
    if not (is_for_arrow or is_polars(first) or is_polars(second)):
        return None
    return join_alike(pairing, as_text(first, is_for_arrow), as_text(second, is_for_arrow))


def join_arrays(pairing: Pairing, first: Any, second: Any) -> Joined | None:
    if (ours := plain_of(first)) and (theirs := plain_of(second)):
        return join_plain(pairing, [ours, theirs])
    if (
        isinstance(first, np.ndarray)
        and isinstance(second, np.ndarray)
        and first.dtype == second.dtype
    ):
        whole = (np.ma if np.ma.isMA(first) or np.ma.isMA(second) else np).concatenate(
            [first, second]
        )
        return Joined(Key(key_of_array(whole).columns, stand_in=True))
    return None


def join_values(pairing: Pairing, first: Any, second: Any) -> Joined:
    """Slow, but it compares whatever Python does."""
    values = values_of(first) + values_of(second)
    if pairing.has_one_gap:
        values = [None if is_gap(each) else each for each in values]
    types = set(map(type, values)) - {type(None)}
    if pairing.needs_distances and Decimal in types and types <= {Decimal, int} and has_pyarrow():
        import pyarrow as pa

        return Joined(Key([pa.array([each if each is None else Decimal(each) for each in values])]))
    return Joined(Key(key_of_values(values).columns, stand_in=True))


def join(pairing: Pairing, first: Any, second: Any) -> Joined:
    """The first column's values, and then the second's."""
    first, second = unwrapped(first), unwrapped(second)
    for attempt in join_alike, join_categories, join_arrays, join_text:
        if joined := attempt(pairing, first, second):
            return joined
    return join_values(pairing, first, second)
