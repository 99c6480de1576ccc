"""scale_plan_info: reads a cluster, its machines and a catalog, and says what to buy and what to give back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

from .._base.errors import Refused
from .._capacity.cluster_ledger import Books, needing
from .._clusters.connect import reach
from .._kube.client import Client, is_forbidden
from .._kube.losses import LocalVolume, local_volumes
from .._kube.pod_requests import UNFINISHED
from .._store.store import Store
from .disruption import VOLUMES_UNKNOWN
from .model import ARCH, MILLION, Blank, Pod, Spend, devices_in, spend_of, summed
from .node_states import FAILED, JOINING, LOST, CloudNode, as_if_released, read_node
from .offerings import Market
from .options import PLAN_OPTIONS, Request, merged, read_request
from .planner import Cluster, Plan
from .pod_shapes import read_pods, shape_of
from .runs import bought_names, last_run, shortages_in
from .scale_down import read_budgets
from .scale_up import Share

__all__ = ["PLAN_OPTIONS", "PURPOSE", "plan_scaling", "read_volumes"]

PURPOSE = "autoscale"
MOST_PODS, MOST_PENDING = 500_000, 50_000

View = dict[str, Any]


def plan_scaling(store: Store, options: Mapping[str, Any], client: Client | None = None, held: str = "") -> View:
    """`held` names a node that the caller holds, and that is planned with as it was before."""
    read_request(options)
    books = Books(store, options["cluster"])
    request = _request(books, options)
    with nullcontext(client) if client else reach(store, books.record) as api:
        with needing(books, "discovery"):
            books.check_owner(api)
        with needing(books, PURPOSE):
            cluster = _read_cluster(api, books, held)
        asked = {name for pod in cluster.pods if not pod.node for name, _ in pod.shape.requests}
        asked.update(name for _, amounts in request.policy.headroom.units for name in amounts)
        market = Market(store, books, request, cluster.nodes, asked)
        machines = market.cloud_nodes()
        # A machine whose Node was deleted still has its disk.
        labels: dict[str, Mapping[str, str]] = {each.name: {} for each in machines}
        labels |= {name: node.labels for name, node in cluster.nodes.items()}
        volumes = read_volumes(api, labels) if machines else []
    defined = {each.resource for each in market.definitions}
    cluster = replace(cluster, machines=machines, defined=defined, volumes=volumes)
    plan = Plan(cluster, market.catalog, request.policy)
    view = {
        "provider": market.profile.name,
        "currency": market.currency,
        **_up_view(plan, request.spot),
        **_down_view(plan, cluster),
    }
    market.warn_of_cost()
    store.warnings += _warnings(books.cluster, view)
    if volumes is None:
        store.warnings.append(f"No node of {books.cluster} is given back. {VOLUMES_UNKNOWN.reason}")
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


def _request(books: Books, options: Mapping[str, Any]) -> Request:
    """What is left out is as autoscale would have it."""
    policy, run = books.ledger().autoscale, last_run(books.store, books.cluster)
    if not policy:
        return read_request(options)
    avoid = [*policy.get("avoid", ()), *shortages_in(run)]
    stored = {"removable": [bought_names(books.cluster)], **policy, "avoid": avoid}
    return replace(read_request(merged(stored, options)), inventory=run.get("inventory", {}))


def _read_cluster(client: Client, books: Books, held: str) -> Cluster:
    # Pods come first: a node that joins meanwhile is then seen as empty room, and nothing is bought twice.
    pods = read_pods(islice(client.items("/api/v1/pods", fieldSelector=UNFINISHED), MOST_PODS + 1))
    if len(pods) > MOST_PODS or sum(not pod.node for pod in pods) > MOST_PENDING:
        raise Refused(
            f"{books.cluster} has more than {MOST_PODS:,} pods, or more than {MOST_PENDING:,} that are pending, "
            "which is more than a plan takes. Look for a controller that makes pods without end."
        )
    daemons = client.items("/apis/apps/v1/daemonsets")
    ledger = books.ledger()
    nodes = map(read_node, client.items("/api/v1/nodes"))
    return Cluster(
        nodes={node.name: as_if_released(node) if node.name == held else node for node in nodes},
        pods=pods,
        daemons={each["metadata"]["uid"]: shape_of(each["spec"]["template"]) for each in daemons},
        budgets=read_budgets(client.items("/apis/policy/v1/poddisruptionbudgets")),
        ledger=ledger,
        offers=books.offers if ledger.pool else {},
    )


def _up_view(plan: Plan, spot: bool) -> View:
    orders: dict[tuple[str, str], list[tuple[Blank, Share]]] = defaultdict(list)
    for blank, share in plan.up.bought:
        orders[blank.instance_type, blank.zone].append((blank, share))
    placed = {plan.hosts[index].name: list(share.pods) for index, share in plan.up.placed.items() if share.pods}
    for pod in (pod for pods in plan.workload.values() for pod in pods if pod.nominated):
        placed.setdefault(pod.node, []).append(pod)
    return {
        "scale_up": [_order_view(machines, spot) for _, machines in sorted(orders.items())],
        "hourly_cost": _spend(blank for blank, _ in plan.up.bought).money / MILLION,
        "placed": {node: _names(pods) for node, pods in sorted(placed.items())},
        "unschedulable": [
            {"pod": str(pod), **why._asdict()} for pod, why in sorted(plan.up.unschedulable, key=lambda x: str(x[0]))
        ],
        "not_modelled": [
            {"pod": str(pod), "constraints": list(pod.not_modelled)} for pod in plan.pending if pod.not_modelled
        ],
        "headroom": {
            "units": plan.headroom.total(),
            "missing": plan.up.missing.total(),
            "reasons": [{**why._asdict(), "units": count} for why, count in plan.up.missing.items()],
        },
    }


def _order_view(machines: list[tuple[Blank, Share]], spot: bool) -> View:
    blank = machines[0][0]
    return {
        **_kind_view(blank),
        "count": len(machines),
        "spot": spot,
        "vcpus": blank.vcpus,
        "architecture": blank.labels[ARCH],
        "resources": devices_in(blank.allocatable),
        "nodes": [{"pods": _names(share.pods), "headroom_units": share.headroom.total()} for _, share in machines],
    }


def _down_view(plan: Plan, cluster: Cluster) -> View:
    def in_state(state: str) -> list[View]:
        return [
            {
                "name": each.name,
                "reason": plan.kept[each.name].reason,
                "removable": each.removable and not each.is_server,
                "goes": each.name in plan.broken,
                "has_node": each.name in cluster.nodes,
            }
            for each in cluster.machines
            if plan.standings[each.name].state == state
        ]

    machines = {each.name: each for each in cluster.machines}
    unpriced = {name for name, each in machines.items() if not each.priced}
    unknown = {"before": unpriced, "after": unpriced - {each.name for each in plan.down}}
    saved = _spend(each.blank for each in plan.down)
    after = summed(plan.spent, _spend(blank for blank, _ in plan.up.bought), Spend(*(-each for each in saved)))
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
        "kept": [{**_machine_view(machines[name]), **why._asdict()} for name, why in sorted(plan.kept.items())],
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


def _machine_view(machine: CloudNode) -> View:
    price = machine.blank.price if machine.priced else None
    return {"name": machine.name, "provider": machine.provider, **_kind_view(machine.blank), "price": price}


def _kind_view(blank: Blank) -> View:
    return {"instance_type": blank.instance_type, "zone": blank.zone, "price": blank.price}


def _spend(blanks: Iterable[Blank]) -> Spend:
    return summed(*(spend_of(blank.vcpus, blank.price) for blank in blanks))


def _names(pods: Iterable[Pod]) -> list[str]:
    return sorted(map(str, pods))


def _warnings(cluster: str, view: View) -> Iterator[str]:
    if pods := view["not_modelled"]:
        constraints = ", ".join(sorted({name for each in pods for name in each["constraints"]}))
        yield (
            f"On {cluster}, pending pods have constraints that the plan does not model ({constraints}), so they may "
            f"stay pending where it sees room. not_modelled lists all {len(pods)}, such as {pods[0]['pod']}."
        )
