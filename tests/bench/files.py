"""Times sorts of files, from Parquet to Parquet, beside DuckDB's COPY and Polars' sink_parquet, and
checks every result. Also counts the bytes that DuckDB reads for a filter, after each layout."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import argsortd
import shapes
from argsortd._common.machine import cores
from basics import MIB, check
from clusters import percent_read
from report import Report, parser_for
from support.flights import read_flights

SECTIONS = ["memory", "flights", "spill", "layouts", "filters"]
PEERS = ["DuckDB", "Polars"]
ROWS, DAYS, BLOCKS = 10**7, 365, 200
AMPLE = 8 * 10**9
SCANT = 300 * 10**6  # DuckDB fails with 200 MB
WARMED = 2500 * MIB
PATIENCE = 240  # seconds, after which a sort has failed
OVERHEAD = 200 * MIB  # as docs/files.md allows us
FLIGHT_KEYS = ["tailnum", "time_hour", "dep_delay"]

# Each sort has a process of its own. It is timed whole, and from when its imports are done.
CALL = """
import json, os, sys, time
source, target, memory, options = json.loads(sys.argv[1])
{}
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
SORT_FILES = CALL.format(
    "import argsortd, pandas, pyarrow.parquet",
    "argsortd.sort_files(source, target, memory=memory, **options)",
)
COPY = CALL.format(
    "import duckdb",
    """
query, more, threads = options
config = dict(threads=threads, memory_limit=f"{memory}B", temp_directory=target + ".tmp")
query = query.replace("SOURCE", repr(source))
query = f"COPY ({query}) TO '{target}' (FORMAT parquet, COMPRESSION snappy {more})"
duckdb.connect(config=config).execute(query)""",
)
SINK = CALL.format(
    """
os.environ["POLARS_OOC_MEMORY_BUDGET_MB"] = str(memory // 10**6)
os.environ["POLARS_OOC_SPILL_DIR"] = target + ".tmp"
import polars as pl""",
    """
query, where = options
eval("pl.scan_parquet(source)" + query).sink_parquet(eval(where), compression="snappy")""",
)
# A child's peak begins at its parent's size, so each sort is started by a small process.
MEASURING = f"""
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, timeout={PATIENCE})
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)
"""


@dataclass
class Work:
    """As each tool is asked for it. A peer that has several forms is given its quickest."""

    options: dict
    queries: list = field(default_factory=list)
    frames: list = field(default_factory=list)

    @staticmethod
    def sort(*by):
        query = f"FROM SOURCE ORDER BY {', '.join(by)}"
        return Work({"by": by}, [(query, "")], [(f".sort({by}, nulls_last=True)", "target")])

    def words(self, source, target, memory):
        """For each tool, those of each of its forms."""

        def call(program, options):
            return ["-c", program, json.dumps([str(source), str(target), memory, options])]

        # Each of DuckDB's threads needs memory, so with little it may do better with fewer.
        threads = {cores(), min(cores(), 4) if memory == SCANT else cores()}
        flags = [
            f"--{name.replace('_', '-')}" + ("" if each is True else f"={each}")
            for name, values in self.options.items()
            for each in (values if isinstance(values, tuple) else [values])
        ]
        return {
            "command": [
                ["-m", "argsortd.files", source, "-o", target, f"--memory={memory}", *flags]
            ],
            "call": [call(SORT_FILES, self.options)],
            "DuckDB": [call(COPY, (*each, count)) for each in self.queries for count in threads],
            "Polars": [call(SINK, each) for each in self.frames],
        }


class Run:
    def __init__(self, words, target):
        shutil.rmtree(target) if target.is_dir() else target.unlink(missing_ok=True)
        # With their bytecode, as installed packages have it.
        cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(target.parent / "code")}
        os.sync()  # so that no run pays for another's writes
        # A virtual machine's free pages soon go back to its host, and are then slow for whoever is
        # first to touch them.
        np.ones(WARMED, np.uint8)
        *said, measured = subprocess.check_output(
            [sys.executable, "-c", MEASURING, *words], env=os.environ | cache
        ).splitlines()
        self.whole, self.peak = map(float, measured.split())
        self.seconds = float(said[-1]) if said else self.whole
        self.size = sum(each.stat().st_size for each in [target, *target.rglob("*.parquet")])


def column_in(target, name):
    files = sorted(target.rglob("*.parquet"), key=lambda each: int(each.parent.name.split("=")[1]))
    tables = (pq.ParquetFile(each).read([name]) for each in files or [target])
    return pa.concat_tables(tables)[name]


def stable_order(table, by):
    """Which is checked in linear time."""
    order = np.array(argsortd.Client("local:", engine="cpu").argsort(table, by))
    check(shapes.is_table_order(table.select(by), order))
    return order


def bytes_read(query, *values):
    import duckdb

    def so_far():
        return int(Path("/proc/self/io").read_text().split()[1])

    with duckdb.connect(config={"enable_external_file_cache": False}) as database:
        before = so_far()
        rows = database.sql(query, params=values).to_arrow_table().num_rows
        return so_far() - before, rows


class Bench:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder
        self.source, self.target = folder / "in.parquet", folder / "out.parquet"
        pq.write_table(shapes.make(shapes.orders, 1000), self.source)
        for (words,) in Work.sort("id").words(self.source, self.target, AMPLE).values():
            Run(words, self.target)  # a warm-up

    def orders(self, rows=ROWS):
        return shapes.make(shapes.orders, rows >> self.options.shrink)

    def race(self, work, right, keys, memory=AMPLE, rounds=None):
        """Each tool's median run. Ours must give the `right` table, and a peer its `keys`, since it
        need not be stable."""
        runs = {}
        for number in range(rounds or self.options.rounds):
            for tool, forms in work.words(self.source, self.target, memory).items():
                for form, words in enumerate(forms):
                    try:
                        run = Run(words, self.target)
                    except subprocess.CalledProcessError:
                        if tool not in PEERS:
                            raise
                        print(f"{tool} failed in its form {form}")
                        continue
                    runs.setdefault((tool, form), []).append(run)
                    for name in [] if number else right.column_names if tool == "call" else keys:
                        found = column_in(self.target, name)
                        check(found.cast(right[name].type).equals(right[name]))
        best = {}
        for (tool, _), own in runs.items():
            median = sorted(own, key=attrgetter("seconds"))[len(own) // 2]
            best[tool] = min(best.get(tool, median), median, key=attrgetter("seconds"))
        return best

    def results(self, label, runs, aim, memory=AMPLE):
        """A peer that breaks the bound on memory is only reported."""
        peers = {tool: runs[tool] for tool in PEERS if tool in runs}
        others = {f"{tool} peak MiB": runs[tool].peak / MIB for tool in ("command", *peers)}
        others |= {f"{tool} file MiB": runs[tool].size / MIB for tool in ("call", *peers)}
        for name, tool, time in (
            ("sort_files", "call", "seconds"),
            ("the command", "command", "whole"),
        ):
            seconds = {each: getattr(runs[each], time) for each in (tool, *peers)}
            rates = {
                each: 1 / seconds[each] for each in peers if runs[each].peak < memory + OVERHEAD
            }
            times = {f"{each} s": value for each, value in seconds.items()}
            yield f"{label}, {name}", "runs/s", 1 / seconds[tool], rates, aim, times | others
            others = {}

    def memory(self):
        table, aim = self.orders(), 1.4 if cores() > 2 else 1.3
        for by, rows in (["id"], 2**20), (["id"], 122_880), (["city", "price"], 2**20):
            pq.write_table(table, self.source, row_group_size=rows)
            runs = self.race(Work.sort(*by), table.take(stable_order(table, by)), by)
            groups = pq.read_metadata(self.source).num_row_groups
            yield from self.results(f"by {', '.join(by)}, {groups} groups", runs, aim)

    def flights(self):
        pq.write_table(read_flights(), self.source)
        table, by = pq.read_table(self.source), ["carrier", "dep_delay"]
        right = table.sort_by([(name, "ascending") for name in by])
        yield from self.results("flights", self.race(Work.sort(*by), right, by), 1.3)

    def spill(self):
        pq.write_table(table := self.orders(ROWS * 37 // 10), self.source)
        label = f"{table.nbytes / SCANT:.0f} times memory"
        table = argsortd.take(table, stable_order(table, ["id"]))
        runs = self.race(Work.sort("id"), table, ["id"], SCANT, 1)
        check(runs["command"].peak < SCANT + OVERHEAD)
        yield from self.results(label, runs, 1.3, SCANT)

    def layouts(self):
        table = self.orders()
        days = np.random.default_rng(0).integers(0, DAYS, len(table), np.int32)
        pq.write_table(dated := table.append_column("day", [days]), self.source)
        work = Work(
            {"by": "id", "partition_by": "day"},
            [("FROM SOURCE", ", PARTITION_BY day, ORDER_BY (id)")],
            [(".sort('day', 'id')", "pl.PartitionBy(target, key='day', include_key=False)")],
        )
        right = argsortd.take(table, stable_order(dated, ["day", "id"]))
        yield from self.results(f"{DAYS} partitions", self.race(work, right, ["id"]), 1.3)

        pq.write_table(table, self.source)
        latest = "QUALIFY row_number() OVER (PARTITION BY buyer ORDER BY placed DESC) = 1"
        work = Work(
            {"by": ("buyer", "placed"), "distinct_on": "buyer", "keep": "last"},
            [
                ("SELECT DISTINCT ON (buyer) * FROM SOURCE ORDER BY buyer, placed DESC", ""),
                (f"FROM SOURCE {latest} ORDER BY buyer", ""),
            ],
            [
                (".group_by('buyer').agg(pl.all().max_by('placed')).sort('buyer')", "target"),
                (
                    ".filter(pl.col('placed') == pl.col('placed').max().over('buyer'))"
                    ".unique('buyer').sort('buyer')",
                    "target",
                ),
            ],
        )
        order = stable_order(table, ["buyer", "placed"])
        right = table.take(order[np.diff(table["buyer"].to_numpy()[order], append=-1) != 0])
        yield from self.results("latest versions", self.race(work, right, ["buyer", "placed"]), 1.3)

        by, rows = ("placed", "id"), len(table) // BLOCKS
        options, seconds = {"by": by, "rows_per_group": rows}, []
        for own in options, options | {"cluster": True}:
            (words,) = Work(own).words(self.source, self.target, AMPLE)["call"]
            seconds.append(
                np.median([Run(words, self.target).seconds for _ in range(self.options.rounds)])
            )
        found = pq.read_table(self.target)
        check(found.equals(argsortd.sort(table, list(by), cluster=rows)))
        others = {"per cent of blocks read": percent_read(found, by, rows)}
        yield "clusters", "runs/s", 1 / seconds[1], {"our plain sort": 1 / seconds[0]}, 0.6, others

    def filters(self):
        """Each layout has the same codec and about as many row groups."""
        from deltalake import DeltaTable, WriterProperties, write_deltalake

        pq.write_table(read_flights(), self.source)
        table = pq.read_table(self.source)
        rows, delta = -(-len(table) // BLOCKS), self.folder / "delta"
        files = {name: self.folder / f"{name}.parquet" for name in ("plain sort", "clusters")}
        for name, path in files.items():
            argsortd.sort_files(
                self.source, path, FLIGHT_KEYS, rows_per_group=rows, cluster=name == "clusters"
            )
        write_deltalake(delta, table)
        properties = WriterProperties(max_row_group_size=rows, compression="SNAPPY")
        DeltaTable(delta).optimize.z_order(FLIGHT_KEYS, writer_properties=properties)
        (files["delta-rs Z-order"],) = DeltaTable(delta).file_uris()
        for key in FLIGHT_KEYS:
            values = table[key].drop_null().take(np.random.default_rng(0).integers(0, 300_000, 25))
            found = {
                name: np.array(
                    [
                        bytes_read(f"FROM '{path}' WHERE {key} = ?", each)
                        for each in values.to_pylist()
                    ]
                )
                for name, path in files.items()
            }
            check(
                all(np.array_equal(each[:, 1], found["clusters"][:, 1]) for each in found.values())
            )
            means = {f"{name} KiB": each[:, 0].mean() / 1024 for name, each in found.items()}
            means["footer KiB"] = pq.read_metadata(files["clusters"]).serialized_size / 1024
            yield f"one {key}", "KiB read", means.pop("clusters KiB"), {}, None, means


def main():
    import duckdb
    import polars

    parser = parser_for(__doc__, SECTIONS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ["ARGSORTD_URL"] = "local:"
    versions = {"pyarrow": pa, "DuckDB": duckdb, "Polars": polars}
    versions = {name: each.__version__ for name, each in versions.items()}
    report = Report(options.out / "files", cores=cores(), **versions)
    with tempfile.TemporaryDirectory() as folder:
        report.run(Bench(options, Path(folder)), options.sections)
    report.save()


if __name__ == "__main__":
    main()
