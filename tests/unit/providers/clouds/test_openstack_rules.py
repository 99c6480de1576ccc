import re
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    FPGA,
    GPU,
    OTHER,
    Accelerator,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.flavors import (
    accelerators,
    flavor_architecture,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.images import ubuntu_images
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.openstack.servers import (
    machine_of,
    name_filter,
)
from hypothesis import given
from hypothesis import strategies as st

from tests.clouds.openstack import NO_VALID_HOST, OTHER_PROJECT, PROJECT, id_of, image

A100 = Accelerator(GPU, 1, "NVIDIA", "A100")
SLICE = Accelerator(GPU, 1, "NVIDIA", "A40", fraction=0.25)
U250 = Accelerator(FPGA, 1, "Xilinx", "U250")
ALIASES = {"a100": A100, "custom_ampere": A100, "A40-12Q": SLICE, "u250": U250, "mlx5": None}
PCI = "pci_passthrough:alias"


@pytest.mark.parametrize(
    ("specs", "devices", "unmapped"),
    [
        ({"hw:cpu_policy": "dedicated", "resources:PCPU": "8", "resources:VGPU": "0", PCI: ""}, [], ""),
        ({PCI: "A100:2, mlx5:1,a100:1"}, [replace(A100, count=3)], ""),
        ({PCI: "a100:2", "resources:CUSTOM_AMPERE": "2", "resources:PGPU": "2"}, [replace(A100, count=2)], ""),
        ({"resources1:CUSTOM_A40_12Q": "1", "resources_b:CUSTOM_A40_12Q": "1"}, [replace(SLICE, count=2)], ""),
        ({"resources1:VGPU": "1", "resources2:VGPU": "1"}, [Accelerator(GPU, 2)], "VGPU"),
        ({"resources:PGPU": "3", PCI: "a100:1"}, [Accelerator(GPU, 2), A100], "PGPU"),
        ({"accel:device_profile": "U250", "resources:FPGA": "1"}, [U250], ""),
        ({"accel:device_profile": "smart"}, [Accelerator(OTHER, 1, model="smart")], "smart"),
        ({PCI: "t4:1", "resources:CUSTOM_T4": "1"}, [Accelerator(OTHER, 1, model="t4")], "CUSTOM_T4 t4"),
    ],
)
def test_accelerators(specs, devices, unmapped):
    assert accelerators(specs, ALIASES) == (tuple(devices), set(unmapped.split()))


def test_a_standard_class_can_be_mapped():
    assert accelerators({"resources:VGPU": "1"}, {"vgpu": SLICE}) == ((SLICE,), set())
    assert accelerators({"resources:VGPU": "1"}, {"VGPU": None}) == ((), set())


@given(st.lists(st.integers(1, 8), min_size=1), st.integers(0, 20))
def test_a_second_name_never_adds_to_a_device(counts, again):
    specs = {PCI: ",".join(f"a100:{count}" for count in counts), "resources:CUSTOM_AMPERE": str(again)}
    assert accelerators(specs, ALIASES)[0] == (replace(A100, count=max(sum(counts), again)),)


@given(
    st.dictionaries(st.sampled_from([PCI, "accel:device_profile", "resources:VGPU", "resources:CUSTOM_X"]), st.text())
)
def test_any_extra_specs_give_whole_devices(specs):
    assert all(device.count >= 1 for device in accelerators(specs, ALIASES)[0])


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        ({"trait:HW_ARCH_X86_64": "required"}, "amd64"),
        ({"trait1:HW_CPU_X86_AVX2": "required"}, "amd64"),
        ({"trait:HW_ARCH_AARCH64": "forbidden"}, None),
        ({"capabilities:cpu_info:arch": "s== aarch64"}, "arm64"),
        ({"capabilities:cpu_info:arch": "s!= aarch64"}, None),
        ({"capabilities:cpu_info:arch": "<or> aarch64 <or> x86_64"}, None),
        ({"cpu_arch": "x86_64", "trait:HW_ARCH_AARCH64": "required"}, None),
    ],
)
def test_architecture(specs, expected):
    assert flavor_architecture(specs) == expected


def offered(*images):
    return [(each.name_label, each.architecture) for each in ubuntu_images(images, PROJECT)[0]]


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (image("Ubuntu Server 24.04.2 LTS (Noble Numbat)"), ("ubuntu-24.04", None)),
        (image("Ubuntu-2204-x86_64-2025-03-01"), ("ubuntu-22.04", "amd64")),
        (image("noble-server-cloudimg-arm64.img"), ("ubuntu-24.04", "arm64")),
        (image("ubuntu26.04", visibility="private", owner=PROJECT), ("ubuntu-26.04", None)),
        (image(None, os_distro="Ubuntu", os_version="22.04 LTS", architecture="x86_64"), ("ubuntu-22.04", "amd64")),
        (image("ubuntu-24.04-cuda"), None),
        (image("ubuntu-24.04-jammy"), None),
        (image("server-24.04"), None),
        (image("kubuntu-24.04"), None),
        (image("ubuntu-20.04-20240422"), None),
        (image("ubuntu-24.04", os_distro="debian"), None),
        (image("ubuntu-24.04", os_distro="ubuntu", os_version="20.04"), None),
        (image("ubuntu-24.04", status="deactivated"), None),
        (image("ubuntu-24.04", os_hidden=True), None),
        (image("ubuntu-24.04", visibility="community", owner=OTHER_PROJECT), None),
        (image("ubuntu-24.04", visibility="shared", owner=OTHER_PROJECT), None),
        (image("db", owner=PROJECT, os_distro="ubuntu", os_version="24.04", image_type="snapshot"), None),
    ],
)
def test_which_images_are_ubuntu(candidate, expected):
    assert offered(candidate) == ([expected] if expected else [])


@given(st.lists(st.dates().map(lambda day: day.replace(year=2024)), min_size=1, unique=True))
def test_the_newest_build_wins_in_any_order(days):
    builds = [image(f"ubuntu-24.04-{day:%Y%m%d}", created_at=f"{day}T00:00:00Z", os_admin_user="admin") for day in days]
    (found,), warnings = ubuntu_images(builds, PROJECT)
    assert (found.name, found.username, warnings) == (id_of(f"ubuntu-24.04-{max(days):%Y%m%d}"), "admin", [])


@pytest.mark.parametrize(
    "rival",
    [image("Ubuntu GPU", os_distro="ubuntu", os_version="24.04"), image("ubuntu-24.04", id="own", owner=PROJECT)],
)
def test_rivals_leave_the_label_to_the_user(rival):
    found, (warning,) = ubuntu_images([image("ubuntu-24.04"), rival, image("ubuntu-22.04")], PROJECT)
    assert [each.name_label for each in found] == ["ubuntu-22.04"]
    assert f"{rival['name']} ({rival['id']})" in warning
    assert f"ubuntu-24.04 ({id_of('ubuntu-24.04')})" in warning
    assert "`images`: {name_label: ubuntu-24.04, name:" in warning


@given(st.text(st.characters(exclude_categories=["C"])))
def test_the_name_filter_matches_its_name_without_escapes(name):
    assert re.search(name_filter(name), name)
    assert not re.search(name_filter(name), f"{name}-2")
    assert "\\" not in name_filter(name)


def machine(status="ACTIVE", **more):
    return machine_of({"id": "s", "status": status, "metadata": {}, **more})


def test_states():
    statuses = ["BUILD", "HARD_REBOOT", "ACTIVE", "SHELVED_OFFLOADED", "ERROR", "SOFT_DELETED"]
    assert [machine(each).state for each in statuses] == ["pending", "pending", "running", "stopped", "failed", "gone"]
    assert machine("ERROR", **{"OS-EXT-STS:task_state": "deleting"}).state == "ending"


@pytest.mark.parametrize(
    ("message", "launched_at", "shortage"),
    [
        (NO_VALID_HOST, None, True),
        ("Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures", None, True),
        ("Insufficient compute resources: Claim pci failed.", None, True),
        ("Build of instance s aborted: VolumeSizeExceedsAvailableQuota", None, False),
        (NO_VALID_HOST, "2025-01-01T00:00:00.000000", False),
    ],
)
def test_faults(message, launched_at, shortage):
    found = machine("ERROR", fault={"message": message}, **{"OS-SRV-USG:launched_at": launched_at})
    assert found.fault.startswith(message) and found.no_capacity == shortage


@pytest.mark.parametrize(
    ("fixed", "expected"),
    [
        (["fd00::5", "10.0.0.5", "10.1.0.5"], ("10.0.0.5", None)),
        (["51.0.0.5", "10.0.0.5"], ("10.0.0.5", "51.0.0.5")),
        (["51.0.0.5"], ("51.0.0.5", "51.0.0.5")),
        (["fd00::5"], ("fd00::5", None)),
    ],
)
def test_addresses(fixed, expected):
    found = machine(addresses={"net": [{"addr": each, "OS-EXT-IPS:type": "fixed"} for each in fixed]})
    assert (found.private_ip, found.public_ip) == expected
