"""`make demo`: onboard a lab site with the real playbook, and run a GPU pod on it."""

import signal
import sys

from tests.lab import image, tools
from tests.lab.lab import TORONTO, Lab, LabError
from tests.lab.paths import DIRECTORY
from tests.lab.pods import run_pod

EXPLANATION = f"""\
The demo boots three containers as an edge site (a gateway, a Jetson and an A100 server),
onboards them with the real playbook, runs a GPU pod, and removes them again.

It needs root to:
  - create namespaces, mounts and cgroups for the hosts, which have no route to your network;
  - install debootstrap, iproute2, gnupg, openssh-client and Debian's keyring with apt, if they are missing;
  - keep the hosts' disks in {DIRECTORY} while it runs.
Only caches stay behind: {image.CACHE} and, in root's home, .cache/{tools.CACHE.name} and .cache/rattler.

Real:      Ansible, SSH, sudo, systemd, apt, Kubernetes, containerd and Helm.
Simulated: the k3s launcher, the GPUs, NVIDIA's packages and charts, and the download sites.
"""
NODE_COLUMNS = (
    "NAME:.metadata.name",
    'READY:.status.conditions[?(@.type=="Ready")].status',
    "ADDRESS:.status.addresses[0].address",
    "VERSION:.status.nodeInfo.kubeletVersion",
    r"GPUS:.status.allocatable.nvidia\.com/gpu",
)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def announce(message):
    print(f"==> {message}", flush=True)


def explain():
    print(EXPLANATION)


def run():
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with Lab([TORONTO], progress=announce) as lab:
        try:
            _onboard(lab)
            announce("Running a pod that asks for one nvidia.com/gpu")
            print(run_pod(lab, TORONTO.gateway, "gpu-demo", 'echo "This pod sees:" /dev/nvidia*', gpus=1))
            announce("The nodes")
            print(lab.kubectl(TORONTO.gateway, "get", "nodes", f"-o=custom-columns={','.join(NODE_COLUMNS)}").stdout)
        finally:
            _ignore_stop_signals()
            announce("Removing the lab")


def _onboard(lab):
    playbook = ["ansible-playbook", "accelfleet.core.onboard", "-i", str(lab.inventory(TORONTO))]
    playbook += ["-e", f"onboard_kubeconfig={lab.directory / 'kubeconfig'}"]
    announce(" ".join(playbook))
    colour = {"ANSIBLE_FORCE_COLOR": int(sys.stdout.isatty())}
    if lab.controller(playbook, env=colour, stdout=None, stderr=None).returncode:
        raise LabError("The playbook failed.")


def _interrupt(*_):
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _ignore_stop_signals():
    """Nothing may cut the cleanup short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
