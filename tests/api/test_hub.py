"""Setting a hub up, logging in to it, and what its roles allow."""

import json
import subprocess
import sys
from collections import Counter
from unittest import mock

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.connect import reach
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig import logins
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.key_files import write_key_files
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends import hub

from tests.benchmarks.fleet import write_fleet
from tests.fleet import REPOSITORY, load, task
from tests.lab import tools
from tests.lab.control_plane import free_ports
from tests.unit.hardware.nodes import A100, gpu_node
from tests.unit.manifests.documents import CAMPUS, MILL
from tests.unit.providers.devices.sites import KEY, listed, write

from . import test_capacity
from .hubs import empty_hub, new_namespace, objects_path, token_with_role, write_kubeconfig
from .logins import login


@pytest.fixture
def namespace(plane):
    with empty_hub(plane) as namespace:
        yield namespace


@pytest.fixture
def fleet(fleet, plane, namespace, monkeypatch):
    """On a hub, with no login around but those that a test sets up."""
    for name in ("KUBERNETES_SERVICE_HOST", "K8S_AUTH_HOST", "KUBECONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(logins, "POD_ACCOUNT", fleet.folder / "serviceaccount")
    fleet.use_hub(namespace, plane.kubeconfig).fleet_store()
    return fleet


def fill(fleet, plane, *purposes):
    plane.add_nodes(gpu_node("gpu-1", cards=5))
    write(fleet.folder / "site", [*CAMPUS, *MILL])
    fleet.fleet_apply(src=[str(fleet.folder / "site")])
    fleet.cluster(name="prod", **login(plane, "discovery", *purposes))


def enter_pod(plane, monkeypatch, token):
    write(logins.POD_ACCOUNT, {"token": token, "ca.crt": plane.ca_cert})
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))


def failure(fleet, code, module="fleet_secret_info", **options):
    with pytest.raises(FleetError) as caught:
        fleet.run(module, **options)
    assert caught.value.code == code, caught.value
    return str(caught.value)


def test_fleet_store_installs_once_and_mends(fleet, plane):
    fleet.use_hub(namespace := new_namespace(), plane.kubeconfig)
    assert "is not set up" in failure(fleet, "not_found", "lease_pool", type="boards", names=["a"])
    titles = [f"Namespace/{namespace}", *(f"Role/{namespace}/accelfleet-{role}" for role in ("reader", "writer"))]
    for check_mode in (True, False):
        assert not plane.admin.exists(f"/api/v1/namespaces/{namespace}")
        assert [title for title, *_ in fleet.fleet_store(check_mode=check_mode)["diff"]] == [*titles, "store store"]
    with empty_hub(plane, namespace):
        assert not fleet.fleet_store()["changed"] and not fleet.fleet_store(check_mode=True)["changed"]
        plane.admin.delete(f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles/accelfleet-reader")
        assert [title for title, *_ in fleet.fleet_store()["diff"]] == [titles[1]]


def test_kubectl_shows_columns_and_no_secret(fleet, plane, namespace):
    fill(fleet, plane)
    kubectl = [tools.binary("kubectl"), "--kubeconfig", plane.kubeconfig, "get", "accelfleet", "-n", namespace]
    rows = [line.split()[:-1] for line in subprocess.check_output(kubectl, text=True).splitlines()]
    assert ["fleetdevice.accelfleet.io/gw", "mill", "gateway", "hall", "192.0.2.1"] in rows
    assert ["fleetrecord.accelfleet.io/cluster.prod", "cluster", "prod", "prod"] in rows
    assert ["fleetcluster.accelfleet.io/prod", "Connected", "v1.34.3", "1", "5"] in [row[:5] for row in rows]
    everything = subprocess.check_output([*kubectl, "-o", "json"], text=True)
    assert login(plane, "discovery")["token"][-40:] not in everything and KEY.splitlines()[1] not in everything


def test_a_reader_runs_every_info_module_and_both_inventories_and_cannot_write(fleet, plane, namespace):
    fill(fleet, plane, "telemetry", "mig_read", "secrets", "projects", "autoscale")
    fleet.serving_pool(cluster="prod", nodes=["gpu-1"])
    fleet.lease_pool(type="boards", names=["a"])
    fleet.image_registry(cluster="prod", address="registry.example", test_connection=False)
    reader = write_kubeconfig(fleet.folder / "reader.yaml", plane, token_with_role(plane, namespace, "reader"))
    fleet.use_hub(namespace, reader)

    texts = {path.stem: path.read_text() for path in REPOSITORY.glob("plugins/modules/**/*_info.py")}
    modules = [name for name, text in texts.items() if "run_with_store(" in text]
    assert len(modules) >= 16
    required = {"scale_plan_info": {"provider": "campus"}}
    for name in modules:
        module = load(name)
        wanted = {"cluster": "prod", **required.get(name, {})}
        assert not fleet.run(name, **{key: wanted[key] for key in wanted.keys() & module.ARGUMENT_SPEC})["changed"]

    source = {"store": f"kubernetes://{namespace}", "store_kubeconfig": "reader.yaml", "store_context": "hub"}
    files = {f"{name}.yml": [{"plugin": f"accelfleet.core.{name}", **source}] for name in ("devices", "cluster_nodes")}
    write(fleet.folder, files)
    inventory, _ = listed(*(fleet.folder / name for name in files))
    assert (inventory["gateways"]["hosts"], inventory["gpu_nodes"]["hosts"]) == (["gw"], ["gpu-1"])
    # The hosts pass the inventory's login on, to the modules of roles and for their keys.
    gateway = inventory["_meta"]["hostvars"]["gw"]
    assert fleet.cluster_info(store=gateway["accelfleet_store"], store_kubeconfig="/none")["clusters"]
    (keys := fleet.folder / "keys").mkdir(mode=0o700)
    write_key_files({"gw": gateway["accelfleet_ssh"]}, str(keys))
    assert [path.read_text() for path in keys.iterdir()] == [KEY]

    assert fleet.fleet_store(copy_to=str(fleet.folder / "backup.db"))["copy"]["records"]["device"] == 2
    assert "role accelfleet-writer" in fleet.refusal("lease", "refused", type="boards", owner="job")
    assert "role accelfleet-writer" in fleet.refusal("fleet_secret", "refused", name="new", data={"a": "b"})
    assert "role accelfleet-reader" in failure(fleet, "refused", store="kubernetes://default")


def test_a_writer_does_all_but_set_up_another_hub(fleet, plane, namespace):
    writer = write_kubeconfig(fleet.folder / "writer.yaml", plane, token_with_role(plane, namespace, "writer", 3600))
    fill(fleet.use_hub(namespace, writer), plane)
    for result in (fleet.fleet_store(), fleet.cluster_info(), fleet.fleet_store(copy_to=str(fleet.folder / "b.db"))):
        assert "expires at" in result["warnings"][0]
    assert fleet.cluster(name="prod", state="absent")["changed"] and not fleet.fleet_store()["changed"]
    assert fleet.fleet_store(rotate_to=str(fleet.folder / "next.key"))["store"]["key_generation"] == 2
    assert "administrator" in failure(fleet, "refused", "fleet_store", store="kubernetes://elsewhere")


def test_the_login_is_the_first_that_is_there(fleet, plane, namespace, monkeypatch):
    token = token_with_role(plane, namespace, "reader")
    del fleet.options["store_kubeconfig"]
    assert "Name one in `store_kubeconfig`" in failure(fleet, "not_found")

    (fleet.folder / ".kube").mkdir()
    status = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    command = {"apiVersion": status["apiVersion"], "command": "echo", "args": [json.dumps(status)]}
    write_kubeconfig(fleet.folder / ".kube/config", plane, user={"exec": command})
    assert fleet.fleet_secret_info()["warnings"] == []
    assert "Did you mean hub?" in failure(fleet, "not_found", store_context="hubb")

    enter_pod(plane, monkeypatch, "expired")
    assert "does not accept the login" in failure(fleet, "refused")

    monkeypatch.setenv("K8S_AUTH_HOST", f"127.0.0.1:{plane.port}/")
    assert "K8S_AUTH_API_KEY" in failure(fleet, "invalid_input")
    monkeypatch.setenv("K8S_AUTH_API_KEY", f"{token}\n")
    assert "TLS" in failure(fleet, "refused")
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "False")
    assert '"Verify SSL"' in failure(fleet, "refused")
    monkeypatch.setenv("K8S_AUTH_SSL_CA_CERT", str(logins.POD_ACCOUNT / "ca.crt"))
    assert fleet.fleet_secret_info()["warnings"] == []

    monkeypatch.setattr(hub, "_FIRST_CONTACT_SECONDS", 0)
    closed = write_kubeconfig(fleet.folder / "closed.yaml", plane, token, url=f"https://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("ACCELFLEET_STORE_KUBECONFIG", str(closed))
    assert token not in failure(fleet, "unreachable")


def test_a_plain_login_does_not_load_the_kubernetes_library(fleet, plane, namespace):
    script = (
        "import sys; from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_store\n"
        "with open_store(sys.argv[1], kubeconfig=sys.argv[2]) as store:\n"
        "    print(store.exists, 'kubernetes' in sys.modules)"
    )
    command = [sys.executable, "-c", script, f"kubernetes://{namespace}", plane.kubeconfig]
    assert subprocess.check_output(command, text=True).split() == ["True", "False"]


def test_module_defaults_choose_the_hub(fleet):
    fleet.fleet_secret(name="there", data={"a": "b"})
    fleet.environment.clear()
    defaults = {"group/accelfleet.core.fleet": fleet.options}
    results, _ = fleet.play([task("fleet_secret_info", "found")], module_defaults=defaults)
    assert results["found"]["secrets"][0]["name"] == "there"


def test_a_pod_registers_its_own_cluster_and_outlives_its_token(fleet, plane, namespace, monkeypatch):
    assert "automountServiceAccountToken" in fleet.refusal("cluster", "invalid_input", name="home", in_cluster=True)
    account, token = accounts.Account(namespace, "writer"), token_with_role(plane, namespace, "writer")
    accounts.grant(plane.admin, account, ["discovery"], dry=False)
    plane.add_nodes(gpu_node("gpu-1"))
    enter_pod(plane, monkeypatch, token)
    admin = fleet.options.pop("store_kubeconfig")
    try:
        home = fleet.cluster(name="home", in_cluster=True)["cluster"]
        assert [home[key] for key in ("home", "login", "token_expires")] == [True, "service account", None]
        assert not fleet.cluster(name="home", in_cluster=True)["changed"]
        with fleet.opened() as store, reach(store, store.get(CLUSTER, "home")) as client:
            assert token not in str(store.secrets(store.get(CLUSTER, "home")))
            write(logins.POD_ACCOUNT, {"token": "expired"})
            with pytest.raises(FleetError, match="401"):
                client.get("/api/v1/nodes")
            write(logins.POD_ACCOUNT, {"token": accounts.request_token(plane.admin, account, 600)})
            assert len(client.get("/api/v1/nodes")["items"]) == 1
        assert fleet.cluster_discovery()["clusters"][0]["gpu_cards"] == 8
    finally:
        accounts.revoke(plane.admin, account, dry=False)

    (logins.POD_ACCOUNT / "token").unlink()
    fleet.options["store_kubeconfig"] = admin
    assert "Run this in a pod" in failure(fleet, "refused", "cluster_permissions_info", cluster="home")
    assert fleet.cluster(name="home", **login(plane, "discovery"))["cluster"]["login"] == "token"


def test_a_new_device_costs_no_read(fleet):
    write_fleet(fleet.folder, 50)
    with mock.patch.object(Client, "_send", autospec=True, side_effect=Client._send) as send:
        assert len(fleet.fleet_apply(src=[str(fleet.folder / "sites")])["created"]) == 52
    assert Counter(call.args[1] for call in send.call_args_list)["GET"] < 30


def test_an_object_that_was_spoilt_by_hand_is_named(fleet, plane, namespace):
    fleet.fleet_secret(name="login", data={"a": "b"})
    plane.admin.merge_patch(objects_path(namespace, "fleetrecords/secret.login"), {"spec": {"content": "{"}})
    assert f"kubernetes://{namespace} is damaged: the object secret.login" in failure(fleet, "refused")


def test_twenty_processes_race_for_the_last_gpus(fleet, plane):
    fill(fleet, plane, "projects")
    fleet.serving_pool(cluster="prod", nodes=["gpu-1"])
    fleet.tenant_envelope(cluster="prod", tenant="vision", gpus={A100: 2})
    test_capacity.test_twenty_processes_race_for_the_last_gpus(fleet)
