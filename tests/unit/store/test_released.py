"""Stores that earlier releases wrote must open whole. The files in released/ are never written again."""

import json
import shutil
import time
from datetime import datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.records import (
    LEDGER,
    ledger_body,
    stored_ledger,
)
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import (
    CLUSTER,
    ClusterSettings,
    stored_nodes,
)
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.views import ClusterView, cluster_view
from ansible_collections.accelfleet.core.plugins.module_utils._hardware.model import DiscoveredNode
from ansible_collections.accelfleet.core.plugins.module_utils._providers.snapshot import Snapshot
from ansible_collections.accelfleet.core.plugins.module_utils._providers.views import DeviceView, device_views
from ansible_collections.accelfleet.core.plugins.module_utils._registry.edit import (
    RegistryView,
    registry_view,
    stored_wanted,
)
from ansible_collections.accelfleet.core.plugins.module_utils._registry.internet.records import (
    InternetView,
    internet_view,
)
from ansible_collections.accelfleet.core.plugins.module_utils._store.audit import Event
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.history import stored_history

from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.typed import checked
from tests.unit.fleet.test_cloud_nodes import _no_pauses  # noqa: F401
from tests.unit.hardware.nodes import A100
from tests.unit.manifests.documents import CAMPUS, MILL
from tests.unit.providers.devices.sites import KEY, write
from tests.unit.store.answers import MASTER_KEY, RELEASED, answers, kinds
from tests.unit.store.backends import all_events
from tests.unit.store.test_sqlite import run_sql

# Those that write_released.py wrote, oldest first.
WHOLE = sorted((path.stem for path in RELEASED.glob("*.json")), key=lambda version: [*map(int, version.split("."))])


@pytest.fixture
def fleet(fleet, request):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / getattr(request, "param", "format-1.db"), fleet.path)
    fleet.options["master_key"] = MASTER_KEY
    return fleet


def as_known_then(answer, then):
    """A later release may add fields, and reword what is written for people."""
    if isinstance(answer, dict) and isinstance(then, dict):
        prose = {key: then[key] for key in ("remedy", "refusal", "derived") if then.get(key) and answer.get(key)}
        return {key: as_known_then(answer[key], then[key]) for key in answer.keys() & then.keys()} | prose
    if isinstance(answer, list) and isinstance(then, list) and len(answer) == len(then):
        return [*map(as_known_then, answer, then)]
    return answer


@pytest.mark.parametrize(("fleet", "version"), [(f"{each}.db", each) for each in WHOLE], indirect=["fleet"])
def test_a_releases_store_answers_as_it_did_and_so_does_its_copy(fleet, version):
    then = json.loads((RELEASED / f"{version}.json").read_text())
    copy = str(fleet.folder / "copy.db")
    fleet.fleet_store(copy_to=copy)
    for location in (str(fleet.path), copy):
        fleet.options["store"] = location
        assert as_known_then(answers(fleet, then["time"]), then["answers"]) == then["answers"]


@pytest.mark.parametrize("fleet", ["0.4.0.db"], indirect=True)
def test_projects_from_before_enforcement_say_so_and_are_written_as_they_were(fleet):
    tenants = fleet.capacity_info(cluster="prod")["tenants"]
    assert {(each["enforced"], each["pod_security"]) for it in tenants for each in it["projects"]} == {(False, None)}
    with fleet.opened() as store:
        assert ledger_body("prod", stored_ledger(store, "prod")) == store.get(LEDGER, "prod").body


@pytest.mark.parametrize("fleet", ["format-1-clusters.db", *(f"{each}.db" for each in WHOLE)], indirect=True)
def test_what_a_release_stored_has_the_declared_types(fleet):
    with fleet.opened() as store:
        records = store.items(CLUSTER)
        assert records
        for record in records:
            checked(record.body, ClusterSettings)
            checked(cluster_view(store, record), ClusterView)
            checked(stored_nodes(store, record.name), list[DiscoveredNode])
            checked(internet_view(store, record), InternetView)
            checked(registry_view(store, record.name), RegistryView | None)
        checked(device_views(Snapshot(store)), dict[str, DeviceView])
        checked(all_events(store.backend), list[Event])


@pytest.mark.parametrize("fleet", ["0.4.0.db"], indirect=True)
def test_a_backup_of_0_4_0_is_restored_over_damage_and_brought_up_to_date(fleet):
    then = json.loads((RELEASED / "0.4.0.json").read_text())
    backup = str(shutil.copyfile(RELEASED / "0.4.0-backup.db", fleet.folder / "backup.db"))
    fleet.path.write_bytes(bytes(100) + fleet.path.read_bytes()[100:])
    assert fleet.fleet_store(store=backup, copy_to=str(fleet.path), overwrite=True)["undone"] == []
    now = answers(fleet, then["time"])
    assert now["audit"].pop() == "restored store store"
    assert as_known_then(now, then["answers"]) == then["answers"]
    assert fleet.fleet_store(copy_to=backup)["changed"]
    fleet.options["store"] = backup
    assert "is a copy" in fleet.refusal("lease_pool", "refused", type="racks", names=["a"])


@pytest.mark.parametrize("fleet", ["0.4.0.db"], indirect=True)
def test_records_get_checksums_and_one_that_0_4_0_rewrites_is_not_taken_for_damaged(fleet):
    def unchecked():
        with fleet.opened() as store:
            return {each.kind for each in store.backend.snapshot([]) if not each.is_checked}

    assert "device" in unchecked()
    fleet.fleet_secret(name="new", data={"a": "old"})
    assert unchecked() == set()
    # Its statement.
    changed = "CAST(replace(CAST(content AS TEXT), '[\"a\"]', '[\"b\"]') AS BLOB)"
    run_sql(
        fleet.path,
        f"REPLACE INTO records (kind, name, content) SELECT kind, name, {changed} FROM records WHERE name = 'new'",
    )
    assert {"name": "new", "key_names": ["b"]} in fleet.fleet_secret_info()["secrets"] and unchecked() == {"secret"}
    fleet.fleet_store()
    assert unchecked() == set()


@pytest.mark.parametrize("fleet", [f"{WHOLE[-1]}.db"], indirect=True)
def test_the_newest_store_has_every_kind_of_record(fleet):
    with fleet.opened() as store:
        missing = [name for name, kind in kinds().items() if not store.items(kind)]
    assert missing == [], "Add it to write_released.py, and run that for the new version."


def test_format_1_holds_what_was_put_in(fleet):
    assert fleet.fleet_store()["store"]["records"] == {
        "catalog": 2,
        "device": 3,
        "machine": 1,
        "profile": 3,
        "secret": 1,
    }
    write(fleet.folder / "site", [*CAMPUS, *MILL])
    assert not fleet.fleet_apply(src=[str(fleet.folder / "site")])["changed"]
    fleet.fleet_secret_files(name="login", dest=str(fleet.folder / "keys"))
    assert (fleet.folder / "keys/id").read_text() == KEY
    assert [profile["ready"] for profile in fleet.provider_profile_info()["profiles"]] == [True] * 3
    slice_of_l4 = fleet.provider_catalog_info(gpu_model="L4", min_gpus=0.1)["instance_types"][0]
    assert [slice_of_l4[key] for key in ("name", "gpus", "price")] == ["g6f.large", 0.125, 0.202]
    (node,) = fleet.device_node_info(provider="east")["devices"]
    assert (node["instance_type"], node["k3s_role"]) == ("g6.xlarge", "server")
    assert len(fleet.audit_info()["events"]) == 12


def test_a_cloud_node_of_format_1_is_made_again_as_it_was_asked_for(fleet, aws, monkeypatch):
    for name, value in aws.environment().items():
        monkeypatch.setenv(name, value)
    aws.client().create_key_pair(KeyName="fleet")
    fleet.cloud_node(name="n1", ssh_key="fleet")
    assert [(each["type"], each["tags"]["team"]) for each in aws.instances()] == [("g6.xlarge", "vision")]


@pytest.mark.parametrize("fleet", ["format-1-clusters.db"], indirect=True)
def test_format_1_holds_a_cluster_with_its_nodes_and_grants(fleet):
    (cluster,) = fleet.cluster_info()["clusters"]
    assert [cluster[key] for key in ("name", "status", "gpu_cards", "grantable")] == ["prod", "Connected", 6, True]
    with fleet.opened() as store:
        assert store.secrets(store.get(CLUSTER, "prod")) == {"token": "of-no-cluster"}
    nodes = fleet.cluster_node_info(gpu_only=True)["nodes"]
    assert [(node["name"], node["managed"], node["labels"]["nvidia.com/gpu.count"]) for node in nodes] == [
        *(("gpu-1", True, "4"), ("mig-1", True, "2"))
    ]
    (tenant,) = fleet.capacity_info(cluster="prod")["tenants"]
    assert (tenant["held"]["gpus"], tenant["used"]["gpus"]) == ({A100: 3}, {A100: 2})
    assert tenant["projects"][0]["members"][0]["name"] == "vision"
    fleet.refusal("serving_pool", "exceeds_pool", cluster="prod", nodes=["gpu-1"], state="absent")


@pytest.mark.parametrize("fleet", ["format-1-plans-and-leases.db"], indirect=True)
def test_format_1_holds_a_mig_plan_a_registry_samples_definitions_profiles_and_leases(fleet, monkeypatch):
    with fleet.opened() as store:
        plan = stored_ledger(store, "prod").plans["gpu-1"]
        assert (plan.id, plan.cards, plan.override_reason) == ("plan-cad48e8f9c33", ["1g.10gb=7", "whole"], "agreed")
        assert stored_wanted(store, "prod").account.password == "of-no-registry"
        assert [(each["time"], each["power_watts"]) for each in stored_history(store, "prod")] == [
            ("2026-03-01T12:00:00+00:00", 300)
        ]
    (definition,) = fleet.extended_resource_definition_info()["definitions"]
    assert (definition["mapping"], definition["clusters"]) == ({"*": "2Ki"}, ["prod"])
    assert fleet.cluster_profile_info()["profiles"][0]["owners"] == [{"org": "acme", "repos": ["web"]}]
    for day, states in (("2027-01-24", ["leased", "free", "free"]), ("2027-01-26", ["dirty", "free", "free"])):
        monkeypatch.setattr(time, "time", datetime.fromisoformat(day).timestamp)
        assert [each["state"] for each in fleet.lease_info(type="aws-quota-slice")["resources"]] == states
