"""Times calls in process beside numpy, torch and the daemon, and checks the answers."""

import subprocess
import sys
import time
from functools import partial

import numpy as np

import argsortd
import shapes
from basics import check, check_order, floats, once, start_device
from callers import STAGED, torch_calls
from calls import DEFAULT, ONE_ROW, ROWS, STABLE, scaled, shaped, speeds_apart
from contenders import Torch
from kernels import find_peer
from report import Report, parser_for
from support.daemon import Daemon
from tables import SORTS
from wire import race

SECTIONS = ["arrays", "small", "first", "tables", "pause"]
PAUSE = 60  # seconds

FIRST_CALL = """
import time, numpy as np
keys = np.random.default_rng(0).random({count}, np.float32)
start = time.perf_counter()
import argsortd
order = argsortd.Client("local:").argsort(keys)
middle = time.perf_counter()
right = keys.argsort()
print(middle - start, time.perf_counter() - middle)
assert np.array_equal(keys[order], keys[right])
"""


class Bench:
    def __init__(self, daemon, torch, count):
        self.local, self.remote = argsortd.Client("local:"), argsortd.Client(daemon.url)
        self.torch, self.count = torch, count

    def arrays(self):
        for shape, aim in ((ROWS, 1.2), (ONE_ROW, 1)):
            keys, on_cpu = (
                shaped(floats(self.count), shape),
                argsortd.Client("local:", engine="cpu"),
            )
            calls = {"cpu": partial(on_cpu.argsort, keys), DEFAULT: keys.argsort}
            speeds = scaled(speeds_apart(keys, calls, 0, 1), 1e6)
            yield f"{shape}, cpu", "Mkeys/s", speeds.pop("cpu"), speeds, 4
            if self.torch:
                staged = torch_calls(self.torch.torch, keys)[STAGED]
                ordinary = np.empty(keys.shape, np.int32)
                target = self.torch.torch.from_numpy(ordinary)

                def to_ordinary(staged=staged, target=target):
                    return target.copy_(self.torch.torch.from_numpy(staged())).numpy()

                calls = {
                    "ours": partial(self.local.argsort, keys),
                    "torch": to_ordinary,
                    "left in pinned memory": staged,
                }
                speeds = scaled(speeds_apart(keys, calls, 0.15, 3), 1e6)
                yield (
                    f"{shape}, auto",
                    "Mkeys/s",
                    speeds.pop("ours"),
                    {STAGED: speeds.pop("torch")},
                    aim,
                    speeds,
                )

    def small(self):
        for count in (16, 256, 1024, 4096, 16384):
            keys = floats(count)
            calls = {
                "ours": partial(self.local.argsort, keys),
                "daemon": partial(self.remote.argsort, keys),
                STABLE: partial(keys.argsort, kind="stable"),
            }
            speeds = scaled(speeds_apart(keys, calls, 0.05, 3), count * 1e3)
            ours, peer = speeds.pop("ours"), "daemon" if count == 16 else STABLE
            aim = 4 if count == 16 else 1 if count >= 1024 else None
            yield f"{count:,} keys", "calls/ms", ours, {peer: speeds.pop(peer)}, aim, speeds

    def first(self):
        command = [sys.executable, "-c", FIRST_CALL.format(count=self.count)]
        ours, peer = np.median(
            [list(map(float, subprocess.check_output(command).split())) for _ in range(3)], 0
        )
        yield (
            "one row, with the import",
            "Mkeys/s",
            self.count / ours / 1e6,
            {DEFAULT: self.count / peer / 1e6},
            2,
        )

    def tables(self):
        for name in ("random int64", "Zipf user, timestamp", "city, price", "URL"):
            table = shapes.make(SORTS[name], self.count * 10**7 // 2**24)
            calls = [
                partial(each.argsort, table, table.column_names)
                for each in (self.local, self.remote)
            ]
            check(
                shapes.is_table_order(table, np.array(calls[0]()))
                and np.array_equal(calls[0](), calls[1]())
            )
            ours, shared = (len(table) / race([call], 0.3, 3)[0] / 1e6 for call in calls)
            yield f"argsort by {name}", "Mrows/s", ours, {"shared memory": shared}, 1

    def pause(self):
        keys, clients = (
            floats(self.count),
            {"in process": self.local, "through the daemon": self.remote},
        )
        calls = {name: partial(client.argsort, keys) for name, client in clients.items()}
        warm = {name: race([call], 0.3)[0] for name, call in calls.items()}
        time.sleep(PAUSE)
        for name, call in calls.items():
            cold = once(call)
            check_order(keys, call())
            yield f"after {PAUSE} s, {name}", "calls/s", 1 / cold, {"warm": 1 / warm[name]}, 1 / 3


def main():
    options, info = parser_for(__doc__, SECTIONS).parse_args(), start_device()
    report = Report(options.out / "local", device=info["device"], cpu=info["cpu"])
    torch = find_peer(report, "torch", Torch)
    with Daemon() as daemon:
        report.run(Bench(daemon, torch, 2**24 >> options.shrink), options.sections)
    report.save()


if __name__ == "__main__":
    main()
