"""fleet_apply and fleet_export."""

import base64
import errno
import os
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.fleet import Fleet
from tests.unit.providers.devices.sites import KEY_BODY, bare_profile, gateway, profile, secret, worker, write
from tests.unit.store.backends import Killed, interrupting

from .documents import CAMPUS, MILL, SMALL, images, instance_types

ALL = ["secret/login", "profile/campus", "profile/mill", "catalog/campus", "device/gw", "device/w1"]


@pytest.fixture
def fleet(fleet):
    fleet.fleet_store()
    return fleet


def src(fleet, files):
    write(fleet.folder / "site", files)
    return [str(fleet.folder / "site")]


def contents(fleet):
    return [fleet.provider_profile_info(), fleet.provider_catalog_info(), fleet.device_node_info()]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations([*CAMPUS, *MILL]))
def test_any_order_gives_the_same_store(fleet, tmp_path_factory, documents):
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    other = Fleet(tmp_path_factory.mktemp("other"))
    other.fleet_store()
    assert sorted(other.fleet_apply(src=src(other, documents))["created"]) == sorted(ALL)
    assert contents(other) == contents(fleet)
    assert not fleet.fleet_apply(src=src(fleet, documents))["changed"]


def test_check_mode_tells_what_a_run_does_and_shows_no_secret(fleet):
    dry = fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]), check_mode=True)
    assert fleet.records() == {}
    assert dry == fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    assert dry["created"] == ALL
    assert KEY_BODY[:30] not in repr(dry) and KEY_BODY[:30].encode() not in fleet.path.read_bytes()
    assert [profile["ready"] for profile in fleet.provider_profile_info()["profiles"]] == [True, True]
    small = fleet.provider_catalog_info(gpu_model="T4")["instance_types"][0]
    assert [small[key] for key in ("memory_mib", "price", "gpus", "gpu_memory_mib")] == [2048, 0.0015, 1, 16384]


@pytest.mark.parametrize("kill_at", range(16))
def test_the_next_run_finishes_one_that_was_killed(fleet, monkeypatch, tmp_path_factory, kill_at):
    whole = Fleet(tmp_path_factory.mktemp("whole"))
    whole.fleet_store()
    whole.fleet_apply(src=src(whole, [*CAMPUS, *MILL]))
    made = interrupting(monkeypatch, kill_at)
    with suppress(Killed):
        fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    assert made[0].interrupted == (kill_at < 15)
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    assert contents(fleet) == contents(whole)
    assert [f"{event['kind']}/{event['name']}" for event in fleet.audit_info()["events"][1:]] == ALL


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (gateway("gw2", "192.0.2.2", publicIp="x.y.z.w"), "publicIp 'x.y.z.w' is not a device's IP address"),
        (worker("w2", "192.0.2.12", site="mil"), "unknown profile mil. Did you mean mill?"),
        (worker("w2"), "w2 has the address 192.0.2.11 of w1"),
        (worker("w1", "192.0.2.12"), "w1 has the name of w1"),
        (profile("dock", zones=[{"name": "a"}, {"name": "b"}]), "exactly one zone must be the default"),
        (profile(), "profile mill is also declared"),
        (images("ubuntu-20.04", provider="campos", name="more"), "Did you mean campus?"),
        (images("ubuntu-24.04", name="more"), "ubuntu-24.04 for amd64 in hall is listed twice, also in"),
        (images("ubuntu-24.04", provider="mill"), "mill is bare metal"),
        (instance_types({"name": "x"}, name="more", zone="roof"), "the zone roof is unknown"),
        (instance_types({"name": "x", "price": "0,02"}, name="more"), "zoneOfferings[0].price '0,02' is not a price"),
        (instance_types({"name": "x", "ram": 4}, name="more"), "has no unit"),
        (instance_types({"vcpus": 1}, name="more"), "name is missing"),
        (instance_types({"name": "x"}) | {"kind": "InstanceTypes"}, "Write `kind: Image` or InstanceType"),
        (secret("other", data={"id": "not base64!"}), "is not base64"),
        (secret(), "Secret login is also declared"),
    ],
)
def test_one_fault_stops_every_write_and_is_named_with_its_place(fleet, document, expected):
    files = {"a.yaml": [*CAMPUS, *MILL], "b.yaml": [document]}
    message = fleet.refusal("fleet_apply", "invalid_input", src=src(fleet, files))
    assert expected in message and "site/b.yaml, document 1" in message


def test_all_faults_come_at_once(fleet):
    documents = [profile(platform="vsphere"), worker(zone="roof"), images("ubuntu-24.04")]
    assert "There are 3 faults" in fleet.refusal("fleet_apply", "invalid_input", src=src(fleet, documents))


def test_what_only_a_write_would_show_also_stops_every_write(fleet):
    noise = base64.b64encode(bytes(800_000)).decode()
    fleet.refusal("fleet_apply", "invalid_input", src=src(fleet, [*MILL, secret("zz", stringData={"big": noise})]))
    fleet.key_file.unlink()
    fleet.refusal("fleet_apply", "sealer_unconfigured", src=src(fleet, [*CAMPUS, *MILL]))


def test_a_bare_profile_is_named_by_the_option_else_its_neighbours_else_its_file(fleet):
    for files, name, expected in [
        ({"one.yaml": [bare_profile()]}, "Given", "profile/given"),
        ({"one.yaml": [bare_profile()]}, None, "profile/one"),
        ({"one.yaml": [bare_profile(platform="openstack")], "two.yaml": [images("x")]}, None, "profile/campus"),
    ]:
        assert fleet.fleet_apply(src=src(fleet, files), name=name)["created"][0] == expected
    assert "Give the option name" in fleet.refusal("fleet_apply", "invalid_input", definition=bare_profile())


@pytest.mark.parametrize("form", [list, yaml.safe_dump_all, lambda items: {"kind": "List", "items": items}])
def test_a_definition_is_read_like_a_file_but_takes_no_secret(fleet, form):
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    assert not fleet.fleet_apply(definition=form([*CAMPUS, *MILL[:-1]]))["changed"]
    assert "Use src or fleet_secret" in fleet.refusal("fleet_apply", "invalid_input", definition=form(MILL))


def test_a_spreadsheet_uses_stored_profiles_and_declares_new_sites(fleet):
    fleet.fleet_apply(definition=profile())
    table = "name,site,type,private_ip,username\nw1,mill,worker,192.0.2.11,ops\nw2,dock,gateway,192.0.2.11,ops\n"
    assert fleet.fleet_apply(src=src(fleet, {"a.csv": table}))["created"] == ["profile/dock", "device/w1", "device/w2"]
    assert [device["zone"] for device in fleet.device_node_info()["devices"]] == ["hall", "default"]


def test_a_document_replaces_only_its_own_entries_and_keeps_a_profiles_settings(fleet):
    fleet.fleet_apply(definition=CAMPUS)
    fleet.provider_profile(name="campus", ssh_key="fleet")
    fleet.provider_catalog(provider="campus", instance_types=[{"name": "by-hand", "zone": "yard"}])
    assert fleet.fleet_apply(definition=[CAMPUS[0], instance_types(SMALL)])["updated"] == ["catalog/campus"]
    offered = fleet.provider_catalog_info()
    assert [(each["name"], each["gpus"]) for each in offered["instance_types"]] == [("m1.small", 0), ("by-hand", 0)]
    assert len(offered["images"]) == 2
    assert fleet.provider_profile(name="campus")["profile"]["settings"] == {"ssh_key": "fleet"}


def test_prune_keeps_to_the_profiles_that_are_named(fleet):
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL, profile("dock"), gateway("gw2", site="dock")]))
    pruned = fleet.fleet_apply(definition=[*CAMPUS[:2], MILL[1], worker("w2")], prune=True)
    assert [pruned[key] for key in ("created", "updated", "deleted")] == [
        ["device/w2"],
        ["catalog/campus"],
        ["device/w1"],
    ]
    assert [device["name"] for device in fleet.device_node_info()["devices"]] == ["gw", "gw2", "w2"]
    assert fleet.provider_catalog_info()["instance_types"] == []


def test_absent_removes_what_the_files_describe_unless_it_is_in_use(fleet):
    options = {"src": src(fleet, [*CAMPUS, *MILL])}
    fleet.fleet_apply(**options)
    fleet.fleet_apply(definition=worker("w2", "192.0.2.12"))
    assert "in use by w2" in fleet.refusal("fleet_apply", "in_use", state="absent", **options)
    fleet.device_node(name="w2", state="absent")
    assert sorted(fleet.fleet_apply(state="absent", **options)["deleted"]) == sorted(ALL)
    assert fleet.records() == {} and not fleet.fleet_apply(state="absent", **options)["changed"]


def test_a_secret_that_is_not_text_comes_back_byte_for_byte(fleet):
    fleet.fleet_apply(src=src(fleet, [secret(data={"blob": base64.b64encode(bytes(range(256))).decode()})]))
    fleet.fleet_secret_files(name="login", dest=str(fleet.folder / "out"))
    assert (fleet.folder / "out/blob").read_bytes() == bytes(range(256))


@pytest.mark.parametrize("file", ["fleet.yaml", "fleet.json"])
def test_an_export_applied_elsewhere_gives_the_same_fleet(fleet, tmp_path_factory, file):
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    fleet.provider_profile(
        name="campus", subnets=["a"], root_disk=50, tags={"a": "b"}, accelerators={"t4": "T4", "x": "none"}
    )
    fleet.provider_catalog(provider="campus", instance_types=[{"name": "f1", "fpga": {"count": 2}, "currency": "cad"}])
    fleet.device_node(name="w1", private_key_file="/keys/mill", schedulable=False)
    dest = str(fleet.folder / file)
    assert fleet.fleet_export(dest=dest, check_mode=True)["changed"] and not (fleet.folder / file).exists()
    assert [fleet.fleet_export(dest=dest)["changed"] for _ in range(2)] == [True, False]
    assert KEY_BODY[:30] not in (fleet.folder / file).read_text()
    assert not fleet.fleet_apply(src=[dest])["changed"]
    other = Fleet(tmp_path_factory.mktemp("other"))
    other.fleet_apply(src=[dest])
    assert contents(other) == contents(fleet)


@pytest.mark.parametrize("file", ["fleet.yaml", "fleet.json"])
def test_an_export_replaces_an_earlier_one_and_nothing_else(fleet, file):
    fleet.fleet_apply(src=src(fleet, MILL))
    dest = fleet.folder / file
    dest.touch()
    for options in ({}, {"format": "configmap"}, {}):
        assert fleet.fleet_export(dest=str(dest), **options)["changed"]
    dest.write_text(yaml.safe_dump({"kind": "List", "items": [{"kind": "DeviceNode"}, {"kind": "Secret"}]}))
    for path in (dest, fleet.path, fleet.key_file):
        before = path.read_bytes()
        for check_mode in (True, False):
            said = fleet.refusal("fleet_export", "invalid_input", dest=str(path), check_mode=check_mode)
            assert "other than an export" in said and path.read_bytes() == before


def test_a_full_disk_names_the_file(fleet, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fleet.fleet_apply(src=src(fleet, MILL))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*/out\.yaml"):
        fleet.fleet_export(dest=str(fleet.folder / "out.yaml"))


def test_catalogs_export_as_labelled_config_maps(fleet):
    fleet.fleet_apply(src=src(fleet, [*CAMPUS, *MILL]))
    campus, mill = fleet.fleet_export(format="configmap")["documents"]
    assert campus["metadata"] == {
        "name": "campus",
        "namespace": "skycluster-system",
        "labels": {
            "skycluster.io/managed-by": "skycluster",
            "skycluster.io/config-type": "provider-profile",
            "skycluster.io/provider-profile": "campus",
            "skycluster.io/provider-platform": "openstack",
            "skycluster.io/provider-region": "north",
        },
    }
    assert yaml.safe_load(campus["data"]["images.yaml"]) == CAMPUS[1]["spec"]["images"]
    (flavors,) = yaml.safe_load(campus["data"]["flavors.yaml"])
    assert (
        flavors["zone"] == "hall"
        and flavors["zoneOfferings"][0] == CAMPUS[2]["spec"]["offerings"][0]["zoneOfferings"][0]
    )
    assert yaml.safe_load(mill["data"]["worker"]) == {"w1": MILL[2]["spec"]["deviceSpec"]}
    assert list(yaml.safe_load(mill["data"]["gateway"])) == ["gw"]
    assert "never exported" in fleet.refusal("fleet_export", "invalid_input", kind="Secret")


def test_a_price_for_all_zones_reaches_the_entries_of_single_zones(fleet):
    fleet.fleet_apply(definition=CAMPUS)
    fleet.provider_catalog(provider="campus", instance_types=[{"name": "m1.small", "price": 0.5}])
    found = fleet.provider_catalog_info(instance_type="m1.small")["instance_types"]
    assert [(each["zone"], each["price"], each["gpus"]) for each in found] == [("hall", 0.5, 1)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"definition": worker(), "prune": True}, "gw is no longer the server of cluster mill"),
        ({"definition": worker(settings={"k3s-role": "server"})}, "now has the servers gw, w1"),
        ({"definition": [profile("mil"), worker(site="mil")]}, "w1 moves from the profile mill to mil"),
    ],
)
def test_what_is_more_often_a_slip_gets_a_warning(fleet, options, expected):
    fleet.fleet_apply(src=src(fleet, MILL))
    assert expected in fleet.fleet_apply(**options)["warnings"][0]
