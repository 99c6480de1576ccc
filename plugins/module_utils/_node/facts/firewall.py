"""Which firewall runs, and what it already lets in."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable

from ..._base.files import text_or_empty
from .. import way_back
from ..firewall import port_filter
from . import rulesets
from .model import Filtering, Firewalld, FirewallFacts, Ufw, UfwRule, Zone

_UFW_TUPLE = re.compile(r"^### tuple ### (.*)$", re.MULTILINE)
_UFW_INCOMING = re.compile(r"([a-z_-]+) (\S+) (\S+) (?:0\.0\.0\.0|::)/0 any (\S+) in(?: comment=([0-9a-f]+))?")


def describe(root: Path, ask: Callable[..., str]) -> FirewallFacts:
    return {"ufw": _ufw(root), "firewalld": _firewalld(ask)}


def filtering(root: Path, ask: Callable[..., str], firewalls: FirewallFacts) -> Filtering:
    ufw, firewalld = firewalls["ufw"], firewalls["firewalld"]
    lenient = re.search(r"^DEFAULT_INPUT_POLICY=.?ACCEPT", text_or_empty(root / "etc/default/ufw"), re.MULTILINE)
    return {
        "by_firewall": bool(ufw and not lenient) or bool(firewalld and firewalld["default_zone"] != "trusted"),
        "ours": port_filter.describe(root, ask),
        "others": rulesets.describe(root, ask, firewalls),
        "unconfirmed": str(script) if (script := way_back.pending(root)) else None,
    }


def _ufw(root: Path) -> Ufw | None:
    enabled = re.search(r"^ENABLED=yes", text_or_empty(root / "etc/ufw/ufw.conf"), re.MULTILINE)
    if not enabled or not (root / "usr/sbin/ufw").exists():
        return None
    saved = text_or_empty(root / "etc/ufw/user.rules") + text_or_empty(root / "etc/ufw/user6.rules")
    rules, last_denial = [], 0
    for position, text in enumerate(_UFW_TUPLE.findall(saved), 1):
        if text.startswith(("deny", "reject", "limit")):
            last_denial = position
        if found := _UFW_INCOMING.fullmatch(text):
            action, protocol, port, source, note = found.groups("")
            comment = bytes.fromhex(note).decode(errors="replace")
            rules.append(
                UfwRule(position=position, action=action, source=source, port=port, protocol=protocol, comment=comment)
            )
    return {"rules": rules, "last_denial": last_denial}


def _firewalld(ask: Callable[..., str]) -> Firewalld | None:
    default_zone = ask("firewall-cmd", "--get-default-zone")
    if not default_zone:
        return None
    return {
        "default_zone": default_zone,
        "runtime": _zones(ask("firewall-cmd", "--list-all-zones")),
        "permanent": _zones(ask("firewall-cmd", "--permanent", "--list-all-zones")),
    }


def _zones(listing: str) -> dict[str, Zone]:
    """The zones that have anything in them."""
    zones = {}
    for block in filter(None, re.split(r"\n(?=\S)", listing)):
        zone: Zone = {
            "interfaces": " ".join(re.findall(r"^ +interfaces:(.*)", block, re.MULTILINE)).split(),
            "sources": " ".join(re.findall(r"^ +sources:(.*)", block, re.MULTILINE)).split(),
            "rules": re.findall(r"^\s+(rule .*\S)", block, re.MULTILINE),
        }
        if any(zone.values()):
            zones[block.split()[0]] = zone
    return zones
