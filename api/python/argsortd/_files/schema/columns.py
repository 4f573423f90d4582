"""The sources' columns, matched by name. Two types are joined only where no value would change."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from ..._common.errors import DataError
from ..base.convert import fields_of, labelled, with_fields
from ..base.sizes import LIST_VIEWS
from ..parquet import thrift
from ..parquet.footers import written_nodes
from ..parquet.nodes import Node
from ..parquet.spec import LogicalType, Repetition, SchemaElement, Type

Member = TypeVar("Member")

FAMILIES = (
    (pa.large_string(), pa.string(), pa.string_view()),
    (pa.large_binary(), pa.binary(), pa.binary_view()),
)
PLAIN_LISTS = (pa.ListType, pa.LargeListType, *LIST_VIEWS)
# Metadata of a field that says what its values mean.
MEANINGS = (b"ARROW:extension:name", b"ARROW:extension:metadata", b"_PL_ENUM_VALUES")


class Column(NamedTuple):
    field: Any  # as pyarrow reads it
    stored: Any = None  # as the Arrow schema within a Parquet file declares it
    node: Node | None = None


class Mismatch(Exception):
    """With the difference, unless it shows in the Arrow types."""


def by_name(
    ours: Sequence[Member],
    theirs: Sequence[Member],
    join: Callable[[Member, Member], Member],
    optional: Callable[[Member], Member],
) -> list[Member]:
    """In order of first appearance."""
    one, other = (
        dict(zip(labelled(member.name for member in each), each, strict=True))  # type: ignore[attr-defined]
        for each in (ours, theirs)
    )
    return [
        join(one[label], other[label]) if label in one and label in other else optional(member)
        for label, member in (one | other).items()
    ]


def wider_integer(one: Any, other: Any) -> Any:
    is_signed = pa.types.is_signed_integer(one) or pa.types.is_signed_integer(other)
    bits = max(
        each.bit_width * (2 if is_signed and pa.types.is_unsigned_integer(each) else 1)
        for each in (one, other)
    )
    if bits > 64:
        raise Mismatch
    return pa.type_for_alias(f"{'' if is_signed else 'u'}int{bits}")


def joined_type(one: Any, other: Any) -> Any:
    if one == other and not one.num_fields:
        return one
    if pa.null() in (one, other):
        return other if one == pa.null() else one
    if pa.types.is_integer(one) and pa.types.is_integer(other):
        return wider_integer(one, other)
    for family in FAMILIES:
        if one in family and other in family:
            return family[0]
    families = {type(one), type(other)}
    if families == {pa.DictionaryType} and one.ordered == other.ordered:
        values = joined_type(one.value_type, other.value_type)
        return pa.dictionary(wider_integer(one.index_type, other.index_type), values, one.ordered)
    if families == {pa.StructType}:
        return pa.struct(by_name(fields_of(one), fields_of(other), joined_field, optional_field))
    if families == {pa.MapType}:
        keys, items = map(joined_field, one.field(0).type, other.field(0).type)
        return pa.map_(keys, items, one.keys_sorted and other.keys_sorted)
    if families.issubset(PLAIN_LISTS) or (
        families == {pa.FixedSizeListType} and one.list_size == other.list_size
    ):
        item = joined_field(one.value_field, other.value_field)
        return with_fields(one, [item]) if len(families) == 1 else pa.large_list(item)
    if one == other:
        return one
    raise Mismatch


def optional_field(field: Any) -> Any:
    return field.with_nullable(True)


def joined_field(one: Any, other: Any) -> Any:
    if pa.null() in (one.type, other.type):
        return optional_field(other if one.type == pa.null() else one).with_name(one.name)
    kind, ours, theirs = joined_type(one.type, other.type), one.metadata or {}, other.metadata or {}
    for key in ours.keys() | theirs.keys():
        if key.startswith(MEANINGS) and ours.get(key) != theirs.get(key):
            raise Mismatch(*(f"{key.decode()} {each.get(key)!r}" for each in (ours, theirs)))
    metadata = {key: value for key, value in ours.items() if theirs.get(key) == value}
    return pa.field(one.name, kind, one.nullable or other.nullable, metadata or None)


def optional_node(node: Node) -> Node:
    if node.repetition == Repetition.REPEATED:
        raise Mismatch("missing", "repeated")
    return node.with_element({SchemaElement.REPETITION: (thrift.I32, Repetition.OPTIONAL)})


def integer_of(node: Node) -> Any:
    if node.logical.kind != LogicalType.INTEGER or node.type not in (Type.INT32, Type.INT64):
        return None
    (_, bits), (sign, _) = node.logical.facts[1], node.logical.facts[2]
    return pa.type_for_alias(f"{'' if sign == thrift.TRUE else 'u'}int{bits[0]}")


def joined_node(one: Node, other: Node, by_place: bool = False) -> Node:
    """The levels within a list or a map go by their places, as writers name them differently."""
    name = {SchemaElement.NAME: one.element[SchemaElement.NAME]}
    if LogicalType.NULL in (one.logical.kind, other.logical.kind):
        return optional_node(other if one.logical.kind == LogicalType.NULL else one).with_element(
            name
        )
    ids = [
        each.element[SchemaElement.ID] for each in (one, other) if SchemaElement.ID in each.element
    ]
    repetition = max(one.repetition, other.repetition)
    is_same = (one.type, one.length, one.logical) == (other.type, other.length, other.logical)
    integers = integer_of(one), integer_of(other)
    if (
        len(set(ids)) > 1
        or (repetition == Repetition.REPEATED and one.repetition != other.repetition)
        or one.is_list_or_map != other.is_list_or_map
        or not (is_same or all(integers))
    ):
        raise Mismatch(str(one), str(other))
    node = one if is_same else written_nodes(pa.schema({"": wider_integer(*integers)}))[0]
    if by_place or one.is_list_or_map:
        pairs = zip(one.children, other.children, strict=True)
        children = [joined_node(*pair, by_place=not by_place) for pair in pairs]
    else:
        children = by_name(one.children, other.children, joined_node, optional_node)
    element = node.element | name | {SchemaElement.REPETITION: (thrift.I32, repetition)}
    return replace(
        node,
        element=element | ({SchemaElement.ID: ids[0]} if ids else {}),
        children=children,
        codec=one.codec or other.codec,
        has_bloom=one.has_bloom or other.has_bloom,
    )


def joined(one: Column, other: Column) -> Column:
    field = joined_field(one.field, other.field)
    declared = [each.stored for each in (one, other) if each.field.type == field.type]
    is_agreed = declared and all(each and each.type == declared[0].type for each in declared)
    node = one.node and other.node and joined_node(one.node, other.node)
    return Column(field, declared[0] if is_agreed else None, node)


def refusal(variants: list[tuple[object, Column]]) -> DataError:
    """Names two files that cannot be joined, if they could not alone either."""
    last_name, last = variants[-1]
    (name, column), *_ = variants
    found = [str(each.field.type) for each in (column, last)]
    for name, column in variants[:-1]:  # noqa: B007
        try:
            joined(column, last)
        except Mismatch as mismatch:
            found = list(mismatch.args) or [str(each.field.type) for each in (column, last)]
            break
    return DataError(
        f"{last_name}: its schema differs from that of {name}: "
        f"{last.field.name!r} is {found[1]} here, and {found[0]} there"
    )


def joined_columns(shapes: list[tuple[object, Sequence[Column]]]) -> list[Column]:
    """Each shape is a file's name, and its columns."""
    if len(shapes) == 1:
        return list(shapes[0][1])
    variants: dict[tuple[str, int], list[tuple[object, Column]]] = {}
    found: dict[tuple[str, int], Column] = {}
    for name, columns in shapes:
        for label, column in zip(labelled(c.field.name for c in columns), columns, strict=True):
            variants.setdefault(label, []).append((name, column))
            try:
                found[label] = joined(found[label], column) if label in found else column
            except Mismatch:
                raise refusal(variants[label]) from None
    for label, (field, stored, node) in found.items():
        if len(variants[label]) < len(shapes):
            having = [name for name, _ in variants[label]]
            if node and node.repetition == Repetition.REPEATED:
                lacking = next(name for name, _ in shapes if name not in having)
                raise DataError(f"{lacking}: it lacks {field.name!r}, which {having[0]} requires")
            found[label] = Column(optional_field(field), stored, node and optional_node(node))
    return list(found.values())
