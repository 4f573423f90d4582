"""Which files the sources are, and the Hive partitions that their folders name."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..._common.errors import DataError
from ..base.hive import Partition, partition_in
from ..base.paths import Stamp, folders_around, is_hidden, real, refuse_tables, stamp_of


class File(NamedTuple):
    path: Path
    stamp: Stamp  # from before it was read
    origin: Path  # the source that it is, or that it lies in
    folder: Path  # below the one that holds all the sources

    @property
    def partition(self) -> Partition:
        return partition_in(self.folder)


def by_value(path: Path) -> tuple[list[str | int], str]:
    """So that part.2 comes before part.10."""
    parts = enumerate(re.split("([0-9]+)", path.name))
    return [int(part) if number % 2 else part for number, part in parts], path.name


def files_in(path: Path, origin: Path, checked: set[Path]) -> Iterator[tuple[Path, Stamp]]:
    """In order of name, without the markers and checksums that writers leave."""
    status = path.stat()
    folders = folders_around(path) if path == origin or path.is_symlink() else set()
    folders |= {path} if stat.S_ISDIR(status.st_mode) else set()
    refuse_tables(origin, sorted(folders - checked))
    checked |= folders
    if stat.S_ISREG(status.st_mode):
        yield path, stamp_of(status)
    elif stat.S_ISDIR(status.st_mode):
        for each in sorted(path.iterdir(), key=by_value):
            if not is_hidden(each.name):
                yield from files_in(each, origin, checked)
    else:
        raise DataError(f"{path}: a source must be a regular file or a folder")


def list_files(paths: list[Path], target: Path | None = None) -> list[File]:
    """The folders within a target are partitions too, or replacing it would lose their names."""
    tops = [os.path.abspath(path if path.is_dir() else path.parent) for path in paths]
    if target and target.is_dir():
        around = (each for top in tops for each in Path(top).parents)
        tops += [str(each) for each in set(around) if real(each) == real(target)]
    found: list[File] = []
    root, checked = os.path.commonpath(tops or ["/"]), set[Path]()
    for origin in paths:
        if not (files := list(files_in(origin, origin, checked))):
            raise DataError(f"{origin}: there is no Parquet or Arrow file in it")
        for path, stamp in files:
            folder = Path(os.path.abspath(path.parent)).relative_to(root)
            found.append(File(path, stamp, origin, folder))
    return found
