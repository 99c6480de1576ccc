"""containerd, configured afresh at each start."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from .children import RUNTIME
from .files import save
from .journal import Fatal, log

SOCKET = "/run/k3s/containerd/containerd.sock"
CTR = [RUNTIME / "bin/ctr", f"--address={SOCKET}", "--namespace=k8s.io"]
CRI = 'plugins."io.containerd.grpc.v1.cri"'
# Overlay snapshots cannot live on a host's root, which is an overlay itself.
SNAPSHOTTER = "native"
IMPORT = [*CTR, "images", "import", f"--snapshotter={SNAPSHOTTER}"]
PRELOADED = "/opt/lab/images/busybox.tar"
ARCHIVES = (".tar", ".tar.bz2", ".tar.gz", ".tar.lz4", ".tar.zst")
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
  conf_dir = "{{directory}}/etc/cni/net.d"

[{CRI}.containerd]
  snapshotter = "{SNAPSHOTTER}"
"""
RUNTIME_CONFIG = f"""
[{CRI}.containerd.runtimes.{{name}}]
  runtime_type = "io.containerd.runc.v2"

[{CRI}.containerd.runtimes.{{name}}.options]
  BinaryName = "{{binary}}"
"""


def start(config, children):
    directory = config.data_dir / "agent"
    config_file = save(
        directory / "etc/containerd/config.toml", _render(directory, config.get("default-runtime")), 0o644
    )
    (directory / "containerd").mkdir(exist_ok=True)
    (directory / "etc/cni/net.d").mkdir(parents=True, exist_ok=True)
    Path(SOCKET).unlink(missing_ok=True)
    with (directory / "containerd/containerd.log").open("a") as output:
        streams = {"stdout": output, "stderr": output}
        children.start(RUNTIME / "bin/containerd", {"config": config_file}, (), _unpack(config, children), **streams)
    children.wait_until(Path(SOCKET).exists, 0.05)
    children.wait_until(lambda: subprocess.run([*IMPORT, PRELOADED], stdout=subprocess.DEVNULL).returncode == 0)
    for archive in sorted((directory / "images").glob("*")):
        if archive.name.endswith(ARCHIVES):
            _import(archive)


def configure_network(config, pod_cidr):
    """A bridge for this node's pods. Nothing carries their traffic to other nodes."""
    addresses = {"type": "host-local", "subnet": pod_cidr, "dataDir": "/run/k3s/cni"}
    # As K3s's own config has it. A restore can give a node another range than its bridge has.
    bridge = {"type": "bridge", "bridge": "cni0", "forceAddress": True, "isDefaultGateway": True, "ipam": addresses}
    network = {"cniVersion": "1.0.0", "name": "cbr0", "plugins": [bridge]}
    save(config.data_dir / "agent/etc/cni/net.d/10-flannel.conflist", json.dumps(network))


def _unpack(config, children):
    """Put the shim where K3s unpacks its own: that path is how scripts find the processes of pods."""
    directory = config.data_dir / "data" / hashlib.sha256(children.version.encode()).hexdigest() / "bin"
    if not (directory / SHIM).exists():
        directory.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(RUNTIME / "bin" / SHIM, directory / "partial")).rename(directory / SHIM)
    return directory


def _import(archive):
    # apt's helper undoes each compression that K3s knows, and hosts have no zstd.
    result = subprocess.run(["/usr/lib/apt/apt-helper", "cat-file", archive], capture_output=True)
    if not result.returncode:
        result = subprocess.run([*IMPORT, "-"], input=result.stdout, capture_output=True)
    if result.returncode:
        log("error", f"Error encountered while importing {archive}: {result.stderr.decode().strip()}")
    else:
        log("info", f"Imported images from {archive}")


def _render(directory, default_runtime):
    runtimes = {"runc": "/opt/lab/guest/runc"}
    if nvidia := shutil.which("nvidia-container-runtime", path=f"/usr/local/nvidia/toolkit:{os.environ['PATH']}"):
        log("info", f"Found nvidia container runtime at {nvidia}")
        runtimes["nvidia"] = nvidia
    text = BASE_CONFIG.format(directory=directory)
    if default_runtime:
        if default_runtime not in runtimes:
            raise Fatal(f"default runtime {default_runtime} was not found")
        text += f'  default_runtime_name = "{default_runtime}"\n'
    return text + "".join(RUNTIME_CONFIG.format(name=name, binary=binary) for name, binary in runtimes.items())
