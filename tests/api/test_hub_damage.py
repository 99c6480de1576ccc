"""Damaged objects, and writes that fail, on a hub. tests/soak/test_store_faults.py tries every one."""

import json
import time

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client

from tests.unit.store.test_damage import failure
from tests.unit.store.trials import backup_of, filled, restore

from .hub_trials import change_characters, fail_requests
from .hubs import hub_namespace_fixture, modules_hub_fixture, objects_path  # noqa: F401


@pytest.fixture
def fleet(fleet, control_plane, hub_namespace):
    return fleet.use_hub(hub_namespace, control_plane.kubeconfig)


def test_a_changed_character_is_refused_and_restored(fleet, control_plane, hub_namespace):
    assert change_characters(fleet, control_plane, hub_namespace, sample=1) == {"refused, and restored": 4}


def test_after_a_write_that_fails_the_hub_is_as_the_task_said(fleet, control_plane, hub_namespace):
    counts = fail_requests(fleet, control_plane, hub_namespace, "rotation", places=[2])
    assert counts == {"said to be partly stored": 1}


def test_a_deleted_object_is_missed_and_a_spoilt_one_kept(fleet, control_plane, hub_namespace):
    admin, before = control_plane.admin, filled(fleet).records()
    admin.delete(objects_path(hub_namespace, "fleetdevices/gw"))
    assert "the device gw is gone" in failure(fleet, copy_to=backup_of(fleet))
    admin.merge_patch(objects_path(hub_namespace, "fleetrecords/secret.login"), {"spec": {"content": "{spoilt"}})
    (kept,) = fleet.fleet_store(salvage=True)["kept"]
    found = admin.get(objects_path(hub_namespace, f"fleetrecords/{kept.split()[2]}"))
    assert json.loads(found["spec"]["content"])["body"]["content"] == "{spoilt"
    assert before.keys() - fleet.records().keys() == {("device", "gw"), ("secret", "login")}
    assert not fleet.fleet_store()["changed"]

    admin.delete(objects_path(hub_namespace, "fleetrecords/store.store"))
    assert "its id and keys is gone" in failure(fleet, "lease_info")
    restore(fleet)
    assert before.keys() - fleet.records().keys() == {("secret", "later")}


def test_the_time_is_the_servers(fleet, monkeypatch):
    true_time = time.time
    with fleet.opened() as store:
        assert abs(store.now() - true_time()) < 60
    for skew in (86_400, -86_400):
        with fleet.opened() as store, monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda skew=skew: true_time() + skew)
            assert abs(store.now() - true_time()) < 60
            patch.setattr(Client, "server_time", None)
            assert store.now() <= store.now()
