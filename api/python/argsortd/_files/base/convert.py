"""Arrow types, and the same values in another layout."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._common.arrow_types import PLAIN_TYPES
from .sizes import LIST_VIEWS, LISTS, validity_of

Name = TypeVar("Name")
Place = tuple[int, ...]  # a column's number, and then those of its children
Convert = Callable[[Any, Any, Place], Any]


def labelled(names: Iterable[Name]) -> list[tuple[Name, int]]:
    """Two columns may have one name, so each also has how many did before it."""
    seen: Counter[Name] = Counter()
    labels = []
    for name in names:
        labels.append((name, seen[name]))
        seen[name] += 1
    return labels


def storage_of(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def fields_of(kind: Any) -> list[Any]:
    return [kind.field(number) for number in range(kind.num_fields)]


def with_fields(kind: Any, fields: list[Any]) -> Any:
    if isinstance(kind, pa.StructType):
        return pa.struct(fields)
    if isinstance(kind, pa.FixedSizeListType):
        return pa.list_(*fields, kind.list_size)
    if isinstance(kind, pa.MapType):
        return pa.map_(*fields[0].type, kind.keys_sorted)
    for family, make in (
        (pa.ListType, pa.list_),
        (pa.LargeListType, pa.large_list),
        (pa.ListViewType, pa.list_view),
        (pa.LargeListViewType, pa.large_list_view),
    ):
        if isinstance(kind, family):
            return make(*fields)
    raise ValueError(f"{kind} has a dictionary or a view within a union or runs")


def with_leaves(
    kind: Any, change: Callable[[Any, Place], Any], place: Place, has_views: bool = True
) -> Any:
    """A dictionary is a leaf. An extension type stays only if its storage does."""
    storage = storage_of(kind)
    given = fields_of(storage)
    fields = [
        each.with_type(with_leaves(each.type, change, (*place, number), has_views))
        for number, each in enumerate(given)
    ]
    if isinstance(storage, LIST_VIEWS) and not has_views:
        return pa.large_list(*fields)
    if given:
        return kind if fields == given else with_fields(storage, fields)
    return kind if (changed := change(storage, place)) == storage else changed


def schema_with_leaves(schema: Any, change: Callable[[Any, Place], Any]) -> Any:
    fields = enumerate(schema)
    return pa.schema(each.with_type(with_leaves(each.type, change, (n,))) for n, each in fields)


def leaf_types(kind: Any) -> list[Any]:
    """In the order of Parquet's columns."""
    kind = storage_of(kind.value_type if pa.types.is_run_end_encoded(kind) else kind)
    return [leaf for each in fields_of(kind) for leaf in leaf_types(each.type)] or [kind]


def without_views(kind: Any) -> Any:
    """A slice of views would keep, and spill, all the buffers behind them."""

    def change(leaf: Any, _: Place) -> Any:
        if pa.types.is_dictionary(leaf):
            return pa.dictionary(leaf.index_type, without_views(leaf.value_type), leaf.ordered)
        return PLAIN_TYPES.get(str(leaf), leaf)

    return with_leaves(kind, change, (), has_views=False)


def items_of(lists: Any) -> tuple[Any, Any]:
    """Their offsets from 0, and their items."""
    if isinstance(lists.type, LISTS):  # among which a map, that has no flatten
        offsets = lists.offsets.to_numpy() if len(lists) else np.zeros(1, int)
        return offsets - offsets[0], lists.values[offsets[0] : offsets[-1]]
    lengths = pc.list_value_length(lists).fill_null(0)
    return np.append(0, np.cumsum(lengths, dtype=np.int64)), lists.flatten()


def leaves_in(array: Any) -> Iterator[Any]:
    """The values of each, in the order of Parquet's columns."""
    array = getattr(array, "storage", array)
    if isinstance(array, pa.StructArray):
        for number in range(array.type.num_fields):
            yield from leaves_in(array.field(number))
    elif array.type.num_fields:
        yield from leaves_in(items_of(array)[1])
    else:
        yield array


def nulls_of(kind: Any, count: int, is_nullable: bool = True) -> Any:
    """Under a null struct, what may not be null is zero or empty."""
    nulls = pa.nulls(count, kind)
    if isinstance(kind, pa.StructType):
        children = [nulls_of(each.type, count, each.nullable) for each in kind]
    elif is_nullable or pa.types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType):
        return nulls
    else:
        children = [nulls.values] if kind.num_fields else []
    validity, *buffers = nulls.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(
        kind, count, [validity if is_nullable else None, *buffers], children=children
    )


def cast_leaf(array: Any, kind: Any, place: Place) -> Any:
    if pa.types.is_dictionary(array.type) and pa.types.is_dictionary(kind):
        codes = array.indices.cast(kind.index_type)
        entries = converted(array.dictionary, kind.value_type)
        return pa.DictionaryArray.from_arrays(codes, entries, ordered=kind.ordered, safe=False)
    return nulls_of(kind, len(array)) if array.null_count == len(array) else array.cast(kind)


def converted(array: Any, kind: Any, leaf: Convert = cast_leaf, place: Place = ()) -> Any:
    """Structs' fields go by their names, and are null if they are new."""
    if array.type == kind:
        return array
    if isinstance(array.type, pa.BaseExtensionType):
        return converted(array.storage, kind, leaf, place)
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(converted(array, kind.storage_type, leaf, place))
    if pa.types.is_run_end_encoded(array.type):
        return converted(pc.run_end_decode(array), kind, leaf, place)
    if not (kind.num_fields and array.type.num_fields):
        return leaf(array, kind, place)

    def child(items: Any, number: int = 0) -> Any:
        return converted(items, kind.field(number).type, leaf, (*place, number))

    count, buffers = len(array), [validity_of(array)]
    if isinstance(kind, pa.StructType):
        given = {label: n for n, label in enumerate(labelled(each.name for each in array.type))}
        children = [
            child(array.field(given[label]), number)
            if label in given
            else nulls_of(kind.field(number).type, count)
            for number, label in enumerate(labelled(each.name for each in kind))
        ]
    elif isinstance(kind, pa.FixedSizeListType):
        size = kind.list_size
        children = [child(array.values.slice(array.offset * size, count * size))]
    else:
        offsets, items = items_of(array)
        if isinstance(kind, pa.MapType):  # whose keys and values may have any names
            items = pa.StructArray.from_arrays(
                items.flatten(), [e.name for e in kind.field(0).type]
            )
        is_large = isinstance(kind, (pa.LargeListType, pa.LargeListViewType))
        offsets = offsets.astype(np.int64 if is_large else np.int32)
        spans = (offsets[:-1], np.diff(offsets)) if isinstance(kind, LIST_VIEWS) else (offsets,)
        buffers, children = [*buffers, *map(pa.py_buffer, spans)], [child(items)]
    return pa.Array.from_buffers(kind, count, buffers, children=children)
