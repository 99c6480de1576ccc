"""A site whose worker has no way out but the gateway, and a cloud worker that joins it later."""

import pytest

from tests.integration.runs import get, onboard, ready_nodes, starts
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site
from tests.lab.web_pods import WebPods
from tests.soak import two_networks as net

pytestmark = pytest.mark.lab

EDGE = Site("edge", "203.0.113.10", (Host("gw", "plain", "192.0.2.1"), Host("orin", "jetson", "192.0.2.11")))
CLOUD = Site("cloud", "203.0.113.11", (Host("vm", "plain", "198.51.100.1"),))
SITE = ("gw", "orin")
HOSTS = (*SITE, "vm")


@pytest.fixture(scope="module")
def lab():
    with Lab([EDGE, CLOUD]) as lab:
        net.offer_wireguard(lab)
        lab.source = net.one_cluster(lab, EDGE, CLOUD)
        net.at_each_boot(lab, "gw", "nft flush table ip lab")
        net.at_each_boot(lab, "orin", "ip route delete default")
        for host in HOSTS:
            lab.on(host, "ufw allow 22/tcp && ufw --force enable")
        lab.before = {host: not_of_k3s(lab, host) for host in HOSTS}
        yield lab
        for host in HOSTS:
            journals = "journalctl -u accelfleet-network -n 15; journalctl -u k3s -u k3s-agent -n 10; wg; ip route"
            print(lab.on(host, journals, check=False).stdout)


def not_of_k3s(lab, host):
    of_k3s = ("cni0", "veth", "CNI-", "KUBE-", "flannel", "FLANNEL-", "ufw-user-input", "comment 'accelfleet'")
    lines = net.routes_and_rules(lab, host).splitlines()
    return sorted(line for line in lines if not any(mark in line for mark in of_k3s))


def node_addresses(lab):
    return {
        node["metadata"]["name"]: each["address"]
        for node in get(lab, "gw", "nodes")["items"]
        for each in node["status"]["addresses"]
        if each["type"] == "InternalIP"
    }


def kubelets_reach_each_other(lab, address):
    ask = "curl --silent --insecure --max-time 3 https://{}:10250/"
    pairs = [(one, other) for one in HOSTS for other in HOSTS if one != other]
    return not any(lab.on(one, ask.format(address[other]), check=False).returncode for one, other in pairs)


def test_a_worker_with_no_route_out_gets_its_packages_through_the_gateway(lab):
    assert lab.on("orin", "curl --max-time 3 http://203.0.113.3/os/InRelease", check=False).returncode

    onboard(lab, "--limit=gw,orin", inventories=[lab.source], network_route_workers=True)

    assert ready_nodes(lab, "gw") == set(SITE)
    assert "nvidia-container-toolkit" in lab.on("orin", "cat /var/lib/accelfleet/installed-packages").stdout.split()


def test_a_run_limited_to_a_cloud_worker_joins_it_without_a_restart_of_the_site(lab):
    lab.started = starts(lab, SITE)

    onboard(lab, "--limit=vm", inventories=[lab.source])

    assert ready_nodes(lab, "gw") == set(HOSTS)
    assert node_addresses(lab) == {"gw": "192.0.2.1", "orin": "192.0.2.11", "vm": net.tunnel_address(lab, "vm")}
    assert kubelets_reach_each_other(lab, node_addresses(lab))
    WebPods(lab, "gw").start().assert_all_talk(*HOSTS)
    assert starts(lab, SITE) == lab.started


def test_a_second_run_changes_nothing(lab):
    assert onboard(lab, inventories=[lab.source]).changed == set()
    assert starts(lab, SITE) == lab.started


def test_it_all_comes_back_after_a_power_cut(lab):
    address = node_addresses(lab)
    for host in HOSTS:
        lab.power_off(host)
    # The gateway first: an agent's boot does not end until it has found its server.
    for host in HOSTS:
        lab.power_on(host)

    eventually(lambda: kubelets_reach_each_other(lab, address), 90)
    eventually(lambda: lab.on("vm", "systemctl is-active k3s-agent", check=False).stdout == "active\n")
    eventually(lambda: ready_nodes(lab, "gw") == set(HOSTS))
    WebPods(lab, "gw").assert_all_talk(*HOSTS)
    lab.on("orin", "curl --fail --max-time 3 http://203.0.113.3/os/InRelease")
    assert onboard(lab, inventories=[lab.source]).changed == set()


def test_removal_leaves_routes_and_rules_as_they_were(lab):
    net.run_tasks(lab, lab.source, net.REMOVE)

    assert {host: not_of_k3s(lab, host) for host in HOSTS} == lab.before
