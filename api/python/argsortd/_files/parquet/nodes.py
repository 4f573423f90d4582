"""A Parquet schema, as a tree of its elements.

pyarrow would change a type that Arrow lacks. But moving a row needs only its physical values, so
pyarrow is shown a *bare* schema, with just the annotations that it keeps, and the target's footer
gets the elements of the sources.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import log10
from typing import NamedTuple

from . import thrift
from .spec import LogicalType, Repetition, SchemaElement, Type
from .thrift import I32, STRUCT, Struct, get

WIDEST_DECIMAL = 32  # bytes, in Arrow


class Logical(NamedTuple):
    """A LogicalType: the number of its one field, or 0 if there is none, and that field's own."""

    kind: int = 0
    facts: Struct = {}  # noqa: RUF012

    @property
    def name(self) -> str:
        names = {number: name for name, number in vars(LogicalType).items() if name.isupper()}
        return names.get(self.kind, f"logical type {self.kind}")


def integer(bits: int, is_signed: bool) -> Logical:
    sign = thrift.TRUE if is_signed else thrift.FALSE
    return Logical(LogicalType.INTEGER, {1: (thrift.BYTE, bytes([bits])), 2: (sign, b"")})


def decimal(scale: int, precision: int) -> Logical:
    return Logical(LogicalType.DECIMAL, {1: (I32, scale), 2: (I32, precision)})


def in_utc(kind: int, unit: int) -> Logical:
    return Logical(kind, {1: (thrift.TRUE, b""), 2: (STRUCT, {unit: (STRUCT, {})})})


# What each ConvertedType means. A decimal's facts are in its element.
CONVERTED = [
    *map(Logical, (LogicalType.STRING, LogicalType.MAP, 0, LogicalType.LIST, LogicalType.ENUM)),
    *map(Logical, (LogicalType.DECIMAL, LogicalType.DATE)),
    *(in_utc(kind, unit) for kind in (LogicalType.TIME, LogicalType.TIMESTAMP) for unit in (1, 2)),
    *(integer(bits, is_signed) for is_signed in (False, True) for bits in (8, 16, 32, 64)),
    *map(Logical, (LogicalType.JSON, LogicalType.BSON, LogicalType.INTERVAL)),
]
UNANNOTATED = {Type.INT32: integer(32, True), Type.INT64: integer(64, True)}
# The annotations that pyarrow reads and writes with no change to values, on each physical type.
KEPT = {
    Type.INT32: (LogicalType.INTEGER, LogicalType.DATE, LogicalType.TIME, LogicalType.NULL),
    Type.INT64: (LogicalType.INTEGER, LogicalType.TIME, LogicalType.TIMESTAMP),
    Type.FIXED: (LogicalType.FLOAT16,),
}
TEXTS = (LogicalType.STRING, LogicalType.ENUM, LogicalType.JSON)


def logical_of(element: Struct) -> Logical:
    """The same for the same type, whether its writer was old or new."""
    for kind, (_, facts) in get(element, SchemaElement.LOGICAL, {}).items():
        return Logical(kind, facts)
    converted: int = get(element, SchemaElement.CONVERTED, -1)
    if not 0 <= converted < len(CONVERTED):
        return UNANNOTATED.get(get(element, SchemaElement.TYPE), Logical())
    if CONVERTED[converted].kind == LogicalType.DECIMAL:
        return decimal(get(element, SchemaElement.SCALE, 0), get(element, SchemaElement.PRECISION))
    return CONVERTED[converted]


@dataclass(frozen=True)
class Node:
    element: Struct
    logical: Logical
    children: list["Node"] = field(default_factory=list)
    # How a leaf's chunks were written.
    codec: str | None = None
    has_bloom: bool = False

    @property
    def name(self) -> bytes:
        return bytes(get(self.element, SchemaElement.NAME))

    @property
    def type(self) -> int | None:
        return None if self.children else int(get(self.element, SchemaElement.TYPE))

    @property
    def length(self) -> int:
        return int(get(self.element, SchemaElement.LENGTH)) if self.type == Type.FIXED else 0

    @property
    def repetition(self) -> int:
        return int(get(self.element, SchemaElement.REPETITION, Repetition.REQUIRED))

    def with_element(self, changes: Struct) -> "Node":
        return replace(self, element=self.element | changes)

    def paths(self, above: tuple["Node", ...] = ()) -> Iterator[tuple["Node", ...]]:
        """From this node to each of its leaves."""
        if not self.children:
            yield (*above, self)
        for child in self.children:
            yield from child.paths((*above, self))

    def leaves(self) -> list["Node"]:
        return [path[-1] for path in self.paths()]

    def with_leaves(self, leaves: Iterator["Node"]) -> "Node":
        if not self.children:
            return next(leaves)
        return replace(self, children=[each.with_leaves(leaves) for each in self.children])

    def elements(self) -> Iterator[Struct]:
        count = {SchemaElement.CHILDREN: (I32, len(self.children))} if self.children else {}
        yield self.element | count
        for child in self.children:
            yield from child.elements()

    @property
    def is_list_or_map(self) -> bool:
        """In the standard form, with three levels. Any older form is moved as its bare groups."""
        if self.repetition == Repetition.REPEATED or len(self.children) != 1:
            return False
        (middle,) = self.children
        inner = [each.repetition for each in middle.children]
        if middle.repetition != Repetition.REPEATED or Repetition.REPEATED in inner:
            return False
        if self.logical.kind == LogicalType.MAP:
            return len(inner) == 2 and inner[0] == Repetition.REQUIRED
        is_item = middle.name in (b"array", self.name + b"_tuple")
        return self.logical.kind == LogicalType.LIST and len(inner) == 1 and not is_item

    @property
    def is_wide_integer(self) -> bool:
        """Polars' 128 bits, which are little-endian."""
        return self.type == Type.FIXED and self.logical.kind == LogicalType.INTEGER

    @property
    def has_order(self) -> bool:
        kind = self.logical.kind
        return kind != LogicalType.INTERVAL and kind <= LogicalType.FLOAT16

    @property
    def is_signed_bytes(self) -> bool:
        """A decimal that pyarrow is shown as bytes, and so would misorder."""
        is_bytes = self.type == Type.BYTE_ARRAY or self.length > WIDEST_DECIMAL
        return is_bytes and self.logical.kind == LogicalType.DECIMAL

    @property
    def has_statistics(self) -> bool:
        """Whether the least and greatest of its bare values are those of its own type."""
        is_opaque = self.type == Type.INT96 or self.is_wide_integer or self.is_signed_bytes
        return self.has_order and not is_opaque

    def bare_logical(self) -> Logical:
        kind, length = self.logical.kind, self.length
        if self.is_list_or_map or kind in KEPT.get(self.type or 0, ()):
            return self.logical
        if self.type == Type.BYTE_ARRAY and kind in TEXTS:
            return Logical(LogicalType.STRING)
        if kind == LogicalType.DECIMAL and 0 < length <= WIDEST_DECIMAL:
            # pyarrow writes the fewest bytes that hold the precision.
            return decimal(get(self.logical.facts, 1), int(log10(2) * (8 * length - 1)))
        return Logical()

    def shown(self, is_bare: bool) -> "Node":
        """To pyarrow, which even for an Arrow target may not read INT96, as it would wrap."""
        element = self.element
        if is_bare:
            element = {n: each for n, each in element.items() if n < SchemaElement.CONVERTED}
            if (logical := self.bare_logical()).kind:
                element[SchemaElement.LOGICAL] = STRUCT, {logical.kind: (STRUCT, logical.facts)}
        elif self.logical.kind == LogicalType.ENUM:
            return self.shown(True)
        if self.type == Type.INT96:
            element = element | {
                SchemaElement.TYPE: (I32, Type.FIXED),
                SchemaElement.LENGTH: (I32, 12),
            }
        return Node(element, self.logical, [each.shown(is_bare) for each in self.children])

    def __str__(self) -> str:
        if self.children:
            inner = ", ".join(f"{c.name.decode(errors='replace')}: {c}" for c in self.children)
            return f"{self.logical.name if self.logical.kind else 'group'}<{inner}>"
        physical = next(name for name, number in vars(Type).items() if number == self.type)
        text = f"{physical}({self.length})" if self.length else physical
        text += f" as {self.logical.name}" if self.logical.kind else ""
        identity = get(self.element, SchemaElement.ID)
        return text if identity is None else f"{text} with field ID {identity}"


def tree_of(elements: Iterator[Struct]) -> Node:
    if (element := next(elements, None)) is None:
        raise ValueError("its schema is cut short")
    children = [tree_of(elements) for _ in range(get(element, SchemaElement.CHILDREN, 0))]
    if not children and SchemaElement.TYPE not in element:
        raise ValueError("it has no columns, or a group with none")
    return Node(element, logical_of(element), children)


def root_of(columns: list[Node]) -> Node:
    element: Struct = {
        SchemaElement.REPETITION: (I32, Repetition.REQUIRED),
        SchemaElement.NAME: (thrift.BINARY, b"schema"),
    }
    return Node(element, Logical(), columns)
