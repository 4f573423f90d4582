"""Where calls go when they are given no URL and no token."""

import math
import time
from contextlib import closing

from ._common import cancelling, tuning
from ._common.errors import Unavailable
from ._common.machine import find_library
from ._local import backend as local
from ._local.library import HOW_TO_GET_IT

DAEMON_URL = "http://127.0.0.1:8080"
RETRY_SECONDS = 0.1


def is_daemon(url: str) -> bool:
    """It raises OSError if nothing answers in HTTP. Usually nothing listens, and none is loaded."""
    import _socket  # which loads in a fraction of socket's time

    host, port = url.removeprefix("http://").split(":")
    with closing(_socket.socket()) as link:
        link.settimeout(tuning.PROBE_TIMEOUT)
        link.connect((host.encode(), int(port)))  # a str would load the IDNA codec
        from ._daemon import probe

        return probe.is_daemon(url, link.detach())


class Default:
    def __init__(self) -> None:
        self.known, self.until = local.URL, 0.0

    def probe(self) -> None:
        """A program that keeps the question waiting is not asked again, if calls can go on."""
        try:
            self.known = DAEMON_URL if is_daemon(DAEMON_URL) else self.known
            pause = math.inf
        except OSError as cause:
            pause = math.inf if isinstance(cause, TimeoutError) else tuning.PROBE_SECONDS
        if self.known == DAEMON_URL or find_library():
            self.until = time.monotonic() + pause

    def url(self) -> str:
        if (start := time.monotonic()) >= self.until:
            self.probe()
        while not self.until:  # there is no library, and a daemon may be starting
            if time.monotonic() - start > tuning.FIRST_CONTACT:
                raise Unavailable(f"no argsortd daemon answers at {DAEMON_URL}; {HOW_TO_GET_IT}")
            (cancelling.current.get() or time).sleep(RETRY_SECONDS)
            self.probe()
        return self.known


default = Default()
