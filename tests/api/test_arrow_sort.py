"""Whole Arrow tables back from /v1/sort, and Arrow files on every route."""

import io
import json
import os
import struct
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest

from support.columns import CARRIED_COLUMNS, KEY_COLUMNS, OTHER_COLUMNS, PLACES
from support.daemon import ARROW, ARROW_FILE, RAW, ROOT, Daemon, arrow_bytes, arrow_file_bytes
from support.region import Region, share_socket

FORMATS = {
    ARROW: (arrow_bytes, pa.ipc.open_stream),
    ARROW_FILE: (arrow_file_bytes, pa.ipc.open_file),
}
COLUMNS = KEY_COLUMNS | CARRIED_COLUMNS
SHUFFLED = [4, 7, 0, 8, 2, 6, 1, 5, 3]
either_format = pytest.mark.parametrize("kind", FORMATS, ids=["stream", "file"])


def table_from(daemon, data, kind=ARROW, route="sort", **options):
    write, read = FORMATS[kind]
    reply = daemon.post(route, data if isinstance(data, bytes) else write(data), kind, **options)
    assert (reply.status, reply.getheader("Content-Type")) == (200, kind), reply.body
    table = read(reply.body).read_all()
    table.validate(full=True)
    return table


def refusal(daemon, body, status=400, kind=ARROW, **options):
    reply = daemon.post("sort", body, kind, **options)
    assert reply.status == status, reply.body[:200]
    return reply.detail


def assert_rows(got, table, positions):
    """By their text, in which NaN equals itself; pyarrow cannot `take` every type."""
    assert got.schema.equals(table.schema, check_metadata=True)
    rows = [repr(row) for row in table.to_pylist()]
    assert [repr(row) for row in got.to_pylist()] == [rows[each] for each in positions]


def coded(keys, codes, entries, ordered=False):
    column = pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), entries, ordered=ordered)
    return pa.record_batch({"k": pa.array(keys, pa.int64()), "v": column})


def shared_views(count, length):
    views = struct.pack("<i4sii", length, b"xxxx", 0, 0) * count
    buffers = [None, pa.py_buffer(views), pa.py_buffer(b"x" * length)]
    return pa.Array.from_buffers(pa.string_view(), count, buffers)


@either_format
@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_whole_sliced_compressed_and_empty(cpu, name, kind):
    column = COLUMNS[name].cast(pa.int64()) if name == "timestamp" else COLUMNS[name]
    fields = [pa.field("v", column.type, metadata={"unit": "m"}), pa.field("k", pa.int8(), False)]
    table = pa.table([column, SHUFFLED], pa.schema(fields, {"made by": "a test"}))
    assert_rows(table_from(cpu, table, kind, by="k"), table, np.argsort(SHUFFLED))
    batches = [*table.slice(1).to_batches(3), table.to_batches()[0].slice(0, 0)]
    for compression in (None, "lz4", "zstd"):
        body = FORMATS[kind][0](batches, compression=compression)
        got = table_from(cpu, body, kind, by="k", limit=6)
        assert_rows(got, table, 1 + np.argsort(SHUFFLED[1:])[:6])
    assert_rows(table_from(cpu, table, kind, by="k", limit=0), table, [])
    assert_rows(table_from(cpu, table.slice(0, 0), kind, by="k"), table, [])


@either_format
def test_a_schema_with_no_batches(cpu, kind):
    table = pa.table(COLUMNS).schema.empty_table().slice(0, 0)
    sink = io.BytesIO()
    (pa.ipc.new_stream if kind == ARROW else pa.ipc.new_file)(sink, table.schema).close()
    assert_rows(table_from(cpu, sink.getvalue(), kind, by="int8"), table, [])


@either_format
def test_flights_in_many_batches(daemon, flights, kind):
    table = flights.slice(0, 60000).combine_chunks()
    origins, rows = table["origin"].chunk(0), np.arange(len(table) + 1)
    table = table.append_column("code", origins.dictionary_encode())
    table = table.append_column("late", pa.compute.greater(table["dep_delay"], 0))
    table = table.append_column("twos", pa.ListArray.from_arrays(rows // 2 * 2, origins))
    keys = [("carrier", "ascending"), ("dep_delay", "descending")]
    options = {"by": ["carrier", "dep_delay"], "order": ["asc", "desc"]}
    assert table_from(daemon, table.to_batches(7001), kind, **options).equals(table.sort_by(keys))
    for options in ({"by": "flight"}, {"by": "dep_delay", "group": "carrier", "limit": 3}):
        order = daemon.arrow("argsort", table, **options)
        assert table_from(daemon, table, kind, **options).equals(table.take(order))


@either_format
def test_replies_open_in_polars_duckdb_and_pandas(cpu, kind):
    frame = pl.DataFrame(
        {
            "k": [2, None, 1],
            "text": ["b" * 30, None, "a"],
            "nested": [[{"a": "x" * 30}], None, []],
            "pair": pl.Series([[1, 2], None, [3, 4]], dtype=pl.Array(pl.Int8, 2)),
            "category": pl.Series(["z", None, "a"], dtype=pl.Categorical),
            "level": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "high"])),
            "none": [None] * 3,
        }
    )
    frame = pl.concat([frame, frame], rechunk=False)[1:]
    write, read = (
        (frame.write_ipc_stream, pl.read_ipc_stream)
        if kind == ARROW
        else (frame.write_ipc, pl.read_ipc)
    )
    right = frame.sort("k", nulls_last=True, maintain_order=True)
    for compression in ("uncompressed", "zstd"):
        got = read(cpu.ok("sort", write(None, compression=compression).getvalue(), kind, by="k"))
        assert got.schema == right.schema and got.equals(right)

    rows = """select (hash(i) % 999)::int k, i, {'a': [i]} nest, map {i: 'x'} pairs,
              (['z', 'a'][1 + i % 2])::enum('z', 'a') kind,
              to_days(i::int) span from range(5000) t(i)"""
    got = table_from(cpu, list(duckdb.sql(rows).to_arrow_reader(9999)), kind, by="k")
    assert duckdb.from_arrow(got).fetchall() == duckdb.sql(f"{rows} order by k, i").fetchall()

    frame = pd.DataFrame({"k": [2, 1], "c": pd.Categorical(["x", "y"])}, index=["a", "b"])
    got = table_from(cpu, pa.Table.from_pandas(frame), kind, by="k")
    pd.testing.assert_frame_equal(got.to_pandas(), frame.sort_values("k"))


@pytest.mark.parametrize("entry", [pa.string(), pa.string_view(), pa.binary(1)], ids=str)
def test_replaced_dictionaries_are_merged(cpu, entry):
    batches = [
        coded([4, 0], [0, 1], pa.array(["b", "d", None], entry)),
        coded([3, 1, 2, 5], [0, 1, None, 2], pa.array(["d", "a", None], entry)),
    ]
    got = table_from(cpu, batches, by="k")
    assert_rows(got, pa.Table.from_batches(batches), [1, 3, 4, 2, 0, 5])
    assert len(got["v"].chunk(0).dictionary) == 4


def test_replaced_dictionaries_of_lists_and_within_them(cpu):
    def batch(keys, words):
        lists = pa.ListArray.from_arrays([0, 1, 3], pa.array(words).dictionary_encode())
        return coded(keys, [1, 0], lists)

    batches = [batch([3, 1], list("aba")), batch([0, 2], list("cad"))]
    assert_rows(table_from(cpu, batches, by="k"), pa.Table.from_batches(batches), [2, 1, 3, 0])


@either_format
def test_extended_dictionaries(cpu, kind):
    grown = [coded([2, 0], [1, 0], ["b", "c"], True), coded([1], [2], ["b", "c", "a"], True)]
    body = FORMATS[kind][0](grown, emit_dictionary_deltas=True)
    assert table_from(cpu, body, kind, by="k")["v"].to_pylist() == list("bac")
    assert table_from(cpu, body, kind, by="v")["v"].to_pylist() == list("bca")


def test_fields_may_share_a_dictionary(cpu):
    """pyarrow never writes that, so the second field's id is changed to the first's."""
    batch = coded([2, 1], [0, 1], ["a", "b"])
    body = arrow_bytes(batch.append_column("w", coded([0, 0], [1, 0], ["x", "y"])["v"]))
    at = body.index(struct.pack("<q", 1), body.index(b"w\0"))
    got = table_from(cpu, body[:at] + bytes(8) + body[at + 8 :], by="k")
    assert got.to_pydict() == {"k": [1, 2], "v": ["b", "a"], "w": ["a", "b"]}


def test_dictionaries_that_cannot_become_one(cpu):
    def hundreds(*starts):
        return arrow_bytes([coded(range(100), range(100), range(at, at + 100)) for at in starts])

    assert len(table_from(cpu, hundreds(0, 28, 0), by="k")["v"].chunk(0).dictionary) == 128
    detail = refusal(cpu, hundreds(0, 29), 413, by="k")
    assert '"v"' in detail and "int8" in detail
    grown = [coded([1], [0], ["b"], True), coded([0, 2], [1, 0], ["b", "a"], True)]
    right = coded([0, 1, 2], [1, 0, 0], ["b", "a"], True)
    assert table_from(cpu, arrow_bytes(grown), by="k").to_batches() == [right]
    replaced = [coded([0], [0], ["a"], True), coded([1], [0], ["b"], True)]
    assert "ordered" in refusal(cpu, arrow_bytes(replaced), by="k")


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 3)])
@pytest.mark.parametrize("item", [pa.string(), pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_each_list_is_sorted(daemon, kind, item):
    lists = pa.array([["x"] * 3, ["c", None, "a"], None, ["b", "b", "a"]], kind(item))
    table = pa.table({"other": [[9], [3, 1], [], None], "k": lists}).slice(1)
    got = table_from(daemon, table.to_batches(2), by="k")
    assert got.schema == table.schema and got["other"].equals(table["other"])
    assert got["k"].to_pylist() == [["a", "c", None], None, ["a", "b", "b"]]
    got = table_from(daemon, table, ARROW_FILE, by="k", order="desc", limit=2)
    assert got["k"].to_pylist() == [["c", "a"], None, ["b", "b"]]


def test_a_tensor_is_not_cut_out_of_its_shape(cpu):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[3, 1, 2]]))
    body = arrow_bytes(pa.table({"k": tensors}))
    assert table_from(cpu, body)["k"].to_pylist() == [[1, 2, 3]]
    assert "arrow.fixed_shape_tensor" in refusal(cpu, body, limit=2)


@pytest.mark.parametrize("name", ["union", "dense union", "run_end_encoded", "list_view"])
def test_other_columns_are_named(cpu, name):
    column = OTHER_COLUMNS[name]
    for other in (column, pa.StructArray.from_arrays([column], ["inner"])):
        detail = refusal(cpu, arrow_bytes(pa.table({"k": [3, 1, 2], "other": other})), by="k")
        assert '"other"' in detail and name.removeprefix("dense ") in detail


def test_values_that_point_nowhere(cpu):
    sound, astray = (np.array([0, 2, end], "<i4").tobytes() for end in (4, 99))
    for column in (["ab", "cd"], [[7, 7], [7, 7]]):
        body = arrow_bytes(pa.table({"k": [0.5, 1.5], "v": column})).replace(sound, astray)
        assert '"v": the value at position 1 points outside its data' in refusal(cpu, body, by="k")
        assert table_from(cpu, body, by="k", limit=1)["v"].to_pylist() == column[:1]
    body = arrow_bytes(pa.table({"k": [1], "v": shared_views(1, 20)}))
    for view in ((1, 0), (0, 1)):
        astray = body.replace(b"xxxx" + bytes(8), struct.pack("<4sii", b"xxxx", *view), 1)
        assert "outside its data" in refusal(cpu, astray, by="k")
    codes = pa.DictionaryArray.from_arrays(pa.array([-1], pa.int8()), range(300), safe=False)
    body = arrow_bytes(pa.table({"k": [1], "v": codes}))
    assert "outside its dictionary" in refusal(cpu, body, by="k")


def test_rows_that_would_expand_too_far():
    def body(count):
        return arrow_bytes(pa.table({"k": np.arange(count), "v": shared_views(count, 2**20)}))

    with Daemon("--engine", "cpu", "--memory", "128M") as daemon:
        assert "--memory" in refusal(daemon, body(500), 413, by="k")
        detail = refusal(daemon, body(2048), 413, by="k")
        assert '"v"' in detail and "32-bit offsets" in detail
        assert table_from(daemon, body(2048), by="k", limit=2)["v"][1].as_py() == "x" * 2**20


@either_format
def test_no_damaged_byte_does_harm(cpu, kind):
    table = pa.table({"k": PLACES, "v": CARRIED_COLUMNS["list of structs"]})
    body = FORMATS[kind][0](table)
    damaged = (body[:at] + bytes([body[at] ^ 0x84]) + body[at + 1 :] for at in range(len(body)))
    assert {cpu.post("sort", each, kind, by="k").status for each in damaged} <= {200, 400, 413}


@either_format
def test_a_reply_holds_nothing_of_earlier_jobs(cpu, kind):
    body = FORMATS[kind][0](pa.table(COLUMNS))
    first = cpu.ok("sort", body, kind, by="int8")
    for size in (2**12, 2**14, len(first), 2**16) * 8:
        cpu.ok("sort", b"\x5a" * size, RAW, dtype="uint8")
        assert cpu.ok("sort", body, kind, by="int8") == first


@pytest.mark.parametrize("route", ["argsort", "rank", "sort"])
@pytest.mark.parametrize("keys", [[3, None, 1], [[2, 1], None, []]], ids=["flat", "lists"])
def test_files_are_answered_as_streams_are(daemon, route, keys):
    table = pa.table({"k": keys})
    body, right = arrow_file_bytes(table.to_batches(2)), table_from(daemon, table, ARROW, route)
    assert table_from(daemon, body, ARROW_FILE, route).equals(right)
    reply = daemon.ok(route, body, ARROW_FILE)
    assert pl.read_ipc(reply).to_dicts() == right.to_pylist()
    assert pa.ipc.open_stream(reply[8:]).read_all().equals(right)
    with Region(share_socket(daemon), 2**16) as region:
        ranges = {"input": region.put(0, body), "output": region.range(8192, 8192)}
        assert region.result(daemon.post(route, b"", ARROW_FILE, **ranges), 8192) == reply


def test_bad_files_are_named(cpu):
    table = pa.table({"k": np.arange(999)})
    body = arrow_file_bytes([table, table.slice(0, 1)])
    assert ARROW_FILE in refusal(cpu, body)
    assert ARROW in refusal(cpu, arrow_bytes(table), kind=ARROW_FILE)
    assert "ARROW1" in refusal(cpu, b"FEA1....", kind=ARROW_FILE)
    for cut in (body[:-1], body[:6], body[:8] + body[-10:]):
        assert "cut short" in refusal(cpu, cut, kind=ARROW_FILE)
    first_batch = struct.pack("<q", 16 + struct.unpack_from("<i", body, 12)[0])
    at = body.rindex(first_batch)
    astray = body[:at] + struct.pack("<q", 2**40) + body[at + 8 :]
    assert "outside the file" in refusal(cpu, astray, kind=ARROW_FILE)
    twice = body[:at] + body[at : at + 24] * 2 + body[at + 48 :]
    assert "overlap" in refusal(cpu, twice, kind=ARROW_FILE)


def test_the_feather_example(cpu, flights, tmp_path):
    table, paths = flights.slice(0, 70000), [tmp_path / "in.feather", tmp_path / "out.feather"]
    pyarrow.feather.write_feather(table, paths[0])
    command = ["sh", ROOT / "docs/examples/feather.sh", paths[0], "dep_delay", paths[1]]
    subprocess.run(command, env={**os.environ, "ARGSORTD_URL": cpu.url}, check=True)
    assert pyarrow.feather.read_table(paths[1]).equals(table.sort_by("dep_delay"))


def test_the_feather_example_keeps_a_file_that_it_cannot_sort(cpu, tmp_path):
    pd.DataFrame({"a & b": [2, 1]}).to_feather(path := tmp_path / "only.feather")
    for by, status, keys in (("typo", 1, [2, 1]), ("a & b", 0, [1, 2])):
        command = ["sh", ROOT / "docs/examples/feather.sh", path, by, path]
        run = subprocess.run(
            command, env={**os.environ, "ARGSORTD_URL": cpu.url}, capture_output=True
        )
        assert (run.returncode, b"no column" in run.stderr) == (status, bool(status))
        assert pd.read_feather(path)["a & b"].tolist() == keys and os.listdir(tmp_path) == [
            path.name
        ]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("limit", [4, 2])
@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(101, 105), pd.RangeIndex(4, name='"id"'), pd.RangeIndex(2**62, 2**62 - 12, -3)],
    ids=["start", "name", "falling"],
)
def test_pandas_labels_follow_their_rows(cpu, kind, limit, index):
    write, read = FORMATS[kind]
    frame = pd.DataFrame({"v": [9, 3, 7, 1], "__index_level_0__": list("abcd")}, index)
    frame.attrs = {"exact": 2**70, "unknown": float("inf")}
    table = pa.Table.from_pandas(frame)
    table = table.replace_schema_metadata({"first": "kept", **table.schema.metadata, "last": "too"})
    reply = read(cpu.ok("sort", write(table), kind, by="v", limit=limit)).read_all()
    reply.validate(full=True)
    pd.testing.assert_frame_equal(reply.to_pandas(), frame.sort_values("v")[:limit])
    assert reply.to_pandas().attrs == frame.attrs
    assert list(reply.schema.metadata) == list(table.schema.metadata)


def with_index(table, levels):
    metadata = table.schema.pandas_metadata | {"index_columns": levels}
    return table.replace_schema_metadata({"pandas": json.dumps(metadata)})


def test_too_many_levels_that_are_ranges(cpu):
    table = pa.Table.from_pandas(pd.DataFrame({"v": [9, 3, 7]}))
    named = {"kind": "range", "name": "n", "start": 8, "stop": 2, "step": -2}
    reply = cpu.post("sort", arrow_bytes(with_index(table, [named] * 17)), ARROW, by="v")
    assert reply.status == 413 and "over 16 levels" in reply.detail


def test_labels_that_say_nothing_add_no_column(cpu):
    default = pa.Table.from_pandas(pd.DataFrame({"v": [2, 1]}))
    labelled = pa.Table.from_pandas(pd.DataFrame({"v": [2, 1]}, pd.RangeIndex(5, 7)))
    for table in (default, pa.concat_tables([labelled, labelled])):
        reply = pa.ipc.open_stream(cpu.ok("sort", arrow_bytes(table), ARROW, limit=2)).read_all()
        assert reply.column_names == ["v"] and reply.to_pandas().index.tolist() == [0, 1]
    for text in ("", "{", "[]", '{"index_columns":[{"start":1,"stop":3,"step":1}]}'):
        table = pa.table({"v": [2, 1]}, metadata={"pandas": text})
        reply = pa.ipc.open_stream(cpu.ok("sort", arrow_bytes(table), ARROW)).read_all()
        assert reply.schema.equals(table.schema, check_metadata=True)


def test_a_files_footer_keeps_its_metadata(cpu):
    table, file = pa.table({"v": [2, 1]}), io.BytesIO()
    with pa.ipc.new_file(file, table.schema, metadata={"in": "footer", "and": ""}) as writer:
        writer.write_table(table)
    reply = pa.ipc.open_file(cpu.ok("sort", file.getvalue(), ARROW_FILE))
    assert reply.metadata == {b"in": b"footer", b"and": b""}


def test_the_clickhouse_example(cpu):
    program = "import chdb; print(chdb.query(open('query.sql').read(), udf_path='.'), end='')"
    output = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=ROOT / "docs/examples/clickhouse",
        env={**os.environ, "ARGSORTD_URL": cpu.url},
        text=True,
    )
    assert output == '"Lima",9\n"Oslo",7\n'
