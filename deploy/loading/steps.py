"""Drives the daemon at one level of load, from several processes, and sums up what it did."""

import argparse
import itertools
import multiprocessing
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from .jobs import Array, Job
from .links import Link, SharedLink
from .progress import Progress

SATURATED = 0.8  # of one core, which is all that a Python process can use
LATE = 0.002  # seconds past its time that a request may be sent by an idle thread
TRICKLING = "load.py: a reply is trickling in past --timeout; giving up"


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    answered: int = 0
    keys: int = 0
    late: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    cpu: float = 0  # cores that a process used; of several, the most
    demand: float = 0  # likewise, with those that its threads waited for

    def add(self, other: "Tally") -> None:
        self.latencies += other.latencies
        self.answered += other.answered
        self.keys += other.keys
        self.late += other.late
        self.errors += other.errors
        self.cpu = max(self.cpu, other.cpu)
        self.demand = max(self.demand, other.demand)

    def is_bottleneck(self, daemon_seconds: float, takes_turns: bool) -> bool:
        """`takes_turns`: each process has one connection, which is idle while the process works."""
        if self.cpu > SATURATED or self.late > self.answered / 20:
            return True
        # On shared or rationed cores a process is saturated long before it has used a whole one.
        # A saturated daemon keeps it off them too, but then accounts for most of the latency.
        saturated = self.demand > (0.5 if takes_turns else SATURATED)
        return saturated and daemon_seconds < sum(self.latencies) / 2


def run_queue_seconds() -> float:
    """How long this thread has waited for a core."""
    return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9


@dataclass
class Portion:
    """One process's part of a step."""

    options: argparse.Namespace
    jobs: list[Job]
    connections: int
    schedule: Iterator[float] | None  # seconds after the start
    progress: Any  # answers so far, in memory shared with the parent
    start: float = 0

    def send(self, link: Link, job: Job, due: float, tally: Tally) -> None:
        try:
            status, reply = link.submit(job)
        except OSError as error:
            link.close()
            status, reply = 0, str(error).encode()
        latency = time.monotonic() - due
        if status != 200:
            detail = re.search(rb'"detail":"(.*)"', reply)
            cause = bytes(detail[1] if detail else reply[:80]).decode(errors="replace")
            tally.errors[f"{status or 'no reply'}: {cause!r}"] += 1
            time.sleep(0 if self.schedule else 0.01)
        elif not job.is_right(reply):
            tally.errors["WRONG ANSWER"] += 1
        else:
            tally.latencies.append(latency)
            tally.answered += 1
            tally.keys += job.keys
            self.progress.value += 1
        if status == 200:
            link.forget()

    def open_link(self, _: int) -> Link:
        link = SharedLink(self.options, self.jobs) if self.options.shared else Link(self.options)
        try:
            link.prepare()
        except OSError:
            link.close()  # the first request tries again, and reports it
        return link

    def drive(self, link: Link) -> tuple[Tally, float]:
        tally, end = Tally(), self.start + self.options.seconds
        time.sleep(max(0, self.start - time.monotonic()))
        waited = run_queue_seconds()
        while (now := time.monotonic()) < end:
            due = self.start + next(self.schedule) if self.schedule else now
            if due >= end:
                break
            if due > now:
                time.sleep(due - now)
                tally.late += time.monotonic() - due > LATE
            self.send(link, random.choice(self.jobs), due, tally)
        link.close()
        return tally, run_queue_seconds() - waited

    def run(self, pipe: Connection) -> None:
        with ThreadPoolExecutor(self.connections) as threads:
            links = list(threads.map(self.open_link, range(self.connections)))
        pipe.send("ready")
        self.start = pipe.recv()

        total, seconds, setup_cpu = Tally(), self.options.seconds, time.process_time()
        with ThreadPoolExecutor(self.connections) as threads:
            tallies, waits = zip(*threads.map(self.drive, links), strict=True)
        elapsed = time.monotonic() - self.start
        for tally in tallies:
            total.add(tally)
        total.cpu = (time.process_time() - setup_cpu) / elapsed
        total.demand = total.cpu + sum(waits) / elapsed
        # Requests that fell due and were never sent have waited at least until now.
        for due in itertools.takewhile(lambda due: due < seconds, self.schedule or ()):
            total.latencies.append(seconds - due)
            total.errors["unsent: every connection was busy"] += 1
        pipe.send(total)


@dataclass
class Step:
    connections: int
    rate: float | None
    requests_per_second: float
    keys_per_second: float
    p50_ms: float | None
    p99_ms: float | None
    errors: dict[str, int]
    jobs_per_batch: float | None
    load_is_bottleneck: bool

    HEADING = "connections     rate  requests/s      keys/s   p50 ms   p99 ms  errors  jobs/batch"

    def line(self) -> str:
        def cell(value: float | None, width: int, style: str) -> str:
            return ("-" if value is None else format(value, style)).rjust(width)

        cells = [
            cell(self.connections, 11, "d") + cell(self.rate, 9, ",.0f"),
            cell(self.requests_per_second, 12, ",.1f") + cell(self.keys_per_second, 12, ".3g"),
            cell(self.p50_ms, 9, ".2f") + cell(self.p99_ms, 9, ".2f"),
            cell(sum(self.errors.values()), 8, "d") + cell(self.jobs_per_batch, 12, ".1f"),
        ]
        notes = [f"    {count} x {cause}" for cause, count in self.errors.items()]
        if self.load_is_bottleneck:
            advice = "give it cores of its own, and more --processes and --connections"
            notes.append(f"    this script was the bottleneck: {advice}")
        return "\n".join(["".join(cells), *notes])


def daemon_counts(options: argparse.Namespace) -> Array:
    """Jobs in batches, batches, and jobs' seconds, from /metrics. Zeros if that is out of reach."""
    link = Link(options)
    try:
        text = link.call("/metrics")[1]
    except OSError:
        text = b""
    link.close()
    # Not upload and download, which a slow client lengthens.
    stages = rb'stage_seconds_sum\{stage="(?:queue|decode|sort|encode)"\}'
    names = [rb"vulkan_batch_jobs_sum", rb"vulkan_batch_jobs_count", stages]
    found = [re.findall(rb"^argsortd_%b (\S+)" % name, text, re.MULTILINE) for name in names]
    return np.array([sum(map(float, values)) for values in found])


def run_step(
    options: argparse.Namespace,
    jobs: list[Job],
    connections: int,
    rate: float | None,
    progress: Progress,
) -> Step:
    context = multiprocessing.get_context("fork")
    count = min(options.processes, connections)
    before, portions, pipes = daemon_counts(options), [], []
    for number in range(count):
        schedule = itertools.count(number / rate, count / rate) if rate else None
        own = len(range(number, connections, count))
        portions.append(Portion(options, jobs, own, schedule, context.RawValue("q")))
        ours, theirs = context.Pipe()
        context.Process(target=portions[-1].run, args=[theirs], daemon=True).start()
        theirs.close()
        pipes.append(ours)

    # Sharing memory can take seconds, so the clock starts once every connection is ready.
    for pipe in pipes:
        if not pipe.poll(3 * options.timeout):
            sys.exit(TRICKLING)
        pipe.recv()
    start = time.monotonic() + 0.1
    for pipe in pipes:
        pipe.send(start)

    total, finish = Tally(), start + options.seconds
    progress.show(0, 0)
    for pipe in pipes:
        while not pipe.poll(0.5):
            elapsed, done = time.monotonic() - start, sum(each.progress.value for each in portions)
            if elapsed > options.seconds + 3 * options.timeout:
                sys.exit(TRICKLING)
            progress.show(elapsed, done)
        finish = max(finish, time.monotonic())
        total.add(pipe.recv())

    batched, batches, daemon_seconds = daemon_counts(options) - before
    p50, p99 = np.percentile(total.latencies, [50, 99]) * 1e3 if total.latencies else (None, None)
    return Step(
        connections=connections,
        rate=rate,
        requests_per_second=total.answered / (finish - start),
        keys_per_second=total.keys / (finish - start),
        p50_ms=p50,
        p99_ms=p99,
        errors=dict(total.errors),
        jobs_per_batch=float(batched / batches) if batches > 0 else None,
        load_is_bottleneck=total.is_bottleneck(
            float(daemon_seconds), not rate and count == connections
        ),
    )
