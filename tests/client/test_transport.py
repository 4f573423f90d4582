"""The Python client over HTTP: rows on several connections, and the replies that proxies give."""

import itertools
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import argsortd
from argsortd._common.threads import threads
from argsortd._daemon.destination import destination_for
from support.daemon import Daemon, arrow_bytes, npy_bytes, wait_until
from support.standin import relay, standin

KEYS = np.random.default_rng(0).random((8193, 256), np.float32)
ORDER = np.argsort(KEYS, kind="stable")

Client = partial(argsortd.Client, share=False)


@pytest.fixture(autouse=True)
def fresh_start():
    """Nothing is known of any port."""
    destination_for.cache_clear()


@pytest.mark.parametrize("connections", [1, 3, 8])
def test_rows_go_at_once_and_to_any_daemon(cpu, connections):
    together, ports, turns = threading.Barrier(connections, timeout=60), [], itertools.count()

    def balance(request):
        ports.append(request.client_address[1])
        together.wait()
        return relay((cpu, other)[next(turns) % 2], request)

    with Daemon("--engine", "cpu") as other, standin(balance) as url:
        assert_array_equal(Client(url, connections=connections).argsort(KEYS), ORDER)
        assert other.metric("jobs_total") == connections // 2
    assert len(ports) == len(set(ports)) == connections


@pytest.mark.parametrize("dtype", ["i8", ">f8"])
def test_pieces_in_any_layout(cpu, dtype):
    whole = np.random.default_rng(0).integers(0, 99, (7, 801, 100)).astype(dtype)
    client, before = Client(cpu.url), cpu.metric("jobs_total")
    for keys in (whole, whole[::-1], np.asfortranarray(whole.reshape(-1, 100))):
        order = np.argsort(keys, kind="stable")
        assert_array_equal(client.argsort(keys, limit=3), order[..., :3])
        assert_array_equal(client.sort(keys), np.sort(keys), strict=True)
    assert_array_equal(client.rank(whole, ties="average").sum(-1), 99 * 50)
    assert client.argsort(whole, limit=0).shape == (7, 801, 0)
    assert cpu.metric("jobs_total") - before >= 7 * 4


def test_one_row_and_small_batches_stay_whole(cpu):
    before = cpu.metric("jobs_total")
    assert_array_equal(Client(cpu.url).sort(KEYS.ravel()), np.sort(KEYS, None))
    assert_array_equal(Client(cpu.url).argsort(KEYS[:2048]), ORDER[:2048])
    assert cpu.metric("jobs_total") == before + 2


@pytest.mark.parametrize(
    "failure",
    [(503, b""), (502, b""), None, b"HTTP/1.1 200 OK\r\nContent-Length: 2097152\r\n\r\njunk"],
    ids=["503", "502", "hang-up", "cut short"],
)
def test_a_piece_is_retried_alone(cpu, failure):
    bodies, turns = [], itertools.count()

    def answer(request):
        bodies.append(request.body)
        return failure if next(turns) == 1 else relay(cpu, request)

    with standin(answer) as url:
        assert_array_equal(Client(url, connections=4).argsort(KEYS), ORDER)
    assert (len(bodies), len(set(bodies))) == (5, 4)


def test_a_call_narrows_to_what_is_admitted(cpu):
    """No sender waits out its Retry-After, and the next call starts as narrow."""
    together, turns = threading.Barrier(8, timeout=60), itertools.count()
    room, refusals = threading.Semaphore(2), []

    def admit_two(request):
        is_admitted = room.acquire(blocking=False)
        if next(turns) < 8:
            together.wait()
        if not is_admitted:
            refusals.append(1)
            return 503, b"", {"Retry-After": 600}
        wait_until(lambda: len(refusals) >= 6)
        reply = relay(cpu, request)
        room.release()
        return reply

    with standin(admit_two) as url:
        for _ in range(2):
            assert_array_equal(Client(url).argsort(KEYS), ORDER)
    assert len(refusals) == 6


@pytest.mark.parametrize("limit", [("--memory", "24M"), ("--max-connections", 2)])
def test_a_daemon_with_little_room(limit):
    keys, order = np.tile(KEYS, (2, 1)), np.tile(ORDER, (2, 1))
    with Daemon("--engine", "cpu", *limit) as daemon:
        for _ in range(2):
            assert_array_equal(Client(daemon.url).argsort(keys), order)


def test_a_refused_piece_fails_the_call(cpu):
    with pytest.raises(argsortd.RequestError, match="order"):
        Client(cpu.url).argsort(KEYS, order="up")
    with standin(lambda _: (503, b"")) as url, pytest.raises(argsortd.Unavailable):
        Client(url, timeout=0.3).argsort(KEYS)
    with pytest.raises(ValueError, match="connections must be at least 1"):
        Client(connections=0)


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n"
        b"3;x=y\r\n\1\0\0\r\n5\r\n\0\0\0\0\0\r\n0\r\nTrailer: x\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n\1\0\0\0\0\0\0\0",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200\r\nCONTENT-LENGTH:8\r\n\r\n\1\0\0\0\0\0\0\0",
    ],
    ids=["chunked", "until closed", "after a 100"],
)
def test_replies_as_proxies_frame_them(reply):
    with standin(lambda _: reply) as url:
        for _ in range(2):
            assert Client(url).argsort([5, 4]) == [1, 0]


@pytest.mark.parametrize(
    "reply, cause", [(b"SSH-2.0\r\n\r\n", "not HTTP"), ((200, b"ok"), "does not fit")]
)
def test_another_kind_of_server(reply, cause):
    with standin(lambda _: reply) as url, pytest.raises(argsortd.Error, match=cause):
        Client(url, timeout=0.2).argsort([5, 4])


@pytest.mark.parametrize("share", [False, True])
def test_keys_that_look_like_a_file(cpu, share):
    keys = np.frombuffer(npy_bytes(KEYS[:512]), np.uint8)
    assert_array_equal(Client(cpu.url, share=share).sort(keys), np.sort(keys))


@pytest.mark.parametrize(
    "data, reply",
    [
        (np.arange(3), bytes(16)),
        (np.arange(3).astype("M8[D]"), npy_bytes(np.arange(4, dtype="u4"))),
        (pa.array([1, 2, 3]), arrow_bytes(pa.table({"indices": pa.array([0, 1], pa.uint32())}))),
        (
            pa.array(["a", "b", "c"]),
            arrow_bytes(pa.table({"ranks": pa.array([0, 1, 2], pa.uint32())})),
        ),
    ],
    ids=["raw", "npy", "too few rows", "another column"],
)
def test_a_reply_of_another_shape_is_an_error(data, reply):
    with (
        standin(lambda _: (200, reply)) as url,
        pytest.raises(argsortd.Error, match="does not fit"),
    ):
        Client(url).argsort(data)


@pytest.mark.parametrize("slow", ["head", "body", "upload"])
def test_timeout_bounds_the_call_and_not_each_read(slow):
    """No pause is as long as the timeout, and the reply would in the end be right."""
    keys = np.zeros(2**22 if slow == "upload" else 3, np.uint32)
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n"

    def drip(server):
        with server.accept()[0] as link, suppress(ConnectionError):
            while link.recv(2**18) and slow == "upload":
                time.sleep(0.05)
            link.sendall(head if slow == "body" else b"")
            for byte in bytes(12) if slow == "body" else head + bytes(12):
                time.sleep(0.1)
                link.sendall(bytes([byte]))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        with pytest.raises(argsortd.Unavailable, match="timed out"):
            Client(f"127.0.0.1:{server.getsockname()[1]}", timeout=0.4).argsort(keys)


def test_each_item_of_a_parallel_map_is_done_once():
    done, interval = [], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        assert threads.map(lambda n: done.append(n) or -n, range(20000), 8) == [
            *range(0, -20000, -1)
        ]
    finally:
        sys.setswitchinterval(interval)
    assert sorted(done) == [*range(20000)]


def sparse_columns():
    names = pa.array([f"customer-name-number-{n * 7919 % 60000:09}" for n in range(60000)])
    views, frame = names.cast(pa.string_view()), pl.DataFrame({"k": names, "x": range(60000)})
    batches = pa.chunked_array(pa.array(range(60000)).slice(at, 600) for at in range(0, 60000, 600))
    filtered = pl.concat([frame[at : at + 600] for at in range(0, 60000, 600)], rechunk=False)
    yield "head", frame.head(1000)
    yield "filter", filtered.lazy().filter(pl.col("x") % 10 > 0).collect()
    yield "cut by another column", pa.table({"k": views, "x": batches})
    yield "dictionary", pa.table({"k": names.dictionary_encode(), "x": range(60000)}).slice(9, 999)


@pytest.mark.parametrize("table", [pytest.param(each, id=name) for name, each in sparse_columns()])
def test_only_the_bytes_in_use_are_sent(cpu, table):
    sizes = []
    with standin(lambda request: sizes.append(len(request.body)) or relay(cpu, request)) as url:
        order = Client(url).argsort(table, ["k", "x"])
    keys = pl.DataFrame(table)["k"].cast(pl.String)
    assert_array_equal(order, keys.arg_sort())
    assert sizes[0] < len(table) * (30 + 16 + 8) * 1.1
