"""The public call for files."""

import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ._client import Client
from ._common.errors import DataError
from ._common.operations import ARGSORT
from ._options import Direction, OrderOptions, Place

AnyPath = str | os.PathLike[str]


class Summary(NamedTuple):
    rows: int
    spilled_bytes: int


def sort_files(
    sources: AnyPath | Iterable[AnyPath],
    target: AnyPath,
    by: str | Sequence[str],
    *,
    order: Direction | Sequence[Direction] = "asc",
    nulls: Place | Sequence[Place] = "last",
    nan: Place | Sequence[Place] = "last",
    collate: str | Sequence[str] | None = None,
    limit: int | None = None,
    memory: int | str | None = None,
    temp_dir: AnyPath | None = None,
    rows_per_file: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    client: Client | None = None,
) -> Summary:
    """Sorts Parquet or Arrow files, or folders of them, into `target`, which may be one of them.

    by, order, nulls, nan, collate, limit: as for `sort`
    memory: a bound, in bytes or such as "2GB"; by default half of what the process may use
    temp_dir: where to spill what does not fit; by default beside the target
    rows_per_file: makes the target a folder of such files
    progress: whether to draw a bar on the standard error
    client: where to sort the keys; by default where the module's other functions do

    >>> argsortd.sort_files("trips/", "trips.parquet", ["city", "fare"])
    Summary(rows=1000000, spilled_bytes=0)
    """
    from ._files.base.budget import Budget
    from ._files.sort import sort

    for name, count, least in ("limit", limit, 0), ("rows per file", rows_per_file, 1):
        if count is not None and operator.index(count) < least:
            raise DataError(f"{name} must be at least {least}, not {count}")
    options = {"order": order, "nulls": nulls, "nan": nan, "collate": collate}
    # Shared regions are kept for later calls, which would break the bound on memory.
    client = replace(client or Client(), share=False)
    return Summary(
        *sort(
            list(map(Path, [sources] if isinstance(sources, (str, os.PathLike)) else sources)),
            Path(target),
            client._job(ARGSORT, by, options, OrderOptions),
            Budget.of(memory),
            limit=limit,
            temp_dir=None if temp_dir is None else Path(temp_dir),
            rows_per_file=rows_per_file,
            overwrite=overwrite,
            shows_progress=progress,
        )
    )
