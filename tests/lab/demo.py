"""`make demo`: onboard a lab site with the real playbook, and run a GPU pod on it."""

import signal
import sys

from tests.lab.lab import TORONTO, Lab, LabError
from tests.lab.pods import run_pod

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
    display = {
        "ANSIBLE_FORCE_COLOR": int(sys.stdout.isatty()),
        "ANSIBLE_DISPLAY_OK_HOSTS": "false",
        "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false",
    }
    if lab.controller(playbook, env=display, stdout=None, stderr=None).returncode:
        raise LabError("The playbook failed.")


def _interrupt(*_):
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _ignore_stop_signals():
    """Nothing may cut the cleanup short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
