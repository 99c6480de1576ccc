"""copy_to, between files. The API tests run all this with a hub on either side."""

from contextlib import suppress
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, FleetError, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.key_files import write_key_files
from ansible_collections.accelfleet.core.plugins.module_utils._store import copying
from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_backend, place_of
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind

from tests.fleet import Fleet
from tests.unit.providers.devices.sites import KEY

from .backends import Interrupted, Killed


@pytest.fixture
def stores(fleet):
    """Two places, which share a master key."""
    other = Fleet(fleet.folder)
    other.options["store"] = str(fleet.folder / "copy.db")
    return fleet, other


@pytest.fixture
def source(stores):
    source = stores[0]
    source.fleet_store()
    source.fleet_secret(name="login", data={"id": KEY})
    source.provider_profile(name="campus", platform="openstack", region="north", zones=["hall"])
    source.provider_catalog(provider="campus", instance_types=[{"name": "small", "vcpus": 1, "ram": "2Gi"}])
    return source


@pytest.fixture
def target(stores):
    return stores[1]


def to(target, **options):
    login = target.options.get("store_kubeconfig")
    return {"copy_to": target.options["store"], **({"copy_to_kubeconfig": login} if login else {}), **options}


def backend_of(fleet):
    return open_backend(place_of(fleet.options["store"], fleet.options.get("store_kubeconfig"), None))


def refused(fleet, **options):
    with pytest.raises(Conflict, match="could grant the same GPUs") as caught:
        fleet.fleet_store(**options)
    return caught.value


def everything(fleet):
    return fleet.records(), fleet.audit_info()["events"]


def test_a_backup_is_whole_needs_no_key_and_is_refreshed(source, target):
    hidden = source.key_file.rename(source.folder / "hidden")
    assert source.fleet_store(**to(target), check_mode=True)["changed"] and target.records() == {}
    made = source.fleet_store(**to(target))
    assert made["changed"] and made["copy"]["records"] == {"catalog": 1, "profile": 1, "secret": 1}
    assert not source.fleet_store(**to(target))["changed"]
    hidden.rename(source.key_file)
    assert everything(target) == everything(source)
    assert target.fleet_store()["store"]["id"] == source.fleet_store()["store"]["id"]
    target.fleet_secret_files(name="login", dest=str(target.folder / "keys"))
    assert (target.folder / "keys/id").read_text() == KEY

    source.provider_profile(name="campus", state="absent")
    assert source.fleet_store(**to(target))["changed"]
    assert everything(target) == everything(source)


def test_newer_work_is_overwritten_only_on_request(source, target):
    source.fleet_store(**to(target))
    records, events = everything(source)
    source.fleet_secret(name="login", state="absent")
    source.fleet_secret(name="later", data={"a": "b"})
    source.provider_profile(name="campus", enabled=False)
    later = everything(source)
    assert "overwrite: true" in target.refusal("fleet_store", "conflict", **to(source))
    dry = target.fleet_store(**to(source, overwrite=True), check_mode=True)
    assert everything(source) == later

    done = target.fleet_store(**to(source, overwrite=True))
    assert done == dry and done["changed"] and not done["copy"]["read_only"] and done["kept"] == []
    assert [[each[key] for key in ("name", "action", "before", "after")] for each in done["undone"]] == [
        ["campus", "reverted", {"enabled": False}, {"enabled": True}],
        ["later", "removed", {"keys": ["a"]}, None],
        ["login", "revived", None, {"keys": ["id"]}],
    ]
    assert "secret login is revived" in done["warnings"][0]
    *trail, restore = source.audit_info()["events"]
    assert (source.records(), trail, restore["action"]) == (records, later[1], "restored") and trail != events
    assert not target.fleet_store(**to(source, overwrite=True))["changed"]

    assert "accept_restore: true" in source.fleet_store()["warnings"][0]
    assert [source.fleet_store(accept_restore=True)["changed"] for _ in range(2)] == [True, False]
    assert source.fleet_store()["warnings"] == []
    assert source.fleet_store(**to(target))["changed"] and everything(target) == everything(source)


def test_a_copy_is_only_read_until_it_is_restored(source, target):
    assert source.fleet_store(**to(target))["copy"]["read_only"]
    for check_mode in (True, False):
        said = target.refusal("lease_pool", "refused", type="boards", names=["a"], check_mode=check_mode)
        assert "is a copy" in said and "overwrite: true" in said
    target.refusal("fleet_secret", "refused", name="login", state="absent")
    target.refusal("fleet_store", "refused", rotate_to=str(source.folder / "next.key"))
    assert not (source.folder / "next.key").exists()
    # A nightly job that always overwrites makes no second store.
    source.lease_pool(type="boards", names=["a"])
    assert source.fleet_store(**to(target, overwrite=True))["copy"]["read_only"]

    new = Fleet(source.folder)
    new.options["store"] = str(source.folder / "new.db")
    assert "one more copy" in target.fleet_store(**to(new))["warnings"][0]
    assert f"copy_to: {source.path}" in str(refused(target, **to(new, overwrite=True)))
    assert f"copy_to: {source.path}" in str(refused(new, **to(target, overwrite=True)))
    source.path.unlink()
    assert target.fleet_store(**to(new, overwrite=True))["changed"]
    new.fleet_store(accept_restore=True)
    assert new.lease(type="boards", owner="job")["changed"]


def test_a_later_backup_outlasts_the_restore_of_an_earlier_one(source, target):
    source.fleet_store(**to(target))
    source.fleet_secret(name="later", data={"a": "b"})
    later, records = {"copy_to": str(source.folder / "later.db")}, source.records()
    source.fleet_store(**later)
    target.fleet_store(**to(source, overwrite=True))
    source.refusal("fleet_store", "conflict", **later)
    source.fleet_store(store=later["copy_to"], **to(source, overwrite=True))
    assert source.records() == records and not source.fleet_store()["changed"]


def test_a_restore_that_is_killed_loses_no_event_and_the_next_run_finishes(source, target):
    source.fleet_store(**to(target))
    source.provider_profile(name="campus", state="absent")
    events = source.audit_info()["events"]
    with backend_of(target) as here, backend_of(source) as there, pytest.raises(Killed):
        copying.copy_store(here, Interrupted(there, 4), list, move=False, overwrite=True, dry=False)
    assert "overwrite: true" in target.refusal("fleet_store", "conflict", **to(source))
    assert [each["name"] for each in target.fleet_store(**to(source, overwrite=True))["undone"]] == ["campus"] * 2
    assert (source.records(), source.audit_info()["events"][:-1]) == (target.records(), events)


def test_another_store_is_never_overwritten(source, target):
    target.fleet_store()
    target.fleet_secret(name="theirs", data={"a": "b"})
    kept = everything(target)
    assert "another store" in source.refusal("fleet_store", "conflict", **to(target, overwrite=True))
    assert everything(target) == kept


def test_a_backup_is_restored_to_a_store_that_was_only_set_up(source, target):
    target.fleet_store()
    source.fleet_store(**to(target))
    assert everything(target) == everything(source)


def test_what_cannot_be_copied_is_explained(source, target):
    assert "itself" in source.refusal("fleet_store", "invalid_input", **to(source, move=True))
    assert "no store at" in target.refusal("fleet_store", "not_found", **to(source))
    assert "belongs to copy_to" in source.refusal("fleet_store", "invalid_input", move=True)
    assert "are for a hub" in source.refusal("fleet_store", "invalid_input", copy_to="fleet", copy_to_context="hub")
    assert "not both" in source.refusal("fleet_store", "invalid_input", **to(target, rotate_to="next.key"))


def test_a_move_closes_the_old_store_and_can_be_repeated_and_reversed(source, target):
    before = everything(source)
    assert source.fleet_store(**to(target, move=True))["changed"]
    assert everything(target) == before
    with pytest.raises(Refused, match=f"has moved to {target.options['store']}"):
        source.fleet_secret_info()
    with pytest.raises(Refused, match="Copy that one"):
        source.fleet_store(copy_to=str(source.folder / "nightly.db"))

    # A cluster's record still says that its gateway's key is in the old store.
    secret = {"name": "login", "key": "id", "store": source.options["store"]}
    hop = {"device": "gw", "site": "mill", "address": "192.0.2.1", "user": "ops", "secret": secret}
    (keys := target.folder / "keys").mkdir(mode=0o700)
    with target.opened():
        write_key_files({"gw": {"target": hop, "gateway": None, "known_hosts_file": None}}, str(keys))
    assert [path.read_text() for path in keys.iterdir()] == [KEY]

    target.fleet_secret(name="later", data={"a": "b"})
    later = everything(target)
    assert not source.fleet_store(**to(target, move=True))["changed"]
    assert target.fleet_store(**to(source, move=True))["changed"]
    assert everything(source) == later


def test_after_a_move_no_restore_opens_a_second_store(source, target):
    early, late, elsewhere = (str(source.folder / f"{name}.db") for name in ("early", "late", "elsewhere"))
    source.fleet_store(copy_to=early)
    source.fleet_store(**to(target, move=True))
    target.fleet_store(copy_to=late)
    for fleet, options in (
        (source, to(source, store=early, overwrite=True)),
        (source, to(source, store=late, overwrite=True)),
        (source, to(source, store=late, overwrite=True, check_mode=True)),
        (source, to(source, store=late, move=True)),
        (source, to(source, store=early)),
        (source, {"copy_to": elsewhere, "overwrite": True}),
        (target, {"store": late, "copy_to": elsewhere, "overwrite": True}),
    ):
        assert target.options["store"] in str(refused(fleet, **options))
    with pytest.raises(Refused, match=f"ACCELFLEET_STORE to {target.options['store']}"):
        source.fleet_secret_info()
    assert not Path(elsewhere).exists()
    target.fleet_secret(name="login", state="absent")
    assert target.fleet_store(**to(target, store=early, overwrite=True))["changed"]

    # Only the user can tell that a hub is lost. A file shows it.
    rescue = {"copy_to": elsewhere, "overwrite": True, "take_over": True}
    if "store_kubeconfig" not in target.options:
        refused(source, **rescue)
        Path(target.options["store"]).unlink()
    assert not source.fleet_store(**rescue)["copy"]["read_only"]


def test_a_backup_from_before_a_move_is_not_restored_beside_the_hub_in_use(source, target, monkeypatch):
    source.fleet_store(**to(target))
    source.path.unlink()
    monkeypatch.setenv("ACCELFLEET_STORE", "kubernetes://team")
    assert "give kubernetes://team as copy_to" in str(refused(target, **to(source, overwrite=True)))
    assert target.fleet_store(**to(source, overwrite=True, take_over=True))["changed"]


def test_a_run_that_writes_too_late_for_a_move_does_not_report_success(source, target):
    with pytest.raises(Refused, match="has moved"), source.opened() as store:
        source.fleet_store(**to(target, move=True))
        store.write(Kind("thing"), "late", None, {})


def test_a_write_during_a_move_arrives(source, target):
    with backend_of(source) as here, backend_of(target) as there:
        busy = Interrupted(there, 0, lambda: source.fleet_secret(name="meanwhile", data={"a": "b"}))
        copying.copy_store(here, busy, list, move=True, overwrite=False, dry=False)
    assert [each["name"] for each in target.fleet_secret_info()["secrets"]] == ["login", "meanwhile"]


def test_a_target_that_is_written_to_meanwhile_fails_the_verification(source, target):
    with backend_of(source) as here, backend_of(target) as there:
        busy = Interrupted(there, 1, lambda: there.create("thing", "stray", {"format": 1, "body": {}}))
        with pytest.raises(FleetError, match="Something else wrote"):
            copying.copy_store(here, busy, list, move=False, overwrite=False, dry=False)


@pytest.mark.parametrize("kill_at", [5, 10])
def test_a_move_that_is_killed_leaves_no_half_store_in_use_and_the_next_run_finishes(source, target, kill_at):
    before = everything(source)
    with backend_of(source) as here, backend_of(target) as there, suppress(Killed):
        copying.copy_store(here, Interrupted(there, kill_at), list, move=True, overwrite=False, dry=False)
    with pytest.raises(Refused, match="unfinished copy"):
        target.fleet_secret_info()
    source.fleet_store(**to(target, move=True))
    assert everything(target) == before
