#!/bin/bash
# deb.sh ROOT VERSION DIST: makes a .deb of what is installed in ROOT/usr. `make package` runs it.
set -euo pipefail
umask 022
mkdir -p "$3"
root=$(realpath "$1") version=$2 dist=$(realpath "$3")
deploy=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$root"
soname=$(readlink usr/lib/libargsortd.so)
binaries=("$root/usr/bin/argsortd" "$root/usr/lib/$soname")
strip --strip-unneeded "${binaries[@]}"
mkdir -p usr/lib/systemd/system DEBIAN
sed 's|/usr/local/bin/|/usr/bin/|' "$deploy/argsortd.service" >usr/lib/systemd/system/argsortd.service

# dpkg-shlibdeps wants a source package around it. It cannot see libvulkan1, which is not linked.
mkdir "$scratch/debian" && touch "$scratch/debian/control"
linked=$(cd "$scratch" && dpkg-shlibdeps -O "${binaries[@]}")

cat >DEBIAN/control <<CONTROL
Package: argsortd
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The argsortd project
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${linked#shlibs:Depends=}, libvulkan1
Section: utils
Priority: optional
Description: exact, stable sorts on the GPU or the CPU
 An HTTP daemon and a C library that sort, argsort and rank arrays and Arrow
 tables, on a GPU through Vulkan when that is quicker than the CPU.
CONTROL
echo "libargsortd ${soname##*.} argsortd (>= $version)" >DEBIAN/shlibs
echo 'activate-noawait ldconfig' >DEBIAN/triggers
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
for script in postinst prerm postrm; do
    install -m 755 "$deploy/package/$script.sh" DEBIAN/$script
done

chmod -R u=rwX,go=rX,g-s .
dpkg-deb --root-owner-group --build . "$dist"
