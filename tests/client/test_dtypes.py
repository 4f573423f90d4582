"""Every key type, in every role, against the stable sort of the library that it comes from."""

import os
import zlib
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_series_equal

from support.dtypes import ARROW, NUMPY, PANDAS, POLARS, PYTHON

ROWS = 60
ROW_NUMBERS = list(range(ROWS))
NANS = [float("nan"), np.float32("nan"), pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN")]
NULLS = [None, pd.NA, np.ma.masked]


@pytest.fixture
def rng(request):
    seed = int(os.environ.get("TEST_SEED", 0))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])


@pytest.fixture(params=[0, 0.2], ids=["whole", "gaps"])
def is_gap(request, rng):
    return rng.random(ROWS) < request.param


def python_order(values, order, is_nan, is_null):
    """`sorted`, with our places for the gaps."""
    present = np.flatnonzero(~is_nan & ~is_null).tolist()
    ordered = sorted(present, key=values.__getitem__, reverse=order == "desc")
    return ordered + np.flatnonzero(is_nan).tolist() + np.flatnonzero(is_null).tolist()


@pytest.mark.parametrize("name", PYTHON)
def test_python(client, rng, is_gap, name):
    pool, minor = PYTHON[name], rng.integers(0, 2, ROWS).tolist()
    is_nan = is_gap & (rng.random(ROWS) < 0.5)
    is_null = is_gap & ~is_nan
    pools = [
        NANS if nan else NULLS if null else pool for nan, null in zip(is_nan, is_null, strict=True)
    ]
    values = [each[rng.integers(len(each))] for each in pools]
    columns = {"k": values, "minor": minor, "row": ROW_NUMBERS}
    tuples = list(zip(*columns.values(), strict=True))
    records = [dict(zip(columns, row, strict=True)) for row in tuples]
    for order in ("asc", "desc"):
        right = python_order(values, order, is_nan, is_null)
        assert client.sort(columns, "k", order=order)["row"] == right
        assert [each["row"] for each in client.sort(records, "k", order=order)] == right
        assert [row for *_, row in client.sort(tuples, 0, order=order)] == right
        assert client.argsort([values, [], values], order=order) == [right, [], right]
        if name != "tuple":  # a list of tuples is rows
            assert client.argsort(values, order=order) == right
        by_minor = sorted(right, key=minor.__getitem__)
        assert client.argsort(columns, ["minor", "k"], order=["asc", order]) == by_minor
    ascending = python_order(values, "asc", is_nan, is_null)
    assert client.argsort(columns, "row", group="k") == ascending
    ranks = client.rank(columns, "k", missing="keep")
    assert ranks == [None if gap else ascending.index(row) for row, gap in enumerate(is_gap)]
    gaps_first = client.argsort(columns, "k", nan="first", nulls="first")
    assert gaps_first[: is_gap.sum()] == [*np.flatnonzero(is_null), *np.flatnonzero(is_nan)]


# In a list these are rows, or have no order, or are beyond float64.
UNLISTED = {"structured", "longdouble", *(name for name in NUMPY if name.endswith("tuple"))}


def numpy_order(keys):
    is_foreign = keys.dtype.type.__module__ == "ml_dtypes"  # whose own sort misplaces NaN
    return np.argsort(keys.astype(float) if is_foreign else keys, kind="stable")


@pytest.mark.parametrize("name", NUMPY)
def test_numpy(client, rng, is_gap, name):
    keys = NUMPY[name][rng.integers(0, len(NUMPY[name]), ROWS)]
    present = np.flatnonzero(~is_gap)
    right = [*present[numpy_order(keys[present])], *np.flatnonzero(is_gap)]
    forms = [np.ma.array(keys, mask=is_gap)] + [keys] * (not is_gap.any())
    if is_gap.any() and (keys.dtype.kind in "fcmM" or "float" in keys.dtype.name):
        forms.append(keys.copy())
        forms[-1][is_gap] = "NaT" if keys.dtype.kind in "mM" else np.nan
        assert_array_equal(numpy_order(forms[-1]), right)
    for form in forms:
        assert_array_equal(client.argsort(form), right)
        result = client.sort(form)
        assert (type(result), result.dtype) == (type(form), form.dtype)
        assert repr(result.tolist()) == repr(form[right].tolist())
        assert_array_equal(client.argsort(form.reshape(-1, 1).repeat(2, 1), axis=0).T, [right] * 2)
        table = {"k": form, "row": ROW_NUMBERS}
        assert client.argsort(table, "k") == client.argsort(table, "row", group="k") == right
        if keys.dtype.kind != "c" and name not in UNLISTED:
            assert client.argsort(list(form)) == right


def pandas_column(rng, is_gap, name):
    pool = PANDAS[name]
    picks = rng.integers(0, len(pool), ROWS)
    column = pool.reindex(np.where(is_gap, -1, picks)) if is_gap.any() else pool.take(picks)
    return column.set_axis(rng.permutation(ROWS)).rename("k")


@pytest.mark.parametrize("name", PANDAS)
def test_pandas(client, rng, is_gap, name):
    series = pandas_column(rng, is_gap, name)
    frame = series.to_frame().assign(minor=rng.integers(0, 2, ROWS), row=ROW_NUMBERS)
    for order, place in (("asc", "last"), ("desc", "last"), ("desc", "first")):
        options = {"ascending": order == "asc", "na_position": place, "kind": "stable"}
        result = client.sort(series, order=order, nulls=place)
        assert_series_equal(result, series.sort_values(**options))
        right = frame.sort_values("k", **options).row.tolist()
        assert client.argsort(frame, "k", order=order, nan=place).tolist() == right
        by_minor = sorted(right, key=frame.minor.tolist().__getitem__)
        both = client.argsort(frame, ["minor", "k"], order=["asc", order], nulls=place)
        assert both.tolist() == by_minor
    right = frame.sort_values("k", kind="stable").row.tolist()
    assert client.argsort(frame, "row", group="k").tolist() == right
    assert client.argsort(series.array).tolist() == right
    assert client.argsort({"k": series}) == right
    if name not in ("float16", "longdouble", "clongdouble"):  # which no index may hold
        index = pd.Index(series, tupleize_cols=False)
        assert client.argsort(index).tolist() == right
        assert client.sort(frame[["row"]].set_axis(index), "k").row.tolist() == right
    distinct = client.unique(series)
    assert distinct.index.tolist() == series.iloc[right].pipe(first_of_each).index.tolist()


def first_of_each(ordered):
    values, is_gap = ordered.tolist(), ordered.isna().tolist()
    repeats = [
        row > 0 and (is_gap[row - 1] if is_gap[row] else values[row] == values[row - 1])
        for row in ROW_NUMBERS
    ]
    return ordered[~np.array(repeats)]


@pytest.mark.parametrize("name", ["int64", "str", "category", "cut", "M8[ns]", "Float64", "period"])
def test_a_multiindex(client, rng, is_gap, name):
    levels = [pandas_column(rng, is_gap, name), rng.integers(0, 3, ROWS)]
    for index in (pd.MultiIndex.from_arrays(levels), pd.MultiIndex.from_arrays(levels[::-1])):
        for order in ("asc", "desc"):
            right = index.to_frame(index=False).set_axis([0, 1], axis=1)
            right = right.sort_values([0, 1], ascending=order == "asc").index
            assert client.argsort(index, order=order).tolist() == right.tolist()
        assert client.sort(index).equals(index.sort_values())
        backwards = client.sort(index, order="desc", nulls="first")  # pandas only reverses
        assert backwards.equals(index.sort_values(ascending=False))


@pytest.mark.parametrize("name", POLARS)
def test_polars(client, rng, is_gap, name):
    picks = pl.Series(pa.array(rng.integers(0, len(POLARS[name]), ROWS), mask=is_gap))
    series = POLARS[name].gather(picks).alias("k")
    frame = pl.DataFrame({"k": series, "minor": rng.integers(0, 2, ROWS), "row": ROW_NUMBERS})
    for order, place in (("asc", "last"), ("desc", "last"), ("desc", "first")):
        options = {"nulls_last": place == "last", "maintain_order": True}
        right = frame.sort("k", descending=order == "desc", **options)
        assert client.sort(series, order=order, nulls=place).equals(right["k"], check_dtypes=True)
        assert client.sort(frame, "k", order=order, nulls=place).equals(right)
        right = frame.sort(["k", "minor"], descending=[order == "desc", False], **options)
        assert client.sort(frame, ["k", "minor"], order=[order, "asc"], nulls=place).equals(right)
    right = frame.sort("k", nulls_last=True, maintain_order=True)["row"].to_list()
    assert client.argsort(frame, "row", group="k").to_list() == right
    assert client.argsort({"k": series}) == right
    values, is_null = series.to_list(), series.is_null().to_numpy()
    assert client.argsort(values) == python_order(values, "asc", np.zeros(ROWS, bool), is_null)


# pyarrow sorts these only as their plainer twins.
TWINS = {
    "float16": pa.float32(),
    "string_view": pa.string(),
    "binary_view": pa.binary(),
    "dictionary": pa.string(),
    "decimal32": pa.decimal128(5, 2),
    "decimal64": pa.decimal128(5, 2),
}


@pytest.mark.parametrize("name", ARROW)
def test_pyarrow(client, rng, is_gap, name):
    pool, picks = ARROW[name], rng.integers(0, len(ARROW[name]), ROWS)
    gap = pa.nulls(1, pool.type)
    array = pa.concat_arrays(
        [gap if g else pool[i : i + 1] for g, i in zip(is_gap, picks, strict=True)]
    )
    twin = array.cast(TWINS.get(name, array.type))
    chunks = pa.chunked_array([array[:7], array[7:7], array[7:]])
    table = pa.table({"k": chunks, "row": ROW_NUMBERS})
    for order, place in (
        ("descending", "at_start"),
        ("descending", "at_end"),
        ("ascending", "at_end"),
    ):
        right = pc.array_sort_indices(twin, order=order, null_placement=place).to_pylist()
        options = {"order": order, "nulls": "first" if place == "at_start" else "last"}
        assert client.argsort(array, **options).to_pylist() == right
        assert client.sort(table, "k", **options)["row"].to_pylist() == right
        result = client.sort(chunks, **options)
        assert result.type == array.type
        assert result.cast(twin.type).combine_chunks().equals(twin.take(right))
    assert client.argsort(table, "row", group="k").to_pylist() == right
    assert client.argsort(pc.run_end_encode(twin)).to_pylist() == right
    assert client.argsort({"k": chunks}) == client.argsort(list(array)) == right
