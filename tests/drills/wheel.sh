#!/bin/bash
# wheel.sh [ARCH]: has the wheel sort frames and collate, in a root whose glibc is 2.28.
# Run as root, after `make package`, or `make package ARCH=aarch64` for that wheel, which needs qemu-user-static.
set -euo pipefail
cd "$(dirname "$0")/../.."
arch=${1:-$(uname -m)} build=build
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
if [ "$arch" != "$(uname -m)" ]; then
    build=build/$arch emulator=(/qemu)
    cp "$(command -v "qemu-$arch-static")" "$root/qemu"
fi

cp -a "$build"/manylinux/toolchain/*-conda-linux-gnu/sysroot/. "$root"
micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$root/python" \
    --platform "linux-${arch/x86_64/64}" python=3.11 libstdcxx
build/wheel-tools/bin/pip install --quiet --disable-pip-version-check --no-compile --target "$root/site" \
    --python-version 3.11 --only-binary :all: --platform "manylinux_2_28_$arch" --platform "manylinux_2_27_$arch" \
    --platform "manylinux_2_24_$arch" --platform "manylinux2014_$arch" "$(echo "$build"/dist/*.whl)[pandas,polars]"
cp tests/packages/frames.py "$root"

mkdir -p "$root"/{dev,proc}
inside() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount sh -ec 'mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"; exec chroot "$0" "$@"' \
        "$root" "${emulator[@]}" /python/bin/python3.11 "$@"
}
export PYTHONPATH=/site ARGSORTD_URL=local:
inside -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"), os.uname().machine)' | grep -x "glibc 2.28 $arch"
inside /frames.py
