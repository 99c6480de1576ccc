"""Planning MIG from demand beside discovering the same nodes, as whole playbook runs against a real API server."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import product as combinations
from pathlib import Path

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access.purposes import OUR_MIG_CONFIG_MAP
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.cards import (
    Card,
    as_in_kubernetes,
    card_for,
)
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.mig.layouts import fits
from ansible_collections.accelfleet.core.plugins.module_utils._mig.layouts import WHOLE, Layout, flavor_counts
from ansible_collections.accelfleet.core.plugins.module_utils._mig.plan.demand import Candidate

from tests.api.logins import login
from tests.fleet import Fleet, task
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import GPU, PRODUCTS, mig_mixed_node

from .discovery import playbook
from .inventory import Cost

MIG_PRODUCTS = [name for name, (*_, has_mig) in PRODUCTS.items() if has_mig]
CARDS_A_NODE = 8
DRIVER = 580
BUSY_SHARE = 0.6
# Of the nodes, how many a known plan changes. That is more than are idle.
REPLANNED_SHARE = 0.8
NAMESPACE = "gpu-operator"


@dataclass(frozen=True)
class Run:
    size: int
    varied: bool
    changed: int
    proven: bool
    plan: Cost
    discovery: Cost


def fleet(size: int, varied: bool, seed: int = 0) -> tuple[list[Candidate], dict[str, int]]:
    """Typical: three products, and one or two usual layouts a node. Varied: one product, and any layout on any card.

    The demand is what the fleet would have if most nodes were given a few other layouts. So it can be met, and it
    names nearly every flavor, which leaves little to use up.
    """
    chance = random.Random(f"{size} {varied} {seed}")
    products = MIG_PRODUCTS[:1] if varied else MIG_PRODUCTS
    favoured = {product: chance.sample(usual_layouts(card_for(product)), 3) for product in products}
    nodes, demand = [], Counter()
    for number in range(size):
        product = chance.choice(products)
        card = card_for(product)
        if varied:
            cards = tuple(chance.choices(every_layout(card), k=CARDS_A_NODE))
        else:
            first, second = chance.choices(usual_layouts(card), k=2)
            split = chance.choice((0, 0, 2, 4))
            cards = (first,) * split + (second,) * (CARDS_A_NODE - split)
        busy = chance.random() < BUSY_SHARE
        nodes.append(Candidate(f"node-{number:04}", product, card, DRIVER, "mixed", cards, busy))
        replanned = chance.random() < REPLANNED_SHARE
        demand.update(flavor_counts(product, chance.choices(favoured[product], k=CARDS_A_NODE) if replanned else cards))
    return nodes, dict(demand)


@cache
def usual_layouts(card: Card) -> list[Layout]:
    """Whole, or as the GPU Operator's own entries have them."""
    small, _, double, two, three, four, _ = (profile.name for profile in card.profiles)
    counts = [{small: 7}, {double: 4}, {two: 3}, {three: 2}, {three: 1, four: 1}, {small: 2, two: 1, three: 1}]
    return [WHOLE, *(tuple(sorted(each.items())) for each in counts)]


@cache
def every_layout(card: Card) -> list[Layout]:
    names = sorted(profile.name for profile in card.profiles)
    ranges = [range(card.profile(name).max_instances + 1) for name in names]
    layouts = [tuple(pair for pair in zip(names, counts, strict=True) if pair[1]) for counts in combinations(*ranges)]
    return [WHOLE, *(layout for layout in layouts if layout and fits(card, dict(layout)))]


def measure_mig(folder: Path, sizes: tuple[int, ...], runs: int) -> Iterator[Run]:
    """For each size, the typical fleet and the varied one: the fastest of `runs` each, taking turns."""
    for size, varied in combinations(sizes, (False, True)):
        home = folder / f"{size}-{varied}"
        home.mkdir()
        nodes, demand = fleet(size, varied)
        with ControlPlane(controllers="") as plane:
            _populate(plane, nodes)
            store = Fleet(home)
            store.fleet_store()
            store.cluster(name="bench", **login(plane, "discovery", "projects", "mig_read"))
            playbook(home, "accelfleet.core.discover")
            store.serving_pool(cluster="bench", nodes=[node.name for node in nodes])
            planning = _planning(home, demand)
            plans, discoveries = [], []
            for run in range(runs):
                # One node differs, so that every discovery has to store them all.
                plane.admin.merge_patch("/api/v1/nodes/node-0000", {"metadata": {"labels": {"run": str(run)}}})
                discoveries.append(playbook(home, "accelfleet.core.discover")[0])
                cost, output = playbook(home, planning)
                plans.append(cost)
        changed, proven = re.search(r"planned (\d+) (True|False)", output).groups()
        fastest = (min(costs, key=lambda cost: cost.seconds) for costs in (plans, discoveries))
        yield Run(size, varied, int(changed), proven == "True", *fastest)


def report(runs: Iterable[Run]) -> bool:
    """Print the table. Returns whether every plan was proven best."""
    print(f"{'nodes':>8}  {'':<14}{'changed':>8}{'proven':>8}{'seconds':>9}{'discover':>10}{'ratio':>7}", flush=True)
    proven = True
    for run in runs:
        plan, discovery = run.plan.seconds, run.discovery.seconds
        print(
            f"{run.size:>8,}  {'all different' if run.varied else 'typical':<14}{run.changed:>8,}"
            f"{'yes' if run.proven else 'NO':>8}{plan:>9.2f}{discovery:>10.2f}{plan / discovery:>7.1f}",
            flush=True,
        )
        proven &= run.proven
    return proven


def _planning(home: Path, demand: dict[str, int]) -> Path:
    tasks = [
        task("mig_plan", "it", cluster="bench", demand=demand) | {"check_mode": True},
        {"ansible.builtin.debug": {"msg": "planned {{ it.plans | length }} {{ it.proven }}"}},
    ]
    path = home / "plan.yml"
    path.write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    return path


def _populate(plane: ControlPlane, nodes: list[Candidate]) -> None:
    names = {cards: f"layout-{number}" for number, cards in enumerate(dict.fromkeys(node.cards for node in nodes))}
    config = {"version": "v1", "mig-configs": {name: _entry(cards) for cards, name in names.items()}}
    text = yaml.safe_dump(config, default_flow_style=None)
    plane.admin.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    inside = f"/api/v1/namespaces/{NAMESPACE}"
    plane.admin.create(f"{inside}/serviceaccounts", {"metadata": {"name": "default"}})
    config_map = {"metadata": {"name": OUR_MIG_CONFIG_MAP}, "data": {"config.yaml": text}}
    plane.admin.create(f"{inside}/configmaps", config_map)

    def add(node: Candidate) -> None:
        slices = sum((Counter(dict(card)) for card in node.cards if card), Counter())
        labels = {"nvidia.com/mig.config": names[node.cards]}
        plane.add_nodes(
            mig_mixed_node(node.name, node.cards.count(WHOLE), slices, CARDS_A_NODE, node.product, labels=labels)
        )
        if node.busy:
            resource = f"nvidia.com/mig-{as_in_kubernetes(min(slices))}" if slices else GPU
            container = {"name": "main", "image": "none", "resources": {"limits": {resource: "1"}}}
            pod = {"metadata": {"name": f"on-{node.name}"}, "spec": {"nodeName": node.name, "containers": [container]}}
            plane.admin.create(f"{inside}/pods", pod)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, nodes))


def _entry(cards: tuple[Layout, ...]) -> list[dict]:
    devices = defaultdict(list)
    for index, layout in enumerate(cards):
        devices[layout].append(index)
    return [
        {"devices": indexes, "mig-enabled": layout is not WHOLE} | ({"mig-devices": dict(layout)} if layout else {})
        for layout, indexes in devices.items()
    ]
