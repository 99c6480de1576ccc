"""The ufw and firewalld rules that K3s needs, and how a host's differ. The controller asks this too, of the facts."""

from __future__ import annotations

from dataclasses import dataclass
from ipaddress import ip_network
from typing import Iterator, Literal, Mapping, NamedTuple, TypedDict

from ..facts.model import Firewalld, FirewallFacts, Ufw

# These mark a rule as ours. firewalld's rules have no comments; a positive priority lets the owner's denials win.
UFW_COMMENT = "accelfleet"
FIREWALLD_PREFIX = 'rule priority="4242" '
# firewalld takes them one by one, and a call must end within the commands' time limit.
_VALUES_A_CALL = 100

View = Literal["runtime", "permanent"]
VIEWS: tuple[View, View] = ("runtime", "permanent")


class Openings(TypedDict):
    """The options of the module k3s_firewall. Ranges have their prefix, and each port is `NUMBER/PROTOCOL`."""

    sources: list[str]
    ports: list[str]
    ranges: list[str]
    api_clients: list[str]
    api_port: int


class Rule(NamedTuple):
    source: str
    port: str = "any"
    protocol: str = "any"


@dataclass(frozen=True)
class UfwChange:
    """Without a `position`, a new rule goes last."""

    verb: Literal["add", "remove"]
    rule: Rule
    position: int | None = None


@dataclass(frozen=True)
class FirewalldChange:
    verb: Literal["add", "remove"]
    view: View
    zone: str
    kind: Literal["source", "rich-rule"]
    values: list[str]

    def calls(self) -> list[list[str]]:
        """The arguments of each call of firewall-cmd."""
        where = [*(["--permanent"] if self.view == "permanent" else []), f"--zone={self.zone}"]
        options = [f"--{self.verb}-{self.kind}={value}" for value in self.values]
        return [where + options[start : start + _VALUES_A_CALL] for start in range(0, len(options), _VALUES_A_CALL)]


def wanted(openings: Openings) -> set[Rule]:
    ports = [port.split("/") for port in openings["ports"]]
    return {
        *(Rule(source, port, protocol) for source in openings["sources"] for port, protocol in ports),
        *(Rule(source) for source in openings["ranges"]),
        *(Rule(source, str(openings["api_port"]), "tcp") for source in openings["api_clients"]),
    }


def differ(openings: Openings, firewalls: FirewallFacts) -> bool:
    ufw, firewalld = firewalls["ufw"], firewalls["firewalld"]
    if not ufw and not firewalld:
        return False
    rules = wanted(openings)
    return bool(ufw and any(_ufw_difference(rules, ufw))) or bool(firewalld and firewalld_changes(rules, firewalld))


def ufw_changes(rules: set[Rule], ufw: Ufw) -> list[UfwChange]:
    """In the order to make them: nothing is removed before what replaces it is there."""
    missing, stale = _ufw_difference(rules, ufw)
    # The first match wins. Put last, a rule would land behind a denial that the rule it replaces was ahead of.
    ahead = [
        (ip_network(rule.source), rule[1:], position)
        for rule, position in stale.items()
        if position < ufw["last_denial"]
    ]

    def position_for(rule: Rule) -> int | None:
        new = ip_network(rule.source)
        return min((position for old, port, position in ahead if port == rule[1:] and old.overlaps(new)), default=None)

    added = [UfwChange("add", rule, position_for(rule)) for rule in sorted(missing)]
    # From the bottom up, so that no insertion moves the place of a later one.
    added.sort(key=lambda change: -(change.position or 0))
    return [*added, *(UfwChange("remove", rule) for rule in sorted(stale))]


def firewalld_changes(rules: set[Rule], firewalld: Firewalld) -> list[FirewalldChange]:
    """In the order to make them."""
    # Pod traffic is forwarded too, which only the trusted zone allows.
    ranges = {rule.source for rule in rules if rule.port == "any"}
    changes = [
        FirewalldChange("add", view, "trusted", "source", sorted(missing))
        for view in VIEWS
        if (missing := ranges.difference(_held(firewalld, view, "trusted", "sources")))
    ]
    rich = {rich_rule(FIREWALLD_PREFIX, *rule) for rule in rules if rule.port != "any"}
    return [*changes, *rich_rule_changes(dict.fromkeys(filtering_zones(firewalld), rich), FIREWALLD_PREFIX, firewalld)]


def filtering_zones(firewalld: Firewalld) -> set[str]:
    in_use = {name for name, zone in firewalld["runtime"].items() if zone["interfaces"]}
    return {firewalld["default_zone"], *in_use} - {"trusted", "docker"}


def rich_rule(prefix: str, source: str | None, port: str | int, protocol: str) -> str:
    """Spelt as firewalld lists it."""
    origin = f'family="ipv{6 if ":" in source else 4}" source address="{source}" ' if source else ""
    return f'{prefix}{origin}port port="{port}" protocol="{protocol}" accept'


def rich_rule_changes(zones: Mapping[str, set[str]], prefix: str, firewalld: Firewalld) -> Iterator[FirewalldChange]:
    """What leaves each of `zones` with just these rules, of those that start with `prefix`."""
    for view in VIEWS:
        for zone, rules in sorted(zones.items()):
            held = {rule for rule in _held(firewalld, view, zone, "rules") if rule.startswith(prefix)}
            if rules - held:
                yield FirewalldChange("add", view, zone, "rich-rule", sorted(rules - held))
            if held - rules:
                yield FirewalldChange("remove", view, zone, "rich-rule", sorted(held - rules))


def _held(firewalld: Firewalld, view: View, zone: str, kind: Literal["sources", "rules"]) -> list[str]:
    return firewalld[view][zone][kind] if zone in firewalld[view] else []


def _ufw_difference(rules: set[Rule], ufw: Ufw) -> tuple[set[Rule], dict[Rule, int]]:
    """What is missing, and the positions of ours that are stale.

    The owner's rule for the same traffic counts as present, whatever its action: ufw would overwrite it with ours.
    """
    present = {Rule(_with_prefix(each["source"]), each["port"], each["protocol"]): each for each in ufw["rules"]}
    stale = {
        rule: each["position"]
        for rule, each in present.items()
        if rule not in rules and (each["action"], each["comment"]) == ("allow", UFW_COMMENT)
    }
    return rules - present.keys(), stale


def _with_prefix(source: str) -> str:
    return source if "/" in source else f"{source}/{128 if ':' in source else 32}"
