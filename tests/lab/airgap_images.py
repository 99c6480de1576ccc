"""K3s's images, and a release's archives of them. A further, tiny image tells which release's was imported."""

import gzip
import hashlib
import io
import json
import tarfile

from tests.lab.k3s import addons

K3S_BUSYBOX = f"docker.io/{addons.BUSYBOX}"
# All are busybox's files, with these settings.
OF_K3S = {
    K3S_BUSYBOX: {"Env": ["PATH=/bin"], "Cmd": ["sh"]},
    f"docker.io/{addons.COREDNS}": {"Entrypoint": [f"{addons.COREDNS_FOLDER}/coredns"]},
}
_ZSTD_BLOCK = 128 * 1024


def image_of(version):
    return f"docker.io/rancher/lab-airgap:{version.replace('+', '-')}"


def config_of(layer, settings, architecture="amd64"):
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    return json.dumps({"architecture": architecture, "os": "linux", "config": settings, "rootfs": layers}).encode()


def archives(version, architecture, busybox_layer):
    """No host can run Arm's, so those hold the tiny image alone."""
    files = {"release.tar": _tar({"release": f"{version} {architecture}\n".encode()})}
    images = {image_of(version): ("release.tar", {})}
    if architecture == "amd64":
        files["busybox.tar"] = busybox_layer
        images |= {name: ("busybox.tar", settings) for name, settings in OF_K3S.items()}
    manifest = []
    for number, (name, (layer, settings)) in enumerate(images.items()):
        files[f"{number}.json"] = config_of(files[layer], settings, architecture)
        manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": [layer]})
    archive = _tar({**files, "manifest.json": json.dumps(manifest).encode()})
    name = f"k3s-airgap-images-{architecture}.tar"
    return {name: archive, f"{name}.gz": gzip.compress(archive, 0, mtime=0), f"{name}.zst": _zstd(archive)}


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _zstd(data):
    """A frame of uncompressed blocks. Python 3.11 has no zstd."""
    frame = [b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little")]
    for start in range(0, len(data), _ZSTD_BLOCK):
        block, is_last = data[start : start + _ZSTD_BLOCK], start + _ZSTD_BLOCK >= len(data)
        frame += [(len(block) << 3 | is_last).to_bytes(3, "little"), block]
    return b"".join(frame)
