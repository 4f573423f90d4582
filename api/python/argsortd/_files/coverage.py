"""How much of a table a filter on one value of a key must read, going by each row group's least and
greatest."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .base.feed import Tables
from .read.sources import Sources

SAMPLED = 16  # values of each row group


def comparable(column: Any) -> Any:
    """As Python can hold exactly."""
    if pa.types.is_dictionary(column.type):
        return comparable(column.cast(column.type.value_type))
    if isinstance(column.type, pa.BaseExtensionType) or pa.types.is_run_end_encoded(column.type):
        is_runs = pa.types.is_run_end_encoded(column.type)
        return comparable(
            pc.run_end_decode(column) if is_runs else column.cast(column.type.storage_type)
        )
    if pa.types.is_temporal(column.type):
        return column.cast(f"int{column.type.bit_width}")
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return column.cast(pa.decimal128(38, column.type.scale))
    return column.cast(pa.float32()) if column.type == pa.float16() else column


class Coverage:
    def __init__(self, names: Iterable[str]):
        self.groups: list[dict[str, list[Any]]] = []  # the extremes of each key
        self.samples: dict[str, list[Any]] = {name: [] for name in names}

    def add(self, table: Any, sources: Sources, group: dict[str, list[Any]] | None = None) -> None:
        """Rows of a new row group, or more of that one."""
        if group is None:
            self.groups.append(group := {})
        step = -(-len(table) // SAMPLED)
        for name, samples in self.samples.items():
            column = comparable(sources.key(table, name))
            drawn = [column[each].as_py() for each in range(step // 2, len(table), step)]
            for found, values in (
                (samples, drawn),
                (group.setdefault(name, []), pc.min_max(column).as_py().values()),
            ):
                found += [each for each in values if each is not None and each == each]

    def watching(self, tables: Tables, sources: Sources) -> Tables:
        """The sources' tables. Each of a stream's counts as a row group."""
        counts = (rows for each in sources.files for rows in each.groups or [] if rows)
        left, group = 0, dict[str, list[Any]]()
        for table in tables:
            at = 0
            while at < len(table):
                if not left:
                    left = next(counts) if sources.starts else len(table)
                    self.groups.append(group := {})
                self.add(part := table.slice(at, left), sources, group)
                at, left = at + len(part), left - len(part)
            yield table

    def share(self, name: str, values: list[Any]) -> float:
        extremes = [each[name] for each in self.groups if each.get(name)]
        lows, highs = sorted(map(min, extremes)), sorted(map(max, extremes))
        counts = [bisect_right(lows, each) - bisect_left(highs, each) for each in values]
        return sum(counts) / len(counts) / len(self.groups) if counts else 0


def report(before: Coverage, after: Coverage) -> str:
    return "".join(
        f"a filter on one value of {name!r} reads {after.share(name, values):.1%} of "
        f"{len(after.groups)} row groups, and read {before.share(name, values):.1%} of "
        f"{len(before.groups)}\n"
        for name, values in after.samples.items()
    )
