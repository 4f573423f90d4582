"""Times the daemon end to end over loopback, beside its peers, and checks the answers."""

import json
import multiprocessing
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basics import MIB, check, check_order, floats, once
from report import Report, parser_for
from support.daemon import BUILD, JSON, Daemon, wait_until
from wire import Wire, race, serving, wrk

SECTIONS = ["bulk", "small", "routing", "json", "passing", "linear"]
FLOATS = "/v1/argsort?dtype=float32"
BURST = 4


def json_array(values):
    texts = pc.binary_join_element_wise(pa.array(values).cast(pa.string()), "", ",")
    size = pc.sum(pc.binary_length(texts)).as_py()
    return b"[" + texts.buffers()[2][: size - 1].to_pybytes() + b"]"


def burst(wires, target, keys):
    def send(wire):
        for _ in range(BURST):
            wire.post(target, keys)

    with ThreadPoolExecutor(len(wires)) as threads:
        list(threads.map(send, wires))


def send_until(stop, port, target, keys):
    wire = Wire(port)
    while not stop.is_set():
        wire.post(target, keys)


def times_beside(daemon, keys, large):
    """Of small jobs, while another process sends large ones back to back."""
    context = multiprocessing.get_context("fork")
    stop, wire, times = context.Event(), Wire(daemon.port), []
    rival = context.Process(target=send_until, args=(stop, daemon.port, FLOATS, large), daemon=True)
    rival.start()
    wait_until(lambda: daemon.metric("jobs_total") >= 2)
    for _ in range(1500):
        times.append(once(partial(wire.post, FLOATS, keys)))
        check_order(keys, wire.buffer)
        time.sleep(0.001)
    stop.set()
    rival.join()
    check(rival.exitcode == 0)
    return times


class Bench:
    def __init__(self, daemon, floor_port, shrink, report):
        self.daemon, self.floor_port, self.shrink, self.report = daemon, floor_port, shrink, report
        info = json.loads(daemon.call("GET", "/v1/info").body)
        self.threads = info["cpu"]["threads"]
        self.engines = ["cpu", "vulkan"] if info["device"] else ["cpu"]

    def bulk(self):
        keys = floats(2**24 >> self.shrink)
        for length, name, aim in ((1024, "rows of 1,024", 15), (len(keys), "one row", 40)):
            target, rows = f"{FLOATS}&cols={length}", keys.reshape(-1, length).squeeze()
            for connections in (8, 1):
                ours = [Wire(self.daemon.port) for _ in range(connections)]
                floor = [Wire(self.floor_port) for _ in range(connections)]
                rivals = (ours, target), (floor, target), (floor, "/streaming")
                times = race([partial(burst, *rival, keys) for rival in rivals], 7, 3)
                check_order(rows, ours[0].buffer)
                check(all(np.array_equal(each.buffer, ours[0].buffer) for each in ours))
                check(floor[0].buffer.tobytes() == keys.tobytes())
                speed, *echo = (BURST * connections * len(keys) / each / 1e9 for each in times)
                label = f"{keys.nbytes // MIB} MiB as {name}, {connections} connection(s)"
                yield label, "Gkeys/s", speed, {"echo": echo[0], "streaming echo": echo[1]}, 0.8
            stable, default = (
                len(keys) / once(partial(np.argsort, rows, kind=kind)) / 1e9
                for kind in ("stable", None)
            )
            yield label, "Gkeys/s", speed, {"numpy stable": stable}, aim, {"numpy default": default}

    def requests_a_second(self, port, target, verify=check_order):
        keys, wire = floats(1024), Wire(port)
        wire.post(target, keys)
        threads = max(1, self.threads // 2)
        return wrk(
            port,
            target,
            keys.tobytes(),
            64,
            threads,
            2,
            lambda: verify(keys, wire.post(target, keys)),
        )

    def small(self):
        if not shutil.which("wrk"):
            self.report.say("Skipping small requests: there is no wrk")
            return
        name = "one row of 1,024, 64 connections"
        echoed = lambda keys, reply: check(keys.tobytes() == reply.tobytes())  # noqa: E731
        floor = {"echo": self.requests_a_second(self.floor_port, FLOATS, echoed)}
        ours = self.requests_a_second(self.daemon.port, FLOATS)
        yield f"{name}, auto", "requests/s", ours, floor, 0.5
        if all(map(find_spec, ("torch", "aiohttp", "uvloop"))):
            with serving(sys.executable, Path(__file__).with_name("torch_service.py")) as port:
                devices = ["cpu", "cuda"][: len(self.engines)]
                peers = {
                    f"torch on {each}": self.requests_a_second(port, f"/{each}") for each in devices
                }
            yield f"{name}, auto", "requests/s", ours, peers, 10
        else:
            self.report.say("Skipping the aiohttp service: it needs torch, aiohttp and uvloop")
        if "vulkan" in self.engines:
            with Daemon("--engine", "vulkan") as forced:
                ours = self.requests_a_second(forced.port, FLOATS)
                shared = forced.metric("jobs_total") / forced.metric("vulkan_dispatches_total")
            yield f"{name}, vulkan", "requests/s", ours, floor, 0.4, {"jobs a dispatch": shared}

    def routing(self):
        wire, all_keys = Wire(self.daemon.port), floats(2**26 >> self.shrink)
        for bits in (4, 8, 10, *range(12, 21), 22, 24, 26):
            keys = all_keys[: 2**bits]
            if len(keys) < 2**bits:
                break
            engines = ["auto", *self.engines]
            calls = [partial(wire.post, f"{FLOATS}&engine={each}", keys) for each in engines]
            speeds = [len(keys) / each / 1e6 for each in race(calls, 0.25, 3)]
            first = calls[0]().copy()
            check_order(keys, first)
            check(all(np.array_equal(call(), first) for call in calls[1:]))
            others = {}
            for label, kind in (("numpy stable", "stable"), ("numpy default", None)) * (bits <= 18):
                others[label] = len(keys) / race([partial(keys.argsort, kind=kind)], 0, 2)[0] / 1e6
            forced = dict(zip(self.engines, speeds[1:], strict=True))
            yield f"auto, one row of 2^{bits}", "Mkeys/s", speeds[0], forced, 0.9, others

    def json(self):
        rng, count = np.random.default_rng(0), 10**7 >> self.shrink
        for name, keys in (
            ("int32", rng.integers(-(2**31), 2**31, count)),
            ("two-decimal prices", rng.integers(1, 10**5, count) / 100),
            ("17-digit doubles", rng.standard_normal(count)),
        ):
            body = json_array(keys)
            with Daemon() as fresh:
                idle, wire = fresh.resident_bytes(), Wire(fresh.port)
                (seconds,) = race([partial(wire.post, "/v1/argsort", body, JSON)], 0, 3)
                grown = fresh.resident_bytes() - idle  # the pool still has all that the job used
            indices = wire.buffer.tobytes().removeprefix(b'{"indices":[').removesuffix(b"]}\n")
            check_order(keys, np.fromstring(indices, "<u4", sep=","))
            memory = {
                "bytes a key beyond body and reply": (grown - len(body) - len(wire.buffer)) / count
            }
            sample = json_array(keys[: count // 16])
            peer = {
                "Python's json.loads alone": len(sample) / once(partial(json.loads, sample)) / 1e6
            }
            speed = len(body) / seconds / 1e6
            yield f"{count:,} {name}", "MB/s", speed, peer, None, {"aim, at least": 300, **memory}

    def passing(self):
        large, keys = floats(2**26 >> self.shrink), floats(16384)
        for engine in self.engines:
            with Daemon("--engine", engine) as daemon:
                times = times_beside(daemon, keys, large)
            p50, p99, most = np.percentile(times, [50, 99, 100]) * 1e3
            name = f"p99 of 16,384 keys beside {large.nbytes // MIB} MiB, {engine}"
            yield name, "ms", p99, {}, None, {"aim, at most": 5, "p50": p50, "longest": most}

    def linear(self):
        keys, costs = floats(10 * 2**24 >> self.shrink), []
        for part in (keys[: len(keys) // 10], keys):
            with Daemon() as fresh:
                idle, wire = fresh.resident_bytes(), Wire(fresh.port)
                (seconds,) = race([partial(wire.post, FLOATS, part)], 0, 3)
                costs.append(
                    (len(part) / seconds / 1e9, (fresh.resident_bytes() - idle) / len(part))
                )
            check_order(part, wire.buffer)
        memory = {"bytes a key": costs[1][1], "bytes a key of a tenth": costs[0][1]}
        name = f"one row of {keys.nbytes // MIB} MiB"
        yield name, "Gkeys/s", costs[1][0], {"a tenth of it": costs[0][0]}, None, memory


def main():
    options = parser_for(__doc__, SECTIONS).parse_args()

    with Daemon() as daemon:
        info = json.loads(daemon.call("GET", "/v1/info").body)
        report = Report(options.out / "service", device=info["device"], cpu=info["cpu"])
        if not info["device"]:
            report.say("Skipping the Vulkan engine: there is no GPU")
        with serving(BUILD / "echo-server", info["cpu"]["threads"]) as floor_port:
            bench = Bench(daemon, floor_port, options.shrink, report)
            report.run(bench, options.sections)
    report.save()


if __name__ == "__main__":
    main()
