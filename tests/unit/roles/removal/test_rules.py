"""Which nodes a removal or a reset means, whether they may go, and in which order."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import removal
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.removal import Wave
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal import reset, summary
from hypothesis import given
from hypothesis import strategies as st

ROWS = [
    ("gw", "edge", "", ""),
    ("s2", "edge", "", "gw"),
    ("Orin-1", "edge", "", "gw"),
    ("box", "edge", "gpu-7", "gw"),
    ("hub", "core", "", ""),
    ("rack-1", "core", "gpu-7", "hub"),
]
SERVERS, ALL, EDGE = ["gw", "s2", "hub"], [row[0] for row in ROWS], ["gw", "s2", "Orin-1", "box"]
K3S = {"role": "server", "healthy": True, "ca_hash": "a", "foreign_files": [], "config": {}}


def request(names, cluster=None, play=ALL):
    return removal.request(names, cluster, ROWS, SERVERS, play)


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
        earlier = vars(request(names, play=EDGE))
        return removal.with_real_names(earlier, real, ROWS, names=names, servers=SERVERS, play=EDGE)

    assert again("Orin-1", {"Orin-1": "tegra"})["targets"] == {"tegra": "Orin-1"}
    assert again("tegra", {"Orin-1": "tegra"})["targets"] == {"tegra": "Orin-1"}
    assert "last server" in again("s2 router", {"gw": "router"})["findings"][0]["problem"]


def test_a_gateway_is_known_as_the_way_to_those_that_stay():
    assert request("gw box").ways == {"gw": ["s2", "Orin-1"]}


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
        return " ".join(map(str, removal.check_hosts("gw", {"gw": staying}, {"box": k3s}, {"box": failure}, force)))

    assert said(K3S) == said(None, {"code": "unreachable", "msg": "off"}) == ""
    assert said(None, {"code": "refused", "msg": "Missing sudo password"}) == "box: Missing sudo password."
    assert "another cluster than gw" in said(K3S | {"ca_hash": "b"})
    assert said(K3S | {"ca_hash": "b"}, force=True) == ""
    assert "another installer" in said(K3S | {"foreign_files": ["/etc/systemd/system/k3s.service"]}, force=True)
    assert "restore" in said(K3S, staying=None)
    assert "restore" in said(K3S, staying=K3S | {"healthy": False})


def test_agents_go_together_then_dead_servers_then_live_ones():
    assert removal.waves(["a", "x", "e", "y"], "abcde", "abcd") == [Wave(["x", "y"]), Wave(["e"]), Wave(["a"])]


def test_of_two_servers_the_member_goes_before_k3s_stops():
    assert removal.waves(["b", "c"], "abc", "abc") == [Wave(["b"]), Wave(["c"], member_first=True)]


def test_a_live_server_stays_while_another_is_down():
    with pytest.raises(Refused, match=r"Without b, etcd would have 1 healthy of 2 members.* Mend c first"):
        removal.waves(["b"], "abc", "ab")


@given(st.data(), st.integers(1, 7))
def test_no_step_of_an_accepted_order_loses_quorum(data, size):
    members = {f"s{number}" for number in range(size)}
    up = data.draw(st.sets(st.sampled_from(sorted(members)), min_size=size // 2 + 1))
    leaving = data.draw(st.lists(st.sampled_from(sorted(members)), unique=True))
    staying = members - set(leaving)
    if 2 * len(up & staying) <= len(staying):
        with pytest.raises(Refused):
            removal.waves(leaving, members, up)
        return
    for wave in removal.waves(leaving, members, up):
        for group in (members, up) if wave.member_first else (up, members):
            group.difference_update(wave.nodes)
            assert 2 * len(up & members) > len(members)
    assert members == staying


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
    findings = reset.request(confirm, ROWS, SERVERS, play)["findings"]
    assert said in "{problem} {remedy}".format_map(findings[0]) if said else not findings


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


def test_a_device_that_was_not_cleaned_is_to_stay_in_the_inventory():
    hosts = ["done", "off", "stuck"]
    request = {"cluster": "oslo", "targets": {host: host for host in hosts}, "hosts": hosts, "ways": {}}
    plan = {"found": {}, "released": [], "volumes": {}, "repoint": False, "notes": []}
    outcomes = [
        ["done", {}, {}, {"removed": ["k3s"]}],
        ["off", {"code": "unreachable", "msg": "no answer"}],
        ["stuck", {}, {"code": "refused", "msg": "busy"}],
    ]
    *_, clean, unclean = summary.summarise(request, plan, outcomes, False)["lines"]
    assert clean.startswith("  Take done out of the inventory, or")
    assert unclean.startswith("  Take off, stuck out of the inventory only once the device is cleaned")
