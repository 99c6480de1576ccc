"""Gathering a bundle, taking a device's share of it, and pushing its images."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
import urllib3
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    Refused,
)
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._node.packages import bundled
from ansible_collections.accelfleet.core.plugins.module_utils._registry.records import REGISTRY, SETTINGS
from ansible_collections.accelfleet.core.plugins.module_utils._roles.bundle.folder import filling
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

from tests.fleet import Fleet
from tests.lab.registry import PULL, PUSH, Registry, basic

from .calls import call, device, gather
from .conftest import AMD, EXTRA, KERNEL, OLD, OPERATOR, PLUGIN, PYTHON_IMAGE, STABLE

SITE = {"architectures": "amd64,arm64", "systems": "debian12", "kernels": KERNEL, "k3s_versions": [OLD, STABLE]}
PARTS = ("k3s", "operators", "packages")
A100 = device(gpu="nvidia", system="debian12")


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def share(folder, described, **options):
    return call("bundle_share_info", bundle=str(folder), run_directory=str(folder.parent), device=described, **options)


def release(folder, version, *architectures):
    unused = dict.fromkeys(("release_url", "channel_url", "cache"), "/nonexistent")
    wanted = {"version": version, "architectures": list(architectures)}
    return call("k3s_release", bundle=str(folder), run_directory=str(folder.parent), **wanted, **unused)


def damage(path):
    path.write_bytes(path.read_bytes()[:-1] + b"!")


def test_the_playbook_says_what_it_gathered_and_the_checksums_cover_every_file(gathered):
    for line in (
        f"K3s {OLD} for amd64, arm64",
        f"K3s {STABLE} for amd64, arm64",
        "chart gpu-operator v26.7.0",
        f"image {OPERATOR} for amd64, arm64, on all nodes",
        f"image {PLUGIN} for amd64, arm64, on nvidia nodes",
        f"image {PYTHON_IMAGE} for amd64, arm64, on nvidia nodes",
        f"image {AMD} for amd64, on amd-fpga nodes",
        f"{EXTRA} is not built for arm64",
        "14 packages for debian12-arm64",
    ):
        assert line in gathered.output
    assert "duplicate" not in gathered.output
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=gathered.folder, capture_output=True, text=True)
    files = {str(path.relative_to(gathered.folder)) for path in gathered.folder.rglob("*") if path.is_file()}
    assert set(checked.stdout.splitlines()) == {f"{name}: OK" for name in files - {"manifest.json", "SHA256SUMS"}}


def test_the_packages_are_of_the_pinned_versions_with_their_dependencies(gathered):
    names = {Path(name).name for name in manifest_of(gathered.folder)["packages"]["debian12-arm64"]["files"]}
    assert {name.split("_")[1] for name in names} == {
        "580.95.05-1",
        "1.20.0-1",
        "1.0-1",
        "1-3.0.10-8+deb12u1",
        "2025.06.5-1",
        "44.0-2",
    }
    assert {"nvidia-kernel-dkms_580.95.05-1_arm64.deb", "nvidia-fabricmanager_580.95.05-1_arm64.deb"} < names


def test_an_archive_has_its_architecture_and_the_name_that_pods_use(gathered):
    path = gathered.folder / manifest_of(gathered.folder)["images"]["nvidia"][PLUGIN]["files"]["arm64"]
    with tarfile.open(path) as archive:

        def blob(described):
            return json.load(archive.extractfile(f"blobs/{described['digest'].replace(':', '/')}"))

        (top,) = json.load(archive.extractfile("index.json"))["manifests"]
        assert top["annotations"] == {"org.opencontainers.image.ref.name": PLUGIN}
        assert blob(blob(top)["config"])["architecture"] == "arm64"


def test_a_second_run_asks_for_nothing_and_a_later_one_mends_only_what_is_damaged(connected, bundle):
    before = len(connected.server.requests), connected.registry.requests()
    settings = SITE | {"extra_images": EXTRA, "accelerators": "amd-fpga", "cuda_image": PYTHON_IMAGE}
    assert [gather(connected, bundle, part, **settings)["changed"] for part in PARTS] == [False] * 3
    assert (len(connected.server.requests), connected.registry.requests()) == before

    binary, deb = f"k3s/{OLD}/k3s-arm64", "packages/debian12-amd64/nvidia-open_580.95.05-1_amd64.deb"
    damage(bundle / binary)
    (bundle / deb).unlink()
    assert gather(connected, bundle, "k3s", check_mode=True, **SITE)["added"] == [binary]
    assert gather(connected, bundle, "k3s", **SITE)["added"] == [binary]
    assert gather(connected, bundle, "packages", **SITE)["added"] == [deb, "packages/debian12-amd64/Packages"]
    assert (bundle / binary).read_text() == f"k3s-arm64 of {OLD}"


def test_a_run_that_was_cut_short_goes_on_where_it_stopped(connected, tmp_path):
    served = connected.root / "k3s" / OLD / "k3s-arm64"
    whole = served.read_bytes()
    served.write_bytes(whole[:5])
    try:
        with pytest.raises(Refused, match="does not match its checksum"):
            gather(connected, tmp_path, "k3s", architectures="amd64 arm64", k3s_version=OLD)
    finally:
        served.write_bytes(whole)
    with pytest.raises(NotFound, match=r"for arm64\. It has amd64"):
        release(tmp_path, OLD, "arm64")
    (tmp_path / ".unfinished").mkdir()
    (tmp_path / ".unfinished/k3s-arm64").write_text("what a killed run left")
    added = gather(connected, tmp_path, "k3s", architectures="amd64 arm64", k3s_version=OLD)["added"]
    assert added == [f"k3s/{OLD}/k3s-arm64", f"k3s/{OLD}/k3s-airgap-images-arm64.tar.zst"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["SHA256SUMS", "k3s", "manifest.json"]


def test_check_mode_names_what_it_would_fetch_and_makes_no_folder(connected, tmp_path):
    added = [name for part in PARTS for name in gather(connected, tmp_path / "new", part, True, **SITE)["added"]]
    assert {f"k3s/{OLD}/k3s", "charts/gpu-operator-v26.7.0.tgz", "packages/debian12-arm64/Packages"} < set(added)
    assert not (tmp_path / "new").exists()


def test_another_toolkit_replaces_the_old_one_and_leaves_the_rest(connected, bundle):
    (bundle / "packages/notes.txt").write_text("ours")
    changed = gather(
        connected, bundle, "packages", architectures="amd64", systems="debian12", toolkit={"version": "1.20.1"}
    )
    assert [name.split("_", 1)[1] for name in changed["removed"]] == ["1.20.0-1_amd64.deb"] * 4
    assert not any((bundle / name).exists() for name in changed["removed"])
    assert (bundle / f"packages/debian12-amd64/linux-headers-{KERNEL}_1.0-1_amd64.deb").exists()
    assert (bundle / "packages/notes.txt").exists()


def test_a_jetson_gets_jetpacks_toolkit_and_no_driver(connected, tmp_path):
    added = gather(connected, tmp_path, "packages", architectures="arm64", systems="L4T R36.4.3")["added"]
    assert [name.split("_", 1)[1] for name in added[:-1]] == ["1.16.2-1_arm64.deb"] * 4


def test_a_repository_signed_with_another_key_is_refused(connected, tmp_path):
    url = connected.server.url
    sources = {"debian12": f"deb [signed-by={url}/toolkit/gpgkey] {url}/os /"}
    with pytest.raises(Refused, match=r"package lists of debian12-amd64 were not read.*not signed"):
        gather(connected, tmp_path, "packages", architectures="amd64", systems="debian12", apt_sources=sources)


def test_a_missing_tool_or_image_and_a_busy_folder_are_named(connected, tmp_path, monkeypatch):
    with pytest.raises(Refused, match=r"docker\.io/team/app:4 was not read.*manifest unknown"):
        gather(connected, tmp_path, "operators", architectures="amd64", extra_images="team/app:4")
    with filling(tmp_path, False), pytest.raises(Conflict, match="Another run"):
        gather(connected, tmp_path, "k3s", architectures="amd64")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotFound, match="It takes skopeo"):
        gather(connected, tmp_path, "k3s", architectures="amd64", extra_images=EXTRA)


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        (device(), ["k3s", "docker.io+team+app", "nvcr.io+nvidia+gpu-operator"]),
        (device("arm64"), ["k3s", "nvcr.io+nvidia+gpu-operator"]),
        (
            device("arm64", "nvidia"),
            ["k3s", "docker.io+library+python", "nvcr.io+nvidia+gpu-operator", "nvcr.io+nvidia+k8s-device-plugin"],
        ),
        (
            device(fpgas=["amd-fpga", "inaccel"]),
            ["k3s", "public.ecr.aws+xilinx_dcg+k8s-device-plugin", "docker.io+team+app", "nvcr.io+nvidia+gpu-operator"],
        ),
    ],
)
def test_a_device_gets_its_own_architecture_and_the_images_of_its_own_cards(gathered, described, expected):
    archives = share(gathered.folder, described, version="stable")["archives"]
    assert [archive["name"].partition("@")[0] for archive in archives] == expected
    assert all(described["architecture"] in archive["path"].removeprefix(str(gathered.folder)) for archive in archives)


@pytest.mark.parametrize(
    ("described", "options", "said"),
    [
        (device("armhf"), {"version": STABLE}, "for armhf. It has amd64, arm64. Run the bundle playbook with armhf in"),
        (device(), {"version": "v1.35"}, f"lacks K3s v1.35. It has {OLD}, {STABLE}."),
        (A100 | {"system": "ubuntu2404"}, {"packages": True}, "ubuntu2404 in bundle_systems"),
        (device("arm64", "jetson"), {}, "jetson in bundle_accelerators"),
        (A100, {"charts": {"nvidia": "v26.10.0"}}, "lacks the chart gpu-operator v26.10.0. It has v26.7.0."),
    ],
)
def test_what_the_bundle_lacks_for_a_device_is_named(gathered, described, options, said):
    with pytest.raises(NotFound) as refusal:
        share(gathered.folder, described, **options)
    assert said in str(refusal.value)


def test_a_device_may_go_on_running_a_release_that_the_bundle_lacks(gathered):
    running = "v1.32.1+k3s1"
    assert share(gathered.folder, device(), version=running, running=running, images=False)["archives"] == []


def test_a_channel_means_the_bundles_newest_release(gathered):
    found = [release(gathered.folder, name)["version"] for name in ("stable", "latest", "v1.33", OLD)]
    assert found == [STABLE, STABLE, OLD, OLD]
    assert Path(release(gathered.folder, "v1.33", "arm64")["binaries"]["arm64"]).read_text() == f"k3s-arm64 of {OLD}"


@pytest.mark.parametrize(
    "pattern", [f"k3s/{STABLE}/*amd64.tar.zst", "images/amd64/*nvidia+k8s*", "charts/*", "packages/*amd64/dkms*"]
)
def test_a_file_that_was_damaged_even_during_the_run_is_refused(bundle, pattern):
    options = {"version": STABLE, "packages": True, "charts": {"nvidia": "26.7.0"}}
    share(bundle, A100, **options)
    (path,) = bundle.glob(pattern)
    damage(path)
    with pytest.raises(Refused, match="does not match its checksum") as refusal:
        share(bundle, A100, **options)
    assert str(path) in str(refusal.value)


def test_a_manifest_reads_the_same_after_windows_and_a_bad_one_is_explained(bundle):
    path, manifest = bundle / "manifest.json", manifest_of(bundle)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert release(bundle, "stable", "amd64")["version"] == STABLE
    outside = manifest | {"files": manifest["files"] | {"k3s/../../x": {"sha256": "0" * 64, "size": 1}}}
    for text, said in (
        (json.dumps(manifest | {"format": 2}), "has format 2"),
        (json.dumps(manifest)[:-9], "is damaged"),
        (json.dumps(manifest | {"files": {}}), "is damaged"),
        (json.dumps(outside), "is damaged"),
        ("[]", "is damaged"),
    ):
        path.write_text(text)
        with pytest.raises(InvalidInput, match=said):
            release(bundle, "stable")
    with pytest.raises(NotFound, match="is no bundle"):
        release(bundle / "k3s", "stable")


def test_helm_and_the_chart_come_from_the_bundle_and_other_values_are_noticed(connected, gathered, tmp_path):
    values = {"driver": {"enabled": False}, "toolkit": {"enabled": False}, "devicePlugin": {"image": "team/plugin:9"}}
    releases = [{"name": "gpu-operator", "version": "v26.7.0", "chart_values": values}]
    options = {"version": "v3.0.0", "url": "", "cache": str(tmp_path), "bundle": str(gathered.folder)}
    found = call("helm_program", releases=releases, **options)
    assert found["charts"] == [str(gathered.folder / "charts/gpu-operator-v26.7.0.tgz")]
    assert ["lacks docker.io/team/plugin:9" in warning for warning in found["warnings"]] == [True]


def test_apt_on_a_device_asks_for_only_what_it_lacks(gathered):
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    index = (gathered.folder / f"packages/debian12-{architecture}/Packages").read_text()
    assert set(bundled.files_to_copy(index, ["nvidia-open"])) - {f"dkms_1-3.0.10-8+deb12u1_{architecture}.deb"} == {
        f"nvidia-open_580.95.05-1_{architecture}.deb",
        f"nvidia-kernel-open-dkms_580.95.05-1_{architecture}.deb",
    }
    with pytest.raises(NotFound, match=r"Unable to locate package linux-headers-9\.9.*in bundle_kernels"):
        bundled.files_to_copy(index, ["nvidia-open", "linux-headers-9.9"])


def store_registry(fleet, registry, secrets):
    fleet.fleet_store()
    body = SETTINGS | {"cluster": "prod", "address": f"{registry.host}/team", "ca_cert": registry.ca_cert}
    with fleet.opened() as store:
        store.write(Kind(CLUSTER.name, dict), "prod", store.get(CLUSTER, "prod"), {"name": "prod"})
        account = {"push_username": PUSH["username"]} if secrets else {}
        store.write(REGISTRY, "prod", store.get(REGISTRY, "prod"), body | account, secrets)


def test_images_are_pushed_once_with_the_push_account_for_all_their_architectures(
    connected, gathered, tmp_path, monkeypatch
):
    spy, real = tmp_path / "skopeo", shutil.which("skopeo")
    spy.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/commands\nexec {real} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    fleet, options = Fleet(tmp_path), {"cluster": "prod", "bundle": str(gathered.folder)}
    with Registry(tmp_path, tls=True) as registry:
        store_registry(fleet, registry, {})
        assert "no registry with a push account" in fleet.refusal("bundle_push", "not_found", **options)
        store_registry(fleet, registry, {"push_password": "not-the-one"})
        assert "not-the-one" not in fleet.refusal("bundle_push", "refused", **options)
        store_registry(fleet, registry, {"push_password": PUSH["password"]})

        assert len(fleet.bundle_push(check_mode=True, **options)["pushed"]) == 5
        assert not any(request.startswith(("PUT", "POST")) for request in registry.requests())
        pushed = fleet.bundle_push(**options)
        assert pushed["images"][PLUGIN] == f"{registry.host}/team/nvidia/k8s-device-plugin:v2"
        assert pushed["mirrors"]["nvcr.io"] == {
            "endpoint": [f"https://{registry.host}"],
            "rewrite": {"^(.*)$": "team/$1"},
        }
        assert not fleet.bundle_push(**options)["changed"]

        theirs, ours = (
            f"docker://{registry.host}/team/{name}" for name in ("team/app:3", "nvidia/gpu-operator:v26.7.0")
        )
        login = [
            f"--{side}-{each}"
            for side in ("src", "dest")
            for each in ("tls-verify=false", "creds={username}:{password}".format_map(PUSH))
        ]
        subprocess.run([real, "copy", "--quiet", *login, theirs, ours], check=True)
        assert "other content under" in fleet.refusal("bundle_push", "conflict", **options)
        assert fleet.bundle_push(**options, replace=True)["pushed"] == [ours.removeprefix("docker://")]

        headers = {"Authorization": basic(PULL), "Accept": "application/vnd.oci.image.index.v1+json"}
        with urllib3.PoolManager(ca_cert_data=registry.ca_cert) as http:
            url = f"https://{registry.host}/v2/team/nvidia/k8s-device-plugin/manifests/v2"
            index = http.request("GET", url, headers=headers).json()
    assert [each["platform"]["architecture"] for each in index["manifests"]] == ["amd64", "arm64"]
    seen = (tmp_path / "commands").read_text() + json.dumps(pushed)
    assert PUSH["password"] not in seen and basic(PUSH).split()[1] not in seen


@pytest.mark.parametrize("made", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name)
def test_a_bundle_that_an_earlier_release_gathered_opens(made, tmp_path):
    shutil.unpack_archive(made, folder := tmp_path / "bundle")
    archives = share(folder, device(fpgas=["amd-fpga"]), version="stable")["archives"]
    assert [each["name"].partition("@")[0] for each in archives] == [
        *("k3s", "public.ecr.aws+xilinx_dcg+k8s-device-plugin", "docker.io+team+app")
    ]
    assert release(folder, "stable", "amd64", "arm64")["version"] == STABLE
