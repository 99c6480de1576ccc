"""The devices inventory on the store."""

from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import SealerUnconfigured
from ansible_collections.accelfleet.core.plugins.module_utils._manifests.store_source import StoreSource
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.key_files import write_key_files

from tests.unit.providers.devices.sites import KEY, gateway, hosts_of, listed, load, only_fault, profile, worker, write

from .documents import MILL

STORE = StoreSource()
FOUNDER = {"founder": "true", "instance-id": "i-0abc", "launched": "2026-03-01T00:00:00Z"}


@pytest.fixture
def site(fleet):
    """A folder for files, beside a store that holds MILL."""
    write(fleet.folder / "applied", MILL)
    fleet.fleet_store()
    fleet.fleet_apply(src=[str(fleet.folder / "applied")])
    (fleet.folder / "site").mkdir()
    return fleet.folder / "site"


def test_the_store_gives_the_hosts_that_its_files_gave_and_needs_no_key(fleet, site):
    fleet.key_file.unlink()
    stored, from_files = hosts_of(site, {}, manifests=(), store=STORE), hosts_of(fleet.folder / "applied", {})
    reference = stored["gw"]["accelfleet_ssh"]["target"]["secret"]
    assert reference == {"name": "login", "key": "id", "store": str(fleet.path)}
    for host in (*stored.values(), *from_files.values()):
        del host["accelfleet_ssh"]
    assert stored == from_files


def test_stored_keys_are_written_with_the_master_key_that_the_inventory_names(fleet, site):
    moved = fleet.key_file.rename(fleet.folder / "moved.key")
    (keys := fleet.folder / "keys").mkdir(mode=0o700)

    def routes(source):
        return {name: host["accelfleet_ssh"] for name, host in hosts_of(site, {}, store=source).items()}

    with pytest.raises(SealerUnconfigured):
        write_key_files(routes(STORE), str(keys))
    written = write_key_files(routes(replace(STORE, master_key_file=str(moved))), str(keys))
    assert {Path(host["private_key_file"]).read_text() for host in written.values()} == {KEY}


def test_files_and_store_make_one_site_and_the_files_win(site):
    files = {"a.yaml": [MILL[1], worker(zone="hall")], "mill.csv": "name,type,private_ip,user\nw2,worker,192.0.2.12,pi"}
    hosts, findings = load(site, files, store=STORE)
    assert findings.faults == []
    assert [(name, host["accelfleet_device"]["gateway"]) for name, host in hosts.items()] == [
        *(("gw", None), ("w1", "gw"), ("w2", "gw"))
    ]
    assert hosts["w1"]["accelfleet_device"]["zone"] == "hall"
    assert [warning.partition(": ")[2] for warning in findings.warnings] == [
        "w1 differs from the store's. The file's counts."
    ]


def test_a_clash_between_a_file_and_the_store_names_both(site):
    fault = only_fault(site, [worker("w2")], store=STORE)
    assert "fleet.db, device w1" in fault and "site.yaml, document 1" in fault


def test_a_stored_cluster_without_a_server_is_left_out_and_stops_no_other(fleet, site):
    fleet.fleet_apply(definition=[profile("dock"), worker("d1", site="dock")])
    hosts, findings = load(site, {}, store=STORE)
    assert (list(hosts), findings.faults) == (["gw", "w1"], [])
    assert "cluster dock are left out" in findings.warnings[0]


def test_a_founder_is_the_server_only_where_there_is_no_other(fleet, site):
    fleet.fleet_apply(definition=[profile("dock"), worker("d1", site="dock", settings=FOUNDER | {"cluster": "far"})])
    alone = hosts_of(site, {}, store=STORE)["d1"]
    assert (alone["accelfleet_device"]["k3s_role"], alone["accelfleet_device"]["schedulable"]) == ("server", True)
    assert "HostKeyAlias=i-0abc.d1.dock.accelfleet" in alone["ansible_ssh_common_args"]
    joined = hosts_of(site, [profile("far"), gateway("far-gw", site="far")], store=STORE)["d1"]
    assert joined["accelfleet_device"]["k3s_role"] == "agent"


def test_the_plugin_reads_the_store_by_default_only_without_manifests(fleet, site):
    plugin = {"plugin": "accelfleet.core.devices"}
    files = {"manifests": ["dock.yaml"]}
    write(site, {"dock.yaml": [profile("dock"), gateway("d1", site="dock")]})
    for options, expected in [({}, {"gw", "w1"}), (files, {"d1"}), (files | {"from_store": True}, {"d1", "gw", "w1"})]:
        write(site, {"devices.yml": [plugin | options]})
        assert set(listed(site / "devices.yml")[0]["_meta"]["hostvars"]) == expected
    write(site, {"devices.yml": [plugin | {"store": "gone.db"}]})
    warnings = " ".join(listed(site / "devices.yml")[1].split())
    assert "there is no store at" in warnings and "Failed to parse" not in warnings
    write(site, {"devices.yml": [plugin | files | {"from_store": True, "store": "gone.db"}]})
    (faults,) = listed(site / "devices.yml")[0]["all"]["vars"]["accelfleet_inventory_faults"].values()
    assert f"there is no store at {site}/gone.db" in faults[0] and not (site / "gone.db").exists()
