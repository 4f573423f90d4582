"""What the calls need of each kind of data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._common.errors import DataError
from ..._common.job import INDEX, SIGNED, Answer, Choice, Job
from ..._common.operations import GIVEN
from ..take.frames import Pieces

LISTS_IN_TABLE = "a table cannot be sorted by a column of lists; pass that column alone"


class Kind(ABC):
    """The caller's data, for one job. What it gives back is of the caller's own library."""

    has_axes = False

    def __init__(self, job: Job, data: Any):
        if job.axis != (0 if job.operation.shape is GIVEN else -1) and not self.has_axes:
            raise DataError("axis is only for numpy arrays and tensors")
        if job.out is not None and not (self.has_axes and isinstance(job.out, np.ndarray)):
            raise DataError("out is only for arrays, and must be a numpy array")
        self.job = job
        self.data = data

    @abstractmethod
    def run(self) -> Answer:
        """Has the back end work on the keys."""

    @abstractmethod
    def take(self, answer: Answer) -> Any:
        """The data at the answer's indices."""

    @abstractmethod
    def wrap(self, numbers: NDArray[Any], answer: Answer) -> Any:
        """The answer's indices, or if it has none its values, in the caller's library."""

    @abstractmethod
    def buffers(self) -> Iterable[Any]:
        """The addresses of the data's memory, or the columns and numpy arrays that hold it."""

    @abstractmethod
    def take_or_null(self, choice: Choice, like: Any = None) -> Any:
        """Its rows, some of which may be null. They have the labels of `like`, if that has any."""

    def names(self) -> Any:
        """Of its columns, if it is a table."""
        return None

    def column(self, label: Any) -> Any:
        """A table's column, or else its own keys, as its library has them."""
        return self.data

    def aligned(self, answer: Answer) -> Any:
        """The answer's values, of which there is one for each of the data's own."""
        return self.wrap(answer.values, answer)

    def length(self) -> int:
        """How many rows there are to take."""
        return len(self.data)

    def pieces(self) -> Pieces | None:
        """If it is made of columns, and they are worth a back end's moving."""
        return None

    def run_and_take(self) -> tuple[Any, Answer]:
        """The data at the answer's indices, and the answer; in one call, if the back end can."""
        job = self.job
        pieces = self.pieces() if job.backend.is_local else None
        job.cargo = pieces.columns if pieces else ()
        answer = self.run()
        if pieces and answer.taken:
            return pieces.take(answer.indices, job, answer.taken), answer
        return self.take(answer), answer

    def sort(self) -> Any:
        return self.run_and_take()[0]

    def indices(self, answer: Answer) -> Any:
        return self.wrap(self.job.in_index_dtype(answer.indices, INDEX), answer)

    def inverse(self, answer: Answer) -> Any:
        """Its values are places among the distinct keys, one for each of the data's own."""
        return self.aligned(
            Answer(None, self.job.in_index_dtype(answer.values, INDEX), answer.lengths)
        )

    def ranks(self, answer: Answer) -> Any:
        """Signed, so that their differences do not wrap."""
        return self.wrap(self.job.in_index_dtype(answer.values, SIGNED), answer)

    def counts(self, answer: Answer) -> Any:
        return self.job.in_index_dtype(answer.values, SIGNED)

    def quantiles(self, values: Any) -> Any:
        return values

    def table_of_groups(self, answer: Answer, columns: dict[str, Any]) -> Any:
        """The values of `group` at the answer's indices, and these columns. Only for tables."""
        raise NotImplementedError
