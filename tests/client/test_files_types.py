"""A Parquet target keeps types, values, statistics and indexes, as other tools read them."""

import datetime as dt
import os
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import argsortd
from argsortd._files.parquet import thrift
from argsortd._files.parquet.spec import LogicalType, SchemaElement
from argsortd._files.parquet.thrift import BINARY, I32, STRUCT, get, items
from support.files import LEAST, here, read, refused, sql, write  # noqa: F401

SEED = int(os.environ.get("TEST_SEED", 0))
ELEMENTS = "select * exclude (file_name) from parquet_schema('{}')"


def footer_of(path):
    data = Path(path).read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    return data[:start], thrift.read_struct(data, start)[0]


def annotate(path, change):
    """Gives a file types that pyarrow does not write."""
    pages, footer = footer_of(path)
    for element in items(footer, 2)[1:]:
        change(element)
    encoded = thrift.bytes_of(footer)
    Path(path).write_bytes(pages + encoded + len(encoded).to_bytes(4, "little") + b"PAR1")


def logical(kind, facts=None):
    return {SchemaElement.LOGICAL: (STRUCT, {kind: (STRUCT, facts or {})})}


def as_decimal(element):
    element |= {SchemaElement.CONVERTED: (I32, 5), SchemaElement.SCALE: (I32, 1)}
    element[SchemaElement.PRECISION] = I32, 12


FOREIGN = {
    "enum": lambda each: each.update(
        logical(LogicalType.ENUM) | {SchemaElement.CONVERTED: (I32, 4)}
    ),
    "interval": lambda each: each.update({SchemaElement.CONVERTED: (I32, 21)}),
    "unknown": lambda each: each.update(logical(2555)),
    "decimal_of_bytes": as_decimal,
    "padded_decimal": as_decimal,
}


def annotate_by_name(element):
    name = get(element, SchemaElement.NAME).decode().split(" ")[0]
    if name in FOREIGN and SchemaElement.TYPE in element:
        FOREIGN[name](element)


def big_endian(numbers, width=None):
    return [
        each.to_bytes(width or each.bit_length() // 8 + 1, "big", signed=True) for each in numbers
    ]


def assert_rewritten(source, target, key="key"):
    rows = "select columns(* exclude (file_row_number))::varchar "
    rows += "from read_parquet('{}', file_row_number=1)"
    assert sql(ELEMENTS.format(target)) == sql(ELEMENTS.format(source))
    right = sql(f"{rows.format(source)} t order by t.{key}, t.file_row_number")
    assert sql(f"{rows.format(target)} order by file_row_number") == right


def leaf_of(rng, count):
    numbers = rng.integers(-(10**6), 10**6, count)
    small, words = numbers % 100, [f"w{each}" for each in numbers % 7]
    makers = {
        "flag": lambda: numbers > 0,
        "byte": lambda: small.astype(np.int8),
        "unsigned": lambda: numbers.astype(rng.choice(["u2", "u4", "u8"])),
        "float": lambda: np.where(small, small / 4, np.nan).astype(rng.choice(["f2", "f4", "f8"])),
        "date": lambda: pa.array(small.astype(np.int32), pa.date32()),
        "time": lambda: pa.array(small, pa.time64(rng.choice(["us", "ns"]))),
        "stamp": lambda: pa.array(numbers, pa.timestamp(rng.choice(["ms", "us"]), "UTC")),
        "decimal": lambda: (
            pa.array(small).cast(pa.decimal128(24, 2)).cast(pa.decimal128(rng.integers(4, 39), 2))
        ),
        "text": lambda: words,
        "tag": lambda: pa.array(words).dictionary_encode(),
        "uuid": lambda: pa.array(big_endian(numbers.tolist(), 16), pa.uuid()),
        "enum": lambda: pa.array(words, pa.binary()),
        "interval": lambda: pa.array(
            [struct.pack("<3I", each, 2, 3) for each in small], pa.binary(12)
        ),
        "unknown": lambda: pa.array(words, pa.binary()),
        "decimal_of_bytes": lambda: big_endian(numbers.tolist()),
        "padded_decimal": lambda: pa.array(big_endian(numbers.tolist(), 11), pa.binary(11)),
    }
    name = rng.choice(list(makers))
    return name, pa.array(makers[name]())


def column_of(rng, count, number, depth=0):
    """A field, and its values."""
    nulls = pa.array(rng.random(count) < rng.choice([0, 0.3, 1], p=[0.45, 0.5, 0.05]))
    kind = rng.choice(
        ["leaf", "list", "struct", "map"], p=[0.55, 0.15, 0.15, 0.15] if depth < 3 else [1, 0, 0, 0]
    )
    lengths = rng.integers(0, 3, count) * ~np.array(nulls)
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    if kind == "leaf":
        kind, values = leaf_of(rng, max(count, 1))
        values = values.take(pa.array(np.arange(count), mask=np.array(nulls)))
    elif kind == "struct":
        fields, children = zip(
            *(column_of(rng, count, each, depth + 1) for each in range(2)), strict=True
        )
        values = pa.StructArray.from_arrays(children, fields=fields, mask=nulls)
    elif kind == "list":
        field, children = column_of(rng, offsets[-1], 0, depth + 1)
        values = pa.ListArray.from_arrays(offsets, children, pa.list_(field), mask=nulls)
    else:
        field, children = column_of(rng, offsets[-1], 0, depth + 1)
        keys = pa.array(np.arange(offsets[-1]))
        values = pa.MapArray.from_arrays(
            offsets, keys, children, pa.map_(keys.type, field), mask=nulls
        )
    metadata = {"PARQUET:field_id": str(rng.integers(1, 999))} if rng.random() < 0.3 else None
    is_nullable = bool(values.null_count) or rng.random() < 0.5
    return pa.field(f"{kind} {number}", values.type, is_nullable, metadata), values


@pytest.mark.parametrize("seed", range(SEED, SEED + 12))
def test_generated_schemas_are_rewritten_exactly(seed):
    rng, count = np.random.default_rng(seed), 1500
    fields, columns = zip(*(column_of(rng, count, each) for each in range(8)), strict=True)
    table = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    table = table.append_column("key", [rng.integers(0, 500, count)])
    table = table.append_column("ballast", [pa.repeat(pa.scalar("x" * 3000), count)])
    options = {
        name: rng.choice(choices).item()
        for name, choices in {
            "data_page_version": ["1.0", "2.0"],
            "compression": ["none", "snappy", "zstd"],
            "row_group_size": [400, 1500],
            "use_dictionary": [False, True],
            "store_schema": [False, True],
            "store_decimal_as_integer": [False, True],
            "use_deprecated_int96_timestamps": [False, True],
        }.items()
    }
    annotate(
        write(table, "in.parquet", use_compliant_nested_type=False, **options), annotate_by_name
    )
    for memory in None, LEAST:
        summary = argsortd.sort_files("in.parquet", "out.parquet", "key", memory=memory)
        assert bool(summary.spilled_bytes) == bool(memory)
        assert_rewritten("in.parquet", "out.parquet")


def test_what_duckdb_writes():
    values = (
        "to_days(i::int) a, '10:00:00+02'::timetz b, {'a': i}::variant c, (i / 4)::decimal(9, 2) d"
    )
    values += ", [to_months(i::int), null] e, map {i: 'x'} f, i::hugeint g, null h, '{}'::json j"
    sql(f"copy (select -i as key, {values} from range(300) t(i)) to 'in.parquet'")
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    assert_rewritten("in.parquet", "out.parquet")
    refused("in.parquet", "'a' cannot be a key, as INTERVAL has no order", by="a")
    refused("in.parquet", "'a' is .*INTERVAL, which an Arrow file would not keep", target="o.arrow")


def test_duckdbs_null_arrays_are_refused_with_the_cause():
    sql(
        "copy (select i as key, if(i = 1, null, [i, i]::int[2]) from range(3) t(i)) to 'in.parquet'"
    )
    refused("in.parquet", "a fixed-size array with a null row")


def test_lists_in_an_old_form():
    """With two levels, so that each item is a struct."""
    table = pa.table({"key": [2, 1, 3], "old": [[1, None], [], None]})

    def rename(element):
        if get(element, SchemaElement.NAME) == b"list":
            element[SchemaElement.NAME] = BINARY, b"array"

    annotate(write(table, "in.parquet", store_schema=False), rename)
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    assert_rewritten("in.parquet", "out.parquet")
    assert read("out.parquet")["old"][1].as_py() == [{"element": 1}, {"element": None}]


@pytest.mark.parametrize("name, width", [("decimal_of_bytes", None), ("padded_decimal", 11)])
def test_decimal_keys_sort_by_their_signs(name, width):
    numbers = [300, -1, 0, -(10**11), 127, 128, -129]
    values = pa.array([*big_endian(numbers, width), None], pa.binary(width or -1))
    annotate(write(pa.table({name: values}), "in.parquet", store_schema=False), annotate_by_name)
    argsortd.sort_files("in.parquet", "out.parquet", name)
    assert_rewritten("in.parquet", "out.parquet", name)
    assert sql(f"select count(*) from 'out.parquet' where {name} < 0") == [(3,)]


@pytest.mark.parametrize("kind", [pa.decimal32(5), pa.decimal64(12), pa.float16()], ids=str)
@pytest.mark.parametrize("source", ["in.parquet", "in.arrow"])
def test_types_that_arrow_cannot_hash(kind, source):
    values = pa.array(
        np.array([2, -1], np.float16) if kind == pa.float16() else [Decimal(2), Decimal(-1)], kind
    )
    for target in "out.parquet", "out.arrow":
        argsortd.sort_files(write(pa.table({"key": values}), source), target, "key")
        assert read(target).equals(read(source).take([1, 0]))


def test_polars_integers_of_128_bits():
    frame = pl.DataFrame(
        {
            "signed": pl.Series([1, -(2**100), None, 2**100], dtype=pl.Int128),
            "unsigned": pl.Series([2**127, 1, 5, 0], dtype=pl.UInt128),
            "lists": pl.Series([[1], [-(2**90)], [], None], dtype=pl.List(pl.Int128)),
        }
    )
    Path("in/p=1").mkdir(parents=True), frame.write_parquet("in/p=1/a.parquet")
    for key in "signed", "unsigned":
        argsortd.sort_files("in", "out.parquet", key)
        assert pl.read_parquet("out.parquet").drop("p").equals(frame.sort(key, nulls_last=True))
    assert len(pl.scan_parquet("out.parquet").filter(pl.col("signed") < 0).collect()) == 1
    refused("in", "an Arrow file would not keep", by="signed", target="out.arrow")


def test_int96_keeps_its_range_and_stays_in_its_column():
    days = [
        dt.datetime(9999, 12, 31),
        dt.datetime(2020, 5, 1, 0, 0, 0, 1),
        None,
        dt.datetime(1, 1, 1),
    ]
    table = pa.table({"key": pa.array(days, pa.timestamp("us")), "other": [1, 2, 3, 4]})

    def as_timestamp(element):
        if get(element, SchemaElement.NAME) == b"other":
            element[SchemaElement.CONVERTED] = I32, 10

    write(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    annotate("in.parquet", as_timestamp)
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    assert_rewritten("in.parquet", "out.parquet")
    assert [each for (each,) in sql("select key from 'out.parquet'")] == [
        days[3],
        days[1],
        days[0],
        None,
    ]
    assert not pq.read_metadata("out.parquet").row_group(0).sorting_columns
    refused("in.parquet", "an INT96 time does not fit", target="out.arrow")
    write(table, "in.parquet", use_deprecated_int96_timestamps=True)  # which says microseconds
    argsortd.sort_files("in.parquet", "out.arrow", "key")
    assert read("out.arrow").equals(table.sort_by("key"))


def test_geometry_keeps_its_type_and_has_a_true_box():
    points = [struct.pack("<BIdd", 1, 1, x, -x) for x in (5.0, 1.0)]
    geometry = logical(LogicalType.GEOMETRY, {1: (BINARY, b"srid:3857")})
    write(pa.table({"key": [2, 1], "g": points}), "in.parquet", store_schema=False)
    annotate(
        "in.parquet", lambda e: e.update(geometry if get(e, SchemaElement.NAME) == b"g" else {})
    )
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    assert items(footer_of("out.parquet")[1], 2)[1:] == items(footer_of("in.parquet")[1], 2)[1:]
    box = pq.read_metadata("out.parquet").row_group(0).column(1).geo_statistics
    assert (box.xmin, box.xmax, box.ymin, box.ymax) == (1, 5, -5, -1)


def test_statistics_follow_each_types_order():
    sql("""copy (select i as key, (i * 2**62)::ubigint u, (i - 2)::decimal(4, 1) narrow,
        (i - 2)::decimal(30, 1) wide, to_days(i::int) none from range(4) t(i)) to 'in.parquet'""")
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    extremes = (
        "select stats_min_value, stats_max_value from parquet_metadata('out.parquet') offset 1"
    )
    assert sql(extremes) == [("0", str(3 * 2**62)), *[("-2.0", "1.0")] * 2, (None, None)]


def test_indexes_filters_and_checksums_are_kept_and_true():
    rng, count = np.random.default_rng(0), 100_000
    table = pa.table(
        {
            "key": rng.permutation(count),
            "few": np.arange(count) % 50 * 2,
            "other": rng.random(count),
        }
    )
    write(table, "in.parquet", bloom_filter_options={"few": True}, write_page_checksum=True)
    argsortd.sort_files("in.parquet", "out.parquet", "key", rows_per_group=60_000)
    probe = "select bloom_filter_excludes from parquet_bloom_probe('out.parquet', '{}', {})"
    assert (
        sql(probe.format("few", 51)) == [(True,)] * 2
        and sql(probe.format("few", 52)) == [(False,)] * 2
    )
    assert sql(probe.format("other", 2.5)) == [(False,)] * 2
    data, footer = footer_of("out.parquet")
    for number, group in enumerate(items(footer, 4)):
        for chunk in items(group, 1):
            pages = items(thrift.read_struct(data, get(chunk, 4))[0], 1)
            for page in pages:  # each has a header, with a checksum, where the index says
                header, end = thrift.read_struct(data, get(page, 1))
                assert end + get(header, 3) == get(page, 1) + get(page, 2) and 4 in header
            least = items(thrift.read_struct(data, get(chunk, 6))[0], 2)
            assert len(least) == len(pages) > 1
            if chunk is items(group, 1)[0]:
                firsts = [number * 60_000 + get(page, 3) for page in pages]
                assert [int.from_bytes(each, "little") for each in least] == firsts
