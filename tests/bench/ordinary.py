"""Times queries on columns as they really are, in process, beside DuckDB and Polars.

Real columns have few distinct values, common prefixes and existing order. Each section is one such
kind, and has several cases so that no shortcut can fit one alone.
"""

import statistics
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import argsortd
import shapes
from basics import check, start_device
from databases import DuckDB, Polars
from kernels import find_peer
from report import Report, parser_for
from tables import rate
from wire import race

SECTIONS = ["order", "strings", "first", "distinct", "groups", "inverse"]
LEAST, MEAN = 0.9, 1.5


def numbered(prefix, numbers):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def stable_order(table):
    keys = [(name, "ascending") for name in table.column_names]
    return pc.sort_indices(shapes.plain(table), keys).to_numpy()


class Bench:
    def __init__(self, client, peers, count):
        self.client, self.peers, self.count = client, peers, count
        self.rng = np.random.default_rng(0)

    def integers(self, bound):
        return self.rng.integers(0, bound, self.count)

    def drawn(self, distinct, shortest, longest, count=None):
        words = shapes.words(self.rng, distinct, shortest, longest)
        return shapes.drawn(self.rng, words, count or self.count)

    def race(self, name, table, ours, ask, is_right):
        """`is_right` judges a peer's answer."""
        rates = {}
        for peer in self.peers:
            peer.load(table)
            call, read = ask(peer)
            rates[peer.name] = rate(len(table), call, 3)
            check(is_right(read()))
        return name, "Mrows/s", rate(len(table), ours), rates, LEAST

    def argsort(self, name, **columns):
        table = pa.table(columns)
        ours = partial(self.client.argsort, table, list(columns))
        check(shapes.is_table_order(table, ours()))
        is_right = partial(shapes.is_table_order, table, stable=False)
        return self.race(name, table, ours, lambda peer: peer.argsort(), is_right)

    def head(self, name, limit, **columns):
        table = pa.table(columns)
        plain = shapes.plain(table).append_column("i", [np.arange(len(table))])
        keys = [(name, "ascending") for name in plain.column_names]
        right = pc.select_k_unstable(plain, limit, keys).to_numpy()
        ours = partial(self.client.argsort, table, list(columns), limit=limit)
        check(np.array_equal(ours(), right))

        def is_right(found):
            return plain.drop("i").take(found).equals(plain.drop("i").take(right))

        return self.race(name, table, ours, lambda peer: peer.argsort(limit), is_right)

    def counts(self, name, **columns):
        table, by = pa.table(columns), list(columns)
        counted = table.group_by(by).aggregate([([], "count_all")])
        right = counted.sort_by([(each, "ascending") for each in by])
        ours = partial(self.client.unique, table, by, return_counts=True)
        is_right = partial(np.array_equal, right["count_all"])
        check(ours()[0].equals(right.select(by)) and is_right(ours()[1]))
        return self.race(name, table, ours, lambda peer: peer.counts(), is_right)

    def order(self):
        steps = self.integers(1000)
        yield self.argsort("times in order", a=np.cumsum(steps))
        yield self.argsort("times in reverse", a=-np.cumsum(steps + 1))
        yield self.argsort("times in reverse, with ties", a=-np.cumsum(steps % 2))
        numbers = np.arange(self.count)
        yield self.argsort("strings in order", a=numbered("order-2026-", numbers + 10**9))
        yield self.argsort("day and time in order", a=numbers // 10**4, b=np.cumsum(steps))

    def strings(self):
        quarter, long = self.count // 4, pa.array(["z" * 600] * 2)
        yield self.argsort("ten messages of 600 bytes", a=self.drawn(10, 600, 600, quarter))
        yield self.argsort("one message of 100 bytes", a=self.drawn(1, 100, 100))
        many = self.drawn(quarter // 10, 100, 200, quarter)
        yield self.argsort("messages of 150 bytes, each ten times", a=many)
        for name, bound in (("digits", 10), ("numbers", self.count // 10)):
            column = pa.concat_arrays([numbered("", self.integers(bound)), long])
            yield self.argsort(f"short {name}, and two long equal strings", a=column)
        paths = numbered(self.drawn(10, 200, 200, quarter), self.rng.permutation(quarter))
        yield self.argsort("ten prefixes of 200 bytes, and a number", a=paths)

    def first(self):
        prices, urls = self.rng.random(self.count), "https://www.example.com/products/category/"
        yield self.head("first 100 by status, price", 100, a=self.drawn(3, 30, 30), b=prices)
        yield self.head("first 100 of ten integers", 100, a=self.integers(10), b=self.integers(9))
        yield self.head("first 10 URLs", 10, a=numbered(urls, self.integers(10**9)))
        yield self.head("first 10,000 URLs", 10_000, a=numbered(urls, self.integers(10**9)))
        yield self.head("first 10 decimals", 10, a=shapes.decimals(self.integers(10**9)))
        wide = pa.array(self.integers(10**7), pa.int32()).cast(pa.decimal128(38, 20))
        yield self.head("first 10 decimals beyond 64 bits", 10, a=wide)
        gaps = self.rng.random(self.count) < 0.6
        yield self.head("first 10, mostly null", 10, a=pa.array(prices, mask=gaps))
        users = numbered("user", self.rng.permutation(self.count))
        coded = pa.DictionaryArray.from_arrays(self.integers(self.count).astype(np.int32), users)
        yield self.head("first 10 of a huge dictionary", 10, a=coded)

    def distinct(self):
        yield self.counts("100 distinct integers", a=self.integers(100))
        yield self.counts("2,000 distinct floats", a=self.integers(2000) / 7)
        yield self.counts("20,000 distinct floats", a=self.integers(20_000) / 7)
        yield self.counts("integers by Zipf's law", a=self.rng.zipf(1.3, self.count))
        yield self.counts("256 distinct bytes", a=self.integers(256).astype(np.uint8))
        yield self.counts("50 distinct strings", a=self.drawn(50, 40, 40))
        yield self.counts("one string of 100 bytes", a=self.drawn(1, 100, 100))
        yield self.counts("5,000 distinct pairs", a=self.drawn(1000, 4, 12), b=self.integers(5))

    def groups(self):
        for count in (100, 5000):
            table = pa.table({"g": self.integers(count), "a": self.rng.random(self.count)})
            order = stable_order(table)
            groups, scores = (column.to_numpy()[order] for column in table.columns)
            starts, ends = (groups.searchsorted(range(count), side) for side in ("left", "right"))

            right = order[starts[:, None] + np.arange(3)].ravel()
            ours = partial(self.client.argsort, table, "a", group="g", limit=3)
            check(np.array_equal(ours(), right))
            yield self.race(
                f"first 3 of each of {count:,} groups",
                table,
                ours,
                lambda peer: peer.top_of_few_groups(3),
                lambda found, right=right: sorted(found) == sorted(right),
            )

            medians = (scores[(starts + ends - 1) // 2] + scores[(starts + ends) // 2]) / 2
            is_right = partial(np.allclose, medians, rtol=1e-12, atol=0)
            ours = partial(self.client.quantile, table, 0.5, "a", group="g")
            check(is_right(ours()["0.5"]))
            name = f"medians of {count:,} groups"
            yield self.race(name, table, ours, lambda peer: peer.medians_of_groups(), is_right)

    def inverse(self):
        for bound in (100, self.count):
            keys = self.integers(bound)
            ours = partial(self.client.unique, keys, return_inverse=True)
            theirs = partial(np.unique, keys, return_inverse=True)
            check(all(map(np.array_equal, ours(), theirs())))
            name, speed = f"unique of {bound:,}, with the inverse", rate(len(keys), ours)
            yield name, "Mrows/s", speed, {"numpy": rate(len(keys), theirs, 3)}, 2
        both, alone = len(keys) / np.array(race([ours, partial(self.client.unique, keys)], 1)) / 1e6
        yield name, "Mrows/s", both, {"unique alone": alone}, 1 / 1.3


def main():
    options = parser_for(__doc__, SECTIONS).parse_args()
    info = start_device()
    count = (10**7 if info["device"] else 4 * 10**6) >> options.shrink
    report = Report(options.out / "ordinary", device=info["device"], rows=count)
    peers = [found for peer in (DuckDB, Polars) if (found := find_peer(report, peer.name, peer))]
    report.run(Bench(argsortd.Client("local:"), peers, count), options.sections)
    if ratios := [each.ratio for each in report.results if each.target == LEAST and each.peers]:
        mean = statistics.geometric_mean(ratios)
        report.say(f"geometric mean {mean:.2f}x {'meets' if mean >= MEAN else 'MISSES'} {MEAN}x")
    report.save()


if __name__ == "__main__":
    main()
