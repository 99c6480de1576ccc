"""Whether a host can run K3s as planned. Each check reads facts and gives findings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.findings import Finding
from ..._k3s import addresses, firewall
from ..._k3s.config import api_port, data_dir, https_url
from ..._k3s.plan import Plan
from ..._node.facts.kernel import FOR_BACKEND
from ..._node.facts.model import NodeFacts
from ..._node.k3s.layout import DEFAULT_DATA_DIR
from ..site.state import Reading
from . import kernel
from .reboot import check_reboot

_GIB = 1 << 30
_CONTROLLERS = {1: {"memory"}, 2: {"memory", "cpu", "cpuset"}}
_PI_FLAGS = ("cgroup_enable=cpuset", "cgroup_memory=1", "cgroup_enable=memory")
_LOOPBACK_PORTS = {"agent": (6444, 10248, 10249, 10256), "server": (6444, 10248, 10249, 10256, 10257, 10259)}


def check_host(reading: Reading, plan: Plan, variables: Mapping[str, Any]) -> list[Finding]:
    facts = reading.facts
    return [
        *check_system(facts),
        *check_cgroups(facts, variables["preflight_allow_reboot"]),
        *kernel.check(facts, plan, bundled=bool(variables["k3s_bundle"])),
        *check_selinux(facts, plan),
        *check_reboot(facts, {"overlay", FOR_BACKEND.get(plan.server_config.get("flannel-backend", "vxlan"))}),
        *check_clock(facts["time"], reading.began, reading.ended, variables["preflight_max_clock_skew"]),
        *check_disk(facts, variables["preflight_min_disk_gib"]),
        *check_network(facts, plan),
    ]


def check_system(facts: NodeFacts) -> list[Finding]:
    system = facts["os"]
    findings = []
    if not system["systemd"]:
        findings.append(Finding("os", "systemd is not running", "Use an image that boots with systemd."))
    if not system["family"]:
        problem = f"{system['id']} is not of the Debian, Ubuntu or RHEL families"
        findings.append(Finding("os", problem, "K3s may work, but no packages are installed here.", blocking=False))
    return findings


def check_cgroups(facts: NodeFacts, allow_reboot: bool) -> list[Finding]:
    missing = missing_controllers(facts)
    if not missing:
        return []
    problem = f"the {' and '.join(missing)} cgroup is off"
    if (board := facts["raspberry_pi"]) and pi_cmdline(facts):
        then = "reboot" if allow_reboot else "stop for you to reboot, since preflight_allow_reboot is off"
        remedy = f"This run will mend {board['cmdline_path']} and {then}."
        return [Finding("cgroups", problem, remedy, blocking=False)]
    return [Finding("cgroups", problem, f"Add `{' '.join(_PI_FLAGS)}` to the kernel's command line and reboot.")]


def missing_controllers(facts: NodeFacts) -> list[str]:
    return sorted(_CONTROLLERS[facts["cgroup"]["version"]] - set(facts["cgroup"]["controllers"]))


def pi_cmdline(facts: NodeFacts) -> str | None:
    """The mended cmdline.txt of a Raspberry Pi whose cgroups are off. The firmware reads only its first line."""
    board = facts["raspberry_pi"]
    if not board or not board["cmdline"] or not missing_controllers(facts):
        return None
    first, *rest = board["cmdline"].splitlines()
    words = [word for word in first.split(" ") if word and word != "cgroup_disable=memory"]
    return "\n".join([" ".join(words + [flag for flag in _PI_FLAGS if flag not in words]), *rest, ""])


def check_clock(device_time: float, earliest: float, latest: float, tolerance: float) -> list[Finding]:
    """The device read its clock at some moment between the controller's `earliest` and `latest`."""
    ahead, behind = device_time - latest, earliest - device_time
    if max(ahead, behind) <= tolerance:
        return []
    problem = f"the clock is {max(ahead, behind):.0f} s {'ahead of' if ahead > 0 else 'behind'} the controller's"
    return [Finding("clock", problem, "Set it, as with `timedatectl set-ntp true`: certificates depend on it.")]


def check_disk(facts: NodeFacts, minimum_gib: float) -> list[Finding]:
    disk = facts["disk"]
    if disk["free_bytes"] >= minimum_gib * _GIB:
        return []
    problem = f"{disk['path']} has {disk['free_bytes'] / _GIB:.1f} GiB free, less than {minimum_gib:g}"
    can_move = not (facts["os"]["selinux"] or facts["k3s"]["joined"])
    other_disk = "set data-dir in k3s_config to a larger disk" if can_move else "mount a larger disk there"
    remedy = f"Free some space, or {other_disk}."
    return [Finding("disk", problem, remedy, blocking=not facts["k3s"]["joined"])]


def check_network(facts: NodeFacts, plan: Plan) -> list[Finding]:
    server, k3s = plan.server_config, facts["k3s"]
    is_unexplained = k3s["joined"] and not (k3s["role"] or k3s["config"] or k3s["other_units"])
    if is_unexplained and "10250/tcp" in facts["network"]["listening"]:
        remedy = "Have k3s.service or k3s-agent.service start it, with `k3s server` or `k3s agent` as ExecStart."
        return [Finding("k3s", "K3s runs here, but no unit starts it directly", remedy, code="conflict")]
    if not server or k3s["joined"]:
        # K3s holds the ports itself by now, and its ranges are fixed.
        return []
    needed = [*firewall.site_ports(plan.role, server), *(f"{port}/tcp" for port in _LOOPBACK_PORTS[plan.role])]
    findings = [
        Finding("ports", f"port {port} is in use", "Stop the program that holds it; `ss -tulpn` names it.")
        for port in needed
        if port in facts["network"]["listening"] and not facts["k3s"]["role"]
    ]
    ranges = {key: server[key] for key in ("cluster-cidr", "service-cidr")}
    return findings + addresses.overlaps(ranges, facts["network"], plan.site_cidrs)


def check_selinux(facts: NodeFacts, plan: Plan) -> list[Finding]:
    if not (facts["os"]["selinux"] and plan.config.get("selinux")) or _is_default(data_dir(plan.config)):
        return []
    problem = f"data-dir is {plan.data_dir}, but K3s's SELinux policy labels only {DEFAULT_DATA_DIR}"
    remedy = f"Leave data-dir out, and mount the disk at {DEFAULT_DATA_DIR}."
    return [Finding("config", problem, remedy, code="invalid_input", blocking=not facts["k3s"]["joined"])]


def _is_default(folder: str) -> bool:
    return folder.rstrip("/") == DEFAULT_DATA_DIR


def check_reach(plan: Plan, answers: Mapping[str, str], server_facts: NodeFacts, server_in_play: bool) -> list[Finding]:
    """`answers` holds what the server's API port and, if that was silent, its SSH port said to this agent."""
    api = answers[str(api_port(plan.server_config))]
    if api == "open":
        return []
    if server_in_play and (api == "closed" or any(server_facts["firewall"].values())):
        # This run starts K3s there, and opens its firewall.
        return []
    where = https_url(plan.server_config["advertise-address"], api_port(plan.server_config))
    if api == "closed":
        problem, remedy = f"nothing listens at {where}", "Run again with the server in the play."
    elif set(answers.values()) == {"silent"}:
        problem, remedy = f"the server at {where} does not answer", "Check this device's route and both addresses."
    else:
        problem = f"the server answers, but something drops the traffic to {where}"
        remedy = "Open that port to this device. If the server's ufw or firewalld drops it, put the server in the play."
    return [Finding("reach", problem, remedy, code="unreachable")]
