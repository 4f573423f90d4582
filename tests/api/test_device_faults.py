"""Failures injected at the Vulkan call boundary."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse, IncompleteRead

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.daemon import BUILD, RAW, read_reply, wait_until
from support.faults import Faults
from support.orders import stable_order, tricky_keys

KEYS = tricky_keys("float32", 65000)  # enough that auto gives it to a GPU, and yet staged


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path, "discrete")


def engine_of(daemon, keys=KEYS, **options):
    """Or the status, if the job was refused."""
    reply = daemon.post("argsort", keys.tobytes(), RAW, dtype="float32", **options)
    if reply.status != 200:
        return reply.status
    assert_array_equal(np.frombuffer(reply.body, "<u4"), stable_order(keys))
    return reply.getheader("Argsortd-Engine")


def probes(daemon):
    return [daemon.call("GET", path).status for path in ("/healthz", "/readyz")]


@pytest.mark.parametrize("fault", ["lose-submit", "lose-wait"])
def test_a_lost_device_is_survived_reported_and_rebuilt(faults, fault):
    with faults.daemon("--require-gpu") as daemon:
        faults.set(fault, "no-device")
        assert engine_of(daemon) == "cpu"
        assert engine_of(daemon, engine="vulkan") == 503
        assert probes(daemon) == [200, 503] and daemon.metric("vulkan_up") == 0
        assert daemon.metric("fallbacks_total") == daemon.metric("vulkan_faults_total") == 1
        wait_until(lambda: daemon.text().count("vkCreateDevice") >= 2)

        faults.clear("no-device")
        wait_until(lambda: probes(daemon) == [200, 200], 300)
        assert engine_of(daemon) == "vulkan" and daemon.metric("vulkan_rebuilds_total") == 1
        assert (
            "device lost"
            in next(line for line in daemon.log() if line["level"] == "error")["message"]
        )


@pytest.mark.footprint
def test_rebuilds_leave_no_memory_behind(faults):
    with faults.daemon("--require-gpu") as daemon:
        before = daemon.resident_bytes()
        for count in (1, 2, 3):
            faults.set("lose-submit")
            assert engine_of(daemon) == "cpu"
            wait_until(lambda count=count: daemon.metric("vulkan_rebuilds_total") == count, 300)
        # The device is back before what its compiler freed is returned.
        wait_until(lambda: daemon.resident_bytes() < before + 48 * 2**20)


def test_without_require_gpu_the_daemon_stays_ready(faults):
    with faults.daemon() as daemon:
        faults.set("lose-wait", "no-device")
        assert engine_of(daemon, engine="vulkan") == 503
        assert probes(daemon) == [200, 200] and engine_of(daemon) == "cpu"


def test_a_table_goes_on_after_a_loss(faults):
    words = [f"{each:020}" for each in np.random.default_rng(0).integers(0, 10**12, 32000)]
    with faults.daemon() as daemon:
        faults.set("lose-wait")
        assert daemon.json("sort", words)["keys"] == sorted(words)
        assert daemon.metric("fallbacks_total") == 1


@pytest.mark.parametrize("fault", ["skip-submit", "skip-shader", "lose-query"])
def test_a_batch_counts_only_with_proof_that_it_ran(faults, fault):
    def sort(keys, engine):
        return daemon.post("sort", keys.tobytes(), RAW, dtype="float32", cols=100, engine=engine)

    earlier, later = np.random.default_rng(0).random((2, 600, 100), np.float32)
    with faults.daemon() as daemon:
        for _ in range(2):  # so that each batch's staging holds another caller's keys
            assert sort(earlier, "vulkan").body == np.sort(earlier).tobytes()
        faults.set(fault)
        assert "failed" in sort(later, "vulkan").detail
        wait_until(lambda: daemon.metric("vulkan_rebuilds_total") == 1, 300)
        faults.set(fault)
        assert engine_of(daemon) == "cpu" and daemon.metric("vulkan_faults_total") == 2


@pytest.mark.parametrize("fault, cause", [("inert", "not finish"), ("miscompile", "wrongly")])
def test_a_device_must_give_known_answers_before_it_gets_a_job(faults, fault, cause):
    with faults.daemon("--require-gpu") as daemon:
        faults.set(fault, "lose-submit")
        assert engine_of(daemon) == "cpu"
        wait_until(lambda: cause in daemon.text(), 300)
        assert probes(daemon) == [200, 503] and daemon.metric("vulkan_rebuilds_total") == 0
    with pytest.raises(AssertionError, match=cause):
        faults.daemon("--require-gpu")


def test_a_loss_that_damages_memory_gives_no_wrong_answer_at_any_stage(faults):
    keys = tricky_keys("float32", (4096, 1024))
    body, query = keys.tobytes(), "dtype=float32&cols=1024&engine="
    with faults.daemon("--stall-timeout", 600) as daemon, ExitStack() as stack:
        daemon.raw(keys, cols=1024, engine="vulkan")  # whose buffers the next jobs are given
        exposed, private = (
            stack.enter_context(daemon.begin(len(body), query + engine))
            for engine in ("auto", "cpu")
        )
        for link in (exposed, private):
            link.sendall(body[:-1])
        downloading = stack.enter_context(daemon.begin(len(body), query + "vulkan"))
        downloading.sendall(body)
        assert downloading.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"

        faults.set("lose-wait", "damage")
        assert engine_of(daemon, engine="vulkan") == 503
        right = stable_order(keys).astype("<u4").tobytes()
        for link in (exposed, private):
            link.sendall(body[-1:])
        assert "damaged" in read_reply(exposed).detail and read_reply(private).body == right
        with pytest.raises(IncompleteRead) as cut:
            read_reply(downloading)
        assert right.startswith(cut.value.partial)
        assert daemon.raw(keys, cols=1024).tobytes() == right


def test_a_reply_from_imported_memory_ends_only_once_the_device_has_settled(faults):
    keys = tricky_keys("float32", (4096, 1024))
    query = "dtype=float32&cols=1024&engine=vulkan"
    with faults.daemon("--gpu-timeout", 600) as daemon, daemon.begin(keys.nbytes, query) as link:
        link.sendall(keys.tobytes())
        reply = HTTPResponse(link)
        reply.begin()
        faults.set("hang")
        with daemon.begin(4, "dtype=int32&engine=vulkan") as other:
            other.sendall(bytes(4))
            wait_until(lambda: daemon.metric("queue_depth", queue="vulkan") == 1)
            assert len(reply.read(keys.nbytes - 1)) == keys.nbytes - 1
            wait_until(lambda: daemon.metric("queue_depth", queue="vulkan") == 2)
            faults.set("lose-wait")
            assert read_reply(other).status == 503 and reply.read(1) == b""


def test_a_hung_device_writes_late_and_harms_nobody(faults):
    rows = tricky_keys("float32", (2048, 1024), 1)
    query = "dtype=float32&cols=1024&engine=cpu"
    with faults.daemon("--gpu-timeout", 0.3, "--stall-timeout", 600) as daemon:
        faults.set("hang", "stuck")
        assert engine_of(daemon, rows, cols=1024) == 503
        wait_until(lambda: probes(daemon) == [503, 503])

        # Were the hung job's buffers freed, these could hold that memory as the device wakes.
        others = [(daemon.begin(rows.nbytes, query), keys) for keys in (-rows, rows[::-1])]
        for link, keys in others:
            link.sendall(keys.tobytes()[:-1])
        faults.clear("hang", "stuck")
        wait_until(lambda: daemon.metric("vulkan_rebuilds_total") == 1, 300)
        for link, keys in others:
            with link:
                link.sendall(keys.tobytes()[-1:])
                reply = read_reply(link)
                assert reply.status == 200, (reply.detail, daemon.text())
                assert_array_equal(np.frombuffer(reply.body, "<u4"), stable_order(keys).ravel())
        assert probes(daemon) == [200, 200]
        wait_until(lambda: daemon.metric("memory_used_bytes") == 0)


def test_exhausted_device_memory(faults):
    with faults.daemon() as daemon:
        faults.set("no-memory")
        assert [engine_of(daemon), engine_of(daemon, engine="vulkan")] == ["cpu", 503]
        faults.clear("no-memory")
        assert engine_of(daemon, engine="vulkan") == "vulkan"
        assert daemon.metric("fallbacks_total") == 1 and daemon.metric("vulkan_faults_total") == 0


@pytest.mark.parametrize(
    "traits", [[], ["no-import"], ["integrated", "bad-import"]], ids=lambda each: "+".join(each)
)
def test_a_device_works_in_its_own_memory(faults, traits):
    def job(shape):
        keys = tricky_keys("float64", shape)
        right = stable_order(keys)
        assert_array_equal(daemon.npy("argsort", keys), right)
        head = np.take_along_axis(keys, right, -1)[:, :20]
        assert daemon.npy("sort", keys, limit=20).tobytes() == head.tobytes()

    faults.set(*traits)
    with faults.daemon("--engine", "vulkan") as daemon, ThreadPoolExecutor(4) as threads:
        list(threads.map(job, [(3, 5), (70, 900), (2, 50000), (140000, 8), (1, 2200000)]))
        assert daemon.metric("vulkan_memory_bytes") > 0


def test_none_of_this_is_in_the_daemon():
    assert b"lose-submit" in (BUILD / "libfaults.so").read_bytes()
    assert b"lose-submit" not in (BUILD / "argsortd").read_bytes()
