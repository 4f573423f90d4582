"""Where both clients send their calls."""

import operator
import os
from dataclasses import dataclass
from typing import Literal

from ._common import tuning
from ._common.job import Backend
from ._common.machine import find_library
from ._default import DAEMON_URL, default
from ._local import backend as local


@dataclass(frozen=True)
class Settings:
    """Where calls go. It may be shared between threads, and pickled.

    `url` is http://HOST:PORT, https://HOST:PORT or unix:PATH for a daemon, or local: to sort in
    this process. If it or `token` is None, each call takes it from $ARGSORTD_URL or
    $ARGSORTD_TOKEN. With neither, calls go to the daemon at 127.0.0.1:8080 if there is one, and
    are otherwise local.

    The rest, but for `engine`, are for a daemon. `timeout` bounds a call, retries included. With
    `share`, large calls to a daemon on this machine go through shared memory. Otherwise a large
    batch of rows may use up to `connections` connections.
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

    def _backend(self, needs_one: bool = True) -> Backend:
        url = self.url or os.environ.get("ARGSORTD_URL")
        token = None if url == local.URL else self.token or os.environ.get("ARGSORTD_TOKEN")
        url = url or (default.url() if not token and (needs_one or find_library()) else DAEMON_URL)
        if url == local.URL:
            return local.local_backend()
        from ._daemon.backend import DaemonBackend
        from ._daemon.destination import destination_for

        destination = destination_for(url, token, self.cafile)
        return DaemonBackend(destination, self.share, self.connections, self.timeout)
