"""The store's contract, on the hub."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub

from tests.unit.store.test_contract import *  # noqa: F403

from .hubs import hub_namespace_fixture, modules_hub_fixture  # noqa: F401


@pytest.fixture
def connect(control_plane, hub_namespace):
    return lambda: Hub(control_plane.admin, hub_namespace)
