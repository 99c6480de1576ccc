import json

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import collect, firewall, packages
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import journal, layout, service
from hypothesis import given
from hypothesis import strategies as st

from .trees import A100, NVSWITCH, ORIN, ROCKY, SECURE_BOOT, dpkg, facts_of, pci


def test_gpus_are_display_functions_of_nvidia_only(tmp_path):
    others = pci("17:00.1", "10de", "228b", "040300") | pci("02:00.0", "1a03", "2000", "030000")
    nforce = pci("00:07.0", "10de", "03ef", "068000")
    found = facts_of(tmp_path, A100, NVSWITCH, others, nforce)
    assert [(card["address"], card["device_id"]) for card in found["gpus"]] == [("0000:17:00.0", "20b2")]
    assert found["nvswitches"] == 1


def test_a_virtual_function_is_no_card_and_a_cards_driver_is_named(tmp_path):
    facts_of(tmp_path, A100, pci("17:00.4", "10de", "20b2", "030200"))
    devices = tmp_path / "sys/bus/pci/devices"
    (devices / "0000:17:00.4/physfn").symlink_to("../0000:17:00.0")
    (devices / "0000:17:00.0/driver").symlink_to("../../drivers/vfio-pci")
    assert [card["driver"] for card in facts_of(tmp_path)["gpus"]] == ["vfio-pci"]


def test_fpgas_are_counted_by_card_and_not_by_vendor(tmp_path):
    alveo = pci("3b:00.0", "10ee", "5004", "120000") | pci("3b:00.1", "10ee", "5005", "120000")
    f1 = pci("00:1d.0", "1d0f", "1042", "058000") | pci("00:1e.0", "1d0f", "1041", "058000")
    impostors = pci("05:00.0", "10ee", "3fc6", "040100") | pci("00:05.0", "1d0f", "ec20", "020000")
    assert [card["vendor"] for card in facts_of(tmp_path, alveo, f1, impostors)["fpgas"]] == ["aws", "xilinx"]


def test_a_jetson_has_a_release_and_no_discrete_card(tmp_path):
    found = facts_of(tmp_path, ORIN, pci("01:00.0", "10de", "2b00", "030200"))
    assert found["jetson"] == {"model": "NVIDIA Jetson AGX Orin Developer Kit", "l4t": "36.4.3", "jetpack": 6}
    assert found["gpus"] == []


def test_a_jetson_without_the_release_file_is_known_by_its_soc_and_package(tmp_path):
    found = facts_of(
        tmp_path, {"sys/devices/soc0/family": "Tegra\n"}, dpkg(("nvidia-l4t-core", "35.4.1-2023", "install"))
    )
    assert found["jetson"] == {"model": None, "l4t": "35.4.1", "jetpack": 5}


def test_secure_boot_family_and_ports(tmp_path):
    assert not facts_of(tmp_path)["secure_boot"]
    tables = {
        "proc/net/tcp": "   0: 00000000:192B 00000000:0000 0A 0\n   1: 0100007F:280A 0100007F:0016 01 0\n",
        "proc/net/udp6": f" 12: {'0' * 32}:2118 {'0' * 32}:0000 07 0\n",
    }
    found = facts_of(tmp_path, SECURE_BOOT, ROCKY, tables)
    assert (found["secure_boot"], found["os"]["family"]) == (True, "rhel")
    assert found["network"]["listening"] == ["6443/tcp", "8472/udp"]


def test_facts_hold_no_secret(tmp_path):
    tree = {
        "etc/rancher/k3s/config.yaml": "token: hunter2\n",
        "etc/rancher/k3s/config.yaml.d/10-accelfleet-secrets.yaml": 'vpn-auth: "hunter2"\n',
        "var/lib/rancher/k3s/server/token": f"K10{'a' * 64}::server:hunter2\n",
        "etc/apt/sources.list": "deb https://me:hunter2@mirror.example/apt stable main\n",
    }
    found = facts_of(tmp_path, tree)
    assert "hunter2" not in json.dumps(found)
    assert found["k3s"]["foreign_files"] == ["/etc/rancher/k3s/config.yaml"]
    assert found["k3s"]["ca_hash"] == "a" * 64


def test_a_root_that_is_no_folder_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="not a folder"):
        collect.gather(tmp_path / "nothing")


def test_rpm_packages_and_their_locks(tmp_path):
    facts_of(tmp_path, {"etc/dnf/plugins/versionlock.list": "# Added\nnvidia-open-3:580.95.05-1.el9.*\n"})
    listing = "bash 5.1-9\nnvidia-open 580.95.05-1.el9\nlibnvidia-container1 1.20.0-1"
    assert packages.installed(tmp_path, lambda *_: listing) == {
        "nvidia-open": {"version": "580.95.05-1.el9", "held": True},
        "libnvidia-container1": {"version": "1.20.0-1", "held": False},
    }


def test_a_ufw_that_is_off_is_no_firewall(tmp_path):
    facts_of(tmp_path, {"usr/sbin/ufw": "", "etc/ufw/ufw.conf": "ENABLED=no\n"})
    assert firewall.describe(tmp_path, lambda *_: "") == {"ufw": None, "firewalld": None}


TEXT = st.text(st.characters(codec="utf-8"))


@given(
    st.dictionaries(
        st.from_regex(r"[a-z]+-[a-z]+\+?", fullmatch=True), TEXT | st.booleans() | st.lists(TEXT), min_size=1
    )
)
def test_a_config_reads_back_the_same_as_yaml_and_as_ours(config):
    text = layout.render_config(config)
    assert layout.parse_config(text) == config
    assert yaml.safe_load(text) == config


def test_only_files_read_at_start_call_for_a_restart():
    old, new = "a" * 64, "b" * 64
    record = "".join(f"{old}  {path}\n" for path in ("/same", "/edited", "/removed", layout.REGISTRATION_CONFIG))
    now = {"/same": old, "/edited": new, "/added": new, layout.REGISTRATION_CONFIG: new}
    assert service.changed_since_start(record, now) == ["/added", "/edited", "/removed"]


def test_the_journal_is_explained_by_its_cause_and_not_its_last_line():
    lines = ['level=error msg="failed to get CA certs"', 'level=info msg="401 Unauthorized"', "E1225 12:00 noise"]
    assert '401 Unauthorized"\nThe server refuses this token' in journal.explain("k3s", lines)
    assert (
        journal.redact("via http://me:pw@proxy with K10ab12::node:pw")
        == "via http://********@proxy with K10ab12::********"
    )


@pytest.mark.parametrize(
    "crash",
    [
        "panic: runtime error: invalid memory address or nil pointer dereference",
        "fatal error: out of memory",
        "SIGILL: illegal instruction",
        "k3s.service: Main process exited, code=dumped, status=11/SEGV",
    ],
)
def test_a_crash_is_the_cause_and_not_what_systemd_says_after_it(crash):
    lines = [crash, "k3s.service: Failed with result 'exit-code'.", "Failed to start k3s.service - K3s."]
    assert journal.explain("k3s", lines).startswith(f"The journal says: {crash}\nK3s crashes")
