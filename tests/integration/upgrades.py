"""What the tests of upgrade share: running it, and looking at the nodes."""

import json

from tests.integration.runs import get, play
from tests.lab.lab import BUSYBOX_IMAGE

NOTES = {"accelfleet.io/upgrade", "accelfleet.io/hold"}
DEADLINES = {"upgrade_ready_timeout": 60, "upgrade_drain_timeout": 60}


def upgrade(lab, *arguments, **variables):
    return play(lab, "upgrade", *arguments, **DEADLINES | variables)


def versions(lab, server):
    nodes = get(lab, server, "nodes")["items"]
    return {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes}


def cordoned(lab, server):
    return {
        node["metadata"]["name"] for node in get(lab, server, "nodes")["items"] if node["spec"].get("unschedulable")
    }


def noted(lab, server):
    """The Nodes and namespaces that carry a note of an upgrade."""
    found = get(lab, server, "nodes,namespaces")["items"]
    return {each["metadata"]["name"] for each in found if NOTES & each["metadata"].get("annotations", {}).keys()}


def binary(lab, host):
    return lab.on(host, "/usr/local/bin/k3s --version").stdout.split()[2]


def snapshots(lab):
    return sorted(lab.directory.glob("home/.local/share/accelfleet/backups/*/*-before-upgrade.tar.gz.age"))


def deploy(lab, server, name, node):
    """One pod with a controller, which prefers that node."""
    wish = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    pod = {
        "containers": [{"name": "main", "image": BUSYBOX_IMAGE, "command": ["sleep", "3600"]}],
        "terminationGracePeriodSeconds": 0,
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": wish}]}
        },
    }
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
    lab.kubectl(server, "create", "--filename=-", input=json.dumps(deployment))
    lab.kubectl(server, "rollout", "status", f"deployment/{name}", "--timeout=90s")


def pods(lab, server, name):
    """Where each pod of that deployment runs."""
    found = get(lab, server, "pods", f"--selector=app={name}")["items"]
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in found}
