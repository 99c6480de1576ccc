"""Which clusters an inventory describes, and whether a run on them can make sense."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..._base.errors import InvalidInput

DEFAULT_CLUSTER = "k3s"
_CLUSTER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


@dataclass(frozen=True)
class Member:
    host: str
    role: str
    cluster: str
    address: str
    # Its Node, unless an adopted K3s has kept another name.
    node: str
    gateway: str | None


def clusters_to_work_on(members: Iterable[Member], targeted: Collection[str]) -> dict[str, dict[str, Any]]:
    """Each cluster with a targeted host. `peers` has all its addresses."""
    by_cluster: dict[str, list[Member]] = {}
    for member in members:
        by_cluster.setdefault(member.cluster, []).append(member)
    if not by_cluster:
        raise InvalidInput(
            "The inventory has no host in k3s_servers or k3s_agents. "
            "Pass a *.devices.yml file with -i, or an inventory with those two groups. In one of k3s-ansible's, "
            "server_group and agent_group name the groups, if they are not server and agent, or master and node. "
            "This playbook reaches hosts over SSH, so it is not for a cluster that is only registered."
        )
    chosen = {name: group for name, group in by_cluster.items() if any(member.host in targeted for member in group)}
    if not chosen:
        raise InvalidInput("No host in k3s_servers or k3s_agents is left to work on. Check --limit.")
    if faults := [fault for name, group in chosen.items() for fault in _faults(name, group)]:
        raise InvalidInput("\n".join(faults))
    return {
        name: {
            "name": name,
            "servers": [member.host for member in group if member.role == "server"],
            "server_addresses": [member.address for member in group if member.role == "server"],
            "hosts": [member.host for member in group],
            "peers": [member.address for member in group],
        }
        for name, group in chosen.items()
    }


def check_sources(faults: Collection[str], unread: Mapping[str, bool]) -> None:
    """Ansible only warns about a source that it cannot read. `unread` says of each such source whether it exists."""
    lines = [f"{source}: its faults are listed above, and in accelfleet_inventory_faults." for source in faults]
    lines += [f"{source}: {_why_unread(source, exists)}" for source, exists in unread.items() if source not in faults]
    if lines:
        raise InvalidInput("\n".join(["The inventory has faults, so nothing was changed.", *lines]))


def _why_unread(source: str, exists: bool) -> str:
    if not exists:
        return "there is no such file. Check the path."
    if source.endswith(("devices.yml", "devices.yaml")):
        return "could not be read. It needs valid YAML with the line `plugin: accelfleet.core.devices`."
    return (
        "could not be read as an inventory. A table or manifest goes under `manifests` in a file "
        "whose name ends in devices.yml; pass that file."
    )


def _faults(name: str, group: list[Member]) -> list[str]:
    servers = [member.host for member in group if member.role == "server"]
    faults = [
        f"{member.host} is in both k3s_servers and k3s_agents. Keep it in one."
        for member in group
        if member.role == "agent" and member.host in servers
    ]
    if not _CLUSTER_NAME.fullmatch(name):
        faults.append(f"k3s_cluster is {name!r} on {group[0].host}. Use letters, digits, '.', '_' and '-'.")
    if not servers:
        faults.append(f"Cluster {name} has no server. Put one of its hosts in k3s_servers, or correct k3s_cluster.")
    return faults
