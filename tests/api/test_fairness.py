"""No job is starved, held up by a heavier one, or worked on for nobody."""

import gzip
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pytest

from support.daemon import ARROW, RAW, Daemon, arrow_bytes, read_reply, wait_until
from support.faults import Faults

MIB = 2**20
WORKERS = 4  # in each tier, with --threads 1
REPEATS = np.tile(np.random.default_rng(0).random(500, np.float32), 8 * MIB // 500)
PACKED = {
    "arrow": (arrow_bytes(pa.table({"k": REPEATS}), compression="zstd"), ARROW, "identity", ""),
    "gzip": (gzip.compress(REPEATS.tobytes(), 1), RAW, "gzip", "dtype=float32"),
}


def send(daemon, body, kind, encoding, query, engine="vulkan"):
    link = socket.create_connection(("127.0.0.1", daemon.port), timeout=60)
    link.sendall(
        f"POST /v1/rank?{query}&engine={engine} HTTP/1.1\r\nHost: x\r\nContent-Type: {kind}\r\n"
        f"Content-Encoding: {encoding}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )
    return link


@contextmanager
def jammed(folder, heavy, *flags):
    """A daemon whose workers for heavy jobs all wait for a device that does not answer."""
    faults = Faults(folder, "discrete")
    flags = ("--threads", 1, "--gpu-timeout", 600, "--drain-timeout", 0, *flags)
    with faults.daemon(*flags) as daemon, ExitStack() as stack:
        faults.set("hang")
        for _ in range(WORKERS):
            stack.enter_context(send(daemon, *heavy))
        wait_until(lambda: daemon.metric("queue_depth", queue="vulkan") == WORKERS)
        yield daemon


@pytest.mark.parametrize("packing", PACKED)
@pytest.mark.slow
def test_jobs_queue_by_their_decoded_work_and_leave_the_queue_when_hung_up(tmp_path, packing):
    with jammed(tmp_path, PACKED[packing]) as daemon:
        with send(daemon, *PACKED[packing], "cpu"):
            wait_until(lambda: daemon.metric("queue_depth", queue="threads") == 1)
            assert daemon.arrow("argsort", pa.table({"k": [3, 1, 2]})).to_pylist() == [1, 2, 0]
            tiny = gzip.compress(b"[2,1]")
            assert daemon.post("sort", tiny, headers={"Content-Encoding": "gzip"}).status == 200
        wait_until(lambda: daemon.metric("requests_total", status=499) == 1)
        assert daemon.metric("queue_depth", queue="threads") == 0


@pytest.mark.slow
def test_the_queue_timeout_refuses_with_no_thread_free(tmp_path):
    with (
        jammed(tmp_path, PACKED["arrow"], "--queue-timeout", 3) as daemon,
        send(daemon, *PACKED["arrow"], "cpu") as link,
    ):
        reply = read_reply(link)
        assert reply.status == 503 and "--queue-timeout" in reply.detail


@pytest.mark.slow
def test_admission_goes_by_decoded_work(tmp_path):
    with jammed(tmp_path, PACKED["arrow"], "--memory", "1200M") as daemon:
        held = daemon.metric("memory_used_bytes")
        with send(daemon, *PACKED["arrow"], "cpu") as link:
            assert "--memory" in read_reply(link).detail
        assert daemon.metric("memory_used_bytes") <= held + MIB


@pytest.mark.slow
def test_a_job_stops_between_batches_when_its_caller_hangs_up(tmp_path):
    body = np.random.default_rng(0).bytes(64 * MIB)
    faults = Faults(tmp_path, "no-import")
    with faults.daemon("--engine", "vulkan") as daemon:
        faults.set("slow")
        with daemon.begin(len(body), "dtype=int32&cols=64") as link:
            link.sendall(body)
            wait_until(lambda: daemon.metric("vulkan_batches_total"))
        wait_until(lambda: daemon.metric("requests_total", status=499))
        assert daemon.metric("vulkan_batches_total") < 8  # the fewest that could stage it all
        wait_until(lambda: daemon.metric("memory_used_bytes") == 0)


@pytest.mark.slow
def test_a_caller_that_only_stops_sending_is_answered(tmp_path):
    keys = np.arange(MIB, 0, -1, dtype="<i4")
    faults = Faults(tmp_path)
    with faults.daemon("--engine", "vulkan") as daemon:
        faults.set("slow")
        with daemon.begin(keys.nbytes // 64, "dtype=int32") as link:
            link.sendall(keys[: MIB // 64].tobytes())
            link.shutdown(socket.SHUT_WR)
            assert read_reply(link).body == (keys[-MIB // 64 :] - 1).tobytes()


@pytest.mark.parametrize("framing", ["plain", "chunked", "gzip"])
def test_a_job_that_fits_alone_gets_in_among_steady_small_ones(framing):
    small, large = bytes(2 * MIB), np.tile(REPEATS[:500], 24 * MIB // 2000).tobytes()
    headers = {"Content-Encoding": "gzip"} if framing == "gzip" else {}
    large = gzip.compress(large, 1) if headers else large
    stop = threading.Event()

    def keep_sending(_):
        while not stop.is_set():
            with daemon.begin(len(small), "dtype=int32") as link:
                link.sendall(small[:-1])
                time.sleep(0.05)
                link.sendall(small[-1:])
                read_reply(link)

    statuses = []
    with Daemon("--engine", "cpu", "--memory", "128M") as daemon, ThreadPoolExecutor(12) as threads:
        senders = threads.map(keep_sending, range(12))
        try:
            wait_until(lambda: daemon.metric("jobs_total") > 24)
            while len(statuses) < 7 and 200 not in statuses:
                time.sleep(bool(statuses))
                body = iter([large]) if framing == "chunked" else large
                statuses.append(daemon.post("argsort", body, RAW, headers, dtype="float32").status)
        finally:
            stop.set()
        list(senders)
    assert statuses[0] == 503 and statuses[-1] == 200


def test_an_upload_is_charged_for_what_it_sent_even_in_a_warm_slab():
    with Daemon("--engine", "cpu", "--memory", "128M", "--stall-timeout", 60) as daemon:
        daemon.raw(np.zeros(10 * MIB, np.int32), cols=64)
        with daemon.begin(40 * MIB, "dtype=int32&cols=64") as link:
            link.sendall(b"x")
            assert wait_until(lambda: daemon.metric("memory_used_bytes")) == 2 * MIB
            wait_until(
                lambda: (
                    daemon.post("sort", bytes(50 * MIB), RAW, dtype="int32", cols=64).status == 200
                ),
                5,
            )


@pytest.mark.parametrize("packing", PACKED)
def test_a_413_for_memory_quotes_about_the_real_need(packing):
    with Daemon("--engine", "cpu") as daemon, send(daemon, *PACKED[packing], "cpu") as link:
        assert read_reply(link).status == 200
        needed = daemon.metric("memory_resident_bytes") / MIB
    with (
        Daemon("--engine", "cpu", "--memory", "16M") as daemon,
        send(daemon, *PACKED[packing], "cpu") as link,
    ):
        reply = read_reply(link)
    assert reply.status == 413
    assert needed / 2.5 < int(reply.detail.partition("about ")[2].split()[0]) < needed * 2.5


def test_no_order_of_keys_misleads_the_sample():
    """The least keys lie where a fixed rule, of even steps and a hash, would look at each level."""
    count = 4 * MIB
    keys = np.random.default_rng(0).integers(2**20, 2**32, count, np.uint32)
    left = np.arange(count)
    for level in range(1, 200):
        clusters = np.arange(8 * (len(left) // 8192))
        step = len(left) // len(clusters)
        seen = np.add.outer(clusters * step + clusters * 2654435761 % (step - 4), range(4)).ravel()
        keys[left[seen]] = 2 * level
        keys[left[seen[-1]]] += 1
        left = np.delete(left, seen[:-1])
    with Daemon("--engine", "cpu", "--memory", "128M") as daemon:
        assert np.array_equal(daemon.raw(keys), np.argsort(keys, kind="stable"))
