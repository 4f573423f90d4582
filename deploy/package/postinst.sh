#!/bin/sh
# An upgrade restarts a running daemon. Nothing starts one, as the library's users may want none.
set -e
if [ "$1" = configure ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    [ -z "$2" ] || systemctl try-restart argsortd.service || true
fi
