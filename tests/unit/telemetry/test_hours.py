"""GPU hours: what samples add up to, what the store keeps of them, and what the trail says was granted."""

import json
import random
from datetime import UTC, datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.ledger import Ledger, Quota
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.named_flavors import (
    NamedFlavor,
    change_named_flavors,
)
from ansible_collections.accelfleet.core.plugins.module_utils._capacity.records import LEDGER, ledger_body
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._store.audit import event_for
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Store
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.gpu_pods import GpuPod, gpu_pod
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours import records
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.granted import granted_seconds
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.reading import Reading
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.series import DAY, HOUR, add_reading
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.hardware.nodes import A100, GPU

MARCH = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
SLICE, SMALL = "nvidia.com/mig-1g.10gb", f"{A100}/1g.10gb"
OFFERS = {"a": {GPU: [A100, 1], SLICE: [SMALL, 1 / 7]}, "b": {GPU: ["X-SHARED", None]}}
VISION = Ledger(pool={"a": {}}, quotas={"vision": Quota("research")})


def at(hours):
    return datetime.fromtimestamp(MARCH + hours * HOUR, UTC).isoformat()


def pod(start, end=None, requests=None, namespace="vision", node="a", borrows=False):
    times = MARCH + start * HOUR, None if end is None else MARCH + end * HOUR
    return GpuPod(repr(times), namespace, "p", node, requests or {GPU: 1}, borrows, *times)


def reading(hours, *pods, offers=OFFERS, **fields):
    return Reading(MARCH + hours * HOUR, "1", offers, dict(enumerate(pods)), **fields)


@pytest.fixture
def sample(fleet):
    with fleet.opened() as store:
        store.write(CLUSTER, "prod", None, {"cluster": "prod", "api_url": "https://127.0.0.1:9"})

    def sample(*readings, ledger=VISION):
        with fleet.opened() as store:
            for each in readings:
                records.record_hours(store, "prod", each, ledger)

    return sample


def usage(fleet, since, until, *names):
    found = fleet.gpu_usage_info(cluster="prod", since=at(since), until=at(until))
    return [tuple(row[name] for name in names) for row in found["usage"]], found


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 50))), st.sets(st.integers(0, 250)))
def test_samples_at_any_times_add_up_to_what_was_held(spans, times):
    pods, series, last = [pod(start / 8, (start + length) / 8) for start, length in spans], {}, MARCH
    for time in (*sorted(times), 250):
        add_reading(series, now := reading(time / 8, *pods), last, VISION, OFFERS, {})
        last = now.time
    held = sum(each[2] for each in series.get(f"research vision {A100}", {}).values())
    assert held == sum(length for _, length in spans) * HOUR / 8


def test_hours_are_in_cards_and_priced_by_the_device_or_as_a_share_of_the_card(fleet, sample):
    named = {"a100": NamedFlavor(A100, 2.8, "EUR"), "x": NamedFlavor("X-SHARED", 0.5, "USD")}
    with fleet.opened() as store:
        change_named_flavors(store, lambda _: named)
    pods = [pod(0, requests={GPU: 2}), pod(1, 3, borrows=True), pod(0, 3.5, {SLICE: 2}), pod(0, node="b")]
    pods += [pod(2, namespace="default"), pod(0, namespace="elsewhere", node="b")]
    sample(reading(4, *pods, busy={("vision", "p"): 25}), reading(4, *pods), reading(3, *pods))
    rows, found = usage(fleet, 0, 4, "tenant", "flavor", "held_hours", "borrowed_hours", "busy_hours", "cost")
    assert rows == [
        ("research", A100, 10, 2, 2.5, 28),
        ("research", SMALL, 1, 0, None, 2.8),
        ("research", "X-SHARED", None, None, None, 2),
        (None, A100, 2, 0, None, 5.6),
    ]
    assert [row["hourly_price"] for row in found["usage"]] == [2.8, 0.4, 0.5, 2.8]
    assert (found["cost"], found["uncovered_hours"]) == ({"EUR": 36.4, "USD": 2}, 4)
    assert "covers 4 of that period's 4 hours, so held hours and cost are a lower bound" in found["warnings"][-1]
    assert [(each["tenant"], each["held_hours"], each["cost"]) for each in found["tenants"]] == [
        ("research", 11, {"EUR": 30.8, "USD": 2}),
        (None, 2, {"EUR": 5.6}),
    ]
    assert (
        "Did you mean research?" in fleet.gpu_usage_info(cluster="prod", since=at(0), tenant="reserch")["warnings"][0]
    )


def test_time_that_no_sample_covers_is_shown_and_a_node_that_has_gone_keeps_its_flavor(fleet, sample):
    sample(reading(0), reading(0.25), reading(3), reading(5, pod(3.5, 4.5), offers={}, watched=True))
    rows, found = usage(fleet, 0, 6, "flavor", "held_hours")
    assert (rows, found["uncovered_hours"], found["unwatched_hours"]) == ([(A100, 1)], 3.75, 3)
    assert "held hours and cost are too low" in found["warnings"][0]


def test_hours_before_a_move_or_a_removal_stay_with_the_tenant_of_that_time(fleet, sample, monkeypatch):
    def change(hours, before, after):
        summaries = (LEDGER.summary(ledger_body("prod", each)) for each in (before, after))
        return event_for(LEDGER.name, "prod", *summaries, "me") | {"time": at(hours)}

    moved, removed = Ledger(pool={"a": {}}, quotas={"vision": Quota("students")}), Ledger(pool={"a": {}})
    sample(reading(1, pod(0)))
    monkeypatch.setattr(records, "events_since", lambda *_: [change(3, VISION, moved), change(9, moved, removed)])
    sample(reading(4, pod(0)), ledger=moved)
    sample(reading(10, pod(0)), ledger=removed)
    assert usage(fleet, 0, 10, "tenant", "held_hours")[0] == [("research", 3), ("students", 6), (None, 1)]


def test_a_kill_between_the_month_and_the_head_counts_nothing_twice(fleet, sample, monkeypatch):
    sample(reading(30, pod(0)))
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(records, "write_dependant", lambda *_: 1 / 0)
        sample(reading(31, pod(0)))
    assert usage(fleet, 0, 99, "held_hours")[0] == [(30,)]
    sample(reading(32, pod(0)))
    assert usage(fleet, 0, 99, "held_hours")[0] == [(32,)]


def test_two_years_are_kept_the_older_by_the_day_and_go_with_their_cluster(fleet, sample):
    sample(*(reading(day * 24, pod(0), watched=True) for day in range(0, 811, 30)))
    assert usage(fleet, 80 * 24, 810 * 24, "held_hours")[0] == [(730 * 24,)]
    assert usage(fleet, 100 * 24, 100.5 * 24, "held_hours")[0] == [(12,)]
    assert usage(fleet, 0, 31 * 24, "held_hours")[0] == []
    with fleet.opened() as store:
        widths = [each.body.get("width") for each in store.items(records.HOURS)]
    assert widths == [None, *[DAY] * 22, HOUR, HOUR, HOUR]
    fleet.cluster(name="prod", state="absent")
    assert fleet.records() == {}


def test_no_record_of_200_projects_nears_the_limit(fleet, sample):
    dice, names = random.Random(1), [f"project-{number}" for number in range(200)]
    pods = [
        pod(start := hour + dice.random() / 2, start + dice.random() / 2, {GPU: 1, SLICE: 3}, name)
        for name in names
        for hour in range(24 * 4)
    ]
    sample(reading(96, *pods), reading(97), ledger=Ledger(quotas=dict.fromkeys(names, Quota("research"))))
    with fleet.opened() as store:
        assert len(json.dumps(store.get(records.HOURS, "prod@2024-03").body)) > 1_000_000
    assert max(len(json.dumps(content)) for content in fleet.records().values()) < 750_000


def test_granted_hours_follow_the_trail_through_a_restore(fleet):
    def quotas(**counts):
        amounts = {"cpu": 1000, "resources:intel/pac_a10": 1}
        return Ledger(quotas={name: Quota("t", {f"gpus:{SMALL}": n, **amounts}) for name, n in counts.items()})

    def change(hours, before, after):
        summaries = (LEDGER.summary(ledger_body("prod", each)) for each in (before, after))
        return event_for(LEDGER.name, "prod", *summaries, "me") | {"time": at(hours)}

    events = [
        change(1, quotas(old=1, still=1), quotas(old=1, still=1, new=2)),
        change(3, quotas(old=1, still=1, new=2), quotas(still=1, new=2)),
        change(4, quotas(still=1, new=2), quotas(still=1, new=5)),
        {"action": "restored", "time": at(6)},
        change(20, quotas(still=1, new=2), quotas(still=9, new=2)),
    ]
    with fleet.opened() as store:
        store.write(LEDGER, "prod", None, ledger_body("prod", quotas(still=9, new=2)))
        found = granted_seconds(store, "prod", events, MARCH, MARCH + 10 * HOUR)
    hours = {(each.project, each.flavor): seconds / HOUR for each, seconds in found.items()}
    assert hours == {("old", SMALL): 3, ("still", SMALL): 10, ("new", SMALL): 3 * 2 + 2 * 5 + 4 * 2}


@pytest.mark.parametrize(
    ("status", "deleted", "end"),
    [
        ({"phase": "Running"}, False, None),
        ({"phase": "Running"}, True, 5),
        ({"phase": "Failed"}, False, 1),
        ({"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"finishedAt": at(3)}}}]}, True, 3),
    ],
)
def test_a_pod_holds_from_its_binding_to_its_end(status, deleted, end):
    metadata = {"uid": "1", "namespace": "a", "name": "b", "creationTimestamp": at(0), "deletionTimestamp": at(5)}
    status = {"conditions": [{"type": "PodScheduled", "lastTransitionTime": at(1)}], **status}
    found = gpu_pod({"metadata": metadata, "spec": {}, "status": status}, {GPU: 1, "cpu": 1}, deleted=deleted)
    assert (found.requests, found.start, found.end) == ({GPU: 1}, MARCH + HOUR, end and MARCH + end * HOUR)


def test_periods(fleet, sample, monkeypatch):
    def period(**options):
        found = fleet.gpu_usage_info(cluster="prod", **options)
        return found["since"][:13], found["until"][:13]

    monkeypatch.setattr(Store, "now", lambda _: MARCH + 9 * DAY)
    assert period() == period(until="2030-01") == ("2024-03-01T00", "2024-03-10T00")
    assert period(until="2024-03") == period(since="2024-02", until="2024-03-01") == ("2024-02-01T00", "2024-03-01T00")
    assert period(since="2024-03-02T00:00+02:00", until="1d") == ("2024-03-01T22", "2024-03-09T00")
    assert "period is empty" in fleet.gpu_usage_info(cluster="prod", since="2024-02", until="2024-02")["warnings"][0]
    for bad in ("March", "2024-13", "0001-01-01", "2025-01"):
        assert "since" in fleet.refusal("gpu_usage_info", "invalid_input", cluster="prod", since=bad)
