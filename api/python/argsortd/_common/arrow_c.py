"""The Arrow C Data Interface, and the capsules in which Python passes it."""

from ctypes import (
    POINTER,
    PYFUNCTYPE,
    Structure,
    c_char_p,
    c_int,
    c_int64,
    c_void_p,
    py_object,
    pythonapi,
)
from typing import Any

capsule_address = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
Getter = PYFUNCTYPE(c_int, c_void_p, c_void_p)
Releaser = PYFUNCTYPE(None, c_void_p)


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ArrowSchema(Structure):
    _fields_ = (
        *fields(c_char_p, "format name"),
        *fields(c_void_p, "metadata"),
        *fields(c_int64, "flags n_children"),
        *fields(c_void_p, "children dictionary release private_data"),
    )


class ArrowArray(Structure):
    _fields_ = (
        *fields(c_int64, "length null_count offset n_buffers n_children"),
        *fields(POINTER(c_void_p), "buffers"),
        *fields(c_void_p, "children dictionary release private_data"),
    )


class ArrowArrayStream(Structure):
    _fields_ = fields(c_void_p, "get_schema get_next get_last_error release private_data")
