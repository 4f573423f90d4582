"""Searches, matches, windows and weights, worked out row by row from Python's exact values.

Rows are lists of values, with None for a null.
"""

import math
from fractions import Fraction

import numpy as np


def is_missing(value):
    return value is None or value != value


def place_of(value, order="asc", nan="last", nulls="last"):
    """What compares as the value sorts."""
    if value is None:
        return (2 if nulls == "last" else -2, 0)
    if value != value:
        return (1 if nan == "last" else -1, 0)
    return (0, value if order == "asc" else Reversed(value))


class Reversed:
    __hash__ = None

    def __init__(self, value):
        self.value = value

    def __lt__(self, other):
        return other.value < self.value

    def __eq__(self, other):
        return other.value == self.value


def peers(groups, row, rows):
    """Those of the rows that are in its group."""
    return [each for each in rows if not groups or place_of(groups[each]) == place_of(groups[row])]


def counts_before(keys, groups, among, find, **order):
    places = [place_of(each, **order) for each in keys]
    return [
        sum(
            places[each] < places[row] or (find == "right" and places[each] == places[row])
            for each in peers(groups, row, range(among))
        )
        for row in range(among, len(keys))
    ]


def distance(a, b):
    if a == b or math.inf in (abs(float(a)), abs(float(b))):
        return 0 if a == b else math.inf
    return abs(Fraction(a) - Fraction(b))


def match(keys, rows, key, find, exact, tolerance):
    rows = [row for row in rows if not is_missing(keys[row]) and (exact or keys[row] != key)]
    in_order = sorted(rows, key=keys.__getitem__)
    found = [row for row in in_order if keys[row] <= key and find != "forward"][-1:]
    found += [row for row in in_order if keys[row] >= key and find != "backward"][:1]
    if find == "nearest":
        found.sort(key=lambda row: distance(keys[row], key))
    if found and (tolerance is None or distance(keys[found[0]], key) <= tolerance):
        return found[0]
    return None


def matches(keys, groups, among, find, exact=True, tolerance=None):
    return [
        None
        if is_missing(keys[row]) or (groups and is_missing(groups[row]))
        else match(keys, peers(groups, row, range(among)), keys[row], find, exact, tolerance)
        for row in range(among, len(keys))
    ]


def windows(keys, groups, window, min_count):
    """Each row's present keys, or None if they are too few."""
    for row in range(len(keys)):
        own = [keys[each] for each in peers(groups, row, range(row + 1))[-window:]]
        present = [each for each in own if not is_missing(each)]
        yield (
            present if len(present) >= max(window if min_count is None else min_count, 1) else None
        )


def rolling_ranks(keys, groups, window, min_count=None, ties="ordinal", scale="none", order="asc"):
    ranks = []
    for key, present in zip(keys, windows(keys, groups, window, min_count), strict=True):
        if present is None or is_missing(key):
            ranks.append(None)
            continue
        before = [each for each in present if place_of(each, order) < place_of(key, order)]
        low, high, count = len(before), len(before) + present.count(key) - 1, len(present)
        rank = {"min": low, "dense": len(set(before)), "average": (low + high) / 2}.get(ties, high)
        scaled = {"percent_rank": rank / max(count - 1, 1), "cume_dist": (rank + 1) / count}
        ranks.append(scaled.get(scale, rank))
    return ranks


def pick(present, q, method):
    return sorted(present)[int(np.quantile(np.arange(len(present)), q, method=method))]


def rolling_picks(keys, groups, window, min_count, q, method):
    return [each and pick(each, q, method) for each in windows(keys, groups, window, min_count)]


def weighted_pick(keys, weights, q):
    pairs = [
        pair for pair in zip(keys, weights, strict=True) if not is_missing(pair[0]) and pair[1]
    ]
    pairs.sort(key=lambda pair: pair[0])
    if not pairs:
        return None
    sums = np.cumsum([float(weight) for _, weight in pairs])
    return pairs[np.searchsorted(sums / sums[-1], q)][0]
