"""Rules of our own that drop what strangers send to K3s's ports, and the script that keeps them in force."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path
from typing import Callable

from ..._base.files import text_or_empty, write_text
from .. import commands
from ..facts.model import InstalledFilter, PortFilter
from ..k3s import layout
from ..way_back import Undo

SERVICE = "accelfleet-firewall.service"
UNIT = f"/etc/systemd/system/{SERVICE}"
SCRIPT = "/usr/local/sbin/accelfleet-firewall"
_TABLE = "inet accelfleet"
_PORTS, _PEERS = "ACCELFLEET-PORTS", "ACCELFLEET-PEERS"

_UNIT_TEXT = f"""{layout.HEADER}[Unit]
Description=Keep strangers from K3s's ports
After=nftables.service netfilter-persistent.service iptables.service ip6tables.service ufw.service firewalld.service
Before=k3s.service k3s-agent.service
ReloadPropagatedFrom=nftables.service

[Service]
ExecStartPre={SCRIPT} mend
# The reload of another firewall may flush all rules.
ExecStart=/bin/sh -c 'while sleep 30; do {SCRIPT} mend; done'
ExecReload={SCRIPT} mend
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target k3s.service k3s-agent.service
"""


def describe(root: Path, ask: Callable[..., str]) -> InstalledFilter | None:
    text = text_or_empty(layout.under(root, SCRIPT))
    if not text:
        return None
    try:
        settings: PortFilter = json.loads("".join(re.findall(r"^# settings: (.*)", text, re.MULTILINE)))
        as_written = text == render_script(settings) and text_or_empty(layout.under(root, UNIT)) == _UNIT_TEXT
    except (KeyError, TypeError, ValueError):
        return {"settings": None, "in_force": False}
    return {"settings": settings, "in_force": as_written and bool(ask(SCRIPT, "check")) and _service_runs(ask)}


def differs(wanted: PortFilter | None, found: InstalledFilter | None) -> bool:
    return found != ({"settings": wanted, "in_force": True} if wanted else None)


def in_words(settings: PortFilter | None) -> str:
    if not settings:
        return ""
    lines = [
        *(f"drop {port}" for port in settings["ports"]),
        *(f"unless from {each}" for each in (*settings["interfaces"], *settings["sources"])),
        *(f"unless from {each} to {settings['api_port']}/tcp" for each in settings["api_clients"]),
    ]
    return "".join(f"{line}\n" for line in lines)


def undo(found: InstalledFilter | None) -> Undo:
    reload = ["systemctl", "daemon-reload"]
    if not (found and found["in_force"]):
        # Rules that were not in force have not been seen to let us in.
        return Undo([SCRIPT, UNIT], [["systemctl", "disable", "--now", SERVICE], [SCRIPT, "unload"]], [reload])
    return Undo([SCRIPT, UNIT], [], [reload, [SCRIPT, "load"], ["systemctl", "enable", "--now", SERVICE]])


def install(settings: PortFilter) -> None:
    Path(SCRIPT).parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    write_text(Path(SCRIPT), render_script(settings), 0o755)
    write_text(Path(UNIT), _UNIT_TEXT, 0o644)
    if any(map(commands.find, ("nft", "iptables"))) or Path(layout.BINARY).exists():
        commands.run(SCRIPT, "load")
        commands.run("systemctl", "enable", "--now", SERVICE)
    else:
        # A restore has yet to bring K3s's own programs. The unit starts before K3s does.
        commands.run("systemctl", "enable", SERVICE)


def remove(root: Path, run: Callable[..., str]) -> None:
    if (unit := layout.under(root, UNIT)).exists():
        run("systemctl", "disable", "--now", SERVICE)
        unit.unlink()
        run("systemctl", "daemon-reload")
    # The script goes last, since it marks the device for a run that follows a killed one.
    run("sh", SCRIPT, "unload")
    layout.under(root, SCRIPT).unlink()


def render_script(settings: PortFilter) -> str:
    """A table of nftables is out of the way of all other rules. Older kernels have only iptables."""
    bundled = shlex.quote(f"{settings['data_dir']}/data/current/bin/aux")
    return f"""\
#!/bin/sh
{layout.HEADER}# settings: {json.dumps(settings, sort_keys=True)}
export PATH={commands.SYSTEM_PATH}:{bundled}
families=iptables
[ ! -e /proc/net/if_inet6 ] || families="iptables ip6tables"

check() {{
    case $(nft list chain {_TABLE} input) in *jump*) return ;; esac
    for family in $families; do
        $family -w -C INPUT -j {_PORTS} && $family -w -C {_PEERS} -j DROP || return
    done
}} 2> /dev/null

load_nft() {{
    nft -f - <<'RULES'
{_nft_rules(settings)}RULES
}}

load_iptables() {{
    iptables-restore -w --noflush <<'RULES' || return
{_iptables_rules(settings, 4)}RULES
    [ "$families" = iptables ] || ip6tables-restore -w --noflush <<'RULES' || return
{_iptables_rules(settings, 6)}RULES
    for family in $families; do
        $family -w -C INPUT -j {_PORTS} 2> /dev/null || $family -w -I INPUT -j {_PORTS} || return
    done
}}

unload_iptables() {{
    for family in $families; do
        $family -w -S {_PORTS} || continue
        while $family -w -D INPUT -j {_PORTS}; do :; done
        for verb in -F -X; do $family -w $verb {_PORTS}; $family -w $verb {_PEERS}; done
    done
    return 0
}} > /dev/null 2>&1

load() {{
    # K3s has both programs, and unpacks them at its first command.
    command -v nft > /dev/null || command -v iptables > /dev/null || {layout.BINARY} ctr --version > /dev/null
    if load_nft; then unload_iptables; else load_iptables; fi
}}

case $1 in
check) check && echo loaded ;;
mend) check || load ;;
load) load ;;
unload) nft delete table {_TABLE} 2> /dev/null; unload_iptables ;;
*) echo "usage: $0 check|mend|load|unload" >&2; exit 2 ;;
esac
"""


def _nft_rules(settings: PortFilter) -> str:
    admitted = [f'iifname "{name}"' for name in settings["interfaces"]]
    for version, family in ((4, "ip"), (6, "ip6")):
        for cidrs, to in ((settings["sources"], ""), (settings["api_clients"], f" tcp dport {settings['api_port']}")):
            if listed := ", ".join(_of_version(cidrs, version)):
                admitted.append(f"{family} saddr {{ {listed} }}{to}")
    peers = "".join(f"        {match} return\n" for match in admitted)
    ports = "".join(f"        {protocol} dport {port} jump peers\n" for port, protocol in _split(settings["ports"]))
    # Made, deleted and made again in one transaction, so that no packet finds it missing.
    return (
        f"table {_TABLE}\ndelete table {_TABLE}\ntable {_TABLE} {{\n"
        f"    chain peers {{\n{peers}        drop\n    }}\n"
        f"    chain input {{\n        type filter hook input priority -10; policy accept;\n{ports}    }}\n}}\n"
    )


def _iptables_rules(settings: PortFilter, version: int) -> str:
    admitted = [
        *(f"-i {name.replace('*', '+')}" for name in settings["interfaces"]),
        *(f"-s {cidr}" for cidr in _of_version(settings["sources"], version)),
        *(f"-s {cidr} -p tcp --dport {settings['api_port']}" for cidr in _of_version(settings["api_clients"], version)),
    ]
    lines = [
        *("*filter", f":{_PORTS} - [0:0]", f":{_PEERS} - [0:0]"),
        *(f"-A {_PEERS} {match} -j RETURN" for match in admitted),
        f"-A {_PEERS} -j DROP",
        *(
            f"-A {_PORTS} -p {protocol} --dport {port.replace('-', ':')} -j {_PEERS}"
            for port, protocol in _split(settings["ports"])
        ),
        "COMMIT",
    ]
    return "".join(f"{line}\n" for line in lines)


def _of_version(cidrs: list[str], version: int) -> list[str]:
    return [cidr for cidr in cidrs if (":" in cidr) == (version == 6)]


def _split(ports: list[str]) -> list[list[str]]:
    return [port.split("/") for port in ports]


def _service_runs(ask: Callable[..., str]) -> bool:
    shown = ask("systemctl", "show", "--property=ActiveState,UnitFileState", SERVICE).split()
    return {*shown} == {"ActiveState=active", "UnitFileState=enabled"}
