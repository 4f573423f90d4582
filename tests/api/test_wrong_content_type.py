import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from support.daemon import ARROW, JSON, LINES, NPY, RAW, arrow_bytes, npy_bytes

TABLE = pa.table({"n": [2, 1]})


def parquet_bytes():
    file = io.BytesIO()
    pyarrow.parquet.write_table(TABLE, file)
    return file.getvalue()


# What each body is called, what to send instead, and the types that it is wrongly sent as.
BODIES = {
    "records": ('{"n":2}\n{"n":1}\n', "JSON Lines", LINES, [JSON, NPY, ARROW, RAW]),
    "keys": ('\ufeff"b"\r\n\r\n"a"', "JSON Lines", LINES, [JSON, ARROW]),
    "long lines": (f'{{"s":"{"x" * 9999}"}}\n' * 2, "JSON Lines", LINES, [JSON]),
    "array": ("[2,1]", "one JSON document", JSON, [LINES, NPY, ARROW, RAW]),
    "long array": (str([1] * 9999), "one JSON document", JSON, [LINES, ARROW]),
    "object": ('{\n "keys": [2,1]\n}\n', "one JSON document", JSON, [LINES, ARROW]),
    "commas": ("n,s\n2,x\n1,y\n", "CSV", LINES, [JSON, LINES, NPY, ARROW, RAW]),
    "semicolons": ('"n";"s"\r\n2;"x\ny"\r\n', "CSV", LINES, [JSON, LINES]),
    "tabs": ("2\t5\n1\t6\n", "CSV", LINES, [JSON, LINES]),
    "parquet": (parquet_bytes(), "Parquet", ARROW, [JSON, LINES, NPY, ARROW, RAW]),
    "npy": (npy_bytes(np.arange(2)), "a .npy file", NPY, [JSON, LINES]),
    "arrow": (arrow_bytes(TABLE), "Arrow", ARROW, [JSON, LINES]),
    "gzip": (gzip.compress(b"[1]"), "gzip", "Content-Encoding", [JSON, LINES]),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_body_in_another_format_is_named(cpu, name):
    body, looks, advice, kinds = BODIES[name]
    for kind in kinds:
        options = {"dtype": "int64", "cols": 9999} if kind == RAW else {}
        reply = cpu.post("argsort", body, kind, **options)
        assert reply.status == 400 and f"looks like {looks}" in reply.detail, (kind, reply.body)
        assert advice in reply.detail


@pytest.mark.parametrize(
    "kind, words", [("text/csv", "is CSV"), ("application/vnd.apache.parquet", "is Parquet")]
)
def test_a_type_that_is_not_read_gets_advice(cpu, kind, words):
    reply = cpu.post("argsort", "", kind)
    assert reply.status == 415 and words in reply.detail and ARROW in reply.detail


@pytest.mark.parametrize(
    "body, kind",
    [
        ('{"keys":[1],"n":2}\n', JSON),
        ("[1,2,\n3,x]", JSON),
        ("[1]\n[2]\n", JSON),
        ("[no array", NPY),
        ("some words\nand more", JSON),
        ('{"a":1,"b":2}\n', LINES),
        ('"a,b"\n"c,d"\n1\n', LINES),
        ('\t"a"\n\t1\n', LINES),
        ("null\n\t1\t\n\tx", LINES),
    ],
)
def test_other_faults_keep_their_own_messages(cpu, body, kind):
    reply = cpu.post("argsort", body, kind)
    assert reply.status == 400 and "looks like" not in reply.detail, reply.body


def test_raw_keys_may_look_like_text(cpu):
    keys = np.frombuffer(b"n,s\n2,x\n1,y\n", np.uint8)
    assert cpu.raw(keys).tolist() == np.argsort(keys, stable=True).tolist()
