"""What every format's request has: a route, a query string, and room for its reply."""

from collections.abc import Callable
from functools import lru_cache
from urllib.parse import quote_plus

from ..._common.copying import Bytes
from ..._common.job import Job
from ..._common.operations import SUMMARY
from ..http.body import Body
from ..http.request import Request

ARROW = "application/vnd.apache.arrow.stream"
LIST_SIZE = 9  # at most, for a list's offset and its validity

Send = Callable[[Request], Bytes]


@lru_cache(maxsize=1024)
def quoted(field: tuple[str, str]) -> str:
    return f"{field[0]}={quote_plus(field[1])}"


def target_of(job: Job) -> str:
    return f"/v1/{job.operation.name}?{'&'.join(map(quoted, job.fields()))}"


def arrow_request(job: Job, body: Body, rows: int, items: int | None = None) -> Request:
    """`items` counts the keys, if each row is a list of them."""
    size = job.result_dtype().itemsize * (1 + job.has_indices + ("inverse" in job.options))
    if job.operation.shape is SUMMARY:
        size = 0
    elif items is None:
        size *= rows if job.options.get("group") else job.kept(rows)
    else:
        size = size * min(items, rows * job.kept(items)) + LIST_SIZE * rows
    return Request(target_of(job), ARROW, body, size)
