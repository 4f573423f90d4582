"""numpy arrays, along any axis."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.copying import copy_into
from ..._common.errors import DataError
from ..._common.job import BFLOAT16_BITS, Answer, Choice, Job, is_plain
from ..._common.operations import DISTINCT, GIVEN, SORT, SUMMARY
from ..columns import picking_exactly, run_columns, run_rows, sole
from ..keys.key import all_null
from ..keys.numpy_keys import key_of_array
from ..take.columns import take_row
from .kind import Kind


def with_axes_joined(data: NDArray[Any], axes: tuple[int, ...]) -> NDArray[Any]:
    """They become its last."""
    moved, kept = np.moveaxis(data, axes, range(-len(axes), 0)), data.ndim - len(axes)
    return moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))


class Array(Kind):
    """`data` has the axis to sort along last. `keys` is the same, as a back end takes it."""

    has_axes = True

    def __init__(self, job: Job, data: NDArray[Any]):
        job.refuse_columns()
        self.source = data = np.asarray(data) if isinstance(data, np.matrix) else data
        self.axis = -1
        if job.axis is None or job.operation.shape is DISTINCT:
            data = data.reshape(-1)
        elif isinstance(job.axis, (tuple, list)):
            if job.operation.shape is not SUMMARY:
                raise DataError("only quantile takes several axes; reshape the array to join them")
            data = with_axes_joined(data, tuple(job.axis))
        elif job.axis != -1 or not data.ndim:
            self.axis = job.axis
            data = np.moveaxis(data, job.axis, -1)
        super().__init__(job, data)
        self.keys, self.out = data, job.out
        if data.dtype.kind == "V" and data.dtype.name == "bfloat16" and not np.ma.isMA(data):
            self.job = replace(job, options={"dtype": "bfloat16"} | job.options)
            self.keys = data.view(BFLOAT16_BITS)
        if job.out is not None:
            self.take_out(job.out)

    def take_out(self, out: NDArray[Any]) -> None:
        shape = [*self.data.shape[:-1]]
        shape.insert(self.axis % self.data.ndim, self.job.kept(self.data.shape[-1]))
        if list(out.shape) != shape or not out.flags.writeable:
            raise DataError(f"out must be a writable array of shape {tuple(shape)}")
        self.job = replace(self.job, out=None)

    def offer_out(self, job: Job) -> Job:
        """A back end may write to it, if it is laid out as the results are."""
        out = self.out
        if out is None or self.axis != -1 or out.dtype != job.result_dtype(self.keys.dtype):
            return job
        suits = out.flags.c_contiguous and not np.may_share_memory(out, self.source)
        return replace(job, out=out) if suits else job

    def restore(self, array: NDArray[Any]) -> Any:
        return array if self.axis == -1 else np.moveaxis(array, -1, self.axis)

    def deliver(self, array: NDArray[Any]) -> Any:
        """A call's result, in `out` if that was given."""
        if (out := self.out) is None:
            return self.restore(array)
        if out.dtype != array.dtype:
            raise DataError(f"out has the dtype {out.dtype}, and the result has {array.dtype}")
        array = Array.restore(self, array)
        if array.ctypes.data != out.ctypes.data:
            copy_into(out, array)
        return out

    def run(self) -> Answer:
        job, keys = self.job, self.keys
        if is_plain(keys):
            own = picking_exactly(job, keys) if job.operation.measures else self.offer_out(job)
            if not own.needs_table:
                return job.backend.run_array(own, np.asarray(keys))
        if self.has_bits:
            keys, job = self.column(None), replace(job, options=job.options | {"dtype": "float32"})
        key = key_of_array(keys.reshape(-1), "dtype" in job.options)
        *outer, length = keys.shape
        if not outer:
            return run_columns(job, sole(key))
        answer = run_rows(job, key, np.full(math.prod(outer), length))
        results = job.results_of(answer).reshape(*outer, job.kept(length))
        return job.answer(results, restore=answer.restore)

    def take(self, answer: Answer) -> Any:
        if type(self.data) is np.ndarray and self.data.ndim == 1:
            return self.deliver(take_row(self.data, answer.indices, self.job))
        if self.job.operation.shape is GIVEN:
            return self.deliver(self.data[..., answer.indices])
        return self.deliver(np.take_along_axis(self.data, answer.indices, -1))

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        """Null rows are masked."""
        if not len(choice.nulls):
            return self.take(Answer(choice.positions))
        taken = all_null((*self.data.shape[:-1], len(choice.positions)), self.data.dtype)
        if self.length():
            taken = np.ma.asarray(self.data[..., choice.filled(0)])
            taken[..., choice.nulls] = np.ma.masked
        return self.deliver(taken)

    @property
    def has_bits(self) -> bool:
        """Whether its keys are the bits of bfloat16."""
        return self.keys.dtype == BFLOAT16_BITS and self.job.word("dtype") == "bfloat16"

    def column(self, label: Any) -> Any:
        return (self.keys.astype(np.uint32) << 16).view(np.float32) if self.has_bits else self.data

    def length(self) -> int:
        return int(self.data.shape[-1])

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        return self.deliver(numbers)

    def aligned(self, answer: Answer) -> Any:
        return super().aligned(Answer(None, answer.values.reshape(self.source.shape)))

    def buffers(self) -> Iterable[Any]:
        return [self.source] if self.out is None else [self.source, self.out]

    def sort(self) -> Any:
        if not is_plain(self.keys):
            return super().sort()
        job = self.offer_out(replace(self.job, operation=SORT))
        moved = job.backend.run_array(job, np.asarray(self.keys)).values
        return self.deliver(moved.view(self.data.dtype))
