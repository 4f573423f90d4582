"""Asks whatever has accepted a connection whether it is a daemon."""

import json
import socket
from contextlib import suppress

from .._common import tuning
from .http.deadline import Deadline
from .http.transport import Transport

# What a daemon may say in place of its description.
DAEMONS_REFUSALS = ("unauthorized", "busy", "not_ready")


class Connected(Transport):
    def __init__(self, url: str, link: socket.socket):
        super().__init__(url, None, None)
        self.link = link

    def connect(self, deadline: Deadline) -> socket.socket:
        return self.link


def is_daemon(url: str, descriptor: int) -> bool:
    """It closes the socket, and raises OSError if nothing answers in HTTP."""
    with socket.socket(fileno=descriptor) as link:
        reply = Connected(url, link).ask("GET", "/v1/info", Deadline(tuning.PROBE_TIMEOUT))
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        said = json.loads(reply.body.tobytes())
        if reply.status == 200:
            return isinstance(said, dict) and {"version", "engine", "dtypes"} <= said.keys()
        return said["code"] in DAEMONS_REFUSALS and said["status"] == reply.status
    return False
