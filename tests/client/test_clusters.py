"""`cluster=`, against a plain reference on ranks."""

import asyncio
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import argsortd

LOCAL = argsortd.Client("local:", engine="cpu")


@pytest.fixture(params=["local", "cpu", "vulkan"])
def client(request):
    if request.param == "local":
        return LOCAL
    return argsortd.Client(request.getfixturevalue(request.param).url)


def clustered(ranks, block, rows=None, key=0):
    """`ranks` has a row for each key."""
    rows = np.arange(ranks.shape[1]) if rows is None else rows
    first = [ranks[key, rows]] if key < len(ranks) else []
    rows = rows[np.lexsort([rows, *ranks[::-1, rows], *first])]
    if not first:
        return rows
    blocks = math.ceil(len(rows) / block)
    slabs = next(count for count in range(1, blocks + 1) if count ** (len(ranks) - key) >= blocks)
    parts = np.split(rows, np.arange(1, slabs) * blocks // slabs * block)
    return np.concatenate([clustered(ranks, block, part, key + 1) for part in parts])


def ranks_of(frame, by, ascending=True):
    options = {"method": "dense", "na_option": "bottom", "ascending": ascending}
    return frame[by].rank(**options).to_numpy().T


def events(count):
    rng = np.random.default_rng(count)
    return pd.DataFrame(
        {
            "time": rng.integers(0, 10**15, count),
            "user": rng.integers(0, count, count).astype(str),
            "price": np.where(rng.random(count) < 0.1, np.nan, rng.lognormal(3, 2, count)),
            "shop": rng.integers(0, 3, count),
        }
    )


@pytest.mark.parametrize(
    "by, most", [(["time", "user"], 0.08), (["user", "price", "time"], 0.19), (["time"], 0.006)]
)
def test_a_filter_on_any_key_reads_few_of_200_blocks(client, by, most):
    frame = events(40_000)
    ranks, order = ranks_of(frame, by), client.argsort(frame, by, cluster=200).to_numpy()
    assert_array_equal(order, clustered(ranks, 200))
    blocks = ranks[:, order].reshape(len(by), 1, -1, 200)
    wanted = ranks[:, ::100, None]
    assert ((blocks.min(-1) <= wanted) & (wanted <= blocks.max(-1))).mean() <= most


@pytest.mark.parametrize("block", [1, 7, 999, 1000])
def test_each_group_has_blocks_of_its_own(client, block):
    frame, by = events(1000), ["price", "user"]
    ranks = ranks_of(frame, by, ascending=False)
    groups = [np.flatnonzero(frame["shop"] == shop) for shop in range(3)]
    right = frame.take(np.concatenate([clustered(ranks, block, rows) for rows in groups]))
    found = client.sort(frame, by, group="shop", order="desc", cluster=block)
    pd.testing.assert_frame_equal(found, right)


def test_every_kind_of_table_gets_the_same_blocks(client):
    frame, by = events(500), ["shop", "user", "time"]
    right = clustered(ranks_of(frame, by), 20)
    columns = frame.to_dict("list")
    pairs = columns | {"time": [divmod(each, 10**9) for each in columns["time"]]}
    wide = pl.DataFrame(columns).cast({"time": pl.Int128})
    coded = frame.astype({"user": "category"})
    for table in columns, pairs, wide, coded, pa.table(coded), frame.to_dict("records"):
        assert_array_equal(client.argsort(table, by, cluster=20), right)
    options = {"order": ["asc", "desc", "desc"], "collate": "natural", "cluster": 20}
    assert client.argsort(pairs, by, **options) == client.argsort(columns, by, **options)
    awaited = argsortd.AsyncClient(client.url).argsort(columns, by, cluster=20)
    assert asyncio.run(awaited) == right.tolist()


def test_polars_is_not_told_that_clusters_are_sorted():
    found = LOCAL.sort(
        pl.DataFrame(events(500)[["time", "shop"]].to_dict("list")), ["time", "shop"], cluster=9
    )
    assert found["time"].sort().to_list() == sorted(found["time"])


def test_the_daemon_moves_a_clustered_table(cpu):
    columns = {"a": [1, 2, 3, 4, 5, 6, 7, 8], "b": [4, 1, 3, 2, 5, 8, 6, 7]}
    found = cpu.json("sort", {"columns": columns, "by": ["a", "b"], "cluster": 2})
    assert found["columns"] == {"a": [2, 4, 1, 3, 5, 7, 6, 8], "b": [1, 2, 4, 3, 5, 6, 8, 7]}


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"cluster": 0}, "1 or more"),
        ({"cluster": 2, "limit": 1}, "no limit or offset"),
        ({"cluster": 2, "offset": 1}, "no limit or offset"),
    ],
)
def test_what_cannot_be_clustered_is_refused(options, cause):
    with pytest.raises(argsortd.RequestError, match=cause):
        LOCAL.sort(events(9), ["time", "user"], **options)
