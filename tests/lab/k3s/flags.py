"""The flags of K3s 1.34."""


def _names(text):
    return frozenset(text.split())


AGENT = _names("""
    airgap-extra-registry alsologtostderr bind-address config container-runtime-endpoint data-dir debug
    default-runtime disable-apiserver-lb disable-default-registry-endpoint docker enable-pprof flannel-cni-conf
    flannel-conf flannel-iface image-credential-provider-bin-dir image-credential-provider-config
    image-service-endpoint kube-proxy-arg kubelet-arg lb-server-port log node-external-dns node-external-ip
    node-internal-dns node-ip node-label node-name node-taint nonroot-devices pause-image prefer-bundled-bin
    private-registry protect-kernel-defaults resolv-conf rootless selinux server snapshotter token token-file v
    vmodule vpn-auth vpn-auth-file with-node-id
""")
SERVER_ONLY = _names("""
    advertise-address advertise-port agent-token agent-token-file apiserver-bind-address apiserver-port cluster-cidr
    cluster-dns cluster-domain cluster-init cluster-reset cluster-reset-restore-path datastore-cafile
    datastore-certfile datastore-endpoint datastore-keyfile default-local-storage-path disable disable-agent
    disable-apiserver disable-cloud-controller disable-controller-manager disable-etcd disable-helm-controller
    disable-kube-proxy disable-network-policy disable-scheduler egress-selector-mode embedded-registry etcd-arg
    etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-access-key etcd-s3-bucket etcd-s3-bucket-lookup-type
    etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-insecure etcd-s3-proxy
    etcd-s3-region etcd-s3-retention etcd-s3-secret-key etcd-s3-session-token etcd-s3-skip-ssl-verify
    etcd-s3-timeout etcd-snapshot-compress etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-reconcile-interval
    etcd-snapshot-restrictions
    etcd-snapshot-retention etcd-snapshot-schedule-cron flannel-backend flannel-external-ip flannel-ipv6-masq
    helm-controller-arg helm-job-image https-listen-port kine-tls kube-apiserver-arg kube-cloud-controller-arg
    kube-cloud-controller-manager-arg kube-controller-arg kube-controller-manager-arg kube-scheduler-arg
    secrets-encryption secrets-encryption-provider service-cidr service-node-port-range servicelb-namespace
    supervisor-metrics supervisor-port system-default-registry tls-san tls-san-security write-kubeconfig
    write-kubeconfig-group write-kubeconfig-mode write-kubeconfig-name
""")
SERVER = SERVER_ONLY | (AGENT - {"disable-apiserver-lb"})
OF_COMMAND = {
    "server": SERVER,
    "agent": AGENT,
    "etcd-snapshot": _names("""
        config data-dir debug etcd-server etcd-snapshot-compress etcd-snapshot-dir etcd-snapshot-retention etcd-token
        etcd-s3 name node-name
    """),
    "certificate": _names("config data-dir debug output"),
    "token": _names("data-dir debug new-token server token"),
    "secrets-encrypt": _names("data-dir debug output server token"),
}
# Those that take no value.
SWITCHES = _names("""
    alsologtostderr cluster-init cluster-reset debug disable-agent disable-apiserver disable-apiserver-lb
    disable-cloud-controller disable-controller-manager disable-default-registry-endpoint disable-etcd
    disable-helm-controller disable-kube-proxy disable-network-policy disable-scheduler docker embedded-registry
    enable-pprof etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure etcd-s3-skip-ssl-verify
    etcd-snapshot-compress flannel-external-ip flannel-ipv6-masq kine-tls nonroot-devices prefer-bundled-bin
    protect-kernel-defaults rootless secrets-encryption selinux supervisor-metrics tls-san-security with-node-id
""")
_SHORT = {"c": "config", "d": "data-dir"}
_SHORT_OF_A_NODE = {**_SHORT, "i": "node-ip", "l": "log", "s": "server", "t": "token"}
ALIASES = {
    "server": {**_SHORT_OF_A_NODE, "o": "write-kubeconfig"},
    "agent": _SHORT_OF_A_NODE,
    "etcd-snapshot": {
        **_SHORT,
        "dir": "etcd-snapshot-dir",
        "s": "etcd-server",
        "snapshot-compress": "etcd-snapshot-compress",
        "t": "etcd-token",
    },
    "certificate": {**_SHORT, "o": "output"},
    "token": {**_SHORT, "s": "server", "t": "token"},
    "secrets-encrypt": {**_SHORT, "o": "output", "s": "server", "t": "token"},
}
_NAMED_ALIKE = _names("""
    agent-token agent-token-file apiserver-bind-address apiserver-port cluster-init cluster-reset data-dir
    datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile debug lb-server-port node-name resolv-conf
    selinux supervisor-port system-default-registry token token-file vpn-auth vpn-auth-file
""")
# Any other variable that starts with K3S_ means nothing.
VARIABLES = {
    **{key: f"K3S_{key.upper().replace('-', '_')}" for key in _NAMED_ALIKE},
    "config": "K3S_CONFIG_FILE",
    "server": "K3S_URL",
    "write-kubeconfig": "K3S_KUBECONFIG_OUTPUT",
    **{f"write-kubeconfig-{key}": f"K3S_KUBECONFIG_{key.upper()}" for key in ("group", "mode", "name")},
}
