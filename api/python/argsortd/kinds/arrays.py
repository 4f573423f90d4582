"""numpy arrays, along any axis."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..copying import gathered
from ..job import Answer, Job
from ..keys.numpy_keys import key_of_array
from ..raw import BFLOAT16_BITS, is_plain, post_array, post_for_rows
from ..tables import post_keys, post_rows, sole
from .kind import Kind


class Array(Kind):
    """`data` has the axis to sort along last. `keys` is the same, as the daemon takes it."""

    has_axes = True

    def __init__(self, job: Job, data: NDArray[Any]):
        job.refuse_columns()
        self.axis = -1 if job.axis is None else job.axis
        if job.axis is None or job.route == "unique":
            data = data.reshape(-1)
        elif self.axis != -1 or not data.ndim:
            data = np.moveaxis(data, self.axis, -1)
        super().__init__(job, data)
        self.keys = data
        if data.dtype.kind == "V" and data.dtype.name == "bfloat16" and not np.ma.isMA(data):
            self.job = replace(job, options={"dtype": "bfloat16"} | job.options)
            self.keys = data.view(BFLOAT16_BITS)

    def restore(self, array: NDArray[Any]) -> Any:
        return array if self.axis == -1 else np.moveaxis(array, -1, self.axis)

    def post(self) -> Answer:
        job, keys = self.job, self.keys
        if is_plain(keys):
            return post_array(job, np.asarray(keys))
        key = key_of_array(keys.reshape(-1), "dtype" in job.options)
        *outer, length = keys.shape
        if not outer:
            return post_keys(job, sole(key))
        answer = post_rows(job, key, np.full(math.prod(outer), length))
        if job.route == "quantile":
            return Answer(None, answer.figures.reshape(*outer, len(job.options["q"])))
        return Answer(answer.places.reshape(*outer, job.kept(length)))

    def take(self, answer: Answer) -> Any:
        if type(self.data) is np.ndarray and self.data.ndim == 1:
            return gathered(self.data, answer.places)
        return self.restore(np.take_along_axis(self.data, answer.places, -1))

    def places(self, answer: Answer) -> Any:
        return self.restore(self.job.in_index_dtype(answer.places))

    def sort(self) -> Any:
        job, keys = replace(self.job, route="sort"), self.keys
        if not is_plain(keys):
            return super().sort()
        moved = post_for_rows(job, np.asarray(keys), keys.dtype, job.kept(keys.shape[-1]))
        return self.restore(moved.view(self.data.dtype))
