"""The process's regions: what each is used for, which may be used again, and when they go."""

import mmap
import os
import threading
import time
import weakref
from typing import Literal

import numpy as np

from ..._common import tuning
from ..._common.copying import Bytes
from .region import Region, Registration

Use = Literal["idle", "job", "result", "array"]

SWEEP_SECONDS = 1.0


def rounded(size: int) -> int:
    """Up by at most an eighth, so that calls of nearly one size fit each other's regions."""
    step = max(mmap.PAGESIZE, 1 << size.bit_length() >> 4)
    return size + -size % step


class Slot(Region):
    """A region, with what the pool knows of it."""

    use: Use = "job"
    last_used = 0.0
    is_spent = False  # something else may still reach it, so it serves no further use
    is_direct = False  # the device may be given it, so it never holds a result that was not asked
    was_named = False  # in a job, since it became an array
    is_damaged = False

    def note_damage(self) -> None:
        if any(each.ended_in_damage() for each in list(self.registrations.values())):
            self.is_damaged = self.is_spent = True

    def suits(self, size: int) -> bool:
        return self.size <= tuning.MOST_WASTE * rounded(size)


class Owner:
    """The base of every array in a region, so it dies with the last reference to that memory."""

    def __init__(self, pool: "Pool", slot: Slot, size: int):
        self.pool = pool
        self.slot = slot
        self.size = size
        self.__array_interface__ = {
            "version": 3,
            "data": (slot.address, False),
            "shape": (size,),
            "typestr": "|u1",
        }

    def memory(self) -> Bytes:
        return np.asarray(self)

    def __del__(self) -> None:
        self.pool.release(self.slot)


class Pool:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.slots: list[Slot] = []  # the open ones, least recently taken first
        self.arrays: list[weakref.ref[Owner]] = []  # from empty(), whether still open or not
        self.is_swept = False
        self.clock = time.monotonic  # an owner may die after this module's names have

    def reuse(self, size: int, is_direct: bool, sharer: object) -> Owner | None:
        with self.lock:
            best = None
            for slot in self.slots:
                fits = slot.use == "idle" and slot.size >= size and not slot.is_spent
                fits = fits and slot.is_direct == is_direct
                if fits and sharer in slot.registrations and (not best or slot.size <= best.size):
                    best = slot
            if not best or not best.suits(size):
                return None
            best.use = "job"
            self.slots.remove(best)
            self.slots.append(best)
            return Owner(self, best, size)

    def make(self, size: int, is_direct: bool) -> Owner:
        with self.lock:
            owner = Owner(self, Slot(rounded(size)), size)
            owner.slot.is_direct = is_direct
            self.slots.append(owner.slot)
            must_start, self.is_swept = not self.is_swept, True
        if must_start:
            try:
                threading.Thread(target=self.sweep, name="argsortd", daemon=True).start()
            except RuntimeError:
                self.is_swept = False
        return owner

    def add_array(self, owner: Owner) -> None:
        self.finish(owner.slot, "array")
        owner.slot.was_named = False
        with self.lock:
            self.arrays = [*(each for each in self.arrays if each()), weakref.ref(owner)]

    def find_array(self, address: int, size: int = 1) -> Slot | None:
        for reference in self.arrays:
            if (owner := reference()) and 0 <= address - owner.slot.address <= owner.size - size:
                return owner.slot
        return None

    def count_arrays(self) -> int:
        with self.lock:
            return sum(slot.use == "array" for slot in self.slots)

    def duplicate(self, slot: Slot) -> int:
        """Under the lock, or a descriptor that was just closed might by now be another file's."""
        with self.lock:
            return os.dup(slot.descriptor)

    def record(self, slot: Slot, sharer: object, registration: Registration) -> Registration:
        """The registration that stands, as two threads may share one array at once."""
        with self.lock:
            standing = slot.registrations.setdefault(sharer, registration)
        if standing is not registration:
            registration.end()
        return standing

    def finish(self, slot: Slot, use: Use) -> None:
        """No daemon will write to it now. Without this, a region is not used again."""
        slot.last_used = self.clock()
        slot.use = use

    def release(self, slot: Slot) -> None:
        """A collection may call this at any point, even under the lock, so it must not wait."""
        slot.is_spent |= slot.use == "job"
        slot.last_used = self.clock()
        slot.use = "idle"
        if self.lock.acquire(blocking=False):
            try:
                self.trim()
            finally:
                self.lock.release()

    def retire(self, slot: Slot) -> None:
        """Under the lock. Whatever still refers to the memory keeps it."""
        self.slots.remove(slot)
        slot.note_damage()
        if slot.use != "idle":
            slot.make_private()
        slot.close()

    def trim(self) -> None:
        """Under the lock."""
        oldest = self.clock() - tuning.IDLE_SECONDS
        idle = idle_bytes = results = 0
        for slot in self.slots[::-1]:
            if slot.use == "result":
                results += 1
                if results > tuning.MOST_RESULTS or slot.last_used < oldest:
                    self.retire(slot)
            elif slot.use == "idle":
                fits = idle < tuning.MOST_IDLE and idle_bytes + slot.size <= tuning.IDLE_BYTES
                if slot.is_spent or not fits or slot.last_used < oldest:
                    self.retire(slot)
                else:
                    idle, idle_bytes = idle + 1, idle_bytes + slot.size

    def sweep(self) -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            with self.lock:
                self.trim()
                if not self.slots:
                    self.is_swept = False
                    return

    def give_up(self, slots: list[Slot], sharer: object) -> None:
        """Drops the regions of a job that may yet be running, and any that the daemon has ended.
        An array is still the caller's, and stays registered so that damage to it is heard of."""
        with self.lock:
            for slot in self.slots[:]:
                registration = slot.registrations.get(sharer)
                has_ended = slot.use != "job" and registration and registration.has_ended()
                if slot.use != "array" and (has_ended or slot in slots):
                    self.retire(slot)
                elif has_ended or slot in slots:
                    slot.is_spent = True
                    slot.note_damage()
                    if has_ended:
                        slot.registrations.pop(sharer).end()

    def detach(self, slot: Slot) -> None:
        """Makes ordinary memory of an array that a job which was given up may yet write to."""
        with self.lock:
            if slot in self.slots:
                self.retire(slot)
                slot.copy_pages()

    def make_room(self, sharer: object) -> bool:
        """Takes back what the daemon holds but no job needs. False if there was nothing."""
        with self.lock:
            unneeded = [
                s for s in self.slots if s.use in ("idle", "result") and sharer in s.registrations
            ]
            for slot in unneeded:
                self.retire(slot)
        return bool(unneeded)

    def before_fork(self) -> None:
        """Shared memory is not copied on write, so the child would see a region's next use."""
        self.lock.acquire()
        for slot in self.slots[:]:
            slot.is_spent |= slot.use != "idle"
            if slot.use == "result":
                self.retire(slot)

    def after_fork_in_child(self) -> None:
        for slot in self.slots[:]:
            slot.note_damage()
            while slot.registrations:  # they are the parent's, and must not end
                slot.registrations.popitem()[1].link.close()
            self.retire(slot)
        self.is_swept = False
        self.lock.release()


pool = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=pool.before_fork,
        after_in_parent=pool.lock.release,
        after_in_child=pool.after_fork_in_child,
    )
