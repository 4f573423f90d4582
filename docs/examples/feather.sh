#!/bin/sh
# Sorts a Feather file by a column: feather.sh flights.feather dep_delay sorted.feather
# The target may be the source, and is replaced only by a whole result.
set -eu
url=${ARGSORTD_URL:-http://127.0.0.1:8080}
draft=$3.$$.partial
trap 'rm -f "$draft"' EXIT

if curl -sS --fail-with-body -H 'Content-Type: application/vnd.apache.arrow.file' \
    --data-binary "@$1" --url-query "by=$2" "$url/v1/sort" -o "$draft"; then
    [ ! -e "$3" ] || chmod --reference="$3" "$draft"
    mv "$draft" "$3"
else
    [ ! -e "$draft" ] || head -c 1000 "$draft" | grep -a '^{' >&2
    exit 1
fi
