"""The caller's side of shared memory, without the Python client."""

import fcntl
import json
import mmap
import os
import select
import socket
from pathlib import Path

import numpy as np

from .daemon import RAW

NAME = "shared-by-a-test"
BLANK = 0xEE


def memfd(size, seals=fcntl.F_SEAL_SHRINK, flags=0):
    file = open(os.memfd_create(NAME, os.MFD_ALLOW_SEALING | flags), "r+b", 0)  # noqa: SIM115
    file.truncate(size)
    fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return file


def share_socket(daemon, headers=None):
    return json.loads(daemon.call("GET", "/v1/info", None, headers).body)["share_socket"]


def dial(address):
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + address[1:] if address.startswith("@") else address)
    link.settimeout(60)  # not sooner, or a full backlog would fail the connect
    return link


def send(link, data, files):
    if files:
        socket.send_fds(link, [data], [file.fileno() for file in files])
    else:
        link.sendall(data)


def read_answer(link):
    """None if the daemon hung up without one."""
    try:
        with link.makefile("rb") as stream:
            line = stream.readline()
    except ConnectionResetError:
        return None
    return json.loads(line) if line else None


def is_closed(link, seconds=0):
    """Whether the daemon has hung up, or does so within the time."""
    poll = select.poll()
    poll.register(link, select.POLLRDHUP)
    return bool(poll.poll(1000 * seconds))


def holdings(daemon):
    """What the daemon holds for callers, by its own account and by the kernel's."""
    names = ["shared_regions", "shared_bytes", "shared_waiting", "memory_used_bytes"]
    maps = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    return {**{name: daemon.metric(name) for name in names}, "mappings": maps.count(NAME)}


class Region:
    """Shared until it is closed. Its `bytes` start as BLANK, and outlast it."""

    def __init__(self, address, size, **line):
        self.file, self.link = memfd(size), dial(address)
        self.map = mmap.mmap(self.file.fileno(), size)
        self.bytes = np.frombuffer(self.map, np.uint8)
        self.bytes[:] = BLANK
        send(self.link, json.dumps(line).encode() + b"\n", [self.file])
        answer = read_answer(self.link)
        assert answer and answer.get("size") == size, answer
        self.id = answer["region"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.link.close()
        self.file.close()

    def range(self, offset, length):
        return f"{self.id}:{offset}:{length}"

    def put(self, offset, data):
        self.map[offset : offset + len(data)] = data
        return self.range(offset, len(data))

    def result(self, reply, offset):
        assert (reply.status, reply.body) == (200, b""), reply.body[:300]
        return self.map[offset : offset + int(reply.getheader("Argsortd-Output-Length"))]

    def job(self, keys):
        """The options of a raw argsort of `keys`, from the first half of this to the second."""
        half = len(self.map) // 2
        ranges = {"input": self.put(0, keys.tobytes()), "output": self.range(half, half)}
        self.bytes[half:] = BLANK
        return {"dtype": keys.dtype.name, "cols": keys.shape[-1], **ranges}

    def argsort(self, daemon, keys, **options):
        return daemon.post("argsort", b"", RAW, **self.job(keys), **options)

    def indices(self, reply):
        return np.frombuffer(self.result(reply, len(self.map) // 2), "<u4")
