"""A project's quota in the ledger, as the options of project_quota leave it. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._base.errors import Conflict, InvalidInput, NotFound
from .._base.names import plain_name, shown, suggestion
from .._capacity import fields
from .._capacity.amounts import BASIC, GPUS, group_of
from .._capacity.flavors import resolve
from .._capacity.ledger import Ledger, Quota
from .._capacity.registered_cluster import RegisteredCluster
from .._input.options import read_option


def with_project(cluster: RegisteredCluster, ledger: Ledger, project: str, options: Mapping[str, Any]) -> Ledger:
    """A project of an earlier release is enforced from then on."""
    ledger = with_amounts(cluster, ledger, project, options)
    return _with_quota(ledger, project, replace(ledger.quotas[project], enforced=True))


def with_amounts(cluster: RegisteredCluster, ledger: Ledger, project: str, options: Mapping[str, Any]) -> Ledger:
    given, settings = fields.read_amounts(options), fields.read_project(options)
    tenant = _tenant(options)
    quota = _quota_of(ledger, project, tenant) or _new_quota(cluster, ledger, project, tenant)
    envelope = ledger.envelopes[quota.tenant]
    flavors = group_of(envelope, GPUS).keys() or cluster.flavors(ledger)
    amounts = fields.amended(quota.amounts, given, flavors, cluster.short_names)
    # Kubernetes reads a missing line as unlimited, which would not fit an envelope that has a limit.
    amounts = {**{key: 0 for key in BASIC if key in envelope}, **amounts}
    if "burst" in options:
        bursting = group_of(ledger.bursts.get(quota.tenant, {}), GPUS)
        settings["burst"] = fields.read_burst(options["burst"], bursting, cluster.short_names)
    quota = replace(quota, amounts=amounts, **settings)
    defaults = _default_gpus(cluster, quota, are_given="default_gpus" in settings)
    return _with_quota(ledger, project, replace(quota, default_gpus=defaults))


def _default_gpus(cluster: RegisteredCluster, quota: Quota, *, are_given: bool) -> list[str]:
    """A stored one goes with its grant."""
    granted = sorted(group_of(quota.limits, GPUS))
    names = quota.default_gpus
    if are_given:
        names = [resolve(text, granted, "default_gpus", cluster.short_names) for text in names]
        if wrong := [name for name in names if name not in granted]:
            advice = f"Name one of: {', '.join(granted)}." if granted else "Give it gpus, or leave this out."
            raise InvalidInput(f"default_gpus has {shown(wrong[0])}, which the project is not granted. {advice}")
    return [name for name in dict.fromkeys(names) if name in granted]


def without_quota(ledger: Ledger, project: str, options: Mapping[str, Any]) -> Ledger:
    return _with_quota(ledger, project, None) if _quota_of(ledger, project, _tenant(options)) else ledger


def _tenant(options: Mapping[str, Any]) -> str | None:
    return read_option(options, "tenant", plain_name) if "tenant" in options else None


def _quota_of(ledger: Ledger, project: str, tenant: str | None) -> Quota | None:
    quota = ledger.quotas.get(project)
    if quota and tenant not in (None, quota.tenant):
        raise Conflict(f"The project {project} belongs to {quota.tenant}, not to {tenant}. Correct one of the two.")
    return quota


def _new_quota(cluster: RegisteredCluster, ledger: Ledger, project: str, tenant: str | None) -> Quota:
    if not tenant:
        raise InvalidInput(f"The new project {project} needs tenant. Add it.")
    if tenant not in ledger.envelopes:
        advice = suggestion(tenant, ledger.envelopes)
        raise NotFound(f"{tenant} has no envelope on {cluster.name}. {advice} tenant_envelope grants one.")
    return Quota(tenant, isolate=True, enforced=True)


def _with_quota(ledger: Ledger, project: str, quota: Quota | None) -> Ledger:
    if ledger.quotas.get(project) == quota:
        return ledger
    quotas = {name: each for name, each in {**ledger.quotas, project: quota}.items() if each}
    return replace(ledger, quotas=quotas, unsynced=sorted({*ledger.unsynced, project}))
