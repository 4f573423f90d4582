"""libargsortd, and the one context that the process has on it."""

from __future__ import annotations

import atexit
import ctypes
import os
import threading
from contextlib import nullcontext
from ctypes import POINTER, addressof, byref, c_bool, c_char_p, c_size_t, c_void_p
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._common import cancelling, tuning
from .._common.errors import Error, RequestError, Unavailable
from .._common.machine import LIBRARY, find_library
from .._common.threads import threads
from .structs import Call, Failure, Info, Result

HOW_TO_GET_IT = (
    "to sort in this process, which needs Linux, run `deploy/packages.sh install library && "
    "pip install ./api/python` in a checkout of argsortd, or install a wheel from `make package` "
    "with `pip install --force-reinstall`; to start a daemon, run `make run` in a checkout"
)

CALL_SIZE = ctypes.sizeof(Call)
Fields = tuple[tuple[str, str], ...]

# What each returns, and then takes.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "open": (c_void_p, c_void_p),
    "close": (None, c_void_p),
    "trim": (None, c_void_p),
    "last_error": (POINTER(Failure),),
    "info": (c_bool, c_void_p, c_void_p),
    "token_create": (c_void_p,),
    "token_cancel": (None, c_void_p),
    "token_free": (None, c_void_p),
    "run_array": (c_bool, c_void_p, c_void_p, c_void_p, c_void_p),
    "run_table": (c_bool, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p),
    "run_and_take": (c_bool, *[c_void_p] * 3, c_size_t, c_void_p, c_size_t, c_void_p),
    "take": (c_bool, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p),
    "allocate": (c_bool, c_void_p, c_size_t, c_void_p),
    "widen": (c_bool, c_void_p, c_void_p, c_size_t, c_void_p),
    "can_take": (c_bool, c_void_p),
    "result_free": (None, c_void_p),
}


def text_of(text: str) -> bytes:
    """Distinct names stay distinct as C strings."""
    return text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")


@lru_cache(maxsize=256)
def settings_of(fields: Fields) -> Any:
    return (c_char_p * (len(fields) + 1))(*(text_of(f"{name}={value}") for name, value in fields))


class Library:
    """Its functions, without their prefix. Each lets go of the interpreter's lock."""

    def __init__(self, path: str, threads: int = 0):
        """`threads` are for one call; by default it has every core."""
        self.config = (c_size_t * 2)(2 * ctypes.sizeof(c_size_t), threads)  # its first two members
        handle = ctypes.CDLL(path)
        self.c = SimpleNamespace()
        for name, (returns, *takes) in SIGNATURES.items():
            function = getattr(handle, f"argsortd_{name}")
            function.restype, function.argtypes = returns, takes
            setattr(self.c, name, function)
        self.lock = threading.Lock()
        self.context: int | None = None
        self.callers: list[None] = []  # a list, as its ends are changed atomically
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self.forget_threads)

    def forget_threads(self) -> None:
        self.lock, self.callers = threading.Lock(), []

    def open(self) -> int:
        with self.lock:
            self.context = self.context or self.c.open(self.config)
            if not self.context:
                raise self.failure()
            return self.context

    def close(self) -> None:
        """So that no driver is starting as the process exits. A daemon thread may be in a call."""
        with self.lock:
            context, self.context = self.context, None
            if self.callers:
                self.context = context
            else:
                self.c.close(context)

    def trim(self) -> None:
        """Gives idle memory back to the system now."""
        with self.lock:
            if self.context:
                self.c.trim(self.context)

    def failure(self) -> Error:
        failure = self.c.last_error().contents
        kind = Unavailable if failure.status >= 500 else RequestError
        return kind(
            failure.message.decode(errors="replace"), failure.status, None, failure.code.decode()
        )

    def call(self, function: Any, *arguments: Any) -> None:
        callers = self.callers
        callers.append(None)
        try:
            if not function(self.context or self.open(), *arguments):
                raise self.failure()
        finally:
            callers.pop()

    def run(
        self, function: Any, operation: str, fields: Fields, keys: int, output: Any, *arguments: Any
    ) -> None:
        """For a function that takes a struct argsortd_call. Python handles a signal only between
        calls to C, and only on its main thread, which so waits while another does long work."""
        settings, cancellation = settings_of(fields), cancelling.current.get()
        call = Call(CALL_SIZE, operation.encode(), addressof(settings))
        if output is not None:
            call.output, call.output_size = address_of(output), output.nbytes
        is_long = keys >= tuning.INTERRUPTIBLE_FROM or ("engine", "vulkan") in fields
        is_aside = is_long and threading.current_thread() is threading.main_thread()
        if not (cancellation or is_aside):
            return self.call(function, byref(call), *arguments)
        token = Token(self)
        call.token, call.kept = token.address, (token, settings, output)
        work = partial(self.call, function, byref(call), *arguments)
        with cancellation.watching(token.cancel) if cancellation else nullcontext():
            return threads.run_aside(work, token.cancel) if is_aside else work()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = dtype.itemsize
        for length in shape:
            size *= length
        if size < tuning.POOLED_FROM:
            return np.empty(shape, dtype)
        held = Held(self)
        self.call(self.c.allocate, size, byref(held.pointer))
        return held.view(held.result.values, size, np.uint8).view(dtype).reshape(shape)

    def info(self) -> dict[str, Any]:
        info = Info(ctypes.sizeof(Info))
        self.call(self.c.info, byref(info))
        return {
            "version": info.version.decode(),
            "device": {"name": info.device.decode(), "available": True} if info.device else None,
            "no_device": info.no_device.decode(errors="replace") or None,
            "cpu": {"instructions": info.instructions.decode(), "threads": info.threads},
            "limits": {"memory": info.memory},
            "memory_resident": info.memory_resident,
            "batches": info.batches,
            "batched_jobs": info.batched_jobs,
            "arrays_taken": info.arrays_taken,
            "fallbacks": info.fallbacks,
        }


class Token:
    def __init__(self, library: Library):
        self.c, self.address = library.c, library.c.token_create()
        if not self.address:
            raise library.failure()

    def cancel(self) -> None:
        self.c.token_cancel(self.address)

    def __del__(self) -> None:
        self.c.token_free(self.address)


class Held:
    """A result of the library's, which lasts as long as any array that views it."""

    def __init__(self, library: Library):
        self.free, self.pointer = library.c.result_free, POINTER(Result)()

    @property
    def result(self) -> Result:
        return self.pointer.contents

    def view(self, address: int | None, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """A few values are copied, so that they do not keep a block of the pool."""
        if not count:
            return np.empty(0, dtype)
        shape = {
            "shape": (count,),
            "typestr": np.dtype(dtype).str,
            "data": (address, False),
            "version": 3,
        }
        array = np.asarray(SimpleNamespace(__array_interface__=shape, held=self))
        return array if array.nbytes >= tuning.POOLED_FROM else array.copy()

    def __del__(self) -> None:
        self.free(self.pointer)


libraries: dict[str, Library] = {}


@cache
def load_library() -> Library:
    if not (path := find_library()):
        raise Unavailable(f"this package was installed as the client alone; {HOW_TO_GET_IT}")
    try:
        return libraries.setdefault(path, Library(path))  # threads may get here together
    except OSError as cause:
        raise Unavailable(f"{LIBRARY} cannot be loaded ({cause}); {HOW_TO_GET_IT}") from cause


@cache
def usable_library() -> Library | None:
    """For work that can be done without it."""
    try:
        return load_library()
    except Unavailable:
        return None


def address_of(array: NDArray[Any]) -> int:
    try:  # a third of the time that numpy's own way takes
        return ctypes.addressof(ctypes.c_char.from_buffer(cast(Any, array)))
    except (TypeError, ValueError):
        return array.ctypes.data
