"""What a node lacks of NVIDIA's driver and container toolkit."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from .._base.findings import Finding
from .._node.facts.model import NodeFacts
from .._node.facts.packages import version_of
from . import driver, sources

PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
# CUDA images set NVIDIA_VISIBLE_DEVICES=all, which the runtime would obey. The device plugin asks by mounts instead.
_RUNTIME_SWITCHES = {
    "accept-nvidia-visible-devices-as-volume-mounts": "true",
    "accept-nvidia-visible-devices-envvar-when-unprivileged": "false",
}


@dataclass(frozen=True)
class Request:
    enabled: bool
    version: str
    repo_url: str
    install_driver: bool
    driver_branch: str
    driver_repo_url: str
    allow_reboot: bool
    bundled: bool = False


@dataclass(frozen=True)
class Plan:
    """Fields are empty where there is nothing to do. `kind` is discrete, jetson or None."""

    kind: str | None = None
    findings: list[Finding] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    driver_source: sources.Source | None = None
    driver_transactions: list[list[str]] = field(default_factory=list)
    fabric_manager: list[str] = field(default_factory=list)
    toolkit_source: sources.Source | None = None
    toolkit: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    hold: list[str] = field(default_factory=list)
    runtime_switches: dict[str, str] = field(default_factory=dict)
    # Whether the role would change anything. Findings are no change.
    due: bool = False


def gpu_kind(facts: NodeFacts) -> str | None:
    if facts["jetson"]:
        return "jetson"
    return "discrete" if driver.usable_cards(facts) else None


def plan_toolkit(request: Request, facts: NodeFacts) -> Plan:
    kind = gpu_kind(facts) if request.enabled else None
    if kind is None:
        return Plan()
    if kind == "jetson":
        # JetPack's build matches its drivers; upstream's has broken containers there.
        toolkit = [] if facts["nvidia"]["runtime"] else [PACKAGES[0]]
        due = bool(toolkit) or _k3s_lacks_runtime(facts)
        return Plan(kind, _shadowed_runtime(facts), missing=toolkit, toolkit=toolkit, due=due)
    if faults := check_request(request) + _check_system(facts):
        return Plan(kind, faults)
    plan = _plan_discrete(request, facts)
    differs = bool(plan.missing or plan.hold or plan.runtime_switches)
    plan = replace(plan, due=differs or not driver.is_running(facts) or _k3s_lacks_runtime(facts))
    return _without_route_out(plan, facts) if request.bundled else plan


def full_version(version: str) -> str:
    return version if "-" in version else f"{version}-1"


def _k3s_lacks_runtime(facts: NodeFacts) -> bool:
    k3s = facts["k3s"]
    return not k3s["nvidia_config"] or (k3s["active"] and k3s["default_runtime"] != "nvidia")


def _without_route_out(plan: Plan, facts: NodeFacts) -> Plan:
    """A bundle holds packages for apt. A host with dnf needs the site's own mirror."""
    if facts["os"]["family"] == "debian":
        return replace(plan, driver_source=None, toolkit_source=None)
    needed = {
        "nvidia_toolkit_driver_repo_url": plan.driver_source if plan.driver_transactions else None,
        "nvidia_toolkit_repo_url": plan.toolkit_source,
    }
    findings = [
        Finding("bundle", "a bundle holds no RPMs", f"Set {variable} to a mirror at the site.", code="not_found")
        for variable, source in needed.items()
        if source and sources.is_nvidias_own(source)
    ]
    return replace(plan, findings=plan.findings + findings)


def _plan_discrete(request: Request, facts: NodeFacts) -> Plan:
    packages, branch = facts["packages"], request.driver_branch
    source = sources.driver_source(request.driver_repo_url, facts["os"], facts["machine"])
    if driver.is_missing(facts):
        findings = driver.check_install(branch, facts, request.install_driver, source is not None)
        transactions = driver.transactions(branch, facts, request.bundled)
    else:
        findings, transactions = driver.check_present(branch, facts), []
    fabric_version = driver.missing_fabric_manager(facts)
    fabric_manager = [_exactly(facts, driver.FABRIC_MANAGER, f"{fabric_version}-*")] if fabric_version else []

    version = full_version(request.version)
    pinned = all(version_of(packages, name) == version for name in PACKAGES)
    toolkit = [] if pinned else [_exactly(facts, name, version) for name in PACKAGES]
    toolkit_source = sources.toolkit_source(request.repo_url, facts["os"])
    held = {name for name, package in packages.items() if package["held"]}
    return Plan(
        "discrete",
        _shadowed_runtime(facts) + findings + driver.check_nouveau(facts, request.allow_reboot),
        missing=[name for names in (*transactions, fabric_manager, toolkit) for name in names],
        driver_source=sources.unless_known(source, facts),
        driver_transactions=transactions,
        fabric_manager=fabric_manager,
        toolkit_source=None if pinned else sources.unless_known(toolkit_source, facts),
        toolkit=toolkit,
        release=[] if pinned else sorted(held.intersection(PACKAGES)),
        hold=sorted({*(PACKAGES if pinned else ()), *driver.our_packages(facts)} - held),
        runtime_switches=dict(sorted(_RUNTIME_SWITCHES.items() - facts["nvidia"]["runtime_switches"].items())),
    )


def _exactly(facts: NodeFacts, name: str, version: str) -> str:
    return f"{name}={version}" if facts["os"]["family"] == "debian" else f"{name}-{version}"


def _shadowed_runtime(facts: NodeFacts) -> list[Finding]:
    problem = "a GPU Operator left its toolkit in /usr/local/nvidia/toolkit, and K3s would prefer it"
    return [Finding("toolkit", problem, "Delete that folder.")] * facts["nvidia"]["operator_runtime"]


def check_request(request: Request) -> list[Finding]:
    findings = []
    if not re.fullmatch(r"\d+\.\d+\.\d+(-\d+)?", request.version):
        problem = f"nvidia_toolkit_version is {request.version!r}"
        findings.append(Finding("config", problem, "Give a version such as 1.20.0-1.", code="invalid_input"))
    if not request.driver_branch.isdecimal() or int(request.driver_branch) < driver.OLDEST_BRANCH:
        problem = f"nvidia_toolkit_driver_branch is {request.driver_branch!r}"
        remedy = f"Give a branch number from {driver.OLDEST_BRANCH} on. Install an older driver yourself."
        findings.append(Finding("config", problem, remedy, code="invalid_input"))
    return findings


def _check_system(facts: NodeFacts) -> list[Finding]:
    problem = f"NVIDIA's packages cannot be installed on {facts['os']['id']}"
    remedy = "Set nvidia_toolkit_enabled to false for this host."
    return [] if facts["os"]["family"] else [Finding("toolkit", problem, remedy)]
