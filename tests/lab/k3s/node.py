"""What servers and agents both run: containerd, the kubelet and the network."""

import json
import re
import socket
import time
from ipaddress import ip_address
from pathlib import Path

from . import containerd, network, pki
from .api import Api
from .files import save
from .journal import Fatal

KUBELET_HEALTH_PORT = 10248
# Where a host has no resolver, K3s gives pods a public one. The lab's router refuses their questions at once.
FALLBACK_RESOLVER = "203.0.113.1"
# A host may not manage cgroups or raise limits, and shares its disk with the machine.
KUBELET_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "evictionHard": {"memory.available": "1Mi"},
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "maxOpenFiles": 20000,
    # New GPUs reach the Node object only with a status update, which is otherwise 10 s away.
    "nodeStatusUpdateFrequency": "2s",
    "nodeStatusReportFrequency": "5m",
    "oomScoreAdj": 0,
    "healthzPort": KUBELET_HEALTH_PORT,
    "containerRuntimeEndpoint": f"unix://{containerd.SOCKET}",
}


def require_memory_cgroup():
    v2 = Path("/sys/fs/cgroup/cgroup.controllers")
    if v2.exists():
        enabled = v2.read_text().split()
    else:
        enabled = [line.split()[0] for line in Path("/proc/cgroups").read_text().splitlines() if line.endswith("1")]
    if "memory" not in enabled:
        raise Fatal(
            'failed to find memory cgroup, you may need to add "cgroup_memory=1 cgroup_enable=memory" to cmdline'
        )


def start(config, children, url, files, settings, registered=lambda: True):
    """Return once every part runs. `registered` is tried until it holds, as soon as there is a Node."""
    directory, began = config.data_dir / "agent", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    for name, text in files.items():
        save(directory / name, text)
    credentials = network.login(config, "kubelet")
    kubeconfig = save(directory / "kubelet.kubeconfig", pki.kubeconfig(url, *credentials))
    containerd.start(config, children, settings["flannel-backend"] != "none")
    _start_kubelet(config, children, kubeconfig, settings)
    children.wait_until(_kubelet_listens)

    api, path = Api(url, *credentials), f"/api/v1/nodes/{config.node_name}"
    labels = {"node.kubernetes.io/instance-type": "k3s"}
    labels |= {key: value for key, _, value in (label.partition("=") for label in config.split("node-label"))}
    children.wait_until(lambda: api.call("PATCH", path, {"metadata": {"labels": labels}}))
    children.wait_until(registered)
    node = children.wait_until(lambda: _if_placed(api.call("GET", path), config.node_ip()))
    if network.start(config, children, url, settings, api, node):
        children.wait_until(lambda: _is_ready_since(api.call("GET", path), began))
        network.start_policy_controller(config, children, url)


def _if_placed(node, address):
    addresses = [each["address"] for each in node["status"].get("addresses", [])] if node else []
    return address in addresses and node["spec"].get("podCIDR") and node


def _is_ready_since(node, moment):
    conditions = node["status"].get("conditions", []) if node else []
    ready = [each for each in conditions if (each["type"], each["status"]) == ("Ready", "True")]
    return any(each["lastHeartbeatTime"] >= moment for each in ready)


def _start_kubelet(config, children, kubeconfig, cluster):
    directory = config.data_dir / "agent"
    dual_stack = "," in cluster["cluster-cidr"]
    settings = {
        **KUBELET_SETTINGS,
        "clusterDNS": cluster["cluster-dns"],
        "clusterDomain": cluster["cluster-domain"],
        "resolvConf": config.get("resolv-conf") or str(_resolv_conf(directory)),
        "authentication": {"x509": {"clientCAFile": str(directory / "client-ca.crt")}},
        "tlsCertFile": str(directory / "serving-kubelet.crt"),
        "tlsPrivateKeyFile": str(directory / "serving-kubelet.key"),
        "volumePluginDir": str(directory / "volume-plugins"),
    }
    options = {
        "config": save(directory / "etc/kubelet.json", json.dumps(settings)),
        "kubeconfig": kubeconfig,
        "hostname-override": config.node_name,
        "node-ip": ",".join(config.node_ips[: 1 + dual_stack]),
        "node-labels": ",".join(config.split("node-label")),
        "version": children.version,
    }
    if taints := config.split("node-taint"):
        options["register-with-taints"] = ",".join(taints)
    children.start(children.release / "kubelet", options, config.list("kubelet-arg"))


def _resolv_conf(directory):
    for path in filter(Path.exists, map(Path, ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"))):
        resolvers = re.findall(r"^nameserver\s+(\S+)", path.read_text(), re.MULTILINE)
        if resolvers and not any(ip_address(each).is_loopback for each in resolvers):
            return path
    return save(directory / "etc/resolv.conf", f"nameserver {FALLBACK_RESOLVER}\n", 0o644)


def _kubelet_listens():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", KUBELET_HEALTH_PORT)) == 0
