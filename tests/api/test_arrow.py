"""Streams as pyarrow, Polars, pandas and DuckDB write them."""

import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from support.columns import KEY_COLUMNS, OTHER_COLUMNS, PLACES
from support.daemon import ARROW, RAW, arrow_bytes


def order_of(places, sign=1):
    return sorted(range(len(places)), key=lambda i: (places[i] is None, sign * (places[i] or 0)))


def coded(codes, entries, ordered=False):
    column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), entries, ordered=ordered)
    return pa.record_batch({"k": column})


def refusal(daemon, body, status=400, **options):
    reply = daemon.post("argsort", body, ARROW, **options)
    assert reply.status == status, reply.body
    return reply.detail


@pytest.mark.parametrize("name", KEY_COLUMNS)
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_every_key_type_whole_sliced_and_in_batches(cpu, name, compression):
    table = pa.table({"k": KEY_COLUMNS[name]})
    whole = arrow_bytes(table, compression=compression)
    assert cpu.arrow("argsort", whole).to_pylist() == order_of(PLACES)
    batches = [*table.slice(1).to_batches(3), table.to_batches()[0].slice(0, 0)]
    if "float" not in name:  # whose greatest is NaN
        reply = cpu.arrow("argsort", arrow_bytes(batches, compression=compression), order="desc")
        assert reply.to_pylist() == order_of(PLACES[1:], -1)


@pytest.mark.parametrize("name", OTHER_COLUMNS)
def test_any_column_may_ride_along_but_not_be_a_key(cpu, name):
    keys = pa.array(["c" * 20, "a" * 20, "b" * 20], pa.string_view())
    table = pa.table({"other": OTHER_COLUMNS[name], "k": keys})
    assert cpu.arrow("argsort", table, by="k").to_pylist() == [1, 2, 0]
    detail = refusal(cpu, arrow_bytes(table), by="other")
    assert '"other"' in detail and name.removeprefix("dense ") in detail


def test_booleans_nulls_and_no_batches(cpu):
    table = pa.table({"none": pa.nulls(11), "flag": [True, None, False] + [True] * 8})
    assert cpu.arrow("argsort", table.slice(1), by=["none", "flag"]).to_pylist() == [
        *range(1, 10),
        0,
    ]
    sink = io.BytesIO()
    pa.ipc.new_stream(sink, table.schema).close()
    assert cpu.arrow("argsort", sink.getvalue(), by="flag").to_pylist() == []


def test_older_framing(cpu):
    table = pa.table({"u": OTHER_COLUMNS["dense union"], "k": [3, 1, 2]})
    old = arrow_bytes(table, use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
    for body in (old, arrow_bytes(table)[:-8]):
        assert cpu.arrow("argsort", body, by="k").to_pylist() == [1, 2, 0]


def test_dictionaries(daemon):
    assert daemon.arrow("argsort", coded([0, 1, 2, 0], list("cab"))).to_pylist() == [1, 2, 0, 3]
    replaced = [coded([0, 1], ["b", "d"]), coded([0, 1, 2], ["d", "a", "a"])]
    assert daemon.arrow("rank", replaced, ties="dense").to_pylist() == [1, 2, 2, 0, 0]
    for ordered, right in ((False, [2, 1, 0]), (True, [1, 0, 2])):
        grown = [coded([1, 0], ["b", "c"], ordered), coded([2], ["b", "c", "a"], ordered)]
        for deltas in (False, True):
            body = arrow_bytes(grown, emit_dictionary_deltas=deltas)
            assert daemon.arrow("argsort", body).to_pylist() == right
    replaced = [coded([0], ["a"], True), coded([0], ["b"], True)]
    assert "ordered" in refusal(daemon, arrow_bytes(replaced))


def test_ordered_categories_sort_by_position(cpu):
    levels, values = ["low", "mid", "high"], ["high", "low", "mid"]
    frame = pd.DataFrame({"k": pd.Categorical(values, levels, ordered=True)})
    enum = pl.DataFrame({"k": pl.Series(values, dtype=pl.Enum(levels))})
    for data in (pa.Table.from_pandas(frame), enum.write_ipc_stream(None).getvalue()):
        assert cpu.arrow("argsort", data).to_pylist() == [1, 2, 0]


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_polars(cpu, compression):
    frame = pl.DataFrame(
        {
            "nested": [[{"a": "x" * 30}]] * 4,
            "text": ["b" * 30, None, "a", "b" * 29],
            "category": pl.Series(["z", None, "a", "m"], dtype=pl.Categorical),
            "wide": pl.Series([2**100, None, -(2**100), 0], dtype=pl.Int128),
        }
    )
    body = pl.concat([frame, frame], rechunk=False)[1:].write_ipc_stream(
        None, compression=compression
    )
    for by in frame.columns[1:]:
        assert cpu.arrow("argsort", body.getvalue(), by=by).to_pylist() == [1, 5, 2, 6, 3, 0, 4]


def test_duckdb(cpu):
    rows = """select i, {'a': [i]} nest, (hash(i) % 7)::decimal(30, 2) price,
              md5((i % 99)::text) tag, (['z', 'a'][1 + i % 2])::enum('z', 'a') kind,
              date '2020-01-01' + (i % 3)::int as day from range(5000) t(i)"""
    batches = list(duckdb.sql(rows).to_arrow_reader(999))
    right = duckdb.sql(
        f"select i from ({rows}) order by kind::text, day, price desc, tag, i"
    ).fetchall()
    options = {"by": ["kind", "day", "price", "tag"], "order": ["asc", "asc", "desc", "asc"]}
    assert cpu.arrow("argsort", batches, **options).to_pylist() == [i for (i,) in right]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 3)])
@pytest.mark.parametrize("item", [pa.string(), pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_lists_are_rows(daemon, kind, item):
    lists = pa.array([["x"] * 3, ["c", None, "a"], None, ["b", "b", "a"]], kind(item))
    batches = pa.table({"k": lists, "other": range(4)}).slice(1).to_batches(2)
    reply = daemon.arrow("argsort", batches, by="k", limit=2)
    assert reply.to_pylist() == [[2, 0], None, [2, 0]]
    assert reply.type == (pa.large_list if kind is pa.large_list else pa.list_)(pa.uint32())
    ranks = daemon.arrow("rank", batches, by="k", ties="average")
    assert ranks.to_pylist() == [[1, 2, 0], None, [1.5, 1.5, 0]]
    assert "by itself" in refusal(daemon, arrow_bytes(batches), by=["k", "other"])


def test_refusals(cpu):
    table = pa.table({"k": ["ab", "cd"], "n": [1, 2]})
    body, file = arrow_bytes(table), io.BytesIO()
    pa.ipc.new_file(file, table.schema).close()
    assert "IPC stream" in refusal(cpu, file.getvalue())
    assert '"k", "n"' in refusal(cpu, body)
    assert "int64" in refusal(cpu, body, by="n", dtype="int32")
    assert "follow" in refusal(cpu, body * 2, by="k")
    assert "cut short" in refusal(cpu, body[:-20], by="k")
    astray = body.replace(
        np.array([0, 2, 4], "<i4").tobytes(), np.array([0, 2, 99], "<i4").tobytes()
    )
    assert "position 1 points outside its data" in refusal(cpu, astray, by="k")
    codes = pa.DictionaryArray.from_arrays(
        pa.array([0, -1], pa.int8()), list(range(300)), safe=False
    )
    assert "outside its dictionary" in refusal(cpu, arrow_bytes(pa.table({"k": codes})))


def test_no_damaged_byte_does_harm(cpu):
    body = arrow_bytes(pa.table({"k": KEY_COLUMNS["dictionary of strings"]}))
    damaged = (body[:at] + bytes([body[at] ^ 0x84]) + body[at + 1 :] for at in range(len(body)))
    assert {cpu.post("argsort", each, ARROW).status for each in damaged} <= {200, 400, 413}


def test_arrow_in_any_framing_is_not_sorted_as_raw(cpu):
    table, file = pa.table({"k": [3, 1, 2]}), pa.BufferOutputStream()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write(table)
    legacy = arrow_bytes(table, use_legacy_format=True)
    for body in (
        arrow_bytes(table),
        arrow_bytes(table)[:-20],
        legacy,
        file.getvalue().to_pybytes(),
    ):
        reply = cpu.post("argsort", body, RAW, dtype="uint8")
        assert reply.status == 400 and ARROW in reply.detail
    assert list(cpu.raw(np.array([-1, 8, 3, 0, 0], "<i4"))) == [0, 3, 4, 2, 1]


def test_opaque_keys_are_refused_and_opaque_payloads_are_not(cpu):
    opaque = pa.ExtensionArray.from_storage(
        pa.opaque(pa.int8(), "t", "v"), pa.array([2, 1], "int8")
    )
    for column in (opaque, pa.ListArray.from_arrays([0, 2], opaque)):
        reply = cpu.post("argsort", arrow_bytes(pa.table({"k": column})), ARROW)
        assert reply.status == 400 and "arrow.opaque" in reply.detail
    assert cpu.arrow("argsort", pa.table({"o": opaque, "k": [2, 1]}), by="k").to_pylist() == [1, 0]


@pytest.mark.parametrize("name", OTHER_COLUMNS)
def test_a_key_is_found_after_any_column_in_v4(cpu, name):
    other = OTHER_COLUMNS[name]
    table = pa.table({"other": other, "k": range(len(other), 0, -1)})
    body = arrow_bytes(table, metadata_version=pa.ipc.MetadataVersion.V4)
    assert cpu.arrow("argsort", body, by="k").to_pylist() == list(range(len(other)))[::-1]
