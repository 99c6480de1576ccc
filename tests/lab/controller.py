"""The engineer's machine: this machine's files, in a network namespace on the lab's wan."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.lab import cgroups, network
from tests.lab.machine import SYSTEM_PATH
from tests.lab.paths import DIRECTORY

HOME = DIRECTORY / "home"
PROGRAMS = DIRECTORY / "bin"
HOSTS = DIRECTORY / "controller-hosts"


def create():
    """Link the machine's programs, except helm: the product must be seen to fetch it."""
    HOME.mkdir()
    PROGRAMS.mkdir()
    HOSTS.write_text(Path("/etc/hosts").read_text())
    programs = {
        path.name: path for folder in ("/sbin", "/bin", "/usr/sbin", "/usr/bin") for path in Path(folder).iterdir()
    }
    programs.pop("helm", None)
    for name, path in programs.items():
        (PROGRAMS / name).symlink_to(path)


def resolve(name, address):
    """The lab has no DNS, so the controller has a hosts file of its own."""
    with HOSTS.open("a") as hosts:
        hosts.write(f"\n{address} {name}\n")


def invocation(argv, home=None, env=None, **options):
    """The keyword arguments for subprocess that run argv on the controller."""
    home = DIRECTORY / home if home else HOME
    home.mkdir(parents=True, exist_ok=True)
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    nsenter, *namespace = network.enter("controller")
    environment = {"HOME": home, "PATH": f"{Path(sys.executable).parent}:{PROGRAMS}", "LANG": "C.UTF-8", **(env or {})}
    return {
        "args": cgroups.command(
            "controller", [shutil.which(nsenter, path=SYSTEM_PATH), *namespace, *_at_home(home), *argv]
        ),
        "env": {name: str(value) for name, value in environment.items()},
        "text": True,
        **options,
    }


def _at_home(home):
    """ssh and Ansible's `~root` go by /etc/passwd and not by HOME, and must stay out of the machine's own home."""
    passwd = DIRECTORY / f"passwd-{home.name}"
    if not passwd.exists():
        others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
        passwd.write_text("\n".join([f"root:x:0:0:root:{home}:/bin/sh", *others, ""]))
    mounts = 'mount --bind "$0" /etc/passwd && mount --bind "$1" /etc/hosts && shift && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mounts, passwd, HOSTS]
