"""The steps of remove_nodes that need the store or the API. Between them, the role stops K3s on the devices."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ..._base.errors import FleetError, InvalidInput, NodeBusy
from ..._base.names import near_miss
from ..._capacity.release import check_grants, refresh, release_from_pool
from ..._clusters import identity, running_machines
from ..._clusters.fields import jump_parts
from ..._clusters.records import CLUSTER
from ..._k3s import removal
from ..._kube import drains, holds
from ..._kube import nodes as removal_nodes
from ..._kube.client import Client
from ..._kube.losses import CUT_OFF, Drain, local_volumes
from ..._kube.nodes import Node
from ..._store.store import Store


@dataclass(frozen=True)
class Order:
    """`targets` has each Node's host, or None. `servers` says whether each of the inventory's, by Node, is healthy.

    `reached` are the Nodes whose devices answered, and will so have their pods stopped. `cluster` is the inventory's.
    """

    targets: Mapping[str, str | None]
    servers: Mapping[str, bool] = field(default_factory=dict)
    override_reason: str = ""
    force: bool = False
    reached: Collection[str] = ()
    cluster: str = ""


@dataclass(frozen=True)
class Plan:
    """`found` has the targets that are Nodes. `repoint`: the store reaches the cluster through a server that goes."""

    waves: list[removal.Wave]
    found: dict[str, Node]
    released: list[str]
    volumes: dict[str, list[str]]
    repoint: bool
    members_left: int
    notes: list[str]


def check(store: Store, client: Client, order: Order) -> Plan:
    """Raises whatever stands in the way, and changes nothing."""
    nodes = removal_nodes.read_nodes(client)
    found = {name: nodes[name] for name in order.targets if name in nodes}
    unknown = list(_unknown_names(nodes, order))
    store.warnings += unknown
    for name, node in found.items():
        holds.refuse_if_held(name, node.hold, holds.REMOVAL)
    waves = _waves(list(order.targets), nodes, order)
    cluster, notes = _registered_as(store, client)
    released = check_grants(store, cluster, order.targets, order.override_reason, nodes)
    _refuse_losses(client, order, found)
    record = store.get(CLUSTER, cluster) if cluster else None
    way = record.body if record else {}
    repoint = "onboarded_on" in way and way["onboarded_on"] in order.targets.values()
    if record and not repoint:
        notes += _way_notes(record.name, way, found)
    notes += _machine_notes(store, order, cluster)
    members_left = sum(node.is_member and name not in found for name, node in nodes.items())
    return Plan(waves, found, released, _claims_on(client, found), repoint, members_left, [*unknown, *notes])


def begin(store: Store, client: Client, order: Order) -> None:
    """All are held before any is drained, so that no pod moves twice."""
    with holds.released_on_failure(client, holds.REMOVAL, *order.targets):
        if not store.check_mode:
            _hold(client, order, order.targets)
        nodes = removal_nodes.read_nodes(client)
        release_from_pool(store, _registered_as(store, client)[0], order.targets, order.override_reason, nodes)


def drain(client: Client, order: Order, names: Sequence[str], seconds: float) -> bool:
    """Returns the wave's `member_first`, judged anew: a server may have died while the pods moved."""
    try:
        with holds.released_on_failure(client, holds.REMOVAL, *order.targets):
            _hold(client, order, names)
            _evict(client, names, seconds)
            # A node may have been cut off since, with its pods still on it.
            _refuse_losses(client, order, names)
            return any(wave.member_first for wave in _waves(names, removal_nodes.read_nodes(client), order))
    except NodeBusy as error:
        raise NodeBusy(
            f"{error}\nThe cordons are back as they were found, and the nodes stay out of the pool. To keep them "
            "after all, back out with serving_pool."
        ) from None


def delete(client: Client, names: Sequence[str]) -> bool:
    had = [name for name in names if removal_nodes.read_node(client, name)]
    for name in names:
        removal_nodes.delete_node(client, name)
    return bool(had)


def finish(store: Store, client: Client, order: Order) -> None:
    cluster = _registered_as(store, client)[0]
    try:
        refresh(store, cluster, client)
    except FleetError as error:
        store.warnings.append(f"{cluster} was not discovered again. Run the discover playbook. {error}")
    # A selector may have put a node back while it was drained.
    release_from_pool(store, cluster, order.targets, present=removal_nodes.read_nodes(client).keys() - order.targets)


def _unknown_names(nodes: Mapping[str, Node], order: Order) -> Iterator[str]:
    """Only a warning, since a second run must pass."""
    others = {name: node for name, node in nodes.items() if name not in order.targets}
    by_address = {address: name for name, node in others.items() for address in node.addresses}
    for name, host in order.targets.items():
        if name not in nodes and name in by_address:
            raise InvalidInput(f"{name} is an address of the Node {by_address[name]}. If you mean that, give its name.")
        if name not in nodes and not host:
            meant = near_miss(name, tuple(others))
            yield f"There is no host or Node {name}.{f' Did you mean {meant}?' if meant else ''}"


def _waves(names: Sequence[str], nodes: Mapping[str, Node], order: Order) -> list[removal.Wave]:
    """A server of the inventory has been asked. For any other, its Node's word must do."""
    healthy = {name for name, node in nodes.items() if node.ready and order.servers.get(name, True)}
    return removal.waves(names, {name for name, node in nodes.items() if node.is_member}, healthy)


def _registered_as(store: Store, client: Client) -> tuple[str | None, list[str]]:
    """The name in the store, and a note if its grants are elsewhere."""
    found = identity.read_identity(client)
    foreign = found.granted_from and not (store.exists and identity.is_ours(store, found.granted_from))
    note = f"The cluster is granted from another store ({found.granted_from}), whose grants are not checked here."
    return identity.name_of(store, found.uid), [note] if foreign else []


def _hold(client: Client, order: Order, names: Collection[str]) -> None:
    for name in names:
        holds.take(client, name, holds.REMOVAL, "it is being removed")
    drains.await_bindings()
    _refuse_losses(client, order, names)


def _evict(client: Client, names: Sequence[str], seconds: float) -> None:
    try:
        for name in names:
            drains.drain_while_ready(client, name, seconds)
    except NodeBusy as error:
        raise NodeBusy(f"{error}\nRun again, with a longer remove_nodes_drain_timeout if need be.") from None


def _refuse_losses(client: Client, order: Order, names: Collection[str]) -> None:
    if order.force:
        return
    kinds = {name: Drain(for_good=True, fenced=name in order.reached) for name in names}
    found = drains.read_losses(client, kinds, order.targets)
    is_cut_off = any(loss.cause == CUT_OFF for lost in found.values() for loss in lost)
    remedy = "Bring the device back, or make sure that it is off and" if is_cut_off else "Move them first, or"
    drains.refuse_losses(found, f"{remedy} set remove_nodes_force")


def _claims_on(client: Client, names: Collection[str]) -> dict[str, list[str]]:
    volumes = local_volumes(client.items("/api/v1/persistentvolumes"), client.items("/api/v1/nodes"))
    claims: dict[str, list[str]] = {}
    for volume in (volume for volume in volumes if volume.homes.issubset(names)):
        for home in volume.homes:
            claims.setdefault(home, []).append(volume.claim)
    return claims


def _machine_notes(store: Store, order: Order, registered: str | None) -> Iterator[str]:
    own = {*order.targets, *order.targets.values()}
    found = (each for name in (order.cluster, registered) if name for each in running_machines.recorded(store, name))
    if machines := [each for each in dict.fromkeys(found) if each.name in own]:
        said = running_machines.in_words(machines)
        yield f"These cloud machines go on running: {said}. End them with cloud_node and state: absent."


def _way_notes(cluster: str, way: Mapping[str, Any], found: Mapping[str, Node]) -> list[str]:
    ends = {urlsplit(way["api_url"]).hostname, "ssh_jump" in way and jump_parts(way["ssh_jump"]).hostname}
    return [
        f"The store reaches {cluster} through {name}. Point it at another server with the module cluster."
        for name, node in found.items()
        if node.is_server and ends.intersection(node.addresses)
    ]
