"""Jobs as Arrow and as JSON."""

import json
from typing import Any

import numpy as np

from .job import Job

ARROW = "application/vnd.apache.arrow.stream"


class Parts(list[Any]):
    """A file that keeps the buffers written to it, and copies none."""

    closed = False
    write = list.append


def post_arrow(job: Job, table: Any) -> Any:
    import pyarrow as pa

    parts = Parts()
    with pa.ipc.new_stream(parts, table.schema) as writer:
        writer.write(table)
    return pa.ipc.open_stream(pa.py_buffer(job.post(ARROW, parts))).read_next_batch().column(0)


class NotJsonError(TypeError):
    pass


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    raise NotJsonError


def post_values(job: Job, values: list[Any] | dict[str, Any]) -> list[Any]:
    """Python's own values: keys, rows of keys, or columns. Dates, decimals and bytes need Arrow."""
    is_table = isinstance(values, dict)
    try:
        body = json.dumps({"columns" if is_table else "keys": values}, default=plain).encode()
    except NotJsonError:
        import pyarrow as pa

        return list(post_arrow(job, pa.table(values if is_table else {"keys": values})).to_pylist())
    reply = json.loads(job.post("application/json", [body]).tobytes())
    return list(reply["ranks" if job.route == "rank" else "indices"])
