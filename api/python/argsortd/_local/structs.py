"""The structs of argsortd.h."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_size_t,
    c_uint,
    c_void_p,
)

from .._common.arrow_c import ArrowArray, fields


class Failure(Structure):
    _fields_ = (*fields(c_char_p, "code message"), ("status", c_uint))


class Info(Structure):
    _fields_ = (
        ("size", c_size_t),
        *fields(c_char_p, "version instructions"),
        *fields(
            c_size_t, "threads memory memory_resident batches batched_jobs arrays_taken fallbacks"
        ),
        ("device", c_char * 256),
        ("no_device", c_char * 512),
    )


class Call(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("operation", c_char_p),
        *fields(c_void_p, "options token output"),
        ("output_size", c_size_t),
    )


class Array(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("dtype", c_char_p),
        ("keys", c_void_p),
        *fields(c_size_t, "rows length"),
        ("offsets", c_void_p),
    )


class Chunked(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("schema", c_void_p),
        ("chunks", POINTER(ArrowArray)),
        ("chunk_count", c_size_t),
        ("name", c_char_p),
        *fields(c_void_p, "output stream"),
        ("shares_strings", c_bool),
    )


class Result(Structure):
    _fields_ = (
        ("dtype", c_char_p),
        ("values", c_void_p),
        ("count", c_size_t),
        ("nulls", c_void_p),
        *fields(c_size_t, "rows length"),
        *fields(c_void_p, "offsets indices"),
        ("index_count", c_size_t),
        ("parts", POINTER(Chunked)),
        ("part_count", c_size_t),
        ("engine", c_char_p),
        ("inverse", c_void_p),
        ("inverse_count", c_size_t),
    )
