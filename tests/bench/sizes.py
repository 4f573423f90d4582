"""Times `sort` of frames of many sizes and shapes beside Polars and DuckDB, warm and as a new
process's first call, and checks every result."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import argsortd
import shapes
from basics import check, once, start_device
from databases import DuckDB, Polars
from frames import KINDS, sorted_by_pyarrow
from kernels import find_peer
from report import Report, parser_for

SECTIONS = ["rows", "forms", "start", "scale"]
SCRIPT = Path(__file__).with_name("script.py")
SMALLEST, LEAST = 0.8, 1.2  # the aims for 1,000 rows, and for any other case
FIRST = {10**6: 1.2, 10**7: 2}


@cache
def orders(count):
    return shapes.make(shapes.orders, count)


def replaced(table, **columns):
    for name, column in columns.items():
        table = table.set_column(
            table.schema.get_field_index(name), name, pa.table([column], [""])[0]
        )
    return table


def in_order(table):
    return sorted_by_pyarrow(table, ["placed"])


def coded(table, *names):
    """With entries in their own order, which is the one that pandas sorts by."""
    columns = {}
    for name in names:
        entries = pc.unique(table[name]).sort()
        codes = pc.index_in(table[name], entries).combine_chunks()
        columns[name] = pa.DictionaryArray.from_arrays(codes, entries)
    return replaced(table, **columns)


def forms(count):
    """Each case's name, table and keys."""
    rng, base, few = np.random.default_rng(1), orders(count), count // 8
    yield "in order", in_order(base), ["placed"]
    late = np.arange(count) * 10 - (rng.random(count) < 0.01) * rng.integers(0, 10**5, count)
    yield "a log with 1% of late rows", replaced(base, placed=late), ["placed"]
    runs = [in_order(base.slice(start, count // 16)) for start in range(0, count, count // 16)]
    yield "16 sorted runs", pa.concat_tables(runs).combine_chunks(), ["placed"]
    yield "50 values", base, ["items"]
    texts = shapes.drawn(rng, shapes.words(rng, 20_000, 200, 1000), few)
    yield "texts of 200 to 1,000 bytes", replaced(base.slice(0, few), note=texts), ["id"]
    yield "categoricals", coded(base, "city", "note"), ["id"]
    yield "by a categorical", coded(base, "city"), ["city", "price"]
    tags = pa.ListArray.from_arrays(np.arange(count + 1) * 3, np.repeat(base["items"], 3))
    yield "lists", pa.table({"id": base["id"], "tags": tags}), ["id"]
    vectors = pa.FixedSizeListArray.from_arrays(rng.random(few * 128, np.float32), 128)
    yield "embeddings of 128", pa.table({"id": rng.permutation(few), "e": vectors}), ["id"]
    yield "one column", base.select(["price"]), ["price"]
    yield "two columns", base.select(["placed", "price"]), ["placed"]


def as_kind(kind, table):
    """pandas keeps nested columns as Arrow's, and not as Python objects."""
    if kind != "pandas":
        return KINDS[kind](table)
    return table.to_pandas(
        types_mapper=lambda type_: pd.ArrowDtype(type_) if pa.types.is_nested(type_) else None
    )


def is_same(found, right):
    if isinstance(found, pd.DataFrame):
        found = found.reset_index(drop=True)
    return found.equals(right)


def median_time(call, seconds=0.03):
    times, until = [], time.perf_counter() + seconds
    while time.perf_counter() < until:
        times.append(once(call))
    return statistics.median(times)


def in_turns(calls):
    """Each one's median seconds. They take turns, as a shared machine's speed drifts."""
    turns = []
    while len(turns) < (3 if sum(map(sum, turns)) > 0.5 else 5):
        turns.append([median_time(call) for call in calls.values()])
    return dict(zip(calls, np.median(turns, 0).tolist(), strict=True))


def in_new_process(folder, *arguments, **env):
    """With its modules compiled, as installed packages have them, once any process has run."""
    if sys.dont_write_bytecode:
        env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    command = [sys.executable, SCRIPT, *map(str, arguments)]
    found = json.loads(subprocess.check_output(command, env=os.environ | env))
    return found | {"exit": time.perf_counter() - found["ended"]}


class Bench:
    def __init__(self, peers, options, folder):
        self.peers, self.options, self.folder = peers, options, folder
        self.client, self.script = argsortd.Client("local:"), partial(in_new_process, folder)
        has_polars = any(peer.name == "Polars" for peer in peers)
        self.kinds = [kind for kind in options.kinds if kind != "Polars" or has_polars]

    def race(self, name, table, by, aim=LEAST):
        right, ours, theirs = sorted_by_pyarrow(table, by), {}, {}
        keys = shapes.plain(right.select(by[:1]))[0].combine_chunks()
        for peer in self.peers:
            peer.load(table)
            theirs[peer], read = peer.sort(by)
            theirs[peer]()
            check(pa.array(read()).cast(keys.type).equals(keys))
        for kind in self.kinds:
            ours[kind] = partial(self.client.sort, as_kind(kind, table), by)
            check(is_same(ours[kind](), as_kind(kind, right)))
        seconds = in_turns(ours | theirs)
        peers = {peer.name: len(table) / seconds[peer] / 1e6 for peer in theirs}
        for kind in ours:
            rate = len(table) / seconds[kind] / 1e6
            yield f"{kind}, {name}", "Mrows/s", rate, peers, aim, {"ms": seconds[kind] * 1e3}

    def rows(self):
        for count in (1000, 10_000, 30_000, 100_000, 1_000_000):
            for by in (["id"], ["city", "price"]):
                aim = SMALLEST if count == 1000 else LEAST
                yield from self.race(f"{count:,} rows by {', '.join(by)}", orders(count), by, aim)

    def forms(self):
        for case in forms(4_000_000 >> self.options.shrink):
            yield from self.race(*case)

    def file_of(self, count):
        """Beyond 10 million rows, the other columns repeat."""
        path = self.folder / f"{count}.arrow"
        if not path.exists():
            table = orders(min(count, 10**7))
            table = pa.concat_tables([table] * (count // len(table)))
            table = replaced(table, id=np.random.default_rng(0).permutation(count))
            with pa.ipc.new_file(str(path), table.schema) as writer:
                writer.write_table(table)
        return path

    def scale(self):
        """By id, each in processes of its own: the first call, and then warm ones."""
        for who in [(peer.name,) for peer in self.peers] + [(kind, "ours") for kind in self.kinds]:
            self.script("sort", self.file_of(1000), *who)
        for count in (10**power for power in range(3, 9) if 10**power <= self.options.most):
            path, runs = self.file_of(count), 3 if count == 10**6 else 1

            def rates(*who, path=path, runs=runs, count=count):
                found = [self.script("sort", path, *who) for _ in range(runs)]
                return {
                    call: count / statistics.median(each[call] for each in found) / 1e6
                    for call in ("first", "warm")
                }

            peers = {peer.name: rates(peer.name) for peer in self.peers}
            for kind in self.kinds if count < 10**8 else self.kinds[-1:]:
                for call, rate in rates(kind, "argsortd").items():
                    rivals = {name: each[call] for name, each in peers.items()}
                    aim = FIRST.get(count) if call == "first" else None
                    ms = {"ms": count / rate / 1e3}
                    yield f"{kind}, {count:,} rows, {call}", "Mrows/s", rate, rivals, aim, ms
            path.unlink()

    def start(self):
        found = [self.script("import") for _ in range(6)][1:]
        ours, numpy, first = (
            statistics.median(each[name] for each in found) for name in ("ours", "numpy", "first")
        )
        times = {"ms": ours * 1e3, "and then a first call of 16 keys, ms": first * 1e3}
        yield "importing, after numpy", "a second", 1 / ours, {"numpy": 1 / numpy}, 5, times
        yield "exit with no sort", "ms", self.script("exit", 0, 0)["exit"] * 1e3
        yield "exit 0.7 s after one sort", "ms", self.script("exit", 1, 0.7)["exit"] * 1e3
        for pause, is_cached in (0, True), (0.2, True), (1, True), (0.5, False), (1.2, False):
            caches = {} if is_cached else {"XDG_CACHE_HOME": str(self.folder / f"caches {pause}")}
            seconds = self.script("exit", "many", pause, **caches)["exit"]
            name = f"exit {pause} s into the GPU's {'start' if is_cached else 'very first start'}"
            yield name, "a second", 1 / seconds, {"the bound": 2}, 1, {"ms": seconds * 1e3}


def main():
    parser = parser_for(__doc__, SECTIONS)
    parser.add_argument("--kinds", nargs="+", default=["pandas", "pyarrow", "Polars"])
    parser.add_argument("--most", type=int, help="rows; by default 100 million, or 10 with no GPU")
    options, info = parser.parse_args(), start_device()
    options.most = options.most or (10**8 if info["device"] else 10**7) >> options.shrink
    report = Report(options.out / "sizes", device=info["device"], cpu=info["cpu"])
    peers = [found for peer in (DuckDB, Polars) if (found := find_peer(report, peer.name, peer))]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(peers, options, Path(folder))
        report.run(bench, options.sections)
    warm = [each for each in report.results if each.section in SECTIONS[:2] and each.peers]
    aim = 2.5 if info["device"] else 2
    for kind in bench.kinds if warm else ():
        mean = statistics.geometric_mean(each.ratio for each in warm if each.name.startswith(kind))
        report.say(
            f"{kind}: geometric mean {mean:.2f}x {'meets' if mean >= aim else 'MISSES'} {aim}x"
        )
    report.save()


if __name__ == "__main__":
    main()
