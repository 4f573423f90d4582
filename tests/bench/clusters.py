"""Measures `cluster=` in process: the blocks that a filter reads, and its speed beside our plain
sort of the same table."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import argsortd
from basics import check, start_device
from ordinary import numbered
from report import Report, parser_for
from wire import race

SECTIONS = ["blocks", "speed"]
BLOCKS, LEAST_SPEED = 200, 0.6


def events(count):
    rng = np.random.default_rng(0)
    return pa.table(
        {
            "time": rng.integers(17 * 10**14, 18 * 10**14, count),
            "id": rng.integers(0, 10**7, count),
            "price": rng.lognormal(3, 2, count),
            "user": numbered("https://example.com/users/", rng.integers(0, 10**5, count)),
            "row": np.arange(count),
        }
    )


def percent_read(table, by, block):
    """Of the blocks, by a filter on one value of one key, on average."""
    shares = []
    for name in by:
        ranks = pc.rank(table[name], tiebreaker="min").to_numpy()
        blocks, wanted = np.arange(0, len(ranks), block), ranks[:: len(ranks) // 1999, None]
        least, most = np.minimum.reduceat(ranks, blocks), np.maximum.reduceat(ranks, blocks)
        shares.append(((least <= wanted) & (wanted <= most)).mean())
    return 100 * np.mean(shares)


class Bench:
    def __init__(self, clients, count):
        self.clients, self.table, self.block = clients, events(count), count // BLOCKS

    def checked(self, client, by):
        """The same rows, in sorted blocks."""
        found = client.sort(self.table, by, cluster=self.block)
        check(np.bincount(found["row"]).max() == 1 and found.equals(self.table.take(found["row"])))
        for start in range(0, len(found), 50 * self.block):
            block = found.slice(start, self.block)
            check(block.equals(block.sort_by([(name, "ascending") for name in by])))
        return found

    def blocks(self):
        client = next(iter(self.clients.values()))
        for by, most in (["time", "id"], 8), (["time", "id", "price"], 19):
            ours = percent_read(self.checked(client, by), by, self.block)
            plain = percent_read(client.sort(self.table, by), by, self.block)
            name, others = ", ".join(by), {"% read": ours, "% read when sorted": plain}
            yield name, "% skipped", 100 - ours, {"at least": 100 - most}, 1, others

    def speed(self):
        for engine, client in self.clients.items():
            for by in ["time", "id"], ["time", "user"], ["time", "id", "price"]:
                self.checked(client, by)
                calls = [
                    partial(call, self.table, by, cluster=block)
                    for call in (client.sort, client.argsort)
                    for block in (None, self.block)
                ]
                plain, ours, plain_order, our_order = (
                    len(self.table) / np.array(race(calls, 0.2)) / 1e6
                )
                others = {"argsort": our_order, "plain argsort": plain_order}
                target = LEAST_SPEED if len(by) == 2 else None
                yield f"{', '.join(by)}; {engine}", "Mrows/s", ours, {"sort": plain}, target, others


def main():
    options = parser_for(__doc__, SECTIONS).parse_args()
    device = start_device()["device"]
    count = (10**7 if device else 4 * 10**6) >> options.shrink
    engines = ["auto", "cpu"] if device else ["cpu"]
    clients = {engine: argsortd.Client("local:", engine=engine) for engine in engines}
    report = Report(options.out / "clusters", device=device, rows=count)
    report.run(Bench(clients, count), options.sections)
    report.save()


if __name__ == "__main__":
    main()
