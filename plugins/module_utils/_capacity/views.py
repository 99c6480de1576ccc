"""The pool, envelopes and quotas as the modules return them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from .._clusters.views import Shortfall
from .._hardware.model import DiscoveredNode, Flavor
from .admission import plain_pods_get
from .amounts import GPUS, Amounts, AmountsView, allocatable_of, excess, key_of, name_of, of_node, total, value_of, view
from .devices import Devices
from .ledger import Ledger
from .pod_security import BASELINE


class GpuType(TypedDict):
    flavor: str
    allocatable: int
    total: int
    granted: int
    nodes: int
    schedulable_nodes: int
    memory_mib: int | None
    resources: list[str]


class LostCapacity(AmountsView):
    node: str
    gone: bool


class PoolView(AmountsView):
    nodes: list[str]
    granted: AmountsView
    free: AmountsView
    gpu_types: list[GpuType]
    lost: list[LostCapacity]


class EnvelopeView(AmountsView):
    tenant: str
    used: AmountsView
    free: AmountsView
    burst: AmountsView
    projects: list[str]


class QuotaView(AmountsView):
    project: str
    tenant: str
    burst: AmountsView
    members: list[dict[str, str]]
    member_role: str
    isolate: bool
    enforced: bool
    pod_security: str | None
    priority_classes: list[str]
    device_classes: dict[str, int]
    borrow: int
    default_gpus: list[str]
    plain_pods_get: dict[str, str] | None
    synced: bool


class TenantView(TypedDict):
    name: str
    held: AmountsView
    used: AmountsView
    free: AmountsView
    burst: AmountsView
    projects: list[QuotaView]


def pool_view(ledger: Ledger, nodes: Sequence[DiscoveredNode]) -> PoolView:
    managed = [node for node in nodes if node["name"] in ledger.pool]
    offers = {node["name"]: of_node(node) for node in managed}
    has = {node["name"]: allocatable_of(node) for node in managed}
    capacity, granted = ledger.capacity(offers), ledger.granted()
    return {
        "nodes": sorted(ledger.pool),
        **view(capacity),
        "granted": view(granted),
        "free": view(_free(capacity, granted)),
        "gpu_types": list(_gpu_types(managed, granted)),
        "lost": [
            {"node": name, "gone": name not in offers, **view(lost)}
            for name, had in sorted(ledger.pool.items())
            if (lost := excess(had, has.get(name, {}))) or name not in offers
        ],
    }


def shortfall_view(ledger: Ledger, offers: Mapping[str, Amounts]) -> list[Shortfall]:
    capacity, granted = ledger.capacity(offers), ledger.granted()
    return [
        {
            "resource": name_of(key),
            "capacity": value_of(key, capacity.get(key, 0)),
            "granted": value_of(key, granted[key]),
            "short": value_of(key, short),
            "nodes": sorted(
                name for name, had in ledger.pool.items() if had.get(key, 0) > offers.get(name, {}).get(key, 0)
            ),
            "tenants": sorted(tenant for tenant, held in ledger.envelopes.items() if held.get(key)),
        }
        for key, short in sorted(ledger.shortfall(offers).items())
    ]


def envelope_view(ledger: Ledger, tenant: str) -> EnvelopeView:
    held, quotas = ledger.envelopes[tenant], ledger.quotas_of(tenant)
    used = dict.fromkeys(held, 0) | total(quotas.values())
    return {
        "tenant": tenant,
        **view(held),
        "used": view(used),
        "free": view(_free(held, used)),
        "burst": view(ledger.bursts.get(tenant, {})),
        "projects": sorted(quotas),
    }


def tenant_view(ledger: Ledger, tenant: str, devices: Devices) -> TenantView:
    envelope = envelope_view(ledger, tenant)
    return {
        "name": tenant,
        "held": view(ledger.envelopes[tenant]),
        "used": envelope["used"],
        "free": envelope["free"],
        "burst": envelope["burst"],
        "projects": [quota_view(ledger, project, devices) for project in envelope["projects"]],
    }


def quota_view(ledger: Ledger, project: str, devices: Devices) -> QuotaView:
    quota = ledger.quotas[project]
    return {
        "project": project,
        "tenant": quota.tenant,
        **view(quota.amounts),
        "burst": view(quota.burst),
        "members": quota.members,
        "member_role": quota.member_role,
        "isolate": quota.isolate,
        "enforced": quota.enforced,
        "pod_security": quota.pod_security or (BASELINE if quota.enforced else None),
        "priority_classes": quota.priority_classes,
        "device_classes": dict(quota.device_classes),
        "borrow": quota.borrow,
        "default_gpus": quota.default_gpus,
        "plain_pods_get": plain_pods_get(quota, devices) if quota.enforced else None,
        "synced": project not in ledger.unsynced,
    }


def _free(limits: Amounts, taken: Amounts) -> dict[str, int]:
    return dict.fromkeys(limits, 0) | excess(limits, taken)


def _gpu_types(managed: Sequence[DiscoveredNode], granted: Amounts) -> Iterator[GpuType]:
    by_flavor: dict[str, list[tuple[DiscoveredNode, Flavor]]] = {}
    for node in managed:
        for offer in node["flavors"]:
            by_flavor.setdefault(offer["flavor"], []).append((node, offer))
    for flavor, pairs in sorted(by_flavor.items()):
        yield {
            "flavor": flavor,
            "allocatable": sum(offer["allocatable"] for _, offer in pairs),
            "total": sum(offer["total"] for _, offer in pairs),
            "granted": granted.get(key_of(GPUS, flavor), 0),
            "nodes": len({node["name"] for node, _ in pairs}),
            "schedulable_nodes": len({node["name"] for node, _ in pairs if node["ready"] and not node["cordoned"]}),
            "memory_mib": pairs[0][1]["memory_mib"],
            "resources": sorted({offer["resource"] for _, offer in pairs}),
        }
