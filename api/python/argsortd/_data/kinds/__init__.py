"""The choice of a class for the caller's kind of data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._common.errors import DataError
from ..._common.job import Job
from ..._common.libraries import is_instance
from .arrays import Array
from .builtin import kind_of_builtin
from .kind import Kind
from .tensors import Foreign, Torch


def kind_of(job: Job, data: Any) -> Kind:
    if isinstance(data, np.ndarray):
        return Array(job, data)
    if isinstance(data, (list, tuple, range, Mapping)):
        return kind_of_builtin(job, data)
    if is_instance(data, "torch", "Tensor"):
        return Torch(job, data)
    if is_instance(data, "pandas", "DataFrame", "Series", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        from .pandas_kinds import kind_of_pandas

        return kind_of_pandas(job, data)
    if is_instance(data, "polars", "DataFrame", "Series"):
        from .polars_kind import Polars

        return Polars(job, data)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        from .arrow_kind import Arrow

        return Arrow(job, data)
    if hasattr(data, "__dlpack__"):
        return Foreign(job, data)
    raise DataError(
        f"cannot sort a {type(data).__name__}: pass a list, an array or a tensor, or a column or "
        "table of pandas, Polars or anything that exports Arrow"
    )
