"""The keys of K3s's config file, as of v1.36. An unknown one is a warning on a server, but stops an agent."""

from __future__ import annotations


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EVERY_NODE = _words("""
    airgap-extra-registry alsologtostderr bind-address config container-runtime-endpoint data-dir debug
    default-runtime disable-default-registry-endpoint docker enable-pprof flannel-cni-conf flannel-conf
    flannel-iface image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint
    kube-proxy-arg kubelet-arg lb-server-port log node-external-dns node-external-ip node-internal-dns node-ip
    node-label node-name node-taint nonroot-devices pause-image prefer-bundled-bin private-registry
    protect-kernel-defaults resolv-conf rootless selinux server snapshotter token token-file v vmodule vpn-auth
    vpn-auth-file with-node-id
""")

_AGENT_ONLY = _words("""
    disable-apiserver-lb
""")

_SERVER_ONLY = _words("""
    advertise-address advertise-port agent-token agent-token-file apiserver-bind-address apiserver-port cluster-cidr
    cluster-dns cluster-domain cluster-init cluster-reset cluster-reset-restore-path datastore-cafile
    datastore-certfile datastore-endpoint datastore-keyfile default-local-storage-path disable disable-agent
    disable-apiserver disable-cloud-controller disable-controller-manager disable-etcd disable-helm-controller
    disable-kube-proxy disable-network-policy disable-scheduler egress-selector-mode embedded-registry etcd-arg
    etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-access-key etcd-s3-bucket etcd-s3-bucket-lookup-type
    etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-insecure etcd-s3-proxy
    etcd-s3-region etcd-s3-retention etcd-s3-secret-key etcd-s3-session-token etcd-s3-skip-ssl-verify
    etcd-s3-timeout etcd-snapshot-compress etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-reconcile-interval
    etcd-snapshot-restrictions etcd-snapshot-retention etcd-snapshot-schedule-cron
    flannel-backend flannel-external-ip flannel-ipv6-masq
    helm-controller-arg helm-job-image https-listen-port kine-tls kube-apiserver-arg kube-cloud-controller-arg
    kube-cloud-controller-manager-arg kube-controller-arg kube-controller-manager-arg kube-scheduler-arg
    secrets-encryption secrets-encryption-provider service-cidr service-node-port-range servicelb-namespace
    supervisor-metrics supervisor-port system-default-registry tls-san tls-san-security write-kubeconfig
    write-kubeconfig-group write-kubeconfig-mode write-kubeconfig-name
""")

LISTS = _words("""
    airgap-extra-registry cluster-cidr cluster-dns disable etcd-arg helm-controller-arg kube-apiserver-arg
    kube-cloud-controller-arg kube-cloud-controller-manager-arg kube-controller-arg kube-controller-manager-arg
    kube-proxy-arg kube-scheduler-arg kubelet-arg node-external-dns node-external-ip node-internal-dns node-ip
    node-label node-taint service-cidr tls-san etcd-snapshot-restrictions
""")

BOOLEANS = _words("""
    alsologtostderr cluster-init cluster-reset debug disable-agent disable-apiserver disable-apiserver-lb
    disable-cloud-controller disable-controller-manager disable-default-registry-endpoint disable-etcd
    disable-helm-controller disable-kube-proxy disable-network-policy disable-scheduler docker embedded-registry
    enable-pprof etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure etcd-s3-skip-ssl-verify
    etcd-snapshot-compress flannel-external-ip flannel-ipv6-masq kine-tls nonroot-devices prefer-bundled-bin
    protect-kernel-defaults rootless secrets-encryption selinux supervisor-metrics tls-san-security with-node-id
""")

OF_ROLE = {"server": _EVERY_NODE | _SERVER_ONLY, "agent": _EVERY_NODE | _AGENT_ONLY}
KNOWN = _EVERY_NODE | _SERVER_ONLY | _AGENT_ONLY

# Kept out of diffs and facts.
SECRETS = _words(
    "datastore-endpoint etcd-s3-access-key etcd-s3-proxy etcd-s3-secret-key etcd-s3-session-token vpn-auth"
)

# An agent takes these from its server, unless it sets them itself.
CLUSTER_WIDE = _words("airgap-extra-registry disable-default-registry-endpoint pause-image")

# A node that has joined cannot change these, so leaving one out keeps its value.
FIXED = _words("""
    cluster-cidr cluster-dns cluster-domain cluster-init data-dir node-name secrets-encryption service-cidr
""")

# These can change, but a default that crept back would cut nodes off, or set a server against the others.
STICKY = _words("flannel-backend https-listen-port secrets-encryption-provider")

# A server that differs from the others in one of these is refused, or breaks the cluster's network.
MUST_AGREE = _words("""
    cluster-cidr cluster-dns cluster-domain disable-cloud-controller disable-helm-controller disable-network-policy
    egress-selector-mode embedded-registry flannel-backend flannel-external-ip flannel-ipv6-masq https-listen-port
    secrets-encryption secrets-encryption-provider service-cidr supervisor-metrics
""")

RESERVED = {
    **dict.fromkeys(
        ("token", "token-file", "agent-token", "agent-token-file"), "The role makes the tokens; see k3s_token."
    ),
    **dict.fromkeys(("node-name", "with-node-id"), "Use k3s_node_name."),
    **dict.fromkeys(("cluster-reset", "cluster-reset-restore-path"), "It would reset the cluster at every start."),
    **dict.fromkeys(("config", "write-kubeconfig", "private-registry"), "The role relies on the default path."),
    **dict.fromkeys(("rootless", "disable-agent", "disable-apiserver"), "The role does not support that mode."),
    "server": "The role points nodes at their servers, or at k3s_fixed_address.",
}
