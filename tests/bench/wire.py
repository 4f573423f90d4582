"""Clients that cost as little as possible: a bare socket with a reused buffer, and wrk."""

import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from support.daemon import RAW


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.buffer = np.empty(0, np.uint8)

    def post(self, target, body, kind=RAW):
        """The reply, which the next call overwrites."""
        body = memoryview(body).cast("B")
        head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
        head = f"{head}Content-Length: {len(body)}\r\n\r\n".encode()
        for part in [head + body] if len(body) < 2**16 else [head, body]:
            self.socket.sendall(part)
        self.head, _, first = self.socket.recv(8192).partition(b"\r\n\r\n")
        if not self.head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"{target}: {self.head} {first}")
        length = int(re.search(rb"Content-Length: (\d+)", self.head)[1])
        if length > len(self.buffer):
            self.buffer = np.empty(length, np.uint8)
        view, filled = self.buffer.data[:length], len(first)
        view[:filled] = first
        while filled < length:
            if not (received := self.socket.recv_into(view[filled:], 0, socket.MSG_WAITALL)):
                raise SystemExit(f"{target}: the reply was cut short")
            filled += received
        return self.buffer[:length]


def race(calls, seconds, least=5):
    """Each call's median time. They take turns, in bursts, so that noise falls on all alike."""
    times, deadline = [[] for _ in calls], None
    while not deadline or len(times[0]) < least or time.perf_counter() < deadline:
        for call, own in zip(calls, times, strict=True):
            burst_end = time.perf_counter() + 0.005
            while (start := time.perf_counter()) < burst_end:
                call()
                own.append(time.perf_counter() - start)
        if not deadline:  # that was the warm-up
            times, deadline = [[] for _ in calls], time.perf_counter() + seconds
    return [float(np.median(own)) for own in times]


def wrk(port, target, body, connections, threads, seconds, meanwhile):
    """Requests a second. `meanwhile` checks answers while the load is on."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text(
            f'wrk.method = "POST"\nwrk.headers["Content-Type"] = "{RAW}"\n'
            f'wrk.body = io.open("{folder}/body", "rb"):read("*a")\n'
        )
        command = [
            "wrk",
            f"-c{connections}",
            f"-t{threads}",
            f"-d{seconds}s",
            f"-s{folder}/post.lua",
        ]
        with subprocess.Popen(
            [*command, f"http://127.0.0.1:{port}{target}"], stdout=subprocess.PIPE
        ) as run:
            while run.poll() is None:
                meanwhile()
                time.sleep(0.05)
            report = run.stdout.read().decode()
    if run.returncode or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    return float(re.search(r"Requests/sec: *([\d.]+)", report)[1])


@contextmanager
def serving(*command):
    """The port of a server that prints its address."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline().split(b":")[1])
        finally:
            process.kill()
