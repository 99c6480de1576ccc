"""The ranges that make up a node's site, in its firewall and its NO_PROXY, and what planning them costs."""

import cProfile
import json
from dataclasses import asdict, replace
from ipaddress import collapse_addresses, ip_address, ip_network

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import addresses, plan
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.network.plan import lay_out
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout
from ansible_collections.accelfleet.core.plugins.module_utils._roles.preflight import checks
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.k3s.test_network import cloud, gateway, host
from tests.unit.k3s.test_plan import request
from tests.unit.node.trees import blocking, facts_of

UFW = {"ufw": {"rules": [], "last_denial": 0}, "firewalld": None}
PROXY = "http://proxy.example:3128"
SCATTERED = [str(ip_address("10.1.0.0") + 2 * step) for step in range(plan.MOST_PEER_RANGES + 1)]
ADDRESS = st.builds(
    lambda base, step: ip_address(base) + step, st.sampled_from(["10.0.0.0", "8.8.4.0", "fd00::"]), st.integers(0, 15)
)


@given(ADDRESS, st.integers(1, 3), st.lists(ADDRESS))
def test_a_site_is_the_private_subnet_and_the_peers_and_nobody_else(own, host_bits, peers):
    prefix = own.max_prefixlen - host_bits
    site = addresses.site_cidrs({"address": str(own), "prefix": prefix}, [*map(str, peers), "gw.example"])
    subnet = [own] if own.is_global else ip_network((own, prefix), strict=False)
    assert {address for cidr in site for address in ip_network(cidr)} == {*subnet, *peers}
    for version in (4, 6):
        rest = [cidr for cidr in map(ip_network, site[1:]) if cidr.version == version]
        assert rest == list(collapse_addresses(rest))


def test_a_tunnels_worker_lists_no_peer_that_the_sites_range_holds(tmp_path):
    asked = request(peers=SCATTERED, network={"site_cidrs": ["10.1.0.0/16"]})
    made = plan.plan_node(asked, facts_of(tmp_path, firewall=UFW), None)
    assert (made.findings, made.firewall["sources"]) == ([], ["192.168.7.0/24", "10.1.0.0/16"])


@pytest.mark.parametrize(
    ("firewall", "changes", "refused"),
    [
        (UFW, {}, True),
        ({}, {"proxy": PROXY}, True),
        ({}, {}, False),
        (UFW, {"manage_firewall": False}, False),
        (UFW, {"peers": SCATTERED[1:], "proxy": PROXY}, False),
        (UFW, {"site_cidrs": "10.1.0.0/16 192.168.7.0/24", "proxy": PROXY}, False),
    ],
)
def test_too_many_ranges_are_refused_only_where_they_would_be_listed(tmp_path, firewall, changes, refused):
    made = plan.plan_node(request(**{"peers": SCATTERED} | changes), facts_of(tmp_path, firewall=firewall), None)
    assert ["k3s_site_cidrs" in each for each in blocking(made.findings)] == [True] * refused
    assert len(made.site_cidrs) <= 1 + plan.MOST_PEER_RANGES
    assert not (refused and made.firewall)


def test_no_proxy_keeps_the_spelling_of_an_earlier_release_until_the_site_changes(tmp_path):
    written = (
        f"HTTP_PROXY={PROXY}\nHTTPS_PROXY={PROXY}\nNO_PROXY=localhost,127.0.0.0/8,.svc,.cluster.local,"
        "192.168.7.0/24,10.1.0.10/32,10.1.0.11/32,10.1.0.8/32,10.1.0.9/32,172.16.0.0/12,.corp\n"
    )
    files = {layout.unit_path("server"): layout.HEADER, layout.environment_path("server"): layout.HEADER + written}
    facts = facts_of(tmp_path, {path.lstrip("/"): text for path, text in files.items()}, firewall=UFW)

    def environment(*last_bytes):
        asked = request(proxy=PROXY, no_proxy="172.16.0.0/12,.corp", peers=[f"10.1.0.{last}" for last in last_bytes])
        made = plan.plan_node(asked, facts, None)
        assert "10.1.0.8/32" not in made.firewall["sources"]
        return plan.secret_texts(asked, made.site_cidrs)["environment"]

    assert environment(8, 9, 10, 11) == written
    assert ",192.168.7.0/24,10.1.0.8/30,10.1.0.12/32,172" in environment(8, 9, 10, 11, 12)
    assert ",192.168.7.0/24,10.1.0.8/31,10.1.0.10/32,172" in environment(8, 9, 10)
    assert "proxy.example" not in str(facts)


def plan_cluster(facts, size, workers):
    """`size` agents in 20 subnets, `workers` of them behind a tunnel. Returns the plans as data."""
    hosts = [gateway()]
    hosts += [host(f"n{n}", f"10.1.{n % 20}.{16 + n // 20}/24") for n in range(size - workers)]
    hosts += [cloud(f"w{n}", f"172.31.{n // 256}.{n % 256}/20") for n in range(workers)]
    peers, server, plans = tuple(each.ssh_address for each in hosts), None, []
    laid_out = lay_out(hosts, "gw").plans
    for each in hosts:
        own = facts | {"network": facts["network"] | each.network}
        network = asdict(laid_out[each.name]) if laid_out else {}
        asked = replace(request(), role=each.role, ssh_address=each.ssh_address, peers=peers, network=network)
        made = plan.plan_node(asked, own, server)
        assert blocking(made.findings + checks.check_network(own, made)) == []
        server = server or plan.Server(made.config, own["k3s"])
        plans.append([network, asdict(made)])
    return plans


@pytest.mark.parametrize("tunnelled", [0, 0.5])
def test_a_hosts_plan_does_not_grow_with_its_cluster(tmp_path, tunnelled):
    facts, costs = facts_of(tmp_path, firewall=UFW), []
    for size in (80, 320):
        with cProfile.Profile() as profile:
            plans = plan_cluster(facts, size, int(size * tunnelled))
        costs.append((sum(entry.callcount for entry in profile.getstats()) / size, len(json.dumps(plans)) / size))
    (few_calls, few_bytes), (many_calls, many_bytes) = costs
    assert many_calls < 1.1 * few_calls and many_bytes < 1.1 * few_bytes
