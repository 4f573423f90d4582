"""Connections to the daemon, with or without shared memory."""

import argparse
import fcntl
import io
import itertools
import json
import mmap
import os
import re
import socket
import ssl
from urllib.parse import urlsplit

import numpy as np

from .jobs import CONTENT_TYPES, Job, Reply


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
