"""Searches, as-of matches, windows and weights, against references. TEST_SEED gives other data."""

import os
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from support import scans
from support.columns import KEY_COLUMNS
from support.daemon import ARROW, NPY, RAW, Daemon, arrow_bytes, npy_bytes
from support.orders import tricky_keys

SEED = int(os.environ.get("TEST_SEED", "0"))
MANY = 40_000  # rows, which take the shortcuts and several grains
PICKS = ["lower", "higher", "nearest", "inverted_cdf"]
TIES = ["ordinal", "min", "max", "dense", "average"]

TINY, HUGE = 5e-324, 1.7976931348623157e308
KEYS = KEY_COLUMNS | {
    "all of int64": pa.array([-(2**63), 1 - 2**63, -1, 0, 2**63 - 2, 2**63 - 1, None]),
    "all of uint64": pa.array([0, 1, 2**63, 2**64 - 2, 2**64 - 1], pa.uint64()),
    "all of float64": pa.array(
        [-HUGE, -1e17, -1, -0.0, 0, TINY, 0.1, 0.3, 1e17, HUGE, np.inf, np.nan]
    ),
    "bool": pa.array([True, False, None]),
    "null": pa.nulls(1),
}
GROUPS = [None, None, "int8", "string", "float64", "dictionary of floats"]
WITH_MAGNITUDES = [
    name
    for name, column in KEYS.items()
    if pa.types.is_decimal(column.type) or (pa.types.is_primitive(column.type) and name != "bool")
]


@pytest.fixture
def rng(request):
    return np.random.default_rng([SEED, *request.node.name.encode()])


def choose(rng, *choices):
    return choices[rng.integers(len(choices))]


def values_of(column):
    """Times are their ticks."""
    if pa.types.is_temporal(column.type):
        column = column.cast(f"int{column.type.bit_width}")
    return column.to_pylist()


def drawn(rng, name, count):
    """From a few of its values or all, so that some columns have no nulls and no extremes."""
    pool = KEYS[name]
    some = rng.choice(len(pool), rng.integers(1, 2 * len(pool)))
    return pa.concat_arrays([pool[:0], *(pool[at : at + 1] for at in rng.choice(some, count))])


def draw_table(rng, name):
    """It, its keys and its groups, and the options that name them."""
    count, group = choose(rng, 0, 1, 9, 70, 70), choose(rng, *GROUPS)
    table = pa.table({"k": drawn(rng, name, count), "g": drawn(rng, group or "int8", count)})
    options = {"by": "k", "group": "g"} if group else {"by": "k"}
    return table, values_of(table["k"]), group and values_of(table["g"]), options


def ask(daemon, route, table, **options):
    """The last column of the reply."""
    options = {name: value for name, value in options.items() if value is not None}
    body = arrow_bytes(table.to_batches(max(25, len(table) // 3)) or table)
    reply = pa.ipc.open_stream(daemon.ok(route, body, ARROW, **options)).read_all()
    reply.validate(full=True)
    return reply.columns[-1].combine_chunks()


@pytest.mark.parametrize("name", KEYS)
def test_a_search_counts_the_rows_that_sort_before(daemon, rng, name):
    for _ in range(4):
        table, keys, groups, names = draw_table(rng, name)
        options = {"among": rng.integers(len(keys) + 1), "find": choose(rng, "left", "right")}
        options |= {each: choose(rng, "first", "last") for each in ("nan", "nulls")}
        options["order"] = choose(rng, "asc", "desc")
        found = ask(daemon, "search", table, **names, **options)
        assert found.to_pylist() == scans.counts_before(keys, groups, **options), options


@pytest.mark.parametrize("name", KEYS)
def test_a_match_is_the_row_that_a_plain_search_finds(daemon, rng, name):
    for _ in range(8):
        table, keys, groups, names = draw_table(rng, name)
        options = {"among": rng.integers(len(keys) + 1), "exact": choose(rng, True, False)}
        options["find"] = choose(
            rng, "backward", "forward", *["nearest"] * 2 * (name in WITH_MAGNITUDES)
        )
        present = [each for each in keys if not scans.is_missing(each)]
        text = tolerance = None
        if name in WITH_MAGNITUDES and present and rng.random() < 0.5:
            apart = scans.distance(choose(rng, *present), choose(rng, *present))
            text = f"{float(min(HUGE, apart)):.17g}"
            tolerance = float(text) if "float" in name else Fraction(text)
        found = ask(daemon, "search", table, **names, **options, tolerance=text)
        right = scans.matches(keys, groups, **options, tolerance=tolerance)
        assert found.to_pylist() == right, (options, text)


def draw_window(rng):
    window = choose(rng, 1, 2, 5, 30, 1000)
    return {"window": window, "min_count": choose(rng, None, 0, 1, min(window, 3))}


@pytest.mark.parametrize("name", KEYS)
def test_a_rolling_rank_is_that_within_its_window(daemon, rng, name):
    for ties in TIES:
        table, keys, groups, names = draw_table(rng, name)
        options = draw_window(rng) | {"ties": ties, "order": choose(rng, "asc", "desc")}
        options["scale"] = choose(rng, "none", "none", "percent_rank", "cume_dist")
        found = ask(daemon, "rank", table, **names, **options)
        assert found.type == pa.float64()
        assert found.to_pylist() == scans.rolling_ranks(keys, groups, **options), options


@pytest.mark.parametrize("name", WITH_MAGNITUDES)
def test_a_rolling_quantile_picks_within_its_window(daemon, rng, name):
    for method in PICKS:
        table, keys, groups, names = draw_table(rng, name)
        options = draw_window(rng) | {"q": choose(rng, 0, 0.3, 0.5, 1), "method": method}
        found = ask(daemon, "quantile", table, **names, **options, result="key")
        assert name == "null" or found.type == table["k"].type
        assert values_of(found) == scans.rolling_picks(keys, groups, **options), options


@pytest.mark.parametrize("name", WITH_MAGNITUDES)
def test_a_rolling_quantile_lies_where_that_of_its_window_alone_does(cpu, rng, name):
    keys, method = drawn(rng, name, 40), choose(rng, "linear", "midpoint")
    rows = [keys[max(0, end - 6) : end] for end in range(1, 41)]
    lists = pa.ListArray.from_arrays(np.cumsum([0, *map(len, rows)]), pa.concat_arrays(rows))
    right = ask(cpu, "quantile", pa.table({"k": lists}), q=0.3, method=method).flatten()
    found = ask(cpu, "quantile", pa.table({"k": keys}), q=0.3, method=method, window=6, min_count=1)
    assert repr(values_of(found)) == repr(values_of(right))


WEIGHTS = [
    pa.array([0, 1, 2, 7, None], pa.int8()),
    pa.array([0, 0.1, 0.1, 1e-3, 1e9]),
    pa.array([0.5, 3], pa.float32()),
    pa.array([0, 2**64 - 1, 2**63], pa.uint64()),
    pa.array([Decimal("0.25"), Decimal(10**25), Decimal(0)], pa.decimal128(38, 2)),
    pa.array([True, False, None]),
]


@pytest.mark.parametrize("name", WITH_MAGNITUDES)
def test_a_weighted_quantile_is_where_its_share_of_the_weight_is_reached(daemon, rng, name):
    for pool in WEIGHTS:
        table, keys, groups, names = draw_table(rng, name)
        table = table.append_column("w", pool.take(rng.integers(len(pool), size=len(keys))))
        weights, q = table["w"].to_pylist(), [0, 0.1, 0.5, rng.random(), 1]
        found = ask(daemon, "quantile", table, **names, weight="w", q=q, result="key")
        rows = range(len(keys))
        firsts = {scans.place_of(groups[row]): row for row in rows} if "group" in names else {0: 0}
        right = [
            scans.weighted_pick([keys[at] for at in own], [weights[at] for at in own], each)
            for own in (scans.peers(groups, firsts[place], rows) for place in sorted(firsts))
            for each in q
        ]
        assert values_of(found.flatten()) == right


def many_rows(rng, groups):
    keys = np.where(rng.random(MANY) < 0.05, np.nan, rng.integers(0, choose(rng, 50, 9999), MANY))
    return pd.DataFrame({"k": keys, "g": (rng.random(MANY) ** 2 * groups).astype(int)})


@pytest.mark.parametrize("groups", [1, 7, 300, MANY])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_many_rows_are_found_as_pandas_finds_them(daemon, rng, groups, is_sorted):
    frame, among = many_rows(rng, groups).dropna(), int(rng.integers(MANY // 3, MANY // 2))
    right, left = frame[:among].sort_values("k", kind="stable"), frame[among:]
    frame = pd.concat([right if is_sorted else frame[:among], left], ignore_index=True)
    table, names = pa.table(frame), {"by": "k", "group": "g" if groups > 1 else None}
    ordered = frame.assign(row=frame.index).sort_values("k", kind="stable")
    left, right = ordered[ordered.row >= among], ordered[ordered.row < among]
    for find in "backward", "forward", "nearest":
        rows = pd.merge_asof(left, right, "k", by="g", direction=find).sort_values("row_x").row_y
        found = ask(daemon, "search", table, **names, among=among, find=find)
        assert_array_equal(found.to_numpy(zero_copy_only=False), rows)
    words = (frame.g * 10_000 + frame.k).to_numpy()
    searched, sought = np.sort(words[:among]), words[among:]
    counts = searched.searchsorted(sought, "right") - searched.searchsorted(
        sought - frame.k[among:]
    )
    assert_array_equal(ask(daemon, "search", table, **names, among=among, find="right"), counts)


@pytest.mark.parametrize("groups", [1, 7, MANY // 4])
@pytest.mark.parametrize("window", [2, 64, 700, 5000, 25_000])
def test_many_windows_are_pandas(daemon, rng, groups, window):
    frame, least = many_rows(rng, groups), window // 3 + 1
    names = {"by": "k", "group": "g" if groups > 1 else None, "window": window, "min_count": least}
    rolling = frame.groupby("g").k.rolling(window, min_periods=least)
    ties = choose(rng, "min", "max", "average")
    for route, options, right in [
        ("quantile", {"q": 0.25}, rolling.quantile(0.25)),
        ("rank", {"ties": ties}, rolling.rank(ties) - 1),
    ]:
        found = ask(daemon, route, pa.table(frame), **names, **options)
        assert_array_equal(found.to_numpy(zero_copy_only=False), right.droplevel(0).sort_index())


def test_dense_ranks_hold_across_tiles_and_grains(daemon, rng):
    keys = rng.integers(0, 150, MANY)
    windows = np.sort(np.lib.stride_tricks.sliding_window_view(keys, 100))
    is_first = np.diff(windows, prepend=-1) > 0
    right = (is_first & (windows < keys[99:, None])).sum(axis=1)
    assert_array_equal(daemon.npy("rank", keys, window=100, ties="dense")[99:], right)


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8", "float16", "bool"])
def test_each_row_of_an_array_is_treated_alone(daemon, dtype):
    keys = tricky_keys(dtype, (2, 3, 300), SEED)
    rows = keys.reshape(6, -1).tolist()
    for route, options, reference in [
        ("search", {"among": 77, "find": "right"}, scans.counts_before),
        ("rank", {"window": 4, "ties": "min"}, scans.rolling_ranks),
    ]:
        right = np.array([reference(row, None, **options) for row in rows], float)
        assert_array_equal(daemon.npy(route, keys, **options), right.reshape(2, 3, -1))
        body = daemon.ok(route, keys.tobytes(), RAW, dtype=dtype, cols=300, **options)
        assert_array_equal(np.frombuffer(body, "u4" if route == "search" else "f8"), right.ravel())


def test_sums_of_weights_are_numpys_to_the_last_bit(daemon, rng):
    table = pa.table({"k": rng.permutation(MANY), "w": np.full(MANY, 0.1)})
    q = np.arange(401) / 400  # each is just where some key's weight ends
    right = np.quantile(table["k"], q, weights=table["w"], method="inverted_cdf")
    assert_array_equal(ask(daemon, "quantile", table, weight="w", q=q.tolist()).flatten(), right)


@pytest.mark.parametrize("count", [1, 10, 3 * MANY])
def test_inverted_cdf_is_numpys(cpu, rng, count):
    keys, q = rng.random(count), [0, 0.1, 0.3, 0.5, 0.7, 1]
    right = np.quantile(keys, q, method="inverted_cdf")
    assert_array_equal(cpu.npy("quantile", keys, q=q, method="inverted_cdf"), right)


@pytest.mark.parametrize(
    "route, body, reply",
    [
        ("search", {"keys": [30, 10, 20, 20, 5], "among": 3}, [1, 0]),
        ("search", {"keys": [30, 10, 20, 25, 5], "among": 3, "find": "backward"}, [2, None]),
        (
            "search",
            {"keys": [[3, 1, 2], None, [1], [1, 2, 0, 2]], "among": 2, "find": "forward"},
            [[0], None, [], [0, 1]],
        ),
        (
            "search",
            {"keys": ["b", "A", "a"], "among": 2, "collate": "nocase", "find": "backward"},
            [1],
        ),
        (
            "search",
            {"columns": {"a": [1, 1, 1], "b": [5, 3, 4]}, "by": ["a", "b"], "among": 2},
            [1],
        ),
        ("search", {"keys": [1, 3, 4], "among": 1, "find": "nearest", "tolerance": 2.9}, [0, None]),
        (
            "search",
            {"keys": [1, 1, 9], "among": 1, "find": "nearest", "exact": False, "tolerance": "inf"},
            [None, 0],
        ),
        # The differences round to the tolerance, and to each other.
        (
            "search",
            {"keys": [-1e-30, 0, 1], "among": 1, "find": "backward", "tolerance": 1},
            [0, None],
        ),
        ("search", {"keys": [-1, 1, 1e-30, 0], "among": 2, "find": "nearest"}, [1, 0]),
        ("search", {"keys": [], "among": 0, "find": "nearest"}, []),
        ("rank", {"keys": [3, 1, 2, 9], "window": 3}, [None, None, 1, 2]),
        (
            "rank",
            {"columns": {"a": [1, 1, None], "b": [5, 3, 4]}, "by": ["a", "b"], "window": 2},
            [None, 0, None],
        ),
        (
            "quantile",
            {"keys": [[1, 2, 4], None, []], "window": 2, "q": 0.5},
            [[None, 1.5, 3], None, []],
        ),
        (
            "quantile",
            {"keys": [2**62 + 1, 2**63], "window": 2, "q": 0, "method": "lower"},
            [None, 2**62 + 1],
        ),
        (
            "quantile",
            {
                "records": [{"k": 1, "w": 1}, {"k": 2, "w": 3}, {"k": 3}],
                "weight": "w",
                "q": [0.25, 0.3, 1],
            },
            [1, 2, 2],
        ),
        ("quantile", {"columns": {"k": [1], "w": [0]}, "weight": "w", "q": 0.5}, [None]),
    ],
)
def test_json(cpu, route, body, reply):
    assert list(cpu.json(route, body).values()) == [reply]


def test_lists_are_rows_in_arrow(cpu):
    table = pa.table({"k": [[3, 1, 2, 0], None, [5, None, 7]]})
    assert ask(cpu, "search", table, among=2, find="backward").to_pylist() == [[1, None], None, [0]]
    medians = ask(cpu, "quantile", table, window=2, q=0.5)
    assert medians.to_pylist() == [[None, 2, 1.5, 1], None, [None] * 3]


WEIGHED = {"k": [1, 2], "w": [1, 1], "text": ["a", "b"]}


@pytest.mark.parametrize(
    "route, body, options, words",
    [
        ("search", [1], {}, "among is needed"),
        ("search", [1], {"among": 2}, "only 1 keys"),
        ("search", [1], {"among": 1, "limit": 1}, "limit is not for"),
        ("search", [1], {"among": 1, "exact": "false"}, "are for find=backward"),
        ("search", [1], {"among": 1, "find": "forward", "order": "desc"}, "are for find=left"),
        ("search", ["a"], {"among": 1, "find": "nearest"}, "numbers or times"),
        ("search", ["a"], {"among": 1, "find": "forward", "tolerance": 1}, "numbers or times"),
        *(
            ("search", [1], {"among": 1, "find": "forward", "tolerance": each}, "0 or more")
            for each in ("-1", "-1e-999", "nan", "3ms")
        ),
        ("search", [1], {"among": 1, "find": "forward", "tolerance": "1" * 30}, "19 digits"),
        (
            "search",
            {"columns": WEIGHED},
            {"among": 1, "find": "forward", "by": ["k", "w"]},
            "by one key",
        ),
        ("argsort", [1], {"among": 1}, "only for /v1/search"),
        ("unique", [1], {"window": 1}, "not for /v1/unique"),
        ("rank", [1], {"window": 0}, "1 or more"),
        ("rank", [1], {"min_count": 1}, "needs a window"),
        ("rank", [1], {"window": 2, "min_count": 3}, "more than window"),
        ("quantile", [1], {"window": 2, "q": [0, 1]}, "only one q"),
        ("quantile", [1], {"q": 0, "weight": "w"}, "only for tables"),
        *(
            ("quantile", {"columns": WEIGHED}, {"q": 0, "by": "k", "weight": "w"} | more, words)
            for more, words in [
                ({"weight": "text"}, "must be numbers"),
                ({"weight": "x"}, "no column"),
                ({"weight": ["w", "k"]}, "given twice"),
                ({"method": "linear"}, "inverted_cdf"),
                ({"window": 2}, "cannot go together"),
            ]
        ),
        *(
            (
                "quantile",
                {"columns": {"k": [2, None, 1], "w": each}},
                {"q": 0, "weight": "w"},
                words,
            )
            for each, words in [
                ([1, -1, -1], "position 1 is negative"),
                ([1, 1, np.nan], "position 2"),
                ([np.inf, 1, 1], "position 0"),
                ([HUGE] * 3, "more than float64"),
            ]
        ),
    ],
)
def test_a_refusal_names_its_cause(cpu, route, body, options, words):
    reply = cpu.post(route, body, **options)
    assert reply.status == 400 and words in reply.detail, reply.body


def test_only_json_and_arrow_can_say_that_there_is_no_match(cpu):
    assert cpu.npy("search", np.array([1, 2]), among=1, find="backward").tolist() == [0]
    reply = cpu.post("search", npy_bytes(np.array([1, 2])), NPY, among=1, find="forward")
    assert reply.status == 400 and "no match" in reply.detail


@pytest.mark.parametrize(
    "route, options",
    [("search", {"among": 2**21, "find": "backward"}), ("rank", {"window": 1000, "ties": "min"})],
)
def test_their_memory_is_counted_before_they_begin(route, options):
    """A job that is refused only as it grows cannot say what it needs."""
    body = np.arange(2**21, 0, -1, "i4").tobytes()
    with Daemon("--engine", "cpu", "--memory", "48M") as daemon:
        reply = daemon.post(route, body, RAW, dtype="int32", **options)
        assert reply.status == 413 and "needs about" in reply.detail
