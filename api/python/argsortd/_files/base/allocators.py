"""Allocators keep what is freed, for reuse. That counts against the bound too."""

import mmap
from functools import cache

import pyarrow as pa

from ..._common.machine import find_library
from ..._common.tuning import MIB
from ..._local.library import Library, usable_library
from .budget import Budget

SLACK = 32 * MIB  # part of the fixed overhead


@cache
def library_for_tasks() -> Library | None:
    """Its calls stay on their own thread, since the other cores have tasks too."""
    return Library(str(find_library()), threads=1) if usable_library() else None


def resident() -> int:
    with open("/proc/self/statm", "rb", buffering=0) as file:
        return int(file.read(256).split()[1]) * mmap.PAGESIZE


class Allocators:
    """Which of them Arrow uses is the whole process's affair, so a sort leaves that alone."""

    def __init__(self, budget: Budget):
        self.high_water = resident() + budget.total * 7 // 8 + SLACK

    def tidy(self) -> None:
        if resident() > self.high_water:
            self.close()

    def close(self) -> None:
        """Arrow's own allocator releases only what the calling thread kept."""
        for library in filter(None, (usable_library(), library_for_tasks())):
            library.trim()
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()
