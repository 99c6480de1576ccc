"""Every cluster at once, for the report and for status. Threads only talk to clusters; the store stays here."""

from __future__ import annotations

import resource
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..._base.errors import FleetError, Unreachable
from ..._base.names import registered_name
from ..._capacity.named_flavors import prices
from ..._capacity.records import stored_ledger
from ..._clusters.connect import Connector, connector_for
from ..._clusters.records import STATUS, stored_nodes
from ..._clusters.running_machines import RunningMachine, recorded, unclaimed
from ..._clusters.views import cluster_view, unregistered_view
from ..._kube.client import Client
from ..._kube.kubeconfig.client import client_for
from ..._mig.plan.save import own_cards
from ..._providers.snapshot import Snapshot
from ..._providers.views import profile_views
from ..._registry.edit import registry_view, stored_wanted
from ..._registry.internet.records import internet_view
from ..._registry.models.records import model_views
from ..._scaling.paid_machines import as_unclaimed, with_reasons
from ..._store.audit import Event
from ..._store.store import Record, Store
from ..._telemetry.collect import check_identity, visit
from ..._telemetry.history import stored_history
from ..._telemetry.hours.granted import events_since
from ..._telemetry.hours.records import month_start
from ..._telemetry.hours.usage import recent_months
from ..backup import folder
from ..site.failures import Failure
from .attention import NOT_ASKED
from .facts import Facts, Gap, Host, Live, Machines, Providers
from .health import newest
from .live import Reader, Scope
from .parts import LOGIN_PART, UNCLAIMED_PART
from .usage import LIVE_PARTS

# A dead cluster keeps its thread until the timeout.
_CLUSTERS_AT_ONCE = 64
_OPEN_FILES = 8192

Read = TypeVar("Read")


@dataclass(frozen=True)
class Target:
    """One that only an inventory knows has no record. `admin` is the run's own kubeconfig, or why there is none."""

    name: str
    record: Record | None
    hosts: Sequence[Host] = ()
    admin: Path | Failure | None = None
    # In the inventory.
    alias: str | None = None


def gather(store: Store, targets: Sequence[Target], scope: Scope, *, live: bool = True) -> list[Facts]:
    events = events_since(store, month_start(store.now(), -1)) if targets and scope.use else None
    fleet = store.each(partial(_stored, store, events), targets)
    if not live:
        unasked = Live(gaps=[Gap(LIVE_PARTS, NOT_ASKED, "The report was made from the store alone.")])
        return [replace(facts, live=unasked) for facts in fleet]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as threads:
        visits = [threads.submit(_prepared(store, *each, scope)) for each in zip(targets, fleet, strict=True)]
    return [_with(store, facts, each.result()) for facts, each in zip(fleet, visits, strict=True)]


def gather_machines(store: Store, fleet: Sequence[Facts], *, live: bool, whole: bool) -> Machines:
    """A report of the `whole` fleet also has the machines of clusters that are not registered."""
    names = {facts.cluster["name"] for facts in fleet}
    # A cluster that was registered by hand may have another name than its machines know it by.
    homes = {node["name"]: facts.cluster["name"] for facts in fleet for node in facts.nodes} if whole else {}
    by_cluster: dict[str, list[RunningMachine]] = defaultdict(list)
    for machine in recorded(store):
        name = registered_name(machine.cluster or "")
        by_cluster[name if name in names else homes.get(machine.name, name)].append(machine)
    shown = sorted(name for name in by_cluster if whole or name in names)
    found = [view for name in shown for view in with_reasons(store, name, by_cluster[name])]
    if not live:
        return Machines(found, whole=whole)
    said = len(store.warnings)
    found += as_unclaimed(unclaimed(store))
    gaps = [Gap(UNCLAIMED_PART, "not_read", warning) for warning in store.warnings[said:]]
    del store.warnings[said:]
    return Machines(found, gaps, whole)


def gather_providers(store: Store, *, whole: bool) -> Providers:
    snapshot = Snapshot(store)
    return Providers(profile_views(snapshot, snapshot.profiles.values()), [*snapshot.devices.values()], whole)


def newest_discovered(store: Store) -> str | None:
    """The fleet's newest K3s, so that a cluster is as far behind in a run of its own."""
    found = newest(each.body.get("version") for each in store.items(STATUS) if each.body.get("platform") == "K3s")
    return found.tag if found else None


def _stored(store: Store, events: Sequence[Event] | None, target: Target) -> Facts:
    archived = folder.newest_time(target.alias or target.name)
    if not (record := target.record):
        return Facts(unregistered_view(store, target.name), None, hosts=target.hosts, archived=archived)
    facts = Facts(
        cluster=cluster_view(store, record),
        internet=internet_view(store, record),
        nodes=stored_nodes(store, record.name),
        ledger=stored_ledger(store, record.name),
        own_cards=own_cards(record),
        is_onboarded="onboarded_on" in record.body,
        hosts=target.hosts,
        archived=archived,
    )
    if events is None:
        return facts
    history, months = stored_history(store, record.name), recent_months(store, record.name, events)
    registry, models = registry_view(store, record.name), model_views(store, record.name)
    return replace(facts, history=history, months=months, prices=prices(store), registry=registry, models=models)


def _with(store: Store, facts: Facts, live: Live) -> Facts:
    registry = facts.registry and registry_view(store, facts.cluster["name"], live.pull_secrets)
    return replace(facts, live=live, registry=registry, nodes=facts.nodes if live.nodes is None else live.nodes)


def _prepared(store: Store, target: Target, facts: Facts, scope: Scope) -> Callable[[], Live]:
    """The visit, with all that it needs of the store."""
    record, admin, connect, wanted, lack = target.record, target.admin, None, None, None
    try:
        connect = connector_for(store, record.body, store.secrets(record), scope.request_seconds) if record else None
        wanted = stored_wanted(store, target.name) if facts.registry else None
    except FleetError as error:
        # Such as a missing master key, which says nothing about the cluster.
        connect, lack = None, error

    def read(way: Connector) -> Live:
        found = _visit(target.name, way, lambda client: Reader(facts, wanted, scope, client).read())
        return Live(failure=found) if isinstance(found, FleetError) else found

    def as_admin(kubeconfig: Path) -> Live:
        """The store's login is tried too, since discover, the grants and autoscale depend on it."""
        live = read(lambda: nullcontext(client_for(kubeconfig, scope.request_seconds)))
        if lack:
            return replace(live, gaps=[*live.gaps, Gap(LOGIN_PART, lack.code, str(lack))])
        tried = _visit(target.name, connect, partial(check_identity, uid=facts.cluster["uid"])) if connect else None
        if not isinstance(tried, FleetError):
            return live
        return replace(
            live, login_failure=type(tried)(f"It answers to the inventory's login, not the store's: {tried}")
        )

    if isinstance(admin, Path):
        return partial(as_admin, admin)
    if connect:
        return partial(read, connect)
    if admin:
        return lambda: Live(failure=Unreachable(admin.msg))
    return lambda: Live(gaps=[Gap(LIVE_PARTS, lack.code, str(lack))] if lack else [])


def _visit(cluster: str, connect: Connector, read: Callable[[Client], Read]) -> Read | FleetError:
    try:
        return visit(cluster, connect, read)
    except FleetError as error:
        return error
