"""The rules for what keeps a site running: its hosts, nodes, add-ons and backups."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta

from .columns import ADDONS, CLUSTERS, GAPS, GPU_FAULTS, HOSTS, NODES, SYSTEM_PODS, ClusterRow, GpuFaultRow, NodeRow
from .parts import OF_HEALTH
from .rule import CRITICAL, WARNING, Found, Rule, in_two, is_before, rule

NODE_REMEDY = "Check the machine and its kubelet. kubectl describe node has its conditions."
HOST_UNREACHABLE, HOST_UNREAD, PART_UNREAD = "host_unreachable", "host_unread", "part_unread"
_RENEW = "Run the rotate playbook with rotate_secrets=certificates, which restarts K3s."


def critical() -> Iterator[Rule]:
    yield rule(
        *(CRITICAL, "server_not_ready", NODES, "Servers that are not ready"),
        NODE_REMEDY,
        lambda row: row["server"] and row["not_ready"],
    )
    yield rule(
        *(CRITICAL, "node_not_ready", NODES, "Nodes that are not ready"),
        NODE_REMEDY,
        lambda row: not (row["server"] or row["gpu_node"]) and row["not_ready"],
    )
    yield rule(
        *(CRITICAL, HOST_UNREACHABLE, HOSTS, "Hosts that do not answer"),
        "Check that it is on, and its link.",
        lambda row: row["unread"] and not row["ready"] and in_two(row["unread"]),
    )
    yield rule(
        *(CRITICAL, "k3s_down", HOSTS, "Hosts whose K3s does not work"),
        "Read its journal. The diagnose playbook gathers that.",
        lambda row: row["k3s_fault"] and Found(row["k3s_fault"], row["k3s_remedy"] or ""),
    )
    yield rule(
        *(CRITICAL, "node_pressure", NODES, "Nodes that are out of disk, memory or processes, or have no network"),
        "The node takes no new pod, and may evict others. Free what it lacks: kubectl describe node has the figures.",
        lambda row: row["under_pressure"],
    )
    yield rule(
        *(CRITICAL, "disk_full", HOSTS, "Disks that are full, or take no writes"),
        "Free some space: `k3s crictl rmi --prune` removes unused images. If it is read-only, see `journalctl -k`.",
        lambda row: row["disk_full"],
    )
    yield rule(
        *(CRITICAL, "certificate_urgent", HOSTS, "Certificates with less than 30 days left"),
        _RENEW,
        lambda row: row["certificates_urgent"] and Found(row["certificates"] or "", row["certificates_remedy"] or ""),
    )
    yield rule(
        *(CRITICAL, "forwarding_off", HOSTS, "Hosts whose pods are cut off"),
        "Set it to 1, and find what turned it off, such as a file in /etc/sysctl.d.",
        lambda row: row["forwarding_off"] and "net.ipv4.ip_forward is 0, which cuts the node's pods off",
    )
    yield rule(
        *(CRITICAL, "addon_down", ADDONS, "Add-ons that are not ready"),
        "Run the addons playbook.",
        lambda row: (row["ready"] is False or row["change"] == "failed") and _own(row["problem"], row["remedy"]),
    )


def warnings(now: datetime, backup_days: float) -> Iterator[Rule]:
    yield rule(
        *(WARNING, PART_UNREAD, GAPS, "Parts whose health is unknown, as they could not be read"),
        "Check the way to the cluster, and the purposes of its login: cluster_permissions_info lists them.",
        lambda row: row["part"] in OF_HEALTH and in_two(f"{row['part']}: {row['message']}"),
    )
    yield rule(
        *(WARNING, HOST_UNREAD, HOSTS, "Hosts that could not be asked, though their Node is ready"),
        "Until that is mended, no playbook can work on it.",
        lambda row: row["unread"] and row["ready"] and in_two(row["unread"]),
    )
    yield rule(
        *(WARNING, "not_onboarded", HOSTS, "Hosts of the inventory that have no K3s"),
        "Run the onboard playbook, or take it out of the inventory.",
        lambda row: row["has_k3s"] is False and "K3s is not installed",
    )
    yield rule(
        *(WARNING, "rotation_unfinished", HOSTS, "Servers in the middle of a rotation"),
        "If no run is under way, run the rotate playbook again, which finishes it. Restart no server before.",
        lambda row: row["rotating"] and "a rotation of the tokens or the Secrets' key has not ended",
    )
    yield rule(
        *(WARNING, "node_held", NODES, "Nodes that are held"),
        "Let its holder finish.",
        lambda row: not row["unfinished"] and _own(row["held"], row["hold_remedy"]),
    )
    yield rule(
        *(WARNING, "node_cordoned", NODES, "Nodes that were left cordoned"),
        "If that is no longer meant, run kubectl uncordon. node_hold would say who did it, and why.",
        lambda row: row["left_cordoned"],
    )
    yield rule(
        *(WARNING, "verify_failed", NODES, "Nodes that failed their last verify"),
        "Run the verify playbook, which names the cause, or clears this.",
        lambda row: row["failed_verify"],
    )
    yield rule(
        *(WARNING, "gpu_degraded", GPU_FAULTS, "Cards that work, and need care"),
        "Run the repair playbook.",
        lambda row: not row["serious"] and (row["action"] == "reset" or row["cause"] == "slowed") and gpu_fault(row),
    )
    yield rule(
        *(WARNING, "gpu_health_unknown", NODES, "GPU nodes whose health is unknown"),
        "If the node has no exporter, run onboard. Else read the logs of its exporter and device plugin.",
        lambda row: (why := row["gpu_health_unknown"]) and not (row["not_ready"] or is_changing(row)) and in_two(why),
    )
    yield rule(
        *(WARNING, "system_pod_failing", SYSTEM_PODS, "Pods of the system that fail"),
        "Read kubectl describe pod and kubectl logs --previous. The diagnose playbook gathers both.",
        lambda row: row["problem"],
    )
    yield rule(
        *(WARNING, "addon_unfinished", ADDONS, "Add-ons whose last change did not go through"),
        "Run the addons playbook.",
        lambda row: row["ready"] is not False and row["change"] != "failed" and _own(row["problem"], row["remedy"]),
    )
    yield rule(
        *(WARNING, "disk_low", HOSTS, "Disks that are filling up"),
        "Free some space. Below 5%, the kubelet evicts pods.",
        lambda row: row["disk_low"],
    )
    yield rule(
        *(WARNING, "certificate_expiring", HOSTS, "Certificates that expire within 120 days"),
        _RENEW,
        lambda row: not row["certificates_urgent"] and _own(row["certificates"], row["certificates_remedy"]),
    )
    yield rule(
        *(WARNING, "clock_wrong", HOSTS, "Hosts whose clock is wrong"),
        "Set it, as with `timedatectl set-ntp true`: certificates depend on it.",
        lambda row: row["clock"],
    )
    yield rule(
        *(WARNING, "no_backup", CLUSTERS, f"Clusters with no backup of the last {backup_days:g} days"),
        "Run the backup playbook, and schedule it.",
        lambda row: _unsaved(row, now, backup_days),
    )
    yield rule(
        *(WARNING, "reboot_pending", HOSTS, "Hosts that wait for a reboot"),
        "Run the patch playbook with patch_packages=none, which drains each node first.",
        lambda row: row["reboot_reasons"] and f"a reboot is due, for {'; '.join(row['reboot_reasons'])}",
    )
    yield rule(
        *(WARNING, "reboot_unsafe", HOSTS, "Hosts that would not come back whole from a power cut"),
        "Mend that before the next boot.",
        lambda row: row["reboot_obstacle"] and in_two(row["reboot_obstacle"]),
    )
    yield rule(
        *(WARNING, "version_drift", NODES, "Nodes behind the rest of their cluster"),
        "Finish the upgrade. On K3s, run the upgrade playbook again.",
        lambda row: row["behind"] and f"it runs {row['kubelet_version']}, and others {row['behind']}",
    )
    yield rule(
        *(WARNING, "version_behind", CLUSTERS, "K3s clusters behind the rest of the fleet"),
        "Run the upgrade playbook.",
        lambda row: row["behind"] and f"it runs {row['version']}, and others {row['behind']}",
    )


def gpu_fault(row: GpuFaultRow) -> Found:
    cause, remedy = in_two(row["message"])
    card = row["address"] if row["card"] is None else row["card"]
    return Found(cause if card is None else f"card {card}: {cause}", remedy)


def is_changing(node: NodeRow) -> bool:
    return node["mig_state"] in ("Applying", "Rebooting")


def _own(cause: str | None, remedy: str | None) -> Found | None:
    return Found(cause, remedy or "") if cause else None


def _unsaved(row: ClusterRow, now: datetime, days: float) -> str | None:
    if not (last := row["last_backup"]):
        return "no backup of it is known" if row["needs_backup"] else None
    age = now - datetime.fromisoformat(last)
    return f"its last backup is {age.days} days old" if is_before(last, now - timedelta(days=days)) else None
