"""What a sort may replace, which is settled before it begins and checked again at its end."""

import errno
import mmap
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..._common.errors import DataError
from ..base.paths import (
    check_unchanged,
    folders_around,
    is_folder,
    is_hidden,
    real,
    refuse_tables,
    stamp_of,
)
from ..parquet import thrift
from ..parquet.spec import MAGIC
from ..read.listing import File
from .workshop import Workshop, sync

MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|\..*\.crc", re.DOTALL)
SYNCED_AT_ONCE = 16  # files, which then share the flushes of the disk
ACCESS_LIST = "system.posix_acl_access"


def contents(path: Path) -> Iterator[Path]:
    """Itself and all that is in it. Links are not followed."""
    yield path
    if is_folder(path):
        for each in sorted(path.iterdir()):
            yield from contents(each)


def mount_points() -> Iterator[Path]:
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        escaped = line.split(b" ")[4]
        yield Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), escaped)))


def is_listed(files: Iterable[Path], summary: Path) -> bool:
    """Parquet's summary of a folder has the path of each file, after its length."""
    with suppress(OSError, ValueError), summary.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        for each in files if data[: len(MAGIC)] == MAGIC else []:
            name = os.fsencode(each.relative_to(summary.parent))
            thrift.write_value(text := bytearray(), thrift.BINARY, name)
            if data.find(text) >= 0:
                return True
    return False


def give_owner(model: os.stat_result, path: Path) -> bool:
    """Or, where only root could, its group alone."""
    for owner in model.st_uid, -1:
        with suppress(OSError):
            os.chown(path, owner, model.st_gid)
            break
    found = path.stat()
    return (found.st_uid, found.st_gid) == (model.st_uid, model.st_gid)


def take_after(model: Path, path: Path) -> None:
    """In its owner, its mode and its extended attributes, among which is its access list."""
    give_owner(model.stat(), path)
    with suppress(OSError):  # one that it inherited
        os.removexattr(path, ACCESS_LIST)
    shutil.copystat(model, path)
    os.utime(path)


class Staged:
    """`path` is where to make the file or folder. A link is followed, and so stays a link."""

    def __init__(self, named: Path, makes_folder: bool, sources: list[File], overwrite: bool):
        self.named, self.target, self.makes_folder = named, real(named), makes_folder
        self.folder = self.target.parent
        held = list(contents(self.target)) if self.target.exists() else []
        self.disposable = {each: stamp_of(each.lstat()) for each in held if not is_folder(each)}
        # A source may be in it as a link, or be named by a link from outside.
        self.replaced = {
            place: source
            for source in sources
            for place in (real(source.path.parent) / source.path.name, real(source.path))
            if place.is_relative_to(self.target)
        }
        refuse_tables(named, [*sorted(folders_around(named)), *filter(is_folder, held)])
        self.check_outside(sources)
        if held:
            self.check_replaceable(held, overwrite or not makes_folder)
        self.workshop = Workshop.beside(self.target)
        self.path = self.workshop.new
        try:
            self.check_owners(held)
        except BaseException:
            self.close()
            raise

    def check_outside(self, sources: list[File]) -> None:
        staying = set(sources).difference(self.replaced.values())
        for origin in sorted({each.origin for each in staying}):
            if self.target.is_relative_to(top := real(origin)) and not any(
                map(is_hidden, self.target.relative_to(top).parts)
            ):
                raise DataError(
                    f"{self.named}: it is inside the source {origin}, whose readers would then see "
                    "each row twice; put it elsewhere, or name the files"
                )

    def check_replaceable(self, held: list[Path], may_delete_all: bool) -> None:
        if not (self.target.is_dir() if self.makes_folder else self.target.is_file()):
            wanted = "folder" if self.makes_folder else "regular file"
            raise DataError(f"{self.named}: it is there already, and is not a {wanted}")
        for point in mount_points():
            if point.is_relative_to(self.target):
                raise DataError(
                    f"{self.named}: {point} is a mount point, which cannot be replaced; "
                    "mount the folder above it, or name a target inside it"
                )
        for each in [self.target, *filter(is_folder, held)]:
            if not os.access(each, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self.name_of(each))
        for each in [] if may_delete_all else self.disposable:
            if each not in self.replaced and not MARKER.fullmatch(each.name):
                raise DataError(
                    f"{self.named}: replacing it would delete {self.name_of(each)}, which is not a "
                    "source; give --overwrite to allow that"
                )

    def check_owners(self, held: list[Path]) -> None:
        """What is sorted in place stays its owner's."""
        kept = [*self.replaced, *filter(is_folder, held)] if self.replaced else []
        owners = {(status := each.stat())[4:6]: (each, status) for each in kept}
        for each, status in owners.values():
            self.path.touch()
            is_possible = give_owner(status, self.path)
            self.path.unlink()
            if not is_possible:
                raise DataError(
                    f"{self.name_of(each)}: only its owner or root can keep its owner and group; "
                    "sort it to another target"
                )

    def name_of(self, place: Path) -> str:
        return str(self.named / place.relative_to(self.target))

    def is_disposable(self, place: Path) -> bool:
        return stamp_of(place.lstat()) == self.disposable.get(place)

    def inherit(self, made: dict[Path, Path]) -> None:
        """A new file takes after an old one of its folder, or else of any."""
        olds = [*self.replaced, *(each for each in self.disposable if not is_hidden(each.name))]
        models = {each.parent: each for each in reversed(olds) if each.is_file()}
        for place, path in reversed(made.items()):
            if path.is_dir() or not self.makes_folder:
                model = place if place.exists() else None
            else:
                model = models.get(place.parent) or next(iter(models.values()), None)
            if model:
                take_after(model, path)

    def outdated_markers(self) -> Iterator[Path]:
        """Those outside it, by which Hadoop and Dask would misread the new files."""
        yield self.folder / f".{self.target.name}.crc"
        for folder in self.target.parents:
            if os.path.isfile(summary := folder / "_metadata") and is_listed(
                self.disposable, summary
            ):
                yield from (folder / "._metadata.crc", summary)

    def publish(self) -> None:
        made = {self.target / each.relative_to(self.path): each for each in contents(self.path)}
        with ThreadPoolExecutor(SYNCED_AT_ONCE, "argsortd") as pool:
            list(pool.map(sync, made.values()))
        self.inherit(made)
        for source in self.replaced.values():
            check_unchanged(source.path, source.stamp)
        for place, path in made.items():
            if os.path.lexists(place) and not (
                self.is_disposable(place) or (is_folder(place) and path.is_dir())
            ):
                raise DataError(
                    f"{self.name_of(place)}: it came or changed during the sort, "
                    "so nothing was replaced"
                )
        for marker in self.outdated_markers() if self.disposable else []:
            if os.path.isfile(marker):
                marker.unlink()
        if is_folder(self.target):
            names = {str(each.relative_to(self.target)): s for each, s in self.disposable.items()}
            self.workshop.swap(self.target, names)
        else:
            self.path.replace(self.target)
        sync(self.folder)

    def close(self) -> None:
        self.workshop.close()
