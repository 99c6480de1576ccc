"""What needs attention, most urgent first. All cases of a kind are one item, however many there are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, TypedDict

from ..._base.errors import SealerUnconfigured, WrongMasterKey
from ..._base.names import some_of
from ..._clusters.discovery import DISCONNECTED, ERROR
from ..._providers.machines.costs import NO_POLICY, UNCLAIMED, cost_in_words
from ..._registry.pull_secrets import NO_NAMESPACE, UP_TO_DATE
from ..._telemetry.gpu_view import MEASURE_EACH_POD, NAME_THE_PODS, ONE_EXPORTER
from ..._telemetry.grants.tally import NO_PROJECT
from ..._telemetry.statuses import NOT_MEASURABLE
from ..._telemetry.workloads import STARTING
from . import site_rules
from .columns import (
    CAPACITY,
    CLUSTERS,
    GAPS,
    GPU_FAULTS,
    GPUS,
    GRANTS,
    MACHINES,
    NODES,
    PROVIDERS,
    PULL_SECRETS,
    QUOTAS,
    TABLES,
    USAGE,
    VIOLATIONS,
    WORKLOADS,
    CapacityRow,
    GapRow,
    GpuRow,
    MachineRow,
    NodeRow,
    QuotaRow,
    Tables,
    WorkloadRow,
)
from .hardware import GONE
from .machines import NO_NODE
from .parts import OF_HEALTH
from .rule import CRITICAL, NOTICE, WARNING, Found, Rule, is_before, rule
from .site_rules import NODE_REMEDY, gpu_fault, is_changing
from .usage import ALLOCATION, EXPORTER, LIVE_PARTS, NODE_DOWN, SEVERAL, UNDIVIDED, WHOLE_CLUSTER

BACKUP_DAYS = 7
NOT_ASKED = "not_asked"
MOST_EXAMPLES = 3
_EXPIRY_NOTICE, _STALE_AFTER = timedelta(days=14), timedelta(hours=1)
_UNATTENDED_AFTER, _JOINED_AFTER = timedelta(days=1), timedelta(hours=1)
_NO_KEY = (SealerUnconfigured.code, WrongMasterKey.code)


class Case(TypedDict):
    cluster: str
    subject: str
    detail: str


class CaseRow(Case):
    """`rows` are the places, from 0, of its rows in the table of its kind."""

    kind: str
    rows: list[int]


class Item(TypedDict):
    severity: str
    kind: str
    title: str
    remedy: str
    table: str
    count: int
    clusters: dict[str, int]
    examples: list[Case]


def cases(tables: Tables, now: datetime, backup_days: float = BACKUP_DAYS) -> Iterator[tuple[Rule, Any, str, Found]]:
    """Each rule with each row that it finds fault with, that row's subject, and the cause and remedy of that case."""
    for each in _rules(now, backup_days):
        for row in each.table.of(tables):
            if found := each.finds(row):
                subject = "/".join(str(part) for part in map(row.get, each.table.subject) if part)
                yield each, row, subject, found if isinstance(found, Found) else Found(str(found), "")


@cache
def rules_by_kind() -> dict[str, Rule]:
    """For what each rule is. What it finds depends on the time."""
    return {each.kind: each for each in _rules(datetime.now(UTC), BACKUP_DAYS)}


def flag(tables: Tables, now: datetime) -> tuple[list[Item], list[CaseRow]]:
    """Returns the items and all their cases, and adds each one's kind to the `attention` of its rows."""
    by_rule: dict[Rule, dict[object, CaseRow]] = defaultdict(dict)
    places = {id(row): place for table in TABLES for place, row in enumerate(table.of(tables))}
    for each, row, subject, found in cases(tables, now):
        row["attention"] = [*row["attention"], each.kind]
        detail = ". ".join(filter(None, found))
        # A project has a row for each resource, and a month many. Each is one case.
        key = (row["cluster"], subject, detail) if each.table is GRANTS or each.table is USAGE else id(row)
        case = CaseRow(kind=each.kind, cluster=row["cluster"], subject=subject, detail=detail, rows=[])
        by_rule[each].setdefault(key, case)["rows"].append(places[id(row)])
    items = [_item(each, list(found.values())) for each, found in by_rule.items()]
    return items, [case for found in by_rule.values() for case in found.values()]


def _item(rule: Rule, found: list[CaseRow]) -> Item:
    """Each cluster has its own examples, so that a large one hides no other."""
    counts: Counter[str] = Counter()
    examples = []
    for case in found:
        counts[case["cluster"]] += 1
        if counts[case["cluster"]] <= MOST_EXAMPLES:
            examples.append(Case(cluster=case["cluster"], subject=case["subject"], detail=case["detail"]))
    return {
        "severity": rule.severity,
        "kind": rule.kind,
        "title": rule.title,
        "remedy": rule.remedy,
        "table": rule.table.name,
        "count": len(found),
        "clusters": dict(counts),
        "examples": examples,
    }


def _rules(now: datetime, backup_days: float) -> Iterator[Rule]:
    yield from _critical(now)
    yield from _warnings(now, backup_days)
    yield from _notices(now)


def _critical(now: datetime) -> Iterator[Rule]:
    yield rule(
        *(CRITICAL, "cluster_refused", CLUSTERS, "Clusters that refused the connection"),
        "Give the module cluster a token and a CA that work, then run the discover playbook.",
        lambda row: row["status"] == ERROR and (row["message"] or ERROR),
    )
    yield rule(
        *(CRITICAL, "cluster_down", CLUSTERS, "Clusters that cannot be reached"),
        "Check the API server and the way to it.",
        lambda row: row["status"] == DISCONNECTED and (row["message"] or DISCONNECTED),
    )
    yield rule(
        *(CRITICAL, "token_expired", CLUSTERS, "Logins that have expired"),
        "Give the module cluster a new token, or run the onboard playbook.",
        lambda row: is_before(row["token_expires"], now) and f"expired at {row['token_expires']}",
    )
    yield from site_rules.critical()
    yield rule(
        *(CRITICAL, "shortfall", CAPACITY, "Resources granted beyond what the pool has"),
        "Bring the nodes back, add others with serving_pool, or lower an envelope with tenant_envelope.",
        lambda row: row["short"] and _shortfall(row),
    )
    yield rule(
        *(CRITICAL, "mig_failed", NODES, "Nodes where repartitioning failed"),
        "Read the log of the node's nvidia-mig-manager pod, mend the cause, and run mig_apply again.",
        lambda row: row["mig_state"] == "Failed" and f"the MIG manager could not apply {row['mig_config']}",
    )
    yield rule(
        *(CRITICAL, "node_lost", NODES, "Pool nodes that are gone or have shrunk"),
        "Repair the node. If the loss is meant, take it out with serving_pool, and put back what is left of it.",
        lambda row: row["managed"] and (row["lost"] or row["status"] == GONE) and f"lost {row['lost'] or 'the node'}",
    )
    yield rule(
        *(CRITICAL, "gpu_node_not_ready", NODES, "GPU nodes that are not ready"),
        NODE_REMEDY,
        lambda row: row["gpu_node"] and not row["server"] and row["not_ready"] and f"{_cards(row)}, {row['not_ready']}",
    )
    yield rule(
        *(CRITICAL, "gpu_broken", GPU_FAULTS, "Cards that are faulty or missing"),
        "Run the repair playbook, which takes the node out of service and mends what it can.",
        lambda row: row["serious"] and gpu_fault(row),
    )


def _warnings(now: datetime, backup_days: float) -> Iterator[Rule]:
    yield rule(
        *(WARNING, "no_master_key", GAPS, "Clusters not read, as the master key is missing or wrong"),
        "Put the key back, or set ACCELFLEET_MASTER_KEY_FILE. Until then, a new outage goes unseen.",
        lambda row: row["reason"] in _NO_KEY and row["message"],
    )
    yield rule(
        *(WARNING, "cluster_unread", GAPS, "Clusters not read, as the store lacks what reaches them"),
        "Register the cluster again, or run onboard. Until then, a new outage goes unseen.",
        lambda row: row["part"] == LIVE_PARTS and row["reason"] not in (*_NO_KEY, NOT_ASKED) and row["message"],
    )
    yield from site_rules.warnings(now, backup_days)
    yield rule(
        *(WARNING, "machine_unclaimed", MACHINES, "Cloud machines that no record claims"),
        "The store may have been restored from before they were made. Drain each, and end it in the cloud.",
        lambda row: row["code"] == UNCLAIMED and f"{row['id']} in {row['provider']}, {_cost(row)}",
    )
    yield rule(
        *(WARNING, "machine_not_working", MACHINES, "Cloud machines that are paid for and are no working node"),
        "Mend or onboard the machine, or end it with cloud_node and state: absent.",
        lambda row: (
            row["status"] in (NO_NODE, "Not ready")
            and is_before(row["launched"], now - _JOINED_AFTER)
            and f"{row['status']}, {_cost(row)}"
        ),
    )
    yield rule(
        *(WARNING, "machine_unattended", MACHINES, "Cloud machines that no autoscale run looks after"),
        "Give the cluster a policy and schedule autoscale, or end them with cloud_node and state: absent.",
        lambda row: (row["code"] == NO_POLICY or is_before(row["as_of"], now - _UNATTENDED_AFTER)) and _cost(row),
    )
    yield rule(
        *(WARNING, "advertises_nothing", NODES, "GPU nodes that advertise no device"),
        "Check the driver and the device plugin's pod on the node.",
        lambda row: _advertises_nothing(row) and _cards(row),
    )
    yield rule(
        *(WARNING, "devices_missing", NODES, "GPU nodes that offer fewer devices than they have"),
        "The device plugin's log names the XID. Restarting the plugin offers the card again, and does not mend it.",
        lambda row: row["schedulable_devices"] and row["missing_devices"] and _missing(row),
    )
    yield rule(
        *(WARNING, "fpga_unadvertised", NODES, "Nodes with FPGAs that no pod can get"),
        "Run the role fpga_operator on the node. It names what is missing: XRT, a shell or a device plugin.",
        lambda row: ", ".join(row["fpgas_unadvertised"] or ()),
    )
    yield rule(
        *(WARNING, "isolation_void", NODES, "Nodes where isolated projects are open to others"),
        "Give the node a kernel with ip_set and run the verify playbook, or keep those projects' pods off it.",
        lambda row: row["isolation_void"] and "verify found that a NetworkPolicy has no effect here",
    )
    yield rule(
        *(WARNING, "mig_unfinished", NODES, "Nodes held by an unfinished repartitioning"),
        "If no run is under way, run mig_apply again. It finishes the change and uncordons the node.",
        lambda row: row["unfinished"] and "cordoned for a change of layout",
    )
    yield rule(
        *(WARNING, "mig_changing", NODES, "Nodes still applying a MIG layout"),
        "It takes a few minutes. If it has been longer, it is stuck: read the log of the node's nvidia-mig-manager.",
        lambda row: is_changing(row) and f"{str(row['mig_state']).lower()}, for {row['mig_config']}",
    )
    yield rule(
        *(WARNING, "operands_paused", NODES, "Nodes whose GPU operands were left paused"),
        "Restart the node's nvidia-mig-manager pod, or set these labels back to true.",
        lambda row: not is_changing(row) and ", ".join(row["paused_operands"] or ()),
    )
    yield rule(
        *(WARNING, "mig_drifted", NODES, "Nodes carved by other hands"),
        "Find out who changed it. Then plan the layout that it should have with mig_plan, and apply that.",
        lambda row: row["drift"],
    )
    yield rule(
        *(WARNING, "token_expiring", CLUSTERS, "Logins that expire within 14 days"),
        "The discover playbook renews those with renew_token. For others, give the module cluster a new token.",
        lambda row: (
            not is_before(row["token_expires"], now)
            and is_before(row["token_expires"], now + _EXPIRY_NOTICE)
            and f"expires at {row['token_expires']}"
        ),
    )
    yield rule(
        *(WARNING, "pod_pending", WORKLOADS, "Pods that wait for a device"),
        "Ask for fewer, or free or add that many on one node. Else mend what the scheduler names.",
        lambda row: row["status"] == "Pending" and _why_pending(row),
    )
    yield rule(
        *(WARNING, "quota_full", QUOTAS, "Quotas that are full while pods wait"),
        "New pods are refused, as those that wait count too. Delete one: a larger quota starts none of them.",
        lambda row: (row["percent"] or 0) >= 100 and (row["waiting"] or row["waiting_to_borrow"]) and _full(row),
    )
    yield rule(
        *(WARNING, "pod_failing", WORKLOADS, "Pods that hold a device while a container fails"),
        "Read kubectl logs --previous and kubectl describe pod. Mend the pod, or delete it to free the device.",
        lambda row: (
            row["status"] == "Running"
            and row["reason"] not in (None, *STARTING)
            and ": ".join(filter(None, (row["reason"], row["message"])))
        ),
    )
    yield rule(
        *(WARNING, "grant_broken", VIOLATIONS, "Pods that break their project's grant"),
        "Running pods are never stopped. Have the project delete the pod, or widen its grant.",
        lambda row: row["kind"] != NO_PROJECT and row["reason"],
    )
    yield rule(
        *(WARNING, "gpu_outside_projects", VIOLATIONS, "Pods that hold GPUs of the pool outside any project"),
        "These cards may be granted to others. Make the namespace a project with project_quota, or move the pod.",
        lambda row: row["kind"] == NO_PROJECT and row["reason"],
    )
    yield rule(
        *(WARNING, "project_unsynced", GRANTS, "Projects whose namespace is not as the store wants it"),
        "Run project_sync, or the discover playbook.",
        lambda row: row["synced"] is False and (some_of(row["drift"] or (), 3) or f"of the tenant {row['tenant']}"),
    )
    yield rule(
        *(
            WARNING,
            "enforcement_drifted",
            CLUSTERS,
            "Clusters whose policies, classes or pool labels are not as wanted",
        ),
        "Run project_sync. If its login may not install the policies, run cluster_access first. For a node that is "
        "missing, run the discover playbook.",
        lambda row: some_of(row["drift"] or (), 3),
    )
    yield rule(
        *(WARNING, "project_not_enforced", GRANTS, "Projects whose grant the cluster does not enforce"),
        "Run project_quota or fleet_apply for them, first with --check, which names the pods that would be refused.",
        lambda row: row["enforced"] is False and row["synced"] is not False and f"of the tenant {row['tenant']}",
    )
    yield rule(
        *(WARNING, "hours_incomplete", USAGE, "Months whose GPU hours and cost miss deleted pods"),
        "Record a sample every 3 minutes, and heed that task's warnings. What is lost cannot be recovered.",
        lambda row: row["unwatched_hours"] and f"deleted pods are missed in {row['unwatched_hours']:g} hours",
    )
    yield rule(
        *(WARNING, "pull_secret_outdated", PULL_SECRETS, "Pull secrets that are not as they should be"),
        "Run image_registry or project_sync. A secret that is not ours must be deleted first.",
        lambda row: row["state"] not in (UP_TO_DATE, NO_NAMESPACE) and row["state"].replace("_", " "),
    )
    yield rule(
        *(WARNING, "pull_secret_no_namespace", PULL_SECRETS, "Pull secrets whose namespace does not exist"),
        "Make the namespace and run project_sync, which makes only a project's. Or take it out of image_registry's "
        "namespaces.",
        lambda row: row["state"] == NO_NAMESPACE and "it is missing, or is being deleted",
    )
    yield rule(
        *(WARNING, "exporter_silent", GAPS, "GPU nodes that give no metrics"),
        "Check the node's DCGM exporter pod. Its GPUs are left out of every live figure.",
        lambda row: row["part"] == EXPORTER and row["reason"] not in (SEVERAL, NODE_DOWN) and row["message"],
    )
    yield rule(
        *(WARNING, "gpu_unattributed", GAPS, "GPU nodes whose exporter does not say which pods hold the GPUs"),
        NAME_THE_PODS,
        lambda row: row["part"] == ALLOCATION and row["reason"] != UNDIVIDED and row["message"],
    )
    yield rule(
        *(WARNING, "internet_disagrees", CLUSTERS, "Internet access that is not as declared"),
        "Mend the route or the declaration, then run internet_check again.",
        lambda row: row["internet_disagreement"],
    )


def _notices(now: datetime) -> Iterator[Rule]:
    yield rule(
        *(NOTICE, "gpu_idle", GPUS, "GPUs that are allocated but idle"),
        "This is one reading. If it stays so, ask the owner to release the GPU or to take a smaller slice.",
        lambda row: row["use"] == "idle" and _idle(row),
    )
    yield rule(
        *(NOTICE, "gpu_undivided", GAPS, "Shared GPUs whose use cannot be divided among namespaces"),
        MEASURE_EACH_POD,
        lambda row: row["reason"] == UNDIVIDED and row["message"],
    )
    yield rule(
        *(NOTICE, "exporters_several", GAPS, "GPU nodes with several exporters"),
        ONE_EXPORTER,
        lambda row: row["reason"] == SEVERAL and row["message"],
    )
    yield rule(
        *(NOTICE, "enforcement_limited", CLUSTERS, "Clusters that enforce grants only in part"),
        "Read each in full, and decide whether its projects can be trusted that far.",
        lambda row: " ".join(row["caveats"] or ()),
    )
    yield rule(
        *(NOTICE, "project_other_access", GRANTS, "Projects that others than their members have access to"),
        "No sync removes these role bindings. Delete them, or make their subjects members.",
        lambda row: some_of(row["other_bindings"] or (), 3),
    )
    yield rule(
        *(NOTICE, "plan_stale", NODES, "Saved MIG plans whose node has changed since"),
        "Plan again with mig_plan, or discard the plan with state: absent.",
        lambda row: row["plan_stale"] and row["plan_id"],
    )
    yield rule(
        *(NOTICE, "repartitioning_on", CLUSTERS, "Clusters where repartitioning is allowed"),
        "When you are done, run the module cluster with allow_repartitioning: false.",
        lambda row: row["allow_repartitioning"] and "allow_repartitioning is on",
    )
    yield rule(
        *(NOTICE, "internet_not_started", CLUSTERS, "Clusters whose last internet check did not start"),
        "See that a node can pull its image, and run internet_check again. Any measurement that is shown is older.",
        lambda row: row["internet_not_started"],
    )
    yield rule(
        *(NOTICE, "provider_not_ready", PROVIDERS, "Provider profiles that can give no node"),
        "Each says what it lacks.",
        lambda row: row["enabled"] and row["reason"],
    )
    yield rule(
        *(NOTICE, "discovery_stale", CLUSTERS, "Clusters not discovered in the last hour"),
        "Grants are checked against the nodes as they were then. Run the discover playbook, and schedule it.",
        lambda row: (
            (not row["last_discovered"] or is_before(row["last_discovered"], now - _STALE_AFTER))
            and f"last discovered {row['last_discovered'] or 'never'}"
        ),
    )
    yield rule(
        *(NOTICE, "part_missing", GAPS, "Parts that this report could not read"),
        "Each says why. cluster_permissions_info lists the purposes that a login lacks.",
        lambda row: _is_unreported(row) and f"{row['part']}: {row['message']}",
    )


def _why_pending(pod: WorkloadRow) -> str:
    return ". ".join(filter(None, (pod["no_room"], pod["message"] or pod["reason"]))) or "no reason is given yet"


def _idle(gpu: GpuRow) -> str:
    part = f"a slice {gpu['profile']} of " if gpu["profile"] else ""
    return f"{part}card {gpu['card']}, held by {', '.join(gpu['pods']) or 'some pod'}"


def _advertises_nothing(node: NodeRow) -> bool:
    """Not where another item has the cause, or where the GPUs are handed out in another way."""
    is_otherwise = node["dra"] or node["offered_through"]
    return bool(node["gpu_node"] and not (node["schedulable_devices"] or is_otherwise or _is_explained(node)))


def _missing(node: NodeRow) -> str | None:
    return None if _is_explained(node) else f"{node['missing_devices']} cannot be allocated, of {_cards(node)}"


def _is_explained(node: NodeRow) -> bool:
    return node["status"] == "Not ready" or is_changing(node) or node["gpu_healthy"] is False


def _is_unreported(gap: GapRow) -> bool:
    """These parts have items of their own, and these reasons are no fault."""
    has_item = gap["part"] in (WHOLE_CLUSTER, LIVE_PARTS, EXPORTER, ALLOCATION, *OF_HEALTH)
    return not has_item and gap["reason"] not in (NOT_ASKED, NOT_MEASURABLE)


def _cards(node: NodeRow) -> str:
    model = node["gpu_model"] or "an unknown model"
    return f"{node['gpu_cards']} x {model}" if node["gpu_cards"] else model


def _cost(machine: MachineRow) -> str:
    return f"{machine['instance_type']} at {cost_in_words([machine])}"


def _shortfall(row: CapacityRow) -> str:
    granted, pool = (_amount(each, row["unit"]) for each in (row["envelopes"], row["pool"]))
    return f"{granted} granted, {pool} in the pool"


def _full(row: QuotaRow) -> str:
    parts = {"held": row["held"], "waiting": row["waiting"], "waiting to borrow": row["waiting_to_borrow"]}
    said = " and ".join(f"{_amount(count, row['unit'])} {state}" for state, count in parts.items() if count)
    return f"{row['resource']}: {said}, of {_amount(row['quota'], row['unit'])}"


def _amount(count: float | None, unit: str) -> str:
    return f"{(count or 0) / 2**30:,.1f} GiB" if unit == "bytes" else f"{count or 0:,.10g}"
