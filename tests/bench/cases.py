"""What kernels.py times, with the ratio to the best peer that each case aims for."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from support.flights import read_flights

PATTERNS = ["uniform", "normal", "few", "sorted", "reversed", "equal"]
REPEATS = {f"each {times:,} times": times for times in (10, 100, 2300, 100_000)}
LONG_PATTERNS = ["zipf", "timestamps", "outlier", "strided", "runs", *REPEATS]
TIED_PATTERNS = [*REPEATS, "zipf", "few"]
FLIGHT_COLUMNS = {
    "dep_delay": "float32",
    "distance": "int32",
    "flight": "int32",
    "air_time": "float64",
    "time_hour": "int64",
}
RAGGED = 0  # as a row length: log-uniform from 1 to 16,384
TINY_ROW = 16  # on the CPU, rows up to this are timed against rows of twice as many keys


@dataclass(frozen=True)
class Case:
    section: str
    length: int
    total: int
    dtype: str = "float32"
    pattern: str = "uniform"
    limit: int | None = None
    wants_keys: bool = False
    threads: int = 1
    target: float | None = None

    @property
    def name(self):
        shape = "ragged" if self.length == RAGGED else f"rows of {self.length:,}"
        if self.length == self.total:
            shape = f"one row of 2^{self.length.bit_length() - 1}"
        parts = [f"{self.limit:,} of {shape}" if self.limit else shape, self.dtype]
        parts += [self.pattern] * (self.pattern != "uniform") + ["sort"] * self.wants_keys
        return ", ".join(parts)

    def shrunk(self, bits):
        total = self.total >> bits
        limit = self.limit and min(self.limit, total // 10)
        return replace(self, total=total, length=min(self.length, total), limit=limit)

    def offsets(self):
        if self.length != RAGGED:
            return np.arange(0, self.total + 1, self.length, dtype=np.uint32)
        lengths = np.exp2(np.random.default_rng(1).uniform(0, 14, self.total // 1000)).astype(int)
        ends = np.cumsum(lengths)
        return np.concatenate([[0], ends[ends <= self.total]]).astype(np.uint32)

    def keys(self):
        return make_keys(self.dtype, self.pattern, self.total)[: self.offsets()[-1]]


def awkward_keys(rng, dtype, pattern, count):
    if pattern == "zipf":  # a Pareto's floor has its tail, and is many times quicker to draw
        return np.minimum((1 - rng.random(count)) ** (-1 / 0.3), 2**30).astype(int).astype(dtype)
    if pattern == "timestamps":  # in bursts, and arriving up to a minute late
        times = np.cumsum(rng.exponential(1, count) ** 3) + rng.random(count) * 60
        return (1.7e9 + times / 8 if dtype.itemsize == 4 else 1.7e18 + times * 1e9).astype(dtype)
    if pattern == "runs":
        return (np.arange(count)[::-1] // 100 * 37).astype(dtype)
    keys = make_keys.__wrapped__(dtype.name, "uniform", count)
    if pattern in REPEATS:  # 2,300 of a key about fill a bucket, which suits splitters least
        return keys[rng.integers(0, max(1, count // REPEATS[pattern]), count)]
    if pattern == "outlier":
        keys = (keys / (1 if dtype.kind == "f" else 2**12)).astype(dtype)
        keys[count // 3] = (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max
    else:  # a sample at any round stride sees only the least key
        keys[::16] = keys.min()
    return keys


@lru_cache(maxsize=2)
def make_keys(dtype, pattern, count):
    rng = np.random.default_rng(0)
    if pattern in ("sorted", "reversed"):
        keys = np.sort(make_keys(dtype, "uniform", count))
        return keys if pattern == "sorted" else keys[::-1].copy()
    if pattern in ("few", "equal"):
        choices = rng.integers(0, 16 if pattern == "few" else 1, count, np.uint8)
        return make_keys.__wrapped__(dtype, "uniform", 16)[choices]
    if pattern in FLIGHT_COLUMNS:
        return rng.choice(read_flights()[pattern].drop_null().to_numpy().astype(dtype), count)
    if pattern in LONG_PATTERNS:
        return awkward_keys(rng, np.dtype(dtype), pattern, count)
    if np.dtype(dtype).kind == "f":
        return (
            rng.standard_normal(count, dtype) if pattern == "normal" else rng.random(count, dtype)
        )
    limits = np.iinfo(dtype)
    if pattern == "normal":
        return (rng.standard_normal(count, "float32") * (limits.max / 8)).astype(dtype)
    return rng.integers(limits.min, limits.max, count, dtype, endpoint=True)


def device_cases():
    n = 2**25
    targets = {32: 3, 256: 5, 1024: 1.7, 4096: 0.9, 65536: 0.9, RAGGED: 1.3}
    yield from (Case("device", length, n, target=target) for length, target in targets.items())
    for limit, length in ((10, 1024), (50, 131072), (2048, 131072), (100, n), (n // 10, n)):
        yield Case("device", length, n, limit=limit, target=1)
    yield from (Case("device", length, n, wants_keys=True) for length in (32, 1024))
    for dtype, target in (("float64", 1), ("int16", None)):
        yield from (Case("device", length, n, dtype, target=target) for length in (32, 256, 1024))


def long_cases():
    targets = {4: (1.2, 1.1), 8: (1.7, 1.6), 2: (1.1, 1.5)}  # by a key's size: indices, and keys

    def both_ways(n, dtype, pattern="uniform"):
        for wants_keys, target in enumerate(targets[np.dtype(dtype).itemsize]):
            yield Case("long", n, n, dtype, pattern, wants_keys=bool(wants_keys), target=target)

    for shape in product((2**24, 2**27), ("float32", "float64"), ("uniform", "normal")):
        yield from both_ways(*shape)
    n = 2**24
    for dtype in ("int32", "int64", "int16"):
        yield from both_ways(n, dtype)
    yield from (Case("long", n, n, pattern=pattern, target=2) for pattern in ("sorted", "equal"))
    for dtype, pattern in product(("int32", "float64"), TIED_PATTERNS):
        yield Case("ties", n, n, dtype, pattern, target=1.1)
    for column, dtype in FLIGHT_COLUMNS.items():
        yield Case("ties", n, n, dtype, column, target=1.1)


def evenness_cases():
    """Timed against the product itself: uniform keys, and rows that fill their size class."""
    n = 2**25
    for pattern in PATTERNS[1:]:
        for length in (256, 1024, 65536, n):
            target = 0.9 if (pattern, length) == ("few", 65536) else 1 / 1.5
            yield Case("patterns", length, n, pattern=pattern, target=target)
        yield Case("patterns", 131072, n, pattern=pattern, limit=50, target=1 / 1.5)
    for dtype, pattern in product(("int32", "float64"), ["few", *LONG_PATTERNS]):
        target = 0.85 if pattern in TIED_PATTERNS else 0.7
        yield Case("patterns", 2**24, 2**24, dtype, pattern, target=target)
    yield from (Case("cliffs", 2**bits + 1, n, target=1 / 3) for bits in range(3, 15))


def host_cases():
    yield from (Case("host", length, 2**25, target=1.5) for length in (32, 256, 1024, 4096))
    yield Case("host", 2**24, 2**24, target=1.1)


def cpu_cases():
    for dtype, target in (("float32", 2), ("float64", 1.3), ("int64", 1.3)):
        for length in (32, 256, 1024, 4096, 65536, 2**20, 2**24):
            yield Case("cpu", length, max(length, 2**21), dtype, target=target)
    for limit, length in ((10, 1024), (50, 131072), (100, 2**24)):
        yield Case("cpu", length, max(length, 2**22), limit=limit, target=1)
    yield from (Case("cpu", 65536, 2**21, pattern=pattern) for pattern in PATTERNS[1:])
    yield Case("cpu", 1024, 2**21, "int16")
    for dtype, wants_keys in product(("float32", "float64"), (False, True)):
        for length in range(1, TINY_ROW + 1):
            yield Case("cpu", length, 2**19, dtype, wants_keys=wants_keys, target=1 / 2)


def sorted_key_cases():
    for dtype in ("float32", "float64", "int32", "int64"):
        for length in (256, 1024, 4096, 65536, 2**20, 2**24):
            target = 1.1 if length >= 65536 else 1
            yield Case("keys", length, max(length, 2**21), dtype, wants_keys=True, target=target)
    for dtype, pattern in product(("float32", "int64"), ["normal", *TIED_PATTERNS]):
        yield Case("keys", 2**20, 2**21, dtype, pattern, wants_keys=True, target=1)


def all_cases():
    on_gpu = [*device_cases(), *long_cases(), *evenness_cases(), *host_cases()]
    return [*on_gpu, *cpu_cases(), *sorted_key_cases()]
