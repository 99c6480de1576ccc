"""What jobs keep in the store and publish. tests/soak runs them."""

import base64
import json
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.release import __version__ as core_version
from ansible_collections.accelfleet.core.plugins.module_utils._roles.rules import decide
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.results import published
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet import REPOSITORY, result_of
from tests.lab.awx_jobs import INVENTORIES, TEMPLATES
from tests.lab.machine import write
from tests.unit.providers.devices.sites import HOST_KEY

OTHER_KEY = "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)).decode()
VALUES = st.recursive(
    st.integers(0, 9) | st.text(max_size=60),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab", max_size=5), inner),
)


def test_every_template_and_inventory_of_the_role_awx_is_run():
    source = "".join(path.read_text() for path in REPOSITORY.glob("tests/soak/test_awx_jobs*.py"))
    assert set(re.findall(r'\.launch\(\s*"([^"]+)"', source)) == set(TEMPLATES)
    synced = {name for name, inventory in INVENTORIES.items() if "source_path" in inventory}
    assert set(re.findall(r'\.sync\("([^"]+)"', source)) == synced


# From 2.19 on, ansible-core reads an empty text as null.
@pytest.mark.parametrize("empty", [""] if core_version.startswith("2.18.") else ["", None])
def test_the_roles_take_an_empty_answer_to_each_text(empty):
    specs = [yaml.safe_load(path.read_text()) for path in REPOSITORY.glob("roles/*/meta/argument_specs.yml")]
    options = {name: each for spec in specs for name, each in spec["argument_specs"]["main"]["options"].items()}
    questions = [question for template in TEMPLATES.values() for question in template.get("survey", ())]
    texts = {each["variable"] for each in questions if each["type"].startswith("text")} & options.keys()
    checked = ArgumentSpecValidator({name: options[name] for name in texts}).validate(dict.fromkeys(texts, empty))
    assert texts and checked.error_messages == []


@given(VALUES, st.integers(50, 400))
def test_a_result_fits_its_limit_and_is_cut_only_if_it_must_be(value, limit):
    result = published("r", value, limit)
    assert len(json.dumps(result["r"])) <= limit
    assert (result == {"r": value}) == (len(json.dumps(value)) <= limit) == ("r_cut" not in result)


def test_ten_thousand_failures_are_cut_under_awx_alone(monkeypatch):
    failed = {f"node-{number}": {"msg": "It failed. " * 20, "code": "refused"} for number in range(10_000)}
    whole = {"onboard_clusters": {"prod": {"failed": failed, "version": "v1"}}}
    assert decide("published", whole) == whole
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/tmp/awx_1")
    cut = decide("published", whole)
    cluster = cut["onboard_clusters"]["prod"]
    assert (cut["onboard_clusters_cut"], cluster["version"], cluster["failed"]["node-0"]) == (
        True,
        "v1",
        failed["node-0"],
    )
    assert len(json.dumps(cut)) < 700_000


def test_an_upgrades_snapshot_that_would_vanish_is_refused_with_both_ways_out(fleet):
    options = {"cluster": "prod", "server": "gw", "states": {}, "label": "before-upgrade", "run_directory": "/"}
    result = result_of(
        fleet.spawn("backup_archive", step="prepare", env={"AWX_PRIVATE_DATA_DIR": "/tmp/awx_1"}, **options)
    )
    assert "Set backup_dir to a mount that lasts, or upgrade_snapshot to false." in result["msg"]
    assert not (fleet.folder / ".local").exists()


def test_a_host_key_is_set_read_and_forgotten(fleet):
    assert fleet.host_key(name="GW.mill.accelfleet", key=f"{HOST_KEY} root@gw")["changed"]
    assert not fleet.host_key(name="gw.mill.accelfleet", key=HOST_KEY)["changed"]
    assert "not one public host key" in fleet.refusal("host_key", "invalid_input", name="gw", key=HOST_KEY[:-8])
    assert "no name for a host key" in fleet.refusal("host_key", "invalid_input", name="*", key=HOST_KEY)
    assert fleet.host_key(name="gw.mill.accelfleet")["key"] == HOST_KEY
    assert fleet.host_key(name="gw.mill.accelfleet", state="absent")["key"] is None


def test_of_two_jobs_that_meet_different_keys_the_second_fails(fleet, tmp_path):
    def step(key):
        return {"step": "record", "path": str(write(tmp_path / "known", f"gw {key}\ngw ssh-ed")), "names": ["gw", "w1"]}

    assert [fleet.host_keys_step(**step(HOST_KEY))["changed"] for _ in range(2)] == [True, False]
    assert "another host key" in fleet.refusal("host_keys_step", "conflict", **step(OTHER_KEY))


@pytest.mark.parametrize(("authority", "server", "kept"), [("a", "s2", True), ("b", "s1", True), ("b", "s2", False)])
def test_a_sealed_kubeconfig_is_not_replaced_by_a_namesakes(fleet, tmp_path, authority, server, kept):
    def options(authority, server):
        cluster = {
            "server": "https://127.0.0.1:6443",
            "certificate-authority-data": base64.b64encode(authority).decode(),
        }
        k3s = {"clusters": [{"name": "a", "cluster": cluster}], "users": [{"name": "a", "user": {"token": "hunter2"}}]}
        src = write(tmp_path / "k3s.yaml", yaml.safe_dump(k3s))
        return {"cluster": "prod", "src": str(src), "server": "https://127.0.0.1:16443", "hosts": [server]}

    fleet.fleet_store()
    assert [fleet.kubeconfig_secret(**options(b"a", "s1"))["changed"] for _ in range(2)] == [True, False]
    assert "hunter2" not in str(fleet.records())
    if kept:
        assert fleet.kubeconfig_secret(**options(authority.encode(), server))["changed"]
    else:
        assert "another k3s_cluster" in fleet.refusal("kubeconfig_secret", "conflict", **options(b"b", server))
