"""A removal's steps, taken by the real rollout on a model of a cluster."""

from copy import deepcopy
from dataclasses import dataclass, field

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.removal import member_first
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.plan import Plan, steps, waves
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.request import Request
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Listed, Rollout, Team
from hypothesis import assume, given
from hypothesis import strategies as st

from tools.manual.source import ROOT

_MAIN = yaml.safe_load((ROOT / "roles/remove_nodes/tasks/main.yml").read_text())
(_STEPS,) = (task["vars"]["site_steps"] for task in _MAIN if "site_steps" in task.get("vars", ()))
PLANNED = [Listed(**step) for step in _STEPS if not step.get("plans")]


@dataclass
class Cluster:
    """Each server that is a Node is a member of etcd. `dead` devices do not answer, and `strangers` have no host."""

    servers: set[str]
    nodes: set[str]
    running: set[str]
    dead: set[str]
    strangers: set[str]
    leaving: set[str]
    drained: set[str] = field(default_factory=set)
    cleaned: set[str] = field(default_factory=set)

    @property
    def members(self):
        return self.servers & self.nodes

    @property
    def may_shrink(self):
        staying = self.members - self.leaving
        return 2 * len(staying & self.running) > len(staying)

    def take(self, tasks, hosts, nodes):
        match tasks.removeprefix("remove_nodes/"):
            case "drain":
                self.drained |= set(nodes)
            case "stop":
                assert self.drained >= set(hosts)
                self.running -= set(hosts)
            case "delete":
                assert self.drained >= set(nodes)
                self.nodes -= set(nodes)
            case "uninstall":
                assert not self.leaving & self.nodes
                self.cleaned |= set(hosts)

    def remove(self, fails_at=None):
        """Yields after each step. In the step of that number, one host fails before it has changed anything."""
        hosts = sorted((self.servers | self.leaving) - self.strangers)
        leaving = [host for host in hosts if host in self.leaving]
        targets = {node: node if node in hosts else None for node in sorted(self.leaving)}
        request = Request(targets=targets, reached=[host for host in leaving if host not in self.dead])
        order = waves(list(targets), self.members, self.members, self.running)
        planned = steps(request, Plan(order, members=sorted(self.members & self.leaving), repoint=True), False)
        rollout, notes, taken = Rollout(PLANNED, {"c": Team(hosts, "s0", self.servers)}, {}), {}, 0
        rollout.settle(hosts, {})
        while rollout.begin_pass(lambda _: planned) or rollout.rounds:
            for number in range(len(rollout.rounds)):
                failed = {}
                for step, some in rollout.begin_round(number, lambda _, name: notes[name]).values():
                    failed = {some[0]: Failure("it broke", "refused")} if taken == fails_at else {}
                    nodes, taken = step.details.get("nodes", ()), taken + 1
                    if step.tasks == "remove_nodes/drain":
                        notes["member_first"] = any(member_first(node, self.members, self.running) for node in nodes)
                    if rest := [host for host in some if host not in failed]:
                        self.take(step.tasks, rest, nodes)
                    yield step.tasks
                rollout.settle(hosts, failed)


@st.composite
def clusters(draw):
    servers = {f"s{number}" for number in range(draw(st.integers(1, 7)))}
    nodes = servers | {"a1", "a2", "a3"}
    others = st.sampled_from(sorted(nodes - {"s0"}))
    dead, leaving = draw(st.sets(others, max_size=3)), draw(st.sets(others, min_size=1))
    assume(2 * len(servers - dead) > len(servers))
    return Cluster(servers, nodes, nodes - dead, dead, draw(st.sets(others, max_size=1)), leaving)


removable = clusters().filter(lambda cluster: cluster.may_shrink)


def test_agents_go_together_then_dead_servers_then_live_ones():
    assert waves("axey", set("abcde"), set("abcde"), set("abcd")) == [["x", "y"], ["e"], ["a"]]


def test_servers_of_an_external_datastore_go_singly_too():
    assert waves("abx", set("ab"), set(), set("abx")) == [["x"], ["a"], ["b"]]


def test_of_two_servers_the_member_goes_before_k3s_stops():
    assert not member_first("b", set("abc"), set("abc"))
    assert member_first("c", set("ac"), set("ac"))


def test_a_live_server_stays_while_another_is_down():
    with pytest.raises(Refused, match=r"Without b, etcd would have 1 healthy of 2 members.* Mend c first"):
        waves("b", set("abc"), set("abc"), set("ab"))


@given(clusters(), st.none() | st.integers(0, 20))
def test_etcd_keeps_its_quorum_and_never_are_two_servers_down(cluster, fails_at):
    if not cluster.may_shrink:
        with pytest.raises(Refused):
            next(cluster.remove())
        return
    for _ in cluster.remove(fails_at):
        assert 2 * len(cluster.members & cluster.running) > len(cluster.members)
        assert len(cluster.members - cluster.running - cluster.dead) <= 1


@given(removable, st.data())
def test_nothing_goes_past_a_failure(cluster, data):
    whole = list(deepcopy(cluster).remove())
    fails_at = data.draw(st.integers(0, whole.index("remove_nodes/discover")))
    assert list(cluster.remove(fails_at)) == whole[: fails_at + 1]


@given(removable, st.integers(0, 20))
def test_a_run_that_was_killed_after_any_step_is_finished_by_the_next(cluster, killed_after):
    staying = cluster.nodes - cluster.leaving
    list(zip(range(killed_after), cluster.remove(), strict=False))
    list(cluster.remove())
    assert cluster.nodes == staying
    assert cluster.running >= staying - cluster.dead
    assert cluster.cleaned == cluster.leaving - cluster.dead - cluster.strangers


def test_check_mode_only_asks_the_devices_and_a_gateway_keeps_its_network():
    request = Request(targets={"gw": "gw", "box": "box"}, reached=["gw", "box"], gateways={"gw": ["other"]})
    taken = {step.tasks: step.hosts for step in steps(request, Plan([["box"], ["gw"]], repoint=True), True)}
    assert taken == {"network/remove": ["box"], "remove_nodes/uninstall": ["gw", "box"]}
