"""Neutron's part in a machine: its networks, security groups, ports and floating IP."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..._base.errors import NotFound, Unreachable
from .contract import OWNER_TAG, Launch, Machine
from .openstack_names import one_named, the_only
from .openstack_session import Call, Json, Session

_NETWORKS = Call("network", "GET", "/networks", "get_network")
_SUBNETS = Call("network", "GET", "/subnets", "get_subnet")
_GROUPS = Call("network", "GET", "/security-groups", "get_security_group")
_PORTS = Call("network", "GET", "/ports", "get_port")
_CREATE_PORT = Call("network", "POST", "/ports", "create_port")
_DELETE_PORT = Call("network", "DELETE", "/ports/{}", "delete_port")
_FLOATING_IPS = Call("network", "GET", "/floatingips", "get_floatingip")
_CREATE_FLOATING_IP = Call("network", "POST", "/floatingips", "create_floatingip")
_MOVE_FLOATING_IP = Call("network", "PUT", "/floatingips/{}", "update_floatingip")
_DELETE_FLOATING_IP = Call("network", "DELETE", "/floatingips/{}", "delete_floatingip")
_EXTERNAL = "router:external"


class Interface(NamedTuple):
    """`subnet` is set only where the network has others that Neutron might choose instead."""

    network: str
    subnet: str | None = None


class Networks:
    def __init__(self, session: Session) -> None:
        self._session = session

    def interfaces(self, wanted: Sequence[str]) -> list[Interface]:
        networks = self._usable(_NETWORKS, "networks")
        if not wanted:
            inner = [network for network in networks if not network.get(_EXTERNAL)]
            choices = inner or [network for network in networks if network.get("shared")]
            return [Interface(the_only("networks for a machine", choices, "subnets")["id"])]
        ids = {network["id"] for network in networks}
        subnets = [subnet for subnet in self._session.items(_SUBNETS, "subnets") if subnet["network_id"] in ids]
        interfaces = []
        for name in wanted:
            # A network and its subnet often share a name.
            is_network = any(name in (network["id"], network.get("name")) for network in networks)
            found = one_named("network or subnet", name, networks if is_network else networks + subnets)
            network = found.get("network_id") or found["id"]
            alike = [s for s in subnets if (s["network_id"], s["ip_version"]) == (network, found.get("ip_version"))]
            interfaces.append(Interface(network, found["id"] if len(alike) > 1 else None))
        return list(dict.fromkeys(interfaces))

    def security_groups(self, wanted: Sequence[str]) -> list[str]:
        groups = self._usable(_GROUPS, "security_groups") if wanted else []
        return sorted({one_named("security group", name, groups)["id"] for name in wanted})

    def floating_network(self, launch: Launch) -> str | None:
        # A node's `assign_public_ip: false` outweighs the network that its profile names.
        if launch.assign_public_ip is False or not (launch.assign_public_ip or launch.floating_network):
            return None
        external = [network for network in self._usable(_NETWORKS, "networks") if network.get(_EXTERNAL)]
        if launch.floating_network:
            return str(one_named("external network", launch.floating_network, external)["id"])
        return str(the_only("external networks", external, "floating_network")["id"])

    def attachment(self, interface: Interface, groups: list[str], launch: Launch) -> Json:
        """An entry of the create call's `networks`. Nova takes no subnet, so choosing one takes a port."""
        if not interface.subnet:
            return {"uuid": interface.network}
        for port in self._made_for(launch.owner, _PORTS, "ports"):
            if not port["device_id"] and any(ip["subnet_id"] == interface.subnet for ip in port["fixed_ips"]):
                self._delete(_DELETE_PORT, port["id"])  # An earlier attempt left it.
        port = {
            "name": launch.name,
            "description": _mark(launch.owner),
            "network_id": interface.network,
            "fixed_ips": [{"subnet_id": interface.subnet}],
            # Nova applies the server's groups only to the ports that it makes itself.
            **({"security_groups": groups} if groups else {}),
        }
        return {"port": self._session.send(_CREATE_PORT, {"port": port})["port"]["id"]}

    def discard(self, attachments: Sequence[Json]) -> None:
        for attachment in attachments:
            if "port" in attachment:
                self._delete(_DELETE_PORT, attachment["port"])

    def public_address(self, machine: Machine, network: str, owner: str) -> str:
        """The machine's address on that external network, made if it has none."""
        ports = [p for p in self._session.items(_PORTS, "ports", device_id=machine.id) if p["device_id"] == machine.id]
        addresses = [(port, ip["ip_address"]) for port in ports for ip in port["fixed_ips"] if "." in ip["ip_address"]]
        if not addresses:
            raise Unreachable(
                f"Neutron lists no IPv4 address of the server {machine.id} to lead a floating IP to. "
                "Check `subnets`, and run again."
            )
        for port, address in addresses:
            if port["network_id"] == network:
                return str(address)
            for floating in self._session.items(_FLOATING_IPS, "floatingips", port_id=port["id"]):
                if floating["port_id"] == port["id"]:
                    return str(floating["floating_ip_address"])
        port, address = min(addresses, key=lambda pair: pair[1] != machine.private_ip)
        target = {"port_id": port["id"], "fixed_ip_address": address}
        call, body = _CREATE_FLOATING_IP, {**target, "floating_network_id": network, "description": _mark(owner)}
        for spare in self._made_for(owner, _FLOATING_IPS, "floatingips"):
            if not spare["port_id"] and spare["floating_network_id"] == network:
                call, body = _MOVE_FLOATING_IP.of(spare["id"]), target
        return str(self._session.send(call, {"floatingip": body})["floatingip"]["floating_ip_address"])

    def release(self, owner: str) -> None:
        for floating in self._made_for(owner, _FLOATING_IPS, "floatingips"):
            self._delete(_DELETE_FLOATING_IP, floating["id"])
        for port in self._made_for(owner, _PORTS, "ports"):
            self._delete(_DELETE_PORT, port["id"])

    def _usable(self, call: Call, key: str) -> list[Json]:
        """An admin is shown those of every project."""
        items = self._session.items(call, key)
        return [item for item in items if self._is_own(item) or item.get("shared") or item.get(_EXTERNAL)]

    def _made_for(self, owner: str, call: Call, key: str) -> list[Json]:
        # Neutron may ignore a filter, and what is found here gets deleted.
        items = self._session.items(call, key, description=_mark(owner))
        return [item for item in items if item.get("description") == _mark(owner) and self._is_own(item)]

    def _is_own(self, item: Json) -> bool:
        return self._session.project in (item.get("project_id"), item.get("tenant_id"))

    def _delete(self, call: Call, resource_id: str) -> None:
        with suppress(NotFound):
            self._session.send(call.of(resource_id))


def _mark(owner: str) -> str:
    return f"{OWNER_TAG}={owner}"
