"""What a back end can be asked. The rest of the package goes by these entries, and names none."""

from enum import Enum, auto
from typing import NamedTuple


class Shape(Enum):
    """What a row of keys gets results for."""

    PAGE = auto()  # each key in sorted order, from `offset` and up to `limit`
    EACH = auto()  # each key, in the data's own order
    LATER = auto()  # each key after the first `among`
    DISTINCT = auto()  # each distinct key, whose position comes too
    SUMMARY = auto()  # each `q`. The position of each group comes too
    GIVEN = auto()  # each position that the caller gave


PAGE, EACH, LATER, DISTINCT, SUMMARY, GIVEN = Shape


class Operation(NamedTuple):
    name: str  # in a route, and in the library
    result: str  # the name of a reply's last column, but for an inverse
    shape: Shape
    measures: bool = False  # it needs the keys' values, and takes no order


ARGSORT = Operation("argsort", "indices", PAGE)
SORT = Operation("sort", "keys", PAGE)
RANK = Operation("rank", "ranks", EACH)
UNIQUE = Operation("unique", "counts", DISTINCT)
QUANTILE = Operation("quantile", "quantiles", SUMMARY, measures=True)
ROLLING = Operation("quantile", "quantiles", EACH, measures=True)
SEARCH = Operation("search", "indices", LATER)
TAKE = Operation("take", "rows", GIVEN)
