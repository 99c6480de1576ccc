"""Where the network role keeps its things on a device, and the script that puts them in force at each boot."""

from __future__ import annotations

import json
import shlex
from itertools import product
from pathlib import Path
from typing import Any, Mapping

from ..._base.files import text_or_empty
from ..commands import SYSTEM_PATH
from . import wireguard

SERVICE = "accelfleet-network.service"
UNIT = f"/etc/systemd/system/{SERVICE}"
SCRIPT = "/usr/local/sbin/accelfleet-network"
STATE = "/var/lib/accelfleet/network.json"
DID_NOT_FORWARD = "/var/lib/accelfleet/did-not-forward"
LOCK = "/run/accelfleet-network.lock"
IP_FORWARD = "/proc/sys/net/ipv4/ip_forward"
# Marks a route as ours. The metric loses to a real default route, and beats the dummy one of K3s's air-gap guide.
ROUTE_PROTOCOL = "242"
_ROUTE_METRIC = "900"
# (table, built-in chain); each jumps to a chain of ours.
HOOKS = (("filter", "INPUT"), ("filter", "FORWARD"), ("nat", "POSTROUTING"))
HEADER = "# Managed by accelfleet.core. Changes here are overwritten.\n"

UNIT_TEXT = f"""{HEADER}[Unit]
Description=Tunnel, routes and forwarding for K3s
Wants=network-online.target
After=network-online.target firewalld.service ufw.service
Before=k3s.service k3s-agent.service

[Service]
ExecStartPre={SCRIPT} mend
# A firewall's reload drops our rules, and a network manager's drops our routes.
ExecStart=/bin/sh -c 'while sleep 30; do {SCRIPT} mend; done'
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


def read_state(root: Path) -> dict[str, Any]:
    """Without a record that can be read, a run starts afresh, and keeps the key."""
    try:
        stored = dict(json.loads(text_or_empty(root / STATE.lstrip("/"))))
    except (TypeError, ValueError):
        stored = {}
    return {"settings": {}, "peers": {}, "public_key": None, **stored}


def own_chain(builtin: str) -> str:
    return f"ACCELFLEET-{builtin}"


def chains(settings: Mapping[str, Any], ufw: bool) -> dict[str, list[str]]:
    """Our iptables rules by built-in chain. They come before those of ufw and Docker, which are iptables rules too."""
    forward = settings.get("forward")
    admitted = [
        (f"-i {each['interface']} -s {each['source']} " if each["source"] else "")
        + f"-p {each['protocol']} --dport {each['port']} -j ACCEPT"
        for each in settings.get("admit", ())
    ]
    rules = {"INPUT": admitted if forward or ufw else [], **(_forwarding(forward) if forward else {})}
    return {builtin: lines for builtin, lines in rules.items() if lines}


def _forwarding(forward: Mapping[str, Any]) -> dict[str, list[str]]:
    interface, site, tunnel, uplinks = (forward[key] for key in ("interface", "site", "tunnel", "uplinks"))
    passed, translated = [], []
    if tunnel:
        link = wireguard.INTERFACE
        replies = "-m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT"
        # A record of 0.4.0 has no such list until the next plan.
        passed += [f"-i {link} -d {cidr} -j ACCEPT" for cidr in forward.get("reachable", site)]
        passed += [f"-s {cidr} -o {link} {replies}" for cidr in forward.get("beyond", ())]
        for cidr in site:
            passed += [f"-i {link} -d {cidr} {replies}", f"-i {interface} -s {cidr} -o {link} -j ACCEPT"]
            # Nodes see each other's own addresses, whatever the gateway's NAT rule matches.
            translated += [f"-s {cidr} -d {tunnel} -j ACCEPT", f"-s {tunnel} -d {cidr} -j ACCEPT"]
        passed += [
            f"-i {link} -o {link} -j ACCEPT",
            # The tunnel leads to the cluster's nodes and Services, not to the site's other hosts or networks.
            f"-i {link} -m conntrack ! --ctstate DNAT,ESTABLISHED,RELATED -j DROP",
        ]
        translated.append(f"-s {tunnel} -d {tunnel} -j ACCEPT")
    for uplink, cidr in product(uplinks, site):
        passed += [
            f"-i {interface} -s {cidr} -o {uplink} -j ACCEPT",
            f"-i {uplink} -d {cidr} -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT",
        ]
        translated.append(f"-s {cidr} ! -d {cidr} -o {uplink} -j MASQUERADE")
    return {"FORWARD": passed, "POSTROUTING": translated}


def render_script(settings: Mapping[str, Any], peers: Mapping[str, Any], ufw: bool) -> str:
    lines = [
        f"#!/bin/sh\n{HEADER}# `mend` puts back what is missing. `load` also reloads the peers and the rules.",
        f"set -eu\nexport PATH={SYSTEM_PATH}\nmode=${{1:-mend}}\nexec 9> {LOCK}\nflock 9\n",
    ]
    if settings.get("tunnel"):
        lines.append(wireguard.bring_up(settings["tunnel"], peers))
    rules = chains(settings, ufw)
    lines += [_load_chain(table, builtin, rules[builtin]) for table, builtin in HOOKS if builtin in rules]
    if settings.get("forward"):
        lines.append(f"echo 1 > {IP_FORWARD}\n")
    for route in settings.get("routes", ()):
        words = shlex.join(route_words(route))
        lines.append(f'[ -n "$(ip route show {words})" ] || ip route append {words}')
    return "\n".join(lines).rstrip() + "\n"


def route_words(route: Mapping[str, Any]) -> list[str]:
    via = ["via", route["via"]] if route["via"] else []
    return [route["to"], *via, "dev", route["interface"], "proto", ROUTE_PROTOCOL, "metric", _ROUTE_METRIC]


def _load_chain(table: str, builtin: str, rules: list[str]) -> str:
    chain = own_chain(builtin)
    listing = "".join(f"-A {chain} {rule}\n" for rule in rules)
    hooked = f"iptables -w -t {table} -C {builtin} -j {chain} 2> /dev/null"
    return (
        f'if [ "$mode" = load ] || ! {hooked}; then\n'
        f"    iptables-restore -w --noflush <<'RULES'\n*{table}\n:{chain} - [0:0]\n{listing}COMMIT\nRULES\n"
        f"    {hooked} || iptables -w -t {table} -I {builtin} -j {chain}\n"
        "fi\n"
    )
