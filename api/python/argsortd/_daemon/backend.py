"""One call's way to the daemon: its format, and shared memory, several connections or one."""

import json
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._common import tuning
from .._common.copying import Bytes, copy_into
from .._common.errors import RequestError
from .._common.job import SIGNED, Answer, Column, Job, Positions
from .._local.backend import array_checks
from .._local.library import usable_library
from .._local.take import take
from .destination import Destination
from .formats import raw, tables
from .http.deadline import Deadline
from .http.parallel import ParallelPost, cut_rows
from .http.reply_memory import allocate
from .http.request import Request
from .shm import arrays
from .shm.pool import Slot, pool
from .shm.shared_job import post_shared


class DaemonBackend:
    is_local = False

    def __init__(self, destination: Destination, share: bool, connections: int, timeout: float):
        self.destination = destination
        self.sharer = destination.sharer if share else None
        self.connections = connections
        self.timeout = timeout
        self.verified: set[Slot] = set()
        self.started: Deadline | None = None

    @property
    def deadline(self) -> Deadline:
        """It counts from the first request, once the keys are ready."""
        if self.started is None:
            self.started = Deadline(self.timeout)
        return self.started

    def run_array(self, job: Job, array: NDArray[Any]) -> Answer:
        return raw.run(self.send, job, array)

    def run_columns(self, job: Job, columns: dict[str, Column]) -> Answer:
        return tables.run(self.send, job, columns)

    def sort_frame(self, job: Job, frame: Any) -> None:
        """Only the keys are worth sending."""

    def take(self, job: Job, columns: Sequence[Any], positions: Positions) -> list[Any]:
        """By the library if there is one, which leaves the GPU to the daemon."""
        library = usable_library()
        return take(library, columns, positions, "cpu") if library else [None] * len(columns)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        return (usable_library() or np).empty(shape, dtype)

    def widened(self, positions: Positions) -> NDArray[np.int64]:
        return copy_into(self.empty(positions.shape, SIGNED), positions)

    def check_arrays(self, addresses: Iterable[int]) -> None:
        if slots := slots_at(addresses) - self.verified:
            arrays.verify(slots, self.deadline)

    def allocate(self, size: int) -> Bytes | None:
        if not self.sharer or size < tuning.SHARE_FROM:
            return None
        return arrays.allocate(self.sharer, size, self.deadline)

    def info(self) -> dict[str, Any]:
        transport = self.destination.transport
        reply = transport.persist(
            partial(transport.ask, "GET", "/v1/info", self.deadline), self.deadline
        )
        return {**json.loads(reply.body.tobytes()), "url": transport.url}

    def send(self, request: Request) -> Bytes:
        """The reply's body, or only its values if the request is exact."""
        try:
            return self.send_whole(request)
        except RequestError as error:
            if error.status != 413 or not request.cut:
                raise
        values, row_size = allocate(request.reply_size), request.reply_size // request.rows
        for rows in cut_rows(request, least=2):
            piece = self.send(request.cut(rows.start, rows.stop))
            copy_into(values[rows.start * row_size : rows.stop * row_size], piece)
        return values

    def send_whole(self, request: Request) -> Bytes:
        transport, sharer, deadline = self.destination.transport, self.sharer, self.deadline
        is_large = max(request.body.size, request.reply_size) >= tuning.SHARE_FROM
        if is_large and sharer and not sharer.is_paused:
            attempt = partial(post_shared, sharer, request, deadline, self.verified)
            if reply := transport.persist(attempt, deadline):
                return request.values_in(reply.body)
        if request.cut and request.body.size >= tuning.PARALLEL_FROM and self.connections > 1:
            return self.send_in_parallel(
                ParallelPost(transport, request, request.cut, self.connections, deadline)
            )
        reply = transport.persist(partial(transport.post, request, deadline), deadline)
        return request.values_in(reply.body)

    def send_in_parallel(self, post: ParallelPost) -> Bytes:
        known, width = self.destination, min(self.connections, len(post.pieces))
        if time.monotonic() < known.narrow_until:
            width = min(width, known.narrow_width)
        try:
            return post.run(width)
        finally:
            if post.refused:
                known.narrow_width = max(1, width - post.refused)
                known.narrow_until = time.monotonic() + tuning.REFUSAL_SECONDS


def slots_at(addresses: Iterable[int]) -> set[Slot]:
    """Of the arrays from empty() that hold any of them."""
    if not any(reference() for reference in pool.arrays):
        return set()
    return {slot for address in addresses if (slot := pool.find_array(address))}


array_checks.append(lambda addresses: arrays.verify(slots_at(addresses), Deadline(tuning.TIMEOUT)))
