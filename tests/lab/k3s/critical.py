"""The settings in which a joining server must agree with its peer."""

from .journal import Fatal, log
from .peer import Refused

_DEFAULTS = {
    "cluster-domain": "cluster.local",
    "egress-selector-mode": "agent",
    "flannel-backend": "vxlan",
    "secrets-encryption-provider": "aescbc",
}
_SWITCHES = (
    "disable-cloud-controller",
    "disable-helm-controller",
    "disable-network-policy",
    "embedded-registry",
    "flannel-external-ip",
    "flannel-ipv6-masq",
    "secrets-encryption",
    "supervisor-metrics",
)


def settings(config):
    return {
        **{key: config.get(key, default) for key, default in _DEFAULTS.items()},
        **{key: config.is_on(key) for key in _SWITCHES},
        "cluster-cidr": ",".join(map(str, config.cluster_cidrs())),
        "service-cidr": ",".join(map(str, config.service_cidrs())),
        "cluster-dns": config.split("cluster-dns") or [str(config.service_cidrs()[0][10])],
        "disable-service-lb": "servicelb" in config.split("disable"),
    }


def for_nodes(config):
    return {**settings(config), "disable-kube-proxy": config.is_on("disable-kube-proxy")}


def compare(config, peer):
    try:
        theirs = peer.ask("/v1-k3s/config")
    except Refused as refusal:
        log("warning", f"Skipping cluster configuration validation: {refusal}")
        return
    if differing := [key for key, value in settings(config).items() if theirs[key] != value]:
        for key in differing:
            log("warning", f"critical configuration mismatched: {key}")
        raise Fatal("failed to validate server configuration: critical configuration value mismatch between servers")
