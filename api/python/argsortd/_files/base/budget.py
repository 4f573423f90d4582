"""The bound on memory, and each stage's share of it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..._common.errors import DataError
from ..._common.machine import cores
from ..._common.tuning import GIB, KIB, MIB

LEAST = 8 * MIB
FREE_DECODING = 24 * MIB  # that a source's reader may hold as part of the fixed overhead
LEAF_COST, FREE_LEAVES = 32 * KIB, 1000  # to describe a column, for those beyond so many
SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(b|i|ib)?|b)?\s*", re.IGNORECASE)


def bytes_in(size: int | str) -> int:
    """MB and the like are powers of 1000, and M, Mi and MiB of 1024."""
    if not isinstance(size, str):
        return int(size)
    if not (found := SIZE.fullmatch(size.lower())):
        raise DataError(f"memory must be a size such as 2GB or 512MiB, not {size!r}")
    number, prefix, ending = found.groups()
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return int(float(number) * (1000 if ending == "b" else KIB) ** power)


def allowed_memory(root: Path = Path("/")) -> int:
    """The machine's, or the least limit of the process's cgroups and their ancestors."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for each in own, *own.parents:
            with suppress(OSError, ValueError):  # there is no such file, or it says "max"
                limits.append(int((root / "sys/fs/cgroup" / controllers / each / name).read_text()))
    return min(limits)


@dataclass(frozen=True)
class Budget:
    """In bytes. The shares leave some of the total to the allocators' waste. None depends on the
    cores, which so never change a target."""

    total: int
    reserved: int = 0  # for describing very many columns
    withheld: int = 0  # for a source that can only be decoded in large parts

    @staticmethod
    def of(memory: int | str | None) -> "Budget":
        total = allowed_memory() // 2 if memory is None else bytes_in(memory)
        if total < LEAST:
            raise DataError(f"memory must be at least {LEAST // MIB}MiB, not {total} bytes")
        return Budget(total)

    def beside_columns(self, leaves: int, name: object) -> "Budget":
        reserved = max(0, leaves - FREE_LEAVES) * LEAF_COST
        if reserved > self.total // 2:
            raise DataError(
                f"{name}: for {leaves} columns, memory must be at least "
                f"{reserved * 2 // MIB + 1}MiB"
            )
        return replace(self, reserved=reserved)

    def beside_decoder(self, held: int, name: object) -> "Budget":
        """What is left if the reader of that file must hold so much at a time."""
        withheld = max(0, held - FREE_DECODING - self.reading // 2)
        if withheld > self.share(1) * 3 // 4:
            least = (held - FREE_DECODING) * 4 // 3 + self.reserved
            raise DataError(
                f"{name}: its pages or record batches take {held // MIB} MiB at a time to decode, "
                f"so memory must be at least {least // MIB + 1}MiB"
            )
        return replace(self, withheld=withheld)

    @property
    def whole(self) -> "Budget":
        """Once the sources have been read."""
        return replace(self, withheld=0)

    def share(self, divisor: int) -> int:
        return (self.total - self.reserved - self.withheld) // divisor

    def part(self, divisor: int) -> "Budget":
        """For one of several sorts that are under way at once."""
        return Budget(self.total // divisor, self.reserved // divisor, self.withheld // divisor)

    @property
    def is_tight(self) -> bool:
        """Too small for Arrow's own allocator, which is quicker than the system's but wasteful."""
        return self.total < 2 * GIB

    @property
    def threads(self) -> int:
        """Each keeps some memory of its own."""
        return min(cores(), 2 + self.total // (24 * MIB))

    @property
    def reading(self) -> int:
        """The decoders, and the batches that they have read ahead."""
        return self.share(8)

    @property
    def batch(self) -> int:
        """One record batch from a source."""
        return min(self.share(32), 256 * MIB)

    @property
    def run(self) -> int:
        """The weight of the rows that are sorted together, or else of a merge."""
        return self.share(2)

    @property
    def dictionaries(self) -> int:
        """Those of all columns, which stay in memory."""
        return self.share(16) + LEAST

    @property
    def fences(self) -> int:
        """The weight of the first keys of all spilled blocks."""
        return self.share(16)

    @property
    def group(self) -> int:
        """A row group, and the sorted rows that are taken at once."""
        return min(self.share(16), 128 * MIB)

    @property
    def writing(self) -> int:
        """The sorted rows that are being encoded or spilled."""
        return self.share(5)
