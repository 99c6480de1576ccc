"""Saying what a host's system lacks, when it lets us log in but no module runs on it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..._base.findings import Finding

# For any shell, without Python or root.
PROBE = (
    "sed -n 's/^PRETTY_NAME=/system /p' /etc/os-release; test -e /etc/nv_tegra_release && echo jetson; "
    "for name in sudo sudo.ws; do command -v $name >/dev/null && echo program $name; done; "
    "for path in /usr/bin/python3* /usr/local/bin/python3* /usr/libexec/platform-python; do "
    'case $path in *[0-9n]) test -x "$path" && echo python "$path" $("$path" -V 2>&1);; esac; done; true'
)
_SUDO_TIMEOUT = "waiting for privilege escalation prompt"
_NO_SUDO = re.compile(r"sudo: (command )?not found")
_PYTHON = re.compile(r"^python (\S+) Python (\d+)\.(\d+)", re.MULTILINE)
_OF_PYTHON = re.compile(r"SyntaxError|minimum of Python|module interpreter|python[\d.]*: (not found|No such)")

Version = tuple[int, int]


def oldest_python(core: Version) -> Version:
    """That a device may have, for this release of ansible-core."""
    return (3, 9) if core >= (2, 20) else (3, 8)


def may_explain(said: str) -> bool:
    return _SUDO_TIMEOUT in said or bool(_NO_SUDO.search(said) or _OF_PYTHON.search(said))


def check(probed: str, said: str, core: Version) -> list[Finding]:
    """`probed` is PROBE's output, and `said` why the module failed. With no finding, that stands as it is."""
    lines = [line.strip() for line in probed.splitlines()]
    name = next((line.removeprefix("system ").strip("\"'") for line in lines if line.startswith("system ")), None)
    if name is None:
        return []
    if _SUDO_TIMEOUT in said:
        problem = f"{name} has sudo-rs, whose password prompt this ansible-core does not know"
        remedy = "Set ansible_become_exe to sudo.ws for this host."
        return [Finding("sudo", problem, remedy)] * ("program sudo.ws" in lines)
    if "program sudo" not in lines and _NO_SUDO.search(said):
        return [Finding("sudo", f"{name} has no sudo", "Install it, or log in as root.", code="not_found")]
    if not _OF_PYTHON.search(said):
        return []
    pythons = {path: (int(major), int(minor)) for path, major, minor in _PYTHON.findall(probed)}
    return [Finding("python", *_of_python(name, pythons, "jetson" in lines, oldest_python(core)))]


def _of_python(name: str, pythons: Mapping[str, Version], jetson: bool, oldest: Version) -> tuple[str, str]:
    needed = "{}.{}".format(*oldest)
    if fit := [path for path, version in pythons.items() if version >= oldest]:
        problem = f"the Python that Ansible chose on {name} is missing, or older than {needed}"
        return problem, f"Set ansible_python_interpreter to {fit[0]}."
    if not pythons:
        return f"{name} has no Python 3", "Install python3."
    newest = max(pythons.values())
    problem = f"{name} has Python {newest[0]}.{newest[1]}, and {needed} or later is needed"
    if newest == (3, 8):
        return problem, "Run with ansible-core 2.19, the last that serves Python 3.8, or install python3.9."
    if jetson:
        return problem, "Flash JetPack 5 or later, if the board takes it. The first Nano, the TX1 and the TX2 do not."
    return problem, f"Install Python {needed} or later beside it, or move to a newer system."
