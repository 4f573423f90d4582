"""The Python client's use of shared memory."""

import json
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

import argsortd
from argsortd._common import copying, tuning
from argsortd._daemon.destination import destination_for
from argsortd._daemon.shm.pool import pool
from support.daemon import ROOT, Daemon, reserved_port, wait_until
from support.faults import Faults
from support.orders import is_stable_order
from support.standin import relay, standin

MIB = 2**20


@pytest.fixture(autouse=True)
def fresh_start(monkeypatch):
    """Nothing is known of any port, and small bodies take several threads on any machine."""
    destination_for.cache_clear()
    monkeypatch.setattr(copying, "cores", lambda: 7)
    monkeypatch.setattr(tuning, "COPY_GRAIN", 2**16)
    monkeypatch.setattr(tuning, "COPY_LOAD", 2**16)


@pytest.fixture
def own():
    with Daemon("--engine", "cpu") as daemon:
        yield daemon


@pytest.fixture
def client(own):
    return argsortd.Client(own.url)


def keys_of(seed, size=MIB):
    return np.random.default_rng(seed).random((size // 1024, 256), np.float32)


def order_of(keys, axis=-1):
    return np.argsort(keys, axis, "stable")


def check_call(client, seed=0, size=MIB):
    keys = keys_of(seed, size)
    order = client.argsort(keys)
    assert_array_equal(order, order_of(keys))
    return order


def ranges_of(request):
    """By option: the region, the offset and the length."""
    found = re.findall(r"(input|output)=(\w+):(\d+):(\d+)", request.path)
    return {name: (region, int(offset), int(length)) for name, region, offset, length in found}


def regions_of(request):
    return {region for region, _, _ in ranges_of(request).values()}


def proxy(daemon, requests, answer=None):
    """It keeps each job in `requests`, and passes it on unless there is an `answer`."""

    def note(request):
        requests.append(SimpleNamespace(path=request.path, body=request.body))
        return (answer or partial(relay, daemon))(request)

    return standin(note, partial(relay, daemon))


def in_shared_memory(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, stop = (int(end, 16) for end in line.split()[0].split("-"))
        if start <= array.ctypes.data < stop:
            return "memfd:argsortd" in line


def test_flight_delays(daemon, flights):
    client, before = argsortd.Client(daemon.url), daemon.metric("shared_jobs_total")
    delays = flights["dep_delay"].cast(pa.float32()).to_numpy()
    shared = client.empty(len(delays), np.float32)
    shared[:] = delays
    for keys in (delays, shared, flights["dep_delay"]):
        assert_array_equal(client.argsort(keys), order_of(delays))
    assert_array_equal(client.sort(shared), np.sort(delays))
    assert daemon.metric("shared_jobs_total") == before + 4


@pytest.mark.parametrize("dtype", ["f4", ">i8", "M8[s]"])
def test_arrays_in_any_layout(own, client, dtype):
    whole = np.random.default_rng(0).integers(0, 999, (6, 301, 100)).astype(dtype)
    for keys, axis in ((whole, -1), (whole, 1), (whole.T, -1), (whole[::-1, ::2], -1)):
        order = order_of(keys, axis)
        assert_array_equal(client.argsort(keys, axis=axis), order)
        assert_array_equal(client.sort(keys, axis=axis), np.sort(keys, axis), strict=True)
        assert_array_equal(client.rank(keys, ties="ordinal", axis=axis), order.argsort(axis))
    assert_array_equal(client.topk(whole, 2), np.sort(whole)[..., :-3:-1])
    assert own.metric("shared_jobs_total") == own.metric("jobs_total") == 13


def table_in_batches(kind, count):
    """Of uneven lengths, one of them empty. Its strings are there as `plain` too."""
    rng, rows = np.random.default_rng(0), 80_000
    names = pa.array([f"a name that is not short, {number:03}" for number in range(300)])
    codes = pa.array(rng.integers(0, 300, rows), pa.int32(), rng.random(rows) < 0.1)
    plain, price = names.take(codes), pa.array(rng.integers(0, 9, rows))
    make = {
        "sliced strings": plain.slice,
        "views": lambda *span: pa.array(plain.slice(*span).to_pylist(), pa.string_view()),
        "one dictionary": pa.DictionaryArray.from_arrays(codes, names, ordered=True).slice,
        "many dictionaries": lambda *span: plain.slice(*span).dictionary_encode(),
    }[kind]
    cuts = [0, 0, *sorted(rng.integers(0, rows, count - 1)), rows]
    name = pa.chunked_array([make(start, stop - start) for start, stop in pairwise(cuts)])
    return pa.table({"name": name, "plain": plain, "price": price})


@pytest.mark.parametrize("count", [1, 5, 100])
@pytest.mark.parametrize("kind", ["sliced strings", "views", "one dictionary", "many dictionaries"])
def test_tables_in_any_number_of_batches(cpu, kind, count):
    table, before = table_in_batches(kind, count), cpu.metric("shared_jobs_total")
    keys = [("plain", "ascending"), ("price", "ascending")]
    right = pc.sort_indices(table.select(["plain", "price"]), keys)
    for share in (True, False):
        client = argsortd.Client(cpu.url, share=share)
        assert_array_equal(client.argsort(table, ["name", "price"]), right)
    assert cpu.metric("shared_jobs_total") == before + 1


@pytest.mark.parametrize("convert", [pa.Table.to_pandas, pl.from_arrow])
def test_frames(own, client, flights, convert):
    right = pc.sort_indices(flights, [("carrier", "ascending"), ("distance", "ascending")])
    frame = convert(flights.select(["carrier", "distance"]))
    assert_array_equal(client.argsort(frame, ["carrier", "distance"]).to_numpy(), right)
    assert own.metric("shared_jobs_total") == 1


@pytest.mark.parametrize("rows", [2**21, 2**15])
def test_a_table_is_copied_once_and_its_result_never(client, rows):
    keys = np.random.default_rng(0).random(2**21)
    table = pa.Table.from_batches(pa.table({"keys": keys}).to_batches(rows))
    client.argsort(table[:1])  # for what it imports
    arrow_before = pa.default_memory_pool().total_bytes_allocated()
    tracemalloc.start()
    order = client.argsort(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + pa.default_memory_pool().total_bytes_allocated() - arrow_before < MIB
    assert in_shared_memory(order.to_numpy()) and is_stable_order(keys, order.to_numpy())


def test_small_calls_and_share_false_use_none(own, client):
    check_call(client, size=tuning.SHARE_FROM // 2)
    unshared = argsortd.Client(own.url, share=False)
    check_call(unshared)
    assert not in_shared_memory(unshared.empty(MIB))
    assert own.metric("shared_regions") == 0


def test_regions_are_reused(own):
    with proxy(own, requests := []) as url:
        for seed in range(6):
            assert in_shared_memory(check_call(argsortd.Client(url), seed, MIB - 1024 * seed))
    assert len(set().union(*map(regions_of, requests))) == 2
    assert not any(request.body for request in requests)


def test_an_array_from_empty_is_named_where_it_lies(own):
    with proxy(own, requests := []) as url:
        client = argsortd.Client(url)
        keys = client.empty((1024, 256), "f4")
        keys[:] = keys_of(0)
        for rows in (keys, keys[100:], keys[:, ::2]):
            assert_array_equal(client.argsort(rows), order_of(rows))
    whole, tail, strided, _check = (ranges_of(request)["input"] for request in requests)
    assert tail == (whole[0], 100 * 1024, 924 * 1024) and strided[0] != whole[0]
    assert_array_equal(keys, keys_of(0))


def test_empty_is_otherwise_ordinary(client):
    absent = argsortd.Client(f"127.0.0.1:{reserved_port()}")
    for array, shape, dtype in (
        (absent.empty(MIB), (MIB,), float),
        (client.empty((0, 3), "i2"), (0, 3), "i2"),
        (client.empty(MIB, object), (MIB,), object),
    ):
        assert (array.shape, array.dtype, array.flags.owndata) == (shape, dtype, True)
    with pytest.raises(ValueError, match="negative"):
        client.empty(-1)


def test_results_never_change_while_anything_refers_to_them(client):
    holders = [lambda x: x[5:], memoryview, lambda x: pa.array(x.ravel()), lambda x: x.T]
    held = [holders[seed % 4](client.argsort(keys_of(seed))) for seed in range(24)]
    for seed, holder in enumerate(held):
        assert_array_equal(holder, holders[seed % 4](order_of(keys_of(seed))))
    held[0][:] = 7
    check_call(client)
    assert (held[0] == 7).all()


def test_threads(own, client):
    with ThreadPoolExecutor(6) as threads:
        orders = list(threads.map(lambda seed: client.argsort(keys_of(seed)), range(36)))
    for seed, order in enumerate(orders):
        assert_array_equal(order, order_of(keys_of(seed)))
    assert own.metric("shared_jobs_total") == 36


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_shares_no_result_and_ends_no_loan(own, client):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    keys = client.empty((1024, 256), "f4")
    keys[:] = keys_of(9)
    dropped, kept = [check_call(client, 0)], check_call(client, 1)

    def child():
        assert theirs.poll(60)
        assert_array_equal(dropped[0], order_of(keys_of(0)))
        assert_array_equal(client.argsort(keys), order_of(keys_of(9)))
        kept[:] = keys[:] = 0
        assert in_shared_memory(check_call(client, 2))

    process = context.Process(target=child)
    process.start()
    dropped.clear()
    for seed in range(3, 6):
        check_call(client, seed)
    ours.send("go")
    process.join()
    assert process.exitcode == 0
    assert_array_equal(kept, order_of(keys_of(1)))
    assert_array_equal(client.argsort(keys), order_of(keys_of(9)))
    assert own.metric("requests_total", status=410) == 0


def test_idle_memory_is_bounded_and_then_goes(own, client, monkeypatch):
    monkeypatch.setattr(tuning, "IDLE_BYTES", 3 * MIB)
    held = [client.argsort(keys_of(0)) for _ in range(8)]
    assert own.metric("shared_bytes") == 9 * MIB
    held.clear()
    wait_until(lambda: own.metric("shared_bytes") == 3 * MIB)
    order = check_call(client)
    monkeypatch.setattr(tuning, "IDLE_SECONDS", 0.1)
    wait_until(lambda: own.metric("shared_regions") == 0)
    assert_array_equal(order, order_of(keys_of(0)))
    address = f"{order.ctypes.data:x}-"
    del order
    assert not re.search(f"^{address}.*memfd", Path("/proc/self/maps").read_text(), re.M)


def test_descriptors_are_bounded(own, client):
    keys, before = keys_of(0, tuning.SHARE_FROM), len(os.listdir("/proc/self/fd"))
    held = [client.argsort(keys) for _ in range(60)]
    wait_until(lambda: own.metric("shared_regions") <= tuning.MOST_RESULTS + 1, 10)
    held += [client.empty(keys.shape) for _ in range(100)]
    assert sum(map(in_shared_memory, held[60:])) <= tuning.MOST_ARRAYS
    most = tuning.MOST_RESULTS + tuning.MOST_ARRAYS + 1
    assert len(os.listdir("/proc/self/fd")) - before <= 2 * most + 1
    held.clear()
    wait_until(lambda: own.metric("shared_regions") == tuning.MOST_IDLE)


def test_a_small_result_does_not_keep_a_large_region(client):
    check_call(client, size=8 * MIB)
    order = check_call(client, size=MIB)
    maps = Path("/proc/self/maps").read_text()
    stop = re.search(rf"^{order.ctypes.data:x}-(\w+)", maps, re.M)[1]
    assert int(stop, 16) - order.ctypes.data <= tuning.MOST_WASTE * MIB


@pytest.mark.parametrize("failure", [(503, b""), (502, b""), None], ids=["503", "502", "hang-up"])
def test_a_retry_takes_fresh_regions(own, failure):
    def answer(request):
        return failure if len(requests) == 2 else relay(own, request)

    with proxy(own, requests := [], answer) as url:
        for seed in range(2):
            check_call(argsortd.Client(url), seed)
    _, failed, retried = map(regions_of, requests)
    assert len(retried) == 2 and not failed & retried


def test_a_job_that_was_given_up_cannot_spoil_the_next(own):
    go, late = threading.Event(), []

    def answer(request):
        if len(requests) > 1:
            return relay(own, request)
        go.wait(60)
        late.append(relay(own, request)[0])

    with proxy(own, requests := [], answer) as url:
        with pytest.raises(argsortd.Unavailable, match="timed out"):
            argsortd.Client(url, timeout=0.5).argsort(keys_of(0))
        order = check_call(argsortd.Client(url), 1)
        go.set()
        assert wait_until(lambda: late) == [410]
    assert in_shared_memory(order)
    assert_array_equal(order, order_of(keys_of(1)))


@pytest.fixture
def faulty(tmp_path):
    """A daemon with default flags, and a function that has another caller's job lose its device."""
    faults = Faults(tmp_path, "discrete", "damage")

    def lose():
        faults.set("lose-submit")
        assert daemon.post("argsort", [3, 1, 2], engine="vulkan").status == 503

    with faults.daemon() as daemon:
        yield argsortd.Client(daemon.url, engine="vulkan"), faults, lose


@pytest.mark.slow
def test_results_are_out_of_a_lost_devices_reach(faulty):
    client, _, lose = faulty
    keys = keys_of(0)
    shared = client.empty(keys.shape, keys.dtype)
    shared[:] = keys
    client.argsort(shared)
    del shared  # whose region the device has, and which is now free for another use
    kept = [client.argsort(keys), client.sort(keys), client.argsort(pa.array(keys.ravel()))]
    assert in_shared_memory(kept[0])
    lose()
    for result, right in zip(
        kept, (order_of(keys), np.sort(keys), order_of(keys, None)), strict=True
    ):
        assert_array_equal(result, right)
    assert in_shared_memory(check_call(client))


@pytest.mark.parametrize("when", ["in the call", "before it"])
@pytest.mark.slow
def test_an_array_that_a_lost_device_could_reach_is_never_sorted(faulty, when):
    client, faults, lose = faulty
    keys, out, spared = (client.empty((1024, 256), each) for each in ("f4", "u4", "f4"))
    keys[:] = spared[:] = keys_of(0)
    assert client.argsort(keys, out=out) is out
    assert_array_equal(out, order_of(keys))
    lose() if when == "before it" else faults.set("lose-wait")
    row, anyone = keys[0], argsortd.Client(client.url, share=False)
    for call in (
        partial(client.argsort, keys if when == "in the call" else keys[:, ::2]),
        partial(client.argsort, keys),
        partial(client.argsort, keys_of(1), out=out),
        partial(anyone.quantile, row, 0.5),
        partial(anyone.sort, pd.DataFrame({"k": keys_of(1)[0], "v": row}, copy=False), "k"),
        partial(anyone.rank, pa.array(row)),
        partial(anyone.rank, pl.Series(row)),
        partial(anyone.unique, {"k": row}),
    ):
        with pytest.raises(argsortd.RequestError, match="device was lost") as caught:
            call()
        assert caught.value.code == "region_damaged"
    assert_array_equal(client.argsort(spared), order_of(keys_of(0)))


def test_out_from_empty_is_written_in_place(own):
    with proxy(own, requests := []) as url:
        client = argsortd.Client(url)
        out = client.empty((2048, 256), "u4")
        client.argsort(keys_of(0), out=out[1024:])
        assert_array_equal(out[1024:], order_of(keys_of(0)))
    assert ranges_of(requests[0])["output"][1:] == (MIB, MIB)


def test_a_job_that_was_given_up_cannot_write_to_out(own):
    with proxy(own, requests := [], lambda _: None) as url:
        client = argsortd.Client(url, timeout=0.5)
        out = client.empty((1024, 256), "u4")
        with pytest.raises(argsortd.Unavailable):
            client.argsort(keys_of(0), out=out)
    wait_until(lambda: own.call("POST", requests[0].path, b"").status == 410)


def test_the_client_allocates_its_own_pages(client):
    array = client.empty(8 * MIB, "u1")
    (slot,) = (each for each in pool.slots if each.address == array.ctypes.data)
    assert os.fstat(slot.descriptor).st_blocks * 512 == 8 * MIB


@pytest.mark.parametrize(
    "limit", [("--max-body", "3M"), ("--max-keys", 10**6), ("--memory", "16M")]
)
@pytest.mark.parametrize(
    "options", [{}, {"share": False, "connections": 1}], ids=["shared", "HTTP"]
)
def test_many_rows_beyond_a_limit(limit, options):
    with Daemon("--engine", "cpu", "--max-shared", "1G", *limit) as daemon:
        client, keys = argsortd.Client(daemon.url, **options), keys_of(0, 12 * MIB)
        assert_array_equal(client.argsort(keys), order_of(keys))
        assert_array_equal(client.topk(keys.astype(">f4"), 3), np.sort(keys)[:, :-4:-1])
        with pytest.raises(argsortd.RequestError, match=limit[0]):
            client.rank(keys.ravel())


@pytest.mark.parametrize("proxied", [False, True], ids=["directly", "by a 410"])
def test_a_restarted_daemon(proxied):
    def forward(request):
        return relay(daemon, request)

    port, keys, held = reserved_port(), None, []
    with standin(forward, forward) as url:
        client = argsortd.Client(url if proxied else f"127.0.0.1:{port}")
        for seed in range(2):
            with Daemon("--engine", "cpu", "--listen", f"127.0.0.1:{port}") as daemon:
                keys = client.empty((1024, 256), "f4") if keys is None else keys
                keys[:] = keys_of(seed)
                held.append(client.argsort(keys))
                check_call(client, 5)
                assert daemon.metric("shared_jobs_total") == daemon.metric("jobs_total") == 2
    for seed, order in enumerate(held):
        assert_array_equal(order, order_of(keys_of(seed)))


def test_a_unix_socket_and_a_token(tmp_path):
    (tmp_path / "token").write_text("secret")
    url = f"unix:{tmp_path}/socket"
    with Daemon("--engine", "cpu", "--listen", url, "--token-file", tmp_path / "token"):
        assert in_shared_memory(check_call(argsortd.Client(url, "secret")))
        with pytest.raises(argsortd.RequestError, match="401"):
            check_call(argsortd.Client(url, "wrong"))


def test_a_refusal_has_its_cause_and_sharing_goes_on(own, client):
    with pytest.raises(argsortd.RequestError, match="order"):
        client.argsort(keys_of(0), order="up")
    assert in_shared_memory(check_call(client))


@pytest.mark.parametrize("room", ["0", "512K", "1536K"], ids=["off", "too large", "full"])
def test_http_serves_when_there_is_no_room(room):
    with Daemon("--engine", "cpu", "--max-shared", room) as daemon:
        client = argsortd.Client(daemon.url)
        for seed in range(2):
            check_call(client, seed)
        assert not in_shared_memory(client.empty(MIB))
        assert daemon.metric("shared_jobs_total") == 0


def test_held_results_make_room_for_the_next_call():
    with Daemon("--engine", "cpu", "--max-shared", "3M") as daemon:
        held = [check_call(argsortd.Client(daemon.url), seed) for seed in range(6)]
        assert daemon.metric("shared_jobs_total") == 6
    for seed, order in enumerate(held):
        assert_array_equal(order, order_of(keys_of(seed)))


@pytest.mark.parametrize(
    "info",
    [(200, b'{"share_socket":null}'), (200, b"<html>"), (403, b""), "elsewhere"],
    ids=["sharing is off", "a proxy's page", "hidden", "out of reach"],
)
def test_http_serves_when_there_is_no_socket(own, info):
    if info == "elsewhere":
        with Daemon("--engine", "cpu") as gone:
            info = 200, gone.call("GET", "/v1/info").body
    asked = []
    with standin(partial(relay, own), lambda _: (asked.append(1), info)[1]) as url:
        for seed in range(3):
            check_call(argsortd.Client(url), seed)
    assert len(asked) == 1 and own.metric("jobs_total") == 3


@pytest.mark.parametrize("cause", ["another daemon", "a dropped header"])
def test_http_serves_when_a_proxy_spoils_shared_jobs(own, cpu, cause):
    def answer(request):
        return relay(cpu, request) if cause == "another daemon" else relay(own, request)[:2]

    with proxy(own, requests := [], answer) as url:
        for seed in range(3):
            check_call(argsortd.Client(url), seed)
    assert [bool(ranges_of(request)) for request in requests] == [True, False, False, False]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can listen as another user")
def test_nothing_goes_to_a_strangers_socket(own):
    name = f"argsortd-test-{os.getpid()}"
    info = json.dumps({"share_socket": f"@{name}"}).encode()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}")
        os.seteuid(65534)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        with standin(partial(relay, own), lambda _: (200, info)) as url:
            check_call(argsortd.Client(url, "secret"))
        listener.settimeout(60)
        with listener.accept()[0] as link:
            assert link.recv(100) == b""


@pytest.mark.skipif(subprocess.call(["unshare", "-U", "true"]), reason="no user namespaces here")
def test_in_a_user_namespace_no_unmapped_user_is_trusted(own):
    """With no mapping, the caller and the daemon are both 65534, as anyone else would be."""
    script = "import argsortd, numpy; print(argsortd.argsort(-numpy.arange(2**20))[0])"
    env = {**os.environ, "PYTHONPATH": str(ROOT / "api/python"), "ARGSORTD_URL": own.url}
    assert (
        subprocess.check_output(["unshare", "-U", sys.executable, "-c", script], env=env)
        == b"1048575\n"
    )
    assert (own.metric("jobs_total"), own.metric("shared_jobs_total")) == (1, 0)


def test_calls_and_results_at_exit(own):
    script = """if True:
        import atexit, threading
        atexit.register(lambda: print(first[0], argsortd.argsort(keys)[0]))
        import argsortd, numpy
        keys = -numpy.arange(2**20)
        first = argsortd.argsort(keys)
        def outlive():
            threading.main_thread().join()
            print(argsortd.argsort(keys)[0])
        threading.Thread(target=outlive).start()"""
    env = {**os.environ, "PYTHONPATH": str(ROOT / "api/python"), "ARGSORTD_URL": own.url}
    run = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (run.returncode, run.stdout.split(), run.stderr) == (0, ["1048575"] * 3, "")
    assert own.metric("shared_jobs_total") == 3
