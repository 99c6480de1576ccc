"""The config that each node starts with after a restore: its own where it has one, else the backup's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.findings import Finding
from ..._k3s import addresses, families
from ..._k3s.config import api_port, for_version, https_url
from ..._node.k3s.layout import LEFT_TO_K3S
from ..backup.model import Manifest
from .model import Config, Host

_SERVER_TOKEN = "/etc/rancher/k3s/server-token"
# The data was written under these, and cannot be read or routed under others.
_BOUND_TO_DATA = (
    *("cluster-cidr", "cluster-dns", "cluster-domain", "service-cidr"),
    *("secrets-encryption", "secrets-encryption-provider"),
)
_OF_ONE_DEVICE = ("node-external-ip", "node-external-dns", "node-internal-dns", "bind-address")


def for_hosts(
    manifest: Manifest, founder: Host, servers: Sequence[Host], agents: Sequence[Host], version: str
) -> tuple[dict[str, Config], Config | None, list[Finding]]:
    """Each host's config, the founder's second one if SQLite must become etcd, and what stands in the way."""
    own = {host: _own_config(manifest, host, version) for host in servers}
    if lost := [host for host, config in own.items() if not config]:
        remedy = "Correct the device's privateIp, or k3s_node_ip."
        return (
            {},
            None,
            [
                Finding(
                    host.name,
                    f"no interface has {host.node_ip or 'an address'} with each IP family of the cluster",
                    remedy,
                )
                for host in lost
            ],
        )
    url = _url(own[founder])
    configs = {
        host.name: {**_alone(config), "server": url, "token-file": _SERVER_TOKEN} for host, config in own.items()
    }
    first = _alone(own[founder])
    with_etcd = {**first, "cluster-init": True}
    is_etcd = manifest["datastore"] == "etcd"
    configs[founder.name] = with_etcd if is_etcd else first
    # Told to found an etcd cluster at once, K3s would make new certificate authorities before it read the file.
    grows = not is_etcd and (len(servers) > 1 or first != own[founder])
    gone = {*map(_url, manifest["servers"].values())} - {*map(_url, own.values())}
    for host in agents:
        config = host.k3s["config"]
        configs[host.name] = {**config, "server": url} if config.get("server") in gone else {**config}
    return configs, with_etcd if grows else None, []


def _own_config(manifest: Manifest, host: Host, version: str) -> Config:
    source = manifest["servers"][manifest["node"]]
    if host.k3s["config"]:
        # Also where the backup has one unset: K3s would encrypt with a key that it never saves to that datastore.
        free = {key: value for key, value in host.k3s["config"].items() if key not in _BOUND_TO_DATA}
        if LEFT_TO_K3S in free:
            free[LEFT_TO_K3S] = [key for key in free[LEFT_TO_K3S] if key in ("advertise-address", "node-ip")]
        bound = {key: source[key] for key in _BOUND_TO_DATA if key in source}
        return for_version(free | bound, version, host.facts["cgroup"]["version"])
    borrowed = {key: value for key, value in source.items() if key not in _OF_ONE_DEVICE}
    config = {**manifest["servers"].get(host.node_name, borrowed), "node-name": host.node_name}
    config.pop(LEFT_TO_K3S, None)
    network, before = host.facts["network"], config.get("node-ip", [])
    entry = addresses.entry_for(network, host.node_ip) if host.node_ip else addresses.own_address(network, before)
    if entry is None:
        return {}
    ranges = families.ranges(config, entry["address"])
    own = families.node_addresses(entry, ranges, network, before)
    if families.check(own, ranges):
        return {}
    if set(own) - set(before):
        config |= {"node-ip": own, "advertise-address": own[0]}
    entry = addresses.entry_for(network, own[0]) or entry
    return for_version({**config, "flannel-iface": entry["interface"]}, version, host.facts["cgroup"]["version"])


def _alone(config: Mapping[str, Any]) -> Config:
    return {key: value for key, value in config.items() if key not in ("server", "cluster-init")}


def _url(config: Mapping[str, Any]) -> str:
    return https_url(next(iter(config.get("node-ip", [])), config.get("advertise-address", "")), api_port(config))
