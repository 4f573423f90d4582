"""Pages, distinct keys, quantiles and missing ranks, against numpy and pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import argsortd
from support.daemon import ARROW, NPY, RAW, Daemon, arrow_bytes, npy_bytes
from support.orders import stable_order, tricky_keys

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
SIEVED = 100_000  # rows


def arrow_reply(daemon, route, table, **options):
    reply = pa.ipc.open_stream(daemon.ok(route, arrow_bytes(table), ARROW, **options)).read_all()
    reply.validate(full=True)
    return reply


def shops(count):
    rng = np.random.default_rng(count)
    price = np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 50, count) / 4)
    return pd.DataFrame({"city": rng.choice(list("abcdefg"), count), "price": price})


def table_of(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
@pytest.mark.parametrize("shape", [(3, 20), (2, 3000), (SIEVED,), (0,)])
def test_a_page_is_a_slice_of_the_order(daemon, dtype, shape):
    length = shape[-1]
    awkward = tricky_keys(dtype, int(np.prod(shape))).reshape(shape)
    spread = (np.random.default_rng(0).random(shape) * 250).astype(dtype)
    for keys in (awkward, spread):
        order = stable_order(keys)
        for offset, limit in ((1, None), (length // 2, 10), (length - 3, 7), (length + 5, 1)):
            page = {"offset": max(offset, 0)} | ({"limit": limit} if limit else {})
            right = order[..., page["offset"] :][..., :limit]
            assert_array_equal(daemon.npy("argsort", keys, **page), right)
            got = daemon.npy("sort", keys, **page)
            assert got.tobytes() == np.take_along_axis(keys, right, -1).tobytes()


@pytest.mark.parametrize("nulls", ["first", "last"])
@pytest.mark.parametrize("by", [["price", "city"], ["city", "price"], ["name"]])
def test_a_page_of_a_long_table(daemon, by, nulls):
    frame = shops(SIEVED).assign(name=np.random.default_rng(1).random(SIEVED).astype(str))
    right = frame.sort_values(by, ascending=False, na_position=nulls, kind="stable").index
    for offset in (0, 5, 3000, 50_000, SIEVED - 5):
        options = {"by": by, "order": "desc", "nulls": nulls, "offset": offset, "limit": 100}
        got = daemon.arrow("argsort", table_of(frame), **options)
        assert_array_equal(got, right[offset : offset + 100])


@pytest.mark.parametrize("limit", [1, 1000, SIEVED // 4, SIEVED // 2])
def test_the_first_rows_of_a_long_table_whose_first_key_ties(daemon, limit):
    table = table_of(shops(SIEVED))
    right = pc.sort_indices(table, [("city", "ascending"), ("price", "ascending")])[:limit]
    assert_array_equal(daemon.arrow("argsort", table, by=["city", "price"], limit=limit), right)
    got = arrow_reply(daemon, "sort", table, by=["city", "price"], limit=limit)
    assert got.equals(table.take(right))


def test_pages_of_groups_and_of_ragged_rows(daemon):
    frame = shops(500)
    rows = frame.sort_values(["city", "price"], kind="stable").groupby("city").nth(slice(4, 9))
    options = {"group": "city", "by": "price", "offset": 4, "limit": 5}
    assert_array_equal(daemon.arrow("argsort", table_of(frame), **options), rows.index)
    assert daemon.json("sort", [[3, 1, 2], [], None, [5]], offset=1)["keys"] == [
        [2, 3],
        [],
        None,
        [],
    ]


def test_a_deep_page_sorts_few_keys(cpu):
    """What is sorted takes memory, and the pool still has all that the jobs used."""
    keys = np.random.default_rng(0).random(2**22)
    with Daemon("--engine", "cpu") as small:
        page = small.npy("argsort", keys, offset=2**21, limit=5)
        median = small.npy("quantile", keys, q=0.5)
        held = small.metric("memory_resident_bytes")
    assert_array_equal(page, cpu.npy("argsort", keys)[2**21 :][:5])
    assert median == np.median(keys) and held < 2 * keys.nbytes  # a full sort takes over 3 times


@pytest.mark.parametrize("dtype", ["float64", "int16", "bool"])
@pytest.mark.parametrize("count", [0, 1, 70_000])
def test_distinct_keys(daemon, dtype, count):
    keys = tricky_keys(dtype, count)
    right = np.stack(np.unique(keys, return_index=True, return_counts=True)[1:], 1)
    assert_array_equal(daemon.npy("unique", keys), right)
    assert_array_equal(daemon.npy("unique", keys, offset=1, limit=3), right[1:4])
    assert daemon.ok("unique", keys.tobytes(), RAW, dtype=dtype) == right.astype("<u4").tobytes()


def test_distinct_rows_of_tables_and_lists(daemon):
    frame = shops(3000)
    groups = (
        frame.reset_index().groupby(["city", "price"], dropna=False)["index"].agg(["min", "size"])
    )
    got = arrow_reply(daemon, "unique", table_of(frame), by=["city", "price"])
    assert got.to_pydict() == {"indices": list(groups["min"]), "counts": list(groups["size"])}
    got = arrow_reply(
        daemon, "unique", table_of(frame), group="city", by="price", offset=1, limit=2
    )
    assert got["counts"].to_pylist() == list(groups.groupby("city").nth(slice(1, 3))["size"])
    rows = [[2, None, 2], None, [], [1]]
    right = {"indices": [[0, 1], None, [], [0]], "counts": [[2, 1], None, [], [1]]}
    assert daemon.json("unique", rows) == right
    assert arrow_reply(daemon, "unique", pa.table({"k": rows})).to_pydict() == right


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("count, distinct", [(0, 1), (1, 1), (50, 1), (SIEVED, 9), (SIEVED, 10**6)])
def test_the_inverse_in_every_format(daemon, count, distinct, keep):
    keys, options = np.random.default_rng(0).integers(0, distinct, count), {"inverse": "true"}
    right, options["keep"] = daemon.json("unique", keys.tolist(), keep=keep), keep
    pairs = np.stack([right["indices"], right["counts"]], 1).ravel()
    right["inverse"] = np.unique(keys, return_inverse=True)[1].tolist()
    flat = np.append(pairs, right["inverse"]).astype("<u4")
    assert daemon.json("unique", {"keys": keys.tolist(), "inverse": True}, keep=keep) == right
    assert arrow_reply(daemon, "unique", pa.table({"k": keys}), **options).to_pylist() == [right]
    assert_array_equal(daemon.npy("unique", keys, **options), flat, strict=True)
    assert daemon.ok("unique", keys.tobytes(), RAW, dtype="int64", **options) == flat.tobytes()


def test_the_inverse_counts_within_lists_and_across_groups(daemon):
    rows, right = [[2, None, 2], None, [], [1]], [[0, 1, 0], None, [], [0]]
    assert daemon.json("unique", rows, inverse=True)["inverse"] == right
    got = arrow_reply(daemon, "unique", pa.table({"k": rows}), inverse=True)
    assert got["inverse"].to_pylist() == right
    frame = shops(3000)
    got = arrow_reply(daemon, "unique", table_of(frame), group="city", by="price", inverse=True)
    right = frame.groupby(["city", "price"], dropna=False).ngroup()
    assert_array_equal(got["inverse"][0].values, right)
    assert "no limit or offset" in daemon.post("unique", [1], inverse=True, limit=1).detail
    assert daemon.post("rank", [1], inverse=True).detail == "inverse is only for /v1/unique"


@pytest.mark.parametrize("groups, keys", [(1, 1), (1, 5000), (5000, 1), (50, 100), (7, 3)])
def test_distinct_keys_where_a_column_needs_no_sorting(daemon, groups, keys):
    places = np.arange(5000)
    frame = pd.DataFrame({"group": places * groups // 5000, "key": places % keys})
    right = frame.reset_index().groupby(["group", "key"])["index"].agg(["min", "size"])
    right = right.groupby("group").head(2)
    got = arrow_reply(daemon, "unique", table_of(frame), group="group", by="key", limit=2)
    assert got.to_pydict() == {"indices": list(right["min"]), "counts": list(right["size"])}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1,), (4, 6), (2, 1001), (SIEVED,)])
def test_quantiles_are_numpys(daemon, method, shape):
    rng, q = np.random.default_rng(0), [0.5, 0, 0.25, 0.999, 1]
    for dtype in ("float64", "float32", "float16", "int64", "int8", "uint32"):
        keys = (
            (rng.standard_normal(shape) * 30)
            .astype(dtype if dtype != "uint32" else int)
            .astype(dtype)
        )
        if keys.dtype.kind == "f":
            keys[..., 1::3] = np.nan
        right = np.nanquantile(keys.astype(float), q, -1, method=method).T
        assert_allclose(daemon.npy("quantile", keys, q=q, method=method), right, 1e-14, 1e-14)


def test_quantiles_at_the_ends_of_the_numbers(daemon):
    body = "[[1,Infinity],[-Infinity,Infinity],[-1.7e308,1.7e308],[5e-324,5e-324],"
    body += "[null,NaN],[],[0.1,0.2]]"
    inf, none = float("inf"), [None] * 3
    right = [[1, inf, inf], [-inf, None, inf], [-1.7e308, 0, 1.7e308], [5e-324] * 3, none, none]
    right.append(np.quantile([0.1, 0.2], [0, 0.5, 1]).tolist())
    assert daemon.json("quantile", body, q=[0, 0.5, 1])["quantiles"] == right
    assert daemon.json("quantile", [], q=1) == {"quantiles": [None]}
    many = np.linspace(0, 1, 1024).tolist()
    assert_allclose(daemon.json("quantile", {"keys": [0, 1], "q": many})["quantiles"], many)


def test_quantiles_of_arrow(daemon):
    lists = pa.table({"k": [[1, 3], None, [], [None, 4]]})
    assert arrow_reply(daemon, "quantile", lists, q=0.5).to_pydict() == {
        "quantiles": [[2], None, [None], [4]]
    }
    frame = shops(SIEVED)
    assert arrow_reply(daemon, "quantile", table_of(frame), by="price", q=0.3)[0].to_pylist() == [
        [frame.price.quantile(0.3)]
    ]
    nothing = table_of(frame[:0])
    assert len(arrow_reply(daemon, "quantile", nothing, group="city", by="price", q=0.3)) == 0
    empty = {"columns": {"g": [], "k": []}}
    assert daemon.json("quantile", empty, group="g", q=0) == {"indices": [], "quantiles": []}


@pytest.mark.parametrize(
    ("route", "body", "kind", "options", "status", "words"),
    [
        ("quantile", [1], None, {}, 400, "q is needed"),
        ("quantile", [1], None, {"q": "nan"}, 400, "from 0 to 1"),
        ("quantile", [1], None, {"q": -0.1}, 400, "from 0 to 1"),
        ("quantile", {"keys": [1], "q": [0] * 1025}, None, {}, 413, "1024"),
        ("quantile", [1], None, {"q": 1, "order": "desc"}, 400, "order is not for"),
        ("quantile", [True], None, {"q": 1}, 400, "floats"),
        (
            "quantile",
            {"columns": {"a": [1], "b": [2]}},
            None,
            {"q": 1, "by": ["a", "b"]},
            400,
            "one key",
        ),
        (
            "quantile",
            arrow_bytes(pa.table({"k": pa.array([1], pa.decimal32(5, 2))})),
            ARROW,
            {"q": 1, "result": "key"},
            400,
            "picks a key",
        ),
        ("argsort", [1], None, {"keep": "last"}, 400, "only for /v1/unique"),
        ("unique", [1], None, {"scale": "cume_dist"}, 400, "only for /v1/rank"),
        ("unique", npy_bytes(np.zeros((2, 2))), NPY, {}, 400, "one row"),
        ("unique", bytes(16), RAW, {"dtype": "int32", "cols": 2}, 400, "one row"),
        ("rank", [1], None, {"offset": 1}, 400, "offset is not for"),
        ("argsort", [1], None, {"missing": "keep"}, 400, "only for /v1/rank"),
    ],
)
def test_refusals_name_the_cause(cpu, route, body, kind, options, status, words):
    reply = cpu.post(route, body, kind or "application/json", **options)
    assert reply.status == status and words in reply.detail


@pytest.mark.parametrize("ties", ["ordinal", "min", "max", "dense", "average"])
def test_missing_keys_get_no_rank(daemon, ties):
    frame, method = shops(2000), "first" if ties == "ordinal" else ties
    options = {"ties": ties, "missing": "keep", "nan": "first", "nulls": "first"}
    right = frame.groupby("city").price.rank(method) - 1
    coded = pa.array(frame.price.to_numpy()).dictionary_encode()  # with NaN as an entry
    for price in (pa.array(frame.price), pa.array(frame.price.to_numpy()), coded):
        table = pa.table({"city": frame.city, "price": price})
        got = arrow_reply(daemon, "rank", table, group="city", **options)["ranks"]
        assert got.type == (pa.float64() if ties == "average" else pa.uint32())
        assert got.null_count == right.isna().sum()
        assert_array_equal(got.to_numpy(), right)
    rows = frame.price.to_numpy().reshape(4, -1)
    right = pd.DataFrame(rows).rank(axis=1, method=method) - 1
    assert_array_equal(daemon.npy("rank", rows, **options), right)


def test_any_missing_key_of_a_row_counts(daemon):
    table = {"columns": {"a": [2, 1, None, 1], "b": ["x", None, "y", "z"]}}
    assert daemon.ok("rank", table, by=["a", "b"], missing="keep") == b'{"ranks":[1,null,null,0]}\n'
    times = np.array([5, "NaT", 1], "M8[s]")
    assert_array_equal(daemon.npy("rank", times, missing="keep", order="desc"), [0, np.nan, 1])
    lists = pa.table({"k": [[3, None, 1], None, [None]]})
    got = arrow_reply(daemon, "rank", lists, missing="keep")["ranks"]
    assert got.to_pylist() == [[1, None, 0], None, [None]]


def test_the_flights_agree_with_pandas(daemon, flights):
    client = argsortd.Client(daemon.url)
    frame = flights.select(["carrier", "origin", "dest", "dep_delay", "air_time"]).to_pandas()
    got = client.quantile(frame, [0.1, 0.5, 0.99], "dep_delay", group="carrier").set_index(
        "carrier"
    )
    assert_allclose(got, frame.groupby("carrier").dep_delay.quantile([0.1, 0.5, 0.99]).unstack())
    routes, counts = client.unique(frame, ["origin", "dest"], return_counts=True)
    sizes = frame.groupby(["origin", "dest"]).size()
    assert list(zip(routes.origin, routes.dest, strict=True)) == list(sizes.index)
    assert_array_equal(counts, sizes)
    pairs = frame[["dep_delay", "air_time"]]
    pairs = pairs.where(pairs.notna().all(axis=1))
    ranks = [client.rank(pairs[name], ties="average", missing="keep") for name in pairs]
    assert ranks[0].corr(ranks[1]) == pytest.approx(pairs.corr("spearman").iloc[0, 1], abs=1e-12)


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_the_client_answers_in_kind(cpu, make):
    client = argsortd.Client(cpu.url)
    for keys in ([7, 4, 7, 5], ["g", "d", "g", "e"]):
        distinct, counts = client.unique(make(keys), return_counts=True)
        assert type(distinct) is type(make(keys))
        assert (np.asarray(distinct).tolist(), list(counts)) == (sorted(set(keys)), [1, 1, 2])
        assert np.asarray(client.sort(make(keys), offset=1, limit=2)).tolist() == sorted(keys)[1:3]
    assert client.quantile(make([4.0, np.nan, 1.0]), 0.5) == 2.5
    assert list(client.quantile(make([4, 2, 1]), [0, 0.75], method="higher")) == [1, 4]
    ranks = np.asarray(client.rank(make([4.0, np.nan, 1.0]), missing="keep"), float)
    assert_array_equal(ranks, [1, np.nan, 0])


def test_the_clients_quantiles_of_axes_and_groups(cpu):
    client, keys = argsortd.Client(cpu.url), np.random.default_rng(0).random((3, 4, 5))
    for axis, q in ((0, 0.3), (-1, [0.1, 0.6]), (None, [0.5]), (1, [1, 0])):
        right = np.quantile(keys, q, axis)
        assert_allclose(client.quantile(keys, q, axis=axis), right, strict=True)
    assert client.quantile([[1, 3], [None, 5], []], 0.5)[:2] == [2, 5]
    assert client.unique([]) == []
    assert client.quantile(np.ma.masked_equal([[1, 9, 3]], 9), 0.5).tolist() == [2]
    columns = {"g": ["b", "a", "b"], "k": [1, 5, 2]}
    right = {"g": ["a", "b"], "0.5": [5, 1.5]}
    for make in (dict, pd.DataFrame, pl.DataFrame, pa.table):
        got = client.quantile(make(columns), 0.5, group="g")
        assert type(got) is type(make(columns)) and pa.table(got).to_pydict() == right
    records = pa.table(columns).to_pylist()
    assert client.quantile(records, 0.5, group="g") == pa.table(right).to_pylist()


@pytest.mark.parametrize("dtype", ["float32", "datetime64[s]", "U7"])
def test_many_distinct_keys_of_a_strided_array(cpu, dtype):
    keys = np.random.default_rng(0).integers(0, 10**6, 4 * SIEVED).astype(dtype)[::-2]
    distinct = argsortd.Client(cpu.url).unique(keys)
    assert_array_equal(distinct, np.unique(keys), strict=True)


def test_answers_land_in_shared_memory(daemon):
    client, keys = (
        argsortd.Client(daemon.url),
        np.random.default_rng(0).integers(0, 10**5, 2 * SIEVED),
    )
    before = daemon.metric("shared_jobs_total")
    distinct, counts = client.unique(keys, return_counts=True)
    assert_array_equal((distinct, counts), np.unique(keys, return_counts=True))
    assert_array_equal(client.sort(keys, offset=7), np.sort(keys)[7:])
    assert_array_equal(
        client.rank(pa.array(keys), missing="keep"), client.rank(keys, missing="keep")
    )
    assert_allclose(client.quantile(keys.reshape(-1, 4), 0.5), np.median(keys.reshape(-1, 4), 1))
    assert daemon.metric("shared_jobs_total") - before == 5


def test_a_collation_decides_pages_distinct_keys_and_ranks(daemon):
    client, words = argsortd.Client(daemon.url), ["b", None, "A", "a", "B", "c"]
    assert client.unique(words, collate="nocase", return_counts=True) == (
        ["A", "b", "c", None],
        [2, 2, 1, 1],
    )
    assert client.rank(words, collate="nocase", ties="dense", missing="keep") == [
        1,
        None,
        0,
        0,
        1,
        2,
    ]
    names = pa.array([f"f{number}" for number in np.random.default_rng(0).permutation(SIEVED)])
    page = client.sort(names, collate="natural", offset=50_000, limit=2)
    assert page.to_pylist() == ["f50000", "f50001"]


def test_json_lines_are_paged_and_summed_up(cpu):
    lines, kind = b'{"n":3}\n{"n":1}\n{"n":3}\n', "application/x-ndjson"
    assert cpu.ok("sort", lines, kind, by="n", offset=1, limit=1) == b'{"n":3}\n'
    assert cpu.ok("unique", lines, kind, by="n") == b'{"indices":[1,0],"counts":[1,2]}\n'
    assert cpu.ok("quantile", lines, kind, by="n", q=0.25) == b'{"quantiles":[2]}\n'


NANOSECONDS = [1700000000123456999, 1700000000123456789, 1700000000123457001]


def test_picked_integers_are_exact_or_refused(daemon):
    options = {"q": [0, 0.5, 1], "method": "lower"}
    rows, right = (
        [NANOSECONDS, [None], [-(2**63)]],
        [sorted(NANOSECONDS), [None] * 3, [-(2**63)] * 3],
    )
    assert daemon.json("quantile", rows, **options) == {"quantiles": right}
    assert daemon.json("quantile", [2**64 - 1], **options) == {"quantiles": [2**64 - 1] * 3}
    table = pa.table({"k": [None, *rows]})
    picks = arrow_reply(daemon, "quantile", table, result="key", **options)["quantiles"]
    assert picks.to_pylist() == [None, *right]
    keys = np.array(NANOSECONDS)
    for body, kind in ((keys.tobytes(), RAW), (npy_bytes(keys), NPY), (arrow_bytes(table), ARROW)):
        refusal = daemon.post("quantile", body, kind, dtype="int64", **options)
        assert refusal.code == "inexact_result" and "result=key" in refusal.detail
    assert daemon.npy("quantile", np.array([2**62, 3]), **options).tolist() == [3, 3, 2**62]


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8", "f2", "f4", ">f8"])
def test_result_key_gives_the_keys_type(cpu, dtype):
    keys = np.array([[-3, 9, 5], [7, 0, 1]]).astype(dtype)
    right = np.quantile(keys, [0, 0.5, 1], -1, method="higher").T.astype(dtype)
    options = {"q": [0, 0.5, 1], "method": "higher", "result": "key"}
    assert_array_equal(cpu.npy("quantile", keys, **options), right, strict=True)
    column = pa.array(keys[0].astype(keys.dtype.newbyteorder("=")))
    picks = arrow_reply(cpu, "quantile", pa.table({"k": column}), **options)["quantiles"]
    assert (picks.type.value_type, picks.to_pylist()) == (column.type, [right[0].tolist()])


def test_result_key_needs_a_key_to_pick(cpu):
    assert "lower, higher" in cpu.post("quantile", [1], q=0, result="key").detail
    options = {"q": 0, "method": "lower", "result": "key"}
    assert "no keys" in cpu.post("quantile", b"", RAW, dtype="int8", **options).detail
    assert np.isnan(cpu.npy("quantile", np.array([np.nan], "f2"), **options))


def test_an_infinite_quantile_is_valid_json(cpu):
    assert cpu.ok("quantile", "[-Infinity,Infinity]", q=[0, 1]) == b'{"quantiles":[-1e999,1e999]}\n'
