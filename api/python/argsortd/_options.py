"""The types of the calls' arguments, and their help."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict, TypeVar

Columns = Hashable | list[Any]
Direction = Literal["asc", "desc", "ascending", "descending"]
Place = Literal["last", "first"]
Builtin = Sequence[Any] | Mapping[Any, Any]


class ArrayLike(Protocol):
    """numpy, pandas, Polars, torch and the like."""

    def __array__(self) -> Any: ...


class TensorLike(Protocol):
    def data_ptr(self) -> int: ...


Data = TypeVar("Data", bound=ArrayLike | Builtin)
Method = TypeVar("Method", bound=Callable[..., Any])
Tensor = TypeVar("Tensor", bound=TensorLike)


class KeyOptions(TypedDict, total=False):
    group: Columns
    dtype: Any


class OrderOptions(KeyOptions, total=False):
    order: Direction | Sequence[Direction]
    nan: Place | Sequence[Place]
    nulls: Place | Sequence[Place]
    collate: str | Sequence[str] | None


class PageOptions(OrderOptions, total=False):
    limit: int | None
    offset: int


class UniqueOptions(PageOptions, total=False):
    keep: Literal["first", "last"]
    index_dtype: Any


class SortOptions(PageOptions, total=False):
    axis: int | None
    out: Any
    index_dtype: Any
    cluster: int | None


class TopkOptions(OrderOptions, total=False):
    axis: int | None
    index_dtype: Any


class WindowOptions(TypedDict, total=False):
    window: int | None
    min_count: int | None


class RankOptions(TopkOptions, WindowOptions, total=False):
    ties: Literal["ordinal", "min", "max", "dense", "average"]
    missing: Literal["rank", "keep"]
    scale: Literal["none", "percent_rank", "cume_dist"]
    out: Any


class QuantileOptions(KeyOptions, WindowOptions, total=False):
    method: Literal["linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf"]
    axis: int | tuple[int, ...] | None
    weights: Any


class SearchOptions(TypedDict, total=False):
    side: Literal["left", "right"]
    group: Columns
    order: Direction | Sequence[Direction]
    nan: Place | Sequence[Place]
    nulls: Place | Sequence[Place]
    collate: str | Sequence[str] | None


class AsofOptions(TypedDict, total=False):
    direction: Literal["backward", "forward", "nearest"]
    exact: bool
    tolerance: Any
    group: Columns
    collate: str | None


HELP = {
    "by": "the name of a table's key column, or a list of them",
    "on": "the name of the key column in both tables",
    "order": '"asc" or "desc"; like the next three, once, or once for each key',
    "nan": '"last" (the default) or "first"',
    "nulls": '"last" (the default) or "first"',
    "collate": 'for strings, "binary" (the default), "nocase", "natural" or a language, as "sv"',
    "ties": '"ordinal" (the default), "min", "max", "dense" or "average"',
    "missing": '"rank" (the default), or "keep" to give NaN and null no rank',
    "scale": '"none" (the default), or "percent_rank" or "cume_dist" for fractions of the count',
    "keep": '"first" (the default) or "last", of the rows that have a key',
    "method": '"linear" (the default), "lower", "higher", "nearest", "midpoint" or "inverted_cdf"',
    "weights": "in the data's shape, or a column's name; the method is then inverted_cdf",
    "window": "for an answer at each row, over so many rows that end with it",
    "min_count": "the keys that a window needs, NaN and null aside; by default all its rows",
    "side": '"left" (the default) for the place before equal keys, or "right" for that after them',
    "direction": '"backward" (the default), "forward" or "nearest"',
    "exact": "whether an equal key is a match, as by default",
    "tolerance": "the greatest distance of a match; for times, a timedelta",
    "group": "columns whose groups are each treated as a table of their own",
    "limit": "how many results to give",
    "offset": "how many results to skip first",
    "cluster": "the rows of a block, each of which is to cover a small range of every key",
    "axis": "of an array or tensor; by default the last, and None to flatten",
    "out": "a numpy array to fill",
    "dtype": "the type that the keys are read as",
    "index_dtype": "the integer type of indices, ranks and counts",
}


def with_help(options: Any, by: str = "by") -> Callable[[Method], Method]:
    """Puts the help of `by` and of these options in a docstring, before its example."""
    names = [name for name in HELP if name == by or name in options.__optional_keys__]

    def add(method: Method) -> Method:
        opening, prompt, example = (method.__doc__ or "").partition(">>>")
        indent = opening[opening.rfind("\n") :]
        lines = "".join(f"{name}: {HELP[name]}{indent}" for name in names)
        method.__doc__ = f"{opening}{lines}{indent}{prompt}{example}"
        return method

    return add
