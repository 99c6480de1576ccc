"""What remove_nodes does in the cluster and the store."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..._base.errors import FleetError, InvalidInput, NodeBusy
from ..._base.names import near_miss
from ..._capacity.release import check_grants, refresh, release_from_pool
from ..._clusters import identity, running_machines
from ..._clusters.fields import jump_parts
from ..._clusters.records import CLUSTER
from ..._k3s.removal import member_first
from ..._kube import drains, holds
from ..._kube.client import Client
from ..._kube.losses import CUT_OFF, Drain, local_volumes
from ..._kube.nodes import Node, delete_node, read_node, read_nodes
from ..._store.store import Record, Store
from .plan import Plan, waves


@dataclass(frozen=True)
class Removal:
    """`targets` has each Node's host, or None. `servers` says whether each of the inventory's, by Node, is healthy.

    `reached` are the Nodes whose devices answered, and will so have their pods stopped. `cluster` is the inventory's.
    """

    targets: Mapping[str, str | None]
    servers: Mapping[str, bool] = field(default_factory=dict)
    override_reason: str = ""
    force: bool = False
    reached: Collection[str] = ()
    cluster: str = ""


def check(store: Store, client: Client, removal: Removal) -> Plan:
    """Raises whatever stands in the way, and changes nothing."""
    nodes = read_nodes(client)
    found = {name: nodes[name] for name in removal.targets if name in nodes}
    unknown = list(_unknown_names(nodes, removal))
    store.warnings += unknown
    for name, node in found.items():
        holds.refuse_if_held(name, node.hold, holds.REMOVAL)
    members, healthy = _quorum(nodes, removal)
    ordered = waves(list(removal.targets), {name for name, node in found.items() if node.is_server}, members, healthy)
    cluster, notes = _registered_as(store, client)
    released = check_grants(store, cluster, removal.targets, removal.override_reason, nodes)
    _refuse_losses(client, removal, found)
    record = store.get(CLUSTER, cluster) if cluster else None
    repoint = bool(record and "onboarded_on" in record.body and record.body["onboarded_on"] in removal.targets.values())
    if record and not repoint:
        notes += _address_notes(record, found)
    return Plan(
        waves=ordered,
        found=list(found),
        members=[name for name in found if name in members],
        server_addresses=[address for node in found.values() if node.is_server for address in node.addresses],
        members_left=len(members - found.keys()),
        released=released,
        volumes=_claims_on(client, found),
        repoint=repoint,
        notes=[*unknown, *notes, *_machine_notes(store, removal, cluster)],
    )


def begin(store: Store, client: Client, removal: Removal) -> None:
    """All are held before any is drained, so that no pod moves twice."""
    with holds.released_on_failure(client, holds.REMOVAL, *removal.targets):
        if not store.check_mode:
            _hold(client, removal, removal.targets)
        nodes = read_nodes(client)
        release_from_pool(store, _registered_as(store, client)[0], removal.targets, removal.override_reason, nodes)


def drain(client: Client, removal: Removal, names: Sequence[str], seconds: float) -> bool:
    """Returns `member_first`, judged anew: a server may have died while the pods moved."""
    try:
        with holds.released_on_failure(client, holds.REMOVAL, *removal.targets):
            _hold(client, removal, names)
            _evict(client, names, seconds)
            # A node may have been cut off since, with its pods still on it.
            _refuse_losses(client, removal, names)
            members, healthy = _quorum(read_nodes(client), removal)
            return any(member_first(name, members, healthy) for name in names)
    except NodeBusy as error:
        raise NodeBusy(
            f"{error}\nThe cordons are back as they were found, and the nodes stay out of the pool. To keep them "
            "after all, back out with serving_pool."
        ) from None


def delete(client: Client, names: Sequence[str]) -> bool:
    had = [name for name in names if read_node(client, name)]
    for name in names:
        delete_node(client, name)
    return bool(had)


def finish(store: Store, client: Client, removal: Removal) -> None:
    cluster = _registered_as(store, client)[0]
    try:
        refresh(store, cluster, client)
    except FleetError as error:
        store.warnings.append(f"{cluster} was not discovered again. Run the discover playbook. {error}")
    # A selector may have put a node back while it was drained.
    release_from_pool(store, cluster, removal.targets, present=read_nodes(client).keys() - removal.targets)


def _unknown_names(nodes: Mapping[str, Node], removal: Removal) -> Iterator[str]:
    """Only a warning, since a second run must pass."""
    others = {name: node for name, node in nodes.items() if name not in removal.targets}
    by_address = {address: name for name, node in others.items() for address in node.addresses}
    for name, host in removal.targets.items():
        if name not in nodes and name in by_address:
            raise InvalidInput(f"{name} is an address of the Node {by_address[name]}. If you mean that, give its name.")
        if name not in nodes and not host:
            meant = near_miss(name, tuple(others))
            yield f"There is no host or Node {name}.{f' Did you mean {meant}?' if meant else ''}"


def _quorum(nodes: Mapping[str, Node], removal: Removal) -> tuple[set[str], set[str]]:
    """etcd's members, and who is healthy. The inventory's servers were asked. For others, the Node's word must do."""
    healthy = {name for name, node in nodes.items() if node.ready and removal.servers.get(name, True)}
    return {name for name, node in nodes.items() if node.is_member}, healthy


def _registered_as(store: Store, client: Client) -> tuple[str | None, list[str]]:
    """The name in the store, and a note if its grants are elsewhere."""
    found = identity.read_identity(client)
    foreign = found.granted_from and not (store.exists and identity.is_ours(store, found.granted_from))
    note = f"The cluster is granted from another store ({found.granted_from}), whose grants are not checked here."
    return identity.name_of(store, found.uid), [note] if foreign else []


def _hold(client: Client, removal: Removal, names: Collection[str]) -> None:
    for name in names:
        holds.take(client, name, holds.REMOVAL, "it is being removed")
    drains.await_bindings()
    _refuse_losses(client, removal, names)


def _evict(client: Client, names: Sequence[str], seconds: float) -> None:
    try:
        for name in names:
            drains.drain_while_ready(client, name, seconds)
    except NodeBusy as error:
        raise NodeBusy(f"{error}\nRun again, with a longer remove_nodes_drain_timeout if need be.") from None


def _refuse_losses(client: Client, removal: Removal, names: Collection[str]) -> None:
    if removal.force:
        return
    kinds = {name: Drain(for_good=True, fenced=name in removal.reached) for name in names}
    found = drains.read_losses(client, kinds, removal.targets)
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


def _machine_notes(store: Store, removal: Removal, registered: str | None) -> Iterator[str]:
    own = {*removal.targets, *removal.targets.values()}
    found = (each for name in (removal.cluster, registered) if name for each in running_machines.recorded(store, name))
    if machines := [each for each in dict.fromkeys(found) if each.name in own]:
        said = running_machines.in_words(machines)
        yield f"These cloud machines go on running: {said}. End them with cloud_node and state: absent."


def _address_notes(record: Record, found: Mapping[str, Node]) -> list[str]:
    body = record.body
    ends = {urlsplit(body["api_url"]).hostname, "ssh_jump" in body and jump_parts(body["ssh_jump"]).hostname}
    return [
        f"The store reaches {record.name} through {name}. Point it at another server with the module cluster."
        for name, node in found.items()
        if node.is_server and ends.intersection(node.addresses)
    ]
