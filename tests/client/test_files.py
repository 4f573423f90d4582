"""`sort_files`, with so little memory that small tables spill."""

import decimal
import os
import subprocess
import sys
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

import argsortd
from argsortd._common.machine import cores
from argsortd._files.base.budget import allowed_memory, bytes_in
from support.daemon import Daemon
from support.files import LEAST, here, keyed, read, refused, result, write  # noqa: F401

either_way = pytest.mark.parametrize("memory", [None, LEAST], ids=["in memory", "spilled"])
either_format = pytest.mark.parametrize("ending", ["parquet", "arrow"])


def claims(path="out.parquet"):
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [
        [(each.column_index, each.descending, each.nulls_first) for each in group.sorting_columns]
        for group in groups
    ]


@pytest.mark.parametrize("shape", ["random", "half the same", "reversed"])
def test_a_merge_is_stable_and_spills_less_than_the_data(shape):
    table = keyed(120_000, shape)
    sources = [write(table[:50_000], "a.parquet"), write(table[50_000:], "b.arrow")]
    summary = argsortd.sort_files(sources, "out.parquet", "key", memory=LEAST)
    assert read("out.parquet").equals(table.sort_by("key"))
    assert 0 < summary.spilled_bytes < table.nbytes
    assert sorted(os.listdir()) == ["a.parquet", "b.arrow", "out.parquet"]


@pytest.mark.parametrize("rows, spills", [(39_000, False), (42_000, True)])
def test_half_of_the_memory_is_sorted_without_a_spill(rows, spills):
    summary = argsortd.sort_files(write(keyed(rows), "in.arrow"), "out.arrow", "key", memory=LEAST)
    assert bool(summary.spilled_bytes) == spills


@either_way
def test_every_option_means_what_it_does_to_sort(client, memory):
    rng, table = np.random.default_rng(0), keyed(60_000)
    floats = pa.array([1.5, np.nan, None, -0.0, 0.0]).take(rng.integers(0, 5, len(table)))
    words = pa.array(["z", "É", "e", "Z", None]).take(rng.integers(0, 5, len(table)))
    table, by = table.append_column("x", floats).append_column("word", words), ["word", "x"]
    options = {"order": ["asc", "desc"], "nan": "first", "nulls": ["first", "last"]}
    options["collate"] = ["en", "binary"]
    found = result(write(table, "in.parquet"), by, memory=memory, client=client, **options)
    assert found["row"].equals(client.sort(table, by, **options)["row"])


def test_keys_beyond_a_daemons_limits_are_sorted_in_runs():
    table = keyed(60_000)
    with Daemon("--engine", "cpu", "--max-body", "256K") as daemon:
        found = result(write(table, "in.parquet"), client=argsortd.Client(daemon.url))
    assert found.equals(table.sort_by("key"))


def awkward_columns(ending):
    ordered = pa.DictionaryArray.from_arrays([2, 0, None], ["lo", "unused", "hi"], ordered=True)
    tags = pa.array(["a", "b", None]).dictionary_encode()
    views = pa.array(["a string that is not inline", None, ""], pa.string_view())
    columns = {
        "ordered": ordered,
        "views": views,
        "lists": pa.array([[1, None], None, []]),
        "lists of tags": pa.ListArray.from_arrays([0, 2, 2, 3], tags),
        "struct": pa.StructArray.from_arrays([tags, views], ["tag", "view"], mask=views.is_null()),
        "map": pa.array([[("k", "v" * 20)], None, []], pa.map_(pa.string(), pa.string_view())),
        "pairs": pa.array([["a", "b"], ["c", None], ["", ""]], pa.list_(pa.string(), 2)),
        "list views": pa.array([[1, 2], None, []], pa.list_view(pa.int8())),
        "decimal": pa.array([decimal.Decimal("1.25"), None, decimal.Decimal("-3")]),
        "time": pa.array([1, None, 3], pa.timestamp("ns", "Europe/Oslo")),
        "uuid": pa.array([uuid.UUID(int=2).bytes, None, bytes(16)], pa.uuid()),
        "flag": pa.array([True, None, False]),
        "nothing": pa.nulls(3),
    }
    if ending == "arrow":
        columns["runs"] = pa.RunEndEncodedArray.from_arrays([2, 3], ["b", "a"])
        codes = pa.array([0, 1, 0], pa.int8())
        columns["union"] = pa.UnionArray.from_sparse(codes, [pa.array([1, 2, 3]), columns["flag"]])
    return pa.table(columns, metadata={"from": "test"})


@either_way
@either_format
def test_types_and_metadata_are_kept(memory, ending):
    key = np.random.default_rng(0).integers(0, 3, 30_000)
    table = argsortd.take(awkward_columns(ending), key)
    table = table.append_column(pa.field("key", pa.int64(), False, {"unit": "m"}), [key])
    result(write(table, "in.arrow"), target=(target := f"out.{ending}"), memory=memory)
    argsortd.sort_files(target, target, "key", memory=memory)
    found = read(target)
    assert found.schema.metadata == {b"from": b"test"}
    assert found.schema.field("key").metadata == {b"unit": b"m"}
    assert found.equals(argsortd.take(table, key.argsort(kind="stable")))


@either_format
def test_what_polars_writes(ending):
    frame = pl.DataFrame({"key": ["b", None, "a"] * 1000, "lists": [["x" * 20], [], None] * 1000})
    frame = frame.with_columns(
        category=pl.col("key").cast(pl.Categorical), enum=pl.col("key").cast(pl.Enum(["b", "a"]))
    )
    frame.write_ipc("in.arrow", compression="zstd")
    argsortd.sort_files("in.arrow", f"out.{ending}", "enum")
    found = (pl.read_parquet if ending == "parquet" else pl.read_ipc)(f"out.{ending}")
    assert found.schema == frame.schema and found.equals(frame.sort("enum", nulls_last=True))


def test_each_batch_of_views_has_only_its_own_strings():
    table = keyed(60_000).cast(keyed(0).schema.set(2, pa.field("note", pa.string_view())))
    result(write(table, "in.arrow"), target="out.arrow", memory=LEAST)
    assert os.path.getsize("out.arrow") < 1.05 * os.path.getsize("in.arrow")


@pytest.mark.parametrize("by", ["ordered", "views", "decimal", "time", "uuid", "flag", "nothing"])
def test_keys_of_each_type(by):
    table = awkward_columns("arrow")
    assert result(write(table, "in.arrow"), by, "out.arrow").equals(argsortd.sort(table, by))


@pytest.mark.parametrize("codec", ["NONE", "SNAPPY", "ZSTD", "LZ4", {"key": "GZIP", "row": "ZSTD"}])
def test_parquets_compression_is_kept(codec):
    result(write(keyed(100), "in.parquet", compression=codec))
    given, found = (pq.read_metadata(each).row_group(0) for each in ("in.parquet", "out.parquet"))
    assert all(found.column(i).compression == given.column(i).compression for i in range(3))


@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
def test_arrows_compression_and_footer_are_kept(codec):
    table, options = keyed(1000, "equal"), pa.ipc.IpcWriteOptions(compression=codec)
    result(write(table, "in.arrow", options=options, metadata={"a": "b"}), target="out.feather")
    written = Path("out.feather").read_bytes()
    magics = {"lz4": b"\x04\x22\x4d\x18", "zstd": b"\x28\xb5\x2f\xfd"}
    assert [name for name, magic in magics.items() if magic in written] == [codec] * bool(codec)
    assert pa.ipc.open_file("out.feather").metadata == {b"a": b"b"}


@pytest.mark.parametrize(
    "by, options, expected",
    [
        (["n", "word"], {"order": ["desc", "asc"]}, [(2, True, False), (3, False, False)]),
        (["x", "x"], {"nulls": "first"}, [(4, False, True)]),
        (["n", "word", "x"], {"collate": ["binary", "nocase", "binary"]}, [(2, False, False)]),
        (["n", "nan", "x"], {}, [(2, False, False)]),
        (["size", "n"], {}, []),
    ],
)
def test_sorting_columns_claim_only_what_is_true(by, options, expected):
    table = pa.table(
        {
            "two leaves": [{"a": 1, "b": 2}] * 2,
            "n": [1, 1],
            "word": ["a", "B"],
            "x": [0.5, None],
            "nan": [np.nan, 1],
            "size": pa.DictionaryArray.from_arrays([0, 1], ["small", "large"], ordered=True),
        }
    )
    result(write(table, "in.parquet"), by, **options)
    assert claims() == [expected]


@pytest.mark.parametrize(
    "indexes",
    [
        [pd.RangeIndex(10, 0, -2)],
        [pd.RangeIndex(5, name="n")],
        [pd.RangeIndex(5), pd.RangeIndex(5, 10)],
        [pd.RangeIndex(5), pd.Index([9, 5, 7, 6, 8])],
        [pd.Index(list("vwxyz"))],
        [pd.MultiIndex.from_product([["a"], range(5)], names=["p", "q"])],
        [pd.MultiIndex.from_arrays([range(5), list("vwxyz"), range(5, 10)])],
    ],
)
def test_pandas_labels_follow_their_rows(indexes):
    frames = [pd.DataFrame({"key": [3, 1, 4, 1, 0]}, index) for index in indexes]
    for number, frame in enumerate(frames):
        frame.to_parquet(f"{number}.parquet")
    found = result(sorted(os.listdir())).to_pandas()
    pd.testing.assert_frame_equal(found, pd.concat(frames).sort_values("key", kind="stable"))
    if len(frames) == 1:
        pd.testing.assert_frame_equal(found, argsortd.sort(read("0.parquet"), "key").to_pandas())


def test_labels_follow_their_rows_through_a_spill():
    frame = keyed(60_000).to_pandas().set_axis(pd.RangeIndex(7, 60_007))
    frame.to_parquet("in.parquet", row_group_size=25_000)
    found = result("in.parquet", memory=LEAST).to_pandas()
    pd.testing.assert_frame_equal(found, frame.sort_values("key", kind="stable"))


def test_flights_equal_pandas_sort_and_open_elsewhere(flights):
    flights[:100_000].to_pandas().to_parquet("in.parquet")
    frame, by = pd.read_parquet("in.parquet"), ["carrier", "dep_delay"]
    assert argsortd.sort_files("in.parquet", "out.parquet", by, memory="16MiB").spilled_bytes
    right = frame.sort_values(by, kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), right)
    assert claims()[-1] == [(9, False, False), (5, False, False)] and len(claims()) > 5
    assert pl.read_parquet("out.parquet").equals(pl.from_pandas(right))
    found = duckdb.sql("select flight from 'out.parquet' where carrier = 'UA'").fetchnumpy()
    assert np.array_equal(found["flight"], right[right.carrier == "UA"].flight)


def test_a_folder_as_spark_leaves_it():
    for folder, key in ("y=10/city=a%2Fb", 2), ("y=9/city=007", 1), ("y=9/city=x", 1):
        write(pa.table({"key": [key]}), f"in/{folder}/part-0.snappy.parquet")
        Path(f"in/{folder}/.part-0.snappy.parquet.crc").write_text("crc")
    write(pa.table({"key": [0]}), "in/y=__HIVE_DEFAULT_PARTITION__/city=x/000000_0.parquet")
    write(pa.table({"key": pa.nulls(0)}), "in/y=9/city=x/a.parquet")
    Path("in/_SUCCESS").touch()
    right = {"key": [0, 1, 1, 2], "y": [None, 9, 9, 10], "city": ["x", "007", "x", "a/b"]}
    assert result("in/").to_pydict() == result(sorted(Path("in").glob("y=*"))).to_pydict() == right


@pytest.mark.parametrize(
    "limit, spills", [(0, False), (19_000, False), (100_000, True), (10**12, True)]
)
def test_a_limit_spills_only_if_its_rows_do_not_fit(limit, spills):
    table = keyed(120_000)
    write(table, "in.parquet")
    summary = argsortd.sort_files("in.parquet", "out.parquet", "key", limit=limit, memory=LEAST)
    assert bool(summary.spilled_bytes) == spills
    assert read("out.parquet").equals(table.sort_by("key")[:limit])


@either_format
def test_no_rows_give_a_file_with_the_schema(ending):
    assert result(write(keyed(0), f"in.{ending}"), target=f"out.{ending}").equals(keyed(0))


@either_way
def test_rows_per_file_replaces_a_folder_of_sources(memory):
    table = keyed(60_000)
    write(table, "data/old/1.arrow")
    Path("data/_SUCCESS").touch()
    for rows, counts in (25_000, [25_000, 25_000, 10_000]), (30_000, [30_000, 30_000]):
        argsortd.sort_files("data", "data", "key", rows_per_file=rows, memory=memory)
        names = [f"part-0000{each}.arrow" for each in range(len(counts))]
        assert sorted(os.listdir("data")) == names and os.listdir() == ["data"]
        parts = [read(f"data/{name}") for name in names]
        assert list(map(len, parts)) == counts
        assert pa.concat_tables(parts).equals(table.sort_by("key"))


def test_a_linked_target_stays_a_link_and_keeps_its_mode():
    real = write(table := keyed(100), "elsewhere/real.parquet")
    real.chmod(0o640)
    Path("link.parquet").symlink_to(real)
    result("link.parquet", target="link.parquet")
    assert Path("link.parquet").is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert read(real).equals(table.sort_by("key"))


@either_format
@pytest.mark.parametrize("name", ["~", "s3:a b*[1]%20\n", os.fsdecode(b"\xff"), "x" * 247])
def test_odd_names(name, ending):
    write(table := keyed(10), f"in.{ending}").rename(name)
    argsortd.sort_files(name, f"{name}.{ending}", "key")
    assert read(Path(f"{name}.{ending}").rename(f"out.{ending}")).equals(table.sort_by("key"))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"by": "kye"}, r"in.parquet: there is no column 'kye'; the columns are \['key'"),
        ({"by": "lists"}, "'lists' cannot be a key"),
        ({"order": "up"}, "order"),
        ({"order": ["asc", "desc"]}, "order"),
        ({"limit": -1}, "limit must be at least 0"),
        ({"rows_per_file": 0}, "rows per file must be at least 1"),
        ({"memory": "lots"}, "such as 2GB"),
        ({"memory": 512}, "at least 8MiB, not 512 bytes"),
        ({"target": "out.csv"}, "out.csv: the target must end in .parquet"),
        ({"target": "in.parquet", "rows_per_file": 1}, "is not a folder"),
        ({"target": "no/out.parquet", "kind": FileNotFoundError}, "no/out.parquet"),
        ({"target": None}, "there is no target"),
        ({"target": "s3://b/k.parquet"}, "a URL is not a path"),
        ({"rows_per_group": 0}, "rows per group must be at least 1"),
        ({"compression": "zip"}, "compression must be one of none, snappy"),
        ({"compression": "gzip", "target": "out.arrow"}, "must be one of none, lz4, zstd"),
        ({"bloom": "kye"}, "there is no column 'kye'"),
        ({"bloom": "key", "target": "out.arrow"}, "no bloom filters"),
        ({"distinct_on": "lists"}, "must name the first of the keys"),
        ({"keep": "last"}, "distinct-on"),
        ({"limit": 1, "cluster": True}, "limit needs one order"),
        ({"partition_by": "lists", "target": "out"}, "'lists' cannot name partitions"),
        ({"check": True}, "check writes nothing, so it takes no target"),
        ({"temp_dir": "nowhere", "kind": FileNotFoundError}, "nowhere"),
    ],
)
def test_mistakes_are_named(options, message):
    refused(write(pa.table({"key": [1], "lists": [[2, 1]]}), "in.parquet"), message, **options)


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("t.CSV.gz", b"\x1f\x8b", "CSV is not read.* convert it"),
        ("t.parquet", b"", "it is empty"),
        ("t.json", b"{}", "it is not a Parquet or Arrow file"),
        ("t.arrow", b"\xff" * 8, "it is an Arrow stream"),
        ("t.arrow", b"ARROW1\0\0 cut short", "it is damaged"),
        ("t.parquet", b"PAR1 cut short", "it is damaged"),
    ],
)
def test_what_cannot_be_read(name, content, message):
    Path(name).write_bytes(content)
    refused(name, f"{name}: {message}")


@either_format
def test_damage_that_is_found_after_spilling_leaves_the_target(ending):
    checked = {"write_page_checksum": True} if ending == "parquet" else {}
    damaged = write(keyed(5000), f"b.{ending}", **checked)
    content = bytearray(damaged.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 64] = b"\xff" * 64
    damaged.write_bytes(content)
    old = write(keyed(100_000), "a.parquet").read_bytes()
    refused(["a.parquet", damaged], f"b.{ending}: it is damaged", target="a.parquet", memory=LEAST)
    assert Path("a.parquet").read_bytes() == old


@pytest.mark.parametrize("url", ["s3://b/k", Path("gs://b/k"), "https://example.invalid/k.parquet"])
def test_a_url_is_not_a_path(url):
    refused(url, "a URL is not a path; pass sort_files a pyarrow dataset")


@pytest.mark.parametrize("has_plain_footer", [True, False])
def test_an_encrypted_file(has_plain_footer):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _):
            return key.hex().encode()

    config = encryption.EncryptionConfiguration(
        "f", column_keys={"c": ["note"]}, plaintext_footer=has_plain_footer
    )
    made = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties
    properties = made(encryption.KmsConnectionConfig(), config)
    refused(write(keyed(9), "in.parquet", encryption_properties=properties), "it is encrypted")


def test_runs_that_are_too_many_for_one_merge_take_two():
    keys = np.random.default_rng(0).integers(0, 50, 400)
    table = pa.table({"key": keys, "blob": [bytes([each % 256]) * 2**17 for each in range(400)]})
    assert result(write(table, "in.arrow"), memory=LEAST).equals(table.sort_by("key"))


@pytest.mark.parametrize(
    "layout, spills",
    [("one after another", False), ("overlapping", False), ("a late row", True), ("many", True)],
)
@either_format
def test_sources_in_order_are_merged_with_no_spill(layout, spills, ending):
    table = keyed(120_000, "sorted" if layout == "one after another" else "half the same")
    count = 120 if layout == "many" else 2
    parts = [table.slice(each * 120_000 // count, 120_000 // count) for each in range(count)]
    parts = [each.sort_by("key") for each in parts]
    if layout == "a late row":
        parts[1] = pa.concat_tables([parts[1][1:], parts[1][:1]])
    options = {"row_group_size": 5000} if ending == "parquet" else {}
    for number, part in enumerate(parts):
        write(part, f"in/{number}.{ending}", **options)
    summary = argsortd.sort_files("in", "out.parquet", "key", memory="12MiB")
    assert bool(summary.spilled_bytes) == spills
    assert read("out.parquet").equals(pa.concat_tables(parts).sort_by("key"))


def test_overlapping_calls_leave_arrows_allocator_and_threads_alone():
    write(keyed(20_000), "in.parquet", row_group_size=5000)
    program = """
import argsortd, os, pyarrow as pa
from concurrent.futures import ThreadPoolExecutor
pools = set()
def batches():
    yield pa.record_batch({"key": [2, 1]})
    pools.add(pa.default_memory_pool().backend_name)
def sort(name):
    stream = pa.RecordBatchReader.from_batches(pa.schema({"key": pa.int64()}), batches())
    argsortd.sort_files(["in.parquet", stream], name, "key", memory="64M")
pools.add(pa.default_memory_pool().backend_name)
pa.set_cpu_count(64)  # as on a large machine, under a quota
list(ThreadPoolExecutor(2).map(sort, ["a.parquet", "b.arrow"]))
print(len(pools | {pa.default_memory_pool().backend_name}), len(os.listdir("/proc/self/task")))
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    said = subprocess.check_output([sys.executable, "-c", program], env=environment)
    pools, threads = map(int, said.split())
    assert pools == 1 and threads <= 4 + cores()


def test_too_little_memory_is_refused():
    zeros = pa.table({"key": np.zeros(6 * 2**20, np.int64)})
    write(zeros, "in.arrow", options=pa.ipc.IpcWriteOptions(compression="lz4"))
    refused("in.arrow", "in.arrow: .* take 48 MiB .* at least 33MiB", memory=LEAST)
    wide = pa.table({"key": range(30, 0, -1), "blob": [bytes(2**20)] * 30})
    refused(write(wide, "in.arrow"), "too little to merge", memory=LEAST)
    columns = pa.table({"key": [1]} | dict.fromkeys(map(str, range(1999)), pa.nulls(1)))
    refused(write(columns, "in.arrow"), "for 2000 columns, .* at least 63MiB", memory=LEAST)
    wider = pa.table({"key": [1], "blob": [bytes(3 * 2**20)]})
    refused(write(wider, "in.arrow"), r"a row of 3145\d+ bytes", memory=LEAST)
    entries = pa.table({"key": pa.array([str(i) * 2**20 for i in range(10)]).dictionary_encode()})
    refused(write(entries, "in.arrow"), "in.arrow: its dictionaries need more", memory=LEAST)


def test_sizes_as_people_write_them():
    sizes = ["2GB", "512MiB", "512M", "1.5 g", "1Gi", "100 mb", "4096", "4096B"]
    right = [2 * 10**9, 2**29, 2**29, 3 * 2**29, 2**30, 10**8, 4096, 4096]
    assert list(map(bytes_in, sizes)) == right


@pytest.mark.parametrize(
    "line, limits",
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "1000", "memory.max": "2000"}),
        ("4:memory:/docker/a", {"memory/memory.limit_in_bytes": "1000"}),
    ],
)
def test_a_cgroups_limit_counts(line, limits, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": line}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    assert allowed_memory(tmp_path) == 1000
