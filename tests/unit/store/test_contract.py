"""What every back end must do, and what the store makes of that. The API tests run all this on a hub."""

import base64
import random
from contextlib import suppress
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InUse, InvalidInput, Refused
from ansible_collections.accelfleet.core.plugins.module_utils._store import audit, parts
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.contract import Stale, encode
from ansible_collections.accelfleet.core.plugins.module_utils._store.master_key import KeySource
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Kind, Store
from ansible_collections.accelfleet.core.plugins.module_utils._store.wrapper import retrying
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.store.backends import all_events

from .backends import BACKENDS, Interrupted, Killed

THING, LARGE = Kind("thing"), Kind("large", lambda body: {"size": len(body["text"])}, large=True)
KEY = KeySource(text=base64.b64encode(bytes(32)).decode())
KINDS = count()


@pytest.fixture(params=BACKENDS)
def connect(request, tmp_path):
    with BACKENDS[request.param](tmp_path) as connect:
        yield connect


def store_on(backend):
    return Store(backend, KEY, "tester")


def noise(length):
    return base64.b64encode(random.Random(length).randbytes(length)).decode()


def trail(backend, name):
    return [
        (event["action"], event["before"], event["after"]) for event in all_events(backend) if event["name"] == name
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from(["create", "replace", "delete"]), st.integers(0, 50), st.text()), max_size=15)
)
def test_a_write_succeeds_exactly_when_its_record_is_as_last_seen(connect, steps):
    backend, kind, seen, model = connect(), f"kind{next(KINDS)}", [], {}
    for operation, pick, text in steps:
        old = seen[pick % len(seen)] if seen and operation != "create" else None
        name = old.name if old else "abc"[pick % 3]
        try:
            if not old:
                new = backend.create(kind, name, {"text": text})
            else:
                new = backend.replace(old, {"text": text}) if operation == "replace" else backend.delete(old)
        except Stale:
            assert model.get(name) != old
            continue
        assert model.pop(name, None) == old
        if new:
            assert new.revision not in {each.revision for each in seen}
            seen.append(model.setdefault(name, new))
        assert backend.get(kind, name) == new
    assert backend.items(kind) == [model[name] for name in sorted(model)]
    assert backend.names(kind) == sorted(model)
    assert (kind in backend.kinds()) == bool(model)


def test_of_two_writers_that_read_the_same_the_second_loses(connect):
    first, second = connect(), connect()
    first.create("thing", "a", {"n": 0})
    mine, yours = first.get("thing", "a"), second.get("thing", "a")
    first.replace(mine, {"n": 1})
    for write in (lambda: second.replace(yours, {"n": 2}), lambda: second.delete(yours)):
        with pytest.raises(Stale):
            write()
    assert second.get("thing", "a").content == {"n": 1}


def test_a_record_is_limited_to_a_megabyte_after_compression(connect):
    backend = connect()
    backend.create("thing", "repetitive", {"text": "abc" * 2_000_000})
    with pytest.raises(InvalidInput, match="may take 1,000,000"):
        backend.create("thing", "noisy", {"text": noise(1_100_000)})
    assert [each.name for each in backend.items("thing")] == ["repetitive"]


@pytest.mark.parametrize("kill_at", range(12))
def test_a_change_and_its_event_exist_together_wherever_the_writer_is_killed(connect, kill_at):
    with suppress(Killed):
        store = store_on(Interrupted(connect(), kill_at))
        record = store.write(THING, "a", None, {"n": 1, "same": True})
        store.finish()
        store.write(THING, "a", store.get(THING, "a"), {"n": 2, "same": True})
        store.remove(THING, store.get(THING, "a"))
        store.finish()
    whole = [
        ("created", None, {"n": 1, "same": True}),
        ("updated", {"n": 1}, {"n": 2}),
        ("deleted", {"n": 2, "same": True}, None),
    ]
    store = store_on(connect())
    record, events = store.get(THING, "a"), trail(store.backend, "a")
    assert events == whole[: len(events)]
    assert (record and record.body["n"]) == [None, 1, 2, None][len(events)]
    assert kill_at < 11 or events == whole

    store.write(THING, "a", record, {"n": 3})
    store.finish()
    assert trail(store.backend, "a")[:-1] == events
    assert "events" not in store.backend.get("thing", "a").content


@pytest.mark.parametrize("kill_at", range(6))
def test_a_large_record_is_old_or_new_but_never_half(connect, kill_at, monkeypatch):
    old, new = {"text": noise(1_200_000)}, {"text": noise(1_300_000)}
    store_on(connect()).write(LARGE, "a", None, old)
    with pytest.raises(Killed):
        store = store_on(Interrupted(connect(), kill_at))
        store.write(LARGE, "a", store.get(LARGE, "a"), new)
    store = store_on(connect())
    assert store.get(LARGE, "a").body == (new if kill_at > 3 else old)

    monkeypatch.setattr(parts, "_ABANDONED_AFTER_SECONDS", -1)
    store.write(LARGE, "b", None, {"text": "small"})
    store.finish()
    assert len(store.backend.items("part")) == 3 + 1
    assert store.get(LARGE, "a").body == (new if kill_at > 3 else old)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_writer_whose_parts_were_collected_while_it_slept_writes_them_again(connect, monkeypatch, is_first):
    monkeypatch.setattr(parts, "_ABANDONED_AFTER_SECONDS", -1)
    store_on(connect()).write(LARGE, "other" if is_first else "a", None, {"text": "old"})
    left = []

    def collect():
        parts.collect_abandoned(connect())
        left.append(len(connect().names("part")))

    # Between its part and its head. The first write of a name begins with an empty head.
    slow = store_on(Interrupted(connect(), 2 if is_first else 1, collect))
    retrying(lambda: slow.write(LARGE, "a", slow.get(LARGE, "a"), {"text": "new"}))
    assert left == [1]
    assert store_on(connect()).get(LARGE, "a").body == {"text": "new"}


def test_the_young_parts_of_a_writer_at_work_stay(connect):
    store_on(connect()).write(LARGE, "a", None, {"text": "old"})
    store = store_on(Interrupted(connect(), 1, lambda: parts.collect_abandoned(connect())))
    store.write(LARGE, "a", store.get(LARGE, "a"), {"text": "new"})
    assert store_on(connect()).get(LARGE, "a").body == {"text": "new"}


def test_any_text_names_a_record_of_its_own(connect):
    backend = connect()
    names = ["a", "A", "a_b", "a-b", "a--b", "a.b", "a/b", "..", "-", " ", "é", "%2F?x=#", '"a"', "n" * 300, "n" * 301]
    for kind in ("thing", "device"):
        backend.each(lambda name, kind=kind: backend.create(kind, name, {"name": name}), names)
        assert [each.content["name"] for each in backend.items(kind)] == backend.names(kind) == sorted(names)
        assert [backend.get(kind, name).content["name"] for name in names] == names
        assert backend.get(kind, "B") is None
    assert len(backend.snapshot([])) == 2 * len(names)


def test_the_largest_record_comes_back_as_it_was(connect):
    content = {"z": 1e-7, "a": 2**70, "none": None, "text": noise(989_000)}
    assert 995_000 < len(encode("thing", "a", content)) <= 1_000_000
    stored = connect().replace(connect().create("thing", "a", {}), content)
    assert list(connect().get("thing", "a").content.items()) == list(stored.content.items())


@pytest.mark.parametrize("kill_at", [0, 1, 3, 99])
def test_merging_the_trails_batches_loses_and_doubles_no_event(connect, monkeypatch, kill_at):
    store = store_on(connect())
    for number in range(5):
        store.write(THING, "a", store.get(THING, "a"), {"n": number})
        store.finish()
    before = all_events(store.backend)
    monkeypatch.setattr(audit, "_MERGE_EVERY", 1)
    with suppress(Killed):
        audit.merge_batches(Interrupted(connect(), kill_at))
    assert all_events(store.backend) == before
    audit.merge_batches(connect())
    assert [batch.content["body"]["events"] for batch in store.backend.items("audit")] == [before]


def test_a_dependant_that_comes_during_a_removal_keeps_the_record(connect):
    remover, dependant = store_on(connect()), store_on(connect())
    record = remover.write(THING, "parent", None, {"n": 1})
    checks = count()

    def check():
        if remover.get(THING, "child"):
            raise InUse("in use")
        if next(checks) == 1:
            dependant.write(THING, "child", None, {})
            assert dependant.hold(THING, "parent")

    with pytest.raises(Stale):
        remover.remove(THING, record, check)
    with pytest.raises(InUse):
        remover.remove(THING, remover.get(THING, "parent"), check)
    assert trail(remover.backend, "parent") == [("created", None, {"n": 1})]


def test_a_sealed_secret_opens_only_in_its_own_record(connect):
    store = store_on(connect())
    mine = store.write(THING, "mine", None, {}, {"password": "correct horse"})
    assert "horse" not in repr(store.backend.items("thing"))
    assert store.secrets(store.write(THING, "mine", mine, {"edited": True})) == {"password": "correct horse"}
    store.backend.create("thing", "yours", mine.stored.content)
    with pytest.raises(Refused, match="was altered, or is another's"):
        store.secrets(store.get(THING, "yours"))
    store.remove(THING, store.get(THING, "yours"))
    assert store.secrets(store.write(THING, "yours", None, {}, {"password": "new"})) == {"password": "new"}


def test_a_store_of_a_newer_format_is_refused(connect):
    backend = connect()
    head = store_on(backend).head().stored
    backend.replace(head, {**head.content, "format": 2})
    with pytest.raises(Refused, match="newer release"):
        store_on(backend)
