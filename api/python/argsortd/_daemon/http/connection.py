"""HTTP/1.1 on one socket. With http.client or h11, a small call takes 1.7 or 2.1 times as long."""

import re
import socket
import ssl
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.copying import Bytes, bytes_of
from .deadline import Deadline
from .reply_memory import allocate

READ_SIZE = 2**14
JOINED_SIZE = 2**16  # smaller parts are cheaper to copy than to send one by one
LONGEST_HEAD = 2**16

END_OF_HEAD = re.compile(rb"\n\r?\n")
END_OF_LINE = re.compile(rb"\n")
STATUS_LINE = re.compile(rb"HTTP/1\.(\d) +(\d{3})\b *([^\r\n]*)")
FRAMING = re.compile(rb"\n(content-length|transfer-encoding|connection):[ \t]*([^\r\n]*)")
CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+")

NOTHING: Bytes = np.empty(0, np.uint8)


class Reply:
    __slots__ = ("body", "head", "is_modern", "lowered", "reason", "status")

    def __init__(self, head: bytes):
        line = STATUS_LINE.match(head)
        if not line:
            raise ConnectionError(f"the reply is not HTTP: {head[:40]!r}")
        self.head = head
        self.lowered = head.lower()
        self.is_modern = line[1] != b"0"
        self.status = int(line[2])
        self.reason = line[3]
        self.body = NOTHING

    def header(self, name: bytes) -> str | None:
        """`name` is in lower case."""
        start = self.lowered.find(b"\n%b:" % name)
        if start < 0:
            return None
        return self.head[start + len(name) + 2 :].partition(b"\n")[0].strip().decode("latin-1")


class Connection:
    def __init__(self, link: socket.socket):
        self.link = link
        self.unread = b""
        self.is_reusable = True
        self.deadline = Deadline(0)

    def timed(self) -> socket.socket:
        """The socket, whose next operation may take what is left of the call's time."""
        self.link.settimeout(self.deadline.left())
        return self.link

    def exchange(
        self, head: bytes, parts: Sequence[NDArray[Any]], into: Bytes | None, deadline: Deadline
    ) -> Reply:
        """A successful reply's body lands in `into`, if that is given and is of its size."""
        self.deadline = deadline
        try:
            self.send(head, parts)
        except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            # A refusal may come, and the connection close, before the body is all sent.
            self.is_reusable = False
        reply = Reply(self.read_until(END_OF_HEAD))
        while reply.status < 200:
            reply = Reply(self.read_until(END_OF_HEAD))
        reply.body = self.read_body(reply, into if reply.status == 200 else None)
        if self.unread:
            self.is_reusable = False
        return reply

    def send(self, head: bytes, parts: Sequence[NDArray[Any]]) -> None:
        joined = bytearray(head)
        for part in parts:
            is_small = part.nbytes < JOINED_SIZE
            if is_small:
                joined += part.tobytes()
            if joined and (not is_small or len(joined) >= JOINED_SIZE):
                self.send_all(joined)
                joined.clear()
            if not is_small:
                self.send_all(bytes_of(part).data)
        if joined:
            self.send_all(joined)

    def send_all(self, data: Any) -> None:
        """Over TLS, sendall would give each record the whole timeout."""
        sent = self.timed().send(data)
        while sent < len(data):
            sent += self.timed().send(memoryview(data)[sent:])

    def read_until(self, end: re.Pattern[bytes]) -> bytes:
        text = self.unread or self.timed().recv(READ_SIZE)
        while not (found := end.search(text)):
            if len(text) > LONGEST_HEAD:
                raise ConnectionError("the reply's headers do not end")
            if not (more := self.timed().recv(READ_SIZE)):
                raise ConnectionError("the connection closed without a whole reply")
            text += more
        self.unread = text[found.end() :]
        return text[: found.start()]

    def fill(self, memory: Bytes) -> Bytes:
        view = memory.data
        filled = min(len(self.unread), len(view))
        view[:filled], self.unread = self.unread[:filled], self.unread[filled:]
        while filled < len(view):
            if not (count := self.timed().recv_into(view[filled:])):
                raise ConnectionError("the reply was cut short")
            filled += count
        return memory

    def read_chunks(self) -> Bytes:
        chunks = [NOTHING]
        while True:
            if not (digits := CHUNK_SIZE.match(self.read_until(END_OF_LINE))):
                raise ConnectionError("a chunk of the reply has no size")
            if not (size := int(digits[0], 16)):
                break
            chunks.append(self.fill(np.empty(size, np.uint8)))
            self.read_until(END_OF_LINE)
        while self.read_until(END_OF_LINE).strip():  # trailers
            pass
        return np.concatenate(chunks)

    def read_to_close(self) -> Bytes:
        self.is_reusable = False
        body, self.unread = bytearray(self.unread), b""
        while more := self.timed().recv(JOINED_SIZE):
            body += more
        return np.frombuffer(body, np.uint8)

    def read_body(self, reply: Reply, into: Bytes | None) -> Bytes:
        framing = dict(FRAMING.findall(reply.lowered))
        if not reply.is_modern or b"close" in framing.get(b"connection", b""):
            self.is_reusable = False
        length = framing.get(b"content-length", b"").rstrip()
        if reply.status in (204, 304):
            return NOTHING
        if b"chunked" in framing.get(b"transfer-encoding", b""):
            return self.read_chunks()
        if not length.isdigit():
            return self.read_to_close()
        size = int(length)
        return self.fill(into if into is not None and len(into) == size else allocate(size))
