"""The hidden folder, beside the target, in which the new target is made.

A new folder changes places with the old one in one step, so that readers, and a crash, find each
row exactly once. The old one is then emptied of what a record allows, and the rest goes back. If
the process is killed, the next sort in that place finishes by the same record.
"""

import ctypes
import errno
import fcntl
import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._common.errors import DataError
from ..base.paths import Stamp, is_folder, stamp_of

PREFIX = ".argsortd-"
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def exchange(one: Path, other: Path) -> bool:
    """False on a file system that cannot, such as NFS."""
    renameat2 = ctypes.CDLL(None, use_errno=True).renameat2
    if renameat2(AT_FDCWD, os.fsencode(one), AT_FDCWD, os.fsencode(other), RENAME_EXCHANGE) == 0:
        return True
    if (number := ctypes.get_errno()) in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(number, os.strerror(number))


def empty_into(old: Path, new: Path, disposable: dict[str, list[int]]) -> None:
    """Deletes those files, by their paths within `old`, and moves all else to `new`."""
    emptied = {folder for name in disposable for folder in Path(name).parents}

    def empty(folder: Path) -> None:
        for name in (folder / each for each in os.listdir(old / folder)):
            path = old / name
            if is_folder(path) and (name in emptied or (new / name).is_dir()):
                empty(name)
            # Not by the time of change, which a rename or an unlink may set.
            elif disposable.get(str(name), [])[:2] == list(stamp_of(path.lstat())[:2]):
                path.unlink()
            elif os.path.lexists(new / name):
                raise DataError(f"{new / name}: one of that name came meanwhile, and is now {path}")
            else:
                (new / folder).mkdir(parents=True, exist_ok=True)
                path.rename(new / name)
        (old / folder).rmdir()

    empty(Path())


class Workshop:
    def __init__(self, path: Path):
        self.path, self.record = path, path / "record"
        self.new, self.aside = path / "new", path / "aside"
        self.lock = os.open(path / "lock", os.O_RDWR | os.O_CREAT, 0o600)

    @staticmethod
    def beside(target: Path) -> "Workshop":
        made = Workshop(Path(tempfile.mkdtemp(prefix=PREFIX, dir=target.parent)))
        try:
            with suppress(OSError):  # where there are no locks, nobody can take this one either
                fcntl.flock(made.lock, fcntl.LOCK_EX)
            made.note(target)
        except BaseException:
            made.close()
            raise
        return made

    def note(self, target: Path, **facts: Any) -> None:
        draft = self.path / "draft"
        draft.write_text(json.dumps({"host": os.uname().nodename, "target": target.name, **facts}))
        if facts:
            sync(draft)
        draft.replace(self.record)

    def swap(self, target: Path, disposable: dict[str, Stamp]) -> None:
        """Of two folders."""
        self.note(target, inode=self.new.stat().st_ino, disposable=disposable)
        sync(self.path)
        if not exchange(self.new, target):
            target.rename(self.aside)
            self.new.rename(target)

    def settle(self) -> None:
        """Undoes what was not published, and finishes what was."""
        record = json.loads(self.record.read_text()) if self.record.exists() else {}
        if "inode" in record:
            target = self.path.parent / record["target"]
            if self.aside.exists() and not os.path.lexists(target):
                self.aside.rename(target)
            for old in self.new, self.aside:
                if old.exists() and old.stat().st_ino != record["inode"]:
                    if not target.exists() or target.stat().st_ino != record["inode"]:
                        raise DataError(f"{target}: it was moved meanwhile; the old one is {old}")
                    sync(target.parent)
                    empty_into(old, target, record["disposable"])
        if self.new.is_dir():  # before the record, without which nobody would clear it
            shutil.rmtree(self.new)
        self.new.unlink(missing_ok=True)

    def close(self) -> None:
        try:
            self.settle()
        finally:
            os.close(self.lock)  # first, as NFS keeps the name of a file that is open
        shutil.rmtree(self.path, ignore_errors=True)


def clear_abandoned(target: Path) -> None:
    """The workshops beside it whose sorts were killed. Another host's lock may not show here, so of
    those it takes only the ones for this target."""
    for path in target.parent.glob(PREFIX + "*"):
        with suppress(OSError, ValueError, LookupError):
            record = json.loads((path / "record").read_text())
            is_ours = not path.is_symlink() and path.stat().st_uid == os.geteuid()
            if is_ours and (
                record["host"] == os.uname().nodename or record["target"] == target.name
            ):
                workshop = Workshop(path)
                try:
                    fcntl.flock(workshop.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    os.close(workshop.lock)
                else:
                    workshop.close()
