"""NVIDIA's driver on a host with discrete cards: whether it needs one, which, and what stands in the way."""

from __future__ import annotations

import re

from .._base.findings import Finding
from .._node.facts.model import Card, NodeFacts
from .._node.facts.packages import version_of

FABRIC_MANAGER = "nvidia-fabricmanager"
OLDEST_BRANCH = 580
LAST_BRANCH_WITH_PRE_TURING = 580
OPEN, CLOSED = "nvidia-open", "cuda-drivers"
_ANY_DRIVER = re.compile(r"nvidia-(driver(?!-pinning)|open|headless|dkms)|cuda-drivers")
_KERNEL_METAPACKAGE = re.compile(r"linux-image-(?!unsigned)")
# PCI device IDs rise with each generation. The open modules start at Turing.
_FIRST_MAXWELL, _FIRST_TURING = "1340", "1e00"
_DO_IT_YOURSELF = "Install a driver yourself, or set nvidia_toolkit_enabled to false to join without the GPU."


def usable_cards(facts: NodeFacts) -> list[Card]:
    """A card bound to vfio-pci is set aside for virtual machines."""
    return [card for card in facts["gpus"] if card["driver"] != "vfio-pci"]


def our_version(facts: NodeFacts) -> str | None:
    installed = facts["packages"].get(OPEN) or facts["packages"].get(CLOSED)
    return installed["version"].partition("-")[0] if installed and facts["nvidia"]["driver_managed"] else None


def is_missing(facts: NodeFacts) -> bool:
    """Also when a killed run left ours half installed. Anyone else's driver is left alone."""
    nvidia = facts["nvidia"]
    if nvidia["driver_managed"]:
        return our_version(facts) is None
    return not (nvidia["driver_loaded"] or nvidia["driver_installed"] or any(map(_ANY_DRIVER.match, facts["packages"])))


def is_running(facts: NodeFacts) -> bool:
    """Loaded, so not kept out by nouveau. NVSwitches also need Fabric Manager, now and after a reboot."""
    nvidia = facts["nvidia"]
    fabric_is_up = not facts["nvswitches"] or (nvidia["fabric_manager_active"] and nvidia["fabric_manager_enabled"])
    return bool(nvidia["driver_loaded"]) and fabric_is_up


def our_packages(facts: NodeFacts) -> list[str]:
    version = our_version(facts)
    return [
        name
        for name, package in facts["packages"].items()
        if version and (package["version"].startswith(f"{version}-") or "driver-pinning" in name)
    ]


def pin_package(branch: str) -> str:
    return f"nvidia-driver-pinning-{branch}"


def transactions(branch: str, facts: NodeFacts, bundled: bool = False) -> list[list[str]]:
    """The pin goes first, since apt reads it only at the start of the next transaction."""
    open_modules = _oldest_card(facts) >= _FIRST_TURING
    driver, release = OPEN if open_modules else CLOSED, facts["kernel"]["release"]
    if facts["os"]["family"] == "debian":
        # With the headers' metapackage, DKMS can build the driver for later kernels too. A bundle brings none.
        later = [name.replace("image", "headers", 1) for name in filter(_KERNEL_METAPACKAGE.match, facts["packages"])]
        return [[pin_package(branch), f"linux-headers-{release}", *(() if bundled else later)], [driver]]
    # RHEL 10 has no module streams.
    has_streams = (facts["os"]["version"] or "").partition(".")[0] in ("8", "9")
    stream = [f"@nvidia-driver:{branch}-{'open' if open_modules else 'dkms'}"] * has_streams
    return [[f"kernel-devel-{release}", *stream], [f"{driver}-{branch}.*"]]


def missing_fabric_manager(facts: NodeFacts) -> str | None:
    """The version to install. It starts only beside a driver of exactly its version."""
    version = our_version(facts)
    installed = version_of(facts["packages"], FABRIC_MANAGER)
    return version if facts["nvswitches"] and not installed.startswith(f"{version}-") else None


def check_install(branch: str, facts: NodeFacts, allowed: bool, has_source: bool) -> list[Finding]:
    if not allowed:
        return [Finding("driver", "there is no driver, and nvidia_toolkit_install_driver is off", _DO_IT_YOURSELF)]
    oldest = _oldest_card(facts)
    findings = []
    if not has_source:
        problem = f"there is no driver, and NVIDIA has no packages for {facts['os']['id']} on {facts['machine']}"
        findings.append(Finding("driver", problem, _DO_IT_YOURSELF))
    if oldest < _FIRST_MAXWELL:
        findings.append(Finding("driver", f"the card 10de:{oldest} is too old for current drivers", _DO_IT_YOURSELF))
    elif oldest < _FIRST_TURING and int(branch) > LAST_BRANCH_WITH_PRE_TURING:
        remedy = f"Set nvidia_toolkit_driver_branch to {LAST_BRANCH_WITH_PRE_TURING}."
        findings.append(Finding("driver", f"branch {branch} has dropped the card 10de:{oldest}", remedy))
    if facts["secure_boot"]:
        problem = "there is no driver, and Secure Boot would refuse one that is built here"
        remedy = "Install your distribution's signed driver, or turn Secure Boot off."
        findings.append(Finding("secure_boot", problem, remedy))
    return findings


def check_present(branch: str, facts: NodeFacts) -> list[Finding]:
    nvidia, ours = facts["nvidia"], our_version(facts)
    loaded, installed = nvidia["driver_loaded"], nvidia["driver_installed"]
    findings = []
    if ours and not ours.startswith(f"{branch}."):
        problem = f"the driver is {ours}, not of branch {branch}"
        findings.append(Finding("driver", problem, "Onboarding never replaces a driver, so it stays.", blocking=False))
    if not loaded and not installed:
        problem = f"the driver's packages have no module for kernel {facts['kernel']['release']}"
        findings.append(Finding("driver", problem, "Install that kernel's headers and run `dkms autoinstall`."))
    if loaded and installed and loaded != installed:
        problem = f"driver {loaded} is loaded, but {installed} is installed"
        findings.append(Finding("driver", problem, "Reboot: until then, new containers cannot use the GPUs."))
    if facts["nvswitches"] and not ours and not nvidia["fabric_manager"]:
        remedy = "Install the Fabric Manager of exactly your driver's version."
        findings.append(Finding("driver", "CUDA cannot start on NVSwitches without Fabric Manager", remedy))
    return findings


def check_nouveau(facts: NodeFacts, allow_reboot: bool) -> list[Finding]:
    nvidia = facts["nvidia"]
    if not nvidia["nouveau"] or nvidia["driver_loaded"]:
        return []
    if not is_missing(facts) and not nvidia["driver_managed"]:
        return [Finding("nouveau", "it holds the cards", "Blacklist it in /etc/modprobe.d and reboot.")]
    then = "reboot" if allow_reboot else "stop for you to reboot, since preflight_allow_reboot is off"
    return [Finding("nouveau", "it holds the cards", f"This run will bar it and {then}.", blocking=False)]


def _oldest_card(facts: NodeFacts) -> str:
    return min(card["device_id"] for card in usable_cards(facts))
