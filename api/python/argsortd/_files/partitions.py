"""Sources that are sorted, or checked, one partition at a time."""

from pathlib import Path
from typing import Any

from .._common.errors import DataError
from .read.listing import File
from .request import Request
from .write.target import Target


def by_partition(given: list[Any]) -> dict[Path, list[Any]]:
    """All that are in none come under one folder with no name."""
    found: dict[Path, list[Any]] = {}
    for each in given:
        found.setdefault(
            each.folder if isinstance(each, File) and each.partition else Path(), []
        ).append(each)
    return found


def kept_partitions(given: list[Any], target: Target, request: Request) -> dict[Path, list[Any]]:
    """The sources by their folders within the target, if it is their folder and has partitions."""
    staged = target.staged
    folders = {
        source: place.parent.relative_to(staged.target)
        for place, source in reversed(staged.replaced.items())
        if target.is_folder
    }
    if request.partition_by or not folders:
        return {}
    is_partitioned = any("=" in str(each) for each in folders.values())
    if not is_partitioned and len(names := sorted(set(folders.values()))) > 1:
        raise DataError(
            f"{target.path}: sorting it in place would lose which rows are in {names[0]} and which "
            f"in {names[1]}; sort each by itself, or all to another folder"
        )
    if not is_partitioned:
        return {}
    found: dict[Path, list[Any]] = {}
    for each in given:
        if not isinstance(each, File) or each not in folders:
            raise DataError(
                f"{target.path}: it has partitions, and a source is outside it; give partition-by "
                "to say where its rows go"
            )
        found.setdefault(folders[each], []).append(each)
    if request.limit is not None:
        raise DataError(f"{target.path}: it keeps its partitions, so it takes no limit")
    return found
