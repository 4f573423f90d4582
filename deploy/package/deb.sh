#!/bin/bash
# deb.sh ROOT VERSION DIST [SYSROOT]: makes a .deb of what is installed in ROOT/usr, which is for
# arm64 if it was built against a SYSROOT. `make package` runs it.
set -euo pipefail
umask 022
mkdir -p "$3"
root=$(realpath "$1") version=$2 dist=$(realpath "$3") sysroot=${4:-}
maintainer="${DEBFULLNAME:-The argsortd project} <${DEBEMAIL:-argsortd@example.org}>"
architecture=$(dpkg --print-architecture)
deploy=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$root"
soname=$(readlink usr/lib/libargsortd.so)
binaries=("$root/usr/bin/argsortd" "$root/usr/lib/$soname")
"$STRIP" --strip-unneeded --remove-section=.comment "${binaries[@]}"
mkdir -p usr/lib/systemd/system usr/share/{doc/argsortd,man/man1} DEBIAN
sed 's|/usr/local/bin/|/usr/bin/|' "$deploy/argsortd.service" >usr/lib/systemd/system/argsortd.service
install -D "$deploy/package/lintian-overrides" -m 644 usr/share/lintian/overrides/argsortd
gzip -9n <"$deploy/package/argsortd.1" >usr/share/man/man1/argsortd.1.gz
gzip -9n <"$deploy/../docs/changelog.md" >usr/share/doc/argsortd/NEWS.gz
gzip -9n >usr/share/doc/argsortd/changelog.gz <<CHANGELOG
argsortd ($version) unstable; urgency=medium

  * NEWS.gz has the changes and the upgrade steps.

 -- $maintainer  $(date -R ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})
CHANGELOG

# dpkg-shlibdeps wants a source package around it. It cannot see libvulkan1, which is not linked.
mkdir "$scratch/debian" && touch "$scratch/debian/control"
if [ -n "$sysroot" ]; then
    architecture=arm64
    across=(-L"$sysroot/shlibs" -l"$sysroot"/{,usr/}lib/aarch64-linux-gnu)
fi
multiarch=$(dpkg-architecture -A"$architecture" -qDEB_TARGET_MULTIARCH)
mkdir "usr/lib/$multiarch" && mv usr/lib/pkgconfig "usr/lib/$multiarch"
linked=$(cd "$scratch" && DEB_HOST_ARCH=$architecture dpkg-shlibdeps -O "${across[@]}" "${binaries[@]}")

cat >DEBIAN/control <<CONTROL
Package: argsortd
Version: $version
Architecture: $architecture
Maintainer: $maintainer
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
