"""A long run of mixed requests, some in shared memory, with hang-ups, reloads and faults."""

import argparse
import gzip
import json
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from http.client import IncompleteRead
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
from verdict import conclude

import argsortd
from support.daemon import ARROW, JSON, NPY, RAW, arrow_bytes, npy_bytes, read_reply, wait_until
from support.faults import Faults
from support.orders import stable_order, tricky_keys
from support.region import BLANK, Region, is_closed, share_socket

FORK = get_context("fork")
MIB = 2**20
STAGED = 2**18  # a loss may refuse a larger job, whose memory the device could reach
PROCESSES, THREADS = 2, 4
SHARED, HALF = 0.2, 4 * MIB  # the part of the jobs that is shared, and where their replies go
FAULTS = ["skip-submit", "lose-wait", "skip-shader", "lose-submit", "lose-query"]
LOSSES = cycle(FAULTS)
TOKEN = "the-token-in-use"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
daemon, jobs, weights = None, [], []


class Rotation:
    """A token file in which all but TOKEN keep changing. The other drills use it too."""

    def __init__(self, folder):
        self.file, self.turn = Path(folder) / "tokens", FORK.RawValue("q")
        self.write()

    def write(self):
        turn, draft = self.turn.value, self.file.with_suffix(".new")
        tokens = [f"passing-{turn}", f"passing-{turn + 1}"]
        tokens.insert(turn % 3, TOKEN)
        draft.write_text("\n".join(tokens) + "\n")
        draft.replace(self.file)

    def rotate(self, daemons, stop):
        while not stop.wait(0.1):
            self.turn.value += 1
            self.write()
            for each in daemons:
                os.kill(each.process.pid, signal.SIGHUP)

    @contextmanager
    def running(self, *daemons):
        """In a process, as the drills fork, which is unsafe beside a thread."""
        stop = FORK.Event()
        process = FORK.Process(target=self.rotate, args=(daemons, stop), daemon=True)
        process.start()
        try:
            yield
        finally:
            stop.set()
            process.join()
        assert process.exitcode == 0

    def claims(self, daemon):
        """Of a daemon that was started with the first file, and has had every signal since."""

        def status(turn):
            bearer = {"Authorization": f"Bearer passing-{turn}"}
            return daemon.call("GET", "/v1/info", None, bearer).status

        good = daemon.metric("reloads_total", result="ok")
        wait_until(lambda: status(self.turn.value + 1) == 200)
        bad = daemon.metric("reloads_total") - daemon.metric("reloads_total", result="ok")
        return {
            f"{good:,.0f} reloads for {self.turn.value:,} signals": good > 0,
            f"{bad:.0f} reloads failed": bad == 0,
            f"a retired token got {(retired := status(0))}": retired == 401,
        }


def authorized(daemon):
    """The same daemon, whose `call`, `begin` and `metric` now send TOKEN."""
    call, begin, line = daemon.call, daemon.begin, f"Authorization: Bearer {TOKEN}\r\n"
    daemon.call = lambda method, path, body=None, headers=None: call(
        method, path, body, BEARER | (headers or {})
    )
    daemon.begin = lambda length, query, extra="": begin(length, query, line + extra)
    return daemon


def add_jobs(length, dtype, weight):
    """Each is a query, headers, a body, and bytes that its reply must hold."""
    keys = tricky_keys(dtype, length, length)
    order = stable_order(keys).astype("<u4")
    listed = json.dumps(order.tolist(), separators=(",", ":")).encode()
    words = [f"{rank:012}" for rank in np.argsort(order)]
    middle = length // 2
    distinct = np.stack(np.unique(keys, return_index=True, return_counts=True)[1:], 1).astype("<u4")
    plain = np.where(keys == 0, 0, keys)  # a quantile among zeros could have either sign
    quantiles = np.quantile(plain[plain == plain], [0.1, 0.5, 0.9], method="lower")
    for query, kind, encoding, body, right in (
        (f"argsort?dtype={dtype}", RAW, "identity", keys.tobytes(), order.tobytes()),
        (
            f"argsort?dtype={dtype}&limit=5",
            RAW,
            "gzip",
            gzip.compress(keys.tobytes()),
            order[:5].tobytes(),
        ),
        ("sort?", NPY, "identity", npy_bytes(keys), keys[order].tobytes()),
        ("argsort?", JSON, "identity", json.dumps(keys.tolist()).encode(), listed),
        ("argsort?", ARROW, "identity", arrow_bytes(pa.table({"k": words})), order.tobytes()),
        (
            f"argsort?dtype={dtype}&offset={middle}&limit=3",
            RAW,
            "identity",
            keys.tobytes(),
            order[middle : middle + 3].tobytes(),
        ),
        (f"unique?dtype={dtype}", RAW, "identity", keys.tobytes(), distinct.tobytes()),
        (
            f"quantile?dtype={dtype}&q=0.1&q=0.5&q=0.9&method=lower&result=key",
            RAW,
            "identity",
            plain.tobytes(),
            quantiles.tobytes(),
        ),
    ):
        headers = {"Content-Type": kind, "Content-Encoding": encoding, **BEARER}
        jobs.append((query, headers, body, right))
        weights.append(weight)


def holds(reply, right, headers):
    """A raw reply has no wrapping, so a page with too much in it does not pass."""
    return reply == right if headers["Content-Type"] == RAW else right in reply


def send(connection, rng):
    query, headers, body, right = rng.choices(jobs, weights)[0]
    chance, engine = rng.random(), rng.choices(["auto", "cpu", "vulkan"], [6, 2, 2])[0]
    if chance < 0.01:
        with daemon.begin(len(body), f"dtype=uint8&engine={engine}") as link:
            link.sendall(body[: rng.choice([0, len(body) // 2, len(body)])])
        return "hung up"
    damaged = chance < 0.02
    connection.request(
        "POST", f"/v1/{query}&engine={engine}", body[:-1] if damaged else body, headers
    )
    try:
        reply = read_reply(connection)
    except IncompleteRead:
        connection.close()
        return "cut short" if len(body) > STAGED else f"WRONG: cut short {query}"
    if reply.status == (400 if damaged else 200) and (damaged or holds(reply.body, right, headers)):
        return reply.status
    refusable = engine == "vulkan" or (engine == "auto" and len(body) > STAGED)
    return 503 if reply.status == 503 and refusable else f"WRONG: {reply.status} {query}"


class Sharer:
    """A caller that keeps its jobs in one region, for as long as the daemon does."""

    def __init__(self):
        self.region = Region(share_socket(daemon), 2 * HALF, token=TOKEN)

    def renew(self):
        self.region.close()
        self.region = Region(share_socket(daemon), 2 * HALF, token=TOKEN)

    def send(self, connection, rng):
        # Large jobs count for more here, as only they have the device import a region.
        query, headers, body, right = rng.choices(jobs, [max(each, 40) for each in weights])[0]
        engine = rng.choices(["auto", "cpu", "vulkan"], [6, 2, 2])[0]
        region, skew = self.region, rng.choice([0, 0, 1])
        region.bytes[HALF : HALF + len(right) + 4096] = BLANK
        ranges = f"input={region.put(skew, body)}&output={region.range(HALF, HALF)}"
        connection.request("POST", f"/v1/{query}&engine={engine}&{ranges}", b"", headers)
        reply = read_reply(connection)
        if reply.status == 200 and holds(region.result(reply, HALF), right, headers):
            return "shared, large" if len(body) > STAGED else "shared"
        if reply.status == 503 and (
            engine == "vulkan" or (engine == "auto" and len(body) > STAGED)
        ):
            self.renew()
            return 503
        # A loss may damage a region a moment before it ends it.
        ended = reply.status != 401 and is_closed(region.link, 5)
        self.renew()
        return "region ended" if ended else f"WRONG: shared {reply.status} {query}"


class Keeper:
    """A Python caller that keeps its results, and an array from empty(), while devices are lost."""

    KEYS = tricky_keys("float32", (2048, 64))
    ORDER = stable_order(KEYS)

    def __init__(self):
        self.client = argsortd.Client(daemon.url, TOKEN, timeout=600, engine="vulkan")
        self.results, self.array, self.outcomes = deque(maxlen=8), None, Counter()

    def sort_array(self):
        if self.array is None:
            self.array = self.client.empty(self.KEYS.shape, self.KEYS.dtype)
            self.array[:] = self.KEYS
        try:
            self.results.append(self.client.argsort(self.array))
        except argsortd.RequestError as error:
            self.array = None
            self.outcomes["array lost" if "was lost" in error.detail else f"WRONG: {error}"] += 1

    def run(self, stop):
        while not stop.wait(0.2):
            self.results.append(self.client.argsort(self.KEYS))
            self.sort_array()
            for result in self.results:
                self.outcomes["kept" if np.array_equal(result, self.ORDER) else "WRONG: kept"] += 1
        return self.outcomes


def run_process(seed, count):
    def run_thread(number):
        connection, rng = daemon.connect(), random.Random(f"{seed} {number}")
        sharer = Sharer()
        outcomes = Counter(
            (sharer.send if rng.random() < SHARED else send)(connection, rng)
            for _ in range(count // THREADS)
        )
        sharer.region.close()
        connection.close()
        return outcomes

    with ThreadPoolExecutor(THREADS + 1) as threads:
        keeping = threads.submit(Keeper().run, stop := threading.Event())
        try:
            outcomes = sum(threads.map(run_thread, range(THREADS)), Counter())
        finally:
            stop.set()
        return outcomes + keeping.result()


def run_round(faults, seed, count, loss_interval):
    with ProcessPoolExecutor(PROCESSES, FORK) as processes:
        futures = [
            processes.submit(run_process, (seed, each), count // PROCESSES)
            for each in range(PROCESSES)
        ]
        while wait(futures, loss_interval).not_done:
            faults.set(next(LOSSES))
            while wait(futures, 1).not_done and not daemon.metric("vulkan_up"):
                pass
    faults.clear(*FAULTS)
    return sum((future.result() for future in futures), Counter())


def at_rest():
    """Resident bytes and descriptors, once the device is back and the pool has emptied."""
    held = ["memory_resident_bytes", "shared_regions", "shared_bytes"]
    wait_until(lambda: daemon.metric("vulkan_up") and not any(map(daemon.metric, held)), 120)
    time.sleep(0.5)
    return daemon.resident_bytes(), daemon.descriptors()


def main():
    global daemon
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10**6)
    parser.add_argument(
        "--loss-interval", type=float, default=15, help="seconds of service before each loss"
    )
    options = parser.parse_args()
    for length, weight in ((6, 2000), (200, 1000), (3000, 50), (150000, 1)):
        for dtype in ("float32", "int64"):
            add_jobs(length, dtype, weight)

    outcomes, rests = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        faults = Faults(Path(folder), "discrete", "damage")
        rotation, count = Rotation(folder), options.requests // 4
        flags = "--memory", "1G", "--log-level", "warn", "--token-file", rotation.file
        with authorized(faults.daemon(*flags)) as daemon:
            for number in range(4):
                with rotation.running(daemon):
                    outcomes += run_round(faults, number, count, options.loss_interval)
                rests.append(at_rest())
            reloads = rotation.claims(daemon)
            losses = daemon.metric("vulkan_faults_total")
            served = daemon.metric("jobs_total", engine="vulkan")
    sizes, descriptors = [size // MIB for size, _ in rests], [count for _, count in rests]
    kept, lost = outcomes.pop("kept", 0), outcomes.pop("array lost", 0)
    large, ended = outcomes["shared, large"], outcomes["region ended"]
    shared = outcomes["shared"] + large
    conclude(
        {
            f"{outcomes.total():,} requests, none answered wrongly: {dict(outcomes)}": set(outcomes)
            <= {200, 400, 503, "hung up", "cut short", "shared", "shared, large", "region ended"},
            f"{shared:,} shared jobs were right, {large:,} of them large": large > 0
            and shared > SHARED * outcomes.total() / 2,
            f"Vulkan did {served:,.0f} jobs, with {losses:.0f} losses": 0 < losses < served,
            f"{ended} regions ended, no more than the losses explain": ended
            <= losses * PROCESSES * THREADS,
            f"kept results were found intact {kept:,} times": kept > 0,
            f"{lost} arrays from empty() were refused after a loss": 0 < lost <= losses * PROCESSES,
            **reloads,
            # One reading may catch memory that malloc has yet to give back. A leak shows in both.
            f"resident MiB after each quarter: {sizes}": min(sizes[2:]) <= 1.1 * max(sizes[:2]),
            f"descriptors after each quarter: {descriptors}": descriptors[-1] <= descriptors[0],
        }
    )


if __name__ == "__main__":
    main()
