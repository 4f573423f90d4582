"""One sealed memfd, its mapping, and the daemons that it is shared with. Linux only."""

import ctypes
import json
import mmap
import os
import select
import socket
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass

# Not every build of Python has these, nor os.memfd_create.
MFD_CLOEXEC, MFD_ALLOW_SEALING = 1, 2
F_ADD_SEALS, F_SEAL_SHRINK = 1033, 2
MAP_FIXED, MADV_POPULATE_WRITE = 0x10, 23

LONGEST_LINE = 4096

CAN_SHARE = False
if sys.platform == "linux":
    # Python's mmap would keep a descriptor open for as long as a result lives.
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    CAN_SHARE = hasattr(libc, "memfd_create") and sys.maxsize > 2**32


def checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@dataclass
class Registration:
    """A daemon holds the region, by this ID, until either side closes the link."""

    id: str
    link: socket.socket

    def has_ended(self, wait: float = 0) -> bool:
        poll = select.poll()
        try:
            poll.register(self.link, select.POLLIN)
        except ValueError:  # closed on this side
            return True
        return bool(poll.poll(1000 * wait))

    def ended_in_damage(self) -> bool:
        """The daemon says so in a last line, which stays there for other threads to see."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self.has_ended():
                line = self.link.recv(LONGEST_LINE, socket.MSG_PEEK)
                return bool(json.loads(line)["code"] == "region_damaged")
        return False

    def end(self) -> None:
        with self.link, suppress(OSError):
            self.link.shutdown(socket.SHUT_RDWR)  # even if a child has inherited it


class Region:
    """The mapping lasts as long as this object, and the descriptors until `close`."""

    def __init__(self, size: int):
        self.size = size
        self.registrations: dict[object, Registration] = {}  # by sharer
        self.descriptor = checked(libc.memfd_create(b"argsortd", MFD_CLOEXEC | MFD_ALLOW_SEALING))
        try:
            # Or its pages would be charged to the daemon, which may be first to touch them.
            os.posix_fallocate(self.descriptor, 0, size)
            checked(libc.fcntl(self.descriptor, F_ADD_SEALS, F_SEAL_SHRINK))
            self.address = checked(self.map(None, mmap.MAP_SHARED))
        except BaseException:
            os.close(self.descriptor)
            raise
        # Not at exit, when other threads and handlers may still read results.
        weakref.finalize(self, libc.munmap, self.address, size).atexit = False

    @property
    def is_open(self) -> bool:
        return self.descriptor >= 0

    def map(self, address: int | None, flags: int) -> int:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        return int(libc.mmap(address, self.size, access, flags, self.descriptor, 0))

    def make_private(self) -> None:
        """From now on it is copied on write, like ordinary memory, also across a fork."""
        self.map(self.address, mmap.MAP_PRIVATE | MAP_FIXED)

    def copy_pages(self) -> None:
        """Once it is private: no later write of another process's is seen here."""
        libc.madvise(self.address, self.size, MADV_POPULATE_WRITE)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        os.close(descriptor)
        while self.registrations:
            self.registrations.popitem()[1].end()
