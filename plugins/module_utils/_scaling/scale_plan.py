"""scale_plan_info: reads a cluster, its machines and a catalog, and says what to buy and what to give back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

from .._base.errors import Refused
from .._capacity.devices import bought_names
from .._capacity.registered_cluster import RegisteredCluster, needing
from .._clusters.connect import reach
from .._kube.client import Client, is_forbidden
from .._kube.losses import LocalVolume, local_volumes
from .._kube.pod_requests import UNFINISHED
from .._store.store import Store
from .disruption import VOLUMES_UNKNOWN
from .model import ARCH, MILLION, NodeTemplate, Pod, Spend, Why, devices_in, spend_of, summed
from .node_states import FAILED, JOINING, LOST, CloudNode, as_if_released, read_node
from .offerings import Offerings
from .options import PLAN_OPTIONS, Request, merged, read_request
from .planner import Cluster, Plan
from .pod_shapes import read_pods, shape_of
from .results import (
    BrokenMachine,
    MachineView,
    Order,
    Reason,
    ScaleDownView,
    ScalePlan,
    ScaleUpView,
)
from .runs import last_run, shortages_in
from .scale_down import read_budgets
from .scale_up import Share

__all__ = ["PLAN_OPTIONS", "PURPOSE", "plan_scaling", "read_volumes"]

PURPOSE = "autoscale"
MOST_PODS, MOST_PENDING = 500_000, 50_000


def plan_scaling(store: Store, options: Mapping[str, Any], client: Client | None = None, held: str = "") -> ScalePlan:
    """`held` names a node that the caller holds, and that is planned with as it was before."""
    read_request(options)
    cluster = RegisteredCluster(store, options["cluster"])
    request = _request(cluster, options)
    with nullcontext(client) if client else reach(store, cluster.record) as api:
        with needing(cluster, "discovery"):
            cluster.check_owner(api)
        with needing(cluster, PURPOSE):
            state = _read_cluster(api, cluster, held)
        asked = {name for pod in state.pods if not pod.node for name, _ in pod.shape.requests}
        asked.update(name for _, amounts in request.policy.headroom.units for name in amounts)
        offerings = Offerings(store, cluster, request, state.nodes, asked)
        machines = offerings.cloud_nodes()
        # A machine whose Node was deleted still has its disk.
        labels: dict[str, Mapping[str, str]] = {each.name: {} for each in machines}
        labels |= {name: node.labels for name, node in state.nodes.items()}
        volumes = read_volumes(api, labels) if machines else []
    defined = {each.resource for each in offerings.definitions}
    state = replace(state, machines=machines, defined=defined, volumes=volumes)
    plan = Plan(state, offerings.catalog, request.policy)
    view: ScalePlan = {
        "provider": offerings.profile.name,
        "currency": offerings.currency,
        **_up_view(plan, request.spot),
        **_down_view(plan, state),
    }
    offerings.warn_of_cost()
    store.warnings += _warnings(cluster.name, view)
    if volumes is None:
        store.warnings.append(f"No node of {cluster.name} is given back. {VOLUMES_UNKNOWN.reason}")
    return view


def read_volumes(client: Client, labels: Mapping[str, Mapping[str, str]]) -> list[LocalVolume] | None:
    """Those on the nodes, which are given by their labels. None for a login from before it had that right."""
    nodes = ({"metadata": {"name": name, "labels": each}} for name, each in labels.items())
    try:
        return local_volumes(client.items("/api/v1/persistentvolumes"), nodes)
    except Refused as error:
        if not is_forbidden(error):
            raise
        return None


def _request(cluster: RegisteredCluster, options: Mapping[str, Any]) -> Request:
    """What is left out is as autoscale would have it."""
    policy, run = cluster.ledger().autoscale, last_run(cluster.store, cluster.name)
    if not policy:
        return read_request(options)
    avoid = [*policy.get("avoid", ()), *shortages_in(run)]
    stored = {"removable": [bought_names(cluster.name)], **policy, "avoid": avoid}
    return replace(read_request(merged(stored, options)), inventory=run.get("inventory", {}))


def _read_cluster(client: Client, cluster: RegisteredCluster, held: str) -> Cluster:
    # Pods come first: a node that joins meanwhile is then seen as empty room, and nothing is bought twice.
    pods = read_pods(islice(client.items("/api/v1/pods", fieldSelector=UNFINISHED), MOST_PODS + 1))
    if len(pods) > MOST_PODS or sum(not pod.node for pod in pods) > MOST_PENDING:
        raise Refused(
            f"{cluster.name} has more than {MOST_PODS:,} pods, or more than {MOST_PENDING:,} that are pending, "
            "which is more than a plan takes. Look for a controller that makes pods without end."
        )
    daemons = client.items("/apis/apps/v1/daemonsets")
    ledger = cluster.ledger()
    nodes = map(read_node, client.items("/api/v1/nodes"))
    return Cluster(
        nodes={node.name: as_if_released(node) if node.name == held else node for node in nodes},
        pods=pods,
        daemons={each["metadata"]["uid"]: shape_of(each["spec"]["template"]) for each in daemons},
        budgets=read_budgets(client.items("/apis/policy/v1/poddisruptionbudgets")),
        ledger=ledger,
        offers=cluster.offers if ledger.pool else {},
    )


def _up_view(plan: Plan, spot: bool) -> ScaleUpView:
    orders: dict[tuple[str, str], list[tuple[NodeTemplate, Share]]] = defaultdict(list)
    for template, share in plan.up.bought:
        orders[template.instance_type, template.zone].append((template, share))
    placed = {plan.hosts[index].name: list(share.pods) for index, share in plan.up.placed.items() if share.pods}
    for pod in (pod for pods in plan.workload.values() for pod in pods if pod.nominated):
        placed.setdefault(pod.node, []).append(pod)
    return {
        "scale_up": [_order_view(machines, spot) for _, machines in sorted(orders.items())],
        "hourly_cost": _spend(template for template, _ in plan.up.bought).money / MILLION,
        "placed": {node: _names(pods) for node, pods in sorted(placed.items())},
        "unschedulable": [
            {"pod": str(pod), **_reason(why)} for pod, why in sorted(plan.up.unschedulable, key=lambda x: str(x[0]))
        ],
        "not_modelled": [
            {"pod": str(pod), "constraints": list(pod.not_modelled)} for pod in plan.pending if pod.not_modelled
        ],
        "headroom": {
            "units": plan.headroom.total(),
            "missing": plan.up.missing.total(),
            "reasons": [{**_reason(why), "units": count} for why, count in plan.up.missing.items()],
        },
    }


def _order_view(machines: list[tuple[NodeTemplate, Share]], spot: bool) -> Order:
    template = machines[0][0]
    return {
        "instance_type": template.instance_type,
        "zone": template.zone,
        "price": template.price,
        "count": len(machines),
        "spot": spot,
        "vcpus": template.vcpus,
        "architecture": template.labels[ARCH],
        "resources": devices_in(template.allocatable),
        "nodes": [{"pods": _names(share.pods), "headroom_units": share.headroom.total()} for _, share in machines],
    }


def _down_view(plan: Plan, cluster: Cluster) -> ScaleDownView:
    def in_state(state: str) -> list[BrokenMachine]:
        return [
            {
                "name": each.name,
                "reason": plan.kept[each.name].reason,
                "removable": each.removable and not each.is_server,
                "goes": each.name in plan.broken,
                "has_node": each.name in cluster.nodes,
            }
            for each in cluster.machines
            if plan.states[each.name].state == state
        ]

    machines = {each.name: each for each in cluster.machines}
    unpriced = {name for name, each in machines.items() if not each.priced}
    unknown = {"before": unpriced, "after": unpriced - {each.name for each in plan.down}}
    saved = _spend(each.template for each in plan.down)
    after = summed(plan.spent, _spend(template for template, _ in plan.up.bought), Spend(*(-each for each in saved)))
    return {
        "scale_down": [
            {
                **_machine_view(each),
                "pods": _names(plan.workload.get(each.name, ())),
                "in_pool": each.name in cluster.ledger.pool,
            }
            for each in plan.down
        ],
        "hourly_saving": saved.money / MILLION,
        "kept": [{**_machine_view(machines[name]), **_reason(why)} for name, why in sorted(plan.kept.items())],
        "joining": [each["name"] for each in in_state(JOINING)],
        "overdue": in_state(FAILED),
        "lost": in_state(LOST),
        "totals": {
            when: {
                "nodes": each.nodes,
                "vcpus": each.vcpus,
                "hourly_cost": None if unknown[when] else each.money / MILLION,
            }
            for when, each in (("before", plan.spent), ("after", after))
        },
    }


def _machine_view(machine: CloudNode) -> MachineView:
    template = machine.template
    return {
        "name": machine.name,
        "provider": machine.provider,
        "instance_type": template.instance_type,
        "zone": template.zone,
        "price": template.price if machine.priced else None,
    }


def _reason(why: Why) -> Reason:
    return {"code": why.code, "reason": why.reason}


def _spend(templates: Iterable[NodeTemplate]) -> Spend:
    return summed(*(spend_of(template.vcpus, template.price) for template in templates))


def _names(pods: Iterable[Pod]) -> list[str]:
    return sorted(map(str, pods))


def _warnings(cluster: str, view: ScalePlan) -> Iterator[str]:
    if pods := view["not_modelled"]:
        constraints = ", ".join(sorted({name for each in pods for name in each["constraints"]}))
        yield (
            f"On {cluster}, pending pods have constraints that the plan does not model ({constraints}), so they may "
            f"stay pending where it sees room. not_modelled lists all {len(pods)}, such as {pods[0]['pod']}."
        )
