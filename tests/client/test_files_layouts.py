"""Partitions, clusters, latest versions and row groups; checks; and sources that are not files."""

import datetime as dt
import os
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import argsortd
from argsortd._files.base import budget
from argsortd._files.order import sorting
from support.daemon import ROOT
from support.files import LEAST, contents, here, keyed, read, refused, result, sql, write  # noqa: F401

either_way = pytest.mark.parametrize("memory", [None, LEAST], ids=["in memory", "spilled"])


def files_in(folder):
    return sorted(str(each) for each in Path(folder).rglob("*") if each.is_file())


def group_rows(path="out.parquet"):
    return [
        n
        for (n,) in sql(
            f"select row_group_num_rows from parquet_metadata('{path}') where column_id = 0"
        )
    ]


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["a/b", "é=%", "x y+z", None, "..", "NULL"]),
        pa.array(["b", None, "a"]).dictionary_encode(),
        pa.array([-1, None, 2**40]),
        pa.array([dt.date(2026, 1, 2), None]),
        pa.array([True, False]),
        pa.array([10.0, -0.5]),
    ],
    ids=lambda each: str(each.type),
)
def test_partitions_are_read_back_equal(values):
    table = keyed(600).append_column("p q", values.take(np.arange(600) % len(values)))
    argsortd.sort_files(write(table, "in.parquet"), "lake", "key", partition_by="p q")
    right, kind = table["p q"].to_pylist(), getattr(values.type, "value_type", values.type)
    partitioning = ds.partitioning(pa.schema({"p q": kind}), flavor="hive")
    assert read_folder("lake", partitioning)["p q"].to_pylist() == right
    assert [
        each
        for (each,) in sql("select * exclude (key, row, note) from 'lake/*/*.parquet' order by row")
    ] in (right, list(map(str.lower, map(str, right))))
    assert pl.read_parquet("lake").sort("row")[:, -1].to_list() == right
    assert len(files := files_in("lake")) == len(values)
    assert all(
        read(each, partitioning=None).equals(read(each, partitioning=None).sort_by("key"))
        for each in files
    )


def read_folder(folder, partitioning="hive"):
    return pq.read_table(folder, partitioning=partitioning).sort_by("row")


@pytest.mark.parametrize("value", ["", "__HIVE_DEFAULT_PARTITION__", -0.0, np.nan])
def test_values_that_no_folder_can_name(value):
    write(pa.table({"key": [1], "p": [value]}), "in.parquet")
    refused("in.parquet", "readers would misread", target="lake", partition_by="p")


@either_way
def test_many_partitions_of_two_columns(memory, monkeypatch):
    table = keyed(60_000)
    table = table.append_column("a", [np.arange(60_000) % 20]).append_column(
        "b", [np.arange(60_000) % 3]
    )
    options = {"partition_by": ["a", "b"], "rows_per_file": 700, "memory": memory}
    argsortd.sort_files(write(table, "in.parquet"), "lake", ["b", "key"], order="desc", **options)
    assert len(files_in("lake")) == 120
    for a, b in (0, 0), (19, 2):
        parts = [
            read(f"lake/a={a}/b={b}/part-0000{each}.parquet", partitioning=None)
            for each in range(2)
        ]
        right = table.filter((ds.field("a") == a) & (ds.field("b") == b)).drop_columns(["a", "b"])
        assert len(parts[0]) == 700 and pa.concat_tables(parts).equals(
            right.sort_by([("key", "descending")])
        )


@pytest.mark.parametrize("memory", [None, LEAST])
def test_a_folder_keeps_its_partitions_in_place(memory):
    table, folders = keyed(60_000), ["lake/day=2026-01-02/hour=07", "lake/day=a%20b/hour=08"]
    parts = {folders[0]: table[:55_000], folders[1]: table[55_000:].drop_columns("note")}
    for folder, part in parts.items():
        write(part[:2000], f"{folder}/a.parquet"), write(part[2000:], f"{folder}/b.parquet")
    for by in ["key"], ["hour", "key"]:
        assert argsortd.sort_files("lake", "lake", by, memory=memory).rows == 60_000
        assert files_in("lake") == [f"{each}/part-00000.parquet" for each in folders]
        for folder, part in parts.items():
            assert read(f"{folder}/part-00000.parquet", partitioning=None).equals(
                part.sort_by("key")
            )
        assert argsortd.sort_files("lake", by=by, check=True).rows == 60_000


def test_what_would_flatten_a_folder_is_refused():
    (
        write(keyed(5), "lake/p=1/a.parquet"),
        write(keyed(5).append_column("p", [[2] * 5]), "new.parquet"),
    )
    refused(["lake", "new.parquet"], "give partition-by", target="lake")
    refused("lake", "takes no limit", target="lake", limit=1)
    argsortd.sort_files("lake/p=1", "lake", "key")
    assert files_in("lake") == ["lake/p=1/part-00000.parquet"]
    argsortd.sort_files(["lake", "new.parquet"], "lake", "key", partition_by="p")
    assert files_in("lake") == [f"lake/p={each}/part-00000.parquet" for each in (1, 2)]
    write(keyed(5), "tables/orders/a.parquet"), write(keyed(5), "tables/returns/a.parquet")
    refused("tables", "which rows are in orders and which in returns", target="tables")


@either_way
@pytest.mark.parametrize("keep", ["first", "last"])
def test_one_row_for_each_value(memory, keep):
    table = keyed(60_000, "half the same").append_column("version", [np.arange(60_000) % 3])
    options = {"distinct_on": "key", "keep": keep, "memory": memory}
    right = table.to_pandas().sort_values(["key", "version"], kind="stable")
    rows = right.drop_duplicates("key", keep=keep).row.tolist()
    assert (
        result(write(table, "in.parquet"), ["key", "version"], **options)["row"].to_pylist() == rows
    )
    assert (
        result("in.parquet", ["key", "version"], limit=9, **options)["row"].to_pylist() == rows[:9]
    )
    argsortd.sort_files("in.parquet", "lake", "key", partition_by="version", **options)
    rows = right.drop_duplicates(["key", "version"], keep=keep).row
    assert read_folder("lake")["row"].to_pylist() == sorted(rows)


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("limit", [None, 9])
@pytest.mark.parametrize("varied", [0, 30_000], ids=["throughout", "at first"])
def test_values_that_repeat_nearby_are_dropped_as_they_are_read(monkeypatch, keep, limit, varied):
    monkeypatch.setattr(sorting, "THINNED_ROWS", 1000)
    rng = np.random.default_rng(0)
    keys = np.append(rng.integers(0, 200, 120_000 - varied), rng.permutation(varied))
    table = keyed(120_000).set_column(0, "key", [keys])
    table = table.append_column("version", [rng.integers(0, 2, len(table))])
    options = {"distinct_on": "key", "keep": keep, "limit": limit, "memory": LEAST}
    by = ["key", "version"]
    summary = argsortd.sort_files(write(table, "in.parquet"), "out.parquet", by, **options)
    right = table.to_pandas().sort_values(by, kind="stable").drop_duplicates("key", keep=keep)
    assert read("out.parquet").equals(table.take(right.row[:limit].to_numpy()))
    assert bool(summary.spilled_bytes) == bool(varied and not limit)


def test_repeats_in_sorted_files_need_no_spill_however_many_are_kept(monkeypatch):
    monkeypatch.setattr(sorting, "THINNED_ROWS", 1000)
    write(table := keyed(300_000, "sorted"), "in.parquet", row_group_size=5000)
    options = {"distinct_on": "key", "memory": LEAST}
    summary = argsortd.sort_files("in.parquet", "out.parquet", "key", **options)
    assert read("out.parquet").equals(table.take(np.unique(table["key"], return_index=True)[1]))
    assert not summary.spilled_bytes


def test_distinct_values_are_those_that_the_order_tells_apart():
    table = pa.table(
        {
            "word": ["a", "A", None, None, "b", "b"],
            "x": [0.0, -0.0, np.nan, np.nan, None, np.nan],
            "row": range(6),
        }
    )
    found = result(
        write(table, "in.parquet"),
        by := ["word", "x"],
        collate=["nocase", "binary"],
        distinct_on=by,
    )
    assert found["row"].to_pylist() == [0, 5, 4, 2]


def share_read(table, by, block):
    shares = []
    for ranks in (argsortd.rank(table, name, ties="min").to_numpy() for name in by):
        starts, wanted = np.arange(0, len(ranks), block), np.sort(ranks)[::50, None]
        lows, highs = np.minimum.reduceat(ranks, starts), np.maximum.reduceat(ranks, starts)
        shares.append(((lows <= wanted) & (wanted <= highs)).mean())
    return shares


def scattered(count):
    rng = np.random.default_rng(0)
    columns = {name: rng.permutation(count) for name in "abc"}
    return pa.table(
        {**columns, "row": np.arange(count), "ballast": pa.repeat(pa.scalar("x" * 400), count)}
    )


@either_way
@pytest.mark.parametrize("by", ["a", "ab", "abc"])
def test_clusters_are_those_of_the_library(memory, by, capsys):
    table, by = scattered(32_000), list(by)
    write(table, "in.parquet", row_group_size=8000)
    found = result("in.parquet", by, cluster=True, rows_per_group=500, memory=memory, progress=True)
    assert found.equals(argsortd.sort(table, by, cluster=500)) and group_rows() == [500] * 64
    said = re.findall(
        r"of '(.)' reads ([\d.]+)% of 64 row groups, and read ([\d.]+)% of 4",
        capsys.readouterr().err,
    )
    assert [name for name, _, before in said if float(before) > 99] == by
    assert [float(after) / 100 for _, after, _ in said] == pytest.approx(
        share_read(found, by, 500), abs=0.02
    )


@either_way
@pytest.mark.parametrize("distinct_on", [[], ["a"]])
def test_each_partition_is_clustered(memory, distinct_on):
    table = scattered(16_000).append_column("p", [np.arange(16_000) % 2])
    write(pa.concat_tables([table] * (1 + len(distinct_on))), "in.parquet")
    options = {
        "partition_by": "p",
        "distinct_on": distinct_on,
        "rows_per_group": 500,
        "memory": memory,
    }
    argsortd.sort_files("in.parquet", "lake", ["a", "b"], cluster=True, **options)
    right = argsortd.sort(
        table.filter(ds.field("p") == 1).drop_columns("p"), ["a", "b"], cluster=500
    )
    assert read("lake/p=1/part-00000.parquet", partitioning=None).equals(right)


def test_row_groups_codecs_and_filters():
    write(keyed(25_000), "in.parquet")
    result("in.parquet", rows_per_group=10_000, compression="ZSTD", bloom="note")
    assert group_rows() == [10_000, 10_000, 5000]
    found = sql(
        "select distinct path_in_schema, compression, bloom_filter_offset is not null "
        "from parquet_metadata('out.parquet') order by 1"
    )
    assert found == [("key", "ZSTD", False), ("note", "ZSTD", True), ("row", "ZSTD", False)]
    result("in.parquet", target="out.arrow", rows_per_group=10_000, compression="none")
    assert [len(each) for each in read("out.arrow").to_batches()] == [10_000, 10_000, 5000]
    refused(
        "in.parquet", "a row group of 25000 rows takes over", rows_per_group=25_000, memory=LEAST
    )


def test_default_row_groups_go_by_the_data():
    result(write(pa.table({"key": np.zeros(2**20 + 5, np.int8)}), "in.parquet"))
    assert group_rows() == [2**20, 5]
    result(write(keyed(60_000), "in.parquet"), memory="48MiB")
    assert group_rows() == [38_912, 21_088]


@pytest.mark.parametrize("memory", ["1G", "12MiB"])
def test_cores_do_not_change_the_file(memory, monkeypatch):
    write(keyed(120_000), "in.parquet", row_group_size=50_000)
    for count in 1, 16:
        monkeypatch.setattr(budget.Budget, "threads", count)
        argsortd.sort_files("in.parquet", f"{count}.parquet", "key", memory=memory)
    assert Path("1.parquet").read_bytes() == Path("16.parquet").read_bytes()


@pytest.mark.parametrize("row", [0, 1, 49_999])
def test_a_check_names_the_first_row_that_is_out_of_order(row):
    keys = np.arange(100_000)[::-1].copy()
    write(pa.table({"key": keys[:50_000], "other": keys[:50_000]}), "in/a.parquet")
    write(pa.table({"key": keys[50_000:]}), "in/b.arrow")
    options = {"by": "key", "order": "desc", "check": True, "memory": LEAST}
    assert argsortd.sort_files("in", **options) == (100_000, 0)
    keys[[50_000 + row, -1]] += 2
    write(pa.table({"key": keys[50_000:]}), "in/b.arrow")
    before = contents()
    with pytest.raises(
        argsortd.DataError, match=f"in/b.arrow: row {row}, counting from 0"
    ) as raised:
        argsortd.sort_files("in", **options)
    assert raised.value.code == "out_of_order" and contents() == before


@either_way
@pytest.mark.parametrize("kind", ["reader", "table", "dataset", "mixed"])
def test_streams_and_datasets_are_sources(kind, memory):
    table = keyed(60_000)
    write(table[:100], "in/a.parquet"), write(table[100:], "in/b.parquet")
    source = {
        "reader": table.to_reader(4096),
        "table": table,
        "dataset": ds.dataset("in").filter(ds.field("row") >= 0),
        "mixed": ["in/a.parquet", table[100:]],
    }[kind]
    assert result(source, memory=memory).equals(table.sort_by("key"))


def test_a_frames_labels_follow_its_rows_and_a_broken_stream_leaves_nothing():
    frame = pd.DataFrame({"key": [2, 1]}, pd.RangeIndex(5, 7))
    pd.testing.assert_frame_equal(result(frame).to_pandas(), frame.sort_values("key"))

    def batches():
        yield from keyed(5).to_batches()
        raise ValueError("the line went dead")

    refused(pa.RecordBatchReader.from_batches(keyed(0).schema, batches()), "the line went dead")
    refused(pl.LazyFrame(), "not this LazyFrame")


def test_the_manuals_recipes():
    from deltalake import DeltaTable, write_deltalake

    trips = pa.table({"zip": ["007", "10", "007"], "fare": [3.0, 1.0, 2.0]})
    Path("trips.csv").write_text("zip,fare\n007,3\n10,1\n007,2\n")
    write(trips, "trips/a.parquet")
    write_deltalake("delta", pa.concat_tables([trips, pa.table({"zip": ["gone"], "fare": [0.0]})]))
    DeltaTable("delta").delete("zip = 'gone'")
    section = (ROOT / "docs/files.md").read_text().split("## Other sources")[1].split("\n## ")[0]
    recipes = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    assert len(recipes) == 3
    for recipe in recipes:
        exec(recipe, {"argsortd": argsortd})
        assert read("sorted.parquet").to_pydict() == trips.sort_by("fare").to_pydict()
        Path("sorted.parquet").unlink()
    assert (
        DeltaTable("delta").to_pyarrow_dataset().to_table().to_pydict()
        == trips.sort_by("fare").to_pydict()
    )


def test_few_partitions_are_open_at_once_on_a_large_machine(monkeypatch):
    open_now, counts = [], []

    def linger(descriptor, *_):
        open_now.append(descriptor)
        counts.append(len(open_now))
        time.sleep(0.3)
        open_now.remove(descriptor)

    monkeypatch.setattr(budget, "cores", lambda: 64)
    monkeypatch.setattr(os, "posix_fadvise", linger)  # each file's last step before it is closed
    table = pa.table({"p": np.arange(128) % 64, "key": -np.arange(128)})
    argsortd.sort_files(table, "lake", "key", partition_by="p", memory="4GB")
    assert len(counts) == 64 and 1 < max(counts) <= 17
    assert read("lake/p=63/part-00000.parquet")["key"].to_pylist() == [-127, -63]
