"""The one order, through the daemon, on both engines."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from support.daemon import RAW, read_reply
from support.orders import stable_order, tricky_keys

DTYPES = ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_argsort_and_sort(daemon, dtype):
    for length, order, nan in ((7, "asc", "last"), (900, "desc", "last"), (9000, "desc", "first")):
        keys = tricky_keys(dtype, (2, length), length)
        right = stable_order(keys, order, nan)
        assert_array_equal(daemon.npy("argsort", keys, order=order, nan=nan), right)
        head = np.take_along_axis(keys, right, -1)[:, :100]
        assert daemon.npy("sort", keys, order=order, nan=nan, limit=100).tobytes() == head.tobytes()


@pytest.mark.parametrize("repeat", [1, 100, 1000, 10000])
def test_integers_that_doubles_would_merge(daemon, repeat):
    keys = np.array([18446744073709551615, 9007199254740993, 9007199254740992], "u8").repeat(repeat)
    right = np.arange(3 * repeat).reshape(3, -1)[::-1].ravel()
    assert_array_equal(daemon.json("argsort", keys.tolist())["indices"], right)


def test_more_rows_than_a_grid_axis(daemon):
    assert daemon.json("argsort", [[1, 0]] * 65537)["indices"] == [[1, 0]] * 65537


@pytest.mark.parametrize(
    "job, indices",
    [
        ({"keys": [None] * 3, "order": "desc"}, [0, 1, 2]),
        (
            {"columns": {"a": [None, 2, 1, 2], "b": [1, None, None, -1]}, "by": ["a", "b"]},
            [2, 3, 1, 0],
        ),
        ({"keys": [1, 5, 9, 10], "order": "desc", "limit": 2}, [3, 2]),
        ({"keys": [1, None, np.nan, 0], "nan": "first"}, [2, 3, 0, 1]),
        ({"keys": [1, None, np.nan, 0], "nan": "first", "nulls": "first"}, [1, 2, 3, 0]),
        ({"keys": [None, 2**63 - 1, -(2**63)]}, [2, 1, 0]),
        ({"keys": ["b", "", None, "a\0", "a", "\uffff", "😀"]}, [1, 4, 3, 0, 5, 6, 2]),
    ],
)
def test_nulls_strings_and_limits(daemon, job, indices):
    assert daemon.json("argsort", job)["indices"] == indices


@pytest.mark.parametrize(
    "ties, ranks",
    [
        ("ordinal", [1, 0, 2, 4, 5, 3]),
        ("min", [1, 0, 1, 4, 4, 3]),
        ("max", [2, 0, 2, 5, 5, 3]),
        ("dense", [1, 0, 1, 3, 3, 2]),
        ("average", [1.5, 0, 1.5, 4.5, 4.5, 3]),
    ],
)
def test_ranks_in_every_format(daemon, ties, ranks):
    keys = np.array([0.0, -1, -0.0, np.nan, -np.nan, np.inf])
    kind = "<f8" if ties == "average" else "<u4"
    raw = daemon.ok("rank", keys.tobytes(), RAW, dtype="float64", ties=ties)
    assert np.frombuffer(raw, kind).tolist() == ranks
    assert daemon.json("rank", [keys.tolist()] * 2, ties=ties)["ranks"] == [ranks] * 2
    assert daemon.npy("rank", keys, ties=ties).tobytes() == raw
    assert daemon.arrow("rank", pa.table({"k": keys}), ties=ties).to_numpy().tobytes() == raw


def test_strings_with_a_long_shared_prefix(daemon):
    rng = np.random.default_rng(0)
    keys = [
        "x" * 50000 + str(each) + "y" * 20000 + str(each % 7) for each in rng.integers(0, 50, 99)
    ]
    assert daemon.json("argsort", keys)["indices"] == sorted(range(99), key=keys.__getitem__)


def test_flight_delays_as_one_row_and_by_day(daemon, flights):
    flights = flights.sort_by([("month", "ascending"), ("day", "ascending")])
    delays = flights["dep_delay"].cast(pa.float32()).to_numpy()
    days = flights["month"].to_numpy() * 32 + flights["day"].to_numpy()
    lengths = np.unique(days, return_counts=True)[1].astype("<u4")
    rows = np.split(delays, np.cumsum(lengths, dtype=int)[:-1])
    assert (len(delays), len(rows), np.isnan(delays).sum()) == (336776, 365, 8255)

    whole = np.argsort(delays, kind="stable")
    assert_array_equal(daemon.raw(delays), whole)
    assert_array_equal(daemon.npy("argsort", delays), whole)
    assert_array_equal(daemon.json("argsort", delays.tolist())["indices"], whole)
    daily = [np.argsort(row, kind="stable").tolist() for row in rows]
    assert daemon.json("argsort", [row.tolist() for row in rows])["indices"] == daily
    reply = daemon.ok(
        "argsort", lengths.tobytes() + delays.tobytes(), RAW, dtype="float32", ragged=365
    )
    assert_array_equal(np.frombuffer(reply, "<u4"), np.concatenate(daily))


def test_flights_as_a_table(daemon, flights):
    by, order = ["carrier", "dep_delay", "tailnum"], ["ascending", "descending", "ascending"]
    right = pc.sort_indices(flights, list(zip(by, order, strict=True))).to_numpy()
    assert_array_equal(daemon.arrow("argsort", flights, by=by, order=order), right)

    carriers = flights["carrier"].to_numpy()[right]
    places = np.arange(len(right)) - np.searchsorted(carriers, carriers)
    options = {"group": "carrier", "by": by[1:], "order": order[1:]}
    assert_array_equal(daemon.arrow("argsort", flights, limit=40, **options), right[places < 40])
    assert_array_equal(daemon.arrow("rank", flights, **options).to_numpy()[right], places)


def test_concurrent_jobs_share_dispatches(vulkan):
    jobs = [tricky_keys("float32", (8, 1000), seed) for seed in range(64)]
    before = vulkan.metric("vulkan_dispatches_total")
    links = [vulkan.begin(keys.nbytes, "dtype=float32&cols=1000") for keys in jobs]
    for part in (slice(-1), slice(-1, None)):
        for link, keys in zip(links, jobs, strict=True):
            link.sendall(keys.tobytes()[part])
    for link, keys in zip(links, jobs, strict=True):
        with link:
            assert read_reply(link).body == stable_order(keys).astype("<u4").tobytes()
    assert 0 < vulkan.metric("vulkan_dispatches_total") - before < len(jobs)


def test_no_reply_shows_another_callers_bytes(daemon):
    def job(seed):
        keys = np.full(1 + seed * 37 % 3000, seed, "<u4")
        assert daemon.ok("sort", keys.tobytes(), RAW, dtype="uint32") == keys.tobytes()
        lists = pa.table({"k": pa.array([[seed] * (seed % 5), None])})
        assert daemon.arrow("argsort", lists).to_pylist() == [list(range(seed % 5)), None]
        assert (
            daemon.ok("sort", [seed] * 3)
            == json.dumps({"keys": [seed] * 3}).replace(" ", "").encode() + b"\n"
        )

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(job, range(150)))
