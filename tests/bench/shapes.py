"""Tables as analytics services hold them, and a check of their order in linear time."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def words(rng, count, shortest, longest):
    letters = rng.integers(ord("a"), ord("z") + 1, (count, longest), np.uint8)
    lengths = rng.integers(shortest, longest + 1, count)
    return pa.array([row[:n].tobytes().decode() for row, n in zip(letters, lengths, strict=True)])


def drawn(rng, choices, count):
    return choices.take(rng.integers(0, len(choices), count, np.int32))


def decimals(cents):
    limbs = np.stack([cents, cents >> 63], 1)
    return pa.Array.from_buffers(pa.decimal128(15, 2), len(cents), [None, pa.py_buffer(limbs)])


def random_int64(rng, count):
    return {"a": rng.integers(-(2**63), 2**63, count)}


def repeated_int64(rng, count):
    return {"a": rng.choice(rng.integers(-(2**63), 2**63, count // 10), count)}


def nullable_float64(rng, count):
    return {"a": pa.array(rng.standard_normal(count), mask=rng.random(count, np.float32) < 0.1)}


def small_integers(rng, count):
    return {name: rng.integers(0, 100, count) for name in "abcd"}


def user_and_time(rng, count):
    # A Pareto's floor has Zipf's tail, and is many times quicker to draw.
    users = np.minimum((1 - rng.random(count)) ** (-1 / 0.3), 2**40).astype(np.int64)
    year = rng.integers(0, 365 * 86400 * 10**6, count) + 1_700_000_000 * 10**6
    return {"user": users, "at": year.view("M8[us]")}


def city_and_price(rng, count):
    cities = drawn(rng, words(rng, 1000, 4, 12), count)
    return {"city": cities, "price": rng.integers(1, 10**5, count) / 100}


def coded_city_and_price(rng, count):
    columns = city_and_price(rng, count)
    return {**columns, "city": columns["city"].dictionary_encode()}


def orders(rng, count):
    """Eight columns, two of them strings: 81 bytes a row."""
    return {
        "id": rng.permutation(count),
        "buyer": user_and_time(rng, count)["user"] % 10**6,
        "placed": rng.integers(17 * 10**14, 18 * 10**14, count).view("M8[us]"),
        **city_and_price(rng, count),
        "items": rng.integers(1, 50, count, np.int32),
        "discount": pa.array(
            rng.random(count, np.float32), mask=rng.random(count, np.float32) < 0.3
        ),
        "note": drawn(rng, words(rng, 50_000, 10, 40), count),
    }


def viewed_city_and_price(rng, count):
    columns = city_and_price(rng, count)
    return {**columns, "city": columns["city"].cast(pa.string_view())}


def urls(rng, count):
    hosts = pc.binary_join_element_wise("https://www.", words(rng, 200, 5, 10), ".example", "")
    numbers = pa.array(rng.integers(0, 10**8, count)).cast(pa.string())
    parts = drawn(rng, hosts, count), drawn(rng, words(rng, 50, 4, 12), count), numbers
    return {"url": pc.binary_join_element_wise(*parts, "/")}


def decimal(rng, count):
    return {"amount": decimals(rng.integers(-(10**11), 10**11, count))}


def lineitem(rng, count):
    return {
        "flag": drawn(rng, pa.array(["A", "N", "N", "R"]), count),
        "shipped": pa.array(rng.integers(8036, 10562, count, np.int32)).cast(pa.date32()),
        "price": decimals(rng.integers(90_000, 10_500_000, count)),
    }


def float_and_integer(rng, count):
    return {"a": rng.standard_normal(count), "b": rng.integers(-(2**63), 2**63, count)}


def group_and_score(rng, count):
    return {"team": rng.integers(0, max(1, count // 100), count), "score": rng.random(count)}


def make(shape, count):
    return pa.table(shape(np.random.default_rng(0), count))


def plain(table):
    """With strings for dictionaries and views, which pyarrow cannot compare."""
    odd = pa.types.is_dictionary, pa.types.is_string_view
    fields = [
        f.with_type(pa.string()) if any(is_(f.type) for is_ in odd) else f for f in table.schema
    ]
    return table.cast(pa.schema(fields)).combine_chunks()


def rises(table, order, stable):
    rows = table.take(order)
    ahead = np.diff(order.astype(np.int64)) > 0 if stable else np.ones(len(order) - 1, bool)
    for column in reversed(rows.columns):
        a, b = column[:-1], column[1:]
        less = pc.less(a, b).fill_null(pc.and_(a.is_valid(), b.is_null()))
        same = pc.equal(a, b).fill_null(pc.and_(a.is_null(), b.is_null()))
        ahead = less.to_numpy() | (same.to_numpy() & ahead)
    return ahead.all()


def is_table_order(table, order, stable=True):
    """Whether `order` sorts all of the table by every column, ascending, with nulls last."""
    order, table, seen = np.asarray(order), plain(table), np.zeros(len(table), bool)
    seen[order] = True
    cuts = np.linspace(0, len(order) - 1, 2 * os.cpu_count() + 1).astype(int)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        parts = threads.map(
            lambda cut: rises(table, order[cut[0] : cut[1] + 1], stable), pairwise(cuts)
        )
        return len(order) == len(table) and seen.all() and all(parts)
