"""What a bundle is to hold, and what a device keeps of it."""

from itertools import pairwise

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._node import commands
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import l4t
from ansible_collections.accelfleet.core.plugins.module_utils._node.packages import record as package_record
from ansible_collections.accelfleet.core.plugins.module_utils._roles.bundle import (
    devices,
    image_names,
    request,
    systems,
)
from ansible_collections.accelfleet.core.plugins.module_utils._roles.bundle.contents import release_order
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.gpu.hosts import plan_for
from tests.unit.node.trees import A100, ORIN, ROCKY, alveo, blocking, dpkg, facts_of

from .calls import call, variables

NAMES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "docker.io/", "nvcr.io/", "localhost/", "r.example:5000/"]),
    st.lists(st.sampled_from(["a", "b", "a_b", "a-b"]), min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", ":1", ":v1.2-x"]),
)


def described(root, *trees, plugin="auto", **sections):
    return devices.describe(facts_of(root, *trees, kernel={"release": "6.8.0-1"}, **sections), True, plugin)


def workload(kind, image, **container):
    return {"kind": kind, "spec": {"template": {"spec": {"initContainers": [{"image": image, **container}]}}}}


def test_devices_bring_their_architecture_accelerator_system_and_kernel(tmp_path):
    site = [
        described(tmp_path / "a", A100),
        described(tmp_path / "b", ORIN, machine="aarch64"),
        described(tmp_path / "c", alveo()),
        described(tmp_path / "d", machine="armv7l"),
        described(tmp_path / "e", A100, ROCKY),
    ]
    wanted = request.read(variables(), site)
    assert wanted.architectures == ["amd64", "arm64", "armhf"]
    assert wanted.accelerators == {"nvidia": {"amd64"}, "jetson": {"arm64"}, "amd-fpga": {"amd64"}}
    assert wanted.kernels == {("ubuntu2404", "amd64"): {"6.8.0-1"}, ("l4t36.4", "arm64"): {"6.8.0-1"}}
    assert ["no packages for rocky95" in warning for warning in wanted.warnings] == [True]


def test_an_fpga_node_takes_the_plugin_that_is_asked_for(tmp_path):
    found = [described(tmp_path, alveo(), plugin=plugin).fpgas for plugin in ("auto", " InAccel", "none")]
    assert found == [["amd-fpga", "inaccel"], ["inaccel"], []]


@pytest.mark.parametrize("text", ["ubuntu2204,l4t36.4", "Ubuntu 22.04, L4T R36.4.3", "[ubuntu-22.04, l4t36.4]\r\n"])
def test_systems_are_read_as_people_write_them(text):
    wanted = request.read(variables(architectures="x86_64 aarch64", systems=text), [])
    assert set(wanted.kernels) == {("ubuntu2204", "amd64"), ("ubuntu2204", "arm64"), ("l4t36.4", "arm64")}


@pytest.mark.parametrize(
    ("given_", "said"),
    [
        ({"architectures": ""}, "Set bundle_architectures"),
        ({"architectures": "amd46"}, "bundle_architectures cannot hold 'amd46'"),
        ({"systems": "rocky9"}, "RPMs are not gathered"),
        ({"systems": "l4t36.4"}, "needs nodes of arm64"),
        ({"k3s_versions": "newest"}, "is no version of K3s"),
        ({"kernels": "--force"}, "bundle_kernels cannot hold"),
        ({"extra_images": "app@sha256:" + "0" * 64}, "give a tag"),
        ({"extra_images": "Team/App:1"}, "no image's name"),
        ({"extra_images": ["a"] * 2001}, "may have 2000"),
        ({"apt_sources": {"debian12": "http://mirror.example"}}, "lines that start with deb"),
        ({"toolkit": {"driver_branch": "550"}}, "nvidia_toolkit_driver_branch"),
    ],
)
def test_bad_variables_are_named(given_, said):
    with pytest.raises(InvalidInput, match=said):
        request.read(variables(**{"architectures": "amd64"} | given_), [])


def test_a_jetsons_packages_come_from_jetpack_and_its_ubuntu():
    lines = systems.own_sources("l4t36.4", "arm64")
    assert lines[0].endswith("http://ports.ubuntu.com/ubuntu-ports jammy main universe")
    assert lines[-1].endswith("https://repo.download.nvidia.com/jetson/common r36.4 main")


@given(NAMES, NAMES)
def test_a_full_name_is_final_and_has_a_file_of_its_own(one, other):
    one, other = (image_names.full_name(name, "here") for name in (one, other))
    assert image_names.full_name(one, "here") == one
    assert (image_names.file_stem(one) == image_names.file_stem(other)) == (one == other)


def test_short_names_are_completed_as_containerd_does():
    found = [image_names.full_name(name, "here") for name in ("nginx", "inaccel/coral:2.1", "host:5000/app")]
    assert found == ["docker.io/library/nginx:latest", "docker.io/inaccel/coral:2.1", "host:5000/app:latest"]


def test_a_cluster_policy_names_only_the_operands_that_will_run():
    def operand(image, **more):
        return {"repository": "nvcr.io/nvidia", "image": image, "version": "v1", **more}

    spec = {
        "validator": operand("gpu-operator"),
        "devicePlugin": operand("plugin", enabled=True),
        "driver": operand("driver", enabled=False, manager=operand("manager")),
        "vfioManager": operand("vfio", enabled=True),
        "sandboxWorkloads": {"enabled": False},
    }
    objects = [
        None,
        workload("Deployment", "nvcr.io/nvidia/gpu-operator:v1"),
        {"apiVersion": "nvidia.com/v1", "spec": spec},
    ]
    expected = {"nvcr.io/nvidia/gpu-operator:v1": True, "nvcr.io/nvidia/plugin:v1": False}
    assert image_names.images_in(objects, "here") == expected
    spec["sandboxWorkloads"]["enabled"] = True
    assert image_names.images_in(objects, "here") == expected | {"nvcr.io/nvidia/vfio:v1": False}


@pytest.mark.parametrize("each", [workload("DaemonSet", "a/b:1", imagePullPolicy="Always"), workload("Job", "a/b")])
def test_an_image_that_would_always_be_pulled_is_refused(each):
    with pytest.raises(InvalidInput, match="pulled at every start"):
        image_names.images_in([each], "The chart")


def test_releases_are_ordered_by_their_numbers():
    releases = ["v1.9.1+k3s1", "v1.34.3-rc2+k3s1", "v1.34.3+k3s1", "v1.34.3+k3s2", "v1.34.10+k3s1"]
    assert all(release_order(one) < release_order(other) for one, other in pairwise(releases))


def test_with_a_bundle_apt_gets_no_source_and_dnf_needs_a_mirror(tmp_path):
    bundled = {"bundled": True}
    plan = plan_for(tmp_path / "apt", A100, dpkg(("linux-image-generic", "6.8", "install")), asked=bundled)
    assert (plan.driver_source, plan.toolkit_source) == (None, None)
    assert plan.driver_transactions[0] == ["nvidia-driver-pinning-580", "linux-headers-6.8.0-1"]
    assert plan_for(tmp_path / "dnf", A100, ROCKY, asked=bundled).findings == []
    public = bundled | {"repo_url": "https://nvidia.github.io/libnvidia-container"}
    assert blocking(plan_for(tmp_path / "dnf", A100, ROCKY, asked=public).findings) == [
        "bundle: a bundle holds no RPMs. Set nvidia_toolkit_repo_url to a mirror at the site."
    ]


def test_every_jetpack_that_is_served_has_its_sources():
    assert "common r39.2 main" in systems.own_sources("l4t39.2", "arm64")[-1]
    assert " noble " in systems.own_sources("l4t39.2", "arm64")[0]
    assert [major for major in l4t.RELEASES if not systems.own_sources(f"l4t{major}.1", "arm64")] == ["32"]


def test_a_device_keeps_the_running_release_and_others_archives(tmp_path):
    folder = tmp_path / "agent/images"
    folder.mkdir(parents=True)
    stay = ["accelfleet-k3s@v2@b.tar.zst", "accelfleet-app@1@c.tar", "accelfleet-plugin@2@e.tar", "mine.tar"]
    for name in [*stay, "accelfleet-k3s@v1@a.tar.zst", "accelfleet-plugin@1@d.tar"]:
        (folder / name).write_text("four")
    archives = [{"name": name, "path": f"/b/{name}", "size": 4} for name in ("k3s@v3@f.tar.zst", "plugin@2@e.tar")]
    options = {"data_dir": str(tmp_path), "archives": archives, "version": "v1.34.4+k3s1", "running": "v2"}
    assert call("k3s_image_archives", True, **options)["changed"] and len(list(folder.iterdir())) == 6
    assert call("k3s_image_archives", **options)["missing"] == [
        {"src": "/b/k3s@v3@f.tar.zst", "dest": f"{folder}/accelfleet-k3s@v3@f.tar.zst"}
    ]
    assert sorted(path.name for path in folder.iterdir()) == sorted(stay)


def test_the_record_gets_each_new_package_once_and_none_that_is_only_upgraded(tmp_path, monkeypatch):
    simulated = "Inst libc6 [2.36-9] (2.36-10 Debian [amd64])\nInst dkms (3.0 Debian [all]) []\nInst libx:i386 (1 x)\n"
    monkeypatch.setattr(commands, "run", lambda *argv: simulated)
    record = tmp_path / "state/installed-packages"
    assert package_record.add(package_record.new_with_apt(["dkms"]), False, record)
    assert not package_record.add(["dkms"], False, record)
    assert package_record.add(["more"], True, record)
    assert record.read_text() == "dkms\nlibx\n"
