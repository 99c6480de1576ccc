"""What the lab serves in place of the internet."""

import hashlib
import io
import json
import sys
import tarfile
import time
import zipfile
from functools import cache

import yaml

from tests.lab import airgap_images, busybox, cgroups, cuda_images, debs, image, network, tools
from tests.lab.apt_repository import publish, sha256, signing_keys
from tests.lab.k3s.containerd import REGISTRY_PORT
from tests.lab.machine import LabError, write
from tests.lab.paths import DIRECTORY, SOURCE

OLD = "v1.33.7+k3s3"
STABLE = "v1.34.3+k3s1"
LATEST = "v1.34.4+k3s1"
CHANNELS = {"stable": STABLE, "latest": LATEST, "v1.33": OLD, "v1.34": LATEST}
K3S_ASSETS = {"amd64": "k3s", "arm64": "k3s-arm64", "arm": "k3s-armhf"}

APT_URL = f"http://{network.MIRROR_ADDRESS}"
CONTROLLER_URL = f"http://{network.PRIVATE_MIRROR_ADDRESS}"
VARIABLES = {
    "k3s_release_url": f"{CONTROLLER_URL}/k3s/releases/download",
    "k3s_channel_url": f"{CONTROLLER_URL}/k3s/channels",
    "gpu_operator_helm_url": f"{CONTROLLER_URL}/helm",
    "gpu_operator_chart_repo": f"{CONTROLLER_URL}/charts/gpu-operator",
    "gpu_operator_jetson_chart_repo": f"{CONTROLLER_URL}/charts/nvidia-device-plugin",
    "fpga_operator_chart_repo": f"{CONTROLLER_URL}/charts/fpga-operator",
    "nvidia_toolkit_repo_url": f"{APT_URL}/libnvidia-container",
    "nvidia_toolkit_driver_repo_url": f"{APT_URL}/cuda",
}

ROOT = DIRECTORY / "mirror"
PUBLIC = ROOT / "public"
PRIVATE = ROOT / "private"
REGISTRY = ROOT / "registry"
PULL_LOG = ROOT / "pulls.log"
REQUEST_LOG = ROOT / "requests.log"
OS_KEYRING = PUBLIC / "os/keyring.gpg"


class Mirror:
    variables = VARIABLES

    def start(self):
        for version in (OLD, STABLE, LATEST):
            self.add_release(version)
        for channel, version in CHANNELS.items():
            self.set_channel(channel, version)
        for name, settings in airgap_images.OF_K3S.items():
            self.add_image(name, _busybox_layer(), settings)
        for name, (layer, settings) in cuda_images.images().items():
            self.add_image(name, layer, settings)
        _publish_helm()
        for chart in (SOURCE / "charts").iterdir():
            _publish_chart(chart)
        _publish_debs()
        server = [sys.executable, "-I", SOURCE / "mirror_server.py"]
        arguments = [ROOT, network.MIRROR_ADDRESS, network.PRIVATE_MIRROR_ADDRESS, REGISTRY_PORT]
        cgroups.start_daemon("mirror", [*network.enter("mirror"), *server, *arguments], ROOT / "server.log")
        while not REQUEST_LOG.exists():
            if not cgroups.processes("mirror"):
                raise LabError(f"The mirror did not start:\n{(ROOT / 'server.log').read_text()}")
            time.sleep(0.05)

    def requests(self):
        """The paths requested so far, in order and as sent."""
        return REQUEST_LOG.read_text().splitlines()

    def pulls(self):
        """As `requests`, for the registry."""
        return PULL_LOG.read_text().splitlines()

    def add_image(self, name, layer, config):
        """Offer REGISTRY/REPOSITORY:TAG to the hosts' containerd. `layer` is a plain tar file's bytes."""
        repository, _, tag = name.partition("/")[2].rpartition(":")

        def stored(folder, kind, content):
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            write(REGISTRY / "v2" / repository / folder / digest, content)
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(content)}

        parts = {
            "config": stored("blobs", "config.v1+json", airgap_images.config_of(layer, config)),
            "layers": [stored("blobs", "layer.v1.tar", layer)],
        }
        manifest = json.dumps({"schemaVersion": 2, **parts}).encode()
        stored("manifests", "manifest.v1+json", manifest)
        write(REGISTRY / "v2" / repository / "manifests" / tag, manifest)

    def set_channel(self, name, version):
        write(PRIVATE / "k3s/channels" / name, version)

    def add_release(self, version, broken_on=()):
        """On the hosts named in `broken_on`, the binary tells its version, but crashes as a server or an agent."""
        tools.provide_release(version)
        write(PRIVATE / "k3s/releases/tag" / version, f"Release {version}\n")
        images = sorted([airgap_images.image_of(version), *airgap_images.OF_K3S])
        write(self.asset(version, "k3s-images.txt"), "".join(f"{name}\n" for name in images))
        for architecture, asset in K3S_ASSETS.items():
            # The archives come first, to catch a reader that matches names loosely.
            files = airgap_images.archives(version, architecture, _busybox_layer())
            files[asset] = _k3s_binary(version, architecture, list(broken_on))
            lines = [f"{sha256(write(self.asset(version, name), data))}  {name}\n" for name, data in files.items()]
            write(self.asset(version, f"sha256sum-{architecture}.txt"), "".join(lines))

    def asset(self, version, name="k3s"):
        return PRIVATE / "k3s/releases/download" / version / name

    def corrupt(self, version, name="k3s"):
        path = self.asset(version, name)
        path.write_bytes(path.read_bytes()[:-100])

    def restore(self, version):
        self.add_release(version)


@cache
def _busybox_layer():
    return busybox.layer_of(image.location())


def _k3s_binary(version, architecture, broken_on):
    """The stand-in as one executable file, whose bytes depend on its source alone."""
    sources = {f"k3s/{path.name}": path.read_text() for path in sorted((SOURCE / "k3s").glob("*.py"))}
    sources["__main__.py"] = f"from k3s.cli import main\nmain({version!r}, {architecture!r}, {broken_on!r})\n"
    binary = io.BytesIO()
    binary.write(b"#!/usr/bin/python3 -I\n")
    with zipfile.ZipFile(binary, "a") as archive:
        for name, source in sources.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return binary.getvalue()


def _publish_helm():
    archive = tools.helm_archive()
    write(PRIVATE / "helm" / f"{archive.name}.sha256sum", f"{sha256(archive)}  {archive.name}\n")
    (PRIVATE / "helm" / archive.name).symlink_to(archive)


def _publish_chart(source):
    chart = yaml.safe_load((source / "Chart.yaml").read_text())
    archive = PRIVATE / "charts" / chart["name"] / f"{chart['name']}-{chart['version']}.tgz"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(source, chart["name"])
    entry = {**chart, "urls": [archive.name], "digest": sha256(archive)}
    write(archive.with_name("index.yaml"), yaml.safe_dump({"apiVersion": "v1", "entries": {chart["name"]: [entry]}}))


def _publish_debs():
    # A key for each publisher, so that a source with the wrong key, or none, is refused.
    with signing_keys("os", "toolkit", "cuda") as (os_key, toolkit_key, cuda_key):
        os_key.export(OS_KEYRING)
        publish(PUBLIC / "os", debs.operating_system(), os_key)
        publish(PUBLIC / "jetpack", debs.jetpack(), os_key)
        toolkit_key.export(PUBLIC / "libnvidia-container/gpgkey", armoured=True)
        publish(PUBLIC / "libnvidia-container/stable/deb/amd64", debs.toolkits(), toolkit_key)
        cuda_key.export(PUBLIC / "cuda/debian12/x86_64/cuda-archive-keyring.gpg")
        publish(PUBLIC / "cuda/debian12/x86_64", debs.drivers(), cuda_key)
