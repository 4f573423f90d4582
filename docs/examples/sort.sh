#!/bin/sh
set -eu
url=${ARGSORTD_URL:-http://127.0.0.1:8080}

curl -sS -d '[3,1,2]' "$url/v1/argsort"

# ORDER BY city, price DESC LIMIT 2
curl -sS "$url/v1/sort?by=city&by=price&order=asc&order=desc&limit=2" \
    -d '[{"city":"Oslo","price":7},{"city":"Lima","price":3},{"city":"Lima","price":9}]'
