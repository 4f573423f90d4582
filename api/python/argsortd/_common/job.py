"""One call's options and its answer, and the seam between the caller's data and a back end."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .copying import Bytes, converted
from .errors import DataError
from .libraries import is_instance
from .operations import ARGSORT, DISTINCT, SORT, SUMMARY, Operation

INDEX, SIGNED, FLOAT = np.dtype("<u4"), np.dtype("<i8"), np.dtype("<f8")
PICKING_METHODS = ("lower", "higher", "nearest", "inverted_cdf")
MATCHING_FINDS = ("backward", "forward", "nearest")

# A list of plain values of one type, with None for null; a numpy array of numbers or booleans,
# perhaps masked; a pyarrow or Polars column; or in process, Chunks.
Column = Any
Positions = NDArray[np.uint32]

PLAIN_NAMES = {
    np.dtype(f"<{code}"): np.dtype(code).name
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
PLAIN_IN_POLARS = {
    *(f"{family}{bits}" for family in ("Int", "UInt", "Float") for bits in (8, 16, 32, 64)),
    *("Decimal", "Date", "Time", "Datetime", "Duration", "String", "Binary", "Boolean"),
}
BFLOAT16_BITS = np.dtype("<u2")


def is_plain(array: NDArray[Any]) -> bool:
    """Whether a back end orders its bytes as they are."""
    dtype = array.dtype
    is_masked = type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray)
    if is_masked or dtype.kind not in "biufmM":
        return False
    return dtype in PLAIN_NAMES or dtype.kind in "mM" or dtype.newbyteorder("<") in PLAIN_NAMES


def is_plain_to_move(column: Any) -> bool:
    """Whether it is a numpy array whose bytes are all there is to it."""
    return type(column) is np.ndarray and column.dtype.kind in "biufcmM"


def is_plain_polars(dtype: Any) -> bool:
    """Whether it is known to come back from Arrow as it went."""
    name = type(dtype).__name__
    if name == "Struct":
        return bool(dtype.fields) and all(is_plain_polars(each.dtype) for each in dtype.fields)
    return is_plain_polars(dtype.inner) if name in ("List", "Array") else name in PLAIN_IN_POLARS


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


def labels_in(wanted: Any, known: list[Hashable]) -> list[Hashable]:
    """A tuple is several labels, unless a column has it as its one label."""
    labels = [wanted] if isinstance(wanted, tuple) and wanted in known else listed(wanted)
    for label in labels:
        if not isinstance(label, Hashable) or is_instance(label, "polars", "Expr"):
            raise DataError(
                "keys and groups are chosen by a column's name, or a list of names, and not by "
                f"this {type(label).__name__}; if it gives values, first add them as a column"
            )
        if label not in known:
            raise KeyError(f"there is no column {label!r}; the columns are {known}")
        if known.count(label) > 1:
            raise DataError(f"more than one column is named {label!r}")
    return labels


@dataclass(slots=True, eq=False, repr=False)
class Answer:
    """In numpy arrays. `values` are sorted keys, ranks, counts or quantiles. A missing rank or
    quantile is NaN, or is masked if it is an integer. If the keys were lists, each list's results
    come in turn, and `lengths` says how many it has. Quantiles that stand for times or decimals are
    integers, from which `restore` makes a column of the caller's own. An `inverse` has
    a place for each key. `taken` are the job's `cargo` at the indices, as a back end's `take` gives
    them, if it has moved that too."""

    indices: Any = None
    values: Any = None
    lengths: NDArray[Any] | None = None
    restore: Callable[[Any], Any] | None = None
    inverse: Any = None
    taken: list[Any] | None = None


@dataclass(slots=True)
class Chunks:
    """One column, as plain numpy arrays of one dtype."""

    arrays: list[NDArray[Any]]

    def __len__(self) -> int:
        return sum(map(len, self.arrays))


class Choice(NamedTuple):
    """Rows to take. It owns its `positions`, which hold anything at the indices in `nulls`."""

    positions: Positions
    nulls: NDArray[np.intp]

    def filled(self, position: int) -> Positions:
        self.positions[self.nulls] = position
        return self.positions

    def signed(self) -> NDArray[np.int64]:
        positions = self.positions.astype(np.int64)
        positions[self.nulls] = -1
        return positions


def all_missing(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Quantiles, as an answer has them."""
    if np.dtype(dtype).kind == "f":
        return np.full(shape, np.nan, dtype)
    return np.ma.array(np.zeros(shape, dtype), mask=True)


def integers_in(data: Any, width: int) -> NDArray[Any]:
    """Signed and little-endian. Those too wide for numpy become Python's."""
    if width <= SIGNED.itemsize:
        return np.frombuffer(data, f"<i{width}")
    each = np.frombuffer(data, f"V{width}").tolist()
    return np.array([int.from_bytes(bits, "little", signed=True) for bits in each], object)


class Backend(Protocol):
    """Where one call's keys are sorted, and its rows are moved."""

    is_local: bool

    def run_array(self, job: Job, array: NDArray[Any]) -> Answer:
        """Along the last axis of a plain array. It may leave the results in `job.out`."""

    def run_columns(self, job: Job, columns: dict[str, Column]) -> Answer:
        """On a table, whose columns the job's options name."""

    def sort_frame(self, job: Job, frame: Any) -> Any:
        """The rows that the job picks of a pyarrow or Polars table, whose own columns its options
        name; or None if it cannot move them."""

    def take(self, job: Job, columns: Sequence[Any], positions: Positions) -> list[Any]:
        """The rows of each column, or None if it cannot move them. They stay in this process."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Memory for a result, which may be quicker to write than numpy's."""

    def widened(self, positions: Positions) -> NDArray[np.int64]:
        """A copy, in such memory."""

    def check_arrays(self, addresses: Iterable[int]) -> None:
        """Once a call has read these: fails if a lost device could have written any."""

    def allocate(self, size: int) -> Bytes | None:
        """Memory in which keys are sorted with no copy, if ordinary memory is not such."""

    def info(self) -> dict[str, Any]:
        """Its version, its device, and its `url`."""


@dataclass(slots=True, eq=False, repr=False)
class Job:
    """`options` go to the back end. The fields after it are for the caller's data."""

    operation: Operation
    backend: Backend
    options: dict[str, Any]
    by: Any = None
    group: Any = None
    axis: int | tuple[int, ...] | None = -1
    index_dtype: np.dtype[Any] | None = None
    out: NDArray[Any] | None = None
    cargo: Sequence[Any] = ()  # columns that will be taken at the answer's indices
    weights: Column = None  # one for each key

    def word(self, name: str) -> str | None:
        return str(self.option_of_key(name, 0)).lower() if name in self.options else None

    @property
    def keeps_missing(self) -> bool:
        return self.word("missing") == "keep" or "window" in self.options

    @property
    def has_fractions(self) -> bool:
        """Whether ranks may lie between whole numbers."""
        is_scaled = self.word("scale") not in (None, "none")
        return self.word("ties") == "average" or is_scaled or "window" in self.options

    @property
    def needs_table(self) -> bool:
        """Whether even one array must go as a table: with its weights, or to get nulls back."""
        options = self.options
        has_nulls = self.word("find") in MATCHING_FINDS or (
            "window" in options and "result" in options
        )
        return has_nulls or self.weights is not None

    @property
    def picks(self) -> bool:
        """Whether each quantile is one of the keys."""
        return self.word("method") in PICKING_METHODS

    @property
    def has_indices(self) -> bool:
        """Whether positions come beside the operation's own results."""
        shape = self.operation.shape
        return shape is DISTINCT or (shape is SUMMARY and bool(self.options.get("group")))

    def answer(self, results: Any, indices: Any = None, **rest: Any) -> Answer:
        """Of the operation's own results, and any `indices` beside them."""
        if self.operation.result == ARGSORT.result:
            return Answer(results, **rest)
        return Answer(indices, results, **rest)

    def results_of(self, answer: Answer) -> Any:
        return answer.indices if self.operation.result == ARGSORT.result else answer.values

    @property
    def names_columns(self) -> bool:
        if self.by is None and self.group is None:  # as for most small calls
            return False
        return bool(listed(self.by) or listed(self.group))

    def with_options(self, **options: Any) -> Job:
        return Job(  # several times as fast as dataclasses.replace
            self.operation,
            self.backend,
            self.options | options,
            self.by,
            self.group,
            self.axis,
            self.index_dtype,
            self.out,
            self.cargo,
            self.weights,
        )

    def option_of_key(self, name: str, number: int) -> Any:
        """An option is given once for all the keys, or once for each."""
        values = listed(self.options.get(name))
        return values[min(number, len(values) - 1)] if values else None

    def refuse_columns(self) -> None:
        if self.names_columns:
            raise DataError("by and group name the columns of a table, and this data has none")

    def labels(self, names: Iterable[Hashable]) -> tuple[list[Hashable], list[Hashable]]:
        """Of the columns that `by` and `group` mean, in a table with these names."""
        known = list(names)
        by, group = labels_in(self.by, known), labels_in(self.group, known)
        if by:
            return by, group
        rest = [name for name in known if name not in group]
        if len(rest) != 1:
            raise DataError(f"by must name the key; the columns are {known}")
        return rest, group

    def result_dtype(self, keys: np.dtype[Any] | None = None) -> np.dtype[Any]:
        """Of a back end's indices, ranks, quantiles or sorted `keys`."""
        if self.operation is ARGSORT:
            return INDEX
        measures = self.operation.measures
        if keys is not None and (self.operation is SORT or "result" in self.options):
            return keys
        if keys is not None and keys.kind in "mM" and measures:
            return keys
        is_float = measures or self.has_fractions or self.keeps_missing or self.needs_table
        return FLOAT if is_float else INDEX

    def in_index_dtype(self, numbers: NDArray[Any], default: np.dtype[Any]) -> NDArray[Any]:
        dtype = default if self.index_dtype is None else self.index_dtype
        if dtype == numbers.dtype or numbers.dtype.kind == "f":
            return numbers
        if dtype.itemsize < INDEX.itemsize and numbers.max(initial=0) > np.iinfo(dtype).max:
            raise DataError(f"index_dtype {dtype} cannot hold {numbers.max()}")
        return converted(numbers, dtype)

    def kept(self, count: int) -> int:
        """How many results a row of `count` keys has, or at most has if they are distinct keys."""
        if self.operation.shape is SUMMARY:
            return len(self.options["q"])
        offset, limit = (
            self.options.get("offset", self.options.get("among")),
            self.options.get("limit"),
        )
        if type(offset) is int and offset > 0:  # the back end refuses what is no count
            count = max(0, count - offset)
        return min(count, limit) if type(limit) is int and limit >= 0 else count

    def fields(self) -> list[tuple[str, str]]:
        """The options, with a name for each of their values."""
        fields = []
        for name, value in self.options.items():
            if isinstance(value, (list, tuple)):
                fields += [(name, str(each)) for each in value]
            elif value is not None:
                fields.append((name, str(value)))
        return fields
