import os
import re
import subprocess

import pytest

from support.daemon import BUILD, ROOT
from support.faults import Faults


def self_test(*flags, **env):
    command = [BUILD / "argsortd", "--self-test", *flags]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=900, env={**os.environ, **env}
    )


def with_fault(folder, fault):
    Faults(folder, fault)
    preload = {"LD_PRELOAD": str(BUILD / "libfaults.so"), "FAULTS": str(folder)}
    return self_test("--engine", "vulkan", "--memory", "32M", **preload)


@pytest.mark.slow
def test_a_sound_device_passes_with_a_rate_for_every_shader():
    result = self_test("--engine", "vulkan")
    assert result.returncode == 0 and "\nPassed: " in result.stdout, result.stdout + result.stderr
    timed = "\n".join(re.findall(r"^same +\d+\.\d .*", result.stdout, re.M))
    shaders = {path.stem for path in (ROOT / "shaders").glob("*/*.comp")}
    assert set(re.findall(r" ([a-z_]+)_[12]\b", timed)) == shaders


@pytest.mark.slow
def test_a_difference_is_shown_and_fails(tmp_path):
    result = with_fault(tmp_path, "stray")
    assert result.returncode == 1 and "\nDIFFERS " in result.stdout, result.stdout + result.stderr
    assert re.search(r"^Failed: \d+ of \d+ answers differ", result.stdout, re.M)


@pytest.mark.parametrize("fault, words", [("miscompile", "wrongly"), ("no-device", "vkCreate")])
def test_a_device_that_cannot_start_fails(tmp_path, fault, words):
    result = with_fault(tmp_path, fault)
    assert result.returncode == 1 and re.search(f"^Failed: .*{words}", result.stdout, re.M)


def test_nothing_stands_in_for_a_gpu():
    assert self_test("--engine", "cpu").returncode == 2
    result = self_test("--device", "llvmpipe", "--require-gpu")
    assert result.returncode == 1 and "no hardware GPU" in result.stdout
