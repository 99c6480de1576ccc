"""Definitions in the store: the modules, Ocean's JSON, and attaching them."""

import json
from contextlib import suppress
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InUse, NotFound
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.discovery_summary import summarise
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER, STATUS
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import DEVICE, MACHINE
from ansible_collections.accelfleet.core.plugins.module_utils._resources.instance_types import (
    InstanceType,
    InstanceTypes,
)

from tests.fleet import Fleet
from tests.unit.manifests.documents import MILL
from tests.unit.providers.devices.sites import write
from tests.unit.store.backends import interrupting

DONGLE, MODULE = "example.com/dongle", "extended_resource_definition"
DONGLES = {"name": "dongles", "resource": DONGLE, "mapping": {"c5.large": "2Ki", "*": 1}}
ITEM = {"name": "spot.io/myGpu", "mapping": {"c3.large": "1", "*": "2Ki"}}
ANSWERED = {
    "id": "erd-123abc",
    **ITEM,
    "createdAt": "2021-03-17T08:13:08.000Z",
    "updatedAt": "2021-03-17T15:06:13.000Z",
}


def answer(*items):
    response = {"status": {"code": 200}, "kind": "spotinst:ocean:k8s:extendedResourceDefinition", "items": list(items)}
    return {"request": {"id": "1", "method": "GET"}, "response": {**response, "count": len(items)}}


def listed(fleet, **filters):
    return fleet.extended_resource_definition_info(**filters)["definitions"]


@pytest.fixture
def prod(fleet):
    """A registered cluster, which an edit that leaves its connection alone does not contact."""
    fleet.fleet_store()
    with fleet.opened() as store:
        body = {"cluster": "prod", "api_url": "https://127.0.0.1:1", "login": "token"}
        store.write(CLUSTER, "prod", None, body, {"token": "none"})
        store.write(STATUS, "prod", None, {"cluster": "prod"})
    return lambda *names: fleet.cluster(name="prod", extended_resources=list(names))


def test_a_definitions_life(fleet):
    dry = fleet.run(MODULE, **DONGLES, check_mode=True)
    assert dry["changed"] and not listed(fleet)
    made = fleet.run(MODULE, **DONGLES)["definition"]
    assert made == dry["definition"] and made["id"].startswith("erd-")
    assert made["mapping"] == {"c5.large": "2Ki", "*": "1"}
    assert not fleet.run(MODULE, name="Dongles", mapping={"*": "1000m", "C5.Large": 2048})["changed"]
    assert not fleet.run(MODULE, name="dongles")["changed"]
    assert fleet.run(MODULE, name=made["id"], mapping="*=2")["definition"] == made | {"mapping": {"*": "2"}}
    assert "cannot change" in fleet.refusal(MODULE, "invalid_input", name="dongles", resource="example.com/Dongle")
    assert [len(listed(fleet, **only)) for only in ({"name": made["id"]}, {"resource": DONGLE}, {"name": "x"})] == [
        1,
        1,
        0,
    ]
    assert [fleet.run(MODULE, name="dongles", state="absent")["changed"] for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"resource": "dongle"}, "resource 'dongle' cannot name an extended resource"),
        ({"resource": None}, "needs resource and mapping"),
        ({"name": "example.com/other"}, "cannot be called example.com/other"),
        ({"mapping": {}}, "mapping must give instance types their counts"),
        ({"mapping": {"a": 0.5}}, "mapping has 'a', whose count '0.5' is not a whole quantity"),
        ({"mapping": {"a": None}}, "must give 'a' one count"),
        ({"mapping": {"c5.*": 1}}, "Name each in full"),
        ({"mapping": {"c5.large": 1, "C5.large": 2}}, "which are one type"),
        ({"mapping": dict.fromkeys(map(str, range(10_001)), 1)}, "may have 10,000"),
    ],
)
def test_a_fault_is_named(fleet, fault, said):
    options = {name: value for name, value in (DONGLES | fault).items() if value is not None}
    assert said in fleet.refusal(MODULE, "invalid_input", **options)


@pytest.mark.parametrize(
    "document",
    [
        {"extendedResourceDefinition": ITEM},
        {"extendedResourceDefinition": ANSWERED},
        ANSWERED,
        [ITEM],
        answer(ANSWERED),
    ],
)
def test_oceans_json_loads_as_it_is_and_only_once(fleet, document):
    path = fleet.folder / "ocean.json"
    path.write_text("\ufeff" + json.dumps(document, indent="\t"), newline="\r\n")
    assert len(fleet.fleet_apply(src=[str(path)])["created"]) == 1
    assert not any(fleet.fleet_apply(definition=each)["changed"] for each in (document, json.dumps(document), ITEM))
    (stored,) = listed(fleet, name="spot.io/myGpu")
    assert (stored["resource"], stored["mapping"]) == (ITEM["name"], ITEM["mapping"])
    assert (stored["id"] == "erd-123abc") == ("erd-123abc" in str(document))
    assert len(fleet.fleet_apply(src=[str(path)], state="absent")["deleted"]) == 1


def test_calling_a_definition_by_its_resource_warns_and_names_it(fleet):
    advice = f"If you mean dongles ({fleet.run(MODULE, **DONGLES)['definition']['id']}), which has that resource"
    body = {"name": DONGLE, "mapping": {"*": 2}}
    assert advice in fleet.refusal(MODULE, "invalid_input", name=DONGLE)
    for result, changed, effect in (
        (fleet.run(MODULE, name=DONGLE, state="absent"), False, "none is removed"),
        (fleet.fleet_apply(definition=body, state="absent"), False, "none is removed"),
        (fleet.fleet_apply(definition=body, check_mode=True), True, "makes another"),
        (fleet.run(MODULE, **body), True, "makes another"),
    ):
        (warning,) = result["warnings"]
        assert result["changed"] == changed and effect in warning and advice in warning
    assert fleet.run(MODULE, **DONGLES | {"name": "more"})["warnings"] == []


def test_oceans_body_needs_no_name_beside_a_stored_id(fleet):
    made = fleet.run(MODULE, **DONGLES)["definition"]
    body = {"mapping": {"*": "2"}}
    assert fleet.fleet_apply(definition={"extendedResourceDefinition": body | {"id": made["id"]}})["changed"]
    assert listed(fleet) == [made | body]
    for more, said in (({}, "name is missing"), ({"id": "erd-9"}, "No definition has the id erd-9")):
        document = {"extendedResourceDefinition": body | more}
        assert said in fleet.refusal("fleet_apply", "invalid_input", definition=document)


def test_faults_come_together_and_nothing_is_written(fleet):
    fleet.fleet_apply(definition=ANSWERED)
    write(fleet.folder / "site", MILL)
    items = (
        ANSWERED | {"name": DONGLE},
        ITEM | {"id": "12"},
        {"name": DONGLE, "maping": {"*": 1}},
        ITEM | {"id": "erd-2"},
    )
    said = fleet.refusal("fleet_apply", "invalid_input", src=[str(fleet.folder / "site")], definition=answer(*items))
    assert "There are 3 faults" in said and "item 1: The definition spot.io/myGpu is of spot.io/myGpu" in said
    twice = [ITEM, ITEM | {"mapping": {"*": 9}}]
    assert "given twice" in fleet.refusal("fleet_apply", "invalid_input", definition=twice)
    assert "over 1,000" in fleet.refusal("fleet_apply", "invalid_input", definition=[ITEM] * 1001)


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_an_export_has_oceans_form_and_reads_back_with_its_ids_and_names(fleet, suffix):
    fleet.run(MODULE, **DONGLES)
    fleet.fleet_apply(definition=ANSWERED)
    fleet.fleet_apply(definition=answer(ANSWERED, ANSWERED | {"id": "erd-456"}))
    assert [each["name"] for each in listed(fleet)] == ["dongles", "erd-456", "spot.io/myGpu"]
    dest = str(fleet.folder / f"fleet.{suffix}")
    assert fleet.fleet_export(dest=dest)["documents"][2] == {"extendedResourceDefinition": {"id": "erd-123abc", **ITEM}}
    other = Fleet(fleet.folder / "other")
    other.fleet_apply(src=[dest])
    assert listed(other) == listed(fleet) and not fleet.fleet_apply(src=[dest])["changed"]
    fleet.fleet_apply(definition=ANSWERED | {"id": "erd-789"})
    assert fleet.fleet_export(dest=dest)["changed"]


def test_pruning_and_removing_a_site_leave_definitions_and_other_answers_are_passed_over(fleet):
    fleet.fleet_store()
    fleet.run(MODULE, **DONGLES)
    write(fleet.folder / "site", MILL)
    site = {"src": [str(fleet.folder / "site")]}
    clusters = {"response": {"kind": "spotinst:ocean:aws:k8s", "items": [{"id": "o-1", "name": "prod"}]}}
    assert "passed over" in str(fleet.fleet_apply(**site, definition=clusters, prune=True)["warnings"])
    fleet.fleet_apply(**site, definition=ITEM, prune=True)
    assert fleet.fleet_apply(**site, state="absent")["changed"] and len(listed(fleet)) == 2


def test_a_cluster_has_a_resource_once_and_holds_its_definition(fleet, prod):
    assert not prod()["changed"]
    made = fleet.run(MODULE, **DONGLES)["definition"]
    fleet.fleet_apply(definition=answer(ANSWERED, ANSWERED | {"id": "erd-456"}))
    assert prod("ERD-456", "dongles", made["id"])["cluster"]["extended_resources"] == sorted(["erd-456", made["id"]])
    assert not prod("dongles", "erd-456")["changed"]
    assert len(fleet.cluster(name="prod", home=True)["cluster"]["extended_resources"]) == 2
    assert [each["clusters"] for each in listed(fleet, cluster="prod")] == [["prod"], ["prod"]]
    both = {"name": "prod", "extended_resources": "erd-123abc,erd-456"}
    assert "both define spot.io/myGpu" in fleet.refusal("cluster", "conflict", **both)
    assert "Did you mean dongles?" in fleet.refusal("cluster", "not_found", name="prod", extended_resources=["dongle"])
    assert "in use by prod" in fleet.refusal(MODULE, "in_use", name="dongles", state="absent")
    fleet.refusal("fleet_apply", "in_use", definition=answer(ANSWERED, ANSWERED | {"id": "erd-456"}), state="absent")
    assert prod()["changed"] and fleet.run(MODULE, name="dongles", state="absent")["changed"]


@pytest.mark.parametrize("first", [0, 1])
def test_attaching_and_removing_at_once_never_both_succeed(fleet, prod, monkeypatch, first):
    def attach():
        with suppress(NotFound):
            prod("dongles")

    def remove():
        with suppress(InUse):
            fleet.run(MODULE, name="dongles", state="absent")

    jobs = attach, remove
    for at in count():
        prod()
        fleet.run(MODULE, **DONGLES)
        with monkeypatch.context() as patched:
            made = interrupting(patched, at, jobs[1 - first])
            jobs[first]()
        if not made[0].interrupted:
            break
        assert fleet.cluster_info()["clusters"][0]["extended_resources"] == [each["id"] for each in listed(fleet)]
    assert at > 1


def test_a_cloud_node_has_its_machines_type_but_a_namesake_in_another_cluster_has_not(fleet):
    def node(address):
        metadata = {"name": "n1", "labels": {"node.kubernetes.io/instance-type": "k3s"}}
        return {"metadata": metadata, "status": {"addresses": [{"type": "InternalIP", "address": address}]}}

    with fleet.opened() as store:
        store.write(DEVICE, "n1", None, {"provider": "east", "cluster": "my_site", "private_ip": "192.0.2.1"})
        store.write(MACHINE, "n1", None, {"launch": {"instance_type": "g6.xlarge"}})
        assert InstanceTypes(store, "my-site").of(node("192.0.2.9")) == InstanceType("g6.xlarge", "cloud node")
        renamed = InstanceTypes(store, "renamed")
        assert [renamed.of(node(address)).name for address in ("192.0.2.1", "192.0.2.9")] == ["g6.xlarge", "k3s"]


@pytest.mark.parametrize(("fpgas", "ending"), [(2, ", 2 FPGAs"), (0, ""), (None, "")])
def test_discovers_line_counts_fpgas_where_there_are_some(fpgas, ending):
    found = {"name": "prod", "status": "Connected", "platform": "K3s", "version": "v1", "nodes": 3, "fpgas": fpgas}
    found |= {"gpu_cards": 4, "schedulable_devices": 8, "shortfall": [], "message": None, "last_discovered": None}
    assert summarise([found], [], "")["lines"] == [f"prod: Connected, K3s v1, 3 nodes, 4 GPU cards, 8 devices{ending}"]


def test_discover_goes_by_a_clusters_later_reading_and_reports_each_failed_sync():
    fields = ("message", "platform", "version", "nodes", "gpu_cards", "schedulable_devices", "last_discovered")
    mended = {"name": "prod", "status": "Connected", **dict.fromkeys(fields), "shortfall": []}
    short = mended | {"shortfall": [{"resource": DONGLE, "granted": 2, "capacity": 0}]}
    findings = summarise([short, mended], [{"lab": "a"}, {"lab": "b"}], "Error,Shortfall")["findings"]
    assert [(each["check"], each["problem"]) for each in findings] == [("lab", "a"), ("lab", "b")]
