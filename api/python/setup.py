"""Builds libargsortd into the package, if this is a checkout on Linux with the build packages.

Otherwise the package is the client alone. ARGSORTD_LIBRARY overrides that: it is "none", or the
path of a library that is built already.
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

NAME = "libargsortd.so"
CHECKOUT = (Path(__file__).parent / "../..").resolve()
GIVEN = os.environ.get("ARGSORTD_LIBRARY")


def can_build():
    if sys.platform != "linux" or not (CHECKOUT / "api/library/argsortd.h").exists():
        return False
    check = subprocess.run(["sh", CHECKOUT / "deploy/packages.sh", "check", "library"])
    if check.returncode != 1:
        check.check_returncode()
    return check.returncode == 0


def make(build, *variables):
    library = Path(build, NAME)
    if subprocess.call(["make", "-s", "-C", CHECKOUT, f"BUILD={build}", *variables, library]):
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


class PlatformDistribution(Distribution):
    def has_ext_modules(self):
        return True


class WheelForAnyPython(bdist_wheel):
    """The library is called through ctypes, so it uses no Python's ABI."""

    def get_tag(self):
        return "py3", "none", super().get_tag()[2]


WITH_LIBRARY = {
    "distclass": PlatformDistribution,
    "cmdclass": {"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython},
}
has_library = GIVEN != "none" if GIVEN else can_build()

# A lasting build folder would litter the checkout, and put one build's files in the next.
with TemporaryDirectory() as scratch:
    setup(options={"build": {"build_base": scratch}}, **(WITH_LIBRARY if has_library else {}))
