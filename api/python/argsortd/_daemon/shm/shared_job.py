"""Jobs whose body and reply lie in shared memory."""

from ..._common import tuning
from ..http.body import Body
from ..http.connection import Reply
from ..http.deadline import Deadline
from ..http.request import RAW, Request
from . import arrays
from .pool import Owner, Slot, pool
from .region import Registration
from .sharer import NotSharedError, Sharer

HEADER_ROOM = 1024  # for what a reply has beside its values
ENDING_SECONDS = 0.1  # a 410 may overtake the closing of the region's link


def open_array(address: int | None, size: int) -> Slot | None:
    """The array from empty() that holds these bytes, if it can still be shared."""
    slot = pool.find_array(address, size) if address else None
    if slot:
        arrays.refuse_if_damaged(slot)
    return slot if slot and slot.is_open else None


class SharedJob:
    """One attempt at a request. It adds to `verified` the arrays that the daemon found sound."""

    def __init__(self, sharer: Sharer, request: Request, deadline: Deadline, verified: set[Slot]):
        self.sharer = sharer
        self.request = request
        self.deadline = deadline
        self.verified = verified
        self.target = request.target
        self.named: dict[Slot, Registration] = {}
        self.input: Owner | None = None  # unless the body is small, or in shared memory already
        self.output: Owner | None = None
        self.output_array: Slot | None = None

    @property
    def arrays(self) -> list[Slot]:
        return [slot for slot in self.named if slot.use == "array"]

    def name(self, option: str, slot: Slot, offset: int, length: int) -> None:
        registration = self.named[slot] = self.sharer.registration_of(slot, self.deadline)
        slot.was_named = True
        self.target += f"&{option}={registration.id}:{offset}:{length}"

    def place_output(self) -> None:
        request, into = self.request, self.request.into
        if into is not None and (slot := open_array(into.ctypes.data, len(into))):
            self.name("output", slot, into.ctypes.data - slot.address, len(into))
            self.output_array = slot
            return
        # Raw replies have no header, and their sizes are often round already.
        size = request.reply_size + (0 if request.content_type == RAW else HEADER_ROOM)
        self.output = self.sharer.take(size, False, self.deadline)
        self.name("output", self.output.slot, 0, size)

    def place_input(self) -> None:
        body = self.request.body
        if (address := body.address()) and (slot := open_array(address, body.size)):
            self.name("input", slot, address - slot.address, body.size)
            return
        self.input = self.sharer.take(body.size, True, self.deadline)
        self.name("input", self.input.slot, 0, body.size)
        body.copy_to(self.input.memory())

    def finish(self) -> None:
        for owner in (self.input, self.output):
            if owner:
                pool.finish(owner.slot, "result")

    def post(self) -> Reply:
        request, body = self.request, self.request.body
        try:
            if request.reply_size >= tuning.SHARE_FROM:
                self.place_output()
            if body.size >= tuning.SHARE_FROM:
                self.place_input()
                body = Body()
        except NotSharedError:
            self.finish()
            raise
        return self.sharer.transport.post(
            Request(self.target, request.content_type, body), self.deadline
        )

    def take_output(self, reply: Reply) -> None:
        text = reply.header(b"argsortd-output-length")
        if text is None and len(reply.body):  # it did not fit
            return
        room = self.output.memory() if self.output else self.request.into
        if room is None or not text or not text.isdecimal() or int(text) > len(room):
            raise self.sharer.pause()  # a proxy dropped the header
        body = room[: int(text)]
        reply.body = body.copy() if self.output and not self.output.slot.suits(len(body)) else body

    def give_up(self, may_be_running: bool) -> None:
        if self.output_array and may_be_running:
            pool.detach(self.output_array)
        pool.give_up(list(self.named), self.sharer)

    def run(self) -> Reply | None:
        """None if the daemon had ended a region, so that fresh ones may do."""
        try:
            reply = self.post()
        except NotSharedError:
            raise
        except BaseException:
            self.give_up(may_be_running=True)
            raise
        if reply.status == 410 or reply.status >= 500:
            has_ended = reply.status == 410 and any(
                each.has_ended(ENDING_SECONDS) for each in self.named.values()
            )
            try:
                arrays.verify(self.arrays, self.deadline)
            finally:
                self.give_up(may_be_running=reply.status not in (410, 503))
            if reply.status == 410 and not has_ended:
                raise self.sharer.pause()  # a balancer chose another daemon
            return None if has_ended else reply
        self.finish()
        if reply.status == 200:
            self.verified.update(self.arrays)
            if self.output or self.output_array:
                self.take_output(reply)
        return reply


def post_shared(
    sharer: Sharer, request: Request, deadline: Deadline, verified: set[Slot]
) -> Reply | None:
    """None if the request must go over HTTP."""
    try:
        reply = SharedJob(sharer, request, deadline, verified).run()
        return reply or SharedJob(sharer, request, deadline, verified).run()
    except NotSharedError:
        return None
