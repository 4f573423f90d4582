"""The public call for files."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ._client import Client
from ._common.errors import DataError
from ._common.job import listed
from ._common.libraries import is_instance
from ._common.operations import ARGSORT
from ._options import Direction, OrderOptions, Place

AnyPath = str | os.PathLike[str]
Names = str | Sequence[str]

URL = re.compile(r"[a-zA-Z][\w+.-]+://")


class Summary(NamedTuple):
    rows: int
    spilled_bytes: int


def path_of(given: AnyPath) -> Path:
    """A Path has lost a URL's second slash."""
    text = os.fsdecode(given)
    if URL.match(text.replace(":/", "://", not isinstance(given, str))) and not os.path.exists(
        text
    ):
        raise DataError(
            f"{text}: a URL is not a path; pass sort_files a pyarrow dataset as the source, "
            "and write to a local target"
        )
    return Path(text)


def is_stream(given: Any) -> bool:
    return hasattr(given, "__arrow_c_stream__") or is_instance(given, "pyarrow.dataset", "Dataset")


def sources_in(given: Any) -> list[Any]:
    is_one = isinstance(given, (str, bytes)) or is_stream(given) or not isinstance(given, Iterable)
    found = [given] if is_one else list(given)
    for each in found:
        if not (is_stream(each) or isinstance(each, (str, bytes, os.PathLike))):
            raise DataError(
                "a source is a path, a pyarrow dataset or an Arrow stream, such as a lazy frame's "
                f"collect_batches(), and not this {type(each).__name__}"
            )
    return [each if is_stream(each) else path_of(each) for each in found]


def sort_files(
    sources: Any,
    target: AnyPath | None = None,
    by: Names = (),
    *,
    order: Direction | Sequence[Direction] = "asc",
    nulls: Place | Sequence[Place] = "last",
    nan: Place | Sequence[Place] = "last",
    collate: str | Sequence[str] | None = None,
    limit: int | None = None,
    partition_by: Names = (),
    cluster: bool = False,
    distinct_on: Names = (),
    keep: Literal["first", "last"] | None = None,
    rows_per_file: int | None = None,
    rows_per_group: int | None = None,
    compression: str | None = None,
    bloom: Names = (),
    overwrite: bool = False,
    check: bool = False,
    memory: int | str | None = None,
    temp_dir: AnyPath | None = None,
    progress: bool = False,
    client: Client | None = None,
) -> Summary:
    """Sorts Parquet or Arrow files into `target`, which may be one of them.

    sources: files, folders, pyarrow datasets or Arrow streams; one, or a list
    by, order, nulls, nan, collate, limit: as for `sort`
    partition_by: columns that make the target a folder of Hive partitions
    cluster: whether each row group is to cover a small range of every key
    distinct_on: the first of the keys, for each of whose values one row is kept
    keep: "first" (the default) or "last", of those rows in sorted order
    rows_per_file: makes the target a folder of such files
    rows_per_group: in a row group or record batch
    compression: "none", "snappy", "gzip", "brotli", "lz4" or "zstd"; by default the sources'
    bloom: columns that get a bloom filter
    overwrite: whether what a folder target holds may be deleted, though it is no source
    check: writes nothing, and raises a DataError with the code "out_of_order" if a row is
    memory: a bound, in bytes or such as "2GB"; by default half of what the process may use
    temp_dir: where to spill what does not fit; by default beside the target
    progress: whether to draw a bar, and report on clusters, on the standard error
    client: where to sort the keys; by default where the module's other functions do

    >>> argsortd.sort_files("trips/", "trips.parquet", ["city", "fare"])
    Summary(rows=1000000, spilled_bytes=0)
    """
    from ._files.base.budget import Budget
    from ._files.request import Request

    codec = compression and compression.lower()
    request = Request(
        by=listed(by),
        limit=limit,
        rows_per_file=rows_per_file,
        rows_per_group=rows_per_group,
        partition_by=list(dict.fromkeys(listed(partition_by))),
        cluster=cluster,
        distinct_on=listed(distinct_on),
        keep=keep,
        compression="none" if codec == "uncompressed" else codec,
        bloom=listed(bloom),
        overwrite=overwrite,
    )
    options = {"order": order, "nulls": nulls, "nan": nan, "collate": collate}
    # Shared regions are kept for later calls, which would break the bound on memory.
    job = replace(client or Client(), share=False)._job(ARGSORT, by, options, OrderOptions)
    given, budget = sources_in(sources), Budget.of(memory)
    if check:
        from ._files.check import check_files

        request.refuse_writing(target)
        return Summary(check_files(given, job, request.by, budget, progress), 0)
    if target is None:
        raise DataError("there is no target; give one, or ask only for a check")
    from ._files.sort import sort

    folder = None if temp_dir is None else path_of(temp_dir)
    return Summary(*sort(given, path_of(target), request, job, budget, folder, progress))
