"""What the process knows of one daemon's address."""

import os
from functools import lru_cache

from .http.transport import Transport
from .shm.sharer import Sharer, can_share


class Destination:
    def __init__(self, url: str, token: str | None, cafile: str | None):
        self.transport = Transport(url, token, cafile)
        self.sharer = Sharer(self.transport) if can_share(self.transport) else None
        self.narrow_width, self.narrow_until = 1, 0.0  # after it refused so many connections


@lru_cache(maxsize=64)
def destination_for(url: str, token: str | None, cafile: str | None) -> Destination:
    """Connections belong to the process, so that clients that were pickled use the same ones."""
    return Destination(url, token, cafile)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=destination_for.cache_clear)
