#!/bin/bash
# Installs the .deb in a minimal root of this machine's release, argsorts there, and removes it.
# Run as root, after `make package`; needs mmdebstrap and curl. Arguments are mirrors, as it takes them.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$(mktemp -d) daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
inside() { chroot "$root" "$@"; }

# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# The hook runs while apt is still set up for the root, so it resolves Depends as a user's would.
# shellcheck disable=SC2016 # the hook's shell expands it
mmdebstrap --quiet --variant=apt \
    --customize-hook="upload $(echo "${BUILD:-build}"/dist/*.deb) /argsortd.deb" \
    --customize-hook='chroot "$1" apt-get install -y -qq --no-install-recommends /argsortd.deb' \
    "$release" "$root" "$@"

libraries=$(inside ldconfig -p)
grep libargsortd.so <<<"$libraries"
grep libvulkan.so.1 <<<"$libraries"
inside ldd -r /usr/lib/libargsortd.so | awk '/not found|undefined/ { print; bad = 1 } END { exit bad }'

program=$(sed -n 's/^ExecStart=//p' "$root/usr/lib/systemd/system/argsortd.service")
chroot --userspec=65534:65534 "$root" "$program" --listen unix:/tmp/argsortd.sock &
daemon=$!
curl --silent --fail --retry 20 --retry-delay 1 --retry-all-errors -d '[3,1,2]' \
    --unix-socket "$root/tmp/argsortd.sock" http://localhost/v1/argsort | grep -F '{"indices":[1,2,0]}'
kill $daemon
wait $daemon
daemon=

inside dpkg --purge argsortd
if find "$root/usr" -name '*argsortd*' | grep .; then exit 1; fi
echo "The package installs, serves and is removed."
