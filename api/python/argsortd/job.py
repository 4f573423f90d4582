"""One call, as the module for each kind of data sees it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

from .transport import Bytes


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


@dataclass(frozen=True)
class Job:
    route: str
    send: Callable[[str, str, Sequence[Any]], Bytes]
    options: dict[str, Any]
    axis: int | None = -1
    by: list[Hashable] = field(default_factory=list)
    group: list[Hashable] = field(default_factory=list)

    @property
    def sorts(self) -> bool:
        return self.route == "sort"

    @property
    def key_names(self) -> list[Hashable]:
        return list(dict.fromkeys(self.group + self.by))

    def for_argsort(self) -> "Job":
        """Where the daemon cannot move the data, it gives the order and the caller moves it."""
        return replace(self, route="argsort") if self.sorts else self

    def for_array(self) -> "Job":
        if self.by or self.group:
            raise TypeError("by and group name the columns of a table, and this data has none")
        return self

    def along_last_axis(self) -> "Job":
        if self.axis != -1:
            raise TypeError("axis is only for numpy arrays")
        return self

    def for_table(self, names: Iterable[Hashable]) -> "Job":
        """With `by` filled in, and every key known to exist."""
        known = list(names)
        by = self.by or [name for name in known if name not in self.group]
        if not self.by and len(by) != 1:
            raise ValueError(f"by must name the key; the columns are {known}")
        for name in self.group + by:
            if name not in known:
                raise KeyError(f"there is no column {name!r}; the columns are {known}")
        job = replace(self.along_last_axis(), by=by)
        if len(set(map(str, job.key_names))) < len(job.key_names):
            raise ValueError(f"the key columns {job.key_names} must differ when written as text")
        return job

    def post(self, content_type: str, parts: Sequence[Any]) -> Bytes:
        options = {**self.options, "by": self.by, "group": self.group}
        query = urlencode([(name, str(each)) for name in options for each in listed(options[name])])
        return self.send(f"/v1/{self.route}?{query}", content_type, parts)
