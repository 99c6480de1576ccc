"""Whether a host's kernel can carry the pods' traffic, and what a run can do about it if not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import TypedDict

from ..._base.findings import Finding
from ..._k3s.plan import Plan
from ..._node.facts import kernel as modules
from ..._node.facts.model import NodeFacts

_TO_LEGACY = "update-alternatives --set iptables /usr/sbin/iptables-legacy"


class Mend(TypedDict):
    """A package to install or, without one, a switch to iptables' legacy back end. Then `modules` must be there."""

    package: str | None
    modules: list[str]


def check(facts: NodeFacts, plan: Plan, bundled: bool) -> list[Finding]:
    lacking, release = _lacking(facts, plan), facts["kernel"]["release"]
    if facts["kernel"]["replaced"]:
        problem = f"kernel {release} runs, but an update has taken its modules away"
        return [Finding("kernel", problem, "Reboot, and run again.", blocking=not facts["k3s"]["joined"])]
    if not lacking:
        return _check_policies(facts, plan)
    problem = f"kernel {release} has no {', '.join(lacking)} module{'s' * (len(lacking) > 1)}"
    if not (planned := mend(facts, plan, bundled)):
        # A node that runs may do without in ways that we do not know, and stopping it here would mend nothing.
        stops_k3s = not facts["k3s"]["joined"] or bool({"overlay", *modules.FOR_BACKEND.values()} & {*lacking})
        return [Finding("kernel", problem, _remedy(facts, plan), blocking=stops_k3s), *_check_policies(facts, plan)]
    if planned["package"]:
        return [Finding("kernel", problem, f"This run will install {planned['package']}.", blocking=False)]
    switch = Finding("kernel", problem, "This run will switch iptables to its legacy back end.", blocking=False)
    return [switch, *_check_policies(facts, plan)]


def mend(facts: NodeFacts, plan: Plan, bundled: bool) -> Mend | None:
    """Only for a node that has yet to join. A running firewall would lose sight of its rules in a switch."""
    lacking = _lacking(facts, plan)
    if not lacking or facts["k3s"]["joined"]:
        return None
    if facts["os"]["family"] == "rhel" and not bundled and "wireguard" not in lacking:
        return {"package": extra_modules(facts["kernel"]["release"]), "modules": lacking}
    if _legacy_would_do(facts, plan) and not (facts["firewall"]["ufw"] or facts["firewall"]["firewalld"]):
        return {"package": None, "modules": []}
    return None


def extra_modules(release: str) -> str:
    """The bare name would bring the newest kernel's, and leave the running one without."""
    version, _, variant = release.partition("+")
    flavour = "uek" if re.search(r"\.el\d+uek", version) else variant
    return "-".join(filter(None, ("kernel", flavour, "modules-extra", version)))


def _lacking(facts: NodeFacts, plan: Plan, iptables: str | None = None) -> list[str]:
    missing, server = facts["kernel"]["missing_modules"], plan.server_config
    if not missing:
        return []
    backend = server.get("flannel-backend", "vxlan")
    proxies = not server.get("disable-kube-proxy")
    in_other_mode = any(re.search(r"proxy-mode=(?!iptables)", it) for it in plan.config.get("kube-proxy-arg", ()))
    filtering = {
        *(modules.FOR_FLANNEL if backend != "none" else ()),
        *(modules.FOR_KUBE_PROXY if proxies and not in_other_mode else ()),
    }
    if filtering:
        filtering.update(_of_iptables(iptables or facts["kernel"]["iptables"], missing))
    needed = {*modules.FOR_PODS, modules.FOR_BACKEND.get(backend), *filtering}
    return [name for name in missing if name in needed]


def _of_iptables(back_end: str | None, missing: Collection[str]) -> Iterable[str]:
    """A host without iptables gets K3s's own, which has both back ends."""
    if back_end:
        return modules.FOR_IPTABLES[back_end]
    return min(modules.FOR_IPTABLES.values(), key=lambda names: any(name in missing for name in names))


def _legacy_would_do(facts: NodeFacts, plan: Plan) -> bool:
    return facts["os"]["family"] == "debian" and not _lacking(facts, plan, "legacy")


def _remedy(facts: NodeFacts, plan: Plan) -> str:
    release = facts["kernel"]["release"]
    if _legacy_would_do(facts, plan):
        return f"It has those of iptables' legacy back end: run `{_TO_LEGACY}`, the same for ip6tables, and reboot."
    if facts["os"]["family"] == "rhel":
        return f"Install {extra_modules(release)}, or boot a kernel that has them."
    if facts["os"]["id"] == "ubuntu" and not facts["jetson"]:
        return f"Install linux-modules-extra-{release}, or boot a kernel that has them."
    return "Build them for this kernel, or boot one that has them."


def _check_policies(facts: NodeFacts, plan: Plan) -> list[Finding]:
    lacking = [name for name in modules.FOR_POLICIES if name in facts["kernel"]["missing_modules"]]
    if not lacking or plan.server_config.get("disable-network-policy"):
        return []
    problem = f"kernel {facts['kernel']['release']} has no {lacking[0]} module, so no NetworkPolicy is enforced here"
    remedy = "Keep projects that must be isolated off this node, or give it a kernel with ip_set and xt_set."
    return [Finding("kernel", problem, remedy, blocking=False)]
