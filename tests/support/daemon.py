"""Runs the real daemon on loopback, for tests, drills and benchmarks."""

import http.client
import io
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
EMULATOR = os.environ.get(
    "EMULATOR", ""
).split()  # for a daemon that was built for another processor

JSON = "application/json"
LINES = "application/x-ndjson"
RAW = "application/octet-stream"
NPY = "application/x-npy"
ARROW = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)
    return result


def reserved_port():
    """It refuses connections until a server is told to listen there. It stays bound for as long as
    this process lives, so the kernel gives it to no socket that asks for any port."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    held.bind(("127.0.0.1", 0))
    port = held.getsockname()[1]
    held.detach()
    return port


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def arrow_bytes(data, writer="new_stream", **options):
    """A table, or a list of batches."""
    import pyarrow as pa

    parts, sink = data if isinstance(data, list) else [data], io.BytesIO()
    with getattr(pa.ipc, writer)(
        sink, parts[0].schema, options=pa.ipc.IpcWriteOptions(**options)
    ) as out:
        for part in parts:
            out.write(part)
    return sink.getvalue()


def arrow_file_bytes(data, **options):
    return arrow_bytes(data, "new_file", **options)


def read_reply(source):
    """From an HTTP connection or a bare socket. The reply gains `body`, and a problem's fields."""
    if isinstance(source, socket.socket):
        reply = http.client.HTTPResponse(source)
        reply.begin()
    else:
        reply = source.getresponse()
    reply.body = reply.read()
    if reply.getheader("Content-Type") == "application/problem+json" and reply.body:
        problem = json.loads(reply.body)
        reply.code, reply.detail = problem["code"], problem["detail"]
    return reply


class Daemon:
    """Leaving it drains it, and fails unless it exits 0 having written nothing but its log."""

    def __init__(self, *flags, env=None, preexec_fn=None, program="argsortd"):
        self.output = tempfile.TemporaryFile("a+")  # noqa: SIM115
        defaults = ["--listen", "127.0.0.1:0", "--pipeline-cache", BUILD / "pipelines.cache"]
        self.process = subprocess.Popen(
            [*EMULATOR, BUILD / program, *defaults, *map(str, flags)],
            stdout=self.output,
            stderr=self.output,
            env={**os.environ, **(env or {})},
            preexec_fn=preexec_fn,
        )
        ready = wait_until(self.announcement, 600)
        self.url, self.port = ready[1], int(ready[2] or 0)

    def announcement(self):
        assert self.process.poll() is None, self.text()
        return re.search(r"^Try: .* (\w+://[^:/]+(?::(\d+))?)/v1/argsort$", self.text(), re.M)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        with self.output:
            stray = [line for line in self.text().splitlines() if not line.startswith(("{", "Try"))]
            assert status == 0 and not stray, self.text()[-6000:]

    def text(self):
        return os.pread(self.output.fileno(), 2**26, 0).decode()

    def log(self):
        return [json.loads(line) for line in self.text().splitlines() if line.startswith("{")]

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)

    def call(self, method, path, body=None, headers=None):
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            return read_reply(connection)
        finally:
            connection.close()

    def begin(self, length, query="dtype=int32", extra=""):
        """A socket on which only a raw job's headers have been sent."""
        link = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = f"POST /v1/argsort?{query} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {RAW}\r\n"
        link.sendall(f"{head}Content-Length: {length}\r\n{extra}\r\n".encode())
        return link

    def post(self, route, body, kind=JSON, headers=None, **options):
        if isinstance(body, (list, dict)):
            body = json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        path = f"/v1/{route}?{urlencode(options, doseq=True)}"
        return self.call("POST", path, body, {"Content-Type": kind, **(headers or {})})

    def ok(self, *arguments, **options):
        reply = self.post(*arguments, **options)
        assert reply.status == 200, reply.body
        return reply.body

    def json(self, route, body, **options):
        return json.loads(self.ok(route, body, **options))

    def raw(self, keys, **options):
        body = self.ok("argsort", keys.tobytes(), RAW, dtype=keys.dtype.name, **options)
        return np.frombuffer(body, "<u4")

    def npy(self, route, array, **options):
        return np.load(io.BytesIO(self.ok(route, npy_bytes(array), NPY, **options)))

    def arrow(self, route, data, **options):
        """The reply's one column."""
        import pyarrow as pa

        body = data if isinstance(data, bytes) else arrow_bytes(data)
        table = pa.ipc.open_stream(self.ok(route, body, ARROW, **options)).read_all()
        table.validate(full=True)
        assert table.column_names == ["ranks" if route == "rank" else "indices"]
        return table.column(0)

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        text = self.call("GET", "/metrics").body.decode()
        series = re.findall(rf"^argsortd_{name}(\{{.*\}})? (\S+)$", text, re.M)
        assert series, f"there is no metric {name}"
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for has, value in series if all(each in has for each in wanted))

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))
