"""A gateway without a firewall through its life: made, taken back to an earlier release's state, rebooted and reset."""

import json

import pytest

from tests.integration import strangers
from tests.integration.runs import get, onboard, play, ready_nodes, starts
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site
from tests.lab.machine import write
from tests.soak import two_networks as net

pytestmark = pytest.mark.lab

EDGE = Site("edge", "203.0.113.10", (Host("gw", "plain", "192.0.2.1"), Host("box", "plain", "192.0.2.11")))
CLOUD = Site("cloud", "203.0.113.11", (Host("vm", "plain", "198.51.100.1"),))
PUBLIC, NODE_PORT = EDGE.public_address, 30443


@pytest.fixture(scope="module")
def lab():
    with Lab([EDGE, CLOUD]) as lab:
        net.offer_wireguard(lab)
        lab.source = net.one_cluster(lab, EDGE, CLOUD)
        yield lab
        for host in ("gw", "vm"):
            print(lab.on(host, "journalctl -u 'accelfleet*' -n 30; nft list table inet accelfleet", check=False).stdout)


def run(lab, *arguments, **variables):
    return onboard(lab, *arguments, inventories=[lab.source], **{"onboard_verify": False} | variables)


def is_closed(lab):
    return strangers.answering(lab, PUBLIC) == [22] and not strangers.enters_pod_network(lab, "gw", PUBLIC)


def test_a_new_gateway_is_closed_and_its_node_ports_answer_only_in_the_site(lab):
    run(lab, "--limit=gw,box")

    assert ready_nodes(lab, "gw") == {"gw", "box"} and is_closed(lab)
    spec = {"type": "NodePort", "ports": [{"port": 443, "nodePort": NODE_PORT}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "door"}, "spec": spec}
    endpoints = {
        **{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"},
        "metadata": {"name": "door", "labels": {"kubernetes.io/service-name": "door"}},
        **{"ports": [{"name": "", "port": 22}], "endpoints": [{"addresses": ["192.0.2.11"]}]},
    }
    for manifest in (service, endpoints):
        lab.kubectl("gw", "create", "--filename=-", input=json.dumps(manifest))
    greeting = "timeout 2 head -c 3 < /dev/tcp/{}/" + str(NODE_PORT)
    eventually(lambda: lab.on("box", ["bash", "-c", greeting.format("192.0.2.1")], check=False).stdout == "SSH")
    assert "refused" in lab.controller(["bash", "-c", greeting.format(PUBLIC)]).stderr


def test_a_cloud_worker_gets_through_by_its_tunnel_and_is_closed_itself(lab):
    started = starts(lab, ["gw", "box"])

    run(lab, "--limit=vm")

    assert ready_nodes(lab, "gw") == {"gw", "box", "vm"} and starts(lab, ["gw", "box"]) == started
    assert is_closed(lab) and strangers.answering(lab, CLOUD.public_address, [22, 10250]) == [22]


def test_a_gateway_that_ran_open_is_closed_to_all_but_its_nodes_without_a_restart(lab):
    started = starts(lab, ["gw"])
    lab.on("gw", "systemctl disable --now accelfleet-firewall; accelfleet-firewall unload")
    lab.on("gw", "rm /usr/local/sbin/accelfleet-firewall /etc/systemd/system/accelfleet-firewall.service")
    assert 6443 in strangers.answering(lab, PUBLIC) and strangers.enters_pod_network(lab, "gw", PUBLIC)
    status = {"addresses": [{"type": "ExternalIP", "address": "203.0.113.77"}]}
    by_hand = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "by-hand"}, "status": status}
    lab.kubectl("gw", "create", "--filename=-", input=json.dumps(by_hand))
    assert get(lab, "gw", "node", "by-hand")["status"]["addresses"]

    run(lab, "--limit=gw")

    assert is_closed(lab) and starts(lab, ["gw"]) == started
    assert "203.0.113.77" in lab.on("gw", "nft list table inet accelfleet").stdout
    lab.kubectl("gw", "delete", "node", "by-hand")
    assert run(lab).changed == {"gw"}
    assert "203.0.113.77" not in lab.on("gw", "nft list table inet accelfleet").stdout


def test_a_change_that_a_run_left_unconfirmed_is_not_built_on_by_the_next(lab):
    """The device sees what it would of a controller that is killed between the change and the fresh login."""
    ssh = '#!/bin/sh\ncase "$*" in *accelfleet-way-back*) exit 255 ;; esac\nexec /usr/bin/ssh "$@"\n'
    opened = {"k3s_api_allowed_cidrs": ["203.0.113.0/24"], "site_undo_seconds": 600}
    dying = str(write(lab.directory / "dying-ssh", ssh, 0o755))
    assert "undoes the change by itself" in run(
        lab, "--limit=gw", succeeds=False, ansible_ssh_executable=dying, **opened
    ).reason("gw")

    run(lab, "--limit=gw", **opened)

    assert strangers.answering(lab, PUBLIC) == [22, 6443]
    assert "way-back" not in lab.on("gw", "ls /var/lib /etc/systemd/system; systemctl list-units").stdout


def test_the_rules_are_loaded_before_k3s_starts(lab):
    lab.power_off("gw")
    lab.power_on("gw")

    def moment(unit, name):
        return int(lab.on("gw", f"systemctl show --value --property={name}TimestampMonotonic {unit}").stdout)

    assert 0 < moment("accelfleet-firewall", "ActiveEnter") <= moment("k3s", "InactiveExit")
    assert strangers.answering(lab, PUBLIC, [22, 10250]) == [22]


def test_reset_takes_them_away(lab):
    play(lab, "reset", inventories=[lab.source], reset_confirm="edge")

    left = "nft list tables; find /etc/systemd /usr/local /var/lib -name '*accelfleet*'; systemctl list-units"
    assert not [host for host in ("gw", "vm") if "accelfleet" in lab.on(host, left).stdout]
    assert 10250 in strangers.answering(lab, PUBLIC)
