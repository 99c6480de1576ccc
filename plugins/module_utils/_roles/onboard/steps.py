"""From a cluster's plans to its steps. A host with no work is in none."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._k3s.network.plan import Layout
from ..._k3s.servers import States
from ..preflight import checks, kernel
from ..site.state import Lead
from ..site.steps import Member, Step, batches
from .hosts import Host
from .model import ClusterPlan


def server_turns(states: States, lead: str, node_names: Mapping[str, str]) -> list[list[str]]:
    """The order in which to start or restart the servers in `node_names`, whose values are their Nodes' names."""
    seats = known["members"] if (known := states[lead]) else []
    members, empty = [], []
    for server, node in sorted(node_names.items(), key=lambda each: each[0] != lead):
        state = states[server]
        if state and state["joined"]:
            members.append(Member(server, True, up=state["healthy"], awaits_quorum=not state["active"]))
        else:
            # The founder has no members to wait for, and a wiped member takes a seat that is empty anyway.
            empty.append(Member(server, True, up=False, new=server != lead and node not in seats))
    # A seat is known only from a healthy lead, so there is a quorum to rejoin. An unhealthy member may still vote.
    return batches([*empty, *members])


@dataclass(frozen=True)
class Work:
    """`hosts` are those without a blocking finding. `layout` is None where K3s is not planned."""

    hosts: Mapping[str, Host]
    plan: ClusterPlan
    lead: Lead
    layout: Layout | None
    roles: Collection[str]
    check_mode: bool
    has_api: bool
    has_addons: bool = False

    def steps(self) -> list[Step]:
        by_role = {
            "preflight": self._preflight,
            "network": self._network,
            "nvidia_toolkit": self._toolkit,
            "k3s": self._k3s,
            "gpu_operator": self._gpus,
            "fpga_operator": self._fpgas,
            "onboard": self._onboard,
        }
        steps = [
            *self._bundle(),
            *self._backup(),
            *self._widening(),
            *(step for role, of in by_role.items() if role in self.roles for step in of()),
        ]
        steps = [step for step in steps if step.leader or step.hosts]
        if self._disturbs(steps):
            steps = [replace(step, changes=True) for step in steps]
        return [*self._relay(), *steps]

    def _disturbs(self, steps: Iterable[Step]) -> bool:
        """Whether a node that is in service is to change. Only onboard has waves: a role alone has no summary."""
        touched = {name for step in steps if step.tasks.startswith("preflight/") for name in step.hosts}
        touched.update([self.layout.gateway] if self.layout and self.layout.changed else [])
        changing = (host for name, host in self.hosts.items() if name in touched or self.plan.hosts[name].differs)
        return "onboard" in self.roles and any(host.is_running for host in changing)

    def _on(self, tasks: str, hosts: Iterable[str], needs: Iterable[str] = (), /, **details: Any) -> Step:
        server = [self.lead.server] if self.layout else []
        return Step(tasks, list(hosts), needs=[*server, *needs], details=details)

    def _for_cluster(self, tasks: str, if_noted: str | None = None, /, **details: Any) -> Step:
        return Step(tasks, leader=True, needs=[self.lead.server], if_noted=if_noted, details=details)

    def _relay(self) -> Iterator[Step]:
        """It is our way in, and no change to the cluster, so it waits for no wave."""
        gateways = [name for name, host in self.hosts.items() if host.variables["accelfleet_relay"]]
        if gateways and "network" in self.roles:
            yield Step("network/relay", gateways)

    def _bundle(self) -> Iterator[Step]:
        checked = (name for name, host in self.hosts.items() if self.plan.hosts[name].toolkit)
        yield self._on("nvidia_toolkit/bundle", (name for name in checked if self.hosts[name].variables["k3s_bundle"]))

    def _backup(self) -> Iterator[Step]:
        """Before a server is adopted, and before the move to etcd, which cannot be undone."""
        planned = [plan for name in self.hosts if (plan := self.plan.hosts[name].k3s) and plan.role == "server"]
        state = self.lead.states[self.lead.server]
        given = (self.hosts.get(self.lead.server) or next(iter(self.hosts.values()))).variables
        if not ("k3s" in self.roles and given["k3s_backup"] and state and state["joined"]):
            return
        if state["datastore"] == "sqlite" and any(plan.config.get("cluster-init") for plan in planned):
            yield self._for_cluster("k3s/backup", label="before-etcd")
        elif state["datastore"] in ("sqlite", "etcd") and any(plan.adopts is not None for plan in planned):
            yield self._for_cluster("k3s/backup", label="before-adoption")

    def _widening(self) -> Iterator[Step]:
        if self.plan.widenings:
            yield self._for_cluster("k3s/admit", rules=self.plan.widenings)

    def _preflight(self) -> Iterator[Step]:
        to_mend = (name for name, host in self.hosts.items() if checks.pi_cmdline(host.facts))
        yield self._on("preflight/raspberry_pi", to_mend)
        mends = {
            name: mend
            for name, host in self.hosts.items()
            if (plan := self.plan.hosts[name].k3s)
            and (mend := kernel.mend(host.facts, plan, bundled=bool(host.variables["k3s_bundle"])))
        }
        yield self._on("preflight/kernel", mends, of=mends)

    def _network(self) -> Iterator[Step]:
        plans = {name: self.plan.hosts[name].network for name in self.hosts}
        workers = [name for name, plan in plans.items() if plan.own]
        # First, since it is the others' way to their packages.
        if self.layout and (self.layout.gateway_settings is not None or self.layout.outside):
            yield self._for_cluster("network/gateway")
        yield self._on("network/host", (name for name, plan in plans.items() if plan.settings is not None))
        if workers:
            yield self._for_cluster("network/peers")
        yield self._on("network/check", [] if self.check_mode else workers)

    def _toolkit(self) -> Iterator[Step]:
        due = (name for name in self.hosts if (plan := self.plan.hosts[name].toolkit) and plan.due)
        yield self._on("nvidia_toolkit/gpu_node", due, k3s_follows="k3s" in self.roles)

    def _k3s(self) -> Iterator[Step]:
        plans, nodes = self.plan.hosts, self.plan.nodes
        due = [host for name, host in self.hosts.items() if plans[name].k3s_due]
        if any(node["lacks"] for node in nodes.values()):
            yield self._for_cluster("k3s/release")
        before: list[str] = []
        servers = {host.name: host.node_name for host in due if host.role == "server"}
        for turn in server_turns(self.lead.states, self.lead.server, servers):
            for name in turn:
                if plans[name].from_server:
                    yield self._on("k3s/join", [name], before, **self._joining([name]))
            yield self._on("k3s/server", turn, before)
            before = turn
        agents = [host.name for host in due if host.role == "agent"]
        if agents and self.has_api:
            yield self._for_cluster("k3s/join", **self._joining(agents))
        yield self._on("k3s/agent", agents)
        if self.has_api:
            yield self._for_cluster("k3s/nodes", own_cni=self._has_own_cni)

    @property
    def _has_own_cni(self) -> bool:
        plans = (self.plan.hosts[name].k3s for name in self.hosts)
        return any(plan and plan.server_config.get("flannel-backend") == "none" for plan in plans)

    @property
    def _if_pods_run(self) -> str | None:
        """The note that work with pods needs. The user installs a CNI only after the first run."""
        return "has_pod_network" if self._has_own_cni and self.has_api and "k3s" in self.roles else None

    def _joining(self, names: list[str]) -> dict[str, list[str]]:
        state = self.lead.states[self.lead.server]
        # A cluster that is founded in this run has nothing to forget.
        newcomers = [name for name in names if not self.plan.nodes[name]["joined"]] if state and state["joined"] else []
        return {"files": [*self.plan.hosts[names[0]].from_server.values()], "newcomers": newcomers}

    def _gpus(self) -> Iterator[Step]:
        if "onboard" in self.roles and self.has_api:
            yield self._for_cluster("onboard/kubeconfig")
        if any(node["gpu_kind"] for node in self.plan.nodes.values()):
            yield self._for_cluster("gpu_operator/cluster", self._if_pods_run)

    def _fpgas(self) -> Iterator[Step]:
        # Under onboard nobody asked for them, so the step is taken only for cards, a removal, or labels left behind.
        unasked = "onboard" in self.roles
        concerned = not unasked or any(
            host.facts["fpgas"] or self.plan.nodes[name]["fpga"]["cards"] or not host.keeps_fpgas
            for name, host in self.hosts.items()
        )
        yield self._for_cluster(
            "fpga_operator/cluster", self._if_pods_run if concerned else "fpga_labels", unasked=unasked
        )

    def _onboard(self) -> Iterator[Step]:
        leader = self.hosts.get(self.lead.server) or next(iter(self.hosts.values()))
        if self.has_api and leader.variables["onboard_register"]:
            yield self._for_cluster("onboard/register")
        yield self._on("k3s/models", (name for name, host in self.hosts.items() if host.variables["k3s_bundle"]))
        # A run that only adds workers changes nothing for the rest of the cluster.
        if self.has_api and self.has_addons and self.lead.in_play:
            yield self._for_cluster("addons/plan", self._if_pods_run, onboarding=True)
            yield self._for_cluster("addons/apply", "addons_due", onboarding=True)
        if leader.variables["onboard_verify"] and not self.check_mode:
            yield self._for_cluster("verify/cluster", "to_verify", only_due=True)
