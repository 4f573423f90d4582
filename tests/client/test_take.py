"""The moving of rows, against each library's own. TEST_SEED gives other data."""

import datetime as dt
import os
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal
from polars.testing import assert_frame_equal as assert_polars_equal

import argsortd
from argsortd._common import tuning
from argsortd._common.machine import cores
from argsortd._daemon import backend
from argsortd._local.backend import LocalBackend
from argsortd._local.library import load_library
from argsortd._local.take import take as take_in_library
from support.daemon import ARROW, arrow_bytes
from support.region import Region, share_socket

SEED = int(os.environ.get("TEST_SEED", "0"))
ROWS = 4 * tuning.TAKE_FROM + 7235  # fewer are left to the caller's own library
SMALL = 6 * 2**20  # TUNE_TAKE_SMALL: a larger column is never left to one thread
LOCAL = argsortd.Client("local:", engine="cpu")
ON_DEVICE = argsortd.Client("local:", engine="vulkan")

WORDS = ["", "a", "twelve bytes", "thirteen byte", "é" * 20]
MONEY = [Decimal("1.25"), Decimal("-7.00")]
RECORD = pa.struct([("n", pa.int16()), ("words", pa.list_(pa.string()))])
RECORDS = [{"n": 1, "words": WORDS}, {"n": None, "words": []}, {"n": 3, "words": None}]

# Each type with some of its values.
TYPES = [
    (pa.null(), []),
    (pa.bool_(), [True, False]),
    *((kind, range(100)) for kind in (pa.int8(), pa.uint16(), pa.float32(), pa.int64())),
    *((kind, range(9)) for kind in (pa.date32(), pa.time32("s"), pa.time64("ns"))),
    *((kind, range(9)) for kind in (pa.timestamp("us", "Europe/Oslo"), pa.duration("ms"))),
    (pa.month_day_nano_interval(), [(1, 2, 3), (4, 5, 6)]),
    *((kind(7, 2), MONEY) for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)),
    *((kind, WORDS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, [b"", b"\xff" * 13]) for kind in (pa.binary(), pa.binary_view())),
    *((pa.binary(width), [b"a" * width, b"b" * width]) for width in (0, 3, 100)),
    (pa.uuid(), [b"a" * 16, b"b" * 16]),
    (pa.list_(pa.bool_()), [[], [True, None, False]]),
    (pa.large_list(pa.string_view()), [[], WORDS, [None]]),
    (pa.list_(pa.int32(), 3), [[1, None, 3], [4, 5, 6]]),
    (pa.list_(pa.int32(), 0), [[]]),
    (pa.list_(pa.float32(), 9), [[*range(9)], [None, *range(8)]]),  # long enough to move as runs
    (pa.list_(pa.bool_()), [[], [True, None, False] * 30, [False] * 64]),
    (pa.list_(pa.list_(pa.string(), 2)), [[["a", None], None], [], [["b", "c"]]]),
    (pa.map_(pa.string(), pa.int8()), [[], [("a", 1), ("b", None)]]),
    (pa.struct([]), [{}]),
    (RECORD, RECORDS),
    (pa.list_(RECORD), [RECORDS, [None]]),
    (pa.dictionary(pa.int8(), pa.string()), WORDS),
    (pa.dictionary(pa.uint32(), pa.int64()), range(50)),
    (pa.list_(pa.dictionary(pa.int16(), pa.string())), [WORDS, [None], ["z"]]),
    (pa.list_view(pa.int8()), [[], [1, None]]),
]


@pytest.fixture
def rng():
    return np.random.default_rng(SEED)


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    monkeypatch.setenv("ARGSORTD_URL", "local:")


@pytest.fixture(params=["library", "alone"])
def mover(request, monkeypatch):
    """The library moves the rows, or else the client alone does, in several slices."""
    assert backend.usable_library()
    if request.param == "alone":
        monkeypatch.setattr(backend, "usable_library", lambda: None)
        monkeypatch.setattr(LocalBackend, "take", backend.DaemonBackend.take)
        monkeypatch.setattr(LocalBackend, "empty", backend.DaemonBackend.empty)
        monkeypatch.setattr(tuning, "TAKE_SLICE", 2**13)
    return request.param


def without_views(kind):
    """pyarrow cannot take them."""
    if pa.types.is_large_list(kind):
        return pa.large_list(without_views(kind.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


def column_of(rng, kind, values, rows, chunks):
    """Slices of skewed sizes, some empty and some with no nulls, each with its own dictionary."""
    cuts = np.sort((rng.random(chunks - 1) ** 4 * rows).astype(int))
    pieces = []
    for length in np.diff([0, *cuts, rows]):
        pool = [*values, None] if rng.random() < 0.7 or not values else list(values)
        pool = pa.array([pool[each] for each in rng.permutation(len(pool))], without_views(kind))
        skip = rng.integers(20)
        pieces.append(pool.take(rng.integers(0, len(pool), skip + length + 3)).cast(kind)[skip:-3])
    return pa.chunked_array(pieces, kind)


def comparable(column):
    """With no views and no codes."""
    kind = column.type
    if pa.types.is_list(kind) and pa.types.is_dictionary(kind.value_type):
        return column.cast(pa.list_(kind.value_type.value_type))
    return column.cast(kind.value_type if pa.types.is_dictionary(kind) else without_views(kind))


def assert_taken(found, column, positions):
    found.validate(full=True)
    right = comparable(column).take(positions)
    assert found.type == column.type and found.null_count == right.null_count
    assert comparable(found).equals(right)


@pytest.mark.parametrize("kind, values", TYPES, ids=[str(kind) for kind, _ in TYPES])
def test_every_layout_is_taken_as_pyarrow_takes_it(rng, mover, kind, values):
    for rows, chunks, count in (300, 1, ROWS), (300, 4, 99), (ROWS, 2, 1), (ROWS, 25, ROWS):
        column = column_of(rng, kind, values, rows, chunks)
        positions = rng.integers(0, rows, count)
        assert_taken(argsortd.take(column, positions), column, positions)


def in_runs(rng, rows, count, longest):
    """Positions that count up for a while, and then leap."""
    lengths = rng.integers(1, longest + 1, count // 10)
    starts = rng.integers(0, rows - lengths + 1) - (np.cumsum(lengths) - lengths)
    lengths = np.diff(np.minimum(np.cumsum(lengths), count), prepend=0)
    return np.repeat(starts, lengths) + np.arange(lengths.sum())


@pytest.mark.parametrize("kind, values", TYPES, ids=[str(kind) for kind, _ in TYPES])
def test_every_layout_is_taken_in_runs(rng, kind, values):
    """Runs of 1 to 30 lie about the length from which they are copied whole."""
    count = tuning.TAKE_FROM + 77
    for chunks, longest in (1, count), (25, 200), (3, 30):
        column, positions = (
            column_of(rng, kind, values, count, chunks),
            in_runs(rng, count, count, longest),
        )
        assert_taken(LOCAL.take(column, positions), column, positions)


def test_runs_and_wide_values_beyond_the_cache_are_taken(rng):
    rows, width = tuning.TAKE_FROM, SMALL // tuning.TAKE_FROM + 3
    data = pa.py_buffer(rng.integers(32, 127, rows * width, np.uint8))
    wide = pa.Array.from_buffers(pa.binary(width), rows, [None, data])
    lists = pa.FixedSizeListArray.from_arrays(pa.array(np.frombuffer(data, np.uint8)), width)
    table = pa.table({"wide": wide, "text": wide.cast(pa.binary()), "lists": lists})
    for positions in rng.permutation(rows), in_runs(rng, rows, rows, 99):
        assert LOCAL.take(table, positions).equals(table.take(positions))


def test_a_run_leaves_out_the_bytes_of_nulls_and_refuses_offsets_that_fall():
    rows = tuning.TAKE_FROM
    offsets, positions = np.arange(rows + 1, dtype=np.int32), np.arange(rows)
    buffers = [pa.array(positions != 5000).buffers()[1], *map(pa.py_buffer, [offsets, b"x" * rows])]
    column = pa.chunked_array([pa.Array.from_buffers(pa.string(), rows, buffers)])
    assert_taken(LOCAL.take(column, positions), column, positions)
    offsets[99] = 0
    with pytest.raises(argsortd.RequestError, match="position 98 points outside"):
        LOCAL.take(column, positions)


@pytest.mark.parametrize("kind, values", TYPES, ids=[str(kind) for kind, _ in TYPES])
def test_every_layout_is_taken_alike_on_the_device(rng, kind, values):
    """Codes and lists' items are left to the CPU, but never a flat column."""
    is_flat = not (
        pa.types.is_nested(kind) or pa.types.is_dictionary(kind) or pa.types.is_null(kind)
    )
    for rows, chunks, count in (300, 1, ROWS), (ROWS, 25, ROWS - 3):
        column, before = (
            column_of(rng, kind, values, rows, chunks),
            ON_DEVICE.info()["arrays_taken"],
        )
        positions = rng.integers(0, rows, count)
        assert_taken(ON_DEVICE.take(column, positions), column, positions)
        if is_flat and getattr(kind, "storage_type", kind) == kind and kind != pa.binary(0):
            assert ON_DEVICE.info()["arrays_taken"] == before + 1


@pytest.mark.parametrize("kind, values", TYPES, ids=[str(kind) for kind, _ in TYPES])
def test_every_layout_has_a_null_row(rng, kind, values):
    for chunks, count in (1, 99), (3, ROWS):
        column = column_of(rng, kind, values, 99, chunks)
        positions = pa.array(rng.integers(0, 99, count), mask=np.arange(count) % 5 == 0)
        assert_taken(argsortd.take(column, positions), column, positions)
        no_rows = positions.cast("uint32").fill_null(2**32 - 1).to_numpy()  # as C says it
        (found,) = take_in_library(load_library(), [column], no_rows, "cpu")
        if not pa.types.is_list_view(kind):
            assert_taken(found, column, positions)


def test_the_device_leaves_a_very_long_string_to_the_cpu(rng):
    table = pa.table({"long": ["x" * 5000, *"ab" * ROWS], "short": ["x" * 4096, *"ab" * ROWS]})
    positions, before = rng.permutation(len(table)), ON_DEVICE.info()["arrays_taken"]
    assert ON_DEVICE.take(table, positions).equals(table.take(positions))
    assert ON_DEVICE.info()["arrays_taken"] == before + 1


@pytest.mark.parametrize("client", [LOCAL, ON_DEVICE], ids=["cpu", "vulkan"])
def test_positions_that_only_add_up_as_a_permutation(client):
    column, positions = (
        pa.chunked_array([["", "long enough to show", *"a" * ROWS]]),
        np.arange(ROWS + 2),
    )
    positions[:3] = 1
    assert_taken(client.take(column, positions), column, positions)


@pytest.mark.parametrize("client", [LOCAL, ON_DEVICE], ids=["cpu", "vulkan"])
def test_the_flights_sort_as_in_pandas(client, flights):
    frame, by = flights[:ROWS].to_pandas(), ["carrier", "dep_delay"]
    assert_frame_equal(client.sort(frame, by), frame.sort_values(by, kind="stable"))


def test_unions_and_runs_are_left_to_pyarrow(rng, mover):
    numbers, choices = pa.array(range(99)), pa.array(rng.integers(0, 2, 99, "i1"))
    fields = [numbers, numbers.cast(pa.string())]
    table = pa.table(
        {
            "sparse": pa.UnionArray.from_sparse(choices, fields),
            "dense": pa.UnionArray.from_dense(choices, numbers.cast(pa.int32()), fields),
            "runs": pa.RunEndEncodedArray.from_arrays([40, 99], ["a", None]),
            "plain": numbers,
        }
    )
    table, positions = pa.concat_tables([table[50:], table[:50]]), rng.integers(0, 99, ROWS)
    found = argsortd.take(table, positions)
    assert found.schema == table.schema
    assert found.drop(["runs"]).equals(table.drop(["runs"]).take(positions))
    runs = np.array(table["runs"].to_pylist())[positions].tolist()
    assert pc.run_end_decode(found["runs"]).to_pylist() == runs


def test_many_small_columns_are_taken_together(rng):
    some = [(kind, values) for kind, values in TYPES if not pa.types.is_list_view(kind)]
    arrays = [column_of(rng, kind, values, 99, 3) for kind, values in some]
    arrays += [pa.chunked_array([rng.random(99)]) for _ in range(4 * cores())]
    positions = rng.integers(0, 99, tuning.TAKE_FROM)
    found = argsortd.take(pa.table(arrays, list(map(str, range(len(arrays))))), positions)
    for taken, column in zip(found.columns, arrays, strict=True):
        assert_taken(taken, column, positions)


LARGE_TYPES = [
    (pa.uint8(), range(256), SMALL),
    (pa.float64(), range(999), SMALL // 8),
    (pa.decimal128(7, 2), MONEY, SMALL // 16),
    (pa.binary(21), [bytes([each]) * 21 for each in range(99)], SMALL // 21),
    (pa.string(), WORDS, SMALL // 12),
    (pa.large_string(), WORDS, SMALL // 16),
    (pa.string_view(), WORDS, SMALL // 16),
    (pa.dictionary(pa.int64(), pa.string()), WORDS, SMALL // 8),
    (pa.list_(pa.int64()), [range(9), [None, 3], [5]], SMALL // 16),
]


@pytest.mark.parametrize("kind, values, rows", LARGE_TYPES, ids=[str(k[0]) for k in LARGE_TYPES])
def test_a_large_column_is_taken_by_all_threads(rng, kind, values, rows):
    column = column_of(rng, kind, values, rows := rows + 1001, 9)
    assert column.nbytes > SMALL
    scattered = rng.integers(0, rows, rows // 3)
    for positions in scattered, scattered % 999, np.arange(rows - 1, 0, -3):
        assert_taken(argsortd.take(column, positions), column, positions)


@pytest.mark.parametrize("way", ["http", "shared"])
def test_the_daemon_sorts_a_large_table(rng, cpu, way):
    rows = SMALL // 16 + 1001
    kinds = {"money": LARGE_TYPES[2], "text": LARGE_TYPES[5], "view": LARGE_TYPES[6]}
    table = pa.table({name: column_of(rng, *kind[:2], rows, 1) for name, kind in kinds.items()})
    table = table.append_column("key", [keys := rng.integers(0, 999, rows, "i2")])
    body = arrow_bytes([table[:77], table[77:]])
    if way == "http":
        reply = cpu.ok("sort", body, ARROW, by="key")
    else:
        half = (len(body) // 4096 + 256) * 4096
        with Region(share_socket(cpu), 2 * half) as region:
            ranges = {"input": region.put(0, body), "output": region.range(half, half)}
            reply = region.result(cpu.post("sort", b"", ARROW, by="key", **ranges), half)
    found = pa.ipc.open_stream(reply).read_all()
    for name in table.column_names:
        assert_taken(found[name], table[name], keys.argsort(kind="stable"))


@pytest.mark.slow
def test_strings_beyond_32_bit_offsets_come_in_several_chunks():
    width, positions = 2**16, np.arange(ROWS) % 3
    found = argsortd.take(pa.chunked_array([[each * width for each in "abc"]]), positions)
    found.validate()
    assert found.type == pa.string() and found.num_chunks > 1
    texts = [np.frombuffer(each.buffers()[2], "u1") for each in found.chunks]
    for at in 0, width - 1:
        assert_array_equal(np.concatenate([each[at::width] for each in texts]), positions + 97)


@pytest.mark.slow
def test_the_device_takes_each_of_those_chunks():
    width, count = 250, 2**31 // 250 + 999
    column, positions = pa.chunked_array([[each * width for each in "abc"]]), np.arange(count) % 3
    before, found = ON_DEVICE.info()["arrays_taken"], ON_DEVICE.take(column, positions)
    assert found.num_chunks == 2 == ON_DEVICE.info()["arrays_taken"] - before
    texts = [np.frombuffer(each.buffers()[2], "u1") for each in found.chunks]
    assert_array_equal(np.concatenate([each[width - 1 :: width] for each in texts]), positions + 97)


@pytest.mark.parametrize("kind", [pa.binary(200), pa.binary()], ids=str)
def test_the_device_takes_a_large_array_in_slices(kind):
    rng = np.random.default_rng(0)
    column = pa.chunked_array([[rng.bytes(200) for _ in range(99)]], kind)
    positions = rng.integers(0, 99, 2**26 // 200 + 999)
    before, found = ON_DEVICE.info()["arrays_taken"], ON_DEVICE.take(column, positions)
    assert found.equals(column.take(positions)) and ON_DEVICE.info()["arrays_taken"] == before + 1


def test_a_few_rows_are_taken_from_beyond_32_bit_offsets(mover):
    texts = pa.array([each * 2**20 for each in "abcdefg"])
    table = pa.table({"n": range(2100), "text": pa.chunked_array([texts] * 300)})
    right = [each * 2**20 for each in "gfe"]
    assert LOCAL.topk(table, 3, "n")["text"].to_pylist() == right
    assert LOCAL.topk(table.to_pandas(types_mapper=pd.ArrowDtype), 3, "n")["text"].tolist() == right


@pytest.mark.slow
def test_a_few_rows_may_be_beyond_32_bit_offsets_themselves(mover):
    column = pa.chunked_array([pa.array([each * 2**20 for each in "abcdefg"])] * 2)
    found = argsortd.take(column, positions := np.arange(2100) * 5 % 14)
    assert found.type == pa.string() and found.num_chunks > 1
    lasts = [np.frombuffer(each.buffers()[2], "u1")[2**20 - 1 :: 2**20] for each in found.chunks]
    assert_array_equal(np.concatenate(lasts), positions % 7 + 97)


@pytest.mark.parametrize("count", [99, ROWS])
def test_pandas_holds_every_layout(rng, count):
    given = [column_of(rng, kind, values, 99, 3) for kind, values in TYPES]
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, given))))
    found = argsortd.take(frame, positions := rng.integers(0, 99, count))
    for number, column in enumerate(given):
        assert_taken(found[number].array.__arrow_array__(), column, positions)


def test_an_ordered_dictionary_keeps_its_order(rng, mover):
    chunks = [
        pa.DictionaryArray.from_arrays(rng.integers(0, len(levels), ROWS), levels, ordered=True)
        for levels in (["mid", "low"], ["mid", "low", "high"])
    ]
    column, positions = pa.chunked_array(chunks), rng.integers(0, 2 * ROWS, ROWS)
    found = argsortd.take(column, positions)
    assert_taken(found, column, positions)
    assert found.chunk(0).dictionary.to_pylist() == ["mid", "low", "high"]


def test_pyarrow_keeps_its_kinds_and_metadata(rng, mover):
    field = pa.field("n", pa.int64(), nullable=False, metadata={"unit": "m"})
    schema = pa.schema([field, ("word", pa.string()), ("word", pa.bool_())], {"from": "test"})
    numbers = rng.integers(0, 99, ROWS)
    batch = pa.record_batch([numbers, numbers.astype(str), numbers > 9], schema=schema)
    positions = rng.permutation(ROWS)
    for data in batch, pa.table(batch):
        assert argsortd.take(data, positions).equals(data.take(positions), check_metadata=True)
        assert LOCAL.sort(data, "n").equals(data.sort_by("n"), check_metadata=True)
    assert argsortd.take(batch["n"], positions).equals(batch["n"].take(positions))
    assert argsortd.take(pa.table(batch), []).equals(pa.table(batch)[:0], check_metadata=True)


@pytest.fixture(scope="module")
def frame():
    numbers = np.random.default_rng(SEED).integers(0, 99, ROWS)
    series, gaps = pd.Series(numbers), numbers % 7 == 0
    times, words = pd.to_datetime(series, unit="D").mask(gaps), series.astype(str).mask(gaps)
    return pd.DataFrame(
        {
            "key": numbers,
            **{name: numbers.astype(name) for name in ("bool", "u1", "f2", "f8", "c16", "g", "O")},
            **{name: series.mask(gaps).astype(name) for name in ("Int8", "Float32")},
            "boolean": (series > 50).astype("boolean").mask(gaps),
            "arrow": series.astype("int64[pyarrow]").mask(gaps),
            **{name: words.astype(name) for name in ("str", "string[python]", "string[pyarrow]")},
            "object words": words.astype(object),
            "object times": times.astype(object),
            "category": words.astype("category"),
            "ordered": pd.Categorical(numbers, range(200, -1, -1), ordered=True),
            "time": times,
            "zoned": times.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo"),
            "duration": times - times.min(),
            "period": times.dt.to_period("M"),
            "interval": pd.arrays.IntervalArray.from_arrays(numbers, numbers + 1),
            "sparse": pd.arrays.SparseArray(numbers % 3, fill_value=0),
        }
    )


def assert_same_frame(found, right):
    """pandas compares some types value by value, unless it is asked only whether they equal."""
    assert found.equals(right) and found.attrs == right.attrs
    assert_frame_equal(found[:99], right[:99], check_index_type=True, check_exact=True)


def test_pandas_keeps_every_dtype(rng, mover, frame):
    positions = rng.integers(0, ROWS, ROWS)
    for given in frame, frame[::-1]:
        assert_same_frame(argsortd.take(given, positions), given.take(positions))
    assert_same_frame(LOCAL.sort(frame, "key"), frame.sort_values("key", kind="stable"))
    for _, series in frame.items():
        found, right = argsortd.take(series, positions), series.take(positions)
        assert found.equals(right)
        assert_series_equal(found[:99], right[:99])
        array = argsortd.take(series.array, positions)
        assert array.dtype == series.array.dtype and array.equals(right.array)


@pytest.mark.parametrize("count", [9, ROWS])
def test_null_rows_are_those_that_pandas_and_polars_make(rng, mover, frame, polars_frame, count):
    signed = np.where(np.arange(count) % 5, rng.integers(0, ROWS, count), -1)
    positions = np.ma.masked_less(signed, 0)
    found = argsortd.take(frame, positions)
    assert_array_equal(found.index, positions.astype(float).filled(np.nan))
    assert_same_frame(found.reset_index(drop=True), frame.reindex(signed).reset_index(drop=True))
    positions = pl.Series(positions.tolist())
    right = polars_frame.select(pl.all().gather(positions))
    assert_polars_equal(argsortd.take(polars_frame, positions), right, check_exact=True)


def test_a_null_position_gives_a_null_row_of_any_kind():
    for positions in [1, None], pa.array([1, None]), pd.array([1, None]):
        assert argsortd.take({"a": "xy"}, positions) == {"a": ["y", None]}
    assert argsortd.take(np.eye(2), [1, None], axis=1).tolist() == [[0, None], [1, None]]
    assert argsortd.take(np.empty(0), [None]).tolist() == [None]
    pairs = pd.MultiIndex.from_tuples([(1, "a")])
    assert argsortd.take(pairs, [None, 0]).codes[0].tolist() == [-1, 0]
    schema = pa.schema([pa.field("a", pa.int8(), nullable=False)])
    assert argsortd.take(pa.record_batch([[1]], schema=schema), [None]).schema[0].nullable
    with pytest.raises(IndexError):
        argsortd.take([1], [None, 1])


def test_pandas_keeps_every_kind_of_index(rng, mover, frame):
    indexes = [
        pd.RangeIndex(5, 5 - 3 * ROWS, -3, name="countdown"),
        pd.date_range("2020", periods=ROWS, freq="min", tz="Europe/Oslo"),
        pd.MultiIndex.from_frame(frame[["key", "category"]]),
        pd.Index([(1, 2)] * ROWS, tupleize_cols=False),
        *(pd.Index(frame[name], frame[name].dtype) for name in frame if name not in ("f2", "g")),
    ]
    for index in indexes:
        given = frame[["key"]].set_axis(index)
        for positions in rng.permutation(ROWS), np.arange(ROWS):
            right = given.take(positions).index
            for found in argsortd.take(given, positions).index, argsortd.take(index, positions):
                assert found.equals(right)
                assert_index_equal(found[:99], right[:99], exact="equiv")
                assert getattr(found, "freq", None) == getattr(right, "freq", None)


class Prices(pd.Series):
    _metadata = ["_name", "currency"]  # noqa: RUF012
    _constructor = property(lambda _: Prices)


class Ledger(pd.DataFrame):
    _metadata = ["currency"]  # noqa: RUF012
    _constructor = property(lambda _: Ledger)


def test_pandas_keeps_subclasses_attrs_flags_and_duplicate_labels(rng, mover):
    ledger = Ledger(rng.random((ROWS, 3)), np.arange(ROWS) // 2, pd.Index([*"aab"], name="top"))
    prices, positions = Prices(rng.random(ROWS), name="price"), rng.permutation(ROWS)
    prices.flags.allows_duplicate_labels = False
    for data, check in (ledger, assert_frame_equal), (prices, assert_series_equal):
        data.currency, data.attrs = "NOK", {"from": ["test"]}
        found = argsortd.take(data, positions)
        check(found, data.take(positions))
        assert (type(found), found.currency, found.attrs) == (type(data), "NOK", data.attrs)
    with pytest.raises(pd.errors.DuplicateLabelError):
        argsortd.take(prices, positions // 2)


def test_a_wide_frame_is_not_fragmented(rng, mover):
    wide, positions = pd.DataFrame(rng.integers(0, 99, (ROWS, 200), "i1")), rng.permutation(ROWS)
    found = argsortd.take(wide, positions)
    assert_array_equal(found, wide.take(positions))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found["more"] = 1


def test_a_pandas_result_is_writable_and_independent(mover, frame):
    given = frame.drop(columns="sparse").copy()  # which cannot be written at all
    found = argsortd.take(given, np.arange(ROWS))
    other = int(np.argmax((given["key"] != given["key"][0]) & (given["key"] % 7 != 0)))
    for number in range(found.shape[1]):
        found.iloc[0, number] = found.iloc[other, number]
    found.columns.name = found.index.name = "changed"
    assert found["key"][0] == given["key"][other]
    assert_same_frame(given, frame.drop(columns="sparse"))


@pytest.fixture(scope="module")
def polars_frame():
    numbers = pl.Series(np.random.default_rng(SEED).integers(0, 99, ROWS))
    key = pl.when(pl.col("key") % 7 != 0).then("key")
    word = key.cast(pl.String) + pl.when(key > 50).then(pl.lit(" is a long one")).fill_null("")
    levels = pl.Enum(list(map(str, range(99, -1, -1))))
    dtypes = [pl.Boolean, pl.UInt8, pl.Int128, pl.UInt128, pl.Float16, pl.Float32, pl.Date, pl.Time]
    dtypes += [pl.Decimal(9, 2), pl.Datetime("ms", "Europe/Oslo"), pl.Duration("ns")]
    whole = pl.DataFrame({"key": numbers}).with_columns(
        *(key.cast(each).alias(str(each)) for each in dtypes),
        word=word,
        binary=word.cast(pl.Binary),
        category=word.cast(pl.Categorical),
        level=key.cast(pl.String).cast(levels),
        nothing=None,
        items=pl.when(key > 9).then(pl.concat_list(word, word)),
        levels=pl.concat_list(key.cast(pl.String).cast(levels)),
        wide_items=pl.concat_list(key.cast(pl.Int128)),
        clocks=pl.concat_list(key.cast(pl.Time)),
        pair=pl.when(key > 9).then(pl.concat_arr(key, key + 1)),
        record=pl.when(key > 9).then(pl.struct(n=key.cast(pl.Date), word=word)),
    )
    maps = pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int8())).take([*numbers % 3])
    whole = whole.with_columns(
        map=pl.Series(maps),
        maps=pl.struct(pl.Series("map", maps)),
        foreign=pl.col("key").ext.to(pl.Extension("test.foreign", pl.Int64)),
    )
    return pl.concat([whole[30_001:], whole[:3], whole[3:30_001]], rechunk=False)


def test_polars_keeps_every_dtype(rng, mover, polars_frame):
    assert polars_frame.n_chunks() == 3
    positions = rng.integers(0, ROWS, ROWS)
    for given in polars_frame, polars_frame.rechunk():
        for some in positions, positions[:99]:
            assert_polars_equal(argsortd.take(given, some), given[some], check_exact=True)
    right = polars_frame.sort("key", maintain_order=True)
    assert_polars_equal(LOCAL.sort(polars_frame, "key"), right, check_exact=True)
    things = pl.Series("things", [dt.date.min, "a", 1] * ROWS, pl.Object)
    found = argsortd.take(things, positions)
    assert (found.name, found.to_list()) == ("things", things[positions].to_list())


def is_flagged(series):
    return series.flags["SORTED_ASC"] or series.flags["SORTED_DESC"]


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("nulls", ["first", "last"])
@pytest.mark.parametrize("nan", ["first", "last"])
def test_polars_is_told_of_an_order_only_if_it_is_its_own(rng, order, nulls, nan):
    reals = pl.Series("key", [2.0, None, np.nan, -1.0, 7.0])[rng.integers(0, 5, ROWS)]
    is_own = (order == "desc") == (nan == "first")
    for key, is_due in (reals, is_own), (reals.fill_nan(0), True), (reals.cast(pl.String), True):
        found = LOCAL.sort(key.to_frame(), order=order, nulls=nulls, nan=nan)["key"]
        assert is_flagged(found) == is_due
        # Polars trusts the flag in all of these.
        assert repr((found.min(), found.max())) == repr((key.min(), key.max()))
        for options in [{"descending": a, "nulls_last": b} for a in (0, 1) for b in (0, 1)]:
            options = {name: bool(value) for name, value in options.items()}
            assert found.sort(**options).equals(key.sort(**options))


def test_polars_is_told_of_no_other_order(rng, mover):
    words = pl.Series(["b", "B", "a"])[rng.integers(0, 3, ROWS)]
    given = pl.DataFrame({"word": words, "n": rng.permutation(ROWS)})
    given = given.with_columns(row=pl.int_range(ROWS).set_sorted())
    for found, flagged in [
        (LOCAL.sort(given, ["word", "n"]), ["word"]),
        (LOCAL.sort(given, "word", collate="nocase"), []),
        (LOCAL.sort(given, "n", group="word"), []),
        (argsortd.take(given, given["n"]), []),
    ]:
        assert [each.name for each in found if is_flagged(each)] == flagged


@pytest.mark.parametrize(
    "data, right",
    [
        (["a", None, 3], [3, "a", 3]),
        (("a", "b", "c"), ("c", "a", "c")),
        (range(5, 8), [7, 5, 7]),
        ([[2, 1], None, [3]], [[3], [2, 1], [3]]),
        ([{"a": 1}, {}, {"b": 2}], [{"b": 2}, {"a": 1}, {"b": 2}]),
        ({"a": [1, 2, 3], "b": pd.Series([4, 5, 6], [2, 1, 0])}, {"a": [3, 1, 3], "b": [6, 4, 6]}),
    ],
)
def test_pythons_own_containers_are_taken(data, right):
    assert argsortd.take(data, [2, 0, 2]) == right


@pytest.mark.parametrize("count", [0, 5, ROWS])
def test_arrays_are_taken_along_any_axis(rng, mover, count):
    cube, positions = rng.integers(0, 99, (4, 5, 6)), rng.integers(0, 4, count)
    for axis in 0, 1, -1:
        assert_array_equal(argsortd.take(cube, positions, axis), cube.take(positions, axis))
    row = cube.ravel()
    dtypes = [">i4", "M8[s]", "c16", "U3", "O", "i1,f8"]
    for array in row[::-3], np.ma.masked_less(row, 50), *map(row.astype, dtypes):
        found, right = argsortd.take(array, positions), array.take(positions)
        assert (type(found), found.dtype) == (type(right), right.dtype)
        assert found.tolist() == right.tolist()


@pytest.mark.parametrize(
    "make",
    [list, np.array, pa.array, pl.Series, pd.Series, lambda each: {"a": each}],
    ids=["list", "numpy", "pyarrow", "polars", "pandas", "dict"],
)
def test_positions_must_be_whole_and_within_the_rows(make):
    data = make([1, 2, 3])
    for stray in 3, -1, 2**32, 2**64 - 1:
        with pytest.raises(IndexError, match=f"position {stray} is outside the 3 rows"):
            argsortd.take(data, [stray] * 2)
    for positions in [0.5], [True], [[0]], 0, [0.5, None], pd.Series([0, None]):
        with pytest.raises(argsortd.DataError, match="integers"):
            argsortd.take(data, positions)
    with pytest.raises(IndexError):
        argsortd.take(make([]), [0])
