import gzip
import json
import random

import pytest

from support.daemon import JSON, LINES, Daemon


@pytest.mark.parametrize(
    "body, options, reply",
    [
        ("", {}, ""),
        ("\n \r\n", {"by": "n"}, ""),
        ("3\n1.50\nnull\n-0", {}, "-0\n1.50\n3\nnull\n"),
        ('\ufeff"b"\r\n\r\n"\\u0061\\n"\r\n', {}, '"\\u0061\\n"\n"b"\n'),
        ('\t{"n": 2} \r\n {"n":1}', {}, ' {"n":1}\n\t{"n": 2} \n'),
        (
            'null\n{"n":2}\n{}\n{"n":1,"a":[{}]}',
            {"by": "n"},
            '{"n":1,"a":[{}]}\n{"n":2}\nnull\n{}\n',
        ),
        ('{"keys":2}\n{"keys":1}\n', {}, '{"keys":1}\n{"keys":2}\n'),
        ("1\n3\n2\n", {"order": "desc", "limit": 2}, "3\n2\n"),
        ("1\n", {"limit": 0}, ""),
        ('"10"\n"9"\n', {"dtype": "int8"}, '"9"\n"10"\n'),
        (
            '{"g":2,"n":1}\n{"g":1,"n":5}\n{"g":1,"n":4}\n',
            {"group": "g", "limit": 1},
            '{"g":1,"n":4}\n{"g":2,"n":1}\n',
        ),
    ],
)
def test_a_sort_returns_the_lines_it_was_sent(cpu, body, options, reply):
    assert cpu.ok("sort", body, LINES, **options).decode() == reply


@pytest.mark.parametrize("kind", [LINES, "Application/JSONL; charset=utf-8"])
def test_only_a_sort_answers_in_lines(cpu, kind):
    for route, reply_kind, body in (
        ("sort", LINES, b"1\n2\n3\n"),
        ("argsort", JSON, b'{"indices":[1,2,0]}\n'),
        ("rank", JSON, b'{"ranks":[2,0,1]}\n'),
    ):
        reply = cpu.post(route, "3\n\n1\n2\n", kind)
        assert (reply.getheader("Content-Type"), reply.body) == (reply_kind, body)


def test_many_lines(daemon):
    chance = random.Random(1)
    records = [{"n": chance.randrange(999), "s": "é" * chance.randrange(9)} for _ in range(30_000)]
    body = gzip.compress("\r\n".join(map(json.dumps, records)).encode())
    reply = daemon.ok("sort", body, LINES, {"Content-Encoding": "gzip"}, by=["s", "n"])
    records.sort(key=lambda record: (record["s"], record["n"]))
    assert reply.decode() == "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "body, words",
    [
        ('{"n":2}\n{"n":\n{"n":1}\n', "line 2, column 6: expected a value, but the line ends"),
        ('{"n":2}\r\n{"n":1\r\n}\r\n', "line 2, column 8: expected , or }, but the line ends"),
        ('"a"\n"b\n"c"', "line 2, column 3: expected a closing quote"),
        ('{"n":2},\n{"n":1}\n', "line 1, column 8: a line has one value, and no comma"),
        ("1,\n2,\n", "no comma"),
        ('{"n":2}\n{"n":1,}\n', "line 2, column 8: JSON allows no comma"),
        ("1\n2 3\n", "line 2, column 3: expected the end of the line"),
        ("1\r2\r", "not in CR alone"),
        ("# exported\n1\n", "line 1, column 1: expected a value, but found a comment"),
        ("```jsonl\n1\n```\n", "Markdown fence"),
        ("1\n\0", "line 2, column 1"),
        ("[1]\n[2]\n", "line 1, column 1: a line must be a record or a key"),
        ('{"n":2}\n\n1\n', "line 3, column 1: expected a record"),
        ('null\n1\n{"n":2}\n', "line 3, column 1: expected a key"),
        ('\n1\n\n"2"\n', "the key on line 4 is a string, but the key on line 2 is a number"),
        ('{}\n\n{"n":1e999}', '"n" on line 3 is beyond'),
        ('{"n":1}\n\n{"n":1,"n":2}', 'line 3 has the field "n" twice'),
        ('{"a":1}\n{"b":1}', 'by must name the key; the columns are "a", "b"'),
        (b'"a"\n"\xe9"\n', "line 2, column 2: not valid UTF-8"),
        ("1\n2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_bad_lines_are_named(cpu, body, words):
    reply = cpu.post("sort", body, LINES)
    assert reply.status == 400 and words in reply.detail, reply.body


def test_limits():
    with Daemon("--engine", "cpu", "--max-keys", 3) as daemon:
        assert daemon.ok("sort", "3\n2\n1\n\n", LINES) == b"1\n2\n3\n"
        assert daemon.post("sort", "1\n" * 4, LINES).status == 413
        deep = daemon.post("sort", '{}\n{"a":' + "[" * 300, LINES)
        assert deep.status == 413 and "line 2" in deep.detail


def test_files_that_were_joined_with_their_byte_order_marks(cpu):
    files = ['{"n":2}\r\n', "", "\n", ' {"n":1}\n']
    body = "".join("\ufeff" + each for each in files)
    assert cpu.ok("sort", body, LINES, by="n") == b' {"n":1}\n{"n":2}\n'


@pytest.mark.parametrize("kind, body", [(LINES, '{"s":2}\n{"s":1}'), (JSON, '[{"s":2},{"s":1}]')])
def test_a_field_that_no_record_has_needs_a_dtype(cpu, kind, body):
    refusal = cpu.post("argsort", body, kind, by=["bonus", "s"])
    assert refusal.code == "unknown_column" and "dtype" in refusal.detail
    for dtype in ("int64", ["string", "int8"]):
        reply = cpu.ok("argsort", body, kind, by=["bonus", "s"], dtype=dtype)
        assert json.loads(reply) == {"indices": [1, 0]}
