"""Which files the sources are, and the Hive partitions that their folders name."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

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


def list_sources(given: list[Any], target: Path | None = None) -> list[Any]:
    """Each path becomes its files, and a stream stays as it is. The folders within a target are
    partitions too, or replacing it would lose their names."""
    if not given:
        raise DataError("there is no source to sort")
    paths = [each for each in given if isinstance(each, Path)]
    tops = [os.path.abspath(path if path.is_dir() else path.parent) for path in paths]
    if target and target.is_dir():
        around = (each for top in tops for each in Path(top).parents)
        tops += [str(each) for each in set(around) if real(each) == real(target)]
    root, checked = os.path.commonpath(tops or ["/"]), set[Path]()

    def files_of(origin: Path) -> list[File]:
        if not (files := list(files_in(origin, origin, checked))):
            raise DataError(f"{origin}: there is no Parquet or Arrow file in it")
        return [
            File(path, stamp, origin, Path(os.path.abspath(path.parent)).relative_to(root))
            for path, stamp in files
        ]

    return [
        found for each in given for found in (files_of(each) if isinstance(each, Path) else [each])
    ]
