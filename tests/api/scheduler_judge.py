"""The real scheduler as the judge of a plan. The nodes are made here, with the room that the machines would have."""

import random
from collections import Counter
from itertools import count
from typing import NamedTuple

from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.unit.hardware.nodes import node
from tests.unit.scaling.machines import ARCH, DONGLE, GPU, Want, catalog, cost_of, greedy, holds, pod_of, workload

from .logins import login

PODS = "/api/v1/namespaces/default/pods"
MOST_ROUNDS = 5
KINDS = {kind.name: kind for kind in catalog(200)}
# Two of these are what `Kind.room` has been left without.
DAEMON, DAEMONS = Want(50, 100), ("logs", "metrics")
_numbers = count()


class Verdict(NamedTuple):
    planned: float
    final: float
    rounds: int
    greedy_planned: float
    greedy_final: float


def _entry(kind):
    gpu = {"gpu": {"count": kind.room[3], "manufacturer": "NVIDIA", "model": "L4"}} if kind.room[3] else {}
    ram = f"{round((kind.room[1] + 350) / 0.95 / 1024)}Gi"
    return {"name": kind.name, "vcpus": kind.vcpus, "ram": ram, "price": kind.price, "architecture": kind.arch, **gpu}


def daemon_set(name, spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    return {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}


class Judge:
    def __init__(self, plane, fleet):
        self._plane, self._fleet = plane, fleet
        fleet.fleet_store()
        fleet.provider_profile(name="cloud", platform="openstack", region="r", zones=[{"name": "a"}])
        fleet.provider_catalog(provider="cloud", instance_types=list(map(_entry, KINDS.values())))
        dongles = {name: kind.room[4] for name, kind in KINDS.items() if kind.room[4]}
        fleet.extended_resource_definition(name="dongles", resource=DONGLE, mapping=dongles)
        fleet.cluster(name="prod", **login(plane, "discovery", "autoscale"), extended_resources=["dongles"])
        for name in DAEMONS:
            spec = pod_of(name, DAEMON)["spec"]
            plane.admin.create("/apis/apps/v1/namespaces/default/daemonsets", daemon_set(name, spec))

    def try_workload(self, seed, most_pods):
        rng = random.Random(seed)
        wants = workload(rng.randint(most_pods // 3, most_pods), rng.randint(4, 10), seed)
        wants += [Want(200, 256, port=8080)] * rng.choice([0, 0, 2])
        rng.shuffle(wants)
        self._wants = {f"w{seed}-{index}": want for index, want in enumerate(wants)}
        first, final, rounds = self._left_free(self._planned, rng)
        self._held(first)
        peers, peers_final, _ = self._left_free(self._by_greedy, rng)
        return Verdict(cost_of(first), final, rounds, cost_of(peers), peers_final)

    def _planned(self, pending):
        plan = self._fleet.scale_plan_info(cluster="prod", architectures=["amd64", "arm64"], max_hourly_cost=1000)
        bought = [
            (KINDS[order["instance_type"]], [name.removeprefix("default/") for name in machine["pods"]])
            for order in plan["scale_up"]
            for machine in order["nodes"]
        ]
        assert Counter(name for _, names in bought for name in names) == Counter(pending), plan
        assert plan["hourly_cost"] == cost_of(bought)
        return bought

    def _by_greedy(self, pending):
        return greedy(KINDS.values(), [self._wants[name] for name in pending])

    def _left_free(self, buy, rng):
        """The first purchase, the cost of all, and how many it took. The nodes join in any order."""
        for name, want in self._wants.items():
            self._plane.admin.create(PODS, pod_of(name, want))
        purchases, nodes, pending = [], {}, list(self._wants)
        while pending:
            assert len(purchases) < MOST_ROUNDS, f"Still pending: {pending}"
            purchases.append(bought := buy(pending))
            nodes |= self._join([kind for kind, _ in rng.sample(bought, len(bought))])
            pending = self._settled(nodes)
        self._clear()
        return purchases[0], round(sum(map(cost_of, purchases)), 6), len(purchases)

    def _held(self, bought):
        nodes = self._join([kind for kind, _ in bought])
        for host, (_, names) in zip(nodes, bought, strict=True):
            for name in names:
                pod = pod_of(name, self._wants[name])
                pod["spec"]["nodeSelector"]["kubernetes.io/hostname"] = host
                self._plane.admin.create(PODS, pod)
        assert not poll(lambda: self._by_node().get(None), lambda pending: not pending, 120, 0.2)
        self._clear()

    def _join(self, kinds):
        nodes = {f"judged-{next(_numbers)}": kind for kind in kinds}
        # There is no controller for DaemonSets. Their pods come first, as their priority would have it.
        for name in nodes:
            for daemon in DAEMONS:
                pod = pod_of(f"{daemon}-{name}", DAEMON)
                pod["spec"]["nodeName"] = name
                self._plane.admin.create(PODS, pod)
        for name, kind in nodes.items():
            resources = {GPU: kind.room[3], DONGLE: kind.room[4]}
            self._plane.add_nodes(node(name, str(kind.vcpus), f"{kind.room[1] + 200}Mi", {ARCH: kind.arch}, resources))
        return nodes

    def _settled(self, nodes):
        """The pods that are pending once none of them fits anywhere."""

        def is_settled(by_node):
            held = {name: [self._wants[pod] for pod in by_node.get(name, ())] for name in nodes}
            pending = {self._wants[pod] for pod in by_node.get(None, ())}
            return not any(holds(kind, [*held[name], want]) for name, kind in nodes.items() for want in pending)

        by_node = poll(self._by_node, is_settled, 120, 0.2)
        assert is_settled(by_node), "The scheduler leaves a pod pending that should fit."
        return by_node.get(None, [])

    def _by_node(self):
        found = {}
        for pod in self._plane.admin.items(PODS):
            if pod["metadata"]["name"] in self._wants:
                found.setdefault(pod["spec"].get("nodeName"), []).append(pod["metadata"]["name"])
        return found

    def _clear(self):
        self._plane.remove_nodes()
        self._plane.admin.delete(PODS, gracePeriodSeconds=0)
