"""fleet_apply with Grants, against the real API server."""

from itertools import count

import pytest
import yaml

from tests.unit.hardware.nodes import A100, gpu_node

from .logins import login

NUMBERS = count()


@pytest.fixture
def fleet(fleet, plane):
    plane.add_nodes(gpu_node("gpu-1"))
    fleet.fleet_store()
    fleet.cluster(name="prod", **login(plane, "discovery", "projects"))
    return fleet


@pytest.fixture
def names():
    return {tenant: f"{tenant}-file-{next(NUMBERS)}" for tenant in ("speech", "vision")}


def grants(names, **cards):
    tenants = {
        tenant: {"gpus": {"A100": n}, "projects": {names[tenant]: {"gpus": {"A100": n}, "members": [tenant]}}}
        for tenant, n in cards.items()
    }
    return {"kind": "Grants", "cluster": "prod", "pool": {"selector": "nvidia.com/gpu.count"}, "tenants": tenants}


def quota(project):
    return f"/api/v1/namespaces/{project}/resourcequotas/accelfleet"


def limits(plane, names):
    return [int(plane.admin.get(quota(name))["spec"]["hard"]["requests.nvidia.com/gpu"]) for name in names.values()]


def test_cards_move_between_the_tenants_of_a_full_pool_in_one_run(fleet, plane, names):
    assert fleet.fleet_apply(definition=grants(names, speech=2, vision=6))["grants"][0]["holds"]
    moved = grants(names, speech=5, vision=3)

    checked = fleet.fleet_apply(definition=moved, check_mode=True)
    assert checked["changed"] and limits(plane, names) == [2, 6]
    assert [title for title, *_ in checked["diff"]] == [
        *(f"prod: tenant {tenant}" for tenant in names),
        *(f"prod: project {project}" for project in names.values()),
    ]
    assert checked["grants"][0]["changes"][0] == f"tenant speech is changed: {A100} 2 -> 5"

    assert fleet.fleet_apply(definition=moved)["diff"] == checked["diff"] and limits(plane, names) == [5, 3]
    assert len(fleet.audit_info(tenant="speech")["events"]) == 2
    assert not fleet.fleet_apply(definition=moved)["changed"]

    plane.admin.delete(quota(names["speech"]))
    mended = fleet.fleet_apply(definition=moved)
    assert mended["diff"][0][0] == f"ResourceQuota/{names['speech']}/accelfleet"
    assert mended["changed"] and limits(plane, names) == [5, 3]


def test_an_export_changes_nothing_and_only_prune_removes_what_a_file_lacks(fleet, plane, names):
    fleet.fleet_apply(definition=grants(names, speech=2, vision=6))
    fleet.fleet_export(kind=["Grants"], dest=str(path := fleet.folder / "grants.yml"))
    assert not fleet.fleet_apply(src=[str(path)], prune=True)["changed"]
    assert not fleet.fleet_export(kind=["grants"], cluster="prod", dest=str(path))["changed"]

    path.write_text(yaml.safe_dump(grants(names, speech=8)))
    assert "(speech 8, vision 6)" in fleet.refusal("fleet_apply", "exceeds_pool", src=[str(path)])
    fleet.fleet_apply(src=[str(path)], prune=True)
    assert plane.admin.get(quota(names["vision"]))["spec"]["hard"]["pods"] == "0"

    assert fleet.fleet_apply(src=[str(path)], state="absent")["changed"]
    (left,) = fleet.fleet_export(kind=["Grants"], cluster="prod")["documents"]
    assert (left["tenants"], "pool" in left) == ({}, False)
    assert not fleet.fleet_apply(src=[str(path)], state="absent")["changed"]


def test_grants_that_the_cluster_refuses_keep_the_other_documents_out_too(fleet, names):
    refused = grants(names, speech=1)
    refused["tenants"]["speech"]["projects"][names["speech"]]["priority_classes"] = ["absent"]
    dongles = {"extendedResourceDefinition": {"name": "example.com/dongle", "mapping": {"*": "1"}}}
    assert "priority_classes" in fleet.refusal("fleet_apply", "not_found", definition=[dongles, refused])
