"""Errors that name their file."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ..._common.errors import DataError, Error

# pyarrow's own errors are of these kinds, as are those of parsing a damaged header.
MALFORMED = (
    pa.ArrowException,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
    struct.error,
)


@contextmanager
def naming(path: object, failure: str) -> Iterator[None]:
    """The system's errors stay OSErrors. The rest become DataErrors that state the `failure`."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except MALFORMED as cause:
        if getattr(cause, "is_named", False):  # by a stage within this one
            raise
        if isinstance(cause, OSError) and cause.errno:
            error = OSError(cause.errno, os.strerror(cause.errno), str(path))
            vars(error)["is_named"] = True
            raise error from None
        raise DataError(f"{path}: {failure}: {' '.join(str(cause).split())}") from cause
