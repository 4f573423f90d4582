"""Parquet files, each row group of which pyarrow reads by a footer that we make for it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from ..._common.errors import DataError
from ..base.convert import Place, cast_leaf, converted, leaf_types, with_leaves
from ..base.paths import check_unchanged
from ..base.workers import Step, in_turn
from ..parquet import stored, thrift
from ..parquet.batching import Batching, Part
from ..parquet.footers import (
    Footer,
    Metadata,
    encoded_schema,
    footer_for,
    reader_of,
    reader_of_footer,
)
from ..parquet.nodes import integer, tree_of
from ..parquet.pages import Leaf, header_at
from ..parquet.spec import CODECS, FileMetaData, LogicalType, PageHeader, Type
from ..parquet.values import timestamps
from ..schema.columns import Column
from ..schema.metadata import SPARK
from .listing import File
from .source import Arrays, Shape, Source, Style, numbers_of

ENCRYPTED = "it is encrypted; pass sort_files a pyarrow dataset that has its keys"
NULL_ARRAY = (
    "it has a fixed-size array with a null row, which DuckDB writes in a form that pyarrow cannot "
    "read; write that column as a list"
)


class ParquetShape(Shape):
    def __init__(
        self,
        elements: tuple[bytes, ...],
        chunks: tuple[tuple[int, bool], ...],
        declared: bytes,
        wide: tuple[tuple[int, bool], ...],
        is_sparks: bool,
        names: frozenset[str] | None,
    ):
        """`chunks` has each leaf's codec and whether it has a bloom filter. `declared` is the text
        of the Arrow schema, and `wide` the leaves that it gives 128 bits."""
        root = tree_of(thrift.read_struct(each)[0] for each in elements)
        leaves = root.leaves()
        for number, (codec, has_bloom) in enumerate(chunks):
            leaves[number] = replace(leaves[number], codec=CODECS[codec], has_bloom=has_bloom)
        for number, is_signed in wide:
            leaves[number] = replace(leaves[number], logical=integer(128, is_signed))
        self.root = root = root.with_leaves(iter(leaves))
        self.schemas = {each: encoded_schema(root.shown(each)) for each in (False, True)}
        self.declared: Metadata = {stored.KEY: declared} if declared else {}
        try:
            schema = reader_of_footer(footer_for(self.schemas[False], 0, [], self.declared))
        except (pa.ArrowException, OSError):  # such as for a map whose keys may be null
            schema = reader_of_footer(footer_for(self.schemas[True]))
        schema, own = schema.schema_arrow, stored.read_stored(declared)[0] if declared else []
        own = {each.name: each for each in own}
        self.numbers = numbers_of(schema, names)
        starts = [0, *accumulate(len(each.leaves()) for each in root.children)]
        self.leaves = [range(starts[each], starts[each + 1]) for each in self.numbers]
        columns, paths = [], []
        for number, numbers in zip(self.numbers, self.leaves, strict=True):
            node, field = root.children[number], schema.field(number)
            field = self.with_timestamps(field, node, own.get(field.name), is_sparks)
            columns.append(Column(field, own.get(field.name), node))
            paths.append(dict(zip(numbers, map(Leaf.at, node.paths()), strict=True)))
        super().__init__(columns)
        self.dictionaries = [
            number
            for column, numbers in zip(columns, self.leaves, strict=True)
            for number, kind in zip(numbers, leaf_types(column.field.type), strict=True)
            if pa.types.is_dictionary(kind)
        ]
        # pyarrow cannot join the nested dictionaries of two row groups.
        self.batching = Batching(paths, joins_groups=not self.dictionaries)

    @staticmethod
    def with_timestamps(field: Any, node: Any, declared: Any, is_sparks: bool) -> Any:
        """For its INT96 leaves. Spark's are microseconds, and may lie beyond nanoseconds' range."""
        leaves = node.leaves()
        if all(each.type != Type.INT96 for each in leaves):
            return field
        usual = pa.timestamp("us" if is_sparks else "ns")
        kinds = leaf_types(declared.type) if declared else [usual] * len(leaves)
        pairs = zip(leaves, kinds, strict=True)

        def change(kind: Any, _: Place) -> Any:
            leaf, own = next(pairs)
            return kind if leaf.type != Type.INT96 else own if pa.types.is_timestamp(own) else usual

        return field.with_type(with_leaves(field.type, change, ()))

    def check_fits_arrow(self) -> None:
        """A file that has an Arrow schema has said what its types are there."""
        for field, _, node in self.columns:
            for each in (each for path in (node.paths() if node else []) for each in path):
                kind = each.logical.kind
                is_zoned = kind == LogicalType.TIME and each.logical.facts[1][0] == thrift.TRUE
                is_foreign = is_zoned or kind == LogicalType.BSON or not each.has_order
                if each.is_wide_integer or (is_foreign and not self.declared):
                    raise ValueError(
                        f"{field.name!r} is {each}, which an Arrow file would not keep; "
                        "a Parquet target does"
                    )


shape_of = lru_cache(maxsize=16)(ParquetShape)


def declared_in(metadata: Metadata) -> tuple[bytes, dict[int, bool], Metadata]:
    """Its Arrow schema with no metadata, the wide leaves, and all the file's other metadata."""
    rest = {key: value for key, value in metadata.items() if key != stored.KEY}
    if not metadata.get(stored.KEY):
        return b"", {}, rest
    schema, wide = stored.read_stored(metadata[stored.KEY])
    return stored.stored_text(schema.remove_metadata()), wide, (schema.metadata or {}) | rest


def read_leaf(array: Any, kind: Any, place: Place) -> Any:
    is_int96 = pa.types.is_timestamp(kind) and pa.types.is_fixed_size_binary(array.type)
    return timestamps(array, kind) if is_int96 else cast_leaf(array, kind, place)


class ParquetSource(Source):
    shape: ParquetShape

    def __init__(self, file: File, names: Collection[str] | None, batch_size: int):
        self.file = file
        with file.path.open("rb", buffering=0) as opened:
            footer = Footer(descriptor := opened.fileno())
            if footer.is_encrypted:  # on which pyarrow would abort
                raise DataError(f"{file.path}: {ENCRYPTED}")
            declared, wide, metadata = declared_in(footer.metadata)
            chunks, has_checksums = [], False
            if groups := footer.groups:
                blooms = np.any([each.chunks["has_bloom"] for each in groups], 0)
                chunks = list(zip(groups[0].chunks["codec"].tolist(), blooms.tolist(), strict=True))
                header, _ = header_at(descriptor, int(groups[0].chunks["at"][0]), footer.at)
                has_checksums = PageHeader.CHECKSUM in header
            wanted = None if names is None else frozenset(names)
            shape = shape_of(
                footer.elements,
                tuple(chunks),
                declared,
                (*wide.items(),),
                SPARK in metadata,
                wanted,
            )
            self.plans = {batch_size: list(shape.batching.parts(descriptor, groups, batch_size))}
        self.footer_at, self.created_by = footer.at, footer.created_by
        codec = CODECS[chunks[0][0]] if chunks else "snappy"
        style = Style("parquet", codec, has_checksums, bool(declared), root=shape.root)
        super().__init__(file.path, shape, metadata, style, [each.rows for each in groups])

    def parts(self, batch_size: int) -> list[Part]:
        if batch_size not in self.plans:
            with self.file.path.open("rb", buffering=0) as file:
                self.check_unchanged()
                parts = self.shape.batching.parts(
                    file.fileno(), Footer(file.fileno()).groups, batch_size
                )
                self.plans[batch_size] = list(parts)
        return self.plans[batch_size]

    def size(self) -> int:
        return sum(size for part in next(iter(self.plans.values())) for _, size in part.batches)

    def decoder_size(self, batch_size: int) -> int:
        return max((each.held for each in self.parts(batch_size)), default=0)

    def check_unchanged(self) -> None:
        check_unchanged(self.file.path, self.file.stamp)

    def footer_of(self, file: Any, part: Part, is_bare: bool) -> Any:
        groups = [file.read_at(end - start, self.footer_at + start) for start, end in part.spans]
        footer = footer_for(
            self.shape.schemas[is_bare],
            sum(rows for rows, _ in part.batches),
            groups,
            None if is_bare else self.shape.declared,
            {FileMetaData.CREATED_BY: (thrift.BINARY, self.created_by)},
        )
        return reader_of_footer(footer).metadata

    def lane(
        self, file: Any, footer: Any, part: Part, columns: range, kinds: list[Any]
    ) -> Iterator[Arrays]:
        reader = reader_of(file, footer, read_dictionary=self.shape.dictionaries)
        leaves = [leaf for column in columns for leaf in self.shape.leaves[column]]
        groups = list(range(len(part.spans)))
        batches = reader.iter_batches(part.batches[0][0], groups, leaves, use_threads=False)
        for number, (rows, _) in enumerate(part.batches, 1):
            reader.set_batch_size(rows)
            try:
                found: list[Any] = [next(batches, [])]
            except pa.ArrowInvalid as cause:
                if self.created_by.startswith(b"DuckDB") and "list offsets" in str(cause):
                    raise DataError(f"{self.name}: {NULL_ARRAY}") from cause
                raise
            if len(found[0]) != rows:
                raise ValueError("a row group does not have the rows that the footer says")
            if number == len(part.batches):
                del reader, batches  # and their pages, before the batch is given
            yield {
                column: converted(array, kinds[column], read_leaf)
                for column, array in zip(columns, found.pop().columns, strict=True)
            }

    def steps(self, kinds: list[Any], is_bare: bool, batch_size: int) -> Iterator[Step]:
        file = pa.OSFile(os.fsencode(self.file.path.absolute()))
        for part in self.parts(batch_size):
            footer = self.footer_of(file, part, is_bare)
            lanes = [in_turn(self.lane(file, footer, part, each, kinds)) for each in part.lanes]
            # Two parts' decoders overlap only while the first batch of the second is read.
            decoders = part.held if len(part.batches) > 1 else 0
            for _, size in part.batches:
                yield Step(size + decoders, list(map(next, lanes)))
                decoders = 0
