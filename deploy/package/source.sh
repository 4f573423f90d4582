#!/bin/bash
# source.sh PACKAGE FOLDER: unpacks this distribution's source package as FOLDER. It needs no root,
# and no deb-src among apt's sources.
set -euo pipefail
folder=$(realpath -m "$2")
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
cd "$state"

mkdir -p lists/partial
apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::State::lists="$state/lists" -o Dir::Cache="$state")
"${apt[@]}" update
# shellcheck disable=SC2016 # apt expands these
"${apt[@]}" indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' \
    "Origin: $(dpkg-vendor --query Vendor)" | sort -u >sources.list
apt+=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-)
"${apt[@]}" update
"${apt[@]}" source --download-only "$1"

rm -rf "$folder"
mkdir -p "$(dirname "$folder")"
dpkg-source -q --no-check --no-copy --extract ./*.dsc "$folder" # apt has checked it
