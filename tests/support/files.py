"""Tables in Parquet and Arrow files."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import argsortd
from support.daemon import ROOT

LEAST = "8MiB"
NOTES = pa.array([f"{each:060}" for each in range(100)])


def keyed(count, shape="random"):
    """Rows of 80 bytes, with keys that tie."""
    rng = np.random.default_rng(0)
    keys = rng.integers(0, count // 4 + 1, count)
    keys = {
        "random": lambda: pa.array(keys, mask=keys % 50 == 1),
        "half the same": lambda: np.where(rng.random(count) < 0.5, count // 8, keys),
        "equal": lambda: keys * 0,
        "sorted": lambda: np.sort(keys),
        "reversed": lambda: -np.sort(keys),
    }[shape]()
    notes = NOTES.take(rng.integers(0, len(NOTES), count))
    return pa.table({"key": keys, "row": np.arange(count), "note": notes})


def write(table, path, **options):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(table, path, **options)
    else:
        with pa.ipc.new_file(path, table.schema, **options) as writer:
            writer.write_table(table)
    return path


def read(path, **options):
    if Path(path).suffix == ".parquet":
        return pq.read_table(path, **options)
    return pa.ipc.open_file(pa.OSFile(str(path))).read_all()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARGSORTD_URL", "local:")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "api/python"))


def sql(query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        return database.execute(query).fetchall()


def contents(hidden=True):
    paths = (each for each in Path().rglob("*") if hidden or ".argsortd-" not in str(each))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def result(sources, by="key", target="out.parquet", **options):
    summary = argsortd.sort_files(sources, target, by, **options)
    if options.get("memory") == LEAST and "limit" not in options:
        assert summary.spilled_bytes
    found = read(target)
    assert len(found) == summary.rows
    return found


def refused(sources, message, by="key", target="out.parquet", kind=argsortd.DataError, **options):
    before = contents()
    with pytest.raises(kind, match=message):
        argsortd.sort_files(sources, target, by, **options)
    assert contents() == before
