"""Jobs on named columns, in the quickest format that can carry them."""

import io
import json
from typing import Any

import numpy as np

from ..._common.errors import DataError, Error
from ..._common.job import INDEX, Answer, Column, Job
from ..._common.libraries import has_pyarrow, is_instance
from ..._common.operations import DISTINCT, EACH, LATER, PAGE, SUMMARY
from ..http.body import Body
from ..http.request import Request
from .target import Send, arrow_request, target_of


def run_polars(send: Send, job: Job, columns: dict[str, Column]) -> Answer:
    """With no pyarrow. The oldest format has no string views, which bring bytes that are unused."""
    import polars as pl

    frame = pl.DataFrame(
        {name: each.tolist() if np.ma.isMA(each) else each for name, each in columns.items()}
    )
    stream = frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer()
    reply = send(arrow_request(job, Body(stream), len(frame)))
    results, lengths = pl.read_ipc_stream(io.BytesIO(reply.data)).to_series(), None
    if results.dtype.is_nested():
        lengths = results.list.len().fill_null(0).to_numpy()
        results = results.filter(lengths > 0).explode()
    return job.answer(results.to_numpy(), lengths=lengths)


def json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "m":
        raise DataError("a daemon gives quantiles of times by group only if pyarrow is installed")
    if isinstance(value, np.ndarray):
        return value.tolist()
    raise DataError(f"a {type(value).__name__} cannot be a key among values of another type")


def run_json(send: Send, job: Job, columns: dict[str, Column]) -> Answer:
    body = Body(json.dumps({"columns": columns}, default=json_value).encode())
    reply = json.loads(send(Request(target_of(job), "application/json", body)).tobytes())
    values = reply[job.operation.result]
    results: Any
    if "result" in job.options:
        key = columns[job.options["by"][0]]
        integers = np.array(values, object)
        is_null = integers == None  # noqa: E711
        dtype = job.word("dtype") or (key.dtype if isinstance(key, np.ndarray) else np.int64)
        results = np.ma.array(np.where(is_null, 0, integers).astype(dtype), mask=is_null)
    else:
        results = np.array(values, job.result_dtype())
    beside = reply.keys() & {"indices", "inverse"} - {job.operation.result}
    return job.answer(results, **{name: np.array(reply[name], INDEX) for name in beside})


def needs_arrow(column: Column) -> bool:
    if isinstance(column, list):
        return isinstance(next((each for each in column if each is not None), None), bytes)
    return is_instance(column, "pyarrow", "Array", "ChunkedArray") or has_pyarrow()


def check_shape(job: Job, answer: Answer, rows: int) -> None:
    results, shape = job.results_of(answer), job.operation.shape
    if answer.lengths is not None:
        fits = len(answer.lengths) == rows and len(results) == answer.lengths.sum()
    elif shape is SUMMARY:
        fits = results.shape[-1:] == (job.kept(rows),) or not results.size
    elif shape is DISTINCT or (shape is PAGE and job.options.get("group")):
        fits = len(results) <= rows
    else:
        fits = len(results) == job.kept(rows)
    if not fits:
        raise Error(f"the reply does not fit the request, which had {rows} rows")


def run(send: Send, job: Job, columns: dict[str, Column]) -> Answer:
    first = next(iter(columns.values()))
    is_polars = any(is_instance(each, "polars", "Series") for each in columns.values())
    has_one_column = job.operation.shape in (PAGE, EACH, LATER) and not job.operation.measures
    if is_polars and has_one_column and not has_pyarrow():
        run_format = run_polars
    elif is_polars or any(map(needs_arrow, columns.values())):
        from .arrow import run_arrow

        run_format = run_arrow
    else:
        run_format = run_json
    try:
        answer = run_format(send, job, columns)
    except KeyError as cause:
        raise Error(f"the reply does not fit the request, as it lacks {cause}") from cause
    check_shape(job, answer, len(first))
    return answer
