"""Made-up machine types and workloads as plain numbers, a checker, and a peer. Only `plan_for` knows the product."""

import random
from collections import Counter
from typing import NamedTuple

import numpy as np
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.model import NodeTemplate, Policy
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.node_states import Node
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.planner import Cluster, Plan
from ansible_collections.accelfleet.core.plugins.module_utils._scaling.pod_shapes import read_pods

GPU, DONGLE, ARCH = "nvidia.com/gpu", "example.com/dongle", "kubernetes.io/arch"
MIB = 1 << 20


class Kind(NamedTuple):
    """`room` is millicores, MiB, pod slots, GPUs and dongles."""

    name: str
    price: float
    vcpus: int
    room: tuple
    arch: str = "amd64"


class Want(NamedTuple):
    cpu: int
    memory: int
    gpus: int = 0
    dongles: int = 0
    arch: str | None = None
    port: int | None = None
    priority: int = 0

    @property
    def size(self):
        return self.cpu, self.memory, 1, self.gpus, self.dongles


def holds(kind, wants):
    ports = [want.port for want in wants if want.port]
    return (
        all(sum(want.size[index] for want in wants) <= room for index, room in enumerate(kind.room))
        and all(want.arch in (None, kind.arch) for want in wants)
        and len(ports) == len(set(ports))
    )


def catalog(count, seed=0):
    """Families of ten sizes. As in a cloud, a family's price is linear in its size."""
    rng, kinds = random.Random(seed), []
    for family in range(-(-count // 10)):
        gib_per_cpu, arch = (2, 4, 8, 4, 2, 16)[family % 6], "arm64" if family % 4 == 3 else "amd64"
        cpus_per_gpu = rng.choice([4, 8, 12]) if family % 5 == 4 else None
        rate = (0.03 + 0.0045 * gib_per_cpu) * rng.uniform(0.9, 1.4) * (0.85 if arch == "arm64" else 1)
        gpu_rate = rng.uniform(0.4, 2)
        for vcpus in (2, 4, 8, 12, 16, 24, 32, 48, 64, 96):
            gpus = min(8, max(1, vcpus // cpus_per_gpu)) if cpus_per_gpu else 0
            room = vcpus * 1000 - 100, int(vcpus * gib_per_cpu * 1024 * 0.95) - 350, 108, gpus
            dongles = vcpus // 4 if family % 7 == 1 else 0
            price = round(vcpus * rate + gpus * gpu_rate, 4)
            kinds.append(Kind(f"f{family}.x{vcpus}", price, vcpus, (*room, dongles), arch))
    return kinds[:count]


def workload(pods, shapes, seed=0):
    """Deployments of very different sizes, most of them small pods. Some want a GPU, a dongle or an architecture."""
    rng, wants = random.Random(seed), []
    for _ in range(shapes):
        cpu = int(rng.choice([100, 250, 250, 500, 500, 1000, 1000, 2000, 4000, 7000]) * rng.uniform(0.7, 1.3))
        memory = int(cpu * rng.choice([0.5, 1, 2, 2, 4, 4, 8]) * rng.uniform(0.7, 1.3))
        special = rng.random()
        gpus, dongles = rng.choice([1, 1, 2]) * (special < 0.06), int(0.06 <= special < 0.14)
        wants.append(Want(cpu, memory, gpus, dongles, "amd64" if rng.random() < 0.4 else None))
    return wants + rng.choices(wants, [rng.lognormvariate(0, 1) for _ in wants], k=pods - shapes)


def greedy(kinds, wants):
    """The cheaper of one pool for all, and a pool for each kind of device, as a careful operator would set up."""
    pools = {}
    for want in wants:
        pools.setdefault((bool(want.gpus), bool(want.dongles)), []).append(want)
    apart = [node for pool in pools.values() for node in _first_fit(kinds, pool)]
    return min(_first_fit(kinds, wants), apart, key=cost_of)


def _first_fit(kinds, wants):
    """As Karpenter does: first fit decreasing, in which each pod narrows the types that its open node may become.

    Each node then becomes the cheapest type that is left. Returns each node's type and pods.
    """
    kinds = sorted(kinds, key=lambda kind: kind.price)
    rooms, arches = np.array([kind.room for kind in kinds]), np.array([kind.arch for kind in kinds])
    nodes, start = [], {}
    # The most that each node could still take of each resource, to pass over the full ones at once.
    ceilings = np.zeros((len(wants), rooms.shape[1]))
    for want in sorted(wants, key=lambda want: (-want.cpu, -want.memory)):
        size, first = np.array(want.size), start.get(want, 0)
        for index in (*(first + np.flatnonzero((ceilings[first : len(nodes)] >= size).all(axis=1))), len(nodes)):
            types, used, held = nodes[index] if index < len(nodes) else (np.arange(len(kinds)), 0, [])
            left = types[(rooms[types] >= used + size).all(axis=1)]
            left = left[arches[left] == want.arch] if want.arch else left
            if len(left) and not (want.port and any(each.port == want.port for each in held)):
                nodes[index : index + 1] = [(left, used + size, [*held, want])]
                ceilings[index], start[want] = rooms[left].max(axis=0) - used - size, index
                break
    return [(kinds[types[0]], held) for types, _, held in nodes]


def cost_of(nodes):
    return round(sum(kind.price for kind, _ in nodes), 6)


def pod_of(name, want, namespace="default"):
    devices = {key: str(count) for key, count in ((GPU, want.gpus), (DONGLE, want.dongles)) if count}
    resources = {"requests": {"cpu": f"{want.cpu}m", "memory": f"{want.memory}Mi", **devices}, "limits": devices}
    ports = [{"containerPort": want.port, "hostPort": want.port}] if want.port else []
    spec = {
        "containers": [{"name": "main", "image": "none", "resources": resources, "ports": ports}],
        "nodeSelector": {ARCH: want.arch} if want.arch else {},
        "priority": want.priority,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def _host(kind):
    cpu, memory, pods, gpus, dongles = kind.room
    allocatable = {"cpu": cpu, "memory": memory * MIB, "pods": pods, GPU: gpus, DONGLE: dongles}
    return {"allocatable": allocatable, "labels": {ARCH: kind.arch}}


def template_of(kind):
    return NodeTemplate(instance_type=kind.name, zone="a", price=kind.price, vcpus=kind.vcpus, **_host(kind))


def plan_for(kinds, wants, present=(), machines=(), **policy):
    """The product's plan, once it is checked: each bought node's type and pods, and the pods that get no place."""
    pods = read_pods(pod_of(str(index), want) for index, want in enumerate(wants))
    nodes = {
        each.name: Node(name=each.name, ready="True", cordoned=False, pinned=None, **_host(each)) for each in present
    }
    plan = Plan(Cluster(nodes, pods, machines=machines), list(map(template_of, kinds)), Policy(**policy))
    by_name = {kind.name: kind for kind in (*kinds, *present)}
    by_name |= {each.name: by_name[each.template.instance_type] for each in machines}
    bought = [(by_name[template.instance_type], share.pods) for template, share in plan.up.bought]
    placed = [(by_name[plan.hosts[index].name], share.pods) for index, share in plan.up.placed.items()]
    left = [pod for pod, _ in plan.up.unschedulable]
    seen = Counter(int(pod.name) for pods in (left, *(pods for _, pods in bought + placed)) for pod in pods)
    assert seen == Counter(range(len(wants))), "Each pod is in the plan once."
    packed = [(kind, [wants[int(pod.name)] for pod in pods]) for kind, pods in bought + placed]
    assert all(holds(kind, held) for kind, held in packed), "Each node holds its pods."
    return packed[: len(bought)], [wants[int(pod.name)] for pod in left]
