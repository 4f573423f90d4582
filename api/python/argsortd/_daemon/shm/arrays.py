"""Arrays from empty(). A device works on them in place, and so may overwrite them if it is lost."""

from collections.abc import Iterable

from ..._common import tuning
from ..._common.copying import Bytes
from ..._common.errors import RequestError, Unavailable
from ..http.deadline import Deadline
from ..http.transport import refusal
from .pool import Slot, pool
from .region import Registration
from .sharer import NotSharedError, Sharer

DAMAGE_CODES = ("region_damaged", "device_lost")


def allocate(sharer: Sharer, size: int, deadline: Deadline) -> Bytes | None:
    if sharer.is_paused or pool.count_arrays() >= tuning.MOST_ARRAYS:
        return None
    try:
        owner = sharer.take(size, True, deadline)
    except (NotSharedError, OSError):
        return None
    pool.add_array(owner)
    return owner.memory()


def refuse_if_damaged(slot: Slot) -> None:
    if slot.is_damaged:
        raise RequestError(
            "the device was lost, and may have overwritten this array from empty(); make a new one",
            code="region_damaged",
        )


def is_damaged(sharer: Sharer, registration: Registration, deadline: Deadline) -> bool:
    """A job with no keys is answered only once the device has proved sound."""
    if registration.has_ended():
        return False
    target = f"/v1/argsort?dtype=uint8&engine=cpu&input={registration.id}:0:0"
    try:
        reply = sharer.transport.ask("POST", target, deadline)
    except TimeoutError as cause:
        raise Unavailable(f"no reply from argsortd at {sharer.transport.url}: {cause}") from cause
    except OSError:
        return False
    return reply.status != 200 and refusal(reply).code in DAMAGE_CODES


def verify(slots: Iterable[Slot], deadline: Deadline) -> None:
    for slot in slots:
        for sharer, registration in list(slot.registrations.items()) if slot.was_named else ():
            assert isinstance(sharer, Sharer)
            if is_damaged(sharer, registration, deadline):
                slot.is_damaged = slot.is_spent = True
        slot.note_damage()
        refuse_if_damaged(slot)
