"""awx_setup tries the hub's login and key before it gives them to AWX."""

import base64

import pytest

from tests.api.hubs import empty_hub, token_with_role
from tests.lab.control_plane import ControlPlane
from tests.unit.roles.awx.runs import MASTER_KEY, kubeconfig, setup_fixture  # noqa: F401


@pytest.fixture
def plane():
    with ControlPlane() as plane:
        yield plane


def test_only_a_login_and_key_that_open_the_hub_reach_awx(setup, fleet, plane):
    ca = base64.b64encode(plane.ca_cert.encode()).decode()

    def log_in_with(token):
        cluster = {"server": plane.url, "certificate-authority-data": ca}
        (setup.home / "hub.yaml").write_text(kubeconfig(cluster, {"token": token}))

    with empty_hub(plane) as namespace:
        setup.variables |= {"store": f"kubernetes://{namespace}", "check_hub": True}
        log_in_with("expired")
        assert "does not accept the login" in setup.refusal()
        log_in_with(token_with_role(plane, namespace, "writer"))
        assert "there is no store at" in setup.refusal()
        fleet.use_hub(namespace, plane.kubeconfig).fleet_store(master_key=MASTER_KEY)
        (setup.home / "other.key").write_text(base64.b64encode(bytes(32)).decode())
        assert "does not open the store" in setup.refusal(master_key_file="~/other.key")
        assert "AWX lacks what is marked" in setup.run("--check", "-vvv")[1]
