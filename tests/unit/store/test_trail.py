"""Queries of the audit trail read only the batches that they need."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest import mock

from ansible_collections.accelfleet.core.plugins.module_utils._store import audit
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.check_mode import CheckModeBackend
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.sqlite import Sqlite
from ansible_collections.accelfleet.core.plugins.module_utils._store.wrapper import envelope
from hypothesis import given, settings
from hypothesis import strategies as st

START = datetime(2026, 3, 1, tzinfo=UTC)


def event(minute, name="a"):
    time = (START + timedelta(minutes=minute)).isoformat(timespec="microseconds")
    return audit.event_for("thing", name, {"n": 0}, {"n": 1}, "tester") | {"time": time}


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 40), min_size=1, max_size=4)), max_size=9),
    st.none() | st.integers(0, 40),
    st.none() | st.integers(0, 8),
    st.sampled_from([None, "a", "b"]),
)
def test_a_query_gives_what_reading_all_would(tmp_path_factory, batches, since, limit, name):
    backend, events = CheckModeBackend(Sqlite(tmp_path_factory.getbasetemp() / "none.db")), []
    for number, (is_dated, minutes) in enumerate(batches):
        events += (batch := [event(minute, "ab"[minute % 2]) for minute in minutes])
        ((dated, content),) = audit.batches_of(batch)
        backend.create("audit", dated if is_dated else f"{number:032}", content)
    start = None if since is None else START + timedelta(minutes=since)
    times = sorted(
        it["time"] for it in events if name in (None, it["name"]) and it["time"] >= event(since or 0)["time"]
    )
    found = audit.read_trail(backend, lambda it: it if name in (None, it["name"]) else None, start, limit)
    assert [each["time"] for each in found] == (times if limit is None else times[max(len(times) - limit, 0) :])


def test_the_newest_events_cost_few_reads_once_an_older_releases_batches_are_dated(fleet, monkeypatch):
    monkeypatch.setattr(audit, "_BATCH_BYTES", 1)
    with fleet.opened() as store:
        store.head()
    with closing(Sqlite(fleet.path)) as backend, backend.bulk():
        for minute in range(50):
            backend.create("audit", f"full-{minute:032x}", envelope(body={"events": [event(minute)]}))
    fleet.fleet_store()
    for options, count in (({"limit": 1}, 1), ({"since": event(47)["time"]}, 4)):
        with mock.patch.object(Sqlite, "_stored", autospec=True, side_effect=Sqlite._stored) as read:
            assert len(fleet.audit_info(**options)["events"]) == count
        assert sum(call.args[2] == "audit" for call in read.call_args_list) == count
    assert len(fleet.audit_info()["events"]) == len(fleet.audit_info(since="0001-01-01T00:00+05:00")["events"]) == 51
    assert "Did you mean thing?" in fleet.audit_info(kind="thimg", limit=1)["warnings"][0]
