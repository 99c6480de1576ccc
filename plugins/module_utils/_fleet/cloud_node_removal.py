"""Taking a cloud node out of its cluster as remove_nodes would, but with the store's login, which may lack rights."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from .._base.errors import Conflict, FleetError, Refused
from .._capacity.registered_cluster import RegisteredCluster
from .._capacity.release import check_grants, refresh, release_from_pool
from .._clusters.connect import reach
from .._clusters.records import CLUSTER
from .._k3s.removal import member_first
from .._kube import drains, eviction, holds
from .._kube.client import Client, is_forbidden
from .._kube.losses import Drain, LocalVolume, local_volumes, losses
from .._kube.nodes import Node, delete_node, read_node, read_nodes
from .._providers.snapshot import Snapshot
from .._store.store import Store

_DRAIN = Drain(for_good=True)
_FORCE = "set force"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


@contextmanager
def leaving_cluster(store: Store, cluster_name: str, name: str, *, force: bool, seconds: float) -> Iterator[None]:
    """Around the end of a machine. Its Node goes afterwards, or the kubelet could register it again.

    `force` makes a warning of each refusal, but for another's hold. If the machine does not end, the node stays held.
    """
    if not store.get(CLUSTER, cluster_name):
        yield
        return
    cluster = RegisteredCluster(store, cluster_name)
    with ExitStack() as stack:
        try:
            client = stack.enter_context(reach(store, cluster.record))
            cluster.check_owner(client)
            nodes = read_nodes(client)
        except FleetError as error:
            said = f"{cluster_name} could not be asked what {name} would take with it. {error}"
            if not force:
                raise type(error)(f"{said} If the cluster is gone, {_FORCE}.") from None
            store.warnings.append(f"{said} If the cluster lives on, run: kubectl delete node {name}")
            release_from_pool(store, cluster_name, [name], _reason(force))
            departure = None
        else:
            departure = _NodeRemoval(store, cluster_name, client, name, force)
            departure.begin(nodes, seconds)
        yield
        if departure:
            departure.finish()


def _reason(force: bool) -> str:
    return "cloud_node with force" if force else ""


class _NodeRemoval:
    def __init__(self, store: Store, cluster: str, client: Client, name: str, force: bool) -> None:
        self._store, self._cluster, self._client, self._name, self._force = store, cluster, client, name, force
        self._has_node = self._ends_cluster = False

    def begin(self, nodes: dict[str, Node], seconds: float) -> None:
        store, client, name = self._store, self._client, self._name
        node_first = False
        if (node := nodes.get(name)) and self._is_anothers(node):
            with self._unless_forced(f"To end the machine and leave that Node as it is, {_FORCE}."):
                raise Conflict(
                    f"The Node {name} of {self._cluster} is older than the machine {name} and has other addresses, "
                    "so it seems to be another machine's."
                )
            return
        if node:
            self._has_node = True
            holds.refuse_if_held(name, node.hold, holds.CLOUD_NODE)
            with self._unless_forced():
                node_first = self._check_servers(node, nodes)
        self._check_losses()
        check_grants(store, self._cluster, [name], _reason(self._force), nodes, _FORCE)
        with holds.released_on_failure(client, holds.CLOUD_NODE, name):
            if node and not self._ends_cluster:
                self._vacate(seconds)
            release_from_pool(store, self._cluster, [name], _reason(self._force), nodes, _FORCE)
        if node_first and not store.check_mode:
            # etcd cannot spare this vote while it counts.
            with self._unless_forced(f"The Node must go before its machine does: allow that, or {_FORCE}."):
                delete_node(client, name)

    def finish(self) -> None:
        if self._store.check_mode or self._ends_cluster or not self._has_node:
            return
        try:
            with self._if_allowed(f"The Node stays until you run `kubectl delete node {self._name}`", "autoscale"):
                delete_node(self._client, self._name)
            refresh(self._store, self._cluster, self._client)
        except FleetError as error:
            self._warn(f"The machine is gone, but its Node may not be: kubectl delete node {self._name}. {error}")

    def _is_anothers(self, node: Node) -> bool:
        """Neither sign will do alone: a tunnel gives a node another address, and clocks differ."""
        device = Snapshot(self._store).devices.get(self._name)
        if not (device and device.launched and device.private_ip):
            return False
        is_older = datetime.fromisoformat(node.created) < datetime.fromisoformat(device.launched)
        return is_older and not {device.private_ip, device.public_ip}.intersection(node.addresses)

    def _check_servers(self, node: Node, nodes: dict[str, Node]) -> bool:
        """Whether the Node must go before the machine does."""
        if node.is_server and sum(each.is_server for each in nodes.values()) == 1:
            self._ends_cluster = True
            raise Refused(f"{node.name} is the only server of {self._cluster}. To end the cluster, {_FORCE}.")
        members = {name for name, each in nodes.items() if each.is_member}
        return member_first(node.name, members, {name for name, each in nodes.items() if each.ready})

    def _vacate(self, seconds: float) -> None:
        client, name = self._client, self._name
        undrained = f"{name} is not drained", "drain"
        with self._if_allowed(*undrained):
            if self._store.check_mode:
                holds.check_right(client, name)
            elif holds.take(client, name, holds.CLOUD_NODE, "its machine is being ended"):
                drains.await_bindings()
                self._check_losses()
                with self._unless_forced(f"To end the machine all the same, {_FORCE}."), self._if_allowed(*undrained):
                    drains.drain_while_ready(client, name, seconds)
                self._check_losses()

    def _check_losses(self) -> None:
        client, name, pods = self._client, self._name, []
        with self._if_allowed(f"The pods of {name} are not checked", "drain"):
            pods = eviction.residents(client, name)
        node = read_node(client, name)
        lost = losses(_DRAIN, name, pods, self._volumes(), ready=bool(node and node.ready))
        if not self._force:
            drains.refuse_losses({name: lost}, f"Move them first, or {_FORCE}")
        elif lost:
            self._warn(f"These go with {name}: {'; '.join(map(str, lost[:20]))}.")
        if jobs := [str(pod) for pod in pods if pod.owner == "Job" and not pod.is_ending]:
            self._warn(f"Jobs' pods end with {name}, and their Jobs start again or fail: {', '.join(jobs[:20])}.")

    def _volumes(self) -> list[LocalVolume]:
        client, name = self._client, self._name
        with self._if_allowed(f"Of the volumes on {name}, only those that were made for it are checked", "drain"):
            return local_volumes(client.items("/api/v1/persistentvolumes"), client.items("/api/v1/nodes"), [name])
        # Every login may list claims, and one whose volume was made on demand names the node that it was made for.
        with self._if_allowed(f"The claims on {name} are not checked", "discovery"):
            return [
                LocalVolume("{namespace}/{name}".format_map(claim["metadata"]), frozenset([name]))
                for claim in client.items("/api/v1/persistentvolumeclaims")
                if claim["spec"].get("volumeName")
                and claim["metadata"].get("annotations", {}).get(_SELECTED_NODE) == name
            ]
        return []

    @contextmanager
    def _if_allowed(self, otherwise: str, purpose: str) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            if not is_forbidden(error):
                raise
            self._warn(f"{otherwise} (the login of {self._cluster} needs the purpose {purpose}).")

    @contextmanager
    def _unless_forced(self, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except FleetError as error:
            if not self._force:
                raise type(error)(f"{error}\n{remedy}".strip(), **error.details) from None
            self._warn(f"{self._name} goes all the same, as force is set. {error}")

    def _warn(self, warning: str) -> None:
        if warning not in self._store.warnings:
            self._store.warnings.append(warning)
