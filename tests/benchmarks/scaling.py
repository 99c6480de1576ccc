"""Scale plans against 1,000 types: their cost beside a greedy's and a lower bound, and what they take."""

import time
from collections import Counter

from ansible_collections.accelfleet.core.plugins.module_utils._scaling.model import Policy
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.node_states import CloudNode, read_node
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.planner import Cluster, Plan
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.pod_shapes import read_pods

from tests.unit.hardware.nodes import node
from tests.unit.scaling.machines import catalog, cost_of, greedy, plan_for, pod_of, template_of, workload

from .scaling_bounds import configuration_bound, pooled_bound

# Pending pods, and how many shapes they have.
CASES = ((1_000, 20), (1_000, 100), (1_000, 1_000), (10_000, 20), (10_000, 1_000), (10_000, 10_000))
NODES, PODS_A_NODE = 5_000, 10
WITHIN = 1.05


def timed(runs, job, *arguments):
    """Its result, and the seconds and CPU seconds of the fastest run."""
    costs = []
    for _ in range(runs):
        wall, cpu = time.monotonic(), time.process_time()
        result = job(*arguments)
        costs.append((time.monotonic() - wall, time.process_time() - cpu))
    return result, *min(costs)


def large_cluster(runs, kinds, pending):
    """From the API's objects to the plan. Every node is a cloud node that may go."""
    names, wants = [f"n{index}" for index in range(NODES)], workload(NODES * PODS_A_NODE, 500)
    nodes = [node(name, "24", "96Gi") for name in names]
    pods = [pod_of(f"p{index}", want._replace(gpus=0, dongles=0)) for index, want in enumerate(wants)]
    for index, pod in enumerate(pods):
        pod["spec"]["nodeName"] = names[index % NODES]
        pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "controller": True}]
    pods += [pod_of(f"w{index}", want) for index, want in enumerate(workload(10_000, 1_000, 1)[:pending])]
    templates = list(map(template_of, kinds))
    machines = [CloudNode(name, "cloud", templates[5], age=86_400) for name in names]

    def plan():
        cluster = Cluster({each.name: each for each in map(read_node, nodes)}, read_pods(pods), machines=machines)
        return Plan(cluster, templates, Policy())

    made, seconds, cpu = timed(runs, plan)
    print(
        f"{NODES:,} nodes with {len(wants):,} pods, and {pending:,} pending: {seconds:.1f} s, {cpu:.1f} CPU s. "
        f"It buys {len(made.up.bought):,}, removes {len(made.down):,}, "
        f"and keeps {dict(Counter(why.code for why in made.kept.values()))}",
        flush=True,
    )


def report(runs):
    kinds, met = catalog(1_000), True
    print(f"{'pods':>7}{'shapes':>8}{'plan':>10}{'greedy':>10}{'bound':>10}{'above':>7}{'seconds':>9}{'CPU s':>7}")
    for pods, shapes in CASES:
        wants = workload(pods, shapes)
        (bought, left), seconds, cpu = timed(runs, plan_for, kinds, wants)
        cost, peer = cost_of(bought), cost_of(greedy(kinds, wants))
        # The pooled bound is never above the configuration LP's, which takes minutes and is needed only if that fails.
        if cost > (bound := pooled_bound(kinds, wants)) * WITHIN:
            bound = max(bound, configuration_bound(kinds, wants, bought))
        print(
            f"{pods:>7,}{shapes:>8,}{cost:>10.2f}{peer:>10.2f}{bound:>10.2f}{cost / bound - 1:>7.1%}"
            f"{seconds:>9.1f}{cpu:>7.1f}",
            flush=True,
        )
        met &= not left and cost <= min(peer, bound * WITHIN)
    for pending in (10_000, 0):
        large_cluster(runs, kinds, pending)
    print(
        f"Target (never dearer than the greedy, and within 5% of the bound): {'met' if met else 'MISSED'}", flush=True
    )
    return met
