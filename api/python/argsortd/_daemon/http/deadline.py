"""When a call must have ended."""

import time


class Deadline:
    __slots__ = ("end",)

    def __init__(self, seconds: float):
        self.end = time.monotonic() + seconds

    def left(self) -> float:
        """Seconds, for a socket's timeout. It raises as a socket would, if there are none."""
        if (seconds := self.end - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        return seconds
