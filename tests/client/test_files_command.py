"""argsortd-sort, in a process of its own."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import argsortd
from argsortd._common.machine import cores
from support.daemon import ROOT
from support.files import LEAST, contents, here, keyed, read, write  # noqa: F401

COMMAND = [sys.executable, "-m", "argsortd.files"]
OVERHEAD = 200  # MiB, as docs/files.md says
# A child's peak begins at its parent's size, so the command is started by a small one.
MEASURING = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def run(words, before=()):
    return subprocess.run([*before, *COMMAND, *words.split(" ")], capture_output=True, text=True)


def test_it_sorts_quietly():
    write(table := keyed(1000), "t.arrow")
    done = run("t.arrow -o t.arrow --by note --by key --order desc --order asc --limit 900")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    right = table.sort_by([("note", "descending"), ("key", "ascending")])
    assert read("t.arrow").equals(right[:900])


def test_every_option_reaches_the_sort():
    write(table := keyed(1000).append_column("p", [np.arange(1000) % 2]), "t.parquet")
    words = "t.parquet -o lake --by key --by row --partition-by p --distinct-on key --keep last"
    assert run(f"{words} --cluster --rows-per-group 50 --compression gzip --bloom row").stderr == ""
    options = {"partition_by": "p", "distinct_on": "key", "keep": "last", "cluster": True}
    options |= {"rows_per_group": 50, "compression": "gzip", "bloom": "row"}
    argsortd.sort_files(table, "right", ["key", "row"], **options)
    name = "p=1/part-00000.parquet"
    assert Path("lake", name).read_bytes() == Path("right", name).read_bytes()


@pytest.mark.parametrize(
    "words, status, said",
    [
        ("--by row", 0, ""),
        ("--by row --order desc", 1, "t.parquet: row 1, counting from 0, sorts before"),
        ("--by kye", 2, "t.parquet: there is no column 'kye'; the columns are .'key', 'row'"),
    ],
)
def test_a_check_exits_with_its_finding(words, status, said):
    write(keyed(9), "t.parquet")
    done = run(f"t.parquet --check {words}")
    assert done.returncode == status and re.fullmatch(
        said and f"argsortd-sort: {said}.*\n", done.stderr
    )


def test_the_client_alone_sorts_by_a_daemon(cpu, monkeypatch):
    shutil.copytree(ROOT / "api/python/argsortd", "alone/argsortd")  # which finds no library
    monkeypatch.setenv("PYTHONPATH", "alone")
    monkeypatch.setenv("ARGSORTD_URL", cpu.url)
    write(table := keyed(60_000), "t.parquet")
    assert run(f"t.parquet -o t.parquet --by key --memory {LEAST}").stderr == ""
    assert read("t.parquet").equals(table.sort_by("key"))


def test_many_files_and_partitions_need_few_descriptors():
    for each in range(150):
        write(pa.table({"key": [2, 1]}), f"in/p={each}/a.{'parquet' if each % 2 else 'arrow'}")
    for words in "in -o lake.parquet --partition-by p", "lake.parquet -o lake.parquet":
        assert run(f"{words} --by key", before=["prlimit", "--nofile=64"]).stderr == ""
    assert [read(each)["key"].to_pylist() for each in Path("lake.parquet").glob("*/*")] == [
        [1, 2]
    ] * 150


def test_a_mistake_is_one_line():
    Path("two\nlines.csv").write_text("key\n1\n")
    done = run("two\nlines.csv -o out.parquet --by key")
    assert done.returncode == 1
    assert re.fullmatch(r"argsortd-sort: two\\nlines.csv: CSV is not read.*\n", done.stderr)


@pytest.mark.parametrize(
    "words, named",
    [
        ("-o t.parquet", "t.parquet"),
        ("-o folder.arrow --rows-per-file 50000 --overwrite", "folder.arrow"),
        (f"-o t.parquet --memory {LEAST} --temp-dir spill", "spill"),
    ],
)
def test_running_out_of_room_leaves_things_as_they_were(words, named):
    """By a limit on a file's size. tests/packages fills a real file system."""
    write(keyed(60_000), "t.parquet")
    write(keyed(1), "folder.arrow/part-00000.arrow")
    os.mkdir("spill")
    before = contents()
    done = run(f"t.parquet --by key {words}", before=["prlimit", "--fsize=100000"])
    assert (done.returncode, done.stderr) == (1, f"argsortd-sort: {named}: File too large\n")
    assert contents() == before


@pytest.mark.parametrize(
    "stop, phase", [(signal.SIGINT, b"spilling"), (signal.SIGTERM, b"merging")]
)
def test_a_terminal_shows_progress_and_an_interrupt_leaves_things_as_they_were(stop, phase):
    write(keyed(200_000), "t.parquet", row_group_size=50_000)
    before, (terminal, its_end) = contents(), pty.openpty()
    words = ["t.parquet"] * 6 + ["-o", "t.parquet", "--by", "key", "--memory", "16M"]
    with subprocess.Popen(
        ["env", "--default-signal", *COMMAND, *words],
        stderr=its_end,
        env=os.environ | {"TQDM_MININTERVAL": "0"},
    ) as process:
        os.close(its_end)
        shown = b""
        while not re.search(phase + rb": +\d+%.*<\d\d:\d\d, [\d.]+[kM]? rows/s", shown):
            shown += os.read(terminal, 4096)
        process.send_signal(stop)
        while not shown.endswith(b"\n"):
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert process.returncode == -stop and contents() == before
    assert shown.endswith(f"\rargsortd-sort: t.parquet: interrupted by {stop.name}\r\n".encode())


def blobs(sizes):
    offsets = np.append(0, np.cumsum(sizes))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.zeros(offsets[-1], np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)


def wide_rows_that_sort_together():
    keys = np.random.default_rng(0).integers(0, 50, 200_000)
    return pa.table({"key": keys, "blob": blobs(np.where(keys, 10, 100_000))})


def a_long_entry_late_in_a_dictionary():
    codes = np.append(np.arange(50_000) % 999 + 1, np.zeros(4000, int))
    entries = ["x" * 100_000, *map(str, range(999))]
    return pa.table({"key": codes[::-1], "text": pa.DictionaryArray.from_arrays(codes, entries)})


def long_lists_at_the_end():
    offsets = np.append(np.zeros(198_000, np.int32), np.arange(2001, dtype=np.int32) * 25_000)
    lists = pa.ListArray.from_arrays(offsets, np.zeros(offsets[-1]))
    return keyed(200_000).append_column("lists", lists)


def long_prefixes_at_the_end():
    texts = ["a"] * 180_000 + ["x" * 20_000 + str(each) for each in range(20_000)]
    return keyed(200_000).append_column("text", [texts])


def wide(rows, columns):
    rng = np.random.default_rng(0)
    floats = {f"c{each}": rng.random(rows, np.float32) for each in range(columns)}
    return pa.table({"key": rng.permutation(rows), **floats})


PREFIXED = {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}


@pytest.mark.slow
@pytest.mark.parametrize(
    "make, name, options, words",
    [
        (lambda: keyed(5 * 10**6, "half the same"), "in.parquet", {}, ""),
        (lambda: keyed(5 * 10**6, "sorted"), "in.arrow", {}, ""),  # which is one record batch
        (lambda: keyed(5 * 10**6, "reversed"), "in.parquet", {}, " --limit 10000"),
        (wide_rows_that_sort_together, "in.arrow", {}, ""),
        (a_long_entry_late_in_a_dictionary, "in.parquet", {"store_schema": False}, ""),
        (long_lists_at_the_end, "in.parquet", {"data_page_version": "1.0"}, ""),
        (long_prefixes_at_the_end, "in.parquet", PREFIXED, ""),
        (lambda: wide(40_000, 60), "in.parquet", {"row_group_size": 20}, ""),
        (lambda: wide(2000, 2000), "in.parquet", {"row_group_size": 1000}, ""),
    ],
    ids=[
        "half the same",
        "sorted",
        "limit",
        "wide rows",
        "dictionary",
        "lists",
        "prefixes",
        "row groups",
        "columns",
    ],
)
def test_memory_is_a_bound(make, name, options, words):
    """Each table has 400 MB, or else a footer or columns that pyarrow needs as much for."""
    keys = (table := make())["key"]
    write(table, name, **options)
    del table
    done = run(
        f"{name} -o out.parquet --by key --memory 64M{words}", [sys.executable, "-c", MEASURING]
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 64 + OVERHEAD
    found = read("out.parquet", columns=["key"])["key"]
    assert found.equals(keys.sort()[: 10_000 if words else None])
    os.remove(name)


@pytest.mark.slow
@pytest.mark.parametrize("words", ["", "--by row --cluster"])
def test_the_bound_holds_with_the_threads_of_a_large_machine(words):
    write(keyed(6 * 10**6, "half the same"), "in.parquet", row_group_size=200_000)
    program = "from argsortd import files; from argsortd._files.base import budget\n"
    program += "budget.cores = lambda: 64; raise SystemExit(files.main())"
    words = f"in.parquet -o out.parquet --by key --memory 400M {words}".split()
    command = [sys.executable, "-c", MEASURING, sys.executable, "-c", program, *words]
    peak = subprocess.check_output(command, env=os.environ | {"MALLOC_ARENA_MAX": "512"})
    assert int(peak) < 400 + OVERHEAD


def test_numpy_is_not_loaded_before_the_command_has_limited_its_threads():
    program = "import sys, argsortd.files; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False\n"


@pytest.mark.slow
def test_the_call_adds_no_more_than_its_own_overhead():
    write(keyed(5 * 10**6), "in.parquet")

    def peak(call):
        program = [sys.executable, "-c", f"import argsortd, pandas, pyarrow.parquet; {call}"]
        return int(subprocess.check_output([sys.executable, "-c", MEASURING, *program]))

    added = peak("argsortd.sort_files('in.parquet', 'out.parquet', 'key', memory='64M')") - peak("")
    assert added < 64 + 128 + 16 * cores()
