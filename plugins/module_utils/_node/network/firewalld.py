"""firewalld filters in a table of its own, where an iptables rule that accepts counts for nothing."""

from __future__ import annotations

from typing import Any, Mapping

from ..facts.model import Firewalld
from ..firewall.rules import VIEWS, filtering_zones, rich_rule, rich_rule_changes

POLICY = "/etc/firewalld/policies/accelfleet.xml"
# Next to that of the k3s role's rules, so that neither takes the other's for its own.
_PREFIX = 'rule priority="4243" '


def rule_changes(settings: Mapping[str, Any], firewalld: Firewalld) -> list[list[str]]:
    """Arguments of firewall-cmd. These need no reload."""
    rules = {rich_rule(_PREFIX, each["source"], each["port"], each["protocol"]) for each in settings.get("admit", ())}
    zones: dict[str, set[str]] = {zone: set() for view in VIEWS for zone in firewalld[view]}
    zones.update(dict.fromkeys(filtering_zones(firewalld), rules))
    return [call for change in rich_rule_changes(zones, _PREFIX, firewalld) for call in change.calls()]


def render_policy(forward: Mapping[str, Any] | None) -> str | None:
    """Only a policy lets traffic pass from one zone to another."""
    if not forward:
        return None
    site, tunnel = forward["site"], forward["tunnel"]
    pairs = [(cidr, "0.0.0.0/0") for cidr in site if forward["uplinks"]]
    if tunnel:
        # Our iptables rules narrow this to the nodes. Listed here, each new node would reload firewalld.
        pairs += [(tunnel, cidr) for cidr in forward.get("beyond", ())]
        pairs += [(tunnel, tunnel), *((tunnel, cidr) for cidr in site), *((cidr, tunnel) for cidr in site)]
    rules = "".join(
        f'  <rule family="ipv4"><source address="{source}"/><destination address="{target}"/><accept/></rule>\n'
        for source, target in pairs
    )
    return f'<policy target="CONTINUE">\n  <ingress-zone name="ANY"/>\n  <egress-zone name="ANY"/>\n{rules}</policy>\n'
