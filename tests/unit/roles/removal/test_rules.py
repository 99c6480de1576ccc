"""Which nodes a removal or a reset means, whether they may go, and what is said at the end."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal import reset, summary
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.devices import Device
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.plan import Plan
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.request import (
    Request,
    check_devices,
    read_request,
    resolve,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.failures import LOST, Failure
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.targets import Member

HOSTS = [
    Member("gw", "server", "edge", "", "gw", None),
    Member("s2", "server", "edge", "", "s2", "gw"),
    Member("Orin-1", "agent", "edge", "", "orin-1", "gw"),
    Member("box", "agent", "edge", "", "gpu-7", "gw"),
    Member("hub", "server", "core", "", "hub", None),
    Member("rack-1", "agent", "core", "", "gpu-7", "hub"),
]
ALL, EDGE = [each.host for each in HOSTS], ["gw", "s2", "Orin-1", "box"]
OFF, NO_SUDO = Failure("no answer", "unreachable").view(), Failure("Missing sudo password", "refused").view()
K3S = {"role": "server", "healthy": True, "ca_hash": "a", "foreign_files": [], "config": {}}


def request(names, cluster=None, play=ALL):
    return read_request(names, cluster, HOSTS, play)


def outcome(notes, failures=None, **host_notes):
    hosts = [
        {"name": host, "failure": failures[host].view() if host in (failures or {}) else None, "notes": own}
        for host, own in host_notes.items()
    ]
    return {"name": "edge", "server": "gw", "notes": notes, "hosts": hosts}


@pytest.mark.parametrize(
    "typed",
    [["Orin-1", "box"], "orin-1,BOX", " Orin-1\r\nbox\r\n", "\ufefforin-1; 'box', box", '["Orin-1", "box"]'],
)
def test_names_may_be_typed_in_any_usual_way(typed):
    found = request(typed)
    assert (found.findings, found.cluster, found.targets) == ([], "edge", {"orin-1": "Orin-1", "gpu-7": "box"})


def test_only_the_servers_and_the_agent_that_goes_are_visited():
    assert request("box").involved == ["gw", "s2", "box"]
    assert request("s2").involved == request("old-9", "EDGE").involved == EDGE


def test_a_node_outside_the_inventory_belongs_to_the_only_cluster_or_to_that_of_the_other_names():
    assert request("old-9", play=EDGE).targets == {"old-9": None}
    assert request("old-9 box").cluster == "edge"
    assert request("gpu-7", "core").targets == {"gpu-7": "rack-1"}


def test_an_adopted_device_goes_by_the_name_that_its_node_really_has():
    def again(names, real):
        states = {host: K3S | {"config": {"node-name": node}} for host, node in real.items()}
        return resolve(names, "edge", HOSTS, EDGE, states)

    assert again("Orin-1", {"Orin-1": "tegra"}).targets == {"tegra": "Orin-1"}
    assert again("tegra", {"Orin-1": "tegra"}).targets == {"tegra": "Orin-1"}
    assert "last server" in again("s2 router", {"gw": "router"}).findings[0].problem


def test_a_resolved_request_knows_who_answered_and_whom_they_joined():
    joined = K3S | {"config": {"server": "https://192.0.2.2:6443"}}
    found = resolve("s2 box", "edge", HOSTS, EDGE, {"gw": joined, "s2": None, "box": joined, "Orin-1": None})
    assert (found.reached, found.healthy) == (["box"], {"gw": True, "s2": False})
    assert found.joined_through == {"gw": "192.0.2.2"}


def test_a_gateway_is_known_as_the_way_to_those_that_stay():
    assert request("gw box").gateways == {"gw": ["s2", "Orin-1"]}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((None,), "is not set"),
        ((" , ",), "is not set"),
        (([f"n{number}" for number in range(1001)],), "more than 1,000 names"),
        (("old-9",), "may mean nodes of core or edge"),
        (("gpu-7",), "name it in remove_nodes_cluster"),
        (("box rack-1", "edge"), "rack-1, of the cluster core"),
        (("box", "egde"), "Did you mean edge?"),
        (("orin_1", "edge"), "Did you mean orin-1?"),
        (("../pods", "edge"), "cannot name a Node"),
        (("box", None, ["gw"]), "--limit leaves out"),
        (("gw,s2",), "run the playbook reset with -e reset_confirm=edge"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_cause(arguments, said):
    assert said in str(request(*arguments).findings[0])


def test_devices_are_checked_before_anything_is_touched():
    def said(k3s, failure=None, force=False, staying=K3S):
        return " ".join(map(str, check_devices("gw", [Device("box", failure)], {"gw": staying, "box": k3s}, force)))

    assert said(K3S) == said(None, OFF) == ""
    assert said(None, NO_SUDO) == "box: Missing sudo password."
    assert "another cluster than gw" in said(K3S | {"ca_hash": "b"})
    assert said(K3S | {"ca_hash": "b"}, force=True) == ""
    assert "another installer" in said(K3S | {"foreign_files": ["/etc/systemd/system/k3s.service"]}, force=True)
    assert "box leads a rotation that is not finished" in said(K3S | {"rotating": True})
    assert said(K3S | {"rotating": True}, force=True) == said(K3S, staying=K3S | {"rotating": True}) == ""
    assert "restore" in said(K3S, staying=None)
    assert "restore" in said(K3S, staying=K3S | {"healthy": False})


@pytest.mark.parametrize(
    ("confirm", "play", "said"),
    [
        ("Edge", EDGE, None),
        ("core, edge\r\n", ALL, None),
        (None, EDGE, "pass -e reset_confirm=edge"),
        (True, EDGE, "does not name edge"),
        ("edge", ALL, "does not name core"),
        (["edge", "core"], EDGE, "names 'core', which has no host in this run"),
    ],
)
def test_a_reset_needs_the_name_of_each_cluster_and_no_other(confirm, play, said):
    findings = reset.read_request(confirm, HOSTS, play).findings
    assert said in str(findings[0]) if said else not findings


def test_a_part_of_a_cluster_is_reset_only_once_the_cluster_has_ended():
    def refused(play, server):
        return bool(reset.check_cluster("edge", ["gw", "box"], play, {"gw": server}))

    assert refused(["box"], K3S)
    assert refused(["gw"], K3S)
    assert refused(["box"], None)
    assert not refused(["box"], K3S | {"role": None})
    assert not refused(["gw", "box"], K3S)
    assert not refused(["gw", "box"], None)


def test_the_pod_ranges_are_the_servers_or_else_those_of_the_inventory():
    running = K3S | {"config": {"cluster-cidr": ["10.8.0.0/16"], "service-cidr": ["10.9.0.0/16"]}}
    assert reset.pod_ranges({"a": None, "b": running}, {}) == ["10.8.0.0/16", "10.9.0.0/16"]
    assert reset.pod_ranges({"a": K3S}, "{cluster-cidr: 10.7.0.0/16}") == ["10.7.0.0/16", "10.43.0.0/16"]


def test_a_reset_cleans_what_answers_and_spares_a_gateways_network():
    states = {"gw": K3S, "box": K3S, "off": None}
    plan = reset.plan(outcome({}, gw={}, box={}, off={"unread": OFF}), list(states), ["gw"], states, {"gw": ["other"]})
    steps = {step.tasks: step.hosts for step in plan.steps}
    assert steps == {"network/remove": ["box"], "reset/uninstall": ["gw", "box"]}


def test_a_dead_device_fails_a_reset_only_if_no_other_answers():
    def failures(**unread):
        cluster = outcome({"forgotten": {}}, **{host: {"unread": why} for host, why in unread.items()})
        return reset.summarise([cluster], {}, False).failures

    assert failures(gw=None, off=OFF, locked=NO_SUDO) == {"locked": NO_SUDO}
    assert failures(gw=OFF, off=OFF) == {"gw": OFF, "off": OFF}


def test_a_reset_lists_each_host_by_what_became_of_it():
    hosts = {"gw": {"uninstalled": {"removed": ["k3s"]}}, "new": {}, "off": {"unread": OFF}, "lost": {}}
    cluster = outcome({"forgotten": {"removed": ["a file"], "kept": []}}, {"lost": LOST}, **hosts)
    assert reset.summarise([cluster], {}, False).clusters["edge"] == {
        **{"cleaned": ["gw"], "clean": ["new"], "unreachable": ["off"], "failed": ["lost"]},
        **{"removed": ["a file"], "kept": []},
    }


def test_a_device_that_was_not_cleaned_is_to_stay_in_the_inventory():
    hosts = {"done": {"uninstalled": {"removed": ["k3s"]}}, "off": {"unread": OFF}, "stuck": {}}
    asked = Request([], "edge", {host: host for host in hosts}, list(hosts))
    notes = {"request": vars(asked), "plan": vars(Plan()), "deleted": True}
    said = summary.summarise(asked, outcome(notes, {"stuck": Failure("busy", "refused")}, **hosts), False)
    *_, clean, unclean = said.lines
    assert clean.startswith("  Take done out of the inventory, or")
    assert unclean.startswith("  Take off, stuck out of the inventory only once the device is cleaned")
    assert "If it was stolen, take it out now" in unclean
    assert [node["device"] for node in said.nodes.values()] == ["cleaned", "unreachable", "failed"]


def test_a_removal_that_stopped_names_the_host_at_fault_and_forgets_no_key():
    asked = request("box")
    failures = {"gw": Failure("box failed before it", "refused", "blocked", "box"), "box": Failure("busy", "refused")}
    said = summary.summarise(asked, outcome({"request": vars(asked), "plan": {}}, failures, gw={}, box={}), False)
    assert said.lines[1:] == ["  STOPPED; the next run goes on from here", "    box: busy"]
    assert (said.nodes, said.gone) == ({}, [])
