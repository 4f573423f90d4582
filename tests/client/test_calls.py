"""The Python client."""

import datetime
import multiprocessing
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import argsortd
from support.daemon import ROOT, Daemon, reserved_port
from support.orders import stable_order, tricky_keys
from support.standin import standin


@pytest.mark.parametrize(
    "data, options, result",
    [
        ([3, 1, 2], {}, [1, 2, 3]),
        ((2.5, 1.5), {}, (1.5, 2.5)),
        ([], {}, []),
        ([2**64 - 1, 2**63, 1], {}, [1, 2**63, 2**64 - 1]),
        ([2, None, 1.5, np.int64(0)], {"nulls": "first"}, [None, 0, 1.5, 2]),
        (["b", "é", "a"], {"order": "desc", "limit": 2}, ["é", "b"]),
        ([b"\xff", b"a"], {}, [b"a", b"\xff"]),
        (
            [datetime.date(2020, 1, 2), datetime.date(1999, 1, 1)],
            {"limit": 1},
            [datetime.date(1999, 1, 1)],
        ),
        ([[2, 1], None, (5, 3)], {}, [[1, 2], None, (3, 5)]),
        ([{"a": 2, "x": len}, {}, {"a": 1}], {"by": "a"}, [{"a": 1}, {"a": 2, "x": len}, {}]),
        ({0: [2, 1], "x": [len, max]}, {"by": 0}, {0: [1, 2], "x": [max, len]}),
    ],
)
def test_python_containers(client, data, options, result):
    assert client.sort(data, **options) == result


@pytest.mark.parametrize("axis", [0, 1, -1, None])
@pytest.mark.parametrize("dtype", ["f4", ">i8", "M8[s]", "U3", "S3", "O", "?"])
def test_numpy_along_any_axis(client, axis, dtype):
    whole = np.random.default_rng(0).integers(0, 50, (4, 6, 5)).astype(dtype)
    for keys in (whole, whole.T, whole[::-1, ::2], whole[:0]):
        order = np.argsort(keys, axis, "stable")
        assert_array_equal(client.argsort(keys, axis=axis), order)
        assert_array_equal(client.sort(keys, axis=axis), np.sort(keys, axis), strict=True)
        assert_array_equal(client.rank(keys, axis=axis), np.argsort(order, axis))


def test_masked_values_are_nulls(client):
    assert client.topk(np.ma.array([1, 9, 5], mask=[0, 1, 0]), 3).tolist() == [5, 1, None]


def test_an_array_is_not_copied_and_results_stay_the_callers(client):
    keys = tricky_keys("int64", (2**11, 2**10))
    tracemalloc.start()
    client.argsort(keys, limit=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < keys.nbytes / 10
    view = client.argsort(keys)[5:]
    for _ in range(3):
        client.argsort(~keys)
    assert_array_equal(view, stable_order(keys)[5:])
    assert view.flags.writeable


@pytest.mark.parametrize("convert", [pa.table, pa.Table.to_pandas, pl.from_arrow])
def test_flights_from_each_library(client, flights, convert):
    by, order = ["carrier", "dep_delay", "tailnum"], ["ascending", "descending", "ascending"]
    right = pc.sort_indices(flights, list(zip(by, order, strict=True))).to_numpy()
    data = convert(flights)
    assert_array_equal(client.argsort(data, by, order=order).to_numpy(), right)
    head = client.sort(data, by, order=order, limit=99)
    assert type(head) is type(data)
    assert_array_equal(head["flight"].to_numpy(), flights["flight"].to_numpy()[right[:99]])


@pytest.mark.parametrize(
    "dtype", ["float32", "Float64", "Int8", "string", object, "category", "M8[ns, UTC]"]
)
def test_pandas_columns(client, dtype):
    series = pd.Series([3, None, 1, 3], list("wxyz"), dtype, "n")
    for place, options in (
        ("last", {}),
        ("first", {"nan": "first"}),
        ("first", {"nulls": "first"}),
    ):
        right = series.sort_values(ascending=False, na_position=place, kind="stable")
        assert_series_equal(client.sort(series, order="desc", **options), right)
    ranks = client.rank(series, ties="average")
    assert_series_equal(ranks, pd.Series([1.5, 3, 0, 1.5], series.index, name="n"))
    assert client.argsort(pd.Index(series)).tolist() == [2, 0, 3, 1]


def test_pandas_frames(client):
    frame = pd.DataFrame(
        {0: [1, 2, 3], "g": list("bab"), "junk": [len, {}, 1]}, pd.Index([9, 7, 8], name="id")
    )
    assert_frame_equal(client.topk(frame, 1, 0, group="g"), frame.iloc[[1, 2]])
    assert_frame_equal(client.sort(frame, "id"), frame.sort_index())
    assert_frame_equal(client.sort(frame[:0], ["g", 0]), frame[:0])
    with pytest.raises(KeyError, match="no column 'G'"):
        client.sort(frame, "G")
    with pytest.raises(ValueError, match="by must name"):
        client.sort(frame)


@pytest.mark.parametrize(
    "make", [pa.array, lambda rows: pa.chunked_array([rows[:1], rows[1:]]), pl.Series, pd.Series]
)
@pytest.mark.parametrize(
    "rows, right", [(["b", None, "a"], ["a", "b"]), ([[3, 1, 2], None, [5]], [[1, 2], None, [5]])]
)
def test_columns_of_keys_and_of_lists(client, make, rows, right):
    data = make(rows)
    result = client.sort(data, limit=2)
    assert type(result) is type(data)
    assert (result.to_list() if hasattr(result, "to_list") else result.to_pylist()) == right


def test_views_and_categories(client):
    batch = pa.record_batch({"k": pa.array(["b", "a"], pa.string_view())})
    assert client.sort(batch).equals(pa.record_batch({"k": pa.array(["a", "b"], pa.string_view())}))
    levels, values = ["low", "mid", "high"], ["high", "low", "mid"]
    for data in (
        pd.Series(pd.Categorical(values, levels, True)),
        pl.Series(values, dtype=pl.Enum(levels)),
    ):
        assert client.argsort(data).to_list() == [1, 2, 0]


def test_only_key_columns_are_sent(flights):
    sizes = []
    with standin(lambda request: (sizes.append(len(request.body)), (400, b""))[1]) as url:
        for data in (flights, flights.to_pandas(), pl.from_arrow(flights)):
            with pytest.raises(argsortd.RequestError):
                argsortd.Client(url).sort(data, ["month", "day"])
    assert max(sizes) < 17 * len(flights)


def test_threads_pickles_and_forks_share_few_connections():
    with Daemon("--engine", "cpu") as daemon:
        client = argsortd.Client(daemon.url)
        jobs = [[seed, 0, seed % 7] for seed in range(200)]
        with ThreadPoolExecutor(4) as threads:
            results = threads.map(lambda job: pickle.loads(pickle.dumps(client)).sort(job), jobs)
            assert list(results) == list(map(sorted, jobs))
        assert daemon.metric("connections") <= 4 + 1
        with multiprocessing.get_context("fork").Pool(3) as pool:
            assert pool.map(client.sort, jobs, 1) == list(map(sorted, jobs))


def test_errors_carry_the_daemons_detail(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("secret")
    with Daemon("--engine", "cpu", "--token-file", tmp_path / "token") as daemon:
        monkeypatch.setenv("ARGSORTD_URL", daemon.url)
        with pytest.raises(argsortd.RequestError, match="Bearer") as caught:
            argsortd.sort(np.zeros(2**22))
        assert pickle.loads(pickle.dumps(caught.value)).status == 401
        monkeypatch.setenv("ARGSORTD_TOKEN", "secret")
        with pytest.raises(argsortd.RequestError, match="one type"):
            argsortd.sort([1, "a"])
        with pytest.raises(argsortd.Unavailable, match="vulkan engine is unavailable"):
            argsortd.Client(engine="vulkan", timeout=0.5).sort([1])
        assert "secret" not in repr(argsortd.Client(token="secret"))


def test_busy_replies_and_dropped_connections_are_retried():
    replies = iter([(503, b"{}"), None, (502, b"<html>"), (200, bytes(4))])
    with standin(lambda _: next(replies)) as url:
        assert argsortd.Client(url).argsort([1]) == [0]
    with pytest.raises(argsortd.Unavailable, match="refused"):
        argsortd.Client(f"127.0.0.1:{reserved_port()}", timeout=0.3).argsort([1])


@pytest.mark.parametrize(
    "command, output",
    [
        (
            "sh sort.sh",
            '{"indices":[1,2,0]}\n{"records":[{"city":"Lima","price":9},{"city":"Lima","price":3}]}\n',
        ),
        (
            f"{sys.executable} sort.py",
            "[[1, 0], [2, 0]]\n{'city': ['Lima', 'Oslo'], 'price': [9, 7]}\n",
        ),
        ("node sort.mjs", "1 2 0 2 0 1\n"),
    ],
    ids=["curl", "python", "node"],
)
def test_the_examples(cpu, command, output):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "api/python"), "ARGSORTD_URL": cpu.url}
    assert (
        subprocess.check_output(command.split(), cwd=ROOT / "docs/examples", env=env, text=True)
        == output
    )
