import time
from collections import defaultdict
from datetime import timedelta
from itertools import pairwise

import pyrage
import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.awx import rules
from dateutil.rrule import rrulestr
from hypothesis import example, given
from hypothesis import strategies as st

from tests.unit.clusters.access.test_tokens import jwt

from .refusals import check_recurrence
from .runs import BACKUP_KEY, HUB_TOKEN, MASTER_KEY, kubeconfig


def credential(**changes):
    values = {"store": "kubernetes://fleet", "master_key": MASTER_KEY, "kubeconfig": kubeconfig(), "lasting_paths": []}
    return rules.store_credential(**values | changes)


@given(st.integers(1, 3000) | st.integers(1, 200).map(lambda hours: hours * 60))
@example(48 * 60)
def test_a_schedule_recurs_as_often_as_asked(minutes):
    rule = rules.recurrence(minutes)
    check_recurrence(rule)
    assert ("DAILY" in rule) == (minutes % 1440 == 0)
    assert {later - sooner for sooner, later in pairwise(rrulestr(rule)[:3])} == {timedelta(minutes=minutes)}


@given(st.lists(st.from_regex(r"[a-z]+( [a-z]+)?", fullmatch=True), unique=True))
def test_names_are_the_same_as_a_list_and_as_text(names):
    assert rules.names(names) == rules.names(" , ".join(names * 2)) == names


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"store": "~/fleet.db"}, "no hub"),
        ({"store": "k8s://fleet"}, "no hub"),
        ({"store": "kubernetes://fleet?kubeconfig=/here"}, "no hub"),
        ({"master_key": None}, "no master key"),
        ({"master_key": MASTER_KEY[:-4]}, "copied whole"),
        ({"kubeconfig": None}, "cannot be read"),
        ({"kubeconfig": f"token: [{HUB_TOKEN}"}, "no kubeconfig"),
        ({"kubeconfig": kubeconfig(**{"current-context": ""})}, "current context"),
        ({"kubeconfig": kubeconfig(users=[{"user": {"token": HUB_TOKEN}}] * 2)}, "other clusters or logins"),
        ({"kubeconfig": kubeconfig(cluster={"certificate-authority": "ca.crt"})}, "(certificate-authority)"),
        ({"kubeconfig": kubeconfig(user={"exec": {"command": "aws"}})}, "(exec)"),
    ],
)
def test_a_credential_that_no_job_could_use_is_refused_without_its_secrets(changes, words):
    made = credential(**changes)
    (finding,) = map(str, made.findings)
    assert words in finding
    assert (made.inputs, HUB_TOKEN in finding, MASTER_KEY[:20] in finding) == ({}, False, False)


@given(st.text(min_size=1))
def test_any_text_for_a_kubeconfig_gets_a_finding(text):
    assert len(credential(kubeconfig=text).findings) == 1


def test_the_description_changes_with_the_secrets_alone():
    assert credential().description == credential(master_key=f"# Ours\n{MASTER_KEY}\n").description
    others = [credential(), credential(master_key="A" * 43 + "="), credential(kubeconfig="")]
    assert len({each.description for each in others}) == 3
    assert others[2].inputs.keys() == {"store", "master_key"}


def test_vault_credentials_may_share_their_type_if_their_ids_differ():
    vaults = [{"name": name, "credential_type": 3, "inputs": {"vault_id": name[0]}} for name in ("a", "b", "b2")]
    wanted = [{"variable": "awx_extra_credentials", "name": each["name"]} for each in vaults]
    found = [[each] for each in vaults]
    assert rules.check_references(wanted[:2], found[:2]) == []
    assert "b, b2 share" in str(rules.check_references(wanted, found)[0])


def test_a_name_must_mean_one_thing():
    twice = {"variable": "awx_project_credential", "name": "git", "kind": "scm"}
    assert "2 of that name" in str(rules.check_references([twice], [[{"kind": "scm"}] * 2])[0])


def test_the_missing_collection_and_login_are_named():
    given = dict.fromkeys(("awx_project_url", "awx_image", "awx_organization", "awx_prefix"), True)
    login = {"CONTROLLER_HOST": False, "CONTROLLER_OAUTH_TOKEN": True}
    findings = rules.check_settings(given | login, {"awx_catalog_hours": "12"}, False, {"a": "0"}, ["a"])
    host, modules = map(str, findings)
    assert "CONTROLLER_HOST is not set" in host and "collection install awx.awx" in modules


@pytest.mark.parametrize("timeouts", [{"discovery": 5}, {"discover": -1}, {"discover": "1h"}, 5])
def test_a_time_limit_needs_a_template_and_whole_minutes(timeouts):
    (finding,) = rules.check_settings(defaultdict(lambda: True), {}, True, timeouts, ["discover"])
    assert "for any of: discover" in str(finding)


@pytest.mark.parametrize(("days", "refused"), [(-1, True), (6.9, True), (7.1, False), (None, False)])
def test_a_hub_token_that_ends_within_a_week_is_refused(days, refused):
    token = jwt({"exp": days and time.time() + days * 86_400})
    findings = credential(kubeconfig=kubeconfig(user={"token": token})).findings
    assert ["lasts only until" in str(each) and token not in str(each) for each in findings] == [True] * refused


@pytest.mark.parametrize(
    "text",
    [None, "# Nothing", str(BACKUP_KEY)[:-1], str(BACKUP_KEY.to_public())],
    ids=["none", "a comment", "cut short", "public"],
)
def test_backups_need_a_key_which_no_finding_quotes(text):
    (finding,) = map(str, rules.backup_credential("backup.key", text, []).findings)
    assert "awx_send_backup_key" in finding and "AGE-SECRET" not in finding


def test_awx_never_loses_a_backup_key():
    first, other = rules.backup_credential("key", str(BACKUP_KEY), []), pyrage.x25519.Identity.generate()
    found = [{"description": first.description}]
    assert rules.backup_credential("key", f"\ufeff# Ours\r\n{BACKUP_KEY}\r\n", found) == first
    (finding,) = rules.backup_credential("key", str(other), found).findings
    assert (finding.code, str(BACKUP_KEY.to_public()) in str(finding)) == ("conflict", True)
    both = f"{BACKUP_KEY}\n{other}"
    assert rules.backup_credential("key", both, found).inputs == {"backup_key": both}
    left_alone = rules.Credential([])
    assert rules.backup_credential("key", None, found) == left_alone
    assert rules.backup_credential("key", str(other), [{"description": "Made by hand"}]) == left_alone
