"""Blocking calls that a coroutine awaits, and can stop."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from . import tuning

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")


class Cancelled(BaseException):
    """Like an interrupt, it passes every handler that would retry."""


class Cancellation:
    """Of one call, on however many threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.event = threading.Event()
        self.stops: set[Callable[[], None]] = set()

    def cancel(self) -> None:
        with self.lock:
            self.event.set()
            for stop in self.stops:
                stop()

    @contextmanager
    def watching(self, stop: Callable[[], None]) -> Iterator[None]:
        """Unless this raises `Cancelled`, `stop` has not been called, and will not be."""
        with self.lock:
            self.sleep(0)
            self.stops.add(stop)
        try:
            yield
        finally:
            with self.lock:
                self.stops.remove(stop)
                self.sleep(0)

    def sleep(self, seconds: float) -> None:
        if self.event.wait(seconds):
            raise Cancelled


current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


@cache
def executor() -> "Executor":
    """Not the loop's own, which has few threads and also looks up names."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(tuning.MOST_AWAITED, "argsortd")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=executor.cache_clear)


async def run_in_thread(call: Callable[[], Result]) -> Result:
    import asyncio  # slow to import, and a caller that gets here has it already

    cancellation, context = Cancellation(), copy_context()
    context.run(current.set, cancellation)
    try:
        return await asyncio.wrap_future(executor().submit(context.run, call))
    except asyncio.CancelledError:
        cancellation.cancel()
        raise
