"""Tells the objects of optional libraries, without importing any."""

import sys
from importlib.util import find_spec
from typing import Any


def is_instance(value: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return bool(module) and isinstance(value, tuple(getattr(module, name) for name in classes))


def has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None
