"""The master key, secrets and the audit trail, through their modules."""

import base64
from contextlib import suppress

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import WrongMasterKey

from tests.unit.providers.devices.sites import KEY

from .backends import Killed, interrupting

OTHER_KEY = base64.b64encode(bytes(range(32))).decode()
VALUE = "correct horse battery staple"


def values(fleet, name="login", **options):
    paths = fleet.fleet_secret_files(name=name, dest=str(fleet.folder / "out"), **options)["paths"]
    return {key: (fleet.folder / "out" / key).read_text() for key in paths}


def test_reading_and_check_mode_make_no_file(fleet):
    assert fleet.provider_profile_info()["profiles"] == []
    assert "There is no store at" in fleet.cloud_node(name="n1", state="absent")["warnings"][0]
    assert fleet.fleet_store(check_mode=True)["changed"]
    dry = fleet.fleet_secret(name="login", data={"password": VALUE}, check_mode=True)
    assert dry["changed"] and "Run accelfleet.core.fleet_store first" in dry["warnings"][0]
    assert "fleet_store first" in fleet.refusal("fleet_secret", "sealer_unconfigured", name="a", data={"b": "c"})
    assert list(fleet.folder.iterdir()) == []


def test_set_up_makes_private_files_once(fleet):
    first = fleet.fleet_store()
    assert first["changed"] and first["store"]["master_key_file"] == str(fleet.key_file)
    assert len(base64.b64decode(fleet.key_file.read_text())) == 32
    assert {path.stat().st_mode & 0o777 for path in (fleet.path, fleet.key_file)} == {0o600}
    again = fleet.fleet_store()
    assert not again["changed"] and again["store"] == first["store"]


def test_a_secret_is_merged_by_key_and_never_shown(fleet):
    fleet.fleet_store()
    results = [
        fleet.fleet_secret(name="login", data={"user": "first-login", "password": VALUE, "pin": 1234}),
        fleet.fleet_secret(name="login", data={"password": VALUE}),
        fleet.fleet_secret(name="login", data={"user": "second-login", "pin": None, "configs": {"a": [1]}}),
    ]
    assert [result["changed"] for result in results] == [True, False, True]
    assert results[2]["key_names"] == ["configs", "password", "user"]
    assert values(fleet) == {"configs": '{"a": [1]}', "password": VALUE, "user": "second-login"}
    events = fleet.audit_info(kind="secret")["events"]
    assert events[1]["after"]["new_values_for"] == ["user"]
    everything = repr([results, events]).encode() + fleet.path.read_bytes()
    for text in (VALUE, "second-login", fleet.key_file.read_text().strip()):
        assert text.encode() not in everything
        assert base64.b64encode(text.encode())[:12] not in everything


@pytest.mark.parametrize(
    ("data", "expected"),
    [({"../up": "x"}, "the key '../up' is not allowed"), ({"..": "x"}, "not allowed"), ({"on": True}, "Quote it")],
)
def test_keys_that_are_no_file_names_and_values_that_are_no_text_are_refused(fleet, data, expected):
    assert expected in fleet.refusal("fleet_secret", "invalid_input", name="a", data=data, master_key=OTHER_KEY)


def test_secret_files_are_private_and_written_once(fleet):
    fleet.fleet_secret(name="login", data={"password": VALUE}, master_key=OTHER_KEY)
    options = {"name": "login", "dest": str(fleet.folder / "out"), "master_key": OTHER_KEY}
    assert fleet.fleet_secret_files(**options, check_mode=True)["changed"] and not (fleet.folder / "out").exists()
    assert [fleet.fleet_secret_files(**options)["changed"] for _ in range(2)] == [True, False]
    assert (fleet.folder / "out/password").stat().st_mode & 0o777 == 0o600
    (fleet.folder / "out").chmod(0o755)
    assert "open to other users" in fleet.refusal("fleet_secret_files", "refused", **options)


def test_a_key_that_lost_its_last_line_break_is_written_with_it(fleet):
    fleet.fleet_store()
    fleet.fleet_secret(name="login", data={"id": KEY.strip()})
    assert values(fleet) == {"id": KEY}


def test_a_lost_key_is_never_replaced_while_it_guards_secrets(fleet):
    fleet.fleet_store()
    fleet.fleet_secret(name="login", data={"password": VALUE})
    for module, options in (("fleet_store", {}), ("fleet_secret", {"name": "other", "data": {"a": "b"}})):
        fleet.refusal(module, "wrong_master_key", master_key=OTHER_KEY, **options)
    fleet.key_file.unlink()
    assert "remove these: secret login" in fleet.refusal("fleet_store", "sealer_unconfigured")
    assert fleet.fleet_secret_info()["secrets"] == [{"name": "login", "key_names": ["password"]}]
    fleet.refusal("fleet_store", "sealer_unconfigured", rotate_to=str(fleet.folder / "next.key"))
    assert not fleet.key_file.exists() and not (fleet.folder / "next.key").exists()

    fleet.fleet_secret(name="login", state="absent")
    fleet.fleet_store()
    fleet.fleet_secret(name="login", data={"password": "new"})
    assert values(fleet) == {"password": "new"}


@pytest.mark.parametrize(
    ("form", "encoding"),
    [("{}\r\n", "utf-8-sig"), ("{}\r\n", "utf-16"), ("# the fleet's key\n  {}  \n\n", "utf-8"), ('"{}"', "utf-8")],
)
def test_a_key_file_may_be_saved_in_any_usual_way(fleet, form, encoding):
    fleet.fleet_secret(name="login", data={"password": VALUE}, master_key=OTHER_KEY)
    fleet.key_file.parent.mkdir(parents=True)
    fleet.key_file.write_text(form.format(OTHER_KEY), encoding, newline="")
    assert values(fleet) == {"password": VALUE}


def test_a_key_that_is_cut_short_is_named_but_not_shown(fleet):
    message = fleet.refusal("fleet_store", "invalid_input", master_key=OTHER_KEY[:40])
    assert "master_key holds no master key" in message and OTHER_KEY[:8] not in message


@pytest.mark.parametrize("kill_at", range(7))
def test_a_rotation_survives_being_killed_at_any_write(fleet, monkeypatch, kill_at):
    fleet.fleet_store()
    for name in "abc":
        fleet.fleet_secret(name=name, data={"password": name})
    old, new = str(fleet.key_file), str(fleet.folder / "next.key")
    made = interrupting(monkeypatch, kill_at)
    with suppress(Killed):
        fleet.fleet_store(rotate_to=new)
    assert made[0].interrupted == (kill_at < 6)
    opens, fails = (old, new) if kill_at == 0 else (new, old)
    assert [values(fleet, name, master_key_file=opens)["password"] for name in "abc"] == list("abc")
    with pytest.raises(WrongMasterKey):
        values(fleet, "a", master_key_file=fails)

    assert fleet.fleet_store(rotate_to=new)["changed"] == (kill_at < 4)
    assert not fleet.fleet_store(rotate_to=new)["changed"]
    assert [values(fleet, name, master_key_file=new)["password"] for name in "abc"] == list("abc")
    assert {sealed["key"] for _, _, sealed in fleet.records().values()} == {2}
    assert [event["after"] for event in fleet.audit_info(kind="store")["events"]] == [
        {"key_generation": n} for n in (1, 2)
    ]


def test_a_secret_written_during_a_rotation_opens_with_the_new_key(fleet, monkeypatch):
    fleet.fleet_store()
    interrupting(monkeypatch, 0, lambda: fleet.fleet_store(rotate_to_key=OTHER_KEY))
    fleet.fleet_secret(name="login", data={"password": VALUE})
    assert values(fleet, master_key=OTHER_KEY) == {"password": VALUE}


def test_the_trail_says_who_when_and_what(fleet, monkeypatch):
    monkeypatch.setenv("ACCELFLEET_ACTOR", "night job")
    fleet.provider_profile(name="mill", platform="baremetal", region="north", zones=["hall"])
    fleet.device_node(name="w1", provider="mill", type="worker", private_ip="192.0.2.11", username="ops")
    fleet.device_node(name="w1", username="root")
    fleet.device_node(name="w1", state="absent")
    events = fleet.audit_info(cluster="Mill", since="1h")["events"]
    assert [(event["who"], event["action"], event["name"]) for event in events] == [
        ("night job", action, "w1") for action in ("created", "updated", "deleted")
    ]
    assert (events[1]["before"], events[1]["after"]) == ({"username": "ops"}, {"username": "root"})
    assert fleet.audit_info(since=events[2]["time"])["events"] == events[2:] == fleet.audit_info(limit=1)["events"]
    assert "since 'last week' is not a time" in fleet.refusal("audit_info", "invalid_input", since="last week")
