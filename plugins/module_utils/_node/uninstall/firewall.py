"""Taking away the packet rules that K3s made, and the firewall rules that we added for it. No other rule is touched."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Sequence

from .. import way_back
from ..facts import firewall
from ..firewall import port_filter
from ..firewall.rules import FIREWALLD_PREFIX, UFW_COMMENT
from .sweep import Sweep

_UFW_RULE = re.compile(rf"^ufw (allow [^'\n]+) comment '{UFW_COMMENT}'$", re.MULTILINE)

# K3s may have used either back end, whichever the plain name leads to today.
_IPTABLES = [f"{family}{back_end}" for family in ("iptables", "ip6tables") for back_end in ("", "-nft", "-legacy")]
_NFT_TABLE = re.compile(r"^table (ip6? (?:kube-proxy|flannel-ipv[46]))$", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_OWN_COMMENT = re.compile(r'--comment "(?:flanneld |KUBE-ROUTER |kube-router )')
# A CNI plugin's rules name their network, and K3s calls its own cbr0.
_CNI_NETWORK = re.compile(r'name: \\"([^"\\]+)\\" id: ')


def remove_packet_rules(sweep: Sweep, data_dir: Path) -> None:
    # A device with no iptables of its own has used the ones that K3s unpacked.
    bundled = "" if sweep.ask("iptables", "--version") else f"{data_dir}/data/current/bin/aux/"
    for program in _IPTABLES:
        undo = undoing(sweep.ask(f"{bundled}{program}-save"))
        if undo and sweep.takes(f"the {program.partition('-')[0]} rules of K3s"):
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as script:
                script.write(undo)
                script.flush()
                sweep.run(f"{bundled}{program}-restore", "--noflush", script.name)
    for table in _NFT_TABLE.findall(sweep.ask("nft", "list", "tables")):
        sweep.command(f"the nftables table {table}", "nft", "delete", "table", *table.split())


def undoing(saved: str) -> str:
    """From the output of iptables-save, the input for `iptables-restore --noflush` that takes K3s's part away."""
    shares_cni = bool(set(_CNI_NETWORK.findall(saved)) - {"cbr0"})
    script = []
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT$", saved, re.MULTILINE | re.DOTALL):
        rules = re.findall(r"^-A (\S+)(.*)$", body, re.MULTILINE)
        prefixes = ("KUBE-", "FLANNEL-") if shares_cni else ("KUBE-", "FLANNEL-", "CNI-")
        of_pods = {_target(rule) for _, rule in rules if _CNI_NETWORK.findall(rule) == ["cbr0"]}
        chains = [
            name for name in re.findall(r"^:(\S+)", body, re.MULTILINE) if name.startswith(prefixes) or name in of_pods
        ]
        own = set(chains)
        lines = [
            f"-D {chain}{rule}"
            for chain, rule in rules
            if chain not in own and (_target(rule) in own or _OWN_COMMENT.search(rule))
        ]
        lines += [f"{action} {name}" for action in ("-F", "-X") for name in chains]
        script += [f"*{table}", *lines, "COMMIT"] if lines else []
    return "".join(f"{line}\n" for line in script)


def remove_openings(sweep: Sweep, pod_ranges: Sequence[str]) -> None:
    """firewalld cannot mark a trusted source, so `pod_ranges` says which are ours."""
    # Else its timer would bring rules back.
    if (script := way_back.pending(sweep.root)) and sweep.takes("a change that no login had confirmed"):
        sweep.ask("sh", sweep.name(script), "undo")
    if sweep.at(port_filter.SCRIPT).exists() and sweep.takes("our rules that close K3s's ports"):
        port_filter.remove(sweep.root, sweep.run)
    # ufw lists and deletes rules even while it is off.
    for rule in _UFW_RULE.findall(sweep.ask("ufw", "show", "added")):
        sweep.command(f"ufw rule: {rule}", "ufw", "delete", *rule.split(), "comment", UFW_COMMENT)
    views = firewall.describe(sweep.root, sweep.ask)["firewalld"]
    if not views:
        return
    for zones, flags in ((views["permanent"], ["--permanent"]), (views["runtime"], [])):
        for zone, held in zones.items():
            options = [f"--remove-rich-rule={rule}" for rule in held["rules"] if rule.startswith(FIREWALLD_PREFIX)]
            options += [
                f"--remove-source={each}" for each in held["sources"] if zone == "trusted" and each in pod_ranges
            ]
            for option in options:
                sweep.command(
                    f"our firewalld rules in the zone {zone}", "firewall-cmd", *flags, f"--zone={zone}", option
                )


def _target(rule: str) -> str | None:
    found = re.search(r" -[jg] (\S+)", re.sub(_QUOTED, "", rule))
    return found[1] if found else None
