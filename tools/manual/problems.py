"""The reference's page of the kinds of problem, from the rules that find them."""

from collections.abc import Iterator

from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.attention import rules_by_kind
from ansible_collections.accelfleet.core.plugins.module_utils._roles.report.columns import HOSTS

INTRODUCTION = """\
# Kinds of problem

These are what [the report](../report.md) and [`status`](../status.md) find, most urgent first. `status` leaves out the
notices, and what concerns tenants' pods, quotas, metrics, hours and pull secrets."""
HEADINGS = ("severity", "kind", "what it finds", "remedy")
# Where a rule's title does not say all.
_DETAILS = {
    "cluster_down": "One that was not tried is judged by its last discovery.",
    "node_not_ready": "These are workers without a GPU.",
    "host_unreachable": "SSH fails, and the Node is not Ready. Hosts behind a dead gateway are not listed.",
    "k3s_down": "K3s is stopped, keeps failing, or does not reach its server.",
    "disk_full": "K3s's data, the kubelet's, `/var/log` or `/` has under 5% of its space or inodes free.",
    "forwarding_off": "IP forwarding was turned off under K3s.",
    "addon_down": "A failed change that was not taken back counts too.",
    "gpu_broken": "A card that is withdrawn from pods counts too. [GPU health](../gpu-health.md) has the rules.",
    "part_unread": "These are nodes, pods, projects, add-ons and a cloud's machines.",
    "node_cordoned": "No run or person has a [hold](../drains.md) on them.",
    "gpu_degraded": "A card is slowed down, or waits for a reset.",
    "system_pod_failing": "A pod in `kube-system` or `gpu-operator` crashes, or cannot get its image.",
    "disk_low": "Under 15% is free.",
    "clock_wrong": "It is over 2 minutes off the controller's.",
    "no_backup": "Of onboarded clusters. The time is read from the cluster, and from the usual folder.",
    "reboot_unsafe": "The next boot would lack a driver, a module or K3s's files.",
    "machine_not_working": "A machine gets an hour to join.",
    "machine_unattended": "Its cluster has no policy, or autoscale has not run for a day.",
    "fpga_unadvertised": "No plugin advertises them. Custom designs do not count.",
    "mig_changing": "One reading cannot tell slow from stuck.",
    "quota_full": "Pods that wait to borrow count too. One that the quota has refused is not seen.",
    "project_not_enforced": "The project is from an earlier release, or the cluster lacks the policies.",
    "internet_disagrees": "The measurement contradicts `air_gapped`.",
    "gpu_unattributed": "Those GPUs do not show as free.",
    "gpu_idle": "Their utilization is below `report_idle_below`.",
    "enforcement_limited": "The cluster cannot enforce all of a grant, or cannot steer pods.",
}


def rows() -> Iterator[tuple[str, ...]]:
    rules = rules_by_kind()
    if stray := _DETAILS.keys() - rules.keys():
        raise KeyError(f"No rule has the kind {', '.join(sorted(stray))}")
    for kind, rule in rules.items():
        only = "Only `status` with an inventory finds it." if rule.table is HOSTS else ""
        finds = " ".join(filter(None, (f"{rule.title}.", _DETAILS.get(kind), only)))
        yield rule.severity, f"`{kind}`", finds, rule.remedy
