"""Leases that are named by their owner alone, in one run and across runs."""

import json
import shutil
import time

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, LeaseLost, LeaseUnavailable
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.fields import holder
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.model import Claim
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.requests import is_default, request_in_run
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.store.answers import MASTER_KEY, RELEASED

from .test_leasing import later, names  # noqa: F401


@pytest.fixture
def lease(fleet):
    """The task, as the action plugin hands it to the module in the run of that name."""

    def in_run(run, **options):
        (fleet.folder / run).mkdir(exist_ok=True)
        options = {"type": "boards", "owner": "nightly"} | options
        return fleet.lease(**options | {"request": request_in_run(fleet.folder / run, options)})

    return in_run


def test_each_run_gets_its_own_lease_and_frees_no_other(fleet, lease):
    fleet.lease_pool(type="boards", names=["a", "b"])
    assert [names(lease(run)) for run in ("first", "second", "first")] == [["a"], ["b"], ["a"]]
    with pytest.raises(Conflict, match=r"holds 2 leases.*request: nightly@"):
        lease("teardown", state="released")
    with pytest.raises(LeaseUnavailable):
        lease("third")
    assert lease("first", state="released")["released"] == ["a"]
    # As a block's `always` does, after a second release or a failed acquisition.
    for run in ("first", "third"):
        assert lease(run, type="Boards", state="released")["released"] == []
    assert names(lease("teardown", state="renewed")) == ["b"]
    assert lease("teardown", state="released")["released"] == ["b"]


def test_runs_share_a_lease_by_its_request_and_tell_leases_apart_by_their_id(fleet, lease):
    fleet.lease_pool(type="boards", names=["a", "b", "c"])
    assert [names(lease(run, request="ours")) for run in ("first", "second")] == [["a"], ["a"]]
    assert "under another request, ours" in lease("first", state="released")["warnings"][0]
    assert names(lease("teardown", state="renewed")) == ["a"]
    ids = [lease(run)["leases"][0]["lease_id"] for run in ("third", "fourth")]
    assert lease("teardown", state="released", lease_id=ids[1])["released"] == ["c"]
    assert lease("teardown", state="released")["released"] == ["b"]


def test_a_release_that_comes_too_late_fails_in_any_run(fleet, lease, later):  # noqa: F811
    fleet.lease_pool(type="boards", names=["a"])
    lease("first", ttl="1m")
    later(61)
    for run in ("first", "teardown"):
        with pytest.raises(LeaseLost, match="has expired"):
            lease(run, state="released")
    lease("second")
    with pytest.raises(LeaseLost, match="has expired"):
        lease("first", state="released")
    assert [lease("teardown", state="released")["released"] for _ in range(2)] == [["a"], []]


def test_a_lease_of_an_earlier_release_is_renewed_and_released(fleet, lease, monkeypatch):
    fleet.path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / "0.4.0.db", fleet.path)
    fleet.options["master_key"] = MASTER_KEY
    then = json.loads((RELEASED / "0.4.0.json").read_text())["time"]
    monkeypatch.setattr(time, "time", lambda: then)
    assert names(lease("first", type="aws-quota-slice")) == ["slice-2"]
    assert lease("first", type="aws-quota-slice", state="released")["released"] == ["slice-2"]
    assert names(lease("later", type="aws-quota-slice", state="renewed")) == ["slice-1"]
    assert lease("later", type="aws-quota-slice", state="released")["released"] == ["slice-1"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1, max_size=9), st.integers(0, 190))
def test_a_runs_request_is_valid_and_belongs_to_one_owner(tmp_path_factory, end, length):
    folder, owner = tmp_path_factory.mktemp("run"), "o" * length + end
    request, other = (request_in_run(folder, {"type": "t", "owner": each}) for each in (owner, f"{owner}x"))
    assert holder(request) == request != other
    assert is_default(Claim(1, request, owner, "free", 1, 60, 0))


def test_after_a_restore_nothing_is_leased_until_it_is_accepted(fleet):
    backup = str(fleet.folder / "backup.db")
    fleet.lease_pool(type="board", names=["a", "b"])
    fleet.lease(type="board", owner="early")
    fleet.fleet_store(copy_to=backup)
    fleet.lease(type="board", owner="forgotten")
    fleet.fleet_store(store=backup, copy_to=str(fleet.path), overwrite=True)
    assert "accept_restore" in fleet.refusal("lease", "conflict", type="board", owner="next")
    assert fleet.lease(type="board", owner="early", state="renewed")["leases"][0]["name"] == "a"
    fleet.fleet_store(accept_restore=True)
    assert fleet.lease(type="board", owner="next")["leases"][0]["name"] == "b"
