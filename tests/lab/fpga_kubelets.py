"""Stand-ins for FPGA nodes' kubelets and plugins on the control plane, under the real DaemonSet controller."""

import subprocess
import threading
from collections import Counter
from contextlib import contextmanager, suppress

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, NotFound

from tests.lab import tools
from tests.lab.guest import fpga_sysfs

PODS = "/api/v1/namespaces/kube-system/pods"


@contextmanager
def daemon_set_controller(plane):
    options = [f"--kubeconfig={plane.kubeconfig}", "--secure-port=0", "--leader-elect=false", "--controllers=daemonset"]
    command = ["setpriv", "--pdeathsig=KILL", tools.binary("kube-controller-manager"), *options]
    with subprocess.Popen(command, env={}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


class FpgaKubelets:
    """`roots` has each node's file tree. No image can be pulled whose name has `.invalid` in it."""

    def __init__(self, plane):
        self.roots = {}
        self._api, self._ended = plane.admin, threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    def _run(self):
        while not self._ended.wait(0.1):
            pods = list(self._api.items(PODS))
            for name, root in list(self.roots.items()):
                with suppress(NotFound, Conflict):
                    self._sync(name, root, [pod for pod in pods if pod["spec"].get("nodeName") == name])

    def _sync(self, name, root, pods):
        offered, labels = Counter(), {}
        for pod in pods:
            if "deletionTimestamp" in pod["metadata"]:
                self._api.delete(f"{PODS}/{pod['metadata']['name']}", gracePeriodSeconds=0)
            elif self._start(pod):
                with suppress(LookupError):
                    if pod["spec"]["containers"][0]["name"] != "coral":
                        offered.update({key: len(each) for key, each in fpga_sysfs.amd_resources(root).items()})
                    elif any(root.glob("etc/inaccel/runtimes/*/inaccel.pc")):
                        for vendor, board, version in (each.split("_", 2) for each in fpga_sysfs.shells(root).values()):
                            offered[f"{vendor}/{board}"] += 1
                            labels[f"{vendor}/{board}"] = version
        path = f"/api/v1/nodes/{name}"
        node = self._api.get(path)
        if not labels.items() <= node["metadata"]["labels"].items():
            self._api.merge_patch(path, {"metadata": {"labels": labels}})
        # A name that is no longer served lingers at 0.
        before = {key: count for key, count in node["status"]["allocatable"].items() if "/" in key}
        after = {key: str(offered[key]) for key in (*before, *offered)}
        if after != before:
            self._api.merge_patch(f"{path}/status", {"status": {"allocatable": after, "capacity": after}})

    def _start(self, pod):
        states = [_container_status(container) for container in pod["spec"]["containers"]]
        ready = all(state["ready"] for state in states)
        if "containerStatuses" not in pod["status"]:
            conditions = [{"type": "Ready", "status": str(ready)}]
            status = {"phase": "Running" if ready else "Pending", "conditions": conditions, "containerStatuses": states}
            self._api.merge_patch(f"{PODS}/{pod['metadata']['name']}/status", {"status": status})
        return ready


def _container_status(container):
    image, pulled = container["image"], ".invalid" not in container["image"]
    waiting = {"waiting": {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}}
    state = {"running": {}} if pulled else waiting
    return {"name": container["name"], "image": image, "ready": pulled, "restartCount": 0, "state": state}
