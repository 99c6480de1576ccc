"""Boards with NVSwitches, on which CUDA starts only once Fabric Manager has set the switches up."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.findings import Finding
from .._node.facts.model import Gpu, NodeFacts
from .._node.facts.packages import version_of
from . import driver

MANAGER = "nvidia-fabricmanager"
# NVLink 5's switches are managed as an InfiniBand subnet.
FOR_NVLINK5 = ("nvlsm", "infiniband-diags")
# B200 and B300, which are sold only on such boards.
_OF_NVLINK5_BOARDS = ("2901", "3182")


def is_needed(facts: NodeFacts) -> bool:
    return bool(facts["nvswitches"] or facts["nvlink5"])


def is_up(facts: NodeFacts) -> bool:
    """Now, and after a reboot."""
    return facts["nvidia"]["fabric_manager_active"] and facts["nvidia"]["fabric_manager_enabled"]


def missing_version(facts: NodeFacts) -> str | None:
    """Of the manager that our driver lacks. It starts only beside a driver of exactly its version."""
    version = driver.our_version(facts)
    is_there = version_of(facts["packages"], MANAGER).startswith(f"{version}-")
    return version if is_needed(facts) and not is_there else None


def check(facts: NodeFacts, wanted: Sequence[Gpu], is_ours: bool) -> list[Finding]:
    """With a driver that `is_ours`, the run brings the packages."""
    nvidia = facts["nvidia"]
    if not is_needed(facts):
        problem = "its cards belong on a board with NVLink 5 switches, but none shows, so CUDA may not start"
        remedy = "Unless the hypervisor runs Fabric Manager, pass the switches' ConnectX functions through as well."
        is_expected = any(card["device_id"] in _OF_NVLINK5_BOARDS for card in wanted)
        return [Finding("fabric", problem, remedy, blocking=False)] * is_expected
    findings = []
    if facts["nvlink5"] and (modules := nvidia["missing_nvlink_modules"]):
        problem = f"NVLink 5 needs {' and '.join(modules)}, which kernel {facts['kernel']['release']} lacks"
        findings.append(Finding("fabric", problem, "Install its extra modules (on Ubuntu, linux-modules-extra)."))
    if is_ours:
        return findings
    version, manager = nvidia["driver_installed"] or nvidia["driver_loaded"], nvidia["fabric_manager_version"]
    remedy = "Install the Fabric Manager of exactly your driver's version."
    if not nvidia["fabric_manager"]:
        findings.append(Finding("fabric", "CUDA cannot start on NVSwitches without Fabric Manager", remedy))
    elif version and manager not in (None, version):
        findings.append(Finding("fabric", f"Fabric Manager {manager} does not start beside driver {version}", remedy))
    if facts["nvlink5"] and not nvidia["subnet_manager"]:
        problem = "on NVLink 5, Fabric Manager cannot start without the subnet manager"
        findings.append(Finding("fabric", problem, f"Install {' and '.join(FOR_NVLINK5)}."))
    return findings
