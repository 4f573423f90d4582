"""The choice of a class for the caller's kind of data. Each is loaded when it is first needed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._common.errors import DataError
from ..._common.job import Job
from ..._common.libraries import is_instance
from .kind import Kind

Maker = Callable[[Job, Any], Kind]

# Of these libraries' own types. Another's objects may each be of a different kind.
LIBRARIES = ("builtins", "numpy", "pandas", "polars", "pyarrow", "torch")
makers: dict[type, Maker] = {}


def maker_of(data: Any) -> Maker:
    if isinstance(data, np.ndarray):
        from .arrays import Array

        return Array
    if isinstance(data, (list, tuple, range, Mapping)):
        from .builtin import kind_of_builtin

        return kind_of_builtin
    if is_instance(data, "torch", "Tensor"):
        from .tensors import Torch

        return Torch
    if is_instance(data, "pandas", "DataFrame", "Series", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        from .pandas_kinds import kind_of_pandas

        return kind_of_pandas
    if is_instance(data, "polars", "DataFrame", "Series"):
        from .polars_kind import Polars

        return Polars
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        from .arrow_kind import Arrow

        return Arrow
    if hasattr(data, "__dlpack__"):
        from .tensors import Foreign

        return Foreign
    raise DataError(
        f"cannot sort a {type(data).__name__}: pass a list, an array or a tensor, or a column or "
        "table of pandas, Polars or anything that exports Arrow"
    )


def kind_of(job: Job, data: Any) -> Kind:
    if not (maker := makers.get(type(data))):
        maker = maker_of(data)
        if type(data).__module__.partition(".")[0] in LIBRARIES:
            makers[type(data)] = maker
    return maker(job, data)
