"""Debian's OpenStack, as two layers over the hosts' image: the packages, and their databases."""

import shutil
from pathlib import Path

from tests.lab import image
from tests.lab.machine import recipe_key, run, sole_builder, write
from tests.lab.openstack import settings

# With a lock of its own, so that no lab waits for this build.
CACHE = image.CACHE / "openstack"
GUEST = Path(__file__).with_name("guest")
PACKAGES = """
    cinder-common glance-common keystone mariadb-server neutron-common nova-common placement-common
    python3-pymysql rabbitmq-server
"""
# The packages' scripts run without the machine's network, so that none of them can listen on it.
_RECIPE = f"""
export DEBIAN_FRONTEND=noninteractive
apt-get update
install="apt-get install --yes --no-install-recommends {" ".join(PACKAGES.split())}"
$install --download-only
unshare --net --uts sh -ec "hostname localhost; ip link set lo up; $install"
apt-get clean
rm -rf /var/lib/apt/lists/* /etc/apt/apt.conf.d/proxy
: > /etc/resolv.conf
"""
_MOUNT = """
cd "$0" && mkdir -p upper work root logs
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root
mount -t proc proc root/proc
for device in null urandom; do mount --bind /dev/$device root/dev/$device; done
"""
_INSTALL = f"""{_MOUNT}
cat /etc/resolv.conf > root/etc/resolv.conf
apt-config dump Acquire::http > root/etc/apt/apt.conf.d/proxy
printf '#!/bin/sh\\nexit 101\\n' > root/usr/sbin/policy-rc.d && chmod +x root/usr/sbin/policy-rc.d
env -u TMPDIR chroot root sh -ec "$2"
"""
_ENTER = f"""{_MOUNT}
hostname localhost
ip link set lo up
mkdir -p root/lab root/logs root/dev/shm
mount --bind -o ro "$2" root/lab
mount --bind logs root/logs
exec env -i PATH="$PATH" LANG=C.UTF-8 chroot root sh -e "/lab/$3"
"""
# Whatever is mounted or started ends with these namespaces, even if it is killed.
_ISOLATED = ["nice", "unshare", "--mount", "--pid", "--fork", "--kill-child"]
_LIBRARY = "usr/lib/python3/dist-packages"
_DRIVERS = {"hypervisor.py": "nova/virt/lab.py", "disks.py": "cinder/volume/drivers/lab.py"}


def build():
    """The layers, the uppermost first. Each is built unless it is cached."""
    hosts = image.build()
    packages = _layer(
        "packages", [hosts.name, _RECIPE], lambda at: [*_ISOLATED, "sh", "-ec", _INSTALL, at, hosts, _RECIPE]
    )
    recipe = [packages.name, *((GUEST / name).read_text() for name in ("database.sh", "prepare.sh"))]
    databases = _layer("databases", recipe, lambda at: command(at, [packages, hosts], "prepare.sh"))
    return [databases, packages, hosts]


def command(folder, layers, script):
    """What runs a script of `guest` with no network but its own loopback. Its writes and logs go to `folder`."""
    for path, text in settings.files().items():
        write(folder / "upper/etc" / path, text)
    for source, path in _DRIVERS.items():
        write(folder / "upper" / _LIBRARY / path, (GUEST / source).read_text())
    lower = ":".join(map(str, layers))
    return [*_ISOLATED, "--net", "--uts", "--ipc", "sh", "-ec", _ENTER, folder, lower, GUEST, script]


def _layer(name, recipe, command_in):
    layer = CACHE / f"{name}-{recipe_key(*recipe)}"
    with sole_builder(CACHE):
        if not layer.exists():
            partial = CACHE / "partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            run(command_in(partial))
            (partial / "upper").rename(layer)
    return layer
