"""Exact, stable sorts, argsorts and ranks, on a GPU where that is quicker.

The functions here use the daemon at $ARGSORTD_URL, with $ARGSORTD_TOKEN if it is set. With neither,
they use the one at 127.0.0.1:8080 if there is one, and otherwise sort in this process. Make a
`Client` or an `AsyncClient` to choose for yourself.
"""

import importlib as _importlib
import typing as _typing

from ._client import Client
from ._common.errors import DataError, Error, RequestError, Unavailable

if _typing.TYPE_CHECKING:
    from ._async_client import AsyncClient
    from ._sort_files import sort_files
else:
    _LOADED_LATER = {"AsyncClient": "._async_client", "sort_files": "._sort_files"}

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(_LOADED_LATER[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "1.2.0"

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
for _class in (Client, DataError, Error, RequestError, Unavailable):
    _class.__module__ = __name__

_shared = Client()
empty = _shared.empty
argsort = _shared.argsort
sort = _shared.sort
rank = _shared.rank
topk = _shared.topk
unique = _shared.unique
quantile = _shared.quantile
searchsorted = _shared.searchsorted
asof = _shared.asof
sort_partition = _shared.sort_partition
take = _shared.take
info = _shared.info
