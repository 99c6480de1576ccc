"""A real OpenVPN server on the lab's wan, a web server behind it, and an image for its clients."""

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
import time
from contextlib import contextmanager

from tests.lab import cgroups, image, network
from tests.lab.k3s import containerd, pki
from tests.lab.machine import LabError, recipe_key, run, sole_builder, write
from tests.lab.paths import DIRECTORY

IMAGE = "docker.io/library/openvpn:lab"
# The server's end of the tunnel. No router of the lab knows it.
HIDDEN_ADDRESS = "198.19.0.1"
PAGE = "Only through the tunnel.\n"
_GROUP = "openvpn"
# Runs in a throwaway copy of the hosts' Debian, and leaves the few files of the image in /out.
_RECIPE = """
apt-get update
apt-get install --yes --no-install-recommends openvpn
mkdir -p /out/bin /out/tmp
cp /bin/bash /usr/sbin/openvpn /opt/lab/runtime/bin/busybox /out/bin
cp --dereference --parents $(ldd /bin/bash /usr/sbin/openvpn | grep -o '/[^ ]* (' | tr -d '(' | sort -u) /out
for applet in cat cp ls sh sleep touch wget; do ln -s busybox /out/bin/$applet; done
"""
_IN_A_COPY = """
mount -t tmpfs tmpfs "$0" && cd "$0" && mkdir upper work root
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" root
mount -t proc proc root/proc
mount --bind /dev/null root/dev/null
cat /etc/resolv.conf > root/etc/resolv.conf
apt-config dump Acquire::http > root/etc/apt/apt.conf.d/proxy
printf '#!/bin/sh\\nexit 101\\n' > root/usr/sbin/policy-rc.d && chmod +x root/usr/sbin/policy-rc.d
env -u TMPDIR chroot root sh -ec "$2"
cp -a root/out "$3"
"""


def root_file_system():
    """bash, openvpn and busybox from Debian's packages, built unless they are cached."""
    hosts = image.build()
    root = image.CACHE / f"openvpn-{recipe_key(hosts.name, _RECIPE)}"
    with sole_builder(image.CACHE):
        if not root.exists():
            partial = image.CACHE / "openvpn-partial"
            shutil.rmtree(partial, ignore_errors=True)
            with tempfile.TemporaryDirectory() as scratch:
                isolated = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
                run([*isolated, "sh", "-ec", _IN_A_COPY, scratch, hosts, _RECIPE, partial])
            partial.rename(root)
    return root


def load_image(lab, host):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.add(root_file_system(), ".")
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
    config = {"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/bin"]}, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    files = {"layer.tar": layer.getvalue(), "config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    with tarfile.open(DIRECTORY / "images/openvpn.tar", "w") as tar:
        for name, content in files.items():
            tar.add(write(DIRECTORY / _GROUP / name, content), name)
    snapshotter = f"--snapshotter={containerd.SNAPSHOTTER}"
    lab.on(host, [*containerd.CTR, "images", "import", snapshotter, "/opt/lab/images/openvpn.tar"])


@contextmanager
def server():
    """Yields a client's files by name. The one to give to openvpn is client.ovpn."""
    root, folder = root_file_system(), DIRECTORY / _GROUP
    log = write(folder / "server.log", "")
    authority = pki.Authority(folder, "vpn-ca")
    certificate, key = authority.issue_files("server", "server")
    # The image's own loader and libraries, so that nothing is installed on the machine.
    openvpn = [
        root / "lib64/ld-linux-x86-64.so.2",
        "--library-path",
        root / "lib/x86_64-linux-gnu",
        root / "bin/openvpn",
    ]
    options = f"""
        --dev tun --disable-dco --local {network.MIRROR_ADDRESS} --topology subnet --server 198.19.0.0 255.255.255.0
        --dh none --ca {authority.path} --cert {certificate} --key {key}
    """
    pages = write(folder / "pages/index.html", PAGE).parent
    client = f"client\ndev tun\nnobind\nremote {network.MIRROR_ADDRESS}\nca ca.crt\ncert client.crt\nkey client.key\n"
    files = dict(zip(("client.crt", "client.key"), authority.issue("client"), strict=True))
    try:
        cgroups.start_daemon(_GROUP, [*network.enter("mirror"), *openvpn, *options.split()], log)
        deadline = time.monotonic() + 20
        while "Initialization Sequence Completed" not in log.read_text():
            if time.monotonic() > deadline:
                raise LabError(f"OpenVPN did not start:\n{log.read_text()}")
            time.sleep(0.05)
        httpd = [root / "bin/busybox", "httpd", "-f", "-p", f"{HIDDEN_ADDRESS}:8080", "-h", pages]
        cgroups.start_daemon(_GROUP, [*network.enter("mirror"), *httpd], log)
        yield {"client.ovpn": client, "ca.crt": authority.text, **files}
    finally:
        cgroups.destroy(_GROUP)
