"""Builds libargsortd into the package, on Linux, from the sdist or from a checkout.

Elsewhere the package is the client alone, as it is from a checkout without the build packages.
ARGSORTD_LIBRARY overrides that: it is "none", or the path of a library that is built already.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

NAME = "libargsortd.so"
HERE = Path(__file__).resolve().parent
IS_SDIST = (HERE / "library").is_dir()
SOURCES = HERE / "library" if IS_SDIST else (HERE / "../..").resolve()
HAS_SOURCES = (SOURCES / "api/library/argsortd.h").exists()
# What `make` reads to build the library.
NEEDED = [
    "Makefile", "core/**/*", "shaders/**/*", "api/library/*", "api/options/*", "api/text/*",
    "api/python/argsortd/__init__.py", "deploy/packages.sh", "deploy/*.mk", "tests/*.mk",
]  # fmt: skip
GIVEN = os.environ.get("ARGSORTD_LIBRARY")


def should_build():
    if sys.platform != "linux" or not HAS_SOURCES:
        return False
    if IS_SDIST:  # which pip takes unasked, so a package with no library would be a surprise
        return True
    check = subprocess.run(["sh", SOURCES / "deploy/packages.sh", "check", "library"])
    if check.returncode != 1:
        check.check_returncode()
    return check.returncode == 0


def make(build, *variables):
    library = Path(build, NAME)
    if subprocess.call(["make", "-s", "-C", SOURCES, f"BUILD={build}", *variables, library]):
        sys.exit(f"{NAME} did not build. ARGSORTD_LIBRARY=none installs the client alone.")
    return library


class BuildWithLibrary(build_py):
    def run(self):
        super().run()
        if self.editable_mode:  # the package then looks in the checkout's build folder
            make("build")
            return
        library = GIVEN or make(
            self.get_finalized_command("build").build_temp,
            f"CFLAGS=-O3 {os.environ.get('CFLAGS', '')}",
            f"LDFLAGS=-s {os.environ.get('LDFLAGS', '')}",
        )
        shutil.copy(library, Path(self.build_lib, "argsortd/_local", NAME))
        for notice in Path(library).parent.glob("*-NOTICE.txt"):  # of what is bundled with it
            shutil.copy(notice, Path(self.build_lib, "argsortd/_local"))


class SdistWithLibrary(sdist):
    def make_release_tree(self, base_dir, files):
        super().make_release_tree(base_dir, files)
        for path in (path for each in NEEDED for path in SOURCES.glob(each) if path.is_file()):
            copy = Path(base_dir, "library", path.relative_to(SOURCES))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


class PlatformDistribution(Distribution):
    def has_ext_modules(self):
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is called through ctypes, so it uses no Python's ABI."""

    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


has_library = GIVEN != "none" if GIVEN else should_build()
commands = {"sdist": SdistWithLibrary} if HAS_SOURCES else {}
if has_library:
    commands |= {"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython}

# A lasting build folder would litter the checkout, and put one build's files in the next.
with TemporaryDirectory() as scratch:
    setup(
        options={"build": {"build_base": scratch}},
        distclass=PlatformDistribution if has_library else Distribution,
        cmdclass=commands,
    )
