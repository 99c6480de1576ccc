"""Bringing ufw, firewalld and our own rules to what K3s needs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

from ..._base.errors import Refused
from .. import commands
from ..facts import firewall
from ..facts.model import PortFilter
from ..way_back import Turn, Undo
from . import port_filter, rules
from .rules import FirewalldChange, Openings, UfwChange

_ROOT = Path("/")
_UFW_FILES = ["/etc/ufw/user.rules", "/etc/ufw/user6.rules"]


def converge(
    openings: Openings | None, own_rules: PortFilter | Literal["keep"] | None, turn: Turn, check_mode: bool
) -> list[tuple[str, str, str]]:
    """Returns the diff: for each firewall and zone, the rules that went and those that came."""
    ufw, firewalld = _changes(openings) if openings else ([], [])
    diff, undo = _diff(ufw, firewalld), _undo(ufw, firewalld)
    found = port_filter.describe(_ROOT, commands.ask)
    wanted = None if own_rules == "keep" else own_rules
    if filter_due := own_rules != "keep" and port_filter.differs(wanted, found):
        before = found["settings"] if found and (found["in_force"] or not wanted) else None
        diff.append(("our own rules", port_filter.in_words(before), port_filter.in_words(wanted)))
        undo += port_filter.undo(found)
    if check_mode or not diff:
        return diff
    turn.undoable(undo)
    if openings and (ufw or firewalld):
        _open(openings, ufw, firewalld)
    if filter_due and wanted:
        port_filter.install(wanted)
    elif filter_due:
        port_filter.remove(_ROOT, commands.run)
    return diff


def _undo(ufw: list[UfwChange], firewalld: list[FirewalldChange]) -> Undo:
    of_ufw = Undo(_UFW_FILES, after=[["ufw", "reload"]]) if ufw else Undo()
    return of_ufw + firewalld_undo([call for change in firewalld for call in change.calls()])


def firewalld_undo(calls: list[list[str]]) -> Undo:
    """`calls` are the arguments of firewall-cmd that make the change."""

    def opposite(word: str) -> str:
        return re.sub(r"^--(add|remove)-", lambda verb: "--remove-" if verb[1] == "add" else "--add-", word)

    return Undo(after=[["firewall-cmd", *map(opposite, call)] for call in reversed(calls)])


def _open(openings: Openings, ufw: list[UfwChange], firewalld: list[FirewalldChange]) -> None:
    for change in ufw:
        commands.run(*_ufw_command(change))
    for arguments in (call for each in firewalld for call in each.calls()):
        commands.run("firewall-cmd", *arguments)
    # firewall-cmd succeeds if any one of its values did, and ufw if it skips a rule.
    if left := _diff(*_changes(openings)):
        title, stale, missing = left[0]
        raise Refused(
            f"{title} did not {'take' if missing else 'drop'} `{(missing or stale).splitlines()[0]}`. Look for a rule"
            " or zone of yours that conflicts with it, or set k3s_manage_firewall to false and open the ports yourself."
        )


def _changes(openings: Openings) -> tuple[list[UfwChange], list[FirewalldChange]]:
    wanted, found = rules.wanted(openings), firewall.describe(_ROOT, commands.ask)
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
