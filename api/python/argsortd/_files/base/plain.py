"""While rows are sorted and spilled, each holds its own values and nothing else. Dictionaries and
the buffers behind views are shared, so every slice would keep them, and spill them, whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._common.arrow_types import PLAIN_TYPES
from ..._data.take.arrow import take
from .sizes import LIST_VIEWS

Place = tuple[int, ...]  # a column's number, and then those of its children
Convert = Callable[[Any, Any, Place], Any]


def plain_type(kind: Any, keeps_dictionaries: bool = False) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        storage = plain_type(kind.storage_type, keeps_dictionaries)
        return kind if storage == kind.storage_type else storage
    if isinstance(kind, pa.DictionaryType):
        if not keeps_dictionaries:
            return kind.index_type
        return pa.dictionary(kind.index_type, plain_type(kind.value_type, True), kind.ordered)
    given = [kind.field(number) for number in range(kind.num_fields)]
    fields = [each.with_type(plain_type(each.type, keeps_dictionaries)) for each in given]
    if isinstance(kind, LIST_VIEWS):
        return pa.large_list(*fields)
    if fields == given:
        return PLAIN_TYPES.get(str(kind), kind)
    if isinstance(kind, pa.StructType):
        return pa.struct(fields)
    if isinstance(kind, pa.FixedSizeListType):
        return pa.list_(*fields, kind.list_size)
    if isinstance(kind, pa.MapType):
        return pa.map_(*fields[0].type, kind.keys_sorted)
    if isinstance(kind, (pa.ListType, pa.LargeListType)):
        return (pa.list_ if isinstance(kind, pa.ListType) else pa.large_list)(*fields)
    raise ValueError(f"{kind} has a dictionary or a view within a union or runs")


def plain_schema(schema: Any, keeps_dictionaries: bool = False) -> Any:
    return pa.schema(each.with_type(plain_type(each.type, keeps_dictionaries)) for each in schema)


def converted(array: Any, kind: Any, leaf: Convert, place: Place) -> Any:
    """To or from its plain type. `leaf` converts to or from a dictionary."""
    if array.type == kind:
        return array
    if isinstance(array.type, pa.BaseExtensionType):
        return converted(array.storage, kind, leaf, place)
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(converted(array, kind.storage_type, leaf, place))
    if pa.types.is_dictionary(kind) != pa.types.is_dictionary(array.type):
        return leaf(array, kind, place)
    if not kind.num_fields:
        return array.cast(kind)

    def child(items: Any, number: int = 0) -> Any:
        return converted(items, kind.field(number).type, leaf, (*place, number))

    nulls = array.is_null() if array.null_count else None
    if isinstance(kind, pa.StructType):
        children = [child(array.field(number), number) for number in range(kind.num_fields)]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=nulls)
    if isinstance(array.type, LIST_VIEWS):
        offsets = np.append(0, np.cumsum(array.value_lengths().fill_null(0), dtype=np.int64))
        return pa.LargeListArray.from_arrays(offsets, child(array.flatten()), kind, mask=nulls)
    if isinstance(kind, LIST_VIEWS):
        made = pa.ListViewArray if isinstance(kind, pa.ListViewType) else pa.LargeListViewArray
        offsets, items = array.offsets.to_numpy(), child(array.values)
        return made.from_arrays(offsets[:-1], np.diff(offsets), items, kind, mask=nulls)
    own = array.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(array), own, -1, array.offset, [child(array.values)])


class Dictionary:
    """All the entries that one column's batches have, in the order that they came."""

    def __init__(self, kind: Any, name: str):
        self.kind, self.name = kind, name
        self.entries = self.last = pa.nulls(0, plain_type(kind.value_type, True))
        self.codes: Any = None  # of the last batch's entries, unless they are their positions

    def learn(self, entries: Any) -> None:
        self.last, self.codes = entries, None
        common = min(len(entries), len(self.entries))
        if entries[:common].equals(self.entries[:common]):
            if len(entries) > common:
                self.entries = pa.concat_arrays([entries])  # a copy, as a file may be mapped
            return
        new = entries.filter(pc.invert(pc.is_in(entries, self.entries))).unique()
        self.entries = pa.concat_arrays([self.entries, new])
        codes = pc.index_in(entries, self.entries)
        if self.kind.ordered and (len(new) or (np.diff(codes) < 0).any()):
            raise ValueError(f"the ordered dictionaries of {self.name!r} disagree on their order")
        if len(self.entries) - 1 > np.iinfo(str(self.kind.index_type)).max:
            raise ValueError(
                f"the dictionaries of {self.name!r} have more entries in all than "
                f"{self.kind.index_type} can number"
            )
        self.codes = codes.cast(self.kind.index_type)

    def encode(self, array: Any) -> Any:
        if not array.dictionary.equals(self.last):
            self.learn(array.dictionary)
        return array.indices if self.codes is None else take(self.codes, array.indices)

    def decode(self, codes: Any, kind: Any) -> Any:
        entries = self.entries.cast(kind.value_type)
        return pa.DictionaryArray.from_arrays(codes, entries, ordered=self.kind.ordered, safe=False)


class Plain:
    """Converts the batches of one schema."""

    def __init__(self, schema: Any):
        self.original, self.schema = schema, plain_schema(schema)
        self.dictionaries: dict[Place, Dictionary] = {}

    @property
    def nbytes(self) -> int:
        return sum(each.entries.nbytes for each in self.dictionaries.values())

    def leaf(self, array: Any, kind: Any, place: Place) -> Any:
        decodes = pa.types.is_dictionary(kind)
        if place not in self.dictionaries:
            made = Dictionary(kind if decodes else array.type, self.original.field(place[0]).name)
            self.dictionaries[place] = made
        dictionary = self.dictionaries[place]
        return dictionary.decode(array, kind) if decodes else dictionary.encode(array)

    def batch(self, columns: list[Any], schema: Any) -> Any:
        """With a plain `schema`. If that keeps the dictionaries, any thread may call this."""
        pairs = enumerate(zip(columns, schema.types, strict=True))
        made = [converted(column, kind, self.leaf, (number,)) for number, (column, kind) in pairs]
        return pa.RecordBatch.from_arrays(made, schema=schema)

    def restored(self, table: Any, schema: Any) -> Any:
        """`schema` is the original one, or plain but for its dictionaries."""
        if schema.types != self.schema.types:  # or a slice's views would keep all their buffers
            table = pa.table(pa.concat_batches(table.to_batches()))
        pairs = enumerate(zip(table.columns, schema.types, strict=True))
        return pa.Table.from_arrays(
            [self.column(column, kind, number) for number, (column, kind) in pairs], schema=schema
        )

    def column(self, column: Any, kind: Any, number: int) -> Any:
        chunks = [converted(chunk, kind, self.leaf, (number,)) for chunk in column.chunks]
        return pa.chunked_array(chunks, kind)

    def keys(self, table: Any, names: list[str]) -> Any:
        """With their dictionaries. The rest are in the same order as they were."""
        numbers = list(map(self.original.get_field_index, names))
        kinds = [plain_type(self.original.field(each).type, True) for each in numbers]
        return pa.table(list(map(self.column, table.select(names).columns, kinds, numbers)), names)
