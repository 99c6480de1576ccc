import base64
import json
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.key_files import write_key_files

from tests.unit.providers.devices.sites import (
    HOST_KEY,
    KEY,
    KEY_BODY,
    gateway,
    hosts_of,
    load,
    only_fault,
    profile,
    secret,
    worker,
    write,
)

SITE = [profile(), gateway(key="login"), worker()]


@pytest.fixture
def dest(tmp_path):
    (tmp_path / "keys").mkdir(mode=0o700)
    return tmp_path / "keys"


def routes_of(folder, documents):
    return {name: host["accelfleet_ssh"] for name, host in hosts_of(folder, documents).items()}


@pytest.mark.parametrize(
    "content",
    [
        {"stringData": {"id": KEY.strip()}},
        {"stringData": {"id": KEY.replace("\n", " ")}},
        {"stringData": {"id": KEY.replace("\n", "\n  ")}, "data": {"id": "stale"}},
        {"data": {"id": base64.encodebytes(b"\xef\xbb\xbf" + KEY.replace("\n", "\r\n").encode()).decode()}},
    ],
)
def test_a_key_is_written_once_as_ssh_takes_it(tmp_path, dest, content):
    routes = routes_of(tmp_path, [*SITE, secret(**content), worker("w2", "192.0.2.12", key="copy"), secret("copy")])
    connections = write_key_files(routes, str(dest))
    assert write_key_files(routes, str(dest)) == connections

    (file,) = dest.iterdir()
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (KEY.encode(), 0o600)
    assert {connection["private_key_file"] for connection in connections.values()} == {str(file)}
    assert f'IdentityFile="{file}"' in connections["w1"]["common_args"]


def test_a_worker_with_its_own_key_still_jumps_with_the_gateways(tmp_path, dest):
    own = KEY.replace(KEY_BODY[:4], "AAAA")
    documents = [profile(), gateway(key="login"), secret(), worker(key="own"), secret("own", stringData={"id": own})]
    connections = write_key_files(routes_of(tmp_path, documents), str(dest))
    assert Path(connections["w1"]["private_key_file"]).read_text() == own
    assert connections["gw"]["private_key_file"] in connections["w1"]["common_args"]


def test_the_inventory_holds_references_only(tmp_path):
    hosts = hosts_of(tmp_path, [*SITE, secret()])
    reference = {"file": f"{tmp_path}/site.yaml", "name": "login", "key": "id"}
    assert hosts["w1"]["accelfleet_ssh"]["gateway"]["secret"] == reference
    assert KEY_BODY[:20] not in json.dumps(hosts)


@pytest.mark.parametrize("secrets", [[], [secret()]])
def test_private_key_file_wins_over_a_secret(tmp_path, secrets):
    hosts, findings = load(tmp_path, {"s.yaml": [*SITE, *secrets], "100%": KEY}, private_key_file="100%")
    assert findings.faults == findings.warnings == []
    assert hosts["w1"]["ansible_ssh_private_key_file"] == f"{tmp_path}/100%%"
    assert "accelfleet_ssh" not in hosts["w1"]


def test_without_the_secret_ssh_chooses(tmp_path):
    hosts, findings = load(tmp_path, SITE)
    assert findings.faults == []
    assert "Secret 'login' is not among the files" in findings.warnings[0]
    assert not {"accelfleet_ssh", "ansible_ssh_private_key_file"} & hosts["w1"].keys()


@pytest.mark.parametrize(
    ("secrets", "expected"),
    [
        ([secret(stringData={"other": KEY})], "has no key 'id'"),
        ([secret(stringData={"id": HOST_KEY})], "holds no private key"),
        ([secret(stringData={"id": KEY[:-30]})], "holds no private key"),
        ([secret(data={"id": KEY})], "holds no private key"),
        ([secret(), secret()], "is also declared in"),
    ],
)
def test_an_unusable_secret_is_a_fault(tmp_path, secrets, expected):
    fault = only_fault(tmp_path, [*SITE, *secrets])
    assert expected in fault
    assert KEY_BODY[:20] not in fault


@pytest.mark.parametrize(
    ("spoil", "code", "expected"),
    [
        (lambda dest, routes: dest.chmod(0o755), "refused", "mode 0700"),
        (lambda dest, routes: dest.rmdir(), "not_found", "is not a folder"),
        (lambda dest, routes: write(dest.parent, SITE), "not_found", "no longer holds Secret 'login'"),
        (lambda dest, routes: (dest.parent / "site.yaml").unlink(), "invalid_input", "site.yaml: cannot be read"),
        (lambda dest, routes: routes.update(w1="x"), "invalid_input", "is not a route"),
        (lambda dest, routes: routes["w1"]["gateway"].update(address="a; id"), "invalid_input", "IP address"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, dest, spoil, code, expected):
    routes = routes_of(tmp_path, [*SITE, secret()])
    spoil(dest, routes)
    with pytest.raises(FleetError, match=expected) as refusal:
        write_key_files(routes, str(dest))
    assert refusal.value.code == code
    assert not list(dest.glob("*"))
