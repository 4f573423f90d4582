"""numpy arrays, which travel as .npy."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .job import Job
from .wire import post_values

LONGEST_HEADER = 2048


def post_npy(job: Job, array: NDArray[Any]) -> NDArray[Any]:
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        array = np.ascontiguousarray(array)
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    reply = job.post("application/x-npy", [header.getvalue(), array.ravel("K").view(np.uint8)])

    header = io.BytesIO(reply[:LONGEST_HEADER].tobytes())
    npy.read_magic(header)
    shape, _, dtype = npy.read_array_header_1_0(header)
    return reply[header.tell() :].view(dtype).reshape(shape)


def post_objects(job: Job, array: NDArray[Any]) -> NDArray[Any]:
    """Strings, objects and masked values, which .npy cannot carry."""
    *outer, length = array.shape
    rows = array.reshape(int(np.prod(outer)), length).tolist()
    kind = np.float64 if job.options.get("ties") == "average" else np.uint32
    limit = job.options.get("limit")
    shape = (*outer, length if limit is None else min(length, limit))
    answer = np.array(post_values(job.for_argsort(), rows), kind).reshape(shape)
    return np.take_along_axis(array, answer, -1) if job.sorts else answer


def run(job: Job, array: NDArray[Any]) -> NDArray[Any]:
    axis = -1 if job.axis is None else job.axis
    array = np.moveaxis(array.ravel() if job.axis is None else array, axis, -1)
    numeric = array.dtype.kind not in "OSTU" and not isinstance(array, np.ma.MaskedArray)
    job = replace(job.for_array(), axis=-1)
    return np.moveaxis((post_npy if numeric else post_objects)(job, array), -1, axis)
