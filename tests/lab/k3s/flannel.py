"""flannel's VXLAN back end, for IPv4."""

import json
import secrets
import subprocess
from ipaddress import ip_network
from pathlib import Path

from . import interfaces, kernel
from .files import save
from .iptables import Chains
from .journal import Shutdown, klog

DEVICE = "flannel.1"
PORT = 8472
OVERHEAD = 50
SUBNET_FILE = Path("/run/flannel/subnet.env")
PREFIX = "flannel.alpha.coreos.com"
_JUMPS = [("nat", "-A", "POSTROUTING", "FLANNEL-POSTRTG"), ("filter", "-A", "FORWARD", "FLANNEL-FWD")]


class Flannel:
    """Making one sets up the device. The node's own address plays no part in that."""

    def __init__(self, node, network, interface=None):
        self._name, self._network, self.subnet = node["metadata"]["name"], network, node["spec"]["podCIDR"]
        self._peers = set()
        if not (interface := interface or interfaces.default_interface(4)):
            raise Shutdown("flannel exited: failed to get default interface: unable to find default route")
        if not (found := interfaces.addresses(interface, 4)):
            raise Shutdown(f"flannel exited: failed to find IPv4 address for interface {interface}")
        if kernel.lacks("vxlan"):
            raise Shutdown("flannel exited: failed to register flannel network: operation not supported")
        self.address = min(found, key=lambda each: each.get("dynamic", False))["local"]
        self.mtu = interfaces.ip("link", "show", "dev", interface)[0]["mtu"] - OVERHEAD
        klog("I", "flannel.go:150", f"Using interface with name {interface} and address {self.address}")
        self._mac = self._make_device(interface, _mac_of(node))

    def annotations(self):
        values = {
            "backend-type": "vxlan",
            "backend-data": json.dumps({"VNI": 1, "VtepMAC": self._mac}, separators=(",", ":")),
            "public-ip": self.address,
            "public-ip-overwrite": None,
            "kube-subnet-manager": "true",
        }
        return {f"{PREFIX}/{key}": value for key, value in values.items()}

    def write_subnet_file(self):
        gateway = f"{ip_network(self.subnet)[1]}/{ip_network(self.subnet).prefixlen}"
        values = {"NETWORK": self._network, "SUBNET": gateway, "MTU": self.mtu, "IPMASQ": "true"}
        save(SUBNET_FILE, "".join(f"FLANNEL_{key}={value}\n" for key, value in values.items()), 0o644)

    def masquerade(self):
        network, subnet = self._network, self.subnet
        leaving = [
            "-m mark --mark 0x4000/0x4000 -j RETURN",
            f"-s {subnet} -d {network} -j RETURN",
            f"-s {network} -d {subnet} -j RETURN",
            f"! -s {network} -d {subnet} -j RETURN",
            f"-s {network} ! -d 224.0.0.0/4 -j MASQUERADE --random-fully",
            f"! -s {network} -d {network} -j MASQUERADE --random-fully",
        ]
        passing = [f"-s {network} -j ACCEPT", f"-d {network} -j ACCEPT"]
        chains = Chains(_JUMPS)
        chains.set({"nat": {"FLANNEL-POSTRTG": leaving}, "filter": {"FLANNEL-FWD": passing}})
        return chains

    def follow(self, api):
        for nodes in api.follow("/api/v1/nodes"):
            self.connect(nodes)

    def connect(self, nodes):
        """A route, a neighbour and an FDB entry for each peer."""
        peers = {_peer(node) for node in nodes if node["metadata"]["name"] != self._name} - {None}
        routes, entries = [], []
        for verb, changed in (("delete", self._peers - peers), ("replace", peers - self._peers)):
            for subnet, address, mac in changed:
                gateway = ip_network(subnet)[0]
                routes.append(f"neighbour {verb} {gateway} lladdr {mac} dev {DEVICE} nud permanent")
                routes.append(f"route {verb} {subnet} via {gateway} dev {DEVICE} onlink")
                entries.append(f"fdb {verb} {mac} dev {DEVICE} dst {address} self permanent")
        self._peers = peers
        if routes and (error := _batch("bridge", entries) + _batch("ip", routes)):
            klog("E", "vxlan_network.go:235", f"failed to add vxlanRoute: {error}")

    def _make_device(self, interface, mac):
        """One that fits stays, so that a restart does not cut the pods off. Returns its MAC."""
        commands = []
        present = next(iter(interfaces.ip("-details", "link", "show", "dev", DEVICE)), {})
        settings = present.get("linkinfo", {}).get("info_data", {})
        if (settings.get("local"), settings.get("link")) == (self.address, interface):
            mac = present["address"]
        else:
            mac = mac or f"02:{secrets.token_bytes(5).hex(':')}"
            vxlan = f"id 1 local {self.address} dev {interface} dstport {PORT} nolearning"
            commands += [f"link delete {DEVICE}"] * bool(present)
            commands.append(f"link add {DEVICE} address {mac} type vxlan {vxlan}")
        own = str(ip_network(self.subnet)[0])
        if present and not commands:
            stale = [each["local"] for each in interfaces.addresses(DEVICE, 4) if each["local"] != own]
            commands += [f"address delete {address}/32 dev {DEVICE}" for address in stale]
        commands += [f"address replace {own}/32 dev {DEVICE}", f"link set {DEVICE} mtu {self.mtu} up"]
        if error := _batch("ip", commands):
            raise Shutdown(f"flannel exited: failed to register flannel network: {error}")
        return mac


def _peer(node):
    address = node["metadata"].get("annotations", {}).get(f"{PREFIX}/public-ip")
    peer = node["spec"].get("podCIDR"), address, _mac_of(node)
    return peer if all(peer) else None


def _mac_of(node):
    return json.loads(node["metadata"].get("annotations", {}).get(f"{PREFIX}/backend-data", "{}")).get("VtepMAC")


def _batch(program, commands):
    """What went wrong, if anything."""
    text = "".join(f"{command}\n" for command in commands)
    result = subprocess.run([program, "-force", "-batch", "-"], input=text, capture_output=True, text=True)
    return " ".join(result.stderr.split()) if result.returncode else ""
