"""Times `auto` beside each engine by name, in process and through a daemon."""

from functools import partial

import numpy as np

import argsortd
import shapes
from basics import check, floats, start_device
from report import Report, parser_for
from support.daemon import Daemon
from wire import race

SECTIONS = ["arrays", "tables", "takes"]
ENGINES = ["auto", "vulkan", "cpu"]
TABLES = {
    "id": shapes.random_int64,
    "four small integers": shapes.small_integers,
    "city, price": shapes.city_and_price,
    "URL": shapes.urls,
}
ROWS = [10**power * step for power in range(3, 7) for step in (1, 3)]
AIM = 0.9


class Bench:
    def __init__(self, daemon, shrink):
        urls = {"in process": "local:", "by a daemon": daemon.url}
        self.clients = {
            where: [argsortd.Client(url, engine=each) for each in ENGINES]
            for where, url in urls.items()
        }
        self.shrink = shrink

    def compare(self, label, rows, call, are_equal=np.array_equal, only=None):
        for where in [only] if only else self.clients:
            calls = [partial(call, client) for client in self.clients[where]]
            right = calls[-1]()
            check(all(are_equal(each(), right) for each in calls[:-1]))
            del right
            auto, *named = (rows / seconds / 1e6 for seconds in race(calls, 0.12))
            yield f"{label}, {where}", "M/s", auto, dict(zip(ENGINES[1:], named, strict=True)), AIM

    def arrays(self):
        keys = floats(2**24)
        for bits in (12, 14, *range(16, 21 - self.shrink), 22 - self.shrink, 24 - self.shrink):
            for shape, own in ("one row", keys), ("rows of 1,024", keys.reshape(-1, 1024)):
                part = own[: len(own) >> 24 - bits]
                call = partial(argsortd.Client.argsort, data=part)
                yield from self.compare(f"2^{bits} in {shape}", part.size, call)

    def tables(self):
        for name, columns in TABLES.items():
            for rows in (each >> self.shrink for each in ROWS):
                table = shapes.make(columns, rows)
                call = partial(argsortd.Client.argsort, data=table, by=table.column_names)
                yield from self.compare(f"{rows:,} by {name}", rows, call)

    def takes(self):
        for rows in (each >> self.shrink for each in [*ROWS, 10**7]):
            table, order = (
                shapes.make(shapes.orders, rows),
                np.random.default_rng(0).permutation(rows),
            )
            for name, own in ("8 columns", table), ("one column", table.select(["id"])):
                call = partial(argsortd.Client.take, data=own, positions=order.astype(np.uint32))
                yield from self.compare(
                    f"{rows:,} rows of {name}", rows, call, type(table).equals, "in process"
                )


def main():
    options, info = parser_for(__doc__, SECTIONS).parse_args(), start_device()
    report = Report(options.out / "routing", device=info["device"], cpu=info["cpu"])
    if not info["device"]:
        return report.say("Skipping it all: with no GPU there is nothing to choose")
    with Daemon() as daemon:
        report.run(Bench(daemon, options.shrink), options.sections)
    return report.save()


if __name__ == "__main__":
    main()
