"""What both clients know of their daemon."""

import operator
import os
from dataclasses import dataclass
from typing import Literal

from ._common import tuning
from ._common.job import Backend
from ._daemon.backend import DaemonBackend
from ._daemon.destination import destination_for

DEFAULT_URL = "http://127.0.0.1:8080"


@dataclass(frozen=True)
class Settings:
    """Where a daemon is. It may be shared between threads, and pickled.

    `url` is http://HOST:PORT, https://HOST:PORT or unix:PATH. If it or `token` is None, each call
    takes it from $ARGSORTD_URL or $ARGSORTD_TOKEN. `timeout` bounds a call, retries included.
    With `share`, large calls to a daemon on this machine go through shared memory. Otherwise a
    large batch of rows may use up to `connections` connections.
    """

    url: str | None = None
    token: str | None = None
    timeout: float = tuning.TIMEOUT
    cafile: str | None = None
    engine: Literal["auto", "vulkan", "cpu"] | None = None
    share: bool = True
    connections: int = tuning.CONNECTIONS

    def __post_init__(self) -> None:
        if operator.index(self.connections) < 1:
            raise ValueError(f"connections must be at least 1, not {self.connections}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"

    def _backend(self) -> Backend:
        url = self.url or os.environ.get("ARGSORTD_URL") or DEFAULT_URL
        token = self.token or os.environ.get("ARGSORTD_TOKEN")
        destination = destination_for(url, token, self.cafile)
        return DaemonBackend(destination, self.share, self.connections, self.timeout)
