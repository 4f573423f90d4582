"""Tells the objects of optional libraries, without importing any."""

import re
import sys
from typing import Any

from .errors import DataError


def is_instance(value: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return bool(module) and isinstance(value, tuple(getattr(module, name) for name in classes))


def has_pyarrow() -> bool:
    from importlib.util import find_spec

    return find_spec("pyarrow") is not None


def require(library: str, oldest: tuple[int, int], purpose: str) -> None:
    """Of a library that has been imported."""
    version = sys.modules[library].__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < oldest:
        raise DataError(
            f"{purpose} needs {library} {oldest[0]}.{oldest[1]} or later, and this is {version}; "
            f"run `pip install --upgrade {library}`"
        )
