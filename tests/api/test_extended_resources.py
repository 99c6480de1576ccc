"""Extended resources on the real API server's nodes. The tests write what a kubelet would."""

import json
from datetime import UTC, datetime
from unittest import mock

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._resources.names import is_extended

from tests.fleet import Fleet
from tests.unit.hardware.nodes import node
from tests.unit.manifests.documents import MILL
from tests.unit.providers.devices.sites import ansible, write

from .logins import eventually, login

DONGLE, MARK, TYPE = "example.com/dongle", "accelfleet.io/extended-resources", "node.kubernetes.io/instance-type"
PROD = {"cluster": "prod"}


@pytest.fixture
def fleet(fleet, plane):
    types = {"large": "C5.Large", "none": "t3.nano", "other": "m5.large"}
    plane.add_nodes(*(node(name, labels={TYPE: each}) for name, each in types.items()))
    fleet.fleet_store()
    fleet.extended_resource_definition(
        name="dongles", resource=DONGLE, mapping={"c5.large": "2Ki", "t3.nano": 0, "*": "3000m"}
    )
    fleet.cluster(name="prod", **login(plane, "discovery", "extended_resources"), extended_resources=["dongles"])
    return fleet


def counts(plane, part="capacity"):
    return {each["metadata"]["name"]: each["status"][part].get(DONGLE) for each in plane.admin.items("/api/v1/nodes")}


def patch(plane, name, by="kubectl", **status):
    plane.admin.merge_patch(f"/api/v1/nodes/{name}/status", {"status": status}, fieldManager=by)


def report(plane, name, **status):
    """As the kubelet that is built into K3s."""
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
    patch(plane, name, by="k3s", conditions=[ready], **status)


def by_name(result, field):
    return {each["name"]: each[field] for each in result["nodes"] if each[field]}


@pytest.fixture
def requests():
    """Each request's method and path. `before` maps a method to what happens once, just before it."""
    sent, send = mock.Mock(before={}), Client._send

    def spy(client, method, path, *rest):
        sent.before.pop(method, lambda: None)()
        sent(method, path.partition("?")[0])
        return send(client, method, path, *rest)

    with mock.patch.object(Client, "_send", spy):
        yield sent


def test_each_type_gets_its_count_drift_is_mended_and_detaching_takes_it_away(fleet, plane, requests):
    dry = fleet.extended_resource_sync(**PROD, check_mode=True)
    assert dry["diff"] == [["node/large", "", f"{DONGLE}: 2048\n"], ["node/other", "", f"{DONGLE}: 3\n"]]
    assert dry["changed"] and not any(counts(plane).values())

    made = fleet.extended_resource_sync(**PROD)
    assert made["diff"] == dry["diff"] and counts(plane) == {"large": "2048", "none": None, "other": "3"}
    assert [made["nodes"][0][key] for key in ("instance_type", "instance_type_source")] == ["C5.Large", f"label {TYPE}"]
    assert "of large, other yet" in made["warnings"][0] and by_name(made, "pending").keys() == {"large", "other"}
    requests.reset_mock()
    assert not fleet.extended_resource_sync(**PROD)["changed"]
    assert [call.args[1] for call in requests.call_args_list] == ["/api/v1/namespaces/kube-system", "/api/v1/nodes"]
    assert dry["warnings"] == []
    for check_mode in (False, True):
        assert fleet.extended_resource_sync(**PROD, check_mode=check_mode)["warnings"] == made["warnings"]

    report(plane, "large", capacity={DONGLE: "0"})
    patch(plane, "other", capacity={DONGLE: "7", "example.com/theirs": "1"}, allocatable={DONGLE: "7"})
    fleet.extended_resource_sync(**PROD, timeout=0)
    assert counts(plane) == {"large": "2048", "none": None, "other": "3"}

    fleet.cluster(name="prod", extended_resources=[])
    assert fleet.extended_resource_sync()["changed"] and not fleet.extended_resource_sync()["changed"]
    assert not any([*counts(plane).values(), *counts(plane, "allocatable").values()])
    other = plane.admin.get("/api/v1/nodes/other")
    assert other["status"]["capacity"]["example.com/theirs"] == "1" and "annotations" not in other["metadata"]


def test_a_plugin_keeps_its_name_whether_it_is_there_or_down_or_comes_later(fleet, plane, requests):
    patch(plane, "none", capacity={DONGLE: "0"})
    fleet.extended_resource_definition(name="dongles", mapping={"*": 3})
    # Between the listing and the first patch.
    requests.before["PATCH"] = lambda: report(plane, "large", capacity={DONGLE: "8"})
    first = fleet.extended_resource_sync(**PROD)
    assert by_name(first, "left_alone") == {"large": {DONGLE: 8}, "none": {DONGLE: 0}}
    assert f"{DONGLE} is left alone on large, none" in first["warnings"][0]
    assert counts(plane) == {"large": "8", "none": "0", "other": "3"}

    report(plane, "other", capacity={DONGLE: "5"})
    assert by_name(fleet.extended_resource_sync(**PROD), "left_alone")["other"] == {DONGLE: 5}
    report(plane, "other", capacity={DONGLE: "0"})
    assert not fleet.extended_resource_sync(**PROD)["changed"]
    fleet.cluster(name="prod", extended_resources="")
    assert not fleet.extended_resource_sync(**PROD)["changed"]
    assert counts(plane) == {"large": "8", "none": "0", "other": "0"}


def test_it_waits_for_the_kubelet_and_the_resource_can_be_granted_at_once(fleet, plane):
    report(plane, "large")
    with mock.patch("time.sleep", lambda _: report(plane, "large", allocatable={DONGLE: "2048"})):
        assert by_name(fleet.extended_resource_sync(**PROD), "pending") == {"other": [DONGLE]}
    fleet.serving_pool(**PROD, nodes=["large", "other"])
    assert "out of 2048" in fleet.refusal(
        "tenant_envelope", "exceeds_pool", **PROD, tenant="t", resources={DONGLE: 2051}
    )

    report(plane, "other", allocatable={DONGLE: "3"})
    late = fleet.extended_resource_sync(**PROD)
    assert (late["changed"], late["warnings"]) == (False, [])
    assert fleet.tenant_envelope(**PROD, tenant="t", resources={DONGLE: 2051})["changed"]

    def taking(module, **options):
        return fleet.refusal(module, "takes_granted_capacity", **options)

    fewer = {"c5.large": "2Ki", "m5.large": 2}
    assert "2051 would be granted (t 2051), out of 2050" in taking(
        "extended_resource_definition", name="dongles", mapping=fewer
    )
    (ours,) = fleet.extended_resource_definition_info()["definitions"]
    taking("fleet_apply", definition={"extendedResourceDefinition": {"id": ours["id"], "mapping": fewer}})
    assert "out of 0" in taking("cluster", name="prod", extended_resources=[])
    plane.admin.merge_patch("/api/v1/nodes/other", {"metadata": {"labels": {TYPE: "t3.nano"}}})
    assert "out of 2048" in taking("extended_resource_sync", **PROD) and counts(plane)["other"] == "3"
    plane.admin.merge_patch("/api/v1/nodes/other", {"metadata": {"labels": {TYPE: "m5.large"}}})

    def foreseen(mapping, reason="sold"):
        fleet.extended_resource_definition(name="dongles", mapping=mapping, override_reason=reason)
        return fleet.extended_resource_sync(**PROD, check_mode=True)["warnings"]

    assert foreseen({"c5.large": 2000, "m5.large": 51}, reason="") == []
    (short,) = foreseen({"c5.large": "2Ki", "m5.large": 2})
    assert f"would have after this sync: {DONGLE} 2051 of 2050" in short
    for mapping in ({"c5.lage": 4}, {"c5.lage": 4, "*": 0}):
        short, typo = foreseen(mapping)
        assert "2051 of 0" in short and f"dongles gives no node any {DONGLE}" in typo
        assert "c5.lage" in typo and "the nodes' types are C5.Large, m5.large, t3.nano." in typo
    assert foreseen({"*": 0}) == [short]
    assert "sold" in str(fleet.audit_info(kind="extended-resource-definition")["events"])
    taking("extended_resource_definition", name="dongles", mapping={"*": 1})

    assert fleet.extended_resource_sync()["discovered"][0]["shortfall"][0]["granted"] == 2051
    assert fleet.cluster(name="prod", extended_resources=[])["changed"]


def test_a_missing_purpose_is_named_and_fails_discover_but_no_cluster_is_asked_in_vain(fleet, plane, requests):
    fleet.cluster(name="prod", **login(plane, "discovery"))
    for check_mode in (True, False):
        said = fleet.refusal("extended_resource_sync", "refused", **PROD, check_mode=check_mode)
        assert "needs the purposes discovery and extended_resources" in said
    run = ansible("ansible-playbook", "accelfleet.core.discover")
    assert run.returncode == 2 and "prod: The login of prod needs the purposes" in run.stdout + run.stderr

    plane.admin.merge_patch(
        "/api/v1/namespaces/kube-system", {"metadata": {"annotations": {"accelfleet.io/store": "x"}}}
    )
    fleet.refusal("extended_resource_sync", "not_owner", **PROD)
    fleet.cluster_discovery()
    never = Fleet(fleet.folder / "never")
    never.fleet_store()
    never.cluster(name="prod", **login(plane, "discovery", "projects"), take_over=True, extended_resources=[])
    requests.reset_mock()
    assert fleet.extended_resource_sync()["failures"] == never.extended_resource_sync()["failures"] == {}
    requests.assert_not_called()


def test_onboarding_syncs_by_what_it_and_the_store_know_and_gives_its_token_the_purpose(fleet, plane):
    plane.remove_nodes()
    labels = {"named": {"accelfleet.io/instance-type": "jetson-agx-orin"}}
    plane.add_nodes(*(node(name, labels={TYPE: "k3s", **labels.get(name, {})}) for name in ("a", "b", "named", "w1")))
    new = Fleet(fleet.folder / "new")
    options = {"kubeconfig": str(plane.kubeconfig), "cluster": "mill", "server": "gw", "local_url": plane.url}
    options |= {"ssh": [], "purposes": [], "take_over": False}
    devices = {"a": {"gpu": {"model": "JetsonAGXOrin"}}, "b": {}, "named": {"name": "Pi"}, "w1": {"name": "Old"}}
    new.cluster_enrol(**options, devices=devices)
    assert not new.cluster_permissions_info(cluster="mill")["permissions"]["extended_resources"]["granted"]
    write(new.folder / "site", MILL)
    new.fleet_apply(src=[str(new.folder / "site")])
    new.device_node(name="w1", configs={"name": "Pi"})
    new.extended_resource_definition(name=DONGLE, mapping={"Jetson AGX Orin": 2, "pi": 1})
    new.cluster(name="mill", extended_resources=[DONGLE])

    assert new.cluster_enrol(**options, check_mode=True)["changed"] and not any(counts(plane).values())
    assert new.cluster_enrol(**options)["changed"] and not new.cluster_enrol(**options, devices=devices)["changed"]

    assert counts(plane) == {"a": "2", "b": None, "named": "2", "w1": "1"}
    assert json.loads(plane.admin.get("/api/v1/nodes/a")["metadata"]["annotations"][MARK]) == {DONGLE: 2}
    assert eventually(
        lambda: new.cluster_permissions_info(cluster="mill")["permissions"]["extended_resources"]["granted"]
    )
    assert list(by_name(new.extended_resource_sync(cluster="mill"), "instance_type_source").values()) == [
        *("inventory", f"label {TYPE}", "label accelfleet.io/instance-type", "device")
    ]
    new.cluster(name="mill", state="absent")
    assert [kind for kind, _ in new.records() if kind.startswith("cluster")] == []
    accounts.revoke(plane.admin, accounts.Account(name="accelfleet-onboard"), dry=False)


NAMES = [
    *(DONGLE, "spot.io/myGpu", "a/b", "k8s.io/a", "a.io/A_b.c-d", "requests/a", "kubernetes.io.example/a", "dongle"),
    *("kubernetes.io/a", "x.kubernetes.io/a", "mykubernetes.io/a", "requests.a.io/b", "Example.com/a", "a_b.io/c"),
    *("a.io/", "/a", "a.io/b/c", "a.io/-b", "a.io/b.", "a.io/b c", "a..io/b", "a.io/é", "a.io/b\n"),
    *(f"a.io/{'b' * length}" for length in (63, 64)),
    *(f"{'a' * length}/b" for length in (244, 245)),
]


def test_the_rule_for_names_is_the_api_servers(plane):
    def accepts(name, count):
        container = {"name": "main", "image": "none", "resources": {"limits": {name: count}}}
        pod = {"metadata": {"name": "named"}, "spec": {"containers": [container]}}
        try:
            return bool(plane.admin.create("/api/v1/namespaces/default/pods?dryRun=All", pod))
        except FleetError as error:
            assert error.details["http_status"] == 422
            return False

    # Of the names that the server takes, the extended ones are those that cannot be had in halves.
    extended = [name for name in NAMES if accepts(name, "8Pi") and not accepts(name, "0.5")]
    assert extended == list(filter(is_extended, NAMES)) and len(extended) == 9
