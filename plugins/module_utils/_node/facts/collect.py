"""Everything that onboarding needs to know about a device, in one visit."""

from __future__ import annotations

import os
import time
from pathlib import Path

from ..._base.errors import InvalidInput
from .. import commands
from . import boot, firewall, fpga, host, k3s, kernel, l4t, network, nvidia, packages, pci, runtimes
from .model import NodeFacts


def gather(root: Path, data_dir: str | None = None) -> NodeFacts:
    if not root.is_dir():
        raise InvalidInput(f"root: {root} is not a folder. Name the top of a Linux file tree, or leave it out.")
    ask = commands.ask if root == Path("/") else commands.ask_nothing
    functions = pci.physical_functions(root)
    installed = packages.installed(root, ask)
    k3s_facts = k3s.describe(root, ask)
    firewalls = firewall.describe(root, ask)
    release = os.uname().release
    next_boot = boot.describe(root, release, data_dir or k3s_facts["data_dir"])
    return {
        "gpus": pci.gpus(functions),
        "nvlink5": pci.has_nvlink5(root, functions),
        "nvswitches": pci.nvswitch_count(functions),
        "fpgas": fpga.cards(functions),
        "possible_fpgas": fpga.custom_designs(functions),
        "xrt": fpga.xrt(root),
        "inaccel_runtimes": fpga.inaccel_runtimes(root),
        "jetson": l4t.jetson(root, installed),
        "raspberry_pi": host.raspberry_pi(root),
        "nvidia": nvidia.software(root, ask, installed, release, next_boot["next_kernel"]),
        "runtimes": runtimes.describe(root, k3s_facts["data_dir"]),
        "boot": next_boot,
        "secure_boot": host.secure_boot(root),
        "hostname": os.uname().nodename,
        "machine": os.uname().machine,
        "os": host.operating_system(root),
        "kernel": kernel.describe(root),
        "cgroup": host.cgroup(root),
        "disk": host.disk(root, data_dir or k3s_facts["data_dir"]),
        "network": network.describe(root, ask),
        "firewall": firewalls,
        "filtering": firewall.filtering(root, ask, firewalls),
        "packages": installed,
        "package_sources": packages.sources(root),
        "dpkg_interrupted": packages.dpkg_was_interrupted(root),
        "k3s": k3s_facts,
        "time": time.time(),
    }
