"""Raw keys, .npy and gzip."""

import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.daemon import JSON, NPY, RAW, npy_bytes
from support.orders import stable_order, tricky_keys

GZIP = {"Content-Encoding": "gzip"}


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.mark.parametrize("lengths", [[], [0], [3], [2, 0, 1], [700, 1, 20000, 0, 40]])
def test_ragged_rows(daemon, lengths):
    rows = [tricky_keys("float64", length, length) for length in lengths]
    body = np.array(lengths, "<u4").tobytes() + b"".join(row.tobytes() for row in rows)
    reply = daemon.ok("sort", body, RAW, dtype="float64", ragged=len(rows), limit=50)
    assert reply == b"".join(row[stable_order(row)][:50].tobytes() for row in rows)


def test_any_byte_but_zero_is_true(daemon):
    assert daemon.ok("sort", b"\7\0\1\0", RAW, dtype="bool") == b"\0\0\7\1"


@pytest.mark.parametrize("shape", [(0,), (2, 0), (0, 2), (5,), (3, 4), (2, 3, 4, 5), (300, 301)])
@pytest.mark.parametrize("dtype", ["<i2", ">f4", ">u8"])
@pytest.mark.parametrize("layout", "CF")
def test_npy_in_any_layout(cpu, shape, dtype, layout):
    keys = np.random.default_rng(0).integers(0, 999, shape).astype(dtype, order=layout)
    assert_array_equal(cpu.npy("argsort", keys), np.argsort(keys, kind="stable"))
    head = cpu.npy("sort", keys, limit=3)
    assert_array_equal(head, np.sort(keys)[..., :3])
    assert head.dtype == keys.dtype and head.flags.c_contiguous


@pytest.mark.parametrize("dtype", ["M8[ns]", ">M8[D]", "m8[15m]"])
def test_nat_is_a_nan(daemon, dtype):
    keys = np.array([5, -(2**63), -(2**63) + 1, 2**63 - 1]).astype(dtype)
    assert daemon.npy("argsort", keys).tolist() == [2, 0, 3, 1]
    assert daemon.npy("argsort", keys, order="desc").tolist() == [3, 0, 2, 1]
    assert daemon.npy("sort", keys, nan="first").tobytes() == keys[[1, 2, 0, 3]].tobytes()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(cpu, version):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.array([2, 1]), version)
    assert np.load(io.BytesIO(cpu.ok("argsort", file.getvalue(), NPY))).tolist() == [1, 0]


def test_npy_from_other_writers(cpu):
    header = '{"shape":(2L,),"fortran_order":False,"descr":"<f8"}\n'
    reply = cpu.ok("argsort", npy_with_header(header, np.array([2.0, 1]).tobytes()), NPY)
    assert len(header) % 8 != 6 and np.load(io.BytesIO(reply)).tolist() == [1, 0]


HUGE = "{'descr':'<i4','fortran_order':False,'shape':(%s)}"


@pytest.mark.parametrize(
    "kind, body, options, status, words",
    [
        (RAW, b"1234", {}, 400, "need a dtype"),
        (RAW, b"1234", {"dtype": "string"}, 400, "numeric"),
        (RAW, b"1234", {"dtype": "float"}, 400, "float32"),
        (RAW, b"12345", {"dtype": "int32"}, 400, "5 bytes"),
        (RAW, b"1234", {"dtype": "int8", "cols": 0}, 400, "cols"),
        (RAW, b"1234", {"dtype": "int8", "cols": 3}, 400, "cols=3"),
        (RAW, b"1234", {"dtype": "int8", "cols": 1, "ragged": 1}, 400, "both"),
        (RAW, b"1234", {"dtype": "int8", "ragged": 2}, 400, "8 bytes of lengths"),
        (RAW, b"\2\0\0\0x", {"dtype": "int8", "ragged": 1}, 400, "add up to 2"),
        (RAW, b"1234", {"dtype": "int8", "ragged": 2**40}, 413, "rows"),
        (RAW, b"1234", {"dtype": ["int8", "uint8"]}, 400, "dtype is given twice"),
        (RAW, npy_bytes(np.arange(4)), {"dtype": "int64"}, 400, NPY),
        (NPY, b"1234", {}, 400, "NUMPY"),
        (NPY, b"PK\3\4" + bytes(40), {}, 400, ".npz"),
        (NPY, npy_bytes(np.arange(4))[:-1], {}, 400, "needs 32 bytes, but 31"),
        (NPY, npy_bytes(np.arange(4))[:50], {}, 400, "header"),
        (NPY, npy_bytes(np.arange(4)), {"dtype": "int32"}, 400, "int64"),
        (NPY, npy_bytes(np.arange(4)), {"cols": 2}, 400, "cols"),
        (NPY, npy_bytes(np.float32(1)), {}, 400, "scalar"),
        (NPY, npy_bytes(np.array([{}])), {}, 400, "|O"),
        (NPY, npy_bytes(np.array([1j])), {}, 400, "<c16"),
        (NPY, npy_bytes(np.zeros(2, "i1,i1")), {}, 400, "structured"),
        (NPY, npy_with_header(HUGE % f"{2**32},{2**32}"), {}, 413, "keys"),
        (NPY, npy_with_header(HUGE % f"{2**40},0"), {}, 413, "rows"),
        (NPY, npy_with_header(HUGE % "-1,"), {}, 400, "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(cpu, kind, body, options, status, words):
    reply = cpu.post("argsort", body, kind, **options)
    assert reply.status == status and words in reply.detail, reply.body


def test_gzip_of_several_members(cpu):
    keys = tricky_keys("int64", 300000)
    body = np.array([len(keys)], "<u4").tobytes() + keys.tobytes()
    packed = gzip.compress(body[:1001], 1) + gzip.compress(body[1001:], 1)
    reply = cpu.ok("argsort", packed, RAW, GZIP, dtype="int64", ragged=1)
    assert_array_equal(np.frombuffer(reply, "<u4"), stable_order(keys))


@pytest.mark.parametrize(
    "body",
    [b"", b"[1]", gzip.compress(b"[1]", mtime=0)[:-1], gzip.compress(b"[1]", mtime=0) + b"xyz"],
)
def test_bad_gzip(cpu, body):
    reply = cpu.post("argsort", body, JSON, GZIP)
    assert reply.status == 400 and "gzip" in reply.detail


@pytest.mark.parametrize("descr", ["u1", "f4", "i8", "b1", "M8[s]"])
def test_npy_needs_no_byte_order_mark(cpu, descr):
    keys = np.array([1, 0, 1]).astype(descr)
    body = npy_bytes(keys).replace(f"'{keys.dtype.str}'".encode(), f" '{descr}'".encode())
    assert_array_equal(np.load(io.BytesIO(cpu.ok("sort", body, NPY))), np.sort(keys))
