"""A frame's sort, top-k or unique as one call to the library, and Polars' strings as views."""

import gc
import os

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import argsortd
from argsortd._common import tuning
from argsortd._local.library import Library

LOCAL = argsortd.Client("local:", engine="cpu")
ON_DEVICE = argsortd.Client("local:", engine="vulkan")
ROWS = tuning.TAKE_FROM + 321
KINDS = {"pyarrow": lambda table: table, "Polars": pl.from_arrow, "pandas": pa.Table.to_pandas}


@pytest.fixture
def rng():
    return np.random.default_rng(int(os.environ.get("TEST_SEED", "0")))


@pytest.fixture
def calls(monkeypatch):
    """The names of the library's functions that have run jobs."""
    names, run = [], Library.run

    def noted(self, function, *arguments):
        names.append(function.__name__.removeprefix("argsortd_"))
        return run(self, function, *arguments)

    monkeypatch.setattr(Library, "run", noted)
    return names


def texts(rng, rows):
    """Some fit their views, and some are null."""
    pool = pa.array([None, *(f"{number}".ljust(number % 60, ".") for number in range(200))])
    return pool.take(rng.integers(0, len(pool), rows))


def table_of(rng, rows):
    numbers = {name: rng.integers(0, 500, rows) for name in ("a", "b")}
    return pa.table({**numbers, "text": texts(rng, rows), "x": rng.random(rows, np.float32)})


def assert_rows(found, frame, positions):
    if isinstance(frame, pd.DataFrame):
        assert_frame_equal(found, frame.take(positions))
    else:
        assert found.equals(
            frame.take(positions) if isinstance(frame, pa.Table) else frame[positions]
        )


@pytest.mark.parametrize("client", [LOCAL, ON_DEVICE], ids=["cpu", "vulkan"])
@pytest.mark.parametrize("whole_below", [0, tuning.WHOLE_BELOW], ids=["by columns", "whole"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_takes_one_call(rng, calls, monkeypatch, kind, whole_below, client):
    monkeypatch.setattr(tuning, "WHOLE_BELOW", whole_below)
    table = table_of(rng, ROWS)
    frame, keys = KINDS[kind](table), table.to_pandas()
    order = keys.sort_values(["text", "a"], kind="stable").index.to_numpy()
    assert_rows(client.sort(frame, ["text", "a"]), frame, order)
    falling = keys.sort_values("b", ascending=False, kind="stable")
    assert_rows(client.topk(frame, 7, "b"), frame, falling.index[:7].to_numpy())
    tops = falling.groupby("a").head(2).sort_values("a", kind="stable").index.to_numpy()
    assert_rows(client.topk(frame, 2, "b", group="a"), frame, tops)
    found, counts = client.unique(frame, "a", return_counts=True)
    _, firsts, right = np.unique(keys["a"], return_index=True, return_counts=True)
    assert_rows(found, frame, firsts)
    assert counts.tolist() == right.tolist() and calls == ["run_and_take"] * 4


def test_what_the_library_cannot_move_follows_its_order(rng):
    table = table_of(rng, ROWS)
    order = np.argsort(table["a"], kind="stable")
    views = pa.ListViewArray.from_arrays(np.arange(ROWS), np.ones(ROWS, int), np.arange(ROWS))
    frames = [
        table.append_column("views", views),
        table.rename_columns(["a", "a\0b", "text", "x"]),
        pl.from_arrow(table).with_columns(pl.col("text").cast(pl.Categorical)),
        table.to_pandas().astype({"text": object}),
    ]
    for frame in frames:
        assert_rows(LOCAL.sort(frame, "a"), frame, order)


def test_a_long_range_index_follows_its_rows(rng):
    rows = tuning.POOLED_FROM
    frame = pd.DataFrame({"a": rng.permutation(rows)}, pd.RangeIndex(7, 7 - 3 * rows, -3, name="n"))
    assert_frame_equal(LOCAL.sort(frame, "a"), frame.sort_values("a"))


def test_a_small_polars_frame_keeps_its_chunks(rng):
    frame = pl.concat([pl.from_arrow(table_of(rng, 50)) for _ in range(3)], rechunk=False)
    assert LOCAL.sort(frame, "a").equals(frame.sort("a", maintain_order=True).rechunk())
    frame = pl.concat([frame.head(5), frame.tail(5)], rechunk=False)
    LOCAL.sort(frame, "a")
    assert frame.n_chunks("all") == [2] * 4


def string_buffers(series):
    chunks = pa.chunked_array(series).chunks
    return {each.address for chunk in chunks for each in chunk.buffers()[2:] if each and each.size}


@pytest.mark.parametrize("client", [LOCAL, ON_DEVICE], ids=["cpu", "vulkan"])
def test_polars_strings_move_as_views_that_outlive_their_source(rng, client):
    first, second = (pl.Series(texts(rng, ROWS)) for _ in range(2))
    pieces = [first[:99], first[:0], first[99:], second, first[5:50]]
    for series in first, pl.concat(pieces, rechunk=False):
        for positions in rng.permutation(len(series)), np.roll(np.arange(len(series)), 9):
            found, right = client.take(series, positions), series[positions].to_list()
            assert string_buffers(found) == string_buffers(series) and found.to_list() == right
    del first, second, pieces, series
    gc.collect()
    assert [pl.Series(texts(rng, ROWS)) for _ in range(3)] and found.to_list() == right


def test_strings_are_copied_for_a_few_rows_and_for_pyarrow(rng):
    series = pl.Series(texts(rng, 3 * ROWS))
    for column, count in (series, ROWS), (pa.chunked_array(series), 3 * ROWS):
        found = LOCAL.take(column, np.arange(count))
        assert not string_buffers(found) & string_buffers(column)
        assert pa.chunked_array(found).equals(pa.chunked_array(column)[:count])


@pytest.mark.parametrize("change", ["none", "append", "append and rechunk"])
def test_a_loop_of_sorts_keeps_no_earlier_result(rng, monkeypatch, change):
    """Each result's views would take 4 MiB more of the pool."""
    monkeypatch.setattr(tuning, "WHOLE_BELOW", 0)
    frame, resident = pl.from_arrow(table_of(rng, 2**18)), []
    right = frame["text"].to_list()
    for number in range(14):
        if change != "none":
            more = pl.from_arrow(table_of(rng, 100))
            frame = pl.concat([frame, more], rechunk=change != "append")
            right += more["text"].to_list()
        frame = LOCAL.sort(frame, "ab"[number % 2])
        resident.append(LOCAL.info()["memory_resident"])
    assert resident[-1] - resident[5] < 2**23
    assert frame["text"].sort().equals(pl.Series(right).sort())
