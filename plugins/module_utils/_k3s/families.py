"""IPv4, IPv6 or both: K3s exits unless its two ranges have the same families, and the node an address of each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from .._base.findings import Finding
from .._node.facts.model import Address, NetworkFacts
from . import addresses
from .config import SERVER_DEFAULTS, Config

_DEFAULT_RANGES = {4: SERVER_DEFAULTS, 6: {"cluster-cidr": ["fd00:42::/56"], "service-cidr": ["fd00:43::/112"]}}

Ranges = Mapping[str, list[str]]


def family(text: str) -> int:
    return 6 if ":" in text else 4


def ranges(config: Config, address: str) -> dict[str, list[str]]:
    """A range that is not set follows the other one, or else the node's address."""
    given = {key: config[key] for key in SERVER_DEFAULTS if config.get(key)}
    leading = next((cidrs[0] for cidrs in given.values()), address)
    return {**_DEFAULT_RANGES[family(leading)], **given}


def node_addresses(own: Address, of_cluster: Ranges, network: NetworkFacts, before: Sequence[str]) -> list[str]:
    """One of each of the cluster's families that `own`'s interface has, in the cluster's order. At least one."""
    there = on_interface(network, own["interface"])
    kept = [address for address in before if addresses.entry_for(network, address)]
    return _one_of_each([own["address"], *kept, *there], _of(of_cluster["cluster-cidr"])) or [own["address"]]


def on_interface(network: NetworkFacts, interface: str) -> list[str]:
    """What K3s takes for node-ip from flannel-iface."""
    # A temporary IPv6 address would be gone tomorrow.
    lasting = (it for it in network["addresses"] if it["interface"] == interface and not it.get("secondary"))
    return _one_of_each([entry["address"] for entry in lasting], (4, 6))


def beside(network: NetworkFacts, others: Sequence[str]) -> list[str]:
    """The node's addresses whose subnet holds one of `others`."""
    subnets = {it["address"]: addresses.parse([f"{it['address']}/{it['prefix']}"])[0] for it in network["addresses"]}
    return [address for other in addresses.parse(others) for address, subnet in subnets.items() if subnet.holds(other)]


def chosen_by_k3s(config: Config, network: NetworkFacts) -> list[str]:
    """The addresses of a node with this config. Without a setting, K3s follows the default route."""
    if config.get("node-ip") or config.get("flannel-iface"):
        return list(config.get("node-ip") or on_interface(network, config["flannel-iface"]))
    routed = [it["interface"] for it in network["routes"] if it["to"] == "default"]
    found = next(filter(None, (on_interface(network, interface or "") for interface in routed)), [])
    over_ipv6 = [it for it in on_interface(network, network.get("ipv6_default") or "") if family(it) == 6]
    return _one_of_each([*found, *over_ipv6], (4, 6))


def check(node_ips: Sequence[str], of_cluster: Ranges) -> list[Finding]:
    pods, services = of_cluster["cluster-cidr"], of_cluster["service-cidr"]
    if _of(pods) != _of(services):
        problem = f"cluster-cidr {','.join(pods)} and service-cidr {','.join(services)} differ in their IP families"
        remedy = "Give both the same families, in the same order, in k3s_config."
        return [Finding("address", problem, remedy, code="invalid_input")]
    return [
        Finding(
            "address",
            f"the cluster has IPv{lacking} pods, and this node only the address {','.join(node_ips)}",
            f"Give its interface an IPv{lacking} address, or name one of each family as node-ip in k3s_config.",
        )
        for lacking in _of(pods)
        if lacking not in _of(node_ips)
    ]


def _of(texts: Iterable[str]) -> list[int]:
    return list(dict.fromkeys(map(family, texts)))


def _one_of_each(candidates: Sequence[str], families: Iterable[int]) -> list[str]:
    return [found for each in families if (found := next((it for it in candidates if family(it) == each), None))]
