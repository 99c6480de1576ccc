"""The recorded timeline stays bounded, and its means stay true."""

import json
from datetime import UTC, datetime
from unittest import mock

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.records import CLUSTER
from ansible_collections.accelfleet.core.plugins.module_utils._telemetry import history
from hypothesis import given
from hypothesis import strategies as st

SMALL = (("samples", 0, 3), ("hours", 3600, 2), ("days", 86_400, 2))
SAMPLE = {
    "cards": 2,
    "cards_allocated": 1.5,
    "gpus": 8,
    "allocated": 4,
    "utilization_percent": 50.5,
    "vram_used_mib": 1000,
    "power_watts": None,
    "partial": False,
}


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def recorded(samples):
    body = {}
    with mock.patch.object(history, "TIERS", SMALL):
        for seconds, percent in samples:
            body = history.with_sample(body, at(seconds), SAMPLE | {"utilization_percent": percent})
    return body


def test_old_samples_become_means_of_what_was_known():
    minutes = {0: 10, 5: None, 10: 20, 60: 60, 1440: 1, 1500: 2, 1505: 5, 1510: 7, 1515: None, 1520: 9}
    points = history.timeline(recorded((minute * 60, percent) for minute, percent in minutes.items()))
    assert [(point["time"][8:16], point["utilization_percent"]) for point in points] == [
        *(("01T00:00", 30), ("02T00:00", 1), ("02T01:00", 3.5)),
        *(("02T01:10", 7), ("02T01:15", None), ("02T01:20", 9)),
    ]
    assert points[0] == {"time": at(0), **SAMPLE, "utilization_percent": 30}


@given(st.lists(st.tuples(st.integers(0, 86_400 * 5), st.integers(0, 100)), min_size=1, max_size=30))
def test_samples_in_any_order_give_a_bounded_timeline_in_order(samples):
    points = history.timeline(recorded(samples))
    times = [point["time"] for point in points]
    assert (len(points) <= 7, times, times[-1]) == (True, sorted(times), at(max(samples)[0]))
    assert all(point["gpus"] == 8 and 0 <= point["utilization_percent"] <= 100 for point in points)


def test_a_full_history_of_a_huge_cluster_is_far_below_a_records_limit():
    point = [4_000_000_000, [99_999_999, 99_999_999, 28_799.9, 9_999_999_999_999, 99_999_999_999.9, 288], [288] * 8]
    point[1] += [99_999_999, 99_999_999.999]
    assert len(json.dumps({tier: [point] * most for tier, _, most in history.TIERS})) < 350_000


def test_a_sample_of_a_cluster_that_has_been_removed_is_not_kept(fleet):
    with fleet.opened() as store:
        store.write(CLUSTER, "prod", None, {})
        for name in ("prod", "gone"):
            history.record_sample(store, name, at(60), SAMPLE)
        assert history.stored_history(store, "prod") == [{"time": at(60), **SAMPLE}]
        assert history.stored_history(store, "gone") == []


def test_a_mean_is_partial_if_one_sample_was_and_points_without_that_figure_still_count():
    old = [0, [8, 4, 50.5, 1000, 0], [1, 1, 1, 1, 0]]
    body = {"samples": [old], "hours": [], "days": []}
    assert history.timeline(body) == [{"time": at(0), **SAMPLE, **dict.fromkeys(history.FIGURES[5:])}]
    with mock.patch.object(history, "TIERS", (("samples", 0, 1), *SMALL[1:])):
        for n in range(1, 30):
            body = history.with_sample(body, at(n), SAMPLE | {"partial": n == 1, "allocation_unknown": n == 29})
    assert [(point["partial"], point["allocated"]) for point in history.timeline(body)] == [(True, 4), (False, None)]
