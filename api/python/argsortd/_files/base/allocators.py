"""Allocators keep what is freed, for reuse. That counts against the bound too."""

import mmap
from functools import cache
from pathlib import Path

import pyarrow as pa

from ..._common.machine import find_library
from ..._common.tuning import MIB
from ..._local.library import Library, usable_library
from .budget import Budget

SLACK = 32 * MIB  # part of the fixed overhead


@cache
def own_library() -> Library | None:
    """With a context that other calls do not use, so that closing it frees only our memory."""
    return Library(str(find_library())) if usable_library() else None


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


class Allocators:
    def __init__(self, budget: Budget):
        self.library, self.usual_pool = own_library(), pa.default_memory_pool()
        self.most_idle, self.high_water = budget.library, resident() + budget.total * 7 // 8 + SLACK
        if budget.is_tight:
            pa.set_memory_pool(pa.system_memory_pool())

    def trim(self) -> None:
        """Results outlive the library's context, and the next call opens another."""
        if self.library and self.library.info()["memory_resident"] > self.most_idle:
            self.library.close()
        self.release()

    def release(self) -> None:
        """Arrow's own allocator releases only what the calling thread kept."""
        if resident() > self.high_water:
            self.usual_pool.release_unused()
            pa.system_memory_pool().release_unused()

    def empty(self) -> None:
        """When what comes next needs other sizes."""
        self.usual_pool.release_unused()
        if self.library:
            self.library.close()

    def close(self) -> None:
        pa.set_memory_pool(self.usual_pool)
        self.empty()
