import json
from dataclasses import asdict

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._input import variables
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import (
    addresses,
    config,
    config_keys,
    labels,
    plan,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.preflight import checks
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.node.trees import NETWORK, ROCKY, blocking, facts_of

V34, V35 = "v1.34.3+k3s1", "v1.35.0+k3s1"


def request(**changes):
    defaults = dict.fromkeys(plan.Request.__dataclass_fields__) | {
        "role": "server",
        "node_name": "gw",
        "ssh_address": "8.8.4.10",
        "api_address": "8.8.4.10",
        "schedulable": False,
        "version": "stable",
        "config": {},
        "device": {},
        "peers": [],
        "server_states": {"gw": None},
        "server_addresses": [],
        "network": {},
        "manage_firewall": True,
    }
    return plan.Request(**defaults | changes)


@pytest.fixture
def bare(tmp_path):
    return facts_of(tmp_path)


def running(facts, made, **k3s):
    state = {"joined": True, "version": V34, "role": made.role, "config": made.config, "ca_hash": "ours"}
    return facts | {"k3s": facts["k3s"] | state | k3s}


def plan_agent(facts, server_facts, server_config=None, **changes):
    server = plan.plan_node(request(config=server_config or {}), server_facts, None)
    agent = request(role="agent", schedulable=True, **changes)
    return plan.plan_node(agent, facts, plan.Server(server.config, server_facts["k3s"]))


def test_a_gateway_keeps_the_cluster_on_its_private_side(bare):
    made = plan.plan_node(request(), bare, None)
    assert made.findings == []
    assert made.config == {
        "node-name": "gw",
        "node-ip": ["192.168.7.1"],
        "flannel-iface": "eth1",
        "advertise-address": "192.168.7.1",
        "tls-san": ["8.8.4.10"],
        "cluster-cidr": ["10.42.0.0/16"],
        "service-cidr": ["10.43.0.0/16"],
        "kube-apiserver-arg": ["runtime-config=admissionregistration.k8s.io/v1=true"],
        "secrets-encryption": True,
        "kube-proxy-arg": ["nodeport-addresses=primary"],
    }


def test_one_config_serves_a_whole_cluster(bare):
    shared = {"disable": "traefik", "https-listen-port": "7443", "debug": "Yes"}
    agent = plan_agent(bare, bare, shared | {"pause-image": "mirror/pause"}, config=shared)
    assert agent.findings == []
    assert agent.config.keys() <= config_keys.OF_ROLE["agent"]
    assert [agent.config[key] for key in ("server", "debug", "pause-image")] == [
        "https://192.168.7.1:7443",
        True,
        "mirror/pause",
    ]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"config": {"Node_IP": "x"}}, "Did you mean node-ip?"),
        ({"config": {"token": "x"}}, "The role makes the tokens"),
        ({"config": {"write-kubeconfig-mode": 0o644}}, "Quote the mode"),
        ({"config": {"kubelet-arg": {"v": 2}}}, "name=value"),
        ({"config": {"cluster-cidr": "10.42.0.1/16"}}, "host bits"),
        ({"config": {"debug": "maybe"}}, "true or false"),
        ({"config": "disable=traefik"}, "k3s_config is not a dictionary"),
        ({"registries": ["docker.io"]}, "k3s_registries is not a dictionary"),
        ({"node_labels": {"ver": 1.10}}, "Quote it"),
        ({"version": "banana"}, "k3s_version is 'banana'"),
        ({"version": 1.3}, "k3s_version is 1.3"),
        ({"node_ip": "192.168.7.9"}, "no interface has 192.168.7.9"),
        ({"node_name": "my_box"}, "k3s_node_name"),
        ({"node_labels": {"a b": "c"}}, "k3s_node_labels"),
        ({"node_taints": ["gpu=yes:Never"]}, "NoSchedule"),
        ({"api_allowed_cidrs": "office"}, "'office'"),
        ({"proxy": "proxy:3128"}, "not a URL"),
        ({"registries": {"mirror": {}}}, "unknown section mirror"),
    ],
)
def test_bad_variables_are_findings(bare, changes, expected):
    (finding,) = blocking(plan.plan_node(request(**changes), bare, None).findings)
    assert expected in finding


def test_variables_given_as_text_mean_the_same(bare):
    given = {"config": {"disable": ["traefik"]}, "node_labels": {"a": "b"}, "node_taints": ["a=b:NoSchedule"]}
    given |= {"api_allowed_cidrs": ["198.51.100.0/24"], "registries": {}}
    as_text = request(**{name: json.dumps(value) for name, value in given.items()})
    assert plan.plan_node(as_text, bare, None) == plan.plan_node(request(**given), bare, None)
    assert plan.secret_texts(as_text, [])["registries"] == ""


def test_a_devices_own_labels_reach_its_node_unless_a_variable_says_otherwise(bare):
    made = plan.plan_node(request(device={"labels": {"duty": "cam", "floor": "1"}}, node_labels="floor=2"), bare, None)
    assert made.node["labels"] == {"duty": "cam", "floor": "2", labels.SERVICE_LB: "false"}


def test_a_newer_key_can_be_allowed(bare):
    made = plan.plan_node(request(config={"new-flag": 1}, config_extra_keys="new-flag"), bare, None)
    assert (made.findings, made.config["new-flag"]) == ([], 1)


def test_a_plan_holds_no_secret(bare):
    asked = request(
        config={"etcd-s3-secret-key": "hunter2"}, proxy="http://me:hunter2@p:1", registries={"configs": "hunter2"}
    )
    assert "hunter2" not in str(asdict(plan.plan_node(asked, bare, None)))
    assert ["hunter2" in text for text in plan.secret_texts(asked, []).values()] == [True] * 3
    assert variables.proxy_variables(asked.proxy, []) == {}


@pytest.mark.parametrize("asked", ["stable", "v1.34", "v1.3", "1.33", V35])
def test_a_running_cluster_keeps_its_version(bare, asked):
    made = plan.plan_node(request(version=asked), running(bare, plan.plan_node(request(), bare, None)), None)
    assert (made.version, made.needs_binary, blocking(made.findings)) == (V34, False, [])
    assert bool(made.findings) == (asked not in ("stable", "v1.34"))


def test_a_cluster_whose_binary_is_gone_does_not_follow_the_channel(bare):
    facts = running(bare, plan.plan_node(request(), bare, None), version=None)
    assert "Set k3s_version" in blocking(plan.plan_node(request(), facts, None).findings)[0]
    assert plan.plan_node(request(version=V34), facts, None).findings == []


def test_ranges_are_kept_when_left_out_and_cannot_change(bare):
    facts = running(bare, plan.plan_node(request(config={"cluster-cidr": "10.60.0.0/16"}), bare, None))
    assert plan.plan_node(request(), facts, None).config == facts["k3s"]["config"]
    changed = plan.plan_node(request(config={"cluster-cidr": "10.61.0.0/16"}), facts, None)
    assert [finding.code for finding in changed.findings] == ["conflict"]


@pytest.mark.parametrize(
    ("k3s", "expected"),
    [
        ({"ca_hash": "theirs"}, "another cluster"),
        ({"role": "server"}, "is a K3s server"),
        ({"foreign_files": ["/etc/systemd/system/k3s-agent.service"]}, "another installer"),
    ],
)
def test_a_device_is_never_taken_from_elsewhere(bare, k3s, expected):
    server = running(bare, plan.plan_node(request(), bare, None))
    agent = plan_agent(running(bare, plan_agent(bare, server), **k3s), server)
    assert expected in blocking(agent.findings)[0]


@pytest.mark.parametrize(("machine", "build"), [("aarch64", "arm64"), ("armv7l", "armhf"), ("armv6l", None)])
def test_architectures(bare, machine, build):
    made = plan.plan_node(request(), bare | {"machine": machine}, None)
    assert (made.architecture, bool(made.findings)) == (build, build is None)


def test_selinux_and_old_iptables_get_their_settings(tmp_path):
    facts = facts_of(tmp_path, ROCKY, {"sys/fs/selinux/enforce": "1"}, network={"iptables": "1.8.4"})
    made = plan.plan_node(request(), facts, None).config
    assert made["selinux"] is made["prefer-bundled-bin"] is True


def test_cgroup_v1_needs_the_kubelets_consent_from_1_35():
    assert config.for_version({}, V34, 1) == config.for_version({}, V35, 2) == {}
    assert config.for_version({"kubelet-arg": ["v=2"]}, V35, 1) == {"kubelet-arg": ["v=2", "fail-cgroupv1=false"]}


@pytest.mark.parametrize("written", ["v1.34.3+k3s1", "1.34.3", " V1.34.3+K3S1 ", "v1.34.3-k3s1", "v1.34.3%2Bk3s1"])
def test_a_version_as_people_write_it(written):
    assert variables.read_version(written) == (V34, [])


def test_a_kubelet_registers_only_with_labels_that_it_accepts():
    wanted = dict.fromkeys(
        [
            "node-role.kubernetes.io/gpu",
            "k8s.io/x",
            "a.node.kubernetes.io/x",
            "topology.kubernetes.io/zone",
            "notk8s.io/x",
        ],
        "1",
    )
    assert labels.for_registration(wanted) == [
        "a.node.kubernetes.io/x=1",
        "notk8s.io/x=1",
        "topology.kubernetes.io/zone=1",
    ]


NAME = st.from_regex(r"[a-z][a-z0-9]{0,5}", fullmatch=True)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(st.dictionaries(NAME, NAME), st.sampled_from([",", ", ", "\r\n"]))
def test_labels_read_the_same_in_every_form(wanted, separator):
    pairs = [f"{key}={value}" for key, value in wanted.items()]
    assert [labels.read_labels("x", form) for form in (wanted, pairs, separator.join(pairs))] == [(wanted, [])] * 3


@given(st.sampled_from(sorted(config_keys.KNOWN)) | st.text(), JSON)
def test_an_agent_never_gets_a_key_that_would_stop_it(key, value):
    cleaned, findings = config.read_user_config({key: value}, "agent", [])
    assert cleaned.keys() <= config_keys.OF_ROLE["agent"]
    assert findings or key.removesuffix("+") in config_keys.KNOWN


def test_ranges_that_overlap_the_site_block_and_a_hidden_route_warns():
    network = NETWORK | {
        "routes": [{"interface": "tun0", "to": "10.0.0.0/8"}, {"interface": "cni0", "to": "10.42.0.0/24"}]
    }
    findings = addresses.overlaps({"cluster-cidr": ["10.42.0.0/16"], "service-cidr": ["172.17.0.0/20"]}, network, [])
    assert [(finding.problem, finding.blocking) for finding in findings] == [
        ("cluster-cidr 10.42.0.0/16 hides part of the route to 10.0.0.0/8", False),
        ("service-cidr 172.17.0.0/20 overlaps 172.17.0.0/16, which is in use", True),
    ]


@pytest.mark.parametrize(
    ("device", "expected"), [(1050, None), (1159, None), (1200, "100 s ahead"), (0, "1000 s behind")]
)
def test_a_clock_is_judged_against_the_time_that_gathering_took(device, expected):
    findings = checks.check_clock(device, earliest=1000, latest=1100, tolerance=60)
    assert [expected in finding.problem for finding in findings] == [True] * bool(expected)


def test_a_pis_cmdline_stays_one_line_and_is_mended_once(tmp_path):
    pi = {"proc/device-tree/model": "Raspberry Pi 5\0", "sys/fs/cgroup/cgroup.controllers": "cpuset cpu"}
    facts = facts_of(tmp_path, pi, {"boot/firmware/cmdline.txt": "rootwait cgroup_disable=memory\r\n"})
    mended = checks.pi_cmdline(facts)
    assert mended == "rootwait cgroup_enable=cpuset cgroup_memory=1 cgroup_enable=memory\n"
    assert checks.pi_cmdline(facts_of(tmp_path, pi, {"boot/firmware/cmdline.txt": mended})) == mended
    assert blocking(checks.check_cgroups(facts, allow_reboot=False)) == []
    assert "memory cgroup is off" in blocking(checks.check_cgroups(facts | {"raspberry_pi": None}, False))[0]


@pytest.mark.parametrize(
    ("answers", "in_play", "ufw", "expected"),
    [
        ({"6443": "open"}, False, None, None),
        ({"6443": "closed"}, True, None, None),
        ({"6443": "silent", "22": "open"}, True, {"rules": []}, None),
        ({"6443": "closed"}, False, None, "nothing listens"),
        ({"6443": "silent", "22": "open"}, False, {"rules": []}, "drops the traffic"),
        ({"6443": "silent", "22": "silent"}, True, None, "does not answer"),
    ],
)
def test_reach_to_the_server(answers, in_play, ufw, expected):
    agent = plan.Plan([], "agent", server_config={"advertise-address": "s"})
    findings = checks.check_reach(agent, answers, {"firewall": {"ufw": ufw}}, in_play)
    assert [expected in finding.problem for finding in findings] == [True] * bool(expected)
