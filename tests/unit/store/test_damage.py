"""Damage to the store's file. tests/soak/test_store_faults.py changes every byte."""

import shutil
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError

from tests.fleet import Fleet

from .answers import MASTER_KEY, RELEASED
from .test_sqlite import run_sql
from .trials import backup_of, change_bytes, filled, restore


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Out of the place that its backup names, where it would count as a store in use."""
    folder = filled(Fleet(tmp_path_factory.mktemp("sound"))).folder
    return folder.rename(f"{folder}-kept")


@pytest.fixture
def fleet(fleet, sound):
    shutil.copytree(sound, fleet.folder, dirs_exist_ok=True)
    fleet.options["master_key"] = MASTER_KEY
    return fleet


def edited(edit):
    return lambda path: path.write_bytes(edit(path.read_bytes()))


def by_sql(statement):
    return lambda path: run_sql(path, statement)


def replaced(kind, old, new):
    content = f"CAST(replace(CAST(content AS TEXT), '{old}', '{new}') AS BLOB)"
    return by_sql(f"UPDATE records SET content = {content} WHERE kind = '{kind}'")


def failure(fleet, module="fleet_store", **options):
    with pytest.raises(FleetError) as caught:
        fleet.run(module, **options)
    return f"{caught.value.code}: {caught.value}"


# What is done, what the message says, and whether the event since the backup can still be read.
DAMAGE = {
    "emptied": (edited(lambda data: b""), "the file is empty", False),
    "cut in half": (edited(lambda data: data[: len(data) // 2]), "malformed", False),
    "no header": (edited(lambda data: bytes(100) + data[100:]), "not a database", True),
    "not to be written": (edited(lambda data: data[:18] + b"\x09" + data[19:]), "bars writing", True),
    "an index": (edited(lambda data: data[:8192] + data[8192:].replace(b"devicegw", b"devicegx", 1)), "index", True),
    "garbage": (by_sql("UPDATE records SET content = x'00' WHERE name = 'gw'"), "the device gw", True),
    "an address": (replaced("device", "192.0.2.10", "192.0.2.11"), "the device gw", True),
    "a sealed secret": (replaced("secret", '"data":"', '"data":"A'), "the secret login", True),
    "a part": (replaced("part", '"text":"e', '"text":"f'), "the part catalog", True),
    "a name": (by_sql("UPDATE records SET name = 'gx' WHERE name = 'gw'"), "the device gx", True),
    "a lost record": (by_sql("DELETE FROM records WHERE name = 'gw'"), "the device gw is gone", True),
    "a lost part": (by_sql("DELETE FROM records WHERE kind = 'part'"), "the catalog campus has a part", True),
    "a lost head": (by_sql("DELETE FROM records WHERE kind = 'store'"), "its id and keys is gone", True),
}


@pytest.mark.parametrize(("spoil", "said", "keeps_trail"), DAMAGE.values(), ids=DAMAGE)
def test_damage_is_named_and_not_copied_and_a_restore_mends_it(fleet, spoil, said, keeps_trail):
    events, backup = fleet.audit_info()["events"], Path(backup_of(fleet))
    spoil(fleet.path)
    good, spoilt = backup.read_bytes(), fleet.path.read_bytes()
    for options in ({}, {"copy_to": str(backup)}, {"copy_to": str(backup), "overwrite": True}):
        message = failure(fleet, **options)
        assert message.startswith("refused") and said in message and "overwrite: true" in message
    assert "overwrite: true" in failure(fleet, store=str(backup), copy_to=str(fleet.path))
    assert restore(fleet, check_mode=True)["changed"]
    assert (backup.read_bytes(), fleet.path.read_bytes()) == (good, spoilt)

    done = restore(fleet)
    assert [Path(each).read_bytes() for each in done["kept"]] == [spoilt]
    assert fleet.path.stat().st_mode & 0o777 == 0o600
    assert fleet.fleet_store()["store"]["records"] == done["store"]["records"]
    assert fleet.device_node_info()["devices"][0]["private_ip"] == "192.0.2.10"
    assert fleet.audit_info()["events"][: len(events) - (not keeps_trail)] == events[: None if keeps_trail else -1]
    assert not keeps_trail or [each["name"] for each in done["undone"]] == ["later"]
    assert not restore(fleet)["changed"]
    fleet.fleet_store(accept_restore=True)
    assert fleet.lease(type="boards", owner="job")["changed"]


@pytest.mark.parametrize(
    ("name", "lost"), [("no header", None), ("an index", None), ("an address", "device"), ("a lost part", "catalog")]
)
def test_without_a_backup_the_rest_is_salvaged(fleet, name, lost):
    before = fleet.fleet_store()["store"]["records"]
    DAMAGE[name][0](fleet.path)
    assert fleet.fleet_store(salvage=True, check_mode=True)["changed"] and "salvage: true" in failure(fleet)
    done = fleet.fleet_store(salvage=True)
    assert DAMAGE[name][1] in done["damage"][0] and Path(done["kept"][0]).exists()
    assert fleet.fleet_store()["store"]["records"] == {kind: count for kind, count in before.items() if kind != lost}
    assert not fleet.fleet_store(salvage=True)["changed"]


def test_a_store_without_its_keys_is_not_salvaged(fleet):
    fleet.path.write_bytes(b"")
    assert "the file is empty" in failure(fleet, "lease_pool", type="boards", names=["a"])
    assert "cannot be salvaged" in failure(fleet, salvage=True) and fleet.path.read_bytes() == b""


def test_a_damaged_backup_is_not_restored_and_is_replaced_only_on_request(fleet):
    DAMAGE["an address"][0](backup := Path(backup_of(fleet)))
    before = fleet.records()
    assert "Use another" in failure(fleet, store=str(backup), copy_to=str(fleet.path), overwrite=True)
    assert "overwrite: true" in failure(fleet, copy_to=str(backup)) and fleet.records() == before
    assert fleet.fleet_store(store=str(shutil.copy(backup, fleet.folder / "last.db")), salvage=True)["changed"]
    done = fleet.fleet_store(copy_to=str(backup), overwrite=True)
    assert done["copy"]["read_only"] and done["kept"] and not fleet.fleet_store(copy_to=str(backup))["changed"]


def test_a_backup_over_one_that_cannot_be_read_is_no_second_store(fleet, monkeypatch):
    monkeypatch.setenv("ACCELFLEET_STORE", str(fleet.path))
    Path(backup_of(fleet)).write_bytes(b"")
    assert fleet.fleet_store(copy_to=backup_of(fleet), overwrite=True)["copy"]["read_only"]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (DAMAGE["a part"][0], "has a part that is damaged"),
        (replaced("catalog", '"parts"', '"partz"'), "is not as it was written"),
        (replaced("catalog", '"format":1', '"format":5'), "has a wrong format"),
    ],
)
def test_damage_to_a_records_form_is_found_without_a_checksum_too(fleet, spoil, said):
    shutil.copyfile(RELEASED / "format-1.db", fleet.path)
    Path(backup_of(fleet)).unlink()
    fleet.fleet_store(copy_to=backup_of(fleet))
    spoil(fleet.path)
    for module in ("provider_catalog_info", "provider_profile_info", "fleet_store"):
        assert said in failure(fleet, module)
    assert restore(fleet)["changed"] and fleet.provider_catalog_info()["instance_types"]


def test_changed_bytes_have_no_effect_or_are_refused_and_restored(tmp_path):
    assert change_bytes(tmp_path, sample=60).keys() == {"of no effect", "refused, and restored"}


def test_a_copy_goes_to_no_folder_and_over_no_master_key(fleet):
    fleet.fleet_store(rotate_to=str(key_file := fleet.folder / "next.key"))
    key = key_file.read_bytes()
    for place, said in ((key_file, "master key"), (fleet.folder, "folder"), (f"{fleet.folder}/new/", "folder")):
        assert said in fleet.refusal("fleet_store", "invalid_input", copy_to=str(place), overwrite=True)
    assert key_file.read_bytes() == key and not (fleet.folder / "new").exists()


def test_the_advice_for_an_empty_store_and_for_its_successor_works(fleet):
    fleet.fleet_store(copy_to=backup_of(fleet))
    before = fleet.records()
    fleet.path.write_bytes(b"")
    for module in ("fleet_store", "device_node_info"):
        said = failure(fleet, module)
        assert "move this aside" in said and "salvage: true" not in said
    fleet.path.unlink()
    fleet.provider_profile(name="other", platform="baremetal", region="north", zones=["hall"])
    with pytest.raises(FleetError, match="move its file aside"):
        restore(fleet)
    fleet.path.unlink()
    assert restore(fleet)["changed"] and fleet.records() == before


def test_a_restore_says_that_it_undoes_a_rotation(fleet):
    fleet.fleet_store(rotate_to=str(fleet.folder / "next.key"))
    assert "the master key is reverted" in restore(fleet)["warnings"][0]
