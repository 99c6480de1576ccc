import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import toolkit

from tests.unit.node.trees import A100, NVSWITCH, ORIN, ROCKY, SECURE_BOOT, blocking, dpkg, pci

from .hosts import INSTALLED, LOADED, MARK, cards, plan_for, recorded, system, toolkit_packages, warnings

OPEN = ("nvidia-open", "580.95.05-1", "install")
DISTRIBUTIONS = ("nvidia-driver-580", "580.95.05-0ubuntu1", "install")


def test_a_bare_ubuntu_host_gets_the_pinned_branch_and_toolkit(tmp_path):
    plan = plan_for(tmp_path, A100, dpkg(("linux-image-generic", "6.8", "install")))
    assert plan.findings == []
    assert plan.driver_source.url == "https://cuda.example/repos/ubuntu2404/x86_64"
    assert plan.driver_transactions == [
        ["nvidia-driver-pinning-580", "linux-headers-6.8.0-1", "linux-headers-generic"],
        ["nvidia-open"],
    ]
    assert [name.partition("=")[2] for name in plan.toolkit] == ["1.20.0-1"] * 4


def test_only_the_running_kernels_headers_are_required_and_none_is_made_up(tmp_path):
    images = ("virtual", "extra-virtual", "extra-virtual-hwe-24.04", "amd64-dbg", "unsigned-generic", "odd")
    packages = dpkg(*((f"linux-image-{name}", "6.8", "install") for name in images))
    plan = plan_for(tmp_path, A100, packages, boot={"next_kernel": "6.8.0-2"})
    assert plan.build_packages == ["linux-headers-6.8.0-1"]
    assert plan.optional == ["linux-headers-virtual", "linux-headers-odd", "linux-headers-6.8.0-2"]
    assert plan.driver_transactions[0][1:] == plan.build_packages + plan.optional


def test_rhel_gets_the_module_stream(tmp_path):
    plan = plan_for(tmp_path, A100, ROCKY, machine="aarch64")
    assert plan.driver_source.key_url == "https://cuda.example/repos/rhel9/sbsa/D42D0685.pub"
    assert plan.driver_transactions == [["kernel-devel-6.8.0-1", "@nvidia-driver:580-open"], ["nvidia-open-580.*"]]
    assert plan.toolkit[0] == "nvidia-container-toolkit-1.20.0-1"


@pytest.mark.parametrize(
    ("release", "headers"),
    [
        ("5.15.0-300.el9uek.x86_64", "kernel-uek-devel-5.15.0-300.el9uek.x86_64"),
        ("5.14.0-503.el9.aarch64+64k", "kernel-64k-devel-5.14.0-503.el9.aarch64"),
    ],
)
def test_other_kernels_of_rhel_have_their_own_headers(tmp_path, release, headers):
    assert plan_for(tmp_path, A100, ROCKY, kernel={"release": release}).build_packages == [headers, "dkms"]


@pytest.mark.parametrize(("name", "version"), [("debian", "13"), ("ubuntu", "26.04")])
def test_the_newest_systems_start_at_a_later_branch(tmp_path, name, version):
    plan = plan_for(tmp_path, A100, system(name, version))
    assert (plan.findings, plan.driver_transactions[0][0]) == ([], "nvidia-driver-pinning-595")


def test_someone_elses_driver_is_neither_replaced_nor_held(tmp_path):
    plan = plan_for(tmp_path, A100, LOADED, SECURE_BOOT, dpkg(OPEN), nvidia=INSTALLED)
    assert (plan.findings, plan.driver_transactions, plan.hold) == ([], [], [])


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("record", [(), ("nvidia-driver-pinning-580", "nvidia-open", "dkms")], ids=["none", "begun"])
@pytest.mark.parametrize("packages", [dpkg(DISTRIBUTIONS), {}], ids=["packaged", "runfile"])
def test_the_mark_of_a_try_that_failed_makes_no_driver_ours(tmp_path, packages, record, allowed):
    trees = (A100, MARK, LOADED, packages, recorded(*record))
    plan = plan_for(tmp_path, *trees, nvidia=INSTALLED, asked={"install_driver": allowed})
    assert (plan.findings, plan.driver_transactions, plan.hold) == ([], [], [])


def test_our_half_installed_driver_is_finished(tmp_path):
    part = ("nvidia-kernel-open-dkms", "580.95.05-1", "install")
    begun = (A100, NVSWITCH, MARK, recorded(OPEN[0], part[0]))
    assert plan_for(tmp_path, *begun).driver_transactions
    assert plan_for(tmp_path, nvidia=INSTALLED, dpkg_interrupted=True).driver_transactions
    assert plan_for(tmp_path, dpkg(part), nvidia=INSTALLED).driver_transactions
    plan = plan_for(tmp_path, dpkg(OPEN, ("libnvidia-egl", "1.1-1", "install")), nvidia=INSTALLED)
    assert (plan.fabric_manager, plan.hold) == (["nvidia-fabricmanager=580.95.05-*"], ["nvidia-open"])


def test_a_module_that_is_loaded_but_has_no_file_is_no_driver(tmp_path):
    plan = plan_for(tmp_path, A100, LOADED, asked={"driver_branch": "595"})
    assert plan.driver_transactions[0][0] == "nvidia-driver-pinning-595"
    assert "580.95.05 is loaded but not installed" in warnings(plan)[0]
    after = plan_for(tmp_path, MARK, dpkg((OPEN[0], "595.91.07-1", "hold")), nvidia={"driver_installed": "595.91.07"})
    assert after.reboot == "driver 580.95.05 is loaded, but 595.91.07 is installed"
    # The run after one that stopped for the reboot.
    for joined in (False, True):
        later = {"nvidia": {"driver_installed": "595.91.07"}, "k3s": {"joined": joined}}
        again = plan_for(tmp_path, asked={"allow_reboot": True}, **later)
        assert (again.reboot is None, bool(blocking(again.findings))) == (joined, joined)


def test_a_driver_that_a_container_has_loaded_is_left_alone(tmp_path):
    operators = {"run/nvidia/driver/usr/bin/nvidia-smi": "", "usr/local/nvidia/toolkit/nvidia-container-runtime": ""}
    plan = plan_for(tmp_path, A100, NVSWITCH, LOADED, operators)
    assert (plan.due, plan.cards, blocking(plan.findings)) == (False, 1, [])


@pytest.mark.parametrize(
    ("nvidia", "boot", "expected"),
    [
        ({}, {"next_kernel": "6.8.0-2"}, "kernel 6.8.0-2 is installed and has no NVIDIA module"),
        ({"nouveau_at_boot": True}, {}, "nothing bars nouveau"),
    ],
)
def test_a_driver_that_the_next_boot_would_lose_gets_a_warning(tmp_path, nvidia, boot, expected):
    (warning,) = warnings(plan_for(tmp_path, A100, LOADED, nvidia=INSTALLED | nvidia, boot=boot))
    assert expected in warning


def test_a_repository_that_the_host_knows_is_not_added_again(tmp_path):
    line = "deb [signed-by=/other.gpg] https://toolkit.example/stable/deb/$(ARCH) /\n"
    assert plan_for(tmp_path, A100, {"etc/apt/sources.list.d/nvidia-docker.list": f"# {line}"}).toolkit_source
    assert plan_for(tmp_path, {"etc/apt/sources.list.d/nvidia-docker.list": line}).toolkit_source is None


def test_a_jetson_gets_jetpacks_toolkit_and_nothing_else(tmp_path):
    name = ["nvidia-container-toolkit"]
    expected = toolkit.Plan("jetson", cards=1, missing=name, toolkit=name, make_default=True, due=True)
    assert plan_for(tmp_path, ORIN) == expected


JETPACK_4 = {"etc/nv_tegra_release": "# R32 (release), REVISION: 7.4, GCID: 1\n"}
B200 = cards("B200") | pci("05:00.0", "15b3", "1021", "020700") | {"sys/bus/pci/devices/0000:05:00.0/vpd": "\x82SW_MNG"}
MANAGER = {"usr/bin/nv-fabricmanager": ""}


@pytest.mark.parametrize(
    ("trees", "asked", "expected"),
    [
        ([A100, SECURE_BOOT], {}, "Secure Boot"),
        ([A100], {"install_driver": False}, "nvidia_toolkit_install_driver is off"),
        ([A100, LOADED], {"install_driver": False}, "gone after a reboot"),
        ([A100], {"driver_branch": "535"}, "from 580 on"),
        ([A100], {"branches": [590, 595]}, "no branch 580 for ubuntu 24.04 on x86_64. Set"),
        ([A100], {"branches": [570]}, "no branch 580 for ubuntu 24.04 on x86_64. Install a driver yourself"),
        ([A100, system("debian", "13")], {"driver_branch": "580"}, "NVIDIA has no branch 580 for debian 13"),
        ([cards("V100"), system("debian", "13")], {}, "NVIDIA has no older one for debian 13"),
        ([A100, cards("V100")], {"driver_branch": "595"}, "dropped the card 10de:1db5"),
        ([A100, system("arch", "1")], {}, "cannot be installed on arch"),
        ([A100, {"usr/local/nvidia/toolkit/nvidia-container-runtime": ""}], {}, "K3s would prefer it"),
        ([A100, dpkg(DISTRIBUTIONS)], {}, "no module for kernel"),
        ([A100, LOADED, dpkg(DISTRIBUTIONS)], {}, "the one that is loaded is gone after a reboot"),
        ([JETPACK_4], {}, "JetPack 4 is too old"),
        ([ORIN, toolkit_packages("1.10.0-1")], {}, "toolkit 1.10.0-1 is too old"),
    ],
)
def test_what_stands_in_the_way_is_a_finding(tmp_path, trees, asked, expected):
    (finding,) = blocking(plan_for(tmp_path, *trees, asked=asked).findings)
    assert expected in finding


def test_an_nvlink_5_board_gets_fabric_manager_with_its_subnet_manager_and_modules(tmp_path):
    assert plan_for(tmp_path, B200).fabric_manager == ["nvlsm", "infiniband-diags"]
    plan = plan_for(tmp_path, MARK, dpkg(OPEN), nvidia=INSTALLED)
    assert plan.fabric_manager == ["nvidia-fabricmanager=580.95.05-*", "nvlsm", "infiniband-diags"]
    assert (plan.findings, plan.load_nvlink_modules, plan.start_fabric) == ([], True, True)


def test_a_b200_whose_switches_do_not_show_gets_a_warning(tmp_path):
    assert "NVLink 5 switches, but none shows" in warnings(plan_for(tmp_path, cards("B200")))[0]


@pytest.mark.parametrize(
    ("trees", "nvidia", "expected"),
    [
        ([A100, NVSWITCH], {}, "without Fabric Manager"),
        ([A100, NVSWITCH, MANAGER, dpkg(("nvidia-fabricmanager-570", "570.1.2-1", "install"))], {}, "570.1.2 does not"),
        ([B200, MANAGER], {}, "Install nvlsm"),
        ([B200, MANAGER], {"subnet_manager": True, "missing_nvlink_modules": ["ib_umad"]}, "needs ib_umad"),
    ],
)
def test_someone_elses_driver_needs_its_own_fabric_manager(tmp_path, trees, nvidia, expected):
    (finding,) = blocking(plan_for(tmp_path, LOADED, *trees, nvidia=INSTALLED | nvidia).findings)
    assert expected in finding


@pytest.mark.parametrize(
    ("present", "state", "version", "installs", "warning"),
    [
        ("1.20.1-1", "hold", None, None, None),
        ("1.20.1-1", "install", None, None, None),
        ("1.100.0-1", "install", None, None, None),
        ("1.17.8-1", "install", None, "1.20.0-1", None),
        ("1.17.8-1", "hold", None, None, "held at 1.17.8-1"),
        ("1.17.8-1", "hold", "1.20.1", "1.20.1-1", None),
        ("1.20.1-1", "hold", "1.20.0-1", "1.20.0-1", "goes down from 1.20.1-1 to 1.20.0-1"),
    ],
)
def test_the_toolkits_default_version_is_a_minimum(tmp_path, present, state, version, installs, warning):
    plan = plan_for(tmp_path, A100, toolkit_packages(present, state), asked={"version": version})
    assert {name.partition("=")[2] for name in plan.toolkit} == ({installs} if installs else set())
    assert plan.hold == []
    assert [warning in each for each in warnings(plan)] == [True] * bool(warning)


def test_a_runtime_from_no_package_of_nvidias_is_left_alone(tmp_path):
    assert plan_for(tmp_path, A100, {"usr/local/bin/nvidia-container-runtime": ""}).toolkit == []


RUNNING = INSTALLED | {"fabric_manager": True, "fabric_manager_active": True, "fabric_manager_enabled": True}
ON_THE_RUNTIME = {"nvidia_config": True, "active": True, "default_runtime": "nvidia"}
BY_MOUNTS = "accept-nvidia-visible-devices-as-volume-mounts"
BY_VARIABLE = "accept-nvidia-visible-devices-envvar-when-unprivileged"
SWITCHES = {"etc/nvidia-container-runtime/config.toml": f"{BY_MOUNTS} = true\n{BY_VARIABLE} = false\n"}


@pytest.mark.parametrize(
    ("tree", "nvidia", "k3s", "due"),
    [
        ({}, {}, {}, False),
        ({}, {}, {"active": False, "default_runtime": None}, False),
        (ORIN, {"driver_loaded": None}, {}, False),
        (ORIN, {}, {"default_runtime": None}, True),
        (toolkit_packages(version="1.19.0-1"), {}, {}, True),
        (toolkit_packages(state="install"), {}, {}, True),
        ({}, {"driver_loaded": None}, {}, True),
        ({}, {"runtime_switches": {}}, {}, True),
        ({}, {"fabric_manager_active": False}, {}, True),
        ({}, {"fabric_manager_enabled": False}, {}, True),
        ({}, {}, {"nvidia_config": False}, True),
        ({}, {}, {"default_runtime": None}, True),
    ],
)
def test_the_facts_tell_whether_anything_is_due(tmp_path, tree, nvidia, k3s, due):
    trees = (A100, NVSWITCH, LOADED, SWITCHES, toolkit_packages(), tree)
    assert plan_for(tmp_path, *trees, nvidia=RUNNING | nvidia, k3s=ON_THE_RUNTIME | k3s).due is due


def test_isolation_can_be_turned_off_and_warns_of_those_whom_it_cuts_off(tmp_path):
    plan = plan_for(tmp_path, A100, {"usr/bin/dockerd": ""}, asked={"sharers": ["the KAI scheduler"]})
    assert plan.runtime_switches == {BY_MOUNTS: "true", BY_VARIABLE: "false"}
    assert "Docker and the KAI scheduler may start with no GPU" in warnings(plan)[0]
    assert plan_for(tmp_path, asked={"isolation": True}).findings == []
    assert plan_for(tmp_path, asked={"isolation": False}).runtime_switches == {BY_MOUNTS: "true"}
    plan = plan_for(tmp_path, SWITCHES, asked={"isolation": False})
    assert (plan.runtime_switches, plan.findings, plan.isolated) == ({BY_VARIABLE: "true"}, [], False)


TEMPLATE = "var/lib/rancher/k3s/agent/etc/containerd/config-v3.toml.tmpl"
EXTERNAL = {"container-runtime-endpoint": "unix:///run/containerd/containerd.sock"}


@pytest.mark.parametrize(
    ("config", "tree", "makes_default", "refusal"),
    [
        ({"docker": True}, {}, False, "--runtime=docker --set-as-default"),
        ({"docker": True}, {"etc/docker/daemon.json": '{"default-runtime": "nvidia"}'}, False, None),
        ({"docker": False}, {}, True, None),
        (EXTERNAL, {"etc/containerd/config.toml": '# default_runtime_name = "nvidia"'}, False, "--runtime=containerd"),
        (EXTERNAL, {"etc/containerd/conf.d/99-nvidia.toml": "default_runtime_name = 'nvidia'"}, False, None),
        ({"container-runtime-endpoint": "/run/crio/crio.sock"}, {}, False, "CRI-O"),
        ({}, {TEMPLATE: "version = 3"}, False, "config-v3.toml.tmpl does not make"),
        ({}, {TEMPLATE: 'default_runtime_name = "nvidia"'}, False, None),
        ({}, {TEMPLATE: '{{ template "base" . }}\n[debug]'}, True, None),
        ({"default-runtime": "crun"}, {}, False, "Restart K3s"),
        ({"default-runtime": "crun"}, {TEMPLATE[:-13] + ".toml": "[plugins.x.runtimes.'nvidia']"}, False, None),
    ],
)
def test_k3s_is_restarted_only_for_a_runtime_that_it_would_heed(tmp_path, config, tree, makes_default, refusal):
    plan = plan_for(tmp_path, ORIN, toolkit_packages(), tree, asked={"k3s_config": config}, k3s={"active": True})
    assert (plan.make_default, plan.restart_k3s, plan.due) == (makes_default,) * 3
    assert [refusal in each for each in blocking(plan.findings)] == [True] * bool(refusal)


def test_docker_gets_the_toolkit_before_the_host_stops_for_it(tmp_path):
    plan = plan_for(tmp_path, A100, asked={"k3s_config": {"docker": True}})
    assert plan.toolkit and "installs the toolkit, and then stops" in warnings(plan)[0]


def theirs(runs_driver, runs_toolkit):
    return {"foreign": {"title": "theirs", "runs_driver": runs_driver, "runs_toolkit": runs_toolkit}}


@pytest.mark.parametrize("operands", [(True, True), (False, True), (False, False)], ids=str)
def test_beside_someone_elses_operator_a_hosts_software_is_left_alone(tmp_path, operands):
    trees = (A100, LOADED, toolkit_packages("1.17.8-1", "install"))
    left = {"usr/local/nvidia/toolkit/nvidia-container-runtime": ""} if operands[1] else {}
    plan = plan_for(tmp_path, *trees, left, nvidia=INSTALLED, asked=theirs(*operands), k3s={"active": True})
    assert plan == toolkit.Plan("discrete", cards=1)


def test_a_bare_host_gets_only_what_someone_elses_operator_does_not_bring(tmp_path):
    assert not plan_for(tmp_path, A100, asked=theirs(True, True)).due
    plan = plan_for(tmp_path, asked=theirs(True, False))
    assert (bool(plan.driver_transactions), bool(plan.toolkit), plan.make_default) == (False, True, True)
    plan = plan_for(tmp_path, asked=theirs(False, False))
    assert plan.driver_transactions and plan.runtime_switches == {}
