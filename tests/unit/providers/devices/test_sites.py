import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Findings, Place
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.unnamed_profiles import implied_by
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices.model import Device
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices.sites import Access, settle
from hypothesis import given
from hypothesis import strategies as st

from .sites import bare_profile, gateway, hosts_of, load, only_fault, profile, worker

SECOND_GATEWAY = {"name": "gw2", "ip": "192.0.2.2", "publicIp": "203.0.113.2"}


def test_a_gateway_serves_and_its_workers_run_the_workloads(tmp_path):
    configs = {"vcpus": "8", "price": 0, "gpu": {"count": 1.3, "unit": "TFLOPS", "enabled": "yes"}}
    camera = worker(zone="Yard", publicIp="203.0.113.9", configs=configs, labels={"a.example/b": "c"})
    hosts = hosts_of(tmp_path, [camera, gateway(settings={"ssh-port": 2222}), profile()])

    assert (hosts["gw"]["ansible_host"], hosts["gw"]["ansible_port"]) == ("203.0.113.1", 2222)
    assert hosts["gw"]["k3s_node_ip"] == "192.0.2.1"
    assert {"k3s_role": "server", "schedulable": False, "zone": "hall"}.items() <= hosts["gw"][
        "accelfleet_device"
    ].items()
    assert hosts["w1"]["ansible_host"] == "192.0.2.11"
    assert "ansible_port" not in hosts["w1"]
    assert hosts["w1"]["accelfleet_device"] == {
        "name": "w1",
        "provider": "mill",
        "platform": "baremetal",
        "region": "north",
        "zone": "yard",
        "type": "worker",
        "private_ip": "192.0.2.11",
        "public_ip": "203.0.113.9",
        "gateway": "gw",
        "cluster": "mill",
        "k3s_role": "agent",
        "schedulable": True,
        "labels": {"a.example/b": "c"},
        "configs": {"vcpus": 8, "price": "0", "gpu": {"count": 1.3, "unit": "TFLOPS", "enabled": True}},
    }


@pytest.mark.parametrize(
    ("devices", "schedulable"),
    [
        ([gateway()], True),
        ([gateway(settings={"schedulable": False})], False),
        ([gateway(settings={"schedulable": "true"}), worker()], True),
        ([gateway(), worker(settings={"cluster": "other", "k3s_role": "server"})], True),
    ],
)
def test_when_a_gateway_is_schedulable(tmp_path, devices, schedulable):
    assert hosts_of(tmp_path, [profile(), *devices])["gw"]["accelfleet_device"]["schedulable"] is schedulable


def test_the_marked_gateway_is_the_way_in(tmp_path):
    marked = gateway(**SECOND_GATEWAY, settings={"jump": True})
    hosts = hosts_of(tmp_path, [profile(), gateway(), marked, gateway("gw3", "192.0.2.3", publicIp=""), worker()])
    gateways = {name: host["accelfleet_device"]["gateway"] for name, host in hosts.items()}
    assert gateways == {"gw": None, "gw2": None, "gw3": "gw2", "w1": "gw2"}


def test_a_site_without_a_gateway_is_reached_directly(tmp_path):
    hosts = hosts_of(tmp_path, [profile(), worker(settings={"k3s-role": "server"}, publicIp="203.0.113.9")])
    assert hosts["w1"]["ansible_host"] == "203.0.113.9"
    assert "ProxyCommand" not in hosts["w1"]["ansible_ssh_common_args"]


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([worker(ip="x.y.z.w")], "privateIp 'x.y.z.w' is not a device's IP address"),
        ([worker(ip="192.0.2.5/24")], "with no mask"),
        ([worker(ip="0.0.0.0")], "is not a device's IP address"),
        ([worker(ip="fe80::1%$(id)")], "is not a device's IP address"),
        ([worker(ip=None)], "privateIp is missing"),
        ([worker(ip=["192.0.2.5"])], "must be a single value"),
        ([worker(site="mil")], "unknown profile mil. Did you mean mill?"),
        ([worker(zone="roof")], "unknown zone roof. Use one of profile mill's: hall, yard"),
        ([worker("GW")], "gw has the name of gw (site.yaml, document 2"),
        ([worker(ip="192.0.2.1")], "w1 has the address 192.0.2.1 of gw"),
        ([worker("under_score")], "cannot name a Kubernetes node"),
        ([worker(type="router")], "Use gateway or worker"),
        ([worker(ip=None, privatIp="192.0.2.5")], "unknown field 'spec.deviceSpec.privatIp'. Did you mean privateIp?"),
        ([worker(private_ip="192.0.2.5")], "given twice"),
        ([worker(auth={"username": "-oProxyCommand=id"})], "is not a login name"),
        ([worker(auth="ops")], "auth must be a mapping"),
        ([worker(labels={"duty": "two words"})], "'two words' is not allowed"),
        ([worker(labels={"accelfleet.io/cluster": "x"})], "Move it to annotations"),
        ([worker(settings={"clustre": "mill"})], "Did you mean cluster?"),
        ([worker(settings={"cluster": "../x"})], "'../x' is not allowed"),
        ([worker(settings={"cluster": "other"})], "cluster other of w1 has no server"),
        ([worker(settings={"ssh-port": 70000})], "is not a port"),
        ([worker(settings={"host-key": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAB"})], "is not one public host key"),
        ([worker(settings={"jump": True})], "cannot be the way in"),
        ([gateway(**SECOND_GATEWAY)], "several gateways (gw, gw2), and none is marked"),
        ([gateway("gw2", "192.0.2.2", settings={"jump": True})], "public address 203.0.113.1 and SSH port"),
        ([{**worker(), "kind": "DeviceNodes"}], "Write `kind: DeviceNode`"),
        ([{**profile("x"), "kind": "ProfileProvider"}], "Did you mean ProviderProfile?"),
        ([profile()], "profile mill is also declared in site.yaml, document 1"),
        ([bare_profile(name="x", zones=None, zoens=[{"name": "a"}])], "Did you mean zones?"),
    ],
)
def test_one_slip_is_one_fault_with_its_place(tmp_path, documents, expected):
    fault = only_fault(tmp_path, [profile(), gateway(), *documents])
    assert fault.startswith("site.yaml, document 3, line ")
    assert expected in fault


def test_a_faulty_device_is_still_checked_against_the_others(tmp_path):
    _, findings = load(tmp_path, [profile(), gateway(publicIp="x.y.z.w", zone="roof"), worker(ip="192.0.2.1")])
    assert len(findings.faults) == 3
    assert all(any(part in fault for fault in findings.faults) for part in ("x.y.z.w", "roof", "has the address"))


def test_two_marked_gateways_are_a_fault(tmp_path):
    marked = {"settings": {"jump": True}}
    assert "each is marked" in only_fault(tmp_path, [profile(), gateway(**marked), gateway(**SECOND_GATEWAY, **marked)])


def test_sites_share_addresses_unless_they_share_a_cluster(tmp_path):
    first = [profile(), profile("dock"), gateway(), worker(), gateway("gw2", "192.0.2.2", site="dock")]
    assert len(hosts_of(tmp_path, [*first, worker("w2", site="dock")])) == 4
    assert "Within a cluster" in only_fault(tmp_path, [*first, worker("w2", site="dock", settings={"cluster": "mill"})])


def test_a_disabled_zone_is_left_out_with_a_warning(tmp_path):
    zones = [{"name": "hall", "defaultZone": True}, {"name": "yard", "enabled": False}]
    hosts, findings = load(tmp_path, [profile(zones=zones), gateway(), worker(zone="yard")])
    assert (list(hosts), findings.faults) == (["gw"], [])
    assert "w1 is left out" in findings.warnings[0]


@pytest.mark.parametrize("documents", [[], [profile()], [profile(enabled=False), gateway()]])
def test_no_devices_is_a_fault(tmp_path, documents):
    assert "there are no devices" in only_fault(tmp_path, documents)


@pytest.mark.parametrize(
    "files",
    [
        {"a.yaml": [bare_profile()], "b.yaml": [gateway()]},
        {"profiles/mill.yaml": [bare_profile()], "profiles/x.yaml": [bare_profile()], "b.yaml": [gateway()]},
        {"p/a.yaml": [bare_profile(metadata={"name": "mill"})], "b.yaml": [gateway()]},
        {"a.yaml": [bare_profile(), gateway()], "b.yaml": [bare_profile(region="south"), gateway("x", site="dock")]},
        {"p/mill.yaml": [bare_profile()], "cloud.yaml": [bare_profile(region="south")], "b.yaml": [gateway()]},
    ],
)
def test_a_bare_profile_finds_its_name(tmp_path, files):
    assert hosts_of(tmp_path, files)["gw"]["accelfleet_device"]["region"] == "north"


@given(st.permutations([profile(), gateway(), gateway(**SECOND_GATEWAY, settings={"jump": True}), worker()]))
def test_the_order_of_documents_does_not_matter(tmp_path_factory, documents):
    folder = tmp_path_factory.mktemp("order")
    assert hosts_of(folder, documents) == hosts_of(folder, sorted(documents, key=repr))


def test_a_cloud_node_whose_machine_is_gone_is_left_out_with_those_behind_it():
    def device(name, site, kind, ip, **fields):
        return Device(Place("store"), name, site, kind, ip, "ops", **fields)

    devices = [
        device("gw", "a", "gateway", "192.0.2.1"),
        device("gone", "a", "worker", "", instance_id="i-1"),
        device("gone-gw", "b", "gateway", "", instance_id="i-2"),
        device("behind", "b", "worker", "192.0.2.2"),
    ]
    findings = Findings()
    members = settle(implied_by(devices, ()), devices, Access({}), findings)
    assert ([member.device.name for member in members], findings.faults) == (["gw"], [])
    assert "behind is left out: the machine of gone-gw is gone" in findings.warnings[2]
