"""Lists of Python's values as typed columns, by the rules that the daemon has for JSON."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common.errors import RequestError
from .._common.job import PLAIN_NAMES

DTYPES = (*PLAIN_NAMES.values(), "bfloat16", "string")
NUMERAL = re.compile(
    r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)\s*", re.ASCII | re.I
)
WORDS = {str: "a string", bytes: "bytes", bool: "a boolean"}
BFLOAT16_DIGITS, BFLOAT16_LEAST_EXPONENT = 8, -125


def refusal(name: str, position: int, problem: str) -> RequestError:
    detail = f'the key at position {position} of column "{name}" {problem}'
    return RequestError(detail, 400, None, "invalid_data")


def word_for(value: Any) -> str:
    return WORDS.get(type(value), "a number")


def inferred_dtype(name: str, values: list[Any]) -> str | None:
    """None if all are null."""
    types = set(map(type, values)) - {type(None)}
    if len(types) > 1 and not types <= {int, float}:
        present = [pair for pair in enumerate(values) if pair[1] is not None]
        first, word = present[0][0], word_for(present[0][1])
        position, other = next(pair for pair in present if word_for(pair[1]) != word)
        clash = f"is {word_for(other)}, but the one at position {first} is {word}"
        raise refusal(name, position, f"{clash}; keys must be of one type")
    names = {float: "float64", int: "int64", bool: "bool", str: "string", bytes: "string"}
    return next((dtype for kind, dtype in names.items() if kind in types), None)


def exact_number(value: Any, dtype: str) -> Any:
    """It raises ValueError with the problem."""
    if dtype == "bool" and isinstance(value, bool):
        return value
    try:
        if isinstance(value, (bool, bytes)) or (
            isinstance(value, str) and not NUMERAL.fullmatch(value)
        ):
            raise TypeError
        if "float" in dtype:
            number = float(value)
            if abs(number) == np.inf and Decimal(value).is_finite():
                raise OverflowError
            return number
        exact = Decimal(repr(value) if isinstance(value, float) else value)
        if not exact.is_finite() or exact != exact.to_integral_value():
            raise ValueError(f"is not whole, as {dtype} must be")
        least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not least <= exact <= most:
            raise OverflowError
        return int(exact)
    except OverflowError:
        raise ValueError(f"is beyond what {dtype} can hold") from None
    except (TypeError, ArithmeticError):
        raise ValueError(f"is {word_for(value)}, which cannot be read as {dtype}") from None


def rounded(name: str, wide: NDArray[Any], dtype: str) -> NDArray[Any]:
    """A bfloat16 is given as the float32 that equals it."""
    near = wide
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype == "bfloat16":
            shift = np.maximum(np.frexp(wide)[1], BFLOAT16_LEAST_EXPONENT) - BFLOAT16_DIGITS
            near = np.ldexp(np.rint(np.ldexp(wide, -shift)), shift)
        narrow = near.astype("float32" if dtype == "bfloat16" else dtype)
    if len(beyond := np.flatnonzero(np.isinf(narrow) & np.isfinite(wide))):
        raise refusal(name, beyond[0], f"is beyond what {dtype} can hold")
    return narrow


def numbers_of(name: str, values: list[Any], dtype: str, is_inferred: bool) -> NDArray[Any]:
    """With 0 for a null."""
    numbers = [0 if each is None else each for each in values]
    if is_inferred:
        return np.array(numbers, dtype)
    for position, value in enumerate(numbers):
        try:
            numbers[position] = exact_number(value, dtype)
        except ValueError as problem:
            raise refusal(name, position, str(problem)) from None
    return (
        rounded(name, np.array(numbers, float), dtype)
        if "float" in dtype
        else np.array(numbers, dtype)
    )


def strings_of(name: str, values: list[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Their offsets and their bytes."""
    encoded = []
    for value in values:
        try:
            encoded.append(value.encode() if isinstance(value, str) else value or b"")
        except UnicodeEncodeError:
            raise refusal(
                name, len(encoded), "has a lone surrogate, which is no character"
            ) from None
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return offsets, np.frombuffer(b"".join(encoded), np.uint8)


def typed(name: str, values: list[Any], wanted: str | None) -> list[NDArray[Any]]:
    """The buffers of numbers, or of strings. If all are null and no dtype is wanted, none."""
    dtype = wanted if wanted in DTYPES else inferred_dtype(name, values)
    if wanted == "string":
        for position, value in enumerate(values):
            if value is not None and not isinstance(value, (str, bytes)):
                raise refusal(
                    name, position, f"is {word_for(value)}, which cannot be read as string"
                )
    if dtype == "string":
        return [*strings_of(name, values)]
    return [numbers_of(name, values, dtype, dtype != wanted)] if dtype else []
