"""What works now, and would not after a reboot."""

import os

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import boot, nvidia
from ansible_collections.accelfleet.core.plugins.module_utils._roles.preflight.reboot import check_reboot

from .trees import facts_of

RUNNING = os.uname().release
ROOT = "/dev/sda1 / ext4 rw 0 0\n"
DISK = {"proc/mounts": f"{ROOT}/dev/sdb /var/lib/rancher xfs rw 0 0\n"}
IN_MEMORY = (
    "tmpfs /media/rw tmpfs rw 0 0\noverlayroot / overlay rw,upperdir=/media/rw/overlay,workdir=/media/rw/w 0 0\n"
)
PI = {"proc/device-tree/model": "Raspberry Pi 5\0", "proc/cmdline": "quiet cgroup_enable=memory\n"}
XOCL = {"sys/module/xocl/version": ""}


@pytest.mark.parametrize(
    ("trees", "expected"),
    [
        ([{"proc/mounts": ROOT}], []),
        ([DISK], ["is on /var/lib/rancher, which neither"]),
        ([DISK, {"etc/fstab": "# /dev/sdb /var/lib/rancher xfs defaults\n"}], ["is on /var/lib/rancher"]),
        ([DISK, {"etc/fstab": "/dev/sdb /var/lib/rancher xfs noauto 0 0\n"}], ["is on /var/lib/rancher"]),
        ([DISK, {"etc/fstab": "UUID=1\t/var/lib/rancher/\txfs\n"}], []),
        ([DISK, {"etc/systemd/system/var-lib-rancher.mount": "[Mount]\nWhere=/var/lib/rancher\n"}], []),
        ([{"proc/mounts": IN_MEMORY}], ["/etc is kept in memory", "/usr/local/bin is kept", "/k3s is kept"]),
        ([PI, {"boot/firmware/cmdline.txt": "quiet\n"}], ["no longer turns it on"]),
        ([PI, {"boot/firmware/cmdline.txt": "quiet cgroup_enable=memory\n"}], []),
        ([XOCL, {f"lib/modules/{RUNNING}/modules.dep": "kernel/overlay.ko:\n"}], ["no xocl module"]),
        ([XOCL, {f"lib/modules/{RUNNING}/modules.dep": "updates/dkms/xocl.ko:\n"}], []),
    ],
)
def test_it_gets_a_warning(tmp_path, trees, expected):
    findings = check_reboot(facts_of(tmp_path, *trees), {"overlay"})
    assert [said in str(each) and not each.blocking for said, each in zip(expected, findings, strict=True)] == [
        True
    ] * len(expected)


@pytest.mark.parametrize(
    ("running", "installed", "expected"),
    [
        ("6.8.0-9-generic", ["6.8.0-10-generic", "6.9.0-1-lowlatency"], "6.8.0-10-generic"),
        ("6.8.0-10-generic", ["6.8.0-9-generic"], None),
        ("6.6.31+rpt-rpi-v8", ["6.6.31+rpt-rpi-2712"], None),
        ("5.14.0-427.13.1.el9_4.x86_64", ["0-rescue-ab12", "5.14.0-503.el9.x86_64"], "5.14.0-503.el9.x86_64"),
    ],
)
def test_the_next_kernel_is_the_newest_of_its_flavour(tmp_path, running, installed, expected):
    facts_of(tmp_path, {f"boot/vmlinuz-{release}": "" for release in installed})
    assert boot.next_kernel(tmp_path, running) == expected


def test_the_next_kernels_modules_are_compared_and_debians_name_for_the_driver_is_known(tmp_path):
    lists = {"6.1.0-1": "net/vxlan.ko:\ngpu/nouveau.ko:\ndkms/nvidia-current.ko:\n", "6.1.0-2": "gpu/nouveau.ko:\n"}
    tree = {f"lib/modules/{release}/modules.dep": text for release, text in lists.items()}
    facts = facts_of(tmp_path, tree, {"boot/vmlinuz-6.1.0-2": "", "sys/module/nvidia/version": "535.1\n"})
    facts["boot"] = boot.describe(tmp_path, "6.1.0-1", "/data")
    assert "6.1.0-2 is installed, and has no vxlan" in str(*check_reboot(facts, {"vxlan"}))

    def modinfo(*argv):
        return {"version": "535.1", "license": "NVIDIA"}[argv[-2]] if argv[-1] == "nvidia-current" else ""

    found = nvidia.software(tmp_path, modinfo, {}, "6.1.0-1", "6.1.0-2")
    keys = ("driver_installed", "next_driver", "open_modules", "nouveau_at_boot")
    assert [found[key] for key in keys] == ["535.1", None, False, True]
    facts_of(tmp_path, {"usr/lib/modprobe.d/nvidia.conf": "blacklist nouveau\n"})
    assert not nvidia.software(tmp_path, modinfo, {}, "6.1.0-1", None)["nouveau_at_boot"]
