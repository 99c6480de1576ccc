"""A cluster of twelve simulated nodes on a control plane, with exporters that measure the pods that it has."""

import math
import time
from contextlib import ExitStack, suppress
from functools import partial

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.lab.dcgm_exporter import Card, DcgmExporter, Holder, Slice
from tests.lab.gpu_stack import GpuStack, gpu_pod
from tests.lab.gpu_stack.cards import CARDS
from tests.lab.metrics_server import metrics_server
from tests.lab.pod_network import PodNetwork
from tests.unit.hardware.nodes import A100, GPU, PRODUCTS, gpu_node

H100, A30, L4, T4 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A30", "NVIDIA-L4", "Tesla-T4"
_BALANCED = {"3g.40gb": 1, "2g.20gb": 1, "1g.10gb": 2}
# Each node's product, and the layout of each of its cards.
_WITH_MIG = {
    "h100-1": (H100, [None] * 4),
    "h100-2": (H100, [None] * 4),
    "a100-1": (A100, [None] * 4),
    "a100-2": (A100, [_BALANCED, _BALANCED, {"3g.40gb": 2}, None]),
    "a100-3": (A100, [None] * 2),
    "a30-1": (A30, [{"1g.6gb": 4}, {"2g.12gb": 2}]),
}
_WITHOUT_MIG = {"l4-1": (L4, [None] * 2), "l4-2": (L4, [None] * 2), "t4-1": (T4, [None])}
NOT_READY = "l4-2"
_MOST_WATTS = {H100: 700, A100: 400, A30: 165, L4: 72, T4: 70}


class SimulatedFleet:
    def __init__(self, plane):
        self.plane = plane
        # By node and profile, each device's holder and how hard it works.
        self._held = {}

    def __enter__(self):
        with ExitStack() as self._stack:
            self._network = self._stack.enter_context(PodNetwork(self.plane))
            self._gpus = gpus = self._stack.enter_context(GpuStack(self.plane))
            gpus.mount_delay, gpus.reaction_delay, gpus.run_seconds, gpus.advertise_delay = 0, 0.05, 0.1, 0.05
            for name, (product, layout) in _WITH_MIG.items():
                gpus.add_node(name, product, len(layout), layout if any(layout) else None)
            for name, (product, cards) in _WITHOUT_MIG.items():
                gpus.add_plain_node(gpu_node(name, product, len(cards), cpu=16, memory="64Gi", ready=name != NOT_READY))
            gpus.add_plain_node("jetson-1", cpu=12, memory="32Gi", kernel="5.15.148-tegra", resources={GPU: 1})
            gpus.add_plain_node("fpga-1", cpu=32, memory="128Gi", resources={"xilinx.com/fpga-u250": 2})
            gpus.add_plain_node("server-1", cpu=8, memory="32Gi", labels={"node-role.kubernetes.io/control-plane": ""})
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_measuring(self):
        self.exporters = {
            name: DcgmExporter(self._network, name, partial(self._cards, name)).start()
            for name in (*_WITH_MIG, *_WITHOUT_MIG)
        }
        self._stack.enter_context(metrics_server(self._network, self._cpu_and_memory))

    def start_pod(self, namespace, name, node, profile, count, load, priority_class=None, since=None):
        """The scheduler places it, on `node` if that is given. It keeps its GPUs about `load` percent busy.

        With `since`, its kubelet says that it has run from that time.
        """
        admin, inside = self.plane.admin, f"/api/v1/namespaces/{namespace}"
        for path, its_name in (("/api/v1/namespaces", namespace), (f"{inside}/serviceaccounts", "default")):
            with suppress(Conflict):
                admin.create(path, {"metadata": {"name": its_name}})
        spec = {"nodeSelector": {"kubernetes.io/hostname": node} if node else {}, "priorityClassName": priority_class}
        pod = gpu_pod(name, namespace, f"nvidia.com/mig-{profile}" if profile else GPU, count, **spec)
        pod["spec"]["containers"][0]["resources"]["requests"] = {"cpu": 2 * count, "memory": f"{16 * count}Gi"}

        def refusal():
            try:
                admin.create(f"{inside}/pods", pod)
            except Refused as error:
                return error

        def status():
            return admin.get(f"{inside}/pods/{name}")["status"]

        # A new quota takes a moment to get its status.
        assert not (error := poll(refusal, lambda error: not error, 30, 0.1)), error
        if node:
            assert (found := poll(status, lambda found: found["phase"] == "Running", 30, 0.05))["phase"] == "Running", (
                found
            )
        if since:
            conditions = [each | {"lastTransitionTime": since.isoformat()} for each in status()["conditions"]]
            admin.merge_patch(f"{inside}/pods/{name}/status", {"status": {"conditions": conditions}})
        self._held.setdefault((node, profile), []).extend([(Holder(namespace, name), load)] * count)

    def _cards(self, node):
        product, layout = (_WITH_MIG | _WITHOUT_MIG)[node]
        layout = self._gpus.nodes[node].layout if node in _WITH_MIG else layout
        memory = CARDS[product].memory if product in CARDS else PRODUCTS[product][0]
        waiting = {profile: enumerate(held) for (name, profile), held in self._held.items() if name == node}

        def use(profile, size):
            phase, (holder, load) = next(waiting.get(profile, iter(())), (0, (None, 0)))
            busy = min(round(load * (1 + 0.15 * math.sin(time.time() / 2 + phase))), 100)
            used = round(size * (0.1 + 0.008 * load)) if holder else 0
            return {"utilization": busy, "vram_used_mib": used, "pods": [holder] if holder else []}

        cards = []
        for counts in layout:
            profiles = [name for name, count in (counts or {}).items() for _ in range(count)]
            sizes = [(name, int(name.partition(".")[2].removesuffix("gb")) * 1024 - 512) for name in profiles]
            slices = [Slice(int(name[0]), size, **use(name, size)) for name, size in sizes]
            whole = {} if slices else use(None, memory)
            busy = sum(each.utilization * each.compute / 7 for each in slices) if slices else whole["utilization"]
            watts = _MOST_WATTS[product] * (0.15 + 0.008 * busy)
            cards.append(Card(product.replace("-", " "), memory, power_watts=watts, slices=slices, **whole))
        return cards

    def _cpu_and_memory(self):
        usage = {}
        for holder, load in (each for held in self._held.values() for each in held):
            usage.setdefault((holder.namespace, holder.pod), []).append({"cpu": f"{18 * load}m", "memory": "9Gi"})
        return usage
