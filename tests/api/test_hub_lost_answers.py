"""Writes whose request or answer is lost between a writer and the real API server."""

from types import SimpleNamespace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Unreachable
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends import hub, hub_objects
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.contract import Stale
from urllib3.exceptions import ProtocolError, ReadTimeoutError

from tests.unit.store.test_contract import THING, store_on, trail

from .hubs import hub_namespace_fixture, modules_hub_fixture  # noqa: F401


def reset(_send):
    raise ProtocolError("Connection aborted.", ConnectionResetError())


def timeout(_send):
    raise ReadTimeoutError(None, "/", "Read timed out.")


def answering(status):
    return lambda _send: SimpleNamespace(status=status, data=b"etcdserver: request timed out")


def sent_again_by_a_proxy(send):
    return send()


class Lossy:
    """A client's pool. Its write number `at` `arrives` or not, `meanwhile` runs, and the writer gets `fault`."""

    def __init__(self, real, fault, arrives, meanwhile=None, at=0):
        self._real, self._fault, self._arrives, self._meanwhile, self._left = real, fault, arrives, meanwhile, at

    def request(self, method, url, **options):
        def send():
            return self._real.request(method, url, **options)

        self._left -= method != "GET"
        if method == "GET" or self._left != -1:
            return send()
        if self._arrives:
            send()
        if self._meanwhile:
            self._meanwhile()
        return self._fault(send)


@pytest.fixture
def sound(control_plane, hub_namespace):
    return hub.Hub(control_plane.admin, hub_namespace)


def lossy(sound, *arguments):
    return hub.Hub(Client(sound.client.url, Lossy(sound.client._pool, *arguments), dict, 20), sound.namespace)


def bump(backend, name):
    old = backend.get("thing", name)
    return backend.replace(old, {"n": old.content["n"] + 10}) if old else backend.create("thing", name, {"n": 10})


@pytest.mark.parametrize("fault", [reset, timeout, answering(500), answering(504), sent_again_by_a_proxy])
def test_a_write_happens_once_and_is_reported_as_it_went(sound, fault):
    for arrives in (True, False):
        name = f"alone-{arrives}"
        made = lossy(sound, fault, arrives).create("thing", name, {"n": 0})
        made = lossy(sound, fault, arrives).replace(made, {"n": 1})
        assert sound.get("thing", name) == made and len(made.writes.split()) == 2
        if fault is not sent_again_by_a_proxy:
            lossy(sound, fault, arrives).delete(made)
            assert sound.get("thing", name) is None

    # Ours was first, and another writer has built on it.
    made = lossy(sound, fault, True, lambda: bump(sound, "won")).create("thing", "won", {"n": 0})
    with pytest.raises(Stale):
        sound.replace(made, {"n": -1})
    lossy(sound, fault, True, lambda: bump(sound, "won")).replace(sound.get("thing", "won"), {"n": 11})
    assert sound.get("thing", "won").content == {"n": 21}

    # The other writer was first, and wrote the very same.
    with pytest.raises(Stale):
        lossy(sound, fault, False, lambda: bump(sound, "lost")).create("thing", "lost", {"n": 10})
    with pytest.raises(Stale):
        bump(lossy(sound, fault, False, lambda: bump(sound, "lost")), "lost")
    with pytest.raises(Stale):
        lossy(sound, fault, False, lambda: bump(sound, "lost")).delete(sound.get("thing", "lost"))
    assert sound.get("thing", "lost").content == {"n": 30}


def test_what_can_no_longer_be_told_is_reported_as_unknown(sound, monkeypatch):
    monkeypatch.setattr(hub_objects, "REMEMBERED_WRITES", 3)
    for name, meanwhile in {
        "busy": lambda: [bump(sound, "busy") for _ in range(3)],
        "gone": lambda: sound.delete(sound.get("thing", "gone")),
    }.items():
        with pytest.raises(Unreachable, match=f"not known whether the thing {name} was written") as caught:
            lossy(sound, reset, True, meanwhile).replace(bump(sound, name), {"n": 1})
        assert caught.value.details == {"outcome": "unknown"}


@pytest.mark.parametrize("at", range(3))
def test_a_lease_is_granted_once_whichever_answer_is_lost(fleet, control_plane, sound, monkeypatch, at):
    fleet.use_hub(sound.namespace, control_plane.kubeconfig).lease_pool(type="boards", names=["a", "b", "c"])
    start = hub.Hub.__init__

    def once(backend, client, namespace):
        monkeypatch.undo()
        client._pool = Lossy(client._pool, reset, True, lambda: fleet.lease(type="boards", owner="rival"), at)
        start(backend, client, namespace)

    monkeypatch.setattr(hub.Hub, "__init__", once)
    result = fleet.lease(type="boards", owner="job")
    assert result["changed"] and [each["name"] for each in result["leases"]] == ["a"]
    assert {each["name"]: each["owner"] for each in fleet.lease_info()["leases"]} == {"a": "job", "b": "rival"}
    assert len(fleet.audit_info(kind="lease-pool")["events"]) == 3


def test_a_hub_that_goes_away_after_the_write_does_not_fail_it(sound, monkeypatch):
    monkeypatch.setattr(hub, "_OUTAGE_SECONDS", 0)
    store = store_on(backend := lossy(sound, reset, True, None, 99))
    store.write(THING, "a", None, {"n": 1})
    backend.client._pool = SimpleNamespace(request=lambda *_, **__: reset(None))
    store.finish()
    assert "The change is stored" in store.warnings[0]
    assert trail(sound, "a") == [("created", None, {"n": 1})]


def test_a_task_that_fails_after_its_write_says_so(fleet, control_plane, sound, monkeypatch):
    monkeypatch.setattr(hub, "_OUTAGE_SECONDS", 0)
    fleet.use_hub(sound.namespace, control_plane.kubeconfig)
    with pytest.raises(Unreachable, match="Some or all of the change is stored"), fleet.opened() as store:
        store.write(THING, "a", None, {})
        store.backend.client._pool = SimpleNamespace(request=lambda *_, **__: reset(None))
        store.get(THING, "a")


def test_a_server_that_is_starting_is_not_taken_for_an_empty_or_forbidden_hub(sound, monkeypatch):
    made, answers = sound.create("thing", "a", {}), [403, 403, 404, 500, 404, 500]

    def request(method, url, **options):
        return answering(answers.pop(0))(None) if answers else sound.client._pool.request(method, url, **options)

    starting = Client(sound.client.url, SimpleNamespace(request=request), dict, 20)
    assert hub.Hub(starting, sound.namespace).get("thing", "a") == made
    monkeypatch.setattr(hub, "_FIRST_CONTACT_SECONDS", 0)
    answers += [404, 500]
    with pytest.raises(Unreachable, match="/readyz with 500"):
        hub.Hub(starting, sound.namespace).get("thing", "a")
