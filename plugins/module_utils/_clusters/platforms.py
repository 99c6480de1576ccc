"""Recognising a cluster's platform. A provider ID names only the cloud, on which anyone can run Kubernetes."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import Any

from .._base.dig import Read, dig, text_at

_OPENSHIFT_API = "/apis/config.openshift.io/v1"
# For each platform, marks in a server's or kubelet's version, and how keys of nodes' labels and annotations begin.
# The first that matches wins, since OpenShift and K3s run on the others' clouds.
_PLATFORMS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "OpenShift": ((), ("node.openshift.io/", "machine.openshift.io/", "machineconfiguration.openshift.io/")),
    "K3s": (("+k3s", "-k3s"), ()),
    "EKS": (("-eks-",), ("eks.amazonaws.com/",)),
    "GKE": (("-gke.",), ("cloud.google.com/gke-nodepool",)),
    "AKS": ((), ("kubernetes.azure.com/cluster",)),
    "OKE": ((), ("oke.oraclecloud.com/", "oci.oraclecloud.com/node-pool-id")),
}
_CLOUDS = {
    "aws:": "AWS",
    "gce:": "GCP",
    "azure:": "Azure",
    "oci:": "OCI",
    "ocid1.": "OCI",
    "openstack:": "OpenStack",
    "vsphere:": "vSphere",
}


class PlatformHints:
    """What the nodes have shown so far."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._clouds: set[str] = set()
        self._kubelets: set[str] = set()

    def note(self, node: Mapping[str, Any]) -> None:
        for part in ("labels", "annotations"):
            self._keys.update(dig(node, "metadata", part) or ())
        self._kubelets.add(text_at(node, "status", "nodeInfo", "kubeletVersion") or "")
        provider = text_at(node, "spec", "providerID") or ""
        self._clouds.update(filter(provider.startswith, _CLOUDS))

    def summary(self, kubernetes_version: str, read: Read) -> dict[str, Any]:
        platform = _platform(" ".join([kubernetes_version, *self._kubelets]), self._keys, self._clouds)
        found = {
            "platform": platform,
            "version": kubernetes_version,
            "kubernetes_version": kubernetes_version,
            "infrastructure": ", ".join(sorted({_CLOUDS[each] for each in self._clouds})) or None,
            "apps_domain": None,
        }
        details = _openshift(read) if platform == "OpenShift" else {}
        return found | {name: value for name, value in details.items() if value}


def _platform(version: str, keys: Set[str], clouds: Set[str]) -> str:
    for name, (marks, beginnings) in _PLATFORMS.items():
        if any(mark in version for mark in marks) or any(key.startswith(beginnings) for key in keys):
            return name
    # OKE gives the bare ID, where Oracle's controller for other clusters puts oci:// before it.
    return "OKE" if "ocid1." in clouds else "Kubernetes"


def _openshift(read: Read) -> dict[str, str | None]:
    versions = dig(read(f"{_OPENSHIFT_API}/clusterversions/version"), "status")
    infrastructure = dig(read(f"{_OPENSHIFT_API}/infrastructures/cluster"), "status")
    ingress = dig(read(f"{_OPENSHIFT_API}/ingresses/cluster"), "spec")
    # The newest comes first, and is not yet what runs while an upgrade is under way.
    completed = next((each for each in dig(versions, "history") or () if dig(each, "state") == "Completed"), None)
    return {
        "version": text_at(completed, "version") or text_at(versions, "desired", "version"),
        "infrastructure": text_at(infrastructure, "platformStatus", "type") or text_at(infrastructure, "platform"),
        "apps_domain": text_at(ingress, "appsDomain") or text_at(ingress, "domain"),
    }
