#!/bin/bash
# Builds the image with buildah, which needs no container engine, and argsorts inside it.
# Run as root. Arguments go to the build: image.sh --build-arg DRIVERS=mesa --build-arg BASE=...
set -euo pipefail
cd "$(dirname "$0")/../.."
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker

buildah bud --quiet -f deploy/Dockerfile -t argsortd-drill "$@" .
container=$(buildah from argsortd-drill)
trap 'buildah rm "$container" >/dev/null && buildah rmi argsortd-drill >/dev/null' EXIT
health=$(buildah inspect --type image --format '{{index .Docker.Config.Healthcheck.Test 3}}' argsortd-drill)

buildah run --env HEALTH="$health" --env ARGSORTD_LISTEN=127.0.0.1:18080 \
    --env ARGSORTD_ADMIN_LISTEN=127.0.0.1:18081 "$container" bash -eu <<'INSIDE'
[ "$(id -u)" != 0 ]
devices=$(argsortd --list-devices)
echo "$devices"
[[ $devices != *llvmpipe* ]]
if bash -c "$HEALTH" 2>/dev/null; then exit 1; fi

argsortd &
trap 'kill $! 2>/dev/null || true' EXIT
timeout 120 bash -c 'until bash -c "$HEALTH" 2>/dev/null; do sleep 0.2; done'
exec 3<>/dev/tcp/127.0.0.1/18080
printf 'POST /v1/argsort HTTP/1.0\r\nContent-Length: 7\r\n\r\n[3,1,2]' >&3
grep -F '{"indices":[1,2,0]}' <&3
kill $!
wait $!
INSIDE
buildah images --format '{{.Size}}' argsortd-drill
