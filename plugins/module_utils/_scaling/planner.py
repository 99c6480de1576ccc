"""One plan for a cluster: what to buy, and else what to give back."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._capacity.amounts import Amounts
from .._capacity.ledger import Ledger
from .._kube.losses import LocalVolume
from .disruption import kept_by_volumes
from .free_capacity import FreeCapacity, Load
from .headroom import units_of
from .model import (
    CPU,
    MEMORY,
    Host,
    NodeTemplate,
    Pod,
    Policy,
    Shape,
    Spend,
    Toleration,
    Why,
    remaining,
    spend_of,
    summed,
)
from .node_states import FAILED, JOINED, JOINING, LOST, CloudNode, Node, NodeState, node_state
from .scale_down import Budget, Grants, ScaleDown
from .scale_up import Candidates, ScaleUp, scale_up

# As cluster-autoscaler's scale-down-unready-time.
UNREADY_SECONDS = 1200
_NO_SCALE_DOWN = Why("not_removable", "scale_down is off.")


@dataclass(frozen=True)
class Cluster:
    """`daemons` is by the UID of the DaemonSet. `offers` is what each node gives the pool, as last discovered.

    `volumes` is None if the login may not read them.
    """

    nodes: Mapping[str, Node] = field(default_factory=dict)
    pods: Sequence[Pod] = ()
    daemons: Mapping[str, Shape] = field(default_factory=dict)
    budgets: Sequence[Budget] = ()
    machines: Sequence[CloudNode] = ()
    defined: Collection[str] = ()
    ledger: Ledger = field(default_factory=Ledger)
    offers: Mapping[str, Amounts] = field(default_factory=dict)
    volumes: Sequence[LocalVolume] | None = ()
    now: float = field(default_factory=time.time)


class Plan:
    """`workload` has the pods of each node that a drain would evict. `kept` has every cloud node but those `down`.

    `broken` names those in `kept` that have failed or are lost, and that nothing keeps from being ended.
    """

    def __init__(self, cluster: Cluster, templates: Sequence[NodeTemplate], policy: Policy) -> None:
        self._cluster, self._policy = cluster, policy
        self.workload: dict[str, list[Pod]] = defaultdict(list)
        for pod in cluster.pods:
            if not pod.is_fixture:
                self.workload[pod.node].append(pod)
        self.pending = self.workload.pop("", [])
        self.states: dict[str, NodeState] = {
            each.name: node_state(each, cluster.nodes.get(each.name), each.name in self.workload, policy.join_timeout)
            for each in cluster.machines
        }
        self._volumes: dict[str, list[LocalVolume]] = defaultdict(list)
        for volume in cluster.volumes or ():
            for home in volume.homes:
                self._volumes[home].append(volume)
        self._down = sum(node.ready != "True" for node in cluster.nodes.values())
        self.broken: set[str] = set()
        self.kept: dict[str, Why] = {}
        for machine in cluster.machines:
            if self.states[machine.name].state in (FAILED, LOST):
                self._judge_broken(machine)
            elif why := self._unfit(machine):
                self.kept[machine.name] = why
        self._candidates = sorted((each for each in cluster.machines if each.name not in self.kept), key=self._value)
        self.hosts = self._hosts()
        self._index = {host.name: index for index, host in enumerate(self.hosts)}
        self._rooms = self._occupied()
        self.spent: Spend = summed(*(spend_of(each.template.vcpus, each.template.price) for each in cluster.machines))
        self.headroom: Load = Counter()
        self.up = self._scale_up(templates)
        self.down = self._scale_down()

    def _unfit(self, machine: CloudNode) -> Why | None:
        """Why it stays, whatever runs on it."""
        found, policy = self.states[machine.name], self._policy
        if found.state != JOINED:
            return Why(found.state, found.reason)
        if why := self._protected(machine):
            return why
        if not policy.scale_down:
            return _NO_SCALE_DOWN
        if machine.age < policy.min_age:
            return Why("too_young", f"It is {machine.age:.0f} s old, and min_age is {policy.min_age:.0f} s.")
        return None

    def _protected(self, machine: CloudNode) -> Why | None:
        """Why it stays, whether it works or not."""
        if machine.is_server:
            return Why("server", "It is the cluster's K3s server.")
        if not machine.removable:
            return Why("not_removable", "removable or removable_selector leaves it out.")
        node = self._cluster.nodes.get(machine.name)
        if node and node.hold:
            return Why("held", f"It is held by {node.hold}.")
        return node.pinned if node else None

    def _judge_broken(self, machine: CloudNode) -> None:
        name, found = machine.name, self.states[machine.name]
        why = self._protected(machine) or self._local_data(name, self.broken)
        if not why and found.state == LOST:
            why = self._may_come_back(self._cluster.nodes[name])
        self.kept[name] = Why(found.state, f"{found.reason} {why.reason}" if why else found.reason)
        if not why:
            self.broken.add(name)

    def _may_come_back(self, node: Node) -> Why | None:
        cluster = self._cluster
        if not self._policy.scale_down:
            return _NO_SCALE_DOWN
        if self._down > max(1, len(cluster.nodes) / 2):
            share = f"{self._down} of {len(cluster.nodes)} nodes are not Ready"
            return Why(LOST, f"{share}, so the fault is more likely the network's or the server's.")
        if node.since is None or cluster.now - node.since < UNREADY_SECONDS:
            return Why(LOST, f"It goes once it has been so for {UNREADY_SECONDS // 60} minutes.")
        return None

    def _local_data(self, name: str, leaving: Collection[str]) -> Why | None:
        return kept_by_volumes(name, None if self._cluster.volumes is None else self._volumes.get(name, ()), leaving)

    def _value(self, machine: CloudNode) -> tuple[bool, float, float, str]:
        """The first to go is one that is cordoned already, and then the one that wastes most money."""
        node, used = self._cluster.nodes[machine.name], Counter[str]()
        for pod in self.workload.get(machine.name, ()):
            used.update(dict(pod.shape.requests))
        load = max(used[name] / max(node.allocatable.get(name, 0), 1) for name in (CPU, MEMORY, *used))
        return not node.cordoned, (load - 1) * machine.template.price if load else -np.inf, load, machine.name

    def _hosts(self) -> list[Host]:
        """Pods are put on the first that has room, so those that are likeliest to go come last."""
        hosts: dict[str, Host | None] = {**self._cluster.nodes}
        hosts |= {name: found.host for name, found in self.states.items()}
        last = [hosts.pop(each.name) for each in reversed(self._candidates)]
        return [host for host in (*hosts.values(), *last) if host]

    def _occupied(self) -> FreeCapacity:
        rooms, cluster = FreeCapacity(self.hosts), self._cluster
        bound = [pod for pod in cluster.pods if pod.node in self._index]
        for (node, shape), count in Counter((pod.node, pod.shape) for pod in bound).items():
            rooms.take(self._index[node], shape, count)
        running = {(pod.node, pod.daemon_set) for pod in bound if pod.daemon_set}
        for name in self._in_state(JOINING):
            index, offered = self._index[name], self.hosts[self._index[name]].allocatable
            for uid, daemon in cluster.daemons.items():
                is_due = rooms.admitted(daemon.rules)[index] and all(offered.get(key) for key, _ in daemon.requests)
                if is_due and (name, uid) not in running:
                    rooms.take(index, daemon)
        return rooms

    def _scale_up(self, templates: Sequence[NodeTemplate]) -> ScaleUp:
        cluster, policy = self._cluster, self._policy
        if policy.limits.hourly_cost is not None and (unpriced := [it for it in cluster.machines if not it.priced]):
            unknown = f"{unpriced[0].name}, a {unpriced[0].template.instance_type}, has no price"
            why = Why("limit", f"What is left of max_hourly_cost is unknown: {unknown}. provider_catalog enters one.")
            templates = [replace(template, barred=template.barred or why) for template in templates]
        candidates = Candidates(templates, cluster.daemons.values(), cluster.defined)
        wanted = [pod for pod in self.pending if not pod.unhelped]
        workload = Counter(pod.shape for pods in self.workload.values() for pod in pods)
        if policy.headroom.percent:
            # Those that will run count already, so that the headroom does not grow once they do.
            shapes = Counter(pod.shape for pod in wanted)
            workload.update(
                {shape: count for shape, count in shapes.items() if candidates.capacity.fitting(shape).any()}
            )
        tolerations = tuple(dict.fromkeys(Toleration(*taint) for template in templates for taint in template.taints))
        self.headroom = units_of(policy.headroom, workload, tolerations)
        joining = {
            self._index[each.name]: (each.template.instance_type, each.template.zone)
            for each in cluster.machines
            if self.states[each.name].state == JOINING
        }
        up = scale_up(wanted, self.headroom, self._rooms, candidates, remaining(policy.limits, self.spent), joining)
        up.unschedulable += [(pod, pod.unhelped) for pod in self.pending if pod.unhelped]
        return up

    def _scale_down(self) -> list[CloudNode]:
        cluster, joining = self._cluster, set(self._in_state(JOINING))
        # A node that has gone or failed since the last discovery gives the pool nothing.
        offers = {name: each for name, each in cluster.offers.items() if name in cluster.nodes and name in self._index}
        ready = np.array([host.name not in joining for host in self.hosts], dtype=bool)
        headroom = {index: share.headroom for index, share in self.up.placed.items()}
        removals = ScaleDown(self._rooms, ready, headroom, cluster.budgets, Grants(cluster.ledger, offers))
        going, leaving = [], set(self.broken)
        for machine in self._candidates:
            index, pods = self._index[machine.name], self.workload.get(machine.name, [])
            planned = self.up.placed[index].pods if index in self.up.placed else []
            why: Why | None
            if awaited := [*planned, *(pod for pod in pods if pod.nominated)]:
                why = Why("needed", f"The pending pod {awaited[0]} is planned on it.")
            elif self.up.bought:
                why = Why("scaling_up", "Nothing is removed by a plan that buys.")
            else:
                why = self._local_data(machine.name, leaving) or removals.remove(index, pods)
            if why:
                self.kept[machine.name] = why
            else:
                going.append(machine)
                leaving.add(machine.name)
        return going

    def _in_state(self, state: str) -> list[str]:
        return [name for name, found in self.states.items() if found.state == state]
