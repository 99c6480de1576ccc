"""How autoscale gives a cloud node back: it holds the node, reads the cluster again, and only then ends the machine."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ..._base.errors import FleetError, NodeBusy, NotFound, TakesGrantedCapacity
from ..._capacity.registered_cluster import RegisteredCluster, needing
from ..._capacity.release import release_from_pool
from ..._fleet.cloud_nodes import end_machine, is_gone
from ..._kube import drains, eviction, holds
from ..._kube.client import Client
from ..._kube.nodes import delete_node
from ..._providers.records import MACHINE
from ..._scaling.disruption import kept_by_volumes
from ..._scaling.model import Why
from ..._scaling.node_states import Node, read_node
from ..._scaling.results import ScalePlan
from ..._scaling.runs import Run
from ..._scaling.scale_plan import read_volumes

_MACHINE_SECONDS = 600
_NOT_REMOVED = "not_removed"


class Remover:
    """`plan` makes a new plan, as though the node that it is given were not held. `kept` are those that were spared."""

    def __init__(
        self,
        cluster: RegisteredCluster,
        client: Client,
        run: Run,
        drain_seconds: float,
        plan: Callable[[str], ScalePlan],
    ) -> None:
        self._cluster, self._client, self._run = cluster, client, run
        self._drain_seconds, self._plan = drain_seconds, plan
        self.removed: dict[str, str] = {}
        self.kept: dict[str, Why] = {}
        self.failures: list[FleetError] = []

    def resume(self) -> None:
        """Finish what a killed run had drained, if that is still idle, and undo the rest."""
        # In 0.4.0 the run's record, and not the Node, said which cordons were ours.
        for name in self._run.body.get("cordoned", ()):
            with suppress(NotFound):
                holds.swap(self._client, name, _as_hold)
            self._run.mark("cordoned", name, on=False)
        for name in self._run.body.get("leaving", ()):
            why = "an earlier run had drained it"
            is_removed = self.remove_if_gone(name, why) or (name not in self.kept and self.remove_idle(name, why))
            if not is_removed and self.kept[name].code != _NOT_REMOVED:
                self._run.mark("leaving", name, on=False)
                self._cluster.store.warnings.append(f"If {name} was in the pool, put it back with serving_pool.")
        for node in map(read_node, self._client.items("/api/v1/nodes")):
            if node.hold and node.hold.holder == holds.AUTOSCALE and node.name not in self._run.body.get("leaving", ()):
                holds.release(self._client, node.name, holds.AUTOSCALE)

    def remove_unneeded(self, name: str) -> bool:
        def vacate() -> None:
            plan = self._plan(name)
            if all(each["name"] != name for each in plan["scale_down"]):
                raise _staying(plan, name)
            drains.drain_while_ready(self._client, name, self._drain_seconds)
            self._check_idle(name)

        return self._remove(name, "its room is not needed", vacate)

    def remove_idle(self, name: str, why: str, *, is_new: bool = False) -> bool:
        """It evicts nothing: a node that runs a pod stays."""
        return self._remove(name, why, lambda: self._check_idle(name, is_new=is_new))

    def remove_lost(self, name: str, why: str) -> bool:
        """There is nothing to drain, and what it gave the pool is lost already."""

        def check() -> None:
            plan = self._plan(name)
            if not any(each["name"] == name and each["goes"] for each in plan["lost"]):
                raise _staying(plan, name)

        return self._remove(name, why, check, spares_grants=False)

    def remove_if_gone(self, name: str, why: str) -> bool:
        """A machine that the cloud has ended has nothing left to keep for anyone."""
        try:
            if self._cluster.store.get(MACHINE, name) and not is_gone(self._cluster.store, name):
                return False
        except FleetError as error:
            self.failures.append(type(error)(f"It is not known whether the machine of {name} runs. {error}"))
            return False
        return self._end(name, why)

    def _remove(self, name: str, why: str, check: Callable[[], None], *, spares_grants: bool = True) -> bool:
        store, cluster = self._cluster.store, self._cluster.name
        self._run.save()
        try:
            with needing(self._cluster, "drain"):
                has_node = holds.take(self._client, name, holds.AUTOSCALE, why)
                with holds.released_on_failure(self._client, holds.AUTOSCALE, name):
                    drains.await_bindings()
                    check()
                    if spares_grants:
                        present = None if has_node else self._cluster.offers.keys() - {name}
                        release_from_pool(store, cluster, [name], present=present)
        except (NodeBusy, TakesGrantedCapacity) as error:
            store.warnings.append(f"{name} stays. {error}")
            self.kept[name] = Why(error.details.get("kept_as", error.code), str(error))
            return False
        except FleetError as error:
            self._fail(name, type(error)(f"{name} is not removed. {error}"))
            return False
        return self._end(name, why)

    def _check_idle(self, name: str, *, is_new: bool = False) -> None:
        found = self._client.find(f"/api/v1/nodes/{name}")
        node = read_node(found) if found else None
        if node and (why := node.pinned or self._in_use(node)):
            raise NodeBusy(why.reason, kept_as=why.code)
        nodes = (each["metadata"] for each in self._client.items("/api/v1/nodes"))
        volumes = read_volumes(self._client, {name: {}} | {each["name"]: each.get("labels", {}) for each in nodes})
        # A new machine that never had a Node has no volume, whatever the login may read.
        if (why := kept_by_volumes(name, volumes)) and not (volumes is None and is_new and not node):
            raise NodeBusy(why.reason, kept_as=why.code)

    def _in_use(self, node: Node) -> Why | None:
        if not (node.cordoned and node.hold and node.hold.holder == holds.AUTOSCALE):
            return Why("needed", "It was put to work meanwhile.")
        # A dead kubelet ends no pod.
        pods = [pod for pod in eviction.residents(self._client, node.name) if node.ready == "True" or not pod.is_ending]
        return next((Why("needed", f"It runs {pod}.") for pod in pods if pod.is_evictable and not pod.borrows), None)

    def _end(self, name: str, why: str) -> bool:
        store = self._cluster.store
        self._run.mark("leaving", name)
        try:
            release_from_pool(store, self._cluster.name, [name], f"autoscale: {why}")
            # The machine first: while it runs, its kubelet could register the Node again.
            end_machine(store, name, _MACHINE_SECONDS)
            with needing(self._cluster, "autoscale"):
                delete_node(self._client, name)
        except FleetError as error:
            self._fail(name, type(error)(f"{name} is not removed yet. {error}"))
            return False
        self._run.mark("unfinished", name, on=False)
        self._run.mark("leaving", name, on=False)
        self.removed[name] = why
        return True

    def _fail(self, name: str, error: FleetError) -> None:
        self.failures.append(error)
        self.kept[name] = Why(_NOT_REMOVED, str(error))


def _staying(plan: ScalePlan, name: str) -> NodeBusy:
    changed = {"code": "needed", "reason": "It has changed since the plan was made."}
    why = next((each for each in plan["kept"] if each["name"] == name), changed)
    return NodeBusy(why["reason"], kept_as=why["code"])


def _as_hold(node: holds.Json) -> holds.Patch:
    """Our cordon as a hold, on a node that was open before."""
    return {} if holds.hold_of(node) else holds.taking({**node, "spec": {}}, holds.AUTOSCALE, "an unfinished removal")
