import pytest

from tests.lab.control_plane import shared_control_plane


@pytest.fixture
def plane():
    """The shared control plane, with no nodes and no store's mark before and after."""
    plane = shared_control_plane()
    yield plane
    plane.remove_nodes()
    plane.admin.merge_patch(
        "/api/v1/namespaces/kube-system", {"metadata": {"annotations": {"accelfleet.io/store": None}}}
    )
