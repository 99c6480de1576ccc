#!/bin/sh
# Usage, as root: apt-install.sh PACKAGE...
# Waits while another program holds one of apt's locks, as unattended upgrades do after a first boot.
# apt's own DPkg::Lock::Timeout would not do: it leaves out the lock of the package lists.
set -eu
patience=${APT_LOCK_SECONDS:-600}
waited=0

apt() {
    until output=$(LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get "$@" 2>&1 </dev/null); do
        case $output in *"Could not get lock"*) ;; *) return 1 ;; esac
        [ $waited -lt "$patience" ] || return 1
        [ $((waited % 30)) -ne 0 ] || echo "Another program holds apt's lock. Waiting up to $((patience - waited)) s." >&2
        sleep 1
        waited=$((waited + 1))
    done
}

apt update || true # One broken third-party source should not stop us.
apt install --yes --no-install-recommends "$@" || {
    echo "$output" >&2
    exit 1
}
