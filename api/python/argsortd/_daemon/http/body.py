"""The bytes that a request carries, left where they lie until they are sent or copied."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.copying import Bytes, copy_parts


class Body:
    """Parts end to end: bytes, or the elements of an array in C order."""

    def __init__(self, *parts: Any):
        self.arrays = [
            part if isinstance(part, np.ndarray) else np.frombuffer(part, np.uint8)
            for part in parts
        ]
        self.size: int = sum([part.nbytes for part in self.arrays])

    def parts(self) -> Sequence[NDArray[Any]]:
        return self.arrays

    def address(self) -> int | None:
        """If the body is one stretch of memory."""
        is_whole = len(self.arrays) == 1 and self.arrays[0].flags.c_contiguous
        return self.arrays[0].ctypes.data if is_whole else None

    def copy_to(self, memory: Bytes) -> None:
        copy_parts(memory, self.arrays)
