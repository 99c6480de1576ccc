"""audit_info by tenant and project."""

import json
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Quota

from tests.unit.hardware.nodes import A100, gpu_node

from .granting import change_ledger, discovered


def cards(count):
    return {f"gpus:{A100}": count}


@pytest.fixture
def fleet(fleet):
    """Two tenants in one write. Then a quota is raised, and its project is removed."""
    discovered(fleet, "prod", gpu_node("gpu-1"))
    quotas = {"asr": Quota("speech", cards(1)), "tts": Quota("speech", cards(1)), "yolo": Quota("vision", cards(4))}
    for change in (
        {"pool": {"gpu-1": cards(8)}, "envelopes": {"speech": cards(4), "vision": cards(4)}, "quotas": quotas},
        {"quotas": quotas | {"asr": Quota("speech", cards(2))}},
        {"quotas": {name: quota for name, quota in quotas.items() if name != "asr"}},
    ):
        change_ledger(fleet, "prod", lambda ledger, change=change: replace(ledger, **change))
    return fleet


def test_a_tenants_events_include_its_projects_and_nothing_of_another_tenant(fleet):
    events = fleet.audit_info(tenant="Speech")["events"]
    assert [sorted(event["after"]) for event in events] == [
        ["project asr", "project tts", "tenant speech"],
        ["project asr"],
        ["project asr"],
    ]
    assert "vision" not in json.dumps(events) and "yolo" not in json.dumps(events)
    assert len(fleet.audit_info(tenant="vision", limit=1)["events"][0]["after"]) == 2


def test_a_projects_events_run_from_its_grant_to_its_removal(fleet):
    events = fleet.audit_info(project="asr", cluster="prod")["events"]
    held = [(quota := event["after"]["project asr"]) and quota["amounts"][A100] for event in events]
    assert held == [1, 2, None] and all(len(event["after"]) == 1 for event in events)
    crossed = fleet.audit_info(project="asr", tenant="vision")
    assert (crossed["events"], crossed["warnings"]) == ([], [])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"name": "speech"}, "No event is of the name speech. That is a tenant: use that option."),
        ({"tenant": "speach"}, "No event is of the tenant speach. Did you mean speech?"),
        ({"project": "ocr"}, "No event is of the project ocr. There are: asr, tts, yolo."),
        ({"cluster": "prd"}, "No event is of the cluster prd. Did you mean prod?"),
        ({"kind": "leger", "since": "1d"}, "No event since then is of the kind leger. Did you mean ledger?"),
    ],
)
def test_a_filter_that_could_never_match_says_so(fleet, options, said):
    result = fleet.audit_info(**options)
    assert (result["events"], result["warnings"]) == ([], [said])
