"""Memory for replies that come over HTTP."""

import weakref
from contextlib import suppress

import numpy as np

from ..._common.copying import Bytes

RECYCLED_SIZES = range(2**22, 2**27)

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
