"""The host's kernel. Hosts share the machine's, so the stand-in does without what their module lists lack."""

import os
import re
import subprocess
from pathlib import Path

_EXTENSIONS = ("comment", "conntrack", "mark", "addrtype", "multiport", "statistic", "MASQUERADE")
_BACK_ENDS = {"nf_tables": ("nf_tables", "nft_compat"), "legacy": ("ip_tables", "iptable_filter", "iptable_nat")}


def lacks(*modules):
    folder = Path("/lib/modules", os.uname().release)
    listing = "".join(path.read_text() for path in folder.glob("modules.*"))
    known = re.findall(r"^\S*/(\w+)\.ko", listing.replace("-", "_"), re.MULTILINE)
    return [module for module in modules if known and module not in known]


def iptables_error():
    """What iptables would say to a rule of kube-proxy's or flannel's, or None."""
    version = subprocess.run(["iptables", "--version"], capture_output=True, text=True).stdout.strip()
    unusable = lacks(*_BACK_ENDS["legacy" if "legacy" in version else "nf_tables"], "nf_conntrack", "nf_nat")
    for name in _EXTENSIONS:
        if unusable or lacks(f"xt_{name}"):
            return f"exit status 4: Warning: Extension {name} revision 0 not supported, missing kernel module?"
    return None


def configure(bridge_filter):
    """These settings are the network namespace's own."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    if bridge_filter and (setting := Path("/proc/sys/net/bridge/bridge-nf-call-iptables")).exists():
        setting.write_text("0" if lacks("br_netfilter") else "1")
