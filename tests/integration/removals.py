"""What the tests of remove_nodes and reset share."""

import json

from tests.integration.runs import get
from tests.lab.by_hand import eventually
from tests.lab.lab import BUSYBOX_IMAGE

# Logs and caches, and what the package manager and the firewalls keep about their own past.
_NOISE = (
    r"^/var/(log/(?!pods|containers)|cache/(?!accelfleet)|lib/(apt|dpkg|systemd|sudo)/|tmp/)|/__pycache__"
    r"|^/etc/firewalld/zones/|^/etc/ld.so.cache"
)
_STATE = rf"""
find /etc /usr/local /usr/share/keyrings /usr/libexec /usr/lib/systemd/system /opt /var /srv -xdev \
    -path /opt/lab -prune -o -printf '%p %y %m %l\n' | grep -vP '{_NOISE}'
find /etc /usr/local -xdev -type f | grep -vP '{_NOISE}' | xargs md5sum
dpkg --get-selections
ip -brief link | cut -d' ' -f1 | cut -d@ -f1; ip route; ip netns; ls -d /run/k3s /run/accelfleet*
cut -d' ' -f2 /proc/mounts | grep -v ^/run/user/
for saving in iptables-save ip6tables-save; do $saving | grep -E '^(-A|:[^ ]+ -)' | sed 's/ \[.*\]$//'; done
nft list tables | grep accelfleet
cat /proc/[0-9]*/comm | grep -E 'k3s|containerd|kube|etcd|^sleep'
for view in --permanent ''; do firewall-cmd $view --list-all-zones 2> /dev/null | cat -n; done
"""


def device_state(lab, host):
    """Files, packages, interfaces, routes, mounts, packet rules and K3s's processes, as lines."""
    return set(lab.on(host, "bash", input=_STATE, check=False).stdout.splitlines())


def differences(lab, host, before):
    after = device_state(lab, host)
    return sorted([*(f"+{line}" for line in after - before), *(f"-{line}" for line in before - after)])


def run_service(lab, server, node, **spec):
    """A Deployment whose one pod runs on that node."""
    container = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sleep", "9999"]}
    spec |= {"containers": [container], "nodeSelector": {"kubernetes.io/hostname": node}}
    template = {"metadata": {"labels": {"app": node}}, "spec": {**spec, "terminationGracePeriodSeconds": 1}}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": node},
        "spec": {"selector": {"matchLabels": {"app": node}}, "template": template},
    }
    lab.kubectl(server, "create", "--filename=-", input=json.dumps(deployment))
    eventually(lambda: "Running" in pods_on(lab, server, node), timeout=90)


def pods_on(lab, server, node):
    return [
        pod["status"]["phase"] for pod in get(lab, server, "pods", f"--field-selector=spec.nodeName={node}")["items"]
    ]


def node_names(lab, server):
    return {node["metadata"]["name"] for node in get(lab, server, "nodes")["items"]}
