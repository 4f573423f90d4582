"""Hive partitions: folders such as year=2026, whose names are the values of a column."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from ..._common.errors import DataError
from .paths import is_hidden

Partition = dict[str, str | None]

NULL = "__HIVE_DEFAULT_PARTITION__"
DUCKDB_NULL = "NULL"  # up to its version 1.4
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")  # as it would be written back, so not 007
MISREAD_FLOATS = ("-0.0", "nan", "inf", "-inf")
NAMEABLE = (
    pa.types.is_integer,
    pa.types.is_float64,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_null,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
)


def partition_in(folder: Path) -> Partition:
    pairs = (each.split("=", 1) for each in folder.parts if "=" in each)
    try:
        return {
            unquote(name, errors="strict"): None if text == NULL else unquote(text, errors="strict")
            for name, text in pairs
        }
    except UnicodeError:
        raise DataError(f"{folder}: the name of this partition is not UTF-8") from None


def is_fraction(text: str) -> bool:
    """One that would be written back the same, with or without a point if it is whole."""
    with suppress(ValueError):
        number = float(text)
        return math.isfinite(number) and repr(number) in (text, f"{text}.0")
    return False


def column_of(texts: list[str | None]) -> Any:
    """Numbers if they all are, and otherwise strings."""
    numbers = [None if each == DUCKDB_NULL else each for each in texts]
    known, kind = {each for each in numbers if each is not None}, None
    if known and all(map(INTEGER.fullmatch, known)):
        largest = max(max(int(each), ~int(each)) for each in known)
        kind = pa.int32() if largest < 2**31 else pa.int64() if largest < 2**63 else None
    elif known and all(map(is_fraction, known)) and len(set(map(float, known))) == len(known):
        kind = pa.float64()
    return pa.array(numbers, pa.string()).cast(kind) if kind else pa.array(texts, pa.string())


def check_nameable(field: Any) -> None:
    if is_hidden(f"{field.name}=") or not field.name:
        raise DataError(f"{field.name!r} cannot name partitions, as readers skip such folders")
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if not any(test(kind) for test in NAMEABLE):
        raise DataError(
            f"{field.name!r} cannot name partitions, as readers would not get a {kind} back; "
            "those are integers, strings, dates, booleans or float64"
        )


def text_of(value: Any) -> str:
    """A float has its point, so that it is read as one."""
    is_float = pa.types.is_floating(value.type)
    return repr(value.as_py()) if is_float else str(value.cast(pa.string()).as_py())


def folder_of(values: dict[str, Any]) -> Path:
    """For Arrow scalars, by their columns' names."""
    names = []
    for name, value in values.items():
        value = value.value if pa.types.is_dictionary(value.type) and value.is_valid else value
        text = text_of(value) if value.is_valid else None
        if text in ("", NULL) or (pa.types.is_floating(value.type) and text in MISREAD_FLOATS):
            raise DataError(f"{name!r} cannot name partitions, as readers would misread {text!r}")
        names.append(f"{quote(name, safe='')}={NULL if text is None else quote(text, safe='')}")
    return Path(*names)
