"""The network role by itself, without K3s: firewalls, a site that has another router, and failures."""

import pytest

from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site
from tests.soak import two_networks as net

pytestmark = pytest.mark.lab

EDGE = Site(
    "edge",
    "203.0.113.10",
    (Host("gw", "plain", "192.0.2.1"), Host("orin", "jetson", "192.0.2.11"), Host("box", "plain", "192.0.2.12")),
)
CLOUD = Site("cloud", "203.0.113.11", (Host("vm-1", "plain", "198.51.100.1"), Host("vm-2", "plain", "198.51.100.2")))
HOSTS = ("gw", "orin", "box", "vm-1", "vm-2")
SET_UP = [{"import_role": {"name": "accelfleet.core.network"}}]
# One connection that must outlast a run: it fails at the first answer that takes longer than a new handshake would.
KEEP_TALKING = """
import socket, time
stream = socket.create_connection(("192.0.2.12", 10250), 4).makefile("rwb")
while True:
    stream.write(b"x\\n"); stream.flush()
    assert stream.readline()
    time.sleep(0.1)
"""
ECHO_UDP = """
import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("", 99))
while True:
    udp.sendto(*udp.recvfrom(9999))
"""
SEND_UDP = """
import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.settimeout(5)
udp.sendto(bytes(1422), ("10.42.2.1", 99))
print(len(udp.recv(9999)))
"""


@pytest.fixture(scope="module")
def lab():
    with Lab([EDGE, CLOUD]) as lab:
        net.offer_wireguard(lab)
        lab.source = net.one_cluster(lab, EDGE, CLOUD)
        # The gateway lets nothing pass and has no NAT. `box` has no way out, and `orin` another router.
        lab.on("gw", "rm /etc/firewalld/policies/lab-nat.xml && systemctl enable --now firewalld")
        net.at_each_boot(lab, "gw", "nft flush table ip lab; iptables -P FORWARD DROP; sysctl net.ipv4.ip_forward=0")
        net.at_each_boot(lab, "box", "ip route delete default")
        net.at_each_boot(lab, "orin", "ip route replace default via 192.0.2.254")
        lab.on("orin", "systemctl enable --now firewalld")
        lab.on("box", "ufw allow 22/tcp && ufw --force enable")
        for host in HOSTS:
            lab.on(host, "sysctl net.ipv4.conf.all.rp_filter=1")
            net.serve_echo(lab, host)
        lab.before = {host: net.routes_and_rules(lab, host) for host in HOSTS}
        yield lab
        for host in HOSTS:
            print(lab.on(host, "journalctl -u accelfleet-network -n 15; wg; ip route", check=False).stdout)


def set_up(lab, *arguments, **options):
    return net.run_tasks(lab, lab.source, SET_UP, *arguments, **options)


def assert_reach(lab, *hosts):
    address = {"gw": "192.0.2.1", "orin": "192.0.2.11", "box": "192.0.2.12"}
    address |= {host: net.tunnel_address(lab, host) for host in hosts}
    for worker in hosts:
        for other in address.keys() - {worker}:
            assert eventually(lambda: net.seen_as(lab, worker, address[other]), 45) == address[worker]  # noqa: B023
            assert net.seen_as(lab, other, address[worker]) == ("10.44.0.1" if other == "gw" else address[other])


def test_check_mode_and_a_refused_layout_change_nothing(lab):
    assert set_up(lab, "--check", "--diff", network_route_workers=True).changed == set(HOSTS)
    refused = set_up(lab, "--limit=gw,vm-1", succeeds=False, network_tunnel_cidr="198.51.100.0/25")

    assert "overlaps 198.51.100.0/24, which this worker uses" in refused.output
    assert {host: net.routes_and_rules(lab, host) for host in HOSTS} == lab.before


def test_a_port_that_leads_nowhere_is_explained(lab):
    run = set_up(lab, "--limit=gw,vm-1", succeeds=False, network_endpoint="203.0.113.10:9")

    assert "the gateway gw does not answer the handshake at 203.0.113.10:9" in run.output


def test_a_run_that_leaves_out_the_sites_workers_opens_the_whole_site(lab):
    set_up(lab, "--limit=gw,vm-1", network_endpoint="203.0.113.10")

    assert_reach(lab, "vm-1")
    assert set(lab.on("gw", "cat /var/lib/accelfleet/installed-packages").stdout.split()) == {
        "wireguard-go",
        "wireguard-tools",
    }


def test_a_worker_reaches_a_host_that_is_no_node_only_while_it_is_listed(lab):
    printer = "192.0.2.99"
    lab.on("box", f"ip address add {printer}/24 dev eth0")
    try:
        assert net.seen_as(lab, "vm-1", printer) == ""
        set_up(lab, "--limit=gw", network_tunnel_allowed_cidrs=[printer])
        assert net.seen_as(lab, "vm-1", printer) == net.tunnel_address(lab, "vm-1")
        set_up(lab, "--limit=gw", network_tunnel_allowed_cidrs=[])
        assert net.seen_as(lab, "vm-1", printer) == ""
        assert_reach(lab, "vm-1")
    finally:
        lab.on("box", f"ip address delete {printer}/24 dev eth0")


def test_a_second_worker_behind_nat_does_not_cut_the_first_and_no_key_leaves_its_device(lab):
    lab.on("vm-1", ["systemd-run", "--unit=talk", "python3", "-c", KEEP_TALKING])
    run = set_up(lab, "-vvv", "--diff", network_route_workers=True)

    assert lab.on("vm-1", "systemctl is-active talk", check=False).stdout == "active\n"
    assert_reach(lab, "vm-1", "vm-2")
    for host in ("gw", "vm-1", "vm-2"):
        assert lab.on(host, "wg show accelfleet0 private-key").stdout.strip() not in run.output
    lab.on("box", "apt-get update && apt-get install --yes wireguard-tools")


def test_packets_of_full_size_cross_in_vxlan_as_flannel_sets_it_up(lab):
    ends = {
        "box": ("192.0.2.12", "eth0", "10.42.1.1"),
        "vm-2": (net.tunnel_address(lab, "vm-2"), "accelfleet0", "10.42.2.1"),
    }
    lab.on("box", "ufw allow from 10.42.0.0/16")
    for host, other in (("box", "vm-2"), ("vm-2", "box")):
        local, interface, inner = ends[host]
        lab.on(
            host,
            f"""set -e
            ip link add flannel.1 type vxlan id 1 local {local} dev {interface} dstport 8472 nolearning
            ip address add {inner}/16 dev flannel.1; ip link set flannel.1 up
            bridge fdb append 00:00:00:00:00:00 dev flannel.1 dst {ends[other][0]}""",
        )
    try:
        assert net.seen_as(lab, "box", "10.42.2.1") == "10.42.1.1"
        assert net.seen_as(lab, "vm-2", "10.42.1.1") == "10.42.2.1"
        # UDP has no MSS: the site's end sends what fits its own, larger MTU.
        lab.on("vm-2", ["systemd-run", "--collect", "python3", "-c", ECHO_UDP])
        assert eventually(lambda: lab.on("box", ["python3", "-c", SEND_UDP], check=False).stdout, 15) == "1422\n"
    finally:
        lab.on("box", "ufw delete allow from 10.42.0.0/16; ip link delete flannel.1")
        lab.on("vm-2", "ip link delete flannel.1")


def test_a_second_run_changes_nothing_and_what_is_flushed_comes_back_by_itself(lab):
    assert set_up(lab).changed == set()

    lab.on("gw", "iptables -F; iptables -t nat -F; firewall-cmd --reload")
    lab.on("orin", "ip route flush proto 242")
    lab.on("vm-1", "systemctl stop accelfleet-wireguard")
    eventually(lambda: lab.on("vm-1", "ip -4 address show dev accelfleet0 up", check=False).stdout, 45)
    assert_reach(lab, "vm-1", "vm-2")


def test_removal_drops_the_peer_and_leaves_routes_and_rules_as_they_were(lab):
    net.run_tasks(lab, lab.source, net.REMOVE, "--limit=vm-2")
    assert lab.on("gw", "wg show accelfleet0 peers").stdout == lab.on("vm-1", "wg show accelfleet0 public-key").stdout

    net.run_tasks(lab, lab.source, net.REMOVE)
    assert {host: net.routes_and_rules(lab, host) for host in HOSTS} == lab.before
    assert lab.on("gw", "sysctl -n net.ipv4.ip_forward").stdout == "0\n"
    assert net.run_tasks(lab, lab.source, net.REMOVE).changed == set()
