"""Exact, stable sorts, argsorts and ranks, on a GPU where that is quicker.

The functions here use the daemon at $ARGSORTD_URL, with $ARGSORTD_TOKEN if it is set. With neither,
they use the one at 127.0.0.1:8080 if there is one, and otherwise sort in this process. Make a
`Client` or an `AsyncClient` to choose for yourself.
"""

import importlib as _importlib
import typing as _typing

from ._common.errors import DataError, Error, RequestError, Unavailable

if _typing.TYPE_CHECKING:
    from ._async_client import AsyncClient
    from ._client import Client
    from ._functions import (
        argsort,
        asof,
        empty,
        info,
        quantile,
        rank,
        searchsorted,
        sort,
        sort_partition,
        take,
        topk,
        unique,
    )
    from ._sort_files import sort_files
else:
    _HOMES = {"AsyncClient": "._async_client", "Client": "._client", "sort_files": "._sort_files"}

    def __getattr__(name: str) -> object:
        """Each name is loaded when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = _importlib.import_module(_HOMES.get(name, "._functions"), __name__)
        return globals().setdefault(name, getattr(home, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "1.3.0"

__all__ = [
    "AsyncClient",
    "Client",
    "DataError",
    "Error",
    "RequestError",
    "Unavailable",
    "argsort",
    "asof",
    "empty",
    "info",
    "quantile",
    "rank",
    "searchsorted",
    "sort",
    "sort_files",
    "sort_partition",
    "take",
    "topk",
    "unique",
]

# Tracebacks and pickles name these as callers do.
for _class in (DataError, Error, RequestError, Unavailable):
    _class.__module__ = __name__
