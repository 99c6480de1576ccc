"""Upstream's API server, controller manager and scheduler, in the release that this binary names."""

import socket
from contextlib import suppress

from . import bootstrap, pki
from .etcd_client import EtcdError
from .files import save

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"


def start_api_server(cluster, children):
    tls = cluster.tls
    options = {
        "version": children.version,
        "etcd-servers": cluster.datastore.url,
        "bind-address": "127.0.0.1",
        "secure-port": cluster.api_port,
        "advertise-address": cluster.advertised,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": tls / "serving-kube-apiserver.crt",
        "tls-private-key-file": tls / "serving-kube-apiserver.key",
        "client-ca-file": cluster.client_ca.path,
        "anonymous-auth": "false",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "allow-privileged": "true",
        "service-cluster-ip-range": cluster.settings["service-cidr"],
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": tls / "service.key",
        "service-account-signing-key-file": tls / "service.key",
        "kubelet-preferred-address-types": "InternalIP",
        "kubelet-certificate-authority": cluster.server_ca.path,
        "kubelet-client-certificate": tls / "client-kube-apiserver.crt",
        "kubelet-client-key": tls / "client-kube-apiserver.key",
    }
    if cluster.config.is_on("secrets-encryption"):
        options["encryption-provider-config"] = cluster.directory / bootstrap.ENCRYPTION
    children.start(children.release / "kube-apiserver", options, cluster.config.list("kube-apiserver-arg"))


def start_controllers(cluster, children):
    kubeconfig = pki.kubeconfig(cluster.direct_url, cluster.server_ca.path, *cluster.admin)
    common = {
        "kubeconfig": save(cluster.directory / "cred/admin.kubeconfig", kubeconfig),
        "secure-port": 0,
        "leader-elect": "true" if cluster.member else "false",
    }
    manager = {
        "root-ca-file": cluster.server_ca.path,
        "service-account-private-key-file": cluster.tls / "service.key",
        "allocate-node-cidrs": "true",
        "cluster-cidr": cluster.settings["cluster-cidr"],
        "flex-volume-plugin-dir": cluster.directory / "volume-plugins",
        # A Ready node keeps its not-ready taint until the next look, which is otherwise 5 s away.
        "node-monitor-period": "1s",
        "kube-api-qps": 200,
        "kube-api-burst": 400,
    }
    if cluster.member:
        _free_leases(cluster)
        children.at_stop.callback(_free_leases, cluster)
    extra = cluster.config.list
    children.start(children.release / "kube-controller-manager", common | manager, extra("kube-controller-manager-arg"))
    children.start(children.release / "kube-scheduler", common, extra("kube-scheduler-arg"))


def _free_leases(cluster):
    """Spare the next leader its wait of 15 s, where the holder is known to be gone."""
    with suppress(EtcdError):
        alone = len(cluster.datastore.members()) == 1
        for path in (f"{LEASES}/kube-controller-manager", f"{LEASES}/kube-scheduler"):
            lease = cluster.api.call("GET", path, timeout=1)
            if lease and (alone or lease["spec"].get("holderIdentity", "").startswith(f"{socket.gethostname()}_")):
                cluster.api.call("DELETE", path, timeout=1)
