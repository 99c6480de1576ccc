"""An upgrade's own steps on the rollout, as the role lists them, with a clock that only counts."""

from collections import defaultdict
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.rollout import Listed, Rollout, Team, Wait
from ansible_collections.accelfleet.core.plugins.module_utils._roles.upgrade import steps
from hypothesis import given
from hypothesis import strategies as st

from .test_plan import HELD, NEW, OLD, Site

TASKS = Path(__file__).parents[4] / "roles/upgrade/tasks"
(LISTED,) = (
    [Listed(**step) for step in task["vars"]["site_steps"]]
    for task in yaml.safe_load((TASKS / "main.yml").read_text())
    if "site_steps" in task.get("vars", {})
)
TURN = ("drain", "restart", "release")
TIMEOUT = 600


class Run:
    """Does to each Site what the task files do. `faults` has a code and the seconds for a (host, step) that fails."""

    def __init__(self, sites, faults=None, batch=1, killed_after=None):
        self.sites, self.faults, self.batch = sites, faults or {}, batch
        self.taken, self.ended, self.clock = [], {}, 0
        self.notes, self.planned, self.reported = defaultdict(dict), defaultdict(list), {}
        teams = {name: Team([*site.hosts], min(site.servers), [*site.servers]) for name, site in sites.items()}
        rollout, everyone = Rollout(LISTED, teams, {}), {host for site in sites.values() for host in site.hosts}
        self.failures = rollout.failures
        rollout.settle(everyone, {})
        while rollout.begin_pass(self.planned.__getitem__) or rollout.rounds:
            for number in range(len(rollout.rounds)):
                if killed_after is not None and len(self.taken) >= killed_after:
                    return
                waits = self._round(rollout.begin_round(number, lambda host, note: self.notes[host].get(note)))
                rollout.settle(everyone, self.reported, waits)

    def hosts(self, step):
        return [host for name, host in self.taken if name == step]

    def _round(self, admitted):
        waits = [
            Wait("task", cluster, self._take(cluster, step.tasks.removeprefix("upgrade/"), host))
            for cluster, (step, hosts) in admitted.items()
            for host in hosts
        ]
        self.clock += max((wait.seconds for wait in waits), default=0)
        self.ended |= dict.fromkeys(admitted, self.clock)
        return waits

    def _take(self, cluster, step, host):
        self.taken.append((step, host))
        site = self.sites[cluster]
        if step == "drain":
            site.node(host, journal=HELD)
        if fault := self.faults.get((host, step)):
            self.reported.setdefault(host, Failure("it broke", fault[0]))
            self.notes[host] |= {"rolled_back": step in TURN[1:], "to_put_back": step in TURN}
            if step in TURN[1:]:
                site.move(host, OLD)
            return fault[1]
        if step == "plan":
            self.planned[cluster] = steps.upgrade(site.plan(NEW, batch=self.batch), [*site.hosts], host, False)
        elif step == "begin":
            self.notes[host]["begun"] = True
        elif step == "restart":
            site.move(host, NEW)
        elif step in ("release", "put_back"):
            site.node(host, journal=None)
        assert sum(bool(site.nodes[server].journal) for server in site.servers) <= 1, "two servers are out of service"
        return 1


def held(site):
    return {name for name, node in site.nodes.items() if node.journal}


def versions(site):
    return {node.version for node in site.nodes.values()}


def fleet():
    return {name: Site(f"s-{name} a1-{name} a2-{name} a3-{name}") for name in ("bad", "b", "c")}


@pytest.mark.parametrize("going_back", [None, "await_rollback", "put_back"])
@pytest.mark.parametrize(("step", "code"), [("drain", "node_busy"), ("restart", "timeout"), ("release", "timeout")])
@pytest.mark.parametrize("host", ["s-bad", "a1-bad"])
def test_a_site_whose_node_times_out_holds_the_others_up_once(host, step, code, going_back):
    sites = fleet()
    run = Run(sites, {(host, step): (code, TIMEOUT), (host, going_back): ("timeout", TIMEOUT)})
    undisturbed = Run(fleet()).ended["b"]
    # The timeout takes the place of a step's one second.
    assert run.ended["b"] == run.ended["c"] == undisturbed + TIMEOUT - 1
    assert versions(sites["b"]) == versions(sites["c"]) == {NEW}
    stays_held = going_back == "put_back" or (going_back and step != "drain")
    assert held(sites["bad"]) == ({host} if stays_held else set())


def test_a_crash_and_then_an_old_binary_that_hangs_cost_the_others_one_timeout():
    faults = {("a1-bad", "restart"): ("refused", 1), ("a1-bad", "await_rollback"): ("timeout", TIMEOUT)}
    assert Run(fleet(), faults).ended["b"] == Run(fleet()).ended["b"] + TIMEOUT


def long_waits(tasks):
    """The tasks that are given one of the user's timeouts, on any path."""
    for task in tasks:
        yield from long_waits([*task.get("block", ()), *task.get("rescue", ())])
        if imported := task.get("ansible.builtin.import_tasks"):
            yield from long_waits(yaml.safe_load((TASKS / imported).read_text()))
        for module, options in task.items():
            starts = module.endswith(".k3s_service") and options.get("wait", True)
            if starts or (module.endswith(".upgrade_step") and options["step"] != "begin"):
                yield task["name"]


@pytest.mark.parametrize("step", [each.tasks.removeprefix("upgrade/") for each in LISTED if "upgrade/" in each.tasks])
def test_no_step_has_a_second_long_wait_even_where_it_fails(step):
    waits = list(long_waits(yaml.safe_load((TASKS / f"{step}.yml").read_text())))
    assert len(waits) == (step in (*TURN, "revive", "await_revival", "await_rollback", "put_back"))


@st.composite
def sites(draw):
    names = [f"s{n}" for n in range(draw(st.integers(1, 5)))] + [f"a{n}" for n in range(draw(st.integers(0, 6)))]
    return Site(" ".join(draw(st.permutations(names))), datastore="etcd")


@given(sites(), st.integers(1, 4), st.sampled_from(["binary", *TURN]), st.data())
def test_a_failures_batch_finishes_and_nothing_goes_past_it(site, batch, step, data):
    batches = site.plan(NEW, batch=batch).batches
    broken = data.draw(st.sampled_from([*site.hosts]))
    run = Run({"edge": site}, {(broken, step): ("refused", 1)}, batch)
    reached = 0 if step == "binary" else 1 + next(n for n, hosts in enumerate(batches) if broken in hosts)
    had_turns = [host for hosts in batches[:reached] for host in hosts]
    assert run.hosts("drain") == had_turns
    assert {name for name, node in site.nodes.items() if node.version == NEW} == set(had_turns) - {broken}
    assert (held(site), run.hosts("put_back")) == (set(), [broken] * bool(reached))
    assert len(run.hosts("snapshot")) == len(run.hosts("finish")) == bool(reached)


@given(sites(), st.integers(1, 4), st.data())
def test_a_run_that_is_killed_anywhere_is_finished_by_the_next(site, batch, data):
    whole = Run({"edge": deepcopy(site)}, batch=batch)
    Run({"edge": site}, batch=batch, killed_after=data.draw(st.integers(0, len(whole.taken))))
    left_held = held(site)
    done = {name for name, node in site.nodes.items() if node.version == NEW} - left_held
    again = Run({"edge": site}, batch=batch)
    assert set(again.hosts("drain")[: len(left_held)]) == left_held
    assert sorted(again.hosts("restart")) == sorted(site.hosts.keys() - done)
    assert (versions(site), held(site), again.failures) == ({NEW}, set(), {})


def test_check_mode_and_a_cluster_that_is_there_disturb_no_node():
    site = Site()
    site.host("a1", bundled=True)
    checked = steps.upgrade(site.plan(NEW), [*site.hosts], "s1", check_mode=True)
    assert [(step.tasks, step.hosts) for step in checked] == [
        ("upgrade/preview", ["s1", "a1", "a2"]),
        ("upgrade/images", ["a1"]),
        ("upgrade/snapshot", ()),
        ("upgrade/begin", ()),
    ]
    assert Run({"edge": Site(version=NEW)}).taken == [("plan", "s1"), ("finish", "s1")]
