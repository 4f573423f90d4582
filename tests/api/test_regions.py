"""Sharing memory, and jobs whose bodies and replies lie in it."""

import fcntl
import gzip
import json
import os
import resource
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from support.daemon import (
    ARROW,
    JSON,
    NPY,
    RAW,
    ROOT,
    Daemon,
    arrow_bytes,
    npy_bytes,
    read_reply,
    wait_until,
)
from support.faults import Faults
from support.orders import stable_order, tricky_keys
from support.region import BLANK, Region, dial, is_closed, memfd, read_answer, send, share_socket

MIB, PAGE = 2**20, 4096
ROWS = tricky_keys("float32", (288, 1024))  # over 1 MiB
ORDER = stable_order(ROWS).ravel()
FEW_CORES = ["--threads", 1]  # so that auto gives ROWS to the device on any machine


def bodies(rows):
    """By name: a body with this many rows of ROWS, its content type and its options."""
    keys, raw = ROWS[:rows], {"dtype": "float32"}
    lengths = np.tile(np.array([1000, 0, 1048, 2048], "<u4"), rows // 4)
    wide = tricky_keys("int64", keys.size // 2)
    words = [f"word {each % 999:020}" for each in wide[: keys.size // 8].tolist()]
    table = pa.table({"word": words, "number": wide[: len(words)]})
    return {
        "row": (wide.tobytes(), RAW, {"dtype": "int64"}),
        "rows": (keys.tobytes(), RAW, {**raw, "cols": 1024, "order": "desc"}),
        "ragged": (lengths.tobytes() + keys.tobytes(), RAW, {**raw, "ragged": rows}),
        "limit": (keys.tobytes(), RAW, {**raw, "cols": 1024, "limit": 7}),
        "gzip": (gzip.compress(keys.tobytes(), 1), RAW, {**raw, "cols": 64}),
        "npy": (npy_bytes(keys), NPY, {}),
        "swapped": (npy_bytes(np.asfortranarray(keys.astype(">f4"))), NPY, {}),
        "json": (json.dumps(wide[: keys.size // 4].tolist()).encode(), JSON, {}),
        "arrow": (arrow_bytes(table), ARROW, {"by": ["word", "number"]}),
    }


BODIES = {"small": bodies(4), "large": bodies(len(ROWS))}
JOBS = [
    (route, name)
    for name in BODIES["small"]
    for route in ("argsort", "sort", "rank")
    if (route, name) not in [("rank", "limit"), ("sort", "arrow")]
]


def offer(address, files, line=b"{}\n"):
    """The status of a handshake. A refusal must say why, and end the connection."""
    with dial(address) as link:
        send(link, line, files)
        answer = read_answer(link)
        if "region" in answer:
            return 200
        assert answer["detail"] and is_closed(link, 60)
        return answer["status"]


@pytest.mark.parametrize("size", BODIES)
@pytest.mark.parametrize("route, name", JOBS)
def test_the_same_bytes_as_over_http_and_no_others(daemon, route, name, size):
    body, kind, options = BODIES[size][name]
    headers = {"Content-Encoding": "gzip"} if name == "gzip" else {}
    right = daemon.ok(route, body, kind, headers, **options)
    far = (len(body) // PAGE + 3) * PAGE
    with Region(share_socket(daemon), far + len(right) + PAGE) as region:
        for start, at in ((PAGE, far), (PAGE + 1, far + 3)):
            region.bytes[:] = BLANK
            ranges = {"input": region.put(start, body), "output": region.range(at, len(right))}
            expected = region.map[:at] + right + region.map[at + len(right) :]
            reply = daemon.post(route, b"", kind, headers, **options, **ranges)
            assert len(region.result(reply, at)) == len(right)
            assert_array_equal(region.bytes, np.frombuffer(expected, np.uint8))


@pytest.mark.parametrize("size", BODIES)
@pytest.mark.parametrize("name", ["rows", "npy", "json", "arrow"])
def test_each_range_alone_and_in_regions_apart(daemon, name, size):
    body, kind, options = BODIES[size][name]
    right, address = daemon.ok("argsort", body, kind, **options), share_socket(daemon)
    with Region(address, len(body)) as source, Region(address, len(right) + 99) as target:
        there, back = source.put(0, body), target.range(0, len(right) + 99)
        reply = daemon.post("argsort", b"", kind, input=there, **options)
        assert reply.body == right and reply.getheader("Argsortd-Output-Length") is None
        for sent, ranges in ((body, {}), (b"", {"input": there})):
            target.bytes[:] = BLANK
            reply = daemon.post("argsort", sent, kind, output=back, **ranges, **options)
            assert target.result(reply, 0) == right
        assert source.map[:] == body


@pytest.mark.parametrize("size", BODIES)
@pytest.mark.parametrize("name", ["rows", "npy", "json", "arrow"])
def test_what_does_not_fit_and_errors_come_over_http(daemon, name, size):
    body, kind, options = BODIES[size][name]
    right = daemon.ok("argsort", body, kind, **options)
    with Region(share_socket(daemon), len(right) + PAGE) as region:
        short, ample = region.range(0, len(right) - 1), region.range(0, len(right))
        reply = daemon.post("argsort", body, kind, output=short, **options)
        assert reply.body == right and reply.getheader("Argsortd-Output-Length") is None
        assert (region.bytes[len(right) - 1 :] == BLANK).all()
        reply = daemon.post("argsort", body[:-9], kind, output=ample, **options)
        assert reply.status == 400 and reply.detail
        assert reply.getheader("Argsortd-Output-Length") is None


def test_ranges_are_not_written_after_the_reply(daemon):
    with Region(share_socket(daemon), 4 * MIB) as region:
        assert region.argsort(daemon, ROWS).status == 200
        region.bytes[:] = BLANK
        assert_array_equal(daemon.raw(ROWS, cols=1024), ORDER)
        assert (region.bytes == BLANK).all()


def test_ranges_are_checked_and_the_id_is_never_told():
    def status(body=b"", **ranges):
        reply = daemon.post("argsort", body, RAW, dtype="int32", **ranges)
        assert reply.status == 200 or region.id[:16] not in reply.detail
        return reply.status

    with Daemon("--engine", "cpu", "--log-level", "debug") as daemon:
        with Region(share_socket(daemon), PAGE) as region:
            at, name = region.range, region.id
            assert status(input=at(PAGE - 8, 8)) == status(input=at(PAGE, 0)) == 200
            assert status(input=at(8, 8), output=at(16, 8)) == 200
            assert status(input=at(8, 8), output=at(0, 8)) == 200
            for output in (at(15, 8), at(1, 8), at(8, 8), at(0, PAGE), at(10, 2)):
                assert status(input=at(8, 8), output=output) == 400, output
            assert (
                status(bytes(4), input=at(0, 4)) == status(iter([b"1234"]), input=at(0, 4)) == 400
            )

            past = [(PAGE - 4, 8), (PAGE + 4, 0), (2**64 - 4, 8), (8, 2**64 - 4), (2**64, 4)]
            tails = ["", ":", ":0", ":0:", "::4", ":0:4:4", ":-4:4", ":0:-4", ":x:4", ":0:4.5"]
            bad = [*(at(*each) for each in past), *(name + tail for tail in tails), ""]
            for text in [*bad, [at(0, 4), at(4, 4)]]:
                assert status(input=text) == status(bytes(4), output=text) == 400, text
            other = f"{name[:-1]}{'1' if name[-1] == '0' else '0'}:0:4"
            assert status(input=other) == status(bytes(4), output=other) == 410
            assert status(inptu=at(0, 4)) == 400
            assert daemon.call("POST", f"/v1/nowhere?input={at(0, 4)}").status == 404
            assert name not in daemon.call("GET", "/metrics").body.decode()
        wait_until(lambda: status(input=at(0, 4)) == 410)
        assert status(bytes(4), output=at(0, 4)) == 410
        daemon.process.terminate()
        daemon.process.wait(60)
        assert "410" in daemon.text() and name[:16] not in daemon.text()


def test_only_one_writable_sealed_memfd_is_taken(cpu, tmp_path):
    address, shrink = share_socket(cpu), fcntl.F_SEAL_SHRINK
    with ExitStack() as stack:
        good, *unfit = map(
            stack.enter_context,
            [
                memfd(PAGE),
                memfd(0),
                memfd(PAGE, 0),
                memfd(PAGE, fcntl.F_SEAL_GROW),
                memfd(PAGE, shrink | fcntl.F_SEAL_WRITE),
                memfd(PAGE, shrink | 0x10),  # F_SEAL_FUTURE_WRITE
                *map(open, os.pipe(), ["rb", "wb"]),
            ],
        )
        unfit.append(stack.enter_context(open(f"/proc/self/fd/{good.fileno()}", "rb")))
        unfit.append(stack.enter_context(open(tmp_path / "plain", "w+b")))
        unfit[-1].truncate(PAGE)
        unfit.append(stack.enter_context(memfd(2 * MIB, flags=os.MFD_HUGETLB)))
        for files in [[], [good] * 2, [good] * 200, *([each] for each in unfit)]:
            assert offer(address, files) == 400, files
        for line in (b"\n", b"[]\n", b"{\n", b"{} x\n", b'{"token":1}\n', b"\xff\n", b"{}\0x\n"):
            assert offer(address, [good], line) == 400, line
        assert offer(address, [good], b"{}".ljust(4095) + b"\n") == 200
        assert offer(address, [good], b"{}".ljust(4097) + b"\n") == 400


def test_the_token_and_the_bytes_allowed(tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    flags = ["--engine", "cpu", "--token-file", tmp_path / "token", "--max-shared", "1M"]
    bearer, line = {"Authorization": "Bearer sesame"}, b'{"token":"sesame"}\n'
    with Daemon(*flags) as daemon, memfd(PAGE) as small, memfd(MIB + 1) as large:
        address = share_socket(daemon, bearer)
        for token in (None, "", "sesam", "sesame!", "SESAME"):
            wrong = json.dumps({} if token is None else {"token": token}).encode() + b"\n"
            assert offer(address, [small], wrong) == 401, token
        assert offer(address, [large], line) == 413
        with Region(address, MIB, token="sesame") as region:
            assert offer(address, [small], line) == 503
            assert region.argsort(daemon, ROWS[0]).status == 401
            reply = region.argsort(daemon, ROWS[0], headers=bearer)
            assert_array_equal(region.indices(reply), ORDER[:1024])
        wait_until(lambda: offer(address, [small], line) == 200)
        assert "sesame" not in daemon.text()


def test_lent_memory_is_counted_and_is_no_part_of_the_budget():
    keys = np.tile(ROWS, (28, 1))  # 31.5 MiB, which with its result is far beyond --memory
    with Daemon("--engine", "cpu", "--memory", "16M") as daemon:
        assert daemon.metric("shared_limit_bytes") == 16 * MIB
    with Daemon("--engine", "cpu", "--memory", "16M", "--max-shared", "65M") as daemon:
        address = share_socket(daemon)
        assert address.startswith("@") and daemon.metric("shared_limit_bytes") == 65 * MIB
        with Region(address, 64 * MIB) as region:
            assert_array_equal(region.indices(region.argsort(daemon, keys)), np.tile(ORDER, 28))
            daemon.raw(ROWS[0])
            names = ["shared_regions", "shared_bytes", "shared_jobs_total"]
            assert list(map(daemon.metric, names)) == [1, 64 * MIB, 1]
            # Keys that are not aligned are copied, and the copy is part of the budget.
            skewed = {**region.job(keys), "input": region.put(4, keys.tobytes())}
            assert daemon.post("argsort", b"", RAW, **skewed).status == 413


def test_an_input_is_held_to_the_limits_of_a_body():
    with (
        Daemon("--engine", "cpu", "--max-body", "8K", "--max-keys", 1024) as daemon,
        Region(share_socket(daemon), MIB) as region,
    ):
        assert region.argsort(daemon, ROWS[0]).status == 200
        assert region.argsort(daemon, ROWS[0].view("int16")).status == 413
        spaces = region.put(0, b"[1]".ljust(2 * PAGE + 1))
        assert daemon.post("argsort", b"", input=spaces).status == 413


def test_fewer_regions_are_allowed_if_files_are_scarce():
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with (
        Daemon("--engine", "cpu", preexec_fn=lower_limit) as daemon,
        memfd(PAGE) as file,
        ExitStack() as stack,
    ):
        address, answer = share_socket(daemon), {}
        while "status" not in answer:
            link = stack.enter_context(dial(address))
            send(link, b"{}\n", [file])
            answer = read_answer(link)
        assert answer["status"] == 503 and daemon.metric("shared_regions") > 0
        for _ in range(100):
            with suppress(ConnectionError):
                send(stack.enter_context(dial(address)), b"{", [file])
        assert_array_equal(daemon.raw(ROWS[0]), ORDER[:1024])


def test_the_regions_allowed():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    with Daemon("--engine", "cpu") as daemon, memfd(PAGE) as file, ExitStack() as stack:
        address, names = share_socket(daemon), set()
        for _ in range(1024):
            link = stack.enter_context(dial(address))
            send(link, b"{}\n", [file])
            names.add(read_answer(link)["region"])
        assert len(names) == daemon.metric("shared_regions") == 1024
        assert daemon.metric("shared_bytes") == 1024 * PAGE and offer(address, [file]) == 503
        link.close()
        wait_until(lambda: offer(address, [file]) == 200)


@pytest.mark.parametrize("mask", [0o077, 0o007])
def test_the_socket_beside_a_unix_listener(tmp_path, mask):
    path, beside = tmp_path / "s", tmp_path / "s.share"
    flags = ["--engine", "cpu", "--listen", f"unix:{path}"]
    with Daemon(*flags, preexec_fn=lambda: os.umask(mask)) as daemon:
        connection = daemon.connect()
        connection.connect = lambda: setattr(connection, "sock", dial(str(path)))
        daemon.connect = lambda: connection
        assert share_socket(daemon) == str(beside)
        assert beside.stat().st_mode == path.stat().st_mode == stat.S_IFSOCK | 0o777 & ~mask
        with Region(str(beside), 4 * MIB) as region:
            assert_array_equal(region.indices(region.argsort(daemon, ROWS)), ORDER)
    assert not list(tmp_path.iterdir())


def test_sharing_can_be_off(tmp_path):
    with Daemon("--engine", "cpu", "--max-shared", 0) as daemon:
        assert share_socket(daemon) is None
        assert daemon.post("argsort", b"", input=f"{'0' * 32}:0:2").status == 410
    with Daemon("--engine", "cpu", "--max-shared", 0, "--listen", f"unix:{tmp_path}/s"):
        assert os.listdir(tmp_path) == ["s"]


def test_a_drain_keeps_the_regions_that_it_has_and_takes_no_more():
    with Daemon("--engine", "cpu") as daemon, memfd(PAGE) as file:
        address, body = share_socket(daemon), ROWS[0].tobytes()
        with Region(address, PAGE) as region:
            query = f"dtype=float32&output={region.range(0, PAGE)}"
            with daemon.begin(len(body), query) as link:
                wait_until(lambda: daemon.metric("jobs_in_flight") == 1)
                daemon.process.send_signal(signal.SIGTERM)
                wait_until(lambda: offer(address, [file]) == 503)
                assert not is_closed(region.link)
                link.sendall(body)
                reply = read_reply(link)
            assert daemon.process.wait(60) == 0
            assert_array_equal(np.frombuffer(region.result(reply, 0), "<u4"), ORDER[:1024])


def test_a_drain_finishes_a_job_whose_result_outlasts_the_daemon(tmp_path):
    faults = Faults(tmp_path, "discrete")
    with (
        faults.daemon("--engine", "vulkan") as daemon,
        Region(share_socket(daemon), 4 * MIB) as region,
        ThreadPoolExecutor(1) as thread,
    ):
        faults.set("slow")
        job = thread.submit(region.argsort, daemon, ROWS)
        wait_until(lambda: daemon.metric("queue_depth", queue="vulkan") or job.done())
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(60) == 0 and is_closed(region.link)
        assert_array_equal(region.indices(job.result()), ORDER)


@pytest.mark.parametrize("loss", [["lose-wait", "damage"], ["hang"]], ids=["lost", "hung"])
@pytest.mark.slow
def test_a_loss_ends_the_regions_that_the_device_could_reach(tmp_path, loss):
    faults = Faults(tmp_path, "discrete")
    with (
        faults.daemon(*FEW_CORES, "--gpu-timeout", 1 if "hang" in loss else 600) as daemon,
        Region(share_socket(daemon), 4 * MIB) as exposed,
        Region(share_socket(daemon), 4 * MIB) as private,
    ):
        before = private.argsort(daemon, ROWS, engine="cpu")
        faults.set(*loss, "no-device")
        assert exposed.argsort(daemon, ROWS).status == 503
        faults.clear("hang")
        assert is_closed(exposed.link, 60)
        assert exposed.argsort(daemon, ROWS, engine="cpu").status == 410
        assert_array_equal(private.indices(before), ORDER)
        assert_array_equal(private.indices(private.argsort(daemon, ROWS)), ORDER)
        assert not is_closed(private.link)
        wait_until(lambda: daemon.metric("shared_bytes") == 4 * MIB)


@pytest.mark.parametrize("fault", ["no-import", "bad-import"])
@pytest.mark.slow
def test_a_region_that_is_not_imported_is_copied_and_survives_a_loss(tmp_path, fault):
    faults = Faults(tmp_path, "discrete", fault)
    with faults.daemon(*FEW_CORES) as daemon, Region(share_socket(daemon), 4 * MIB) as region:
        faults.set("lose-wait", "damage")
        reply = region.argsort(daemon, ROWS)
        assert_array_equal(region.indices(reply), ORDER)
        assert reply.getheader("Argsortd-Engine") == "cpu" and daemon.metric("fallbacks_total") == 1
        wait_until(lambda: daemon.metric("vulkan_rebuilds_total") == 1, 300)
        assert_array_equal(region.indices(region.argsort(daemon, ROWS, engine="vulkan")), ORDER)


def test_the_description_allows_a_job_with_no_body(cpu):
    description = json.loads(cpu.call("GET", "/openapi.json").body)
    bodies = [
        path["post"]["requestBody"] for path in description["paths"].values() if "post" in path
    ]
    shared = description["components"]["requestBodies"]["Job"]
    assert bodies and not any((shared if "$ref" in body else body)["required"] for body in bodies)


def test_the_c_example(cpu, tmp_path):
    flags, source = ["-std=c11", "-Wall", "-Wextra", "-Werror"], ROOT / "docs/examples/share.c"
    subprocess.run(["cc", *flags, "-O2", "-o", tmp_path / "share", source], check=True)
    output = subprocess.check_output([tmp_path / "share", str(cpu.port)], text=True, timeout=60)
    pairs = [(1, -1), (4, -1), (3, 0.5), (0, 2.5), (5, 3), (2, 7)]
    assert output.splitlines() == [f"keys[{index}] = {key}" for index, key in pairs]
