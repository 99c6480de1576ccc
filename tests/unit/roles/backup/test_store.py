"""The store's copy among the backups."""

import shutil
import subprocess
import sys
from pathlib import Path

import pyrage
import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Refused
from ansible_collections.accelfleet.core.plugins.module_utils._roles.rules import decide
from ansible_collections.accelfleet.core.plugins.modules.internal import backup_store

from tests.clouds.isolation import isolated
from tests.unit.roles.backup.test_sealing import Controller


def save(controller, **options):
    return controller.call(backup_store, **options)["saved"]


def test_a_lost_store_comes_back_from_its_sealed_copy(fleet):
    controller = Controller(fleet.folder)
    fleet.fleet_store()
    fleet.fleet_secret(name="kept-name", data={"word": "kept"})
    before = fleet.records()
    assert not Path(save(controller, check_mode=True)["path"]).parent.exists()

    copy = Path(save(controller)["path"])

    assert b"kept-name" not in copy.read_bytes() and [*controller.run.iterdir()] == []
    fleet.path.unlink()
    key = pyrage.x25519.Identity.from_str(controller.key_file.read_text().split()[-1])
    pyrage.decrypt_file(str(copy), str(fleet.folder / "copy.db"), [key])
    fleet.fleet_store(store=str(fleet.folder / "copy.db"), copy_to=str(fleet.path), overwrite=True)
    assert fleet.records() == before
    assert not fleet.fleet_secret(name="kept-name", data={"word": "kept"})["changed"]


def test_a_damaged_store_fails_and_costs_no_copy_and_a_sound_one_only_its_own(fleet):
    controller = Controller(fleet.folder)
    fleet.fleet_store()
    fleet.fleet_secret(name="kept-name", data={"word": "kept"})
    first = Path(save(controller)["path"])
    old = first.rename(first.with_name(f"{first.name[:14]}-20200101T000000Z.db.age"))
    other = Path(shutil.copy(old, old.with_name("store-another1-20200101T000000Z.db.age")))
    labelled = Path(shutil.copy(old, old.with_name(old.name.replace("Z.db", "Z-scheduled.db"))))
    sound = fleet.path.read_bytes()

    fleet.path.write_bytes(sound[:5000])
    with pytest.raises(Refused):
        save(controller, keep=1)
    assert {*old.parent.iterdir()} == {old, other, labelled}

    fleet.path.write_bytes(sound)
    assert {Path(save(controller, keep=1)["path"]), other, labelled} == {*old.parent.iterdir()}


def test_no_store_is_no_failure_and_makes_nothing_also_in_a_job(fleet, monkeypatch):
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/tmp/awx_1")
    assert save(Controller(fleet.folder)) == {"location": str(fleet.path), "path": None, "notes": []}
    assert not (fleet.folder / ".local").exists() and not (fleet.folder / ".config").exists()


def test_without_an_inventory_the_playbook_saves_the_store_and_never_passes_having_saved_nothing(fleet):
    def backup(*arguments):
        command = [Path(sys.executable).with_name("ansible-playbook"), "accelfleet.core.backup", *arguments]
        run = subprocess.run(command, env=isolated(fleet.folder), input="", capture_output=True, text=True)
        return run.returncode, run.stdout + run.stderr

    status, said = backup()
    assert status and "nothing was backed up" in said, said
    fleet.fleet_store()
    status, said = backup("-i", "web-1,")
    assert status and "no host in k3s_servers" in said, said
    status, said = backup()
    (copy,) = fleet.path.parent.glob("backups/store/*.db.age")
    assert status == 0 and f"saved to {copy}" in said and "No cluster was backed up" in said, said


def test_the_summary_tells_of_each_store():
    stores = [
        {"item": "", "saved": {"location": "/a.db", "path": "/b/a.age", "notes": ["Keep a copy."]}},
        {"item": "/b.db", "saved": {"location": "/b.db", "path": None, "notes": []}},
        {"item": "/c.db", "msg": "/c.db is damaged.", "code": "refused"},
    ]
    told = decide("backup_summary", {"clusters": [], "stores": stores, "check_mode": False})
    assert told["lines"] == [
        "Store /a.db: saved to /b/a.age",
        "Store: there is none at /b.db",
        "Store: FAILED. /c.db is damaged.",
        "  Keep a copy.",
        "No cluster was backed up, as there is no inventory. For those that onboard made, add -i.",
    ]
    assert [each["failed"] for each in told["stores"]] == [None, None, "/c.db is damaged."]
    assert [(each["check"], each["code"]) for each in told["findings"]] == [("store", "refused")]


def test_what_is_noted_of_the_key_stands_once():
    taken = {"path": "/b.age", "datastore": "etcd", "version": "v1", "notes": ["Its own.", "Keep a copy."]}
    clusters = [{"name": name, "hosts": [], "notes": {"backup": taken}} for name in ("oslo", "bergen")]
    stores = [{"item": "", "saved": {"location": "/a.db", "path": "/a.age", "notes": ["Keep a copy."]}}]
    lines = decide("backup_summary", {"clusters": clusters, "stores": stores, "check_mode": False})["lines"]
    assert (lines.count("  Its own."), lines.count("  Keep a copy.")) == (2, 1)
