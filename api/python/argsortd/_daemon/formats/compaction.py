"""Slices and filters of Arrow columns keep their source's buffers and dictionaries, all of which
pyarrow would write, and for string views once in every batch."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..._common import tuning
from ..._common.arrow_types import PLAIN_TYPES
from ..._common.copying import threads_for
from ..._common.threads import threads

VIEW_WORDS, INLINE_BYTES = 4, 12
SAMPLE = 1024  # views, from which the bytes in use are estimated
TRIFLE = 16 * tuning.KIB


def bytes_in_use(chunk: Any, step: int) -> int:
    views = np.frombuffer(chunk.buffers()[1], "<u4", (chunk.offset + len(chunk)) * VIEW_WORDS)
    lengths = views[chunk.offset * VIEW_WORDS :: step * VIEW_WORDS]
    return int(len(chunk) * np.where(lengths > INLINE_BYTES, lengths, 0).mean())


def is_wasteful(chunks: list[Any]) -> bool:
    """Of the views that each batch would have. A few batches stand for the rest."""
    chunks = [each for each in chunks[:: len(chunks) // 16 + 1] if len(each)]
    step = sum(map(len, chunks)) // SAMPLE + 1
    held = sum(buffer.size for each in chunks for buffer in each.buffers()[2:] if buffer)
    return held > TRIFLE and held > 1.25 * sum(bytes_in_use(each, step) for each in chunks)


def with_used_entries(column: Any) -> Any:
    """They keep their order, by which an ordered dictionary sorts."""
    dictionary = max((chunk.dictionary for chunk in column.chunks), key=len)
    if not column.type.ordered and not all(c.dictionary.equals(dictionary) for c in column.chunks):
        return column
    codes = pa.concat_arrays([chunk.indices for chunk in column.chunks])
    used = codes.drop_null().unique().sort()
    plain = PLAIN_TYPES.get(str(dictionary.type), dictionary.type)
    numbers = np.searchsorted(used.to_numpy(), codes.fill_null(0).to_numpy())
    codes = pa.array(numbers, codes.type, mask=codes.is_null().to_numpy(False))
    entries = dictionary.cast(plain).take(used)
    return pa.DictionaryArray.from_arrays(codes, entries, ordered=column.type.ordered)


def compacted(table: Any, number: int) -> Any:
    column, kind = table.column(number), table.schema.types[number]
    if pa.types.is_dictionary(kind):
        is_sparse = len(column.chunk(0).dictionary) > 2 * len(column) + SAMPLE
        return with_used_entries(column) if is_sparse else column
    if plain := PLAIN_TYPES.get(str(kind)):
        chunks = [batch.column(number) for batch in table.to_batches()]
        if not is_wasteful(chunks):
            return column
        count = threads_for(len(column) * tuning.CACHE_LINE)
        return pa.chunked_array(threads.map(lambda each: each.cast(plain), chunks, count), plain)
    if plain := PLAIN_TYPES.get(str(getattr(kind, "value_type", None))):  # of lists
        return column.cast((pa.large_list if pa.types.is_large_list(kind) else pa.list_)(plain))
    return column


def without_unused_bytes(table: Any) -> Any:
    if not len(table):
        return table
    return pa.table([compacted(table, i) for i in range(table.num_columns)], table.column_names)
