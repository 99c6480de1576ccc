"""Which of the modules that K3s may need the running kernel lacks, and which of them iptables would use."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..._base.files import text_or_empty
from .model import Kernel

FOR_PODS = ("overlay", "veth")
FOR_FLANNEL = ("br_netfilter", "nf_conntrack", "xt_comment", "xt_mark", "xt_MASQUERADE")
FOR_KUBE_PROXY = (*FOR_FLANNEL, "xt_conntrack", "xt_addrtype", "xt_multiport", "xt_statistic")
FOR_IPTABLES = {"nft": ("nf_tables", "nft_compat"), "legacy": ("ip_tables", "iptable_filter", "iptable_nat")}
FOR_BACKEND = {"vxlan": "vxlan", "wireguard-native": "wireguard"}
FOR_POLICIES = ("ip_set", "xt_set")

_OF_INTEREST = (
    *(*FOR_PODS, *FOR_BACKEND.values(), *FOR_KUBE_PROXY),
    *(*FOR_IPTABLES["nft"], *FOR_IPTABLES["legacy"], *FOR_POLICIES),
)
# Its name before Linux 5.2.
_RENAMED = {"ipt_MASQUERADE": "xt_MASQUERADE"}


def describe(root: Path) -> Kernel:
    release = os.uname().release
    folder = root / "lib/modules" / release
    listing = f"{text_or_empty(folder / 'modules.dep')}\n{text_or_empty(folder / 'modules.builtin')}"
    listed = re.findall(r"/([\w-]+)\.ko", listing)
    loaded = re.findall(r"(?m)^\w+", text_or_empty(root / "proc/modules"))
    present = {_RENAMED.get(name, name).replace("-", "_") for name in (*listed, *loaded)}
    # A kernel with no module list tells us nothing.
    missing = [name for name in _OF_INTEREST if listed and name not in present]
    # A container's files are not those of the kernel that it runs on.
    has_others = any(folder.parent.glob("*/modules.dep")) and not (root / "run/systemd/container").exists()
    replaced = has_others and not folder.exists()
    return {"release": release, "missing_modules": missing, "replaced": replaced, "iptables": _iptables(root)}


def _iptables(root: Path) -> str | None:
    """By its links, since iptables cannot even tell its version on a kernel that lacks its back end."""
    for path in (root / "etc/alternatives/iptables", root / "usr/sbin/iptables", root / "sbin/iptables"):
        if path.is_symlink():
            return "nft" if "nft" in os.readlink(path) else "legacy"
        if path.exists():
            return "legacy"
    return None
