"""Leases on a hub go by the API server's clock."""

import time
from datetime import datetime

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._leases.pools.leasing import acquire

from .hubs import empty_hub

DAY = 86_400


def test_a_controllers_wrong_clock_takes_no_lease_and_prolongs_none(fleet, plane, monkeypatch):
    real = time.time
    with empty_hub(plane) as namespace:
        fleet.use_hub(namespace, plane.kubeconfig).fleet_store()
        fleet.lease_pool(type="boards", names=["a", "b"])
        fleet.lease(type="boards", owner="punctual", ttl="10m")
        monkeypatch.setattr(time, "time", lambda: real() + DAY)
        fleet.refusal("lease", "lease_unavailable", type="boards", owner="ahead", count=2)
        fleet.refusal("lease_pool", "in_use", type="boards", state="absent")
        with fleet.opened() as store:
            lease = acquire(store, "boards", "ahead", "job", ttl=600)
        assert lease.expires == pytest.approx(real() + DAY + 600, abs=120)
        held = fleet.lease_info(type="boards")["leases"]
        assert [each["owner"] for each in held] == ["punctual", "ahead"]
        assert datetime.fromisoformat(held[1]["expires"]).timestamp() == pytest.approx(real() + 600, abs=120)
