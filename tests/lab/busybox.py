"""The one container image of the lab, which every node has preloaded."""

import hashlib
import io
import json
import tarfile

from tests.lab.machine import run, write

BUSYBOX_IMAGE = "docker.io/library/busybox:lab"


def write_archive(root_file_system, path):
    busybox = root_file_system / "opt/lab/runtime/bin/busybox"
    applets = set(run([busybox, "--list"]).stdout.split()) - {"busybox"}
    links = {f"bin/{name}": "busybox" for name in sorted(applets)}
    # With these, a pod that mounts its host's /usr can run the host's Python.
    links |= {"lib": "usr/lib", "lib64": "usr/lib64"}
    layer = _tar({"bin/busybox": busybox.read_bytes()}, links)
    config = {
        "architecture": "amd64",
        "os": "linux",
        # The default command lets it serve as the sandbox image too.
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX_IMAGE], "Layers": ["layer.tar"]}]
    files = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    write(path, _tar(files, {}))


def _tar(files, links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
        for name, target in links.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            tar.addfile(member)
    return buffer.getvalue()
