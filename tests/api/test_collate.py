import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import argsortd
from support.daemon import ARROW, LINES, RAW, Daemon, arrow_bytes

WORDS, GERMAN = ["Zebra", None, "Äpfel", "", "apfel", "Birne" * 9], [3, 4, 2, 5, 0, 1]


@pytest.mark.parametrize(
    "collate, words",
    [
        ("Binary", "Zebra apfel f10 f2 Äpfel"),
        ("de", "apfel Äpfel f10 f2 Zebra"),
        ("SV-se", "apfel f10 f2 Zebra Äpfel"),
        ("sv-XY-nonsuch", "Zebra Äpfel"),
        ("NATURAL", "apfel Äpfel f2 f10 Zebra"),
        ("de-u-co-phonebk", "Ad Äpfel Af"),
        ("da-u-kn", "z2 z10 aa"),
        ("und-Latn", "a B"),
        ("eu", "a B"),
        ("zh", "啊 中 做"),
        ("zh-TW", "中 做 啊"),
    ],
)
def test_orders(daemon, collate, words):
    words = words.split()
    assert daemon.json("sort", words[::-1], collate=collate)["keys"] == words
    assert daemon.json("sort", {"keys": words, "collate": collate, "order": "desc"}) == {
        "keys": words[::-1]
    }


def test_what_is_held_equal_ties(daemon):
    keys = ["b", "A", "ä", "a\u0308", "a", "B", None]
    reply = daemon.json("rank", keys, collate="nocase", ties="dense", nulls="first")
    assert reply["ranks"] == [3, 1, 2, 2, 1, 3, 0]
    assert daemon.json("argsort", keys, collate="nocase", order="desc", limit=2)["indices"] == [
        0,
        5,
    ]


@pytest.mark.parametrize(
    "kind", ["string", "large_string", "string_view", "binary", "binary_view", "dictionary"]
)
def test_arrow_layouts(daemon, kind):
    column = pa.array(WORDS).dictionary_encode() if kind == "dictionary" else pa.array(WORDS, kind)
    batches = pa.table({"k": column}).to_batches(4)
    assert daemon.arrow("argsort", batches, collate="de").to_pylist() == GERMAN


def test_rows_and_lines(daemon):
    rows = [["B", "a"], None, [], ["c", "D", "b"]]
    orders = [[1, 0], None, [], [2, 0, 1]]
    assert daemon.json("argsort", rows, collate="en")["indices"] == orders
    assert daemon.arrow("argsort", pa.table({"k": rows}), collate="en").to_pylist() == orders
    assert daemon.ok("sort", '"B"\n"a"\n', LINES, collate="en") == b'"a"\n"B"\n'


def test_which_keys_it_covers(daemon):
    table = pa.table(
        {
            "s": ["a", "A", "a", "A"],
            "t": ["a", "B", "B", "a"],
            "n": [3, 2, 1, 0],
            "id": pa.array([b"\xff", b"a", b"B", b"\0"], pa.binary(1)),
            "size": pa.DictionaryArray.from_arrays([1, 0, 1, 0], ["small", "big"], ordered=True),
        }
    )

    def order(**options):
        return daemon.arrow("argsort", table, **options).to_pylist()

    assert order(by=["s", "t", "n"], collate="nocase") == [3, 0, 2, 1]
    assert order(by=["s", "t", "n"], collate=["nocase", "binary", "binary"]) == [2, 1, 3, 0]
    assert order(by=["s", "id"], collate="nocase") == [3, 2, 1, 0]
    assert order(by=["size", "t"], collate="nocase") == [3, 1, 0, 2]
    assert order(by="t", group="s", collate="nocase") == [3, 1, 0, 2]
    for options, words in (
        ({"by": "size"}, "ordered dictionary"),
        ({"by": "id"}, "fixed-size binary"),
        ({"by": ["n", "id"]}, "needs a string key"),
        ({"by": "n", "group": "s"}, "needs a string key"),
        ({"by": ["s", "n"], "collate": ["de", "sv"]}, 'must be binary for "n"'),
        ({"by": ["s", "t", "n"], "collate": ["de", "sv"]}, "2 values for the 3 keys"),
    ):
        reply = daemon.post("argsort", arrow_bytes(table), ARROW, **{"collate": "de", **options})
        assert reply.status == 400 and words in reply.detail, reply.body


def test_keys_that_show_no_type(daemon):
    for keys, indices in (([], []), ([None, None], [0, 1]), ([[], [None]], [[], [0]])):
        assert daemon.json("argsort", keys, collate="de")["indices"] == indices
    for column in (
        pa.nulls(2),
        pa.nulls(2, pa.string()),
        pa.nulls(2, pa.string()).dictionary_encode(),
    ):
        assert daemon.arrow("argsort", pa.table({"k": column}), collate="de").to_pylist() == [0, 1]


def test_numbers_take_only_binary(cpu):
    assert cpu.json("argsort", [2, 1], collate="binary")["indices"] == [1, 0]
    assert "needs a string key" in cpu.post("argsort", [2, 1], collate="de").detail
    assert "needs a string key" in cpu.post("sort", b"ba", RAW, dtype="int8", collate="de").detail


@pytest.mark.parametrize(
    "collate, words",
    [
        *((tag, "not a BCP 47 tag") for tag in ("", "not a tag", "de_DE", "de-", "de-u", "de\0")),
        *((tag, "not a language") for tag in ("xx", "xx-DE", "german", "x-mine")),
        *((tag, "has a setting") for tag in ("de-u-ks-level9", "de-u-co-pinyin", "und-u-kn-maybe")),
        ("de-x" + "-long" * 12, "63 characters"),
    ],
)
def test_bad_tags_are_named(cpu, collate, words):
    reply = cpu.post("sort", {"keys": [], "collate": collate})
    assert reply.status == 400 and words in reply.detail, reply.body


def test_bad_strings_are_named(cpu):
    body = arrow_bytes(pa.table({"k": [b"a", None, b"\xe9"]}))
    assert (
        '"k" at position 2 is not valid UTF-8' in cpu.post("rank", body, ARROW, collate="de").detail
    )

    offsets = np.array([0, 5, 12], np.int32).tobytes()
    body = arrow_bytes(pa.table({"k": ["apple", "bananas"]}))
    body = body.replace(offsets, np.array([0, 5, 999], np.int32).tobytes())
    assert "position 1 points outside" in cpu.post("rank", body, ARROW, collate="de").detail

    longest = "a" * 2**16
    assert cpu.json("argsort", ["B", longest], collate="de")["indices"] == [1, 0]
    reply = cpu.post("argsort", ["B", longest + "a"], collate="de")
    assert reply.status == 413 and "position 1 is longer" in reply.detail


def test_many_words_of_which_some_outgrow_their_room(daemon):
    """The ligature's three bytes stand for eighteen letters."""
    chance = random.Random(1)
    words = ["".join(chance.choices("abcABC", k=chance.randrange(20))) for _ in range(40_000)]
    words[9000:12000] = ["\ufdfa" * chance.randrange(1, 5) for _ in range(3000)]
    order = sorted(range(len(words)), key=lambda i: words[i].lower())
    assert daemon.json("argsort", words, collate="nocase")["indices"] == order
    for column in (pa.array(words), pa.array(words).dictionary_encode()):
        batches = pa.table({"k": column}).to_batches(7001)
        assert daemon.arrow("argsort", batches, collate="nocase").to_pylist() == order


def test_sort_keys_count_toward_memory():
    keys = json.dumps(["\ufdfa" * 20_000] * 150, ensure_ascii=False)
    with Daemon("--engine", "cpu", "--memory", "64M") as daemon:
        assert daemon.json("argsort", keys, limit=1)["indices"] == [0]
        reply = daemon.post("argsort", keys, limit=1, collate="ar")
        assert reply.status == 413 and "memory" in reply.detail


def test_more_collations_at_once_than_are_kept(cpu):
    def first(number):
        tag = f"{'sv' if number % 2 else 'de'}-x-{number % 50}"
        return cpu.json("sort", ["z", "ä"] * 2000, collate=tag, limit=1)["keys"]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(first, range(200))) == [["ä"], ["z"]] * 100


def test_info_gives_the_version(cpu):
    assert re.fullmatch(r"\d+(\.\d+)+", json.loads(cpu.call("GET", "/v1/info").body)["icu"])


@pytest.mark.client
@pytest.mark.parametrize("make", [list, np.array, pa.array, pd.Series, pd.Index, pl.Series])
def test_the_client_keeps_types(cpu, make):
    client, data = argsortd.Client(cpu.url), make(["Zebra", "Äpfel", "apfel"])
    ordered = client.sort(data, collate="de")
    assert type(ordered) is type(data) and list(map(str, ordered)) == ["apfel", "Äpfel", "Zebra"]
    assert list(map(str, client.topk(data, 1, collate="de"))) == ["Zebra"]
    assert list(map(int, client.argsort(data, collate="sv"))) == [2, 0, 1]
    assert list(map(int, client.rank(data, collate="sv"))) == [1, 2, 0]


@pytest.mark.client
def test_the_client_collates_lent_tables(cpu):
    table = pa.table({"s": ["f10", "f2"] * 100_000, "n": np.arange(200_000)})
    order = argsortd.Client(cpu.url).argsort(table, ["s", "n"], collate=["natural", "binary"])
    assert order.to_pylist() == [*range(1, 200_000, 2), *range(0, 200_000, 2)]


@pytest.mark.parametrize("collate", ["nocase", "natural", "de", "und-u-ks-identic"])
@pytest.mark.parametrize("count", [1, 7, 8, 9, 32, 33, 16000])
def test_equivalent_spellings_tie(cpu, collate, count):
    """The marks are of two classes, and so may come in any order."""
    below, above = "\u0323" * count, "\u0302" * count
    spellings = ["e" + below + above, "e" + above + below, "\u1ec7" + above[1:] + below[1:]]
    words = [*spellings, "e" + below + above + "\u0302", "f"]
    assert cpu.json("unique", words, collate=collate)["counts"] == [3, 1, 1]
