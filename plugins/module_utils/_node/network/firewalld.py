"""firewalld filters in a table of its own, where an iptables rule that accepts counts for nothing."""

from __future__ import annotations

from typing import Any, Mapping

POLICY = "/etc/firewalld/policies/accelfleet.xml"
# Next to that of the k3s role's rules, so that neither takes the other's for its own.
_PREFIX = 'rule priority="4243" '


def rule_changes(settings: Mapping[str, Any], firewalld: Mapping[str, Any]) -> list[list[str]]:
    """Arguments of firewall-cmd. These need no reload."""
    rules = {
        _PREFIX
        + (f'family="ipv4" source address="{each["source"]}" ' if each["source"] else "")
        + f'port port="{each["port"]}" protocol="{each["protocol"]}" accept'
        for each in settings.get("admit", ())
    }
    in_use = {firewalld["default_zone"], *(name for name, zone in firewalld["runtime"].items() if zone["interfaces"])}
    changes = []
    for view, flags in (("runtime", []), ("permanent", ["--permanent"])):
        for zone in sorted({*in_use, *firewalld[view]}):
            held = {rule for rule in firewalld[view].get(zone, {}).get("rules", ()) if rule.startswith(_PREFIX)}
            wanted = rules if zone in in_use - {"trusted", "docker"} else set()
            for verb, differing in (("add", wanted - held), ("remove", held - wanted)):
                if differing:
                    changes.append([*flags, f"--zone={zone}", *(f"--{verb}-rich-rule={r}" for r in sorted(differing))])
    return changes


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
