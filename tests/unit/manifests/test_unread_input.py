"""What fleet_apply cannot read is neither pruned nor stored."""

import base64
import csv
import json

import pytest
import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._providers.records import SECRET
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.fleet import result_of
from tests.unit.providers.devices.sites import gateway, hosts_of, load, only_fault, profile, secret, worker, write
from tests.unit.providers.devices.test_workbooks import workbook

HEADER = "Asset,Name,Site,Type,Private IP,Username,Notes\n"
GATEWAY = "11,gw,mill,gateway,192.0.2.1,ops,\n"
WORKER = "12,w1,mill,worker,192.0.2.11,ops,\n"
VAULT = "$ANSIBLE_VAULT;1.1;AES256\n6239613562653533\n"
SOPS = "ENC[AES256_GCM,data:ZXhhbXBsZQ==,iv:ZXhhbXBsZQ==,tag:ZXhhbXBsZQ==,type:str]"
CIPHERTEXTS = {
    "Ansible Vault": VAULT,
    "SOPS": f"clouds:\n  password: {SOPS}\n",
    "eyaml": "ENC[PKCS7,MIIBeQYJKoZI]",
    "age": "-----BEGIN AGE ENCRYPTED FILE-----\nYWdlLWVuY3J5\n-----END AGE ENCRYPTED FILE-----\n",
    "PGP": "-----BEGIN PGP MESSAGE-----\n\nhQEMA0v\n-----END PGP MESSAGE-----\n",
    "git-crypt": "\0GITCRYPT\0abc",
}


def source(fleet, files):
    write(fleet.folder / "site", files)
    return [str(fleet.folder / "site")]


@pytest.fixture
def stored(fleet):
    fleet.fleet_store()
    write(fleet.folder, {"first.csv": HEADER + GATEWAY + WORKER})
    fleet.fleet_apply(src=[str(fleet.folder / "first.csv")])
    return fleet


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("w.csv", f"{HEADER}#{WORKER}", "w.csv, row 2: starts with '#12' in a column that is not read"),
        ("w.csv", WORKER + HEADER, "w.csv, row 1: holds a device above the header"),
        ("w.csv", HEADER + WORKER.replace(",", ";"), "row 2: holds a device outside the columns that are read"),
        ("w.csv", f'{HEADER}13,w2,mill,worker,192.0.2.12,ops,"19 inch\n{WORKER[:-1]}27"\n', "row 2: has a quote"),
        ("w.txt", (HEADER + WORKER).encode("utf-16"), "w.txt: holds devices, but a .txt is read only when it is named"),
        ("w.xls", b"\xd0\xcf\x11\xe0", "w.xls: is a kind of spreadsheet that is not read"),
        ("deep/W.ODS", b"PK", "W.ODS: is a kind of spreadsheet that is not read"),
        ("w.csv", VAULT, "w.csv: is encrypted with Ansible Vault"),
        ("w.yaml", [{**worker(), "kind": SOPS}], "'kind' is encrypted with SOPS"),
        ("w.yaml", "kind: List\nitems: !include workers.yaml", "items has the tag '!include'"),
        ("w.yaml", "kind: List\nitems: [!include w1.yaml]", "item 1 has the tag '!include'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_nothing_is_pruned_while_a_device_may_have_been_passed_over(stored, name, content, expected):
    src = source(stored, {"g.csv": HEADER + GATEWAY, name: content})
    assert expected in stored.refusal("fleet_apply", "invalid_input", src=src, prune=True)


def test_a_folders_tables_are_all_read_and_a_commented_device_is_pruned(stored):
    rows = list(csv.reader([HEADER, WORKER]))
    others = {"README.md": WORKER, "notes.txt": "Ask for the key.", "~$w.xlsx": "lock", "cost.xlsx": workbook([[1]])}
    src = source(stored, {"g.tsv": (HEADER + GATEWAY).replace(",", "\t"), "w.xlsx": workbook(rows), **others})
    assert not stored.fleet_apply(src=src, prune=True)["changed"]

    source(stored, {"w.xlsx": workbook([rows[0][1:], ["#w1", *rows[1][2:]], ["# a remark"]])})
    assert stored.fleet_apply(src=src, prune=True)["deleted"] == ["device/w1"]


@settings(max_examples=150, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.integers(0, len(HEADER + GATEWAY + WORKER) - 1), st.integers(0, 1), st.sampled_from(['"', *"#,;\t\n x", ""]))
def test_no_slip_of_one_character_loses_a_device_without_a_fault(tmp_path, at, overwritten, character):
    text = HEADER + GATEWAY + WORKER
    hosts, findings = load(tmp_path, {"d.csv": text[:at] + character + text[at + overwritten :]})
    assert findings.faults or len(hosts) == 2


@pytest.mark.parametrize("tool", CIPHERTEXTS)
def test_ciphertext_is_never_stored_as_a_secret(fleet, tool):
    fleet.fleet_store()
    text = CIPHERTEXTS[tool]
    for fields in ({"stringData": {"pin": text}}, {"data": {"pin": base64.b64encode(text.encode()).decode()}}):
        message = fleet.refusal("fleet_apply", "invalid_input", src=source(fleet, [secret(**fields)]))
        assert message == (
            f"site/site.yaml, document 1, line 1: login: the value of 'pin' is encrypted with {tool}. "
            "Decrypt it first. Or give the plain value to fleet_secret."
        )
    message = fleet.refusal("fleet_secret", "invalid_input", name="login", data={"pin": text})
    assert message == f"data: the value of pin is encrypted with {tool}. Decrypt it first."


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("stringData: {pin: !vault 6239}", "'pin' is encrypted with Ansible Vault"),
        (f"data: {{pin: '{SOPS}'}}", "'pin' is encrypted with SOPS"),
        ("stringData: {pin: !env PIN}", "'pin' has the tag '!env'"),
        ("stringData: {pin: !!binary YQ==}", "'pin' has the tag '!!binary'"),
        ("stringData: !include pins.yaml", "stringData has the tag '!include'"),
        ("stringData: [pin]", "stringData must map keys to values"),
    ],
)
def test_a_secret_is_stored_as_it_is_meant_or_not_at_all(fleet, body, expected):
    src = source(fleet, {"s.yaml": f"kind: Secret\nmetadata: {{name: login}}\n{body}"})
    assert expected in fleet.refusal("fleet_apply", "invalid_input", src=src)


def test_tags_that_change_nothing_and_talk_of_ciphertext_are_kept(fleet):
    fleet.fleet_store()
    body = "stringData: {a: !!str null, b: !unsafe '{{ x }}', c: !!int 007, d: starts with $ANSIBLE_VAULT}"
    fleet.fleet_apply(src=source(fleet, {"s.yaml": f"kind: Secret\nmetadata: {{name: login}}\n{body}"}))
    fleet.fleet_secret_files(name="login", dest=str(fleet.folder / "out"))
    written = {path.name: path.read_text() for path in (fleet.folder / "out").iterdir()}
    assert written == {"a": "null", "b": "{{ x }}", "c": "007", "d": "starts with $ANSIBLE_VAULT"}


def test_any_field_that_is_used_is_checked_and_what_is_passed_over_is_not(stored, tmp_path):
    site = [profile(), gateway()]
    unused = {"s.yaml": [secret(stringData={"id": SOPS})], "play.yaml": "- {hosts: all, vars: {a: !vault 62}}"}
    assert list(hosts_of(tmp_path / "a", {"site.yaml": site, **unused})) == ["gw"]
    assert "is encrypted with SOPS" in only_fault(tmp_path / "a", [profile(), gateway(key="login")])
    tagged = yaml.safe_dump_all(site).replace("username: ops", "username: !env USER")
    assert "'spec.deviceSpec.auth.username' has the tag '!env'" in only_fault(tmp_path / "b", {"s.yaml": tagged})
    message = stored.refusal("device_node", "invalid_input", name="gw", configs={"name": SOPS})
    assert message == "'configs.name' is encrypted with SOPS. Decrypt it first."


def test_a_short_secret_neither_garbles_the_result_nor_shows_in_it(fleet):
    fleet.fleet_store()
    data = {"password": "s", "pin": "i", "token": "long-enough-to-find"}
    good, bad = (fleet.spawn("fleet_secret", name=name, data=data) for name in ("login", "not valid"))
    good, bad = result_of(good), result_of(bad)
    assert (good["key_names"], bad["code"]) == (["password", "pin", "token"], "invalid_input")
    assert "long-enough" not in json.dumps([good, bad])
    with fleet.opened() as store:
        assert store.secrets(store.get(SECRET, "login")) == data


def test_a_gateways_dns_name_is_stored_and_exported(stored):
    stored.device_node(name="gw", public_ip="Mill.dyn.example.org")
    stored.fleet_export(dest=str(stored.folder / "out.yaml"))
    assert "publicIp: mill.dyn.example.org" in (stored.folder / "out.yaml").read_text()
    assert not stored.fleet_apply(src=[str(stored.folder / "out.yaml")])["changed"]
