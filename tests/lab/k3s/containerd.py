"""containerd, configured afresh at each start."""

import hashlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from . import faults
from .children import RUNTIME
from .files import save
from .journal import Shutdown, log

SOCKET = "/run/k3s/containerd/containerd.sock"
CTR = [RUNTIME / "bin/ctr", f"--address={SOCKET}", "--namespace=k8s.io"]
CRI = 'plugins."io.containerd.grpc.v1.cri"'
# Overlay snapshots cannot live on a host's root, which is an overlay itself.
SNAPSHOTTER = "native"
IMPORT = [*CTR, "images", "import", f"--snapshotter={SNAPSHOTTER}"]
PRELOADED = "/opt/lab/images/busybox.tar"
ARCHIVES = (".tar", ".tar.bz2", ".tar.gz", ".tar.lz4", ".tar.zst")
# The mirror's registry, which stands in for these.
REGISTRY_PORT = 5000
REGISTRY = f"http://203.0.113.3:{REGISTRY_PORT}"
REGISTRIES = ("docker.io", "nvcr.io")
SHIM = "containerd-shim-runc-v2"
BASE_CONFIG = f"""\
version = 2
root = "{{directory}}/containerd"
state = "/run/k3s/containerd"

[grpc]
  address = "{SOCKET}"

[plugins."io.containerd.internal.v1.opt"]
  path = "{{directory}}/containerd"

[{CRI}]
  sandbox_image = "docker.io/library/busybox:lab"
  disable_apparmor = true
  disable_cgroup = true
  restrict_oom_score_adj = true

[{CRI}.cni]
  bin_dir = "{RUNTIME}/lib/cni"
  conf_dir = "{{networks}}"

[{CRI}.containerd]
  snapshotter = "{SNAPSHOTTER}"
"""
RUNTIME_CONFIG = f"""
[{CRI}.containerd.runtimes.{{name}}]
  runtime_type = "io.containerd.runc.v2"

[{CRI}.containerd.runtimes.{{name}}.options]
  BinaryName = "{{binary}}"
"""
MIRROR_CONFIG = f"""
[{CRI}.registry.mirrors."{{name}}"]
  endpoint = ["{REGISTRY}"]
"""


def start(config, children, has_flannel):
    directory = config.data_dir / "agent"
    networks = directory / "etc/cni/net.d" if has_flannel else Path("/etc/cni/net.d")
    text = _render(directory, networks, config.get("default-runtime"))
    config_file = save(directory / "etc/containerd/config.toml", text, 0o644)
    (directory / "containerd").mkdir(exist_ok=True)
    networks.mkdir(parents=True, exist_ok=True)
    Path(SOCKET).unlink(missing_ok=True)
    with (directory / "containerd/containerd.log").open("a") as output:
        shims = _unpack(config, children)
        children.start(RUNTIME / "bin/containerd", {"config": config_file}, search_first=shims, output=output)
    children.wait_until(Path(SOCKET).exists, 0.05)
    children.wait_until(lambda: subprocess.run([*IMPORT, PRELOADED], stdout=subprocess.DEVNULL).returncode == 0)
    _import_all(directory / "images")
    done = time.monotonic() + sum(map(float, faults.asked("slow-import")))
    children.wait_until(lambda: time.monotonic() >= done, 0.1)


def configure_network(config, pod_cidr, mtu):
    """The bridge that flannel's CNI plugin would ask for."""
    addresses = {"type": "host-local", "subnet": pod_cidr, "dataDir": "/run/k3s/cni"}
    # As K3s's own config has it. A restore can give a node another range than its bridge has.
    bridge = {"type": "bridge", "bridge": "cni0", "forceAddress": True, "isDefaultGateway": True, "ipam": addresses}
    bridge |= {"hairpinMode": True, "mtu": mtu}
    network = {"cniVersion": "1.0.0", "name": "cbr0", "plugins": [bridge]}
    save(config.data_dir / "agent/etc/cni/net.d/10-flannel.conflist", json.dumps(network))


def _unpack(config, children):
    """Put the shim where K3s unpacks its own: that path is how scripts find the processes of pods."""
    directory = config.data_dir / "data" / hashlib.sha256(children.version.encode()).hexdigest() / "bin"
    if not (directory / SHIM).exists():
        directory.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(RUNTIME / "bin" / SHIM, directory / "partial")).rename(directory / SHIM)
    return directory


def _import_all(folder):
    """Only where someone has made .cache.json are archives remembered, and then whatever containerd has."""
    cache = folder / ".cache.json"
    known = json.loads(cache.read_text() or "{}") if cache.exists() else {}
    imported = {}
    for archive in sorted(path for path in folder.glob("*") if path.name.endswith(ARCHIVES)):
        changed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(archive.stat().st_mtime))
        state, before = {"size": archive.stat().st_size, "modTime": changed}, known.get(str(archive), {})
        if (before.get("size") == state["size"] and changed <= before["modTime"]) or _import(archive):
            imported[str(archive)] = state
    if cache.exists():
        cache.write_text(json.dumps(imported))


def _import(archive):
    # apt's helper undoes each compression that K3s knows, and hosts have no zstd.
    result = subprocess.run(["/usr/lib/apt/apt-helper", "cat-file", archive], capture_output=True)
    if not result.returncode:
        result = subprocess.run([*IMPORT, "-"], input=result.stdout, capture_output=True)
    if result.returncode:
        log("error", f"Error encountered while importing {archive}: {result.stderr.decode().strip()}")
    else:
        log("info", f"Imported images from {archive}")
    return not result.returncode


def _render(directory, networks, default_runtime):
    runtimes = {"runc": "/opt/lab/guest/runc"}
    if nvidia := shutil.which("nvidia-container-runtime", path=f"/usr/local/nvidia/toolkit:{os.environ['PATH']}"):
        log("info", f"Found nvidia container runtime at {nvidia}")
        runtimes["nvidia"] = nvidia
    text = BASE_CONFIG.format(directory=directory, networks=networks)
    if default_runtime:
        if default_runtime not in runtimes:
            raise Shutdown(f"failed to start container runtime: default runtime {default_runtime} was not found")
        text += f'  default_runtime_name = "{default_runtime}"\n'
    text += "".join(RUNTIME_CONFIG.format(name=name, binary=binary) for name, binary in runtimes.items())
    return text + "".join(MIRROR_CONFIG.format(name=name) for name in REGISTRIES)
