"""Every process of the lab runs in one of its cgroups, which is how it is found and ended."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.lab.machine import SYSTEM_PATH, LabError

MOUNT = Path("/sys/fs/cgroup")
V2_ONLY = (MOUNT / "cgroup.controllers").exists()
HIERARCHIES = [MOUNT] if V2_ONLY else [MOUNT / name for name in ("systemd", "unified") if (MOUNT / name).is_dir()]
ROOTS = [hierarchy / "accelfleet-lab" for hierarchy in HIERARCHIES]
CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def command(group, argv):
    """Wrap argv so that it runs in the group."""
    if not ROOTS:
        raise LabError(f"The lab needs cgroup v2 or systemd's v1 hierarchy under {MOUNT}.")
    for root in ROOTS:
        (root / group).mkdir(parents=True, exist_ok=True)
    if V2_ONLY:
        for relative in reversed((ROOTS[0] / group).relative_to(MOUNT).parents):
            parent = MOUNT / relative
            available = CONTROLLERS.intersection((parent / "cgroup.controllers").read_text().split())
            (parent / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available) + "\n")
    join = "".join(f"echo $$ > {root / group}/cgroup.procs; " for root in ROOTS)
    return ["/bin/sh", "-ec", join + 'exec "$@"', "sh", *map(str, argv)]


def start_daemon(group, argv, log, env=None):
    """Start a process that can outlive this one."""
    with log.open("a") as output:
        subprocess.run(
            command(group, ["setsid", "--fork", *argv]),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            env={"PATH": SYSTEM_PATH, **(env or {})},
            check=True,
        )


def processes(group=""):
    found = set()
    for directory in _deepest_first(group):
        with suppress(OSError):  # A host's systemd removes cgroups as it goes.
            found.update(map(int, (directory / "cgroup.procs").read_text().split()))
    return sorted(found - {0})


def cpu_seconds(group):
    """Of all processes that have run in the group since it was made, whoever reaped them."""
    for root in ROOTS:
        with suppress(FileNotFoundError):
            counters = dict(line.split() for line in (root / group / "cpu.stat").read_text().splitlines())
            return int(counters["usage_usec"]) / 1e6
    raise LabError("Counting CPU time needs cgroup v2, alone or beside v1.")


def destroy(group=""):
    """Kill what runs in the group, by default in the whole lab, and remove it."""
    deadline = time.monotonic() + 30
    while directories := _deepest_first(group):
        if time.monotonic() > deadline:
            raise LabError(f"Could not empty {directories[-1]}; still running: {processes(group)}")
        for pid in processes(group):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
        for directory in directories:
            with suppress(OSError):
                directory.rmdir()


def _deepest_first(group):
    return [Path(path) for root in ROOTS for path, _, _ in os.walk(root / group, topdown=False)]
