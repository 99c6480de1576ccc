"""What the lab's tests of backup and restore share."""

import gzip
import json
import re
from pathlib import Path

import pyrage

from tests.integration.runs import get, play, ready_nodes
from tests.lab.lab import BUSYBOX_IMAGE


def restore(lab, *arguments, **variables):
    (site,) = lab.sites.values()
    try:
        return play(lab, "restore", *arguments, **{"restore_confirm": site.name, "restore_timeout": 60, **variables})
    except AssertionError:
        for host in site.hosts:
            print(host.name, lab.on(host, "journalctl -n 25 -o cat -u k3s -u k3s-agent", check=False).stdout)
        raise


def unsealed(lab, archive):
    """The whole tar, by the key that the first backup made."""
    key = (lab.directory / "home/.config/accelfleet/backup.key").read_text().split()[-1]
    return gzip.decompress(pyrage.decrypt(Path(archive).read_bytes(), [pyrage.x25519.Identity.from_str(key)]))


def replaced_data(lab, server, run):
    lab.on(server, "! ls -d /var/lib/rancher/k3s/before-restore-* && test ! -e /var/lib/accelfleet-backup")
    return unsealed(lab, re.search(rf"{server}: the replaced data is sealed in (\S+)", run.output)[1])


def write(lab, server, name):
    lab.kubectl(server, "create", "configmap", name, "--from-literal=made=by-the-test")


def written(lab, server):
    return {each["metadata"]["name"] for each in get(lab, server, "configmaps")["items"]} - {"kube-root-ca.crt"}


def etcd_members(lab, server):
    listing = json.loads(lab.on(server, "/opt/lab/kubernetes/etcdctl member list -w json").stdout)
    return sorted(member["name"].rpartition("-")[0] for member in listing["members"])


def runs_a_pod(lab, server, node, name):
    """A Ready status may be the backup's own. A new pod that starts is the node's."""
    overrides = f'--overrides={{"spec": {{"nodeName": "{node}"}}}}'
    lab.kubectl(server, "run", name, f"--image={BUSYBOX_IMAGE}", overrides, "--", "sleep", "600")
    lab.kubectl(server, "wait", f"pod/{name}", "--for=condition=Ready", "--timeout=40s")
    return node in ready_nodes(lab, server)
