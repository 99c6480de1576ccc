"""The machines that a store pays for: those that it records, and those that bear its tag and that no record claims."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from .._base.errors import FleetError
from .._base.names import registered_name, some_of
from .._providers.catalog.bursting import with_bursting
from .._providers.catalog.offerings import Offering
from .._providers.clouds import adapters
from .._providers.clouds.contract import ENDING, GONE, OWNER_TAG, Machine
from .._providers.devices.model import Device
from .._providers.machines.costs import cost_in_words
from .._providers.profiles.model import AWS, OPENSTACK, Profile
from .._providers.records import MACHINE, offering_from_body
from .._providers.snapshot import Snapshot
from .._store.store import Record, Store
from .records import CLUSTER, stored_nodes

_MOST_NAMED = 10


@dataclass(frozen=True)
class RunningMachine:
    """`hourly_cost` is the catalog's at full load. `id` is None until the cloud answers, and `cluster` if unclaimed."""

    name: str
    provider: str
    cluster: str | None
    id: str | None
    instance_type: str
    zone: str
    spot: bool
    hourly_cost: float | None
    currency: str | None
    launched: str | None = None


def recorded(store: Store, cluster: str | None = None) -> list[RunningMachine]:
    """By name, from the store alone. `cluster` is its name in the inventory or the registry."""
    snapshot = Snapshot(store)
    records = [record for _, record in sorted(snapshot.records(MACHINE).items()) if "launch" in record.body]
    machines = [_from_record(snapshot, record) for record in records]
    if cluster is None or not machines:
        return machines
    name = registered_name(cluster)
    nodes = _nodes_of(store, name)
    members = {each.name for each in snapshot.devices.values() if (each.name, each.private_ip) in nodes}
    return [each for each in machines if registered_name(each.cluster or "") == name or each.name in members]


def registered_cluster(store: Store, device: Device) -> str | None:
    if store.get(CLUSTER, name := registered_name(device.cluster_name)):
        return name
    names = (record.name for record in store.items(CLUSTER))
    return next((name for name in names if (device.name, device.private_ip) in _nodes_of(store, name)), None)


def _nodes_of(store: Store, cluster: str) -> set[tuple[str, str | None]]:
    """A cluster that was registered by hand may have any name, so its members are also known by these."""
    return {(node["name"], node["internal_ip"]) for node in stored_nodes(store, cluster)}


def unclaimed(store: Store, provider: str | None = None) -> list[RunningMachine]:
    return in_the_clouds(store, provider)[1]


def in_the_clouds(store: Store, provider: str | None = None) -> tuple[dict[str, str], list[RunningMachine]]:
    """Each listed machine's state by its id, and those that no record claims.

    Asks that profile's cloud, or every profile's. One that cannot be asked gives a warning.
    """
    if not store.exists:
        return {}, []
    snapshot, found = Snapshot(store), dict[str, tuple[Profile, Machine]]()
    for profile in [snapshot.profile(provider)] if provider else snapshot.profiles.values():
        if profile.platform not in (AWS, OPENSTACK):
            continue
        try:
            listed = adapters.launcher(store, profile).of_store(store.head().body["id"])
        except FleetError as error:
            store.warnings.append(f"It is not known whether {profile.name} has machines without a record. {error}")
            continue
        found |= {each.id: (profile, each) for each in listed}
    # Read after the cloud, as a record is written before its machine is asked for.
    claims = {record.body.get("id") or record.body["owner"] for record in store.items(MACHINE)}
    return {machine.id: machine.state for _, machine in found.values()}, [
        _from_cloud(snapshot, profile, machine)
        for profile, machine in found.values()
        if machine.state not in (ENDING, GONE) and not claims & {machine.id, machine.tags.get(OWNER_TAG)}
    ]


def in_words(machines: Sequence[RunningMachine]) -> str:
    """Such as "a (g6.xlarge), b (m5.large), at 0.9008 USD an hour"."""
    names = some_of((f"{each.name} ({each.instance_type})" for each in machines), _MOST_NAMED)
    return f"{names}, at {cost_in_words([*map(vars, machines)], 'a price that the catalog lacks')}"


def _from_record(snapshot: Snapshot, record: Record) -> RunningMachine:
    body, device = record.body, snapshot.devices.get(record.name)
    launch, profile = body["launch"], snapshot.profile(body["provider"])
    offering = with_bursting(profile.platform, offering_from_body(body["offering"]))
    if offering.hourly_cost(launch["spot"]) is None:
        offering = _listed(snapshot, profile, offering.name, launch["zone"])
    return RunningMachine(
        name=record.name,
        provider=profile.name,
        # Its device may have been moved to another since it was made.
        cluster=device.cluster_name if device else body["cluster"],
        id=body.get("id"),
        instance_type=launch["instance_type"],
        zone=launch["zone"],
        spot=launch["spot"],
        hourly_cost=offering.hourly_cost(launch["spot"]),
        currency=offering.currency,
        launched=datetime.fromtimestamp(body["asked"], UTC).isoformat(timespec="seconds"),
    )


def _from_cloud(snapshot: Snapshot, profile: Profile, machine: Machine) -> RunningMachine:
    offering = _listed(snapshot, profile, machine.instance_type, machine.zone)
    return RunningMachine(
        name=machine.name or machine.id,
        provider=profile.name,
        cluster=None,
        id=machine.id,
        instance_type=machine.instance_type,
        zone=machine.zone,
        spot=machine.spot,
        hourly_cost=offering.hourly_cost(machine.spot),
        currency=offering.currency,
    )


def _listed(snapshot: Snapshot, profile: Profile, name: str, zone: str) -> Offering:
    of_type = [each for each in snapshot.offerings(profile) if each.name == name]
    return min(of_type, key=lambda each: each.zone != zone, default=Offering(name))
