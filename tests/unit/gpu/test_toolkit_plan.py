from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._gpu import readiness, toolkit

from tests.unit.node.trees import A100, NVSWITCH, ORIN, ROCKY, SECURE_BOOT, blocking, dpkg, facts_of, pci

REQUEST = toolkit.Request(True, "1.20.0", "https://toolkit.example", True, "580", "https://cuda.example/repos", False)
OURS = {"etc/modprobe.d/accelfleet-nvidia.conf": ""}
LOADED = {"sys/module/nvidia/version": "580.95.05\n"}
V100 = pci("18:00.0", "10de", "1db5", "030200")


def plan_for(root, *trees, request=REQUEST, **sections):
    return toolkit.plan_toolkit(request, facts_of(root, *trees, kernel={"release": "6.8.0-1"}, **sections))


def test_a_bare_ubuntu_host_gets_the_pinned_branch_and_toolkit(tmp_path):
    plan = plan_for(tmp_path, A100, dpkg(("linux-image-generic", "6.8", "install")))
    assert plan.findings == []
    assert plan.driver_source.url == "https://cuda.example/repos/ubuntu2404/x86_64"
    assert plan.driver_transactions == [
        ["nvidia-driver-pinning-580", "linux-headers-6.8.0-1", "linux-headers-generic"],
        ["nvidia-open"],
    ]
    assert [name.partition("=")[2] for name in plan.toolkit] == ["1.20.0-1"] * 4


def test_rhel_gets_the_module_stream(tmp_path):
    plan = plan_for(tmp_path, A100, ROCKY, machine="aarch64")
    assert plan.driver_source.key_url == "https://cuda.example/repos/rhel9/sbsa/D42D0685.pub"
    assert plan.driver_transactions == [["kernel-devel-6.8.0-1", "@nvidia-driver:580-open"], ["nvidia-open-580.*"]]
    assert plan.toolkit[0] == "nvidia-container-toolkit-1.20.0-1"


def test_a_card_older_than_turing_needs_the_closed_modules(tmp_path):
    assert plan_for(tmp_path, A100, V100).driver_transactions[-1] == ["cuda-drivers"]


def test_someone_elses_driver_is_neither_replaced_nor_held(tmp_path):
    plan = plan_for(tmp_path, A100, LOADED, SECURE_BOOT, dpkg(("nvidia-open", "580.95.05-1", "install")))
    assert (plan.findings, plan.driver_transactions, plan.hold) == ([], [], [])


def test_our_half_installed_driver_is_finished(tmp_path):
    installed = dpkg(("nvidia-open", "580.95.05-1", "install"), ("libnvidia-egl", "1.1-1", "install"))
    assert plan_for(tmp_path, A100, NVSWITCH, OURS, LOADED).driver_transactions
    plan = plan_for(tmp_path, installed)
    assert (plan.fabric_manager, plan.hold) == (["nvidia-fabricmanager=580.95.05-*"], ["nvidia-open"])


def test_a_repository_that_the_host_knows_is_not_added_again(tmp_path):
    line = "deb [signed-by=/other.gpg] https://toolkit.example/stable/deb/$(ARCH) /\n"
    assert plan_for(tmp_path, A100, {"etc/apt/sources.list.d/nvidia-docker.list": f"# {line}"}).toolkit_source
    assert plan_for(tmp_path, {"etc/apt/sources.list.d/nvidia-docker.list": line}).toolkit_source is None


def test_a_jetson_gets_jetpacks_toolkit_and_nothing_else(tmp_path):
    name = ["nvidia-container-toolkit"]
    assert plan_for(tmp_path, ORIN) == toolkit.Plan("jetson", missing=name, toolkit=name, due=True)


@pytest.mark.parametrize(
    ("trees", "changes", "expected"),
    [
        ([SECURE_BOOT], {}, "Secure Boot"),
        ([], {"install_driver": False}, "nvidia_toolkit_install_driver is off"),
        ([], {"driver_branch": "535"}, "from 580 on"),
        ([V100], {"driver_branch": "595"}, "dropped the card 10de:1db5"),
        ([pci("18:00.0", "10de", "128b", "030000")], {}, "too old"),
        ([NVSWITCH, LOADED], {}, "Fabric Manager"),
        ([{"usr/local/nvidia/toolkit/nvidia-container-runtime": ""}], {}, "K3s would prefer it"),
        ([dpkg(("nvidia-driver-550", "550.1-1", "install"))], {}, "no module for kernel"),
    ],
)
def test_what_stands_in_the_way_is_a_finding(tmp_path, trees, changes, expected):
    (finding,) = blocking(plan_for(tmp_path, A100, *trees, request=replace(REQUEST, **changes)).findings)
    assert expected in finding


@pytest.mark.parametrize(
    ("allocatable", "done"),
    [
        ({"nvidia.com/gpu": "2"}, True),
        ({"nvidia.com/gpu": "1"}, False),
        ({"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "14"}, True),
        ({"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "0", "cpu": "3500m"}, False),
        ({"nvidia.com/gpu.shared": "1k"}, True),
    ],
)
def test_when_a_node_with_two_cards_is_done(allocatable, done):
    assert readiness.advertises_all(readiness.devices({"status": {"allocatable": allocatable}}), 2) is done


RUNNING = {"fabric_manager_active": True, "fabric_manager_enabled": True, "runtime": True}
ON_THE_RUNTIME = {"nvidia_config": True, "active": True, "default_runtime": "nvidia"}
SWITCHES = {
    "etc/nvidia-container-runtime/config.toml": "accept-nvidia-visible-devices-as-volume-mounts = true\n"
    "accept-nvidia-visible-devices-envvar-when-unprivileged = false\n"
}


def toolkit_packages(version="1.20.0-1", state="hold"):
    return dpkg(*((name, version, state) for name in toolkit.PACKAGES))


@pytest.mark.parametrize(
    ("tree", "nvidia", "k3s", "due"),
    [
        ({}, {}, {}, False),
        ({}, {}, {"active": False, "default_runtime": None}, False),
        (ORIN, {"driver_loaded": None}, {}, False),
        (ORIN, {}, {"default_runtime": None}, True),
        (toolkit_packages(version="1.19.0-1"), {}, {}, True),
        (toolkit_packages(state="install"), {}, {}, True),
        ({}, {"driver_loaded": None, "driver_installed": "580.95.05"}, {}, True),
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
