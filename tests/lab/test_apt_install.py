"""tools/apt-install.sh with the real apt, on folders of the test's own and with no sources."""

import fcntl
import os
import shutil
import subprocess

import pytest

from tests.lab.machine import APT_INSTALL, write

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")
PRESENT = "Package: present\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"


def start(root, seconds):
    for folder in ("var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "etc/apt/apt.conf.d"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    status = write(root / "var/lib/dpkg/status", PRESENT)
    settings = write(root / "apt.conf", f'Dir "{root}/"; Dir::State::status "{status}";\n')
    env = {**os.environ, "APT_CONFIG": str(settings), "APT_LOCK_SECONDS": str(seconds)}
    return subprocess.Popen([APT_INSTALL, "present"], env=env, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name", ["apt/lists/lock", "dpkg/lock-frontend"])
def test_a_held_lock_is_waited_for_and_that_is_said(tmp_path, name):
    with write(tmp_path / "var/lib" / name, "").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        install = start(tmp_path, 60)
        assert "Another program holds apt's lock" in install.stderr.readline()
    assert (install.communicate()[1], install.returncode) == ("", 0)


def test_the_wait_ends(tmp_path):
    with write(tmp_path / "var/lib/dpkg/lock-frontend", "").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        install = start(tmp_path, 1)
        assert "Could not get lock" in install.communicate()[1] and install.returncode == 1
