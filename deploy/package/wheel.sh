#!/bin/bash
# wheel.sh LIBRARY DIST: makes a manylinux wheel. `make package` runs it.
set -euo pipefail
library=$1 dist=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

strip --strip-unneeded -o "$scratch/libargsortd.so" "$library"
ARGSORTD_LIBRARY=$scratch/libargsortd.so pip wheel --quiet --disable-pip-version-check \
    --no-deps --no-build-isolation --wheel-dir "$scratch" ./api/python

# This bundles what the library links, which is ICU. Vulkan's loader is opened at run time, and so
# stays the system's own, which knows its drivers.
auditwheel repair --wheel-dir "$dist" "$scratch"/*.whl
