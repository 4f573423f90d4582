#!/bin/bash
# wheel.sh LIBRARY ARCH DIST: makes a manylinux wheel. `make package` runs it.
set -euo pipefail
library=$1 arch=$2 dist=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$STRIP" --strip-unneeded -o "$scratch/libargsortd.so" "$library"
patchelf --remove-rpath "$scratch/libargsortd.so" # conda-forge's gcc adds its own folder
cp "$(pkg-config --variable=prefix icu-uc)/share/icu/$(pkg-config --modversion icu-uc)/LICENSE" \
    "$scratch/ICU-NOTICE.txt"
export ARGSORTD_LIBRARY=$scratch/libargsortd.so
pack() { pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir "$1" ./api/python; }

# Vulkan's loader is opened at run time, and so stays the system's own, which knows its drivers.
if [[ $library == */manylinux/* ]]; then
    _PYTHON_HOST_PLATFORM=manylinux_2_28_$arch pack "$scratch"
    audit=$(auditwheel show "$scratch"/*.whl | xargs -d '\n')
    grep -qE 'consistent with the following platform tag: "manylinux_2_(17|2[4-8])_' <<<"$audit" ||
        { echo "$audit" >&2 && exit 1; }
    install -D -m 644 -t "$dist" "$scratch"/*.whl
else
    pack "$scratch"
    auditwheel repair --wheel-dir "$dist" "$scratch"/*.whl # which bundles ICU
fi
