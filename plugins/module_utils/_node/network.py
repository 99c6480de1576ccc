"""Addresses, routes, ports in use, and whether another host answers."""

from __future__ import annotations

import json
import re
import socket
from pathlib import Path
from typing import Any, Callable, Sequence

from .._base.files import text_or_empty

_STATE_WHEN_BOUND = {"tcp": "0A", "udp": "07"}


def describe(root: Path, ask: Callable[..., str]) -> dict[str, Any]:
    routes = json.loads(ask("ip", "-j", "route") or "[]")
    iptables = re.search(r"v(\d+\.\d+\.\d+)", ask("iptables", "--version"))
    return {
        "addresses": [
            {"interface": link["ifname"], "address": entry["local"], "prefix": entry["prefixlen"]}
            for link in json.loads(ask("ip", "-j", "address") or "[]")
            for entry in link.get("addr_info", [])
            if entry.get("scope") == "global"
        ],
        "routes": [{"interface": route.get("dev"), "to": route["dst"]} for route in routes],
        "listening": _listening(root),
        "iptables": iptables.group(1) if iptables else None,
    }


def first_answer(address: str, ports: Sequence[int], timeout: float) -> dict[str, str]:
    answers = {}
    for port in ports:
        answers[str(port)] = _probe(address, port, timeout)
        if answers[str(port)] != "silent":
            break
    return answers


def _probe(address: str, port: int, timeout: float) -> str:
    """`open`, `closed` (the host is there, but nothing listens) or `silent`."""
    try:
        socket.create_connection((address, port), timeout).close()
    except ConnectionRefusedError:
        return "closed"
    except OSError:
        return "silent"
    return "open"


def _listening(root: Path) -> list[str]:
    ports = set()
    for protocol, state in _STATE_WHEN_BOUND.items():
        table = text_or_empty(root / f"proc/net/{protocol}") + text_or_empty(root / f"proc/net/{protocol}6")
        for port in re.findall(rf"^ *\d+: \w+:(\w{{4}}) \w+:\w{{4}} {state} ", table, re.MULTILINE):
            ports.add(f"{int(port, 16)}/{protocol}")
    return sorted(ports)
