"""Admission, slow and vanished clients, and shutdown."""

import gzip
import http.client
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pyarrow as pa
import pytest
import requests
from numpy.testing import assert_array_equal

from support.daemon import ARROW, JSON, RAW, Daemon, arrow_bytes, read_reply, wait_until
from support.orders import is_stable_order, stable_order, tricky_keys

MIB = 2**20
FETCH = """
const body = Buffer.alloc(Number(process.argv[2]));
const headers = {"Content-Type": "application/octet-stream"};
fetch(process.argv[1], {method: "POST", body, headers}).then(reply => console.log(reply.status));
"""


def small(*flags):
    return Daemon("--engine", "cpu", "--memory", "64M", *flags)


def is_quiet(daemon):
    return daemon.metric("jobs_in_flight") == daemon.metric("memory_used_bytes") == 0


def statuses_seen(daemon, size, query="dtype=int32&cols=64"):
    """By curl with and without Expect, Python's requests and Node's fetch."""
    url, body = f"{daemon.url}/v1/argsort?{query}", bytes(size)
    curl = [
        "curl",
        "-sSo/dev/null",
        "-w%{http_code}",
        f"-HContent-Type:{RAW}",
        "--data-binary",
        "@-",
        url,
    ]
    commands = [curl, [*curl, "-HExpect:"], ["node", "-e", FETCH, url, str(size)]]
    seen = {
        int(subprocess.run(each, input=body, stdout=subprocess.PIPE, check=True).stdout)
        for each in commands
    }
    return seen | {requests.post(url, body, headers={"Content-Type": RAW}).status_code}


def hold_reply(daemon, size):
    """A client that has sent a job, and does not read the reply."""
    link = daemon.begin(size, "dtype=int32&cols=64")
    link.sendall(bytes(size))
    assert link.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
    return link


def test_every_client_sees_the_refusal():
    with small("--stall-timeout", 60) as daemon:
        assert statuses_seen(daemon, 200 * MIB) == {413}
        with hold_reply(daemon, 24 * MIB):
            assert statuses_seen(daemon, 24 * MIB) == {503}
        wait_until(lambda: is_quiet(daemon))
        assert statuses_seen(daemon, 24 * MIB) == {200}


def test_too_large_is_refused_before_the_body():
    with small("--max-body", "32M", "--max-keys", "20M") as daemon:
        for size, dtype, flag in (
            (33, "int64", "--max-body"),
            (21, "int8", "--max-keys"),
            (12, "int8", "--memory"),
        ):
            with daemon.begin(size * MIB, f"dtype={dtype}") as link:
                reply = read_reply(link)
                assert reply.status == 413 and flag in reply.detail


def test_limits_hold_however_the_body_is_packed():
    zeros = pa.table({"k": np.zeros(MIB)})
    view, data = pa.array(["x" * 10**5], pa.string_view()).buffers()[1:]
    shared = pa.Array.from_buffers(
        pa.string_view(), 99, [None, pa.py_buffer(bytes(view[:16]) * 99), data]
    )
    with small("--max-body", "1M", "--max-keys", "2M") as daemon:
        for body, kind, headers in (
            (iter([b" " * MIB] * 30), JSON, {}),
            (gzip.compress(b" " * 30 * MIB), JSON, {"Content-Encoding": "gzip"}),
            (arrow_bytes(zeros, compression="zstd"), ARROW, {}),
            (arrow_bytes(pa.table({"k": shared})), ARROW, {}),
            (arrow_bytes(pa.table({"k": pa.nulls(3 * MIB)})), ARROW, {}),
        ):
            reply = daemon.post("argsort", body, kind, headers)
            assert reply.status == 413 and "--max-" in reply.detail


def test_keys_rows_and_key_columns_are_counted():
    with small("--max-keys", 3) as daemon:
        jobs = ([1] * 3, [1] * 4, [[1, 1]] * 2, [[]] * 3, [[]] * 4, [{"a": 1}] * 4)
        assert [daemon.post("sort", job).status for job in jobs] == [200, 413, 413, 200, 413, 413]
        wide = {"columns": {str(name): [1] for name in range(65)}}
        for count, status in ((64, 200), (65, 413)):
            assert (
                daemon.post("sort", wide, by=range(count), order=["asc"] * count).status == status
            )


@pytest.mark.footprint
def test_a_crowd_gets_answers_or_503_within_the_budget():
    keys = np.random.default_rng(0).random(2 * MIB, np.float32)

    def send(chunked):
        reply = daemon.post(
            "argsort", iter([keys.tobytes()]) if chunked else keys.tobytes(), RAW, dtype="float32"
        )
        assert reply.status == 503 or is_stable_order(keys, np.frombuffer(reply.body, "<u4"))
        return reply.status, daemon.resident_bytes()

    with small() as daemon, ThreadPoolExecutor(12) as threads:
        statuses, sizes = zip(*threads.map(send, [0, 0, 1] * 20), strict=True)
        assert set(statuses) == {200, 503} and max(sizes) < (64 + 32) * MIB
        wait_until(lambda: is_quiet(daemon))


def test_an_announced_body_holds_no_memory():
    with (
        small("--stall-timeout", 60) as daemon,
        daemon.begin(26 * MIB, "dtype=int32&cols=64") as link,
    ):
        link.sendall(bytes(1000))
        wait_until(
            lambda: daemon.post("sort", bytes(24 * MIB), RAW, dtype="int32", cols=64).status == 200,
            10,
        )


def test_stalled_and_trickling_clients_are_dropped():
    with small("--stall-timeout", 1, "--idle-timeout", 1) as daemon, ExitStack() as links:
        links.enter_context(hold_reply(daemon, 16 * MIB))
        links.enter_context(daemon.begin(4 * MIB)).sendall(bytes(MIB))
        trickle = links.enter_context(daemon.begin(MIB))
        headers = links.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
        headers.sendall(b"POST /v1/sort HTTP/1.1\r\nX-Long: ")

        def all_dropped():
            for link in (trickle, headers):
                with suppress(ConnectionError):
                    link.sendall(b"x")
            return is_quiet(daemon) and daemon.metric("connections") == 1

        wait_until(all_dropped, 20)
        assert daemon.metric("requests_total", status=408) == 3


def test_a_slow_but_steady_client_is_served():
    keys = tricky_keys("int32", 100000)
    with small("--stall-timeout", 1) as daemon, daemon.begin(keys.nbytes) as link:
        for piece in np.array_split(keys, 10):
            time.sleep(0.2)
            link.sendall(piece.tobytes())
        assert_array_equal(np.frombuffer(read_reply(link).body, "<u4"), stable_order(keys))


def test_probes_pass_when_connections_run_out():
    with (
        small("--max-connections", 3, "--admin-listen", "127.0.0.1:0") as daemon,
        ExitStack() as links,
    ):
        for _ in range(3):
            links.enter_context(daemon.begin(4))
        wait_until(lambda: daemon.metric("jobs_in_flight") == 3)
        assert "--max-connections" in daemon.post("sort", [1]).detail
        assert daemon.call("GET", "/healthz").status == 200
        admin = http.client.HTTPConnection(re.search(r"metrics on ([\d.:]+)", daemon.text())[1])
        for method, path, status in (
            ("GET", "/readyz", 200),
            ("GET", "/metrics", 200),
            ("POST", "/v1/sort", 404),
        ):
            admin.request(method, path)
            assert read_reply(admin).status == status
        admin.close()


def test_a_job_that_waits_too_long_is_refused():
    body = np.random.default_rng(0).bytes(4 * MIB)
    with (
        Daemon("--engine", "vulkan", "--threads", 1, "--queue-timeout", 0.001) as daemon,
        ExitStack() as stack,
    ):
        links = [
            stack.enter_context(daemon.begin(len(body), "dtype=int32&cols=1024")) for _ in range(12)
        ]
        for part in (body[:-1], body[-1:]):
            for link in links:
                link.sendall(part)
        refused = [reply for reply in map(read_reply, links) if reply.status != 200]
        assert refused and all("--queue-timeout" in reply.detail for reply in refused)


@pytest.mark.parametrize("engine", ["cpu", "vulkan"])
def test_hanging_up_at_any_stage_leaks_nothing(engine):
    with Daemon("--engine", engine, "--stall-timeout", 600) as daemon:
        before = daemon.descriptors()
        for size in (400, 400000, 2 * MIB):
            for sent, dtype in ((0, "int32"), (99, "int32"), (size, "int32"), (size // 2, "nope")):
                with daemon.begin(size, f"dtype={dtype}&cols=4") as link:
                    link.sendall(bytes(sent))
        wait_until(lambda: is_quiet(daemon) and daemon.descriptors() <= before + 1)
        assert daemon.metric("requests_total", status=499) >= 6


def test_steady_traffic_takes_no_fresh_memory_and_idle_pools_shrink():
    keys = tricky_keys("float32", 100000)
    with Daemon("--engine", "vulkan", "--io-threads", 1) as daemon:
        counts = set()
        for _ in range(4):
            daemon.raw(keys)
            counts.add(
                (
                    daemon.metric("memory_slabs_mapped_total"),
                    daemon.metric("vulkan_allocations_total"),
                )
            )
        assert len(counts) == 1 and daemon.metric("memory_resident_bytes") > 0
        wait_until(
            lambda: (
                daemon.metric("memory_resident_bytes") == daemon.metric("vulkan_memory_bytes") == 0
            )
        )


def test_sigterm_answers_accepted_jobs_and_refuses_new_ones():
    with small() as daemon, daemon.begin(8) as link:
        wait_until(lambda: daemon.metric("jobs_in_flight") == 1)
        daemon.process.terminate()
        wait_until(lambda: daemon.call("GET", "/readyz").status == 503)
        late = daemon.post("sort", [1])
        assert (late.status, late.will_close, daemon.call("GET", "/healthz").status) == (
            503,
            True,
            200,
        )
        link.sendall(np.array([2, 1], "<i4").tobytes())
        assert read_reply(link).body == np.array([1, 0], "<u4").tobytes()
        assert daemon.process.wait(30) == 0


def test_a_drain_has_a_deadline():
    with small("--drain-timeout", 0.2, "--stall-timeout", 600) as daemon, daemon.begin(8):
        wait_until(lambda: daemon.metric("jobs_in_flight") == 1)
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0 and "abandoning 1 jobs" in daemon.text()
