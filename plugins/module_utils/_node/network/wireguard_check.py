"""Whether a worker's tunnel leads to its site, and if not, where it ends."""

from __future__ import annotations

import socket
import time
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..._base.findings import Finding
from .. import commands
from ..facts import network
from . import layout, wireguard

# A tunnel in use shakes hands every two minutes.
_FRESH_SECONDS = 180


def check(api: Mapping[str, Any], neighbours: Sequence[Mapping[str, Any]], timeout: float) -> list[Finding]:
    """Each target has a `name`, an `address` and a `port`. A refusal counts, since it came from there."""
    ((gateway, peer),) = layout.read_state(Path("/"))["peers"].items()
    deadline = time.monotonic() + timeout
    while network.probe(api["address"], api["port"], 3) == "silent":
        if time.monotonic() > deadline:
            shook = wireguard.heard(commands.ask).get(peer["public_key"], _FRESH_SECONDS) < _FRESH_SECONDS
            return [explain(gateway, peer["endpoint"], api, shook, _resolves(peer["endpoint"]))]
        time.sleep(0.5)
    remedy = (
        f"Pods will not reach each other until it does. Check that it is up, that it routes the tunnel's range to "
        f"{gateway}, and that no rule of that gateway's own drops forwarded traffic."
    )
    return [
        Finding("tunnel", f"{each['name']} does not answer at {_where(each)}", remedy, blocking=False)
        for each in neighbours
        if network.probe(each["address"], each["port"], 3) == "silent"
    ]


def explain(gateway: str, endpoint: str, api: Mapping[str, Any], shook_hands: bool, resolves: bool) -> Finding:
    host, _, port = endpoint.rpartition(":")
    if shook_hands:
        problem = f"the tunnel to {gateway} is up, but {api['name']} does not answer at {_where(api)}"
        remedy = f"Check that it is up, and that no rule of its own or of {gateway} drops what comes from the tunnel."
    elif not resolves:
        problem = f"the name {host} of the gateway {gateway} does not resolve here"
        remedy = "Set network_endpoint to a name or address that this worker can reach."
    else:
        problem = f"the gateway {gateway} does not answer the handshake at {endpoint}"
        remedy = (
            f"Let UDP port {port} out of this worker's security group and in to the gateway, and forward it on any "
            "router in front of that. If the address is wrong, set network_endpoint."
        )
    return Finding("tunnel", problem, remedy, code="unreachable")


def _where(target: Mapping[str, Any]) -> str:
    return f"{target['address']}:{target['port']}"


def _resolves(endpoint: str) -> bool:
    try:
        return bool(socket.getaddrinfo(endpoint.rpartition(":")[0].strip("[]"), None))
    except OSError:
        return False
