"""Pooled HTTP connections that send from, and receive into, the caller's own memory."""

import http.client
import json
import os
import random
import socket
import ssl
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from .errors import Error, RequestError, Unavailable

Bytes = NDArray[np.uint8]

RETRIED_STATUSES = (502, 503, 504)  # the first and last are a proxy's, for a daemon that died
RECYCLED_SIZES = range(2**22, 2**27)
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 2.0
FIRST_CONTACT = 2.0  # an address that has never answered is likelier wrong than restarting


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str):
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


def close_all(connections: list[http.client.HTTPConnection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close()


_spare: list[Bytes] = []


def keep_spare(memory: Bytes) -> None:
    _spare[:] = [memory]


def allocate(size: int) -> Bytes:
    """Fresh pages are slow, so the last large reply's are used again
    once nothing refers to it."""
    if size not in RECYCLED_SIZES:
        return np.empty(size, np.uint8)
    memory = np.empty(0, np.uint8)
    with suppress(IndexError):
        memory = _spare.pop()
    if not size <= len(memory) <= 2 * size:
        memory = np.empty(size, np.uint8)
    body = np.frombuffer(memory.data, np.uint8, size)
    weakref.finalize(body, keep_spare, memory)
    return body


def read_body(response: http.client.HTTPResponse) -> Bytes:
    if response.length is None:
        return np.frombuffer(bytearray(response.read()), np.uint8)
    body = allocate(response.length)
    if response.readinto(body.data) < len(body):
        raise ConnectionError("the reply was cut short")
    response.close()
    return body


def refusal(response: http.client.HTTPResponse, body: Bytes) -> Error:
    detail = response.reason
    with suppress(ValueError, KeyError, TypeError):  # a proxy's page is no problem document
        detail = json.loads(body.tobytes())["detail"]
    kind = Unavailable if response.status in RETRIED_STATUSES else RequestError
    return kind(detail, response.status, response.getheader("X-Request-Id"))


class Transport:
    def __init__(self, url: str, token: str | None, cafile: str | None):
        self.url = url
        self.headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self.is_unix = url.startswith("unix:")
        self.parts = urlsplit(url if "://" in url or self.is_unix else f"http://{url}")
        if self.parts.scheme not in ("http", "https", "unix"):
            raise ValueError(f"{url!r} is not http://HOST:PORT, https://HOST:PORT or unix:PATH")
        self.prefix = "" if self.is_unix else self.parts.path.rstrip("/")
        secure = self.parts.scheme == "https"
        self.tls = ssl.create_default_context(cafile=cafile) if secure else None
        self.idle: list[http.client.HTTPConnection] = []
        self.has_answered = False
        weakref.finalize(self, close_all, self.idle)

    def new_connection(self) -> http.client.HTTPConnection:
        if self.is_unix:
            return UnixConnection(os.path.normpath(self.url.removeprefix("unix:")))
        if self.tls:
            return http.client.HTTPSConnection(self.parts.netloc, context=self.tls)
        return http.client.HTTPConnection(self.parts.netloc)

    def attempt(
        self, target: str, content_type: str, parts: Sequence[memoryview], timeout: float
    ) -> tuple[http.client.HTTPResponse, Bytes]:
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = self.new_connection()
        length = str(sum(part.nbytes for part in parts))
        headers = {**self.headers, "Content-Type": content_type, "Content-Length": length}
        try:
            connection.timeout = timeout
            if connection.sock:
                connection.sock.settimeout(timeout)
            else:
                connection.connect()
            # A refusal may come, and the connection close, before the body is all sent.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request("POST", self.prefix + target, parts, headers)
            response = connection.getresponse()
            body = read_body(response)
        except BaseException:
            connection.close()
            raise
        self.has_answered = True
        if not response.will_close:
            self.idle.append(connection)
        return response, body

    def post(self, target: str, content_type: str, parts: Sequence[Any], timeout: float) -> Bytes:
        """Jobs change nothing, so one that may or may not have run is simply sent again."""
        views = [memoryview(part) for part in parts if len(part)]
        start, pause = time.monotonic(), FIRST_PAUSE
        left = timeout
        while True:
            wait = pause * random.uniform(0.5, 1)
            try:
                response, body = self.attempt(target, content_type, views, left)
            except ssl.SSLCertVerificationError as cause:
                raise RequestError(f"{self.url}: {cause}") from cause
            except (OSError, http.client.HTTPException) as cause:
                close_all(self.idle)  # they are as likely to be dead
                error: Error = Unavailable(f"no reply from argsortd at {self.url}: {cause}")
                error.__cause__ = cause
            else:
                if response.status == http.client.OK:
                    return body
                error = refusal(response, body)
                asked = response.getheader("Retry-After", "")
                wait += int(asked) if asked.isdecimal() else 0

            elapsed = time.monotonic() - start + wait
            left = timeout - elapsed
            hopeless = not self.has_answered and elapsed > FIRST_CONTACT
            if isinstance(error, RequestError) or left <= 0 or hopeless:
                raise error
            time.sleep(wait)
            pause = min(2 * pause, LONGEST_PAUSE)
