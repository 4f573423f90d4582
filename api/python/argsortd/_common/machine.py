"""What this process has to work with."""

import ctypes
import os
from contextlib import suppress
from functools import cache

LIBRARY = "libargsortd.so"


@cache
def find_library() -> str | None:
    """In this package, or in the build folder of the checkout that it is part of."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    checkout = os.path.normpath(os.path.join(package, "../../.."))
    places = [os.path.join(package, "_local")]
    if os.path.exists(os.path.join(checkout, "api/library/argsortd.h")):
        places.append(os.path.join(checkout, "build"))
    return next(filter(os.path.exists, (os.path.join(each, LIBRARY) for each in places)), None)


@cache
def cores() -> int:
    """That it may use. Only the library's count heeds a container's quota."""
    with suppress(OSError):
        if path := find_library():
            return int(ctypes.CDLL(path).argsortd_cores())
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
