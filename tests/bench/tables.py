"""Times tables, from pyarrow through the public client, beside DuckDB and Polars."""

import json
from functools import partial

import numpy as np
import pyarrow as pa

import argsortd
import gains
import shapes
from basics import check, once
from databases import DuckDB, Polars
from kernels import find_peer
from report import Report, parser_for
from shapes import is_table_order, make, plain
from support.daemon import Daemon
from wire import race

SECTIONS = ["sorts", "first", "groups", "layouts", "large"]
SORTS = {
    "random int64": shapes.random_int64,
    "float64, 10% null": shapes.nullable_float64,
    "four int64 of 0 to 99": shapes.small_integers,
    "Zipf user, timestamp": shapes.user_and_time,
    "city, price": shapes.city_and_price,
    "city as a dictionary, price": shapes.coded_city_and_price,
    "URL": shapes.urls,
    "decimal(15,2)": shapes.decimal,
    "lineitem's flag, date, price": shapes.lineitem,
}
FIRSTS = {"city, price": shapes.city_and_price, "float64, int64": shapes.float_and_integer}


def rate(rows, call, least=5):
    """In Mrows/s."""
    return rows / race([call], 0.2, least)[0] / 1e6


def costs(daemon, call, calls=10):
    """The daemon's milliseconds for each call."""

    def totals():
        return np.array([daemon.metric("stage_seconds_sum", stage="sort"), daemon.cpu_seconds()])

    before = totals()
    for _ in range(calls):
        call()
    return dict(
        zip(["ms sorting", "ms of CPU"], ((totals() - before) / calls * 1e3).tolist(), strict=True)
    )


class Bench:
    def __init__(self, daemon, engines, peers, count):
        self.daemon, self.engines, self.peers, self.count = daemon, engines, peers, count
        self.speeds = {}  # of each case that the peers ran too, in Mrows/s by engine and by peer

    def client(self, engine):
        return argsortd.Client(self.daemon.url, engine=engine)

    def argsort(self, engine, table, **options):
        return partial(self.client(engine).argsort, table, table.column_names, **options)

    def peer_rates(self, table, ask, is_right):
        rates = {}
        for peer in self.peers:
            peer.load(table)
            call, read = ask(peer)
            seconds = once(call)  # a slow peer's first run is as good as its later ones
            seconds = min(seconds, *(once(call) for _ in range(1 if seconds > 0.5 else 4)))
            check(is_right(read()))
            rates[peer.name] = len(table) / seconds / 1e6
        return rates

    def compare(self, name, rows, calls, right, peers, aims):
        """The ratio is to DuckDB."""
        others = {peer: speed for peer, speed in peers.items() if peer != DuckDB.name}
        rival = {peer: speed for peer, speed in peers.items() if peer == DuckDB.name}
        for engine in self.engines:
            call = calls(engine)
            check(np.array_equal(call(), right))
            ours = rate(rows, call)
            if peers:
                self.speeds.setdefault(name, dict(peers))[engine] = ours
            yield (
                f"{name}, {engine}",
                "Mrows/s",
                ours,
                rival,
                aims.get(engine),
                others | costs(self.daemon, call, 5),
            )

    def order_of(self, table):
        order = np.array(self.argsort(self.engines[0], table)())
        check(is_table_order(table, order))
        return order

    def sorts(self):
        for name, shape in SORTS.items():
            table = make(shape, self.count)
            right = self.order_of(table)
            peers = self.peer_rates(
                table, lambda peer: peer.argsort(), partial(is_table_order, table, stable=False)
            )
            calls = partial(self.argsort, table=table)
            yield from self.compare(name, len(table), calls, right, peers, {"vulkan": 5, "cpu": 2})

    def first(self):
        for name, shape in FIRSTS.items():
            table = make(shape, self.count)
            right = self.order_of(table)[:100]

            def has_right_keys(order, table=table, right=right):
                return table.take(order).equals(table.take(right))

            peers = self.peer_rates(table, lambda peer: peer.argsort(100), has_right_keys)
            calls = partial(self.argsort, table=table, limit=100)
            yield from self.compare(
                f"first 100 by {name}", len(table), calls, right, peers, {"vulkan": 0.8}
            )
            for engine in self.engines:
                ten, whole = (self.argsort(engine, table, limit=limit) for limit in (10, None))
                check(np.array_equal(ten(), right[:10]))
                ours, full = (
                    len(table) / costs(self.daemon, call)["ms sorting"] / 1e3
                    for call in (ten, whole)
                )
                label = f"10 by {name}, sort stage, {engine}"
                yield label, "Mrows/s", ours, {"full sort": full}, 4

    def groups(self):
        table = make(shapes.group_and_score, self.count)
        order = self.order_of(table)
        teams = table["team"].to_numpy()[order]
        places = np.arange(len(order)) - np.searchsorted(teams, teams)
        tops, ranks = order[places < 3], np.empty_like(order)
        ranks[order] = places  # no two scores of a team are equal
        options, aims = {"by": "score", "group": "team"}, {"vulkan": 5}

        def top_call(engine):
            return partial(self.client(engine).argsort, table, limit=3, **options)

        def rank_call(engine):
            return partial(self.client(engine).rank, table, ties="min", **options)

        peers = self.peer_rates(
            table,
            lambda peer: peer.top_of_groups(3),
            lambda got: np.array_equal(np.sort(got), np.sort(tops)),
        )
        yield from self.compare(
            f"top 3 of {len(table) // 100:,} groups", len(table), top_call, tops, peers, aims
        )
        peers = self.peer_rates(
            table, lambda peer: peer.ranks_in_groups(), partial(np.array_equal, ranks)
        )
        yield from self.compare(
            "ranks within those groups", len(table), rank_call, ranks, peers, aims
        )

    def layouts(self):
        table = make(shapes.city_and_price, self.count)
        forms = {"as views": make(shapes.viewed_city_and_price, self.count)}
        for rows in (65536, 8192):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table, rows)
            forms[f"in batches of {rows:,}"] = pa.ipc.open_stream(sink.getvalue()).read_all()
        right = self.order_of(table)
        for engine in self.engines:
            whole = {"one batch of strings": rate(len(table), self.argsort(engine, table))}
            for name, form in forms.items():
                call = self.argsort(engine, form)
                check(plain(form).equals(table) and np.array_equal(call(), right))
                ours = rate(len(table), call)
                yield (
                    f"city, price {name}, {engine}",
                    "Mrows/s",
                    ours,
                    whole,
                    None,
                    costs(self.daemon, call, 5),
                )

    def large(self):
        table = make(shapes.user_and_time, 10 * self.count)
        tenth, right = table.slice(0, self.count), None
        for engine in self.engines:
            with Daemon("--max-body", "4G") as fresh:
                client, idle = (
                    argsortd.Client(fresh.url, engine=engine),
                    fresh.metric("memory_resident_bytes"),
                )
                call = partial(client.argsort, table, table.column_names)
                ours, order = rate(len(table), call, 3), call()
                check(
                    is_table_order(table, order) if right is None else np.array_equal(order, right)
                )
                right = np.array(order)
                sizes = {
                    "host bytes a row": (fresh.metric("memory_resident_bytes") - idle) / len(table),
                    "shared": fresh.metric("shared_bytes") / len(table),
                }
                if engine == "vulkan":
                    sizes["device"] = fresh.metric("vulkan_memory_bytes") / len(table)
                smaller = rate(len(tenth), partial(client.argsort, tenth, table.column_names))
            name = f"{len(table):,} by Zipf user, timestamp, {engine}"
            yield name, "Mrows/s", ours, {"a tenth of it": smaller}, 0.8, sizes


def main():
    parser = parser_for(__doc__, SECTIONS)
    parser.add_argument("--engines", nargs="+", choices=["vulkan", "cpu"])
    options = parser.parse_args()

    with Daemon() as daemon:
        info, count = json.loads(daemon.call("GET", "/v1/info").body), 10**7 >> options.shrink
        report = Report(options.out / "tables", device=info["device"], cpu=info["cpu"], rows=count)
        if not info["device"]:
            report.say("Skipping the Vulkan engine: there is no GPU")
        peers = list(
            filter(None, (find_peer(report, peer.name, peer) for peer in (DuckDB, Polars)))
        )
        report.say(
            ", ".join(
                [f"pyarrow {pa.__version__}", *(f"{peer.name} {peer.version}" for peer in peers)]
            )
        )
        engines = options.engines or (["vulkan", "cpu"] if info["device"] else ["cpu"])
        bench = Bench(daemon, engines, peers, count)
        report.run(bench, options.sections)
    report.save()
    if bench.speeds:
        hardware = f"{info['cpu']['threads']} threads with {info['cpu']['instructions']}"
        hardware = f"{info['device']['name']} and {hardware}" if info["device"] else hardware
        gains.draw(
            {f"Argsort of {count:,} rows": bench.speeds}, hardware, options.out / "tables.svg"
        )
        print(f"Wrote {options.out / 'tables.svg'}")
    else:
        print("Skipping tables.svg: no case was run beside DuckDB or Polars")


if __name__ == "__main__":
    main()
