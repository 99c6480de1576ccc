"""Registering and discovering, against the real API server."""

import base64
import select
import socket
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.identity import MARK
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._fleet import discover
from ansible_collections.accelfleet.core.plugins.module_utils._store.wrapper import retrying

from tests.fleet import Fleet, task
from tests.lab.control_plane import free_ports
from tests.lab.k3s import pki
from tests.unit.hardware.nodes import gpu_node, mig_mixed_node, node
from tests.unit.providers.devices.sites import ansible, listed, write
from tests.unit.store.backends import Killed, interrupting

from .logins import login


@pytest.fixture
def fleet(fleet, plane):
    plane.add_nodes(node("cpu-1"), gpu_node("gpu-1", cards=4), mig_mixed_node("mig-1"))
    fleet.fleet_store()
    return fleet


def alter(fleet, name, secrets=None, like=None, **fields):
    """Change a stored connection untested, as time does."""
    with fleet.opened() as store:
        model = store.get(CLUSTER, like or name)
        body, secrets = model.body | {"cluster": name, **fields}, store.secrets(model) | (secrets or {})
        retrying(lambda: store.write(CLUSTER, name, store.get(CLUSTER, name), body, secrets))


def test_check_mode_tests_the_connection_and_a_run_registers_once(fleet, plane):
    options = {"name": "prod", **login(plane, "discovery")}
    before = plane.admin.get("/api/v1/namespaces/kube-system")
    dry = fleet.cluster(**options, check_mode=True)
    assert dry["changed"] and fleet.records() == {}
    made = fleet.cluster(**options)
    for cluster in (dry["cluster"], made["cluster"], *fleet.cluster_info()["clusters"]):
        found = [
            cluster[key] for key in ("status", "platform", "nodes", "gpu_nodes", "gpu_cards", "schedulable_devices")
        ]
        assert found == ["Connected", "Kubernetes", 3, 2, 6, 12]
    assert plane.admin.get("/api/v1/namespaces/kube-system") == before
    assert not fleet.cluster(**options)["changed"] and not fleet.cluster(**options, check_mode=True)["changed"]
    assert fleet.cluster(name="prod", air_gapped=True, token="")["cluster"]["air_gapped"]
    everything = repr([dry, made, fleet.audit_info()]).encode() + fleet.path.read_bytes()
    assert options["token"][-40:].encode() not in everything
    assert [fleet.cluster(name="prod", state="absent")["changed"] for _ in range(2)] == [True, False]
    assert fleet.records() == {}


def faults(plane, folder):
    return [
        ({"token": "not-the-token"}, "refused", "Error", "401: Unauthorized"),
        ({"ca_cert": pki.Authority(folder, "other").text}, "refused", "Error", "certificate verify failed"),
        ({"api_url": f"https://127.0.0.1:{free_ports(1)[0]}"}, "unreachable", "Disconnected", "Connection refused"),
    ]


def test_a_wrong_token_a_wrong_ca_and_a_closed_port_each_give_their_status(fleet, plane):
    good = login(plane, "discovery")
    for fault, code, status, said in faults(plane, fleet.folder):
        with pytest.raises(FleetError, match=said) as caught:
            fleet.cluster(name="prod", **good | fault)
        assert (caught.value.code, caught.value.details["status"], fleet.records()) == (code, status, {})
    for fault, _, status, said in faults(plane, fleet.folder):
        last = fleet.cluster(name="prod", **good)["cluster"]
        alter(fleet, "prod", {"token": fault.pop("token", good["token"])}, **fault)
        (cluster,) = fleet.cluster_discovery()["clusters"]
        assert cluster["status"] == status and said in cluster["message"]
        assert (cluster["gpu_cards"], cluster["last_discovered"]) == (6, last["last_discovered"])
        assert len(fleet.cluster_node_info(cluster="prod", gpu_only=True)["nodes"]) == 2
        assert not fleet.cluster_discovery()["changed"]


def test_a_token_without_rights_registers_as_unknown_and_says_what_it_lacks(fleet, plane):
    made = fleet.cluster(name="prod", **login(plane))
    assert made["cluster"]["status"] == "Unknown" and "lacks the purpose discovery" in made["warnings"][0]
    rights = fleet.cluster_permissions_info(cluster="prod")["permissions"]["discovery"]
    assert not rights["granted"] and "list nodes" in rights["missing"] and rights["consequence"]
    assert "forbidden" in fleet.cluster_discovery()["clusters"][0]["message"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        *(({"name": name}, "Use 3 to 40 lower-case") for name in ("ab", "Prod", "prod-", "p" * 41)),
        ({"api_url": "http://127.0.0.1:1"}, "must be an https URL"),
        ({"api_url": "https://me:hunter2@127.0.0.1:1"}, "with no login"),
        ({"token": "hunter2 and more"}, "no token has"),
        ({"token": None}, "needs api_url and token"),
        ({"ca_cert": "/etc/ca.crt"}, "holds no certificate"),
        ({"ssh_jump": "-oProxyCommand=x"}, "user@host:port"),
        ({"proxy": "ftp://me:hunter2@127.0.0.1:1"}, "or socks5://"),
    ],
)
def test_bad_options_are_explained(fleet, plane, change, expected):
    message = fleet.refusal("cluster", "invalid_input", **{"name": "prod", **login(plane, "discovery"), **change})
    assert expected in message and "hunter2" not in message


def test_a_login_is_taken_as_people_paste_it_and_needs_the_master_key(fleet, plane):
    good = login(plane, "discovery")
    fleet.cluster(name="prod", **good)
    pasted = {"api_url": f"{plane.url}/", "token": f"Bearer {good['token']}\n"}
    for ca_cert in (base64.b64encode(plane.ca_cert.encode()).decode(), plane.ca_cert.replace("\n", "\r\n  ")):
        assert not fleet.cluster(name="prod", ca_cert=ca_cert, **pasted)["changed"]
    assert fleet.cluster(name="prod", ca_cert="", validate_certs=False)["cluster"]["status"] == "Connected"
    Fleet(fleet.folder / "other").refusal("cluster", "sealer_unconfigured", name="prod", **good)


def test_a_new_url_needs_the_token_again_and_a_second_name_is_refused(fleet, plane):
    good = login(plane, "discovery")
    fleet.cluster(name="prod", **good)
    other_url = {"api_url": plane.url.replace("127.0.0.1", "localhost")}
    assert "Give token again" in fleet.refusal("cluster", "invalid_input", name="prod", **other_url)
    assert "already registered as prod" in fleet.refusal("cluster", "conflict", name="again", **good | other_url)
    assert fleet.cluster(name="prod", **good | other_url)["changed"]


@pytest.mark.parametrize("at", range(3))
def test_two_names_at_once_leave_one(fleet, plane, monkeypatch, at):
    def rival():
        with suppress(Conflict):
            fleet.cluster(name="rival", **login(plane, "discovery"))

    interrupting(monkeypatch, at, rival)
    with suppress(Conflict):
        fleet.cluster(name="prod", **login(plane, "discovery"))
    assert [each["name"] for each in fleet.cluster_info()["clusters"]] == ["rival" if at < 2 else "prod"]


def test_a_registration_or_removal_that_is_killed_is_finished_by_the_next(fleet, plane, monkeypatch):
    options = {"name": "prod", **login(plane, "discovery")}
    for kill_at in count():
        stores = []
        for state in ("present", "absent"):
            stores += [interrupting(monkeypatch, kill_at)]
            with suppress(Killed):
                fleet.cluster(**options, state=state)
            cluster = fleet.cluster(**options, state=state)["cluster"]
            assert state == "absent" or (cluster["status"], cluster["nodes"]) == ("Connected", 3)
        assert {kind for kind, _ in fleet.records()} <= {"part", "cluster-identity"}
        if not any(made[0].interrupted for made in stores):
            break
    assert kill_at > 5


def test_a_rebuilt_cluster_takes_over_the_grants_only_when_told(fleet, plane):
    options = {"name": "prod", **login(plane, "discovery")}
    fleet.cluster(**options)
    fleet.serving_pool(cluster="prod", nodes=["gpu-1"])
    alter(fleet, "prod", uid="of-the-cluster-that-was")
    assert "now leads to another cluster" in fleet.cluster_discovery()["clusters"][0]["message"]
    assert "replace: true" in fleet.refusal("cluster", "conflict", **options | login(plane, "discovery", "events"))
    assert fleet.cluster(**options, replace=True)["cluster"]["status"] == "Connected"
    assert fleet.capacity_info(cluster="prod")["pool"]["nodes"] == ["gpu-1"]


def test_a_kubeconfig_gives_its_client_certificate_or_its_token(fleet, plane):
    cluster = fleet.cluster(name="prod", kubeconfig=str(plane.kubeconfig))["cluster"]
    assert (cluster["status"], cluster["login"], bool(cluster["token_expires"])) == (
        "Connected",
        "client certificate",
        True,
    )
    assert b"PRIVATE KEY" not in fleet.path.read_bytes()
    document = yaml.safe_load(plane.kubeconfig.read_text())
    for name, user in (("robot", {"token": login(plane, "discovery")["token"]}), ("sso", {"exec": {"command": "x"}})):
        document["users"].append({"name": name, "user": user})
        document["contexts"].append({"name": name, "context": {"cluster": "default", "user": name}})
    (path := fleet.folder / "config").write_text("\ufeff" + yaml.safe_dump(document), newline="\r\n")
    assert fleet.cluster(name="prod", kubeconfig=str(path), context="robot")["cluster"]["login"] == "token"
    assert "cluster_access" in fleet.refusal(
        "cluster", "invalid_input", name="prod", kubeconfig=str(path), context="sso"
    )


def test_a_proxy_with_a_login_leads_to_a_name_that_only_it_knows(fleet, plane):
    heads = []

    def serve(listener):
        with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", plane.port)) as far:
            heads.append(near.recv(4096).decode())
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        way = {
            "api_url": "https://api.invalid:6443",
            "proxy": f"http://me:p%40ss@127.0.0.1:{listener.getsockname()[1]}",
        }
        made = fleet.cluster(name="prod", **login(plane, "discovery") | way, tls_server_name="localhost")
    assert made["cluster"]["nodes"] == 3 and made["cluster"]["via_proxy"]
    assert heads[0].startswith("CONNECT api.invalid:6443") and base64.b64encode(b"me:p@ss").decode() in heads[0]
    assert b"p%40ss" not in repr([made, fleet.cluster_discovery()]).encode() + fleet.path.read_bytes()


def test_discovery_changes_only_what_changed_and_a_silent_cluster_holds_up_no_other(fleet, plane):
    fleet.cluster(name="prod", **login(plane, "discovery"))
    plane.admin.merge_patch("/api/v1/nodes/gpu-1", {"metadata": {"labels": {"nvidia.com/gfd.timestamp": "2"}}})
    assert not fleet.cluster_discovery()["changed"]
    plane.add_nodes(node("cpu-2"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        alter(fleet, "dead", like="prod", api_url=f"https://127.0.0.1:{silent.getsockname()[1]}")
        found = fleet.cluster_discovery(timeout=3)
    assert [(each["status"], each["nodes"]) for each in found["clusters"]] == [("Disconnected", None), ("Connected", 4)]
    assert [(event["kind"], event["name"]) for event in fleet.audit_info(limit=2)["events"]] == [
        *(("cluster-nodes", "prod"), ("cluster-status", "dead"))
    ]


def test_a_token_is_renewed_at_half_its_life_and_warned_of_before_its_end(fleet, plane, monkeypatch):
    options = login(plane, "discovery", "renewal", seconds=86_400)
    assert "expires at" in fleet.cluster(name="prod", **options)["warnings"][0]
    assert "which renews it" in fleet.cluster_info()["warnings"][0]
    assert not fleet.cluster_discovery()["changed"]
    monkeypatch.setattr(discover, "_now", lambda: datetime.now(UTC) + timedelta(hours=13))
    assert not fleet.cluster_discovery(check_mode=True)["changed"] and fleet.cluster_discovery()["changed"]
    assert fleet.audit_info(kind="cluster", limit=1)["events"][0]["after"]["new_values_for"] == ["token"]
    assert fleet.cluster_discovery()["clusters"][0]["status"] == "Connected"

    cluster = fleet.cluster(name="prod", **login(plane, "discovery", seconds=86_400))["cluster"]
    assert (cluster["renewable"], cluster["renew_token"]) == (False, False)
    (warning,) = fleet.cluster_discovery()["warnings"]
    assert "Give cluster a new one" in warning
    fleet.cluster(name="prod", renew_token=True)
    assert "needs the purpose renewal" in fleet.cluster_discovery()["warnings"][0]
    assert "Give cluster a new one" in fleet.cluster_info()["warnings"][0]

    fleet.cluster(name="prod", **options, renew_token=False)
    assert not fleet.cluster_discovery()["changed"]


def test_removing_a_cluster_takes_off_this_stores_mark_and_no_other(fleet, plane):
    def mark():
        return plane.admin.get("/api/v1/namespaces/kube-system")["metadata"].get("annotations", {}).get(MARK)

    options = {"name": "prod", **login(plane, "discovery", "projects"), "take_over": True}
    ours = fleet.cluster(**options)["cluster"]["granted_from"]
    assert fleet.cluster(name="prod", state="absent", check_mode=True)["changed"] and mark() == ours
    assert fleet.cluster(name="prod", state="absent")["warnings"] == [] and mark() is None

    fleet.cluster(**options)
    alter(fleet, "prod", {"token": "expired"})
    assert "keeps this store's mark" in fleet.cluster(name="prod", state="absent")["warnings"][0]
    assert (mark(), fleet.records()) == (ours, {})

    fleet.cluster(**options)
    plane.admin.merge_patch("/api/v1/namespaces/kube-system", {"metadata": {"annotations": {MARK: "theirs"}}})
    assert fleet.cluster(name="prod", state="absent")["changed"] and mark() == "theirs"


def test_onboards_registration_mends_a_token_that_no_longer_works(fleet, plane):
    options = {"kubeconfig": str(plane.kubeconfig), "cluster": "My_Site", "server": "gw", "local_url": plane.url}
    options |= {"ssh": [], "purposes": ["projects"], "take_over": False}
    new = Fleet(fleet.folder / "new")
    foreseen = new.cluster_enrol(**options, check_mode=True)
    assert foreseen["changed"] and not new.folder.exists()
    (title, _, listed), *others = foreseen["diff"]
    assert title == "new objects in my-site" and "ServiceAccount/accelfleet-system/accelfleet-onboard\n" in listed
    assert not [after for _, before, after in others if not before and len(after.splitlines()) > 1]
    made = new.cluster_enrol(**options)["registration"]
    assert (made["name"], made["status"], made["new_key_file"]) == ("my-site", "Connected", str(new.key_file))
    plane.add_nodes(node("cpu-2"))
    assert not new.cluster_enrol(**options)["changed"] and new.cluster_info()["clusters"][0]["nodes"] == 4
    alter(new, "my-site", {"token": "expired"})
    again = new.cluster_enrol(**options)
    assert again["changed"] and again["registration"] == made | {"new_key_file": None}

    assert not fleet.cluster_enrol(**options)["registration"]["grantable"]
    assert fleet.cluster_enrol(**options | {"take_over": True})["registration"]["grantable"]
    alter(new, "my-site", uid="another", onboarded_on="another-gw")
    assert "another cluster called my-site" in new.refusal("cluster_enrol", "conflict", **options)
    accounts.revoke(plane.admin, accounts.Account(name="accelfleet-onboard"), dry=False)


def test_from_access_to_a_quota_through_playbooks_and_the_inventory(fleet, plane):
    handed = {key: f"{{{{ access.{key} }}}}" for key in ("api_url", "token", "ca_cert")}
    tasks = [
        task("cluster_access", "access", kubeconfig=str(plane.kubeconfig), name="play", purposes="discovery,projects"),
        task("cluster", "made", name="prod", **handed),
        task("serving_pool", cluster="prod", selector={"nvidia.com/gpu.count": 4}),
        task("tenant_envelope", cluster="prod", tenant="vision", cpu=8, memory="32Gi", gpus="A100=3"),
        task("tenant_envelope", "over", fails=True, cluster="prod", tenant="speech", gpus={"A100": 2}),
        task(
            "project_quota", cluster="prod", tenant="vision", project="played", cpu=0.5, memory="1Gi", gpus={"A100": 1}
        ),
        task("capacity_info", "capacity", cluster="prod"),
    ]
    results, output = fleet.play(tasks, "-vvv", "--diff")
    assert results["access"]["token"][-40:] not in output and "+    requests.nvidia.com/gpu: '1'" in output
    assert results["over"]["code"] == "exceeds_pool" and results["capacity"]["tenants"][0]["used"]["cpu"] == 0.5

    write(fleet.folder, {"cluster_nodes.yml": "plugin: accelfleet.core.cluster_nodes"})
    inventory, warnings = listed(fleet.folder / "cluster_nodes.yml")
    assert {name: group["hosts"] for name, group in inventory.items() if "hosts" in group} == {
        "cluster_prod": ["cpu-1", "gpu-1", "mig-1"],
        **{name: ["gpu-1", "mig-1"] for name in ("gpu_nodes", "gpu_nvidia_a100_sxm4_80gb", "mig_capable")},
        "managed": ["gpu-1"],
    }
    assert inventory["_meta"]["hostvars"]["gpu-1"]["ansible_host"].startswith("10.") and "WARNING" not in warnings

    plane.admin.delete("/api/v1/namespaces/played/resourcequotas/accelfleet")
    alter(fleet, "stale", {"token": "expired"}, like="prod")
    run = ansible("ansible-playbook", "accelfleet.core.discover")
    assert run.returncode == 2 and "stale: The API answered" in run.stdout + run.stderr
    assert "prod: Connected, Kubernetes v1.34.3, 3 nodes, 6 GPU cards, 12 devices" in run.stdout
    assert plane.admin.exists("/api/v1/namespaces/played/resourcequotas/accelfleet")
