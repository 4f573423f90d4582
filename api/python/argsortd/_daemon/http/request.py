"""A job in bytes: what is sent, and what is known of the reply."""

from collections.abc import Callable
from dataclasses import dataclass

from ..._common.copying import Bytes
from ..._common.errors import Error
from .body import Body

RAW, NPY = "application/octet-stream", "application/x-npy"
NPY_PREFIX = 10  # bytes: the magic, the version and the header's length


@dataclass(slots=True)
class Request:
    """`reply_size` is about the most that the reply needs, or 0 if that is unknown. If it
    `is_exact`, it is the size of the values, which are all of the reply but any .npy header. In a
    batch of several `rows`, `cut(start, stop)` gives the request for some of them. The values may
    be written to `into`.
    """

    target: str
    content_type: str
    body: Body
    reply_size: int = 0
    is_exact: bool = False
    rows: int = 1
    cut: "Callable[[int, int], Request] | None" = None
    into: Bytes | None = None

    def values_in(self, reply: Bytes) -> Bytes:
        if not self.is_exact:
            return reply
        start = 0
        if self.content_type == NPY:
            start = NPY_PREFIX + int.from_bytes(reply[NPY_PREFIX - 2 : NPY_PREFIX].data, "little")
        if len(reply) - start != self.reply_size:
            raise Error(
                f"the reply does not fit the request: it has {len(reply)} bytes, and "
                f"{start + self.reply_size} were due"
            )
        return reply[start:] if start else reply
