"""Bringing a device's tunnel, routes and forwarding to what they should be. Empty settings take it all away."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Collection, Mapping

from ..._base.files import text_or_empty, write_text
from .. import commands
from ..facts import firewall
from ..firewall.apply import firewalld_undo
from ..way_back import Command, Turn, Undo
from . import layout, wireguard
from .firewalld import POLICY, render_policy, rule_changes

_ROOT = Path("/")
_MODES = {layout.SCRIPT: 0o755, wireguard.CONFIG: 0o600}


@dataclass(frozen=True)
class Result:
    """With `missing` packages, nothing was done."""

    changed: bool = False
    public_key: str | None = None
    missing: list[str] = field(default_factory=list)
    diff: list[tuple[str, str, str]] = field(default_factory=list)


def converge(
    settings: Mapping[str, Any] | None, peers: Mapping[str, Any], drop: Collection[str], turn: Turn, check_mode: bool
) -> Result:
    """`settings` of None keeps those that the device has."""
    stored = layout.read_state(_ROOT)
    if not (settings or Path(layout.SCRIPT).exists()) or (settings is None and not stored["settings"]):
        return Result()
    wanted = stored["settings"] if settings is None else settings
    tunnel = wanted.get("tunnel")
    # A worker has one peer, whatever its gateway was called before.
    known = stored["peers"] if tunnel and (tunnel["port"] or not peers) else {}
    return _converge(wanted, wireguard.merged_peers(known, peers, drop) if tunnel else {}, stored, turn, check_mode)


def _converge(
    settings: Mapping[str, Any], peers: Mapping[str, Any], stored: Mapping[str, Any], turn: Turn, check_mode: bool
) -> Result:
    tunnel, had = settings.get("tunnel"), stored["settings"].get("tunnel")
    missing = wireguard.missing_packages(check_mode) if tunnel else []
    if settings.get("forward") and not commands.find("iptables"):
        missing.append("iptables")
    if missing and not check_mode:
        return Result(missing=missing)

    firewalls = firewall.describe(_ROOT, commands.ask)
    ufw, firewalld = bool(firewalls["ufw"]), firewalls["firewalld"]
    # Another address means another node, as on a disk that was copied, and two nodes cannot share a key.
    moved = bool(tunnel and had and tunnel["address"] != had["address"])
    private_key, public_key = wireguard.key_pair(moved) if tunnel and not missing else ("", None)
    state = {"settings": settings, "peers": peers, "public_key": public_key}
    files = {
        # The script comes first and goes last, since it marks the device for a run that follows a killed one.
        layout.SCRIPT: layout.render_script(settings, peers, ufw) if settings else None,
        layout.UNIT: layout.UNIT_TEXT if settings else None,
        wireguard.CONFIG: wireguard.render_config(private_key, tunnel, peers) if tunnel else None,
        POLICY: render_policy(settings.get("forward") if firewalld else None),
        layout.STATE: json.dumps(state, indent=2, sort_keys=True) + "\n" if settings else None,
    }
    before = {path: text_or_empty(Path(path)) or None for path in files}
    due = {path: text for path, text in files.items() if text != before[path]}
    diff = [(path, before[path] or "", text or "") for path, text in due.items() if path != wireguard.CONFIG]
    rich_rules = rule_changes(settings, firewalld) if firewalld else []
    in_force = _in_force()
    if check_mode:
        return Result(bool(due or rich_rules) or not _service_runs(), public_key, missing, diff)

    if due or rich_rules:
        turn.undoable(firewalld_undo(rich_rules) + _undo(stored["settings"], settings, [*files], POLICY in due))
    if not settings and Path(layout.UNIT).exists():
        commands.run("systemctl", "disable", "--now", layout.SERVICE)
    if moved or not tunnel:
        wireguard.take_down()
    for arguments in rich_rules:
        commands.run("firewall-cmd", *arguments)
    _put_in_force(settings, due, ufw, bool(firewalld))
    return Result(bool(due or rich_rules) or _in_force() != in_force, public_key, diff=diff)


def _undo(old: Mapping[str, Any], new: Mapping[str, Any], files: list[str], new_policy: bool) -> Undo:
    """It takes away what `new` adds, and then the old script loads all that was there."""
    added = [route for route in new.get("routes", ()) if route not in old.get("routes", ())]
    after: list[Command] = [["ip", "route", "delete", *layout.route_words(route)] for route in added]
    for table, builtin in layout.HOOKS:
        if not _hooked(table, builtin):
            iptables, chain = ("iptables", "-w", "-t", table), layout.own_chain(builtin)
            after += [[*iptables, "-D", builtin, "-j", chain], [*iptables, "-F", chain], [*iptables, "-X", chain]]
    if new.get("tunnel") and new["tunnel"]["address"] != (old.get("tunnel") or {}).get("address"):
        after += wireguard.TAKE_DOWN
    if text_or_empty(Path(layout.IP_FORWARD)).strip() == "0":
        after.append(["sh", "-c", f"systemctl is-active k3s k3s-agent || echo 0 > {layout.IP_FORWARD}"])
    after += [*([["firewall-cmd", "--reload"]] if new_policy else []), ["systemctl", "daemon-reload"]]
    if Path(layout.SCRIPT).exists():
        after += [[layout.SCRIPT, "load"], ["systemctl", "enable", "--now", layout.SERVICE]]
    else:
        after += [["rm", "-f", layout.LOCK], ["rmdir", str(Path(layout.STATE).parent)]]
    return Undo([*files, layout.DID_NOT_FORWARD], [["systemctl", "disable", "--now", layout.SERVICE]], after)


def _put_in_force(settings: Mapping[str, Any], due: Mapping[str, str | None], ufw: bool, firewalld: bool) -> None:
    # The state comes last, so that a run that follows a killed one loads everything again.
    last = [layout.STATE] if settings else [layout.STATE, layout.LOCK, layout.SCRIPT]
    for path in (path for path in due if path not in last):
        _write(path, due[path])
    _note_or_restore_forwarding(bool(settings.get("forward")))
    if firewalld and (POLICY in due or _policy_loaded() != Path(POLICY).exists()):
        commands.run("firewall-cmd", "--reload")
    if settings:
        # Loading leaves the sessions of the peers that stay as they are.
        commands.run(layout.SCRIPT, "load" if due else "mend")
    _prune(settings, ufw)
    if layout.UNIT in due:
        commands.run("systemctl", "daemon-reload")
    if settings and not _service_runs():
        commands.run("systemctl", "enable", "--now", layout.SERVICE)
    for path in (path for path in last if path in due or not settings):
        _write(path, due.get(path))
    with suppress(OSError):
        Path(layout.STATE).parent.rmdir()


def _write(name: str, text: str | None) -> None:
    path = Path(name)
    if text is None:
        path.unlink(missing_ok=True)
    else:
        path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        write_text(path, text, _MODES.get(name, 0o644))


def _service_runs() -> bool:
    return all(commands.ask("systemctl", question, layout.SERVICE) for question in ("is-enabled", "is-active"))


def _policy_loaded() -> bool:
    return Path(POLICY).stem in commands.ask("firewall-cmd", "--get-policies").split()


def _own_routes() -> list[dict[str, Any]]:
    listed = json.loads(commands.ask("ip", "-j", "route", "show", "proto", layout.ROUTE_PROTOCOL) or "[]")
    return [{"to": route["dst"], "via": route.get("gateway"), "interface": route["dev"]} for route in listed]


def _in_force() -> list[Any]:
    hooked = [_hooked(table, builtin) for table, builtin in layout.HOOKS]
    link = commands.ask("ip", "-brief", "-4", "address", "show", "dev", wireguard.INTERFACE)
    return [_own_routes(), hooked, link, _service_runs(), text_or_empty(Path(layout.IP_FORWARD))]


def _hooked(table: str, builtin: str) -> bool:
    return f"-j {layout.own_chain(builtin)}" in commands.ask("iptables", "-w", "-t", table, "-S", builtin)


def _prune(settings: Mapping[str, Any], ufw: bool) -> None:
    # `ip` shows a single address without its /32.
    wanted = [{**route, "to": route["to"].replace("/32", "")} for route in settings.get("routes", ())]
    for route in _own_routes():
        if route not in wanted:
            commands.run("ip", "route", "delete", *layout.route_words(route))
    chains = layout.chains(settings, ufw)
    for table, builtin in layout.HOOKS:
        iptables, chain = ("iptables", "-w", "-t", table), layout.own_chain(builtin)
        if builtin not in chains and commands.ask(*iptables, "-S", chain):
            if _hooked(table, builtin):
                commands.run(*iptables, "-D", builtin, "-j", chain)
            commands.run(*iptables, "-F", chain)
            commands.run(*iptables, "-X", chain)


def _note_or_restore_forwarding(wanted: bool) -> None:
    note, switch = Path(layout.DID_NOT_FORWARD), Path(layout.IP_FORWARD)
    if wanted and switch.read_text().strip() == "0":
        _write(layout.DID_NOT_FORWARD, "")
    elif not wanted and note.exists():
        # A running K3s has turned it on as well, and its pods depend on it.
        if not commands.ask("systemctl", "is-active", "k3s", "k3s-agent"):
            switch.write_text("0")
        note.unlink()
