"""Pooled connections to one address, and the retrying of what fails on them."""

import json
import os
import random
import socket
import ssl
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from numpy.typing import NDArray

from ..._common import cancelling, tuning
from ..._common.copying import Bytes
from ..._common.errors import Error, RequestError, Unavailable
from .connection import Connection, Reply
from .deadline import Deadline
from .request import RAW, Request

Outcome = TypeVar("Outcome", bound=Reply | None)

RETRIED_STATUSES = (502, 503, 504)  # the first and last are a proxy's, for a daemon that died
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 2.0


def close_all(connections: list[Connection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().link.close()


def hang_up(link: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(link, socket.SHUT_RDWR)  # beneath any TLS


def connect_unix(address: str, timeout: float) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    try:
        link.settimeout(timeout)
        link.connect(address)
    except BaseException:
        link.close()
        raise
    return link


def refusal(reply: Reply) -> Error:
    detail, code = reply.reason.decode("latin-1").strip(), None
    with suppress(ValueError, KeyError, TypeError):  # a proxy's page is no problem document
        problem = json.loads(reply.body.tobytes())
        detail, code = problem["detail"], problem.get("code")
    kind = Unavailable if reply.status in RETRIED_STATUSES else RequestError
    return kind(detail, reply.status, reply.header(b"x-request-id"), code)


class Transport:
    def __init__(self, url: str, token: str | None, cafile: str | None):
        self.url = url
        is_unix = url.startswith("unix:")
        self.path = os.path.normpath(url.removeprefix("unix:")) if is_unix else None
        self.parts = urlsplit(url if "://" in url or is_unix else f"http://{url}")
        if self.parts.scheme not in ("http", "https", "unix"):
            raise ValueError(
                f"{url!r} is not http://HOST:PORT, https://HOST:PORT, unix:PATH or local:"
            )
        self.prefix = "" if is_unix else quote(self.parts.path.rstrip("/"), "/%:@!$&'()*+,;=")
        secure = self.parts.scheme == "https"
        self.tls = ssl.create_default_context(cafile=cafile) if secure else None

        self.token = token.strip() if token else None
        if self.token and not self.token.isprintable():
            raise ValueError("the token is not one line of text")
        host = "localhost" if is_unix else self.parts.netloc
        host = host if host.isascii() else host.encode("idna").decode()
        self.headers = f"Host: {host}\r\nAccept-Encoding: identity\r\n"
        if self.token:
            self.headers += f"Authorization: Bearer {self.token}\r\n"

        self.idle: list[Connection] = []
        self.has_answered = False
        weakref.finalize(self, close_all, self.idle)

    @property
    def port(self) -> int:
        try:
            port = self.parts.port
        except ValueError as cause:
            raise ConnectionError(cause) from cause
        return (443 if self.tls else 80) if port is None else port

    def connect(self, deadline: Deadline) -> socket.socket:
        if self.path:
            return connect_unix(self.path, deadline.left())
        host = self.parts.hostname or ""
        link = socket.create_connection((host, self.port), deadline.left())
        try:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            link.settimeout(deadline.left())
            return self.tls.wrap_socket(link, server_hostname=host) if self.tls else link
        except BaseException:
            link.close()
            raise

    def exchange(
        self, head: str, parts: Sequence[NDArray[Any]], into: Bytes | None, deadline: Deadline
    ) -> Reply:
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = Connection(self.connect(deadline))
        cancellation = cancelling.current.get()
        try:
            with (
                cancellation.watching(partial(hang_up, connection.link))
                if cancellation
                else nullcontext()
            ):
                reply = connection.exchange(head.encode("latin-1"), parts, into, deadline)
        except BaseException as cause:
            connection.link.close()
            if isinstance(cause, OSError):
                close_all(self.idle)  # they are as likely to be dead
            raise
        self.has_answered = True
        if connection.is_reusable:
            self.idle.append(connection)
        else:
            connection.link.close()
        return reply

    def ask(self, method: str, target: str, deadline: Deadline) -> Reply:
        """For a request that has no body."""
        head = f"{method} {self.prefix}{target} HTTP/1.1\r\n{self.headers}"
        head += f"Content-Type: {RAW}\r\nContent-Length: 0\r\n\r\n" if method == "POST" else "\r\n"
        if self.idle:
            with suppress(ConnectionError, ssl.SSLEOFError):  # it may have closed while idle
                return self.exchange(head, (), None, deadline)
        return self.exchange(head, (), None, deadline)

    def post(self, request: Request, deadline: Deadline) -> Reply:
        head = (
            f"POST {self.prefix}{request.target} HTTP/1.1\r\n{self.headers}"
            f"Content-Type: {request.content_type}\r\nContent-Length: {request.body.size}\r\n\r\n"
        )
        return self.exchange(head, request.body.parts(), request.into, deadline)

    def persist(self, attempt: Callable[[], Outcome], deadline: Deadline) -> Outcome:
        """Calls `attempt` until it succeeds, or bows out with None.

        Jobs change nothing, so one that may or may not have run is simply sent again.
        """
        start, pause = time.monotonic(), FIRST_PAUSE
        while True:
            try:
                reply = attempt()
            except ssl.SSLCertVerificationError as cause:
                raise RequestError(f"{self.url}: {cause}") from cause
            except OSError as cause:
                error: Error = Unavailable(f"no reply from argsortd at {self.url}: {cause}")
                error.__cause__, asked = cause, ""
            else:
                if reply is None or reply.status == 200:
                    return reply
                error, asked = refusal(reply), reply.header(b"retry-after") or ""

            wait = pause * random.uniform(0.5, 1) + (int(asked) if asked.isdecimal() else 0)
            then = time.monotonic() + wait
            hopeless = not self.has_answered and then - start > tuning.FIRST_CONTACT
            if isinstance(error, RequestError) or then >= deadline.end or hopeless:
                raise error
            del error  # its traceback would keep the attempt's memory until a collection
            (cancelling.current.get() or time).sleep(wait)
            pause = min(2 * pause, LONGEST_PAUSE)
