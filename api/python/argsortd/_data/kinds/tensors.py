"""torch's tensors and other libraries' arrays, which are sorted as numpy arrays on the host."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.errors import DataError
from ..._common.job import BFLOAT16_BITS, Answer, Choice, Job
from ..._common.operations import GIVEN
from .arrays import Array

DLPACK_CPU = 1
OUT_IS_FOR_NUMPY = "out is only for numpy arrays"


def without_nulls(array: Any) -> Any:
    if np.ma.is_masked(array):
        raise DataError(
            "some results are missing, and this kind of array has no nulls; pass numpy's"
        )
    return array


class Torch(Array):
    def __init__(self, job: Job, tensor: Any):
        import torch

        if job.out is not None:
            raise DataError(OUT_IS_FOR_NUMPY)
        self.tensor = tensor
        if job.index_dtype is None:  # which torch.gather needs
            job = replace(job, index_dtype=np.dtype(np.int64))
        try:
            host = tensor.detach().cpu()
            if tensor.dtype == torch.bfloat16:
                job = replace(job, options={"dtype": "bfloat16"} | job.options)
                array = host.resolve_neg().view(torch.int16).numpy().view(BFLOAT16_BITS)
            else:
                is_float8 = tensor.is_floating_point() and tensor.element_size() == 1
                array = (host.float() if is_float8 else host).numpy(force=True)
        except (TypeError, RuntimeError) as cause:
            raise DataError(f"this tensor's values cannot be read: {cause}") from cause
        super().__init__(job, array)

    def tensor_of(self, array: Any) -> Any:
        import torch

        return torch.from_numpy(np.asarray(without_nulls(array), order="C")).to(self.tensor.device)

    def values_of(self, array: NDArray[Any]) -> Any:
        import torch

        if self.tensor.dtype != torch.bfloat16:
            return self.tensor_of(array).to(self.tensor.dtype)
        return self.tensor_of(array.view(np.int16)).view(torch.bfloat16)

    def take(self, answer: Answer) -> Any:
        if not self.tensor.requires_grad:
            return self.values_of(super().take(answer))
        if self.job.operation.shape is GIVEN:
            return self.tensor.index_select(
                self.axis, self.tensor_of(answer.indices.astype(np.int64))
            )
        indices = self.tensor_of(self.restore(answer.indices).astype(np.int64))
        source = self.tensor if indices.ndim == self.tensor.ndim else self.tensor.reshape(-1)
        return source.gather(self.axis, indices)

    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        return without_nulls(super().take_or_null(choice))

    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        return self.tensor_of(super().wrap(numbers, answer))

    def sort(self) -> Any:
        if self.tensor.requires_grad or self.tensor.is_complex():
            return self.take(self.run())
        return self.values_of(super().sort())

    def counts(self, answer: Answer) -> Any:
        return self.tensor_of(super().counts(answer))

    def quantiles(self, values: Any) -> Any:
        return self.tensor_of(values)


class Foreign(Array):
    """Read through DLPack. Results are of its own library if it follows the array API standard."""

    def __init__(self, job: Job, data: Any):
        if job.out is not None:
            raise DataError(OUT_IS_FOR_NUMPY)
        self.foreign = data
        is_on_host = data.__dlpack_device__()[0] == DLPACK_CPU
        try:
            array = np.from_dlpack(data) if is_on_host else np.from_dlpack(data, device="cpu")
        except (BufferError, TypeError, RuntimeError) as cause:
            raise DataError(f"this {type(data).__name__} cannot be read: {cause}") from cause
        super().__init__(job, array)

    def own(self, array: Any) -> Any:
        if not hasattr(self.foreign, "__array_namespace__"):
            return array
        library = self.foreign.__array_namespace__()
        owned = library.asarray(without_nulls(array), device=self.foreign.device)
        if owned.dtype != getattr(library, array.dtype.name, None):  # as JAX narrows 64 bits
            narrowed = np.from_dlpack(owned, device="cpu")
            if not np.array_equal(narrowed, array, equal_nan=True):
                raise DataError(
                    f"{library.__name__} would round this {array.dtype} result to "
                    f"{narrowed.dtype}; pass a numpy array, or turn on its 64-bit types"
                )
        return owned

    def restore(self, array: NDArray[Any]) -> Any:
        return self.own(super().restore(array))

    def counts(self, answer: Answer) -> Any:
        return self.own(super().counts(answer))

    def quantiles(self, values: Any) -> Any:
        return self.own(values)
