"""What the lab needs from the machine that it runs on."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGE_OF_COMMAND = {
    "debootstrap": "debootstrap",
    "dpkg-deb": "dpkg",
    "gpg": "gnupg",
    "gpg-agent": "gnupg",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "ssh": "openssh-client",
}
APT_INSTALL = Path(__file__).resolve().parents[2] / "tools/apt-install.sh"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_ENVIRONMENT = dict(os.environ)


class LabError(Exception):
    pass


def run(argv, check=True, **options):
    """Run a command to its end. A failure carries the command's output."""
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("env", {**os.environ, "PATH": SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive"})
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    if check and result.returncode:
        output = (result.stdout + result.stderr)[-4000:]
        raise LabError(f"{' '.join(result.args)} exited with {result.returncode}:\n{output}")
    return result


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return path


def recipe_key(*ingredients):
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:12]


@contextmanager
def sole_builder(cache):
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def able_to_download():
    """The environment that the run began with, since a test's own may let nothing out."""
    return mock.patch.dict(os.environ, _ENVIRONMENT, clear=True)


def require_root():
    if os.geteuid() != 0:
        raise LabError("The lab needs root, for namespaces, mounts and cgroups.")


def install_prerequisites():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise LabError("The lab runs on x86_64 Linux only.")
    require_programs(**PACKAGE_OF_COMMAND)
    if not DEBIAN_KEYRING.exists():
        _install({"debian-archive-keyring"})


def require_programs(*names, **package_of):
    """Root gets Debian's package of each that is missing. For `names`, it is called as the program is."""
    path = os.pathsep.join([_ENVIRONMENT["PATH"], SYSTEM_PATH])
    if missing := {package_of.get(name, name) for name in (*names, *package_of) if not shutil.which(name, path=path)}:
        _install(missing)


def _install(missing):
    if os.geteuid() != 0 or not shutil.which("apt-get", path=SYSTEM_PATH):
        raise LabError(f"Install these (Debian's package names) and try again: {', '.join(sorted(missing))}")
    # What it says while it waits for apt's lock is for the terminal.
    if subprocess.run([APT_INSTALL, *sorted(missing)], env={**_ENVIRONMENT, "PATH": SYSTEM_PATH}).returncode:
        raise LabError(f"apt could not install {', '.join(sorted(missing))}.")
