"""Situations that owners report, from the devices' files to the plan and back."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.adoption import k3s_ansible
from ansible_collections.accelfleet.core.plugins.module_utils._kube import node_metadata
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout
from ansible_collections.accelfleet.core.plugins.module_utils._roles.backup import unadopted
from ansible_collections.accelfleet.core.plugins.module_utils._roles.restore import config as restoring
from ansible_collections.accelfleet.core.plugins.module_utils._roles.restore.model import Host

from tests.lab.install_script import UNIT

from ..test_plan import V34
from . import judge
from .devices import SECRET, Device, network, planned, said

ENV = "/etc/systemd/system/k3s.service.env"
JOIN = f"--server https://192.168.1.1:6443 --token {SECRET}"
DUAL = {"cluster-cidr": "10.42.0.0/16,fd42::/56", "service-cidr": "10.43.0.0/16,fd43::/112"}


@pytest.fixture
def device(tmp_path):
    def make(number, role="agent", families=(True, False), **variables):
        return Device(tmp_path / str(number), role, network(number, *families), f"box-{number}", variables)

    return make


def settings_of(device):
    return judge.running(device.root, device.role, device.hostname).settings


def adopt(**devices):
    plan = planned(**devices)
    assert plan.failures == {}
    return {name: device.apply(plan, name) for name, device in devices.items()}


def of_k3s_ansible(device, **theirs):
    translated = k3s_ansible.translate(theirs, device.role, ["192.168.1.1"])
    device.variables = {**translated.variables, "accelfleet_k3s_ansible": True}
    return device


def test_variables_that_k3s_ignores_are_named(device):
    server = device(1, "server").by_script(tree={ENV: "K3S_DISABLE=traefik\nK3S_AGENT_HTTP_PROXY_ALLOWED=true\n"})
    assert "its unit sets K3S_DISABLE, which K3s does not read" in said(planned(s=server), "s")


def test_a_variable_that_asks_for_a_setting_gets_it(device):
    server = device(1, "server", k3s_steer_pods=True).by_script()
    adopt(s=server)
    assert "MutatingAdmissionPolicy" in str(settings_of(server)["kube-apiserver-arg"])


def test_an_outdated_token_in_the_environment_stays_overridden(device):
    server = device(1, "server").by_script(f"--token {SECRET}", {ENV: "K3S_TOKEN=outdated\n"})
    adopt(s=server)
    assert judge.running(server.root, "server", "").password == f"{SECRET} {SECRET}"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"k3s_proxy": "http://p:1"}, "which also sets CONTAINERD_LOG_LEVEL."),
        ({"k3s_config": {"debug": None}}, "drops debug, but its unit sets K3S_DEBUG"),
    ],
)
def test_a_variable_that_the_environment_would_thwart_is_refused(device, variables, expected):
    environment = "K3S_DEBUG=true\nhttps_proxy=http://old:1\nCONTAINERD_LOG_LEVEL=debug\n"
    assert expected in planned(s=device(1, "server", **variables).by_script(tree={ENV: environment})).failures["s"].msg


def test_a_new_flannel_iface_does_not_move_the_address_that_k3s_chose(device):
    server = device(1, "server", k3s_config={"flannel-iface": "eth1"}, k3s_node_ip="192.168.7.1").by_script()
    assert "is 192.168.7.1, but this node keeps its address 192.168.1.1" in said(planned(s=server), "s")
    adopt(s=server)
    assert settings_of(server)["node-ip"] == ["192.168.1.1"]
    assert adopt(s=server) == {"s": {}}


def test_what_the_other_installer_writes_after_an_adoption_is_adopted_in_turn(device):
    server = device(1, "server").by_script(f"--disable traefik --etcd-s3-secret-key {SECRET}")
    adopt(s=server)
    before = settings_of(server.by_script("--disable servicelb"))
    adopt(s=server)
    assert settings_of(server) == before and before["disable"] == ["traefik", "servicelb"]
    assert adopt(s=server) == {"s": {}}


def test_a_killed_adoption_is_finished_as_it_began(device):
    server = device(1, "server").by_script("--disable traefik", {f"{layout.CONFIG}.d/a.yaml": "disable+: [coredns]\n"})
    before = settings_of(server)
    adopt(s=server)
    adopt(s=server.by_script("--disable traefik"))
    assert settings_of(server) == before


def test_a_node_that_an_earlier_release_adopted_keeps_what_that_gave_it(device):
    server = device(1, "server", k3s_schedulable=True, k3s_config={"disable": "traefik", "secrets-encryption": None})
    adopt(s=server)
    theirs = UNIT.format(unit="k3s", role="server", arguments="") + "\nEnvironment=K3S_DEBUG=true\n"
    copy = {"/hostname": "s", "/etc/systemd/system/k3s.service": theirs, ENV: "K3S_DISABLE=traefik\n"}
    server.write({layout.ORIGINALS + path: text for path, text in copy.items()}).has_run()
    server.variables = {}
    assert adopt(s=server) == {"s": {}}


def test_a_new_server_takes_the_adopted_servers_settings_and_keeps_them(device):
    flags = "--cluster-init --disable traefik --kube-apiserver-arg audit-policy-file=/etc/audit.yaml --docker"
    first = device(1, "server").by_script(flags, datastore="etcd/member")
    second, third = device(2, "server"), device(3, "server")
    assert "which name /etc/audit.yaml" in said(planned(a=first, b=second, c=third), "b")
    adopt(a=first, b=second, c=third)
    for joined in (second, third):
        joined.write({"/var/lib/rancher/k3s/server/token": "x:y"}).has_run(datastore="etcd/member")
    assert settings_of(second)["disable"] == ["traefik"] and "docker" not in settings_of(second)
    assert planned(b=second, c=third).hosts["b"].k3s.config["disable"] == ["traefik"]


def test_a_new_server_is_refused_without_the_secrets_of_the_adopted_ones(device):
    first = device(1, "server").by_script(f"--etcd-s3 --etcd-s3-secret-key {SECRET}")
    plan = planned(a=first, b=device(2, "server"), c=device(3, "server"))
    assert "adopted with etcd-s3-secret-key. Give it in k3s_config" in plan.failures["b"].msg
    assert SECRET not in str(plan)


@pytest.mark.parametrize(
    ("flags", "new_servers", "variables", "labels"),
    [
        ("", 0, {}, ["before-adoption"]),
        ("", 0, {"k3s_backup": False}, []),
        ("--datastore-endpoint=mysql://db", 0, {}, []),
        (None, 0, {}, []),
        (None, 2, {}, ["before-etcd"]),
    ],
)
def test_a_backup_comes_before_an_adoption_and_the_move_to_etcd(device, flags, new_servers, variables, labels):
    first = device(1, "server", **variables)
    if flags is None:
        adopt(a=first)
    first.has_run() if flags is None else first.by_script(flags)
    plan = planned(a=first, **{f"new-{n}": device(2 + n, "server") for n in range(new_servers)})
    assert [step.details["label"] for step in plan.steps if step.tasks == "k3s/backup"] == labels
    assert (plan.steps[0].tasks == "k3s/backup") == bool(labels)
    assert ("no backup is taken" in said(plan, "a")) == ("datastore" in str(flags))


def test_a_backup_from_before_adoption_restores_to_a_bare_device_at_other_addresses(device):
    flags = " ".join(f"--{key}={value}" for key, value in DUAL.items())
    old = device(1, "server", (True, True)).by_script(f"{flags} --disable traefik")
    facts = old.read().facts
    backed_up = unadopted.states({"s": facts["k3s"]}, "s", old.originals(), facts)["s"]["config"]
    manifest = {"node": "box-1", "servers": {"box-1": backed_up}, "datastore": "sqlite"}

    def restored(families):
        fields = {"name": "s", "node_name": "box-1", "facts": device(9, "server", families).read().facts}
        host = Host(**dict.fromkeys(Host.__dataclass_fields__) | fields)
        return restoring.for_hosts(manifest, host, [host], [], V34)

    written = layout.render_config(restored((True, True))[0]["s"])
    assert '\nnode-ip: ["192.168.1.9", "fd01::9"]' in written and '\ndisable: ["traefik"]' in written
    assert "each IP family" in str(restored((True, False))[2][0])


@pytest.mark.parametrize(
    ("families", "config", "expected"),
    [
        ((True, True), DUAL, ["192.168.1.2", "fd01::2"]),
        ((False, True), {}, ["fd01::2"]),
        ((True, True), {"cluster-cidr": "fd42::/56"}, ["fd01::2"]),
        ((True, True), {}, ["192.168.1.2"]),
        ((True, False), {"flannel-iface": "eth1"}, ["192.168.7.2"]),
        ((True, False), DUAL, "the cluster has IPv6 pods"),
        ((True, True), DUAL | {"service-cidr": None}, "differ in their IP families"),
        ((True, False), {"flannel-iface": "eth9"}, "flannel-iface is eth9, which has no address"),
    ],
)
def test_a_new_node_has_the_addresses_that_its_settings_need(device, families, config, expected):
    plan = planned(
        s=device(1, "server", families, k3s_config=config), a=device(2, "agent", families, k3s_config=config)
    )
    if isinstance(expected, str):
        assert expected in plan.failures["s"].msg
        return
    server = plan.hosts["s"].k3s.config
    assert (plan.failures, plan.hosts["a"].k3s.config["node-ip"]) == ({}, expected)
    assert [[":" in it for it in server[key]] for key in ("cluster-cidr", "service-cidr", "node-ip")] == [
        [":" in it for it in expected]
    ] * 3
    assert server["advertise-address"] == server["node-ip"][0]


def test_a_balancers_port_is_not_the_servers(device):
    theirs = {"api_endpoint": "192.168.1.100", "api_port": 8443}
    server = of_k3s_ansible(device(1, "server").by_script(tree={layout.CONFIG: "tls-san: 192.168.1.100\n"}), **theirs)
    server.variables["k3s_api_allowed_cidrs"] = ["10.0.0.0/8"]
    before, new = settings_of(server), of_k3s_ansible(device(2), **theirs)
    assert planned(s=server).notes["api_url"] == "https://192.168.1.100:8443"
    adopt(s=server, a=new)
    assert (settings_of(server), settings_of(new)["server"]) == (before, "https://192.168.1.100:8443")


def test_k3s_ansibles_inventory_asks_for_nothing_that_it_installed(device):
    server = device(1, "server").by_script("--disable traefik", {f"{layout.CONFIG}.d/a.yaml": "disable+: [coredns]\n"})
    (server.root / "var/lib/rancher/k3s").rename(server.root / "disk")
    (server.root / "var/lib/rancher/k3s").symlink_to(server.root / "disk")
    before = settings_of(server)
    adopt(s=of_k3s_ansible(server, extra_server_args="--disable traefik", k3s_server_location=f"{server.root}/disk/"))
    assert settings_of(server) == before
    assert adopt(s=server) == {"s": {}}


@pytest.mark.parametrize(
    "path",
    [
        "/etc/systemd/system/k3s-node.service",
        "/lib/systemd/system/k3s-agent.service",
        "/etc/systemd/system/k3s.service",
    ],
)
def test_k3s_under_another_unit_is_refused_with_the_way_to_rename_it(device, path):
    agent = device(2).write({path: UNIT.format(unit="k3s", role="agent", arguments=JOIN)}).has_run()
    plan = planned(s=device(1, "server").by_script(), a=agent)
    assert [*plan.failures] == ["a"]
    assert f"mv {path} /etc/systemd/system/k3s-agent.service" in plan.failures["a"].msg


def test_a_second_unit_counts_only_if_it_is_in_use(device):
    other = {"/etc/systemd/system/old.service": "[Service]\nExecStart=/opt/k3s --debug server\n"}
    server = device(1, "server").by_script(tree=other)
    assert planned(s=server).failures == {}
    (wants := server.root / "etc/systemd/system/multi-user.target.wants").mkdir()
    (wants / "old.service").symlink_to("/etc/systemd/system/old.service")
    assert "old.service runs a K3s server beside" in planned(s=server).failures["s"].msg


def test_new_nodes_with_one_name_or_address_fail_and_the_others_go_on(device):
    devices = {"s": device(1, "server").by_script(), "old": device(2).by_script(JOIN)}
    devices |= {name: of_k3s_ansible(device(number)) for number, name in enumerate("abcde", 3)}
    devices["a"].hostname, devices["b"].hostname, devices["c"].hostname = "ubuntu", "Ubuntu", "box-2"
    devices["d"].network = devices["s"].network
    plan = planned(**devices)
    assert ([*plan.failures], [*plan.nodes]) == ([*"abcd"], ["s", "old", "e"])
    assert "a, b have the same node-name, ubuntu. Give each its own k3s_node_name" in plan.failures["a"].msg
    assert "s, d have the same node-ip, 192.168.1.1" in plan.failures["d"].msg


@pytest.mark.parametrize(
    ("token", "differs"), [(SECRET, False), (f"K10{'b' * 64}::server:{SECRET}", False), ("n3w", True)]
)
def test_a_token_that_a_running_cluster_does_not_take_is_never_passed_over(device, token, differs):
    plan = planned(s=device(1, "server", k3s_token=token).by_script())
    assert ("keeps another token" in said(plan, "s"), plan.failures) == (differs, {})
    assert token not in said(plan, "s")


def test_the_owners_labels_and_lifted_taints_stay(device):
    place = {"provider": "bern", "zone": "ours"}
    server = device(1, "server", accelfleet_device=place).by_script("--node-taint gpu=yes:NoExecute")
    wanted = planned(s=server).nodes["s"]
    theirs = {"svccontroller.k3s.cattle.io/enablelb": "false", "topology.kubernetes.io/zone": "theirs"}
    node = {"metadata": {"labels": theirs, "resourceVersion": "1"}, "spec": {}}
    fields = (wanted[name] for name in ("labels", "taints", "default_labels"))
    patch = node_metadata.patch_for(node, node_metadata.Wanted(*fields), "k3s")
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({"accelfleet.io/site": "bern"}, [])


def test_a_cni_of_the_users_gets_its_ports(device):
    variables = {"k3s_config": {"flannel-backend": "none"}, "k3s_extra_ports": "4789/UDP, 179/tcp"}
    plan = planned(s=device(1, "server", **variables))
    assert plan.hosts["s"].k3s.extra_ports == ["4789/udp", "179/tcp"]
    assert plan.steps[-1].details == {"own_cni": True}
    with_agent = planned(s=device(1, "server", **variables), a=device(2))
    assert [*with_agent.failures] == ["a"] and "disable-network-policy" in with_agent.failures["a"].msg
    assert "holds '179'" in planned(s=device(1, "server", k3s_extra_ports=["179"])).failures["s"].msg


def test_the_diff_says_where_comments_and_drop_ins_go_without_showing_them(device):
    tree = {layout.CONFIG: f"debug: true # {SECRET}\n", f"{layout.CONFIG}.d/50-bob.yaml": "kubelet-arg+: [v=2]\n"}
    server = device(1, "server").by_script(tree=tree)
    unit = layout.under(server.root, layout.unit_path("server"))
    unit.write_text(f"{unit.read_text()}\n; {SECRET}\n")

    diff = adopt(s=server)["s"]

    kept = "kept in /etc/rancher/k3s/before-accelfleet)\n"
    assert diff["50-bob.yaml"] == (f"(merged into config.yaml, and {kept}", "")
    assert all(diff[name][0].startswith(f"# (comments, {kept}") for name in ("config.yaml", "k3s.service"))
    assert SECRET not in str(diff)

    unit.write_text(f"{unit.read_text()}# A later edit\n")
    before, after = adopt(s=server)["s"]["k3s.service"]
    assert before == f"# (comments)\n{after}"


def test_the_diff_names_no_comments_where_there_are_none(device):
    server = device(1, "server").by_script(tree={layout.CONFIG: "token: a#b\n"})
    assert "comments" not in adopt(s=server)["s"]["config.yaml"][0]
