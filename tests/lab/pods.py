"""Running one command in a pod."""

import json
import time

from tests.lab.busybox import BUSYBOX_IMAGE
from tests.lab.machine import LabError


def run_pod(lab, server, name, command, gpus=0, env=None, timeout=90, limits=None, **spec):
    """Run a shell command in a pod, and return its log. Further options become fields of the pod's spec."""
    container = {
        "name": "main",
        "image": BUSYBOX_IMAGE,
        "command": ["sh", "-c", command],
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
        "resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else limits or {}},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"restartPolicy": "Never", "containers": [container], **spec},
    }
    lab.kubectl(server, "wait", "--for=create", "serviceaccount/default", f"--timeout={timeout}s")
    lab.kubectl(server, "create", "--filename=-", input=json.dumps(pod))
    try:
        deadline = time.monotonic() + timeout
        while (phase := lab.kubectl(server, "get", "pod", name, "-o=jsonpath={.status.phase}").stdout) != "Succeeded":
            if phase == "Failed" or time.monotonic() > deadline:
                raise LabError(f"The pod is {phase}:\n{lab.kubectl(server, 'describe', 'pod', name).stdout}")
            time.sleep(0.5)
        return lab.kubectl(server, "logs", name).stdout
    finally:
        lab.kubectl(server, "delete", "pod", name, "--wait=false", check=False)
