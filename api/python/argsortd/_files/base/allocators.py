"""Allocators keep what is freed, for reuse. That counts against the bound too."""

import mmap

import pyarrow as pa

from ..._common.tuning import MIB
from ..._local.library import usable_library
from .budget import Budget

SLACK = 32 * MIB  # part of the fixed overhead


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
        if library := usable_library():
            library.trim()
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()
