"""Sources that differ: in their columns, their dictionaries, their metadata and their folders."""

import datetime as dt
import json
import struct

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import argsortd
from support.files import here, read, refused, result, sql, write  # noqa: F401

SPARK = b"org.apache.spark.sql.parquet.row.metadata"
either_format = pytest.mark.parametrize("ending", ["parquet", "arrow"])


def pair(one, other, ending="parquet"):
    """Each is a column `v`, as an array or with its field."""
    for name, key, column in ("a", 2, one), ("b", 1, other):
        table = pa.table({"key": [key]})
        if column is not None:
            field, values = column if isinstance(column, tuple) else ("v", column)
            table = table.add_column(key - 1, field, [values])
        write(table, f"in/{name}.{'parquet' if name == 'a' else ending}")
    return "in"


def required(values):
    return pa.field("v", values.type, False), values


STRUCTS = pa.struct([pa.field("x", pa.int8(), False), pa.field("s", pa.string(), False)])


@either_format
@pytest.mark.parametrize(
    "one, other, kind",
    [
        (pa.array([1]), None, pa.int64()),
        (None, required(pa.array(["b"])), pa.string()),
        (required(pa.array([1])), pa.nulls(1, pa.int64()), pa.int64()),
        (pa.nulls(1), pa.array([[1.5]]), pa.list_(pa.float64())),
        (pa.array([[]]), pa.array([["b"]], pa.large_list(pa.string())), pa.large_list(pa.string())),
        (pa.array(["a"]), pa.array(["b"], pa.large_string()), pa.large_string()),
        (pa.array(["a"]), pa.array(["b"], pa.string_view()), pa.large_string()),
        (pa.array([-1], pa.int8()), pa.array([2**32 - 1], pa.uint32()), pa.int64()),
        (pa.array([1], pa.uint8()), pa.array([2**64 - 1], pa.uint64()), pa.uint64()),
        (pa.array([{"x": 1, "s": "a"}], STRUCTS), None, STRUCTS),
        (pa.nulls(1), pa.array(["b"]).dictionary_encode(), pa.dictionary(pa.int32(), pa.string())),
    ],
    ids=lambda each: str(getattr(each, "type", "")),
)
def test_columns_that_differ_harmlessly(one, other, kind, ending):
    right = [
        each and (each[1] if isinstance(each, tuple) else each)[0].as_py() for each in (other, one)
    ]
    for target in "out.parquet", "out.arrow":
        found = result(pair(one, other, ending), target=target)
        assert found.to_pydict() == {"key": [1, 2], "v": right} and found["v"].type == kind


def test_fields_of_structs_go_by_name():
    found = result(pair(pa.array([{"x": 1, "y": "a"}]), pa.array([{"z": 0.5, "y": "b"}])))
    assert found["v"].to_pylist() == [
        {"x": None, "y": "b", "z": 0.5},
        {"x": 1, "y": "a", "z": None},
    ]


def test_what_three_writers_wrote_is_one_table():
    row = {"key": [1], "text": ["a"], "list": [[1]], "day": [dt.date(2026, 1, 2)]}
    write(pa.table(row), "in/a.parquet", use_compliant_nested_type=False)
    pl.DataFrame(row).write_parquet("in/b.parquet")
    sql("copy (select 'a' as text, 1 as key, [1] list, date '2026-01-02' as day) to 'in/c.parquet'")
    assert result("in").to_pydict() == {name: values * 3 for name, values in row.items()}
    assert pl.read_parquet("out.parquet").equals(pl.concat([pl.DataFrame(row)] * 3))


def with_metadata(values, **metadata):
    return pa.field("v", values.type, metadata=metadata), values


@pytest.mark.parametrize(
    "one, other, message",
    [
        (pa.array([2**60 + 1]), pa.array([0.5]), "double here, and int64 there"),
        (pa.array([-1]), pa.array([2**63], pa.uint64()), "uint64 here"),
        (pa.array(["a"]), pa.array([b"\xff"]), "binary here"),
        (pa.array([1], pa.timestamp("us")), pa.array([1], pa.timestamp("us", "UTC")), "UTC"),
        (pa.array([1], pa.timestamp("us")), pa.array([1], pa.timestamp("ns")), "ns"),
        (*(with_metadata(pa.array([1]), **{"PARQUET:field_id": each}) for each in "12"), "ID 2"),
        (*(with_metadata(pa.array([b""]), **{"ARROW:extension:metadata": e}) for e in "12"), "2"),
    ],
)
def test_columns_that_cannot_be_joined(one, other, message):
    write(pa.table({"key": [0]}), "in/0.parquet")
    refused(
        pair(one, other),
        f"in/b.parquet: its schema differs from that of in/a.parquet: 'v' is .*{message}",
    )


def write_categories(lists, ordered=False):
    for number, own in enumerate(lists):
        frame = pd.DataFrame({"key": pd.Categorical(own[::-1], own, ordered)})
        write(pa.table(frame), f"in/{number}.parquet")


@either_format
def test_categories_are_joined_and_their_codes_widened(ending):
    write_categories(lists := [[f"{name}{each}" for each in range(100)] for name in "ba"])
    found = result("in", target=f"out.{ending}").to_pandas().key
    assert (
        list(found) == sorted(lists[0] + lists[1])
        and list(found.cat.categories) == lists[0] + lists[1]
    )


@either_format
def test_ordered_categories_are_joined_if_one_list_has_them_all(ending):
    write_categories([["lo", "hi"], ["lo", "mid", "hi"], ["mid"]], ordered=True)
    found = result("in", target=f"out.{ending}").to_pandas().key
    assert list(found) == ["lo", "lo", "mid", "mid", "hi", "hi"]
    assert found.cat.ordered and list(found.cat.categories) == ["lo", "mid", "hi"]


@pytest.mark.parametrize("other", [["hi", "lo"], ["lo", "mid"]])
def test_ordered_categories_that_disagree(other):
    write_categories([["lo", "hi"], other], ordered=True)
    refused("in", "1.parquet: .* 'key' disagree on their order")


def test_pandas_reads_columns_that_grew():
    frames = [
        pd.DataFrame({"key": pd.array([2], "Int8")}),
        pd.DataFrame({"key": pd.array([-1000], "Int64"), "new": pd.array([True], "boolean")}),
    ]
    for number, frame in enumerate(frames):
        write(pa.table(frame), f"in/{number}.parquet")
    right = pd.concat(frames[::-1], ignore_index=True)
    pd.testing.assert_frame_equal(result("in").to_pandas(), right)


def test_only_metadata_that_all_sources_share_is_kept():
    for name in "ab":
        write(
            pa.table({"key": [1]}, metadata={"same": "1", "own": name, name: ""}),
            f"in/{name}.parquet",
        )
    assert result("in").schema.metadata == {b"same": b"1"}
    assert pq.read_metadata("out.parquet").metadata.keys() == {b"same", b"ARROW:schema"}


def write_point(name, x, kind="Point", **more):
    column = {"encoding": "WKB", "geometry_types": [kind], "bbox": [x, -x, x, -x], **more}
    geo = {"version": "1.1.0", "primary_column": "g", "columns": {"g": column}}
    table = pa.table(
        {"key": [x], "g": [struct.pack("<BIdd", 1, 1, x, -x)]}, metadata={"geo": json.dumps(geo)}
    )
    write(table, f"in/{name}.parquet")


def test_geoparquets_box_and_types_cover_every_source():
    write_point("a", 1.0), write_point("b", 50.0, "Point Z", orientation="counterclockwise")
    found = json.loads(result("in").schema.metadata[b"geo"])["columns"]["g"]
    assert found == {
        "encoding": "WKB",
        "geometry_types": ["Point", "Point Z"],
        "bbox": [1, -50, 50, -1],
    }
    write_point("c", 2.0, crs={"id": {"authority": "EPSG", "code": 3857}})
    refused("in", "in/c.parquet: the CRS .* 'g' differs from that of in/a.parquet")


@pytest.mark.parametrize(
    "other, is_same",
    [
        ({"org.apache.spark.version": "4.0.0"}, True),
        ({}, True),
        ({"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyINT96": ""}, True),
        ({"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}, False),
        ({"org.apache.spark.version": "2.4.8"}, False),
    ],
)
def test_sparks_calendars_are_not_mixed(other, is_same):
    for name, metadata in ("a", {"org.apache.spark.version": "3.5.0"}), ("b", other):
        write(pa.table({"key": [dt.date(1200, 1, 1)]}, metadata=metadata), f"in/{name}.parquet")
    if is_same:
        assert result("in").schema.metadata == {b"org.apache.spark.version": b"3.5.0"}
    else:
        refused("in", "in/b.parquet: the calendar of its dates differs from that of in/a.parquet")


def test_sparks_schema_lists_the_columns_that_each_file_has():
    def described(**kinds):
        fields = [
            {"name": n, "type": t, "nullable": True, "metadata": {"of": n}}
            for n, t in kinds.items()
        ]
        return {SPARK: json.dumps({"type": "struct", "fields": fields})}

    def listed(path):
        fields = json.loads(pq.read_metadata(path).metadata[SPARK])["fields"]
        return [(each["name"], each["type"], each["metadata"]) for each in fields]

    write(
        pa.table({"key": pa.array([1], pa.int32())}, metadata=described(key="integer")),
        "in/y=1/a.parquet",
    )
    write(
        pa.table({"key": [2], "v": ["x"]}, metadata=described(key="long", v="string")),
        "in/y=2/a.parquet",
    )
    result("in")
    right = [("key", "long", {"of": "key"}), ("y", "integer", {}), ("v", "string", {"of": "v"})]
    assert listed("out.parquet") == right
    argsortd.sort_files("out.parquet", "lake", "key", partition_by="y")
    assert listed("lake/y=1/part-00000.parquet") == right[::2]


def test_numbers_in_names_count_by_value():
    for each in range(12):
        write(pa.table({"key": [0], "part": [each]}), f"in/part.{each}.parquet")
    assert result("in")["part"].to_pylist() == list(range(12))


@pytest.mark.parametrize(
    "texts, right",
    [
        (["10.5", "9.5", "100", "NULL"], [9.5, 10.5, 100.0, None]),
        (["10", "NULL", "-3", str(2**63 - 1)], [-3, 10, 2**63 - 1, None]),
        (["1.10", "1.2"], ["1.10", "1.2"]),
        (["1", "1.0"], ["1", "1.0"]),
        (["nan", "1.5"], ["1.5", "nan"]),
        (["a", "NULL"], ["NULL", "a"]),
    ],
)
def test_partitions_are_numbers_only_if_nothing_is_lost(texts, right):
    for each in texts:
        write(pa.table({"key": [0]}), f"in/p={each}/a.parquet")
    assert list(map(repr, result("in", "p")["p"].to_pylist())) == list(map(repr, right))
