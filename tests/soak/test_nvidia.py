"""NVIDIA's software through a host's life, and beside someone else's. Each test has a lab of its own."""

import subprocess

import pytest

from tests.integration.runs import disk_state, get, onboard, play
from tests.lab import tools
from tests.lab.by_hand import install_driver, install_toolkit
from tests.lab.install_script import install_by_script
from tests.lab.lab import Host, Lab, Site
from tests.lab.paths import SOURCE

pytestmark = pytest.mark.lab

SITE = Site("mine", "203.0.113.10", (Host("gw", "plain", "192.0.2.1"), Host("gpu", "a100", "192.0.2.12")))
# Until its next boot: a board with NVLink 5, a card for the console, and a kernel package with no twin for headers.
AS_B200 = r"""
cd /sys/bus/pci/devices
for card in 0000:17:00.0 0000:65:00.0; do echo 0x2901 > $card/device; done
mkdir 0000:05:00.0 0000:06:00.0
cd 0000:05:00.0; echo 0x15b3 > vendor; echo 0x1021 > device; echo 0x020700 > class; echo SW_MNG > vpd
cd ../0000:06:00.0; echo 0x10de > vendor; echo 0x128b > device; echo 0x030000 > class
printf '\nPackage: linux-image-odd\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n%b' \
    "Maintainer: -\nDescription: -\n" >> /var/lib/dpkg/status
"""
NVIDIAS = "dpkg-query -W -f '${Package} ${Version} ${db:Status-Want}\\n' '*nvidia*'; cat /etc/nvidia*/*.toml"


@pytest.fixture
def lab():
    with Lab([SITE]) as lab:
        yield lab


def said(run):
    return " ".join(run.output.split())


def test_a_server_that_is_removed_and_onboarded_again_gets_a_driver_that_lasts(lab):
    lab.on("gpu", AS_B200)
    before = disk_state(lab, ["gpu"])
    run = onboard(lab, "--check", succeeds=False, nvidia_toolkit_driver_branch=610)
    assert "no branch 610 for debian 12" in run.reason("gpu") and "580, 595" in run.reason("gpu")
    assert disk_state(lab, ["gpu"]) == before

    run = onboard(lab)
    assert "2 x nvidia.com/gpu" in run.summary and "10de:128b at 0000:06:00.0 is too old" in said(run)
    lab.on("gpu", "dpkg -s nvlsm && grep ib_umad /etc/modules-load.d/acc* && systemctl is-active nvidia-fabricmanager")

    play(lab, "remove_nodes", remove_nodes_names="gpu")
    lab.on("gpu", "test -d /sys/module/nvidia -a ! -e /etc/modules-load.d/accelfleet-nvlink.conf && ! dpkg -s nvlsm")
    run = onboard(lab, "--limit=gpu", nvidia_toolkit_driver_branch=595, preflight_allow_reboot=True)
    assert "580.95.05 is loaded but not installed" in said(run) and "2 x nvidia.com/gpu" in run.summary
    assert lab.on("gpu", "cat /sys/module/nvidia/version").stdout == "595.91.07\n"


def test_someone_elses_operator_and_toolkit_are_left_alone_and_ours_must_pass_its_validator(lab):
    def helm(*arguments):
        (lab.directory / "admin.yaml").write_text(lab.on("gw", "cat /etc/rancher/k3s/k3s.yaml").stdout)
        where = ["--namespace=theirs", f"--kubeconfig={lab.directory}/admin.yaml"]
        subprocess.run([*lab.enter_network("gw"), tools.binary("helm"), *arguments, *where], check=True)

    install_toolkit(lab, "gpu")
    install_driver(lab, "gpu", 580)
    lab.on("gpu", "modprobe nvidia && apt-mark hold nvidia-container-toolkit")
    install_by_script(lab, "gw", "server", ["--token=their-token", "--node-ip=192.0.2.1", "--flannel-iface=eth1"])
    environment = {"K3S_TOKEN": "their-token", "K3S_URL": "https://192.0.2.1:6443"}
    install_by_script(lab, "gpu", "agent", ["--node-label=gpu=a100"], environment)
    values = "driver.enabled=false,toolkit.enabled=false,node-feature-discovery.worker.nodeSelector.gpu=a100"
    helm("install", "nvidiagpu", SOURCE / "charts/gpu-operator", "--create-namespace", f"--set={values}")
    before = lab.on("gpu", NVIDIAS).stdout

    run = onboard(lab)
    assert "2 x nvidia.com/gpu" in run.summary and "theirs/nvidiagpu, which is not ours" in said(run)
    assert lab.on("gpu", NVIDIAS).stdout == before and "1.20.1-1 hold" in before
    assert "nvidia" not in lab.on("gpu", "ls /etc/rancher/k3s/config.yaml.d", check=False).stdout
    assert get(lab, "gw", "secrets", "--namespace=gpu-operator")["items"] == []

    helm("uninstall", "nvidiagpu")
    lab.on("gpu", "touch /run/lab/cuda-broken")
    run = onboard(lab, succeeds=False, gpu_operator_timeout=45)
    assert "has not passed cuda-validation" in run.reason("gpu") and "unknown error" in run.reason("gpu")
    assert "nvidia-container-toolkit 1.20.1-1 hold" in lab.on("gpu", NVIDIAS).stdout
