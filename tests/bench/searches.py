"""Times searches, as-of matches, windows and weighted quantiles in process, beside their peers.

A peer has its data in its own form already, and each of its answers must be ours.
"""

import importlib
from functools import partial

import numpy as np
import pyarrow as pa

import argsortd
from basics import check, once, start_device
from kernels import find_peer
from report import Report, parser_for
from tables import rate

SECTIONS = ["search", "asof", "medians", "ranks", "weights"]
PEERS = ["numpy", "torch", "pandas", "polars", "duckdb"]
WINDOWS, WINDOW_GROUPS, SYMBOLS = [11, 1001, 100_001], 20, 5000
SLOW = 0.5  # seconds, beyond which a peer is timed only once


class Bench:
    def __init__(self, client, peers, count, has_gpu):
        self.client, self.peers, self.count, self.has_gpu = client, peers, count, has_gpu
        self.rng = np.random.default_rng(0)

    def race(self, name, ours, is_right, targets, **makers):
        """Each maker takes its library, and gives a call and a way to read that call's result.
        The targets are with a GPU and without."""
        rates = {}
        for peer in makers.keys() & self.peers.keys():
            call, read = makers[peer](self.peers[peer])
            results = []
            seconds = once(lambda: results.append(call()))  # noqa: B023
            check(is_right(np.asarray(read(results.pop()), float)))
            if seconds < SLOW:
                seconds = min(once(call) for _ in range(3))
            rates[peer] = self.count / seconds / 1e6
        return name, "Mrows/s", rate(self.count, ours), rates, targets[not self.has_gpu]

    def search(self):
        for among, targets in (self.count, (6, 2)), (1000, (2, 1.5)):
            yield self.search_among(np.sort(self.rng.random(among)), targets)

    def search_among(self, keys, targets):
        values = self.rng.random(self.count)
        ours = partial(self.client.searchsorted, keys, values)

        def in_own_form(call, make):
            return partial(call, make(keys), make(values)), np.asarray

        return self.race(
            f"among {len(keys):,} sorted keys",
            ours,
            partial(np.array_equal, ours()),
            targets,
            numpy=lambda _: in_own_form(np.searchsorted, np.asarray),
            torch=lambda torch: in_own_form(torch.searchsorted, torch.from_numpy),
            polars=lambda pl: in_own_form(partial(pl.Series.search_sorted, side="left"), pl.Series),
        )

    def ticks(self, name, parity, is_sorted):
        """No two times tie, as the peers break ties differently."""
        times = np.cumsum(self.rng.integers(1, 2000, self.count)) * 2 + parity + 17 * 10**14
        symbols = pa.array([f"S{each:04}" for each in range(SYMBOLS)])
        columns = {
            "symbol": symbols.take(self.rng.integers(0, SYMBOLS, self.count)),
            "time": (times if is_sorted else self.rng.permutation(times)).view("M8[us]"),
            name: self.rng.random(self.count),
        }
        return pa.table(columns)

    def asof(self):
        for is_sorted, targets in (False, (5, 1.5)), (True, (2.5, 1)):
            sides = [self.ticks("size", 0, is_sorted), self.ticks("bid", 1, is_sorted)]
            yield from self.match(sides, is_sorted, targets)

    def match(self, sides, is_sorted, targets):
        """A peer that needs its sides in order sorts them, and need not put its rows back."""
        ours = partial(self.client.asof, on="time", group="symbol")
        bids = ours(*sides)["bid"].to_numpy()[np.argsort(sides[0]["time"].to_numpy())]

        def in_pandas(pd):
            frames = [each.to_pandas() for each in sides]

            def join():
                ready = frames if is_sorted else [each.sort_values("time") for each in frames]
                return pd.merge_asof(*ready, on="time", by="symbol")

            return join, lambda found: found["bid"]

        def in_polars(pl):
            frames = [pl.from_arrow(each) for each in sides]

            def join():
                left, right = frames if is_sorted else [each.sort("time") for each in frames]
                return left.join_asof(right, on="time", by="symbol", check_sortedness=False)

            return join, lambda found: found["bid"].to_numpy()

        def in_duckdb(duckdb):
            query = "select l.*, r.bid from l asof left join r using (symbol, time)"
            return in_database(
                duckdb, query, "select bid from answer order by time", l=sides[0], r=sides[1]
            )

        name = f"{SYMBOLS:,} groups, {'in order' if is_sorted else 'shuffled'}"
        is_right = partial(np.array_equal, bids, equal_nan=True)
        makers = {"pandas": in_pandas, "polars": in_polars, "duckdb": in_duckdb}
        _, unit, speed, *rest = self.race(name, partial(ours, *sides), is_right, targets, **makers)
        yield f"{name}; pyarrow", unit, speed, *rest
        for library in {"pandas", "polars"} & self.peers.keys():
            convert = pa.Table.to_pandas if library == "pandas" else self.peers[library].from_arrow
            speed = rate(self.count, partial(ours, *map(convert, sides)))
            yield f"{name}; {library}", unit, speed, *rest

    def medians(self):
        return self.windows(partial(self.client.quantile, q=0.5), "median", 0)

    def ranks(self):
        return self.windows(partial(self.client.rank, ties="average"), "rank", 1)

    def windows(self, call, statistic, first):
        groups = self.rng.integers(0, WINDOW_GROUPS, self.count)
        table = pa.table({"g": groups, "x": self.rng.random(self.count)})
        for group in None, "g":
            for window in WINDOWS:
                ours = partial(call, table, by="x", group=group, window=window)
                yield self.race(
                    f"of {window:,}" + (f", in {WINDOW_GROUPS} groups" if group else ""),
                    ours,
                    partial(
                        np.allclose, np.asarray(ours()) + first, atol=0, rtol=1e-12, equal_nan=True
                    ),
                    (6, 1.5),
                    **rolling_peers(table, statistic, window, group),
                )

    def weights(self):
        keys, weights = self.rng.standard_normal(self.count), self.rng.random(self.count)
        ours = partial(self.client.quantile, keys, 0.5, weights=weights)
        theirs = partial(np.quantile, keys, 0.5, weights=weights, method="inverted_cdf")
        is_right = partial(np.array_equal, ours())
        yield self.race("median", ours, is_right, (10, 4), numpy=lambda _: (theirs, float))


def in_database(duckdb, query, reading, **tables):
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    for name, table in tables.items():
        database.from_arrow(table).create(name)
    return (
        partial(database.execute, f"create or replace temp table answer as {query}"),
        lambda _: database.sql(reading).to_arrow_table().column(0).to_numpy(),
    )


def rolling_peers(table, statistic, window, group):
    def in_pandas(_):
        frame = table.to_pandas()
        return (
            lambda: getattr(
                (frame.groupby(group) if group else frame).x.rolling(window), statistic
            )(),
            lambda found: found.droplevel(0).sort_index() if group else found,
        )

    def in_polars(pl):
        rolled = getattr(pl.col("x"), f"rolling_{statistic}")(window)
        call = partial(pl.from_arrow(table).select, rolled.over(group) if group else rolled)
        return call, lambda found: found["x"].to_numpy()

    def in_duckdb(duckdb):
        frame = (
            f"{f'partition by {group}' if group else ''} order by rowid rows {window - 1} preceding"
        )
        query = f"select rowid as i, median(x) over ({frame}) as x, {group or 0} as g from t"
        whole = f"row_number() over (partition by g order by i) >= {window}"
        return in_database(
            duckdb, query, f"select if({whole}, x, null) from answer order by i", t=table
        )

    peers = {"pandas": in_pandas, "polars": in_polars}
    return peers | {"duckdb": in_duckdb} if statistic == "median" else peers


def main():
    parser = parser_for(__doc__, SECTIONS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    options = parser.parse_args()
    device = start_device()["device"]
    count = (10**7 if device else 4 * 10**6) >> options.shrink
    report = Report(options.out / "searches", device=device, rows=count)
    found = {
        name: find_peer(report, name, partial(importlib.import_module, name))
        for name in options.peers
    }
    peers = {name: library for name, library in found.items() if library}
    report.run(Bench(argsortd.Client("local:"), peers, count, bool(device)), options.sections)
    report.save()


if __name__ == "__main__":
    main()
