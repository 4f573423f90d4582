#!/bin/bash
# sysroot.sh ROOT PACKAGE...: unpacks Debian's arm64 packages, and all that they depend on, in ROOT.
# They come from this machine's apt sources, but nothing is installed, so it needs no root.
set -euo pipefail
mkdir -p "$1"
root=$(realpath "$1")
shift
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT

mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "$@"

# The file shlibs tells dpkg-shlibdeps which package has each library.
for package in "$state"/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
    dpkg-deb --info "$package" shlibs 2>/dev/null || true
done >"$root/shlibs"

# An absolute link would lead out to this machine's own libraries.
find "$root" -lname '/*' -printf '%l\0%p\0' | while read -rd '' target && read -rd '' link; do
    ln -sfnr "$root$target" "$link"
done
