"""What a sort of files is asked to do, checked before any file is opened."""

import operator
from dataclasses import dataclass
from typing import Any

from .._common.errors import DataError

COMPRESSIONS = ("none", "snappy", "gzip", "brotli", "lz4", "zstd")
OUT_OF_ORDER = "out_of_order"  # the code of a check that fails


@dataclass(frozen=True)
class Request:
    by: list[str]
    limit: int | None
    rows_per_file: int | None
    rows_per_group: int | None
    partition_by: list[str]
    cluster: bool
    distinct_on: list[str]
    keep: str | None
    compression: str | None
    bloom: list[str]
    overwrite: bool

    def __post_init__(self) -> None:
        if not self.by:
            raise DataError("by must name a key")
        for name, least in ("limit", 0), ("rows_per_file", 1), ("rows_per_group", 1):
            if (count := getattr(self, name)) is not None and operator.index(count) < least:
                raise DataError(f"{name.replace('_', ' ')} must be at least {least}, not {count}")
        for name, known in ("keep", ("first", "last")), ("compression", COMPRESSIONS):
            if getattr(self, name) not in (None, *known):
                raise DataError(
                    f"{name} must be one of {', '.join(known)}, not {getattr(self, name)!r}"
                )
        if self.distinct_on and set(self.distinct_on) != set(self.by[: self.distinct]):
            raise DataError(
                f"distinct-on must name the first of the keys {self.by}, not {self.distinct_on}"
            )
        if self.keep and not self.distinct_on:
            raise DataError(
                "keep chooses among the rows of one distinct-on value, so it needs that"
            )
        if self.limit is not None and (self.cluster or self.partition_by):
            raise DataError(
                "limit needs one order of all rows, so it takes no cluster or partitions"
            )

    @property
    def distinct(self) -> int:
        """How many of the keys."""
        return len(set(self.distinct_on))

    def refuse_writing(self, target: Any) -> None:
        given = {"target": target, **vars(self), "by": None, "limit": self.limit is not None}
        if names := [name for name, value in given.items() if value]:
            raise DataError(f"check writes nothing, so it takes no {names[0].replace('_', '-')}")
