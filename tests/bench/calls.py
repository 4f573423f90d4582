"""Times the Python client's calls beside what a caller could do instead, and checks the answers."""

import argparse
import json
import sys
import time
import traceback
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from runpy import run_path
from unittest.mock import patch

import numpy as np

import argsortd
import callers
from argsortd._common import tuning
from basics import MIB, check, check_order, floats
from callers import PINNED, PLAIN, STAGED, children, hear, in_child, shared_copy, torch_calls
from contenders import Torch
from kernels import find_peer
from report import Report, Result
from support.daemon import BUILD, ROOT, Daemon
from wire import race

SECTIONS = ["arrays", "together", "http", "sizes", "tiny", "first", "peers"]
ROWS, ONE_ROW = "rows of 1,024", "one row"
STABLE, DEFAULT = "numpy stable", "numpy default"
PROCESSES = 8
MOST_NUMPY_KEYS = 2**20


def shaped(keys, shape):
    return keys.reshape(-1, 1024) if shape == ROWS else keys


def tuned(call, name, value):
    """`call`, with one of the client's thresholds changed."""
    usual = getattr(tuning, name)

    def changed():
        setattr(tuning, name, value)
        try:
            return call()
        finally:
            setattr(tuning, name, usual)

    return changed


def check_calls(keys, calls):
    """The first must give the stable order, and the rest the same, or the same keys if unstable."""
    (_, first), *others = calls.items()
    right = first().copy()
    check_order(keys, right)
    for name, call in others:
        if name in (PLAIN, DEFAULT):
            check(np.array_equal(*(np.take_along_axis(keys, by, -1) for by in (call(), right))))
        else:
            check(np.array_equal(call(), right))


def speeds_apart(keys, calls, seconds, rounds):
    """Keys a second, by name. In each round each has a turn with its own warm-up, as a call
    leaves the caches cold for the next, and torch's threads go on spinning."""
    check_calls(keys, calls)
    times = [[race([call], seconds, 3)[0] for call in calls.values()] for _ in range(rounds)]
    return dict(zip(calls, keys.size / np.median(times, 0), strict=True))


def scaled(speeds, unit):
    return {name: float(speed / unit) for name, speed in speeds.items()}


def pop(speeds, *names):
    return {name: speeds.pop(name) for name in names if name in speeds}


def cost_of(call):
    """Seconds of this thread's processor time, and of the clock."""
    busy, start = time.thread_time(), time.perf_counter()
    for _ in range(1000):
        call()
    return (time.thread_time() - busy) / 1000, (time.perf_counter() - start) / 1000


class Bench:
    def __init__(self, daemon, has_gpu, torch, shrink, report):
        self.daemon, self.has_gpu, self.torch, self.report = daemon, has_gpu, torch, report
        self.shrink, self.count = shrink, 2**24 >> shrink
        self.client = argsortd.Client(daemon.url)

    def over_http(self, keys, connections=tuning.CONNECTIONS):
        client = argsortd.Client(self.daemon.url, share=False, connections=connections)
        return partial(client.argsort, keys)

    def torch_calls(self, keys):
        return torch_calls(self.torch.torch, keys) if self.torch else {}

    @contextmanager
    def counting(self):
        """Gives figures, which on leaving say how the jobs in between were done."""

        def counts():
            metric = self.daemon.metric
            on_cpu = metric("jobs_total", engine="cpu")
            return np.array([metric("jobs_total"), metric("shared_jobs_total"), on_cpu])

        figures, before = {}, counts()
        yield figures
        jobs, shared, on_cpu = (counts() - before).tolist()
        figures.update({"% shared": 100 * shared / jobs, "% on the GPU": 100 - 100 * on_cpu / jobs})

    def arrays(self):
        for shape, ordinary_aim, empty_aim in ((ROWS, 1, 1.3), (ONE_ROW, 0.9, 1.1)):
            keys = shaped(floats(self.count), shape)
            ordinary = partial(self.client.argsort, keys)
            shared, out = shared_copy(self.client, keys), self.client.empty(keys.shape, "uint32")
            calls = {
                "ordinary": ordinary,
                "empty": partial(self.client.argsort, shared, out=out),
                "from empty(), with no out": partial(self.client.argsort, shared),
                **self.torch_calls(keys),
            }
            with self.counting() as jobs:
                speeds = scaled(speeds_apart(keys, calls, 0.15, 3), 1e9)
            ordinary, empty = speeds.pop("ordinary"), speeds.pop("empty")
            staged, pinned = pop(speeds, STAGED), pop(speeds, PINNED)
            name = f"{keys.nbytes // MIB} MiB as {shape}"
            yield f"{name}, ordinary array", "Gkeys/s", ordinary, staged, ordinary_aim, speeds
            yield f"{name}, from and to empty()", "Gkeys/s", empty, pinned, empty_aim, jobs

    def together(self):
        with children(PROCESSES, callers.call_until_told, self.daemon.url, self.count) as pipes:

            def ask(message):
                for pipe in pipes:
                    pipe.send(message)
                return [hear(pipe) for pipe in pipes]

            check([hear(pipe) for pipe in pipes] == ["ready"] * PROCESSES)
            with self.counting() as jobs:
                start = time.monotonic()
                calls, ends = zip(*ask(start + 2), strict=True)
            check(ask("check") == ["right"] * PROCESSES)
        ours = sum(calls) * self.count / (max(ends) - start) / 1e9
        alone = self.count / in_child(callers.time_engine, self.count) / 1e9
        peer = {"the engine, host to host" if self.has_gpu else "the CPU engine alone": alone}
        jobs.update({"fewest calls": min(calls), "most calls": max(calls)})
        yield f"{PROCESSES} processes, empty(), {ROWS}", "Gkeys/s", ours, peer, 0.85, jobs

    def http(self):
        keys = shaped(floats(self.count), ROWS)
        calls = {"default": self.over_http(keys), "one connection": self.over_http(keys, 1)}
        speeds = scaled(speeds_apart(keys, calls, 0.15, 3), 1e9)
        name = f"{keys.nbytes // MIB} MiB as {ROWS}, {tuning.CONNECTIONS} connections"
        yield name, "Gkeys/s", speeds.pop("default"), pop(speeds, "one connection"), 3, speeds

    def sizes(self):
        most = 26 - self.shrink
        all_keys = floats(2**most)
        for shape, sizes in ((ONE_ROW, (4, 8, 10, *range(12, 21))), (ROWS, range(14, 22))):
            for bits in (bits for bits in (*sizes, 22, 24, 26) if bits <= most):
                keys = shaped(all_keys[: 2**bits], shape)
                chosen = partial(self.client.argsort, keys)
                calls = {
                    "chosen": chosen,
                    "shared": tuned(chosen, "SHARE_FROM", 1),
                    "HTTP": self.over_http(keys),
                }
                if shape == ROWS and 19 <= bits <= 22:
                    calls["one connection"] = self.over_http(keys, 1)
                speeds = scaled(speeds_apart(keys, calls, 0.02, 5 if bits <= 22 else 1), 1e6)
                ours, forced = speeds.pop("chosen"), pop(speeds, "shared", "HTTP")
                yield f"2^{bits} keys as {shape}", "Mkeys/s", ours, forced, 0.9, speeds

    def tiny(self):
        sys.path.append(str(ROOT / "deploy"))
        load = run_path(str(ROOT / "deploy/load.py"))
        with patch.object(sys, "argv", ["load.py", "--url", self.daemon.url, "--shape", "16"]):
            options = load["parse_options"]()
        job, link, keys = (
            load["make_jobs"](options)[0],
            import_module("loading.links").Link(options),
            floats(16),
        )
        calls = partial(self.client.argsort, keys), partial(link.submit, job)
        check_order(keys, calls[0]())
        check(job.is_right(calls[1]()[1]))
        costs = np.median([[cost_of(call) for call in calls] for _ in range(7)], 0) * 1e6
        link.close()
        (ours, our_wait), (bare, bare_wait) = costs.tolist()
        others = {"busy µs": ours, "load.py's busy µs": bare}
        others.update({"whole µs": our_wait, "load.py's whole µs": bare_wait})
        name = "16 keys, by the caller's processor time"
        yield name, "calls/ms", 1e3 / ours, {"load.py": 1e3 / bare}, 1 / 3, others

    def first(self):
        first, second, later = in_child(callers.time_first_calls, self.daemon.url, self.count)
        others = {"second": second, "later": later}
        if self.torch:
            others[f"{PLAIN}, first"] = in_child(callers.time_first_torch_call, self.count)
        name = f"a process's first {4 * self.count // MIB} MiB as {ROWS}"
        yield name, "ms", first * 1e3, {}, None, scaled(others, 1e-3)

    def peers(self):
        most = 24 - self.shrink
        all_keys = floats(2**most)
        for shape, least in ((ONE_ROW, 4), (ROWS, 11)):
            wins_from, last = {}, {}
            for bits in range(least, most + 1):
                if bits % 2 and not 10 < bits < 20:
                    continue
                keys = shaped(all_keys[: 2**bits], shape)
                calls = {"ours": partial(self.client.argsort, keys), **self.torch_calls(keys)}
                calls.pop(PINNED, None)  # which no ordinary array can be
                if keys.size <= MOST_NUMPY_KEYS:
                    calls[STABLE] = partial(keys.argsort, kind="stable")
                    calls[DEFAULT] = keys.argsort
                speeds = scaled(speeds_apart(keys, calls, 0.04, 1), 1e6)
                ours = speeds.pop("ours")
                for name, speed in speeds.items():
                    wins_from[name] = (wins_from.get(name) or bits) if ours > speed else None
                    last[name] = bits
                yield f"2^{bits} keys as {shape}", "Mkeys/s", ours, {}, None, speeds
            for name, bits in wins_from.items():
                verdict = f"wins from 2^{bits} keys to" if bits else "loses at"
                self.report.say(
                    f"Against {name}, as {shape}, calling {verdict} 2^{last[name]}, the most tried"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--shrink", type=int, choices=range(7), default=0, help="halve the keys this many times"
    )
    parser.add_argument("--out", type=Path, default=BUILD / "bench")
    options, failed = parser.parse_args(), []

    with Daemon() as daemon:
        info = json.loads(daemon.call("GET", "/v1/info").body)
        report = Report(options.out / "calls", device=info["device"], cpu=info["cpu"])
        if not info["device"]:
            report.say("There is no GPU, so every figure is the CPU engine's")
        torch = find_peer(report, "torch in all its forms", Torch)
        bench = Bench(daemon, bool(info["device"]), torch, options.shrink, report)
        for section in options.sections:
            try:
                for result in getattr(bench, section)():
                    report.add(Result(section, *result))
            except (Exception, SystemExit):  # the other sections are still worth having
                report.say(f"{section} FAILED\n{traceback.format_exc()}")
                failed.append(section)
        report.save()
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
