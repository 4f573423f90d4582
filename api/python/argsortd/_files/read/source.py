"""What the readers of all formats give."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa

from ..base.convert import converted
from ..base.sizes import Scale, cuts
from ..base.workers import Step
from ..parquet.footers import Metadata
from ..parquet.nodes import Node, root_of
from ..schema.columns import Column

DAMAGED = "it is damaged or unreadable"
MEASURED_ROWS = 2**16  # at a time

Arrays = dict[int, Any]  # by the numbers of a source's columns


class Shape:
    """A source's columns. Files that have the same ones share it."""

    def __init__(self, columns: Sequence[Column]):
        self.columns = list(columns)
        if not self.by_name:  # which also finds a name that is not text
            raise ValueError("it has no columns")

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {each.field.name: each for each in self.columns}


class Style(NamedTuple):
    """How a file is written, which the target keeps."""

    format: str
    codec: str  # a Parquet column's own is in its node
    has_checksums: bool = False
    has_arrow_schema: bool = True
    footer_metadata: Metadata | None = None  # an Arrow file's, beside its schema's
    root: Node = root_of([])  # of a Parquet file's schema


class Added(NamedTuple):
    """A column that a source has, but does not store."""

    field: Any
    rows: Callable[[int, int], Any]  # from a row, so many


@dataclass
class Source:
    """A file is open only while it is being read."""

    name: object
    shape: Shape
    metadata: Metadata
    style: Style
    groups: list[int] | None  # the rows of each row group or record batch, if they are known
    added: list[Added] = field(default_factory=list, init=False)
    is_file = True  # and so can be read again

    @cached_property
    def rows(self) -> int | None:
        return None if self.groups is None else sum(self.groups)

    def size(self) -> int:
        """At most how much memory its rows take."""
        raise NotImplementedError

    def decoder_size(self, batch_size: int) -> int:
        """The most that reading it holds at a time, if that cannot be in such batches."""
        return 0

    def steps(self, kinds: list[Any], is_bare: bool, batch_size: int) -> Iterator[Step]:
        """Each step's tasks give the `Arrays` of one batch, which have those types."""
        raise NotImplementedError

    def check_unchanged(self) -> None:
        pass


def numbers_of(schema: Any, names: Collection[str] | None) -> list[int]:
    """Of those columns. If it lacks one, of them all, which an error can then list."""
    has_all = names is not None and set(names).issubset(schema.names)
    return [n for n, name in enumerate(schema.names) if not has_all or name in (names or ())]


def arrays_of(batch: Any, kinds: list[Any]) -> Arrays:
    batch.validate(full=True)
    return dict(enumerate(map(converted, batch.columns, kinds)))


def copied(batch: Any, kinds: list[Any], after: Callable[[], object]) -> Arrays:
    arrays = arrays_of(pa.concat_batches([batch]), kinds)
    after()
    return arrays


def slices_of(
    batch: Any, kinds: list[Any], batch_size: int, after: Callable[[], object] = bool
) -> Iterator[Step]:
    """Copies, since any slice would keep all of it."""
    batch.validate()
    scale = Scale(batch.schema)
    for start in range(0, len(batch), MEASURED_ROWS):
        sizes = scale.row_sizes(pa.Table.from_batches([rows := batch.slice(start, MEASURED_ROWS)]))
        for cut in cuts(sizes, batch_size):
            yield Step(int(sizes[cut].sum()), [partial(copied, rows[cut], kinds, after)])
