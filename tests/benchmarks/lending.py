"""One bursty load of three tenants, replayed with and without lending on the real scheduler."""

import random
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.api.logins import login
from tests.api.members import BORROWED, Member, pod_spec
from tests.fleet import Fleet
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import GPU, gpu_node

from .targets import verdict

L4, TENANTS, GRANTED, CARDS = "NVIDIA-L4", ("vision", "speech", "search"), 4, 12
SECONDS, SEED, TIMES_THE_USE = 60, 1, 1.5
# How long a pod takes to end once it is evicted.
ENDING_SECONDS = 0.5


def demand(tenant: str) -> list[int]:
    """The cards that it wants in each second: none or one for 8 to 16 s, then 8 to 12 for 4 to 8 s."""
    rng = random.Random(f"{SEED} {tenant}")
    wanted = [0] * rng.randint(0, 12)
    while len(wanted) < SECONDS:
        wanted += [rng.randint(8, CARDS)] * rng.randint(4, 8) + [rng.randint(0, 1)] * rng.randint(8, 16)
    return wanted[:SECONDS]


@dataclass
class Replay:
    """`waits` are from the moment that a tenant wanted one of its own cards to the binding."""

    card_seconds: float = 0
    waits: list[float] = field(default_factory=list)
    evicted: dict[str, float] = field(default_factory=dict)

    @property
    def use(self) -> float:
        return self.card_seconds / (CARDS * SECONDS)


class Tenant:
    """It keeps as many pods of one card as it wants: its own first, and then borrowers."""

    def __init__(self, member: Member, wanted: list[int], borrow: int, replay: Replay) -> None:
        self.member, self.wanted, self.borrow, self.replay = member, wanted, borrow, replay
        self.since: dict[str, float] = {}
        self.bound: set[str] = set()

    def step(self, now: float) -> int:
        """Returns the cards that work for it. One whose pod is being evicted does not."""
        pods = {pod["metadata"]["name"]: pod for pod in self.member.client.items(self.member.pods)}
        wanted = self.wanted[min(int(now), SECONDS - 1)]
        own = [f"own-{n}" for n in range(min(wanted, GRANTED))]
        names = own + [f"lent-{n}" for n in range(min(wanted - GRANTED, self.borrow))]
        self.since = {name: self.since.get(name, now) for name in own}
        self.bound &= set(own)
        working = 0
        for name, pod in pods.items():
            is_evicted = "deletionTimestamp" in pod["metadata"]
            if is_evicted and name in own:
                raise SystemExit(f"The holder's pod {name} of {self.member.project} was evicted.")
            ends = self.replay.evicted.setdefault(pod["metadata"]["uid"], now + ENDING_SECONDS) if is_evicted else None
            if name not in names or (ends and ends <= now):
                self.member.plane.admin.delete(f"{self.member.pods}/{name}", gracePeriodSeconds=0)
            elif "nodeName" in pod["spec"] and not is_evicted:
                working += 1
                if name in own and name not in self.bound:
                    self.bound.add(name)
                    self.replay.waits.append(now - self.since[name])
        for name in (name for name in names if name not in pods):
            # A quota that still counts an ended pod refuses this, and the next step asks again.
            self.member.create(pod_spec({GPU: 1}, priorityClassName="" if name in own else BORROWED), name)
        return working

    def unserved(self, now: float) -> list[float]:
        return [now - since for name, since in self.since.items() if name not in self.bound]


def replayed(members: dict[str, Member], borrow: int) -> Replay:
    replay, began, last, longest = Replay(), time.monotonic(), 0.0, 0.0
    tenants = [Tenant(member, demand(name), borrow, replay) for name, member in members.items()]
    while (now := time.monotonic() - began) < SECONDS:
        replay.card_seconds += sum(tenant.step(now) for tenant in tenants) * (now - last)
        # A wait counts even if the tenant stops wanting the card before it gets it.
        longest, last = max([longest, *(wait for tenant in tenants for wait in tenant.unserved(now))]), now
        time.sleep(0.05)
    replay.waits.append(longest)
    return replay


def report(_runs: int) -> bool:
    results = {}
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ControlPlane(steers=True) as plane:
        plane.add_nodes(*(gpu_node(f"gpu-{n}", L4, 4) for n in range(CARDS // 4)))
        fleet, members = Fleet(Path(folder)), {name: Member(plane, name) for name in TENANTS}
        fleet.fleet_store()
        fleet.cluster(name="bench", **login(plane, "discovery", "projects"))
        fleet.serving_pool(cluster="bench", selector=f"{GPU}.product")
        print(f"{len(TENANTS)} tenants with {GRANTED} of {CARDS} cards each, for {SECONDS} s")
        print(f"{'':<18}{'use':>6}{'longest wait':>14}{'borrowers evicted':>19}", flush=True)
        for title, borrow in (("without lending", 0), ("with lending", CARDS - GRANTED)):
            for name, member in members.items():
                grant = {"cluster": "bench", "tenant": name, "gpus": {L4: GRANTED}}
                fleet.tenant_envelope(**grant)
                fleet.project_quota(**grant, project=name, members=[member.subject], borrow=borrow)
                member.settled(used=0)
            result = results[title] = replayed(members, borrow)
            print(f"{title:<18}{result.use:>6.0%}{max(result.waits):>12.1f} s{len(result.evicted):>19}", flush=True)
            plane.remove_workloads()
    times = results["with lending"].use / results["without lending"].use
    print(f"With lending, the pool has {times:.2f} times the use")
    return verdict(f"at least {TIMES_THE_USE} times the use", times >= TIMES_THE_USE)
