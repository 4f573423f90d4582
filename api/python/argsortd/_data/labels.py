"""pandas keeps a RangeIndex in an Arrow schema's metadata, as a start and a step, which would give
each label to another row once the rows have moved."""

import json
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa


def stored_index(schema: Any) -> tuple[Any, list[range]]:
    """pandas' metadata, and its ranges. Any level of a MultiIndex may be one too."""
    try:
        metadata = json.loads(schema.metadata[b"pandas"])
        levels = [each for each in metadata["index_columns"] if not isinstance(each, str)]
        ranges = [range(each["start"], each["stop"], each["step"]) for each in levels]
        return metadata, ranges if isinstance(metadata["columns"], list) else []
    except (TypeError, KeyError, ValueError):
        return None, []


def stored_ranges(schema: Any) -> list[range]:
    return stored_index(schema)[1]


def ranges_are_labels(schema: Any) -> bool:
    """A default index only numbers the rows."""
    metadata, ranges = stored_index(schema)
    if not ranges:
        return False
    first, *others = metadata["index_columns"]
    return bool(others) or (first.get("name"), ranges[0].start, ranges[0].step) != (None, 0, 1)


def without_ranges(schema: Any, rows: int) -> tuple[Any, list[range]]:
    """A schema with a field for each, as pandas stores any other index, and those fields' labels.
    A range that does not fit the rows is only removed."""
    (metadata, ranges), levels = stored_index(schema), []
    fitting = [each for each in ranges if len(each) == rows]
    for level in metadata["index_columns"]:
        if isinstance(level, str):
            levels.append(level)
        elif len(ranges.pop(0)) == rows:
            fields = (f"__index_level_{number}__" for number in count(len(levels)))
            levels.append(field := next(each for each in fields if each not in schema.names))
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            metadata["columns"].append({"name": level.get("name"), "field_name": field, **types})
            schema = schema.append(pa.field(field, pa.int64()))
    pandas = json.dumps(metadata | {"index_columns": levels})
    return schema.with_metadata(schema.metadata | {b"pandas": pandas}), fitting


def column_of(labels: range) -> Any:
    return pa.array(np.arange(len(labels), dtype=np.int64) * labels.step + labels.start)


def with_labels_as_column(table: Any) -> Any:
    if not ranges_are_labels(table.schema):
        return table
    schema, ranges = without_ranges(table.schema, table.num_rows)
    return type(table).from_arrays([*table.columns, *map(column_of, ranges)], schema=schema)


def without_range_index(table: Any) -> Any:
    return with_labels_as_column(table).select(range(table.num_columns))
