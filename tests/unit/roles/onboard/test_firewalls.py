"""Which nodes get rules of our own, whom those let in, and what is said of a node's addresses and routes."""

from ipaddress import ip_network
from itertools import combinations

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import exposure
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import rulesets
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.node.packet_rules import LAST_REJECT

from .clusters import Site

BEHIND, PODS, PRIMARY = {"gateway": "gw"}, ["10.42.0.0/16", "10.43.0.0/16"], "nodeport-addresses=primary"
NODES = "k3s/node_addresses"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.add("gw", "eth0 8.8.4.10/20", "eth1 192.168.7.1/24")
    site.add("w1", "eth0 192.168.7.11/24", device=BEHIND)
    return site


@pytest.fixture
def earlier(site):
    """As a release without such rules left it."""
    site.variables["gw"]["k3s_close_ports"] = False
    site.onboard()
    site.variables["gw"]["k3s_close_ports"] = None
    return site


def rules(site, host, **options):
    return site.plan(**options).hosts[host].port_filter


def proxy_arguments(site, host):
    return site.plan().hosts[host].k3s.config.get("kube-proxy-arg")


def test_a_new_gateway_is_closed_and_a_worker_behind_it_gets_no_rules(site):
    site.variables["gw"]["k3s_api_allowed_cidrs"] = ["198.51.100.0/24", "198.51.100.7"]
    assert rules(site, "gw") == {
        "ports": ["2379/tcp", "2380/tcp", "5001/tcp", "6443/tcp", "8472/udp", "10250/tcp"],
        "interfaces": ["lo"],
        "sources": [*PODS, "192.168.7.0/24"],
        "api_clients": ["198.51.100.0/24"],
        "api_port": 6443,
        "data_dir": "/var/lib/rancher/k3s",
    }
    assert (rules(site, "w1"), proxy_arguments(site, "w1"), proxy_arguments(site, "gw")) == (None, None, [PRIMARY])
    assert site.findings("gw", "firewall") == [] and NODES not in site.questions()


@pytest.mark.parametrize("limit", [None, ["gw"], ["w1"]], ids=str)
def test_a_second_run_asks_nothing_and_changes_no_rule(site, limit):
    site.onboard()
    plan = site.plan(limit=limit)
    assert site.questions(limit=limit).keys() <= {"preflight/reach"}
    assert not plan.widenings and not any(each.preparations for each in plan.hosts.values())
    assert proxy_arguments(site, "gw") == [PRIMARY]


def test_rules_that_are_not_in_force_are_loaded_again_and_go_when_asked(site):
    site.onboard()
    ours = site.facts["gw"]["filtering"]["ours"]
    ours["in_force"] = False
    assert rules(site, "gw") == ours["settings"]
    site.variables["gw"]["k3s_manage_firewall"] = False
    assert rules(site, "gw") == {}


def test_cloud_nodes_and_workers_with_a_public_address_are_closed_too_but_not_what_has_a_firewall(site):
    site.add("cloud", "eth0 172.31.0.5/20")
    site.add("public", "eth0 2600:1f18::5/64", "eth0 192.168.7.12/24", device=BEHIND)
    site.facts["gw"]["filtering"]["by_firewall"] = True
    assert {name for name, plan in site.plan().hosts.items() if plan.port_filter} == {"cloud", "public"}
    assert rules(site, "cloud")["sources"] == [*PODS, "172.31.0.0/20", *(f"192.168.7.{n}/32" for n in (1, 11, 12))]
    assert proxy_arguments(site, "gw") == proxy_arguments(site, "cloud") == [PRIMARY]


def test_an_earlier_cluster_lets_in_every_node_and_keeps_its_node_ports_until_asked(earlier):
    assert NODES in earlier.questions()
    earlier.notes["gw"] = {"node_addresses": ["192.168.7.1", "gw", "9.9.9.9", "2600:1f18::9"]}
    assert rules(earlier, "gw")["sources"] == ["9.9.9.9/32", *PODS, "192.168.7.0/24", "2600:1f18::9/128"]
    earlier.onboard()
    assert rules(earlier, "gw") is None, "an API that does not answer shuts nobody out"
    earlier.notes["gw"] = {"node_addresses": ["192.168.7.1"]}
    assert rules(earlier, "gw")["sources"] == [*PODS, "192.168.7.0/24"]

    earlier.add("cloud", "eth0 172.31.0.5/20")
    assert proxy_arguments(earlier, "gw") is proxy_arguments(earlier, "cloud") is None
    earlier.variables["gw"] |= {"k3s_close_node_ports": True, "k3s_config": {"kube-proxy-arg": ["v=2"]}}
    assert proxy_arguments(earlier, "gw") == ["v=2", PRIMARY]


def test_a_running_node_is_not_closed_before_its_peers_are_known(earlier):
    assert rules(earlier, "gw") is None
    assert "stay open to anyone for now" in str(*earlier.findings("gw", "firewall"))


def test_an_adopted_cluster_is_told_and_closed_only_when_asked(earlier):
    earlier.facts["gw"]["k3s"]["adopted"] = True
    earlier.facts["gw"]["k3s"]["config"][layout.ADOPTED] = True
    earlier.add("cloud", "eth0 172.31.0.5/20")
    earlier.notes["cloud"] = {"node_addresses": ["192.168.7.1"]}
    (finding,) = earlier.findings("cloud", "firewall", limit=["cloud"])
    assert not finding.blocking and "10250/tcp, 8472/udp are open" in str(finding) and "k3s_close_ports" in str(finding)
    assert rules(earlier, "cloud", limit=["cloud"]) is None
    earlier.variables["cloud"]["k3s_close_ports"] = True
    assert rules(earlier, "cloud", limit=["cloud"])


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"k3s_version": "v1.30.9+k3s1"}, ["nodeport-addresses=192.168.7.1/32"]),
        ({"k3s_config": {"kube-proxy-arg": "nodeport-addresses=0.0.0.0/0"}}, ["nodeport-addresses=0.0.0.0/0"]),
        ({"k3s_close_node_ports": False}, None),
    ],
)
def test_node_ports_follow_the_release_and_the_user(site, variables, expected):
    site.variables["gw"] |= variables
    assert proxy_arguments(site, "gw") == expected


def test_a_new_node_from_another_subnet_is_let_in_by_hosts_outside_the_play(site):
    site.add("near", "eth0 172.31.0.5/20")
    site.add("far", "eth0 172.31.64.5/20")
    site.onboard()
    site.add("new", "eth0 172.31.0.6/20")
    site.notes["new"] = {"answers": {"6443": "silent", "22": "open"}}
    assert site.questions(limit=["new"])["visit for firewalls"].visit == ["far"]

    plan = site.plan(limit=["new"], visited=["far"])

    assert not plan.failures and plan.steps[0].tasks == "k3s/admit"
    assert {name: "172.31.0.6/32" in each["sources"] for name, each in plan.widenings.items()} == {
        "gw": True,
        "far": True,
    }
    assert "far could not be reached" in str(*site.findings("new", "firewall", limit=["new"]))


def test_a_new_tunnel_is_let_in_before_it_is_tried(site):
    site.onboard()
    site.add("cloud", "eth0 172.31.0.5/20", network_tunnel=True)
    plan = site.plan()
    assert [step.tasks for step in plan.steps][:2] == ["k3s/admit", "network/gateway"]
    assert "10.44.0.0/16" in plan.widenings["gw"]["sources"] and "10.44.0.0/16" in rules(site, "gw")["sources"]
    assert {"10.44.0.0/16", "192.168.7.0/24"} <= {*rules(site, "cloud")["sources"]}


def test_both_families_of_a_dual_stack_site_are_let_in(tmp_path):
    site, ranges = Site(tmp_path), {"cluster-cidr": "10.42.0.0/16,fd42::/56", "service-cidr": "10.43.0.0/16,fd43::/112"}
    site.add("gw", "eth0 2600:1f18::1/64", "eth0 192.168.7.1/24", k3s_config=ranges)
    assert rules(site, "gw")["sources"] == [*PODS, "192.168.7.0/24", "2600:1f18::/64", "fd42::/56", "fd43::/112"]


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(24, 32))))
def test_ranges_for_nft_never_overlap_and_hold_the_same_addresses(parts):
    given = [ip_network(f"10.0.0.{last}/{prefix}", strict=False) for last, prefix in parts]
    kept = [*map(ip_network, exposure.outermost(["a.name", *map(str, given)]))]
    assert not any(one.overlaps(other) for one, other in combinations(kept, 2))
    assert {address for each in kept for address in each} == {address for each in given for address in each}


def test_an_unconfirmed_change_is_undone_before_anything_is_planned(site):
    site.onboard()
    site.facts["gw"]["filtering"]["unconfirmed"] = "/undo.sh"
    name, question = next(iter(site.questions(limit=["w1"]).items()))
    assert (name, question.steps[0].details) == ("site/unconfirmed", {"of": {"w1": {"gw": "/undo.sh"}}})
    assert "site/unconfirmed" not in site.questions(check_mode=True)


def test_the_owners_rules_stop_a_new_node_and_are_named_for_an_agent_that_they_keep_out(site):
    refusing = [rulesets.from_iptables("iptables", 4, LAST_REJECT)]
    site.facts["gw"]["filtering"]["others"] = refusing
    (finding,) = site.findings("gw", "firewall")
    assert finding.blocking and "iptables -I INPUT -s 192.168.7.0/24 -p udp --dport 8472 -j ACCEPT" in finding.remedy

    site.variables["gw"]["k3s_manage_firewall"] = False
    site.onboard()
    site.notes["w1"] = {"answers": {"6443": "silent", "22": "open"}}
    assert (
        "on gw, rules in iptables turn away 6443/tcp from 192.168.7.0/24" in site.plan(limit=["w1"]).failures["w1"].msg
    )


@pytest.mark.parametrize(
    ("other", "lease", "expected"),
    [("8.8.4.11/20", False, [True]), ("8.8.4.11/20", True, []), ("192.168.7.99/24", False, [False])],
)
def test_an_address_that_flannel_would_take_in_place_of_the_nodes_is_found(site, other, lease, expected):
    facts = site.add("w2", f"eth0 {other}", "eth0 192.168.7.12/24", device=BEHIND)
    facts["network"]["addresses"][0]["dynamic"] = lease
    assert [each.blocking for each in site.findings("w2", "flannel")] == expected


def test_a_node_without_a_route_to_services_is_warned_unless_the_run_gives_it_one(site):
    site.facts["w1"]["network"] |= {"routes": [], "nameservers": ["192.168.7.53"]}
    (finding,) = site.findings("w1", "routing")
    assert not finding.blocking and "no default route" in finding.problem
    site.variables["gw"]["network_route_workers"] = True
    assert site.findings("w1", "routing") == []


def test_a_carriers_range_is_neither_the_nodes_network_nor_opened(tmp_path):
    site = Site(tmp_path)
    site.add("gw", "wwan0 100.72.1.9/10", "eth1 192.168.7.1/24", k3s_node_ip=None)
    assert site.plan().hosts["gw"].k3s.config["node-ip"] == ["192.168.7.1"]
    site.add("gw", "wwan0 100.72.1.9/10", k3s_node_ip=None)
    assert site.plan().hosts["gw"].k3s.site_cidrs == ["100.72.1.9/32"]
    site.add("gw", "eth0 192.168.7.1/24", "tailscale0 100.72.1.9/32", k3s_node_ip=None, ansible_host="100.72.1.9")
    assert site.plan().hosts["gw"].k3s.config["node-ip"] == ["100.72.1.9"]
