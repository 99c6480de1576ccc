"""The rules of a pool, under any sequence of requests, edits and waiting."""

import json
import random
import string
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, LeaseLost, LeaseUnavailable
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools import queue
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.model import Claim, PoolSpec, reshaped
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.records import (
    has_room,
    pool_body,
    pool_from,
)
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.contract import Stored, encode
from ansible_collections.accelfleet.core.plugins.module_utils._store.store import Record
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

STORED = Stored("lease-pool", "t", "1", {})
REQUESTS, STATES = st.sampled_from("abcde"), st.sampled_from(["free", "free", "dirty"])
SPECS = st.builds(
    PoolSpec, st.just("t"), st.lists(st.sampled_from("uvwxyz")), initial_state=STATES, on_expiry=STATES
) | st.builds(PoolSpec, st.just("t"), st.none(), st.integers(0, 1), st.integers(1, 4), STATES, STATES)


class Pools(RuleBasedStateMachine):
    """`promised` is what each holder was told: its names, and until when."""

    @initialize(spec=SPECS)
    def start(self, spec):
        self.pool, self.now, self.promised = reshaped(None, spec), 0, {}

    @rule(spec=SPECS)
    def edit(self, spec):
        self.become(queue.settled(reshaped(self.pool, spec), self.now))

    @rule(seconds=st.sampled_from([1, 20, 70]))
    def wait(self, seconds):
        self.now += seconds
        self.promised = {request: it for request, it in self.promised.items() if it[1] > self.now}
        self.become(queue.settled(self.pool, self.now))

    @rule(request=REQUESTS, state=STATES, count=st.integers(1, 3))
    def ask(self, request, state, count):
        with suppress(Conflict, LeaseUnavailable):
            self.become(queue.asked(self.pool, self.now, request, request, state, count, 60))
            names = self.pool.claim_of(request).names
            if request in self.promised:
                assert names == self.promised[request][0]
            assert len(names) in (0, count)
            self.promised |= {request: (names, self.now + 60)} if names else {}

    @rule(request=REQUESTS)
    def renew(self, request):
        try:
            self.become(queue.renewed(self.pool, self.now, request, request, None, None))
        except LeaseLost:
            assert request not in self.promised
        else:
            self.promised[request] = self.promised[request][0], self.now + 60

    @rule(request=REQUESTS, state=STATES)
    def release(self, request, state):
        had = self.promised.pop(request, ((), 0))[0]
        try:
            pool, back = queue.released(self.pool, self.now, request, request, state, None, None)
        except LeaseLost:
            assert not had
        else:
            assert tuple(back) == had
            self.become(pool)

    def become(self, pool):
        """Nobody is served while one who came earlier, and could ever be served, still waits for the same state."""
        had = {claim.id for claim in self.pool.claims if claim.names}
        waiting = [claim for claim in pool.claims if not claim.names and claim.count <= pool.largest_size]
        for served in (claim for claim in pool.claims if claim.names and claim.id not in had):
            assert not [claim for claim in waiting if claim.state == served.state and claim.id < served.id]
        self.pool = pool_from(Record(json.loads(json.dumps(pool_body(pool))), STORED))

    @invariant()
    def each_member_is_in_one_place_and_each_promise_holds(self):
        pool = self.pool
        places = [*pool.free, *pool.dirty, *pool.held]
        assert len(places) == len(set(places)) and {*pool.free, *pool.dirty} <= set(pool.members) <= set(places)
        assert {claim.request: (claim.names, claim.expires) for claim in pool.claims if claim.seen} == self.promised
        if pool.is_dynamic:
            assert len(pool.members) >= pool.min_count
            assert len(pool.members) <= pool.max_count or not (pool.free or pool.dirty)

    @invariant()
    def the_head_of_a_queue_waits_only_if_it_must(self):
        for state in ("free", "dirty"):
            waiting = [it for it in self.pool.claims if not it.names and it.state == state]
            head = next((it for it in waiting if it.count <= self.pool.largest_size), None)
            assert not head or head.count > len(self.pool.idle(state))


TestPools = Pools.TestCase
TestPools.settings = settings(stateful_step_count=25)


def test_a_dead_waiters_place_expires_and_what_was_handed_to_it_goes_on_unsoiled():
    pool = reshaped(None, PoolSpec("t", ["x"], on_expiry="dirty"))
    for now, request in ((0, "holder"), (1, "dead"), (20, "next")):
        pool = queue.asked(pool, now, request, request, "free", 1, 600)
    pool, _ = queue.released(pool, 25, "holder", "holder", "free", None, None)
    assert [(claim.request, claim.names) for claim in queue.settled(pool, 30).claims] == [
        ("dead", ("x",)),
        ("next", ()),
    ]
    assert [(claim.request, claim.names) for claim in queue.settled(pool, 31).claims] == [("next", ("x",))]


def test_a_waiting_janitor_gets_the_member_that_a_job_makes_the_pool_grow_by():
    pool = reshaped(None, PoolSpec("t", None, 0, 1, "dirty"))
    for request, state in (("janitor", "dirty"), ("job", "free")):
        pool = queue.asked(pool, 0, request, request, state, 1, 60)
    assert [len(claim.names) for claim in pool.claims] == [1, 0]


def test_a_job_can_have_its_resource_cleaned_if_it_dies():
    pool = reshaped(None, PoolSpec("t", ["x", "y"]))
    for request in ("tidy", "messy"):
        pool = queue.asked(pool, 0, request, request, "free", 1, 60, dirty_if_lost=request == "messy")
    pool = queue.settled(pool_from(Record(pool_body(pool), STORED)), 60)
    assert (pool.free, pool.dirty) == (["x"], ["y"])


def noise(source, length):
    return "".join(source.choices(string.ascii_letters + string.digits, k=length))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_pool_that_has_just_room_still_fits_after_the_worst_renewals_and_releases(dynamic):
    source, ids = random.Random(0), count(10**12)
    names = None if dynamic else [noise(source, 40).lower() for _ in range(10_000)]
    pool = reshaped(None, PoolSpec("t", names, 0, 10_000))

    def with_waiters(pool):
        more = [Claim(next(ids), noise(source, 200), noise(source, 200), "free", 1, 1, 10**10) for _ in range(50)]
        return replace(pool, claims=[*pool.claims, *more])

    while has_room(larger := with_waiters(pool)):
        pool = larger
    assert len(pool.claims) > 500
    pool = queue.settled(reshaped(pool, PoolSpec("t", names, 10_000, 10_000)), 0)
    worst = replace(
        pool,
        claims=[replace(it, ttl=source.randrange(10**7), expires=source.uniform(1e9, 1e10)) for it in pool.claims],
        free=source.sample(pool.free, len(pool.free)),
        lost=[noise(source, 12) for _ in range(queue.MOST_LOST)],
    )
    # It raises if the record is too large. The rest stands for audit events that are not copied out yet.
    assert encode("lease-pool", "t", {"body": pool_body(worst), "events": noise(source, 150_000)})
