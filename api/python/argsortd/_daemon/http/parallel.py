"""A large batch of rows, sent in pieces over several connections."""

import threading
from collections import deque
from collections.abc import Callable

from ..._common import tuning
from ..._common.copying import Bytes
from ..._common.threads import threads
from .connection import Reply
from .deadline import Deadline
from .reply_memory import allocate
from .request import RAW, Request
from .transport import Transport


def cut_rows(request: Request, least: int) -> deque[range]:
    rows, size = request.rows, request.body.size
    count = min(max(least, -(-size // tuning.LARGEST_PIECE)), rows)
    return deque(range(rows * i // count, rows * (i + 1) // count) for i in range(count))


class ParallelPost:
    """One call. Each sender takes pieces in turn, on a thread and a connection of its own."""

    def __init__(
        self,
        transport: Transport,
        request: Request,
        cut: Callable[[int, int], Request],
        connections: int,
        deadline: Deadline,
    ):
        self.transport = transport
        self.cut = cut
        self.deadline = deadline
        self.row_size = request.reply_size // request.rows
        self.values: Bytes = allocate(request.reply_size)
        self.lock = threading.Lock()
        self.pieces = cut_rows(
            request, min(connections, request.body.size // tuning.SMALLEST_PIECE)
        )
        self.senders = 0
        self.refused = 0
        self.has_failed = False

    def run(self, width: int) -> Bytes:
        try:
            threads.run(self.send_pieces, width)
        except BaseException:  # such as an interrupt while this thread waits for the others
            self.has_failed = True
            raise
        return self.values

    def next_piece(self) -> range | None:
        with self.lock:
            if self.pieces and not self.has_failed:
                return self.pieces.popleft()
            self.senders -= 1
            return None

    def hand_back(self, rows: range) -> bool:
        """The call's own pieces may be what fills the daemon. So a sender that is refused leaves
        its piece to the others, and only the last one waits and tries again."""
        with self.lock:
            if self.senders == 1:
                return False
            self.senders -= 1
            self.refused += 1
            self.pieces.appendleft(rows)
            return True

    def send_piece(self, rows: range) -> bool:
        request = self.cut(rows.start, rows.stop)
        into = self.values[rows.start * self.row_size : rows.stop * self.row_size]
        request.into = into if request.content_type == RAW else None

        def attempt() -> Reply | None:
            if self.has_failed:
                return None
            reply = self.transport.post(request, self.deadline)
            return None if reply.status == 503 and self.hand_back(rows) else reply

        reply = self.transport.persist(attempt, self.deadline)
        if reply and reply.body is not into:
            into[:] = request.values_in(reply.body)
        return reply is not None

    def send_pieces(self) -> None:
        with self.lock:
            self.senders += 1
        try:
            while (rows := self.next_piece()) and self.send_piece(rows):
                pass
        except BaseException:
            self.has_failed = True
            raise
