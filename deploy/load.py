#!/usr/bin/env python3
"""Loads an argsortd deployment, checks every reply against numpy, and reports what it sustained.

Each step runs for --seconds, at one level of --connections or at one --rate. With several formats,
dtypes or shapes, requests are drawn from all their combinations. Progress goes to standard error.
Needs Linux and numpy; --plot also needs matplotlib, and the arrow format pyarrow. Exits 1 on a
wrong answer, and 2 if a step got no answer.
"""

import argparse
import fcntl
import io
import itertools
import json
import math
import mmap
import multiprocessing
import os
import random
import re
import socket
import ssl
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO
from urllib.parse import urlencode, urlsplit

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Array = NDArray[Any]
Reply = bytes | memoryview

CONTENT_TYPES = {
    "raw": "application/octet-stream",
    "npy": "application/x-npy",
    "json": "application/json",
    "arrow": "application/vnd.apache.arrow.stream",
}
DTYPES = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += ["float16", "float32", "float64"]
ROUTES = ["argsort", "sort", "unique", "quantile"]
PLAIN = {"route": ["argsort"], "format": ["raw"], "dtype": ["float32"], "shape": ["1024"]}
MIXED = {
    "route": ROUTES,
    "format": ["raw", "npy", "json"],
    "dtype": ["int16", "int64", "float32", "float64"],
    "shape": ["16", "1000", "1000", "64x256", "50x~300", "100000"],
}
SATURATED = 0.8  # of one core, which is all that a Python process can use
LATE = 0.002  # seconds past its time that a request may be sent by an idle thread
TRICKLING = "load.py: a reply is trickling in past --timeout; giving up"
LOG_EVERY = 10  # seconds between lines of progress, when they do not go to a terminal


@dataclass(frozen=True)
class Shape:
    rows: int
    length: int
    ragged: bool

    def __str__(self) -> str:
        rows = f"{self.rows}x{'~' * self.ragged}" if self.rows > 1 or self.ragged else ""
        return f"{rows}{self.length}"


def parse_shape(text: str) -> Shape:
    match = re.fullmatch(r"(?:([1-9]\d*)x(~?))?([1-9]\d*)", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not LENGTH, ROWSxLENGTH or ROWSx~LENGTH")
    return Shape(int(match[1] or 1), int(match[3]), bool(match[2]))


def random_keys(dtype: str, count: int, rng: np.random.Generator) -> Array:
    if dtype.startswith("float"):
        return rng.standard_normal(count, np.float64).astype(dtype)
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def encode(form: str, rows: list[Array], shape: Shape, query: dict[str, Any]) -> bytes:
    keys, lengths = np.concatenate(rows), np.array([len(row) for row in rows], "<u4")
    if form == "json":
        return json.dumps([row.tolist() for row in rows], separators=(",", ":")).encode()
    if form == "raw":
        query.update({"ragged": shape.rows} if shape.ragged else {"cols": shape.length})
        return (lengths.tobytes() if shape.ragged else b"") + keys.tobytes()
    sink = io.BytesIO()
    if form == "npy":
        np.save(sink, keys.reshape(shape.rows, shape.length))
        return sink.getvalue()
    import pyarrow as pa

    table = pa.table({"keys": pa.LargeListArray.from_arrays([0, *np.cumsum(lengths)], keys)})
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return sink.getvalue()


Kind = tuple[str, str, str, Shape]  # route, format, dtype


def decode(form: str, reply: bytes, dtype: np.dtype[Any]) -> Array:
    if form == "raw":
        return np.frombuffer(reply, dtype)
    if form == "npy":
        return np.ravel(np.load(io.BytesIO(reply)))
    if form == "json":
        answer = json.loads(reply)
        columns = [np.array(list(itertools.chain(*rows)), dtype) for rows in answer.values()]
    else:
        import pyarrow as pa

        table = pa.ipc.open_stream(reply).read_all().combine_chunks()
        columns = [np.asarray(column.chunk(0).flatten()) for column in table.columns]
    return np.stack(columns, 1).ravel()


def right_answer(route: str, row: Array, options: argparse.Namespace) -> Array:
    page = slice(options.offset, options.limit and (options.offset or 0) + options.limit)
    if route == "quantile":
        return np.quantile(row.astype(float) if len(row) else np.nan, [0.5])
    if route == "unique":
        return np.stack(np.unique(row, True, return_counts=True)[1:], 1)[page].astype("<u4").ravel()
    order = np.argsort(row, kind="stable")[page]
    return row[order] if route == "sort" else order.astype("<u4")


class Job:
    """One request, and the means to tell whether a reply to it is right."""

    def __init__(self, kind: Kind, seed: int, options: argparse.Namespace):
        route, form, dtype, shape = kind
        rng = np.random.default_rng(seed)
        spread = shape.length * shape.ragged
        lengths = shape.length + rng.integers(-spread, spread + 1, shape.rows)
        rows = np.split(random_keys(dtype, int(lengths.sum()), rng), np.cumsum(lengths)[:-1])
        self.expected = np.concatenate([right_answer(route, row, options) for row in rows])
        query = {"dtype": dtype, "engine": options.engine}
        if route == "quantile":
            query |= {"q": 0.5}
        else:
            query |= {"limit": options.limit, "offset": options.offset}
        self.form, self.keys = form, int(lengths.sum())
        self.body = encode(form, rows, shape, query)
        given = {name: value for name, value in query.items() if value is not None}
        self.target = f"/v1/{route}?{urlencode(given)}"
        width = 26 if form == "json" else self.expected.itemsize
        self.longest_reply = width * len(self.expected) + 16 * shape.rows + 4096
        self.right_reply: bytes | None = None

    def is_right(self, reply: Reply) -> bool:
        # Decoding is slow, so a reply that has passed once is then matched byte for byte. That is
        # by startswith, as == is slow on a memoryview.
        known = self.right_reply
        if known is None or len(known) != len(reply) or not known.startswith(reply):
            reply = bytes(reply)
            try:
                answer = decode(self.form, reply, self.expected.dtype)
                if not np.array_equal(answer, self.expected, equal_nan=True):
                    return False
            except (ValueError, LookupError, TypeError, OverflowError, EOFError, StopIteration):
                return False
            self.right_reply = reply
        return True


def make_jobs(options: argparse.Namespace) -> list[Job]:
    kinds = [
        (route, form, dtype, shape)
        for route, form, dtype, shape in itertools.product(
            options.route, options.format, options.dtype, options.shape
        )
        if not (form == "npy" and shape.ragged)
        and not (form in ("raw", "npy") and route == "unique" and shape.rows > 1)
    ]
    if not kinds:
        sys.exit(
            "load.py: nothing to send: npy cannot be ragged, and raw or npy unique takes one row"
        )
    # Unlike jobs of one kind show if replies are ever swapped.
    return [Job(kind, seed, options) for seed, kind in enumerate(kinds * (1 + (len(kinds) < 4)))]


class Link:
    """One kept-alive connection. http.client would take longer than most jobs do."""

    def __init__(self, options: argparse.Namespace):
        self.options = options
        self.unix = options.url.removeprefix("unix:") if options.url.startswith("unix:") else None
        self.url = urlsplit("http://localhost" if self.unix else options.url)
        self.headers = f"Host: {self.url.netloc}\r\n"
        # The daemon's own file may hold several, one a line.
        tokens = options.token_file.read_text() if options.token_file else ""
        self.token = tokens.strip().partition("\n")[0].strip()
        if self.token:
            self.headers += f"Authorization: Bearer {self.token}\r\n"
        self.reply_headers = b""
        self.stream: io.BufferedReader | None = None

    def connect(self) -> io.BufferedReader:
        secure = self.url.scheme == "https"
        if self.unix:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(self.options.timeout)
            self.socket.connect(self.unix)
        else:
            address = self.url.hostname, self.url.port or (443 if secure else 80)
            self.socket = socket.create_connection(address, self.options.timeout)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if secure:
            context = ssl.create_default_context(cafile=self.options.cafile)
            self.socket = context.wrap_socket(self.socket, server_hostname=self.url.hostname)
        return self.socket.makefile("rb")

    def close(self) -> None:
        if self.stream:
            self.stream.close()
            self.socket.close()
        self.stream = None

    def prepare(self) -> None:
        """Does what should not count as a request's time."""

    def submit(self, job: Job) -> tuple[int, Reply]:
        return self.call(job.target, job.form, job.body)

    def forget(self) -> None:
        """Sees that the last reply cannot pass for the next."""

    def call(self, target: str, form: str | None = None, body: bytes = b"") -> tuple[int, bytes]:
        stream = self.stream = self.stream or self.connect()
        head = f"{'POST' if form else 'GET'} {self.url.path.rstrip('/')}{target} HTTP/1.1\r\n"
        if form:
            head += f"Content-Type: {CONTENT_TYPES[form]}\r\nContent-Length: {len(body)}\r\n"
        opening = f"{head}{self.headers}\r\n".encode()
        for part in [opening + body] if len(body) < 2**16 else [opening, body]:
            self.socket.sendall(part)

        lines = []
        while (line := stream.readline()).strip():
            lines.append(line.lower())
        headers = self.reply_headers = b"".join(lines)
        found = re.match(rb"http/\S+ (\d+).*\ncontent-length: *(\d+)", headers, re.DOTALL)
        if not found or len(reply := stream.read(int(found[2]))) < int(found[2]):
            raise ConnectionError("the connection closed before a whole reply")
        if b"\nconnection: close" in headers:
            self.close()
        return int(found[1]), reply


class SharedLink(Link):
    """A connection with a region of its own, which holds every job's body and then one reply."""

    def __init__(self, options: argparse.Namespace, jobs: list[Job]):
        super().__init__(options)
        pages = [-(-len(job.body) // mmap.PAGESIZE) * mmap.PAGESIZE for job in jobs]
        *starts, self.output = itertools.accumulate(pages, initial=0)
        self.starts = dict(zip(jobs, starts, strict=True))
        self.capacity = max(job.longest_reply for job in jobs)
        self.loan: socket.socket | None = None

    def share_socket(self) -> str:
        status, info = self.call("/v1/info")
        if status != 200:
            raise ConnectionError(f"/v1/info answered {status}")
        address: str | None = json.loads(info).get("share_socket")
        if not address:
            raise ConnectionError("the daemon does not share memory: see its --max-shared")
        return f"{self.unix}.share" if self.unix else address

    def prepare(self) -> None:
        if self.loan:
            return
        address, size = self.share_socket(), self.output + self.capacity
        line = json.dumps({"token": self.token} if self.token else {}) + "\n"
        with open(os.memfd_create("load", os.MFD_ALLOW_SEALING), "r+b") as file:
            file.truncate(size)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            self.memory = mmap.mmap(file.fileno(), size)
            self.loan = socket.socket(socket.AF_UNIX)
            self.loan.settimeout(self.options.timeout)
            if self.loan.connect_ex(re.sub("^@", "\0", address)):
                raise ConnectionError(f"cannot reach {address}: is the daemon on this node?")
            socket.send_fds(self.loan, [line.encode()], [file.fileno()])
        with self.loan.makefile("rb") as stream:
            answer = json.loads(stream.readline() or "{}")
        if "region" not in answer:
            raise ConnectionError(f"the daemon refused the memory: {answer.get('detail')}")
        self.region = answer["region"]
        for job, start in self.starts.items():
            self.memory[start : start + len(job.body)] = job.body
        self.written = np.frombuffer(self.memory, np.uint8, offset=self.output)

    def close(self) -> None:
        super().close()
        if self.loan:
            self.loan.close()
        self.loan = None

    def submit(self, job: Job) -> tuple[int, Reply]:
        self.prepare()
        ranges = f"input={self.region}:{self.starts[job]}:{len(job.body)}"
        ranges += f"&output={self.region}:{self.output}:{self.capacity}"
        status, reply = self.call(f"{job.target}&{ranges}", job.form)
        if status != 200:
            if status == 410:
                self.close()
            return status, reply
        found = re.search(rb"\nargsortd-output-length: *(\d+)", self.reply_headers)
        if not found:
            raise ConnectionError("the reply was not put in shared memory")
        self.written = np.frombuffer(self.memory, np.uint8, int(found[1]), self.output)
        return status, self.written.data

    def forget(self) -> None:
        self.written.fill(0xFF)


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


class Progress:
    """Of one step. A terminal gets one line that is rewritten, and a log a line now and then."""

    def __init__(self, stream: TextIO, name: str, seconds: float):
        self.stream, self.name, self.seconds = stream, name, seconds
        self.logged, self.width = 0, 0

    def show(self, elapsed: float, answered: int) -> None:
        clock = f"{max(elapsed, 0):.0f} of {self.seconds:g} s"
        if elapsed > self.seconds:
            clock = "awaiting the last replies"
        line = f"{self.name}: {clock}, {answered:,} answered"
        if self.stream.isatty():
            # A line that wrapped could not be rewritten.
            line = line[: (os.get_terminal_size(self.stream.fileno()).columns or 80) - 1]
            print(f"\r{line:{self.width}}", end="", file=self.stream, flush=True)
            self.width = len(line)
        elif elapsed // LOG_EVERY > self.logged:
            print(line, file=self.stream, flush=True)
            self.logged = int(elapsed // LOG_EVERY)

    def close(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=self.stream, flush=True)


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


def label_of(step: Step) -> str:
    lines = [f"{step.rate:,.10g}/s on"] if step.rate else []
    lines.append(f"{step.connections:,} connection{'s' * (step.connections > 1)}")
    if errors := sum(step.errors.values()):
        lines.append(f"{errors:,} error{'s' * (errors > 1)}")
    if step.load_is_bottleneck:
        lines.append("(limited by load.py)")
    return "\n".join(lines)


def workload_of(options: argparse.Namespace) -> str:
    kinds = {name: ", ".join(map(str, dict.fromkeys(getattr(options, name)))) for name in PLAIN}
    kinds |= {name: getattr(options, name) for name in ("offset", "limit", "engine")}
    parts = [f"{name} {value}" for name, value in kinds.items() if value]
    return "; ".join([*parts, *["shared memory"] * options.shared, f"{options.seconds:g} s a step"])


def plot(steps: list[Step], options: argparse.Namespace) -> "Figure":
    """By rising load, as a curve of latency against throughput doubles back once saturated."""
    from matplotlib.figure import Figure

    steps = sorted(steps, key=lambda step: (step.connections, step.rate or 0))
    figure = Figure((max(8, 1 + 1.3 * len(steps)), 6), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    # Each count of connections has its own line through the rates.
    sweeps = itertools.groupby(enumerate(steps), lambda at: at[1].rate and at[1].connections)
    for _, sweep in sweeps:
        places, members = zip(*sweep, strict=True)
        for axes, name, color, lift, values in (
            (upper, "answered", "C2", 7, [step.requests_per_second for step in members]),
            (lower, "p99", "C1", 7, [step.p99_ms for step in members]),
            (lower, "p50", "C0", -14, [step.p50_ms for step in members]),
        ):
            axes.plot(places, values, "o-", color=color, label=None if places[0] else name)
            for point in zip(places, values, strict=True):
                text = f"{point[1]:,.0f}" if point[1] >= 100 else f"{point[1]:.3g}"
                axes.annotate(text, point, (0, lift), textcoords="offset points", ha="center")

    figure.suptitle(f"Throughput and latency of {options.url}", weight="bold", parse_math=False)
    upper.set_title(textwrap.fill(workload_of(options), 100), fontsize=9)
    most = max(step.requests_per_second for step in steps)
    upper.set(ylabel="requests answered a second", ylim=(0, 1.2 * most))
    lower.set(ylabel="latency (ms)", yscale="log", ymargin=0.2, xlim=(-0.5, len(steps) - 0.5))
    lower.set_xticks(range(len(steps)), [label_of(step) for step in steps], fontsize=9)
    lower.legend()
    return figure


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above zero")
    return float(text)


def count_of(text: str) -> int:
    positive(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--url", default="http://127.0.0.1:8080", help="or https://..., or unix:PATH")
    add("--token-file", type=Path, help="holds the bearer token; of several, the first is used")
    add("--cafile", help="the certificate authority to trust")
    add("--connections", nargs="+", type=count_of, help="default: 1 4 16 64; with --rate, 64")
    add("--rate", nargs="+", type=positive, help="requests/s; latency counts from each one's time")
    add("--seconds", type=positive, default=5, help="of each step (default: 5)")
    add("--timeout", type=positive, default=30, help="of one request (default: 30)")
    add("--processes", type=count_of, default=max(1, (os.cpu_count() or 2) // 2))
    add("--format", nargs="+", choices=CONTENT_TYPES, help="default: raw")
    add("--dtype", nargs="+", choices=DTYPES, metavar="DTYPE", help="default: float32")
    add("--shape", nargs="+", type=parse_shape, help="1024 (default), 64x1024, or ragged 64x~1024")
    add(
        "--mixed",
        action="store_true",
        help="default to many routes, formats, dtypes and shapes at once",
    )
    add("--shared", action="store_true", help="keep bodies and replies in shared memory")
    add("--route", nargs="+", choices=ROUTES)
    add("--offset", type=int)
    add("--limit", type=count_of, help="results to keep of each row")
    add("--engine", choices=["auto", "vulkan", "cpu"])
    add("--json", type=Path, help="write the results here")
    add("--plot", type=Path, help="draw each step's throughput and latency here")
    options = parser.parse_args()

    if not re.match("https?://|unix:", options.url):
        options.url = f"http://{options.url}"
    if options.token_file and not os.access(options.token_file, os.R_OK):
        parser.error(f"cannot read {options.token_file}")
    usual = MIXED if options.mixed else PLAIN
    options.route = options.route or usual["route"]
    options.format = options.format or usual["format"]
    options.dtype = options.dtype or usual["dtype"]
    options.shape = options.shape or [parse_shape(text) for text in usual["shape"]]
    options.connections = options.connections or ([64] if options.rate else [1, 4, 16, 64])
    return options


def main() -> int:
    options = parse_options()
    jobs, steps = make_jobs(options), []
    if options.shared:
        try:
            with closing(SharedLink(options, jobs)) as link:
                link.prepare()
        except OSError as error:
            print(f"load.py: --shared: {error}", file=sys.stderr)
            return 2
    print(Step.HEADING, flush=True)
    loads = list(itertools.product(options.connections, options.rate or [None]))
    for number, (connections, rate) in enumerate(loads, 1):
        name = f"step {number} of {len(loads)}"
        with closing(Progress(sys.stderr, name, options.seconds)) as progress:
            steps.append(run_step(options, jobs, connections, rate, progress))
        print(steps[-1].line(), flush=True)
        if not steps[-1].requests_per_second:
            break
    if options.json:
        options.json.write_text(json.dumps({"steps": [asdict(step) for step in steps]}, indent=1))
    if any("WRONG ANSWER" in step.errors for step in steps):
        return 1
    if not steps[-1].requests_per_second:
        return 2
    if options.plot:
        plot(steps, options).savefig(options.plot)
    return 0


if __name__ == "__main__":
    sys.exit(main())
