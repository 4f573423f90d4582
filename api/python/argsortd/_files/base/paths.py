"""What a path's surroundings say about it, for sources and targets alike."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..._common.errors import DataError

# What lies in the top folder of a table, and says which of its files are current.
TABLE_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
ICEBERG_LOG = re.compile(r"v\d+\.|\d+-")  # how the name of a file in its metadata folder begins


class Stamp(NamedTuple):
    """Differs once a file has been written to or replaced."""

    size: int
    modified: int
    changed: int


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def check_unchanged(path: Path, stamp: Stamp) -> None:
    if not path.exists() or stamp_of(path.stat()) != stamp:
        raise DataError(f"{path}: it changed during the sort, so nothing was replaced")


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_folder(path: Path) -> bool:
    """And not a link to one."""
    return path.is_dir() and not path.is_symlink()


def is_hidden(name: str) -> bool:
    """From those who read its folder as a data set."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def table_at(folder: Path) -> str | None:
    for name, table in TABLE_LOGS.items():
        if os.path.isdir(folder / name):
            return table
    is_iceberg = os.path.isdir(folder / "metadata") and any(
        ICEBERG_LOG.match(each.name) for each in (folder / "metadata").glob("*.metadata.json*")
    )
    return "an Iceberg table" if is_iceberg else None


def refuse_tables(path: Path, folders: Iterable[Path]) -> None:
    """`path` lies in, or holds, each of the folders."""
    for folder in folders:
        if table := table_at(folder):
            raise DataError(
                f"{path}: {folder} is {table}, and only its log can tell which files are current; "
                "pass the table's own Arrow reader to sort_files, and write somewhere else"
            )


def folders_around(path: Path) -> set[Path]:
    """As it is named, and as it is once links are followed."""
    return {*Path(os.path.abspath(path)).parents, *real(path).parents}
