import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.access import accounts, policies

from tests.lab.control_plane import ControlPlane


@pytest.fixture(scope="package")
def control_plane():
    """One for all these tests, which therefore use names of their own. It ends with them, as it is never idle."""
    with ControlPlane(steers=True) as plane:
        policies.install(plane.admin, policies.wanted_on(policies.served(plane.admin)), dry=False)
        yield plane


@pytest.fixture(autouse=True)
def no_wait_for_ended_tokens(monkeypatch):
    """tests/soak/test_account_tokens.py shows that the wait is long enough."""
    monkeypatch.setattr(accounts, "_ACCEPTED_SECONDS", 0)


@pytest.fixture
def plane(control_plane):
    """The shared control plane, with no nodes, no pods and no store's mark before and after."""
    plane = control_plane
    yield plane
    plane.remove_workloads()
    plane.remove_nodes()
    plane.admin.merge_patch(
        "/api/v1/namespaces/kube-system", {"metadata": {"annotations": {"accelfleet.io/store": None}}}
    )
