"""Who gets a tunnel, with which address, and the layouts that are refused."""

from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.network import ranges
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.network.hosts import DEFAULTS, Host
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.network.plan import lay_out
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.node.trees import blocking

TUNNEL = "10.44.0.0/16"


def route(to, via=None, interface="eth0", ours=False):
    return {"to": to, "via": via, "interface": interface, "ours": ours}


def host(name, address, profile="edge", routes=(), role="agent", ufw=False, reaches=None, device=(), **variables):
    ip, prefix = address.split("/")
    network = {
        "addresses": [{"interface": "eth0", "address": ip, "prefix": int(prefix)}],
        "routes": list(routes),
        "listening": [],
        "nameservers": ["9.9.9.9"],
        "managed": None,
    }
    facts = {
        "network": network,
        "k3s": {"joined": False, "config": {}},
        "firewall": {"ufw": {"rules": []} if ufw else None, "firewalld": None},
        "kernel": {"release": "6.8", "missing_modules": []},
    }
    declared = {"accelfleet_device": {"provider": profile, "type": "worker", **dict(device)}} if profile else {}
    return Host(name, role, True, {"ansible_host": ip, **declared, **variables}, facts, reaches)


def gateway(public_ip="8.8.4.10", **options):
    device = {"type": "gateway", "public_ip": public_ip}
    options.setdefault("routes", [route("default", "8.8.4.1", "wan0")])
    return host("gw", "192.168.7.1/24", role="server", device=device, **options)


def orin(**options):
    return host("orin", "192.168.7.11/24", **{"routes": [route("default", "192.168.7.1")], **options})


def cloud(name="l4", address="172.31.4.9/20", **options):
    return host(name, address, **{"profile": "aws", "reaches": False, **options})


def outside(one, visited=False):
    return replace(one, in_play=False, facts=one.facts if visited else None, reaches=None)


def after(hosts, heard=5):
    """The hosts once their layout has been applied and they have joined."""
    layout = lay_out(hosts, "gw")
    peers = {
        name: {"public_key": f"key-{name}", "allowed": [f"{plan.own['address']}/32"]}
        for name, plan in layout.plans.items()
        if plan.own
    }
    done = []
    for one in hosts:
        plan = layout.plans[one.name]
        applied, mine = (layout.gateway_settings, peers) if one.name == "gw" else (plan.settings, {})
        managed = {"settings": applied, "peers": mine, "public_key": f"key-{one.name}"}
        managed["heard"] = {peer["public_key"]: heard for peer in mine.values()}
        ours = [route(each["to"], each["via"], each["interface"], True) for each in (applied or {}).get("routes", ())]
        network = {**one.network, "routes": one.network["routes"] + ours, "managed": managed if applied else None}
        k3s = {"joined": True, "config": {"node-ip": [plan.own["address"] if plan.own else one.address]}}
        done.append(replace(one, facts={**one.facts, "network": network, "k3s": k3s}, reaches=None))
    return done


def with_variables(one, **variables):
    return replace(one, variables={**one.variables, **variables})


def joined(one):
    return replace(one, facts={**one.facts, "k3s": {"joined": True, "config": {"node-ip": [one.address]}}})


@pytest.mark.parametrize(
    "hosts",
    [
        [gateway(), orin(), host("far", "10.9.0.5/24")],
        [gateway(), orin(), joined(cloud(reaches=None))],
        [gateway(), cloud(reaches=True)],
        [gateway(), cloud(network_tunnel="No ")],
        [gateway(), orin(), outside(cloud())],
        [host("gw", "10.0.0.1/24", None, role="server"), host("far", "10.9.0.5/24", None)],
    ],
)
def test_a_site_that_works_without_a_tunnel_is_left_alone(hosts):
    assert not lay_out(hosts, "gw").in_use


def test_only_a_new_host_of_another_profile_is_probed_and_from_both_sides_if_the_server_has_a_firewall():
    hosts = [orin(), cloud(reaches=None)]

    assert lay_out([gateway(), *hosts], "gw").probe == {"l4": None}
    assert lay_out([gateway(ufw=True), *hosts], "gw").probe == {"l4": {"address": "172.31.4.9", "port": 22}}


def test_a_worker_that_cannot_reach_the_site_dials_its_gateway():
    layout = lay_out([gateway(), orin(), host("far", "10.9.0.5/24"), cloud()], "gw")
    worker = layout.plans["l4"]

    assert (worker.own["interface"], worker.own["prefix"], worker.findings) == ("accelfleet0", 16, [])
    assert layout.peer == {"allowed": [TUNNEL, "192.168.7.0/24", "10.9.0.5/32"], "endpoint": "8.8.4.10:51830"}
    assert layout.gateway_settings["tunnel"] == {"address": "10.44.0.1/16", "port": 51830, "mtu": 1380}
    assert (layout.plans["orin"].site_cidrs, layout.plans["orin"].settings) == ([], None)
    assert f"Have its router send {TUNNEL} to 192.168.7.1" in str(layout.plans["far"].findings[0])


def test_a_run_limited_to_the_worker_visits_the_site_once_and_mends_its_routes_and_firewalls():
    node = orin(routes=[route("default", "192.168.7.1"), route("10.0.0.0/8", "192.168.7.254")], ufw=True)
    server = outside(gateway(), visited=True)
    assert lay_out([server, outside(node), cloud()], "gw").visit == ["orin"]
    assert "orin could not be reached" in str(lay_out([server, outside(node), cloud()], "gw").plans["l4"].findings[0])

    wanted = lay_out([server, outside(node, visited=True), cloud()], "gw").outside["orin"]
    assert wanted["routes"] == [{"to": TUNNEL, "via": "192.168.7.1", "interface": "eth0"}]
    assert [each["port"] for each in wanted["admit"]] == ["10250", "8472"]

    server, node, worker = after([gateway(), node, cloud()])
    assert lay_out([outside(server, visited=True), outside(node), worker], "gw").visit == []


@pytest.mark.parametrize("forced", [True, False])
def test_a_variable_given_to_a_limited_run_does_not_move_the_other_hosts(forced):
    server, node, worker = after([gateway(), orin(), cloud()])
    hosts = [outside(server, visited=True), outside(node), outside(worker), cloud("new", "172.31.4.10/20")]
    layout = lay_out([with_variables(one, network_tunnel=forced) for one in hosts], "gw")

    assert (layout.tunnelled, layout.drop) == (["l4", "new"] if forced else ["l4"], [])


def test_a_second_run_plans_what_is_there_and_keeps_the_options_that_are_left_out():
    given_once = {"network_tunnel_cidr": "10.77.0.9/24", "network_route_workers": "Yes", "network_tunnel_port": "4000"}
    hosts = after([gateway(**given_once), orin(routes=[]), cloud()])
    hosts[0] = with_variables(hosts[0], **dict.fromkeys(given_once, ""))
    layout = lay_out(hosts, "gw")

    assert [layout.gateway_settings, layout.plans["orin"].settings, layout.plans["l4"].settings] == [
        one.applied for one in hosts
    ]
    assert layout.gateway_settings["tunnel"] == {"address": "10.77.0.1/24", "port": 4000, "mtu": 1380}


def test_addresses_stay_when_others_come_and_go_and_when_the_gateway_is_new():
    workers = [cloud(f"w{n}", f"172.31.4.{n + 1}/20") for n in range(5)]
    server, *settled = after([gateway(network_tunnel_cidr="10.44.0.0/29"), *workers])
    had = {one.name: one.tunnel_address for one in settled}
    assert sorted(had.values()) == [f"10.44.0.{n}" for n in range(2, 7)]

    full = lay_out([server, *map(outside, settled), cloud()], "gw")
    assert "the range 10.44.0.0/29 is full" in blocking(full.plans["l4"].findings)[0]
    for hub in (server, gateway(network_tunnel_cidr="10.44.0.0/29")):
        plans = lay_out([hub, *settled[2:]], "gw").plans
        assert {name: plan.own["address"] for name, plan in plans.items() if plan.own} == dict(list(had.items())[2:])
    assert lay_out([server, workers[3]], "gw").plans["w3"].own["address"] == had["w3"]


def test_a_peer_outside_the_inventory_goes_once_it_is_silent_and_the_last_takes_the_tunnel_along():
    server, node, _ = after([gateway(), orin(ufw=True), cloud()])
    alive = lay_out([server, node], "gw")
    assert (alive.drop, alive.gateway_settings) == ([], server.applied)
    assert "l4 uses the tunnel, but is not in this inventory" in str(alive.plans["gw"].findings[0])

    server, node, _ = after([gateway(), orin(ufw=True), cloud()], heard=900)
    gone = lay_out([server, node], "gw")
    assert (gone.drop, gone.gateway_settings, gone.plans["orin"].settings) == (["l4"], {}, {})


def test_a_worker_renamed_in_the_inventory_keeps_its_address():
    server, worker = after([gateway(), cloud()])
    layout = lay_out([server, replace(worker, name="l40")], "gw")

    assert (layout.drop, layout.plans["l40"].own["address"]) == (["l4"], worker.tunnel_address)
    assert layout.plans["l40"].findings == []


@pytest.mark.parametrize(
    ("server", "worker", "said"),
    [
        (gateway(), cloud(address="192.168.0.9/16"), "Put the worker in a subnet or VPC outside 192.168.7.0/24"),
        (gateway(), cloud(address="10.44.3.9/24"), "such as 10.45.0.0/16"),
        (gateway(), cloud(routes=[route("192.168.7.128/25", "172.31.0.1")]), "overlaps 192.168.7.128/25"),
        (gateway(network_tunnel_cidr="10.42.8.0/24"), cloud(), "overlaps cluster-cidr 10.42.0.0/16"),
        (gateway(k3s_config={"service-cidr": TUNNEL}), cloud(), f"overlaps service-cidr {TUNNEL}"),
        (gateway(network_tunnel_cidr="192.168.0.0/20"), cloud(), "overlaps the site's 192.168.7.0/24"),
        (gateway(routes=[route("10.44.5.0/24", "192.168.7.9")]), cloud(), "10.44.5.0/24, which gw uses"),
        (gateway(public_ip=None), cloud(), "forward UDP port 51830 to it and set network_endpoint"),
        (gateway(network_endpoint="192.168.7.1"), cloud(), "has no address outside its site"),
        (gateway(k3s_config={"flannel-backend": "host-gw"}), cloud(), "needs all nodes on one link"),
        (gateway(k3s_config={"cluster-cidr": "10.42.0.0/16,fd00::/56"}), cloud(), "carries only IPv4"),
        (gateway(), cloud(role="server"), "this server is outside the site of gw"),
        (gateway(), joined(cloud(network_tunnel=True)), "joined without a tunnel"),
        (gateway(), cloud(network_tunnel="maybe"), "Write auto, true or false"),
        (gateway(network_gateway="gate"), cloud(), "such as gw"),
        (gateway(network_tunnel_cidr="8.8.0.0/16"), cloud(), "Give a private IPv4 range"),
        (gateway(network_tunnel_port=0), cloud(), "Give a UDP port"),
        (gateway(network_endpoint="gw.example.org; reboot"), cloud(), "Write HOST or HOST:PORT"),
        (gateway(routes=[], network_route_workers=True), cloud(), "has no default route to share"),
    ],
)
def test_a_layout_that_cannot_work_is_refused_with_what_would(server, worker, said):
    layout = lay_out([server, worker], "gw")

    assert said in " ".join(blocking(layout.plans["l4"].findings))
    assert not layout.gateway_settings


def test_a_refused_worker_does_not_hold_up_the_site_and_a_working_tunnel_is_not_broken():
    assert lay_out([gateway(public_ip=None), orin(), cloud()], "gw").plans["orin"].findings == []

    server, worker = after([gateway(), cloud()])
    layout = lay_out([with_variables(server, network_tunnel_cidr="10.50.0.0/16"), worker], "gw")
    assert "cannot become 10.50.0.0/16 while it has workers" in blocking(layout.plans["l4"].findings)[0]
    assert (layout.gateway_settings, blocking(layout.plans["gw"].findings)) == (None, [])


def test_a_gateway_that_is_no_server_is_visited_and_its_silence_is_named():
    hosts = [orin(role="server", device={"gateway": "gw"}), outside(replace(gateway(), role="agent")), cloud()]
    layout = lay_out(hosts, "orin")

    assert (layout.gateway, layout.visit) == ("gw", ["gw"])
    assert "the gateway gw could not be reached" in blocking(layout.plans["l4"].findings)[0]


@pytest.mark.parametrize(
    ("written", "dialled"),
    [
        (" GW.Example.org. ", "gw.example.org:51830"),
        ("8.8.4.4:443", "8.8.4.4:443"),
        ("2001:db8::1", "[2001:db8::1]:51830"),
        ("[2001:db8::1]:53", "[2001:db8::1]:53"),
    ],
)
def test_a_hand_written_inventory_names_the_endpoint_as_people_write_it(written, dialled):
    server = host("gw", "192.168.7.1/24", None, role="server", network_endpoint=written)

    assert lay_out([server, cloud(profile=None, network_tunnel="on")], "gw").peer["endpoint"] == dialled


def test_routing_gives_a_default_route_only_to_those_without_a_real_one():
    bare = host("bare", "192.168.7.12/24", routes=[route("default", "203.0.113.255", "dummy0")])
    bare.network["nameservers"] = []
    layout = lay_out([gateway(network_route_workers=True), orin(), bare], "gw")

    assert layout.gateway_settings["forward"] == {
        "interface": "eth0",
        "site": ["192.168.7.0/24"],
        "tunnel": None,
        "uplinks": ["wan0"],
    }
    assert layout.plans["orin"].settings is None
    assert layout.plans["bare"].settings["routes"] == [{"to": "default", "via": "192.168.7.1", "interface": "eth0"}]
    assert "bare has no DNS server" in str(layout.plans["bare"].findings[0])

    server, *others = after([gateway(network_route_workers=True), orin(), bare])
    off = lay_out([with_variables(server, network_route_workers=False), *others], "gw")
    assert (off.gateway_settings, off.plans["bare"].settings) == ({}, {})


@settings(max_examples=50)
@given(st.lists(st.text(max_size=8), max_size=16), st.integers(28, 30))
def test_allocation_fills_a_range_with_distinct_host_addresses(names, prefix):
    block, taken = IPv4Network(f"10.44.0.0/{prefix}"), []
    for name in names:
        taken += filter(None, [ranges.allocate(name, str(block), taken)])

    assert len(set(taken)) == len(taken) == min(len(names), block.num_addresses - 3)
    assert set(map(IPv4Address, taken)) <= set(list(block.hosts())[1:])


@settings(max_examples=50)
@given(st.sampled_from(list(DEFAULTS)), st.text(max_size=20) | st.integers() | st.floats())
def test_any_value_of_a_variable_gives_a_plan_or_a_finding(name, value):
    plan = lay_out([gateway(**{f"network_{name}": value}), cloud()], "gw").plans["l4"]

    assert plan.settings or blocking(plan.findings)


def test_the_tunnel_reaches_a_private_fixed_address_and_opens_only_what_a_worker_needs():
    server = gateway(k3s_config={"cluster-init": True, "https-listen-port": "7443"})
    node = orin(ufw=True, k3s_manage_firewall="false")
    layout = lay_out([server, node, cloud(k3s_fixed_address="10.9.0.9")], "gw")

    assert layout.peer["allowed"] == [TUNNEL, "192.168.7.0/24", "10.9.0.9/32"]
    assert [each["port"] for each in layout.gateway_settings["admit"]] == ["51830", "10250", "8472", "7443"]
    assert layout.plans["orin"].settings is None


def test_only_a_site_with_a_proxy_has_its_k3s_told_of_the_tunnel():
    server, worker = gateway(has_proxy=True), cloud(has_proxy=True)

    assert lay_out([server, worker], "gw").plans["gw"].site_cidrs == [TUNNEL]
    assert "to its proxy" in str(lay_out([outside(server, visited=True), worker], "gw").plans["l4"].findings[0])


def reachable(hosts):
    return lay_out(hosts, "gw").gateway_settings["forward"]["reachable"]


def with_record(one, **changes):
    return replace(one, facts={**one.facts, "network": {**one.network, "managed": {**one.managed, **changes}}})


def test_a_worker_may_reach_only_the_nodes_and_what_is_listed():
    assert reachable([gateway(k3s_fixed_address="192.168.7.5"), orin(), cloud()]) == [
        "192.168.7.1/32",
        "192.168.7.5/32",
        "192.168.7.11/32",
    ]
    (finding,) = lay_out([gateway(k3s_fixed_address="api.example.org"), cloud()], "gw").plans["l4"].findings
    assert "list it in network_tunnel_allowed_cidrs" in finding.remedy
    hosts = [gateway(network_tunnel_allowed_cidrs=["192.168.7.64/28", "10.8.0.9"]), orin(), cloud()]
    layout = lay_out(hosts, "gw")
    assert reachable(hosts) == ["10.8.0.9/32", "192.168.7.1/32", "192.168.7.11/32", "192.168.7.64/28"]
    assert [each["to"] for each in layout.plans["l4"].settings["routes"]] == ["192.168.7.0/24", "10.8.0.9/32"]
    assert layout.peer["allowed"] == [TUNNEL, "192.168.7.0/24", "10.8.0.9/32"]

    server, *others = after(hosts)
    assert reachable([with_variables(server, network_tunnel_allowed_cidrs=None), *others]) == reachable(hosts)
    assert len(reachable([with_variables(server, network_tunnel_allowed_cidrs=[]), *others])) == 2


@pytest.mark.parametrize(
    ("allowed", "expected"),
    [
        ("192.168.7.50/24", "List IPv4 addresses or ranges"),
        ("nas.example.org", "List IPv4 addresses or ranges"),
        ("10.0.0.0/8", "overlaps cluster-cidr"),
        ("8.8.4.0/24", "overlaps the endpoint"),
        ("172.16.0.0/12", "which this worker uses"),
    ],
)
def test_further_ranges_that_would_open_too_much_or_break_the_worker_are_refused(allowed, expected):
    plan = lay_out([gateway(network_tunnel_allowed_cidrs=allowed), cloud()], "gw").plans["l4"]
    assert expected in str(plan.findings[0])
    assert plan.settings is None


def test_a_node_outside_the_inventory_stays_reachable_while_its_kubelet_answers():
    server, _, worker = after([gateway(), orin(), cloud()])
    assert "192.168.7.11/32" in reachable([with_record(server, running=["orin"]), worker])
    assert reachable([with_record(server, running=[]), worker]) == ["192.168.7.1/32"]


def test_a_gateway_that_still_opens_the_whole_site_says_what_its_workers_lose():
    server, worker = after([gateway(), cloud()])
    assert lay_out([server, worker], "gw").plans["gw"].findings == []
    forward = {key: server.applied["forward"][key] for key in ("interface", "site", "tunnel", "uplinks")}
    released = with_record(server, settings={**server.applied, "forward": forward})
    (finding,) = lay_out([released, worker], "gw").plans["gw"].findings
    assert ("network_tunnel_allowed_cidrs" in finding.remedy, finding.blocking) == (True, False)
    assert reachable([released, worker]) == ["192.168.7.1/32"]


def test_workers_dial_a_gateway_by_its_dns_name_and_no_rule_holds_the_name():
    layout = lay_out([gateway("mill.dyn.example.org", ansible_host="mill.dyn.example.org"), orin(), cloud()], "gw")
    assert layout.peer["endpoint"] == "mill.dyn.example.org:51830"
    assert not any(plan.findings for plan in layout.plans.values())
    assert "example.org" not in repr([layout.gateway_settings, layout.plans])
