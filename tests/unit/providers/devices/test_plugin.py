"""The plugin and the module, through Ansible's own programs."""

import re
import sys

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.inventory import devices
from ansible_collections.accelfleet.core.plugins.modules import ssh_key_files

from .sites import KEY, KEY_BODY, REPOSITORY, ansible, gateway, listed, profile, secret, worker, write

PLUGIN = {"plugin": "accelfleet.core.devices"}
SITE = [profile(), gateway(), worker()]


def source(folder, name, documents, **options):
    write(
        folder,
        {f"{name}.yaml": documents, f"{name}.devices.yml": [{**PLUGIN, "manifests": [f"{name}.yaml"], **options}]},
    )
    return folder / f"{name}.devices.yml"


@pytest.mark.parametrize(
    ("example", "servers", "agents"),
    [("edge/harbour.devices.yml", 1, 2), ("spreadsheet/shops.devices.yml", 2, 2), ("hand-written/hosts.yml", 1, 2)],
)
def test_the_examples_load(example, servers, agents):
    inventory, warnings = listed(REPOSITORY / "inventories" / example)
    assert (len(inventory["k3s_servers"]["hosts"]), len(inventory["k3s_agents"]["hosts"])) == (servers, agents)
    assert "[WARNING]" not in warnings


def test_the_documented_examples_load(tmp_path):
    page = (REPOSITORY / "docs/inventory.md").read_text()
    config, manifest = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    (table,) = re.findall(r"```csv\n(.*?)```", page, re.DOTALL)
    write(tmp_path, {"a/a.devices.yml": config, "a/devices.csv": table})
    write(tmp_path, {"b/b.devices.yml": devices.EXAMPLES, "b/harbour/site.yaml": manifest})
    inventory, _ = listed(tmp_path / "a/a.devices.yml", tmp_path / "b/b.devices.yml")
    assert inventory["site_harbour"]["hosts"] == ["gate", "orin-1", "a100-1"]
    assert inventory["site_pier"]["hosts"] == inventory["gpu_L4"]["hosts"] == ["pier-gate"]


def test_groups_and_constructed_groups(tmp_path):
    site = [profile("old-mill"), gateway(site="old-mill"), worker(site="old-mill", zone="yard")]
    options = {
        "compose": {"where": "accelfleet_device.zone | upper"},
        "groups": {"outdoors": "where == 'YARD'"},
        "keyed_groups": [{"key": "accelfleet_device.region", "prefix": "region"}],
    }
    inventory, _ = listed(source(tmp_path, "a", site, strict=True, **options))
    assert {name: group["hosts"] for name, group in inventory.items() if "hosts" in group} == {
        **{name: ["gw"] for name in ("gateways", "k3s_servers", "zone_hall")},
        **{name: ["w1"] for name in ("workers", "k3s_agents", "zone_yard", "outdoors")},
        **{name: ["gw", "w1"] for name in ("site_old_mill", "platform_baremetal", "region_north")},
    }
    expected = {"ansible_host_key_checking": True, "ansible_pipelining": True}
    assert inventory["gateways"]["vars"] == expected
    assert inventory["workers"]["vars"] == expected | {"ansible_ssh_retries": 2}


def test_bad_sources_add_their_faults_and_no_hosts(tmp_path):
    other = [profile("dock"), gateway("gw2", site="dock")]
    expected = {
        source(tmp_path, "b", other, private_keyfile="id"): "Did you mean private_key_file?",
        source(tmp_path, "c", [*other, worker(site="dock")]): f"w1 is also a device of {tmp_path}/a.devices.yml",
        source(tmp_path, "d", [*other, worker("workers", site="dock")]): "already names a group",
        source(tmp_path, "e", other, strict=True, compose={"x": "nothing.here"}): "Could not set x",
        source(tmp_path, "f", other, keyed_groups={"key": "x"}): "keyed_groups",
        source(tmp_path, "g", other, manifests=[None]): "manifests",
    }
    many = source(tmp_path, "h", [*other, *(worker(f"w{n}x", "tbd", site="dock") for n in range(150))])
    inventory, warnings = listed(source(tmp_path, "a", SITE), *expected, many)
    assert set(inventory["_meta"]["hostvars"]) == {"gw", "w1"}
    faults = inventory["all"]["vars"]["accelfleet_inventory_faults"]
    assert (len(faults[str(many)]), faults.pop(str(many))[-1]) == (101, "... and 50 more.")
    assert (warnings.count("w0x:"), warnings.count("'tbd'")) == (1, 100)
    assert len(faults) == len(expected)
    for path, text in expected.items():
        (fault,) = faults[str(path)]
        assert text in fault
    assert "Traceback" not in warnings


def test_a_play_sees_text_as_data_and_gets_its_keys_in_check_mode(tmp_path):
    template = "{{ 6 * 7 }}"
    good = source(tmp_path, "a", [profile(), secret(), gateway(key="login"), worker(configs={"name": template})])
    bad = source(tmp_path, "b", [profile(), gateway("gw2", publicIp=template)])
    (tmp_path / "keys").mkdir(mode=0o700)
    tasks = [
        {**yaml.safe_load(ssh_key_files.EXAMPLES)[0], "vars": {"ansible_python_interpreter": sys.executable}},
        {
            "ansible.builtin.assert": {
                "that": [
                    "'6 * 7' in accelfleet_device.configs.name",
                    "'6 * 7' in accelfleet_inventory_faults | string",
                    "written is not changed",
                    "written.connections.w1.private_key_file is file",
                ]
            }
        },
    ]
    play = {"hosts": "w1", "connection": "local", "gather_facts": False, "tasks": tasks}
    write(tmp_path, {"play.yml": [[{**play, "vars": {"scratch": {"path": str(tmp_path / "keys")}}}]]})
    result = ansible("ansible-playbook", "-vvv", "--check", "-i", good, "-i", bad, tmp_path / "play.yml")
    assert result.returncode == 0, result.stdout
    assert [file.read_text() for file in (tmp_path / "keys").iterdir()] == [KEY]
    assert KEY_BODY[:20] not in result.stdout + result.stderr
