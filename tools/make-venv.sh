#!/bin/sh
# Makes .venv with a Python that ansible-core supports on a controller.
set -eu
[ -x .venv/bin/pip ] && exit

for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$candidate
        break
    fi
done
if [ -z "${python:-}" ]; then
    echo 'Ansible needs Python 3.11 or later on this machine. Install one, or name it: make PYTHON=/path/to/python' >&2
    exit 1
fi

# Debian and Ubuntu ship python3 without the part that makes virtual environments.
if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
    package=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    # sudo asks for its password here, where the question can be seen.
    $sudo ${sudo:+--prompt="Installing $package needs root. Password for %p: "} true
    echo "==> Installing $package"
    $sudo tools/apt-install.sh "$package"
fi
tools/quietly.sh 'Making .venv' "$python" -m venv --clear .venv
