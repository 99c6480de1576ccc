"""lease_pool, lease and lease_info."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools import queue, records
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.model import Claim

from tests.unit.providers.devices.sites import gateway, profile, worker
from tests.unit.store.backends import interrupting

BOARDS = {"type": "boards"}


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def names(result):
    return [lease["name"] for lease in result["leases"]]


def states(fleet):
    return {each["name"]: each["state"] for each in fleet.lease_info(**BOARDS)["resources"]}


def test_a_lease_is_all_or_none_and_asking_again_takes_no_more(fleet):
    made = [fleet.lease_pool(type="Boards", names=each) for each in (["a", "b", "c"], ["C;b\r\n a # spare"])]
    assert [each["changed"] for each in made] == [True, False]
    assert names(fleet.lease(**BOARDS, owner="rehearsal", check_mode=True)) == ["a"]
    first, again = (fleet.lease(**BOARDS, owner="job-1", count=2, ttl="1h30m") for _ in range(2))
    assert (names(first), first["changed"], names(again), again["changed"]) == (["a", "b"], True, ["a", "b"], False)

    assert first["leases"][0]["ttl"] == 5400
    busy = fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="job-2", count=2)
    assert "1 free, 0 dirty, 2 held, and 0 waiting ahead. They are held by job-1." in busy
    assert "can never be leased" in fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="j", count=4, wait="1h")
    assert "Did you mean boards?" in fleet.refusal("lease", "not_found", type="board", owner="job-2")
    fleet.refusal("lease", "conflict", **BOARDS, owner="job-1")
    fleet.refusal("lease", "not_owner", **BOARDS, owner="job-2", request="job-1", state="released")
    for bad in ({"ttl": "soon"}, {"ttl": "0"}, {"wait": "-1"}, {"count": 0}, {"request": " "}, {"names": ["a"]}):
        assert next(iter(bad)) in fleet.refusal("lease", "invalid_input", **BOARDS, owner="job-2", **bad)

    assert names(fleet.lease(**BOARDS, owner="job-1", state="released", names=["b"])) == ["a"]
    assert [fleet.lease(**BOARDS, owner="job-1", state="released")["released"] for _ in range(2)] == [["a"], []]
    assert names(fleet.lease(**BOARDS, owner="job-2", count=3)) == ["c", "b", "a"]
    told = [event["after"]["lease"] for event in fleet.audit_info()["events"] if event["action"] == "updated"]
    assert [(it["action"], it["owner"], it["names"]) for it in told[:2]] == [
        ("acquired", "job-1", ["a", "b"]),
        ("released to free", "job-1", ["b"]),
    ]


def test_an_expired_lease_is_reclaimed_and_its_holder_is_told(fleet, later):
    fleet.lease_pool(**BOARDS, names=["a"])
    old = fleet.lease(**BOARDS, owner="slow", ttl=100)["leases"][0]
    later(90)
    assert fleet.lease(**BOARDS, owner="slow", state="renewed")["leases"][0]["expires"] > old["expires"]
    later(180)
    fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="next")
    later(200)
    assert states(fleet) == {"a": "free"}
    assert names(fleet.lease(**BOARDS, owner="next")) == ["a"]
    for state in ("renewed", "released"):
        assert "has expired, and someone else" in fleet.refusal(
            "lease", "lease_lost", **BOARDS, owner="slow", state=state
        )

    fleet.lease(**BOARDS, owner="next", state="released")
    assert fleet.lease(**BOARDS, owner="slow")["changed"]
    fleet.refusal("lease", "lease_lost", **BOARDS, owner="slow", state="released", lease_id=old["lease_id"])


def test_dirty_resources_pass_through_a_janitor_even_one_that_dies(fleet, later):
    fleet.lease_pool(**BOARDS, names=["a", "b"], on_expiry="dirty")
    fleet.lease(**BOARDS, owner="careless")
    fleet.lease(**BOARDS, owner="careless", state="released", dirty=True)
    fleet.lease(**BOARDS, owner="dead", ttl=10)
    later(20)
    assert "need a janitor" in fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="job")
    fleet.lease_pool(**BOARDS, on_expiry="free")
    fleet.lease(**BOARDS, owner="dead-janitor", dirty=True, ttl=10)
    assert states(fleet) == {"a": "cleaning", "b": "dirty"}
    later(40)
    assert names(fleet.lease(**BOARDS, owner="janitor", dirty=True, count=2)) == ["b", "a"]
    fleet.lease(**BOARDS, owner="janitor", state="released")
    assert states(fleet) == {"a": "free", "b": "free"}
    fleet.lease(**BOARDS, owner="job", request="r-1")
    fleet.lease(**BOARDS, owner="job", request="r-1", state="released", dirty=True)
    assert "left the pool boards dirty" in fleet.lease_pool(**BOARDS, names=[])["warnings"][0]


def test_a_waiter_is_not_overtaken_and_leaves_the_queue_when_it_gives_up(fleet):
    fleet.lease_pool(**BOARDS, names=["a", "b"])
    fleet.lease(**BOARDS, owner="holder")
    with ThreadPoolExecutor() as threads:
        both = threads.submit(fleet.lease, **BOARDS, owner="needs-both", count=2, wait="1m")
        assert poll(lambda: fleet.lease_info()["waiting"], bool, 30, 0.02)[0]["owner"] == "needs-both"
        with pytest.raises(Exception, match="after 1 s: 1 free, 0 dirty, 1 held, and 1 waiting ahead"):
            fleet.lease(**BOARDS, owner="late", wait=1)
        assert len(fleet.lease_info()["waiting"]) == 1
        fleet.lease(**BOARDS, owner="holder", state="released")
        assert names(both.result()) == ["b", "a"]


def test_a_held_resource_outlives_its_place_in_the_pool_and_is_in_no_other(fleet, monkeypatch):
    fleet.lease_pool(**BOARDS, names=["a", "b"])
    fleet.lease(**BOARDS, owner="job")
    assert fleet.lease_pool(**BOARDS, names=["b"])["pool"]["leaving"] == ["a"]
    assert "pools boards and other" in fleet.refusal("lease_pool", "invalid_input", type="other", names=["a"])
    assert "by job" in fleet.refusal("lease_pool", "in_use", **BOARDS, state="absent")
    assert names(fleet.lease(**BOARDS, owner="job", state="renewed")) == ["a"]
    fleet.lease(**BOARDS, owner="job", state="released")
    assert states(fleet) == {"b": "free"}

    with monkeypatch.context() as patches, pytest.raises(Exception, match="taken back"):
        interrupting(patches, 0, lambda: fleet.lease_pool(type="other", names=["a"]))
        fleet.lease_pool(**BOARDS, names=["a", "b"])
    assert states(fleet) == {"b": "free"}
    assert [fleet.lease_pool(**BOARDS, state="absent")["changed"] for _ in range(2)] == [True, False]


def test_a_dynamic_pool_grows_on_demand_and_shrinks_as_leases_come_back(fleet):
    assert fleet.lease_pool(**BOARDS, min_count=1, max_count=3)["pool"]["size"] == 1
    assert len(set(names(fleet.lease(**BOARDS, owner="job", count=3)))) == 3
    assert not fleet.lease_pool(**BOARDS, max_count=3)["changed"]
    fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="other")
    assert fleet.lease_pool(**BOARDS, max_count=2)["pool"]["held"] == 3
    fleet.lease(**BOARDS, owner="job", state="released")
    assert list(states(fleet).values()) == ["free", "free"]
    for bad in ({"min_count": 3}, {"names": ["a"], "max_count": 1}, {"names": ["not_a_name"]}, {"max_count": 10**9}):
        fleet.refusal("lease_pool", "invalid_input", **BOARDS, **bad)


def test_a_pool_of_devices_gives_each_lease_its_device(fleet):
    orin = {"name": "Jetson AGX Orin"}
    devices = [worker("orin-1", ip="192.0.2.21", configs=orin), worker("plain", ip="192.0.2.22")]
    fleet.fleet_apply(definition=[profile(), gateway(), *devices])
    assert fleet.lease_pool(**BOARDS, devices={"model": "ORIN", "type": "worker"})["pool"]["size"] == 1
    (lease,) = fleet.lease(**BOARDS, owner="job")["leases"]
    assert (lease["name"], lease["device"]["private_ip"]) == ("orin-1", "192.0.2.21")
    assert "Did you mean orin-1?" in fleet.refusal("lease_pool", "not_found", **BOARDS, devices={"names": "orin1"})
    fleet.refusal("lease_pool", "not_found", **BOARDS, devices={"labels": {"rack": "z"}})
    assert "Did you mean model?" in fleet.refusal("lease_pool", "invalid_input", **BOARDS, devices={"modell": "orin"})


def test_ten_thousand_with_a_thousand_holders_fit_and_a_full_record_still_renews_and_releases(fleet):
    source = random.Random(0)
    members = [f"us-east-1--aws-quota-slice-{source.getrandbits(64):016x}" for _ in range(10_000)]
    fleet.lease_pool(**BOARDS, names=members)

    def fill(until):
        with fleet.opened() as store:
            pool = records.pool_from(record := records.pool_record(store, "boards"))
            for step in (100, 1):
                while until(larger := with_holders(pool, step)):
                    pool = larger
            store.write(records.POOL, "boards", record, records.pool_body(queue.settled(pool, 0)))
        return pool.claims

    def with_holders(pool, more):
        owners = [f"ci-op-{source.getrandbits(400):0100x}" for _ in range(more)]
        claims = [Claim(pool.next_id + n, it, it, "free", 1, 600, 10**10, True) for n, it in enumerate(owners)]
        return replace(pool, claims=[*pool.claims, *claims], next_id=pool.next_id + more)

    fill(lambda pool: len(pool.claims) < 1000)
    assert fleet.lease(**BOARDS, owner="the-thousandth")["changed"]
    assert fleet.lease_info()["pools"][0]["held"] == 1000

    last = fill(records.has_room)[-1].owner
    assert "no room in its record" in fleet.refusal("lease", "lease_unavailable", **BOARDS, owner="x" * 200)
    assert "would not fit" in fleet.refusal(
        "lease_pool", "invalid_input", **BOARDS, names=[*members, *map(str, range(99))]
    )
    assert fleet.lease(**BOARDS, owner=last, state="renewed")["changed"]
    assert fleet.lease(**BOARDS, owner=last, state="released", dirty=True)["changed"]
