"""The shapes of data that the client takes, and those that it refuses."""

import collections
import datetime as dt
import enum
import subprocess
import sys
from types import SimpleNamespace

import array_api_strict
import duckdb
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import argsortd
from support.daemon import ROOT

NOON = dt.datetime(2024, 1, 1, 12)
EAST = dt.timezone(dt.timedelta(hours=5))


def ordered_chunks(*chunks):
    return pa.chunked_array(pa.DictionaryArray.from_arrays(*each, ordered=True) for each in chunks)


def test_tuples_compare_level_by_level(client):
    pairs = [(9, 1), (2, 7), (5, 3)]
    assert client.sort(pd.MultiIndex.from_tuples(pairs)).tolist() == sorted(pairs)
    assert client.sort(pd.Series(pairs)).tolist() == sorted(pairs)
    assert client.sort(pairs, by=[0, 1]) == sorted(pairs)
    assert client.sort(pairs, by=-1, order="desc") == [(2, 7), (5, 3), (9, 1)]
    assert client.sort(pairs) == sorted(pairs)
    assert client.topk([(0.9, 7), (0.2, 3)], 1) == [(0.9, 7)]
    assert client.sort(list(map(list, pairs))) == [[1, 9], [2, 7], [3, 5]]
    row = collections.namedtuple("Row", "a b")
    assert client.argsort([row(*each) for each in pairs], by="b") == [0, 2, 1]


def test_a_tuple_may_be_a_label(client):
    frame = pd.DataFrame({("v", "sum"): [3, 1, 1], ("v", "max"): [1, 3, 2], ("k", ""): [0, 2, 1]})
    for by in (("v", "sum"), [("v", "sum"), ("v", "max")], "k"):
        assert_frame_equal(client.sort(frame, by), frame.sort_values(by, kind="stable"))


def test_a_dict_of_series_is_taken_by_position(client):
    assert client.sort({"k": pd.Series([30, 10, 20], index=[2, 0, 1])}, "k") == {"k": [10, 20, 30]}


def test_times_keep_their_nanoseconds_and_offsets(client):
    assert client.argsort([pd.Timestamp(2), pd.NaT, pd.Timestamp(1)]) == [2, 0, 1]
    utc = NOON.replace(hour=8, tzinfo=dt.timezone.utc)
    assert client.argsort([utc, NOON.replace(tzinfo=EAST)]) == [1, 0]
    assert client.argsort([utc.timetz(), NOON.replace(tzinfo=EAST).timetz()]) == [1, 0]


def test_categories_keep_their_order_in_every_call(client):
    levels = pd.Series(pd.Categorical(["mid", "high", "low"], ["low", "mid", "high"]))
    assert client.sort(levels).tolist() == ["low", "mid", "high"]
    assert client.rank(levels).tolist() == [1, 2, 0]
    assert client.sort(levels, collate="en").tolist() == ["high", "low", "mid"]


def test_bins_as_groups(client):
    frame = pd.DataFrame({"v": np.random.default_rng(0).random(100)})
    frame["bin"] = pd.qcut(frame.v, 4)
    medians = client.quantile(frame, 0.5, "v", group="bin").set_index("bin")["0.5"]
    assert_series_equal(medians, frame.groupby("bin", observed=True).v.median(), check_names=False)


def test_chunks_may_extend_an_ordered_dictionary(client):
    chunks = ordered_chunks(([1, 0], ["z", "a"]), ([2, 0], ["z", "a", "m"]))
    assert client.sort(chunks).to_pylist() == ["z", "z", "a", "m"]


@pytest.mark.parametrize(
    "payload",
    [
        pa.array([["a long string, kept apart"], None, []], pa.list_(pa.string_view())),
        pa.array([{"s": b"x"}, None, {"s": None}], pa.struct({"s": pa.binary_view()})),
        pa.array([[("a", 1)], [], None], pa.map_(pa.string_view(), pa.int8())),
        pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None]),
        pa.ListArray.from_arrays([0, 1, 1, 3], pa.RunEndEncodedArray.from_arrays([2, 3], [7, 8])),
    ],
    ids=lambda each: str(each.type),
)
def test_payloads_that_pyarrow_cannot_take(client, payload):
    table = pa.table({"k": [2, 3, 1], "v": payload})
    for data in (table, pa.concat_tables([table[:1], table[1:]])):
        result = client.sort(data, "k")
        result.validate(full=True)
        assert result.schema == table.schema
        assert result.to_pylist() == sorted(table.to_pylist(), key=lambda row: row["k"])


def test_a_duckdb_relation(client):
    relation = duckdb.sql(
        "select k::enum('low', 'mid', 'high') k, n "
        "from (values ('high', 1), ('low', 2), (null, 3), ('mid', 4)) t(k, n)"
    )
    result = client.sort(relation, "k")
    assert isinstance(result, pa.Table)
    assert list(zip(*result.to_pydict().values(), strict=True)) == relation.order("k").fetchall()


def test_anything_that_exports_arrow(client):
    def exporter(name, data):
        return type("Exporter", (), {name: staticmethod(getattr(data, name))})()

    array, batch = pa.array([3, None, 1]), pa.record_batch({"k": [2, 1]})
    assert client.sort(exporter("__arrow_c_array__", array)) == pa.array([1, 3, None])
    assert client.sort(exporter("__arrow_c_array__", batch), "k") == batch.take([1, 0])
    once = pa.RecordBatchReader.from_batches(batch.schema, [batch, batch])
    assert client.sort(once, "k") == pa.table({"k": [1, 1, 2, 2]})


def test_other_arrays_come_through_dlpack_and_go_back(client):
    keys = array_api_strict.asarray([[3.0, 1.0, 2.0], [1.0, 1.0, 0.0]])
    for ours, theirs in (
        (client.sort, array_api_strict.sort),
        (client.argsort, array_api_strict.argsort),
    ):
        result = ours(keys, axis=0)
        assert type(result) is type(keys)
        assert_array_equal(np.from_dlpack(result), np.from_dlpack(theirs(keys, axis=0)))


@pytest.mark.parametrize(
    "make", [list, np.array, pd.Series, pl.Series, pa.array], ids=lambda each: each.__module__
)
def test_topk_with_its_indices(client, make):
    keys = make([1, 7, 3, 7])
    values, indices = client.topk(keys, 3, return_indices=True, index_dtype="int64")
    assert type(values) is type(indices) is type(keys)
    assert (np.asarray(values).tolist(), np.asarray(indices).tolist()) == ([7, 7, 3], [1, 3, 2])
    assert np.asarray(indices).dtype == np.int64


@pytest.mark.parametrize("make", [np.array, pd.Series, pd.Index])
def test_differences_of_ranks_and_counts_do_not_wrap(client, make):
    keys = make([1.0, 2, 3])
    assert (client.rank(keys) - client.rank(-keys)).tolist() == [-2, 0, 2]
    assert np.diff(client.unique(make([1, 1, 2]), return_counts=True)[1]).tolist() == [-1]
    assert client.argsort(keys).dtype == client.rank(keys, index_dtype="uint32").dtype == np.uint32
    assert client.unique(keys, return_counts=True, index_dtype="uint32")[1].dtype == np.uint32
    assert client.rank(keys, ties="average", index_dtype=np.int64).dtype == float


def test_polars_and_pyarrow_keep_unsigned_ranks(client):
    assert client.rank(pl.Series([2, 1])).dtype == pl.UInt32
    assert client.rank(pa.array([2.0, None]), missing="keep") == pa.array([0, None], pa.uint32())


@pytest.mark.parametrize("limit", [4.0, np.float32(4), "4", "4e0", [4], np.int8(4)], ids=repr)
def test_a_limit_in_any_spelling(client, limit):
    days = np.array([5, 1, 4, 2, 3, 9, 7, 8], "M8[D]")
    assert_array_equal(client.topk(days, limit), np.sort(days)[:3:-1])
    assert_array_equal(client.sort(days, offset=limit), np.sort(days)[4:])
    with pytest.raises(argsortd.RequestError, match="whole number"):
        client.topk(days, 2.5)


def test_a_direction_by_another_name(client):
    for name in ("ascending", "descending"):
        with pytest.raises(TypeError, match='order="desc"'):
            client.sort([1], **{name: True})


NANOSECONDS = [1700000000123456999, 1700000000123456789, 1700000000123457001]


@pytest.mark.parametrize("make", [list, np.array, np.ma.array, pd.Series, pl.Series, pa.array])
def test_a_picked_quantile_is_one_of_the_keys(client, make):
    for method in ("lower", "higher", "nearest"):
        picks = client.quantile(make(NANOSECONDS), [0, 0.5, 1], method=method)
        assert list(map(int, picks)) == sorted(NANOSECONDS)


def test_picks_keep_their_dtype_or_are_refused(client):
    assert client.quantile(np.array([3, 1], ">i2"), 0, method="lower").dtype == np.int16
    assert client.quantile([2**64 - 1, 2**64 - 3], 0, method="lower") == 2**64 - 3
    assert np.isnan(client.quantile(np.array([], int), 0, method="lower"))
    with pytest.raises(argsortd.DataError, match="inexact"):
        client.quantile([2**70 + 1, 0.5], 1, method="lower")


@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame, "pandas"])
@pytest.mark.parametrize("key", [5, NANOSECONDS[0]])
def test_picks_of_groups_that_may_have_no_keys(client, make, key):
    columns = {"g": [1, 2], "k": [key, None]}
    table = pd.DataFrame(columns, dtype="Int64") if make == "pandas" else make(columns)
    picks = client.quantile(table, 0.5, "k", group="g", method="lower")["0.5"]
    first, second = picks.to_pylist() if make is pa.table else list(picks)
    assert int(first) == key and pd.isna(second)


@pytest.mark.parametrize("axis", [1, (0, 1), (2, 0), (-1,), None])
@pytest.mark.parametrize(
    "q",
    [0.3, [0.5], [[0, 0.25], [0.5, 1]], np.linspace(0, 1, 1024)],
    ids=["one", "list", "2-D", "most"],
)
def test_quantile_takes_numpys_shapes(client, q, axis):
    keys = np.random.default_rng(0).random((2, 3, 4))
    assert_allclose(client.quantile(keys, q, axis=axis), np.quantile(keys, q, axis), strict=True)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_matrix_is_an_array(client):
    matrix = np.matrix([[3, 1], [1, 2]])
    assert client.unique(matrix).tolist() == [1, 2, 3]
    assert client.sort(matrix, axis=None).tolist() == [1, 1, 2, 3]
    assert client.quantile(matrix, 1, axis=None) == 3


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series, pa.array])
def test_counts_of_lists_come_by_row(client, make):
    _, counts = client.unique(make([[2, 1, 2], None, [], [5, 5, 5]]), return_counts=True)
    assert [row if row is None else list(row) for row in counts] == [[1, 2], None, [], [3]]


class Narrowing:
    """An array whose library, as JAX does, makes float32 of float64 and says nothing."""

    float32, float64, device = np.float32, np.float64, "cpu"

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array_namespace__(self):
        return SimpleNamespace(
            __name__="narrow",
            float64=np.float64,
            asarray=lambda array, device: np.asarray(array, "f4"),
        )


def test_a_library_may_not_round_a_result(client):
    keys = Narrowing(np.array([0, 1], np.float32))
    assert client.quantile(keys, 0.5) == 0.5
    with pytest.raises(argsortd.DataError, match="would round this float64"):
        client.quantile(keys, 0.1)


def test_exported_tables_keep_their_metadata(client):
    table = pa.table({"v": [2, 1]}, metadata={"in": "schema"})
    batch = SimpleNamespace(__arrow_c_array__=table.to_batches()[0].__arrow_c_array__)
    for exporter in (table.to_reader(), batch):
        assert client.sort(exporter, "v").schema.metadata == {b"in": b"schema"}


def test_every_nan_of_an_ordered_dictionary_is_missing(client):
    keys = pa.DictionaryArray.from_arrays([0, 1, 2], pa.array([np.nan, 1.0, np.nan]), ordered=True)
    assert client.rank(keys, missing="keep").to_pylist() == [None, 0, None]


def test_out_takes_results_in_any_layout(client):
    keys = np.random.default_rng(0).random((5, 7))
    for call, right, dtype in (
        (client.argsort, keys.argsort(0), "i2"),
        (client.sort, np.sort(keys, 0), "f8"),
        (client.rank, keys.argsort(0).argsort(0), "u4"),
    ):
        out = np.zeros((7, 5), dtype).T
        assert call(keys, axis=0, out=out) is out
        assert_array_equal(out, right)
    right = np.sort(keys)
    assert_array_equal(client.sort(keys, out=keys), right)
    for out, cause in ((np.zeros(35), "shape"), (np.zeros((5, 7), "f4"), "dtype")):
        with pytest.raises(argsortd.DataError, match=cause):
            client.sort(keys, out=out)


def test_dtype_says_what_the_keys_are(client):
    keys = np.array([1.5, -2, 0.25], ml_dtypes.bfloat16)
    assert client.argsort(keys.view(np.uint16), dtype="bfloat16").tolist() == [1, 2, 0]
    assert client.argsort([1 + 1e-9, 1.0], dtype=np.float32) == [0, 1]
    assert client.argsort(["10", "9"], dtype="int64") == [1, 0]
    with pytest.raises(argsortd.RequestError, match="dtype"):
        client.argsort(np.arange(3.0), dtype="int64")


class Backwards(enum.IntEnum):
    A, B = 1, 2

    def __lt__(self, other):
        return self.value > other.value


@pytest.mark.parametrize(
    "data, options, cause",
    [
        ([NOON, NOON.replace(tzinfo=EAST)], {}, "aware datetimes and naive datetimes"),
        ([NOON.date(), NOON], {}, "dates and naive datetimes"),
        (pd.Series([1, b"a"]), {}, "bytes and numbers"),
        (pl.Series([object(), object()], dtype=pl.Object), {}, "has no order"),
        (list(Backwards), {}, "a Backwards has no order"),
        (["\ud800"], {}, "surrogate"),
        ([10**400, 1], {}, "beyond the range of float64"),
        ({3, 1}, {}, "cannot sort a set"),
        ([(1, 2), (3,)], {"by": 0}, "item 1 is not a row of 2"),
        ({"a": [1], "b": []}, {"by": "a"}, "differ in length"),
        (ordered_chunks(([0], ["a", "z"]), ([0], ["z", "a"])), {}, "disagree on its order"),
        (duckdb.sql("select '12:00:00+05'::timetz k"), {}, "loses its order"),
        (pa.table({"k": [{"a": 1}]}), {}, '"k"'),
        (np.arange(300), {"index_dtype": np.uint8}, "cannot hold 299"),
        (pa.array(range(300)), {"index_dtype": np.uint8}, "cannot hold 299"),
        (pl.Series(range(300)), {"index_dtype": np.uint8}, "cannot hold 299"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_has_no_exact_answer_is_an_error_of_ours(client, data, options, cause):
    with pytest.raises(argsortd.RequestError, match=cause):
        client.argsort(data, **options)


def test_pandas_and_polars_need_no_pyarrow(cpu):
    script = f"""
import sys
sys.modules["pyarrow"] = None
import argsortd, pandas, polars
client = argsortd.Client({cpu.url!r})
columns = {{"s": ["b", None, "a", "a"], "n": [1.5, 2.5, None, 0.5], "row": range(4)}}
for library in pandas, polars:
    print(*client.sort(library.DataFrame(columns), ["s", "n"])["row"])
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "api/python")
    assert output == b"3 2 0 1\n" * 2


def test_mypy_knows_the_types_of_results(tmp_path):
    (tmp_path / "caller.py").write_text("""
from typing import Any
from typing_extensions import assert_type
import numpy as np, pandas as pd, polars as pl
from numpy.typing import NDArray
import argsortd

async def call(keys: NDArray[np.float32], frame: pd.DataFrame, column: pl.Series) -> None:
    assert_type(argsortd.sort(keys), NDArray[np.float32])
    assert_type(argsortd.argsort(keys), NDArray[Any])
    assert_type(argsortd.sort(frame, by=["a", "b"], order=["asc", "desc"]), pd.DataFrame)
    assert_type(argsortd.topk(column, 3, return_indices=True)[0], pl.Series)
    assert_type(argsortd.unique(["a"]), list[str])
    assert_type(await argsortd.AsyncClient().topk(keys, 3), NDArray[np.float32])
    argsortd.rank([1], ties="middle")  # type: ignore[call-overload]
    argsortd.sort([1], limt=1)  # type: ignore[call-overload]
""")
    command = ["mypy", "--strict", "--follow-imports=silent", "--cache-dir", ROOT / "build/mypy"]
    subprocess.run(
        [sys.executable, "-m", *command, tmp_path / "caller.py"],
        env={"MYPYPATH": ROOT / "api/python"},
        cwd=tmp_path,
        check=True,
    )


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table, dict])
def test_values_in_place_of_a_name_are_explained(client, make):
    table = make({"a": [2, 1], "b": [1, 1]})
    for given in pl.col("a"), pl.Series([2, 1]), pd.Series([2, 1]), np.array([2, 1]), [table["a"]]:
        for options in {"by": given}, {"by": "a", "group": given}:
            with pytest.raises(argsortd.DataError, match="first add them as a column"):
                client.sort(table, **options)


def test_a_polars_inverse_is_named_for_what_it_is(client):
    frame = pl.DataFrame({"a": [2, 1, 2]})
    for data, name in (frame, "inverse"), (frame["a"], "a"):
        _, inverse = client.unique(data, return_inverse=True)
        assert (inverse.name, inverse.to_list()) == (name, [1, 0, 1])
