"""How much memory each row takes, so that tables can be cut by bytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Sizes = Any  # an array with each row's, or an int if they are all the same
OFFSETS = {
    pa.string(): np.int32,
    pa.binary(): np.int32,
    pa.large_string(): np.int64,
    pa.large_binary(): np.int64,
}
VIEWS = (pa.string_view(), pa.binary_view())
LISTS = (pa.ListType, pa.LargeListType, pa.MapType)
LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)


def validity_of(array: Any) -> Any:
    """Its bitmap from its first row, if it needs one."""
    return array.is_valid().buffers()[1] if array.null_count else None


def sizes_of_spans(items: Any, starts: NDArray[Any], ends: NDArray[Any]) -> Sizes:
    first = int(starts.min())
    sizes = sizes_of(items.slice(first, int(ends.max()) - first))
    if isinstance(sizes, int):
        return (ends - starts).astype(np.int64) * sizes
    before = np.append(0, np.cumsum(sizes))
    return before[ends - first] - before[starts - first]


def sizes_of(array: Any) -> Sizes:
    """A dictionary is not counted, as rows share it."""
    kind, start, count = array.type, array.offset, len(array)
    if not count or kind == pa.null():
        return 0
    if isinstance(kind, pa.BaseExtensionType):
        return sizes_of(array.storage)
    if kind in VIEWS:
        views = np.frombuffer(array.buffers()[1], np.uint32, 4 * count, 16 * start)
        return np.add(views[::4], 16, dtype=np.int64)
    if dtype := OFFSETS.get(kind):
        offsets = np.frombuffer(array.buffers()[1], dtype, start + count + 1)[start:]
        return np.add(np.diff(offsets), offsets.itemsize, dtype=np.int64)
    if isinstance(kind, LISTS):
        offsets = array.offsets.to_numpy()
        return offsets.itemsize + sizes_of_spans(array.values, offsets[:-1], offsets[1:])
    if isinstance(kind, LIST_VIEWS):
        offsets = array.offsets.to_numpy()
        return 16 + sizes_of_spans(array.values, offsets, offsets + array.sizes.to_numpy())
    if isinstance(kind, pa.FixedSizeListType):
        sizes = sizes_of(array.values.slice(start * kind.list_size, count * kind.list_size))
        return sizes * kind.list_size if isinstance(sizes, int) else sizes.reshape(count, -1).sum(1)
    if isinstance(kind, pa.StructType):
        return sum(sizes_of(array.field(number)) for number in range(kind.num_fields))
    if kind.num_fields:  # a union or runs
        return int(array.nbytes // count + 1)
    return int(max(kind.bit_width // 8, 1))


def cuts(sizes: NDArray[np.int64], most: int) -> Iterator[slice]:
    """Of rows that come to at most so many bytes, or else of one row."""
    ends, start = np.cumsum(sizes), 0
    while start < len(ends):
        stop = max(start + 1, int(ends.searchsorted(ends[start] - sizes[start] + most, "right")))
        yield slice(start, stop)
        start = stop


def even_cuts(rows: int, size: int, most: int) -> Iterator[slice]:
    """As `cuts` would be, if the rows of a table of that size were alike."""
    count = min(rows, size // most + 1)
    return (slice(rows * each // count, rows * (each + 1) // count) for each in range(count))


def has_one_width(kind: Any) -> bool:
    return bool(pa.types.is_primitive(kind) or pa.types.is_fixed_size_binary(kind))


class Scale:
    """For tables of one schema. Arrow is slow to add up their sizes, so it is asked only of the
    columns whose rows differ."""

    def __init__(self, schema: Any):
        self.widths = [
            (each.bit_width + 1) / 8 if has_one_width(each) else 0 for each in schema.types
        ]
        self.width = sum(self.widths)
        self.varying = [number for number, each in enumerate(self.widths) if not each]

    def size(self, table: Any) -> int:
        return int(self.width * len(table) + sum(table.column(n).nbytes for n in self.varying))

    def column_size(self, table: Any, number: int) -> int:
        return int(self.widths[number] * len(table) or table.column(number).nbytes)

    def row_sizes(self, table: Any) -> NDArray[np.int64]:
        sizes = np.full(len(table), round(self.width))
        for column in map(table.column, self.varying):
            start = 0
            for chunk in column.chunks:
                sizes[start : (start := start + len(chunk))] += sizes_of(chunk)
        return sizes

    def are_alike(self, table: Any) -> bool:
        """Whether no row is much larger than the mean, which is quicker found than their sizes."""
        chunks = (table.column(number).chunks for number in self.varying)
        widest = sum(max((np.max(sizes_of(each)) for each in own), default=0) for own in chunks)
        return bool((self.width + widest) * len(table) <= 1.5 * self.size(table))

    def cuts(self, table: Any, most: int) -> list[slice]:
        if self.are_alike(table):
            return list(even_cuts(len(table), self.size(table), most))
        return list(cuts(self.row_sizes(table), most))
