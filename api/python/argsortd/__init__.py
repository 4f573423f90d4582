"""Stable sorts, argsorts and ranks, done by an argsortd daemon.

The functions here use the daemon at $ARGSORTD_URL (default http://127.0.0.1:8080), with
$ARGSORTD_TOKEN if it is set. Make a `Client` or an `AsyncClient` to choose otherwise.
"""

from ._async_client import AsyncClient
from ._client import Client
from ._common.errors import DataError, Error, RequestError, Unavailable

__all__ = [
    "AsyncClient",
    "Client",
    "DataError",
    "Error",
    "RequestError",
    "Unavailable",
    "argsort",
    "empty",
    "quantile",
    "rank",
    "sort",
    "sort_partition",
    "topk",
    "unique",
]

# Tracebacks and pickles name these as callers do.
for _class in (AsyncClient, Client, DataError, Error, RequestError, Unavailable):
    _class.__module__ = __name__

_default = Client()
empty = _default.empty
argsort = _default.argsort
sort = _default.sort
rank = _default.rank
topk = _default.topk
unique = _default.unique
quantile = _default.quantile
sort_partition = _default.sort_partition
