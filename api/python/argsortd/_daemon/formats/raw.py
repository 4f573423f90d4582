"""Jobs on plain numpy arrays, which travel raw, or as .npy where raw cannot say what they are."""

import io
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..._common.copying import Bytes, bytes_of
from ..._common.errors import Error, RequestError
from ..._common.job import BFLOAT16_BITS, INDEX, PLAIN_NAMES, Answer, Job
from ..._common.operations import DISTINCT
from ..http.body import Body
from ..http.request import NPY, RAW, Request
from .target import Send, target_of


def raw_target(job: Job, array: NDArray[Any]) -> str | None:
    """None if the array must go as .npy, where the daemon also checks a dtype that was asked."""
    if not array.size:
        return None
    if "dtype" in job.options:
        is_bfloat16 = job.options["dtype"] == "bfloat16" and array.dtype == BFLOAT16_BITS
        return f"{target_of(job)}&cols={array.shape[-1]}" if is_bfloat16 else None
    name = PLAIN_NAMES.get(array.dtype)
    if not name or is_transposed(array):
        return None
    return f"{target_of(job)}&dtype={name}&cols={array.shape[-1]}"


def is_transposed(array: NDArray[Any]) -> bool:
    return array.flags.f_contiguous and not array.flags.c_contiguous


def encode(job: Job, array: NDArray[Any], row_size: int, allow_raw: bool) -> Request:
    """`row_size` is the bytes of one row's results."""
    rows = math.prod(array.shape[:-1])
    cut = partial(encode_rows, job, array, row_size, allow_raw) if rows > 1 else None
    size, is_exact = rows * row_size, not job.has_indices
    if allow_raw and (target := raw_target(job, array)):
        return Request(target, RAW, Body(array), size, is_exact, rows, cut)
    if not array.size:  # .npy has no bfloat16, and no key needs it
        job = job.with_options(dtype=None)
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    body = Body(header.getvalue(), array.T if is_transposed(array) else array)
    return Request(target_of(job), NPY, body, size, is_exact, rows, cut)


def encode_rows(
    job: Job, array: NDArray[Any], row_size: int, allow_raw: bool, start: int, stop: int
) -> Request:
    if array.ndim == 2 or array.flags.c_contiguous:
        rows = array.reshape(-1, array.shape[-1])[start:stop]
    else:  # a reshape would copy the whole array
        rows = array[np.unravel_index(np.arange(start, stop), array.shape[:-1])]
    return encode(job, rows, row_size, allow_raw)


def send_array(send: Send, job: Job, array: NDArray[Any], row_size: int) -> tuple[Bytes, str]:
    """The reply, and its format."""
    request = encode(job, array, row_size, allow_raw=True)
    if job.out is not None and request.content_type == RAW:
        request.into = bytes_of(job.out)
    try:
        return send(request), request.content_type
    except RequestError as error:
        # Keys may by chance look like a file of another format, which is refused as raw.
        if error.code != "wrong_content_type":
            raise
    return send(encode(job, array, row_size, allow_raw=False)), NPY


def run_distinct(send: Send, job: Job, row: NDArray[Any]) -> Answer:
    pair_size, most = 2 * INDEX.itemsize, job.kept(len(row))
    inverse_size = len(row) * INDEX.itemsize if "inverse" in job.options else 0
    reply, content_type = send_array(send, job, row, most * pair_size + inverse_size)
    if content_type == NPY:
        reply = bytes_of(np.load(io.BytesIO(reply.data)))
    size = len(reply) - inverse_size
    if size % pair_size or not 0 <= size <= most * pair_size:
        raise Error(f"the reply does not fit the request: {len(reply)} bytes for {most} keys")
    pairs = reply[:size].view(INDEX).reshape(-1, 2)
    inverse = reply[size:].view(INDEX) if "inverse" in job.options else None
    return Answer(pairs[:, 0], pairs[:, 1], inverse=inverse)


def run(send: Send, job: Job, array: NDArray[Any]) -> Answer:
    if job.operation.shape is DISTINCT:
        return run_distinct(send, job, array)
    dtype, length = job.result_dtype(array.dtype), job.kept(array.shape[-1])
    reply, _ = send_array(send, job, array, length * dtype.itemsize)
    return job.answer(np.ndarray((*array.shape[:-1], length), dtype, reply))
