"""Searches, as-of matches, windows and weights, on each library's data and between libraries."""

import asyncio
import bisect
import datetime as dt
import subprocess
import sys
from decimal import Decimal

import array_api_strict
import duckdb
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import argsortd
from argsortd._common import tuning
from support.daemon import ROOT

LOCAL = argsortd.Client("local:", engine="cpu")
ROWS = tuning.TAKE_FROM + 99
NOON, SECOND = dt.datetime(2024, 1, 1, 12), dt.timedelta(seconds=1)
UTC, EAST = dt.timezone.utc, dt.timezone(dt.timedelta(hours=5))
LEVELS = ["low", "mid", "high"]

rng = np.random.default_rng(0)


def listed(found):
    for name in "to_pylist", "tolist", "to_list":
        if hasattr(found, name):
            return getattr(found, name)()
    return found


def in_pandas(dtype):
    return lambda values: pd.Series(values, dtype=dtype)


def in_arrow(kind):
    return lambda values: pa.array(values).cast(kind)


def in_polars(dtype):
    return lambda values: pl.Series(values).cast(dtype)


def in_numpy(dtype):
    return lambda values: np.array(values, dtype)


ANYWHERE = [list, pd.Series, in_pandas(object), pa.array, pl.Series]
WORDS = ["", "B", "a", "a word too long for a view", "é"]

# Rising values, and the ways to hold them. Any two of those can be compared.
FAMILIES = {
    "integers": (
        [0, 1, 2, 7, 100],
        [
            *ANYWHERE,
            *map(in_numpy, ["u1", ">i4", "u8", "f2", "f8", "g", ml_dtypes.bfloat16]),
            *map(in_pandas, ["Int8", "Float32", "int16[pyarrow]"]),
            *map(in_polars, [pl.UInt8, pl.Int128, pl.Decimal(9, 2)]),
            in_arrow(pa.decimal128(25, 1)),
            lambda values: pa.array(values).dictionary_encode(),
            lambda values: list(map(Decimal, values)),
        ],
    ),
    "words": (
        WORDS,
        [
            *ANYWHERE,
            np.array,
            *map(in_arrow, [pa.large_string(), pa.string_view()]),
            in_polars(pl.Categorical),
            in_pandas(pd.CategoricalDtype(WORDS)),
            lambda values: pa.array(values).dictionary_encode(),
        ],
    ),
    "naive": (
        [NOON + each * SECOND for each in (-(10**9), -1, 0, 1, 60)],
        [*ANYWHERE, *map(in_numpy, ["M8[s]", "M8[ns]"]), in_arrow(pa.timestamp("ms"))],
    ),
    "aware": (
        [NOON.replace(tzinfo=UTC) + each * SECOND for each in (-9999, -1, 0, 1, 60)],
        [
            *ANYWHERE,
            lambda values: [each.astimezone(EAST) for each in values],
            in_arrow(pa.timestamp("s", "Europe/Oslo")),
            in_pandas("datetime64[ns, Asia/Tokyo]"),
        ],
    ),
    "dates": (
        [dt.date(1969, 12, 31) + dt.timedelta(each) for each in (0, 1, 2, 9, 9999)],
        [*ANYWHERE, in_numpy("M8[D]"), in_arrow(pa.date64())],
    ),
    "durations": ([each * SECOND for each in (-5, 0, 1, 2, 9)], [*ANYWHERE, in_numpy("m8[s]")]),
    "clocks": ([dt.time(each) for each in (0, 1, 2, 9, 23)], ANYWHERE),
    "bytes": ([b"", b"\0a", b"a", b"ab", b"\xff"], ANYWHERE),
    "tuples": ([(0,), (0, "a"), (1, "a"), (1, "b"), (2,)], [list, pd.Series]),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_any_two_columns_of_one_family_are_compared(client, family):
    rising, makers = FAMILIES[family]
    keys, values = [rising[each] for each in (3, 1, 3, 2)], [rising[each] for each in (4, 0, 3, 1)]
    for make_keys in makers:
        for make_values in makers:
            sides = make_keys(keys), make_values(values)
            assert listed(client.searchsorted(*sides, side="right")) == [4, 0, 4, 1], sides
            left, right = {"k": sides[1]}, {"k": sides[0], "row": range(4)}
            assert client.asof(left, right, "k")["row"] == [2, None, 2, 1], sides
            left, right = {"g": sides[1], "k": [1] * 4}, {"g": sides[0], "k": [0] * 4}
            assert client.searchsorted(right, left, "k", group="g") == [0, 0, 2, 1], sides


EDGES = [-(2**63), -(2**53) - 1, -1, 0, 2**53, 2**53 + 1, 2**63 - 1]


@pytest.mark.parametrize(
    "keys",
    [
        np.array(EDGES),
        np.array([0, 2**53 + 1, 2**63, 2**64 - 1], "u8"),
        np.array([-np.inf, -(2.0**63), -0.5, 0.1, 2.0**53, 2.0**63, 2.0**64]),
        np.array([-(2.0**63), 0, 2.0**53]),
        np.array([0.1, 2**24], "f4"),
        np.array([-1, 2**24 + 1], "i4"),
        np.array([False, True]),
    ],
    ids=lambda keys: keys.dtype.name,
)
def test_two_types_of_number_are_never_rounded(keys):
    for values in EDGES, [2**64 - 1, 2**63], [2.0**53, 2.0**63], [0.1, 2**53 + 1], [2**70, 1]:
        right = [bisect.bisect_right(keys.tolist(), each) for each in values]
        assert LOCAL.searchsorted(keys, values, side="right") == right
        right = [bisect.bisect_left(sorted(values), each) for each in keys.tolist()]
        assert LOCAL.searchsorted(values, keys).tolist() == right


def test_two_units_of_time_are_never_rounded():
    days = np.array(["1000-01-01", "1970-01-02", "3000-01-01", "NaT"], "M8[D]")
    for nanoseconds, right in ([86400 * 10**9, 0], [1, 1]), ([86400 * 10**9 + 1, -1], [2, 1]):
        assert LOCAL.searchsorted(days, np.array(nanoseconds, "M8[ns]")).tolist() == right
    assert LOCAL.searchsorted(days.astype("M8[M]"), days).tolist() == [0, 2, 2, 3]
    assert LOCAL.searchsorted(days, days[::-1], nan="first").tolist() == [0, 3, 2, 1]
    with pytest.raises(argsortd.DataError, match="one type holds exactly"):
        LOCAL.asof(np.array([1], "M8[ns]"), days, direction="nearest")


@pytest.mark.parametrize(
    "keys, values",
    [
        (np.array([1]), ["a"]),
        (pa.array(["a"]), [b"a"]),
        (pl.Series(["a"]), pl.Series([1])),
        (np.array([1]), np.array([1], "M8[s]")),
        (np.array([1], "m8[s]"), np.array([1], "M8[s]")),
        (pd.Series([NOON]), [NOON.replace(tzinfo=UTC)]),
        (pa.array([NOON], pa.timestamp("us", "UTC")), pa.array([NOON])),
    ],
)
def test_what_cannot_be_compared_is_refused(client, keys, values):
    with pytest.raises(argsortd.RequestError, match=r"cannot be compared|one type"):
        client.searchsorted(keys, values)


@pytest.mark.parametrize(
    "make",
    [
        in_pandas(pd.CategoricalDtype(LEVELS)),
        in_polars(pl.Enum(LEVELS)),
        lambda values: pa.array(pd.Categorical(values, LEVELS, ordered=True)),
    ],
)
def test_values_take_the_order_of_the_keys_categories(client, make):
    keys, values = make(["high", "low", None, "mid"]), ["high", "mid", None]
    for given in values, make(values), pd.Categorical(values), pl.Series(values):
        assert listed(client.searchsorted(keys, given)) == [2, 1, 3]
    with pytest.raises(argsortd.DataError, match="'top' is not one of the key's categories"):
        client.searchsorted(keys, ["low", "top"])
    groups = pd.Categorical(["top", "mid", "high"])
    assert client.searchsorted(
        {"g": keys, "k": [0] * 4}, {"g": groups, "k": [1] * 3}, group="g"
    ) == [0, 1, 1]


def test_categories_may_be_times():
    keys = pd.Categorical([NOON, NOON + SECOND], [NOON + SECOND, NOON])
    assert LOCAL.searchsorted(keys, np.array([NOON], "M8[ns]")).tolist() == [1]


def test_places_are_int64_in_the_shape_and_kind_of_the_values(client):
    keys = np.array([30.0, 10, np.nan, 20])
    for one in 25, np.float32(25), np.array(25):
        assert client.searchsorted(keys, one) == 2
    grid = np.array([[5, 25, np.nan], [10, 35, 20]])
    assert_array_equal(
        client.searchsorted(keys, grid.T), np.searchsorted(np.sort(keys), grid.T), strict=True
    )
    series = pd.Series([25, 5], ["x", "y"], name="n")
    assert_series_equal(
        client.searchsorted(keys, series), pd.Series([2, 0], series.index, name="n")
    )
    assert client.searchsorted(keys, pa.array([25, None])).equals(pa.array([2, 4]))
    assert client.searchsorted(keys, pl.Series("n", [25])).equals(
        pl.Series("n", [2]), check_dtypes=True
    )
    assert client.searchsorted(keys, [[25], None, [5, 35]]) == [[2], None, [0, 3]]
    assert client.searchsorted(keys, pa.array([[25], None])).to_pylist() == [[2], None]
    assert client.searchsorted(keys, array_api_strict.asarray([25])).dtype == array_api_strict.int64
    assert client.searchsorted(keys, []) == [] and client.searchsorted([], ["a"]) == [0]
    assert client.searchsorted(pd.Series(keys), [None, np.nan], side="right") == [4, 4]


def test_each_row_of_keys_has_its_own_values(client):
    keys, values = rng.integers(0, 9, (2, 3, 20)), rng.integers(0, 9, (2, 3, 5))
    assert_array_equal(
        client.searchsorted(keys, values), (keys[..., None, :] < values[..., None]).sum(-1)
    )
    assert client.searchsorted(pl.Series([[3, 1], None, [5]]), [[2, 4], [1], []]) == [
        [1, 2],
        [0],
        [],
    ]
    with pytest.raises(argsortd.DataError, match="6 rows of keys"):
        client.searchsorted(keys, [1, 2])


TABLES = [dict, pd.DataFrame, pa.table, pl.DataFrame, lambda given: pa.table(given).to_pylist()]


@pytest.mark.parametrize("make", TABLES)
def test_tables_are_searched_by_any_keys_and_order(client, make):
    data = make({"city": ["b", "A", "b", "a"], "price": [3, 1, 5, 2]})
    for other in TABLES:
        values = other({"city": ["b", "a", "c"], "price": [4.0, 1.5, 0.0]})
        options = {"order": ["asc", "desc"], "collate": ["nocase", "binary"]}
        assert listed(client.searchsorted(data, values, ["city", "price"], **options)) == [3, 1, 4]
        assert listed(client.searchsorted(data, values, "price", group="city")) == [1, 0, 0]
    assert client.searchsorted(data, [2.5, 9], "price") == [2, 4]
    assert client.searchsorted(data, {"city": "b", "price": 9}, group="city") == 2
    with pytest.raises(argsortd.DataError, match="both sides must be tables"):
        client.searchsorted(data, [1], "price", group="city")
    with pytest.raises(KeyError, match="no column 'price'"):
        client.searchsorted(data, {"cost": [1]}, "price")
    with pytest.raises(argsortd.DataError, match="side is 'backward'"):
        client.searchsorted(data, [1], "price", side="backward")


def ticks(count):
    numbers = rng.integers(0, 99, count)
    times, words = (
        pd.to_datetime(rng.integers(0, 3 * count + 1, count), unit="ms"),
        numbers.astype(str),
    )
    columns = {"symbol": rng.choice(["a", "bb", f"only {count}"], count), "time": times}
    columns |= {
        name: pd.Series(numbers).astype(name) for name in ("int8", "float32", "bool", "Int16")
    }
    columns |= {name: pd.Series(words, dtype=name) for name in ("str", "object", "category")}
    columns |= {"zoned": times.tz_localize("UTC"), "period": times.to_period("D")}
    columns["interval"] = pd.arrays.IntervalArray.from_arrays(numbers, numbers + 1)
    return pd.DataFrame(columns).set_axis(rng.permutation(count))


@pytest.mark.parametrize("count", [50, ROWS])
@pytest.mark.parametrize(
    "direction, exact, tolerance",
    [("backward", True, None), ("forward", False, None), ("nearest", True, pd.Timedelta(4, "ms"))],
)
def test_asof_gives_the_rows_that_pandas_merges(client, count, direction, exact, tolerance):
    left, right = ticks(count + 1)[["symbol", "time"]], ticks(count)
    options = {"direction": direction, "tolerance": tolerance}
    sides = [each.sort_values("time", kind="stable") for each in (left, right)]
    merged = pd.merge_asof(*sides, "time", by="symbol", allow_exact_matches=exact, **options)
    found = client.asof(left, right, "time", group="symbol", exact=exact, **options)
    right_rows = merged.set_axis(sides[0].index).loc[left.index].iloc[:, 2:]
    assert found.iloc[:, 2:].equals(right_rows) and found["symbol"].isna().any()
    assert_frame_equal(found.iloc[:50, 2:], right_rows[:50])


@pytest.mark.parametrize(
    "make",
    [pa.table, pl.DataFrame, pa.record_batch, lambda given: duckdb.from_arrow(pa.table(given))],
)
def test_asof_gives_null_rows(client, make):
    left, right = {"t": [5, None, 0, 9]}, {"t": [8, None, 3], "s": [["x"], ["y"], ["z"]]}
    found = pa.table(client.asof(make(left), make(right), "t"))
    assert found.to_pydict() == {"t": [3, None, None, 8], "s": [["z"], None, None, ["x"]]}


def test_asof_takes_columns_and_empty_sides(client):
    assert client.asof(np.array([5, 0]), np.array([8, 3])).tolist() == [3, None]
    assert client.asof([5, 0], [{"t": 3}], "t") == [{"t": 3}, None]
    assert client.asof([], [{"t": 3}], "t") == [] and client.asof([{"t": 3}], [], "t") == [None]
    for count in 2, ROWS:
        left = pd.DataFrame({"time": np.zeros(count, "M8[ms]")})
        assert client.asof(left, ticks(0), "time").isna().to_numpy().all()
    assert client.asof(left[:0], ticks(5), "time").shape == (0, ticks(5).shape[1])
    with pytest.raises(argsortd.DataError, match="by one column"):
        client.asof(ticks(5), ticks(5), ["symbol", "time"])
    with pytest.raises(argsortd.DataError, match="no nulls"):
        client.asof(np.array([0]), array_api_strict.asarray([1]))


@pytest.mark.parametrize("make", [list, pd.Series, pa.array, pl.Series, in_numpy("M8[s]")])
def test_a_tolerance_of_time_is_exact_in_any_unit(client, make):
    left, right = {"t": make([NOON + SECOND, NOON + 2 * SECOND])}, {"t": make([NOON]), "n": [7]}
    for tolerance, rows in [
        (2 * SECOND, [7, 7]),
        (np.timedelta64(2 * 10**9 - 1, "ns"), [7, None]),
        (pd.Timedelta(999, "ms"), [None, None]),
        (dt.timedelta.max, [7, 7]),
    ]:
        assert client.asof(left, right, "t", tolerance=tolerance)["n"] == rows
    with pytest.raises(argsortd.DataError, match="must be a timedelta"):
        client.asof(left, right, "t", tolerance=2)
    with pytest.raises(argsortd.RequestError, match="0 or more"):
        client.asof(left, right, "t", tolerance=-SECOND)


def test_a_tolerance_of_numbers(client):
    money = [Decimal("1.10"), Decimal("1.2")]
    for left in money, pa.array(money), pl.Series(money):
        assert client.asof(left, [Decimal(1)], tolerance=Decimal("0.1")) == [1, None]
    assert client.asof([2, 3], [1], tolerance=np.float32(1.5)) == [1, None]
    with pytest.raises(argsortd.DataError, match="a distance between keys"):
        client.asof([2], [1], tolerance=SECOND)
    with pytest.raises(argsortd.RequestError, match="numbers or times"):
        client.asof(pd.Categorical([1]), pd.Categorical([1]), direction="nearest")


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pa.array, pl.Series])
def test_a_window_gives_a_value_for_each_row_in_the_datas_kind(client, make):
    def values(found):
        assert isinstance(found, type(data).__mro__[make is pa.array and 3])
        return [None if pd.isna(each) else each for each in listed(found)]

    data = make([3, 1, 2, 9])
    assert values(client.rank(data, window=3, order="desc")) == [None, None, 1, 0]
    assert values(client.quantile(data, 0.5, window=2)) == [None, 2, 1.5, 5.5]
    assert values(client.quantile(data, 1, window=3, min_count=2, method="lower")) == [
        None,
        3,
        3,
        9,
    ]
    data = make([2**62 + 1, 2**62 + 3])
    assert values(client.quantile(data, 0, window=2, method="lower")) == [None, 2**62 + 1]
    data = make(
        [NOON, NOON + 2 * SECOND]
        if make is not np.array
        else np.array([NOON, NOON + 2 * SECOND], "M8[s]")
    )
    assert values(client.quantile(data, 0.5, window=2)) == [None, NOON + SECOND]
    data = make(["b", "a", "c"])
    assert values(client.rank(data, window=2)) == [None, 0, 1]


def test_windows_run_along_axes_and_lists_and_within_groups(client):
    keys = rng.integers(0, 99, (30, 4))
    rolling = pd.DataFrame(keys).rolling(5)
    assert_allclose(client.quantile(keys, 0.3, window=5, axis=0), rolling.quantile(0.3))
    picks = client.quantile(keys, 0.3, window=5, axis=0, method="lower")
    assert_array_equal(picks, rolling.quantile(0.3, "lower"))
    out = np.empty(keys.shape)
    assert_array_equal(client.rank(keys, window=5, axis=0, out=out) + 1, rolling.rank("max"))
    for make in list, pa.array, pl.Series:
        assert listed(client.quantile(make([[1, 2], None, [4]]), 0.5, window=2)) == [
            [None, 1.5],
            None,
            [None],
        ]
    frame = pd.DataFrame({"g": keys[:, 0] % 3, "x": keys[:, 1]}, rng.permutation(30))
    right = frame.groupby("g").x.transform(lambda own: own.rolling(3).median())
    assert_series_equal(client.quantile(frame, 0.5, group="g", window=3), right, check_names=False)
    money = pa.array([Decimal("1.5"), Decimal("2.5")])
    assert client.quantile(money, 1, window=2, method="higher").equals(
        pa.array([None, Decimal("2.5")])
    )
    with pytest.raises(argsortd.DataError, match="one q"):
        client.quantile(keys, [0.5], window=2)


@pytest.mark.parametrize("axis", [0, -1, None, (0, 2)])
def test_weights_go_along_axes_as_numpys_do(client, axis):
    keys, q = rng.integers(0, 99, (4, 5, 6)), [0, 0.3, 1]
    shapes = [keys.shape, *([keys.shape[axis]] if isinstance(axis, int) else [])]
    for weights in map(rng.random, shapes):
        right = np.quantile(keys, q, axis, weights=weights, method="inverted_cdf")
        assert_array_equal(client.quantile(keys, q, axis=axis, weights=weights), right, strict=True)
    with pytest.raises(argsortd.DataError, match="shape"):
        client.quantile(keys, q, axis=axis, weights=[1, 2])


@pytest.mark.parametrize("make", TABLES)
def test_weights_are_a_column_or_its_name(client, make):
    weights = [1, 1, 5, None]
    table = make({"g": list("aabb"), "k": [1, 2, 3, 4], "w": weights})
    for given in "w", weights, pd.Series(weights), pa.array(weights), pl.Series(weights):
        assert client.quantile(table, 0.5, "k", weights=given) == 3
    found = client.quantile(table, 1, group="g", weights="w")
    assert (
        [each["1.0"] for each in found] if isinstance(found, list) else listed(found["1.0"])
    ) == [2, 3]
    for wrong, words in ("g", "numbers"), ([1], "each of the 4 keys"), ([1, 1, 1, -1], "negative"):
        with pytest.raises(argsortd.RequestError, match=words):
            client.quantile(table, 0.5, "k", weights=wrong)


def test_weights_suit_times_rows_and_narrow_floats(client):
    assert client.quantile([NOON, NOON + SECOND], 0.5, weights=[1, Decimal(2)]) == NOON + SECOND
    assert client.quantile([[1, 2], [4, 3]], 0.5, weights=[[1, 2], [1, 2]]) == [2, 3]
    assert client.quantile(np.array([1, 2], ml_dtypes.bfloat16), 0.5, weights=[1, 2]) == 2
    assert np.isnan(client.quantile([1, 2], 0.5, weights=[0, 0]))


def test_they_are_awaited():
    async def main():
        client = argsortd.AsyncClient("local:")
        return await client.searchsorted([3, 1], [2], side="right"), await client.asof([2], [3, 1])

    assert asyncio.run(main()) == ([1], [1])


def test_a_daemon_serves_them_with_no_pyarrow(cpu):
    program = f"""
import sys
sys.modules["pyarrow"] = None
import numpy as np, polars as pl, argsortd
client = argsortd.Client("{cpu.url}")
times = np.array([5, "NaT", 1], "M8[s]")
assert client.asof(times, times[:1]).mask.tolist() == [False, True, True]
left, right = pl.DataFrame(dict(g=["a", "b"], t=[2, None])), pl.DataFrame(dict(g=["a"], t=[1.5]))
assert client.asof(left, right, "t", group="g").rows() == [("a", 1.5), (None, None)]
assert client.quantile([2**62 + 1, 2**62], 1, window=2, method="lower") == [None, 2**62 + 1]
assert client.quantile(np.array([1, 2]), 0.5, weights=[1, 2]) == 2
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT / "api/python", check=True)
