"""Two sites with the same private addresses, firewalls, and hosts that need mending. The tests run in order."""

import json

import pytest
import yaml

from tests.integration import strangers
from tests.integration.runs import disk_state, get, module, onboard, ready_nodes, set_variables, starts
from tests.lab import tools
from tests.lab.by_hand import eventually
from tests.lab.lab import BUSYBOX_IMAGE, STABLE, Host, Lab, Site

pytestmark = pytest.mark.lab

OSLO = Site("oslo", "203.0.113.10", (Host("oslo-gw", "plain", "192.0.2.1"), Host("oslo-pi", "pi", "192.0.2.11")))
LIMA = Site("lima", "203.0.113.11", (Host("lima-gw", "plain", "192.0.2.1"), Host("lima-hgx", "hgx", "192.0.2.11")))
HOSTS = ["oslo-gw", "oslo-pi", "lima-gw", "lima-hgx"]
DONGLE = "example.com/dongle"


@pytest.fixture(scope="module")
def lab():
    with Lab([OSLO, LIMA]) as lab:
        lab.on("oslo-gw", "ufw allow 22/tcp && ufw --force enable")
        lab.on("oslo-pi", "systemctl enable --now firewalld")
        yield lab


def ufw_rules(lab):
    return {line.partition(" comment")[0] for line in lab.on("oslo-gw", "ufw show added").stdout.splitlines()[1:]}


def test_all_findings_come_before_any_change(lab):
    lab.on("oslo-gw", "systemd-run --unit=squatter python3 -m http.server 10250")
    set_variables(lab, "oslo-gw", k3s_config={"cluster-cidr": "192.0.0.0/16", "kubelet_args": "v=2"})
    set_variables(lab, "lima-gw", preflight_min_disk_gib=10**6, k3s_node_taints="no-effect")
    lab.on("lima-hgx", "ip route add blackhole 192.0.2.1/32 table 7 && ip rule add dport 6443 table 7")
    before = disk_state(lab, HOSTS)

    run = onboard(lab, succeeds=False)

    for expected in ("port 10250/tcp is in use", "overlaps 192.0.2.0/24", "Did you mean kubelet-arg?"):
        assert expected in run.reason("oslo-gw")
    assert "GiB free" in run.reason("lima-gw")
    assert "k3s_node_taints holds 'no-effect'" in run.reason("lima-gw")
    assert "drops the traffic to https://192.0.2.1:6443" in run.reason("lima-hgx")
    assert run.failed == set(HOSTS)
    assert disk_state(lab, HOSTS) == before
    lab.on("oslo-gw", "systemctl stop squatter")
    lab.on("lima-hgx", "ip rule del dport 6443 table 7")
    set_variables(lab, "oslo-gw", k3s_api_allowed_cidrs="203.0.113.0/24, 198.51.100.7")
    set_variables(lab, "lima-gw")


def test_nothing_reboots_unless_allowed_and_a_corrupt_download_is_not_installed(lab):
    boots = {host: lab.on(host, "cat /proc/sys/kernel/random/boot_id").stdout for host in HOSTS}
    lab.mirror.corrupt(STABLE)

    run = onboard(lab, succeeds=False)

    lab.mirror.restore(STABLE)
    assert "preflight_allow_reboot" in run.reason("oslo-pi")
    assert "nouveau" in run.reason("lima-hgx")
    assert "does not match its checksum" in run.reason("oslo-gw")
    assert lab.on("oslo-gw", "test -e /usr/local/bin/k3s", check=False).returncode == 1
    assert lab.on("oslo-pi", "cat /boot/firmware/cmdline.txt").stdout.endswith(" cgroup_enable=memory\n")
    assert {host: lab.on(host, "cat /proc/sys/kernel/random/boot_id").stdout for host in HOSTS} == boots


def test_two_sites_become_two_clusters_in_one_run(lab):
    onboard(
        lab, preflight_allow_reboot="true", onboard_kubeconfig=str(lab.directory / "both.yaml"), onboard_register=True
    )

    assert ready_nodes(lab, "oslo-gw") == {"oslo-gw", "oslo-pi"}
    assert ready_nodes(lab, "lima-gw") == {"lima-gw", "lima-hgx"}
    both = yaml.safe_load((lab.directory / "both.yaml").read_text())
    assert {context["name"] for context in both["contexts"]} == {"oslo", "lima"}
    found = module(lab, "cluster_discovery")["clusters"]
    assert [(each["name"], each["status"], each["api_url"]) for each in found] == [
        ("lima", "Connected", "https://127.0.0.1:6443"),
        ("oslo", "Connected", "https://203.0.113.10:6443"),
    ]


def test_an_nvswitch_host_gets_the_matching_fabric_manager(lab):
    assert lab.on("lima-hgx", "systemctl is-active nvidia-fabricmanager").stdout == "active\n"
    query = "dpkg-query -W -f '${Version} ${db:Status-Want}' nvidia-fabricmanager"
    assert lab.on("lima-hgx", query).stdout == "580.95.05-1 hold"
    assert get(lab, "lima-gw", "node", "lima-hgx")["status"]["allocatable"]["nvidia.com/gpu"] == "2"


def test_firewalls_open_to_the_site_and_the_allowed_ranges_only(lab):
    assert ufw_rules(lab) == {
        "ufw allow 22/tcp",
        "ufw allow from 10.42.0.0/16",
        "ufw allow from 10.43.0.0/16",
        "ufw allow from 192.0.2.0/24 to any port 10250 proto tcp",
        "ufw allow from 192.0.2.0/24 to any port 6443 proto tcp",
        "ufw allow from 192.0.2.0/24 to any port 8472 proto udp",
        "ufw allow from 198.51.100.7 to any port 6443 proto tcp",
        "ufw allow from 203.0.113.0/24 to any port 6443 proto tcp",
    }
    rich_rules = lab.on("oslo-pi", "firewall-cmd --permanent --zone=public --list-rich-rules").stdout.splitlines()
    assert [rule.split()[4] for rule in rich_rules] == ['address="192.0.2.0/24"'] * 2
    kubectl = [tools.binary("kubectl"), "--kubeconfig", lab.directory / "both.yaml", "--context=oslo", "get", "nodes"]
    assert "oslo-pi" in lab.controller(kubectl).stdout


def test_a_gateway_without_a_firewall_is_closed_to_strangers(lab):
    assert strangers.answering(lab, LIMA.public_address) == [22]
    assert not strangers.enters_pod_network(lab, "lima-gw", LIMA.public_address)


def ask_for_dongles(lab, name):
    """Returns once the scheduler has found no node for the pod."""
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["true"], "resources": {"limits": {DONGLE: 2}}}
    # A Node that registers again gets new pod addresses, which its bridge does not have before a reboot.
    spec = {"containers": [main], "restartPolicy": "Never", "hostNetwork": True}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    lab.kubectl("oslo-gw", "create", "--filename=-", input=json.dumps(pod))
    eventually(lambda: f"Insufficient {DONGLE}" in str(get(lab, "oslo-gw", "pod", name)["status"]), timeout=20)


def node_that_ran(lab, name):
    waited = lab.kubectl("oslo-gw", "wait", "--for=jsonpath={.status.phase}=Succeeded", f"pod/{name}", check=False)
    assert waited.returncode == 0, lab.kubectl("oslo-gw", "describe", "pod", name).stdout
    return get(lab, "oslo-gw", "pod", name)["spec"]["nodeName"]


def test_a_pod_that_wants_a_dongle_is_pending_until_the_next_run(lab):
    module(lab, "extended_resource_definition", name="dongles", resource=DONGLE, mapping={"raspberry pi 4": 2})
    assert module(lab, "cluster", name="oslo", extended_resources=["dongles"])["changed"]

    ask_for_dongles(lab, "first")

    assert "extended_resources. Run onboard again" in module(lab, "extended_resource_sync", cluster="oslo")["msg"]


def test_the_api_port_closes_again_and_nothing_else_changes(lab):
    set_variables(lab, "oslo-gw")
    before = starts(lab, HOSTS)

    run = onboard(lab, onboard_kubeconfig=str(lab.directory / "both.yaml"), onboard_register=True)

    assert {rule.split()[3] for rule in ufw_rules(lab) if "6443" in rule} == {"192.0.2.0/24"}
    assert "ufw allow 22/tcp" in ufw_rules(lab)
    assert run.changed == {"oslo-gw"}
    assert starts(lab, HOSTS) == before
    assert run.summary.count("ssh -N -L") == 2
    assert run.summary.count("with the status Connected") == 2


def test_the_pod_has_run_and_the_dongles_come_back_to_a_node_that_registers_again(lab):
    assert node_that_ran(lab, "first") == "oslo-pi"
    lab.kubectl("oslo-gw", "delete", "node", "oslo-pi")
    lab.on("oslo-pi", "systemctl restart k3s-agent")
    eventually(lambda: get(lab, "oslo-gw", "node", "oslo-pi")["spec"].get("taints") is None)
    assert DONGLE not in get(lab, "oslo-gw", "node", "oslo-pi")["status"]["capacity"]
    ask_for_dongles(lab, "second")

    gateway, pi = module(lab, "extended_resource_sync", cluster="oslo")["nodes"]

    assert (gateway["instance_type"], gateway["resources"]) == ("k3s", {})
    assert (pi["instance_type"], pi["instance_type_source"]) == ("Raspberry Pi 4", "inventory")
    assert (pi["changed"], pi["resources"], pi["pending"]) == (True, {DONGLE: 2}, [])
    assert module(lab, "cluster_node_info", cluster="oslo")["nodes"][1]["resources"] == {DONGLE: 2}
    assert node_that_ran(lab, "second") == "oslo-pi"
    # How a count that a device plugin has written is told from a change by hand.
    entries = get(lab, "lima-gw", "node", "lima-hgx", "--show-managed-fields")["metadata"]["managedFields"]
    (writer,) = (
        each for each in entries if "f:nvidia.com/gpu" in each["fieldsV1"].get("f:status", {}).get("f:capacity", {})
    )
    assert "f:lastHeartbeatTime" in str(writer)
