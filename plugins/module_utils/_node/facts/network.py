"""Addresses, routes, ports in use, and whether another host answers."""

from __future__ import annotations

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from ..._base.errors import Refused
from ..._base.files import text_or_empty
from ..network import layout, wireguard
from ..network.model import Managed
from .model import Address, NetworkFacts

_STATE_WHEN_BOUND = {"tcp": "0A", "udp": "07"}
_KUBELET_PORT = 10250


def describe(root: Path, ask: Callable[..., str]) -> NetworkFacts:
    routes = _ip(ask, "route")
    iptables = re.search(r"v(\d+\.\d+\.\d+)", ask("iptables", "--version"))
    return {
        "addresses": [
            _address(link["ifname"], entry)
            for link in _ip(ask, "address")
            for entry in link.get("addr_info", [])
            if entry.get("scope") == "global"
        ],
        "routes": [
            {
                "interface": route.get("dev"),
                "to": route["dst"],
                "via": route.get("gateway"),
                "ours": route.get("protocol") == layout.ROUTE_PROTOCOL,
            }
            for route in routes
        ],
        "ipv6_default": _ipv6_default(root),
        "nameservers": _nameservers(root),
        "managed": _managed(root, ask),
        "listening": _listening(root),
        "iptables": iptables.group(1) if iptables else None,
    }


def _address(interface: str, entry: Mapping[str, Any]) -> Address:
    address = Address(interface=interface, address=entry["local"], prefix=entry["prefixlen"])
    if entry.get("dynamic"):
        address["dynamic"] = True
    if entry.get("secondary") or entry.get("temporary"):
        address["secondary"] = True
    return address


def first_answer(address: str, ports: Sequence[int], timeout: float) -> dict[str, str]:
    answers = {}
    for port in ports:
        answers[str(port)] = probe(address, port, timeout)
        if answers[str(port)] != "silent":
            break
    return answers


def probe(address: str, port: int, timeout: float) -> str:
    """`open`, `closed` (the host is there, but nothing listens) or `silent`."""
    try:
        socket.create_connection((address, port), timeout).close()
    except ConnectionRefusedError:
        return "closed"
    except OSError:
        return "silent"
    return "open"


def _ip(ask: Callable[..., str], *what: str) -> list[dict[str, Any]]:
    try:
        return list(json.loads(ask("ip", "-j", *what) or "[]"))
    except ValueError:
        raise Refused(
            "This system's iproute2 is too old to print JSON. Move to Ubuntu 20.04, Debian 10, RHEL 8 or later."
        ) from None


def _managed(root: Path, ask: Callable[..., str]) -> Managed | None:
    """What the network role has set up here, and how many seconds ago each peer's key was last heard."""
    if not (root / layout.SCRIPT.lstrip("/")).exists():
        return None
    state = layout.read_state(root)
    nodes = state["settings"].get("nodes", {}) if state["peers"] else {}
    return {
        "settings": state["settings"],
        "peers": state["peers"],
        "public_key": state["public_key"],
        "heard": wireguard.heard(ask),
        "running": _running(nodes),
    }


def _running(nodes: Mapping[str, str]) -> list[str]:
    """Of the site's nodes that a gateway has on record, those whose kubelet answers."""
    with ThreadPoolExecutor(64) as pool:
        answers = pool.map(lambda address: probe(address, _KUBELET_PORT, 2), nodes.values())
        return [name for name, answer in zip(nodes, answers) if answer == "open"]


def _ipv6_default(root: Path) -> str | None:
    # The kernel lists a default route on lo that refuses everything.
    found = re.search(r"^0{32} 00 .* (?!lo$)(\S+)$", text_or_empty(root / "proc/net/ipv6_route"), re.MULTILINE)
    return found[1] if found else None


def _nameservers(root: Path) -> list[str]:
    # The first names systemd-resolved's stub, whether or not that has anyone to ask.
    files = ("etc/resolv.conf", "run/systemd/resolve/resolv.conf")
    listed = re.findall(r"^nameserver\s+(\S+)", "\n".join(text_or_empty(root / name) for name in files), re.MULTILINE)
    return sorted(set(listed) - {"127.0.0.53"})


def _listening(root: Path) -> list[str]:
    ports = set()
    for protocol, state in _STATE_WHEN_BOUND.items():
        table = text_or_empty(root / f"proc/net/{protocol}") + text_or_empty(root / f"proc/net/{protocol}6")
        for port in re.findall(rf"^ *\d+: \w+:(\w{{4}}) \w+:\w{{4}} {state} ", table, re.MULTILINE):
            ports.add(f"{int(port, 16)}/{protocol}")
    return sorted(ports)
