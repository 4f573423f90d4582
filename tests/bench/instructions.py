"""Instructions a key on aarch64, with NEON and in portable C, counted under qemu.

make ARCH=aarch64 bench-instructions
"""

import subprocess
import tempfile
from itertools import product

import numpy as np

from support.daemon import BUILD

SHAPES = [(64, 256), (1, 2**16)]
TARGETS = {"sort": 2 / 3, "argsort": 1}

# qemu logs each block's instructions when it translates it, and its address whenever it runs it.
COUNT = """
    /^Trace/ {
        if (length_of_new) { lengths[$3] = length_of_new; length_of_new = 0 }
        if ($NF == "mark") marks++
        if (marks == 1) total += lengths[$3]
    }
    /^0x/ { length_of_new++ }
    END { printf "%.0f", total }"""


def count(instructions, operation, keys):
    qemu = ["qemu-aarch64", "-L", BUILD / "sysroot", "-d", "in_asm,exec,nochain"]
    job = [instructions, keys.dtype.name, operation, *map(str, keys.shape)]
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as results:
        keys.tofile(given)
        given.seek(0)
        command = [*qemu, BUILD / "instructions", *job]
        with subprocess.Popen(command, stdin=given, stdout=results, stderr=pipe) as sorter:
            total = int(subprocess.check_output(["awk", COUNT], stdin=sorter.stderr))
        right = np.sort(keys) if operation == "sort" else keys.argsort(kind="stable").astype("u4")
        results.seek(0)
        assert results.read() == right.tobytes(), job
    return total / keys.size


def main():
    random = np.random.default_rng(1)
    print("operation  dtype        shape  portable    neon  ratio  target")
    for operation, dtype, shape in product(TARGETS, ["float32", "int64"], SHAPES):
        keys = random.uniform(-(2**62), 2**62, shape).astype(dtype)
        portable, neon = (count(each, operation, keys) for each in ("portable", "neon"))
        ratio, target = neon / portable, TARGETS[operation]
        print(
            f"{operation:9}  {dtype:7} {shape[0]:3}x{shape[1]:<6} {portable:9.1f} {neon:7.1f}",
            f"{ratio:6.2f} {target:7.2f}{'  missed' * (ratio > target)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
