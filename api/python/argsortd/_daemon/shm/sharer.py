"""Registers regions with the daemon at one address, and remembers when that is no use."""

import ipaddress
import json
import os
import socket
import struct
import time
from contextlib import suppress

from ..._common import tuning
from ..http.deadline import Deadline
from ..http.transport import RETRIED_STATUSES, Transport, connect_unix
from .pool import Owner, Slot, pool
from .region import CAN_SHARE, LONGEST_LINE, Registration

HANDSHAKE_SECONDS = 2.0
ALL_USERS = 2**32 - 1
LISTENING = "0A"  # a state in /proc/net/tcp


class NotSharedError(Exception):
    """This call must go over HTTP."""


def can_share(transport: Transport) -> bool:
    host = transport.parts.hostname or ""
    with suppress(ValueError):
        return CAN_SHARE and ipaddress.ip_address(host).is_loopback
    return CAN_SHARE and (bool(transport.path) or host == "localhost")


def listening_users(transport: Transport) -> set[int]:
    if transport.path:
        return {os.stat(transport.path).st_uid}
    users, port = set(), f":{transport.port:04X}"
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table) as lines:
            for _, local, _, state, _, _, _, user, *_ in map(str.split, lines):
                if state == LISTENING and local.endswith(port):
                    users.add(int(user))
    return users


def may_be_anyone(user: int) -> bool:
    """In a user namespace, all the users that it does not map have one number."""
    with open("/proc/sys/kernel/overflowuid") as overflow:
        if user != int(overflow.read()):
            return False
    with open("/proc/self/uid_map") as ranges:
        return sum(int(line.split()[2]) for line in ranges) < ALL_USERS


def is_trusted(link: socket.socket, transport: Transport) -> bool:
    """A local address may be a tunnel, and anyone here may take the name that the far daemon
    gives. So the token and the keys go only to a user who could read them anyway."""
    credentials = struct.Struct("iII")
    _, user, _ = credentials.unpack(
        link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    )
    if may_be_anyone(user):
        return False
    return user in (0, os.geteuid()) or listening_users(transport) == {user}


class Sharer:
    def __init__(self, transport: Transport):
        self.transport = transport
        self.paused_until = 0.0
        self.refused_size, self.refused_until = 0, 0.0

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self.paused_until

    def pause(self) -> NotSharedError:
        self.paused_until = time.monotonic() + tuning.REFUSAL_SECONDS
        return NotSharedError()

    def check_room(self, size: int) -> None:
        if size >= self.refused_size and time.monotonic() < self.refused_until:
            raise NotSharedError

    def find_socket(self, deadline: Deadline) -> str:
        """Asked afresh for each registration, as a daemon that has restarted has another."""
        reply = self.transport.ask("GET", "/v1/info", deadline)
        if reply.status in RETRIED_STATUSES:
            raise NotSharedError
        with suppress(ValueError, KeyError, TypeError):
            name = json.loads(reply.body.tobytes())["share_socket"]
            # The daemon's own path may be another container's, so it is never followed.
            if isinstance(name, str) and self.transport.path:
                return os.path.realpath(self.transport.path) + ".share"
            if isinstance(name, str) and name.startswith("@"):
                return "\0" + name[1:]
        raise self.pause()

    def offer(self, slot: Slot, address: str, deadline: Deadline) -> Registration | int:
        """The registration, or the status of its refusal."""
        link = connect_unix(address, min(deadline.left(), HANDSHAKE_SECONDS))
        try:
            if not is_trusted(link, self.transport):
                raise self.pause()
            line = json.dumps({"token": self.transport.token, "direct": slot.is_direct})
            descriptor = pool.duplicate(slot)
            try:
                with suppress(BrokenPipeError):  # a refusal may come first
                    socket.send_fds(link, [f"{line}\n".encode()], [descriptor])
            finally:
                os.close(descriptor)
            with link.makefile("rb") as lines:
                answer = json.loads(lines.readline(LONGEST_LINE))
            if "region" not in answer:
                link.close()
                return int(answer["status"])
            if not str.isalnum(answer["region"]):
                raise ValueError("an ID must be fit for a query string")
            return Registration(answer["region"], link)
        except BaseException:
            link.close()
            raise

    def register(self, slot: Slot, size: int, address: str, deadline: Deadline) -> Registration:
        try:
            outcome = self.offer(slot, address, deadline)
            if outcome == 503 and pool.make_room(self):
                outcome = self.offer(slot, address, deadline)
        except (OSError, ValueError, KeyError, TypeError):
            raise self.pause() from None
        if isinstance(outcome, Registration):
            return pool.record(slot, self, outcome)
        if outcome not in (413, 503):
            raise self.pause()
        self.refused_size, self.refused_until = size, time.monotonic() + tuning.REFUSAL_SECONDS
        raise NotSharedError

    def registration_of(self, slot: Slot, deadline: Deadline) -> Registration:
        if registration := slot.registrations.get(self):
            return registration
        self.check_room(slot.size)
        return self.register(slot, slot.size, self.find_socket(deadline), deadline)

    def take(self, size: int, is_direct: bool, deadline: Deadline) -> Owner:
        """Memory that the daemon holds."""
        if owner := pool.reuse(size, is_direct, self):
            return owner
        self.check_room(size)
        address = self.find_socket(deadline)
        try:
            owner = pool.make(size, is_direct)
        except OSError:
            raise self.pause() from None
        self.register(owner.slot, size, address, deadline)
        return owner
