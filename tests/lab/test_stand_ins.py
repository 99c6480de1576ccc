"""The stand-ins refuse what the real things refuse. Without that, the product's tests would prove little."""

import pytest

from tests.lab import k3s_faults, kernels, tools
from tests.lab.by_hand import eventually, install_driver, install_toolkit, start_k3s
from tests.lab.lab import STABLE, Host, Lab, LabError, Site
from tests.lab.pods import run_pod
from tests.lab.web_pods import WebPods

pytestmark = pytest.mark.lab

GATEWAY = Host("gw", "plain", "192.0.2.1")
PI = Host("pi", "pi", "192.0.2.11")
HGX = Host("hgx", "hgx", "192.0.2.12")
A100 = Host("a100", "a100", "192.0.2.13")
SITE = Site("bench", "203.0.113.10", [GATEWAY, PI, HGX, A100])
CONTAINERD_CONFIG = "/var/lib/rancher/k3s/agent/etc/containerd/config.toml"
SERVER_DIR = "/var/lib/rancher/k3s/server"
SERVER = {"flannel-iface": "eth1", "agent-token": "for-agents"}
EVERY_GPU = {"NVIDIA_VISIBLE_DEVICES": "all"}


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        yield lab


@pytest.fixture(scope="module")
def agent_config(lab):
    """Start the server behind a firewall, and return what an agent needs to join it."""
    lab.on(GATEWAY, "ufw allow 22 && ufw allow from 192.0.2.0/24 to any port 6443 proto tcp && ufw --force enable")
    start_k3s(lab, GATEWAY, "server", {**SERVER, "misspelt": 1})
    token = lab.on(GATEWAY, f"cat {SERVER_DIR}/agent-token").stdout.strip()
    return {"server": f"https://{GATEWAY.address}:6443", "token": token}


@pytest.fixture(scope="module")
def gpu_node(lab, agent_config):
    install_toolkit(lab, A100)
    install_driver(lab, A100, 580)
    lab.on(A100, "modprobe nvidia")
    start_k3s(lab, A100, "agent", {**agent_config, "default-runtime": "nvidia"})


def journal(lab, host):
    return lab.on(host, "journalctl --unit k3s --output cat").stdout


def assert_refused(lab, host, config, reason, role="agent"):
    start_k3s(lab, host, role, config, wait=False)
    eventually(lambda: reason in journal(lab, host), timeout=20)
    assert lab.on(host, "systemctl is-active k3s", check=False).stdout.strip() == "activating"
    lab.on(host, "systemctl disable --now k3s")


def reboot(lab, host):
    def boot_id():
        try:
            return lab.on(host, "cat /proc/sys/kernel/random/boot_id").stdout
        except LabError:
            return before

    before = lab.on(host, "cat /proc/sys/kernel/random/boot_id").stdout
    lab.on(host, "systemctl reboot", check=False)
    eventually(lambda: boot_id() != before)
    lab.power_on(host)


def visible_gpus(lab, name, **options):
    return run_pod(lab, GATEWAY, name, "ls /dev | grep nvidia || true", nodeName=A100.name, **options).split()


def test_a_second_lab_is_refused(lab):
    with pytest.raises(LabError, match="Another lab"):
        Lab([SITE]).start()


def test_only_the_controller_reaches_the_releases_and_only_the_gateway_is_reached(lab, curl):
    channel = ["curl", "-fsSLo/dev/null", "-w%{url_effective}", lab.mirror.variables["k3s_channel_url"] + "/stable"]
    assert lab.controller(channel).stdout.endswith("/tag/" + STABLE.replace("+", "%2B"))
    assert "connect" in lab.on(GATEWAY, channel, check=False).stderr
    assert "ssh-ed25519" in lab.controller(["ssh-keyscan", SITE.public_address]).stdout
    assert "unreachable" in lab.controller(["ip", "route", "get", PI.address]).stderr


def test_an_unknown_key_is_only_a_warning_on_a_server(lab, agent_config):
    assert 'level=warning msg="Unknown flag --misspelt' in journal(lab, GATEWAY)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"token": "wrong"}, "not authorized"),
        ({"token": f"K10{'0' * 64}::node:for-agents"}, "token CA hash does not match"),
        ({"tls-san": ["a"]}, 'level=fatal msg="flag provided but not defined: -tls-san"'),
        ({"node-label": ["node-role.kubernetes.io/worker=true"]}, "unknown 'kubernetes.io' or 'k8s.io' labels"),
        ({"default-runtime": "nvidia"}, "failed to start container runtime: default runtime nvidia was not found"),
    ],
    ids=["token", "ca-hash", "server-key", "label", "runtime"],
)
def test_an_agent_refuses(lab, agent_config, change, reason):
    assert_refused(lab, HGX, agent_config | change, reason)


def test_a_lone_server_keeps_its_data_in_sqlite_and_takes_no_snapshot(lab, agent_config):
    lab.kubectl(GATEWAY, "create", "configmap", "kept")
    query = "SELECT count(*) FROM kine WHERE name = '/registry/configmaps/default/kept'"
    read = f"import sqlite3; print(*sqlite3.connect('{SERVER_DIR}/db/state.db').execute({query!r}).fetchone())"
    eventually(lambda: lab.on(GATEWAY, ["python3", "-c", read]).stdout == "1\n", timeout=10)
    assert "etcd datastore disabled" in lab.on(GATEWAY, "k3s etcd-snapshot save", check=False).stderr


def test_a_server_joins_neither_with_the_agents_token_nor_a_server_on_sqlite(lab, agent_config):
    assert_refused(lab, HGX, agent_config, "not authorized", "server")
    token = lab.on(GATEWAY, f"cat {SERVER_DIR}/token").stdout.strip()
    assert_refused(lab, HGX, agent_config | {"token": token}, "etcd datastore disabled", "server")


def test_the_nvidia_runtime_is_found_only_at_start(lab, agent_config):
    start_k3s(lab, HGX, "agent", agent_config)
    install_toolkit(lab, HGX)
    assert "nvidia" not in lab.on(HGX, f"cat {CONTAINERD_CONFIG}").stdout
    lab.on(HGX, "systemctl restart k3s")
    assert "/usr/bin/nvidia-container-runtime" in lab.on(HGX, f"cat {CONTAINERD_CONFIG}").stdout


def test_labels_are_applied_at_each_start_and_taints_only_at_registration(lab, agent_config):
    start_k3s(lab, HGX, "agent", {**agent_config, "node-label": ["rack=1"]})
    drop_in = "node-label+: [row=2]\nnode-taint: ['late=yes:NoSchedule']\n"
    lab.on(HGX, "cat > /etc/rancher/k3s/config.yaml.d/more.yaml && systemctl restart k3s", input=drop_in)
    lab.on(HGX, "rm /etc/rancher/k3s/config.yaml.d/more.yaml")
    assert lab.kubectl(GATEWAY, "get", "nodes", "-l", "rack=1,row=2", "-o=name").stdout.split() == ["node/hgx"]
    assert "late" not in lab.kubectl(GATEWAY, "get", "node/hgx", "-o=jsonpath={.spec.taints[*].key}").stdout


def test_a_reimaged_node_is_refused_until_its_node_is_deleted(lab, agent_config):
    start_k3s(lab, HGX, "agent", agent_config)
    lab.reimage(HGX)
    assert_refused(lab, HGX, agent_config, "Node password rejected")
    lab.kubectl(GATEWAY, "delete", "node/hgx")
    start_k3s(lab, HGX, "agent", agent_config)
    lab.kubectl(GATEWAY, "get", "node/hgx")


def test_a_pi_lacks_the_memory_cgroup_until_it_reboots_with_it(lab, agent_config):
    lab.on(PI, "sed -i 's/$/ cgroup_enable=memory/' /boot/firmware/cmdline.txt")
    assert_refused(lab, PI, agent_config, "failed to find memory cgroup")
    reboot(lab, PI)
    start_k3s(lab, PI, "agent", agent_config)


def test_nouveau_blocks_the_driver_and_fabric_manager_needs_the_drivers_version(lab):
    install_driver(lab, HGX, 580)
    lab.on(HGX, "echo 'blacklist nouveau' > /etc/modprobe.d/nouveau.conf")
    assert "No such device" in lab.on(HGX, "modprobe nvidia", check=False).stderr
    reboot(lab, HGX)
    assert lab.on(HGX, "cat /sys/module/nvidia/version").stdout.startswith("580.")
    lab.on(HGX, "apt-get install --yes 'nvidia-fabricmanager=595.*'")
    assert lab.on(HGX, "systemctl start nvidia-fabricmanager", check=False).returncode != 0
    lab.on(HGX, "apt-get install --yes --allow-downgrades nvidia-fabricmanager && systemctl start nvidia-fabricmanager")


def test_the_default_runtime_config_lets_a_pod_take_every_gpu(lab, gpu_node):
    assert visible_gpus(lab, "greedy", env=EVERY_GPU) == ["nvidia0", "nvidia1"]


def test_with_volume_mounts_a_pod_sees_only_what_it_requested(lab, gpu_node):
    values = ["driver.enabled=false", "toolkit.enabled=false", "devicePlugin.env[0].name=DEVICE_LIST_STRATEGY"]
    values += ["devicePlugin.env[0].value=volume-mounts", "node-feature-discovery.worker.nodeSelector.gpu=a100"]
    chart = ["gpu-operator", "--repo", lab.mirror.variables["gpu_operator_chart_repo"], "--set", ",".join(values)]
    chart.append("--show-only=templates/device-plugin.yaml")
    manifest = lab.controller([tools.binary("helm"), "template", *chart], check=True).stdout
    config = "/etc/nvidia-container-runtime/config.toml"
    lab.on(A100, f"sed -i.default -e '/^#accept/{{s/^#//; s/false/true/; /unprivileged/s/true/false/}}' {config}")
    try:
        lab.kubectl(GATEWAY, "label", "node/a100", "gpu=a100")
        lab.kubectl(GATEWAY, "apply", "--filename=-", input=manifest)
        allocatable = r"-o=jsonpath={.status.allocatable.nvidia\.com/gpu}"
        eventually(lambda: lab.kubectl(GATEWAY, "get", "node/a100", allocatable).stdout == "2")
        assert visible_gpus(lab, "asks-for-none", env=EVERY_GPU) == []
        assert len(visible_gpus(lab, "asks-for-one", gpus=1, env=EVERY_GPU)) == 1
    finally:
        lab.on(A100, f"mv {config}.default {config}")


@pytest.fixture(scope="module")
def web(lab, gpu_node):
    return WebPods(lab, GATEWAY).start()


def test_pods_talk_once_the_firewall_admits_vxlan(lab, web):
    lab.on(GATEWAY, "ufw allow from 10.42.0.0/16")
    eventually(lambda: web.fetches("gw", "gw") and web.fetches("a100", "a100"))
    assert not web.fetches("a100", "gw")
    lab.on(GATEWAY, "ufw allow 8472/udp")
    web.assert_all_talk("gw", "a100")
    assert web.run("a100", "cat /sys/class/net/eth0/mtu") == "1450"
    assert "404" in web.run("a100", f"wget -O- {lab.mirror.variables['nvidia_toolkit_repo_url']}/none")


def test_a_policy_bites_except_where_the_kernel_has_no_ipset(lab, web):
    kernels.install(lab, A100, without=["ip_set"])
    assert "not found" in lab.on(A100, "modprobe ip_set", check=False).stderr
    lab.on(A100, "systemctl restart k3s")
    assert "Skipping network policy controller start" in journal(lab, A100)
    web.apply("networking.k8s.io/v1", "NetworkPolicy", {"podSelector": {}})
    eventually(lambda: "refused" in web.run("a100", "timeout 3 wget -qO/dev/null {gw}"), timeout=20)
    assert web.fetches("gw", "a100")


def test_a_server_is_ready_before_its_kubelet_fails_and_then_exits_with_0(lab, agent_config):
    k3s_faults.slow_import(lab, GATEWAY, 1)
    start_k3s(lab, GATEWAY, "server", {**SERVER, "kubelet-arg": ["no-such-flag=1"]}, wait=False)
    eventually(lambda: "k3s.service: Deactivated successfully" in journal(lab, GATEWAY))
    marks = [
        "Started k3s.service",
        r'level=error msg="Shutdown request received: \"kubelet exited: failed to parse kubelet flag: unknown flag',
        'err="context canceled"',
    ]
    places = [journal(lab, GATEWAY).rindex(mark) for mark in marks]
    assert places == sorted(places)
