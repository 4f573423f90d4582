#!/bin/sh
# The Debian and Ubuntu packages that argsortd needs.
#   packages.sh check SET     names the missing ones, and exits with 1 if there are any
#   packages.sh install SET   installs them
# SET is library, build (which adds the daemon), package, cross (for Arm, on x86), test or ci.
set -eu

needs() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || printf ' %s' "$package"
}

missing_for_library() {
    needs build-essential command -v "${CC:-cc}"
    needs make command -v make
    needs pkg-config command -v pkg-config
    needs glslang-tools command -v glslangValidator
    needs libvulkan-dev pkg-config --exists vulkan
    needs zlib1g-dev pkg-config --exists zlib
    needs libicu-dev pkg-config --exists icu-i18n
}

missing_for_build() {
    missing_for_library
    needs libmicrohttpd-dev pkg-config --exists libmicrohttpd
    needs libgnutls28-dev pkg-config --exists gnutls
    needs libcjson-dev pkg-config --exists libcjson
    needs liblz4-dev pkg-config --exists liblz4
    needs libzstd-dev pkg-config --exists libzstd
}

missing_for_package() {
    missing_for_build
    needs dpkg-dev command -v dpkg-shlibdeps
    needs python3-venv python3 -c 'import ensurepip'
    needs ca-certificates test -d /etc/ssl/certs
}

missing_for_cross() {
    missing_for_build
    needs gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
    needs libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
    needs qemu-user command -v qemu-aarch64
}

missing_for_test() {
    missing_for_build
    needs check pkg-config --exists check
    needs mesa-vulkan-drivers sh -c 'ls /usr/share/vulkan/icd.d/lvp_icd*.json'
    needs python3-venv python3 -c 'import ensurepip'
    needs ca-certificates test -d /etc/ssl/certs
    needs curl command -v curl
    needs git command -v git
    needs golang-go command -v go
    needs nodejs command -v node
    needs openssl command -v openssl
}

missing_for_ci() {
    missing_for_test
    for tool in chromium clang clang-format clang-tidy haproxy lintian shellcheck; do
        needs $tool command -v $tool
    done
    needs libclang-rt-dev sh -c 'ls /usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-*'
    needs dpkg-dev command -v dpkg-shlibdeps
    needs libdrm-dev pkg-config --exists libdrm
    needs prometheus command -v promtool
    needs vulkan-validationlayers sh -c 'ls /usr/share/vulkan/explicit_layer.d/*_validation.json'
}

missing=$("missing_for_$2")
[ -n "$missing" ] || exit 0

if [ "$1" = check ] || ! command -v apt-get >/dev/null; then
    echo "Missing packages (by their Debian names):$missing" >&2
    echo "On Debian and Ubuntu, 'deploy/packages.sh install $2' installs them." >&2
    exit 1
fi

sudo=$([ "$(id -u)" = 0 ] || echo sudo)
echo "Installing missing packages${sudo:+ with sudo}:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
