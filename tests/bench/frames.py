"""Times `sort` of whole frames beside Polars and DuckDB, and checks every result."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow as pa

import argsortd
import shapes
from basics import MIB, check, start_device
from databases import DuckDB, Polars
from kernels import find_peer
from report import Report, parser_for
from support.daemon import ARROW, ROOT, Daemon, arrow_bytes
from support.region import Region, share_socket

SECTIONS = ["process", "client", "memory", "shared", "wide", "large", "dask"]
ORDERS = {"id": ["id"], "buyer, time": ["buyer", "placed"], "city, price": ["city", "price"]}
CHUNK = 120_000  # rows, as Parquet's reader gives


def polars_in_chunks(table):
    import polars as pl

    whole = pl.from_arrow(table)
    starts = range(0, len(table), CHUNK)
    return pl.concat([whole.slice(start, CHUNK).rechunk() for start in starts], rechunk=False)


def polars_whole(table):
    import polars as pl

    return pl.from_arrow(table)


KINDS = {
    "pyarrow": lambda table: table,
    "pandas": pa.Table.to_pandas,
    "Polars": polars_whole,
    "Polars in chunks": polars_in_chunks,
}


def timed(call, runs=7):
    """The median seconds after a warm-up, and the last result. Each is let go before the next."""
    result, times = call(), []
    for _ in range(runs):
        del result
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def as_table(frame, schema):
    if hasattr(frame, "iloc"):
        frame = pa.Table.from_pandas(frame, preserve_index=False)
    return (frame if isinstance(frame, pa.Table) else frame.to_arrow()).cast(schema)


def bytes_of(frame):
    if hasattr(frame, "iloc"):
        return int(frame.memory_usage().sum())
    if not isinstance(frame, pa.Table):
        import polars as pl

        frame = frame.to_arrow(compat_level=pl.CompatLevel.newest())
    return frame.get_total_buffer_size()


def sorted_by_pyarrow(table, by):
    """The order is ours, checked in linear time; the rows are moved by pyarrow."""
    order = np.array(argsortd.Client("local:", engine="cpu").argsort(table, by))
    check(shapes.is_table_order(table.select(by), order))
    return table.take(order)


def memory_of_process(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def in_new_process(folder, url, kind, orders):
    """What a process of its own measures. The tables are in files that the parent wrote."""
    table = pa.ipc.open_file(pa.OSFile(f"{folder}/given")).read_all()
    frame, client, found = KINDS[kind](table), argsortd.Client(url), {}
    for name in orders:
        before, start = memory_of_process("VmRSS"), time.perf_counter()
        Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
        result = client.sort(frame, ORDERS[name])
        first, growth = time.perf_counter() - start, memory_of_process("VmHWM") - before
        growth -= bytes_of(result)
        if url != "local:":
            del result
            first, result = timed(partial(client.sort, frame, ORDERS[name]), 3)
        check(
            as_table(result, table.schema).equals(
                pa.ipc.open_file(pa.memory_map(f"{folder}/{name}")).read_all()
            )
        )
        found[name] = first, growth
    print(json.dumps(found))


class Bench:
    def __init__(self, report, peers, engines, count, folder):
        self.report, self.engines, self.folder = report, engines, folder
        self.table = shapes.make(shapes.orders, count)
        self.right = {name: sorted_by_pyarrow(self.table, by) for name, by in ORDERS.items()}
        self.kinds = [kind for kind in KINDS if "Polars" not in kind or Polars in map(type, peers)]
        self.peers = {name: {} for name in ORDERS}
        for peer in peers:
            peer.load(self.table)
            for name, by in ORDERS.items():
                call, read = peer.sort(by)
                self.peers[name][peer.name] = self.rate(timed(call, 3)[0])
                check(
                    pa.array(read())
                    .cast(self.table[by[0]].type)
                    .equals(self.right[name][by[0]].combine_chunks())
                )
        peers.clear()

    def rate(self, seconds):
        return len(self.table) / seconds / 1e6

    def result(self, label, order, seconds, aim, **others):
        return (
            label,
            "Mrows/s",
            self.rate(seconds),
            self.peers[order],
            aim,
            {"ms": seconds * 1e3, **others},
        )

    def process(self):
        for kind in self.kinds:
            frame = KINDS[kind](self.table)
            for engine, aim in self.engines.items():
                client = argsortd.Client("local:", engine=engine)
                for name, by in ORDERS.items():
                    seconds, found = timed(partial(client.sort, frame, by), 5)
                    check(as_table(found, self.table.schema).equals(self.right[name]))
                    del found
                    order = timed(partial(client.argsort, frame, by), 3)[0] * 1e3
                    own_aim = 3.5 if (engine, name) == ("auto", "id") else aim
                    yield self.result(
                        f"{kind} by {name}, {engine}",
                        name,
                        seconds,
                        own_aim,
                        **{"argsort ms": order},
                    )

    def ask_new_process(self, package, url, kind, orders):
        for name, table in {"given": self.table, **self.right}.items():
            if not (self.folder / name).exists():
                with pa.ipc.new_file(str(self.folder / name), table.schema) as writer:
                    writer.write_table(table)
        program = f"import frames; frames.in_new_process{str(self.folder), url, kind, orders}"
        path = os.pathsep.join(map(str, [package, *sys.path]))
        return json.loads(
            subprocess.check_output(
                [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": path}
            )
        )

    def client(self):
        """A copy of the package finds no library."""
        shutil.copytree(ROOT / "api/python/argsortd", self.folder / "alone/argsortd")
        with Daemon() as daemon:
            for kind in self.kinds:
                found = self.ask_new_process(self.folder / "alone", daemon.url, kind, list(ORDERS))
                for name, (seconds, _) in found.items():
                    yield self.result(f"{kind} by {name}, the client alone", name, seconds, 1)

    def memory(self):
        """Of a process's first call. Strings that a result shares count as its own."""
        for kind in self.kinds:
            found = self.ask_new_process(ROOT / "api/python", "local:", kind, ["id"])
            growth = found["id"][1] / len(self.table)
            yield f"{kind} by id, at the peak, beyond the result", "bytes a row", growth

    def shared(self):
        body = arrow_bytes(self.table)
        half = (len(body) // MIB + 2) * MIB
        with Daemon("--max-body", "4G") as daemon, Region(share_socket(daemon), 2 * half) as region:
            ranges = {"input": region.put(0, body), "output": region.range(half, half)}
            for name, by in ORDERS.items():
                seconds, reply = timed(partial(daemon.post, "sort", b"", ARROW, by=by, **ranges))
                check(
                    pa.ipc.open_stream(region.result(reply, half))
                    .read_all()
                    .equals(self.right[name])
                )
                yield self.result(f"Arrow /v1/sort by {name}", name, seconds, 2.5)

    def beside_usual(self, label, table, runs):
        client = argsortd.Client("local:")
        usual = self.table.nbytes / timed(partial(client.sort, self.table, "id"))[0] / 1e9
        seconds, found = timed(partial(client.sort, table, "id"), runs)
        # The ids are a permutation, so each says where its row belongs.
        sample = np.random.default_rng(0).integers(0, len(table), 1000)
        check(np.array_equal(found["id"].to_numpy(), np.arange(len(table))))
        check(
            all(found.slice(table["id"][at].as_py(), 1).equals(table.slice(at, 1)) for at in sample)
        )
        return (
            label,
            "GB/s",
            table.nbytes / seconds / 1e9,
            {"the usual table": usual},
            0.8,
            {"ms": seconds * 1e3},
        )

    def wide(self):
        rng, rows = np.random.default_rng(0), len(self.table) // 20
        columns = {"id": rng.permutation(rows)} | {f"x{i}": rng.random(rows) for i in range(199)}
        yield self.beside_usual(f"200 columns of {rows:,} rows", pa.table(columns), 5)

    def large(self):
        rows, place = len(self.table), self.table.schema.get_field_index("id")
        copies = [self.table.take(np.arange(rows)) for _ in range(10)]
        ids = np.random.default_rng(0).permutation(10 * rows)
        table = pa.concat_tables(copies).set_column(place, "id", [ids])
        yield self.beside_usual(f"{10 * rows:,} rows", table, 2)

    def dask(self):
        if not (dd := find_peer(self.report, "Dask", partial(import_module, "dask.dataframe"))):
            return
        frames, by = (
            dd.from_pandas(self.table.to_pandas(), npartitions=4).persist(),
            ORDERS["city, price"],
        )
        sort = argsortd.Client("local:").sort_partition
        own, right = timed(lambda: frames.sort_values(by).persist(), 3)
        ours, found = timed(lambda: frames.sort_values(by, sort_function=sort).persist(), 3)
        check(np.array_equal(found["price"].compute(), right["price"].compute()))
        yield (
            "4 partitions by city, price",
            "Mrows/s",
            self.rate(ours),
            {"Dask's own": self.rate(own)},
        )


def main():
    parser = parser_for(__doc__, SECTIONS)
    parser.add_argument("--rows", type=int, help="by default 10 million, or 4 with no GPU")
    options, info = parser.parse_args(), start_device()
    count = (options.rows or (10**7 if info["device"] else 4 * 10**6)) >> options.shrink
    report = Report(options.out / "frames", device=info["device"], cpu=info["cpu"], rows=count)
    peers = list(filter(None, (find_peer(report, peer.name, peer) for peer in (DuckDB, Polars))))
    report.say(
        ", ".join([f"pyarrow {pa.__version__}", *(f"{peer.name} {peer.version}" for peer in peers)])
    )
    engines = {"auto": 3, "cpu": 1.5} if info["device"] else {"cpu": 1.5}
    with tempfile.TemporaryDirectory() as folder:
        report.run(Bench(report, peers, engines, count, Path(folder)), options.sections)
    report.save()


if __name__ == "__main__":
    main()
