"""The internet on loopback, and one bundle that the playbook gathered from it with the real skopeo, Helm and apt."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from urllib.parse import unquote

import pytest
import yaml

from tests.clouds.isolation import isolated
from tests.lab import debs, origins, tools
from tests.lab.cuda_images import PYTHON_IMAGE
from tests.lab.machine import write
from tests.lab.paths import SOURCE
from tests.lab.registry import Registry, web_server

OLD, STABLE = "v1.33.7+k3s3", "v1.34.3+k3s1"
KERNEL = debs.KERNEL_HEADERS.removeprefix("linux-headers-")
OPERATOR, PLUGIN = "nvcr.io/nvidia/gpu-operator:v26.7.0", "nvcr.io/nvidia/k8s-device-plugin:v2"
AMD, EXTRA = "public.ecr.aws/xilinx_dcg/k8s-device-plugin:1.3.0", "docker.io/team/app:3"
# As the real chart has them, beside the stand-in's DaemonSet.
OPERATOR_TEMPLATE = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: gpu-operator}}
spec:
  template:
    spec:
      containers: [{{name: operator, image: "{OPERATOR}"}}]
"""


def publish_release(root, version):
    for suffix, binary in (("amd64", "k3s"), ("arm64", "k3s-arm64")):
        files = {name: f"{name} of {version}".encode() for name in (binary, f"k3s-airgap-images-{suffix}.tar.zst")}
        for name, content in files.items():
            write(root / "k3s" / version / name, content)
        sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
        write(root / "k3s" / version / f"sha256sum-{suffix}.txt", sums)


def publish_helm_and_chart(root, scratch):
    helm = tools.helm_archive()
    write(root / "helm" / f"{helm.name}.sha256sum", f"{hashlib.sha256(helm.read_bytes()).hexdigest()}  {helm.name}\n")
    (root / "helm" / helm.name).symlink_to(helm)
    source = shutil.copytree(SOURCE / "charts/gpu-operator", scratch / "gpu-operator")
    write(source / "templates/operator.yaml", OPERATOR_TEMPLATE)
    entry = yaml.safe_load((source / "Chart.yaml").read_text()) | {"urls": ["chart.tgz"]}
    write(root / "charts/index.yaml", yaml.safe_dump({"apiVersion": "v1", "entries": {"gpu-operator": [entry]}}))
    with tarfile.open(root / "charts/chart.tgz", "w:gz") as archive:
        archive.add(source, "gpu-operator")


def publish_images(registry):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    for image in (OPERATOR, PLUGIN, AMD, EXTRA, PYTHON_IMAGE):
        name, tag = image.partition("/")[2].split(":")
        both = ["amd64", "arm64"] if image in (OPERATOR, PLUGIN, PYTHON_IMAGE) else None
        registry.push(name, tag, layer.getvalue(), {"Cmd": [name]}, both)


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    top = tmp_path_factory.mktemp("world")
    root, home = top / "served", top / "home"

    def answer(request):
        path = root / unquote(request.path).lstrip("/")
        if request.path == "/channels/stable":
            return 302, {"Location": f"/releases/tag/{STABLE}"}, b""
        return (200, {}, path.read_bytes()) if path.is_file() else (404, {}, b"")

    (top / "registry").mkdir()
    with web_server(answer) as server, Registry(top / "registry", None) as registry:
        for version in (OLD, STABLE):
            publish_release(root, version)
        publish_helm_and_chart(root, top)
        publish_images(registry)
        origins.send_skopeo_to(registry, home)
        (top / "bin").mkdir()
        (top / "bin/skopeo").symlink_to(origins.skopeo())
        variables = origins.publish_packages(root, server.url) | {
            "k3s_release_url": f"{server.url}/k3s",
            "k3s_channel_url": f"{server.url}/channels",
            "gpu_operator_helm_url": f"{server.url}/helm",
            "gpu_operator_chart_repo": f"{server.url}/charts",
            "gpu_operator_values": {"devicePlugin": {"image": PLUGIN}},
        }
        environment = isolated(home) | {"PATH": f"{top}/bin:/usr/bin:/bin", "ANSIBLE_PIPELINING": "true"}
        yield SimpleNamespace(
            top=top, root=root, server=server, registry=registry, variables=variables, env=environment
        )


@pytest.fixture
def connected(world):
    with mock.patch.dict(os.environ, world.env, clear=True):
        yield world


def play(world, *arguments, **variables):
    command = [Path(sys.executable).with_name("ansible-playbook"), "accelfleet.core.bundle", *arguments]
    return subprocess.run(
        [*command, "-e", json.dumps(world.variables | variables)],
        env=world.env,
        cwd=world.top,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.fixture(scope="package")
def gathered(world):
    """Variables as a survey gives them, and no inventory."""
    run = play(
        world,
        bundle_dest="bundle",
        bundle_architectures="x86_64, ARM64",
        bundle_systems="Debian 12",
        bundle_accelerators="amd-fpga",
        bundle_kernels=KERNEL,
        bundle_k3s_versions=f"{OLD}\r\nstable",
        bundle_extra_images="team/app:3",
    )
    assert run.returncode == 0, run.stdout
    return SimpleNamespace(folder=world.top / "bundle", output=run.stdout)


@pytest.fixture
def bundle(gathered, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(gathered.folder, tmp_path / "bundle")
