"""Bringing ufw and firewalld to the rules that K3s needs."""

from __future__ import annotations

from pathlib import Path

from ..._base.errors import Refused
from .. import commands
from ..facts import firewall
from . import rules
from .rules import FirewalldChange, Openings, UfwChange


def converge(openings: Openings, check_mode: bool, root: Path = Path("/")) -> list[tuple[str, str, str]]:
    """Returns the diff: for each firewall and zone, the rules that went and those that came."""
    ufw, firewalld = _changes(openings, root)
    diff = _diff(ufw, firewalld)
    if check_mode or not diff:
        return diff
    for change in ufw:
        commands.run(*_ufw_command(change))
    for arguments in (call for each in firewalld for call in each.calls()):
        commands.run("firewall-cmd", *arguments)
    # firewall-cmd succeeds if any one of its values did, and ufw if it skips a rule.
    if left := _diff(*_changes(openings, root)):
        title, stale, missing = left[0]
        raise Refused(
            f"{title} did not {'take' if missing else 'drop'} `{(missing or stale).splitlines()[0]}`. Look for a rule"
            " or zone of yours that conflicts with it, or set k3s_manage_firewall to false and open the ports yourself."
        )
    return diff


def _changes(openings: Openings, root: Path) -> tuple[list[UfwChange], list[FirewalldChange]]:
    wanted, found = rules.wanted(openings), firewall.describe(root, commands.ask)
    return (
        rules.ufw_changes(wanted, found["ufw"]) if found["ufw"] else [],
        rules.firewalld_changes(wanted, found["firewalld"]) if found["firewalld"] else [],
    )


def _ufw_command(change: UfwChange) -> list[str]:
    """ufw takes one rule a call."""
    where = ["insert", str(change.position)] if change.position else []
    verb = ["delete"] if change.verb == "remove" else where
    return ["ufw", *verb, *_ufw_text(change.rule).split(), "comment", rules.UFW_COMMENT]


def _ufw_text(rule: rules.Rule) -> str:
    return f"allow from {rule.source}" + (f" to any port {rule.port} proto {rule.protocol}" * (rule.port != "any"))


def _diff(ufw: list[UfwChange], firewalld: list[FirewalldChange]) -> list[tuple[str, str, str]]:
    lines = [("ufw", change.verb, _ufw_text(change.rule)) for change in ufw]
    lines += [
        (f"firewalld's {change.view} zone {change.zone}", change.verb, value)
        for change in firewalld
        for value in change.values
    ]

    def text(*key: str) -> str:
        return "".join(f"{line[2]}\n" for line in lines if line[:2] == key)

    return [(title, text(title, "remove"), text(title, "add")) for title in dict.fromkeys(line[0] for line in lines)]
