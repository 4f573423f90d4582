"""What a sort of files deletes or replaces, and what it leaves."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import argsortd
from argsortd import DataError
from argsortd._files.write import staging, workshop
from support.files import contents, here, keyed, read, refused, write  # noqa: F401

TWO = pa.table({"key": [2, 1]})


def keys_in(folder):
    return sorted(
        key for each in Path(folder).rglob("*.parquet") for key in read(each)[0].to_pylist()
    )


def meanwhile(monkeypatch, act, owner=staging.Staged, step="publish"):
    """Does that just before a step of the sort."""
    usual = getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *given: (act(), usual(*given))[1])


@pytest.mark.parametrize("other", ["orders/part-00000.parquet", "part-00000.parquet", ".git/HEAD"])
def test_a_file_that_is_no_source_goes_only_with_overwrite(other):
    write(TWO, "in.parquet"), write(TWO, f"lake/{other}")
    refused("in.parquet", f"would delete lake/{other}.*--overwrite", target="lake", rows_per_file=9)
    argsortd.sort_files("in.parquet", "lake", "key", rows_per_file=9, overwrite=True)
    assert os.listdir("lake") == ["part-00000.parquet"]


def test_one_partition_does_not_replace_the_others():
    write(TWO, "lake/p=1/part-00000.parquet"), write(TWO, "lake/p=2/part-00000.parquet")
    refused("lake/p=1", "would delete lake/p=2", target="lake", rows_per_file=9)


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("overwrite", [False, True])
def test_what_arrives_or_changes_meanwhile_stays(monkeypatch, overwrite, can_exchange):
    write(TWO, "d/a.parquet"), Path("d/_SUCCESS").touch(), Path("d/empty").mkdir()

    def arrive():
        write(pa.table({"key": [7]}), "d/new/part-00000.parquet")
        Path("d/_SUCCESS").write_text("another's")

    meanwhile(monkeypatch, arrive, workshop.Workshop, "swap")
    if not can_exchange:
        monkeypatch.setattr(workshop, "exchange", lambda *_: False)
    argsortd.sort_files("d", "d", "key", rows_per_file=9, overwrite=overwrite)
    assert sorted(os.listdir("d")) == ["_SUCCESS", "empty", "new", "part-00000.parquet"]
    assert keys_in("d") == [1, 2, 7] and os.listdir() == ["d"]


@pytest.mark.parametrize(
    "target, changed, options",
    [
        ("d/a.parquet", "d/a.parquet", {}),
        ("d", "d/a.parquet", {"rows_per_file": 9}),
        ("d", "d/part-00000.parquet", {"rows_per_file": 9}),
        ("old.parquet", "old.parquet", {}),
        ("new.parquet", "new.parquet", {}),
    ],
)
def test_a_file_that_is_written_meanwhile_is_not_replaced(monkeypatch, target, changed, options):
    write(TWO, "d/a.parquet"), write(TWO, "old.parquet")
    after = {}
    meanwhile(monkeypatch, lambda: (write(keyed(3), changed), after.update(contents(hidden=False))))
    with pytest.raises(DataError, match=f"{changed}: it .*changed during the sort"):
        argsortd.sort_files("d", target, "key", **options)
    assert contents() == after


KILLED = """
import os, sys, argsortd
from argsortd._files.write import workshop
left = int(sys.argv[1])
if sys.argv[2] == "False":
    workshop.exchange = lambda *_: False
swap = workshop.Workshop.swap
def count(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "ctypes.dlsym") and not (left := left - 1):
        os.kill(os.getpid(), 9)
def arrive_and_swap(*given):
    open("d/notes.txt", "w").close()
    sys.addaudithook(count)
    swap(*given)
workshop.Workshop.swap = arrive_and_swap
argsortd.sort_files("d", "d", "key", rows_per_file=3)
"""


@pytest.mark.parametrize(
    "steps, can_exchange", [(1, True), (3, True), (4, True), (3, False), (5, False)]
)
def test_a_killed_sort_leaves_each_row_once_and_the_next_clears_up(steps, can_exchange):
    write(TWO, "d/a.parquet"), write(pa.table({"key": [4, 3]}), "d/b.parquet")
    killed = subprocess.run([sys.executable, "-c", KILLED, str(steps), str(can_exchange)])
    assert killed.returncode == -signal.SIGKILL and list(Path().glob(".argsortd-*"))
    assert keys_in("d") == ([1, 2, 3, 4] if (steps, can_exchange) != (3, False) else [])
    argsortd.sort_files(write(TWO, "in.parquet"), "in.parquet", "key")
    assert keys_in("d") == [1, 2, 3, 4] and Path("d/notes.txt").exists()
    assert sorted(os.listdir()) == ["d", "in.parquet"]


def test_a_running_sort_and_a_lookalike_are_not_cleared(monkeypatch):
    write(TWO, "in.parquet"), write(TWO, ".argsortd-mine/new")
    others = ["other.parquet"]
    meanwhile(
        monkeypatch, lambda: others and argsortd.sort_files("in.parquet", others.pop(), "key")
    )
    argsortd.sort_files("in.parquet", "out.parquet", "key")
    assert read("out.parquet").equals(read("other.parquet")) and Path(".argsortd-mine/new").exists()


@pytest.mark.parametrize(
    "log, part, table",
    [
        ("t/_delta_log/0.json", "t/p=a", "Delta"),
        ("t/.hoodie/hoodie.properties", "t/2026/01", "Hudi"),
        ("t/metadata/00001-a.metadata.json", "t/data/p=a", "Iceberg"),
        ("t/_spark_metadata/0", "t", "Spark"),
    ],
)
def test_a_table_with_a_log_is_neither_source_nor_target(log, part, table):
    write(TWO, log), write(TWO, f"{part}/a.parquet"), write(TWO, "in.parquet")
    Path("links").mkdir(), Path("links/a.parquet").symlink_to(f"../{part}/a.parquet")
    for source in part, f"{part}/a.parquet", "links", ".":
        refused(source, table, target="_out.parquet")
    refused("in.parquet", table, target=f"{part}/b.parquet")
    for target in part, ".":
        refused("in.parquet", table, target=target, rows_per_file=9, overwrite=True)


def test_a_target_inside_a_source_folder():
    write(TWO, "d/a.parquet")
    argsortd.sort_files("d", "d/a.parquet", "key")  # which is all that there is
    write(TWO, "d/b.parquet")
    for target in "d/sorted.parquet", "d/a.parquet", "d/sorted":
        refused(
            "d",
            f"{target}: .* each row twice",
            target=target,
            rows_per_file=None if "." in target else 9,
        )
    for _ in range(2):
        assert argsortd.sort_files("d", "d/_sorted.parquet", "key").rows == 4


@pytest.mark.parametrize(
    "target, made", [("d/a.parquet", "d/a.parquet"), ("d", "d/part-00000.parquet")]
)
def test_in_place_the_owner_mode_and_attributes_stay(target, made):
    """Root gives the file away first; anyone else can only choose among their own groups."""
    owner = (
        (1234, 2345) if os.geteuid() == 0 else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    )
    write(TWO, "d/a.parquet")
    for path, mode in ("d", 0o2750), ("d/a.parquet", 0o640):
        os.chown(path, *owner), os.chmod(path, mode), os.setxattr(path, "user.team", b"ours")
    argsortd.sort_files("d", target, "key", rows_per_file=9 if target == "d" else None)
    for path, mode in ("d", 0o2750), (made, 0o640):
        found = os.stat(path)
        assert (found.st_uid, found.st_gid, found.st_mode & 0o7777) == (*owner, mode)
        assert os.getxattr(path, "user.team") == b"ours"


def test_markers_go_only_if_they_describe_what_is_replaced():
    write(TWO, "d/p=1/a.parquet", metadata_collector=(listed := [])), write(TWO, "d/p=1/b.parquet")
    listed[0].set_file_path("p=1/a.parquet")
    pq.write_metadata(TWO.schema, "d/_metadata", listed)
    Path("d/p=1/.a.parquet.crc").touch()
    for name, stay in ("b", True), ("a", False):
        argsortd.sort_files(path := f"d/p=1/{name}.parquet", path, "key")
        assert Path("d/_metadata").exists() == Path("d/p=1/.a.parquet.crc").exists() == stay


def test_an_owner_that_cannot_be_kept_is_refused(monkeypatch):
    monkeypatch.setattr(staging, "give_owner", lambda *_: False)
    refused(write(TWO, "t.parquet"), "t.parquet: only its owner or root", target="t.parquet")
