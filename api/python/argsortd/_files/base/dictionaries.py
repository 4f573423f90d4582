"""While rows are sorted and spilled, a dictionary column is only its codes, since every slice would
keep, and spill, the entries whole."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._data.take.arrow import take
from .convert import Place, converted, schema_with_leaves


class Dictionary:
    """All the entries that one column's batches have. A code never changes once it is given."""

    def __init__(self, kind: Any, name: str):
        self.kind, self.name = kind, name
        self.known = self.last = self.entries = pa.nulls(0, kind.value_type)  # `known` is by code
        self.codes: Any = None  # of the last batch's entries, unless they are their positions
        self.places: Any = None  # of the codes in `entries`, likewise

    def learn(self, entries: Any) -> None:
        self.last, self.codes = entries, None
        common = min(len(entries), len(self.known))
        if self.places is None and entries[:common].equals(self.known[:common]):
            if len(entries) > common:
                self.known = self.entries = pa.concat_arrays([entries])  # a file may be mapped
            return
        new = entries.filter(pc.invert(pc.is_in(entries, self.known))).unique()
        self.known = pa.concat_arrays([self.known, new])
        self.codes = pc.index_in(entries, self.known).cast(self.kind.index_type)
        if not self.kind.ordered:
            self.entries = self.known
            return
        # An order is known only if one of the two has all of the other's entries.
        fewer, more = (self.entries, entries) if len(new) else (entries, self.entries)
        places = pc.index_in(fewer, more)
        if places.null_count or (np.diff(places) < 0).any():
            raise ValueError(f"the ordered dictionaries of {self.name!r} disagree on their order")
        self.entries = pa.concat_arrays([more])
        self.places = pc.index_in(self.known, more).cast(self.kind.index_type)

    def encode(self, array: Any) -> Any:
        if not array.dictionary.equals(self.last):
            self.learn(array.dictionary)
        return array.indices if self.codes is None else take(self.codes, array.indices)

    def decode(self, codes: Any) -> Any:
        codes = codes if self.places is None else take(self.places, codes)
        return pa.DictionaryArray.from_arrays(
            codes, self.entries, ordered=self.kind.ordered, safe=False
        )


class Dictionaries:
    """Of one schema. Any thread may decode, once one has encoded every batch."""

    def __init__(self, schema: Any):
        self.decoded_schema = schema
        self.by_place: dict[Place, Dictionary] = {}
        self.schema = schema_with_leaves(schema, self.code_type)
        self.columns = {place[0] for place in self.by_place}

    def code_type(self, kind: Any, place: Place) -> Any:
        if not pa.types.is_dictionary(kind):
            return kind
        self.by_place[place] = Dictionary(kind, self.decoded_schema.field(place[0]).name)
        return kind.index_type

    @property
    def nbytes(self) -> int:
        return sum(each.known.nbytes for each in self.by_place.values())

    def encoded(self, columns: list[Any]) -> Any:
        def leaf(array: Any, _: Any, place: Place) -> Any:
            return self.by_place[place].encode(array)

        for number in self.columns:
            kind = self.schema.field(number).type
            columns[number] = converted(columns[number], kind, leaf, (number,))
        return pa.Table.from_arrays(columns, schema=self.schema)

    def decoded(self, column: Any, number: int) -> Any:
        def leaf(array: Any, _: Any, place: Place) -> Any:
            return self.by_place[place].decode(array)

        if number not in self.columns:
            return column
        kind = self.decoded_schema.field(number).type
        chunks = [converted(each, kind, leaf, (number,)) for each in column.chunks]
        return pa.chunked_array(chunks, kind)
