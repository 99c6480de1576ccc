#!/bin/sh
# Usage: quietly.sh WHAT COMMAND...
# Says what is being done, and that it goes on. The command's own output is shown only if it fails.
set -eu
echo "==> $1"
shift
log=$(mktemp)

beat() {
    seconds=0
    # In short sleeps, so that it ends soon after a kill -9 too.
    while sleep 1 >/dev/null 2>&1 && kill -0 $$ 2>/dev/null; do
        seconds=$((seconds + 1))
        [ $((seconds % 15)) -ne 0 ] || echo "    still at it, for $seconds s"
    done
}
beat &
trap 'kill $! 2>/dev/null; rm -f "$log"' EXIT
trap 'exit 130' INT TERM HUP

"$@" >"$log" 2>&1 || {
    status=$?
    cat "$log" >&2
    exit $status
}
