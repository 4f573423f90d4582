"""pandas keeps a RangeIndex in an Arrow schema's metadata, as a start and a step, which would give
each label to another row once the rows have moved."""

import json
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa


def range_index(schema: Any) -> tuple[dict[str, Any], range] | None:
    """pandas' metadata and its range. A default index only numbers the rows, and does not count."""
    try:
        metadata = json.loads(schema.metadata[b"pandas"])
        (index,) = metadata["index_columns"]
        labels = range(index["start"], index["stop"], index["step"])
        is_default = (labels.start, labels.step, index["name"]) == (0, 1, None)
    except (TypeError, KeyError, ValueError):
        return None
    return (
        None if is_default or not isinstance(metadata.get("columns"), list) else (metadata, labels)
    )


def with_labels_as_column(table: Any) -> Any:
    """As pandas stores any other index. A range that does not fit the table is only removed."""
    if not (found := range_index(table.schema)):
        return table
    metadata, labels = found
    name = metadata["index_columns"].pop()["name"]
    if len(labels) == table.num_rows:
        fields = (f"__index_level_{number}__" for number in count())
        field = next(each for each in fields if each not in table.schema.names)
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        metadata["index_columns"].append(field)
        metadata["columns"].append({"name": name, "field_name": field, **types})
        column = np.arange(len(labels), dtype=np.int64) * labels.step + labels.start
        table = table.append_column(field, pa.array(column))
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(metadata)})


def without_range_index(table: Any) -> Any:
    return with_labels_as_column(table).select(range(table.num_columns))
