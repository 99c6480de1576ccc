"""The tunnel's interface, key and peers. The private key is in the config file and nowhere else."""

from __future__ import annotations

import re
import shlex
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Collection, Mapping

from ..._base.errors import Conflict, Refused
from ..._base.files import text_or_empty
from .. import commands

INTERFACE = "accelfleet0"
# Where AppArmor lets wg read.
CONFIG = f"/etc/wireguard/{INTERFACE}.conf"
# Some releases of the wireguard-go package install it under the second name.
_USERSPACE = ("wireguard-go", "wireguard")
_USERSPACE_UNIT = "accelfleet-wireguard"
TAKE_DOWN = (("ip", "link", "delete", INTERFACE), ("systemctl", "stop", _USERSPACE_UNIT))
# Shorter than any NAT's memory of a UDP flow.
_KEEPALIVE_SECONDS = 25


def missing_packages(check_mode: bool) -> list[str]:
    in_userspace = any(map(commands.find, _USERSPACE))
    return [
        *([] if commands.find("wg") else ["wireguard-tools"]),
        *([] if in_userspace or _kernel_has_it(check_mode) else ["wireguard-go"]),
    ]


def _kernel_has_it(check_mode: bool) -> bool:
    if not check_mode:
        commands.ask("modprobe", "wireguard")
    return Path("/sys/module/wireguard").exists() or (check_mode and bool(commands.ask("modinfo", "wireguard")))


def key_pair(renew: bool) -> tuple[str, str]:
    kept = re.search(r"^PrivateKey = (\S{43}=)$", text_or_empty(Path(CONFIG)), re.MULTILINE)
    private = kept[1] if kept and not renew else commands.run("wg", "genkey").strip()
    derived = subprocess.run([commands.find("wg") or "wg", "pubkey"], input=private, capture_output=True, text=True)
    if derived.returncode:
        raise Refused(f"{CONFIG} holds no valid key. Delete the file and run again.")
    return private, derived.stdout.strip()


def merged_peers(stored: Mapping[str, Any], given: Mapping[str, Any], drop: Collection[str]) -> dict[str, Any]:
    """Merged here, so that two runs for different workers do not drop each other's."""
    peers = {name: peer for name, peer in {**stored, **given}.items() if name not in drop}
    holders: dict[str, str] = {}
    for name, peer in peers.items():
        for claim in filter(None, (peer["public_key"], *peer["allowed"])):
            if holders.setdefault(claim, name) != name:
                raise Conflict(f"{name} and {holders[claim]} both claim {claim} in the tunnel. Run again with both.")
    return peers


def render_config(private_key: str, tunnel: Mapping[str, Any], peers: Mapping[str, Any]) -> str:
    lines = ["[Interface]", f"PrivateKey = {private_key}"]
    if tunnel["port"]:
        lines.append(f"ListenPort = {tunnel['port']}")
    for _, peer in sorted(peers.items()):
        lines += ["", "[Peer]", f"PublicKey = {peer['public_key']}", f"AllowedIPs = {', '.join(peer['allowed'])}"]
        if peer.get("endpoint"):
            lines.append(f"PersistentKeepalive = {_KEEPALIVE_SECONDS}")
    return "\n".join(lines) + "\n"


def bring_up(tunnel: Mapping[str, Any], peers: Mapping[str, Any]) -> str:
    """Shell lines. They never make the interface anew, since flannel's own would go with it."""
    address, mtu = shlex.quote(tunnel["address"]), int(tunnel["mtu"])
    userspace = " || ".join(f"command -v {program}" for program in _USERSPACE)
    # Set each time and not in the config: a name may not resolve early in a boot, and may move later.
    endpoints = "".join(
        f"WG_ENDPOINT_RESOLUTION_RETRIES=0 wg set {INTERFACE} "
        f"{shlex.join(['peer', str(peer['public_key']), 'endpoint', peer['endpoint']])} || true\n"
        for peer in peers.values()
        if peer.get("endpoint")
    )
    return f"""\
ip link show dev {INTERFACE} > /dev/null 2>&1 || ip link add {INTERFACE} type wireguard 2> /dev/null ||
    systemd-run --quiet --collect --unit={_USERSPACE_UNIT} --property=Type=forking "$({userspace})" {INTERFACE}
if [ "$mode" = load ] || [ -z "$(ip -4 address show dev {INTERFACE} up)" ]; then
    wg syncconf {INTERFACE} {CONFIG}
    ip address replace {address} dev {INTERFACE}
    ip link set {INTERFACE} mtu {mtu} up
fi
{endpoints}"""


def take_down() -> None:
    delete, stop = TAKE_DOWN
    if commands.ask("ip", "link", "show", "dev", INTERFACE):
        commands.run(*delete)
    commands.ask(*stop)


def heard(ask: Callable[..., str]) -> dict[str, int]:
    """Seconds since each public key's last handshake. One that never had any is left out."""
    rows = re.findall(r"^(\S+)\t([1-9]\d*)$", ask("wg", "show", INTERFACE, "latest-handshakes"), re.MULTILINE)
    return {key: max(0, int(time.time()) - int(when)) for key, when in rows}
