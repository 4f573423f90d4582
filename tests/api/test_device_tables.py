"""Tables that shaders sort from their Arrow buffers, when the bytes or the device are at fault."""

import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, pairwise
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from support.columns import KEY_COLUMNS, OTHER_COLUMNS, PLACES
from support.daemon import ARROW, Daemon, arrow_bytes, read_reply, wait_until
from support.faults import Faults

STAGED, IMPORTED = 3000, 90000  # rows


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path, "discrete")


def indices_of(reply):
    assert reply.status == 200, reply.body
    return pa.ipc.open_stream(reply.body).read_all().column(0).to_numpy()


def order_of(table, by):
    return pc.sort_indices(table, [(name, "ascending") for name in by]).to_numpy()


def on_device(daemon, data, **options):
    """A table that shaders give up is sorted right all the same, so the answer is not enough."""
    before = daemon.metric("fallbacks_total")
    reply = daemon.post("argsort", arrow_bytes(data), ARROW, engine="vulkan", **options)
    assert daemon.metric("fallbacks_total") == before
    return indices_of(reply)


def mixed_table(rows):
    rng = np.random.default_rng(rows)
    return pa.table(
        {
            "flag": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.1),
            "word": [f"{each % 3} and then {each}" for each in rng.integers(0, 40, rows)],
            "number": pa.array(rng.integers(-(2**63), 2**63, rows), mask=rng.random(rows) < 0.1),
        }
    )


def deep_table(rows, columns):
    """Each column fills a word and leaves every row tied, so each takes rounds of its own."""
    rng = np.random.default_rng(0)
    ends = np.array([-(2**63), 2**63 - 1])
    return pa.table({f"c{i}": rng.choice(ends, rows // 2).repeat(2) for i in range(columns)})


# By name: a type, the numbers of its second buffer and how many a row has, which of a row's to
# spoil, and with what.
STRAYS = {
    "offset past the data": ("string", "<i4", 1, 1, 2**30),
    "negative offset": ("string", "<i4", 1, 1, -1),
    "offset that goes back": ("string", "<i4", 1, 1, 0),
    "large offset past the data": ("large_string", "<i8", 1, 1, 2**32 + 20),
    "negative large offset": ("large_string", "<i8", 1, 1, -(2**63)),
    "view longer than its buffer": ("string_view", "<i4", 4, 0, 2**22),
    "view of no buffer": ("string_view", "<i4", 4, 2, 9999),
    "view past its buffer": ("string_view", "<i4", 4, 3, 2**31 - 1),
    "view that wraps around": ("string_view", "<i4", 4, 3, -1),
    "code just past the dictionary": (pa.dictionary(pa.int32(), pa.string()), "<i4", 1, 0, 100),
    "negative code": (pa.dictionary(pa.int8(), pa.string()), "i1", 1, 0, -128),
    "code past 32 bits": (pa.dictionary(pa.int64(), pa.string()), "<i8", 1, 0, 2**32),
}


@pytest.mark.parametrize("rows", [STAGED, IMPORTED])
@pytest.mark.parametrize("name", STRAYS)
def test_a_value_that_points_nowhere_is_refused_by_its_position(daemon, name, rows):
    kind, dtype, width, field, stray = STRAYS[name]
    column = pa.array([f"too long for a view {each % 100}" for each in range(rows)], kind)
    body = bytearray(arrow_bytes(pa.table({"n": np.arange(rows) % 2, "k": column})))
    sound = column.buffers()[1].to_pybytes()[: rows * width * np.dtype(dtype).itemsize]
    position, fallbacks = rows - 7, daemon.metric("fallbacks_total")
    np.frombuffer(body, dtype, rows * width, body.index(sound))[position * width + field] = stray
    for route, options in (
        ("argsort", {"by": "k"}),
        ("argsort", {"by": "k", "limit": 3}),
        ("rank", {"by": "k", "group": "n"}),
    ):
        reply = daemon.post(route, body, ARROW, **options)
        assert reply.status == 400, options
        assert f'"k" at position {position} points outside' in reply.detail
    assert len(daemon.arrow("argsort", bytes(body), by="n")) == rows
    assert daemon.metric("fallbacks_total") == fallbacks  # operators alert on it


def test_a_dictionary_whose_entry_points_nowhere_is_refused(daemon):
    body = arrow_bytes(pa.table({"k": pa.array(["ab", "cd", "ef", "ab"]).dictionary_encode()}))
    sound, stray = (np.array([0, 2, each, 6], "<i4").tobytes() for each in (4, 99))
    reply = daemon.post("argsort", body.replace(sound, stray), ARROW)
    assert reply.status == 400 and "points outside its data" in reply.detail


@pytest.mark.parametrize("name", KEY_COLUMNS)
def test_every_key_type_in_batches_of_many_lengths(vulkan, name):
    rng = np.random.default_rng(0)
    cuts = [0, *np.sort(rng.integers(0, 900, 150)), 900]
    table = pa.table({"k": pa.concat_arrays([KEY_COLUMNS[name]] * 100)}).to_batches()[0]
    batches = [table.slice(start, end - start) for start, end in pairwise(cuts)]
    assert_array_equal(on_device(vulkan, batches), order_of(pa.table({"k": PLACES * 100}), "k"))


@pytest.mark.parametrize("rows, batch", [(STAGED, 1), (IMPORTED, 100), (IMPORTED, 2**15)])
def test_several_keys_in_many_batches(vulkan, rows, batch):
    table = mixed_table(rows)
    by, batches = table.column_names, table.to_batches(batch)
    assert_array_equal(on_device(vulkan, batches, by=by), order_of(table, by))
    assert_array_equal(on_device(vulkan, batches, by=by, limit=9), order_of(table, by)[:9])


def test_each_batch_with_its_own_dictionary(vulkan):
    table = mixed_table(IMPORTED).select(["word"])
    batches = [pa.record_batch({"k": b[0].dictionary_encode()}) for b in table.to_batches(700)]
    assert_array_equal(on_device(vulkan, batches), order_of(table, ["word"]))


@pytest.mark.parametrize("traits", [[], ["no-import"]], ids=["imported", "staged"])
def test_only_the_keys_of_a_wide_table_go_to_the_device(faults, traits):
    table = mixed_table(IMPORTED // 3)
    by, right = table.column_names, order_of(table, table.column_names)
    for i in range(300):
        table = table.add_column(i * 7 % table.num_columns, f"p{i}", [np.full(len(table), i)])
    nested = pa.concat_arrays([OTHER_COLUMNS["struct"]] * (len(table) // 3))
    table = table.add_column(0, "nested", nested)
    faults.set(*traits)
    with faults.daemon() as daemon:
        for batches in (table.to_batches(), table.to_batches(4000)):
            assert_array_equal(on_device(daemon, batches, by=by), right)
            assert_array_equal(on_device(daemon, batches, by=by, limit=2), right[:2])
        assert 0 < daemon.metric("vulkan_memory_bytes") < table.nbytes / 2


def test_the_cpu_takes_a_table_that_the_device_has_no_memory_for(faults):
    table = mixed_table(IMPORTED)
    body, by = arrow_bytes(table), table.column_names
    with faults.daemon("--threads", 1) as daemon:
        faults.set("no-memory")
        reply = daemon.post("argsort", body, ARROW, by=by)
        assert_array_equal(indices_of(reply), order_of(table, by))
        assert reply.getheader("Argsortd-Engine") == "cpu" and daemon.metric("fallbacks_total") == 1

        # Memory runs out at each allocation in turn, until the job makes no more.
        for turn in count():
            faults.set_after(turn, "no-memory")
            before = daemon.metric("fallbacks_total")
            reply = daemon.post("argsort", body, ARROW, by=by, engine="vulkan")
            if reply.status == 503:
                assert "no memory" in reply.detail
                continue
            assert_array_equal(indices_of(reply), order_of(table, by))
            if daemon.metric("fallbacks_total") == before:
                break
        assert turn > 0 and daemon.metric("vulkan_faults_total") == 0
        wait_until(lambda: daemon.metric("memory_used_bytes") == 0)


# The table takes six batches: one to measure each column, one to sort and one for the answer.
@pytest.mark.parametrize(
    "fault, calls, staged",
    [
        ("lose-query", 2, True),
        ("skip-shader", 6, True),
        ("skip-submit", 5, True),
        ("lose-wait", 3, False),
        ("lose-submit", 5, False),
    ],
)
def test_a_loss_in_mid_table_gives_the_right_answer_or_a_503(faults, fault, calls, staged):
    keys = np.random.default_rng(0).integers(0, 99, (4, 60000 if staged else IMPORTED), np.int8)
    table = pa.table(list(keys), list("abcd"))
    body, by = arrow_bytes(table), table.column_names
    faults.set("damage")
    with faults.daemon("--threads", 1) as daemon:
        faults.set_after(calls, fault)
        reply = daemon.post("argsort", body, ARROW, by=by)
        assert daemon.metric("vulkan_faults_total") == 1
        if staged:
            assert_array_equal(indices_of(reply), order_of(table, by))
        else:
            assert reply.status == 503
        wait_until(lambda: daemon.metric("vulkan_up"), 300)
        assert_array_equal(on_device(daemon, table, by=by), order_of(table, by))
        wait_until(lambda: daemon.metric("memory_used_bytes") == 0)


def sorted_rows(daemon, table):
    reply = daemon.ok("sort", arrow_bytes(table), ARROW, by="key", engine="vulkan")
    return pa.ipc.open_stream(reply).read_all()


def table_to_move(rows):
    return mixed_table(rows).append_column("key", [np.arange(rows, 0, -1, np.int32) % 99])


def test_a_table_larger_than_a_pieces_memory_is_taken_in_several():
    """A software device's scratch is the daemon's memory, of which a piece may have a quarter."""
    rng = np.random.default_rng(0)
    table = table_to_move(60000)
    for number in range(12):
        table = table.append_column(str(number), [rng.random(len(table))])
    with Daemon("--engine", "vulkan", "--memory", "40M") as daemon:
        assert sorted_rows(daemon, table).equals(table.sort_by("key"))
        assert daemon.metric("fallbacks_total") == 0


@pytest.mark.concurrent
def test_tables_are_sorted_and_taken_side_by_side(vulkan):
    tables = [table_to_move(STAGED + number) for number in range(4)]
    with ThreadPoolExecutor(len(tables)) as pool:
        for table, found in zip(
            tables, pool.map(partial(sorted_rows, vulkan), tables), strict=True
        ):
            assert found.equals(table.sort_by("key"))


@pytest.mark.concurrent
def test_small_jobs_are_answered_while_a_long_table_is_sorted(faults):
    table = deep_table(STAGED, 40)
    query = urlencode({"by": table.column_names}, doseq=True)
    with faults.daemon("--engine", "vulkan") as daemon, closing(daemon.connect()) as long:
        faults.set("slow")
        long.request("POST", f"/v1/argsort?{query}", arrow_bytes(table), {"Content-Type": ARROW})
        wait_until(lambda: daemon.metric("vulkan_batches_total"))
        assert daemon.raw(np.array([3, 1, 2])).tolist() == [1, 2, 0]
        assert daemon.json("argsort", ["b", None, "a"])["indices"] == [2, 0, 1]
        assert not select.select([long.sock], [], [], 0)[0]
        faults.clear("slow")
        assert_array_equal(indices_of(read_reply(long)), order_of(table, table.column_names))
