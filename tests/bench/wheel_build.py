"""The wheel's library beside the one that `make` builds. Run `make package` first."""

import os
import statistics
import tempfile
import time
import zipfile

import numpy as np
import pyarrow as pa

import argsortd
from argsortd._local.backend import LocalBackend
from argsortd._local.library import Library
from support.daemon import BUILD

ROWS, REPEATS, TARGET = 2**20, 15, 1.05


def client_of(path):
    client, backend = argsortd.Client("local:"), LocalBackend(Library(str(path)))
    client._backend = lambda needs_one=True: backend
    return client


def cases():
    random = np.random.default_rng(1)
    floats, integers = random.random(ROWS, np.float32), random.integers(0, 2**62, ROWS)
    names = pa.array(integers % 10**12).cast(pa.string())
    table = pa.table({"few": integers % 100, "price": floats, "name": names})
    return {
        "argsort float32": lambda client: client.argsort(floats),
        "argsort rows": lambda client: client.argsort(floats.reshape(-1, 256)),
        "argsort int64": lambda client: client.argsort(integers),
        "sort float32": lambda client: client.sort(floats),
        "sort int64": lambda client: client.sort(integers),
        "sort a table": lambda client: client.sort(table, ["few", "price"]),
        "argsort strings": lambda client: client.argsort(names),
        "collate": lambda client: client.argsort(names[: ROWS // 8], collate="de"),
    }


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # as one thread's times vary least
    (wheel,) = (BUILD / "dist").glob("*.whl")
    with tempfile.TemporaryDirectory() as folder:
        packaged = zipfile.ZipFile(wheel).extract("argsortd/_local/libargsortd.so", folder)
        clients = [client_of(packaged), client_of(BUILD / "libargsortd.so")]
    ratios = []
    for name, call in cases().items():
        ours, theirs = map(call, clients)
        assert np.array_equal(ours, theirs), name
        best = [np.inf, np.inf]
        for turn in range(2 * REPEATS):
            start = time.process_time()
            call(clients[turn % 2])
            best[turn % 2] = min(best[turn % 2], time.process_time() - start)
        ratios.append(best[0] / best[1])
        print(f"{name:16} {best[0] * 1e3:7.2f} ms, {ratios[-1]:.3f} of make's")
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}; the target is {TARGET}")


if __name__ == "__main__":
    main()
