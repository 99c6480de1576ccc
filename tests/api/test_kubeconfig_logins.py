"""What a kubeconfig or AWX's credential says of a login is obeyed: whom it acts as, its proxy, its command, its end."""

import json
import select
import socket
import threading
from pathlib import Path

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError, InvalidInput, Timeout
from ansible_collections.accelfleet.core.plugins.module_utils._kube.direct import Endpoint
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig import logins
from ansible_collections.accelfleet.core.plugins.module_utils._kube.kubeconfig.client import with_environments_proxy
from ansible_collections.accelfleet.core.plugins.modules import cluster_access

from .logins import eventually, login

VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def plane(control_plane):
    return control_plane


@pytest.fixture
def kubeconfig(plane, tmp_path):
    """The administrator's, with more fields or with another user."""

    def write(more=None, user=None, **cluster):
        document = yaml.safe_load(plane.kubeconfig.read_text())
        document["users"][0]["user"] = user or document["users"][0]["user"] | (more or {})
        document["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in cluster.items()}
        (tmp_path / "config").write_text(yaml.safe_dump(document))
        return str(tmp_path / "config")

    return write


@pytest.fixture
def command(tmp_path):
    def write(script, **settings):
        (tmp_path / "login").write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
        (tmp_path / "login").chmod(0o700)
        return {"exec": {"apiVersion": VERSION, "command": "./login", **settings}}

    return write


def user_of(client):
    return client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]


def log_in(path, timeout=20):
    warnings = []
    with logins.logged_in(path, None, "store_", timeout, warnings.append) as client:
        return user_of(client), warnings


def test_the_server_sees_whom_the_user_acts_as(kubeconfig):
    acting = {"as": "zoë", "as-uid": "7", "as-groups": ["a,b", "c"], "as-user-extra": {"x.example/y": ["1", "2"]}}
    seen = {"username": "zoë", "uid": "7", "groups": ["a,b", "c", "system:authenticated"]}
    seen["extra"] = acting["as-user-extra"]
    assert log_in(kubeconfig(acting))[0] == seen
    with logins.as_administrator(kubeconfig(acting), None) as (client, _):
        assert user_of(client) == seen


@pytest.mark.parametrize(
    "acting", [{"as-groups": ["a"]}, {"as": "a\nb"}, {"as": "a", "as-groups": "b"}, {"as": "a", "as-user-extra": ["b"]}]
)
def test_an_impersonation_that_cannot_be_sent_is_refused(kubeconfig, acting):
    with pytest.raises(InvalidInput, match="acts as someone else"):
        log_in(kubeconfig(acting))


def test_a_registered_cluster_goes_on_acting_as_that_user(plane, fleet, kubeconfig):
    def granted():
        answers = fleet.cluster_permissions_info(cluster="prod")["permissions"]
        return [name for name, answer in answers.items() if answer["granted"]]

    fleet.fleet_store()
    login(plane, "discovery")
    acting = {"as": "system:serviceaccount:logins:discovery"}
    assert fleet.cluster(name="prod", kubeconfig=kubeconfig(acting))["cluster"]["impersonate"] == acting
    fleet.cluster(name="prod", air_gapped=True)
    assert granted() == ["discovery"]
    cluster = fleet.cluster(name="prod", **login(plane, "discovery"))["cluster"]
    assert (cluster["impersonate"], cluster["status"]) == (None, "Connected")


def serve_socks(listener, port, told):
    """One connection of RFC 1928 with a name, after the login of RFC 1929."""
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
        for answer in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)):
            told.append(near.recv(4096))
            near.sendall(answer)
        while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
            (far if source is near else near).sendall(data)


@pytest.mark.parametrize("to", ["hub", "cluster"])
def test_a_socks_proxy_with_a_login_leads_to_a_name_that_only_it_knows(plane, fleet, kubeconfig, to):
    told = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_socks, args=(listener, plane.port, told), daemon=True).start()
        proxy = f"socks5://me:p%40ss@127.0.0.1:{listener.getsockname()[1]}"
        path = kubeconfig(server="https://api.invalid:6443", tls_server_name="localhost", proxy_url=proxy)
        if to == "hub":
            assert log_in(path)[0]["username"] == "admin"
        else:
            fleet.fleet_store()
            assert fleet.cluster(name="prod", kubeconfig=path)["cluster"]["status"] == "Connected"
    assert told[1:] == [b"\1\2me\4p@ss", b"\5\1\0\3\x0bapi.invalid" + (6443).to_bytes(2)]
    with pytest.raises(FleetError, match="does not answer") as caught:
        log_in(path)
    assert "p%40ss" not in str(caught.value) and "p@ss" not in str(caught.value)


@pytest.mark.parametrize("proxy", ["ftp://me:hunter2@127.0.0.1", "127.0.0.1:1", "http://me:hunter2@127.0.0.1:x"])
def test_another_kind_of_proxy_is_refused(kubeconfig, proxy):
    with pytest.raises(InvalidInput, match="proxy's URL must be like") as caught:
        log_in(kubeconfig(proxy_url=proxy))
    assert "hunter2" not in str(caught.value)


def test_the_environments_proxy_is_chosen_as_kubectl_does(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", "192.0.2.0/24,.inside.invalid")
    hosts = ("api.invalid", "192.0.2.7", "api.inside.invalid", "127.0.0.1")
    chosen = [with_environments_proxy(Endpoint(f"https://{host}:6443")).proxy for host in hosts]
    assert chosen == ["http://proxy.invalid:3128", None, None, None]


def test_a_login_command_that_waits_is_ended_with_its_children(kubeconfig, command, tmp_path):
    path = kubeconfig(user=command("sleep 600 &\necho $! > child\nwait"))
    with pytest.raises(Timeout, match="did not end within 1 s"):
        log_in(path, timeout=1)
    status = Path("/proc", (tmp_path / "child").read_text().strip(), "status")
    assert eventually(lambda: not status.exists() or "zombie" in status.read_text())


@pytest.mark.parametrize(("end", "runs_again"), [("2001-01-01T00:00:00Z", True), ("2999-01-01T00:00:00Z", False)])
def test_a_login_command_runs_again_once_its_token_has_expired(plane, kubeconfig, command, tmp_path, end, runs_again):
    status = {"token": login(plane, "discovery", seconds=600)["token"], "expirationTimestamp": end}
    answer = json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
    script = 'echo "$KUBERNETES_EXEC_INFO" >> runs\necho "$1$REST"'
    settings = {"args": [answer[:9]], "env": [{"name": "REST", "value": answer[9:]}], "provideClusterInfo": True}
    user, warnings = log_in(kubeconfig(user=command(script, **settings)))
    assert (user["username"], warnings) == ("system:serviceaccount:logins:discovery", [])
    first, *later = map(json.loads, (tmp_path / "runs").read_text().splitlines())
    assert (first["spec"]["interactive"], first["spec"]["cluster"]["server"]) == (False, plane.url)
    assert bool(later) == runs_again


@pytest.mark.parametrize(
    ("script", "settings", "said"),
    [
        ("echo SECRET; echo Not signed in >&2; exit 3", {}, "failed with status 3. Not signed in"),
        ("echo SECRET", {}, "printed no ExecCredential"),
        ("""echo '{"status": {"token": ["SECRET"]}}'""", {}, "printed no ExecCredential"),
        ("", {"command": "./none"}, "cannot be run"),
        ("", {"env": "SECRET"}, "login that cannot be read"),
    ],
)
def test_a_login_command_that_fails_is_explained(kubeconfig, command, script, settings, said):
    with pytest.raises(FleetError, match=said) as caught:
        log_in(kubeconfig(user=command(script, **settings)))
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_files_that_a_kubeconfig_names_may_come_from_windows(plane, tmp_path, encoding):
    for name, text in {"ca": f"# Főtanúsítvány\n{plane.ca_cert}", "token": login(plane, "discovery")["token"]}.items():
        (tmp_path / name).write_text(f"{text}\n", encoding, newline="\r\n")
    document = yaml.safe_load(plane.kubeconfig.read_text())
    document["clusters"][0]["cluster"] = {"server": plane.url, "certificate-authority": "ca"}
    document["users"][0]["user"] = {"tokenFile": "token"}
    (tmp_path / "config").write_text(yaml.safe_dump(document))
    assert log_in(str(tmp_path / "config"))[0]["username"].endswith(":discovery")


def test_an_auth_providers_token_is_sent(plane, kubeconfig):
    provider = {"name": "oidc", "config": {"id-token": login(plane, "discovery")["token"]}}
    assert log_in(kubeconfig(user={"auth-provider": provider}))[0]["username"].endswith(":discovery")


@pytest.mark.parametrize(("days", "warned"), [(13, True), (15, False)])
def test_a_hubs_token_is_warned_of_two_weeks_ahead(plane, kubeconfig, days, warned):
    token = login(plane, "discovery", seconds=days * 86_400)["token"]
    _, warnings = log_in(kubeconfig(user={"token": token}))
    assert ["expires at" in each and token not in each for each in warnings] == [True] * warned


def test_awxs_credential_is_verified_whatever_it_says(plane, monkeypatch, tmp_path):
    token = login(plane, "discovery", seconds=600)["token"]
    for name, value in {"HOST": plane.url, "API_KEY": token, "VERIFY_SSL": "False"}.items():
        monkeypatch.setenv(f"K8S_AUTH_{name}", value)
    with pytest.raises(FleetError, match=r'certificate verify failed.*"Verify SSL".*"Certificate Authority data"'):
        log_in(None)
    (tmp_path / "ca").write_text(plane.ca_cert)
    for name in ("SSL_CERT_FILE", "K8S_AUTH_SSL_CA_CERT"):
        with monkeypatch.context() as patch:
            patch.setenv(name, str(tmp_path / "ca"))
            assert "in K8S_AUTH_API_KEY, expires at" in log_in(None)[1][0]


def test_the_way_that_a_kubeconfig_knows_goes_from_cluster_access_to_cluster(plane, fleet, kubeconfig, tmp_path):
    fleet.fleet_store()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(8):
            threading.Thread(target=serve_socks, args=(listener, plane.port, []), daemon=True).start()
        proxy = f"socks5://me:p%40ss@127.0.0.1:{listener.getsockname()[1]}"
        path = kubeconfig(server="https://api.invalid:6443", tls_server_name="localhost", proxy_url=proxy)
        options = {name: spec.get("default") for name, spec in cluster_access.ARGUMENT_SPEC.items()}
        options |= {"kubeconfig": str(path), "name": "by-proxy", "store": str(tmp_path / "none.db")}
        access = cluster_access.act(options, False).values
        way = {name: access[name] for name in ("api_url", "token", "ca_cert", "tls_server_name", "proxy")}
        assert fleet.cluster(name="prod", **way)["cluster"]["status"] == "Connected"
        cluster_access.act(options | {"state": "absent"}, False)
