"""copy_to, to a hub and from one."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._kube.client import Client

from tests.fleet import Fleet
from tests.unit.store.test_copying import *  # noqa: F403
from tests.unit.store.test_copying import everything, to

from .hubs import hub_namespace_fixture, modules_hub_fixture  # noqa: F401

# What they test does not depend on the back end.
del test_a_later_backup_outlasts_the_restore_of_an_earlier_one  # noqa: F821
del test_a_backup_from_before_a_move_is_not_restored_beside_the_hub_in_use  # noqa: F821
del test_a_copy_is_only_read_until_it_is_restored  # noqa: F821


@pytest.fixture(params=["to a hub", "from a hub"])
def stores(request, fleet, control_plane, hub_namespace):
    hub = Fleet(fleet.folder).use_hub(hub_namespace, control_plane.kubeconfig)
    return (fleet, hub) if request.param == "to a hub" else (hub, fleet)


@pytest.mark.parametrize("stores", ["from a hub"], indirect=True)
def test_a_backup_is_of_one_moment_while_others_write(source, target, monkeypatch):
    before, page = everything(source), Client.page
    # By the time that the parts and the trail are listed, the catalog's are other ones.
    rivals = [lambda: source.provider_profile(name="campus", state="absent")]

    def slow(client, path, **query):
        if rivals and path.endswith("fleetparts"):
            rivals.pop()()
        return page(client, path, **query)

    monkeypatch.setattr(Client, "page", slow)
    source.fleet_store(**to(target))
    assert everything(target) == before != everything(source)
