"""Neutron's part in a machine: its networks, security groups, ports and floating IP."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from ...._base.errors import InvalidInput, NotFound, Unreachable
from ..contract import OWNER_TAG, Ingress, Launch, Machine
from .connection import Region, fields, listed
from .names import Json, one_named, the_only

# The aliases of the optional parts of Neutron that matter here.
_FLOATING_IPS, _SECURITY_GROUPS, _DESCRIPTIONS = "router", "security-group", "standard-attr-description"
_PORT_SECURITY = "port-security"
_EXTERNAL = "router:external"


class Interface(NamedTuple):
    """`subnet` is set only where the network has others that Neutron might choose instead."""

    network: str
    subnet: str | None
    port_security: bool


class Networks:
    def __init__(self, region: Region) -> None:
        self._region = region

    def interfaces(self, wanted: Sequence[str]) -> list[Interface]:
        networks = self._usable(self._neutron.networks())
        if not wanted:
            networks = [network for network in networks if network["subnets"]]
            inner = [network for network in networks if not network.get(_EXTERNAL)]
            choices = inner or [network for network in networks if network.get("shared")]
            return [self._interface(the_only("networks for a machine", choices, "subnets"))]
        by_id = {network["id"]: network for network in networks}
        subnets = [subnet for subnet in listed(self._neutron.subnets()) if subnet["network_id"] in by_id]
        interfaces = []
        for name in wanted:
            # A network and its subnet often share a name.
            is_network = any(name in (network["id"], network.get("name")) for network in networks)
            found = one_named("network or subnet", name, networks if is_network else networks + subnets)
            network = found.get("network_id") or found["id"]
            alike = [s for s in subnets if (s["network_id"], s["ip_version"]) == (network, found.get("ip_version"))]
            interfaces.append(self._interface(by_id[network], found["id"] if len(alike) > 1 else None))
        return list(dict.fromkeys(interfaces))

    def security_groups(self, wanted: Sequence[str], interfaces: Sequence[Interface]) -> list[str]:
        if wanted and not self._has(_SECURITY_GROUPS):
            raise InvalidInput("This OpenStack has no security groups. Leave `security_groups` out.")
        # Nova would accept the request, try every host, and then report a shortage.
        if wanted and (unguarded := [each.network for each in interfaces if not each.port_security]):
            raise InvalidInput(
                f"The network {unguarded[0]} has port security off, so it takes no security group. "
                "Set `security_groups: []`, or name another network in `subnets`."
            )
        groups = self._usable(self._neutron.security_groups()) if wanted else []
        return sorted({one_named("security group", name, groups)["id"] for name in wanted})

    def ingress(self, launch: Launch) -> list[Ingress] | None:
        if not self._has(_SECURITY_GROUPS):
            return None
        if not all(interface.port_security for interface in self.interfaces(launch.subnets)):
            return None
        known = self._usable(self._neutron.security_groups())
        named = [one_named("security group", name, known) for name in launch.security_groups]
        groups = named or [group for group in known if group.get("name") == "default" and self._is_own(group)]
        ids = {group["id"] for group in groups}
        rules = [
            Ingress(rule["port_range_min"] or 0, rule["port_range_max"] or 65535, rule["remote_group_id"] in ids)
            for group in groups
            for rule in group["security_group_rules"]
            if rule["direction"] == "ingress" and rule["protocol"] in (None, "tcp", "6", "0")
        ]
        return rules if groups else None

    def floating_network(self, launch: Launch) -> str | None:
        # A node's `assign_public_ip: false` outweighs the network that its profile names.
        if launch.assign_public_ip is False or not (launch.assign_public_ip or launch.floating_network):
            return None
        external = [network for network in self._usable(self._neutron.networks()) if network.get(_EXTERNAL)]
        if launch.floating_network:
            network = one_named("external network", launch.floating_network, external)["id"]
        else:
            network = the_only("external networks", external, "floating_network")["id"]
        lacking = [extension for extension in (_FLOATING_IPS, _DESCRIPTIONS) if not self._has(extension)]
        if lacking and all(interface.network != network for interface in self.interfaces(launch.subnets)):
            raise InvalidInput(
                f"This OpenStack lacks Neutron's extension {lacking[0]}, so no floating IP can be made and found "
                "again. Name a network that you can reach in `subnets`, and set `assign_public_ip: false`."
            )
        return str(network)

    def attachment(self, interface: Interface, groups: list[str], launch: Launch) -> Json:
        """An entry of the create call's `networks`. Nova takes no subnet, so choosing one takes a port."""
        if not interface.subnet:
            return {"uuid": interface.network}
        for port in self._made_for(launch.owner, self._ports):
            if not port["device_id"] and any(ip["subnet_id"] == interface.subnet for ip in port["fixed_ips"]):
                self._delete_port(port["id"])  # An earlier attempt left it.
        port = {
            "name": launch.name,
            **self._marked(launch.owner),
            "network_id": interface.network,
            "fixed_ips": [{"subnet_id": interface.subnet}],
            # Nova applies the server's groups only to the ports that it makes itself.
            **({"security_groups": groups} if groups else {}),
        }
        return {"port": fields(self._neutron.create_port(**port))["id"]}

    def discard(self, attachments: Sequence[Json]) -> None:
        for attachment in attachments:
            if "port" in attachment:
                self._delete_port(attachment["port"])

    def public_address(self, machine: Machine, network: str, owner: str) -> str:
        """The machine's address on that external network, made if it has none."""
        ports = [p for p in self._ports(device_id=machine.id) if p["device_id"] == machine.id]
        addresses = [(port, ip["ip_address"]) for port in ports for ip in port["fixed_ips"] if "." in ip["ip_address"]]
        if not addresses:
            raise Unreachable(
                f"Neutron lists no IPv4 address of the server {machine.id} to lead a floating IP to. "
                "Check `subnets`, and run again."
            )
        for port, address in addresses:
            if port["network_id"] == network:
                return str(address)
            for floating in self._floating_ips(port_id=port["id"]):
                if floating.get("port_id") == port["id"]:
                    return str(floating["floating_ip_address"])
        port, address = min(addresses, key=lambda pair: pair[1] != machine.private_ip)
        target = {"port_id": port["id"], "fixed_ip_address": address}
        for spare in self._made_for(owner, self._floating_ips):
            if not spare.get("port_id") and spare["floating_network_id"] == network:
                made = self._neutron.update_ip(spare["id"], **target)
                break
        else:
            made = self._neutron.create_ip(floating_network_id=network, description=_mark(owner), **target)
        return str(fields(made)["floating_ip_address"])

    def release(self, owner: str) -> None:
        for floating in self._made_for(owner, self._floating_ips) if self._has(_DESCRIPTIONS) else ():
            with suppress(NotFound):
                self._neutron.delete_ip(floating["id"])
        for port in self._made_for(owner, self._ports):
            self._delete_port(port["id"])

    @property
    def _neutron(self) -> Any:
        return self._region.network

    @cached_property
    def _extensions(self) -> set[str]:
        return {extension.alias for extension in self._neutron.extensions()}

    def _has(self, extension: str) -> bool:
        return extension in self._extensions

    def _interface(self, network: Json, subnet: str | None = None) -> Interface:
        if not network["subnets"]:
            raise InvalidInput(
                f"The network {network.get('name') or network['id']} has no subnet, so Nova starts no server on it. "
                "Add one, or name another network in `subnets`."
            )
        # Without the extension, port security cannot be turned off, though the SDK then says that it is.
        return Interface(network["id"], subnet, network["port_security_enabled"] or not self._has(_PORT_SECURITY))

    def _ports(self, **filters: str) -> list[Json]:
        return listed(self._neutron.ports(**filters))

    def _floating_ips(self, **filters: str) -> list[Json]:
        try:
            return listed(self._neutron.ips(**filters))
        except NotFound:
            return []  # A cloud with only provider networks has no such list.

    def _usable(self, resources: Iterable[Any]) -> list[Json]:
        """An admin is shown those of every project."""
        return [item for item in listed(resources) if self._is_own(item) or item.get("shared") or item.get(_EXTERNAL)]

    def _marked(self, owner: str) -> dict[str, str]:
        return {"description" if self._has(_DESCRIPTIONS) else "name": _mark(owner)}

    def _made_for(self, owner: str, listing: Callable[..., list[Json]]) -> list[Json]:
        # Neutron may ignore a filter, and what is found here gets deleted.
        mark = self._marked(owner)
        return [item for item in listing(**mark) if mark.items() <= item.items() and self._is_own(item)]

    def _is_own(self, item: Json) -> bool:
        return self._region.project in (item.get("project_id"), item.get("tenant_id"))

    def _delete_port(self, port: str) -> None:
        with suppress(NotFound):
            self._neutron.delete_port(port)


def _mark(owner: str) -> str:
    return f"{OWNER_TAG}={owner}"
